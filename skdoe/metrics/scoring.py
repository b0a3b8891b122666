"""Scorers for scikit-learn's model selection."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skdoe.utils.checks import direction
from skdoe.utils.typing import Rows


def best_observed(
    estimator: Any, X: Rows = None, y: Any = None, *, maximize: bool | None = None
) -> float:
    """Score a fitted :class:`~skdoe.ActiveLearner` by the best response that it has seen.

    Pass it as ``scoring`` to compare optimisers. Greater is better, so ``best_y_`` is negated
    when the learner's strategy minimises.

    Parameters
    ----------
    estimator : ActiveLearner, or a Pipeline that ends in one
    X, y : ignored
    maximize : bool, optional
        By default as the strategy does. One that has no direction, such as ``"random"``, counts
        as maximising: beside minimisers, use ``partial(best_observed, maximize=False)``.

    Examples
    --------
    >>> from skdoe import ActiveLearner
    >>> from skdoe.metrics import best_observed
    >>> learner = ActiveLearner(strategy="random", budget=3).fit([[0], [1], [2]], [4, 9, 1])
    >>> best_observed(learner)
    9.0
    """
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    if not hasattr(estimator, "tell"):
        raise TypeError(f"best_observed scores an ActiveLearner; got {type(estimator).__name__}.")
    check_is_fitted(estimator)
    sign = estimator.strategy_.sign if maximize is None else direction(maximize)
    return float((sign * estimator.runs_["y"]).max())
