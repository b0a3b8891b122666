"""Rules that end a campaign before its budget."""

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from skdoe.active.planner import Planner
from skdoe.active.runs import RunTable
from skdoe.posterior.adapters import unwrap


def stop_reason(
    planner: Planner, target_q2: float | None, min_improvement: float | None, table: RunTable
) -> str | None:
    """Return the name of the rule that is met, if any.

    It must hold both before and after the last batch, since one estimate may be lucky.
    """
    before = table.first(int((table.batch == table.batch[-1]).argmax()))
    # A plateau says nothing about the rest of the space.
    if before.done.sum() < 3 or np.ptp(before.y[before.done]) == 0:
        return None
    if target_q2 is not None and all(_q2(planner, runs) >= target_q2 for runs in (table, before)):
        return "target_q2"
    if min_improvement is not None and all(
        planner.best_log_score(runs) < np.log(min_improvement) for runs in (table, before)
    ):
        return "min_improvement"
    return None


def _q2(planner: Planner, table: RunTable) -> float:
    """Return the share of the variance that leave-one-out predictions explain."""
    y, model = table.y[table.done], planner.models.working(table, planner.to_rows)
    if hasattr(final := unwrap(model)[1], "loo"):
        return float(r2_score(y, final.loo()[0]))
    X = planner.to_rows(table.values[table.done])
    return float(
        r2_score(y, cross_val_predict(model, X, y, cv=LeaveOneOut(), n_jobs=planner.n_jobs))
    )
