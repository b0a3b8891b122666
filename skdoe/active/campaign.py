"""A campaign's state, and the one loop that advances it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event
from typing import Any

import numpy as np

from skdoe.acquisition.domains import Domain, Pool, Region, Spent
from skdoe.active.cells import CellError
from skdoe.active.journal.merge import Journal
from skdoe.active.matching import Listener, Told
from skdoe.active.models import Models
from skdoe.active.oracle import Outcome
from skdoe.active.planner import Planner
from skdoe.active.rows import RowMaker
from skdoe.active.runs import UNASKED, Run, RunTable
from skdoe.posterior.adapters import unwrap
from skdoe.space import Categorical, Real, Space
from skdoe.space.factors import Constant, Factor
from skdoe.utils.typing import Array, Rows

#: Maps positions in the table to their outcomes, in any order, and begins no run after the event.
Responder = Callable[[RunTable, Array, Event], Generator[Outcome, None, None]]


class AllRunsFailed(RuntimeError):
    """The whole initial design failed, so the oracle is probably broken."""


class Campaign:
    """The runs so far, and the fits that were made on them.

    Attributes
    ----------
    is_pool : bool
        Whether the space is only the box of a pool, which grows to hold any run.
    is_outline : bool
        Whether that box was worked out from a journal, before any pool was seen.
    """

    def __init__(self, space: Space, seed: int) -> None:
        self.table, self.seed = RunTable(space), seed
        self.is_pool = self.is_outline = False
        self.user_rows = RowMaker(space)
        self.region = Region(space)
        self.models = Models(None)
        self.stop_reason: str | None = None
        self._journal: Journal | None = None
        self._listener = Listener()

    @property
    def space(self) -> Space:
        return self.table.space

    @property
    def model_rows(self) -> RowMaker:
        """A bare estimator gets categories, which name the levels that no run has had yet."""
        return self.user_rows if unwrap(self.models.estimator)[0] else RowMaker(self.space)

    @contextmanager
    def session(self, journal: Journal | None) -> Iterator[None]:
        """Hold the journal for one call of the learner: read it first, and write it last."""
        if journal is None or not journal.is_open:
            yield
            return
        with journal.storage.locked():
            self._begin(journal)
            if journal.read(is_first=True) | journal.read_spare():
                self._adopt(journal.saved | journal.unsaved, may_widen=True)
                self._begin(journal)  # the box of a pool may have grown
            self._journal = journal
            try:
                yield
            except BaseException:
                with suppress(OSError, CellError):
                    self._save_all(journal)
                raise
            else:
                self._save_all(journal)
            finally:
                self._journal = None

    def _records(self) -> dict[int, Run]:
        return self.table.records(range(len(self.table)))

    def _begin(self, journal: Journal) -> None:
        journal.begin(self.space, self.is_pool, self.seed, self._records())

    def _save_all(self, journal: Journal) -> None:
        self._begin(journal)
        self.save([])

    def _adopt(self, runs: dict[int, Run], may_widen: bool = False) -> None:
        if may_widen and self.is_pool:
            self.move_to(_widened(self.space, runs.values(), self.is_outline))
        self.table = RunTable.from_records(self.space, runs)

    def save(self, changed: Iterable[int]) -> None:
        """Write the runs at these positions. The table is replaced if the file was edited."""
        if (journal := self._journal) is None or not journal.is_open:
            return
        journal.unsaved |= self.table.records(changed)
        try:
            while True:
                if journal.read(is_first=False):
                    self._adopt(journal.saved | journal.unsaved)
                if journal.write():
                    return
        except (OSError, CellError) as error:
            is_safe = journal.set_aside()
            if any(run.status != "pending" for run in journal.unsaved.values()):
                where = f", and in {journal.storage.spare} for the next call" * is_safe
                error.add_note(f"The journal is not up to date. The results are in runs_{where}.")
            raise

    def _save_if_possible(self, changed: Iterable[int]) -> None:
        """A slip in a cell, or Excel's hold on the file, must not end a run of days."""
        with suppress(CellError, PermissionError):
            self.save(changed)

    def move_to(self, space: Space) -> None:
        """Go on in another space, which must be able to express the runs so far."""
        if space != self.space:
            self.table = self.table.in_space(space)
            self.region, self.user_rows = Region(space), RowMaker(space)
            self.models = Models(self.models.estimator)

    def box_around(self, X: Rows) -> Space:
        """Return the space of a learner that has none: the box of ``X`` and of the runs."""
        space = Space.from_data(X)
        if len(self.table) == 0:
            return space
        if space.labels != self.space.labels or any(
            space.is_categorical != self.space.is_categorical
        ):
            raise ValueError(
                f"X must have the columns of the earlier runs, {self.space.labels}, with numbers "
                "and labels in the same ones. Or give the learner a space."
            )
        return _widened(space, self._records().values())

    def domain(self, candidates: Rows | None) -> Domain:
        """Return the pool of ``candidates`` that lie in the space, or else the space."""
        if candidates is None:
            return self.region
        values = self.space.encode(candidates)
        positions = np.flatnonzero(self.space.contains(candidates))
        if len(positions) == 0:
            raise ValueError(f"None of the {len(values)} candidates lies in {self.space}.")
        self.user_rows = RowMaker.like(self.space, candidates)
        return Pool(self.space, values[positions], positions)

    def ask(self, planner: Planner, n: int) -> Array:
        """Add ``n`` pending runs, and return their positions."""
        batch = planner.propose(self.table, n)
        if len(batch) < n:
            raise Spent(
                f"Only {len(batch)} more can be asked for, not {n}: "
                "then the pool or space is spent."
            )
        positions = self.table.add(batch, self.table.next_batch)
        if (journal := self._journal) is None:
            return positions
        numbers, journal.moved = self.table.numbers[positions].tolist(), {}
        try:
            self.save(positions)
        except BaseException:  # runs that nobody is shown must not stay pending
            unseen = {journal.moved.get(number, number) for number in numbers}
            self._adopt({k: run for k, run in self._records().items() if k not in unseen})
            raise
        positions = np.searchsorted(self.table.numbers, [journal.moved.get(k, k) for k in numbers])
        self._listener.asked |= self.table.records(positions)
        return positions

    def tell(self, told: Told) -> None:
        """Store finished runs."""
        if self.is_pool:
            self.move_to(_widened(self.space, [run for _, run in told]))
        self._listener.store(self.table, told)

    def advance(
        self,
        planner: Planner,
        respond: Responder,
        budget: int,
        batch_size: int,
        should_stop: Callable[[RunTable], str | None],
        progress: Any,
    ) -> None:
        """Finish the pending runs, then choose and make more until a reason to stop."""
        self.stop_reason, failures = None, []
        progress.update(int((~self.table.pending).sum()))
        self._complete_last_batch(planner, budget, batch_size)
        while True:
            failures += self._finish_pending(respond, progress)
            table = self.table
            if len(table) >= (min(planner.n_initial, budget) if failures else budget):
                self._require_success(failures)
            if len(table) >= budget:
                self.stop_reason = "budget"
            elif len(table) >= planner.n_initial and table.done.any():
                self.stop_reason = should_stop(table)
            if self.stop_reason:
                return
            size = planner.n_initial - len(table) if len(table) < planner.n_initial else batch_size
            try:
                # A batch that the budget cuts short is still chosen whole, so that it can resume.
                batch = planner.propose(table, size)[: budget - len(table)]
            except Spent:
                self._require_success(failures)
                self.stop_reason = "spent"
                return
            self._save_if_possible(table.add(batch, table.next_batch))

    def _finish_pending(self, respond: Responder, progress: Any) -> list[str]:
        """Make the pending runs, and return the tracebacks of those that fail."""
        failures = []
        while len(positions := np.flatnonzero(self.table.pending)):
            if self._journal is not None:
                self._journal.reserve(len(positions))
            trouble: Exception | None = None
            asked, stop = self.table, Event()
            with closing(respond(asked, positions, stop)) as arriving:
                for outcome in arriving:
                    before, changed = self.table, self._receive(asked, outcome)
                    try:
                        self._save_if_possible(changed)
                    except OSError as cause:  # the runs under way are still worth waiting for
                        trouble = cause
                    if outcome.is_misshapen and not self.table.done.any():
                        trouble = trouble or TypeError(outcome.error)  # as the next would be
                    if trouble or not _same_pending(before, self.table):
                        stop.set()
                    if error := before.error[changed[0]]:
                        failures.append(outcome.traceback or error)
                    progress.update()
            if trouble:
                raise trouble
        return failures

    def _require_success(self, failures: list[str]) -> None:
        if len(table := self.table) and not table.done.any():
            remedy = " To make them again, set their status to pending in the journal."
            raise AllRunsFailed(
                f"All {len(table)} runs so far failed.{remedy * (self._journal is not None)} "
                f"The first failure:\n\n{failures[0] if failures else table.error[0]}"
            )

    def _receive(self, asked: RunTable, outcome: Outcome) -> list[int]:
        """Store an outcome: as a new run, if the journal's row was changed in the meantime."""
        table, position = self.table, outcome.position
        if table is not asked:
            ((number, run),) = asked.records([position]).items()
            waiting = table.records(np.flatnonzero(table.pending))
            twins = [k for k, other in waiting.items() if run.is_at(other, self.space)]
            if twins:
                position = int(
                    np.searchsorted(table.numbers, number if number in twins else twins[0])
                )
            else:
                position = int(table.add(asked.values[[position]], UNASKED)[0])
        table.finish(position, *outcome[1:4])
        return [position]

    def _complete_last_batch(self, planner: Planner, budget: int, batch_size: int) -> None:
        """Add the rest of a batch that an earlier budget cut short."""
        table = self.table
        if len(table) == 0 or len(table) >= budget or table.batch[-1] == UNASKED:
            return
        start = int((table.batch == table.batch[-1]).argmax())
        made = len(table) - start
        if start >= planner.n_initial and made < batch_size:
            whole = planner.propose(table.first(start), batch_size)
            if np.allclose(whole[:made], table.values[start:], rtol=1e-12, atol=0):
                self.save(table.add(whole[made : budget - start], table.batch[-1]))


def _same_pending(before: RunTable, after: RunTable) -> bool:
    return before is after or np.array_equal(
        before.values[before.pending], after.values[after.pending]
    )


def _widened(box: Space, runs: Iterable[Run], from_nothing: bool = False) -> Space:
    """Return the least box that holds ``runs``, and the ranges of ``box`` unless told not to."""
    columns = list(zip(*(run.settings for run in runs), strict=True))
    factors: list[Factor] = []
    for factor, column in zip(box.factors, columns, strict=False):
        if isinstance(factor, Categorical):
            factors.append(Categorical(dict.fromkeys([*factor.levels.tolist(), *column])))
        else:
            ends = column if from_nothing else (factor.low, factor.high, *column)
            low, high = float(min(ends)), float(max(ends))
            factors.append(Real(low, high) if low < high else Constant(low))
    if not factors:
        return box
    return Space(dict(zip(box.names, factors, strict=True)) if box.names else factors)
