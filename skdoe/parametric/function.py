"""A user's model function, over many parameter sets at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from skdoe.utils.rows import unmasked
from skdoe.utils.typing import Array

#: Maps parameter sets (m, p) to responses (m, n), and one set (p,) to (n,).
SetFunction = Callable[[Array], Array]
#: The lowest and the highest value of each parameter.
Limits = tuple[Array, Array]


def unbounded(n_params: int) -> Limits:
    """Return limits that hold no parameter back."""
    return np.full(n_params, -np.inf), np.full(n_params, np.inf)


def nearby_sets(theta: Array, n_sets: int, limits: Limits | None = None) -> Array:
    """Return ``theta`` and then distinct sets within a few percent of it, of shape (n_sets, p)."""
    shifts = 0.05 * np.sin(np.outer(np.arange(n_sets), 1.0 + np.arange(len(theta))))
    return np.clip(theta + shifts * np.where(theta, theta, 1), *(limits or unbounded(len(theta))))


def gives_same(attempt: Callable[[], Any], expected: Array) -> bool:
    """Return whether a call with columns for parameters gives what calls set by set gave."""
    try:
        found = np.asarray(attempt(), dtype=np.float64)
    except Exception:  # a function written for numbers may fail on arrays in any way
        return False
    if found.shape != expected.shape:
        return False
    # Errors count beside the differences between the sets, which a large offset would hide.
    finite = np.where(np.isfinite(expected), expected, 0)
    slack = 1e-5 * np.ptp(finite, axis=0).max() + 1e-14 * np.abs(finite).max()
    return bool(np.allclose(found, expected, rtol=0, atol=slack, equal_nan=True))


class ModelFunction:
    """``func(X, *theta)``, as for ``curve_fit``, evaluated for many parameter sets.

    Most such functions broadcast when each parameter is passed as a column. That is checked
    once, on ``X`` near ``theta``; a function that does not is called set by set.

    Attributes
    ----------
    broadcasts : bool
    """

    def __init__(
        self, func: Callable[..., Any], X: Array, theta: Array, limits: Limits | None = None
    ) -> None:
        self.func = func
        with np.errstate(all="ignore"):
            try:
                shape = np.shape(func(X.copy(), *theta))
            except IndexError as error:
                error.add_note(f"func gets a float array of shape {X.shape}: write X[:, 0].")
                raise
            if shape not in [(), (len(X),), (len(X), 1)]:
                raise ValueError(
                    f"func must return one response per row; for X of shape {X.shape} it "
                    f"returned shape {shape}. X is 2-D: its first input is X[:, 0]."
                )
            self._column = (-1, 1, 1) if len(shape) == 2 else (-1, 1)
            # As many sets as rows or inputs could line up with the wrong axis by accident.
            sets = nearby_sets(theta, min({3, 4, 5} - set(X.shape)), limits)
            self.broadcasts = gives_same(lambda: self._together(X, sets), self._in_turn(X, sets))

    def __call__(self, X: Array, sets: Array, *, by_row: bool = True) -> Array:
        """Return the responses, (m, n) for ``sets`` (m, p) and (n,) for one set (p,).

        They are NaN where the function is undefined. Where it raises, ``by_row`` finds the rows
        to blame; a fit, which needs them all, can save that work.
        """
        with np.errstate(all="ignore"):
            if sets.ndim == 1:
                return self._in_turn(X, sets[None], by_row)[0]
            if self.broadcasts:
                try:
                    return self._together(X, sets)
                except (ArithmeticError, ValueError):
                    pass  # one bad set must not spoil the others
            return self._in_turn(X, sets, by_row)

    def _together(self, X: Array, sets: Array) -> Array:
        # Copies, since a function may well convert its units in place.
        columns = sets.T.copy().reshape(-1, len(sets), *self._column[1:])
        values = unmasked(self.func(X.copy("K"), *columns))
        shape = (len(sets), len(X), 1)[: len(self._column)]
        values = np.asarray(values, dtype=np.float64)
        return (values if values.shape == shape else values + np.zeros(shape)).reshape(shape[:2])

    def _in_turn(self, X: Array, sets: Array, by_row: bool = False) -> Array:
        values = np.empty((len(sets), len(X)))
        for row, theta in zip(values, sets, strict=True):
            try:
                row[:] = np.ravel(unmasked(self.func(X.copy("K"), *theta)))
            except (ArithmeticError, ValueError) as error:
                if not _means_nan(error):
                    raise
                row[:] = np.nan
                if by_row and len(X) > 1:
                    halves = np.array_split(X, 2)
                    row[:] = np.hstack([self._in_turn(x, theta[None], by_row)[0] for x in halves])
        return values


def _means_nan(error: Exception) -> bool:
    """The math module raises a ValueError where NumPy gives NaN."""
    is_numerical = isinstance(error, ArithmeticError | np.linalg.LinAlgError)
    return is_numerical or "math domain" in str(error) or "expected a" in str(error)


class UserFunctionMixin(RegressorMixin):
    """A regressor whose score is that of the user's function, so it promises none."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags
