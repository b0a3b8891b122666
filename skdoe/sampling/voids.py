"""The points of a space that lie farthest from a design."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import HalfspaceIntersection, KDTree

from skdoe.sampling.neighbours import nearest
from skdoe.sampling.pools import LISTED, settings
from skdoe.sampling.sequences import SobolSampler
from skdoe.space import Real, Space
from skdoe.space.walk import neighbours
from skdoe.utils.typing import Array


def probe_points(space: Space, n: int, rng: np.random.Generator) -> Array:
    """Return about ``n`` feasible unit points, of which half lean to faces, edges and corners."""
    if space.n_settings <= n and len(listed := _feasible_settings(space)):
        return listed
    U = space.to_unit(SobolSampler(space=space, random_state=rng).sample(n))
    outer = U[: n // 2]
    stretch = 10 ** rng.exponential(0.3, (len(outer), 1))
    pushed = space.snap(np.clip(0.5 + (outer - 0.5) * stretch, 0, 1))
    outer = np.where(space.feasible(pushed)[:, None], pushed, outer)
    for _ in range(2 * len(space) if space.constraints else 0):
        outer = neighbours(space, outer, 0.3, rng)
    return np.vstack([outer, U[n // 2 :]])


def voids(
    space: Space, U: Array, make_probes: Callable[[], Array], n_searches: int, max_vertices: float
) -> Array:
    """Return feasible unit points, among which is the farthest from the unit points ``U``.

    That is certain in a small discrete space, and in a polytope that the Voronoi diagram of
    ``U`` cuts at about ``max_vertices`` vertices or fewer. Elsewhere they are local maxima of
    the distance, found from the ``n_searches`` farthest of ``make_probes()``.
    """
    d = len(space)
    if space.n_settings <= min(LISTED, max_vertices):
        return _feasible_settings(space)
    if vertex_count(len(U), d) <= max_vertices and (region := faces_of(space)) is not None:
        return np.clip(_voronoi_vertices(U, *region)[0][:, :d], 0, 1)
    points, probes = space.embed(U), make_probes()
    distances, index = nearest(points, space.embed(probes))
    starts = np.argsort(-distances)[:n_searches]
    walkers, index, reach = probes[starts], index[starts], distances[starts]
    best = walkers.copy()
    for step in np.geomspace(0.3, 1e-3, 40):
        # Step straight away from the nearest point, and keep the best place visited.
        trial = walkers + step * (walkers - U[index]) * ~space.is_categorical
        trial = space.snap(np.clip(trial, 0, 1))
        walkers = np.where(space.feasible(trial)[:, None], trial, walkers)
        distances, index = nearest(points, space.embed(walkers))
        best[distances > reach] = walkers[distances > reach]
        reach = np.maximum(distances, reach)
    return best


def rim_of_largest_void(space: Space, U: Array, max_vertices: float) -> Array:
    """Return those of the unit points ``U`` that may be nearest to the farthest point of a space.

    Boxes are halved, and one is dropped once its centre's distance plus its own radius is below
    a distance that is reached. All are kept unless :func:`voids` would build a large diagram.
    """
    d, n_vertices = len(space), vertex_count(*U.shape)
    if not 2000 < n_vertices <= max_vertices or (region := faces_of(space)) is None:
        return U
    normals, offsets = region[0][:, :-1], region[0][:, -1]
    tree, centres, half, reached = KDTree(U), np.full((1, d), 0.5), np.full(d, 0.5), 0.0
    budget = 4 * n_vertices
    for level in range(20 * d):
        half[level % d] /= 2
        shift = half * (np.arange(d) == level % d)
        centres = np.concatenate([centres - shift, centres + shift])
        excess = centres @ normals.T + offsets
        distances, radius = tree.query(centres)[0], float(np.linalg.norm(half))
        reached = distances.max(where=(excess <= 0).all(axis=1), initial=reached)
        is_live = (excess <= np.abs(normals) @ half).all(axis=1) & (distances + radius >= reached)
        centres, distances = centres[is_live], distances[is_live]
        if radius < reached / 20 or (budget := budget - len(is_live)) < 0:
            break
    if len(centres) > n_vertices / 8:  # many voids are as large, as in a grid
        return U
    rims = tree.query_ball_point(centres, distances + 2 * radius)
    return U[np.unique(np.concatenate(rims))]


def _feasible_settings(space: Space) -> Array:
    listed = settings(space)
    return listed[space.feasible(listed)]


def vertex_count(n: int, d: int) -> float:
    """Return roughly how many Voronoi vertices ``n`` points have in the unit cube."""
    return 2 * n * 4.0 ** min(d - 2, 100) + 2.0 ** min(d, 100)


def faces_of(space: Space) -> tuple[Array, Array] | None:
    """Return rows [a, b] with a·u + b ≤ 0 that bound the space and a point inside, if any do."""
    d, polytope = len(space), space.polytope
    if space.rules or space.is_discrete.any():
        return None
    faces = np.block([[-np.eye(d), np.zeros((d, 1))], [np.eye(d), -np.ones((d, 1))]])
    if polytope is None:
        return faces, np.full(d, 0.5)
    if not all(isinstance(factor, Real) and not factor.log for factor in space.factors):
        return None
    A, origin = polytope.A * polytope.spans, polytope.A @ polytope.ranges[:, 0]
    cuts = np.block(
        [[A, (origin - polytope.high)[:, None]], [-A, (polytope.low - origin)[:, None]]]
    )
    cuts = cuts[np.isfinite(cuts[:, -1])]
    faces = np.vstack([faces, cuts / np.linalg.norm(cuts[:, :-1], axis=1, keepdims=True)])
    inside = space.position(polytope.centre[None])[0]
    return (faces, inside) if (faces @ np.append(inside, 1) < -1e-6).all() else None


def _voronoi_vertices(U: Array, faces: Array, inside: Array) -> tuple[Array, Array]:
    """Return the vertices of the Voronoi cells of ``U``, clipped to the result of :func:`faces_of`.

    The distance to ``U`` is convex on a cell, so it peaks at a vertex. With z = |x|² - distance²,
    those are the vertices of the polytope {z ≥ 2 u·x - |u|² for every u}.

    Returns
    -------
    vertices : ndarray of shape (n_vertices, d + 1)
        Rows [x, z].
    halfspaces : ndarray of shape (len(U) + len(faces), d + 2)
        Rows [a, b] with a·[x, z] + b ≤ 0.
    """
    d = U.shape[1]
    planes = np.column_stack([2 * U, -np.ones(len(U)), -(U**2).sum(axis=1)])
    halfspaces = np.vstack([planes, np.insert(faces, d, 0, axis=1)])
    lid = np.append(np.zeros(d), [1, -(d + 2)])
    polytope = HalfspaceIntersection(np.vstack([halfspaces, lid]), np.append(inside, d + 1))
    return polytope.intersections[polytope.intersections[:, d] < d + 1], halfspaces


def level_voids(U: Array, existing: Array, region: tuple[Array, Array]) -> tuple[Array, float]:
    """Move ``U`` to lower the largest distances at Voronoi vertices; return it and the largest."""
    best, (radii, slopes) = U, _vertex_radii(U, existing, region)
    aim = 0.05 * radii.max()
    for _ in range(40):
        # The shortest (step, t) with radii + slopes·step ≤ max - aim + t / 20 is a least-distance
        # problem, which reduces to non-negative least squares (Lawson and Hanson 1974).
        near = radii > radii.max() - 6 * aim
        excess = (radii[near] - radii.max()) / aim + 1
        system = np.vstack([-slopes[near].T, np.full(len(excess), 0.05), excess])
        last = np.append(np.zeros(U.size + 1), 1)
        residual = system @ nnls(system, last, maxiter=100 * len(excess))[0] - last
        trial = np.clip(best - aim * residual[:-2].reshape(U.shape) / residual[-1], 0, 1)
        trial_radii, trial_slopes = _vertex_radii(trial, existing, region)
        if trial_radii.max() < radii.max():
            best, radii, slopes, aim = trial, trial_radii, trial_slopes, 1.2 * aim
        elif (aim := aim / 3) < 1e-4 * radii.max():
            break
    return best, radii.max()


def _vertex_radii(U: Array, existing: Array, region: tuple[Array, Array]) -> tuple[Array, Array]:
    """Return the distance at each Voronoi vertex, and its gradient in ``U.ravel()``."""
    n, d = U.shape
    vertices, halfspaces = _voronoi_vertices(np.vstack([U, existing]), *region)
    x = vertices[:, :d]
    radii = np.sqrt(np.maximum((x**2).sum(axis=1) - vertices[:, d], 1e-18))
    # A vertex lies on d + 1 planes, whose Lagrange multipliers weigh their points' pulls.
    slack = -(vertices @ halfspaces[:, :-1].T + halfspaces[:, -1])
    active = np.argpartition(slack, d, axis=1)[:, : d + 1]
    normals, ascent = halfspaces[active, :-1], np.column_stack([2 * x, -np.ones(len(x))])
    gram = normals @ normals.mT + 1e-12 * np.eye(d + 1)  # cospherical points make it singular
    weights = np.zeros_like(slack)
    np.put_along_axis(
        weights, active, np.linalg.solve(gram, normals @ ascent[..., None])[..., 0], 1
    )
    slopes = weights[:, :n, None] * (U - x[:, None]) / radii[:, None, None]
    return radii, slopes.reshape(len(x), -1)
