"""The cooling schedule that drives the loop of :mod:`skdoe.sampling.swaps`."""

import math
from typing import Any, NamedTuple

import numpy as np

from skdoe.sampling.swaps import FAR, survey, sweep
from skdoe.space import Space
from skdoe.utils.typing import Array

#: Lengths of runs are counted in units of work, of roughly a nanosecond, and never by the clock.
MAX_WORK = 6e9
_N_STAGES = 28


class Cooling(NamedTuple):
    """Each pair gives the first and the last value of a geometric ramp."""

    #: In units of a point's mean energy; for the discrepancy, of a move's mean effect.
    temperature: tuple[float, float]
    #: The longest move, as a share of the range; for maximin, of a neighbour's gap in one factor.
    width: tuple[float, float]
    #: How far the spheres exceed the mean squared distance to a neighbour, as a share, times d.
    excess: tuple[float, float] = (1, 1)
    #: The same over the best least distance, in the final stages.
    final_excess: float = 0.1
    final_share: float = 0.15
    #: Whether points move in proportion to their energy.
    is_focused: bool = False


_FROM_SCRATCH = {
    "maximin": Cooling((0.3, 0.06), (0.5, 0.04), (3, 0.15)),
    "free": Cooling((0.4, 0.2), (1, 0.01), (0.7, 0.02), 0.01),
    "maxpro": Cooling((0.2, 0.02), (0.15, 0.08)),
    "discrepancy": Cooling((0.4, 0.015), (0.1, 0.03)),
}
_FROM_GOOD_START = {
    "maximin": Cooling((0.05, 0.02), (1, 0.1), (3, 0.3), 0.4, is_focused=True),
    "free": Cooling((0.1, 0.01), (0.03, 0.001), final_excess=0.002, final_share=1),
    "maxpro": Cooling((1e-3, 1e-4), (0.1, 0.02), is_focused=True),
    "discrepancy": Cooling((0.07, 0.01), (0.05, 0.005)),
}


def is_stored(n: int, d: int) -> bool:
    """Return whether keeping all pairs' terms beats recomputing two rows at each move."""
    return n <= min(max(512, 100 * d), 4096)


def move_cost(n: int, n_fixed: int, d: int) -> float:
    """Return the work of one move, among ``n`` points that move and ``n_fixed`` others."""
    return 45 + (n + n_fixed) * (0.65 if is_stored(n, d) else 0.6 + 0.1 * d)


