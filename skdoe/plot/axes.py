"""A factor as an axis: its name, scale, range and ticks."""

from typing import Any

import numpy as np

from skdoe.active.runs import input_columns
from skdoe.plot.base import text
from skdoe.space import Categorical, Space
from skdoe.utils.typing import Array


def titles(space: Space) -> list[Any]:
    """Return the factors' names; in an unnamed space, those of a learner's table of runs."""
    return space.names or input_columns(space)


def dress(ax: Any, side: str, space: Space, j: int, name: Any, margin: float = 0.05) -> None:
    """Give the ``"x"`` or ``"y"`` axis the name, scale, range and levels of factor ``j``."""
    factor, (low, high) = space.factors[j], axis_ends(space, j, margin)
    ax.set(**{f"{side}label": text(name), f"{side}scale": "log" if _is_log(factor) else "linear"})
    if isinstance(factor, Categorical):
        levels = list(map(text, factor.levels))
        getattr(ax, f"{side}axis").set_ticks(range(len(levels)), levels)
        if side == "x" and sum(map(len, levels)) > 24:
            ax.tick_params(axis="x", labelrotation=45)
    elif factor.n_levels <= 6 and not _is_log(factor):
        getattr(ax, f"{side}axis").set_ticks(axis_grid(space, j, 6))
    ax.set(**{f"{side}lim": (low, high)})


def widen(ax: Any, side: str, settings: Array) -> None:
    """Make room for runs that lie beyond a factor's range."""
    everything = np.append(getattr(ax, f"get_{side}lim")(), settings)
    ax.set(**{f"{side}lim": (everything.min(), everything.max())})


def _is_log(factor: Any) -> bool:
    law = getattr(getattr(factor, "law", None), "dist", None)
    return getattr(factor, "log", False) or getattr(law, "name", "") in ("loguniform", "reciprocal")


def axis_ends(space: Space, j: int, margin: float) -> Array:
    """Return a factor's range, widened by a share of itself, or by half a step if that is more."""
    factor = space.factors[j]
    low, high = factor.quantile(space.unit_bounds[j])
    if _is_log(factor):
        ratio = (high / low) ** margin
        return np.array([low / ratio, high * ratio])
    reach = max(margin * (high - low), (factor.step or 0) / 2)
    return np.array([low - reach, high + reach])


def axis_grid(space: Space, j: int, n: int) -> Array:
    factor = space.factors[j]
    low, high = factor.quantile(space.unit_bounds[j])
    if space.is_categorical[j] or factor.n_levels <= n:
        grid = np.linspace(low, high, int(factor.n_levels))
    else:
        grid = (np.geomspace if _is_log(factor) else np.linspace)(low, high, n)
    if factor.step is None:
        return grid
    steps = low + factor.step * np.rint((grid - low) / factor.step)
    return np.unique(factor.quantile(factor.position(steps)))
