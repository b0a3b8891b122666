"""Generalised least squares: the linear algebra that every kernel predictor shares."""

import numpy as np
from numpy.linalg import LinAlgError
from scipy.linalg import blas, lapack

from skdoe.utils.typing import Array


class GLS:
    """The fit of y = F β + an error of covariance C = L L', whitened once.

    With P = C⁻¹ - C⁻¹ F (F' C⁻¹ F)⁻¹ F' C⁻¹, the weights of the kernel are ``alpha`` = P y.

    Parameters
    ----------
    factor : Fortran ndarray of shape (n, n)
        L, from :func:`cholesky`.
    F : ndarray of shape (n, q)
        Of full column rank; q may be 0.
    y : ndarray of shape (n,)
    """

    def __init__(self, factor: Array, F: Array, y: Array) -> None:
        self.factor, self.F, self.y = factor, F, y
        whitened = self.whiten(np.concatenate([F, y[:, None]], axis=1))
        #: L⁻¹ F = basis · R, and ``trend_root`` is R⁻¹.
        self.basis, R = _thin_qr(whitened[:, :-1])
        self.trend_root = 1 / R if len(R) < 2 else lapack.dtrtri(R)[0]
        projection = whitened[:, -1] @ self.basis
        self.beta = self.trend_root @ projection
        self.residual = whitened[:, -1] - self.basis @ projection
        self.alpha = blas.dtrsv(factor, self.residual, lower=True, trans=1)
        #: y' P y, log det C and log det F' C⁻¹ F.
        self.misfit = float(self.residual @ self.residual)
        self.log_det = 2 * float(np.log(factor.diagonal()).sum())
        self.trend_log_det = 2 * float(np.log(np.abs(R.diagonal())).sum())

    def whiten(self, columns: Array) -> Array:
        """Return L⁻¹ ``columns``."""
        return blas.dtrsm(1.0, self.factor, columns, lower=True)

    def unwhiten(self, columns: Array) -> Array:
        """Return L'⁻¹ ``columns``."""
        return blas.dtrsm(1.0, self.factor, columns, lower=True, trans_a=1)

    def contrasts(self, columns: Array) -> Array:
        """Return the W for which W' W = ``columns``' P ``columns``."""
        whitened = self.whiten(columns)
        return whitened - self.basis @ (self.basis.T @ whitened)

    def precision(self, restricted: bool = True) -> Array:
        """Return the lower triangle of P, or of C⁻¹ if not ``restricted``."""
        inverse = lapack.dlauum(_inverted(self.factor), lower=True, overwrite_c=True)[0]
        if not (restricted and self.basis.size):
            return inverse
        return blas.dsyrk(-1.0, self.unwhiten(self.basis), 1.0, inverse, lower=True, overwrite_c=1)

    def precision_diagonal(self) -> Array:
        """Return diag(P). Leaving out row i misses it by αᵢ / Pᵢᵢ, with variance 1 / Pᵢᵢ."""
        inverse = lapack.dtrtri(self.factor, lower=True)[0]
        if self.basis.size:
            along_trend = self.basis.T @ inverse
            inverse = blas.dgemm(-1.0, self.basis, along_trend, 1.0, inverse, overwrite_c=True)
        return np.einsum("ij,ij->j", inverse, inverse)

    def explain(self, cross: Array, F: Array, overwrite: bool = False) -> tuple[Array, Array]:
        """Return W and T, by rows, for which the posterior covariance is k - W W' + T T'.

        ``cross`` (n, m) holds covariances with m new points, and ``F`` (m, q) their trend.
        """
        W = blas.dtrsm(
            1.0, self.factor, cross.T, side=1, lower=True, trans_a=1, overwrite_b=overwrite
        )
        return W, F @ self.trend_root - W @ self.basis


def remaining_variance(prior: float | Array, W: Array, T: Array) -> Array:
    """Return the diagonal of k - W W' + T T'. Far out, the two cancel down to their rounding."""
    of_trend = np.einsum("ij,ij->i", T, T)
    return np.maximum(prior - np.einsum("ij,ij->i", W, W) + of_trend, 1e-16 * of_trend)


def cholesky(C: Array) -> Array:
    """Overwrite the Fortran lower triangle ``C`` with its factor, or raise ``LinAlgError``."""
    factor, failed = lapack.dpotrf(C, lower=True, overwrite_a=True)
    if failed or not np.isfinite(factor[-1, -1]):
        raise LinAlgError("The covariance matrix is not positive definite.")
    return factor


def extend_cholesky(leading: Array, C: Array) -> Array:
    """Do as :func:`cholesky` in O(n²) for each new row, given the factor of the first rows."""
    m = len(leading)
    border = blas.dtrsm(1.0, leading, C[m:, :m], side=1, lower=True, trans_a=1)
    C[m:, m:] = cholesky(np.asfortranarray(C[m:, m:] - border @ border.T))
    C[:m, :m], C[m:, :m], C[:m, m:] = leading, border, 0.0
    return C


def _inverted(factor: Array) -> Array:
    """Invert a lower triangle by halves: on a few hundred rows, OpenBLAS's own is slower."""
    if (half := len(factor) // 2) < 40:
        return lapack.dtrtri(factor, lower=True)[0]
    inverse = np.zeros(factor.shape, order="F")
    first = inverse[:half, :half] = _inverted(factor[:half, :half])
    last = inverse[half:, half:] = _inverted(factor[half:, half:])
    corner = blas.dtrmm(1.0, first, factor[half:, :half], side=1, lower=True)
    inverse[half:, :half] = blas.dtrmm(-1.0, last, corner, lower=True, overwrite_b=True)
    return inverse


def _thin_qr(columns: Array) -> tuple[Array, Array]:
    if columns.shape[1] != 1:
        return np.linalg.qr(columns)
    norm = np.sqrt(columns.T @ columns)  # the usual constant trend, at a tenth of the cost
    return columns / norm, norm
