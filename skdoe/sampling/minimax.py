"""Designs that leave no point of the space far from a run."""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import cdist

from skdoe.sampling.base import Sampler
from skdoe.sampling.farthest import farthest_points
from skdoe.sampling.neighbours import nearest
from skdoe.sampling.pairing import pair
from skdoe.sampling.pools import product
from skdoe.sampling.subsets import stratified_subset
from skdoe.sampling.voids import faces_of, level_voids, probe_points, vertex_count, voids
from skdoe.space import Space, SpaceLike
from skdoe.utils.checks import check_positive
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Seed

_WORK = 3e9  # of roughly a nanosecond each


class MinimaxSampler(Sampler):
    """Points that cover the space with balls as small as the search can make them.

    This minimises :func:`skdoe.metrics.fill_distance`, which bounds the error of interpolation.
    ``select`` covers the rows of the pool.

    Parameters
    ----------
    n_points : int, optional
    space : Space, dict or list of (low, high), optional
    effort : float, default=1.0
        Scales the length of the search, which never depends on the clock.
    random_state : int, RandomState, Generator or None

    Examples
    --------
    >>> from skdoe import MinimaxSampler
    >>> X = MinimaxSampler(space=[(0, 4), (0, 4)], effort=0.3, random_state=0).sample(4)
    >>> sorted(X.round(1).tolist())
    [[1.0, 1.0], [1.0, 3.0], [3.0, 1.0], [3.0, 3.0]]
    """

    def __init__(
        self,
        n_points: int | None = None,
        *,
        space: SpaceLike | None = None,
        effort: float = 1.0,
        random_state: Seed = None,
    ) -> None:
        super().__init__(n_points, space=space, random_state=random_state)
        self.effort = effort

    def _check_parameters(self) -> None:
        check_positive("effort", self.effort)

    def _design(self, space: Space, n: int, existing: Array, rng: np.random.Generator) -> Array:
        d, total = len(space), n + len(existing)
        size = max(min(60 * total, 20_000), 4 * n, 500 * min(d, 20))
        probes = probe_points(space, size, rng)
        if len(probes) <= n:
            return probes
        cover, region = _Cover(space, probes, n, existing, self.effort), faces_of(space)
        with blas_threads_for(0):
            designs = cover.rough_designs(rng)
            if region is not None and vertex_count(total, d) <= 600:
                refined = [
                    level_voids(U, existing, region) for U in designs[: 1 + len(designs) // 2]
                ]
            elif cover.n_calls >= 100:
                refined = [cover.refine(U) for U in designs[: 1 + len(designs) // 4]]
            else:
                refined = [(designs[0], 0)]
        return _allowed(space, min(refined, key=lambda result: result[1])[0], probes)

    def _choose(
        self, space: Space, pool: Array, n: int, existing: Array, rng: np.random.Generator
    ) -> Array:
        rows, fixed = space.embed(pool), space.embed(existing)
        subsets = [farthest_points(rows, n, fixed)]
        kept = np.union1d(subsets[0], rng.permutation(len(pool))[: max(20_000, 2 * n)])
        rows, subsets[0] = rows[kept], np.searchsorted(kept, subsets[0])
        with blas_threads_for(0):
            cover = _Cover(space, pool[kept], n, existing, self.effort / 2)
            subsets += [pair(space.embed(U), rows) for U in cover.rough_designs(rng)[:4]]
            results = [_recentre(rows, chosen, fixed) for chosen in subsets]
        return kept[min(results, key=lambda result: result[1])[0]]


class _Cover:
    """Move ``n`` centres to shrink a p-norm of the probes' distances, as p grows."""

    def __init__(self, space: Space, probes: Array, n: int, existing: Array, effort: float) -> None:
        self.space, self.probes, self.n, self.existing = space, probes, n, existing
        self.effort, d = effort, len(space)
        call_cost = len(probes) * (30 + 10 * d + min(n + len(existing), 400 * 1.5 ** min(d, 30)))
        #: How many times the search can afford to find every probe's nearest centre.
        self.n_calls = effort * _WORK / call_cost

    def rough_designs(self, rng: np.random.Generator) -> list[Array]:
        """Return the results of several starts, best first."""
        space, probes, designs = self.space, self.probes, []
        points, fixed = space.embed(probes), space.embed(self.existing)
        n_starts = int(np.clip(self.n_calls / 200, 1, 1 + self.effort * min(3 * self.n, 24)))
        n_steps = int(min(self.n_calls / 4, 25))
        is_plain = not (len(fixed) or space.constraints or space.is_discrete.any())
        starts = _staggered(self.n, len(space), 1 + n_starts // 3, rng) if is_plain else []
        for start in range(n_starts):
            if len(fixed) and start % 2 == 0 and n_steps:
                kept = rng.permutation(len(points))[: max(self.n, len(points) // 2)]
                starts.append(probes[kept[farthest_points(points[kept], self.n, fixed)]])
            else:
                starts.append(probes[stratified_subset(points, self.n, rng)])
        if n_steps == 0:
            return starts
        for U in starts:
            for power in (4, 12, 40):
                U = self._descend(U, probes, power, n_steps, 1)
            designs.append(U)
        return sorted(designs, key=lambda U: self._distances(U, probes).max())

    def refine(self, U: Array) -> tuple[Array, float]:
        """Alternate short descents with adding the true voids to the probes."""
        space, best, best_radius = self.space, U, np.inf
        distances = self._distances(U, self.probes)
        probes = self.probes[distances >= np.median(distances)]
        n_rounds = int(min(self.n_calls / 50, 20))
        for power in np.geomspace(40, 600, n_rounds):
            allowed = _allowed(space, U, self.probes)
            found = voids(
                space, np.vstack([allowed, self.existing]), probes.copy, 4 * self.n + 50, 3000
            )
            distances = self._distances(allowed, found)
            if (radius := distances.max()) < best_radius:
                best, best_radius = allowed, radius
            probes = np.vstack([probes, found[distances >= 0.8 * radius]])
            probes = probes[-len(self.probes) :]
            U = self._descend(U, probes, power, 12, 6 * radius / power)
        return best, best_radius

    def _distances(self, U: Array, probes: Array) -> Array:
        embed = self.space.embed
        return nearest(embed(np.vstack([U, self.existing])), embed(probes))[0]

    def _descend(self, U: Array, probes: Array, power: float, n_steps: int, reach: float) -> Array:
        """Run L-BFGS-B on the numeric coordinates, each of which may move by ``reach``."""
        is_numeric = ~self.space.is_categorical
        if (k := int(is_numeric.sum())) == 0:
            return U
        centres = self.space.embed(np.vstack([U, self.existing]))  # numeric columns come first
        points = self.space.embed(probes)
        unit = min(reach, 0.1)  # the length of the first step

        def loss(x: Array) -> tuple[float, Array]:
            centres[: self.n, :k] = unit * x.reshape(self.n, k)
            distances, owner = nearest(centres, points)
            largest = max(distances.max(), 1e-100)
            ratios = np.maximum(distances / largest, 1e-200 ** (1 / power))
            weights = ratios ** (power - 2)
            total = weights @ ratios**2
            pulls = (centres[owner, :k] - points[:, :k]).T * weights
            slopes = np.array([np.bincount(owner, pull, len(centres)) for pull in pulls]).T
            value = np.log(largest) + np.log(total) / power
            return value, slopes[: self.n].ravel() * (unit / (total * largest**2))

        start = U[:, is_numeric].ravel()
        bounds = Bounds(*np.clip([start - reach, start + reach], 0, 1) / unit)
        options = {"maxfun": n_steps, "maxls": 5}
        x = minimize(
            loss, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
        U = U.copy()
        U[:, is_numeric] = np.clip(unit * x.reshape(self.n, k), 0, 1)
        return U


def _staggered(n: int, d: int, count: int, rng: np.random.Generator) -> list[Array]:
    """Return up to ``count`` pairs of interleaved grids, which cover best in few dimensions."""
    if not 2 <= d <= 5:
        return []
    shapes = 2 * (n / 2) ** (1 / d) * np.exp(rng.uniform(-0.4, 0.4, (300, d)))
    shapes = np.unique(np.maximum(shapes.round(), 2).astype(int), axis=0)
    sizes = ((shapes + 1) // 2).prod(axis=1) + (shapes // 2).prod(axis=1)
    designs = []
    for shape in shapes[np.argsort(np.abs(sizes - n), kind="stable")[:count]]:
        grids = [product([np.arange(first, k, 2) for k in shape]) for first in (0, 1)]
        U = rng.permutation((np.vstack(grids) + 0.5) / shape)[:n]
        designs.append(np.vstack([U, rng.random((n - len(U), d))]))
    return designs


def _allowed(space: Space, U: Array, probes: Array) -> Array:
    """Move centres to their levels, and those that are then infeasible to the nearest probe."""
    U = space.snap(U)
    if (outside := ~space.feasible(U)).any():
        U[outside] = probes[pair(space.embed(U[outside]), space.embed(probes))]
    return U


def _recentre(rows: Array, chosen: Array, fixed: Array) -> tuple[Array, float]:
    """Replace each chosen row by the member of its cell that covers the cell best."""
    chosen = chosen.copy()
    for remaining in range(min(10, 5000 // len(chosen)), -1, -1):
        distances, owner = nearest(np.vstack([rows[chosen], fixed]), rows)
        owner[chosen], before = np.arange(len(chosen)), chosen.copy()
        for cell in range(len(chosen) if remaining else 0):
            members = np.flatnonzero(owner == cell)
            inner = np.append(chosen[cell], members[np.argsort(distances[members])[:100]])
            chosen[cell] = inner[cdist(rows[inner], rows[members]).max(axis=1).argmin()]
        if (chosen == before).all():
            break
    return chosen, distances.max()
