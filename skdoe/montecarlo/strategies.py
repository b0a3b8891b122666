"""Learning curves of several strategies, from the same starts and the same noise."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from skdoe.acquisition.registry import resolve_strategy
from skdoe.active.learner import ActiveLearner
from skdoe.active.runs import values_in
from skdoe.montecarlo.tasks import run_tasks
from skdoe.sampling.sequences import SobolSampler
from skdoe.space import Space, as_space
from skdoe.surrogates.kriging.regressor import KrigingRegressor
from skdoe.utils.checks import check_count, check_positive
from skdoe.utils.random import as_generator, draw_seed
from skdoe.utils.rows import as_rows, take, unmasked
from skdoe.utils.typing import Array, Rows, Seed

_N_TEST = 512


def compare_strategies(
    learner: ActiveLearner,
    strategies: Sequence[Any] | Mapping[str, Any],
    X: Rows | None = None,
    y: Any = None,
    *,
    oracle: Callable[..., Any] | None = None,
    noise_std: float = 0.0,
    X_test: Rows | None = None,
    y_test: Any = None,
    metric: Callable[[Array, Array], float] = root_mean_squared_error,
    n_repeats: int = 10,
    n_checkpoints: int = 10,
    n_jobs: int | None = None,
    verbose: bool | str = "auto",
    random_state: Seed = None,
) -> pd.DataFrame:
    """Run a learner under each strategy several times, and record how its error falls.

    Within a repeat, all strategies share the initial design, the noise and the test rows, so
    their differences are paired. :func:`curve_bands` and :func:`runs_saved` read the result.

    Parameters
    ----------
    learner : ActiveLearner
        Gives the estimator, the space, the budget and the batch size. It is left as it is.
    strategies : list or dict
        Names or :class:`Strategy` objects; a dict labels them.
    X, y : rows and array-like, optional
        A labelled pool. Without ``X_test``, each repeat holds out a quarter of it.
    oracle : callable, optional
        Instead of a pool, a cheap function of one point, as for :meth:`ActiveLearner.run`.
        Without ``y_test``, it is also called on up to 512 test points: of ``X_test``, or else of
        ``X`` or the space.
    noise_std : float, default=0
        Normal noise that is added to each response, but not to the test ones.
    X_test, y_test : rows and array-like, optional
    metric : callable, default=root_mean_squared_error
        ``metric(y_true, y_pred)``: a positive error.
    n_repeats : int, default=10
    n_checkpoints : int, default=10
        At most so many run counts, each at the end of a batch, are scored.
    n_jobs : int, optional
        Passed to joblib. It does not change the result.
    verbose : bool or "auto", default="auto"
    random_state : int, RandomState, Generator or None
        By default the learner's.

    Returns
    -------
    DataFrame
        With columns ``strategy``, ``repeat``, ``n_runs``, ``error`` and ``best_y``. For a strategy
        with no direction, the best is the lowest if the learner or all that have one minimise.

    Examples
    --------
    >>> from skdoe import ActiveLearner, ResponseSurface, compare_strategies
    >>> learner = ActiveLearner(ResponseSurface(1), space=[(0, 1)], budget=8, batch_size=4)
    >>> curves = compare_strategies(
    ...     learner, ["random", "d_optimal"], oracle=lambda x: x[0], noise_std=0.1, n_repeats=2
    ... )
    >>> curves.shape
    (8, 5)
    """
    if not isinstance(learner, ActiveLearner):
        raise TypeError(f"learner must be an ActiveLearner; got {learner!r}.")
    if (oracle is None) == (y is None) or (y is not None and X is None):
        raise ValueError("Give either a labelled pool X, y, or oracle=function.")
    if X is None and learner.space is None:
        raise ValueError("Give the learner a space, or pass candidates as X.")
    X = None if X is None else as_rows(X)
    space = Space.from_data(X) if learner.space is None else as_space(learner.space)
    if oracle is not None and y_test is None:
        X_test, y_test = _test_set(oracle, space, X if X_test is None else X_test)
    if (X_test is None) != (y_test is None):
        raise ValueError("X_test and y_test go together.")
    study = _Study(
        X,
        None if y is None else np.asarray(unmasked(y), dtype=np.float64),
        oracle,
        check_positive("noise_std", noise_std, allow_zero=True),
        X_test,
        y_test,
        metric,
        check_count("n_checkpoints", n_checkpoints),
    )
    learners = _learners(learner, _labelled(strategies), space)
    rng = as_generator(learner.random_state if random_state is None else random_state)
    seeds = [draw_seed(rng) for _ in range(check_count("n_repeats", n_repeats))]
    cases = [(label, repeat) for label in learners for repeat in range(n_repeats)]
    signs = _signs(learner, learners)
    arguments = ((learners[label], seeds[repeat], signs[label]) for label, repeat in cases)
    curves = run_tasks(study.curve, arguments, [1] * len(cases), "Campaigns", n_jobs, verbose)
    table = pd.concat(list(curves), keys=cases, names=["strategy", "repeat"])
    return table.droplevel(-1).reset_index()


def _labelled(strategies: Any) -> dict[str, Any]:
    if isinstance(strategies, str) or len(strategies) == 0:
        raise ValueError(f"strategies must be a list, as ['random', 'imse']; got {strategies!r}.")
    if isinstance(strategies, Mapping):
        return dict(strategies)
    labelled = {str(strategy).removesuffix("()"): strategy for strategy in strategies}
    if len(labelled) < len(strategies):
        raise ValueError("Two strategies have one label; pass them as a dict.")
    return labelled


def _learners(learner: ActiveLearner, strategies: dict[str, Any], space: Space) -> dict[str, Any]:
    """Return a learner per strategy, all with an initial design of one size."""
    estimator = _estimator_of(learner)
    views = [
        resolve_strategy(s, estimator).n_initial(estimator, space) for s in strategies.values()
    ]
    shared = clone(learner).set_params(n_jobs=1, verbose=False)
    if any(views) and learner.n_initial is None and not getattr(learner.initial, "n_points", None):
        size = max(view or 0 for view in views)
        shared.set_params(n_initial=min(size, learner.budget or size))
    return {label: clone(shared).set_params(strategy=s) for label, s in strategies.items()}


def _estimator_of(learner: ActiveLearner) -> Any:
    return KrigingRegressor() if learner.estimator is None else learner.estimator


def _signs(learner: ActiveLearner, learners: dict[str, Any]) -> dict[str, int]:
    """Return each strategy's direction. A baseline that has none is judged as its rivals are."""

    def sign_of(one: ActiveLearner) -> int:
        strategy = resolve_strategy(one.strategy, _estimator_of(one))
        return strategy.sign * hasattr(strategy, "maximize")

    signs = {label: sign_of(one) for label, one in learners.items()}
    shared = sign_of(learner) or max(filter(None, signs.values()), default=1)
    return {label: sign or shared for label, sign in signs.items()}


