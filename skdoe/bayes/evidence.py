"""The evidence of any likelihood."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skdoe.bayes import estimators
from skdoe.bayes.chains import Schedule, summarise
from skdoe.bayes.importance import MAX_CALLS, WeightedDraws, tempered_importance
from skdoe.bayes.priors import Priors
from skdoe.bayes.target import Target
from skdoe.bayes.tempering import resample
from skdoe.utils.checks import check_choice, check_count, check_positive
from skdoe.utils.random import as_generator
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Seed

_CLASSICAL = {
    "laplace": estimators.laplace,
    "chib_jeliazkov": estimators.chib_jeliazkov,
    "harmonic_mean": estimators.harmonic_mean,
    "plain_harmonic_mean": estimators.plain_harmonic_mean,
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """An estimate of Z = ∫ likelihood × prior.

    Attributes
    ----------
    log_evidence, error : float
        The natural logarithm of Z, and its standard error.
    samples : DataFrame of shape (4000, p)
        Equally weighted draws from the posterior; some may repeat.
    n_calls : int
        The parameter sets at which the likelihood was evaluated.
    """

    log_evidence: float
    error: float
    samples: pd.DataFrame = field(repr=False)
    n_calls: int

    def summary(self, quantiles: Sequence[float] = (0.025, 0.5, 0.975)) -> pd.DataFrame:
        """Return the posterior ``mean``, ``std`` and quantiles, by parameter."""
        return summarise(self.samples, quantiles)


def estimate_evidence(
    log_likelihood: Callable[[Array], Any],
    priors: Mapping[str, Any],
    *,
    method: str = "auto",
    vectorized: bool = False,
    tol: float = 0.01,
    max_calls: int = MAX_CALLS,
    n_particles: int | None = None,
    random_state: Seed = None,
) -> Evidence:
    """Estimate the marginal likelihood of a model, with an error bar and posterior samples.

    Parameters
    ----------
    log_likelihood : callable
        Gets the parameters in the order of ``priors``: shape (p,), or (m, p) if ``vectorized``.
        It may return -inf for impossible values, but never NaN.
    priors : dict
        A proper SciPy law for each name.
    method : str, default="auto"
        "auto" is tempered sequential Monte Carlo, finished by importance sampling. The others are
        "laplace", "chib_jeliazkov", "harmonic_mean" (stabilised) and "plain_harmonic_mean".
    vectorized : bool, default=False
    tol : float, default=0.01
        The standard error of ln Z that "auto" aims for.
    max_calls : int, default=20,000,000
        Past this many calls "auto" starts no further run, and raises if it is still in doubt.
    n_particles : int, optional
        The size of the first tempered runs; by default 96 p, and at least 512. More find
        narrower modes.
    random_state : int, RandomState, Generator or None

    Returns
    -------
    Evidence
        With ``log_evidence``, ``error``, ``samples``, ``n_calls`` and ``summary()``.

    Raises
    ------
    RuntimeError
        If the diagnostics of "auto" still fail after ``max_calls``.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from skdoe import estimate_evidence
    >>> def coin(theta):  # 50 heads and 50 tails
    ...     return 50 * np.log(theta[0] * (1 - theta[0]))
    >>> result = estimate_evidence(coin, {"p": stats.beta(10, 10)}, random_state=0)
    >>> round(result.log_evidence, 2)
    -70.22
    """
    rng = as_generator(random_state)
    target = Target(
        log_likelihood, Priors(priors), rng, vectorized=vectorized, n_particles=n_particles
    )
    schedule = Schedule.checked("auto", n_chains=64, n_draws=100, n_warmup=20)
    estimate = estimate_by(method, target, schedule, tol, max_calls, rng)
    values = target.priors.values(estimate.z[resample(estimate.shares, 4000, rng)])
    samples = pd.DataFrame(values, columns=target.priors.names)
    return Evidence(estimate.log_evidence, estimate.error, samples, target.n_calls)


def estimate_by(
    method: str,
    target: Target,
    schedule: Schedule,
    tol: float,
    max_calls: int,
    rng: np.random.Generator,
) -> WeightedDraws:
    """Check the options, and run the estimator that ``method`` names."""
    check_choice("method", method, ["auto", *_CLASSICAL])
    tol, max_calls = check_positive("tol", tol), check_count("max_calls", max_calls)
    with blas_threads_for(target.n_dims):
        if method == "auto":
            return tempered_importance(target, tol, max_calls, rng)
        return _CLASSICAL[method](target, schedule, rng)
