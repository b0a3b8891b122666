"""The G criterion beyond its grid: the peaks of a design's variance join the targets."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skdoe.optimal.information import Information
from skdoe.optimal.objective import Objective
from skdoe.optimal.problem import DesignProblem
from skdoe.optimal.weights import solve_weights
from skdoe.space.search import climb, climb_near_ends
from skdoe.utils.rows import take
from skdoe.utils.typing import Array, Rows

_ROUNDS = 4
_SLACK = 0.01  # by which the log of the highest peak may exceed that on the targets


def is_minimax(objective: Objective) -> bool:
    """Return whether this is the G criterion of a parametric model."""
    return isinstance(objective, Information) and objective.kind == "maximum"


def search_with_peaks(
    problem: DesignProblem, search: Callable[[Objective], Array], rows_of: Callable[[Array], Rows]
) -> Array:
    """Search, and again while the result has a peak between the targets of ``problem``."""
    assert isinstance(problem.objective, Information)
    # By the equivalence theorem, a good design's variance peaks near the D-optimal settings.
    guide = copy.copy(problem)
    guide.objective = replace(problem.objective, kind="determinant", targets=None)
    rows, weighting, _ = solve_weights(guide, 1, 1e-2)
    _add_targets(problem, take(rows, weighting.rows))
    designs = []
    for _ in range(_ROUNDS):
        designs.append(search(problem.objective))
        before = problem.objective.loss(rows := rows_of(designs[-1]))
        add_peaks(problem, rows)
        if problem.objective.loss(rows) < before + _SLACK:
            break
    return min(designs, key=lambda design: problem.objective.loss(rows_of(design)))


def add_peaks(problem: DesignProblem, design: Rows, weights: Array | None = None) -> None:
    """Add to the targets of ``problem`` the points where the variance of ``design`` is highest."""
    objective, space = problem.objective, problem.space
    assert isinstance(objective, Information)
    runs = objective.features(design)
    weighted = runs if weights is None else runs * weights[:, None]
    covariance = np.linalg.pinv(objective.base + runs.mT @ weighted, hermitian=True)

    def variances(rows: Rows) -> Array:
        features = objective.features(rows)
        return (features @ covariance * features).sum(axis=2)

    rows = space.from_unit(problem.candidates.points) if problem.pool is None else problem.pool
    listed = variances(rows)
    tops = listed.max(axis=1, keepdims=True) + 1e-300
    highest = np.argsort(-(listed / tops).max(axis=0))[:128]
    _add_targets(problem, take(rows, highest))
    if problem.pool is None and not problem.candidates.is_whole:

        def score(U: Array) -> Array:
            return (variances(space.from_unit(U)) / tops).max(axis=0)

        own = np.clip(np.unique(space.to_unit(design), axis=0)[:32], *space.unit_bounds.T)
        starts = np.vstack([problem.candidates.points[highest[::4]], own[space.feasible(own)]])
        peaks = climb(score, space, climb_near_ends(score, space, starts), np.random.default_rng(0))
        _add_targets(problem, space.from_unit(peaks[0]))


def _add_targets(problem: DesignProblem, rows: Rows) -> None:
    objective = problem.objective
    assert isinstance(objective, Information)
    assert objective.targets is not None
    targets = np.concatenate([objective.targets, objective.features(rows).mT], axis=2)
    problem.objective = replace(objective, targets=targets)
