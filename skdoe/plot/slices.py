"""A line or a plane through a space, and how to draw on it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skdoe.plot.axes import axis_ends, axis_grid, dress, titles, widen
from skdoe.plot.base import text
from skdoe.space import Categorical, Space
from skdoe.space.factors import Constant
from skdoe.space.walk import draw
from skdoe.utils.checks import check_count, positions, require_memory
from skdoe.utils.typing import Array

_FEW_LEVELS = 12
_ON_SLICE = 0.01  # a point this near on each other factor, as a share of its range, is on it


@dataclass(frozen=True)
class Slice:
    """A grid on one or two factors, with the others held. Points are *values* of the space."""

    space: Space
    names: list[Any]
    features: list[int]
    grids: list[Array]
    #: The settings of the held factors, by position. The rest keep the equality constraints.
    held: dict[int, float]
    values: Array
    allowed: Array

    @classmethod
    def through(
        cls,
        space: Space,
        features: Any = None,
        at: Any = None,
        resolution: int | None = None,
        names: list[Any] | None = None,
        anchor: Array | None = None,
        knots: Array | None = None,
    ) -> Self:
        """Cut through ``anchor`` as changed by ``at``. A curve also passes through ``knots``."""
        labels, anchor = names or space.labels, _middle(space) if anchor is None else anchor.copy()
        if isinstance(at, Mapping | pd.Series | None):
            settings = {} if at is None else dict(at)
        elif np.shape(at) == (len(space),):
            settings = dict(zip(labels, at, strict=True))
        else:
            raise TypeError(f"at must be a dict of settings by factor, or one point; got {at!r}.")
        given = positions(list(settings), labels, "at", least=0)
        for j, setting in zip(given, settings.values(), strict=True):
            anchor[j] = space.factors[j].encode(np.array([setting], dtype=object), labels[j])[0]
        if len(given) == len(space):  # a whole point is passed through, and pins no factor
            given = []
        drawn = (
            _first(space, given) if features is None else positions(features, labels, "features")
        )
        if len(drawn) > 2:
            raise ValueError(f"A picture shows one or two factors; got {features!r}.")
        n = (400, 80)[len(drawn) - 1] if resolution is None else resolution
        n = check_count("resolution", n, 2)
        require_memory(8 * len(space) * n ** len(drawn), "This grid", "Lower resolution.")
        grids = [axis_grid(space, j, n) for j in drawn]
        if knots is not None and len(drawn) == 1 and not space.is_discrete[drawn[0]]:
            grids = [np.union1d(grids[0], knots[:n, drawn[0]].clip(*grids[0][[0, -1]]))]
        values = np.tile(anchor, (math.prod(map(len, grids)), 1))
        values[:, drawn] = np.column_stack([part.ravel() for part in np.meshgrid(*grids)])
        free = [j for j in _tied(space) if j not in drawn + given]
        allowed = _balance(space, values, anchor, free) & space.allows(values)
        held = {j: anchor[j] for j in range(len(space)) if j not in drawn + free}
        if not allowed.any():
            raise ValueError("The constraints forbid all of this slice; change features or at.")
        return cls(space, names or titles(space), drawn, grids, held, values, allowed)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(grid) for grid in reversed(self.grids))

    def evaluate(self, function: Callable[[Array], Array]) -> Array:
        """Return a function, of shape (..., n), on the grid; NaN where that is forbidden."""
        found = function(self.values[self.allowed])
        heights = np.full((*found.shape[:-1], len(self.values)), np.nan)
        heights[..., self.allowed] = found
        return heights.reshape(*found.shape[:-1], *self.shape)

    def holds(self, values: Array) -> Array:
        """Return which points lie on the slice."""
        near = np.ones(len(values), dtype=bool)
        for j, setting in self.held.items():
            position = self.space.factors[j].position
            near &= np.abs(position(values[:, j]) - position(np.array([setting]))) <= _ON_SLICE
        return near

    def draw(self, ax: Any, heights: Array, label: str, colours: str) -> Any:
        """Draw a curve or a map, with the axes' names and the held settings."""
        if len(self.features) == 1:
            (artist,) = ax.plot(
                self.grids[0], heights, "_" if self._has_levels else "-", ms=24, mew=2
            )
            ax.set_ylabel(label)
        else:
            artist = ax.pcolormesh(*self._edges(), heights, cmap=colours, rasterized=True)
            ax.figure.colorbar(artist, ax=ax, label=label)
        self.shade_forbidden(ax)
        for side, j in zip("xy", self.features, strict=False):
            dress(ax, side, self.space, j, self.names[j], margin=0.03 * (len(self.features) == 1))
        settings = [self._describe(j) for j in self.held]
        lines = [", ".join(settings[k : k + 4]) for k in range(0, len(settings), 4)]
        ax.set_title("at " * bool(lines) + "\n".join(lines), size="medium")
        return artist

    def fill(
        self, ax: Any, low: Array, high: Array, color: Any, label: str | None = None, **style: Any
    ) -> Any:
        """Draw a band along a curve; between levels there is nothing to fill."""
        style |= {"color": color, "alpha": 0.3, "label": label}
        if self._has_levels:
            return ax.vlines(self.grids[0], low, high, linewidth=12, **style)
        return ax.fill_between(self.grids[0], low, high, linewidth=0, **style)

    def mark(self, ax: Any, values: Array, heights: Array | None, label: str, **style: Any) -> Any:
        """Mark points, and return the artist of those on the slice. The others are faint."""
        style |= {"linestyle": "", "zorder": 3, "clip_on": False, "in_layout": False}
        for side, j in zip("xy", self.features, strict=False):
            widen(ax, side, values[:, j])
        x, y = (
            values[:, self.features[0]],
            values[:, self.features[1]] if self.grids[1:] else heights,
        )
        if y is None:
            y, style["transform"] = np.full(len(x), 0.03), ax.get_xaxis_transform()
        near = self.holds(values)
        (line,) = ax.plot(x[near], y[near], label=label if near.any() else None, **style)
        if not near.all():
            ax.plot(x[~near], y[~near], label=f"{label}, projected", alpha=0.45, **style)
        return line

    def shade_forbidden(self, ax: Any) -> None:
        """Paint grey what the constraints forbid."""
        if self.allowed.all():
            return
        edges, style = self._edges(), {"cmap": "Greys", "vmin": 0, "vmax": 1, "zorder": 0}
        if len(edges) == 1:
            edges, style["transform"] = [*edges, np.arange(2)], ax.get_xaxis_transform()
        shade = np.where(self.allowed, np.nan, 0.25).reshape(-1, len(self.grids[0]))
        limits = ax.dataLim.frozen()
        ax.pcolormesh(*edges, shade, rasterized=True, **style)
        ax.dataLim.set(limits)

    @property
    def _has_levels(self) -> bool:
        j = self.features[0]
        return self.space.is_categorical[j] or self.space.factors[j].n_levels <= _FEW_LEVELS

    def _edges(self) -> list[Array]:
        ends = [axis_ends(self.space, j, 0) for j in self.features]
        return [
            np.hstack([low, (grid[1:] + grid[:-1]) / 2, high])
            for grid, (low, high) in zip(self.grids, ends, strict=True)
        ]

    def _describe(self, j: int) -> str:
        factor, value = self.space.factors[j], self.held[j]
        shown = factor.levels[int(value)] if isinstance(factor, Categorical) else f"{value:.4g}"
        return f"{text(self.names[j])} = {text(shown)}"


