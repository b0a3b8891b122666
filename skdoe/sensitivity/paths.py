"""Paths of a posterior over a pick-freeze design, at a cost that is linear in its rows."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from skdoe.posterior.base import Posterior
from skdoe.sensitivity.pick_freeze import PickFreeze
from skdoe.utils.linalg import gaussian_draws, jittered_cholesky
from skdoe.utils.typing import Array, Rows

_N_ANCHORS = 256
_BLOCK_POINTS = 192


def error_paths(
    posterior: Posterior,
    design: PickFreeze,
    to_rows: Callable[[Array], Rows],
    n_rows: int,
    n_paths: int,
    rng: np.random.Generator,
) -> Array:
    """Return draws of the posterior's error on the first rows, as (n_sheets, n_rows, n_paths).

    A path is drawn at some anchors, then on each block of rows given those. A block holds all
    the sheets of its rows, and the estimators multiply outputs only within a row, so their
    means are exact. Only the correlation between blocks that the anchors miss is lost.
    """
    anchors = posterior.at(to_rows(design.sheet(1, slice(-_N_ANCHORS, None))))
    cov = anchors.cov(anchors)
    # The ridge keeps the rounding noise of a nearly singular covariance from being magnified.
    factor = jittered_cholesky(cov + 1e-3 * anchors.variance.mean() * np.eye(len(cov)))
    shared = rng.standard_normal((len(cov), n_paths))
    paths = np.empty((design.n_sheets, n_rows, n_paths))
    size = max(_BLOCK_POINTS // design.n_sheets, 1)
    for start in range(0, n_rows, size):
        rows = slice(start, min(start + size, n_rows))
        values = np.vstack([design.sheet(k, rows) for k in range(design.n_sheets)])
        belief = posterior.at(to_rows(values))
        loadings = solve_triangular(factor, anchors.cov(belief), lower=True, check_finite=False)
        rest = gaussian_draws(belief.cov(belief) - loadings.T @ loadings, n_paths, rng)
        paths[:, rows] = (loadings.T @ shared + rest).reshape(design.n_sheets, -1, n_paths)
    return paths
