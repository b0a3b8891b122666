"""Which runs of a table some told ones answer, repeat or add to."""

from collections.abc import Callable

import numpy as np

from skdoe.acquisition.domains import SAME_RUN
from skdoe.active.runs import SAME_RESULT, UNASKED, Run, RunTable
from skdoe.utils.typing import Array

_SAME_ASK = 1e-3  # a told row this near a pending run, as a share of each range, answers it
#: Each told run, after the number that it was told under, if any.
Told = list[tuple[int | None, Run]]


def store(table: RunTable, told: Told) -> list[int]:
    """Put told runs in the table, and return the positions that changed."""
    if not told:
        return []
    news = RunTable.from_records(table.space, dict(enumerate(run for _, run in told)))
    places = _places(table, news, [number for number, _ in told])
    is_new = places < 0
    places[is_new] = table.add(news.values[is_new], UNASKED)
    changed = []
    for row, place in enumerate(places.tolist()):
        adds_gradient = np.isnan(table.gradients[place]) & np.isfinite(news.gradients[row])
        if table.status[place] != news.status[row] or adds_gradient.any():
            table.values[place] = news.values[row]
            table.finish(place, news.y[row], news.error[row], news.gradients[row])
            changed.append(place)
    return changed


def _places(table: RunTable, news: RunTable, numbers: list[int | None]) -> Array:
    """Return the position of the run that each told row answers or repeats, or -1."""
    places, is_free = np.full(len(news), -1), np.ones(len(table), dtype=bool)
    ours, theirs = (table.space.position(part.values) for part in (table, news))
    pending, failed, news_done = table.pending, table.failed, news.done

    def repeats(row: int) -> Array:
        y = news.y[row]
        return np.abs(table.y - y) <= SAME_RESULT * abs(y) if news_done[row] else failed

    def numbered(row: int) -> Array:
        return table.numbers == (-1 if numbers[row] is None else numbers[row])

    rules: list[tuple[Callable[[int], Array], float]] = [
        (lambda row: numbered(row) & pending, np.inf),
        (lambda row: numbered(row) & (repeats(row) | failed), _SAME_ASK),
        (lambda row: pending, SAME_RUN),
        (repeats, SAME_RUN),
        (lambda row: pending, _SAME_ASK),
    ]
    for eligible, tolerance in rules:
        for row in np.flatnonzero(places < 0).tolist() if is_free.any() else ():
            if len(options := np.flatnonzero(eligible(row) & is_free)):
                gaps = np.abs(ours[options] - theirs[row]).max(axis=1)
                if gaps.min() <= tolerance:
                    places[row] = options[gaps.argmin()]
                    is_free[places[row]] = False
    return places
