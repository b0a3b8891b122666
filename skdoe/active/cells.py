"""From typed cells to runs: the one set of rules for journals and for ``tell``."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from skdoe.active.runs import gradient_columns, input_columns
from skdoe.active.text import (
    TWO_READINGS,
    decimal_marks,
    fold,
    is_blank,
    is_missing,
    level_texts,
    parse_number,
    tidy,
    unescape,
)
from skdoe.space import Categorical, Space

STATUSES = ("done", "pending", "failed")
_FAILURES = ("nan", "inf", "infinity", "failed")


class CellError(ValueError):
    """A table cannot be read as it stands. The message says where, and what to change."""


def column_names(space: Space) -> dict[Any, Any]:
    """Return a journal's columns, in order, by key: j for factor j, and ("slope", j)."""
    inputs = input_columns(space)
    own = {name: name for name in ("y", "status", "error", "batch")}
    slopes = {("slope", j): name for j, name in enumerate(gradient_columns(inputs))}
    return {"run": "run"} | dict(enumerate(inputs)) | own | slopes


def find_columns(header: Sequence[Any], names: Mapping[Any, Any], source: str) -> dict[Any, int]:
    """Return where each of ``names`` is in ``header``. Exact ones go first, so t and T differ."""
    found: dict[Any, int] = {}
    for form in (str, lambda cell: unescape(str(cell).strip()), fold):
        cells = {k: form(cell) for k, cell in enumerate(header) if k not in found.values()}
        for key, name in names.items():
            places = [k for k, cell in cells.items() if key not in found and cell == form(name)]
            if len(places) > 1 or (places and places[0] in found.values()):
                raise CellError(
                    f"{source} has no single column for {name!r} among {list(header)}. "
                    "Rename the one that is something else."
                )
            found.update(dict.fromkeys([key], places[0]) if places else {})
    return found


class Cells:
    """Reads columns of typed cells.

    Parameters
    ----------
    space : Space
    columns : dict
        The cells of each column, by the keys of :func:`column_names`.
    where : callable
        Names a cell, given its column's key and its row.
    usual_mark : {".", ","}
        The decimal mark if no cell shows it.
    new_levels : bool
        Whether an unknown label is a new level, as in a pool, and not a mistake.
    """

    def __init__(
        self,
        space: Space,
        columns: Mapping[Any, Sequence[Any]],
        where: Callable[[Any, int], str],
        usual_mark: str = ".",
        new_levels: bool = False,
    ) -> None:
        self.columns, self.where, self.new_levels = columns, where, new_levels
        self.n_factors = len(space)
        self._levels = {
            j: factor.levels.tolist()
            for j, factor in enumerate(space.factors)
            if isinstance(factor, Categorical)
        }
        self._matched: dict[tuple[int, str], Any] = {}
        self._marks = {
            key: decimal_marks(cells)
            for key, cells in columns.items()
            if key not in self._levels and key not in ("run", "status", "error", "batch")
        }
        counts = sum(self._marks.values(), Counter[str]())
        #: The decimal mark of most cells.
        self.mark = max(usual_mark + ".,", key=counts.__getitem__)

    def cell(self, key: Any, row: int) -> Any:
        """Return a cell as it is; a column that is not there is blank."""
        return self.columns[key][row] if key in self.columns else ""

    def refuse(self, key: Any, row: int, problem: str) -> NoReturn:
        """Raise an error that names a cell."""
        cell = self.cell(key, row)
        content = "is empty" if is_blank(cell) else f"holds {cell!r}"
        raise CellError(f"{self.where(key, row)} {content}, {problem}")

    def number(self, key: Any, row: int, remedy: str = "Type the number alone.") -> float:
        """Return a cell's finite number."""
        cell = self.cell(key, row)
        number = parse_number(cell)
        if number is None or not math.isfinite(number):
            self.refuse(key, row, f"but must be a number, not NaN, infinity or text. {remedy}")
        if isinstance(cell, str) and TWO_READINGS.fullmatch(text := tidy(cell)):
            mark = text[-4]
            if mark not in (self._marks.get(key) or self.mark):
                whole = text.replace(mark, "")
                self.refuse(key, row, f"which has two readings. Type {whole}, or {text}0.")
        return number

    def whole_number(self, key: str, row: int) -> int | None:
        """Return a cell's whole number, or None if it holds anything else."""
        number = parse_number(self.cell(key, row))
        is_whole = number is not None and number.is_integer() and abs(number) < 2**53
        return int(number or 0) if is_whole else None

    def setting(self, j: int, row: int) -> Any:
        """Return the number or level of factor ``j``."""
        if j not in self._levels:
            return self.number(j, row)
        key = (j, repr(self.cell(j, row)))
        if key not in self._matched:
            self._matched[key] = self._level(j, row)
        return self._matched[key]

    def settings(self, row: int) -> tuple[Any, ...]:
        """Return the settings of all the factors."""
        return tuple(self.setting(j, row) for j in range(self.n_factors))

    def _level(self, j: int, row: int) -> Any:
        cell, levels = self.cell(j, row), self._levels[j]
        number, texts = parse_number(cell), level_texts(levels)
        if is_missing(cell):
            self.refuse(
                j, row, f"but must be one of {levels}. read_csv keeps labels such as NA and None "
                "only with keep_default_na=False.",
            )  # fmt: skip
        tests: list[Callable[[Any, str], bool]] = [
            lambda level, text: text == cell,
            lambda level, text: level == cell,
            lambda level, text: str(level).strip() == unescape(str(cell).strip()),
            lambda level, text: fold(level) == fold(cell),
            lambda level, text: number is not None and parse_number(str(level)) == number,
        ]
        for test in tests:
            matches = [pair[0] for pair in zip(levels, texts, strict=True) if test(*pair)]
            if len(matches) == 1:
                return matches[0]
            if matches:
                self.refuse(j, row, f"which could be any of {matches}. Type the level exactly.")
        if not self.new_levels or is_blank(cell):
            self.refuse(j, row, f"which is an unknown level; use one of {levels}.")
        levels.append(unescape(cell) if isinstance(cell, str) else cell)
        return levels[-1]

    def outcome(self, row: int) -> tuple[str, float | None, str]:
        """Return a row's status, response and error. A response counts though it says pending."""
        cell, stated = self.cell("y", row), self.cell("status", row)
        status = "" if is_missing(stated) else fold(stated).rstrip(".")
        if status not in ("", *STATUSES):
            self.refuse("status", row, f"but must be empty or one of {list(STATUSES)}.")
        number = parse_number(cell)
        is_number = number is not None and math.isfinite(number)
        if not is_number and status != "done":
            if status != "failed" and (is_blank(cell) or (status and is_missing(cell))):
                return "pending", None, ""
            if status == "failed" or is_missing(cell) or fold(cell).lstrip("+-") in _FAILURES:
                error = self.cell("error", row)
                is_given = isinstance(error, str) and error.strip()
                return "failed", None, unescape(error.strip()) if is_given else ""
        if status == "failed":
            self.refuse("y", row, "yet its status is failed. Clear one of the two.")
        remedy = "Type the result, or set the status to failed or pending."
        if status != "done":
            remedy = "Type the result, or NaN if the run failed."
        return "done", self.number("y", row, remedy), ""

    def gradient(self, row: int) -> tuple[float | None, ...]:
        """Return a row's derivatives, with None for each that is not given."""
        cells = {("slope", j): self.cell(("slope", j), row) for j in range(self.n_factors)}
        return tuple(
            None if is_blank(cell) or is_missing(cell) else self.number(key, row)
            for key, cell in cells.items()
        )
