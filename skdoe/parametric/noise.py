"""Weights and known covariances of the noise, as one linear map that whitens it."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from skdoe.utils.checks import check_positive, check_weights, is_auto
from skdoe.utils.rows import unmasked
from skdoe.utils.typing import Array


class Whitener:
    """Maps responses, along the last axis, to ones with independent noise of one variance.

    Attributes
    ----------
    variance : float or None
        That variance, if it is known: the one of a typical run.
    n_runs : int
        The runs that have any weight.
    """

    def __init__(self, n: int, noise: Any, sample_weight: Any = None, y_var: Any = None) -> None:
        self.variance: float | None = None
        self.n_runs = n
        self._factor: Array | None = None
        if y_var is not None and not is_auto(noise):
            raise ValueError("The noise is given twice: leave noise='auto' to pass y_var.")
        known, name = (y_var, "y_var") if is_auto(noise) else (noise, "noise")
        if known is not None and np.ndim(known) == 0:
            self.variance = check_positive(f"{name}, unless 'auto',", known, allow_zero=True)
        elif known is not None:
            if sample_weight is not None:
                raise ValueError(f"{name} already weighs the runs; leave sample_weight out.")
            self._read_covariance(np.asarray(unmasked(known), dtype=np.float64), n, name)
        if sample_weight is not None:
            weights = check_weights(sample_weight, n)
            self.n_runs = int(np.count_nonzero(weights))
            # Only ratios matter to an unknown noise, which is then that of a typical run.
            self._factor = np.sqrt(weights / (weights[weights > 0].mean() if is_auto(noise) else 1))

    def _read_covariance(self, known: Array, n: int, name: str) -> None:
        if known.shape not in [(n,), (n, n)] or not np.isfinite(known).all():
            raise ValueError(
                f"{name} must hold {n} finite variances, or a covariance of shape ({n}, {n}); "
                f"got shape {known.shape}."
            )
        variances = known if known.ndim == 1 else np.diag(known)
        if (variances <= 0).any():
            raise ValueError(f"The variances in {name} must be positive.")
        self.variance = float(variances.mean())
        if known.ndim == 1:
            self._factor = np.sqrt(self.variance / known)
            return
        scaled = known / self.variance
        try:
            factor = np.linalg.cholesky(scaled)
        except np.linalg.LinAlgError:
            factor = None
        if factor is None or not np.allclose(scaled, scaled.T):
            raise ValueError(f"The covariance {name} must be symmetric and positive definite.")
        self._factor = solve_triangular(factor, np.eye(n), lower=True).T

    def __call__(self, responses: Array) -> Array:
        if self._factor is None:
            return responses
        with np.errstate(all="ignore"):
            return responses * self._factor if self._factor.ndim == 1 else responses @ self._factor
