"""The data of one Gaussian-process fit, free of units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skdoe.utils.typing import Array


@dataclass(frozen=True)
class Observations:
    """y = F β + a process of variance σ² + noise.

    The first n of the N rows are responses at ``U``. Then come n slopes along each of the
    first ``n_slopes`` columns. Any after those are a prior on β, written as observations of it.

    Attributes
    ----------
    U : ndarray of shape (n, d)
    y : ndarray of shape (N,)
    F : ndarray of shape (N, q)
    known : ndarray of shape (N,)
        Noise variances that are given.
    relative : ndarray of shape (N,)
        More noise variances, as multiples of σ².
    free_noise : bool
        Whether the responses have a common noise variance to estimate.
    variance : float or None
        σ², if it is given.
    restricted : bool
        Whether the likelihood is that of the contrasts, which β does not affect.
    """

    U: Array
    y: Array
    F: Array
    known: Array
    relative: Array
    free_noise: bool = True
    variance: float | None = None
    restricted: bool = True
    n_slopes: int = 0

    @property
    def n_process_rows(self) -> int:
        """The number of rows that observe the process."""
        return len(self.U) * (1 + self.n_slopes)

    @cached_property
    def is_profiled(self) -> bool:
        """Whether every variance is a multiple of σ², so that its estimate has a closed form."""
        return self.variance is None and not self.known.any()

    def canonical(self) -> "Observations":
        """Return the observations sorted, and rounded to about nine digits.

        A search on a nearly singular likelihood magnifies the last bits, which depend on the
        user's units and on the order of the rows. On these it takes the very same steps.
        """
        # An input that spans many decades has its information near one of its ends.
        U = np.where(self.U < 2.0**-14, _rounded_mantissas(self.U), _rounded(self.U))
        U = np.where(self.U > 1 - 2.0**-14, _rounded(self.U, 46), U)
        y, known = _rounded(self.y), _rounded_mantissas(self.known)
        order = np.lexsort([known[: len(U)], y[: len(U)], *U.T])
        return replace(self, U=U, y=y, known=known).subset(order)

    def subset(self, sites: Array) -> "Observations":
        """Return the observations at some of the sites."""
        n, end = len(self.U), self.n_process_rows
        rows = np.append(np.add.outer(np.arange(0, end, n), sites), np.arange(end, len(self.y)))
        F = self.F[rows]
        if F.shape[1] > 1:  # the subset may not tell all the trend's terms apart
            F = F @ independent_combinations(F)
        known, relative = self.known[rows], self.relative[rows]
        return replace(self, U=self.U[sites], y=self.y[rows], F=F, known=known, relative=relative)


def _rounded(values: Array, bits: int = 30) -> Array:
    return np.rint(values * 2.0**bits) / 2.0**bits


def _rounded_mantissas(values: Array) -> Array:
    mantissas, exponents = np.frexp(values)
    return np.ldexp(_rounded(mantissas), exponents)


def independent_combinations(F: Array) -> Array:
    """Return the T for which the columns of F T are orthonormal and span those of F."""
    norms = np.maximum(np.linalg.norm(F, axis=0), 1e-300)
    _, values, directions = np.linalg.svd(F / norms, full_matrices=False)
    kept = values > 1e-10 * values.max(initial=0)
    return directions[kept].T / values[kept] / norms[:, None]
