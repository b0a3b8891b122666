"""Steering away from where runs fail."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr

from skdoe.acquisition.domains import LogScore
from skdoe.active.runs import RunTable
from skdoe.surrogates.kriging.regressor import KrigingRegressor
from skdoe.utils.typing import Array, Rows

_CAUTION = 4  # scores are weighted by this power of the probability of success
_BARRIER = 1e6  # outweighs the logarithm of any score
_GAPS = {False: 100, True: 3}  # that make a penalty of a lone response, and of tied ones


def penalties_as_failures(table: RunTable, sign: int) -> RunTable:
    """Return the table as an optimiser should see it: a run that gave a penalty has failed.

    A penalty is a worst response whose gap to all the others is many times their range. Beside
    it a model would see nothing of them.
    """
    scores = sign * table.y
    others = scores[scores > np.nanmin(scores, initial=np.inf)]
    if len(others) < 3 or np.ptp(others) == 0:
        return table
    is_penalty = scores < others.min()
    if others.min() - scores[is_penalty][0] < _GAPS[is_penalty.sum() > 1] * np.ptp(others):
        return table
    seen = table.first(len(table))
    seen.status = np.where(is_penalty, "failed", table.status)
    seen.y = np.where(is_penalty, np.nan, table.y)
    return seen


def standing_in_for_dead_levels(
    table: RunTable, to_rows: Callable[[Array], Rows]
) -> Callable[[Array], Rows]:
    """Return ``to_rows`` for an encoder, which has not met a level whose runs have all failed."""
    done, failed = table.values[table.done], table.values[table.failed]
    columns = np.flatnonzero(table.space.is_categorical)
    dead = {j: np.setdiff1d(failed[:, j], done[:, j]) for j in columns}

    def rows(values: Array) -> Rows:
        values = values.copy()
        for j, levels in dead.items():
            values[np.isin(values[:, j], levels), j] = done[0, j]
        return to_rows(values)

    return rows


def avoiding_failures(table: RunTable, reference: Array) -> tuple[LogScore, Array]:
    """Return a log weight on scores, and the part of ``reference`` where runs should succeed.

    The probability of success comes from kriging the labels ±1, whose length scales find the
    factors that cause failures. Failures that strike at random pass for noise, and steer little.
    Points with under two thirds of the best chance are barred.
    """
    space, finished = table.space, ~table.pending

    def coordinates(values: Array) -> Array:
        return space.embed(space.position(values))

    labels = np.where(table.done[finished], 1.0, -1.0)
    # One or two failures cannot show which factor is to blame, so they bar only their vicinity.
    length = 0.15 * np.sqrt(len(space)) if table.failed.sum() < 3 else None
    model = KrigingRegressor("matern32", length_scale=length)
    model.fit(coordinates(table.values[finished]), labels)

    def log_chance(values: Array) -> Array:
        mean, std = model.predict(coordinates(values), return_std=True, include_noise=True)
        return log_ndtr(mean / np.maximum(std, 0.25))

    chances = log_chance(reference)
    least = chances.max() + np.log(2 / 3)

    def log_weight(values: Array) -> Array:
        chance = log_chance(values)
        return _CAUTION * chance - _BARRIER * np.maximum(least - chance, 0) ** 2

    return log_weight, reference[chances >= least]
