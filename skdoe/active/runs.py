"""The table of a campaign's runs."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skdoe.acquisition.domains import SAME_RUN
from skdoe.space import Categorical, Space
from skdoe.space.space import alias
from skdoe.utils.typing import Array

#: The batch of runs that were told without being asked for.
UNASKED = -1
OWN_COLUMNS = ("run", "y", "status", "error", "batch")
_EXACT = Context(prec=MAX_PREC)
_MAX_ERROR = 2000  # characters; a spreadsheet's cell holds 32,767


def as_shown(number: float) -> float:
    """Return what a spreadsheet saves of a number that it read with an exponent: three digits."""
    return float(f"{number:.2e}") if "e" in repr(float(number)) else number


def is_cut_as_shown(a: float, b: float) -> bool:
    """Return whether either number is what a spreadsheet saves of the other."""
    return a == as_shown(b) or b == as_shown(a)


def is_same_result(a: float, b: float) -> bool:
    """Return whether two responses agree, or one is the other's full digits cut to 4 or more."""
    short, full = sorted((Decimal(repr(float(y))).normalize() for y in (a, b)), key=_n_digits)
    is_cut = (
        _n_digits(short) >= 4
        and _n_digits(full) >= 12
        and full.quantize(short, context=_EXACT) == short
    )
    is_shown = _n_digits(full) >= 5 and float(short) == as_shown(float(full))
    return is_cut or is_shown or math.isclose(a, b, rel_tol=1e-9)


def _n_digits(number: Decimal) -> int:
    return len(number.as_tuple().digits)


class Run(NamedTuple):
    """One run, in the user's own numbers and levels. What it lacks is None, so runs compare."""

    settings: tuple[Any, ...]
    status: str
    y: float | None
    error: str
    batch: int
    gradient: tuple[float | None, ...]

    def is_at(self, other: "Run", space: Space) -> bool:
        """Return whether both have the same settings, but for rounding."""
        return all(
            a == b
            or (
                not isinstance(factor, Categorical)
                and factor.low < factor.high
                and (
                    is_cut_as_shown(a, b)
                    or np.ptp(factor.position(np.array([a, b], dtype=np.float64))) <= SAME_RUN
                )
            )
            for factor, a, b in zip(space.factors, self.settings, other.settings, strict=True)
        )

    def has_result_of(self, other: "Run") -> bool:
        """Return whether both have failed, or have the same response but for rounding."""
        a, b = self.y or 0, other.y or 0
        return self.status == other.status != "pending" and (
            is_same_result(a, b) or is_cut_as_shown(a, b)
        )

    def repeats(self, other: "Run | None", space: Space) -> bool:
        """Return whether both have the same result at the same settings, but for rounding."""
        return other is not None and self.has_result_of(other) and self.is_at(other, space)


