"""A CSV file that someone else also edits: what is not changed is written back as it was."""

import codecs
import csv
import io
from collections.abc import Iterator

from skdoe.active.cells import CellError
from skdoe.active.text import fold


class Sheet:
    """The rows of a file, in its own separator and line ends.

    Attributes
    ----------
    rows : list of list of str
    top : int
        The row of the header: the first that names both ``run`` and ``y``.
    """

    def __init__(self, data: bytes, name: str) -> None:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise CellError(
                f"{name} is not UTF-8 text (see line {line}). Save it as 'CSV UTF-8'."
            ) from error
        self.name, self._has_bom = name, data.startswith(codecs.BOM_UTF8)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        for self.separator in ",;\t|":
            if self._split(text if text.strip() else "run,y"):
                return
        raise CellError(
            f"{name} is not a journal: no row of it names the columns 'run' and 'y'. "
            "Restore those names, or choose another file."
        )

    def _split(self, text: str) -> bool:
        """Read the rows with the present separator, and return whether there is a header."""
        self.rows: list[list[str]] = []
        self._texts: list[str] = []
        self.top, lines = -1, []

        def remembered() -> Iterator[str]:
            for line in io.StringIO(text, newline=""):
                lines.append(line)
                yield line

        # Strictly, or a quotation mark left open would swallow the runs below it.
        reader = csv.reader(remembered(), delimiter=self.separator, strict=True)
        while True:
            try:
                row = next(reader)
            except StopIteration:
                return self.top >= 0
            except csv.Error as error:
                if self.top >= 0:
                    raise CellError(
                        f"Row {len(self.rows) + 1} of {self.name} is not valid CSV ({error}). "
                        "Look for a stray quotation mark."
                    ) from error
                row = []  # a title need not be CSV
            if self.top < 0 and {"run", "y"} <= set(map(fold, row)):
                self.top = len(self.rows)
            self.rows.append(row)
            self._texts.append("".join(lines).rstrip("\r\n"))
            lines.clear()

    @property
    def header(self) -> list[str]:
        return self.rows[self.top]

    def address(self, row: int, column: int) -> str:
        """Return a cell's name in a spreadsheet, such as D5."""
        letters = ""
        while column >= 0:
            letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
        return f"{letters}{row + 1}"

    def add_row(self) -> int:
        """Return a new row, below all that hold something."""
        while not "".join(self.rows[-1]).strip():
            del self.rows[-1], self._texts[-1]
        self.rows.append([])
        self._texts.append("")
        return len(self.rows) - 1

    def add_columns(self, names: list[str]) -> range:
        """Return new columns, to the right of all that hold something."""
        start = max(map(len, self.rows[self.top :]))
        self.write(self.top, dict(enumerate(names, start)))
        for row in range(self.top + 1, len(self.rows)):
            if self.rows[row]:
                self.write(row, {})
        return range(start, start + len(names))

    def write(self, row: int, cells: dict[int, str]) -> None:
        """Set cells of a row, by column."""
        values = self.rows[row]
        values += [""] * (max(len(self.header), max(cells, default=0) + 1) - len(values))
        for column, text in cells.items():
            values[column] = text
        line = io.StringIO()
        csv.writer(line, delimiter=self.separator).writerow(values)
        self._texts[row] = line.getvalue().removesuffix("\r\n")

    def to_bytes(self) -> bytes:
        """Return the file. Excel reads text beyond ASCII as UTF-8 only after a byte-order mark."""
        text = self._newline.join([*self._texts, ""])
        return text.encode("utf-8-sig" if self._has_bom or not text.isascii() else "utf-8")
