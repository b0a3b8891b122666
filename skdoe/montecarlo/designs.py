"""What a design would give, found by simulating the experiment many times."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from skdoe.montecarlo.tasks import run_tasks
from skdoe.optimal.weights import ApproximateDesign
from skdoe.parametric.base import ParametricRegressor
from skdoe.posterior.adapters import unwrap
from skdoe.utils.calls import check_takes_rows
from skdoe.utils.checks import check_count, require_memory
from skdoe.utils.random import as_generator, draw_seed, seeded
from skdoe.utils.rows import as_rows, call_on_rows
from skdoe.utils.typing import Array, Rows, Seed


@dataclass(frozen=True)
class DesignEvaluation:
    """The simulated estimates and prediction errors of a design.

    Attributes
    ----------
    params : ndarray of shape (n_repeats, p)
        A row is NaN if its fit failed. An estimator with no ``params_`` or ``coef_`` has p = 0.
    last_params : ndarray of shape (n_repeats, p)
        The same, but with the values at which a diverging fit was stopped.
    param_names : list of str
    true_params : ndarray of shape (p,)
        The fit to the noise-free truth.
    mse, bias : ndarray of shape (n_test,)
        The mean squared and the mean error of the prediction, over the fits that succeeded.
    n_failed : int
        The fits that ran off to infinity, did not converge or raised an error.
    design, X_test : DataFrame or ndarray
    """

    params: Array = field(repr=False)
    last_params: Array = field(repr=False)
    param_names: list[str]
    true_params: Array
    mse: Array = field(repr=False)
    bias: Array = field(repr=False)
    n_failed: int
    design: Rows = field(repr=False)
    X_test: Rows = field(repr=False)

    def summary(self) -> pd.DataFrame:
        """Return moments and quantiles of the estimates, by parameter.

        Moments are over the fits that succeeded. Quantiles also count those that diverged, at
        their last values, so they are the ones to trust when ``n_failed`` is not 0.
        """
        index = pd.Index(self.param_names, name="parameter")
        estimates = pd.DataFrame(self.params, columns=index).dropna()
        errors = estimates - self.true_params
        columns = {"true": self.true_params, "mean": estimates.mean(), "bias": errors.mean()}
        columns |= {"std": estimates.std(), "rmse": np.sqrt((errors**2).mean())}
        everyone = pd.DataFrame(self.last_params, columns=index)
        columns |= {f"{q:g}%": everyone.quantile(q / 100) for q in (2.5, 25, 50, 75, 97.5)}
        return pd.DataFrame(columns | {"n_failed": self.n_failed}, index=index)


def evaluate_design(
    estimator: Any,
    design: Rows,
    truth: Any,
    *,
    noise_std: Any,
    X_test: Rows | None = None,
    n_repeats: int = 1000,
    n_jobs: int | None = None,
    verbose: bool | str = "auto",
    random_state: Seed = None,
) -> DesignEvaluation:
    """Simulate an experiment many times, fit each outcome, and gather the errors.

    skdoe's parametric models are fitted to all outcomes together, starting from their fit to
    the noise-free truth. Any other estimator is cloned and fitted on each in turn.

    Parameters
    ----------
    estimator : regressor or Pipeline
    design : DataFrame or array-like of shape (n, d)
    truth : callable or fitted regressor
        Maps rows to noise-free responses.
    noise_std : float or array-like of shape (n,)
        The standard deviation of the normal noise on each run.
    X_test : DataFrame or array-like, optional
        Where predictions are judged; by default at the design.
    n_repeats : int, default=1000
    n_jobs : int, optional
        Passed to joblib. It does not change the result.
    verbose : bool or "auto", default="auto"
    random_state : int, RandomState, Generator or None

    Returns
    -------
    DesignEvaluation
        With ``params``, ``mse``, ``n_failed`` and ``summary()``.

    Examples
    --------
    >>> from skdoe import ResponseSurface, evaluate_design
    >>> design = [[-1], [-1], [1], [1]]
    >>> result = evaluate_design(
    ...     ResponseSurface(1), design, lambda X: 3 * X[:, 0], noise_std=1, random_state=0
    ... )
    >>> result.summary()["std"].round(1).tolist()
    [0.5, 0.5]
    """
    n_repeats, rng = check_count("n_repeats", n_repeats), as_generator(random_state)
    if isinstance(design, ApproximateDesign):
        raise TypeError("design must list runs, not weights: make it with OptimalSampler.")
    design = as_rows(design)
    X_test = design if X_test is None else as_rows(X_test)
    if design.ndim != 2 or X_test.shape[1:] != design.shape[1:]:
        raise ValueError(
            "design and X_test must be 2-D, with one column per input; "
            f"got shapes {design.shape} and {X_test.shape}."
        )
    mean, expected = _responses(truth, design), _responses(truth, X_test)
    noise = np.asarray(noise_std, dtype=np.float64)
    if noise.shape not in [(), mean.shape] or not (np.isfinite(noise) & (noise >= 0)).all():
        raise ValueError(f"noise_std must be one finite number ≥ 0, or {len(mean)} of them.")

    exact = _fit(estimator, design, mean, draw_seed(rng))
    names, true_params = _parameters(exact)
    require_memory(n_repeats * (len(names) + 1), "These repeats", "Lower n_repeats.")
    if isinstance(last := unwrap(exact)[1], ParametricRegressor):
        last.require_identified()
    # Sizes never depend on n_jobs, and one stream gives all the noise.
    task: Callable[..., tuple[Array, Array, str]]
    if isinstance(exact, ParametricRegressor) and exact.is_regular():
        task, model, (least, prefer) = _fit_together, exact, exact.refit_plan()
        size = min(max(n_repeats // 8, least), 2500, 1 + 2**22 // (len(mean) + len(expected)))
    else:
        task, model, prefer = _fit_in_turn, estimator, "processes"
        size = min(n_repeats // 32 + 1, 50)
    sizes = np.diff([*range(0, n_repeats, size), n_repeats]).tolist()
    seed = draw_seed(rng)
    arguments = (
        (mean + noise * rng.standard_normal((m, len(mean))), seed + k * size)
        for k, m in enumerate(sizes)
    )
    simulate = partial(_simulate, task, model, design, X_test, expected, len(names))
    parts, sums, reason = [], np.zeros((2, len(expected))), ""
    for *part, part_sums, fault in run_tasks(
        simulate, arguments, sizes, "Fits", n_jobs, verbose, prefer
    ):
        parts.append(part)
        sums, reason = sums + part_sums, reason or fault
    last_params, good = map(np.concatenate, zip(*parts, strict=True))
    if not good.any():
        raise ValueError(f"All {n_repeats} fits failed: {reason or 'none converged.'}")
    bias, mse = sums / good.sum()
    params, n_failed = np.where(good[:, None], last_params, np.nan), int((~good).sum())
    return DesignEvaluation(
        params, last_params, names, true_params, mse, bias, n_failed, design, X_test
    )


def _responses(truth: Any, X: Rows) -> Array:
    function = getattr(truth, "predict", truth)
    if not callable(function):
        raise TypeError(f"truth must be a function of rows or a fitted model; got {truth!r}.")
    if function is truth:
        check_takes_rows("truth", truth)
        function = partial(call_on_rows, "truth", truth)
    values = np.asarray(function(X), dtype=np.float64)
    if values.shape not in [(len(X),), (len(X), 1)] or not np.isfinite(values).all():
        raise ValueError(
            f"truth must return one finite response per row; for {len(X)} rows it returned "
            f"shape {values.shape}, with {np.count_nonzero(~np.isfinite(values))} not finite."
        )
    return values.ravel()


def _fit(estimator: Any, X: Rows, y: Array, seed: int) -> Any:
    # An unsettled fit is counted in n_failed instead.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return seeded(estimator, seed).fit(X, y)


def _parameters(fitted: Any) -> tuple[list[str], Array]:
    """Return the names and values of skdoe's ``params_``, or of a linear model's coefficients."""
    model = unwrap(fitted)[1]
    if hasattr(model, "param_names_"):
        return list(model.param_names_), np.asarray(model.params_, dtype=np.float64)
    if not (hasattr(model, "coef_") and hasattr(model, "intercept_")):
        return [], np.empty(0)
    slopes = np.ravel(model.coef_)
    names = list(getattr(model, "feature_names_in_", [f"x{j}" for j in range(len(slopes))]))
    if not getattr(model, "fit_intercept", True):
        return names, slopes
    return ["intercept", *names], np.append(model.intercept_, slopes)


def _simulate(
    task: Callable[..., tuple[Array, Array, str]],
    model: Any,
    design: Rows,
    X_test: Rows,
    expected: Array,
    p: int,
    Y: Array,
    seed: int,
) -> tuple[Array, Array, Array, str]:
    """Return the estimates, which are good, the sums of errors and of squares, and any fault."""
    params, errors, reason = task(model, design, Y, seed, X_test, p)
    errors -= expected
    with np.errstate(over="ignore", invalid="ignore"):
        good = np.isfinite(np.einsum("mn,mn->m", errors, errors))
    errors[~good] = 0
    sums = np.array([errors.sum(axis=0), np.einsum("mn,mn->n", errors, errors)])
    return params, good, sums, reason


def _fit_together(
    model: ParametricRegressor, design: Rows, Y: Array, seed: int, X_test: Rows, p: int
) -> tuple[Array, Array, str]:
    return *model.refit(Y, X_test), ""


def _fit_in_turn(
    estimator: Any, design: Rows, Y: Array, seed: int, X_test: Rows, p: int
) -> tuple[Array, Array, str]:
    params, predictions = np.full((len(Y), p), np.nan), np.full((len(Y), len(X_test)), np.nan)
    reason = ""
    for k, y in enumerate(Y):
        try:
            fitted = _fit(estimator, design, y, seed + k)
            if getattr(unwrap(fitted)[1], "converged_", True):
                predictions[k] = np.ravel(fitted.predict(X_test))
            if len(values := _parameters(fitted)[1]) == p:  # a search may change the model
                params[k] = values
        except (ArithmeticError, RuntimeError, ValueError) as error:
            reason = reason or f"{type(error).__name__}: {error}"
    return params, predictions, reason
