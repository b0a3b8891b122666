"""Full factorial grids."""

import bisect
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skdoe.sampling.base import Sampler
from skdoe.sampling.pools import product, usable
from skdoe.sampling.subsets import maximin_subset, stratified_subset
from skdoe.space import Real, Space, SpaceLike
from skdoe.space.factors import Factor
from skdoe.utils.checks import by_name, check_choice, check_count, require_memory
from skdoe.utils.typing import Array, Seed

_MAX_FLOATS = 2**24  # of a grid that is searched for feasible points


class GridSampler(Sampler):
    """Every combination of evenly spaced levels.

    Each numeric factor gets the same number of levels, or all that it has if those are fewer,
    and a categorical one gets all. A size that no such grid has is an error. Under constraints
    or with ``existing`` any size is served, from the coarsest grid with that many new feasible
    points; if no grid meets the constraints, the points are merely well spread.

    Parameters
    ----------
    n_points : int, optional
    space : Space, dict or list of (low, high), optional
    levels : int, list or dict, optional
        The number of levels of every factor, or of each. That fixes the grid and its size.
    placement : {"edge", "center"}, default="edge"
        ``"edge"`` is the regular grid, which reaches the ends of the ranges. ``"center"`` is
        Sukharev's, at the centres of equal cells, which has the smaller fill distance.
    random_state : int, RandomState, Generator or None
        Used only where part of a grid is taken.

    Examples
    --------
    >>> from skdoe import GridSampler
    >>> GridSampler(space=[(0, 4), (0, 8)], placement="center").sample(4).tolist()
    [[1.0, 2.0], [1.0, 6.0], [3.0, 2.0], [3.0, 6.0]]
    """

    def __init__(
        self,
        n_points: int | None = None,
        *,
        space: SpaceLike | None = None,
        levels: int | Sequence[int] | Mapping[Any, int] | None = None,
        placement: str = "edge",
        random_state: Seed = None,
    ) -> None:
        super().__init__(n_points, space=space, random_state=random_state)
        self.levels = levels
        self.placement = placement

    def _check_parameters(self) -> None:
        check_choice("placement", self.placement, ["edge", "center"])

    def size_from(self, space: Space, n: int) -> int:
        if self.levels is not None or space.constraints:
            return self._size(None if self.levels is not None else n, space, None)
        return math.prod(_shape(space, _coarsest(space, n)))

    def _default_size(self, space: Space, n_rows: int | None, existing: Array) -> int | None:
        if self.levels is not None:
            shape = self._given_shape(space)
            if not (space.constraints or len(existing)):
                return math.prod(shape)
            return len(self._grid(space, shape, existing, math.inf))
        if n_rows is None or space.constraints:
            return n_rows
        return math.prod(_shape(space, max(_coarsest(space, n_rows + 1) - 1, 1)))

    def _design(self, space: Space, n: int, existing: Array, rng: np.random.Generator) -> Array:
        is_whole = not (space.constraints or len(existing))
        if self.levels is not None:
            grid = self._grid(space, self._given_shape(space), existing, math.inf)
            if len(grid) < n or (is_whole and len(grid) > n):
                raise ValueError(
                    f"levels={self.levels} gives {len(grid)} new feasible points, not {n}. "
                    "Leave out the size, or levels."
                )
        elif is_whole:
            k = _coarsest(space, n)
            if math.prod(_shape(space, k)) != n:
                sizes = {math.prod(_shape(space, max(k + step, 1))) for step in (-1, 0, 1)}
                raise ValueError(
                    f"No grid on this space has {n} points; the nearest sizes are {sorted(sizes)}. "
                    "Choose one, or give each factor its own number of levels."
                )
            return self._grid(space, _shape(space, k), existing, math.inf)
        else:
            grid = self._coarsest_grid(space, n, existing)
        if len(grid) <= n:
            return grid
        order = rng.permutation(len(grid))  # a grid is full of ties
        points = space.embed(grid[order])
        if n > 2000:
            chosen = stratified_subset(points, n, rng)
        else:
            chosen = maximin_subset(points, n, space.embed(existing), 1, rng)
        return grid[np.sort(order[chosen])]

    def _given_shape(self, space: Space) -> list[int]:
        given = by_name(self.levels, space.labels, "levels")
        if np.ndim(given) == 0:
            return _shape(space, check_count("levels", given))
        if len(given) != len(space):
            raise ValueError(f"levels needs a count for each of {space.labels}; got {self.levels}.")
        pairs = zip(given, space.factors, strict=True)
        return [int(min(check_count("levels", k), factor.n_levels)) for k, factor in pairs]

    def _coarsest_grid(self, space: Space, n: int, existing: Array) -> Array:
        """Return the new feasible points of the first grid that has ``n``, or of the last tried."""
        finer = _shape(space, _coarsest(space, n + len(existing)))
        best = self._grid(space, finer, existing, _MAX_FLOATS)
        if len(best) == n:  # the existing runs were the rest of it
            return best
        k, best = _coarsest(space, n), existing[:0]
        while len(best) < n and k <= 8 * n + 100:
            grid = self._grid(space, _shape(space, k), existing, _MAX_FLOATS / 4)
            best, k = max(best, grid, key=len), k + 1 + k // 16
        return best

    def _grid(self, space: Space, shape: list[int], existing: Array, max_floats: float) -> Array:
        """Return the new feasible points of a grid, or none if it takes over ``max_floats``."""
        if space.polytope is None and math.prod(shape) * len(shape) > max_floats:
            return existing[:0]
        triples = zip(space.factors, shape, space.unit_bounds, strict=True)
        axes = [_axis(factor, k, ends, self.placement) for factor, k, ends in triples]
        filler = None
        if self.levels is None:
            axes, filler = _fitted_to_mixture(space, axes)
        U = space.snap(_pruned_product(space, axes, filler, max_floats))
        return U[usable(space, U, existing)]


