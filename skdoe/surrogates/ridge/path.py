"""Leave-one-out for ridge regressions: one decomposition serves every penalty."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.linalg import eigh, svd

from skdoe.utils.typing import Array

_WIDTH_STEP, _PENALTY_STEP = 0.25, 1.0  # in logs
_TIE = 1e-7


@dataclass(frozen=True)
class RidgePath:
    """Ridge fits of ``y`` with unit noise, of which a ``constant`` column goes unpenalised.

    At penalty λ the residuals are R y, with R = V diag(λ / (e + λ)) V' + the projection on what
    the model cannot reach. Leaving out row i misses it by (R y)ᵢ / Rᵢᵢ.

    Attributes
    ----------
    vectors, values : ndarray of shape (n, r) and (r,)
        V and e.
    y : ndarray of shape (n,)
    least : float
        Smaller penalties are lost in rounding.
    unreached, unreached_diagonal : ndarray of shape (n,), or 0
        The projection of y, and the projection's diagonal.
    is_process : bool
        Whether the fit is the mean of a Gaussian process, which has a likelihood.
    """

    vectors: Array
    values: Array
    y: Array
    least: float
    unreached: Array | float = 0.0
    unreached_diagonal: Array | float = 0.0
    is_process: bool = False

    @classmethod
    def of_kernel(cls, K: Array, constant: Array | None, y: Array) -> Self:
        """Return the path of (K + λ I) a + constant b = y. ``K`` is overwritten."""
        size = float(K.diagonal().max())
        if constant is not None:
            # Project the constant out, and give it the lowest eigenvalue, to be dropped.
            unit = constant / np.linalg.norm(constant)
            image = K @ unit
            image -= 0.5 * (unit @ image - size) * unit
            K -= np.column_stack([unit, image]) @ np.array([image, unit])
        least = 1e-15 * len(y) * size
        values, vectors = eigh(K.T, overwrite_a=True, check_finite=False, driver="evd")
        first = int(constant is not None)
        return cls(vectors[:, first:], np.maximum(values[first:], 0), y, least, is_process=True)

    @classmethod
    def of_features(cls, features: Array, constant: Array | None, y: Array) -> Self:
        """Return the path of min |y - features w - constant b|² + λ |w|²."""
        least = least_penalty(features)
        basis = np.empty((len(y), 0))
        if constant is not None:
            basis = constant[:, None] / np.linalg.norm(constant)
        vectors, values, _ = svd(features - basis @ (basis.T @ features), full_matrices=False)
        kept = values**2 > 1e-6 * least
        vectors, values = vectors[:, kept], values[kept]
        basis = np.hstack([basis, vectors])
        if basis.shape[1] >= len(y):
            return cls(vectors, values**2, y, least)
        diagonal = np.maximum(1 - np.einsum("ij,ij->i", basis, basis), 0)
        return cls(vectors, values**2, y, least, y - basis @ (y @ basis), diagonal)

    def left_out(self, penalties: Array) -> tuple[Array, Array]:
        """Return each row's leave-one-out miss and its variance over the noise's, by penalty."""
        kept = penalties[:, None] / (self.values + penalties[:, None])
        residuals = (kept * (self.y @ self.vectors)) @ self.vectors.T + self.unreached
        variances = 1 / np.maximum(kept @ (self.vectors**2).T + self.unreached_diagonal, 1e-100)
        return residuals * variances, variances

    def losses(self, penalties: Array) -> Array:
        """Return minus the log density of the left-out responses, plus a second opinion.

        Alone, that density has chance minima where the fit is close to a polynomial that
        interpolates the noise. The second opinion is the likelihood, or else the squared misses.
        """
        (misses, variances), n = self.left_out(penalties), len(self.y)
        density = n * _log_sum(misses**2 / variances) + np.log(variances).sum(axis=1)
        if not self.is_process:
            return 0.5 * (density + n * _log_sum(misses**2))
        totals = 1 + self.values / penalties[:, None]
        misfit = _log_sum((self.y @ self.vectors) ** 2 / totals)
        return 0.5 * (density + len(self.values) * misfit + np.log(totals).sum(axis=1))

    def best(self, penalty: float | None = None) -> tuple[float, float]:
        """Return the least loss and its penalty, which is ``penalty`` if that is given."""
        if penalty is not None:
            return float(self.losses(np.array([max(penalty, self.least)]))[0]), penalty
        top = 100 * max(self.values.max(initial=0), self.least)
        grid = np.exp(np.arange(np.log(self.least), np.log(top), _PENALTY_STEP))
        losses = self.losses(grid)
        k = int(np.argmax(losses <= losses.min() + _TIE))
        shift = _vertex(*losses[k - 1 : k + 2]) if 0 < k < len(grid) - 1 else 0.0
        return self.best(float(grid[k] * np.exp(_PENALTY_STEP * shift)))


def _log_sum(squares: Array) -> Array:
    return np.log(squares.sum(axis=1) + 1e-100)


def least_penalty(features: Array) -> float:
    """Return the ridge that stands in for none: it only drops what rounding has blurred."""
    return 1e-20 * float(np.vdot(features, features)) + 1e-200


def best_width(
    best_at: Callable[[Array], tuple[float, float]], rates: Array, max_steps: int
) -> tuple[Array, float]:
    """Scale ``rates`` in steps while the loss falls; return them and their penalty.

    ``best_at`` maps rates to the result of :meth:`RidgePath.best`.
    """

    @cache
    def at(k: int) -> tuple[float, float]:
        return best_at(rates * np.exp(_WIDTH_STEP * k))

    k, direction = 0, -1 if at(-1)[0] < at(0)[0] - _TIE else 1
    while abs(k) < max_steps and at(k + direction)[0] < at(k)[0] - _TIE:
        k += direction
    return rates * np.exp(_WIDTH_STEP * k), at(k)[1]


def _vertex(before: float, middle: float, after: float) -> float:
    """Return how many steps from the lowest of three values their parabola has its minimum."""
    return float(
        np.clip(0.5 * (before - after) / max(before - 2 * middle + after, 1e-4), -0.5, 0.5)
    )
