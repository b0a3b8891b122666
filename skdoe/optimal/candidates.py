"""Unit points at which a design might run, and over which its predictions are judged."""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from skdoe.sampling.pools import LISTED, occurrence, product, settings
from skdoe.sampling.sequences import SobolSampler
from skdoe.space import Space
from skdoe.space.walk import draw, neighbours
from skdoe.utils.typing import Array, Rows

_NEAR_ENDS = np.geomspace(1e-7, 1e-2, 16)  # a fast process acts in a sliver of a long range
_PROBES = np.array([0, 0.11, 0.27, 0.38, 0.52, 0.65, 0.79, 0.93, 1])


def reference_points(space: Space, n: int) -> Array:
    """Return ``n`` points that follow the law of the space, or all of a small uniform one."""
    if space.n_settings <= 4 * n:
        U = settings(space)
        columns = zip(space.factors, space.quantile(U).T, strict=True)
        is_uniform = all(np.ptp(factor.log_density(values)) == 0 for factor, values in columns)
        if is_uniform and (feasible := space.feasible(U)).any():
            return U[feasible]
        return draw(space, n, np.random.default_rng(0))
    return space.to_unit(SobolSampler(space=space, random_state=0).sample(n))


def polynomial_degrees(space: Space, features: Callable[[Rows], Array], around: Array) -> Array:
    """Return the degree of the features along each factor, if it is 1 or 2, and else 0."""
    d, degrees = len(space), np.zeros(len(space), dtype=int)
    if space.constraints:  # no grid is used, and the model may be undefined on whole lines
        return degrees
    around, (low, high) = around[:4], space.unit_bounds.T
    ends = low + (high - low) * _PROBES[:, None]
    lines = np.where(np.eye(d, dtype=bool)[:, None], ends, around[:, None, None])
    values = space.quantile(lines.reshape(-1, d)).reshape(lines.shape)
    for j, factor in enumerate(space.factors):
        if factor.step is not None and not space.is_categorical[j]:
            first, last = factor.quantile(space.unit_bounds[j])
            n_steps = np.rint((last - first) / factor.step * _PROBES)
            values[:, j, :, j] = first + factor.step * n_steps
    found = features(space.decode(values.reshape(-1, d)))
    found = np.moveaxis(found, 1, 0).reshape(len(around), d, len(_PROBES), -1)
    sizes = np.abs(found).max(axis=(0, 1, 2))
    if not (sizes.all() or space.is_categorical.any()):  # a parameter acts off these lines
        return degrees
    for j in np.flatnonzero(~space.is_categorical).tolist():
        x, y = values[:, j, :, j], found[:, j] / np.maximum(sizes, 1e-300)
        x = (x - x[:, :1]) / np.maximum(np.ptp(x, axis=1, keepdims=True), 1e-300)
        slack = 1e-8 * np.ptp(y, axis=1, keepdims=True) + 1e-10
        for degree in (2, 1):
            basis = x[..., None] ** np.arange(degree + 1)
            if (np.abs(y - basis @ np.linalg.pinv(basis) @ y) < slack).all():
                degrees[j] = degree
    return degrees


