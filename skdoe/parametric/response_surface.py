"""Polynomial regression on numeric and categorical factors."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skdoe.optimal.linearization import Linearization, Spectrum
from skdoe.parametric.base import ParametricRegressor
from skdoe.parametric.box_wilson import CanonicalForm, Quadratic, plane_of
from skdoe.parametric.coding import Coding
from skdoe.parametric.noise import Whitener
from skdoe.parametric.terms import Basis, polynomial_terms, read_terms
from skdoe.space.space import SpaceLike, as_space
from skdoe.utils.checks import check_count, check_flag, direction, require_memory
from skdoe.utils.encoding import InputEncoder, level_codes, read_training_data
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows


class ResponseSurface(ParametricRegressor):
    """A polynomial, fitted by least squares in coded units and reported in the user's.

    Before ``fit``, it serves a design.

    Parameters
    ----------
    degree : int, default=2
    terms : list, optional
        Use only these, written as ``"a"``, ``"a*b"``, ``"a^2"`` or as tuples of names or
        positions. The columns of an array are called ``x0``, ``x1``, and so on.
    interaction_only : bool, default=False
        Leave out powers. Without an intercept, this is Scheffé's model for a mixture.
    fit_intercept : bool, default=True
    noise : "auto", float or array-like, default="auto"
        The variance of the noise, if known: one for all runs, one each, or their covariance.

    Attributes
    ----------
    params_, stderr_ : ndarray of shape (p,)
        A categorical factor has a coefficient for each level but its first.
    covariance_ : ndarray of shape (p, p)
    param_names_ : list of str
    rss_, noise_ : float
    dof_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import ResponseSurface
    >>> x = np.linspace(0, 4, 5)
    >>> model = ResponseSurface(2).fit(x[:, None], 1 + 6 * x - x**2)
    >>> model.params_.round(6)
    array([ 1.,  6., -1.])
    >>> model.stationary_point().round(6).to_dict()
    {'x0': 3.0}
    """

    _remedy = (
        "Remove terms, or add runs at other settings. For a mixture, whose shares have a fixed "
        "sum, set interaction_only=True and fit_intercept=False."
    )

    def __init__(
        self,
        degree: int = 2,
        *,
        terms: Sequence[Any] | None = None,
        interaction_only: bool = False,
        fit_intercept: bool = True,
        noise: Any = "auto",
    ) -> None:
        self.degree = degree
        self.terms = terms
        self.interaction_only = interaction_only
        self.fit_intercept = fit_intercept
        self.noise = noise

    def fit(self, X: Rows, y: Any, sample_weight: Any = None, y_var: Any = None) -> Self:
        """Estimate the coefficients. The arguments are as for :meth:`NonlinearRegressor.fit`."""
        encoder, values, y = read_training_data(
            self, X, y, sample_weight=sample_weight, y_var=y_var
        )
        whitener = Whitener(len(y), self.noise, sample_weight, y_var)
        weighed = values if sample_weight is None else values[np.asarray(sample_weight) > 0]
        self._coding = Coding(encoder, weighed)
        self._coded_runs = self._coding.code(weighed)
        self._basis = basis = self._build_basis(self._coding)
        p = len(basis.names)
        require_memory(4 * len(y) * p, f"A fit of {p:,} terms", "Use fewer rows or terms.")
        with blas_threads_for(p):
            self._matrix = whitener(basis.expand(basis.coding.code(values)).T).T
            self._spectrum, self._whitener = Spectrum(self._matrix), whitener
            self._coded = self._solve(y[None])[0]
        residuals = whitener(y) - self._matrix @ self._coded
        local = _near(basis, self._coded)
        self._record(local, self._spectrum, float(residuals @ residuals), y, whitener)
        return self

    def _solve(self, Y: Array) -> Array:
        """Return coded coefficients (m, p); the shortest, if the runs leave some open."""
        root, weights = self._spectrum.root(), self._whitener(np.ones(Y.shape[1]))
        origin = self._whitener(Y) @ weights / (weights @ weights) * bool(self.fit_intercept)
        coded = self._whitener(Y - origin[:, None]) @ (self._matrix @ root) @ root.T
        coded[:, 0] += origin
        return coded

    def _build_basis(self, coding: Coding) -> Basis:
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("interaction_only", self.interaction_only)
        if self.terms is None:
            degree = check_count("degree", self.degree, minimum=0)
            terms = polynomial_terms(coding, degree, self.interaction_only)
        else:
            terms = read_terms(coding, self.terms)
        return Basis(coding, [(), *terms] if self.fit_intercept else terms)

    def _basis_for(self, X: Rows) -> Basis:
        if hasattr(self, "params_"):
            return self._basis
        encoder = InputEncoder(X, type(self).__name__)
        return self._build_basis(Coding(encoder, encoder.values(X)))

    def linearize(self, X: Rows, sets: Any = None) -> list[Linearization]:
        basis = self._basis_for(X)
        if sets is not None:
            return [_near(basis, np.linalg.solve(basis.to_params, params)) for params in sets]
        return [self._local if hasattr(self, "params_") else _near(basis, None)]

    def jacobian(self, X: Rows) -> Array:
        return self._basis_for(X).in_user_units(X)

    def get_n_params(self, space: SpaceLike) -> int:
        return len(self._basis_for(as_space(space).extremes()).names)

    def refit(self, Y: Array, X: Rows) -> tuple[Array, Array]:
        check_is_fitted(self)
        coded = self._solve(Y)
        return coded @ np.transpose(self._local.to_params), coded @ self._basis(X).T  # type: ignore[arg-type]

    def steepest_ascent(
        self,
        distances: Any = (0, 1, 2, 3, 4, 5),
        *,
        maximize: bool = True,
        levels: Mapping[Any, Any] | None = None,
    ) -> Rows:
        """Return the best settings at each distance from the centre of the runs.

        For a plane that is Box and Wilson's straight path; for a quadratic it bends, as in
        ridge analysis.

        Parameters
        ----------
        distances : array-like, default=(0, 1, 2, 3, 4, 5)
            In coded units: half the range of each factor among the runs.
        maximize : bool, default=True
        levels : dict, optional
            The level of each categorical factor.

        Returns
        -------
        DataFrame or ndarray of shape (len(distances), n_features)
        """
        radii = np.atleast_1d(np.asarray(distances, dtype=np.float64))
        if radii.ndim != 1 or radii.size == 0 or not (np.isfinite(radii) & (radii >= 0)).all():
            raise ValueError(f"distances must be finite and not negative; got {distances!r}.")
        rows_at, quadratic = self._quadratic(levels, direction(maximize))
        return rows_at(np.array([quadratic.highest(radius) for radius in radii]))

    def canonical_analysis(self, *, levels: Mapping[Any, Any] | None = None) -> CanonicalForm:
        """Return the stationary point of a quadratic, its kind, and the principal curvatures."""
        rows_at, quadratic = self._quadratic(levels, 1)
        coded, kind = quadratic.stationary()
        row, coding = rows_at(coded[None]), self._coding
        point = pd.Series(np.asarray(row)[0], index=coding.encoder.names or coding.labels)
        axes = pd.DataFrame(quadratic.axes, index=point.index[coding.source[coding.is_numeric]])
        inside = bool((np.abs(coded) <= 1 + 1e-9).all())
        response = float(self.predict(row)[0])
        return CanonicalForm(point, response, quadratic.eigenvalues, axes, kind, inside)

    def stationary_point(self, *, levels: Mapping[Any, Any] | None = None) -> pd.Series:
        """Return where the slope of a quadratic vanishes; it may be a saddle, or far away."""
        return self.canonical_analysis(levels=levels).point

    def _quadratic(
        self, levels: Mapping[Any, Any] | None, sign: int
    ) -> tuple[Callable[[Array], Rows], Quadratic]:
        """Return the map from coded points to rows, and ``sign`` times the surface on them."""
        self.require_identified()
        coding, encoder = self._coding, self._coding.encoder
        numeric, names = coding.is_numeric, encoder.names or []
        if self._basis.degree not in (1, 2):
            raise ValueError(f"This needs a surface of degree 1 or 2; got {self._basis.degree}.")
        if set(levels or {}) != (needed := {names[j] for j in encoder.levels}):
            raise ValueError(f"levels must give a level for each categorical factor: {needed}.")

        def rows_at(points: Array) -> Rows:
            values = coding.centre[numeric] + coding.unit[numeric] * points
            if encoder.names is None:
                return values
            rows = pd.DataFrame(values, columns=[names[j] for j in coding.source[numeric]])
            for j, known in encoder.levels.items():
                chosen = pd.Series([(levels or {})[names[j]]] * len(rows))
                codes = level_codes(chosen, known, names[j])
                rows.insert(j, names[j], pd.Categorical.from_codes(codes, known))
            return rows

        plane = plane_of(self._coded_runs[:, numeric], coding.unit[numeric], not self.fit_intercept)
        return rows_at, Quadratic(lambda z: sign * self.predict(rows_at(z)), *plane)


def _near(basis: Basis, coded: Array | None) -> Linearization:
    to_params = basis.to_params
    predict = None if coded is None else partial(_evaluate, basis, coded)
    params = None if coded is None else to_params @ coded
    return Linearization(basis.names, basis, predict, params, to_params, is_linear=True)


def _evaluate(basis: Basis, coded: Array, X: Rows) -> Array:
    return basis(X) @ coded
