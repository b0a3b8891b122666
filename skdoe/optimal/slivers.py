"""Narrow parts of a range: those where a response is steep, and those where it is rounding."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skdoe.space import Space
from skdoe.utils.typing import Array, Rows

_LADDER = np.geomspace(1e-2, 1e-15, 40)  # a fast process acts in a sliver of a long range
_FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1])


def scan(space: Space, predict: Callable[[Rows], Array], origin: Array) -> tuple[Array, Array]:
    """Follow the response along each factor, through the unit point ``origin``.

    Of several factors, each is scanned closely only near its low end.

    Returns
    -------
    steep : ndarray of shape (n, d)
        Points on any peak or step that a grid would straddle.
    floors : ndarray of shape (d,)
        Between its low end and this, a factor gives only rounding errors.
    """
    shares = np.append(np.linspace(0, 1, 4097 if len(space) == 1 else 9), _LADDER)
    found, floors = [np.empty((0, len(space)))], np.zeros(len(space))
    for j in np.flatnonzero(~space.is_categorical).tolist():
        line = partial(_line, space, origin, j)
        steep = _steep_along(space, predict, line(shares))
        if len(steep) and not space.is_discrete[j] and (floor := _floor(space, predict, line)):
            floors[j] = line(np.array([floor]))[0, j]
            steep = _steep_along(space, predict, line(shares[shares >= floor]))
        found.append(steep)
    return np.vstack(found), floors


def is_rounding(space: Space, floors: Array, rows: Rows) -> Array:
    """Return which rows lie between a low end and its floor."""
    U = space.to_unit(rows)
    return np.asarray(((space.unit_bounds[:, 0] < U) & (0.999 * floors > U)).any(axis=1))


def slopes_above(
    space: Space, floors: Array, jacobian: Callable[[Rows], Array], rows: Rows
) -> Array:
    """Return ``jacobian(rows)``, with no information in the rows that are rounding."""
    return np.where(is_rounding(space, floors, rows)[:, None], 0.0, jacobian(rows))


def _line(space: Space, origin: Array, j: int, shares: Array) -> Array:
    (low, high), U = space.unit_bounds[j], np.tile(origin, (len(shares), 1))
    U[:, j] = low + (high - low) * shares
    return space.snap(U)


def _floor(space: Space, predict: Callable[[Rows], Array], line: Callable[[Array], Array]) -> float:
    """Return the share of a range below which a formula cancels, as (1 - exp(-x)) / x does.

    Such noise sets in faintly, and grows towards the end.
    """
    U = line(np.outer(_LADDER, 1 + 1e-3 * np.arange(5)).ravel())
    y, is_feasible = np.full(len(U), np.nan), space.feasible(U)
    if is_feasible.any():
        y[is_feasible] = predict(space.from_unit(U[is_feasible]))
    with np.errstate(all="ignore"):
        sizes = np.fmax.accumulate(np.abs(y[::5]))
        noise = np.nan_to_num(np.abs(y.reshape(-1, 5) @ _FOURTH_DIFFERENCE) / sizes)
    onset = int(np.argmax(noise > 1e-9))
    return float(_LADDER[onset]) if noise[onset] < 1e-6 and noise.max() > 1e-5 else 0.0


def _steep_along(space: Space, predict: Callable[[Rows], Array], U: Array) -> Array:
    U = np.unique(U[space.feasible(U)], axis=0)
    for _ in range(12):
        y = predict(space.from_unit(U)) if len(U) else np.empty(0)
        U, y = U[np.isfinite(y)], y[np.isfinite(y)]
        if len(U) < 2 or np.ptp(y) <= 1e-12 * np.abs(y).max():
            return U[:0]
        jumps, gaps = np.abs(np.diff(y)) / np.ptp(y), np.diff(U, axis=0)
        steep = U[1:][jumps > np.maximum(20 * gaps.sum(axis=1), 1e-6)]
        middles = space.snap(U[1:] - gaps / 2)[jumps > 0.03]
        finer = np.unique(np.vstack([U, middles[space.feasible(middles)]]), axis=0)
        if not (len(steep) and len(U) < len(finer) < 2**13):
            break
        U = finer
    steep = steep[:: len(steep) * len(space) // 128 + 1]
    tops = space.snap((steep[1:] + steep[:-1]) / 2)  # a peak is flat between its two flanks
    return np.vstack([steep, tops[space.feasible(tops)]])
