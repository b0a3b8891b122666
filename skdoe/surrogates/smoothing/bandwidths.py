"""A local smoother with its bandwidths fixed, and their choice by leave-one-out."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from skdoe.kernels.smoothing import Leaves, arrange, smooth
from skdoe.surrogates.descent import descend
from skdoe.surrogates.widths import crowding
from skdoe.utils.typing import Array

#: A ridge that only keeps a local plane defined where the runs do not determine one.
LEAST_RIDGE = 1e-14

_COLD_ROWS = 600  # larger data are first searched on an eighth of their rows
_LEFT_OUT_PAIRS = 4e7  # one pass leaves out so many rows that they meet at most this many others
_LEAST_RATE = 1e-3
_FAR = 1e8  # farther away, squared distances no longer tell the runs apart
# Each input pays a cost · log(1 + use) for its resolution and for its slope, in units of log
# likelihood. Otherwise inputs that do nothing would serve to fit the noise.
_COSTS = np.array([0.4, 0.2])


@dataclass(frozen=True)
class Smoother:
    """Local regression of ``y`` (n,) on encoded rows ``U`` (n, n_columns).

    Attributes
    ----------
    copies : ndarray of shape (n,)
        Rows of one label are left out together.
    groups : ndarray of shape (n_columns,)
        The input of each column.
    power, degree : int
        As in :mod:`skdoe.kernels.smoothing`, and 0 or 1.
    rates : ndarray of shape (n_inputs,)
    ridge : float
        On the slopes per bandwidth, so an input with a very wide one has no slope.
    """

    U: Array
    y: Array
    copies: Array
    groups: Array
    power: int
    degree: int
    rates: Array
    ridge: float = LEAST_RIDGE

    @cached_property
    def leaves(self) -> Leaves:
        """The rows, arranged for the search of neighbours."""
        return arrange(self.U, self.y, self.copies, self.rates[self.groups])

    def __getstate__(self) -> dict[str, Any]:
        # Loaded as read-only arrays, the leaves would have the loops compiled again.
        return {name: value for name, value in vars(self).items() if name != "leaves"}

    def at(self, points: Array) -> tuple[Array, Array]:
        """Return the fit at ``points``, and its variance as a multiple of the noise's."""
        out = self._smooth(self.leaves, np.clip(points, -_FAR, _FAR), np.full(len(points), -1), 3)
        return out[:, 0], _spread(out)

    def leave_out(self, leaves: Leaves, slopes: bool = False) -> tuple[Array, Array, Array]:
        """Return the misses at left-out rows, the derivatives of their fits, and their variances.

        Of many rows a sample is left out, and weighted so that mean squares stand for all rows.
        Variances are multiples of the noise's.
        """
        runs, y, copies = leaves[:3]
        size = max(int(_LEFT_OUT_PAIRS / len(y) / (1 + 3 * self.degree)), 2000)
        rows, weights = _sample(leaves, size)
        width = 3 + slopes * (1 + self.degree) * len(self.groups)
        out, roots = self._smooth(leaves, runs.T[rows], copies[rows], width), np.sqrt(weights)
        variances = weights * (1 + np.minimum(_spread(out), 1))
        return roots * (y[rows] - out[:, 0]), roots[:, None] * out[:, 3:], variances

    def _smooth(self, leaves: Leaves, points: Array, left_out: Array, width: int) -> Array:
        out, rates = np.empty((len(points), width)), self.rates[self.groups]
        ridges = self.ridge / np.maximum(rates, _LEAST_RATE) ** 2 if self.degree else rates[:0]
        smooth(leaves, np.array(points, order="C"), left_out, rates, self.power, ridges, out)
        return out

    def first(self, n: int) -> Self:
        """Return the smoother of the first ``n`` rows."""
        return replace(self, U=self.U[:n], y=self.y[:n], copies=self.copies[:n])


def _sample(leaves: Leaves, size: int) -> tuple[Array, Array]:
    """Return up to ``size`` rows, and weights of mean 1 that undo their unequal chances.

    A few isolated rows can hold most of the error, so it favours those far from their leaf's mean.
    """
    runs, starts = leaves[0], leaves[3]
    if (n := runs.shape[1]) <= size:
        return np.arange(n), np.ones(n)
    counts = np.diff(starts)
    means = np.repeat(np.add.reduceat(runs, starts[:-1], axis=1) / counts, counts, axis=1)
    isolation = ((runs - means) ** 2).sum(axis=0) + 1e-300
    chances = np.minimum(size / 2 * (1 / n + isolation / isolation.sum()), 1)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return rows, 1 / chances[rows] / np.mean(1 / chances[rows])


