"""Nearest neighbours: by a tree where it prunes, and else by matrix products."""

import numpy as np
from scipy.spatial import KDTree

from skdoe.utils.rows import blocks, map_blocks
from skdoe.utils.typing import Array


def nearest(points: Array, probes: Array) -> tuple[Array, Array]:
    """Return each probe's distance to the nearest of ``points``, and that one's position."""
    if _tree_pays(points):
        return KDTree(points).query(probes)
    half_norms = (points**2).sum(axis=1) / 2
    index = map_blocks(lambda P: (P @ points.T - half_norms).argmax(axis=1), probes, len(points))
    return _lengths(probes - points[index]), index


def spacings(points: Array, fixed: Array) -> Array:
    """Return the distance from each of ``points`` to the nearest other one, or of ``fixed``."""
    everyone, gaps = np.concatenate([points, fixed]), np.zeros(len(points))
    is_open = gaps == 0
    if not _tree_pays(everyone):
        shifted = everyone - everyone[0]
        half_norms = np.einsum("ij,ij->i", shifted, shifted) / 2
        for block in blocks(len(points), len(everyone)):
            closeness = shifted[: len(points)][block] @ shifted.T
            closeness -= half_norms
            np.fill_diagonal(closeness[:, block], -np.inf)
            gaps[block] = _lengths(points[block] - everyone[closeness.argmax(axis=1)])
        # Products round at the size of the design, so they cannot rank very close neighbours.
        is_open = gaps**2 <= 1e-6 * half_norms.max()
    if is_open.any():
        gaps[is_open] = KDTree(everyone).query(points[is_open], [2])[0][:, 0]
    return gaps


def _tree_pays(points: Array) -> bool:
    return len(points) > 30 * 1.75 ** min(points.shape[1], 20)


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
