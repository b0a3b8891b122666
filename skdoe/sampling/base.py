"""What every sampler shares: checks, units, constraints, pools and the transformer interface."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from skdoe.sampling.farthest import farthest_points
from skdoe.sampling.pairing import pair
from skdoe.sampling.pools import candidates, occurrence, usable
from skdoe.space import Space, SpaceLike, as_space
from skdoe.utils.checks import check_count, require_memory
from skdoe.utils.random import as_generator
from skdoe.utils.rows import as_rows, take, unmasked
from skdoe.utils.typing import Array, Rows, Seed


class Sampler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    """Base class of designs. A subclass writes ``_design``, on the unit cube.

    Parameters
    ----------
    n_points : int, optional
        The size of the design, where a call gives none.
    space : Space, dict or list of (low, high), optional
        By default the box that the rows given to ``fit`` or ``select`` span.
    random_state : int, RandomState, Generator or None

    Attributes
    ----------
    design_ : DataFrame or ndarray of shape (n_points, n_factors)
    support_ : ndarray of shape (n_points,)
        The position in ``X`` of the row paired with each point, in increasing order.
    space_ : Space

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe.sampling.base import Sampler
    >>> class Diagonal(Sampler):
    ...     def _design(self, space, n, existing, rng):
    ...         return np.linspace(np.zeros(len(space)), 1, n)
    >>> Diagonal(space=[(0, 1), (10, 20)]).sample(3).tolist()
    [[0.0, 10.0], [0.5, 15.0], [1.0, 20.0]]
    """

    #: Whether a design may run a setting twice although the space has others.
    replicates: ClassVar[bool] = False

    def __init__(
        self,
        n_points: int | None = None,
        *,
        space: SpaceLike | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_points = n_points
        self.space = space
        self.random_state = random_state

    @abstractmethod
    def _design(self, space: Space, n: int, existing: Array, rng: np.random.Generator) -> Array:
        """Return up to ``n`` unit points that complement the unit points ``existing``, (m, d).

        Points that are missing, infeasible or repeated are replaced by distant feasible ones.
        """

    def _choose(
        self, space: Space, pool: Array, n: int, existing: Array, rng: np.random.Generator
    ) -> Array:
        """Return ``n`` distinct positions in ``pool``, which holds more unit points than that.

        Unless the sampler replicates, these differ from each other and from ``existing``.
        """
        return pair(space.embed(self._unit_design(space, n, existing, rng)), space.embed(pool))

    def _default_size(self, space: Space, n_rows: int | None, existing: Array) -> int | None:
        """Return the size of a design for ``n_rows`` distinct rows, or for ``sample()``."""
        return n_rows

    def _check_parameters(self) -> None:
        """Raise for a bad value of one of the subclass's own parameters."""

    def size_from(self, space: Space, n: int) -> int:
        """Return ``n``, or the next size that this kind of design has on ``space``."""
        return n

    def sample(self, n: int | None = None, *, existing: Rows | None = None) -> Rows:
        """Return ``n`` new feasible points of the space.

        They differ from each other and from ``existing`` wherever the space has that many.

        Parameters
        ----------
        n : int, optional
            By default ``n_points``.
        existing : DataFrame or array-like of shape (m, n_factors), optional
            Runs that the new ones complement. They are not returned.

        Returns
        -------
        DataFrame or ndarray of shape (n, n_factors)
            A DataFrame if the space names its factors.
        """
        if self.space is None and not hasattr(self, "space_"):
            raise ValueError(
                f"sample needs a space, as in {type(self).__name__}(space=[(0, 1), (0, 1)]). "
                "To choose among given rows, call select(X, n)."
            )
        space = self.space_ if self.space is None else as_space(self.space)
        n = self._size(n, space, None, existing)
        rng = as_generator(self.random_state)
        return space.from_unit(self._unit_design(space, n, _unit_points(space, existing), rng))

    def select(self, X: Rows, n: int | None = None, *, existing: Rows | None = None) -> Array:
        """Return the positions of the ``n`` rows of a pool that best meet the sampler's aim.

        Rows outside a given ``space`` are never chosen. A row that equals another chosen or
        existing one is chosen only when no other is left.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_factors)
        n : int, optional
            By default ``n_points``.
        existing : DataFrame or array-like of shape (m, n_factors), optional
            Runs that the chosen ones complement.

        Returns
        -------
        ndarray of shape (n,)
            Distinct positions, for ``X[positions]`` or ``X.iloc[positions]``.
        """
        X = as_rows(X)
        if self.space is not None:
            space = as_space(self.space)
        elif existing is None or len(existing) == 0:
            space = Space.from_data(X)
        else:
            space = Space.around(X, existing)
        n = self._size(n, space, None, existing)
        values = space.encode(X)
        inside = np.flatnonzero(space.within(values))
        if n > len(inside):
            where = "" if len(inside) == len(values) else " inside the space"
            raise ValueError(
                f"Cannot select {n} rows: X has only {len(inside)}{where}. "
                "Ask for fewer, or call sample(n) for new points."
            )
        pool, earlier = space.position(values), _unit_points(space, existing)
        del values  # a pool may be large
        pool = pool[inside]
        repeats = np.zeros(len(pool)) if self.replicates else occurrence(pool, earlier)
        fresh = np.flatnonzero(repeats == 0)
        if len(fresh) <= n:
            return inside[np.argsort(repeats, kind="stable")[:n]]
        pool, rng = pool[fresh], as_generator(self.random_state)
        return inside[fresh[self._choose(space, pool, n, earlier, rng)]]

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Build a design, and pair each of its points with its own nearby row of ``X``.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_factors)
        y : array-like, optional
            Rows that have responses are never moved: the design is then ``X`` itself.
        """
        self._check_parameters()
        X = self._check_rows(X, reset=True)
        space = Space.from_data(X) if self.space is None else as_space(self.space)
        U = space.to_unit(X)
        if y is not None:
            check_consistent_length(X, y)
            if self.n_points is not None and check_count("n_points", self.n_points) != len(X):
                raise ValueError(
                    f"n_points={self.n_points}, but a transformer cannot drop any of the "
                    f"{len(X)} rows that have responses. To train on a design, use ActiveLearner("
                    f"model, initial=sampler, n_initial={self.n_points}, budget={self.n_points})."
                )
            self.space_, self.design_, self.support_ = space, X.copy(), np.arange(len(X))
            self._paired = None
            return self
        distinct = np.flatnonzero(occurrence(U) == 0)
        n = self._size(None, space, len(distinct))
        if n > len(distinct):
            raise ValueError(
                f"fit pairs each of {n} points with a row of its own, but X has only "
                f"{len(distinct)} distinct rows. For a design of any size, call sample({n})."
            )
        design = self._unit_design(space, n, U[:0], as_generator(self.random_state))
        rows = distinct[pair(space.embed(design), space.embed(U[distinct]))]
        order = np.argsort(rows)
        self.space_, self.support_ = space, rows[order]
        self.design_ = space.from_unit(design[order])
        self._paired = space.embed(U[self.support_])
        return self

    def transform(self, X: Rows) -> Rows:
        """Move each row to the design point of its nearest paired row.

        After ``fit(X, y)`` nothing moves. Columns that are no factor of the space are kept.

        Returns
        -------
        DataFrame or ndarray of shape (n_rows, n_features)
            A DataFrame if ``X`` is one or the space names its factors.
        """
        check_is_fitted(self)
        X = self._check_rows(X, reset=False)
        if self._paired is None:
            return X.copy()
        nearest = KDTree(self._paired).query(self.space_.embed(self.space_.to_unit(X)))[1]
        moved = take(self.design_, nearest)
        if not isinstance(X, pd.DataFrame):
            return moved.reset_index(drop=True) if isinstance(moved, pd.DataFrame) else moved
        if not isinstance(moved, pd.DataFrame):
            return pd.DataFrame(moved, index=X.index, columns=X.columns)
        X = X.copy()
        for name, column in moved.items():
            X[name] = column.array
        return X

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the input columns, or else those of the space's factors."""
        names = super().get_feature_names_out(input_features)
        is_unnamed = input_features is None and not hasattr(self, "feature_names_in_")
        if is_unnamed and self.space is not None and len(self.space_.names or []) == len(names):
            return np.array(self.space_.names, dtype=object)
        return names

    def _check_rows(self, X: Rows, reset: bool) -> Rows:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        space = getattr(self, "space_", None) if not reset else self.space
        has_levels = space is not None and as_space(space).is_categorical.any()
        dtype = object if has_levels else np.float64
        return validate_data(self, unmasked(X), reset=reset, dtype=dtype)

    def _size(
        self, n: int | None, space: Space, n_rows: int | None, existing: Rows | None = None
    ) -> int:
        """Check the parameters, and return the number of points that a call asks for."""
        self._check_parameters()
        name, n = ("n_points", self.n_points) if n is None else ("n", n)
        if (
            n is None
            and (n := self._default_size(space, n_rows, _unit_points(space, existing))) is None
        ):
            raise ValueError("Say how many points: pass n, or set n_points.")
        n = check_count(name, n)
        require_memory(12 * n * len(space), f"A design of {n:,} points", "Ask for fewer.")
        return n

    def _unit_design(
        self, space: Space, n: int, existing: Array, rng: np.random.Generator
    ) -> Array:
        """Return exactly ``n`` feasible unit points: those of ``_design``, completed."""
        U = space.snap(self._design(space, n, existing, rng))
        is_kept = space.feasible(U) if self.replicates else usable(space, U, existing)
        if len(U := U if is_kept.all() else U[is_kept]) == n:
            return U
        taken = np.vstack([existing, U])
        pool = candidates(space, n - len(U), taken, rng)
        if len(pool) > n - len(U):
            pool = pool[farthest_points(space.embed(pool), n - len(U), space.embed(taken))]
        U = np.vstack([U, pool])
        if len(U) == n:
            return U
        # The space is spent: repeat its settings, the least used first.
        taken = np.vstack([existing, U])
        settings = rng.permutation(candidates(space, len(taken), taken[:0], rng))
        repeats = np.tile(settings, (n // len(settings) + 2, 1))
        order = np.argsort(occurrence(repeats, taken), kind="stable")
        return np.vstack([U, repeats[order[: n - len(U)]]])


def _unit_points(space: Space, rows: Rows | None) -> Array:
    return np.empty((0, len(space))) if rows is None or len(rows) == 0 else space.to_unit(rows)
