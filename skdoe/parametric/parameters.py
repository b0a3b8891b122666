"""The names, start values and bounds of a model function's parameters."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import Bounds

from skdoe.parametric.function import Limits, unbounded
from skdoe.utils.calls import check_call
from skdoe.utils.typing import Array


def argument_names(func: Callable[..., Any], skip: int = 1) -> list[str]:
    """Return the names of the arguments of ``func`` that follow the first ``skip``."""
    try:
        arguments = list(inspect.signature(func).parameters.values())
    except (TypeError, ValueError):
        return []
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [argument.name for argument in arguments[skip:] if argument.kind not in variadic]


@dataclass(frozen=True)
class _ByName:
    func: Callable[..., Any]
    names: list[str]

    def __call__(self, X: Array, *theta: Any) -> Any:
        return self.func(X, **dict(zip(self.names, theta, strict=True)))


def bind_names(func: Callable[..., Any], given: list[Any]) -> tuple[Callable[..., Any], list[Any]]:
    """Return ``func`` as a function of the parameters ``given``, and these in its own order.

    Names that ``func`` does not know are labels for its arguments, in order.
    """
    known = argument_names(func)
    if all(name in known for name in given):
        names = [name for name in known if name in given]
        return (func if names == known[: len(names)] else _ByName(func, names)), names
    if any(name in known and known.index(name) != j for j, name in enumerate(given)):
        raise ValueError(f"The parameters {given} do not match the arguments of func, {known}.")
    return func, given


def read_params(
    func: Callable[..., Any], params: Any
) -> tuple[Callable[..., Any], list[str], Array]:
    """Return ``func`` with positional parameters, their names and their start values."""
    names = None
    if isinstance(params, Mapping | pd.Series):
        func, names = bind_names(func, list(params.keys()))
        params = [params[name] for name in names]
    try:
        start = np.atleast_1d(np.array(params, dtype=np.float64))
    except (TypeError, ValueError):
        start = np.empty(0)
    if start.ndim != 1 or start.size == 0 or not np.isfinite(start).all():
        raise ValueError(
            f"params must hold one finite start value per parameter, in a list or a dict by "
            f"name; got {params!r}."
        )
    if names is None:
        known = argument_names(func)
        names = [known[j] if j < len(known) else f"theta{j}" for j in range(len(start))]
    check_formula(func, names)
    return func, [str(name) for name in names], start


def check_formula(func: Any, names: list[Any]) -> None:
    """Raise unless ``func`` takes X and the parameters ``names``."""
    form = f"func({', '.join(map(str, ['X', *names]))})"
    if not callable(func):
        raise TypeError(f"func must be a function, as in {form}; got {func!r}.")
    if not hasattr(func, "rhs"):  # an ODEModel checks its own, and shows its conditions too
        check_call(func, f"func is called as {form}", None, *names)


def read_bounds(bounds: Any, names: list[str], start: Array) -> Limits:
    """Return the limits that ``(lows, highs)``, or a dict of ``(low, high)``, stands for."""
    low, high = unbounded(len(names))
    try:
        if isinstance(bounds, Mapping | pd.Series):
            for name, (first, last) in bounds.items():
                j = names.index(name)
                low[j] = -np.inf if first is None else first
                high[j] = np.inf if last is None else last
        elif bounds is not None:
            low[:], high[:] = (bounds.lb, bounds.ub) if isinstance(bounds, Bounds) else bounds
        is_valid = bool((low < high).all())
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ValueError(
            f"bounds must be (lows, highs) as for curve_fit, or a dict of (low, high) by the "
            f"names {names}, with low < high; got {bounds!r}."
        )
    if len(names) == 2 and _reads_as_pairs_too(bounds, start):
        raise ValueError(
            f"bounds={bounds} may be (lows, highs), or a (low, high) for each parameter. Give a "
            f"dict of (low, high) by the names {names}."
        )
    if outside := [names[j] for j in np.flatnonzero((start < low) | (start > high))]:
        raise ValueError(f"The start values of {outside} in params lie outside their bounds.")
    return low, high


def _reads_as_pairs_too(bounds: Any, start: Array) -> bool:
    """A list of two tuples is how a space and ``minimize`` take their ranges."""
    if not (isinstance(bounds, list) and all(isinstance(pair, tuple) for pair in bounds)):
        return False
    low, high = np.transpose(bounds)
    return bool(((low <= start) & (start <= high) & (low < high)).all() and high[0] != low[1])
