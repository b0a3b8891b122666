"""How near to the best an exact design is proven to be."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from skdoe.optimal.information import Information
from skdoe.optimal.problem import DesignProblem
from skdoe.optimal.weights import solve_weights
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Rows

_BOUND_TOLERANCE = 1e-4


class Certificate:
    """Compares an exact design with a bound on all approximate ones."""

    def __init__(self, problem: DesignProblem, design: Rows) -> None:
        objective = problem.objective
        is_bounded = isinstance(objective, Information) and objective.kind != "error"
        self.problem, self.design = problem if is_bounded else None, design

    @cached_property
    def bound(self) -> float:
        if self.problem is None:
            return np.nan
        problem, n = copy.copy(self.problem), len(self.design)
        objective = problem.objective
        assert isinstance(objective, Information)
        with blas_threads_for(1):
            if objective.kind != "maximum":
                least_loss = solve_weights(problem, n, _BOUND_TOLERANCE)[2]
            elif problem.existing is None:  # the variances at the runs sum to p
                least_loss = np.log(objective.base.shape[1] / n)
            else:  # a maximum is no less than a mean
                assert objective.targets is not None
                targets = objective.targets / np.sqrt(objective.targets.shape[2])
                problem.objective = replace(objective, kind="trace", targets=targets)
                least_loss = solve_weights(problem, n, _BOUND_TOLERANCE)[2]
            return min(float(np.exp(least_loss - objective.loss(self.design))), 1.0)
