"""Local maximisation of a score over a space, from many starts at once."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.optimize import Bounds, minimize

from skdoe.space.space import Space
from skdoe.space.walk import neighbours
from skdoe.utils.typing import Array

#: Maps unit points (n, d) to scores (n,). It is only ever given points of the cube.
UnitScore = Callable[[Array], Array]

_STEP = 1e-4  # any smaller, and the rounding in a smooth kernel's score swamps its slope


class _OutOfSteps(Exception):
    """L-BFGS-B's own limit lets a line search run on."""


def climb(
    score: UnitScore,
    space: Space,
    starts: Array,
    rng: np.random.Generator,
    n_steps: int = 30,
    scores: Array | None = None,
    tolerance: float = 0.0,
) -> tuple[Array, Array]:
    """Return feasible unit points that score no less than ``starts``, and their scores.

    Each of about ``n_steps`` calls of ``score`` serves all the starts. Their ``scores`` may be
    given, to save a call. The climb ends early once steps change them by under ``tolerance``.
    """
    U, scores = starts.copy(), np.array(score(starts) if scores is None else scores)
    if space.constraints or space.is_discrete.any():
        U, scores = _climb_by_neighbours(score, space, U, scores, rng, n_steps)
    free = ~(space.is_discrete | (space.polytope.tied if space.polytope else False))
    if n_steps and free.any() and (finite := np.isfinite(scores)).any():
        U[finite], scores[finite] = _climb_by_gradient(
            score, space, U[finite], scores[finite], free, n_steps, tolerance
        )
    return U, scores


def climb_near_ends(score: UnitScore, space: Space, U: Array) -> Array:
    """Improve, a coordinate at a time, the points that are too near a low end for :func:`climb`.

    A coordinate that is so near moves on a log scale.
    """
    low, high = space.unit_bounds.T
    is_near = (low < U) & (low + 10 * _STEP > U) & ~space.is_discrete
    U, rows = U.copy(), np.flatnonzero(is_near.any(axis=1))
    for reach in 8.0 ** -np.arange(6 if len(rows) else 0):
        moves = reach * np.append(0, np.linspace(-1, 1, 16))  # a tie leaves the point alone
        for j in np.flatnonzero(~space.is_discrete):
            scaled = (U - low)[rows, j, None] * np.expm1(6 * moves)
            trials = np.repeat(U[rows, None], len(moves), axis=1)
            trials[:, :, j] += np.where(is_near[rows, j, None], scaled, moves)
            points = np.clip(trials.reshape(-1, len(space)), low, high)
            scores = np.where(space.feasible(points), score(points), -np.inf)
            best = scores.reshape(len(rows), -1).argmax(axis=1)
            U[rows] = points[len(moves) * np.arange(len(rows)) + best]
    return U


def _climb_by_gradient(
    score: UnitScore,
    space: Space,
    U: Array,
    scores: Array,
    free: Array,
    n_steps: int,
    tolerance: float,
) -> tuple[Array, Array]:
    """Run L-BFGS-B on the sum of the starts' scores, and keep the best that each one visits."""
    n, n_free = len(U), int(free.sum())
    shifts = _STEP * np.eye(len(space))[free]
    stencil = np.vstack([np.zeros(len(space)), shifts, -shifts])
    low, high = space.unit_bounds.T
    trial, unit, n_calls, n_idle = U.copy(), 0.0, 0, 0

    def loss(x: Array) -> tuple[float, Array]:
        nonlocal unit, n_calls, n_idle
        if (n_calls := n_calls + 1) > n_steps or n_idle > 1:
            raise _OutOfSteps
        trial[:, free] = x.reshape(n, n_free)
        points = np.clip(trial[:, None] + stencil, low, high)
        values = score(points.reshape(-1, len(space))).reshape(n, -1)
        n_idle = (n_idle + 1) * bool(np.abs(values[:, 0] - scores).max() < tolerance and unit)
        better = (values[:, 0] > scores) & space.feasible(trial)
        U[better], scores[better] = trial[better], values[better, 0]
        if not (np.abs(values) < 1e100).all():
            return 1e100, np.zeros_like(x)
        widths = (points[:, 1 : n_free + 1] - points[:, n_free + 1 :]).sum(axis=2)
        slopes = (values[:, 1 : n_free + 1] - values[:, n_free + 1 :]) / widths
        # The first step follows the gradient: make it a tenth of the cube, in any units.
        unit = unit or 10 * float(np.abs(slopes).max()) or 1.0
        return -values[:, 0].sum() / unit, -slopes.ravel() / unit

    with suppress(_OutOfSteps):
        minimize(
            loss,
            U[:, free].ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(np.tile(low[free], n), np.tile(high[free], n)),
            options={"maxls": 8, "ftol": 1e-13, "gtol": 1e-8},
        )
    return U, scores


def _climb_by_neighbours(
    score: UnitScore, space: Space, U: Array, scores: Array, rng: np.random.Generator, n_steps: int
) -> tuple[Array, Array]:
    """Move each start to its best random neighbour, with a radius that follows success."""
    n, n_trials = len(U), 8 + 4 * len(space)
    radius = np.full(n, 0.1)
    for _ in range(n_steps):
        radii = np.repeat(radius, n_trials) * 4 ** rng.uniform(-1, 1, n * n_trials)
        trials = neighbours(space, np.repeat(U, n_trials, axis=0), radii, rng)
        trial_scores = score(trials)
        best = trial_scores.reshape(n, n_trials).argmax(axis=1) + n_trials * np.arange(n)
        better = trial_scores[best] > scores
        U = np.where(better[:, None], trials[best], U)
        scores = np.where(better, trial_scores[best], scores)
        radius = np.where(better, np.minimum(np.sqrt(radius * radii[best]), 0.5), radius / 3)
    return U, scores
