"""Pools of distinct feasible unit points."""

import numpy as np
import pandas as pd

from skdoe.space import Space
from skdoe.space.walk import draw
from skdoe.utils.rows import blocks
from skdoe.utils.typing import Array

LISTED = 2**16  # a discrete space with no more settings is listed whole


def occurrence(U: Array, earlier: Array | None = None) -> Array:
    """Return how many equal points precede each of ``U``, there or in ``earlier``."""
    points = np.vstack([U[:0] if earlier is None else earlier, U], dtype=np.float64)
    points += 0.0  # -0.0 is 0.0, and rows are equal if their 64-bit hashes are
    weights = pd.util.hash_array(np.arange(1, points.shape[1] + 1)) | 1
    keys = np.concatenate(
        [
            pd.util.hash_array(points[block].ravel()).reshape(-1, len(weights)) @ weights
            for block in blocks(*points.shape)
        ]
    )
    order = np.argsort(keys, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts[len(points) - len(U) :]


def is_fresh(space: Space, U: Array, taken: Array) -> Array:
    """Return which unit points are a setting that is neither taken nor met earlier in ``U``."""
    # One continuous factor usually tells all points apart, and a sort shows that soonest.
    for j in np.flatnonzero(~space.is_discrete)[:1]:
        factor = space.factors[j]
        if np.diff(
            np.sort(np.append(factor.position(factor.quantile(U[:, j])), taken[:, j]))
        ).all():
            return np.ones(len(U), dtype=bool)
    # Existing runs have been through the user's units, so the new ones make the same trip.
    return occurrence(space.position(space.quantile(U)), taken) == 0


def usable(space: Space, U: Array, taken: Array) -> Array:
    """Return which unit points are feasible and fresh."""
    return space.feasible(U) & is_fresh(space, U, taken)


def fresh_draws(space: Space, n: int, taken: Array, rng: np.random.Generator) -> Array:
    """Return ``n`` distinct random feasible points that are not taken, or all that there are."""
    found, size = taken[:0], n
    while True:
        n_before = len(found)
        found = np.vstack([found, draw(space, size, rng)])
        found = found[usable(space, found, taken)]
        if len(found) >= n:
            return found[:n]
        if space.n_settings <= max(LISTED, 8 * (n + len(taken))):
            found = np.vstack([found, rng.permutation(settings(space))])
            return found[usable(space, found, taken)][:n]
        if len(found) == n_before and size > n:
            return found
        size = max(4 * (n + len(taken)), 2048)


def candidates(space: Space, n: int, taken: Array, rng: np.random.Generator) -> Array:
    """Return a pool of distinct feasible points, not taken, from which to choose ``n``."""
    return fresh_draws(space, max(2 * n, min(max(40 * n, 2000), 20_000)), taken, rng)


def settings(space: Space) -> Array:
    """Return every unit point of a discrete space, feasible or not."""
    levels = [f.low + (f.step or 0) * np.arange(f.n_levels) for f in space.factors]
    return space.snap(space.position(product(levels)))


def product(levels: list[Array]) -> Array:
    """Return every combination of one value from each of ``levels``; the last varies fastest."""
    sizes = np.array([len(values) for values in levels])
    index, strides = np.arange(sizes.prod()), sizes.prod() // sizes.cumprod()
    columns = zip(levels, strides, strict=True)
    return np.column_stack([values[index // stride % len(values)] for values, stride in columns])
