"""Sequential Monte Carlo from the prior to the posterior, through prior × likelihood^beta."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from skdoe.bayes.jumps import MixtureProposal, ModeWalk, Scout
from skdoe.bayes.mixture import Mixture, effective_size, normalise
from skdoe.bayes.mixture_fit import fit_mixture, least_size
from skdoe.bayes.peaks import climb, excess, surprise_at, sweep
from skdoe.bayes.target import Target
from skdoe.bayes.walk import Walk
from skdoe.utils.random import sobol_points
from skdoe.utils.typing import Array

_KEPT_SHARE = 0.5  # of the effective sample size, at each rise in beta
_MAX_STAGES = 1000
_MAX_SWEEPS = 4
_LUCKY = 10  # a surprise that smooth posteriors do not give
_JUMP, _LOCAL, _SCOUT = MixtureProposal(), ModeWalk(), Scout()


@dataclass(frozen=True)
class Population:
    """Equally weighted posterior points, with a rough ln Z and wider mixtures met on the way.

    ``surprise`` is the log of the largest factor by which a mixture understated a peak.
    """

    z: Array
    log_like: Array
    log_evidence: float
    path: list[Mixture]
    surprise: float

    @property
    def may_lack_modes(self) -> bool:
        """Whether a mode turned up by luck, or has so few particles that others may have none."""
        shares = normalise(self.path[-1].log_parts(self.z))[0]
        sizes = shares.sum(axis=1)
        is_isolated = (shares**2).sum(axis=1) > 0.98 * sizes
        return self.surprise > _LUCKY or np.sum(is_isolated & (sizes < 3 * least_size(self.z))) > 1


def resample(shares: Array, n: int, rng: np.random.Generator) -> Array:
    """Return ``n`` positions, drawn systematically in proportion to ``shares``, in random order."""
    edges = np.cumsum(shares)
    ticks = (rng.random() + np.arange(n)) * (edges[-1] / n)
    return rng.permutation(np.searchsorted(edges, ticks))


def temper(target: Target, n_particles: int, rng: np.random.Generator) -> Population:
    """Return one independent run."""
    z, log_like, log_evidence = _draw_prior(target, n_particles, rng)
    walk = Walk(target, z, log_like, rng)
    path: list[Mixture] = []
    walk.beta = surprise = 0.0
    while walk.beta < 1:
        if len(path) == _MAX_STAGES:
            raise RuntimeError(
                f"Tempering has not reached the posterior in {_MAX_STAGES} stages. Check that the "
                "likelihood is bounded and not random, and that the priors cover the best fit."
            )
        top = walk.log_like.max()
        rise = _next_rise(walk.log_like - top, 1 - walk.beta)
        shares, log_sum = normalise(rise * (walk.log_like - top))
        log_evidence += rise * top + log_sum - np.log(len(shares))
        walk.beta = 1.0 if rise == 1 - walk.beta else walk.beta + rise
        walk.mixture = fit_mixture(walk.z, shares)
        walk.keep(resample(shares, n_particles, rng))
        surprise = max(surprise, rejuvenate(walk))
        path.append(walk.mixture)
    # Particles that have settled in a narrow mode no longer look for a better one.
    for _ in range(_MAX_SWEEPS if surprise > _LUCKY else 0):
        if not (modes := sweep(walk)):
            break
        before = np.median(walk.log_like)
        walk.mixture = Mixture.blend([walk.mixture, *modes], [len(modes), *np.ones(len(modes))])
        rejuvenate(walk)
        path[-1] = fit_mixture(walk.z)
        walk.mixture = path[-1]
        if np.median(walk.log_like) < before + 2:
            break
    return Population(walk.z, walk.log_like, float(log_evidence), path, surprise)


def rejuvenate(walk: Walk) -> float:
    """Move the particles until independent draws have replaced most; return the surprise."""
    walk.target.follow(walk.z)
    stale, surprise = np.ones(len(walk.z), dtype=bool), 0.0
    for cycle in range(5 + walk.z.shape[1] // 2):
        if cycle % 4 == 3:
            walk.mixture = fit_mixture(walk.z)
        if cycle % 4 == 3 or cycle == 0:  # the mixture is new
            surprise = max(surprise, _cover_stray(walk))
        stale &= ~walk.advance(_JUMP)
        walk.advance(_LOCAL, tune=True)
        if stale.mean() < 0.3:
            break
        walk.advance(_SCOUT)
    return surprise


def _cover_stray(walk: Walk) -> float:
    """If a particle is alone in a mode, climb that mode and give it a component.

    Others can then jump there at once. Resampling alone would take many stages to fill it.
    """
    log_weights = excess(walk)
    if log_weights.max() < np.median(log_weights) + 7:
        return 0.0
    mode = climb(walk, walk.z[log_weights.argmax()])
    surprise = surprise_at(walk, mode.means)
    walk.mixture = Mixture.blend([walk.mixture, mode], [0.85, 0.15])
    return surprise


def _draw_prior(target: Target, n: int, rng: np.random.Generator) -> tuple[Array, Array, float]:
    """Return at least ``n`` allowed draws if they can be found, and the log of their share."""
    points, values = [], []
    n_drawn = n_found = 0
    while n_found < n and n_drawn < 2000 * n:
        size = min(max(n, n_drawn), 2**16)
        z = target.fold(ndtri(sobol_points(size, target.n_dims, rng)))
        log_like = target.log_likelihood(z)
        allowed = log_like > -np.inf
        points.append(z[allowed])
        values.append(log_like[allowed])
        n_drawn, n_found = n_drawn + size, n_found + allowed.sum()
    if n_found < 4 * target.n_dims + 8:
        raise ValueError(
            f"The likelihood is zero (its log is -inf) at all but {n_found} of {n_drawn:,} draws "
            "from the priors. Narrow the priors to the region that it allows."
        )
    return np.vstack(points), np.concatenate(values), np.log(n_found / n_drawn)


def _next_rise(shortfall: Array, room: float) -> float:
    """Return the largest rise in beta, up to ``room``, that keeps enough effective particles."""

    def surplus(log_rise: float) -> float:
        return effective_size(np.exp(np.exp(log_rise) * shortfall)) / len(shortfall) - _KEPT_SHARE

    if surplus(np.log(room)) >= 0:
        return room
    harmless = np.log(0.1) - np.log(-shortfall.min())
    return float(np.exp(brentq(surplus, harmless, np.log(room), xtol=0.02)))
