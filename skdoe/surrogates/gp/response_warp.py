"""A monotone transform of the response, estimated with the other parameters."""

import numpy as np

from skdoe.utils.typing import Array
from skdoe.utils.warp import LogWarp


class ResponseRange:
    """Responses as shares ``x`` of their range, which every strength of a warp starts from."""

    def __init__(self, y: Array) -> None:
        self.low, self.span = y.min(), np.ptp(y)
        self.x = x = (y - self.low) / self.span
        # The slope at an extreme can grow without bound, and ties there would reward that.
        # So it is taken halfway to the next value, as for rounded data.
        self.inner = np.clip(x, x[x > 0].min() / 2, (1 + x[x < 1].max()) / 2)


class ResponseWarp:
    """A shifted logarithm of the responses, for those that are skewed to either side.

    It is scaled so that the geometric mean of its slope over them is 1. Likelihoods at
    different strengths then compare with no Jacobian, and units and offsets do not matter.
    """

    def __init__(self, y: ResponseRange, strength: float) -> None:
        self.y, self.low, self.span = y, y.low, y.span
        self.warp = warp = LogWarp(strength)
        warped, n = warp.inside(y.x), len(y.x)
        self.centre = warped.sum() / n
        # The slope at x is gain / t · exp(-t w(x)).
        mean_log = warp.strength * warp.inside(y.inner).sum() / n
        self.scale = self.span * warp.strength / warp.gain * np.exp(mean_log)
        self.responses = self.scale * (warped - self.centre)

    def inverse(self, z: Array, noise: float) -> tuple[Array, Array]:
        """Return the mean response where the warped one is ``z`` plus noise, and its slope in z."""
        x = self.warp.inverse(z / self.scale + self._offset(noise))
        return self.low + self.span * x, self.span / self.scale / self.warp.slope(x)

    def forward(self, y: float, noise: float) -> tuple[Array, Array]:
        """Return the z that :meth:`inverse` maps to ``y``, and the slope that it has there."""
        x = np.asarray((y - self.low) / self.span)
        z = self.scale * (self.warp(x) - self._offset(noise))
        return z, self.span / self.scale / self.warp.slope(x)

    def _offset(self, noise: float) -> float:
        # The inverse is an exponential, and E exp(t w) = exp(t (mean + t variance / 2)).
        shift = float(self.warp.strength) * noise / self.scale**2 / 2
        return self.centre + min(max(shift, -0.25), 0.25)

    def sensitivity(self) -> Array:
        """Return the derivative of ``responses`` in the strength, up to a constant."""
        t, gain, x = self.warp.strength, self.warp.gain, self.y.inner
        log_slope_change = (1 + gain) * (1 / gain - (x / (1 + gain * x)).sum() / len(x)) - 1 / t
        return self.scale * self.warp.sensitivity(self.y.x) - log_slope_change * self.responses
