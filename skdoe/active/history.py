"""A campaign's progress, batch by batch."""

import numpy as np
import pandas as pd

from skdoe.acquisition.base import Strategy
from skdoe.active.campaign import Campaign


def history(campaign: Campaign, strategy: Strategy) -> pd.DataFrame:
    """Return one row per batch. It is worked out from the runs, so it survives a restart."""
    table, records = campaign.table, []
    best = np.nanmax if strategy.sign > 0 else np.nanmin
    has_report = type(strategy).report is not Strategy.report
    for end in np.flatnonzero(np.diff(table.batch, append=-2)) + 1:
        runs = table.first(int(end))
        record = {
            "n_runs": int((~runs.pending).sum()),
            "n_failed": int(runs.failed.sum()),
            "best_y": best(runs.y) if runs.done.any() else np.nan,
        }
        if has_report and runs.done.sum() > 1:
            record |= campaign.models.report(strategy, runs, campaign.model_rows)
        records.append(record)
    return pd.DataFrame(records or {"n_runs": [], "n_failed": [], "best_y": []})
