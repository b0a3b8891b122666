"""One meaning for ``random_state``, and what is drawn from it."""

from typing import Any

import numpy as np
from scipy.stats import qmc
from sklearn.base import clone

from skdoe.utils.typing import Array, Seed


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


def seeded(estimator: Any, seed: int, *, overwrite: bool = False) -> Any:
    """Return a clone whose every ``random_state``, at any depth, is ``seed`` if it was unset."""
    estimator = clone(estimator)
    names = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and (overwrite or value is None)
    ]
    return estimator.set_params(**dict.fromkeys(names, seed))


def sobol_points(n: int, n_dims: int, rng: np.random.Generator) -> Array:
    """Return ``n`` scrambled Sobol' points, strictly inside the unit cube."""
    points = qmc.Sobol(n_dims, rng=rng).random_base2((n - 1).bit_length())[:n]
    return points + 2.0**-31
