"""Several posteriors as one."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from skdoe.posterior.base import Belief, Posterior
from skdoe.utils.typing import Array, Rows


class MixturePosterior(Posterior):
    """The Gaussian with the mean and covariance of a mixture with fixed ``weights``.

    The member at ``likeliest``, if given, is the one to trust about the tails.
    """

    def __init__(
        self, members: Sequence[Posterior], weights: Array, likeliest: int | None = None
    ) -> None:
        self.members, self.weights, self.likeliest = members, weights, likeliest
        self.noise = float(weights @ [member.noise for member in members])
        self.width = max(member.width for member in members)

    def at(self, X: Rows) -> Belief:
        return MixtureBelief([member.at(X) for member in self.members], self.weights)

    def near(self, level: float) -> Posterior:
        return self if self.likeliest is None else self.members[self.likeliest].near(level)


class MixtureBelief(Belief):
    """cov = Σ w [cov_k + (mean_k - mean)(mean_k - mean)']."""

    def __init__(self, members: Sequence[Belief], weights: Array) -> None:
        self.members, self.weights = members, weights
        self.noise = sum(w * member.noise for w, member in zip(weights, members, strict=True))

    @cached_property
    def mean(self) -> Array:
        return self.weights @ [member.mean for member in self.members]

    @cached_property
    def disagreement(self) -> Array:
        means = np.array([member.mean for member in self.members])
        return np.sqrt(self.weights)[:, None] * (means - self.mean)

    @cached_property
    def variance(self) -> Array:
        means, variances = np.swapaxes([(m.mean, m.variance) for m in self.members], 0, 1)
        return mixed_moments(self.weights, means, variances)[1]

    def cov(self, other: Self) -> Array:
        total = self.disagreement.T @ other.disagreement
        for weight, mine, theirs in zip(self.weights, self.members, other.members, strict=True):
            total += weight * mine.cov(theirs)
        return total


def mixed_moments(weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """Return the mean and variance of a mixture whose members lie along the first axis."""
    mean = np.einsum("k,k...->...", weights, means)
    return mean, np.einsum("k,k...->...", weights, variances + (means - mean) ** 2)
