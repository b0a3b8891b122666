"""Keeping a learner's runs and a file in step, while people edit the file."""

import os
from collections import defaultdict
from contextlib import suppress
from typing import Any

from skdoe.active.cells import CellError, find_columns
from skdoe.active.journal.ledger import Ledger
from skdoe.active.journal.sheet import Sheet
from skdoe.active.journal.stamp import Stamp, identity_of
from skdoe.active.journal.storage import Storage
from skdoe.active.runs import UNASKED, Run, input_columns
from skdoe.active.text import is_blank, unescape
from skdoe.space import Categorical, Space
from skdoe.space.factors import Constant


class Journal:
    """A three-way merge of the file as it was last seen, as it is, and the learner's changes.

    Attributes
    ----------
    saved : dict of Run
        What the file held when it was last read or written.
    unsaved : dict of Run
        The learner's changes since.
    moved : dict
        The new numbers of unsaved runs whose own were taken.
    is_open : bool
        False in a copy, which must never write.
    """

    _space: Space

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.storage = Storage(path)
        self.name = str(self.storage.path)
        self.is_open = self.check_space = True
        self.saved: dict[int, Run] = {}
        self.unsaved: dict[int, Run] = {}
        self.moved: dict[int, int] = {}
        self._identity = ""  # the space that the file is known to be for
        self._ledger: Ledger | None = None
        self._data = b""
        # The count of writes, and those by which each run was added and finished.
        self._clock = 0
        self._added: dict[int, int] = {}
        self._finished: dict[int, int] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"is_open": False, "_ledger": None, "_data": b""}

    def forget(self) -> None:
        """Meet the file as if for the first time."""
        self.saved, self._identity, self._ledger = {}, "", None

    def seed(self) -> int | None:
        """Return the seed that the file was begun with."""
        stamp = Stamp.find(Sheet(self.storage.read(), self.name).header, self.name)
        return stamp.seed if stamp else None

    def pool_outline(self) -> Space | None:
        """Return a space with the columns of the pool that the file is for, if it is for one."""
        sheet = Sheet(self.storage.read(), self.name)
        stamp = Stamp.find(sheet.header, self.name)
        columns = stamp.pool_columns() if stamp else None
        if not isinstance(columns, dict):
            return Space([Constant(0.0)] * columns) if columns else None
        factors: dict[str, Any] = {name: Constant(0.0) for name in columns}
        names = dict(zip(columns, input_columns(Space(factors)), strict=True))
        for name, k in find_columns(sheet.header, names, self.name).items():
            if columns[name]:
                cells = (row[k] for row in sheet.rows[sheet.top + 1 :] if k < len(row))
                levels = {unescape(cell) for cell in cells if not is_blank(cell)}
                factors[name] = Categorical(sorted(levels) or [""])
        return Space(factors)

    def begin(self, space: Space, is_pool: bool, seed: int, runs: dict[int, Run]) -> None:
        """Take up the learner's runs at the start of a call."""
        if self.saved and space.labels != self._space.labels:
            self.saved = {}
        if self._ledger is not None and space != self._ledger.space:
            self._ledger = None
        self._space, self._is_pool, self._seed = space, is_pool, seed
        self._wanted = identity_of(space, is_pool)
        self.unsaved = {n: run for n, run in runs.items() if run != self.saved.get(n)}

    def read(self, is_first: bool) -> bool:
        """Merge what has changed in the file, and return whether anything may have."""
        data = self.storage.read()
        if self._ledger is not None and data == self._data:
            return False
        if data.strip():
            ledger = self._parse(Sheet(data, self.name), self._is_pool and is_first)
            stamp = Stamp.find(ledger.sheet.header, self.name)
            is_wanted = stamp is None or stamp.names(self._wanted)
            self._identity = stamp.identity if stamp and not is_wanted else self._wanted
        elif is_first or not self._data or not self.storage.path.exists():
            ledger = Ledger.blank(self.name, self._space)
            self.unsaved = self.saved | self.unsaved
        else:
            raise CellError(f"{self.name} has been emptied, perhaps by a program that saves it.")
        self._recover_from_old_copy(ledger.runs)
        self.unsaved = self._placed(self.unsaved, ledger.runs, self.saved)
        self.saved, self._data, self._ledger = dict(ledger.runs), data, ledger
        return True

    def read_spare(self) -> bool:
        """Take up the results that an earlier call could not write; return whether it had any."""
        if not (data := self.storage.read_spare()):
            return False
        runs = self._parse(Sheet(data, str(self.storage.spare)), self._is_pool).runs
        self.unsaved |= self._placed(runs, self.saved | self.unsaved, {})
        return True

    def write(self) -> bool:
        """Write the unsaved runs. Return False if the file has changed and must be read first."""
        ledger = self._ledger
        assert ledger is not None
        is_current = self._data.strip() and self._identity == self._wanted
        if self.unsaved or ledger.has_unnumbered or not is_current:
            self._ledger = None  # it is not the file's until the swap is over
            ledger.record(self.unsaved, self._seed, self._wanted)
            data = ledger.sheet.to_bytes()
            if not self.storage.replace(data, self._data):
                return False
            self._clock += 1
            for number, run in self.unsaved.items():
                if number not in self.saved:
                    self._added[number] = self._clock
                if run.status != "pending":
                    self._finished[number] = self._clock
            self.saved |= self.unsaved
            self.unsaved, self._data, self._ledger = {}, data, ledger
            self._identity = self._wanted
        self.check_space = True  # the file now names this space
        if self.storage.read_spare():
            self.storage.write_spare(b"")
        return True

    def reserve(self, n_runs: int) -> None:
        """Make sure of the room for the results of ``n_runs`` more runs."""
        row = 64 + 25 * len(self._space)  # a response, a status and a gradient
        self.storage.reserve(len(self._data) + row * (n_runs + 3 * len(self.unsaved)))

    def set_aside(self) -> bool:
        """Put the unsaved results in the spare file, and return whether that worked."""
        if results := {n: run for n, run in self.unsaved.items() if run.status != "pending"}:
            ledger = Ledger.blank(self.name, self._space)
            ledger.record(results, self._seed, self._wanted)
            with suppress(OSError):
                self.storage.write_spare(ledger.sheet.to_bytes())
                return True
        return not results

    def _parse(self, sheet: Sheet, new_levels: bool) -> Ledger:
        stamp = Stamp.find(sheet.header, sheet.name)
        remedy = (
            "It is left as it is. Use another file; or, to carry its runs into "
            f"{self._space}, pass check_space=False to open_journal."
        )
        is_known = stamp is not None and any(map(stamp.names, (self._wanted, self._identity)))
        if self.check_space and stamp and not is_known:
            raise CellError(
                f"{sheet.name} is the journal of another space: its factors, ranges, levels or "
                f"constraints differ. {remedy}"
            )
        ledger = Ledger(sheet, self._space, new_levels)
        if self.check_space and not (stamp or self._identity or self._is_pool):
            n_outside = sum(self._is_outside(run) for run in ledger.runs.values())
            if 2 * n_outside > len(ledger.runs):
                raise CellError(
                    f"{sheet.name} seems to be the journal of another space: {n_outside} of its "
                    f"{len(ledger.runs)} runs lie outside the ranges. {remedy}"
                )
        return ledger

    def _is_outside(self, run: Run) -> bool:
        return any(
            not isinstance(factor, Categorical) and not factor.low <= setting <= factor.high
            for factor, setting in zip(self._space.factors, run.settings, strict=True)
        )

    def _renumbered(self, theirs: dict[int, Run]) -> dict[int, int]:
        """Return the numbers in the file of the saved results that now have another."""
        space = self._space
        by_result: dict[str, list[int]] = defaultdict(list)
        for number, other in theirs.items():
            if other != self.saved.get(number) and not other.repeats(self.saved.get(number), space):
                by_result[f"{other.y or 0:.2e}"].append(number)
        moves = {}
        for number, ours in self.saved.items():
            options = by_result[f"{ours.y or 0:.2e}"]
            if options and not ours.repeats(theirs.get(number), space):
                for new in (n for n in options if ours.repeats(theirs[n], space)):
                    moves[number] = new
                    options.remove(new)
                    break
        return moves

    def _recover_from_old_copy(self, theirs: dict[int, Run]) -> None:
        """Keep the results that a spreadsheet wiped by saving what it had opened earlier.

        The file is as recent as the last write that shows in it. Results that it lacks from
        before then were deleted on purpose; those from after were never seen.
        """
        moves = self._renumbered(theirs)
        shown, kept = [-1, *(self._finished.get(number, 0) for number in moves)], set(moves)
        for number in (self.saved.keys() - kept) & (theirs.keys() - moves.values()):
            ours, other = self.saved[number], theirs[number]
            if ours.has_result_of(other):
                shown.append(self._finished.get(number, 0))
                kept.add(number)
            elif ours.is_at(other, self._space):
                shown.append(self._added.get(number, 0))
                if other.status != "pending" or ours.status != "done":
                    kept.add(number)
        last_shown = max(shown)
        for number in self.saved.keys() - kept:
            if self.saved[number].status != "pending" and (
                self._finished.get(number, 0) > last_shown
            ):
                self.unsaved.setdefault(number, self.saved[number])
        for clocks in self._added, self._finished:
            clocks.update({new: clocks.get(old, 0) for old, new in moves.items()})

    def _placed(
        self, runs: dict[int, Run], theirs: dict[int, Run], before: dict[int, Run]
    ) -> dict[int, Run]:
        """Return what ``runs`` add to ``theirs``. Where both have changed a row, both are kept."""
        placed, space = {}, self._space
        free = max([-1, *runs, *theirs, *self.unsaved]) + 1
        # Pending rows that are new at their number, as they are after a renumbering.
        waiting = {n: r for n, r in theirs.items() if r.status == "pending" and r != before.get(n)}
        for number, run in runs.items():
            other = theirs.get(number)
            is_same = other is not None and run.is_at(other, space)
            twins = (n for n, r in waiting.items() if n not in placed and run.is_at(r, space))
            is_astray = not is_same and number in before and run.status != "pending"
            if is_astray and (twin := next(twins, None)) is not None:
                placed[twin], self.moved[number] = run, twin
            elif (other is None or other == before.get(number)) and number not in placed:
                placed[number] = run
            elif is_same and (run.status == "pending" or run.has_result_of(theirs[number])):
                continue
            elif is_same and number not in placed and theirs[number].status == "pending":
                placed[number] = run
            elif not any(run.repeats(r, space) for r in theirs.values()):
                placed[free] = run if run.status == "pending" else run._replace(batch=UNASKED)
                self.moved[number], free = free, free + 1
        return placed
