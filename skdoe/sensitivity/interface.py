"""How a function or a fitted regressor takes the rows of a space."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skdoe.posterior.adapters import send_through, unwrap
from skdoe.sensitivity.pick_freeze import PickFreeze
from skdoe.space import Space
from skdoe.utils.typing import Array, Rows


def model_interface(model: Any, space: Space) -> tuple[list[Any], Callable[[Array], Rows]]:
    """Return the inputs' labels, and the map from values to rows as the model saw them in fit."""
    if not hasattr(model, "n_features_in_"):
        return space.labels, space.decode
    names = list(getattr(model, "feature_names_in_", []))
    if model.n_features_in_ != len(space) or (names and set(space.names or names) != set(names)):
        raise ValueError(
            f"space must have one factor for each of the model's inputs, "
            f"{names or model.n_features_in_}; got {space.labels}."
        )
    if space.names is None:
        return (
            (names, partial(pd.DataFrame, columns=names)) if names else (space.labels, np.asarray)
        )
    if names:
        return space.labels, lambda values: space.decode(values)[names]
    return space.labels, lambda values: space.decode(values).to_numpy()


def untried_groups(model: Any, space: Space, design: PickFreeze) -> Array:
    """Return a mask of the groups that take values of which a model of skdoe has learnt nothing."""
    model = getattr(model, "estimator_", model) if hasattr(model, "runs_") else model
    transformers, final = unwrap(model)
    if not hasattr(final, "_untried") or not final._untried.met:
        return np.zeros(len(design.masks), dtype=bool)
    to_rows = model_interface(model, space)[1]
    A, _, *sheets = (
        send_through(transformers, to_rows(design.sheet(k)[:1024])) for k in range(design.n_sheets)
    )
    return np.array([final._untried.lies_between(A, sheet) for sheet in sheets])
