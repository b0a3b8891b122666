"""The posterior of one Gaussian process with its parameters fixed."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas

from skdoe.kernels.derivatives import feature_jacobian, joint_covariance, observed_covariance
from skdoe.posterior.base import Belief, Posterior
from skdoe.surrogates.gp.families import KernelFamily
from skdoe.surrogates.gp.gls import remaining_variance
from skdoe.surrogates.gp.likelihood import Likelihood, Parameters
from skdoe.surrogates.gp.observations import Observations
from skdoe.utils.typing import Array


class Process(Posterior):
    """Universal kriging. Its rows are *sites*: the encoded inputs, then the trend's terms.

    Parameters
    ----------
    family, parameters, data
        The kernel and what it is conditioned on.
    origin, unit : float
        The user's response is ``origin + unit * y``.
    variance : float, optional
        σ², by default its estimate on ``data``.
    inflation : (float, float)
        Factors on the variance of the process and on that of estimated noise.
    leading : ndarray, optional
        From :meth:`factor_within`.
    """

    def __init__(
        self,
        family: KernelFamily,
        parameters: Parameters,
        data: Observations,
        origin: float,
        unit: float,
        variance: float | None = None,
        inflation: tuple[float, float] = (1.0, 1.0),
        leading: Array | None = None,
    ) -> None:
        fit = Likelihood(family, data, "response" in parameters).at(parameters, leading)
        self.family, self.parameters, self.data = family, fit.parameters, data
        self.origin, self.unit, self.inflation = origin, unit, inflation
        self.gls, self.warp, self.jitter = fit.gls, fit.warp, fit.jitter
        self.kernel, self.drift = family.kernel(fit.parameters), family.drift(fit.parameters, data)
        self.features, self.width = self.kernel.features(data.U), len(data.y)
        #: σ² and the noise variance of each row, before any warp is undone.
        self.scale = fit.variance if variance is None else variance
        self.row_noise = self.scale * fit.diagonal[: len(data.U)]
        self.warped_noise = float(self.row_noise.mean()) if len(data.U) else 0.0
        self.noise = self.warped_noise * inflation[1] * unit**2
        if self.warp is not None:
            fitted = self.gls.y - fit.diagonal * self.gls.alpha
            self.noise *= float(np.mean(self.warp.inverse(fitted, self.warped_noise)[1] ** 2))

    def at(self, X: Array) -> "ProcessBelief":
        return ProcessBelief(self, X)

    def to_response(self, z: Array) -> tuple[Array, Array]:
        """Return the user's response where the process is ``z``, and its slope in z."""
        warp = self.warp
        y, slope = (z, np.ones(len(z))) if warp is None else warp.inverse(z, self.warped_noise)
        return self.origin + self.unit * y, self.unit * slope

    def near(self, level: float) -> "Process":
        # The inflation covers the worst-fitted tenth of the runs, and would only delay a search.
        local = copy(self)
        local.inflation = (1.0, 1.0)
        if self.warp is not None:  # undo the warp to first order at the level, not at each mean
            z, slope = self.warp.forward((level - self.origin) / self.unit, self.warped_noise)
            local.warp, local.unit = None, self.unit * float(slope)
            local.origin = level - local.unit * float(z)
        local.noise = self.warped_noise * local.unit**2
        return local

    def factor_within(self, data: Observations) -> Array | None:
        """Return this factor if ``data`` only adds rows, so that it is the start of theirs."""
        n = len(self.data.y)
        is_start = (
            self.drift is None
            and n == len(self.data.U) < len(data.U) == len(data.y)
            and np.array_equal(data.U[:n], self.data.U)
            and np.array_equal(data.known[:n], self.data.known)
        )
        return self.gls.factor if is_start else None

    def complete(self, cross: Array, F: Array) -> Array:
        """Extend covariances with the process rows to all rows, at points with trend ``F``."""
        if self.drift is not None:
            cross = cross - self.drift @ F.T
        missing = len(self.data.y) - len(cross)
        return np.pad(cross, ((0, missing), (0, 0))) if missing else cross

    def leave_one_out(self) -> tuple[Array, Array, Array]:
        """Return the mean, variance and noise at each site, when its response is left out."""
        n = len(self.data.U)
        precision = np.maximum(self.gls.precision_diagonal()[:n], 1e-300)
        mean, slope = self.to_response(self.gls.y[:n] - self.gls.alpha[:n] / precision)
        variance = np.maximum(self.scale / precision - self.row_noise, 0) * self.inflation[0]
        return mean, variance * slope**2, self.row_noise * self.inflation[1] * slope**2


class ProcessBelief(Belief):
    """A response warp is undone to first order: the covariance scales by its slopes."""

    def __init__(self, process: Process, sites: Array) -> None:
        self.process, n_columns = process, process.data.U.shape[1]
        self.U, self.F = sites[:, :n_columns], sites[:, n_columns:]
        kernel, n_slopes = process.kernel, process.data.n_slopes
        self.features = kernel.features(self.U)
        if n_slopes:
            cross = observed_covariance(kernel, process.features, self.features, n_slopes, 0)[:, 0]
        else:
            cross = kernel.between(process.features, self.features)
        self._cross = process.complete(cross, self.F)
        latent = process.gls.alpha @ self._cross + self.F @ process.gls.beta
        self._mean, self.slope = process.to_response(latent)
        self.noise = process.warped_noise * process.inflation[1] * self.slope**2
        self.spread = self.slope * np.sqrt(process.scale * process.inflation[0])

    @cached_property
    def mean(self) -> Array:
        return self._mean

    @cached_property
    def explained(self) -> tuple[Array, Array]:
        return self.process.gls.explain(self._cross, self.F, overwrite=True)

    @cached_property
    def variance(self) -> Array:
        return self.spread**2 * remaining_variance(
            self.process.kernel.prior_variance, *self.explained
        )

    def cov(self, other: Self) -> Array:
        (W, T), (other_W, other_T) = self.explained, other.explained
        prior = self.process.kernel.between(self.features, other.features)
        if prior.size == 0:
            return prior
        left, right = np.hstack([other_W, other_T]), np.hstack([-W, T])
        cov = blas.dgemm(1.0, left, right, 1.0, prior.T, trans_b=True, overwrite_c=True).T
        cov *= self.spread[:, None]
        cov *= other.spread
        return cov

    def gradient(self, trend_slopes: Array) -> tuple[Array, Array]:
        """Return the mean and variance of the slopes along the first k columns, as (m, k).

        ``trend_slopes`` (k, m, q) holds those of the trend's terms.
        """
        process, kernel, n_features = self.process, self.process.kernel, len(self.features)
        jacobian = feature_jacobian(kernel, self.U)[:, :, : len(trend_slopes)]
        joint = observed_covariance(
            kernel, process.features, self.features, process.data.n_slopes, n_features
        )
        origin = np.zeros((n_features, 1))
        prior = joint_covariance(kernel, origin, origin, n_features, n_features)[1:, 0, 1:, 0]
        means, variances = np.empty((2, len(self.U), len(trend_slopes)))
        for j, F in enumerate(trend_slopes):
            cross = process.complete(np.einsum("nfm,mf->nm", joint[:, 1:], jacobian[:, :, j]), F)
            means[:, j] = self.slope * (process.gls.alpha @ cross + F @ process.gls.beta)
            before = jacobian[:, :, j] ** 2 @ prior.diagonal()
            variances[:, j] = remaining_variance(before, *process.gls.explain(cross, F))
        return means, self.spread[:, None] ** 2 * variances