def _test_set(oracle: Callable[..., Any], space: Space, X: Rows | None) -> tuple[Rows, Array]:
    """Return test rows and their responses, through a campaign that is all initial design."""
    n = int(min(_N_TEST, space.n_settings if X is None else len(X)))
    learner = ActiveLearner(DummyRegressor(), "random", space=space, verbose=False, random_state=0)
    learner.set_params(initial=SobolSampler(), n_initial=n, budget=n, batch_size=n)
    return _runs(learner.run(oracle, X))


def _runs(learner: ActiveLearner) -> tuple[Rows, Array]:
    """Return the rows that a learner ran, and their responses; NaN for a failure."""
    space, runs = learner.space_, learner.runs_
    return space.decode(values_in(runs, space)), runs["y"].to_numpy()


@dataclass(frozen=True)
class _Study:
    """What all campaigns of a comparison share."""

    X: Rows | None
    y: Array | None
    oracle: Callable[..., Any] | None
    noise_std: float
    X_test: Rows | None
    y_test: Any
    metric: Callable[[Array, Array], float]
    n_checkpoints: int

    def curve(self, learner: ActiveLearner, seed: int, sign: int) -> pd.DataFrame:
        """Run one campaign, and score a fresh fit to its first runs at each checkpoint."""
        learner = clone(learner).set_params(random_state=seed)
        # A bad fit shows in its error.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            X_test, y_test = self._run(learner, seed)
            space, history, (rows, y) = learner.space_, learner.history_, _runs(learner)
            done = np.isfinite(y)
            known = np.flatnonzero(np.isfinite(y_test))
            X_test, y_test = take(space.conform(X_test), known), y_test[known]
            history = history[history["n_runs"] > done.argmax()]
            spread = np.linspace(len(history) - 1, 0, self.n_checkpoints).round().astype(int)
            curve = history.iloc[np.unique(spread)][["n_runs"]]
            errors = []
            for n_runs in curve["n_runs"]:
                seen = np.flatnonzero(done[:n_runs])
                fitted = clone(learner.estimator_).fit(take(rows, seen), y[seen])
                predicted = fitted.predict(X_test)
                errors.append(
                    self.metric(y_test, predicted) if np.isfinite(predicted).all() else np.inf
                )
        best = sign * np.fmax.accumulate(sign * y)
        return curve.assign(error=errors, best_y=best[curve["n_runs"] - 1])

    def _run(self, learner: ActiveLearner, seed: int) -> tuple[Rows, Array]:
        """Spend the learner's budget, and return the test rows with their responses."""
        X, y, X_test, y_test = self.X, self.y, self.X_test, self.y_test
        rng = np.random.default_rng([seed, 1])
        if (oracle := self.oracle) is not None:

            def noisy(*point: Any, **named: Any) -> Any:
                noise, response = self.noise_std * rng.standard_normal(), oracle(*point, **named)
                if isinstance(response, tuple):  # with its gradient
                    return response[0] + noise, *response[1:]
                return response + noise

            learner.run(noisy, X)
        else:
            if X_test is None:
                X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
            assert y is not None
            learner.fit(X, y + self.noise_std * rng.standard_normal(y.shape))
        return X_test, np.ravel(np.asarray(unmasked(y_test), dtype=np.float64))
