"""Latin hypercubes on the unit cube: plain or optimised, extended, and under constraints."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from skdoe.sampling.annealing import MAX_WORK, anneal, move_cost
from skdoe.sampling.periodic import periodic_ranks
from skdoe.sampling.pools import candidates, occurrence
from skdoe.sampling.subsets import latin_subset
from skdoe.space import Space
from skdoe.utils.random import sobol_points
from skdoe.utils.typing import Array

PLACEMENTS = ("random", "center", "edge")


def latin_hypercube(
    space: Space,
    n: int,
    existing: Array,
    rng: np.random.Generator,
    *,
    criterion: str | None,
    placement: str,
    effort: float = 1.0,
) -> Array:
    """Return up to ``n`` unit points that, with ``existing``, are as Latin as the space permits."""
    levels = _free_levels(space, n, existing, placement, rng)
    U = rng.permuted(levels, axis=0)[:n]
    if (feasible := space.feasible(U)).mean() >= 0.7:
        if criterion is not None and len(levels) > 1:
            U = _optimised(space, levels, n, existing, criterion, effort, rng)
            feasible = space.feasible(U)
        if feasible.all() or _swap_into_region(space, U, existing, rng):
            return U
    pool = candidates(space, n, existing, rng)
    return pool if len(pool) <= n else pool[latin_subset(space, pool, n, existing, criterion, rng)]


def _free_levels(
    space: Space, n: int, existing: Array, placement: str, rng: np.random.Generator
) -> Array:
    """Return, in sorted columns, ``n`` or more positions in strata that ``existing`` left empty."""
    total, d = n + len(existing), len(space)
    strata = np.arange(total)[:, None]
    centres = np.broadcast_to((strata + 0.5) / total, (total, d))
    if placement == "random":
        positions = (strata + rng.random((total, d))) / total
    elif placement == "edge" and total > 1:
        positions = np.clip(strata / (total - 1), *space.unit_bounds.T)
    else:
        positions = centres
    is_coarse, positions = space.is_discrete.copy(), space.snap(positions)
    if is_coarse.any():  # where a level is wider than a stratum, the levels are balanced
        centres = space.snap(centres)
        is_coarse[is_coarse] = (np.diff(centres[:, is_coarse], axis=0) == 0).any(axis=0)
        positions[:, is_coarse] = centres[:, is_coarse]
    if len(existing) == 0:
        return positions
    free = []
    for k, x in enumerate(existing.T):
        used = x if is_coarse[k] else np.floor(np.where(x == 1, total - 1, x * total))
        keys = centres[:, [k]] if is_coarse[k] else strata
        copies = occurrence(keys)
        free.append(positions[copies >= occurrence(keys, used[:, None]) - copies, k])
    size = min(*map(len, free), 2 * n + 30)
    spread = (np.arange(size) + rng.random((d, 1))) / size
    return np.column_stack([x[(len(x) * u).astype(int)] for x, u in zip(free, spread, strict=True)])


def _optimised(
    space: Space,
    levels: Array,
    n: int,
    existing: Array,
    criterion: str,
    effort: float,
    rng: np.random.Generator,
) -> Array:
    """Share the work between annealing and the search for a periodic design."""
    d, is_maximin = len(space), criterion == "maximin"
    if d == 1 and len(levels) == n:
        return rng.permutation(levels)
    if criterion == "discrepancy":  # an average over pairs, which settles sooner than a minimum
        work = effort * 1.9e5 * len(levels) ** 0.8 * d**0.5
    else:
        work = effort * min(13_000 * min(d, 4) * len(levels) * d, MAX_WORK)
    n_moves = work / move_cost(len(levels), len(existing), d)
    # Above 1, a regular design is usually better than any that annealing finds from scratch.
    crowding = n / 30 * 0.3 ** (d - 2)
    is_plain = len(existing) == 0 and not space.is_discrete.any()
    is_good_start = n_moves < 60 * n * d or (criterion != "maxpro" and is_plain and crowding >= 1)

    def periodic(work: float) -> Array:
        ranks = periodic_ranks(len(levels), d, min(work, effort * 1e9), rng)
        return np.take_along_axis(levels, ranks, axis=0)

    if is_good_start:
        is_hopeless = n_moves < 10 * n and n > 1000  # too few moves to pay for the surveys
        # With many factors a periodic design gains little, and some of its columns correlate.
        if is_maximin and (crowding >= 0.02 or is_hopeless):
            start = periodic(work)
        else:
            sobol = sobol_points(len(levels), d, rng)
            start = np.take_along_axis(levels, sobol.argsort(axis=0).argsort(axis=0), axis=0)
        if is_hopeless:
            return start[:n]
        n_moves /= 4 if crowding >= 1 and is_maximin else 1
        return anneal(space, start, n, existing, criterion, n_moves, rng, is_good_start=True)[0]
    has_rival = is_maximin and is_plain and crowding >= 0.25
    n_moves *= 0.7 if has_rival else 1
    # A small design freezes early, and gains more from a fresh start than from slower cooling.
    n_runs = 1 + int(is_maximin * n_moves / (200 * n * n * d))
    starts = (rng.permuted(levels, axis=0) for _ in range(n_runs))
    runs = (anneal(space, x, n, existing, criterion, n_moves / n_runs, rng) for x in starts)
    U, least = max(runs, key=lambda run: run[1])
    if has_rival:
        rival = periodic(0.4 * work)
        return rival if pdist(rival, "sqeuclidean").min() > least else U
    return U


def _swap_into_region(space: Space, U: Array, existing: Array, rng: np.random.Generator) -> bool:
    """Swap coordinates, in place, until all points are feasible; return whether that worked."""
    n, d = U.shape
    for i in np.flatnonzero(~space.feasible(U)):
        if space.feasible(U[[i]])[0]:
            continue
        partners, factors = np.divmod(rng.choice(n * d, min(n * d, 512), replace=False), d)
        is_swapped = factors[:, None] == np.arange(d)
        own, other = (
            np.where(is_swapped, U[partners], U[i]),
            np.where(is_swapped, U[i], U[partners]),
        )
        valid = np.flatnonzero(space.feasible(own) & space.feasible(other))[: 1 + 2**17 // n]
        if len(valid) == 0:
            return False
        # Take the swap that leaves both points farthest from the rest.
        everyone = space.embed(np.vstack([U, existing]))
        gaps = np.minimum(*(cdist(space.embed(x[valid]), everyone) for x in (own, other)))
        gaps[:, i] = gaps[np.arange(len(valid)), partners[valid]] = np.inf
        best = valid[gaps.min(axis=1).argmax()]
        U[i], U[partners[best]] = own[best], other[best]
    return True
