"""A Gaussian belief about the noise-free response, and its conditioning on future runs."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from skdoe.utils.checks import require_memory
from skdoe.utils.linalg import jittered_cholesky
from skdoe.utils.rows import map_blocks
from skdoe.utils.typing import Array, Rows


def check_cov_size(A: Rows, B: Rows) -> None:
    """Refuse a covariance between rows that are too many."""
    n, m = len(A), len(B)
    require_memory(
        4 * n * m, f"The covariance of {n:,} by {m:,} rows", "Use return_std, or fewer rows."
    )


class Belief(ABC):
    """A posterior at fixed rows. It keeps the work done on them, so covariances come cheaply."""

    #: The variance of the noise that a run at each row would have.
    noise: float | Array

    @cached_property
    @abstractmethod
    def mean(self) -> Array:
        """The expected response, of shape (n,)."""

    @cached_property
    @abstractmethod
    def variance(self) -> Array:
        """The variance of the noise-free response, of shape (n,); never negative."""

    @abstractmethod
    def cov(self, other: Self) -> Array:
        """Return a new (n, m) array: the covariance with the same posterior at m other rows."""


class Posterior(ABC):
    """An immutable Gaussian belief about the noise-free response, in the user's units.

    A subclass writes :meth:`at`.

    Attributes
    ----------
    noise : float
        The variance of the noise on a run; its typical value where it varies.
    width : int
        The floats that :meth:`at` holds per row, which sets the size of blocks.
    """

    noise: float
    width: int

    @abstractmethod
    def at(self, X: Rows) -> Belief:
        """Return the belief at rows ``X``."""

    def mean(self, X: Rows) -> Array:
        """Return the expected response, of shape (n,)."""
        return map_blocks(lambda rows: self.at(rows).mean, X, self.width)

    def variance(self, X: Rows) -> Array:
        """Return the variance of the noise-free response, of shape (n,)."""
        return map_blocks(lambda rows: self.at(rows).variance, X, self.width)

    def cov(self, A: Rows, B: Rows | None = None) -> Array:
        """Return the covariance between rows ``A`` and ``B`` (by default ``A``)."""
        check_cov_size(A, A if B is None else B)
        belief = self.at(A)
        return belief.cov(belief if B is None else self.at(B))

    def near(self, level: float) -> "Posterior":
        """Return the Gaussian that best describes the responses near ``level``.

        Mean and variance alone misjudge the tail of a blend, or of a warped response.
        """
        return self

    def condition(self, X: Rows, noise: float | None = None) -> "Posterior":
        """Return the posterior once ``X`` has been run, with the model's noise or ``noise``.

        A Gaussian's covariance does not depend on the responses, and its mean is expected
        not to change.
        """
        return Conditioned(self, X, noise) if len(X) else self


class Conditioned(Posterior):
    """cov(a, b) - cov(a, X) [cov(X, X) + noise I]⁻¹ cov(X, b)."""

    def __init__(self, parent: Posterior, X: Rows, noise: float | None) -> None:
        self.parent, self.runs, self._given = parent, parent.at(X), (X, noise)
        self.noise, self.width = parent.noise, parent.width + len(X)
        matrix = self.runs.cov(self.runs)
        matrix[np.diag_indices(len(X))] = self.runs.variance + (
            self.runs.noise if noise is None else noise
        )
        self.factor = jittered_cholesky(matrix)

    def at(self, X: Rows) -> Belief:
        return _ConditionedBelief(self, self.parent.at(X))

    def near(self, level: float) -> Posterior:
        return Conditioned(self.parent.near(level), *self._given)


class _ConditionedBelief(Belief):
    def __init__(self, posterior: Conditioned, before: Belief) -> None:
        self.posterior, self.before, self.noise = posterior, before, before.noise

    @cached_property
    def whitened(self) -> Array:
        cross = self.posterior.runs.cov(self.before)
        return solve_triangular(self.posterior.factor, cross, lower=True, check_finite=False)

    @cached_property
    def mean(self) -> Array:
        return self.before.mean

    @cached_property
    def variance(self) -> Array:
        return np.maximum(self.before.variance - (self.whitened**2).sum(axis=0), 0)

    def cov(self, other: Self) -> Array:
        return self.before.cov(other.before) - self.whitened.T @ other.whitened
