"""A mixture of Student laws, to propose from."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv, gammaln, ndtri

from skdoe.utils.random import sobol_points
from skdoe.utils.rows import blocks, map_blocks
from skdoe.utils.typing import Array


def normalise(log_weights: Array) -> tuple[Array, Array]:
    """Return shares that sum to 1 along the first axis, and the log of each sum."""
    top = log_weights.max(axis=0)
    shares = log_weights - top
    np.exp(np.maximum(shares, -600, out=shares), out=shares)  # denormal numbers are slow
    shares[log_weights == -np.inf] = 0
    total = shares.sum(axis=0)
    shares /= total
    return shares, top + np.log(total)


def effective_size(shares: Array) -> float:
    """Return Kish's number of equally weighted points that ``shares`` are worth."""
    return float(shares.sum() ** 2 / (shares @ shares))


class Mixture:
    """Σ w_k t(z; mean_k, root_k root_k'). Its tails are heavier than any posterior's in scores."""

    def __init__(self, weights: Array, means: Array, roots: Array) -> None:
        self.weights, self.means, self.roots = weights / weights.sum(), means, roots
        self.n_dims = d = means.shape[1]
        self.dof = 8.0 + 2 * d  # which costs the same few percent of efficiency for any d
        inverse = np.linalg.inv(roots)
        self._whiten = inverse.reshape(-1, d)
        self._shift = (inverse @ means[:, :, None]).reshape(-1, 1)
        self._log_height = (
            np.log(self.weights)
            - np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
            + (
                gammaln((self.dof + d) / 2)
                - gammaln(self.dof / 2)
                - d / 2 * np.log(np.pi * self.dof)
            )
        )[:, None]

    def __len__(self) -> int:
        return len(self.weights)

    @classmethod
    def blend(cls, parts: Sequence["Mixture"], shares: Sequence[float]) -> "Mixture":
        """Return the mixture of mixtures."""
        weights = [share * part.weights for part, share in zip(parts, shares, strict=True)]
        means, roots = [part.means for part in parts], [part.roots for part in parts]
        return cls(np.concatenate(weights), np.concatenate(means), np.concatenate(roots))

    def log_parts(self, z: Array) -> Array:
        """Return the log of each component's weighted density, of shape (K, m)."""
        parts = np.empty((len(self), len(z)))
        for rows in blocks(len(z), 4 * len(self._whiten)):
            white = self._whiten @ z[rows].T
            white -= self._shift
            white = white.reshape(len(self), self.n_dims, -1)
            squared = np.einsum("kdm,kdm->km", white, white)
            parts[:, rows] = np.log(1 + squared / self.dof)
        parts *= -(self.dof + self.n_dims) / 2
        parts += self._log_height
        return parts

    def log_density(self, z: Array) -> Array:
        """Return the log density, of shape (m,)."""
        return map_blocks(lambda rows: normalise(self.log_parts(rows))[1], z, len(self._whiten))

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """Return ``n`` independent draws."""
        noise = rng.standard_normal((n, self.n_dims))
        return self._place(rng.random(n), noise, rng.chisquare(self.dof, n))

    def draw_evenly(self, n: int, rng: np.random.Generator) -> Array:
        """Return ``n`` draws from scrambled Sobol' points, which integrate more accurately."""
        u = sobol_points(n, self.n_dims + 2, rng)
        return self._place(u[:, 0], ndtri(u[:, 2:]), 2 * gammaincinv(self.dof / 2, u[:, 1]))

    def colour(self, labels: Array, noise: Array) -> Array:
        """Return each row of white ``noise`` with the covariance of its component."""
        steps = np.empty(noise.shape)
        for k in np.flatnonzero(np.bincount(labels)):
            rows = np.flatnonzero(labels == k)
            steps[rows] = noise[rows] @ self.roots[k].T
        return steps

    def _place(self, u: Array, noise: Array, chi_squared: Array) -> Array:
        labels = np.searchsorted(np.cumsum(self.weights[:-1]), u)
        stretch = np.sqrt(self.dof / chi_squared)[:, None]
        return self.means[labels] + stretch * self.colour(labels, noise)
