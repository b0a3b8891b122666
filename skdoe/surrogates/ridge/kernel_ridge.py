"""Kernel ridge regression with a node at every site, as kriging with its parameters fixed."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skdoe.kernels.kernel import Kernel
from skdoe.posterior.adapters import MappedPosterior
from skdoe.posterior.base import Posterior
from skdoe.surrogates.gp.blend import calibrate
from skdoe.surrogates.gp.families import KernelFamily
from skdoe.surrogates.gp.likelihood import Likelihood
from skdoe.surrogates.gp.observations import Observations
from skdoe.surrogates.gp.process import Process
from skdoe.surrogates.gp.search import MAX_ROWS
from skdoe.surrogates.gp.sites import Sites
from skdoe.surrogates.ridge.path import RidgePath, best_width
from skdoe.surrogates.ridge.weighted_runs import Merged, WhitenedFamily, likely_rates, whitened
from skdoe.surrogates.widths import default_rates, input_groups
from skdoe.utils.checks import require_memory
from skdoe.utils.encoding import InputEncoder
from skdoe.utils.rows import sample_of
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array

_FEW_ROWS = 300


@dataclass(frozen=True)
class RidgeFit:
    """y = ``intercept`` + Σ ``coef`` k(x, node), where k has one of ``rates`` per input."""

    posterior: Posterior
    nodes: Array
    coef: Array
    intercept: float
    rates: Array
    penalty: float


def fit_kernel_ridge(
    encoder: InputEncoder,
    runs: Merged,
    name: str,
    rates: Array | None,
    penalty: float | None,
    fit_intercept: bool,
) -> RidgeFit:
    """Solve (K + penalty / weights) a + b = y, choosing whichever of the two is None."""
    n, groups = len(runs.y), input_groups(encoder)
    require_memory(
        3 * n**2,
        f"{encoder.owner} with a node at each of {n:,} rows",
        "NadarayaWatson and RBFNetwork(centers=500) scale to millions of rows.",
    )
    sites = Sites(encoder, "constant" if fit_intercept else "zero", None, runs.values, runs.y)
    data = sites.observations(runs.values, runs.y, np.zeros(n), None, free_noise=False)
    inflation = 1.0, 1.0
    pure_error = runs.scatter / max(runs.dof, 1) / sites.unit**2
    with blas_threads_for(n):
        if not (n > 2 and len(groups) and np.ptp(runs.y)):  # nothing to choose by
            rates = default_rates(groups) if rates is None else rates
            penalty = penalty or max(pure_error, 1e-8)
        elif rates is None or penalty is None:
            rows = sample_of(n, MAX_ROWS)
            sample = whitened(data.U[rows], data.y[rows], runs.weights[rows])
            unit, family = float(runs.weights[rows].mean()), WhitenedFamily(name, groups)
            rates, nugget = _tuned(family, sample, rates, penalty and penalty / unit, fit_intercept)
            penalty = penalty or nugget * unit
            inflation = _inflation(family, sample, rates, nugget, pure_error / unit)
        process = Process(
            KernelFamily(name, groups, rates=rates),
            {},
            replace(data, relative=penalty / runs.weights),
            sites.origin,
            sites.unit,
            variance=1.0 if n == 1 else None,
            # A process reports the mean noise of its rows, and a new run has a weight of 1.
            inflation=(inflation[0], inflation[1] / float(np.mean(1 / runs.weights))),
        )
    intercept = sites.origin + sites.unit * float(process.gls.beta.sum())
    posterior, coef = MappedPosterior(process, sites), sites.unit * process.gls.alpha
    return RidgeFit(posterior, runs.values, coef, intercept, rates, penalty)


def _tuned(
    family: WhitenedFamily,
    data: Observations,
    rates: Array | None,
    penalty: float | None,
    fit_intercept: bool,
) -> tuple[Array, float]:
    """Return the rates and the penalty of least leave-one-out loss.

    The ratios of the rates come from the likelihood: so many numbers would overfit that loss.
    """

    def best_at(data: Observations, rates: Array) -> tuple[float, float]:
        kernel = Kernel(family.name, rates[family.groups])
        K = kernel.between(features := kernel.features(data.U), features)
        K *= data.F
        K *= data.F.T
        return RidgePath.of_kernel(K, data.F[:, 0] if fit_intercept else None, data.y).best(penalty)

    if rates is None:
        # Half of many rows tell the widths well enough, at an eighth of the cost.
        n = len(data.y)
        part = data.subset(sample_of(n, max(n // 2, _FEW_ROWS, 10 * family.n_inputs)))
        # The likelihood's width suits its own penalty, so with another the best may lie far off.
        max_steps = 3 if penalty is None else 12
        rates, nugget = best_width(partial(best_at, part), likely_rates(family, part), max_steps)
        if len(part.y) == n:
            return rates, nugget
    return rates, best_at(data, rates)[1]


def _inflation(
    family: WhitenedFamily, data: Observations, rates: Array, nugget: float, pure_error: float
) -> tuple[float, float]:
    """Return kriging's factors on the variances; the noise is no less than replicates show."""
    parameters = {"rates": np.log(np.maximum(rates, 1e-300)), "nugget": np.log(nugget)}
    estimate = Likelihood(family, data).at(parameters)
    of_process, of_noise = calibrate([estimate], np.ones(1))
    return of_process, max(of_noise, pure_error / (estimate.variance * nugget))
