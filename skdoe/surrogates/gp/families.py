"""The kernels among which kriging searches, with the priors on their parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, block_diag
from scipy.special import expit

from skdoe.kernels.derivatives import gram_with_slopes
from skdoe.kernels.kernel import INTRINSIC, Contraction, Kernel
from skdoe.surrogates.gp.likelihood import Block, Parameters
from skdoe.surrogates.gp.observations import Observations
from skdoe.utils.typing import Array
from skdoe.utils.warp import STRENGTHS, LogWarp


@dataclass(frozen=True, eq=False)
class KernelFamily:
    """Kernels of one name and structure.

    Attributes
    ----------
    name : str
    groups : ndarray of shape (n_columns,)
        The input of each encoded column, counted from 0. The columns of a categorical input
        share their parameters.
    structure : {"radial", "separable", "anova"}
        The last is the product over inputs of 1 - w + w k, with one share w per input.
    skews : ndarray of shape (n_numeric,), optional
        Warps the numeric inputs. Each is the strength that would centre the input's median.
    n_ridges : int
        The number of oblique directions that a radial kernel has beside the inputs.
    rates : ndarray of shape (n_inputs,), optional
        One over the length scales, if they are given.
    spread : float
        By how much the log rates of a radial kernel are expected to differ.
    """

    name: str
    groups: Array
    structure: str = "radial"
    skews: Array | None = None
    n_ridges: int = 0
    rates: Array | None = None
    spread: float = 1.7

    @cached_property
    def n_inputs(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """The log rates, the warps' strengths, the logits of the shares, and the ridges."""
        d, blocks = self.n_inputs, {}
        if self.rates is not None or d == 0:
            return {}
        if self.structure == "anova":
            blocks["rates"] = Block(np.zeros(d), 1.0, -7.0, 7.0, shared=1.0)
        else:
            # Distances grow as √d. Beside ridges, the inputs themselves may not matter at all.
            centre, shared = (-2.0, 3.0) if self.n_ridges else (0.0, 1.5)
            centres = np.full(d, centre - 0.5 * np.log(d))
            blocks["rates"] = Block(centres, self.spread, -14.0, 16.0, shared=shared)
        if self.skews is not None:
            spreads = np.hypot(0.7, 0.5 * self.skews)
            # A mild skew may be chance, or where the runs clustered. A strong one is the input's.
            centres = self.skews - 0.5 * np.clip(self.skews, -8, 8)
            blocks["warps"] = Block(centres, spreads, *STRENGTHS, stride=1.5)
        if self.structure == "anova":
            blocks["shares"] = Block(np.full(d, -1.5), 3.0, -20.0, 12.0, stride=2.0, shared=2.0)
        if self.n_ridges:
            blocks["ridges"] = Block(np.zeros(self.n_ridges * len(self.groups)), 1.0, -99.0, 99.0)
        return blocks

    def kernel(self, parameters: Parameters) -> Kernel:
        """Return the member of the family at ``parameters``."""
        rates = np.exp(parameters.get("rates", [])) if self.rates is None else self.rates
        shares = np.ones(len(self.groups)) if self.structure == "separable" else None
        warp = ridges = None
        if "shares" in parameters:
            shares = expit(parameters["shares"])[self.groups]
        if "warps" in parameters:
            strengths = np.zeros((len(self.groups), 1))
            strengths[: len(parameters["warps"]), 0] = parameters["warps"]
            warp = LogWarp(strengths)
        if "ridges" in parameters:
            ridges = parameters["ridges"].reshape(self.n_ridges, -1)
        return Kernel(self.name, rates[self.groups], shares, warp, ridges)

    def gram(self, parameters: Parameters, data: Observations) -> tuple[Array, Contraction]:
        """Return the matrix of the process rows, and its derivatives in ``blocks``."""
        K, contract = self._plain_gram(parameters, data)
        if self.name in INTRINSIC:
            K = blas.dsyr2k(-1.0, data.F, _drift(K, data.F), 1.0, K, lower=True, overwrite_c=True)
        if not self.blocks:
            return K, lambda P, alpha: (np.empty(0), np.empty((len(alpha), 0)))
        if self.n_inputs == len(self.groups):
            return K, contract

        def contract_groups(P: Array, alpha: Array) -> tuple[Array, Array]:
            traces, images = contract(P, alpha)
            return traces @ self._tying, images @ self._tying

        return K, contract_groups

    def drift(self, parameters: Parameters, data: Observations) -> Array | None:
        """Return the B by which :meth:`gram` of an intrinsic kernel is K - F B' - B F'."""
        if self.name not in INTRINSIC:
            return None
        return _drift(self._plain_gram(parameters, data)[0], data.F)

    def _plain_gram(self, parameters: Parameters, data: Observations) -> tuple[Array, Contraction]:
        kernel = self.kernel(parameters)
        if data.n_slopes:
            return gram_with_slopes(kernel, data.U, data.n_slopes)
        return kernel.gram(data.U)

    @cached_property
    def _tying(self) -> Array:
        """d(the kernel's parameters, one per column) / d(the family's)."""
        by_input, n_columns = np.eye(self.n_inputs)[self.groups], len(self.groups)
        parts = [
            by_input
            if name in ("rates", "shares")
            else np.eye(max(len(block.centre), n_columns), len(block.centre))
            for name, block in self.blocks.items()
        ]
        return block_diag(*parts)


def _drift(K: Array, F: Array) -> Array:
    """Kriging is blind to terms F B' + B F'. These make K the identity on the span of F."""
    dual = np.linalg.pinv(F).T
    image = K @ dual
    return image - 0.5 * F @ (dual.T @ image + dual.T @ dual)
