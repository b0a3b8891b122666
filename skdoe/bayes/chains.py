"""Posterior sampling: Metropolis-Hastings within Gibbs."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from skdoe.bayes import diagnostics
from skdoe.bayes.importance import MAX_CALLS, WeightedDraws, tempered_importance
from skdoe.bayes.mixture_fit import fit_mixture
from skdoe.bayes.priors import Priors
from skdoe.bayes.proposals import as_proposals
from skdoe.bayes.target import Target
from skdoe.bayes.tempering import resample
from skdoe.bayes.walk import Proposal, Walk
from skdoe.utils.checks import by_name, check_count, require_memory
from skdoe.utils.random import as_generator
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Seed


def summarise(samples: pd.DataFrame, quantiles: Sequence[float]) -> pd.DataFrame:
    """Return the mean, standard deviation and quantiles of each column."""
    columns = {"mean": samples.mean(), "std": samples.std()}
    columns |= {f"{100 * level:g}%": samples.quantile(level) for level in quantiles}
    return pd.DataFrame(columns).rename_axis("parameter")


@dataclass(frozen=True, eq=False)
class Chains:
    """Draws from a posterior, and how well they have mixed.

    Attributes
    ----------
    samples : DataFrame of shape (n_chains * n_draws, p)
        Indexed by ``chain`` and ``draw``, so ``samples.to_xarray()`` is what ArviZ takes.
    acceptance_rate : float
    n_calls : int
        The likelihood calls of the kept draws, those of numerical gradients included.
    """

    samples: pd.DataFrame = field(repr=False)
    acceptance_rate: float
    n_calls: int

    @property
    def _draws(self) -> Array:
        return self.samples.to_numpy().reshape(*self.samples.index.levshape, -1)

    @cached_property
    def ess(self) -> pd.Series:
        """The effective sample size of each parameter."""
        return pd.Series(diagnostics.effective_sample_size(self._draws), self.samples.columns)

    @cached_property
    def r_hat(self) -> pd.Series:
        """The split R-hat of each parameter, which is near 1 once the chains agree."""
        return pd.Series(diagnostics.r_hat(self._draws), self.samples.columns)

    @property
    def mean_jump(self) -> float:
        """The mean distance between successive draws, in posterior standard deviations."""
        return diagnostics.mean_jump(self._draws)

    def summary(self, quantiles: Sequence[float] = (0.025, 0.5, 0.975)) -> pd.DataFrame:
        """Return ``mean``, ``std``, the quantiles, ``ess`` and ``r_hat``, by parameter."""
        return summarise(self.samples, quantiles).assign(ess=self.ess, r_hat=self.r_hat)


@dataclass(frozen=True)
class Schedule:
    """How chains are run."""

    proposals: list[Proposal]
    n_chains: int
    n_draws: int
    n_warmup: int

    @classmethod
    def checked(cls, proposal: Any, n_chains: int, n_draws: int, n_warmup: int) -> "Schedule":
        """Return the schedule, or raise for an argument that is invalid."""
        counts = check_count("n_chains", n_chains), check_count("n_draws", n_draws, 4)
        return cls(as_proposals(proposal), *counts, check_count("n_warmup", n_warmup, 0))


def walk_from(
    target: Target, estimate: WeightedDraws, n_chains: int, rng: np.random.Generator
) -> Walk:
    """Return chains that start in the posterior, with proposals that are fitted to it."""
    rows = resample(estimate.shares, n_chains, rng)
    walk = Walk(target, estimate.z[rows], estimate.log_like[rows], rng, target.n_held)
    points = estimate.z[resample(estimate.shares, 4096, rng), : walk.z.shape[1]]
    walk.mixture = fit_mixture(points)
    walk.rescale(points)
    return walk


def run_chains(walk: Walk, schedule: Schedule) -> tuple[Chains, Array, Array]:
    """Return the kept draws, with their scores (chain, draw, p) and log likelihoods."""
    target, shape = walk.target, (schedule.n_chains, schedule.n_draws)
    require_memory(
        8 * np.prod(shape, dtype=float) * target.n_dims, "Sampling", "Lower n_draws or n_chains."
    )

    def sweep(tune: bool) -> float:
        moved = [walk.advance(proposal, tune=tune) for proposal in schedule.proposals]
        walk.gibbs()
        target.follow(walk.with_held(walk.z))
        return float(np.mean(moved))

    window = []
    for number in range(1, schedule.n_warmup + 1):
        sweep(tune=True)
        window.append(walk.z)
        if number in [schedule.n_warmup * eighths // 8 for eighths in (1, 2, 3, 4, 6)]:
            points = np.unique(np.vstack(window), axis=0)
            if len(points) > 50 * target.n_dims:  # fewer would spoil the covariance in use
                walk.rescale(np.vstack(window))
                if walk.is_cold:
                    walk.mixture = fit_mixture(np.vstack(window))
                window.clear()

    z, log_like = np.empty((*shape, target.n_dims)), np.empty(shape)
    calls_before, accepted = target.n_calls, 0.0
    for draw in range(schedule.n_draws):
        accepted += sweep(tune=False)
        z[:, draw], log_like[:, draw] = walk.with_held(walk.z), walk.log_like
    index = pd.MultiIndex.from_product(map(range, shape), names=["chain", "draw"])
    values = target.priors.values(z.reshape(-1, target.n_dims))
    samples = pd.DataFrame(values, index, target.priors.names)
    return Chains(samples, accepted / schedule.n_draws, target.n_calls - calls_before), z, log_like


def sample_posterior(
    log_likelihood: Callable[[Array], Any],
    priors: Mapping[str, Any],
    *,
    proposal: Any = "auto",
    gradient: Callable[[Array], Any] | None = None,
    fisher: Callable[[Array], Any] | None = None,
    vectorized: bool = False,
    start: Any = None,
    n_chains: int = 32,
    n_draws: int = 250,
    n_warmup: int = 100,
    random_state: Seed = None,
) -> Chains:
    """Draw from a posterior with many Metropolis-Hastings chains.

    Parameters
    ----------
    log_likelihood : callable
        Gets the parameters in the order of ``priors``: shape (p,), or (m, p) if ``vectorized``.
    priors : dict
        A SciPy law for each name.
    proposal : str, Proposal or list of them, default="auto"
        "prior", "random_walk", "langevin", "hessian", "fisher", "hamiltonian", or "auto" for
        jumps from a fitted mixture and steps within each mode. A list is used in turn.
    gradient, fisher : callable, optional
        The gradient (p,) and the Fisher information (p, p) of the log likelihood, called as it
        is. By default the gradient is numerical.
    vectorized : bool, default=False
    start : array-like of shape (p,) or (n_chains, p), optional
        Where the chains start. By default tempering first searches for every mode.
    n_chains, n_draws, n_warmup : int, default=32, 250, 100
        Each chain makes ``n_warmup`` steps that tune the proposals, then ``n_draws`` that are kept.
    random_state : int, RandomState, Generator or None

    Returns
    -------
    Chains

    Examples
    --------
    >>> from scipy import stats
    >>> from skdoe.bayes import sample_posterior
    >>> chains = sample_posterior(
    ...     lambda theta: -0.5 * (theta[0] - 2) ** 2, {"mu": stats.norm(0, 1)}, random_state=0
    ... )
    >>> chains.summary()[["mean", "std", "r_hat"]].round(1)
               mean  std  r_hat
    parameter
    mu          1.0  0.7    1.0
    """
    rng = as_generator(random_state)
    schedule = Schedule.checked(proposal, n_chains, n_draws, n_warmup)
    target = Target(
        log_likelihood, Priors(priors), rng, vectorized=vectorized, gradient=gradient, fisher=fisher
    )
    with blas_threads_for(target.n_dims):
        if start is None:
            walk = walk_from(
                target, tempered_importance(target, 0.1, MAX_CALLS, rng), n_chains, rng
            )
        else:
            walk = _walk_at(target, start, n_chains, rng)
        chains = run_chains(walk, schedule)[0]
    if walk.is_cold and chains.r_hat.max() > 1.1:
        warnings.warn(
            f"The chains disagree (R-hat {chains.r_hat.max():.2f}). Raise n_warmup and n_draws, "
            "or leave start out.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return chains


def _walk_at(target: Target, start: Any, n_chains: int, rng: np.random.Generator) -> Walk:
    theta = np.asarray(by_name(start, target.priors.names, "start"), dtype=np.float64)
    low, high = target.priors.limits
    shapes = [(target.n_dims,), (n_chains, target.n_dims)]
    if theta.shape not in shapes or not ((theta >= low) & (theta <= high)).all():
        raise ValueError(
            f"start must have shape {shapes[0]} or {shapes[1]}, and lie strictly inside the "
            f"priors; got {start!r}."
        )
    columns = np.broadcast_to(theta, shapes[1]).T
    z = target.fold(np.column_stack([target.priors.scores(*pair) for pair in enumerate(columns)]))
    target.follow(z)
    walk = Walk(target, z, target.log_likelihood(z), rng)
    if np.isinf(walk.log_like).any():
        raise ValueError("The likelihood is zero at start; give a point that it allows.")
    cloud = z[0] + 0.1 * rng.standard_normal((100 * target.n_dims, target.n_dims))
    walk.is_cold, walk.mixture = True, fit_mixture(cloud)
    walk.rescale(cloud)
    return walk
