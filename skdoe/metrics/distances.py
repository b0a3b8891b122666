"""Criteria made of the distances between runs, and from the space to the runs."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_array

from skdoe.sampling.neighbours import spacings
from skdoe.sampling.voids import probe_points, rim_of_largest_void, voids
from skdoe.space import Space, SpaceLike, as_space
from skdoe.utils.checks import check_positive
from skdoe.utils.encoding import is_clean
from skdoe.utils.rows import blocks, unmasked
from skdoe.utils.typing import Array, Rows

_MAX_VERTICES = 1.1e5  # of a Voronoi diagram, for an exact fill distance


@cache
def _unit_cube(d: int) -> Space:
    return Space([(0, 1)] * d)


def unit_design(
    X: Rows, space: SpaceLike | None, *, min_rows: int = 1, in_cube: bool = False
) -> tuple[Space, Array]:
    """Return the space, by default the unit cube, and the checked unit points of a design."""
    if space is None:
        U = X if is_clean(X, 2) else check_array(unmasked(X), dtype=np.float64, input_name="X")
        space = _unit_cube(U.shape[1])
    else:
        space = as_space(space)
        U = space.to_unit(X)
    if len(U) < min_rows:
        raise ValueError(f"This criterion needs at least {min_rows} runs; X has {len(U)}.")
    if in_cube and (np.abs(U - 0.5) > 0.5 + 1e-6).any():
        raise ValueError(
            "X has runs outside the space, which is the unit cube by default. "
            "Pass the space that the design was made for."
        )
    return space, np.clip(U, 0, 1) if in_cube else U


def min_distance(X: Rows, space: SpaceLike | None = None) -> float:
    """Return the least distance between two runs: the maximin criterion. Greater is better.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n, d)
    space : Space, dict or list of (low, high), optional
        Distances are taken on its unit cube, where two categorical levels are 1 apart.
        By default ``X`` is taken as it is.

    Examples
    --------
    >>> from skdoe.metrics import min_distance
    >>> min_distance([[0, 0], [3, 40], [10, 100]], [(0, 10), (0, 100)])
    0.5
    """
    return float(_spacings(X, space).min())


def mesh_ratio(X: Rows, space: SpaceLike | None = None) -> float:
    """Return the largest distance from a run to its nearest neighbour, over the least.

    It is 1 on a regular grid, and infinite if a run is repeated. The parameters are those of
    :func:`min_distance`.

    Examples
    --------
    >>> from skdoe.metrics import mesh_ratio
    >>> mesh_ratio([[0], [0.25], [1]])
    3.0
    """
    gaps = _spacings(X, space)
    return float(gaps.max() / gaps.min()) if gaps.min() > 0 else np.inf


def spacing_cv(X: Rows, space: SpaceLike | None = None) -> float:
    """Return the standard deviation of the distances to nearest neighbours, over their mean.

    It is 0 on a regular grid, and infinite if every run is repeated. The parameters are those
    of :func:`min_distance`.

    Examples
    --------
    >>> from skdoe.metrics import spacing_cv
    >>> spacing_cv([[0], [0.5], [1]])
    0.0
    """
    gaps = _spacings(X, space)
    return float(gaps.std() / gaps.mean()) if gaps.any() else np.inf


def phi_p(X: Rows, space: SpaceLike | None = None, *, p: float = 50) -> float:
    """Return Morris and Mitchell's (Σ distance^-p)^(1/p), over pairs. Smaller is better.

    It tends to 1 / :func:`min_distance` as ``p`` grows, and has the same other parameters.

    Examples
    --------
    >>> from skdoe.metrics import phi_p
    >>> round(phi_p([[0], [0.5], [1]], p=1), 6)
    5.0
    """
    p = check_positive("p", p)
    space, U = unit_design(X, space, min_rows=2)

    def log_terms(A: Array, B: Array) -> Array:
        terms = cdist(A, B, "sqeuclidean")
        return np.multiply(np.log(terms, out=terms), -p / 2, out=terms)

    return float(np.exp(_log_sum_over_pairs(space.embed(U), log_terms) / p))


def maxpro(X: Rows, space: SpaceLike | None = None) -> float:
    """Return the maximum projection criterion (Joseph, Gul and Ba 2015). Smaller is better.

    It is the d-th root of the mean, over pairs, of 1 / Π gap², and is infinite if two runs
    share a value. A discrete factor of L levels, whose values must be shared, adds 1 / L² to
    each gap². The parameters are those of :func:`min_distance`.

    Examples
    --------
    >>> from skdoe.metrics import maxpro
    >>> round(maxpro([[0, 0], [0.5, 0.5]]), 6)
    4.0
    """
    space, U = unit_design(X, space, min_rows=2)

    def log_terms(A: Array, B: Array) -> Array:
        total = np.zeros((len(A), len(B)))
        for k, factor in enumerate(space.factors):
            gaps = A[:, [k]] - B[:, k]
            total -= np.log(
                (gaps != 0 if space.is_categorical[k] else gaps**2) + factor.n_levels**-2.0
            )
        return total

    n, d = U.shape
    return float(np.exp((_log_sum_over_pairs(U, log_terms) - np.log(n * (n - 1) / 2)) / d))


def fill_distance(X: Rows, space: SpaceLike | None = None, *, pool: Rows | None = None) -> float:
    """Return how far a point of the space can be from the nearest run. Smaller is better.

    This is the minimax criterion, or dispersion. It is exact for a pool, a small discrete
    space, and real factors under linear inequalities in low dimension (up to about 50,000 runs
    in 2, 3,000 in 4 and 200 in 6). Elsewhere it is the largest distance that a search finds.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n, d)
    space : Space, dict or list of (low, high), optional
        Distances are taken on its unit cube. By default it is the unit cube.
    pool : DataFrame or array-like of shape (n_rows, d), optional
        Cover these rows instead of the space.

    Examples
    --------
    >>> from skdoe import GridSampler
    >>> from skdoe.metrics import fill_distance
    >>> round(fill_distance(GridSampler(space=[(0, 1), (0, 1)]).sample(25)), 4)
    0.1768
    """
    region, U = unit_design(X, space, in_cube=space is None and pool is None)
    if pool is None:
        rng, rim = np.random.default_rng(0), rim_of_largest_void(region, U, _MAX_VERTICES)
        farthest = voids(region, rim, lambda: probe_points(region, 2**15, rng), 2000, _MAX_VERTICES)
    else:
        farthest = region.to_unit(pool)
    return float(KDTree(region.embed(U)).query(region.embed(farthest))[0].max())


def _spacings(X: Rows, space: SpaceLike | None) -> Array:
    space, U = unit_design(X, space, min_rows=2)
    points = space.embed(U)
    return spacings(points, points[:0])


def _log_sum_over_pairs(U: Array, log_terms: Callable[[Array, Array], Array]) -> float:
    """Return log Σ exp(term) over pairs of rows, block by block."""
    sums = []
    for block in blocks(len(U) - 1, len(U)):
        with np.errstate(divide="ignore"):
            terms = log_terms(U[:-1][block], U[block.start + 1 :])
        terms[:, : len(terms)][np.tri(len(terms), k=-1, dtype=bool)] = -np.inf
        if (top := terms.max()) == np.inf:
            return np.inf
        sums.append(top + np.log(np.exp(terms[terms >= top - 50] - top).sum()))
    return float(np.logaddexp.reduce(sums))
