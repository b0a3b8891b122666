"""The classical estimators of the evidence. Each starts from one tempered run."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from skdoe.bayes.chains import Schedule, run_chains, walk_from
from skdoe.bayes.importance import WeightedDraws, log_weights, weigh
from skdoe.bayes.mixture import normalise
from skdoe.bayes.mixture_fit import fit_mixture
from skdoe.bayes.target import Target
from skdoe.bayes.tempering import temper
from skdoe.bayes.walk import Walk
from skdoe.utils.typing import Array


def laplace(target: Target, schedule: Schedule, rng: np.random.Generator) -> WeightedDraws:
    """Z ≈ likelihood × prior × (2π)^(p/2) / √det H, at the highest mode of the scores.

    Its error is that of the approximation: the gap to a short importance estimate.
    """
    if target.priors.is_discrete.any():
        raise ValueError("method='laplace' needs continuous priors; use method='auto'.")
    run = _tempered(target, rng)
    mixture = fit_mixture(run.z)
    best = run.z[[np.argmax(run.log_like + target.log_prior(run.z))]]
    walk = Walk(target, best, target.log_likelihood(best), rng)
    root = walk.root = mixture.roots[mixture.log_parts(best).argmax()]

    def depth(u: Array) -> tuple[float, Array]:
        z = best + root @ u
        log_posterior = (target.log_likelihood(z) + target.log_prior(z))[0]
        return min(-log_posterior, 1e100), -walk.gradient(z)[0] @ root

    found = minimize(depth, np.zeros(target.n_dims), jac=True, method="L-BFGS-B")
    peak = best + root @ found.x
    forward = walk.curvature(peak)[0]
    walk.root = -root  # differences on both sides cancel the third derivative
    curvatures = np.linalg.eigvalsh((forward + walk.curvature(peak)[0]) / 2)
    if curvatures.min() <= 0:
        raise ValueError("The posterior has no smooth peak for method='laplace'; use 'auto'.")
    log_volume = np.log(root.diagonal()).sum() + 0.5 * np.log(2 * np.pi / curvatures).sum()
    check = weigh(target, mixture, 2048, rng)
    value = float(log_volume - found.fun)
    error = float(np.hypot(value - check.log_evidence, check.error))
    return replace(check, log_evidence=value, error=error)


def chib_jeliazkov(target: Target, schedule: Schedule, rng: np.random.Generator) -> WeightedDraws:
    """Z = likelihood × prior / posterior at one point z*, whose density comes from reversibility.

    posterior(z*) = q(z*) E_posterior[α(z → z*)] / E_q[α(z* → z)], for the acceptance
    probability α of an independence proposal q.
    """
    draws, log_w, fresh = _draws_and_weights(target, schedule, rng)
    pivot = log_w.ravel()[np.argmax(draws.log_like + target.log_prior(draws.z))]
    arrivals, error_in = _log_mean(np.minimum(pivot - log_w, 0))
    departures, error_out = _log_mean(np.minimum(fresh - pivot, 0)[:, None])
    value, error = pivot - arrivals + departures, np.hypot(error_in, error_out)
    return replace(draws, log_evidence=float(value), error=float(error))


def harmonic_mean(target: Target, schedule: Schedule, rng: np.random.Generator) -> WeightedDraws:
    """1 / Z = E_posterior[φ / (likelihood × prior)], after Gelfand and Dey (1994).

    φ is a fitted mixture, cut to where the ratio is bounded, so the variance is finite.
    """
    draws, log_w, fresh = _draws_and_weights(target, schedule, rng)
    floor = np.median(log_w) - 1.5
    reciprocal, error_mean = _log_mean(np.where(log_w > floor, -log_w, -np.inf))
    kept, error_kept = _log_mean(np.where(fresh > floor, 0, -np.inf)[:, None])
    return replace(
        draws, log_evidence=kept - reciprocal, error=float(np.hypot(error_mean, error_kept))
    )


def plain_harmonic_mean(
    target: Target, schedule: Schedule, rng: np.random.Generator
) -> WeightedDraws:
    """1 / Z = E_posterior[1 / likelihood]. Its variance, and so its error, is usually infinite."""
    draws = _draws(target, schedule, _tempered(target, rng), rng)
    return replace(draws, log_evidence=-_log_mean(-draws.log_like[:, None])[0], error=np.inf)


def _tempered(target: Target, rng: np.random.Generator) -> WeightedDraws:
    run = temper(target, 2 * target.n_particles, rng)
    return WeightedDraws(run.log_evidence, np.inf, run.z, run.log_like, _equal(len(run.z)))


def _draws(
    target: Target, schedule: Schedule, run: WeightedDraws, rng: np.random.Generator
) -> WeightedDraws:
    if schedule.n_chains < 8:
        raise ValueError("This method takes its error from the chains; set n_chains to 8 or more.")
    _, z, log_like = run_chains(walk_from(target, run, schedule.n_chains, rng), schedule)
    z = z.reshape(log_like.size, -1)
    return replace(run, z=z, log_like=log_like.ravel(), shares=_equal(len(z)))


def _draws_and_weights(
    target: Target, schedule: Schedule, rng: np.random.Generator
) -> tuple[WeightedDraws, Array, Array]:
    """Return draws, and the log weights against a mixture of them (chain, draw) and of its own."""
    run = _tempered(target, rng)
    mixture = fit_mixture(run.z)  # not on the draws, whose density it would overstate
    draws = _draws(target, schedule, run, rng)
    log_w = log_weights(target, mixture, draws.z, draws.log_like).reshape(schedule.n_chains, -1)
    z = mixture.draw(len(draws.z), rng)
    return draws, log_w, log_weights(target, mixture, z, target.log_likelihood(z))


def _log_mean(log_terms: Array) -> tuple[float, float]:
    """Return the log of a mean and its error, for terms whose rows are independent."""
    shares, log_sum = normalise(log_terms.ravel())
    by_row = shares.reshape(log_terms.shape).sum(axis=1)
    return float(log_sum - np.log(log_terms.size)), float(by_row.std(ddof=1) * len(by_row) ** 0.5)


def _equal(n: int) -> Array:
    return np.full(n, 1 / n)
