"""How one design compares with another, for a model."""

from typing import Any

import numpy as np

from skdoe.optimal.goal import Goal
from skdoe.optimal.information import Information
from skdoe.optimal.peaks import add_peaks, is_minimax
from skdoe.optimal.problem import DesignProblem
from skdoe.optimal.weights import ApproximateDesign
from skdoe.space import Space, SpaceLike, as_space
from skdoe.utils.rows import as_rows
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Rows


def efficiency(
    design: Rows | ApproximateDesign,
    reference: Rows | ApproximateDesign,
    model: Any,
    criterion: str = "D",
    *,
    space: SpaceLike | None = None,
    **options: Any,
) -> float:
    """Return the efficiency of ``design`` relative to ``reference``, run for run.

    At 0.5, ``design`` needs twice the runs for the same precision; at 0, it cannot estimate
    what the criterion is about. Kriging and ``"mse"`` do not scale with the number of runs, so
    they compare the two designs as they are.

    Parameters
    ----------
    design, reference : DataFrame, array-like of shape (n, d), or result of optimal_weights
    model : estimator
    criterion : str, default="D"
        As for :class:`~skdoe.OptimalSampler`.
    space : Space, dict or list of (low, high), optional
        Where predictions matter. By default the space of an approximate design, or else the box
        that the two designs span.
    **options
        The criterion's options, as for :class:`~skdoe.OptimalSampler`.

    Examples
    --------
    >>> from skdoe import ResponseSurface
    >>> from skdoe.metrics import efficiency
    >>> round(efficiency([[-0.5], [0.5]], [[-1], [1]], ResponseSurface(1)), 6)
    0.5
    """
    goal, pair = Goal(criterion=criterion, **options), [design, reference]
    tables = [x.points if isinstance(x, ApproximateDesign) else as_rows(x) for x in pair]
    weights = [x.weights if isinstance(x, ApproximateDesign) else None for x in pair]
    if space is None:
        space = next((x.space for x in pair if isinstance(x, ApproximateDesign)), None)
    space = Space.around(*tables) if space is None else as_space(space)
    tables = [space.conform(table) for table in tables]

    with blas_threads_for(1):
        rng, sizes = np.random.default_rng(0), [len(table) for table in tables]
        # As for a large design, kriging is judged on as many rows as it ever is.
        problem = DesignProblem(model, goal, space, rng, n_runs=512)
        if is_minimax(problem.objective):
            for table, shares in zip(tables, weights, strict=True):
                add_peaks(problem, table, shares)
        objective = problem.objective
        if not isinstance(objective, Information) or objective.kind == "error":
            if any(w is not None for w in weights) or (criterion == "D" and sizes[0] != sizes[1]):
                raise ValueError("This criterion compares exact designs; for 'D', of one size.")
            return float(np.exp(objective.loss(tables[1]) - objective.loss(tables[0])))
        own, other = map(objective.loss_per_run, tables, weights)
    if np.isinf(other):
        raise ValueError("reference cannot estimate the parameters; give one that can.")
    return float(np.exp(other - own))
