"""The journal's format: which cells of a sheet hold which runs."""

from contextlib import suppress
from typing import Any

from skdoe.active.cells import STATUSES, CellError, Cells, column_names, find_columns
from skdoe.active.journal.sheet import Sheet
from skdoe.active.journal.stamp import Stamp
from skdoe.active.runs import UNASKED, Run
from skdoe.active.text import escape, fold, format_number, is_blank, level_texts, parse_number
from skdoe.space import Categorical, Space


class Ledger:
    """The runs in a sheet, by number. Making one checks every cell that a run depends on.

    Attributes
    ----------
    runs : dict of Run
    has_unnumbered : bool
        Whether a run was typed in without a number; it has been given the next one.
    """

    def __init__(self, sheet: Sheet, space: Space, new_levels: bool) -> None:
        self.sheet, self.space, self.names = sheet, space, column_names(space)
        self.columns = find_columns(sheet.header, self.names, sheet.name)
        if missing := [self.names[j] for j in range(len(space)) if j not in self.columns]:
            raise CellError(
                f"{sheet.name} has no column for the factors {missing}, so it seems to be the "
                f"journal of another space. Its columns are {sheet.header}."
            )
        self._level_texts = {}
        for j, factor in enumerate(space.factors):
            if isinstance(factor, Categorical):
                levels = factor.levels.tolist()
                if len(set(map(str, levels))) < len(levels):
                    raise ValueError(f"A journal cannot tell the levels {levels} apart as text.")
                self._level_texts[j] = dict(zip(levels, level_texts(levels), strict=True))
        columns = {
            key: [row[k] if k < len(row) else "" for row in sheet.rows]
            for key, k in self.columns.items()
        }
        mark = "," if sheet.separator == ";" else "."
        self.cells = Cells(space, columns, self._where, mark, new_levels)
        self._mark = "." if sheet.separator == "," else self.cells.mark
        self._rows, self.has_unnumbered = self._find_runs()
        self.runs = {number: self._read(row) for number, row in self._rows.items()}
        self._is_tidy = False

    @classmethod
    def blank(cls, name: str, space: Space) -> "Ledger":
        """Return the ledger of a new file."""
        sheet = Sheet(b"", name)
        names = [text for key, text in column_names(space).items() if not isinstance(key, tuple)]
        sheet.write(0, {k: escape(str(text)) for k, text in enumerate(names)})
        return cls(sheet, space, False)

    def _where(self, key: Any, row: int) -> str:
        number = self.cells.whole_number("run", row)
        place = f"row {row + 1}" + f", run {number}" * (number is not None)
        address = self.sheet.address(row, self.columns[key])
        return f"Cell {address} of {self.sheet.name} ({place}, column {self.names[key]!r})"

    def _find_runs(self) -> tuple[dict[int, int], bool]:
        cells, unnumbered = self.cells, []
        rows: dict[int, int] = {}
        for row in range(self.sheet.top + 1, len(self.sheet.rows)):
            number = cells.whole_number("run", row)
            if number is not None and number >= 0:
                # Numbers may be filled down a column ahead of their runs.
                if all(is_blank(cells.cell(key, row)) for key in self.columns if key != "run"):
                    continue
                if number in rows:
                    cells.refuse(
                        "run", row, f"as row {rows[number] + 1} does. Give a repeated run a new "
                        "number, or none.",
                    )  # fmt: skip
                rows[number] = row
            elif is_blank(cells.cell("run", row)):
                unnumbered += [row] * self._looks_like_run(row)
            elif fold(cells.cell("status", row)) in STATUSES and self._looks_like_run(row):
                cells.refuse("run", row, "but a run needs a whole number from 0 up, or none.")
        first = max(rows, default=-1) + 1
        return rows | dict(enumerate(unnumbered, first)), bool(unnumbered)

    def _looks_like_run(self, row: int) -> bool:
        """Tell a run, perhaps with a slip in it, from a note or a row of units."""
        n_read, n_factors = 0, len(self.space)
        for j in range(n_factors):
            if j in self._level_texts:
                with suppress(CellError):
                    self.cells.setting(j, row)
                    n_read += 1
            else:
                n_read += parse_number(self.cells.cell(j, row)) is not None
        has_response = parse_number(self.cells.cell("y", row)) is not None
        return n_read == n_factors or (has_response and 2 * n_read >= n_factors)

    def _read(self, row: int) -> Run:
        cells, sheet = self.cells, self.sheet
        beyond = sheet.rows[row][len(sheet.header) :]
        if sheet.separator == "," and beyond and beyond[0].strip().lstrip("-").isdecimal():
            raise CellError(
                f"Row {row + 1} of {sheet.name} has more cells than the header. Where commas "
                "separate cells, write 1.5 and not 1,5; and give every column a name."
            )
        settings = cells.settings(row)
        status, y, error = cells.outcome(row)
        batch = UNASKED if is_blank(cells.cell("batch", row)) else cells.whole_number("batch", row)
        if batch is None or batch < UNASKED:
            cells.refuse("batch", row, "but must be a batch's number, or empty.")
        gradient = cells.gradient(row) if status == "done" else (None,) * len(settings)
        return Run(settings, status, y, error, batch, gradient)

    def record(self, runs: dict[int, Run], seed: int, identity: str) -> None:
        """Write runs, and of those that have a row only the cells that change."""
        sheet = self.sheet
        if not self._is_tidy:
            self._add_columns(["status", "error", "batch"])
            stamp = Stamp.find(sheet.header, sheet.name)
            if stamp is None or not stamp.names(identity):
                column = sheet.add_columns([""])[0] if stamp is None else stamp.column
                sheet.write(sheet.top, {column: str(Stamp(column, seed, identity))})
            for number, row in self._rows.items():  # results that were typed in
                status = self.runs[number].status
                if is_blank(self.cells.cell("run", row)):
                    sheet.write(row, {self.columns["run"]: str(number)})
                if fold(self.cells.cell("status", row)) != status:
                    sheet.write(row, {self.columns["status"]: status})
            self._is_tidy, self.has_unnumbered = True, False
        if any(slope is not None for run in runs.values() for slope in run.gradient):
            self._add_columns([("slope", j) for j in range(len(self.space))])
        for number, run in sorted(runs.items()):
            if number not in self._rows:
                self._rows[number] = sheet.add_row()
            before = self._texts(number, self.runs[number]) if number in self.runs else {}
            changes = {
                self.columns[key]: text
                for key, text in self._texts(number, run).items()
                if key in self.columns and text != before.get(key)
            }
            sheet.write(self._rows[number], changes)
            self.runs[number] = run

    def _add_columns(self, keys: list[Any]) -> None:
        if keys := [key for key in keys if key not in self.columns]:
            places = self.sheet.add_columns([self.names[key] for key in keys])
            self.columns.update(zip(keys, places, strict=True))

    def _texts(self, number: int, run: Run) -> dict[Any, str]:
        texts: dict[Any, str] = {
            "run": str(number),
            "y": format_number(run.y, self._mark),
            "status": run.status,
            "error": escape(run.error) if run.error else "",
            "batch": str(run.batch),
        }
        for j, (setting, slope) in enumerate(zip(run.settings, run.gradient, strict=True)):
            if j in self._level_texts:
                texts[j] = self._level_texts[j].get(setting, escape(str(setting)))
            else:
                texts[j] = format_number(setting, self._mark)
            texts["slope", j] = format_number(slope, self._mark)
        return texts
