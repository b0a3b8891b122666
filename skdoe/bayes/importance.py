"""The default estimator: independent tempered runs, finished by importance sampling."""

from dataclasses import dataclass, replace

import numpy as np

from skdoe.bayes.mixture import Mixture, effective_size, normalise
from skdoe.bayes.mixture_fit import fit_mixture
from skdoe.bayes.target import Target
from skdoe.bayes.tempering import Population, rejuvenate, resample, temper
from skdoe.bayes.walk import Walk
from skdoe.utils.checks import require_memory
from skdoe.utils.rows import blocks
from skdoe.utils.typing import Array

MAX_CALLS = 20_000_000
_BATCH = 4096
_MAX_PARTICLES = 16_384
_HEAVY = 0.02  # a point with this share of all the weight shows a gap in the proposal
_WARY_RUNS = 4  # the fewest runs, once there is a sign that modes are easy to miss
_BARELY_FOUND = "some modes were barely found, so others may have been missed"


@dataclass(frozen=True)
class WeightedDraws:
    """ln Z and its standard error, with posterior points and their shares of the mass."""

    log_evidence: float
    error: float
    z: Array
    log_like: Array
    shares: Array


def log_weights(target: Target, proposal: Mixture, z: Array, log_like: Array) -> Array:
    """Return ln(likelihood × prior / proposal), whose exponential has mean Z."""
    return log_like + target.log_prior(z) - proposal.log_density(z)


def weigh(
    target: Target,
    proposal: Mixture,
    n: int,
    rng: np.random.Generator,
    earlier: WeightedDraws | None = None,
) -> WeightedDraws:
    """Return the importance estimate from ``n`` draws, and any ``earlier`` ones of ``proposal``.

    The error is that of independent draws, which the Sobol' points match or beat.
    """
    z = proposal.draw_evenly(n, rng)
    log_like = target.log_likelihood(z)
    shares, log_sum = normalise(log_weights(target, proposal, z, log_like))
    if earlier is not None:
        sums = np.array([earlier.log_evidence + np.log(len(earlier.z)), log_sum])
        (old, new), log_sum = normalise(sums)
        shares = np.concatenate([old * earlier.shares, new * shares])
        z, log_like = np.vstack([earlier.z, z]), np.concatenate([earlier.log_like, log_like])
    error = np.sqrt(max(shares @ shares - 1 / len(z), 0))
    return WeightedDraws(float(log_sum - np.log(len(z))), float(error), z, log_like, shares)


def tempered_importance(
    target: Target, tol: float, max_calls: int, rng: np.random.Generator
) -> WeightedDraws:
    """Add ever larger runs, until their findings repeat and the importance weights are even."""
    runs: list[Population] = []
    finds: list[tuple[Array, Array]] = []
    while True:
        size = min(
            target.n_particles << max(len(runs) - 1, 0), max(target.n_particles, _MAX_PARTICLES)
        )
        runs.append(temper(target, size, rng))
        finds.append((runs[-1].z, runs[-1].log_like))
        if len(runs) < 2:
            continue
        doubt: str | None = _BARELY_FOUND
        if len(runs) >= _WARY_RUNS or not any(run.may_lack_modes for run in runs):
            proposal, estimate = _adapt(target, runs, finds, rng)
            doubt, lacking = _review(target, runs, proposal, estimate)
            if doubt is None:
                estimate = _finish(target, proposal, tol, max_calls, rng)
                doubt, lacking = _review(target, runs, proposal, estimate)
            if doubt is None:
                return replace(estimate, error=float(np.hypot(estimate.error, lacking)))
            rows = np.unique(resample(estimate.shares, 256, rng))
            finds.append((estimate.z[rows], estimate.log_like[rows]))
        if target.n_calls >= max_calls:
            raise RuntimeError(
                f"The evidence is still unreliable after {target.n_calls:,} likelihood calls: "
                f"{doubt}. Raise max_calls, or narrow the priors."
            )


