"""The column name by which a journal states its format, its seed and its space."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from skdoe.active.cells import CellError
from skdoe.space import Categorical, Real, Space
from skdoe.space.factors import Factor

VERSION = 1
_STAMP = re.compile(r"skdoe journal (\d+)(?: seed (\d+))? ?(.*)", re.IGNORECASE)


class Stamp(NamedTuple):
    """``skdoe journal 1 seed <seed> <identity>``, as found in ``column`` of a header."""

    column: int
    seed: int | None
    identity: str

    @classmethod
    def find(cls, header: Sequence[str], source: str) -> "Stamp | None":
        """Return the stamp of a header, if it has one."""
        for column, cell in enumerate(header):
            if match := _STAMP.fullmatch(" ".join(cell.split())):
                if int(match[1]) > VERSION:
                    raise CellError(f"{source} has the later format {match[1]}; upgrade skdoe.")
                return cls(column, int(match[2]) if match[2] else None, match[3])
        return None

    def __str__(self) -> str:
        return f"skdoe journal {VERSION} seed {self.seed} {self.identity}"

    def names(self, identity: str) -> bool:
        """Return whether this is the stamp of ``identity``, in any case and order of columns."""
        return sorted(self.identity.lower().split()) == sorted(identity.lower().split())

    def pool_columns(self) -> dict[str, bool] | int | None:
        """Return whether each column of a pool holds labels, or the width of an array."""
        kind, *words = self.identity.split() or [""]
        if kind.lower() == "array" and len(words) == 1 and words[0].isdecimal():
            return int(words[0])
        if kind.lower() == "pool" and words:
            return {unquote(word.partition(":")[0]): ":" in word for word in words}
        return None


def identity_of(space: Space, is_pool: bool) -> str:
    """Return the words for a space. Journals store them, so they must never change."""
    if is_pool:  # its rows may change from call to call, but not its columns
        if space.names is None:
            return f"array {len(space)}"
        kinds = zip(space.names, space.is_categorical.tolist(), strict=True)
        words = (quote(str(name), safe="") + ":label" * is_label for name, is_label in kinds)
        return " ".join(["pool", *words])
    labels = [str(label) for label in space.labels]
    limits = []
    if (faces := space.polytope) is not None:
        for row, low, high in zip(faces.A, faces.low, faces.high, strict=True):
            terms = {label: _digits([a]) for label, a in zip(labels, row, strict=True) if a}
            limits.append(json.dumps([terms, _digits([low, high])], sort_keys=True))
    factors = dict(zip(labels, map(_describe, space.factors), strict=True))
    text = json.dumps([factors, sorted(limits)], sort_keys=True)
    return f"space {hashlib.sha256(text.encode()).hexdigest()[:8]}"


def _describe(factor: Factor) -> Any:
    if isinstance(factor, Categorical):
        return sorted(map(str, factor.levels.tolist()))
    if isinstance(factor, Real):
        return _digits([factor.low, factor.high, factor.step or 0, factor.log])
    return _digits(factor.quantile(np.array([0.1, 0.9])), precision=6)


def _digits(numbers: Any, precision: int = 12) -> str:
    return " ".join(f"{number + 0.0:.{precision}g}" for number in numbers)
