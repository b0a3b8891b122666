"""Reading what is told to a learner."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdoe.active.cells import STATUSES, Cells, column_names, find_columns
from skdoe.active.matching import Told
from skdoe.active.runs import OWN_COLUMNS, UNASKED, Run, input_columns
from skdoe.active.text import fold, is_blank, is_missing, parse_number
from skdoe.space import Space
from skdoe.utils.rows import unmasked
from skdoe.utils.typing import Rows


def as_arguments(X: Any, y: Any, space: Space | None) -> tuple[Rows, Any]:
    """Return X as a table, and y as a string only if it stands for one of X's columns."""
    X = _as_table(X, y, space)
    header = list(X.columns) if isinstance(X, pd.DataFrame) else []
    if isinstance(y, str) and y not in header and parse_number(y) is not None:
        return X, [y]
    if isinstance(y, pd.Series) and isinstance(y.name, str) and header.count(y.name) == 1:
        is_factor = space is not None and y.name in input_columns(space)
        if X[y.name].equals(y) and not is_factor and len(header) > len(space or [0]):
            return X, y.name
    return X, y


def _as_table(X: Any, y: Any, space: Space | None) -> Rows:
    """Return one point or several, in any usual form, as a DataFrame or a 2-D array."""
    is_single = isinstance(y, str) or np.size(y) == 1
    if isinstance(X, pd.Series):
        names = (space and space.names) or []
        is_column = not is_single or (X.name in names and X.name not in X.index)
        if is_column or not isinstance(X.index, pd.RangeIndex):
            X = X.to_frame() if is_column else X.to_frame().T.infer_objects()
            return X.to_numpy() if is_column and X.columns[0] not in names else X
    elif isinstance(X, Mapping):
        return pd.DataFrame(X if any(map(np.ndim, X.values())) else [X])
    elif isinstance(X, pd.DataFrame):
        return X
    elif isinstance(X, list | tuple) and X and isinstance(X[0], Mapping | pd.Series):
        return pd.DataFrame(list(X))
    table = np.asarray(unmasked(X), dtype=object)
    is_column = not is_single and (space is None or len(space) == 1)
    return table if table.ndim > 1 else table.reshape((-1, 1) if is_column else (1, -1))


def box_of(X: Rows, y: Any) -> Space:
    """Return the space of the first rows that are told to a learner that has none."""
    if not isinstance(X, pd.DataFrame):
        return Space.from_data(X)
    if isinstance(y, str):
        X = X[[name for name in X.columns if fold(name) not in (fold(y), *OWN_COLUMNS)]]
    return Space.from_data(X.dropna(how="all"))


def read_told(space: Space, is_pool: bool, X: Rows, y: Any, gradients: Any) -> Told:
    """Return the finished runs among rows ``X``, or raise for the first bad cell."""
    names, columns = column_names(space), _columns(space, X, y)
    labels = list(X.index if isinstance(X, pd.DataFrame) else range(len(X)))
    if not isinstance(y, str):
        columns["y"] = _responses(y, labels, columns.get("run"))
    if gradients is not None:
        if isinstance(gradients, pd.DataFrame | Mapping | pd.Series) and space.names:
            gradients = _as_table(gradients, y, space)[space.names]
        slopes = np.atleast_2d(np.asarray(unmasked(gradients), dtype=object))
        if slopes.shape != (len(X), len(space)) and not len(space) == 1 == slopes.size / len(X):
            raise ValueError(
                f"gradients must have shape {(len(X), len(space))}; got {np.shape(gradients)}."
            )
        columns |= {("slope", j): list(s) for j, s in enumerate(slopes.reshape(len(X), -1).T)}

    names |= {"y": y} if isinstance(y, str) else {}
    kind = "run" if isinstance(X, pd.DataFrame) and X.index.name == "run" else "row"

    def where(key: Any, row: int) -> str:
        return f"Column {names[key]!r} at {kind} {labels[row]!r}"

    cells, told = Cells(space, columns, where, new_levels=is_pool), []
    for row in range(len(X)):
        if all(is_blank(c[row]) or is_missing(c[row]) for k, c in columns.items() if k != "run"):
            continue
        settings = cells.settings(row)
        status, response, error = cells.outcome(row)
        if status == "failed":
            number = parse_number(cells.cell("y", row))
            error = error or f"The response was {np.nan if number is None else number}."
        if status != "pending":
            run = Run(settings, status, response, error, UNASKED, cells.gradient(row))
            told.append((cells.whole_number("run", row), run))
    return told


def _columns(space: Space, X: Rows, y: Any) -> dict[Any, list[Any]]:
    """Return the cells of X by the keys of ``column_names``."""
    header = list(X.columns) if isinstance(X, pd.DataFrame) else []
    names, factors = column_names(space), range(len(space))
    found = find_columns(header, {j: names[j] for j in factors}, "X")
    if len(found) < len(space):  # as ask returns them: y, and not y (input)
        found = find_columns(header, dict(enumerate(space.labels)), "X")
    if len(found) < len(space) and space.names and header:
        raise ValueError(
            "X must have one column for each of the factors "
            f"{[space.labels[j] for j in factors if j not in found]}; its columns are {header}."
        )
    others = [None if k in found.values() else name for k, name in enumerate(header)]
    wanted = {"run": "run"}
    if isinstance(y, str):
        wanted = {key: name for key, name in names.items() if key not in factors} | {"y": y}
    own = find_columns(others, wanted, "X")
    if isinstance(y, str) and "y" not in own:
        raise ValueError(
            f"y must hold the responses, or name their column in X; X has no column {y!r} "
            "beside those of the factors."
        )
    if len(found) < len(space):
        rest = [k for k in range(X.shape[1]) if k not in own.values()] if X.ndim == 2 else []
        if len(rest) != len(space):
            raise ValueError(
                f"X must have shape (n, {len(space)}), one column per factor of the space; "
                f"got {X.shape}."
            )
        found = dict(enumerate(rest))
    frame = pd.DataFrame(X)
    columns = {key: frame.iloc[:, k].tolist() for key, k in (found | own).items()}
    if fold(frame.index.name) == "run":
        columns["run"] = frame.index.tolist()
    if not any(fold(cell) in STATUSES for cell in columns.get("status", [])):
        columns.pop("status", None)  # it is a column of the user's own
    return columns


def _responses(y: Any, labels: list[Any], numbers: list[Any] | None) -> list[Any]:
    """Return one response per row. Those that carry the rows' labels are matched by them."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    elif isinstance(y, Mapping):
        y = pd.Series(y).rename_axis("run")
    if isinstance(y, pd.Series) and y.index.is_unique:
        is_plain = y.index.name is None and y.index.equals(pd.RangeIndex(len(y)))
        if y.index.name == "run" and numbers is not None:
            if missing := [number for number in numbers if number not in y.index]:
                raise ValueError(f"y is indexed by run, and has no response for runs {missing}.")
            return list(y.loc[numbers])
        if list(y.index) != labels and len(y) == len(labels) and set(y.index) == set(labels):
            if not is_plain:
                return list(y.loc[labels])
            if numbers != labels:
                raise ValueError(
                    "X and y have the same index in different orders. Pass y.loc[X.index] to "
                    "match them by label, or y.to_numpy() to match them by position."
                )
    responses = np.asarray(unmasked(y), dtype=object)
    if responses.size != len(labels) or np.squeeze(responses).ndim > 1 or y is None:
        raise ValueError(
            f"y must hold one response for each of the {len(labels)} rows; got "
            f"{y if y is None else f'shape {responses.shape}'}."
        )
    return list(responses.ravel())
