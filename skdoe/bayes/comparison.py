"""How probable each of several rival models is."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from skdoe.bayes.linearised import fit_rows, log_weight_run_by_run, log_weights_in_any_order
from skdoe.bayes.regressor import BayesianRegressor
from skdoe.parametric.base import ParametricRegressor
from skdoe.parametric.function import UserFunctionMixin
from skdoe.posterior.adapters import posterior_of, unwrap
from skdoe.posterior.mixture import MixturePosterior
from skdoe.posterior.predictor import PosteriorRegressor
from skdoe.utils.checks import check_count
from skdoe.utils.encoding import read_training_data
from skdoe.utils.random import as_generator, draw_seed, seeded
from skdoe.utils.rows import as_rows, unmasked
from skdoe.utils.typing import Array, Rows, Seed


class ModelComparison(UserFunctionMixin, PosteriorRegressor):
    """Weigh rival models on the same data, choose one, and predict with their average.

    Parameters
    ----------
    estimators : list of (str, estimator)
        All :class:`BayesianRegressor`, compared by their evidence; or all least-squares models
        such as :class:`NonlinearRegressor`, compared by Box and Hill's linearised update. Each
        may end a Pipeline. ``name__parameter`` reaches a rival's parameters.
    prior : dict or array-like of shape (k,), optional
        The rivals' prior probabilities, or weights. By default they are equal.
    cost : DataFrame or array-like of shape (k, k), optional
        The cost of choosing the rival of each row when that of each column is true. By default
        every mistake costs 1.
    n_initial : int, optional
        For least-squares rivals: the first runs, after which they are level. The update then
        refits them run by run. By default it takes one fit, and ignores the order of the runs.
    n_jobs : int, optional
        The number of rivals that joblib fits at once.
    random_state : int, RandomState, Generator or None
        Seeds the rivals that have no seed of their own.

    Attributes
    ----------
    probabilities_, probability_errors_ : Series
        By name: the posterior probability, and its Monte Carlo standard error.
    log_probabilities_, log_evidences_, log_evidence_errors_ : Series
    bayes_factors_ : DataFrame of shape (k, k)
        The evidence of the row's rival over that of the column's.
    risks_ : Series
        The expected cost of choosing each rival.
    best_name_ : str
        The choice of least risk: without ``cost``, the most probable rival.
    estimators_ : dict
        The fitted rivals, by name.

    Examples
    --------
    >>> from skdoe import ModelComparison, NonlinearRegressor
    >>> line = NonlinearRegressor(lambda X, a: a * X[:, 0], [1], noise=0.04)
    >>> square = NonlinearRegressor(lambda X, a: a * X[:, 0] ** 2, [1], noise=0.04)
    >>> comparison = ModelComparison([("line", line), ("square", square)])
    >>> comparison.fit([[0.5], [1], [1.5]], [0.3, 1.1, 2.2]).probabilities_.round(2).to_dict()
    {'line': 0.15, 'square': 0.85}
    """

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]],
        *,
        prior: Any = None,
        cost: Any = None,
        n_initial: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimators = estimators
        self.prior = prior
        self.cost = cost
        self.n_initial = n_initial
        self.n_jobs = n_jobs
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if ``deep``, also each rival and its ``name__parameter``."""
        params = super().get_params(deep=False)
        for name, rival in _named(self.estimators).items() if deep else []:
            params[name] = rival
            params |= {f"{name}__{key}": value for key, value in rival.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, a rival by its name, or a rival's ``name__parameter``."""
        self.estimators = params.pop("estimators", self.estimators)
        if (rivals := _named(self.estimators)).keys() & params.keys():
            self.estimators = [(name, params.pop(name, old)) for name, old in rivals.items()]
        return super().set_params(**params)

    def fit(self, X: Rows, y: Any, y_var: Any = None) -> Self:
        """Fit every rival, and weigh them.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, d)
        y : array-like of shape (n,)
        y_var : float or array-like of shape (n,), optional
            Each row's own variance, which is passed to the rivals.
        """
        rivals = self._checked_rivals()
        names = pd.Index(list(rivals), name="model")
        log_prior, cost = _log_prior(self.prior, names), _cost(self.cost, names)
        X, y = as_rows(X), read_training_data(self, X, y, y_var=y_var)[2]
        if y_var is not None:
            y_var = np.full(len(y), y_var) if np.ndim(y_var) == 0 else np.asarray(unmasked(y_var))
        rng = as_generator(self.random_state)
        fits = Parallel(self.n_jobs)(
            delayed(_fit_rival)(name, rival, X, y, y_var, draw_seed(rng))
            for name, rival in rivals.items()
        )
        self.estimators_ = dict(zip(names, fits, strict=True))
        log_evidences, errors = self._weigh(fits, X, y, y_var)

        log_odds = log_prior + log_evidences
        log_odds -= log_odds.max()
        log_probabilities = log_odds - np.log(np.exp(log_odds).sum())
        p = np.exp(log_probabilities)
        # dp_i / d ln Z_j = p_i (δ_ij - p_j), and no probability is more than 0.5 in doubt.
        spread = np.linalg.norm((np.diag(p) - np.outer(p, p)) * np.minimum(errors, 1e150), axis=1)
        self.log_evidences_ = pd.Series(log_evidences, names, name="log_evidence")
        self.log_evidence_errors_ = pd.Series(errors, names, name="log_evidence_error")
        self.log_probabilities_ = pd.Series(log_probabilities, names, name="log_probability")
        self.probabilities_ = pd.Series(p, names, name="probability")
        self.probability_errors_ = pd.Series(spread.clip(max=0.5), names, name="probability_error")
        self.risks_ = pd.Series(cost @ p, names, name="risk")
        self.best_name_ = self.risks_.idxmin()
        return self

    @property
    def bayes_factors_(self) -> pd.DataFrame:
        """The evidence of each row's rival over that of each column's."""
        names, logs = self.log_evidences_.index, self.log_evidences_.to_numpy()
        with np.errstate(over="ignore"):
            return pd.DataFrame(np.exp(logs[:, None] - logs), names, names)

    def summary(self) -> pd.DataFrame:
        """Return each rival's log evidence and probability, with their errors, and its risk."""
        check_is_fitted(self)
        evidences = [self.log_evidences_, self.log_evidence_errors_]
        return pd.concat(
            [*evidences, self.probabilities_, self.probability_errors_, self.risks_], axis=1
        )

    def posterior(self) -> MixturePosterior:
        """Return the rivals' beliefs, averaged by probability; their disagreement counts too."""
        check_is_fitted(self)
        alive = self.probabilities_[self.probabilities_ > 1e-16]
        members = [posterior_of(self.estimators_[name]) for name in alive.index]
        return MixturePosterior(members, alive.to_numpy())

    def _checked_rivals(self) -> dict[str, Any]:
        rivals, reserved = _named(self.estimators), self.get_params(deep=False)
        if len(rivals) < 2 or any("__" in name or name in reserved for name in rivals):
            raise ValueError(
                "estimators must be a list of at least two (name, estimator) pairs. The names "
                f"must be distinct strings, without '__' and not among {list(reserved)}; got "
                f"{self.estimators!r}."
            )
        models = [unwrap(rival)[1] for rival in rivals.values()]
        is_bayesian = all(isinstance(model, BayesianRegressor) for model in models)
        if not (is_bayesian or all(isinstance(model, ParametricRegressor) for model in models)):
            raise TypeError(
                "The rivals must all be BayesianRegressor, or all least-squares models such as "
                "NonlinearRegressor, since the evidence of one kind says nothing against the "
                f"other; got {[type(model).__name__ for model in models]}."
            )
        if self.n_initial is not None and is_bayesian:
            raise ValueError("n_initial is for least-squares rivals; these have priors instead.")
        return rivals

    def _weigh(self, fits: list[Any], X: Rows, y: Array, y_var: Any) -> tuple[Array, Array]:
        models = [unwrap(fit)[1] for fit in fits]
        if isinstance(models[0], BayesianRegressor):
            pairs = [(model.log_evidence_, model.log_evidence_error_) for model in models]
            values, errors = np.transpose(pairs)
            return values, errors
        if self.n_initial is None:
            return log_weights_in_any_order(fits, y, y_var), np.zeros(len(fits))
        n_initial = check_count("n_initial", self.n_initial)
        # An early fit that has not settled still predicts.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            values = Parallel(self.n_jobs)(
                delayed(log_weight_run_by_run)(clone(fit), X, y, y_var, n_initial) for fit in fits
            )
        return np.array(values), np.zeros(len(fits))


