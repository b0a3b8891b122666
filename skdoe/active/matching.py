"""Which runs of a table some told ones answer, repeat or add to."""

from collections.abc import Callable

import numpy as np

from skdoe.acquisition.domains import SAME_RUN
from skdoe.active.runs import UNASKED, Run, RunTable, as_shown, is_cut_as_shown, is_same_result
from skdoe.utils.typing import Array

_SAME_ASK = 1e-3  # a told row this near a pending run, as a share of each range, answers it
_FAR = 0.1
#: Each told run, after the number that it was told under, if any.
Told = list[tuple[int | None, Run]]


class Listener:
    """Stores told runs, and remembers of earlier calls what the table does not show.

    Attributes
    ----------
    asked : dict of Run
        The runs as they were handed out, by number.
    """

    def __init__(self) -> None:
        self.asked: dict[int, Run] = {}
        self._told_alone: list[int] = []

    def store(self, table: RunTable, told: Told) -> None:
        """Put told runs in the table."""
        if not told:
            return
        told = self._with_corrections(table, told)
        news = RunTable.from_records(table.space, dict(enumerate(run for _, run in told)))
        numbers = np.array([-1 if number is None else number for number, _ in told])
        # A lone point that is told again is a replicate that ties, and not a table told twice.
        is_alone = len(told) == 1 and numbers[0] < 0
        places = _places(
            table, news, numbers, ~np.isin(table.numbers, self._told_alone * int(is_alone))
        )
        is_new = places < 0
        places[is_new] = table.add(news.values[is_new], UNASKED)
        if is_alone and table.batch[places[0]] == UNASKED:
            self._told_alone.append(int(table.numbers[places[0]]))
        for row, place in enumerate(places.tolist()):
            adds_gradient = np.isnan(table.gradients[place]) & np.isfinite(news.gradients[row])
            if table.status[place] != news.status[row] or adds_gradient.any():
                table.values[place] = news.values[row]
                table.finish(place, news.y[row], news.error[row], news.gradients[row])

    def _with_corrections(self, table: RunTable, told: Told) -> Told:
        """A run that is told as it was asked for keeps any settings typed into the journal."""
        asked = self.asked
        current = table.records(np.flatnonzero(np.isin(table.numbers, list(asked)) | table.pending))
        stayed = {
            k for k, run in asked.items() if k in current and run.settings == current[k].settings
        }
        if len(stayed) == len(asked):
            return told
        before = {k: _key(run) for k, run in asked.items() if k not in stayed}
        after = {k: _key(run) for k, run in current.items() if k not in stayed}
        # Settings that went to another row, or came from one, show a renumbering.
        swapped = {k for k in before.keys() | after.keys() if before.get(k) != after.get(k)}
        moved = {before.get(k) for k in swapped} & {after.get(k) for k in swapped} - {None}
        stale = {k for k in swapped if {before.get(k), after.get(k)} & moved}
        edited = [k for k in before if k in after and k not in stale]

        def corrected(number: int | None, run: Run) -> tuple[int | None, Run]:
            for k in edited:
                if number in (None, k) and run.is_at(asked[k], table.space):
                    return k, run._replace(settings=current[k].settings)
            return None if number in stale else number, run

        return [corrected(*pair) for pair in told]


def _key(run: Run) -> tuple[str, ...]:
    """Return the settings, in a form that a spreadsheet's rounding keeps."""
    return tuple(f"{as_shown(x):.6g}" if isinstance(x, float) else str(x) for x in run.settings)


def _places(table: RunTable, news: RunTable, numbers: Array, is_free: Array) -> Array:
    """Return the position of the free run that each told row answers or repeats, or -1."""
    places = np.full(len(news), -1)
    ours, theirs = (table.space.position(part.values) for part in (table, news))
    pending, failed, news_done = table.pending, table.failed, news.done
    # Another table's run numbers show in settings that are mostly far from those asked for.
    _, rows, runs = np.intersect1d(numbers, table.numbers[pending], return_indices=True)
    is_far = np.abs(theirs[rows] - ours[pending][runs]) > _FAR
    is_foreign = is_far.size >= 4 and is_far.mean() > 0.5

    is_cut = np.vectorize(is_cut_as_shown, otypes=[bool])

    def gaps_to(row: int, runs: Array) -> Array:
        values, told = table.values[runs], news.values[row]
        gaps = np.abs(ours[runs] - theirs[row])
        is_near = (gaps > 0) & (np.abs(values - told) < 0.01 * np.abs(told))
        a, b = values[is_near], np.broadcast_to(told, values.shape)[is_near]
        gaps[is_near] *= ~is_cut(a, b)
        return gaps.max(axis=1)

    def repeats(row: int) -> Array:
        if not news_done[row]:
            return failed
        y = news.y[row]
        is_same = np.abs(table.y - y) <= 0.01 * abs(y)
        is_same[is_same] = gaps_to(row, is_same) <= _SAME_ASK
        is_same[is_same] = [is_same_result(y, other) for other in table.y[is_same]]
        return is_same

    def numbered(row: int) -> Array:
        return table.numbers == numbers[row]

    rules: list[tuple[Callable[[int], Array], float]] = [
        (lambda row: numbered(row) & pending, _FAR if is_foreign else np.inf),
        (lambda row: numbered(row) & (repeats(row) | failed), _SAME_ASK),
        (lambda row: pending, SAME_RUN),
        (repeats, SAME_RUN),
        (lambda row: pending, _SAME_ASK),
    ]
    for eligible, tolerance in rules:
        for row in np.flatnonzero(places < 0).tolist() if is_free.any() else ():
            if len(options := np.flatnonzero(eligible(row) & is_free)):
                gaps = gaps_to(row, options)
                if gaps.min() <= tolerance:
                    places[row] = options[gaps.argmin()]
                    is_free[places[row]] = False
    return places
