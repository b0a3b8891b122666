"""Scorers for scikit-learn's model selection."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skdoe.utils.typing import Rows


def best_observed(estimator: Any, X: Rows = None, y: Any = None) -> float:
    """Score a fitted :class:`~skdoe.ActiveLearner` by the best response that it has seen.

    Pass it as ``scoring`` to compare optimisers. Greater is better, so ``best_y_`` is negated
    when the learner's strategy minimises.

    Parameters
    ----------
    estimator : ActiveLearner, or a Pipeline that ends in one
    X, y : ignored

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
    return float(estimator.strategy_.sign * estimator.best_y_)
