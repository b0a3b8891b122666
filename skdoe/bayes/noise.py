"""The noise of a Bayesian regression, and the priors of its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import betaln

from skdoe.bayes.priors import Priors
from skdoe.utils.checks import check_positive, is_auto
from skdoe.utils.encoding import response_scale
from skdoe.utils.typing import Array

#: The names under which the level of the noise may have a prior, and the power that gives s².
LEVELS = {"noise_std": 2, "noise_variance": 1, "noise_precision": -1}


@dataclass(frozen=True)
class Noise:
    """Normal or Student noise whose squared scale is a row's own variance plus s².

    The parameters of the noise, if it has any, are the last: ``noise_dof``, then the level.
    """

    level: str | None
    known: float
    dof: float | None
    has_free_dof: bool

    def squared_scale(self, theta: Array) -> Array:
        """Return s², of shape (m, 1)."""
        if self.level is None:
            return np.full((len(theta), 1), self.known)
        return theta[:, -1:] ** float(LEVELS[self.level])

    def degrees(self, theta: Array) -> Array | None:
        """Return the degrees of freedom, of shape (m, 1), or None for normal noise."""
        if self.has_free_dof:
            return theta[:, [-2 if self.level else -1]]
        return None if self.dof is None else np.full((len(theta), 1), self.dof)

    def log_density(self, residuals: Array, theta: Array, y_var: Array | float) -> Array:
        """Return the log density of each residual, of shape (m, n)."""
        variance, dof = self.squared_scale(theta) + y_var, self.degrees(theta)
        squared = residuals**2 / variance
        if dof is None:
            return -0.5 * (squared + np.log(2 * np.pi * variance))
        height = -betaln(dof / 2, 0.5) - 0.5 * np.log(dof * variance)
        return height - (dof + 1) / 2 * np.log1p(squared / dof)


def read_noise(
    priors: Mapping[str, Any], noise: Any, dof: Any, X: Array, y: Array, y_var: Array | float
) -> tuple[Noise, dict[str, Any]]:
    """Return the model of the noise, and the priors of its parameters."""
    levels = [name for name in LEVELS if name in priors]
    if len(levels) + (not is_auto(noise)) > 1 or ("noise_dof" in priors and dof is not None):
        raise ValueError(
            f"The noise is given twice. Give a known noise or one prior among {list(LEVELS)}, "
            "and noise_dof either as a number or as a prior."
        )
    if hasattr(noise, "support") or hasattr(dof, "support"):
        raise TypeError(
            "noise and noise_dof take numbers. A law goes in priors, under the name 'noise_dof' "
            f"or one of {list(LEVELS)}."
        )
    laws = {name: priors[name] for name in ["noise_dof", *levels] if name in priors}
    if laws and (negative := Priors(laws).limits[0] <= 0).any():
        raise ValueError(f"The prior of {list(laws)[negative.argmax()]!r} must be positive.")
    if is_auto(noise) and not levels:
        levels, laws["noise_std"] = ["noise_std"], _default_prior(X, y)
    may_vanish = bool(np.all(y_var > 0))
    known = 0.0
    if not is_auto(noise):
        known = check_positive("noise, unless it is 'auto',", noise, allow_zero=may_vanish)
    dof = None if dof is None else check_positive("noise_dof", dof)
    return Noise(levels[0] if levels else None, known, dof, "noise_dof" in laws), laws


def _default_prior(X: Array, y: Array) -> Any:
    """Return a law for the noise's deviation. Each further decade makes exact data harder."""
    origin, unit = response_scale(y) if np.ptp(y) else (y[0], abs(y[0]) or 1.0)
    # A steep trend, as of the times in an ephemeris, says nothing of the noise.
    centred = X - X.mean(axis=0)
    terms = centred / (np.abs(centred).max(axis=0) + 1e-300)
    scatter = np.std(y - origin - terms @ np.linalg.lstsq(terms, y - origin)[0])
    is_rounding = scatter < 5e-8 * unit
    return stats.loguniform(min(1e-6 * unit, np.inf if is_rounding else scatter / 100), 100 * unit)
