"""The inputs of a fitted model and the runs of a learner, in the form that displays need."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skdoe.active.learner import ActiveLearner
from skdoe.active.rows import RowMaker
from skdoe.active.runs import values_in
from skdoe.sensitivity.interface import model_interface
from skdoe.space import Space, SpaceLike, as_space
from skdoe.utils.typing import Array, Rows


def model_inputs(
    estimator: Any, X: Rows | None, space: SpaceLike | None
) -> tuple[Space, list[Any] | None, Callable[[Array], Rows]]:
    """Return the space to draw, names if only the model has them, and the maker of its rows."""
    if isinstance(estimator, ActiveLearner):
        box = estimator.space_ if space is None else as_space(space)
        return box, None, box.decode
    if space is not None:
        box = as_space(space)
        labels, to_rows = model_interface(estimator, box)
        return box, None if labels == box.labels else labels, to_rows
    if X is None:
        raise ValueError("Say where to draw: give space, or the runs X.")
    box = Space.from_data(X)
    return box, None, RowMaker.like(box, X)


def runs_of(learner: ActiveLearner, box: Space | None = None) -> tuple[dict[str, Array], Array]:
    """Return the values of the runs that are done, pending and failed, and the responses."""
    runs, space = learner.runs_, learner.space_
    values = values_in(runs, space)
    if box is not None:  # its factors or levels may be in another order
        values = box.encode(space.decode(values))
    status = np.asarray(runs["status"])
    groups = {"runs": "done", "pending": "pending", "failed": "failed"}
    y = runs["y"].to_numpy()[status == "done"]
    return {name: values[status == wanted] for name, wanted in groups.items()}, y
