"""The projections of a design."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any, Self

import numpy as np

from skdoe.active.learner import ActiveLearner
from skdoe.active.runs import values_in
from skdoe.plot.axes import dress, titles, widen
from skdoe.plot.base import MARKERS, Display, named, paired, text
from skdoe.plot.slices import Slice
from skdoe.sampling.pools import occurrence
from skdoe.space import Space, SpaceLike, as_space
from skdoe.utils.rows import as_rows
from skdoe.utils.typing import Array


@dataclass(eq=False, repr=False)
class DesignDisplay(Display):
    """The runs of a design on each pair of factors, with ticks for each factor alone.

    Make one with :meth:`from_design`.

    Attributes
    ----------
    points_ : dict
        By design (None for a single one), the Line2D of each panel, in an array like ``axes_``.

    Examples
    --------
    >>> from skdoe import MaximinSampler
    >>> from skdoe.plot import DesignDisplay
    >>> space = {"heat": (40, 120), "hours": (1, 8), "pH": (5, 9)}
    >>> X = MaximinSampler(space=space, random_state=0).sample(12)
    >>> DesignDisplay.from_design(X, space=space).axes_.shape
    (2, 2)
    """

    space: Space
    designs: dict[Any, Array]
    features: list[int]

    @classmethod
    def from_design(
        cls, X: Any, *, space: SpaceLike | None = None, features: Any = None, ax: Any = None
    ) -> Self:
        """Draw one design, or several on top of each other.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n, d), or a dict of them by name
            Or an ActiveLearner, for all its runs.
        space : Space, dict or list, optional
            Gives the ranges and the log scales. With two factors, what its constraints forbid
            is grey. By default the box of the runs.
        features : list of names or positions, optional
            By default all, which may be up to 12.
        ax : Axes or array-like of Axes, optional
        """
        if isinstance(X, ActiveLearner):
            space = X.space_ if space is None else space
            X = X.space_.decode(values_in(X.runs_, X.space_))
        designs = {name: as_rows(rows) for name, rows in named(X).items()}
        box = Space.around(*designs.values()) if space is None else as_space(space)
        values = {name: box.encode(rows) for name, rows in designs.items()}
        return cls(box, values, paired(features, box.labels, "features")).plot(ax)

    def _layout(self) -> tuple[int, int]:
        side = max(len(self.features) - 1, 1)
        return side, side

    def _draw(self) -> None:
        space, names = self.space, titles(self.space)
        self.points_ = {name: np.full(self.axes_.shape, None) for name in self.designs}
        for row, column, ax in self._pairs():
            pair = [self.features[column], *self.features[row + 1 : row + 2]]
            for k, (name, marker) in enumerate(zip(self.designs, cycle(MARKERS))):
                values = self.designs[name]
                x = values[:, pair[0]]
                y = values[:, pair[1]] if len(pair) == 2 else 1 + occurrence(x[:, None])
                size = np.clip(40 / np.sqrt(len(x) * len(self.axes_) + 1), 1.5, 6)
                (self.points_[name][row, column],) = ax.plot(
                    x, y, marker, color=f"C{k}", markersize=size * (1.6 if k else 1),
                    fillstyle="none" if k else "full", label=None if name is None else text(name),
                )  # fmt: skip
                ticks = {"color": f"C{k}", "markersize": 10, "alpha": 0.8}
                ax.plot(x, 0 * x, "|", transform=ax.get_xaxis_transform(), **ticks)
                if len(pair) == 2:
                    ax.plot(0 * y, y, "_", transform=ax.get_yaxis_transform(), **ticks)
            for side, j in zip("xy", pair, strict=False):
                dress(ax, side, space, j, names[j])
                widen(ax, side, np.vstack(list(self.designs.values()))[:, j])
            if len(pair) == 1:
                ax.set(ylabel="runs at the setting", ylim=(0, ax.get_ylim()[1] + 0.5))
                ax.locator_params(axis="y", integer=True)
            elif len(space) == 2 and space.constraints:
                Slice.through(space, pair, resolution=200).shade_forbidden(ax)
        self._finish_pairs()
