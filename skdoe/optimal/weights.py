"""Approximate designs: which settings to run, and what share of the runs each gets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from skdoe.optimal.candidates import to_boundary
from skdoe.optimal.goal import Goal
from skdoe.optimal.information import Information, InformationPool
from skdoe.optimal.models import is_parametric
from skdoe.optimal.problem import DesignProblem
from skdoe.optimal.simplex import Weighting, best_weights, tidied, weigh
from skdoe.space import Space, SpaceLike, as_space
from skdoe.space.search import climb, climb_near_ends
from skdoe.utils.checks import check_positive
from skdoe.utils.rows import as_rows, take
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows


@dataclass(frozen=True)
class ApproximateDesign:
    """Settings with weights, and how near to optimal they are proven to be.

    Attributes
    ----------
    points : DataFrame or ndarray of shape (m, n_factors)
    weights : ndarray of shape (m,)
        Positive, with sum 1.
    efficiency_bound : float
        No design is better by more than its reciprocal.
    sensitivity : callable
        Maps rows to the curve of the equivalence theorem, scaled so that an optimal design has
        1 at its points and no more elsewhere. For D, it is the standardised variance over p.
    space : Space
    """

    points: Rows
    weights: Array
    efficiency_bound: float
    sensitivity: Callable[[Rows], Array] = field(repr=False)
    space: Space = field(repr=False)


def optimal_weights(
    model: Any,
    space: SpaceLike | None = None,
    *,
    criterion: str = "D",
    candidates: Rows | None = None,
    tol: float = 1e-6,
    **options: Any,
) -> ApproximateDesign:
    """Find the best shares of the runs, whatever their number, and certify them.

    Parameters
    ----------
    model : estimator
        A parametric model, fitted or at its ``params``.
    space : Space, dict or list of (low, high)
        May be left out if there are ``candidates``.
    criterion : str, default="D"
        As for :class:`OptimalSampler`, except ``"mse"``.
    candidates : DataFrame or array-like of shape (n, n_factors), optional
        The only settings allowed. The certificate is then exact; on a continuous space it rests
        on a search for the largest sensitivity.
    tol : float, default=1e-6
        Stop once the efficiency is proven to be at least ``1 - tol``.
    **options
        ``prior``, ``prior_weights``, ``subset``, ``c`` or ``maximize``, as for
        :class:`OptimalSampler`.

    Returns
    -------
    ApproximateDesign
        With ``points``, ``weights``, ``efficiency_bound`` and ``sensitivity(X)``.

    Examples
    --------
    >>> from skdoe import ResponseSurface, optimal_weights
    >>> design = optimal_weights(ResponseSurface(2), [(-1, 1)], criterion="A")
    >>> design.points.ravel().round(3) + 0, design.weights.round(3)
    (array([-1.,  0.,  1.]), array([0.25, 0.5 , 0.25]))
    """
    if criterion == "G" and options.get("prior") is None:
        criterion = "D"  # the equivalence theorem
    goal, tol = Goal(criterion=criterion, **options), max(check_positive("tol", tol), 1e-9)
    if not is_parametric(model) or criterion in ("G", "mse"):
        raise ValueError(
            "Weights need a model with a Jacobian, and a criterion other than 'mse', or 'G' with "
            "a prior. For an exact design, use OptimalSampler."
        )
    space, pool = read_region(space, candidates)
    with blas_threads_for(1):
        problem = DesignProblem(model, goal, space, np.random.default_rng(0), pool=pool)
        rows, found, least_loss = solve_weights(problem, 1, tol)
    points = take(rows, found.rows)
    order = np.lexsort(space.to_unit(points).round(8).T[::-1])
    points = take(points, order)
    if pool is None and hasattr(points, "reset_index"):
        points = points.reset_index(drop=True)
    bound = min(float(np.exp(least_loss - found.design.loss)), 1.0)
    found.design.pool = InformationPool(found.design.objective, found.design.pool.features[:, :0])
    sensitivity = partial(_sensitivity, found.design, space)
    return ApproximateDesign(points, found.weights[order], bound, sensitivity, space)


def _sensitivity(design: Any, space: Space, X: Rows) -> Array:
    return design.sensitivity(design.objective.features(space.conform(X)))


def read_region(space: SpaceLike | None, candidates: Rows | None) -> tuple[Space, Rows | None]:
    """Return the space, by default the box of the candidates, and those of them inside it."""
    if candidates is None:
        if space is None:
            raise ValueError("Say where runs may go: give space, or candidates.")
        return as_space(space), None
    candidates = as_rows(candidates)
    box = Space.from_data(candidates) if space is None else as_space(space)
    values = box.encode(candidates)
    if space is not None:
        values = values[box.within(values)]
    if len(values) == 0:
        raise ValueError("None of the candidates lies inside the space.")
    return box, box.decode(values)


def solve_weights(problem: DesignProblem, n_runs: int, tol: float) -> tuple[Rows, Weighting, float]:
    """Return rows, the best weighting of ``n_runs`` new runs on them, and a bound on the loss."""
    objective, space, rng = problem.objective, problem.space, np.random.default_rng(0)
    assert isinstance(objective, Information)
    rows = problem.pool
    if rows is None:
        rows = space.from_unit(problem.candidates.points)
    pool = objective.pool(rows)
    start = pool.greedy(min(3 * pool.features.shape[2], pool.size), True, rng)
    if problem.pool is not None or problem.candidates.is_whole:
        found = best_weights(pool, start, n_runs, tol / 2)
        tidy = tidied(found, n_runs, tol)
        return rows, tidy, tidy.least_loss if tidy.gap <= tol else found.least_loss
    return _solve_on_space(problem, pool, start, n_runs, tol)


def _solve_on_space(
    problem: DesignProblem, grid: InformationPool, start: Array, n_runs: int, tol: float
) -> tuple[Rows, Weighting, float]:
    """Let the peaks of the sensitivity join the candidates, until none is too high."""
    space, objective, rng = problem.space, grid.objective, np.random.default_rng(0)
    U, pool, gap = problem.candidates.points, grid, 30 * tol
    outcomes: list[tuple[float, Array, Weighting, float]] = []
    for _ in range(40):
        accuracy = max(tol / 4, min(gap / 100, 1e-3))
        raw = best_weights(pool, start, n_runs, accuracy)
        found = tidied(raw, n_runs, 2 * accuracy)
        means, heaviest, shares = _merged(space, U[found.rows], found)
        peaks = _peaks(problem, raw, np.vstack([means, _promising(U, raw, rng)]), rng)
        parts = [heaviest, means, U[found.rows], U[raw.rows], peaks]
        U = np.vstack([U[: grid.size], *parts])
        features = [grid.features, objective.features(space.from_unit(U[grid.size :]))]
        pool = InformationPool(objective, np.concatenate(features, axis=1))
        ends = np.cumsum([grid.size, *map(len, parts)])
        designs = [
            weigh(pool, np.arange(*ends[k : k + 2]), weights, n_runs)
            for k, weights in enumerate([shares, shares, found.weights, raw.weights])
        ]
        # A singular design has no certificate of its own, and borrows the raw one.
        least_loss = max(design.least_loss for design in designs)
        for design in designs[:2]:
            if design.gap <= tol or (design.gap > 0.01 and design.design.loss <= least_loss + tol):
                return space.from_unit(U), design, least_loss
        merged, apart = designs[1:3]
        outcomes += [(d.design.loss - least_loss, U, d, least_loss) for d in (merged, apart)]
        gaps = [outcome[0] for outcome in outcomes]
        if min(gaps[-8:]) > 0.7 * min(gaps[:-8], default=np.inf):
            break
        gap = gaps[-1]
        carried = merged if gaps[-2] < 1.1 * gap else apart
        kept = np.concatenate([np.arange(grid.size), carried.rows, np.arange(*ends[-2:])])
        U, pool = U[kept], InformationPool(objective, pool.features[:, kept])
        start = np.arange(grid.size, pool.size)
    # Of those that are good enough, the one with the fewest points.
    _, U, found, least_loss = min(outcomes, key=lambda o: (max(o[0], tol), len(o[2].rows), o[0]))
    return space.from_unit(U), found, least_loss


def _merged(space: Space, U: Array, found: Weighting) -> tuple[Array, Array, Array]:
    """Group neighbours that teach the same; return each group's mean, heaviest point and weight."""
    w = np.concatenate(found.design.pool.features[:, found.rows], axis=1)
    is_alike = cdist(w, w, "sqeuclidean") < 0.01 * (w**2).sum(axis=1)
    is_near = cdist(U, U, "chebyshev") < 0.05
    is_near &= cdist(U * space.is_discrete, U * space.is_discrete, "chebyshev") == 0
    n_groups, group = connected_components(is_alike & is_near)
    members = (group == np.arange(n_groups)[:, None]) * found.weights
    shares, heaviest = members.sum(axis=1), U[members.argmax(axis=1)]
    means = heaviest + members @ (U - heaviest[group]) / shares[:, None]
    return np.where(space.feasible(means)[:, None], means, heaviest), heaviest, shares