class Candidates:
    """The points that an exchange draws on, before any continuous refinement.

    Attributes
    ----------
    points : ndarray of shape (n, d)
    levels : list of ndarray
        The values to try when one coordinate of a run is moved.
    is_whole : bool
        Whether ``points`` holds every setting of the space.
    covers_levels : bool
        Whether it holds every combination of ``levels``.
    """

    def __init__(
        self, space: Space, degrees: Array | None, size: int, rng: np.random.Generator
    ) -> None:
        self.space, self.is_whole = space, space.n_settings <= size
        is_known = np.zeros(len(space), dtype=bool) if degrees is None else degrees > 0
        counts = np.where(is_known, 1 + (0 if degrees is None else degrees), 0)
        if self.is_whole:
            counts[:] = 0
        counts = np.where(
            space.is_categorical, [min(f.n_levels, size) for f in space.factors], counts
        )
        self.levels = [
            self._levels(j, int(count) or 17, not count) for j, count in enumerate(counts)
        ]
        self.covers_levels = self.is_whole or bool(counts.all() and counts.prod() <= LISTED)
        if self.is_whole:
            U = settings(space)
        else:
            n_open = int((counts == 0).sum())
            share = (size / counts[counts > 0].prod()) ** (1 / max(n_open, 1))
            count = max(3, min(int(share - 1) | 1, 201))  # odd, so that the centre is a level
            grid = [
                self._levels(j, int(c) or count, not c and count > 30) for j, c in enumerate(counts)
            ]
            if math.prod(map(len, grid)) <= (LISTED if counts.all() else 2 * size):
                U = product(grid)
            else:
                U = np.column_stack([rng.choice(levels, size) for levels in grid])
            if space.constraints or (n_open and count < 9):
                U = np.vstack([U, self._scattered(size // 2, rng)])
        U = space.snap(U)
        U = U[space.feasible(U)]
        self.points = U[occurrence(U) == 0] if len(U) else draw(space, 1, rng)

    def _levels(self, j: int, count: int, near_ends: bool) -> Array:
        factor, (low, high) = self.space.factors[j], self.space.unit_bounds[j]
        if factor.n_levels <= count:
            return factor.position(factor.low + (factor.step or 0) * np.arange(factor.n_levels))
        shares = np.linspace(0, 1, count)
        if near_ends:
            shares = np.concatenate([shares, _NEAR_ENDS, 1 - _NEAR_ENDS[8::2]])
        levels = low + (high - low) * shares
        return np.unique(factor.position(factor.quantile(levels)) if factor.step else levels)

    def _scattered(self, n: int, rng: np.random.Generator) -> Array:
        """Return points inside, on faces, at vertices, and halfway between the outermost."""
        space, d = self.space, len(self.space)
        if not space.constraints:
            return draw(space, n, rng)
        inside = draw(space, max(n // 4, 1), rng)
        faces = to_boundary(space, inside, np.ones(len(inside)), inside, rng)
        # A vertex is where a random linear function is highest.
        corners = rng.choice(faces, min(8 * d * d, 2 * len(inside)))
        slopes, everyone = rng.standard_normal((len(corners), d, 1)), np.arange(len(corners))
        for _ in range(8 + 3 * d):
            trials = neighbours(space, np.repeat(corners, 16, axis=0), 2.0, rng).reshape(-1, 16, d)
            trials[:, 0] = corners
            corners = trials[everyone, (trials @ slopes).argmax(axis=1)[:, 0]]
        corners = corners[occurrence(corners.round(9)) == 0]
        near = KDTree(corners).query(corners, [*range(1, min(2 * d, len(corners)) + 1)])[1]
        halfway = (
            np.vstack([*(corners[:, None] + corners[near]), corners + rng.permutation(corners)]) / 2
        )
        halfway = halfway[occurrence(halfway.round(9)) == 0]
        return np.vstack([inside, faces, corners, rng.permutation(halfway)[: 2 * n]])

    def moves(self, U: Array, n_moves: int, rng: np.random.Generator) -> Array:
        """Return (n, ≤ n_moves, d): each point with one coordinate moved, if that is feasible."""
        factors = np.repeat(np.arange(len(self.levels)), [len(own) for own in self.levels])
        picked = rng.permutation(len(factors))[:n_moves]
        trials = np.repeat(U[:, None], len(picked), axis=1)
        trials[:, np.arange(len(picked)), factors[picked]] = np.concatenate(self.levels)[picked]
        feasible = self.space.feasible(trials.reshape(-1, U.shape[1])).reshape(len(U), -1, 1)
        return np.where(feasible, trials, U[:, None])


def to_boundary(
    space: Space, U: Array, radii: Array, inside: Array, rng: np.random.Generator
) -> Array:
    """Return feasible points near ``U`` that lie on the boundary, where it is within reach.

    A callable constraint shows no slope, so a ray from just inside is cut by bisection.
    """
    first, second, third = inside[rng.integers(len(inside), size=(3, len(U)))]
    near = space.snap(U + radii[:, None] * (first - U))
    near = np.where(space.feasible(near)[:, None], near, U)
    far = np.clip(U + radii[:, None] * (2 * (U - first) + second - third), *space.unit_bounds.T)
    for _ in range(20):
        middle = space.snap((near + far) / 2)
        feasible = space.feasible(middle)[:, None]
        near, far = np.where(feasible, middle, near), np.where(feasible, far, middle)
    return near
