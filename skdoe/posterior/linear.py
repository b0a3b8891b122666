"""The posterior of a model that is linear, or linearised, in its parameters."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

from skdoe.posterior.base import Belief, Posterior
from skdoe.utils.typing import Array, Rows


class LinearPosterior(Posterior):
    """cov(A, B) = J(A) C J(B)', where C = ``root @ root.T`` is the parameters' covariance."""

    def __init__(
        self,
        predict: Callable[[Rows], Array],
        jacobian: Callable[[Rows], Array],
        root: Array,
        noise: float,
    ) -> None:
        self.predict, self.jacobian, self.root = predict, jacobian, root
        self.noise, self.width = noise, len(root)

    def at(self, X: Rows) -> Belief:
        return _LinearBelief(self, X)


class _LinearBelief(Belief):
    def __init__(self, posterior: LinearPosterior, X: Rows) -> None:
        self.posterior, self.X, self.noise = posterior, X, posterior.noise

    @cached_property
    def loadings(self) -> Array:
        return self.posterior.jacobian(self.X) @ self.posterior.root

    @cached_property
    def mean(self) -> Array:
        return self.posterior.predict(self.X)

    @cached_property
    def variance(self) -> Array:
        return (self.loadings**2).sum(axis=1)

    def cov(self, other: Self) -> Array:
        return self.loadings @ other.loadings.T
