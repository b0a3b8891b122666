"""Subsets of a pool that are well spread, or nearly Latin."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from skdoe.sampling.farthest import farthest_points
from skdoe.sampling.neighbours import spacings
from skdoe.space import Space
from skdoe.utils.typing import Array

_WORK = 3e8  # coordinates read by the exchanges of one search


def maximin_subset(
    pool: Array, n: int, fixed: Array, effort: float, rng: np.random.Generator
) -> Array:
    """Return ``n`` positions in ``pool`` whose points are far from each other and from ``fixed``.

    The farthest-point choice is refined by exchanges, if those are affordable.
    """
    best = chosen = farthest_points(pool, n, fixed)
    n_rounds = int(effort * min(_WORK / (4 * (n + len(fixed)) * (pool.size + 10_000)), 24))
    if n_rounds == 0 or n == 1:
        return best
    points, best_least = np.vstack([pool, fixed]), spacings(pool[best], fixed).min()
    target = 0.0

    def overlaps(i: int) -> Array:
        return np.maximum(1 - cdist(points[[i]], pool, "sqeuclidean")[0] / target, 0) ** 2

    for excess in np.geomspace(0.1, 2, 6)[np.arange(n_rounds)[::-1] % 6]:
        # Spheres a little too large push each other apart; noise shakes them out of a jam.
        target = max(best_least**2, 1e-30) * (1 + excess / np.sqrt(pool.shape[1]))
        noise = 0.01 * excess**2 * rng.random(len(pool))
        chosen = _exchange(overlaps, noise, chosen, len(fixed), 2, rng)
        if (least := spacings(pool[chosen], fixed).min()) > best_least:
            best, best_least = chosen, least
    return best


def latin_subset(
    space: Space,
    pool: Array,
    n: int,
    existing: Array,
    criterion: str | None,
    rng: np.random.Generator,
) -> Array:
    """Return ``n`` positions in a pool of unit points that share few of its marginal strata.

    The strata of a factor hold equal shares of the pool (Minasny and McBratney 2006). Among
    equally Latin subsets, the criterion decides.
    """
    kept = rng.permutation(len(pool))[: max(2 * n, 20_000)]
    pool, total, d = pool[kept], n + len(existing), len(space)
    n_sweeps = int(min(_WORK / (total * pool.size), 6))
    if n_sweeps == 0:
        return kept[stratified_subset(space.embed(pool), n, rng)]
    points = np.vstack([pool, existing])
    columns = zip(np.sort(pool.T), points.T, strict=True)
    ends = np.array(
        [[np.searchsorted(x, u, side) for side in ("left", "right")] for x, u in columns]
    )
    strata = np.minimum(ends.mean(axis=1) / len(pool) * total, total - 1).astype(np.int32)
    # A level that covers q strata has room for q points, so a clash on it counts 1 / q.
    weights = 1 / np.maximum(np.ptp(ends, axis=1) / len(pool) * total, 1).astype(np.float32)
    # Closeness along the axes is what both the discrepancy and the projections penalise.
    embedded, metric = space.embed(points), "euclidean" if criterion == "maximin" else "cityblock"
    if criterion is not None:
        probes = cdist(embedded[:50], embedded[: len(pool)], metric)
        reach = max(np.median(np.quantile(probes, min(2 / total, 1), axis=1)), 1e-30)

    def clashes(i: int) -> Array:
        energy = weights[:, i] @ (strata[:, : len(pool)] == strata[:, [i]])
        if criterion is None:
            return energy
        distances = cdist(embedded[[i]], embedded[: len(pool)], metric)[0]
        return energy + 4 * d * np.maximum(1 - distances / reach, 0) ** 2

    noise = 0.01 * rng.random(len(pool))
    return kept[_exchange(clashes, noise, np.arange(n), len(existing), n_sweeps, rng)]


def stratified_subset(pool: Array, n: int, rng: np.random.Generator) -> Array:
    """Return one random position from each of ``n`` compact cells of equally many rows."""
    order, bounds = rng.permutation(len(pool)), np.array([0, n])
    while len(bounds) <= n:
        # Sort every cell along its widest axis; its halves are the next cells.
        starts = bounds * len(pool) // n
        points, cells = pool[order], np.repeat(np.arange(len(bounds) - 1), np.diff(starts))
        spans = np.maximum.reduceat(points, starts[:-1]) - np.minimum.reduceat(points, starts[:-1])
        keys = points[np.arange(len(pool)), spans.argmax(axis=1)[cells]]
        order = order[np.lexsort([keys, cells])]
        bounds = np.union1d(bounds, (bounds[:-1] + bounds[1:]) // 2)
    starts = bounds * len(pool) // n
    return rng.permutation(order[rng.integers(starts[:-1], starts[1:])])


def _exchange(
    pair_energy: Callable[[int], Array],
    own_energy: Array,
    chosen: Array,
    n_fixed: int,
    n_sweeps: int,
    rng: np.random.Generator,
) -> Array:
    """Replace each chosen row in turn by the row of least energy among the rest.

    ``pair_energy(i)`` is that of point i with every row; the fixed points follow the pool's.
    """
    chosen, field = chosen.copy(), own_energy.copy()
    for i in [*chosen, *range(len(field), len(field) + n_fixed)]:
        field += pair_energy(i)
    barred = np.zeros(len(field))
    barred[chosen] = np.inf
    for _ in range(n_sweeps):
        before = chosen.copy()
        for slot in rng.permutation(len(chosen)):
            rest = field - pair_energy(chosen[slot])
            barred[chosen[slot]] = 0
            best = int((rest + barred).argmin())
            barred[best] = np.inf
            if best != chosen[slot]:
                chosen[slot], field = best, rest + pair_energy(best)
        if (chosen == before).all():
            break
    return chosen
