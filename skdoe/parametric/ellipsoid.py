"""The joint confidence region of a linearised model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skdoe.utils.checks import by_name, positions
from skdoe.utils.typing import Array


@dataclass(frozen=True)
class Ellipsoid:
    """The parameters θ with ``(θ - center)' covariance⁻¹ (θ - center) <= radius²``."""

    names: list[str]
    center: Array
    covariance: Array
    radius: float

    def contains(self, params: Any) -> Array:
        """Return which parameter sets, of shape (..., p), lie inside."""
        offsets = np.asarray(by_name(params, self.names, "params"), dtype=np.float64) - self.center
        whitened = offsets @ np.linalg.inv(np.linalg.cholesky(self.covariance)).T
        return (whitened**2).sum(axis=-1) <= self.radius**2

    def outline(self, first: int | str = 0, second: int | str = 1, n_points: int = 200) -> Array:
        """Return the rim of its shadow on two parameters, of shape (n_points, 2)."""
        pair = positions([first, second], self.names, "first and second")
        angles = np.linspace(0, 2 * np.pi, n_points)
        circle = self.radius * np.column_stack([np.cos(angles), np.sin(angles)])
        factor = np.linalg.cholesky(self.covariance[np.ix_(pair, pair)])
        return self.center[pair] + circle @ factor.T
