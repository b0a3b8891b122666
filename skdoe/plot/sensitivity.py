"""Which inputs matter."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skdoe.plot.base import Display, add_legend, text


@dataclass(eq=False, repr=False)
class SensitivityDisplay(Display):
    """Sobol' indices, or regression coefficients, as bars with their intervals.

    Make one with :meth:`from_result`.

    Attributes
    ----------
    bars_, intervals_ : dict
        The BarContainer and LineCollection of ``"first"`` and ``"total"``, or of ``"estimate"``.

    Examples
    --------
    >>> from skdoe import sobol_indices
    >>> from skdoe.datasets import ishigami
    >>> from skdoe.plot import SensitivityDisplay
    >>> table = sobol_indices(ishigami, ishigami.space, random_state=0)
    >>> SensitivityDisplay.from_result(table).bars_["total"].datavalues.round(2)
    array([0.56, 0.44, 0.24])
    """

    table: pd.DataFrame

    @classmethod
    def from_result(cls, table: pd.DataFrame, *, ax: Any = None) -> Self:
        """Draw a table from :func:`~skdoe.sobol_indices`, :func:`~skdoe.src` or ``pcc``.

        The inputs keep the table's order, so sort it or take its largest rows first if you wish.
        """
        if not _kinds(table):
            raise ValueError("table must come from sobol_indices, src or pcc, with its intervals.")
        return cls(table).plot(ax)

    def _draw(self) -> None:
        ax, table, kinds = self.ax_, self.table, _kinds(self.table)
        rows, height = np.arange(len(table)), 0.8 / len(kinds)
        self.bars_, self.intervals_ = {}, {}
        for k, (kind, (low, high)) in enumerate(kinds.items()):
            places = rows - 0.4 + (k + 0.5) * height
            label = None if kind == "estimate" else kind
            self.bars_[kind] = ax.barh(places, table[kind], height, label=label, alpha=0.7)
            self.intervals_[kind] = ax.hlines(places, table[low], table[high], color="black")
        ax.set_yticks(
            rows, [f"x{name}" if isinstance(name, int) else text(name) for name in table.index]
        )
        ax.set(ylim=(len(table) - 0.4, -0.6), xlabel="share of the variance")
        if "estimate" in kinds:
            ax.axvline(0, color="0.5", linewidth=1)
            fit = f" (R² = {table.attrs['r2']:.2f})" if "r2" in table.attrs else ""
            ax.set_xlabel(f"coefficient{fit}")
        add_legend(ax)


def _kinds(table: Any) -> dict[str, tuple[str, str]]:
    """Return the columns of estimates that ``table`` has, each with those of its interval."""
    known = {kind: (f"{kind}_low", f"{kind}_high") for kind in ("first", "total")}
    known["estimate"] = ("low", "high")
    columns = set(getattr(table, "columns", []))
    return {kind: ends for kind, ends in known.items() if {kind, *ends} <= columns}
