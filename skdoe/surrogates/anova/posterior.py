"""The posterior of one summand of a Gaussian process, and of a process cut to some terms."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.spatial.distance import cdist

from skdoe.posterior.base import Belief, Posterior
from skdoe.surrogates.gp.gls import GLS, remaining_variance
from skdoe.utils.typing import Array


class Summand(Protocol):
    """One of the independent kernels whose sum a process has."""

    def features(self, U: Array) -> Array:
        """Return the features of rows ``U``, one column per row."""

    def between(self, A: Array, B: Array) -> Array:
        """Return the covariances of two sets of features."""

    def diagonal(self, features: Array) -> Array:
        """Return the prior variance at each column of ``features``."""


@dataclass
class SummandPosterior(Posterior):
    """What a fit says of one summand. Its rows are the inputs, then the trend's terms.

    Attributes
    ----------
    kernel : Summand
    runs : ndarray
        Its features at the training rows.
    gls : GLS
        The fit of the whole process.
    origin, unit : float
        The user's response is ``origin + unit * y``.
    scale : float
        σ², in the user's units.
    has_trend : bool
        Whether the summand includes the origin and the trend.
    """

    kernel: Summand
    runs: Array
    gls: GLS
    origin: float
    unit: float
    scale: float
    has_trend: bool
    noise: float = 0.0

    def __post_init__(self) -> None:
        self.width = len(self.gls.y) + len(self.runs)

    def at(self, X: Array) -> Belief:
        return _SummandBelief(self, X)


class _SummandBelief(Belief):
    def __init__(self, posterior: SummandPosterior, sites: Array) -> None:
        self.posterior, self.noise = posterior, posterior.noise
        self.U, F = np.hsplit(sites, [sites.shape[1] - posterior.gls.F.shape[1]])
        self.F = F * posterior.has_trend

    @cached_property
    def features(self) -> Array:
        return self.posterior.kernel.features(self.U)

    @cached_property
    def cross(self) -> Array:
        cross = self.posterior.kernel.between(self.features, self.posterior.runs)
        missing = len(self.posterior.gls.y) - cross.shape[1]  # rows of a prior on the trend
        return np.pad(cross, ((0, 0), (0, missing))) if missing else cross

    @cached_property
    def explained(self) -> tuple[Array, Array]:
        return self.posterior.gls.explain(self.cross.T, self.F)

    @cached_property
    def mean(self) -> Array:
        posterior, gls = self.posterior, self.posterior.gls
        latent = self.cross @ gls.alpha + self.F @ gls.beta
        return posterior.has_trend * posterior.origin + posterior.unit * latent

    @cached_property
    def variance(self) -> Array:
        prior = self.posterior.kernel.diagonal(self.features)
        return self.posterior.scale * remaining_variance(prior, *self.explained)

    def cov(self, other: Self) -> Array:
        (W, T), (other_W, other_T) = self.explained, other.explained
        prior = self.posterior.kernel.between(self.features, other.features)
        return self.posterior.scale * (prior - W @ other_W.T + T @ other_T.T)


class TruncatedPosterior(Posterior):
    """The mean of ``kept``, with the uncertainty of ``whole`` and of what lies between them.

    That ``lack_of_fit`` is a variance which no two distinct rows share. It is the same
    everywhere, because no run can reduce it, so strategies should not chase it.
    """

    def __init__(self, kept: Posterior, whole: Posterior, lack_of_fit: float) -> None:
        self.kept, self.whole, self.lack_of_fit = kept, whole, lack_of_fit
        self.noise, self.width = whole.noise, whole.width

    def at(self, X: Array) -> Belief:
        return _TruncatedBelief(self, X)


class _TruncatedBelief(Belief):
    def __init__(self, posterior: TruncatedPosterior, sites: Array) -> None:
        self.posterior, self.sites, self.whole = posterior, sites, posterior.whole.at(sites)
        self.noise = self.whole.noise

    @cached_property
    def mean(self) -> Array:
        return self.posterior.kept.at(self.sites).mean

    @cached_property
    def variance(self) -> Array:
        return self.whole.variance + self.posterior.lack_of_fit

    def cov(self, other: Self) -> Array:
        cov = self.whole.cov(other.whole)
        if self.posterior.lack_of_fit:
            cov[cdist(self.sites, other.sites, "sqeuclidean") == 0] += self.posterior.lack_of_fit
        return cov
