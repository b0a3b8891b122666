"""Predictions from posterior draws of a function's parameters."""

from functools import cached_property
from typing import Self

import numpy as np

from skdoe.parametric.function import ModelFunction
from skdoe.posterior.base import Belief, Posterior
from skdoe.utils.encoding import InputEncoder
from skdoe.utils.typing import Array, Rows


class SampledPosterior(Posterior):
    """The Gaussian with the mean and covariance of the curves at parameter sets ``theta``."""

    def __init__(
        self, function: ModelFunction, encoder: InputEncoder, theta: Array, noise: float
    ) -> None:
        self.function, self.encoder, self.theta = function, encoder, theta
        self.noise, self.width = noise, len(theta)

    def curves(self, X: Rows) -> Array:
        """Return the response under each draw, of shape (n_draws, n)."""
        return self.function(self.encoder.values(X), self.theta)

    def at(self, X: Rows) -> Belief:
        return _SampledBelief(self.curves(X), self.noise)


class _SampledBelief(Belief):
    def __init__(self, curves: Array, noise: float) -> None:
        self.curves, self.noise = curves, noise

    @cached_property
    def mean(self) -> Array:
        return self.curves.mean(axis=0)

    @cached_property
    def deviations(self) -> Array:
        return (self.curves - self.mean) / np.sqrt(len(self.curves))

    @cached_property
    def variance(self) -> Array:
        return np.einsum("sn,sn->n", self.deviations, self.deviations)

    def cov(self, other: Self) -> Array:
        return self.deviations.T @ other.deviations
