"""A posterior, or at least a variance, from estimators that skdoe did not write."""

from collections.abc import Callable
from functools import cached_property, partial
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.pipeline import Pipeline

from skdoe.posterior.base import Belief, Posterior
from skdoe.utils.rows import as_rows, map_blocks
from skdoe.utils.typing import Array, Rows

#: Maps rows to the mean and the variance of the response.
Moments = Callable[[Rows], tuple[Array, Array]]


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """Return the transformers and the final model of nested Pipelines and fitted searches."""
    if isinstance(estimator, Pipeline):
        *earlier, last = (step for _, step in estimator.steps)
        inner, model = unwrap(last)
        return [step for step in earlier if step not in (None, "passthrough")] + inner, model
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_)
    if hasattr(estimator, "cv") and hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return unwrap(estimator.estimator)
    return [], estimator


def send_through(transformers: list[Any], X: Rows) -> Rows:
    """Return ``X`` as the model after ``transformers`` sees it."""
    for transformer in transformers:
        X = transformer.transform(X)
    return X


def has_posterior(estimator: Any) -> bool:
    """Return whether :func:`posterior_of` serves this estimator once it is fitted."""
    model = unwrap(estimator)[1]
    return hasattr(model, "posterior") or isinstance(model, GaussianProcessRegressor)


def has_variance(estimator: Any) -> bool:
    """Return whether :func:`moments_of` serves this estimator once it is fitted."""
    predict = getattr(unwrap(estimator)[1], "predict", None)
    takes_std = predict is not None and "return_std" in signature(predict).parameters
    return takes_std or has_posterior(estimator)


def posterior_of(estimator: Any) -> Posterior:
    """Return the posterior of a fitted estimator, on the rows that its ``predict`` takes."""
    transformers, model = unwrap(estimator)
    if not has_posterior(model):
        raise TypeError(f"{type(model).__name__} has no posterior; use KrigingRegressor.")
    inner = model.posterior() if hasattr(model, "posterior") else SklearnPosterior(model)
    return MappedPosterior(inner, partial(send_through, transformers)) if transformers else inner


def moments_of(estimator: Any) -> Moments:
    """Return the pointwise mean and variance of a fitted estimator that takes ``return_std``."""
    transformers, model = unwrap(estimator)

    def moments(X: Rows) -> tuple[Array, Array]:
        mean, std = model.predict(send_through(transformers, X), return_std=True)
        return mean, std**2

    return moments


class MappedPosterior(Posterior):
    """A posterior whose rows first go through ``mapping``."""

    def __init__(self, inner: Posterior, mapping: Callable[[Rows], Rows]) -> None:
        self.inner, self.mapping = inner, mapping
        self.noise, self.width = inner.noise, inner.width

    def at(self, X: Rows) -> Belief:
        return self.inner.at(self.mapping(X))

    def near(self, level: float) -> Posterior:
        return MappedPosterior(self.inner.near(level), self.mapping)

    def mean(self, X: Rows) -> Array:
        # A Pipeline costs much per call and little per row, so it gets larger blocks.
        return map_blocks(lambda rows: self.inner.mean(self.mapping(rows)), X, 8)


class SklearnPosterior(Posterior):
    """The posterior of scikit-learn's Gaussian process. ``alpha`` and white kernels are noise."""

    def __init__(self, model: GaussianProcessRegressor) -> None:
        self.model, self.width = model, len(model.X_train_)
        site = model.X_train_[:1]
        # A white kernel counts in kernel(A), and not in kernel(A, B).
        self.white = float((model.kernel_(site) - model.kernel_(site, site)).item())
        self.unit_squared = _squared_response_unit(model)
        self.noise = self.unit_squared * (self.white + float(np.mean(model.alpha)))

    def at(self, X: Rows) -> Belief:
        return _SklearnBelief(self, as_rows(X))


class _SklearnBelief(Belief):
    def __init__(self, posterior: SklearnPosterior, X: Rows) -> None:
        self.posterior, self.model, self.noise = posterior, posterior.model, posterior.noise
        self.rows, self.X = X, np.asarray(X, dtype=np.float64)

    @cached_property
    def whitened(self) -> Array:
        cross = self.model.kernel_(self.model.X_train_, self.X)
        return solve_triangular(self.model.L_, cross, lower=True, check_finite=False)

    @cached_property
    def mean(self) -> Array:
        return self.model.predict(self.rows)

    @cached_property
    def variance(self) -> Array:
        prior = self.model.kernel_.diag(self.X) - self.posterior.white
        return self.posterior.unit_squared * np.maximum(prior - (self.whitened**2).sum(axis=0), 0)

    def cov(self, other: Self) -> Array:
        prior = self.model.kernel_(self.X, other.X)
        return self.posterior.unit_squared * (prior - self.whitened.T @ other.whitened)


def _squared_response_unit(model: GaussianProcessRegressor) -> float:
    """``normalize_y`` keeps its scale private, so read it off two predictions."""
    if not model.normalize_y:
        return 1.0
    scaled = model.kernel_(model.X_train_, model.X_train_) @ model.alpha_
    if np.ptp(scaled) == 0:
        return 1.0
    sites = model.X_train_[[scaled.argmin(), scaled.argmax()]]
    names = getattr(model, "feature_names_in_", None)
    low, high = model.predict(sites if names is None else pd.DataFrame(sites, columns=names))
    return float((high - low) / np.ptp(scaled)) ** 2