class RunTable:
    """One row per run, in the order of their numbers. Settings are *values* of ``space``.

    Attributes
    ----------
    numbers, y, status, error, batch : ndarray of shape (n,)
        ``status`` is "done", "pending" or "failed", and ``y`` is NaN unless it is "done".
    values, gradients : ndarray of shape (n, d)
        ``gradients`` is NaN where none was given.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.numbers, self.batch = np.empty((2, 0), dtype=np.int64)
        self.values, self.gradients = np.empty((2, 0, len(space)))
        self.status, self.error = np.empty((2, 0), dtype=object)
        self.y = np.empty(0)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def done(self) -> Array:
        return self.status == "done"

    @property
    def pending(self) -> Array:
        return self.status == "pending"

    @property
    def failed(self) -> Array:
        return self.status == "failed"

    @property
    def next_batch(self) -> int:
        return int(self.batch.max(initial=UNASKED)) + 1

    def add(self, values: Array, batch: int) -> Array:
        """Append pending runs, and return their positions."""
        n, first = len(values), self.numbers.max(initial=-1) + 1
        self.numbers = np.append(self.numbers, first + np.arange(n))
        self.batch = np.append(self.batch, np.full(n, batch))
        self.values = np.vstack([self.values, values])
        self.gradients = np.vstack([self.gradients, np.full(values.shape, np.nan)])
        self.status = np.append(self.status, np.full(n, "pending", dtype=object))
        self.error = np.append(self.error, np.full(n, "", dtype=object))
        self.y = np.append(self.y, np.full(n, np.nan))
        return np.arange(len(self) - n, len(self))

    def finish(self, position: int, y: float, error: str = "", gradient: Any = None) -> None:
        """Store the outcome of a run. A response that is not finite is a failure."""
        is_done = bool(np.isfinite(y))
        self.y[position] = y if is_done else np.nan
        self.gradients[position] = np.nan
        if is_done and gradient is not None:
            self.gradients[position] = np.where(np.isfinite(gradient), gradient, np.nan)
        self.error[position] = "" if is_done else _printable(error) or f"The response was {y}."
        self.status[position] = "done" if is_done else "failed"

    def first(self, n: int) -> "RunTable":
        """Return a table of the first ``n`` runs, which shares this one's memory."""
        table = RunTable(self.space)
        for name in ("numbers", "batch", "values", "gradients", "status", "error", "y"):
            setattr(table, name, getattr(self, name)[:n])
        return table

    def in_space(self, space: Space) -> "RunTable":
        """Return the same runs with their settings encoded by another space."""
        table = self.first(len(self)) if len(self) else RunTable(space)
        if len(self):
            table.space, table.values = space, space.encode(self.space.decode(self.values))
        return table

    def records(self, positions: Iterable[int]) -> dict[int, Run]:
        """Return the runs at ``positions``, by number."""
        rows = np.fromiter(positions, dtype=np.intp)
        columns = zip(self.space.factors, self.values[rows].T, strict=True)
        fields = (
            zip(*(factor.decode(column).tolist() for factor, column in columns), strict=True),
            self.status[rows],
            _or_none(self.y[rows]),
            self.error[rows],
            self.batch[rows].tolist(),
            map(tuple, _or_none(self.gradients[rows])),
        )
        return dict(zip(self.numbers[rows].tolist(), map(Run, *fields), strict=True))

    @classmethod
    def from_records(cls, space: Space, runs: dict[int, Run]) -> "RunTable":
        """Return the table of runs that are given by number."""
        table = cls(space)
        if runs:
            table.numbers = np.array(sorted(runs), dtype=np.int64)
            settings, status, y, error, batch, slopes = zip(
                *(runs[number] for number in sorted(runs)), strict=True
            )
            table.values = space.encode(pd.DataFrame(settings, columns=space.names, dtype=object))
            table.status, table.error = (np.array(c, dtype=object) for c in (status, error))
            table.y, table.gradients = (np.array(c, dtype=np.float64) for c in (y, slopes))
            table.batch = np.array(batch, dtype=np.int64)
        return table

    def point(self, position: int) -> Any:
        """Return one run's settings: a Series, or an array in an unnamed space."""
        rows = self.space.decode(self.values[[position]])
        if self.space.names is None:
            return rows[0]
        rows = rows.astype(object) if self.space.is_discrete.any() else rows
        return rows.iloc[0].rename(self.numbers[position])

    def to_frame(self) -> pd.DataFrame:
        """Return the table as users see it."""
        frame = pd.DataFrame(self.space.decode(self.values.copy()))
        frame.columns = names = input_columns(self.space)
        frame = frame.assign(y=self.y, status=self.status, error=self.error, batch=self.batch)
        if np.isfinite(self.gradients).any():
            frame[gradient_columns(names)] = self.gradients
        return frame.set_axis(pd.Index(self.numbers, name="run"))


def input_columns(space: Space) -> list[Any]:
    """Return the factors' columns: ``x0``, ``x1`` if unnamed, and ``y (input)`` for ``y``."""
    if space.names is None:
        return [f"x{j}" for j in range(len(space))]
    return [
        alias(name) if str(name).strip().lower() in OWN_COLUMNS else name for name in space.names
    ]


def gradient_columns(inputs: Sequence[Any]) -> list[str]:
    """Return the columns of the gradient, given those of the inputs."""
    return [f"dy/d{name}" for name in inputs]


def _or_none(numbers: Array) -> list[Any]:
    return np.where(np.isnan(numbers), np.array(None), numbers).tolist()


def _printable(message: str) -> str:
    """Return a message that survives a file: no colour codes, controls or lone surrogates."""
    text = re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\ud800-\udfff]", "", message).strip()
    half = _MAX_ERROR // 2
    return text if len(text) <= _MAX_ERROR else f"{text[:half]} ... {text[5 - half :]}"


def values_in(runs: pd.DataFrame, space: Space) -> Array:
    """Return the settings of a learner's ``runs_``, as values of its space."""
    return space.encode(runs.iloc[:, : len(space)].set_axis(space.labels, axis=1))
