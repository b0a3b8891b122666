"""The Jacobians or the posterior of a user's estimator, fitted or not, also in a Pipeline."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from skdoe.optimal.goal import Goal
from skdoe.optimal.linearization import Linearization
from skdoe.optimal.prior import parameter_sets
from skdoe.posterior.adapters import MappedPosterior, posterior_of, send_through, unwrap
from skdoe.posterior.base import Posterior
from skdoe.space import Space
from skdoe.utils.typing import Array, Rows


def is_parametric(model: Any) -> bool:
    """Return whether a design for this model comes from its Jacobian, not from its posterior."""
    last = unwrap(model)[1]
    return hasattr(last, "jacobian") or isinstance(last, LinearRegression)


def current_posterior(model: Any, space: Space, rows: Rows) -> Posterior:
    """Return the posterior of a fitted model, or else its prior for ``rows`` of ``space``."""
    if is_fitted(model):
        return posterior_of(model)
    send, last = _final_step(model, rows)
    if not hasattr(last, "prior"):
        raise ValueError(f"Fit {type(last).__name__} first, or use KrigingRegressor.")
    if last is model:
        return model.prior(space)
    return MappedPosterior(last.prior(Space.from_data(send(rows))), send)


def linearizations(
    model: Any, goal: Goal, rows: Rows, *, few: bool = False
) -> tuple[list[Linearization], Array]:
    """Return the model near each parameter set of the goal's prior, and their weights.

    With ``few``, only near about five of the sets.
    """
    send, last = _final_step(model, rows)
    inputs, weights = send(rows), np.ones(1)
    if hasattr(last, "linearize"):
        tangents = last.linearize(inputs)
        if goal.prior is not None:
            sets, weights = parameter_sets(goal.prior, goal.prior_weights, tangents[0])
            kept = slice(None, None, len(sets) // 5 + 1 if few else 1)
            tangents = last.linearize(inputs, sets[kept])
            weights = weights[kept]
    elif goal.prior is not None:
        raise ValueError(f"{type(last).__name__} has no parameters for prior to vary.")
    else:
        jacobian = last.jacobian if hasattr(last, "jacobian") else partial(_regressors, last)
        names = [f"theta{j}" for j in range(jacobian(inputs).shape[1])]
        predict = last.predict if is_fitted(last) else None
        tangents = [Linearization(names, jacobian, predict, is_linear=True, is_redundant=True)]
    if last is model:
        return tangents, weights

    def after(function: Any) -> Any:
        return function and partial(_compose, function, send)

    return [
        replace(t, jacobian=after(t.jacobian), predict=after(t.predict)) for t in tangents
    ], weights


def features(tangents: list[Linearization], roots: Array | None, rows: Rows) -> Array:
    """Return (n_sets, n, r). A row at which the model is undefined carries no information."""
    slopes = np.array([tangent.jacobian(rows) for tangent in tangents], dtype=np.float64)
    if not np.isfinite(slopes).all():
        slopes[~np.isfinite(slopes).all(axis=2)] = 0
    return slopes if roots is None else slopes @ roots


def is_fitted(model: Any) -> bool:
    """Return whether a model, or the last step of a Pipeline, is fitted."""
    try:
        check_is_fitted(unwrap(model)[1])
    except NotFittedError:
        return False
    return True


def _final_step(model: Any, rows: Rows) -> tuple[Callable[[Rows], Rows], Any]:
    """Return the map from rows to the last step's input, fitted on ``rows`` if need be."""
    transformers, last = unwrap(model)
    if transformers and not is_fitted(last):
        transformers = [make_pipeline(*map(clone, transformers)).fit(rows)]
    return partial(send_through, transformers), last


def _compose(outer: Callable[[Rows], Array], inner: Callable[[Rows], Rows], rows: Rows) -> Array:
    return outer(inner(rows))


def _regressors(model: LinearRegression, X: Rows) -> Array:
    X = np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=np.float64)
    return np.column_stack([np.ones(len(X)), X]) if model.fit_intercept else X
