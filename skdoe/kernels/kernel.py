"""A covariance function with its parameters fixed, on unit-free inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from skdoe.kernels import loops
from skdoe.utils.typing import Array
from skdoe.utils.warp import LogWarp

#: (a, b, c, e) in k(r) = (1 + a r + b r²) exp(-c r - e r²).
PROFILES: dict[str, loops.Profile] = {
    "matern52": (math.sqrt(5), 5 / 3, math.sqrt(5), 0.0),
    "matern32": (math.sqrt(3), 0.0, math.sqrt(3), 0.0),
    "exponential": (0.0, 0.0, 1.0, 0.0),
    "gaussian": (0.0, 0.0, 0.0, 0.5),
}
#: Generalised covariances of r. They are positive definite only beside a linear trend.
INTRINSIC: dict[str, Callable[[Array], Array]] = {
    "cubic": lambda r: r**3,
    "thin_plate": lambda r: xlogy(r * r, r),
}

#: Maps (P, α) to tr(P dK) and dK α, of shapes (p,) and (n, p), for each of p parameters.
#: Only the lower triangle of P is read.
Contraction: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]

_NO_SLOPE = np.empty((0, 0))
_KEPT_ROWS = 1000  # beyond this, the second matrix that derivatives need is built on demand


@dataclass(frozen=True)
class Kernel:
    """k(x, x') of the features z = rates · warp(x), which ``ridges`` may extend.

    Attributes
    ----------
    name : str
        A key of ``PROFILES`` or ``INTRINSIC``.
    rates : ndarray of shape (d,)
        One over each length scale.
    shares : ndarray of shape (d,), optional
        Makes the kernel the product over inputs of 1 - w + w k; otherwise it is radial.
    warp : LogWarp, optional
        With strengths of shape (d, 1).
    ridges : ndarray of shape (r, d), optional
        More features for a radial kernel, each a linear combination of the inputs.
    """

    name: str
    rates: Array
    shares: Array | None = None
    warp: LogWarp | None = None
    ridges: Array | None = None

    @property
    def prior_variance(self) -> float:
        """k(x, x)."""
        return float(self.name in PROFILES)

    def features(self, U: Array) -> Array:
        """Return the features of rows ``U`` (n, d), one *column* per row."""
        warped = U.T if self.warp is None else self.warp(U.T)
        Z = np.multiply(self.rates[:, None], warped - 0.5, order="C")
        return Z if self.ridges is None else np.vstack([Z, self.ridges @ (U.T - 0.5)])

    def between(self, A: Array, B: Array, *, triangle: bool = False) -> Array:
        """Return the covariances of two sets of features, of shape (A.shape[1], B.shape[1]).

        With ``triangle``, A is B and only the upper triangle is filled.
        """
        if self.name in INTRINSIC:
            return INTRINSIC[self.name](cdist(A.T, B.T))
        out = (np.zeros if triangle else np.empty)((A.shape[1], B.shape[1]))
        if self.shares is None:
            loops.radial(A, B, PROFILES[self.name], triangle, out, _NO_SLOPE)
        else:
            loops.product(A, B, PROFILES[self.name], self.shares, triangle, out)
        return out

    def gram(self, U: Array) -> tuple[Array, Contraction]:
        """Return the matrix of rows ``U`` as a Fortran lower triangle, and its derivatives.

        The parameters are the log rates, then those present of: the warp's strengths, the
        logits of the shares, the entries of the ridges.
        """
        if len(U) <= _KEPT_ROWS and self.name in PROFILES:
            return self._gram_for_derivatives(U)
        Z = self.features(U)

        def contract_afresh(P: Array, alpha: Array) -> tuple[Array, Array]:
            return self._gram_for_derivatives(U)[1](P, alpha)

        return self.between(Z, Z, triangle=True).T, contract_afresh

    def _gram_for_derivatives(self, U: Array) -> tuple[Array, Contraction]:
        Z, d = self.features(U), U.shape[1]

        def bend() -> Array:
            if self.warp is None:
                return Z[:0]
            return np.multiply(self.rates[:, None], self.warp.sensitivity(U.T), order="C")

        if (shares := self.shares) is not None:
            K = self.between(Z, Z, triangle=True)

            def contract_product(P: Array, alpha: Array) -> tuple[Array, Array]:
                traces, images = loops.product_derivatives(
                    Z,
                    Z if self.warp is None else bend(),
                    PROFILES[self.name],
                    shares,
                    K,
                    P.T,
                    alpha,
                )
                traces[2] *= shares * (1 - shares)
                images[2] *= (shares * (1 - shares))[:, None]
                present = [True, self.warp is not None, bool((shares < 1).any())]
                return traces[present].ravel(), images[present].reshape(-1, len(U)).T

            return K.copy().T, contract_product

        K, slope = np.zeros((len(U), len(U))), np.zeros((len(U), len(U)))
        loops.radial(Z, Z, PROFILES[self.name], True, K, slope)

        def contract_radial(P: Array, alpha: Array) -> tuple[Array, Array]:
            moves = np.concatenate([Z[:d], bend(), *[U.T - 0.5] * (len(Z) - d)])
            moved = [*range(d)] * (1 + (self.warp is not None)) + sorted([*range(d, len(Z))] * d)
            traces, images = loops.radial_derivatives(
                Z[moved], np.ascontiguousarray(moves), slope, P.T, alpha
            )
            return traces, images.T

        return K.T, contract_radial
