"""Several posteriors as one."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from skdoe.posterior.base import Belief, Posterior
from skdoe.utils.typing import Array, Rows


class MixturePosterior(Posterior):
    """The Gaussian with the mean and covariance of a mixture with fixed ``weights``.

    The member at ``likeliest``, if given, is the one to trust about the tails. ``shares``, if
    given, take the place of the weights on the members' own covariances; a 0 saves a solve.
    """

    def __init__(
        self,
        members: Sequence[Posterior],
        weights: Array,
        likeliest: int | None = None,
        shares: Array | None = None,
    ) -> None:
        self.members, self.weights, self.likeliest = members, weights, likeliest
        self.shares = weights if shares is None else shares
        self.noise = float(weights @ [member.noise for member in members])
        self.width = max(member.width for member in members)

    def at(self, X: Rows) -> Belief:
        return MixtureBelief([member.at(X) for member in self.members], self.weights, self.shares)

    def near(self, level: float) -> Posterior:
        return self if self.likeliest is None else self.members[self.likeliest].near(level)


class MixtureBelief(Belief):
    """cov = Σ w [cov_k + (mean_k - mean)(mean_k - mean)']."""

    def __init__(self, members: Sequence[Belief], weights: Array, shares: Array) -> None:
        self._own = {k: share for k, share in enumerate(shares.tolist()) if share}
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
        own = sum(weight * self.members[k].variance for k, weight in self._own.items())
        return own + (self.disagreement**2).sum(axis=0)

    def cov(self, other: Self) -> Array:
        total = self.disagreement.T @ other.disagreement
        for k, weight in self._own.items():
            total += weight * self.members[k].cov(other.members[k])
        return total
