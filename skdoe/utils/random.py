"""One meaning for ``random_state``."""

from typing import Any

import numpy as np
from sklearn.base import clone

from skdoe.utils.typing import Seed


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return a generator for ``random_state``; NumPy's global state is never used."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "random_state must be a non-negative integer, a RandomState, a Generator or None; "
            f"got {random_state!r}."
        ) from error


def draw_seed(rng: np.random.Generator) -> int:
    """Return an integer seed for an estimator or a parallel task."""
    return int(rng.integers(2**31))


def seeded(estimator: Any, seed: int) -> Any:
    """Return a clone whose every unset ``random_state``, at any depth, is ``seed``."""
    estimator = clone(estimator)
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unset, seed))