def _spread(out: Array) -> Array:
    """log(1 + 1 / Σ w) is 1 / Σ w among many runs, and r² / 2 far from all."""
    sparsity = np.logaddexp(0, out[:, 1])
    return np.maximum(sparsity + sparsity**2, out[:, 2])


class Trial:
    """The penalised leave-one-out error at ``theta``: the log rates, then the log ridge."""

    def __init__(self, base: Smoother, theta: Array, slopes: bool = True) -> None:
        rates, ridge = np.exp(theta[:-1]), float(np.exp(theta[-1]))
        self.theta, self.smoother = theta, replace(base, rates=rates, ridge=ridge)
        self._misses, self._slopes, _ = self.smoother.leave_out(base.leaves, slopes)
        self._error = float(np.mean(self._misses**2)) + 1e-20
        self._uses = np.outer([0.5 * _window(base) ** 2, base.degree / ridge], rates**2)
        cost = _COSTS @ np.log1p(self._uses).sum(axis=1)
        self.loss = float(0.5 * len(self._misses) * np.log(self._error) + cost)

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        """The exact gradient, and Gauss and Newton's Hessian."""
        d, groups = len(self.theta) - 1, self.smoother.groups
        # The derivatives by theta of the logs of: the rates, each slope's ridge, the uses.
        of_rates = np.eye(d, d + 1)
        of_ridges = np.eye(d + 1)[d] - 2 * of_rates
        of_uses = np.vstack([2 * of_rates, -of_ridges])
        chain = np.vstack([of_rates[groups], of_ridges[groups]][: 1 + self.smoother.degree])
        slopes, shares = self._slopes @ chain, (self._uses / (1 + self._uses)).ravel()
        pulls = np.repeat(_COSTS, d) * shares
        gradient = pulls @ of_uses - self._misses @ slopes / self._error
        hessian = slopes.T @ slopes / self._error + of_uses.T * (pulls * (1 - shares)) @ of_uses
        return gradient, hessian


def _window(smoother: Smoother) -> float:
    """Return the bandwidth at which the kernel has a standard deviation of 1 along each input."""
    return float(np.sqrt(len(smoother.rates) + 2 + 2 * smoother.power)) if smoother.power else 1.0


def rule_of_thumb(smoother: Smoother) -> Array:
    """Return Scott's rates, for rows that fill the unit cube."""
    n, d = len(smoother.y), len(smoother.rates)
    return np.full(d, np.sqrt(12) * n ** (1 / (4 + d)) / _window(smoother))


def tuned(smoother: Smoother) -> Smoother:
    """Return the smoother with the rates and ridge of least leave-one-out error.

    Its rows must be in random order.
    """
    n, d = len(smoother.y), len(smoother.rates)
    finest = np.log(n) / min(d, 2)  # the log rate that resolves the spacing of the rows
    if n > _COLD_ROWS:
        size = max(n // 8, _COLD_ROWS // 2)
        coarse = tuned(smoother.first(size))
        rates, ridge = coarse.rates, coarse.ridge
        shifts = np.log(n / size) / (4 + d) * np.array([0.0, 1.0, 2.0, 4.0])
        # What looked like noise may now be signal on a shorter scale.
        shifts = np.append(shifts, np.arange(2.0, finest - np.log(rates.max())))
    else:
        rates, ridge = rule_of_thumb(smoother), 0.1
        shifts = np.arange(-1.4, 1.5 + max(finest - np.log(rates[0]), -1.0), 0.7)
    logs = np.log(rates) + shifts[:, None]
    if (crowded := crowding(smoother.U[:5000], smoother.groups)).any():
        logs = np.vstack([logs, logs + crowded])
    base = replace(smoother, rates=rates)
    bounds = np.log([[_LEAST_RATE] * d + [LEAST_RIDGE], [1e7] * d + [100.0]])
    starts = [np.clip(np.append(own, np.log(ridge)), *bounds) for own in logs]
    start = min(starts, key=lambda theta: Trial(base, theta, slopes=False).loss)
    evaluate, strides = partial(Trial, base), np.append(np.full(d, 0.7), 3.0)
    tolerance = 0.03 * max(1.0, n / _COLD_ROWS) ** 0.5
    return descend(evaluate, evaluate(start), bounds, strides, tolerance, 40).smoother
