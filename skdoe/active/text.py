"""Numbers and labels as spreadsheets and people write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

_TYPOGRAPHY = str.maketrans("−–－＋．，\xa0\u202f\u2009’", "---+.,   '")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*(?P<fraction>(?!\1)[.,]\d+)?")
#: 1,234 and 1.234 are each either a little over 1 or over a thousand.
TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula, or for nothing."""
    start = unicodedata.normalize("NFKC", text).lstrip()[:1]
    is_risky = start in "=+-@'" or text[0] in "\t\r\n"
    return f"'{text}" if is_risky and not re.fullmatch(r"-\d+(\.\d+)?", text) else text


def unescape(text: str) -> str:
    """Undo :func:`escape`."""
    return text.removeprefix("'")


def fold(cell: Any) -> str:
    """Return a cell's text without what carries no meaning: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", unescape(str(cell).strip())).casefold().split())


def is_blank(cell: Any) -> bool:
    """Return whether a cell is text with nothing in it."""
    return isinstance(cell, str) and not cell.strip()


def is_missing(cell: Any) -> bool:
    """Return whether a cell is None, NaN or NA."""
    return pd.isna(cell) is True


def format_number(value: float | None, mark: str) -> str:
    """Return the shortest text that reads back as ``value`` whatever its neighbours are."""
    text = "" if value is None else repr(value)
    return (text + "0" * bool(TWO_READINGS.fullmatch(text))).replace(".", mark)


def parse_number(cell: Any) -> float | None:
    """Return a cell's number, taking a lone point or comma for the decimal mark; else None."""
    if not isinstance(cell, str):
        with suppress(TypeError, ValueError):
            return float(cell)
        return None
    text = tidy(cell)
    if not _PLAIN.fullmatch(text):
        grouped = _GROUPED.fullmatch(text)
        # 1.234.567 is what a spreadsheet that expects commas makes of 1.234567.
        if not grouped or (grouped[1] == "." and not grouped["fraction"]):
            return None
        text = text.replace(grouped[1], "")
    return float(text.replace(",", "."))


def tidy(text: str) -> str:
    return unescape(text.translate(_TYPOGRAPHY).strip())


def decimal_marks(cells: Sequence[Any]) -> Counter[str]:
    """Count the points and commas that can only be decimal marks."""
    texts = (tidy(cell) for cell in cells if isinstance(cell, str))
    plain = (text for text in texts if _PLAIN.fullmatch(text) and not TWO_READINGS.fullmatch(text))
    return Counter(mark for text in plain for mark in ".," if mark in text)


def level_texts(levels: Sequence[Any]) -> list[str]:
    """Return the cell for each level. If 007 would turn into another level, 7, it is escaped."""
    numbers = [parse_number(str(level)) for level in levels]
    counts = Counter(number for number in numbers if number is not None)
    return [
        f"'{level}" if number is not None and counts[number] > 1 else escape(str(level))
        for level, number in zip(levels, numbers, strict=True)
    ]