def anneal(
    space: Space,
    start: Array,
    n: int,
    existing: Array,
    criterion: str,
    n_moves: float,
    rng: np.random.Generator,
    *,
    is_good_start: bool = False,
) -> tuple[Array, float]:
    """Rearrange each column of the unit points ``start``, and return the first ``n`` rows.

    The other rows hold spare levels. The criterion ``"free"`` is maximin with one such row,
    and coordinates that move anywhere. For both, the least squared distance is returned too.
    """
    n_levels, d = start.shape
    is_maximin, is_free = criterion in {"maximin", "free"}, criterion == "free"
    schedule = (_FROM_GOOD_START if is_good_start else _FROM_SCRATCH)[criterion]
    X, blank, floors, own = _lay_out(space, start, n, existing, criterion)
    terms = np.zeros((n_levels if is_stored(n_levels, d) else 2, len(blank)), X.dtype)
    terms += FAR * is_maximin  # the rows of ghosts stay so
    order = np.argsort(start.T, axis=1, kind="stable").astype(np.uint32, order="C")
    levels = np.take_along_axis(start.T, order, axis=1)
    bounds = space.unit_bounds - 0.5 if is_free else None
    if is_free:
        order[:] = np.arange(n_levels)
    ranks = np.argsort(order, axis=1)
    # A swap must reach past the points that share a level, and to any level of a categorical.
    least_widths = 1.5 * n_levels / (1 + (np.diff(levels) > 0).sum(axis=1)) * (not is_free)
    least_widths[space.is_categorical] = n_levels

    # Long runs take more stages, which also bounds the memory of their random numbers.
    n_stages = max(_N_STAGES, int(n_moves / max(5 * n * d, 30_000)))
    thresholds = rng.standard_exponential(max(1, int(n_moves / n_stages)))
    bits = rng.integers(-(2**63), 2**63, len(thresholds))
    found, movers = np.empty((2, n)), np.arange(n, dtype=np.uint32)
    nearest, energy = found
    target: Any = np.float32(0) if is_maximin else None
    survey(X, blank, terms, found, target, floors)
    least, spacing = float(nearest.min()), float(nearest.mean())
    best, best_least, best_score, effect = start, -1.0, -1.0, 0.0
    first, last = np.transpose(schedule[:3])
    ramps = first * (last / first) ** (np.arange(n_stages + 1)[:, None] / n_stages)
    for stage, (temperature, width, excess) in enumerate(ramps.tolist()):
        if is_maximin:
            base = spacing
            if stage >= n_stages * (1 - schedule.final_share):
                base, excess = max(best_least, least), schedule.final_excess
            target = np.float32(base + excess * spacing / d)
            width *= math.sqrt(spacing / d)
        survey(X, blank, terms, found, target, floors)
        least, (spacing, mean_energy) = float(nearest.min()), (found.sum(axis=1) / n).tolist()
        # The mean breaks ties, as where discrete factors or fixed points pin the least distance.
        if not is_maximin or least + 1e-3 * spacing > best_score:
            best_least, best_score = least, least + 1e-3 * spacing
            best = X[:, :n].T + 0.5 if is_free else ranks[:, :n].copy()
        if stage == n_stages:
            break
        if schedule.is_focused:
            shares = np.cumsum(energy)
            marks = (np.arange(4 * n) + 0.5) / (4 * n) * shares[-1]
            movers = np.searchsorted(shares[:-1], marks).astype(np.uint32)
        temperature *= effect if criterion == "discrepancy" else mean_energy
        widths = least_widths + width * (1 if is_free else n_levels)
        bits = bits * 6364136223846793005 + 1  # Knuth's generator, one stream per move
        layout, moves = (X, blank, terms, order, ranks), (movers, widths, bounds, bits)
        effect = sweep(*layout, *moves, temperature * thresholds, target, floors, own)
    if is_free:
        return np.clip(best.astype(np.float64), *space.unit_bounds.T), best_least
    return np.take_along_axis(levels, best, axis=1).T, best_least


def _lay_out(
    space: Space, start: Array, n: int, existing: Array, criterion: str
) -> tuple[Array, Array, Array | None, Array | None]:
    """Return ``X``, ``blank``, ``floors`` and ``own``, as the compiled loop reads them."""
    points = np.vstack([start, existing]) - 0.5
    n_values = np.array([factor.n_levels for factor in space.factors], dtype=np.float64)
    if criterion != "discrepancy":
        points *= np.where(space.is_categorical, n_values, 1)
    # Whole vectors spare the loop a scalar tail; rows of 2^k bytes would collide in the cache.
    n_vectors = -(-len(points) // 16)
    size = 16 * (n_vectors + (n_vectors % 8 == 0))
    X = np.zeros((len(space), size), np.float64 if criterion == "maxpro" else np.float32)
    X[:, : len(points)] = points.T
    counts = np.zeros(size, dtype=bool)
    counts[:n] = counts[len(start) : len(points)] = True
    if criterion == "maxpro":
        return X, counts.astype(X.dtype), n_values**-2 + (0.01 / len(points)) ** 2, None
    if criterion == "discrepancy":
        # n² CD² / 2 is a constant, plus the pairs' terms, plus these, on the terms' scale.
        z = np.abs(X).astype(np.float64)
        with_itself = ((1 + z) * (12 / 13)).prod(axis=0) / 2
        with_cube = -counts.sum() * ((2 + z - z * z) * (6 / 13)).prod(axis=0)
        return X, counts.astype(X.dtype), None, counts * np.array([with_itself, with_cube])
    return X, np.where(counts, 0, FAR).astype(X.dtype), None, None
