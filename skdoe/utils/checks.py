"""Checks of arguments, with errors that name the parameter to change."""

import math
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import psutil

from skdoe.utils.rows import unmasked
from skdoe.utils.typing import Array


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise unless ``value`` is one of ``choices`` (strings or None)."""
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return ``value`` as an int, or raise unless it is an integer of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}.")
    return int(value)


def check_positive(name: str, value: Any, *, allow_zero: bool = False) -> float:
    """Return ``value`` as a float, or raise unless it is finite and positive."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and (number > 0 or (allow_zero and number == 0))):
        kind = "non-negative" if allow_zero else "positive"
        raise ValueError(f"{name} must be a finite {kind} number; got {value!r}.")
    return number


def is_auto(value: Any) -> bool:
    """Return whether a parameter, which may be an array, is ``"auto"``."""
    return isinstance(value, str) and value == "auto"


def check_noise(noise: Any) -> float | None:
    """Return the variance that a ``noise`` parameter states, or None if it is to be estimated."""
    if is_auto(noise):
        return None
    return check_positive("noise, unless it is 'auto',", noise, allow_zero=True)


def require_memory(n_floats: float, job: str, remedy: str) -> None:
    """Refuse, before any work, a job whose arrays of ``n_floats`` doubles cannot fit."""
    needed = 8 * n_floats
    if needed > 2**27 and needed > (available := psutil.virtual_memory().available):
        raise ValueError(
            f"{job} needs {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
            f"is available. {remedy}"
        )


def check_flag(name: str, value: Any) -> None:
    """Raise unless ``value`` is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")


def direction(maximize: Any) -> int:
    """Return the sign that turns the response into one to be maximised."""
    check_flag("maximize", maximize)
    return 1 if maximize else -1


def check_level(level: float, name: str = "level") -> float:
    """Return a confidence level, or raise unless it lies between 0 and 1."""
    if check_positive(name, level) >= 1:
        raise ValueError(f"{name} must lie between 0 and 1, as 0.95 does; got {level}.")
    return float(level)


def check_weights(sample_weight: Any, n: int) -> Array:
    """Return ``sample_weight`` as floats, or raise unless it weighs ``n`` runs."""
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n,) or not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError(f"sample_weight must hold {n} finite numbers, none negative.")
    if not weights.any():
        raise ValueError("sample_weight must not be all zero: give some run a weight.")
    return weights


def positions(wanted: Any, labels: Sequence[Any], option: str, least: int = 1) -> list[int]:
    """Return where one item or a list of them, by name or position, is in ``labels``."""
    labels, found = list(labels), []
    is_several = np.iterable(wanted) and not isinstance(wanted, str)
    for item in wanted if is_several else [wanted]:
        if item in labels:
            found.append(labels.index(item))
        elif isinstance(item, Integral) and 0 <= int(item) < len(labels):
            found.append(int(item))
        else:
            raise ValueError(f"{option} must be among {labels}; got {item!r}.")
    if len(found) < least or len(set(found)) < len(found):
        raise ValueError(f"{option} must name some of {labels}, each once; got {wanted!r}.")
    return found


def check_variances(y_var: Any, n: int) -> Array:
    """Return ``y_var`` as the variance of each of ``n`` runs, or raise."""
    variances = np.asarray(unmasked(y_var), dtype=np.float64)
    if variances.shape not in [(), (n,)] or not (np.isfinite(variances) & (variances >= 0)).all():
        raise ValueError(f"y_var must be one finite variance or {n} of them, none negative.")
    return np.full(n, variances)


def by_name(given: Any, names: Sequence[Any] | None, option: str, default: Any = None) -> Any:
    """Return a dict, Series or DataFrame in the order of ``names``, and anything else as it is.

    Names that are left out take ``default``, if there is one.
    """
    if not hasattr(given, "keys") or isinstance(given.keys(), pd.RangeIndex):
        return given
    if names is None:  # labels mean nothing beside unnamed inputs
        return list(given.values()) if isinstance(given, Mapping) else given
    keys = list(given.keys())
    if not set(keys) <= set(names) or (default is None and len(keys) != len(names)):
        raise ValueError(f"{option} names {keys}, but the names are {list(names)}.")
    return np.transpose([given.get(name, default) for name in names])


def check_keeps_runs(before: Array, y: Any) -> None:
    """Raise if the responses of an update lack most of those of the fit ``before``."""
    if np.isin(before, y).mean() < 0.5:
        raise ValueError("updated takes all the runs, old and new; y lacks the old responses.")
