"""The farthest-point choice from a pool."""

import numpy as np
from scipy.spatial.distance import cdist

from skdoe.utils.jit import compiled
from skdoe.utils.typing import Array

_BLOCK = 64


def farthest_points(pool: Array, n: int, fixed: Array) -> Array:
    """Return ``n`` positions in ``pool``, each the farthest from ``fixed`` and those before.

    The least distance is at least half the best possible (Gonzalez 1985).
    """
    pool, chosen = np.ascontiguousarray(pool), np.empty(n, dtype=np.intp)
    bounds, seen = np.full(len(pool), np.inf), np.zeros(len(pool), dtype=np.intp)
    first = int(len(fixed) == 0)
    if first:  # begin at the edge
        chosen[0] = cdist(pool.mean(axis=0, keepdims=True), pool).argmax()
        fixed, bounds[chosen[0]] = pool[chosen[:1]], -1
    centres = np.ascontiguousarray(np.vstack([fixed, pool[: n - first]]))
    block_bounds = np.full(-(-len(pool) // _BLOCK), np.inf)
    _extend_farthest(pool, centres, bounds, block_bounds, seen, chosen[first:])
    return chosen


@compiled
def _extend_farthest(
    pool: Array, centres: Array, bounds: Array, block_bounds: Array, seen: Array, chosen: Array
) -> None:
    """Lazily: a row meets the centres that it has not seen only while it might be the farthest."""
    for step in range(len(chosen)):
        best, farthest, n_centres = -1.0, 0, len(centres) - len(chosen) + step
        for block in range(len(block_bounds)):
            if block_bounds[block] <= best:
                continue
            block_bounds[block], stop = -1.0, _BLOCK * (block + 1)
            for i in range(_BLOCK * block, stop if stop < len(pool) else len(pool)):
                while bounds[i] > best and seen[i] < n_centres:
                    distance = 0.0
                    for k in range(pool.shape[1]):
                        distance += (pool[i, k] - centres[seen[i], k]) ** 2
                    if distance < bounds[i]:
                        bounds[i] = distance
                    seen[i] += 1
                if bounds[i] > block_bounds[block]:
                    block_bounds[block] = bounds[i]
                if bounds[i] > best:
                    best, farthest = bounds[i], i
        chosen[step], bounds[farthest] = farthest, -1.0
        for k in range(pool.shape[1]):
            centres[n_centres, k] = pool[farthest, k]