def _promising(U: Array, found: Weighting, rng: np.random.Generator) -> Array:
    """Return high points of the sensitivity, some of them away from the design's own."""
    order = np.argsort(-found.sensitivity)
    return U[np.append(order[:4], rng.choice(order[: max(len(U) // 4, 1)], 12))]


def _peaks(
    problem: DesignProblem, found: Weighting, starts: Array, rng: np.random.Generator
) -> Array:
    space, design = problem.space, found.design

    def score(U: Array) -> Array:
        return design.sensitivity(design.objective.features(space.from_unit(U)))

    peaks = climb(score, space, climb_near_ends(score, space, starts), rng)[0]
    # The starts share their steps, so those on a steep low end hold the others back.
    inner = (peaks > space.unit_bounds[:, 0] + 1e-3).all(axis=1)
    if problem.has_slivers and inner.any():
        peaks[inner] = climb(score, space, peaks[inner], rng)[0]
    if space.rules:
        for radius in np.geomspace(0.1, 1e-4, 12):
            origins = np.repeat(peaks, 8, axis=0)
            radii = np.full(len(origins), radius)
            trials = to_boundary(space, origins, radii, problem.candidates.points, rng)
            trials[::8] = peaks
            best = score(trials).reshape(-1, 8).argmax(axis=1)
            peaks = trials[8 * np.arange(len(peaks)) + best]
    return peaks