def _axis(factor: Factor, k: int, ends: Array, placement: str) -> Array:
    """Return the positions of ``k`` different, evenly spaced levels."""
    if placement == "center" or k == 1:
        positions = (np.arange(k) + 0.5) / k
    elif factor.step is None:
        positions = np.clip(np.linspace(0, 1, k), *ends)
    else:
        first, last = factor.position(factor.quantile(ends))
        positions = np.linspace(first, last, k)
    if factor.step is None:
        return positions
    # Under a skewed law, such as a log scale, neighbours can fall on one value.
    offsets = factor.step * np.arange(k)
    lifted = np.maximum.accumulate(factor.quantile(positions) - offsets) + offsets
    return factor.position(np.minimum(lifted, factor.high - offsets[::-1]))


def _shape(space: Space, k: int) -> list[int]:
    pairs = zip(space.factors, space.is_categorical, strict=True)
    return [
        int(f.n_levels if is_categorical else min(k, f.n_levels)) for f, is_categorical in pairs
    ]


def _coarsest(space: Space, n: int) -> int:
    """Return the least number of levels that gives ``n`` points, or n + 1 if none does."""
    return 1 + bisect.bisect_left(range(1, n + 1), n, key=lambda k: math.prod(_shape(space, k)))


def _pruned_product(
    space: Space, axes: list[Array], filler: int | None, max_floats: float
) -> Array:
    """Combine levels factor by factor, dropping what can no longer meet the linear constraints.

    So the grid on a mixture, the simplex lattice, is found without listing the whole cube. The
    factor ``filler`` has no levels, and makes up the total.
    """
    polytope, U = space.polytope, np.empty((1, 0))
    if polytope is None:
        require_memory(8 * len(axes) * math.prod(map(len, axes)), "This grid", "Use fewer levels.")
        return product(axes)
    parts = [
        np.outer(f.quantile(u), a)
        for f, u, a in zip(space.factors, axes, polytope.A.T, strict=True)
    ]
    sums, slack = np.zeros((1, len(polytope.A))), 1e-9 * np.abs(polytope.A) @ polytope.spans
    if filler is not None:
        parts[filler] = np.outer(polytope.ranges[filler], polytope.A[:, filler])
    for j in (j for j in range(len(axes)) if j != filler):
        if (size := len(U) * len(axes[j]) * len(axes)) > max_floats:
            return np.empty((0, len(axes)))
        require_memory(8 * size, "This grid", "Use fewer levels.")
        sums = sums[:, None] + parts[j]
        later = [part for i, part in enumerate(parts) if i > j or i == filler]
        lowest = sums + sum(part.min(axis=0) for part in later)
        highest = sums + sum(part.max(axis=0) for part in later)
        is_open = (lowest <= polytope.high + slack) & (highest >= polytope.low - slack)
        rows, levels = np.nonzero(is_open.all(axis=2))
        U, sums = np.column_stack([U[rows], axes[j][levels]]), sums[rows, levels]
    if filler is None:
        return U
    tie = int(polytope.is_equality.argmax())
    rest = (polytope.high[tie] - sums[:, tie]) / polytope.A[tie, filler]
    rest = np.clip(rest, *polytope.ranges[filler])
    return np.insert(U, filler, space.factors[filler].position(rest), axis=1)


def _fitted_to_mixture(space: Space, axes: list[Array]) -> tuple[list[Array], int | None]:
    """Return the axes on the ranges that a mixture's shares can reach, and a filler.

    That is the widest share, if the levels are too unlike to add up to the total.
    """
    polytope = space.polytope
    if polytope is None or polytope.is_equality.sum() != 1:
        return axes, None
    (weights,), (total,) = polytope.A[polytope.is_equality], polytope.high[polytope.is_equality]
    shares = np.flatnonzero(weights)
    least, most = np.sort(weights[shares, None] * polytope.ranges[shares]).T
    reach = np.clip(total - np.array([most.sum() - most, least.sum() - least]), least, most)
    widths, axes = reach[1] - reach[0], list(axes)
    is_lattice = np.ptp(widths) <= 1e-9 * widths.max()
    for k, j in enumerate(shares.tolist()):
        factor = space.factors[j]
        if type(factor) is Real and not factor.log and factor.step is None:
            low, high = np.sort(factor.position(reach[:, k] / weights[j]))
            axes[j] = low + (high - low) * axes[j]
        else:
            widths[k], is_lattice = 0, False
    return axes, None if is_lattice or not widths.any() else int(shares[widths.argmax()])
