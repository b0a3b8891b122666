"""The Metropolis-Hastings step, for many chains as one array."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from skdoe.bayes.mixture import Mixture
from skdoe.bayes.mixture_fit import moments
from skdoe.bayes.priors import normal_log_density
from skdoe.bayes.target import Target
from skdoe.utils.typing import Array


@dataclass(frozen=True)
class Move:
    """What a proposal returns.

    Attributes
    ----------
    z : ndarray of shape (n_chains, p)
        The proposed scores.
    log_ratio : float or ndarray of shape (n_chains,)
        ln q(old | new) - ln q(new | old); 0 for a symmetric proposal.
    memo : tuple of two ndarrays, optional
        Work done at the old and at the new points. That of the points which are kept comes
        back as ``walk.memo``.
    """

    z: Array
    log_ratio: float | Array = 0.0
    memo: tuple[Array, Array] | None = None


class Proposal(BaseEstimator):
    """A way to suggest each chain's next point. A subclass writes :meth:`propose`.

    Examples
    --------
    >>> from skdoe.bayes import Move, Proposal
    >>> class CauchyWalk(Proposal):
    ...     acceptance = 0.25
    ...     def propose(self, walk):
    ...         noise = walk.rng.standard_cauchy(walk.z.shape)
    ...         return Move(walk.z + walk.step * noise @ walk.root.T)
    """

    #: The acceptance rate to which ``walk.step`` is tuned during the warm-up, if any.
    acceptance: ClassVar[float | None] = None

    def propose(self, walk: "Walk") -> Move:
        """Return the points that the chains may move to."""
        raise NotImplementedError


class Walk:
    """Chains that sample prior × likelihood^beta, in scores whose prior is standard normal.

    Attributes
    ----------
    z : ndarray of shape (n_chains, p)
        The scores that proposals move.
    held : ndarray of shape (n_chains, n_held)
        The scores that are drawn by Gibbs steps instead.
    step : float
        The tuned size of a step.
    root : ndarray of shape (p, p)
        A Cholesky factor of the posterior's covariance.
    mixture : Mixture
        An approximation of the posterior.
    memo : ndarray or None
        See :class:`Move`.
    rng : Generator
    """

    mixture: Mixture
    root: Array
    #: Whether the chains started from a guess, so that the mixture has yet to be learnt.
    is_cold = False

    def __init__(
        self, target: Target, z: Array, log_like: Array, rng: np.random.Generator, n_held: int = 0
    ) -> None:
        self.target, self.log_like, self.rng = target, log_like, rng
        self.z, self.held = np.hsplit(z.copy(), [z.shape[1] - n_held])
        self.beta, self.step = 1.0, 1.0
        self.memo: Array | None = None
        self._last_proposal: Proposal | None = None
        self._tuned: dict[int, tuple[float, int]] = {}

    def with_held(self, z: Array) -> Array:
        """Return the scores of all parameters; ``z`` may stack several rows for each chain."""
        if not self.held.size:
            return z
        return np.hstack([z, np.tile(self.held, (len(z) // len(self.held), 1))])

    def gradient(self, z: Array) -> Array:
        """Return the gradient of the log posterior; the prior's, where the likelihood has none."""
        with np.errstate(all="ignore"):
            pull = self.target.gradient(self.with_held(z))[:, : z.shape[1]]
        return self.beta * np.where(np.abs(pull) < 1e100, pull, 0) - z

    def curvature(self, z: Array) -> Array:
        """Return minus the Hessian of the log posterior, along the columns of ``root``."""
        p, step = z.shape[1], 0.05
        offsets = step * np.vstack([np.zeros(p), self.root.T])
        slopes = (self.gradient((z + offsets[:, None]).reshape(-1, p)) @ self.root).reshape(
            -1, *z.shape
        )
        matrix = (slopes[0] - slopes[1:]).transpose(1, 0, 2) / step
        return (matrix + matrix.mT) / 2

    def fisher(self, z: Array) -> Array:
        """Return the Fisher information plus the prior's, along the columns of ``root``."""
        p = z.shape[1]
        with np.errstate(all="ignore"):
            matrix = self.target.fisher(self.with_held(z))[:, :p, :p]
        matrix = self.beta * np.where(np.abs(matrix) < 1e100, matrix, 0) + np.eye(p)
        return self.root.T @ matrix @ self.root

    def rescale(self, z: Array) -> None:
        """Take ``root`` from posterior points ``z``, and let the steps adapt quickly again."""
        self.root, self.memo = moments(z, np.ones(len(z)))[1], None
        self._tuned = {key: (step, 4) for key, (step, _) in self._tuned.items()}

    def advance(self, proposal: Proposal, *, tune: bool = False) -> Array:
        """Make one Metropolis-Hastings step, and return which chains moved."""
        if proposal is not self._last_proposal:
            self._last_proposal, self.memo = proposal, None
        self.step, n_tunings = self._tuned.get(id(proposal), (1.0, 0))
        move = proposal.propose(self)
        log_like = self.target.log_likelihood(self.with_held(move.z))
        with np.errstate(over="ignore", invalid="ignore"):  # a step that diverged is rejected
            log_odds = self.beta * (log_like - self.log_like) + move.log_ratio
            log_odds += normal_log_density(move.z) - normal_log_density(self.z)
        moved = log_odds > -self.rng.standard_exponential(len(log_odds))
        self.z = np.where(moved[:, None], move.z, self.z)
        self.log_like = np.where(moved, log_like, self.log_like)
        self.memo = None
        if move.memo is not None:
            self.memo = move.memo[0]
            self.memo[moved] = move.memo[1][moved]
        if tune and proposal.acceptance is not None:  # Robbins-Monro
            change = (moved.mean() - proposal.acceptance) * 2 / (1 + n_tunings) ** 0.5
            self._tuned[id(proposal)] = min(self.step * np.exp(change), 10.0), n_tunings + 1
        return moved

    def gibbs(self) -> None:
        """Draw the held parameters from their law given the others."""
        if self.held.size:
            z = self.with_held(self.z)
            self.held, self.log_like = self.target.draw_held(z, self.log_like, self.rng)
            self.memo = None

    def keep(self, rows: Array) -> None:
        """Replace the chains by copies of those at ``rows``."""
        self.z, self.held, self.log_like = self.z[rows], self.held[rows], self.log_like[rows]
        self.memo = None
