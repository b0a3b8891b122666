"""The geometry of a quadratic in coded units (Box and Wilson 1951; Hoerl 1959)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import null_space
from scipy.optimize import brentq

from skdoe.utils.typing import Array


@dataclass(frozen=True)
class CanonicalForm:
    """``y = response + Σ eigenvalue · w²``, with w along ``axes`` from ``point``, in coded units.

    Attributes
    ----------
    point : Series
        The stationary point, in the user's units. On a ridge, the one nearest to the centre.
    response : float
    eigenvalues : ndarray of shape (k,)
        In decreasing order. k is the number of factors, less one for a mixture.
    axes : DataFrame of shape (d, k)
        One column per eigenvalue.
    kind : {"maximum", "minimum", "saddle", "ridge"}
    inside : bool
        Whether the point lies in the box of the runs. If not, it is an extrapolation.
    """

    point: pd.Series
    response: float
    eigenvalues: Array
    axes: pd.DataFrame
    kind: str
    inside: bool


def plane_of(points: Array, units: Array, may_be_mixture: bool) -> tuple[Array, Array]:
    """Return the plane that coded ``points`` span: its point nearest to 0, and orthonormal rows."""
    mean = points.mean(axis=0)
    _, spreads, steps = np.linalg.svd(points - mean, full_matrices=False)
    weights, sizes = steps[-1] / units, np.abs(steps[-1])
    is_share = np.abs(weights / weights[sizes.argmax()] - 1) < 0.5
    is_sum = is_share.sum() > 1 and (sizes[~is_share] < 0.05).all()
    if may_be_mixture and is_sum and 1e-10 < spreads[-1] / spreads[0] < 0.1:
        # Shares that were typed as 0.33 have a fixed sum only roughly.
        steps = null_space([units * is_share]).T
    else:
        steps = steps[spreads > 1e-10 * spreads[0]]
    if len(steps) == len(mean):
        return 0 * mean, np.eye(len(mean))
    return mean - steps @ mean @ steps, steps


class Quadratic:
    """``y = y0 + slope·z + z' B z``, read off a function that is no more than that.

    z is measured from ``origin``, in the plane of the orthonormal rows ``steps``.
    """

    def __init__(self, function: Callable[[Array], Array], origin: Array, steps: Array) -> None:
        self.origin, (k, d) = origin, steps.shape
        centre = function(origin[None])[0]
        ahead, behind = function(origin + steps), function(origin - steps)
        both = function(origin + (steps[:, None] + steps).reshape(-1, d)).reshape(k, k)
        self.slope = (ahead - behind) / 2 @ steps
        eigenvalues, axes = np.linalg.eigh((both - ahead - ahead[:, None] + centre) / 2)
        self.eigenvalues, self.axes = eigenvalues[::-1], steps.T @ axes[:, ::-1]
        size = max(np.abs(self.slope).max(), np.abs(eigenvalues).max())
        self.rounding = 1e-10 * size + 1e-14 * abs(centre)

    def stationary(self) -> tuple[Array, str]:
        """Return the point where the slope vanishes, and its kind."""
        flat, along = np.abs(self.eigenvalues) <= self.rounding, self.slope @ self.axes
        if (np.abs(along[flat]) > self.rounding).any():
            raise ValueError(
                "The surface has no stationary point: it keeps rising in some direction. "
                "Follow steepest_ascent, or fit with degree=2."
            )
        point = self.origin - self.axes[:, ~flat] @ (along[~flat] / (2 * self.eigenvalues[~flat]))
        kinds = {(1,): "minimum", (-1,): "maximum", (-1, 1): "saddle"}
        return point, "ridge" if flat.any() else kinds[tuple(np.unique(np.sign(self.eigenvalues)))]

    def highest(self, radius: float) -> Array:
        """Return the highest point at distance ``radius``: z = (μI - B)⁻¹ slope / 2, μ > λ_max."""
        along, gaps = self.slope @ self.axes / 2, self.eigenvalues[0] - self.eigenvalues
        if max(np.abs(along).max(), np.abs(self.eigenvalues).max()) <= self.rounding:
            raise ValueError("The fitted surface is flat, so no direction is steepest.")
        if radius == 0:
            return self.origin
        least = self.rounding / max(radius, 1)
        point = along / (gaps + least)
        if point @ point <= radius**2:  # no slope along the top axis: make up the distance there
            point[0] = np.copysign(np.sqrt(radius**2 - point[1:] @ point[1:]), point[0])
            return self.origin + self.axes @ point
        log_shift = brentq(
            lambda shift: np.linalg.norm(along / (gaps + np.exp(shift))) - radius,
            np.log(least),
            np.log(2 * np.linalg.norm(along) / radius),
        )
        return self.origin + self.axes @ (along / (gaps + np.exp(log_shift)))
