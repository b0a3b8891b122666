"""Where the selector may look: anywhere in a space, or among the rows of a pool."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from skdoe.acquisition.base import Effort
from skdoe.space import Space
from skdoe.space.search import climb
from skdoe.space.walk import draw, neighbours
from skdoe.utils.random import sobol_points
from skdoe.utils.rows import map_blocks
from skdoe.utils.typing import Array

#: Maps values (n, d), in the sense of ``Space``, to log scores (n,).
LogScore = Callable[[Array], Array]

#: Two points this close on every factor, as a share of its range, are the same run.
SAME_RUN = 1e-6
N_REFERENCE = 2048


class Spent(ValueError):
    """No point is left to run."""


def distances(space: Space, values: Array, to: Array, norm: float = 2) -> Array:
    """Return the distance in the unit cube from each of ``values`` to the nearest of ``to``."""
    if len(to) == 0:
        return np.full(len(values), np.inf)
    points, others = (space.embed(space.position(part)) for part in (values, to))
    return cKDTree(others).query(points, p=norm)[0]


class Region:
    """Any feasible point of a space."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._cloud: Array | None = None

    def reference(self, rng: np.random.Generator) -> Array:
        """Return a sample of the space's law, of which any first part is one too."""
        return self.space.quantile(self._draw(N_REFERENCE, rng))

    def contenders(
        self,
        objective: LogScore,
        effort: Effort,
        hints: Array,
        taken: Array,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """Return the values and scores of the points that were tried."""
        space = self.space

        def score(U: Array) -> Array:
            return objective(space.quantile(U))

        U = self._draw(effort.n_points, rng)
        if effort.n_starts == 0:
            return space.quantile(U), score(U)
        # Scores often peak on the boundary, where random points never fall.
        U[::2] = neighbours(space, U[::2], 0.5, rng)
        # Some peak just inside it, as for a fast decay on a long range of times.
        U[::8] += (0.5 - U[::8]) * 10 ** rng.uniform(-5, -1.5, (len(U[::8]), 1))
        U = np.vstack([U, hints])
        U = space.snap(np.clip(U, *space.unit_bounds.T))
        U = U[space.feasible(U)]
        scores = score(U)
        starts = _apart(U, scores, effort.n_starts)
        peaks, heights = climb(score, space, U[starts], rng, effort.n_steps, scores[starts], 1e-2)
        # The starts shared their line searches, so the best one gains by going on alone.
        best = [heights.argmax()]
        top, height = climb(
            score, space, peaks[best], rng, effort.n_last_steps, heights[best], 1e-4
        )
        return space.quantile(np.vstack([top, peaks, U])), np.concatenate([height, heights, scores])

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        if not self.space.constraints:
            return self.space.snap(sobol_points(n, len(self.space), rng))
        if self._cloud is None:  # a walk in a thin region is too slow to repeat for each run
            self._cloud = draw(self.space, 8 * N_REFERENCE, np.random.default_rng(0))
        return rng.choice(self._cloud, n, replace=False)


class Pool:
    """The rows of a pool, each of which may be run once.

    ``values`` holds the rows that lie in the space, and ``positions`` their places in the pool.
    """

    def __init__(self, space: Space, values: Array, positions: Array) -> None:
        self.space, self.values, self.positions = space, values, positions
        # Rows sorted along one direction, so that a run's twins are found by bisection.
        self._direction = np.random.default_rng(0).dirichlet(np.ones(len(space)))
        keys = map_blocks(lambda part: space.position(part) @ self._direction, values, len(space))
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def locate(self, runs: Array) -> Array:
        """Return the index in ``values`` of each run, or -1. Repeats take successive twins."""
        U = self.space.position(runs)
        keys = U @ self._direction
        firsts, lasts = np.searchsorted(self._keys, [keys - SAME_RUN, keys + SAME_RUN])
        found: list[Any] = []
        used: set[Any] = set()
        for run, point, first, last in zip(runs, U, firsts, lasts, strict=True):
            near = [k for k in np.sort(self._order[first:last]) if k not in used]
            twins = [k for k in near if (self.values[k] == run).all()]
            if near and not twins:  # a spreadsheet may have rounded the settings
                gaps = np.abs(self.space.position(self.values[near]) - point).max(axis=1)
                twins = [near[gaps.argmin()]] if gaps.min() <= SAME_RUN else []
            found.append(twins[0] if twins else -1)
            used.add(found[-1])
        return np.array(found, dtype=np.intp)

    def free(self, taken: Array) -> Array:
        """Return the indices of the rows that have not been run."""
        is_free = np.ones(len(self.values) + 1, dtype=bool)
        is_free[self.locate(taken)] = False
        return np.flatnonzero(is_free[:-1])

    def reference(self, rng: np.random.Generator) -> Array:
        """Return a sample of the rows, of which any first part is one too."""
        return rng.choice(self.values, min(N_REFERENCE, len(self.values)), replace=False)

    def contenders(
        self,
        objective: LogScore,
        effort: Effort,
        hints: Array,
        taken: Array,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """Return the values and scores of the free rows."""
        free = self.free(taken)
        if len(free) == 0:
            raise Spent(f"The pool is spent: all its {len(self.values)} usable rows are taken.")
        if len(free) > effort.max_pool:
            free = rng.choice(free, int(effort.max_pool), replace=False)
        values = self.values[free]
        return values, map_blocks(objective, values, 128)


Domain = Region | Pool


def _apart(U: Array, scores: Array, n: int) -> list[int]:
    """Return up to ``n`` high points, no two of which are likely to be on one peak."""
    chosen: list[int] = []
    is_open = np.ones(len(U), dtype=bool)
    while len(chosen) < n and is_open.any():
        chosen.append(int(np.flatnonzero(is_open)[scores[is_open].argmax()]))
        is_open &= np.abs(U - U[chosen[-1]]).max(axis=1) > 0.1
    return chosen
