"""Widths of kernels, between the user's units and rates: one over a width on encoded inputs."""

from typing import Any

import numpy as np

from skdoe.utils.checks import by_name
from skdoe.utils.encoding import InputEncoder
from skdoe.utils.typing import Array

_CROWDED = 0.1


def is_tuned(value: Any) -> bool:
    """Return whether a parameter asks to be chosen by leave-one-out."""
    return isinstance(value, str) and value == "loo"


def input_groups(encoder: InputEncoder) -> Array:
    """Return the input of each encoded column, counting from 0 the inputs that are kept."""
    return np.cumsum(np.diff(encoder.source, prepend=-1) != 0) - 1


def rates_from(encoder: InputEncoder, name: str, widths: Any) -> Array:
    """Return a rate for each input that is kept, from the value of the parameter ``name``."""
    given = np.asarray(by_name(widths, encoder.names, name))
    if not (
        given.dtype.kind in "iuf" and given.shape in ((), (encoder.n_inputs,)) and (given > 0).all()
    ):
        raise ValueError(
            f"{name} must be a positive number, or {encoder.n_inputs} of them, one per input; "
            f"got {widths!r}."
        )
    given = np.broadcast_to(given.astype(np.float64), encoder.n_inputs)
    return np.append(encoder.span / given[encoder.numeric], 1 / given[list(encoder.levels)])


def widths_from(encoder: InputEncoder, rates: Array) -> Array:
    """Undo :func:`rates_from`. An input that is ignored has an infinite width."""
    widths = np.full(encoder.n_inputs, np.inf)
    with np.errstate(divide="ignore"):
        widths[[*encoder.numeric, *encoder.levels]] = 1 / rates
    widths[encoder.numeric] *= encoder.span
    return widths


def given_rates(encoder: InputEncoder, name: str, widths: Any) -> Array | None:
    """Do as :func:`rates_from` for a parameter that may be ``"loo"``, which gives None."""
    return None if is_tuned(widths) else rates_from(encoder, f"{name}, unless it is 'loo',", widths)


def crowding(U: Array, groups: Array) -> Array:
    """Return the log of each input's range over the part of it that the rows occupy.

    It is 0 unless far rows or clusters leave nearly all of the range empty.
    """
    logs = np.zeros(groups.max(initial=-1) + 1)
    gaps = np.diff(np.sort(U, axis=0), axis=0, prepend=0, append=1)
    for j in np.flatnonzero((gaps * (gaps > 0.05)).sum(axis=0) > 1 - 2 * _CROWDED):
        if len(own := gaps[gaps[:, j] > 1e-8, j]) >= 10:
            occupied = np.minimum(own, 10 * np.quantile(own, 0.8)).sum()
            logs[groups[j]] = -np.log(occupied) * (occupied < _CROWDED)
    return logs


def default_rates(groups: Array) -> Array:
    """Return rates for data that say nothing about them. Distances grow as √d."""
    d = len(np.unique(groups))
    return np.full(d, 1 / (0.3 * np.sqrt(d or 1)))
