"""What all displays share: their axes, and users' names as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from skdoe.utils.checks import positions
from skdoe.utils.typing import Array

MARKERS = "osD^vP<>X"
_MOST_PAIRED = 12


class Display:
    """The numbers behind a picture. A subclass writes ``_draw``, and maybe ``_layout``."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the picture, and keep its artists as attributes.

        Parameters
        ----------
        ax : Axes or array-like of Axes, optional
            By default a new figure. One Axes is split if the picture has several panels.

        Returns
        -------
        self
            With ``figure_``, the panels as the 2-D array ``axes_``, and the first as ``ax_``.
        """
        self.axes_ = _panels(ax, *self._layout())
        self.ax_ = self.axes_[0, 0]
        self.figure_ = self.ax_.figure
        self._draw()
        return self

    def _layout(self) -> tuple[int, int]:
        """Return the numbers of rows and columns of panels."""
        return 1, 1

    def _draw(self) -> None:
        raise NotImplementedError

    def _pairs(self) -> Iterator[tuple[int, int, Any]]:
        """Yield the row, column and Axes of the lower triangle, and hide the rest."""
        for (row, column), ax in np.ndenumerate(self.axes_):
            if column > row:
                ax.set_axis_off()
            else:
                yield row, column, ax

    def _finish_pairs(self) -> None:
        """Keep the labels on the rim of the triangle, and put the legend in its empty corner."""
        for row, column, ax in self._pairs():
            if row < len(self.axes_) - 1:
                ax.set_xlabel("")
                ax.tick_params(which="both", labelbottom=False)
            if column > 0:
                ax.set_ylabel("")
                ax.tick_params(which="both", labelleft=False)
        handles, labels = self.ax_.get_legend_handles_labels()
        if handles and len(self.axes_) > 1:
            legend = self.axes_[0, -1].legend(handles, labels, loc="upper right", fontsize="small")
            legend.set_in_layout(False)
        elif handles:
            add_legend(self.ax_)


def _panels(ax: Any, n_rows: int, n_columns: int) -> Array:
    try:
        from matplotlib import axes, pyplot
    except ImportError as error:
        raise ImportError(
            "skdoe.plot needs Matplotlib, which is in the 'plot' extra: in a clone of skdoe, run "
            'pip install ".[plot]"'
        ) from error
    if ax is None:
        side = 3.2 if n_rows < 3 else 1.9
        size = None if n_rows == n_columns == 1 else (side * n_columns + 1, side * n_rows + 0.4)
        figure = pyplot.figure(figsize=size, layout="constrained")
        return figure.subplots(n_rows, n_columns, squeeze=False)
    given = np.asarray(ax, dtype=object)
    if not all(isinstance(item, axes.Axes) for item in given.flat):
        raise TypeError(f"ax must be an Axes or an array of them; got {ax!r}.")
    if given.size == n_rows * n_columns:
        return given.reshape(n_rows, n_columns)
    if given.size != 1 or (cell := given.item().get_subplotspec()) is None:
        raise ValueError(
            f"This picture has {n_rows} × {n_columns} panels: give as many Axes, or one subplot "
            f"to split; got {given.size}."
        )
    given.item().set_axis_off()
    return cell.subgridspec(n_rows, n_columns).subplots(squeeze=False)


def text(name: Any) -> str:
    """Return a name that Matplotlib neither reads as mathematics nor drops from a legend."""
    escaped = str(name).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" * escaped.startswith("_") + escaped


def add_legend(ax: Any, *, above: bool = False) -> None:
    """List the labelled artists, if any. ``above`` keeps the list off a picture with no room."""
    if not ax.get_legend_handles_labels()[0]:
        return
    if above:
        options = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
        ax.legend(ncols=4, fontsize="small", borderaxespad=0, columnspacing=1, **options)
        ax.set_title(ax.get_title(), pad=22, size="medium")
    else:
        ax.legend(fontsize="small", loc="best")


def named(results: Any) -> dict[Any, Any]:
    """Return a dict of results as it is, and a single one under the name None."""
    if isinstance(results, Mapping) and not results:
        raise ValueError("There is nothing to draw: the dict is empty.")
    return dict(results) if isinstance(results, Mapping) else {None: results}


def paired(wanted: Any, labels: Sequence[Any], option: str) -> list[int]:
    """Return the positions to draw in pairs, by default all."""
    found = list(range(len(labels))) if wanted is None else positions(wanted, labels, option)
    if len(found) > _MOST_PAIRED:
        raise ValueError(
            f"{len(found)} columns make too many pairs to read; choose up to {_MOST_PAIRED} "
            f"with {option}."
        )
    return found
