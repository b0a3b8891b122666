"""The penalised likelihood of a Gaussian process, with its gradient and average information."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.linalg import LinAlgError

from skdoe.kernels.kernel import Contraction
from skdoe.surrogates.descent import descend
from skdoe.surrogates.gp.gls import GLS, cholesky, extend_cholesky
from skdoe.surrogates.gp.observations import Observations
from skdoe.surrogates.gp.response_warp import ResponseRange, ResponseWarp
from skdoe.utils.typing import Array

#: Values of parameters, by the name of their block.
Parameters = Mapping[str, Any]
#: The gain in log likelihood at which a search stops.
TOLERANCE = 0.1


@dataclass(frozen=True)
class Block:
    """Parameters of one kind: their normal prior, their bounds and their longest trusted move.

    Each deviates from its ``centre`` by ``spread`` on its own, and all do by ``shared``.
    """

    centre: Array
    spread: float | Array
    low: float | Array
    high: float | Array
    stride: float = 1.0
    shared: float = 0.0

    def precision(self) -> Array:
        """Return the inverse of the prior covariance."""
        own = np.full(len(self.centre), self.spread**-2.0)
        if not self.shared:
            return np.diag(own)
        return np.diag(own) - own[:, None] * (own / (self.shared**-2.0 + own.sum()))


class Family(Protocol):
    """Covariance functions, indexed by parameters."""

    @property
    def blocks(self) -> dict[str, Block]:
        """The parameters, in the order of the derivatives."""

    def gram(self, parameters: Parameters, data: Observations) -> tuple[Array, Contraction]:
        """Return a new Fortran lower triangle for the process rows, and its derivatives."""


NUGGET = Block(np.array([-14.0]), 14.0, -36.0, 6.0, stride=3.0)
# A stronger warp makes a floor singular, and its inverse then blows up each overshoot.
RESPONSE = Block(np.array([0.0]), 1.5, -7.0, 7.0, stride=1.0)


F_co = TypeVar("F_co", bound=Family, covariant=True)


class Likelihood(Generic[F_co]):
    """The loss -log(likelihood × prior) of a family on some data, and its minimisation.

    It adds blocks to the family's: ``nugget``, the log of the free noise variance over σ²;
    ``variance``, log σ², where that has no closed form; ``response``, the strength of a warp.
    """

    def __init__(self, family: F_co, data: Observations, warp_response: bool = False) -> None:
        self.family, self.data, self.blocks = family, data, dict(family.blocks)
        if data.free_noise:
            self.blocks["nugget"] = NUGGET
        if data.variance is None and not data.is_profiled:
            self.blocks["variance"] = Block(np.zeros(1), 8.0, -30.0, 30.0, stride=2.0)
        if warp_response:
            self.blocks["response"], self.response_range = RESPONSE, ResponseRange(data.y)
        size = sum(len(block.centre) for block in self.blocks.values())
        self.centre, self.strides = np.empty(size), np.empty(size)
        self.bounds, self.precision = np.empty((2, size)), np.zeros((size, size))
        self.slices, start = {}, 0
        for name, block in self.blocks.items():
            self.slices[name] = part = slice(start, start := start + len(block.centre))
            self.centre[part], self.strides[part] = block.centre, block.stride
            self.bounds[0, part], self.bounds[1, part] = block.low, block.high
            self.precision[part, part] = block.precision()
        #: The degrees of freedom of the residuals.
        self.dof = max(len(data.y) - data.restricted * data.F.shape[1], 1)

    def at(self, parameters: Parameters, leading: Array | None = None) -> "Estimate[F_co]":
        """Evaluate at ``parameters``; those that are missing take the centre of their prior.

        ``leading`` is the factor of the first rows at these parameters, if it is known.
        """
        theta = self.centre.copy()
        for name, part in self.slices.items():
            theta[part] = parameters.get(name, theta[part])
        return Estimate(self, np.clip(theta, *self.bounds), leading)

    def maximize(
        self,
        start: Parameters,
        tolerance: float = TOLERANCE,
        max_steps: int = 40,
        rival: float = np.inf,
    ) -> "Estimate[F_co]":
        """Return the best parameters near ``start``, giving up if they cannot beat ``rival``."""
        first = self.at(start)
        if len(first.theta) == 0:
            return first
        evaluate = partial(Estimate, self)
        # With many rows, a fraction of a unit of log likelihood changes no prediction.
        tolerance *= max(1.0, min(len(self.data.U) / 50, 4.0))
        return descend(evaluate, first, self.bounds, self.strides, tolerance, max_steps, rival)


class Estimate(Generic[F_co]):
    """The fit at one parameter vector. The covariance is σ² C, with C = K + a diagonal."""

    def __init__(
        self, likelihood: Likelihood[F_co], theta: Array, leading: Array | None = None
    ) -> None:
        self.likelihood, self.theta, data = likelihood, theta, likelihood.data
        self.family, self.data = likelihood.family, data
        self.parameters = {name: theta[part] for name, part in likelihood.slices.items()}
        self.nugget = math.exp(self.parameters["nugget"][0]) if data.free_noise else 0.0
        self.variance = data.variance or math.exp(self.parameters.get("variance", [0])[0])
        self._precision_diagonal: Array | None = None
        self.warp, y = None, data.y
        if "response" in self.parameters:
            self.warp = ResponseWarp(likelihood.response_range, self.parameters["response"][0])
            y = self.warp.responses
        self.gls = GLS(self._factorise(leading), data.F, y)
        if data.is_profiled:
            # The floor only matters when the trend alone fits the responses exactly.
            self.variance = max(self.gls.misfit / likelihood.dof, 1e-24)
        self.log_likelihood = -0.5 * (
            likelihood.dof * math.log(2 * math.pi * self.variance)
            + self.gls.log_det
            + data.restricted * self.gls.trend_log_det
            + self.gls.misfit / self.variance
        )
        self._pull = likelihood.precision @ (theta - likelihood.centre)
        self.loss = 0.5 * float(self._pull @ (theta - likelihood.centre)) - self.log_likelihood

    def _factorise(self, leading: Array | None) -> Array:
        """Factorise C, with the least jitter that keeps rounding from making it indefinite."""
        data = self.data
        n_rows, n_process = len(data.y), data.n_process_rows
        #: The noise variance of each row, over σ².
        self.diagonal = data.relative + data.known / self.variance
        self.diagonal[: len(data.U)] += self.nugget
        self.jitter = 2e-16 * n_rows
        while True:
            C, self._contract = self.family.gram(self.parameters, data)
            if n_rows > n_process:
                C = np.asfortranarray(np.pad(C, (0, n_rows - n_process)))
            C.flat[:: n_rows + 1] = C.diagonal() * (1 + self.jitter) + self.diagonal
            try:
                return cholesky(C) if leading is None else extend_cholesky(leading, C)
            except LinAlgError:
                if self.jitter > 1:
                    raise
                self.jitter *= 10 if leading is None else 1  # the first rows may need theirs raised
                leading = None

    @cached_property
    def _changes(self) -> tuple[Array, Array]:
        """Return tr(P dC) and dC α for each parameter."""
        data, alpha = self.data, self.gls.alpha
        P, n = self.gls.precision(data.restricted), data.n_process_rows
        self._precision_diagonal = P.diagonal().copy() if data.restricted else None
        traces, images = np.zeros(len(self.theta)), np.zeros((len(alpha), len(self.theta)))
        of_kernel, kernel_images = self._contract(np.asfortranarray(P[:n, :n]), alpha[:n])
        traces[: len(of_kernel)], images[:n, : len(of_kernel)] = of_kernel, kernel_images
        slices, n = self.likelihood.slices, len(data.U)
        if "nugget" in slices:
            traces[slices["nugget"]] = self.nugget * P.diagonal()[:n].sum()
            images[:n, slices["nugget"].start] = self.nugget * alpha[:n]
        if "variance" in slices:  # all of σ² C grows with σ², except the known noise
            fixed = data.known / self.variance
            traces[slices["variance"]] = self.likelihood.dof - P.diagonal() @ fixed
            images[:, slices["variance"].start] = self.gls.y - fixed * alpha
        if self.warp is not None:  # moving y by dy changes the misfit as dC α = -2 dy would
            images[:, slices["response"].start] = -2 * self.warp.sensitivity()
        return traces, images

    @cached_property
    def _contrasts(self) -> Array:
        """Return the W whose W' W / 2 is the average information (Gilmour et al. 1995)."""
        contrasts, residual = self.gls.contrasts(self._changes[1]), self.gls.residual
        if self.data.is_profiled and self.gls.misfit > 0:
            contrasts -= residual[:, None] * (residual @ contrasts / self.gls.misfit)
        return contrasts / math.sqrt(self.variance)

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        """The gradient of the loss, and the average of its observed and expected Hessians."""
        traces, images = self._changes
        gradient = 0.5 * (traces - self.gls.alpha @ images / self.variance) + self._pull
        return gradient, 0.5 * self._contrasts.T @ self._contrasts + self.likelihood.precision

    @cached_property
    def log_evidence(self) -> float:
        """Laplace's approximation of the likelihood averaged over the prior."""
        volumes = np.linalg.slogdet([self.likelihood.precision, self.derivatives[1]])[1]
        return 0.5 * float(volumes[0] - volumes[1]) - self.loss

    @cached_property
    def precision_diagonal(self) -> Array:
        """diag(P), which the derivatives leave behind."""
        known = self._precision_diagonal
        return np.maximum(self.gls.precision_diagonal() if known is None else known, 1e-300)

    @cached_property
    def n_effective(self) -> float:
        """The number of parameters that the data determine, and not the prior."""
        from_prior = np.linalg.solve(self.derivatives[1], self.likelihood.precision)
        return len(self.theta) - float(np.trace(from_prior))
