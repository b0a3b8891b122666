"""Least squares for a model that is written as a function."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skdoe.optimal.linearization import Linearization
from skdoe.parametric.base import ParametricRegressor
from skdoe.parametric.curve import Curve, CurveAtRuns
from skdoe.parametric.derivatives import Differences
from skdoe.parametric.function import UserFunctionMixin
from skdoe.parametric.least_squares import LeastSquares, solve
from skdoe.parametric.levenberg import fit_many
from skdoe.parametric.noise import Whitener
from skdoe.parametric.ode import ODEModel
from skdoe.parametric.parameters import read_bounds, read_params
from skdoe.parametric.regions import box_bias, profile_limit, split_residuals
from skdoe.posterior.linear import LinearPosterior
from skdoe.space.space import SpaceLike
from skdoe.utils.checks import by_name, check_choice
from skdoe.utils.encoding import FormulaEncoder, read_training_data
from skdoe.utils.rows import map_blocks, sample_of
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows


class NonlinearRegressor(UserFunctionMixin, ParametricRegressor):
    """Fit ``y = func(X, *theta) + noise`` by least squares, and say how sure the estimate is.

    Before ``fit``, it serves a design at ``params``.

    Parameters
    ----------
    func : callable
        ``func(X, *theta)`` as for ``curve_fit``, with X a float array of shape (n, d).
    params : list or dict
        Start values. A dict names them; they are then put in the order of ``func``.
    jac : callable, optional
        ``jac(X, *theta)``, of shape (n, p). By default derivatives are numerical.
    bounds : (lows, highs) or dict, optional
        As for ``curve_fit``, or ``(low, high)`` by name.
    noise : "auto", float or array-like, default="auto"
        The variance of the noise, if known: one for all runs, one each, or their covariance.

    Attributes
    ----------
    params_, stderr_ : ndarray of shape (p,)
    covariance_ : ndarray of shape (p, p)
        Like all inference, it raises an error that names parameters that cannot be identified.
    param_names_ : list of str
    rss_, noise_ : float
        The weighted sum of squared residuals, and the variance of a typical run's noise.
    dof_ : int
    converged_ : bool
        If False, ``fit`` has warned.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import NonlinearRegressor
    >>> def decay(X, a, k):
    ...     return a * np.exp(-k * X[:, 0])
    >>> model = NonlinearRegressor(decay, [1, 1]).fit([[0], [1], [2], [4]], [5.1, 2.9, 1.9, 0.7])
    >>> model.summary().round(2)
               estimate  stderr   low  high
    parameter
    a              5.05    0.11  4.57  5.54
    k              0.51    0.03  0.40  0.62
    """

    def __init__(
        self,
        func: Callable[..., Any],
        params: Any,
        *,
        jac: Callable[..., Any] | None = None,
        bounds: Any = None,
        noise: Any = "auto",
    ) -> None:
        self.func = func
        self.params = params
        self.jac = jac
        self.bounds = bounds
        self.noise = noise

    def fit(self, X: Rows, y: Any, sample_weight: Any = None, y_var: Any = None) -> Self:
        """Estimate the parameters.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Proportional to the reciprocal of each run's variance.
        y_var : array-like of shape (n,) or (n, n), optional
            The known variances of the noise, or its covariance.
        """
        encoder, values, y = read_training_data(
            self, X, y, encoder_type=FormulaEncoder, sample_weight=sample_weight, y_var=y_var
        )
        values = values.copy("F")  # func reads it by columns
        whitener = Whitener(len(y), self.noise, sample_weight, y_var)
        curve = Curve(self, encoder, values)
        if n_undefined := np.count_nonzero(~np.isfinite(curve.function(values, curve.start))):
            raise ValueError(
                f"func gives NaN or infinity on {n_undefined} of {len(y)} rows at the start "
                "values; change params."
            )
        curve.check_jac(values)
        runs = CurveAtRuns(curve, values, whitener)
        jacobian = None if self.jac is None else runs.jacobian
        sample = partial(curve.function, values[sample_of(len(y), 512)]) if len(y) > 1024 else None
        problem = LeastSquares(runs.responses, whitener(y), curve.limits, jacobian, sample)
        with blas_threads_for(len(curve.start)):
            best, self.converged_ = solve(problem, curve.start)
        self._curve, self._runs, self._best = curve, runs, best
        (local,) = curve.near(best.theta[None], best.differences)
        self._record(local, best.spectrum, best.rss, y, whitener)
        self._anywhere = best.spectrum
        if best.spectrum.is_null.any():
            self._anywhere = curve.spectrum_around(values)
            self._null_scales = np.where(
                best.spectrum.norms > 0, best.spectrum.norms, self._anywhere.scales
            )
        if not self.converged_:
            warnings.warn(
                f"The fit did not converge; it stopped at {best.theta}. A parameter may be "
                "running off to infinity: try other start values in params, bounds, or more runs.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def linearize(self, X: Rows, sets: Any = None) -> list[Linearization]:
        if hasattr(self, "params_"):
            curve, theta = self._curve, self.params_
        else:
            encoder = FormulaEncoder(X, type(self).__name__)
            curve = Curve(self, encoder, encoder.values(X)[:50])
            theta = curve.start
        sets = theta[None] if sets is None else np.asarray(sets, dtype=np.float64)
        values = curve.encoder.values(X)
        spread = values[np.linspace(0, len(values) - 1, min(len(values), 256)).astype(int)]
        return curve.near(sets, Differences(partial(curve.function, spread), sets, curve.limits))

    def jacobian(self, X: Rows) -> Array:
        return self.linearize(X)[0].jacobian(X)

    def get_n_params(self, space: SpaceLike | None = None) -> int:
        return len(read_params(self.func, self.params)[1])

    def posterior(self) -> LinearPosterior:
        check_is_fitted(self)
        self._anywhere.require_identified(
            self.param_names_, "by any runs", "Remove or fix a parameter of func."
        )
        return super().posterior()

    def _check_parameters(self) -> None:
        read_bounds(self.bounds, *read_params(self.func, self.params)[1:])

    def is_regular(self) -> bool:
        return self.converged_ and super().is_regular()

    def refit_plan(self) -> tuple[int, str]:
        if not self._curve.function.broadcasts:
            return 25, "processes"
        return (400, "processes") if isinstance(self.func, ODEModel) else super().refit_plan()

    def refit(self, Y: Array, X: Rows) -> tuple[Array, Array]:
        check_is_fitted(self)
        linearize = partial(self._best.differences, self._runs.responses, forward=True)
        sets, _, converged = fit_many(
            linearize, self._whitener(Y), self.params_, limits=self._curve.limits
        )
        values = self._curve.encoder.values(X)
        predictions = np.full((len(sets), len(values)), np.nan)
        if converged.any():
            function = partial(self._curve.function, values)
            predictions[converged] = map_blocks(function, sets[converged], 8 * len(values))
        return sets, predictions

    def profile_intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Return profile-likelihood intervals: ``estimate``, ``low`` and ``high`` by parameter.

        They follow the model's curvature. An end that the data leave open is infinite.
        """
        table = self.summary(level)
        threshold = self.rss_ + self.noise_ * self._radius(level) ** 2
        reaches = (table["high"] - table["estimate"]).to_numpy()
        for end, steps in [("low", -reaches), ("high", reaches)]:
            table[end] = [profile_limit(self._best, *item, threshold) for item in enumerate(steps)]
        return table.drop(columns="stderr")

    def in_confidence_region(
        self, params: Any, level: float = 0.95, *, method: str = "exact"
    ) -> Array:
        """Return which parameter sets, of shape (..., p), lie in a joint confidence region.

        The ``"exact"`` one (Halperin 1963; Hartley 1964) has its level for any number of runs,
        and may be open or in several pieces. The others are ``"likelihood"``, a contour of the
        sum of squares, and ``"ellipsoid"``.
        """
        check_choice("method", method, ["exact", "likelihood", "ellipsoid"])
        ellipsoid, p = self.confidence_ellipsoid(level), len(self.params_)
        sets = np.asarray(by_name(params, self.param_names_, "params"), dtype=np.float64)
        if sets.shape[-1:] != (p,):
            raise ValueError(f"params must have shape (..., {p}); got {sets.shape}.")
        if method == "ellipsoid":
            return ellipsoid.contains(sets)
        low, high = self._curve.limits

        def holds(block: Array) -> Array:
            within, rss = split_residuals(self._best, np.clip(block, low, high))
            noise: float | Array = self.noise_
            if method == "likelihood":
                within = rss - self.rss_
            elif self._whitener.variance is None:
                noise = (rss - within) / self.dof_
            allowed = ((block >= low) & (block <= high)).all(axis=1) & np.isfinite(rss)
            return allowed & (within <= ellipsoid.radius**2 * noise)

        with np.errstate(invalid="ignore", over="ignore"):
            inside = map_blocks(holds, sets.reshape(-1, p), 4 * p * len(self._runs.values))
        return inside.reshape(sets.shape[:-1])

    def bias(self) -> pd.Series:
        """Return Box's (1971) second-order estimate of the bias of each parameter."""
        self._require_inference()
        return pd.Series(box_bias(self._best, self.noise_), index=self.param_names_, name="bias")