def _middle(space: Space) -> Array:
    """Return the medians of the factors, or else a central point that meets the constraints."""
    U = np.full((1, len(space)), 0.5)
    if not space.feasible(U)[0]:
        cloud = draw(space, 512, np.random.default_rng(0))
        U = space.snap(cloud.mean(axis=0, keepdims=True))
        if not space.feasible(U)[0]:
            U = cloud[[np.linalg.norm(cloud - U, axis=1).argmin()]]
    return space.quantile(U)[0]


def _tied(space: Space) -> list[int]:
    return [] if space.polytope is None else np.flatnonzero(space.polytope.tied).tolist()


def _first(space: Space, given: list[int]) -> list[int]:
    """Return the first two factors that can move, which the last of a mixture cannot."""
    n_equalities = 0 if space.polytope is None else int(space.polytope.is_equality.sum())
    last = [j for j in _tied(space) if j not in given][::-1][:n_equalities]
    moving = [j for j, factor in enumerate(space.factors) if not isinstance(factor, Constant)]
    if not (found := [j for j in moving if j not in given + last]):
        raise ValueError("No factor is left to draw; name one or two as features.")
    return found[:2]


def _balance(space: Space, values: Array, anchor: Array, free: list[int]) -> Array:
    """Move the ``free`` factors to keep the equalities, and return where they can.

    They move in proportion to their excess over their lower ends, as in a trace plot (Cox 1971).
    """
    polytope = space.polytope
    if polytope is None or not free:
        return np.ones(len(values), dtype=bool)
    A, target = polytope.A[polytope.is_equality], polytope.low[polytope.is_equality]
    (low, high), slack = polytope.finite_ranges[free].T, 1e-9 * polytope.spans[free]
    roots = np.sqrt(np.maximum(anchor[free] - low, slack))
    moved = values[:, free] + (target - values @ A.T) @ np.linalg.pinv(A[:, free] * roots).T * roots
    values[:, free] = moved.clip(low, high)
    return ((moved >= low - slack) & (moved <= high + slack)).all(axis=1)
