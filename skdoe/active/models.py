"""The estimator fitted on a campaign's runs, at the least cost that keeps it a function of them."""

import hashlib
import math
import warnings
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from skdoe.acquisition.base import Strategy
from skdoe.active.runs import RunTable
from skdoe.utils.typing import Array, Rows

_GROWTH = 1.15  # the kernels are chosen anew each time that the runs have grown by this factor
_WARM_SHARE = 0.04  # in between, their parameters are refined each time that this share is added
_WARM_STEPS = 3


def last_checkpoint(n_runs: int) -> int:
    """Return the last count of runs, up to ``n_runs``, at which the model is fitted afresh."""
    count = 1
    while (following := max(count + 1, math.floor(count * _GROWTH))) <= n_runs:
        count = following
    return count


class Models:
    """Fits of one ``estimator``, of which the latest of each kind is remembered."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self._latest: dict[str, tuple[bytes, Any]] = {}
        self._reports: dict[bytes, dict[str, float]] = {}

    def final(self, table: RunTable, to_rows: Callable[[Array], Rows]) -> Any:
        """Return the estimator fitted afresh on all the runs that are done."""
        return self._fitted("final", table, np.flatnonzero(table.done), to_rows)

    def working(self, table: RunTable, to_rows: Callable[[Array], Rows]) -> Any:
        """Return the model for choosing runs: fitted at the last checkpoint, and updated since.

        Every update starts from that checkpoint, so resuming replays no long chain.
        """
        done = np.flatnonzero(table.done)
        count = last_checkpoint(len(done)) if _can_update(self.estimator) else len(done)
        # A Pipeline's encoder cannot meet a level that came after the checkpoint.
        if isinstance(self.estimator, Pipeline):
            for column in table.values[done][:, table.space.is_categorical].T:
                count = max(count, np.unique(column, return_index=True)[1].max() + 1)
        model = self._fitted("working", table, done[:count], to_rows)

        def grown(model: Any, runs: Array, n_steps: int) -> Any:
            X, extras = to_rows(table.values[runs]), self._extras(table, runs)
            return _updated(model, X, table.y[runs], n_steps, extras)

        warm = done[: len(done) - (len(done) - count) % math.ceil(count * _WARM_SHARE)]
        if len(warm) > count:
            model = self._remembered("warm", table, warm, lambda: grown(model, warm, _WARM_STEPS))
        return model if len(warm) == len(done) else grown(model, done, 0)

    def report(
        self, strategy: Strategy, table: RunTable, to_rows: Callable[[Array], Rows]
    ) -> dict[str, float]:
        """Return what the strategy reports of the model after ``table``."""
        done = np.flatnonzero(table.done)
        if (key := _fingerprint(table, done)) not in self._reports:
            self._reports[key] = strategy.report(self._fitted("report", table, done, to_rows))
        return self._reports[key]

    def _fitted(
        self, kind: str, table: RunTable, runs: Array, to_rows: Callable[[Array], Rows]
    ) -> Any:
        def fit() -> Any:
            X, extras = to_rows(table.values[runs]), self._extras(table, runs)
            with warnings.catch_warnings():
                if kind != "final":  # an early fit that has not settled still points the way
                    warnings.simplefilter("ignore", ConvergenceWarning)
                return clone(self.estimator).fit(X, table.y[runs], **extras)

        return self._remembered(kind, table, runs, fit)

    def _remembered(self, kind: str, table: RunTable, runs: Array, fit: Callable[[], Any]) -> Any:
        key = _fingerprint(table, runs)
        if kind not in self._latest or self._latest[kind][0] != key:
            self._latest[kind] = key, fit()
        return self._latest[kind][1]

    def _extras(self, table: RunTable, runs: Array) -> dict[str, Array]:
        gradients = table.gradients[runs]
        is_given = np.isfinite(gradients[:, ~table.space.is_categorical])
        if is_given.size and is_given.all() and has_fit_parameter(self.estimator, "gradients"):
            return {"gradients": gradients}
        return {}


def _fingerprint(table: RunTable, runs: Array) -> bytes:
    data = np.column_stack([table.values[runs], table.y[runs], table.gradients[runs]])
    return hashlib.sha256(data.tobytes()).digest()


def _can_update(estimator: Any) -> bool:
    return (
        _can_update(estimator[-1])
        if isinstance(estimator, Pipeline)
        else hasattr(estimator, "updated")
    )


def _updated(model: Any, X: Rows, y: Array, n_steps: int, extras: dict[str, Array]) -> Any:
    if not isinstance(model, Pipeline):
        return model.updated(X, y, n_steps=n_steps, **extras)
    *earlier, (name, last) = model.steps
    pipeline = copy(model)
    pipeline.steps = [
        *earlier,
        (name, _updated(last, model[:-1].transform(X) if earlier else X, y, n_steps, {})),
    ]
    return pipeline