def _named(estimators: Any) -> dict[str, Any]:
    """Return the rivals by name; none if they are malformed, which only ``fit`` may refuse."""
    try:
        rivals = dict(estimators)
    except (TypeError, ValueError):
        return {}
    is_valid = all(isinstance(k, str) and hasattr(v, "get_params") for k, v in rivals.items())
    return rivals if is_valid and len(rivals) == len(estimators) else {}


def _fit_rival(name: str, rival: Any, X: Rows, y: Array, y_var: Array | None, seed: int) -> Any:
    try:
        return fit_rows(seeded(rival, seed), X, y, y_var)
    except Exception as error:
        error.add_note(f"This came from fitting the rival {name!r}.")
        raise


def _log_prior(prior: Any, names: pd.Index) -> Array:
    if hasattr(prior, "keys"):
        prior = [prior[name] for name in names] if set(prior.keys()) == set(names) else []
    weights = np.ones(len(names)) if prior is None else np.asarray(prior, dtype=np.float64)
    if weights.shape != names.shape or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError(
            f"prior must hold one probability for each of {list(names)}, none negative and not "
            "all zero."
        )
    with np.errstate(divide="ignore"):
        return np.log(weights)


def _cost(cost: Any, names: pd.Index) -> Array:
    if isinstance(cost, pd.DataFrame):
        cost = cost.reindex(index=names, columns=names)
    matrix = 1 - np.eye(len(names)) if cost is None else np.asarray(cost, dtype=np.float64)
    if matrix.shape != names.shape * 2 or not np.isfinite(matrix).all():
        raise ValueError(
            f"cost must be a finite square table with a row (the choice) and a column (the "
            f"truth) for each of {list(names)}."
        )
    return matrix