def _adapt(
    target: Target,
    runs: list[Population],
    finds: list[tuple[Array, Array]],
    rng: np.random.Generator,
) -> tuple[Mixture, WeightedDraws]:
    """Return a proposal that covers all points found so far, and a trial of it."""
    pooled = fit_mixture(np.vstack([run.z for run in runs]))
    path, d = runs[-1].path, target.n_dims
    prior = Mixture(np.ones(1), np.zeros((1, d)), np.eye(d)[None])
    # The prior bounds the weights, and the hotter stages keep looking around the modes.
    wide = Mixture.blend([prior, path[len(path) // 2], path[-2:][0]], [1, 1, 2])
    proposal = Mixture.blend([pooled, wide], [0.94, 0.06])
    size = len(runs[-1].z)
    trial = weigh(target, proposal, 2 * size, rng)
    z, log_like = (np.concatenate(part) for part in zip(*finds, *target.records, strict=True))
    for wanted in (0.4, 0.15, 0.05, 0.02):  # refitting gains less each time, so settle for less
        is_missed = _is_missed(target, proposal, trial, z, log_like)
        efficiency = effective_size(trial.shares) / len(trial.z)
        is_beaten = (log_like[is_missed] > trial.log_like.max()).any()
        if efficiency > wanted and trial.shares.max() < _HEAVY and not is_beaten:
            break
        size = min(max(2 * size, _BATCH), 2 * _MAX_PARTICLES)
        trial = weigh(target, proposal, size, rng, trial)
        extra = np.full(is_missed.sum(), min(_HEAVY, 0.2 / max(is_missed.sum(), 1)))
        rows = resample(np.append(np.minimum(trial.shares, _HEAVY), extra), size, rng)
        starts = np.vstack([trial.z, z[is_missed]]), np.append(trial.log_like, log_like[is_missed])
        walk = Walk(target, starts[0][rows], starts[1][rows], rng)
        walk.mixture = proposal
        rejuvenate(walk)
        proposal = Mixture.blend([fit_mixture(walk.z), proposal], [0.75, 0.25])
        trial = weigh(target, proposal, 2 * size, rng)
    return proposal, trial


def _finish(
    target: Target, proposal: Mixture, tol: float, max_calls: int, rng: np.random.Generator
) -> WeightedDraws:
    """Double the draws until the error is ``tol``, or they have cost more than the search did."""
    room = min(max_calls - target.n_calls, max(target.n_calls, 2**18 * (0.01 / tol) ** 2))
    estimate = weigh(target, proposal, _BATCH, rng)
    while estimate.error > tol and 2 * len(estimate.z) <= room:
        require_memory(8.0 * estimate.z.size, f"Reaching tol={tol}", "Raise tol.")
        estimate = weigh(target, proposal, len(estimate.z), rng, estimate)
    return estimate


def _is_missed(
    target: Target, proposal: Mixture, estimate: WeightedDraws, z: Array, log_like: Array
) -> Array:
    """Return which points lie where the draws of ``estimate`` were too sparse to reach."""
    log_sum = estimate.log_evidence + np.log(len(estimate.z))
    return log_weights(target, proposal, z, log_like) > log_sum + np.log(_HEAVY)


def _review(
    target: Target, runs: list[Population], proposal: Mixture, estimate: WeightedDraws
) -> tuple[str | None, float]:
    """Return any reason not to trust ``estimate``, and the share of the mass that it may lack."""

    def by_component(z: Array, weights: Array) -> Array:
        parts = blocks(len(z), len(proposal) * target.n_dims)
        sums = [normalise(proposal.log_parts(z[rows]))[0] @ weights[rows] for rows in parts]
        return np.sum(sums, axis=0)

    # Good and Turing: what just one run has found tells how much no run has found.
    expected = by_component(estimate.z, estimate.shares)
    counts = [by_component(run.z, np.ones(len(run.z))) for run in runs]
    n_finders = sum(
        count >= np.minimum(0.5, 0.1 * len(run.z) * expected)
        for run, count in zip(runs, counts, strict=True)
    )
    unseen = float(expected[n_finders < 2].sum()) / len(runs)
    last = runs[-1]
    missed = float(_is_missed(target, proposal, estimate, last.z, last.log_like).mean())
    gaps = np.array([run.log_evidence - estimate.log_evidence for run in runs])
    slack = 1 + target.n_dims / 20  # a run's own ln Z is rough, and more so in many dimensions
    doubt = None
    if estimate.shares.max() > _HEAVY:
        doubt = "a few importance draws carry much of the weight"
    elif missed > 0.05 or gaps[-2:].min() > 2 * slack:
        doubt = "the importance draws miss a part of the posterior"
    elif unseen > 0.005 * len(runs):
        doubt = "independent runs keep finding different modes"
    elif len(runs) < _WARY_RUNS and np.abs(gaps).max() > slack:
        doubt = _BARELY_FOUND
    return doubt, unseen + missed
