"""How a function or a fitted regressor takes the rows of a space."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skdoe.posterior.adapters import unwrap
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


def unvaried_inputs(model: Any, labels: list[Any]) -> Array:
    """Return a mask of the inputs that a model of skdoe ignores, as no run varied them."""
    transformers, final = unwrap(getattr(model, "estimator_", model))
    positions = [] if transformers else getattr(final, "_unvaried", [])
    names = getattr(model, "feature_names_in_", labels)
    return np.array([label in [names[j] for j in positions] for label in labels])
