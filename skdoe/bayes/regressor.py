"""Bayesian regression of a model that is written as a function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.utils.validation import check_is_fitted

from skdoe.bayes.chains import Schedule, run_chains, walk_from
from skdoe.bayes.evidence import estimate_by
from skdoe.bayes.importance import MAX_CALLS
from skdoe.bayes.likelihood import RegressionTarget
from skdoe.bayes.predictive import SampledPosterior
from skdoe.parametric.function import UserFunctionMixin
from skdoe.posterior.predictor import PosteriorRegressor
from skdoe.utils.checks import check_count, check_level, check_variances
from skdoe.utils.encoding import FormulaEncoder, read_training_data
from skdoe.utils.random import as_generator
from skdoe.utils.rows import map_blocks
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows, Seed

_N_CURVES = 4000  # draws behind a prediction: its mean is good to 2% of its deviation


class BayesianRegressor(UserFunctionMixin, PosteriorRegressor):
    """The posterior and the evidence of ``y = func(X, *theta) + noise``.

    Parameters
    ----------
    func : callable
        ``func(X, *theta)`` as for ``curve_fit``, with X a float array of shape (n, d).
    priors : dict
        A proper SciPy law for each parameter of ``func``, by name. It may also hold one of
        "noise_std", "noise_variance" and "noise_precision", and "noise_dof" for Student noise.
    noise : "auto" or float, default="auto"
        The variance of the noise, if known. Otherwise its prior is that in ``priors``, or else
        "noise_std" is log-uniform from 1e-6 to 100 standard deviations of y, or from a hundredth
        of the scatter about a linear trend if that is less, and is more than rounding.
    noise_dof : float, optional
        Makes the noise Student's, with these degrees of freedom; its variances are then squared
        scales.
    method : str, default="auto"
        The estimator of the evidence, as for :func:`estimate_evidence`.
    proposal : str, Proposal or list of them, default="auto"
        As for :func:`~skdoe.bayes.sample_posterior`.
    jac : callable, optional
        ``jac(X, *theta)``, of shape (n, p), for proposals that use gradients. By default they
        are numerical.
    n_chains, n_draws, n_warmup : int, default=32, 125, 24
        Chains start in the posterior, so the warm-up only tunes the proposals.
    tol, max_calls, n_particles
        As for :func:`estimate_evidence`.
    random_state : int, RandomState, Generator or None

    Attributes
    ----------
    log_evidence_, log_evidence_error_ : float
        The natural logarithm of the density of y under the model, and its standard error.
    samples_ : DataFrame of shape (n_chains * n_draws, p)
        Indexed by ``chain`` and ``draw``, so ``samples_.to_xarray()`` is what ArviZ takes.
    correlation_ : DataFrame of shape (p, p)
    chains_ : Chains
        Holds ``acceptance_rate``, ``mean_jump``, ``ess`` and ``r_hat``.
    noise_ : float
        The posterior mean of the noise's variance, at a typical row.
    n_calls_ : int

    Examples
    --------
    >>> from scipy import stats
    >>> from skdoe import BayesianRegressor
    >>> def line(X, a, b):
    ...     return a + b * X[:, 0]
    >>> priors = {"a": stats.norm(0, 10), "b": stats.norm(0, 10)}
    >>> model = BayesianRegressor(line, priors, noise=0.04, random_state=0)
    >>> model.fit([[0], [1], [2], [3]], [1.0, 3.1, 4.8, 7.1]).summary()["mean"].round(1).to_dict()
    {'a': 1.0, 'b': 2.0}
    """

    def __init__(
        self,
        func: Callable[..., Any],
        priors: Mapping[str, Any],
        *,
        noise: float | str = "auto",
        noise_dof: float | None = None,
        method: str = "auto",
        proposal: Any = "auto",
        jac: Callable[..., Any] | None = None,
        n_chains: int = 32,
        n_draws: int = 125,
        n_warmup: int = 24,
        tol: float = 0.01,
        max_calls: int = MAX_CALLS,
        n_particles: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.func = func
        self.priors = priors
        self.noise = noise
        self.noise_dof = noise_dof
        self.method = method
        self.proposal = proposal
        self.jac = jac
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_warmup = n_warmup
        self.tol = tol
        self.max_calls = max_calls
        self.n_particles = n_particles
        self.random_state = random_state

    def fit(self, X: Rows, y: Any, y_var: Any = None) -> Self:
        """Estimate the evidence, and sample the posterior.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, d)
        y : array-like of shape (n,)
        y_var : float or array-like of shape (n,), optional
            Each row's own variance. The model's noise is added to it, as jitter; set
            ``noise=0`` for none.
        """
        encoder, values, y = read_training_data(
            self, X, y, encoder_type=FormulaEncoder, y_var=y_var
        )
        own = 0.0 if y_var is None else check_variances(y_var, len(y))
        rng = as_generator(self.random_state)
        schedule = Schedule.checked(self.proposal, self.n_chains, self.n_draws, self.n_warmup)
        target = RegressionTarget(self, values.copy("F"), y, own, rng)
        estimate = estimate_by(self.method, target, schedule, self.tol, self.max_calls, rng)
        with blas_threads_for(target.n_dims):
            self.chains_ = run_chains(walk_from(target, estimate, self.n_chains, rng), schedule)[0]
        self.log_evidence_, self.log_evidence_error_ = estimate.log_evidence, estimate.error
        self.samples_, self.n_calls_ = self.chains_.samples, target.n_calls

        theta = self.samples_.to_numpy()[:: max(len(self.samples_) // _N_CURVES, 1)]
        # Blocks that these rows cannot tell apart may differ at others, so their order is undone.
        theta = target.fold(theta.copy(), keys=rng.random(theta.shape))
        squared, dof = target.noise.squared_scale(theta) + np.mean(own), target.noise.degrees(theta)
        # One run's noise for each curve, at evenly spread quantiles.
        levels = (rng.permutation(len(theta))[:, None] + 0.5) / len(theta)
        standard = special.ndtri(levels) if dof is None else special.stdtrit(dof, levels)
        self._noise_draws = np.sqrt(squared) * standard
        # Student noise has no variance below 2 degrees of freedom, and a huge one just above.
        widening = 1 if dof is None else np.maximum(dof, 2.1) / (np.maximum(dof, 2.1) - 2)
        self.noise_ = float(np.mean(squared * widening))
        self._posterior = SampledPosterior(
            target.function, encoder, theta[:, : target.n_curve], self.noise_
        )
        return self

    def posterior(self) -> SampledPosterior:
        """Return the Gaussian belief with the mean and covariance of the posterior's curves."""
        check_is_fitted(self)
        return self._posterior

    @property
    def correlation_(self) -> pd.DataFrame:
        """The posterior correlations of the parameters."""
        return self.samples_.corr()

    def summary(self, quantiles: Sequence[float] = (0.025, 0.5, 0.975)) -> pd.DataFrame:
        """Return ``mean``, ``std``, the quantiles, ``ess`` and ``r_hat``, by parameter."""
        check_is_fitted(self)
        return self.chains_.summary(quantiles)

    def predict_band(
        self, X: Rows, level: float = 0.95, *, include_noise: bool = False
    ) -> tuple[Array, Array]:
        """Return the lower and upper credible limits of the response, each of shape (n,).

        They are quantiles, so they follow a skewed posterior. ``include_noise`` gives those of
        a new run.
        """
        posterior = self.posterior()
        check_level(level)

        def limits(rows: Rows) -> Array:
            responses = posterior.curves(rows) + include_noise * self._noise_draws
            return np.quantile(responses, [(1 - level) / 2, (1 + level) / 2], axis=0).T

        low, high = map_blocks(limits, X, posterior.width).T
        return low, high

    def sample_y(self, X: Rows, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Return curves drawn from the posterior, of shape (n, n_samples)."""
        posterior, size = self.posterior(), check_count("n_samples", n_samples)
        theta = as_generator(random_state).choice(posterior.theta, size)
        return posterior.function(posterior.encoder.values(X), theta).T
