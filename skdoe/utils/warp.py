"""A monotone map of [0, 1] onto itself that is a shifted logarithm.

w(x) = log(1 + (eᵗ - 1) x) / t, whose slope at 0 is eᵗ times that at 1. A strength t of 0 gives
the identity. A little beyond [0, 1] it goes on as a straight line, short of the singularity.
"""

from functools import cached_property

import numpy as np

from skdoe.utils.typing import Array

#: The least and the greatest strength. Floats are coarser near 1 than near 0.
STRENGTHS = (-33.0, 35.0)


class LogWarp:
    """The map for ``strength`` t, an array that broadcasts against the points."""

    def __init__(self, strength: Array | float) -> None:
        self.strength = np.where(np.abs(strength) < 1e-6, 1e-6, strength)[()]
        self.gain = np.expm1(self.strength)
        # Halfway to the singularity at -1 / gain, and at most half a range away.
        self.low = -0.5 / np.maximum(self.gain, 1)
        self.high = 1 + 0.5 / np.maximum(np.expm1(-self.strength), 1)

    def __call__(self, x: Array) -> Array:
        curved = self._curved(x)
        growth = self.gain * curved
        return (np.log1p(growth) + self.gain * (x - curved) / (1 + growth)) / self.strength

    def inside(self, x: Array) -> Array:
        """Return w(x) for x in [0, 1]."""
        return np.log1p(self.gain * x) / self.strength

    def slope(self, x: Array) -> Array:
        """Return dw/dx."""
        return self.gain / self.strength / (1 + self.gain * self._curved(x))

    def inverse(self, w: Array) -> Array:
        """Return the x that maps to ``w``."""
        curved = np.minimum(np.maximum(w, self._ends[0]), self._ends[1])
        growth = np.expm1(self.strength * curved)
        return (growth + (w - curved) * self.strength * (1 + growth)) / self.gain

    def sensitivity(self, x: Array) -> Array:
        """Return dw/dt, which on the straight parts is taken as that of their nearer end."""
        x = self._curved(x)
        growth = self.gain * x
        return ((x + growth) / (1 + growth) - np.log1p(growth) / self.strength) / self.strength

    def _curved(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self.low), self.high)  # np.clip costs thrice as much

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        return self.inside(self.low), self.inside(self.high)


def centring_strengths(U: Array) -> Array:
    """Return the strengths of the warps that would move each column's median to the middle."""
    medians = np.median(U, axis=0)
    # A median at an end shows ties there, and not an input that spans many decades.
    least = np.where((medians > 0) & (medians < 1), 1e-7, 1e-3)
    medians = np.clip(medians, least, 1 - least)
    return 2 * np.log((1 - medians) / medians)
