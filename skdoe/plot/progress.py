"""Figures of a campaign against its number of runs."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length, column_or_1d

from skdoe.active.learner import ActiveLearner
from skdoe.bayes.comparison import ModelComparison
from skdoe.montecarlo.curves import curve_bands
from skdoe.plot.base import MARKERS, Display, add_legend, text
from skdoe.plot.models import runs_of
from skdoe.posterior.adapters import unwrap
from skdoe.utils.checks import check_count
from skdoe.utils.rows import as_rows, take
from skdoe.utils.typing import Array, Rows


@dataclass(eq=False, repr=False)
class _CurvesDisplay(Display):
    """Named curves. Each is indexed by the runs, with ``value`` and maybe ``low`` and ``high``."""

    curves: dict[Any, pd.DataFrame]
    label: str
    scale: str = "linear"
    _style: ClassVar[dict[str, Any]] = {"markersize": 4}

    def _draw(self) -> None:
        ax, self.lines_, self.bands_ = self.ax_, {}, {}
        for (name, curve), marker in zip(self.curves.items(), cycle(MARKERS)):
            style = {"marker": marker, **self._style}
            if name in ("random", "RandomQuery"):
                style |= {"color": "0.35", "linestyle": "--"}
            (line,) = ax.plot(curve.index, curve["value"], label=text(name), **style)
            self.lines_[name] = line
            if "low" in curve:
                self.bands_[name] = ax.fill_between(
                    curve.index,
                    curve["low"],
                    curve["high"],
                    color=line.get_color(),
                    alpha=0.2,
                    lw=0,
                )
        ax.set(xlabel="runs", ylabel=self.label, yscale=self.scale)
        ax.locator_params(axis="x", integer=True)
        add_legend(ax)


class LearningCurveDisplay(_CurvesDisplay):
    """The error of each strategy as runs are added, with bands; random is dashed and grey.

    Make one with :meth:`from_result`.

    Attributes
    ----------
    lines_, bands_ : dict
        The artists, by strategy.

    Examples
    --------
    >>> import pandas as pd
    >>> from skdoe.plot import LearningCurveDisplay
    >>> curves = pd.DataFrame({"strategy": "imse", "repeat": [0, 0, 1, 1], "n_runs": [5, 9] * 2})
    >>> display = LearningCurveDisplay.from_result(curves.assign(error=[2, 1, 8, 4]))
    >>> display.lines_["imse"].get_ydata().round(6)
    array([4., 2.])
    """

    @classmethod
    def from_result(cls, curves: pd.DataFrame, *, level: float = 0.95, ax: Any = None) -> Self:
        """Draw the :func:`~skdoe.curve_bands` of what :func:`~skdoe.compare_strategies` gave."""
        bands = curve_bands(_checked(curves, "error"), level).rename(columns={"error": "value"})
        groups = bands.set_index("n_runs").groupby("strategy", sort=False)
        return cls(dict(list(groups)), "error", "log").plot(ax)


@dataclass(eq=False, repr=False)
class ProgressDisplay(_CurvesDisplay):
    """An optimiser's best response so far, or its distance from a known optimum.

    Make one with :meth:`from_estimator` or :meth:`from_result`.

    Attributes
    ----------
    lines_, bands_ : dict
        The artists, by strategy. One learner has only ``lines_["best so far"]``.
    points_ : Line2D or None
        One learner's responses.

    Examples
    --------
    >>> from skdoe import ActiveLearner
    >>> from skdoe.plot import ProgressDisplay
    >>> learner = ActiveLearner(strategy="ei", space=[(0, 1)])
    >>> learner = learner.tell([[0.1], [0.5], [0.9]], [2, 5, 3])
    >>> ProgressDisplay.from_estimator(learner).lines_["best so far"].get_ydata()
    array([2., 5., 5.])
    """

    responses: Array | None = None
    _style: ClassVar[dict[str, Any]] = {"marker": ""}

    @classmethod
    def from_estimator(
        cls, learner: ActiveLearner, *, optimum: float | None = None, ax: Any = None
    ) -> Self:
        """Draw a learner's runs in order. With ``optimum``, draw the gap to it on a log scale."""
        if not isinstance(learner, ActiveLearner):
            raise TypeError(f"learner must be an ActiveLearner; got {learner!r}.")
        y = learner.runs_.query("status != 'pending'")["y"].to_numpy()
        best = (np.fmax if learner.strategy_.sign > 0 else np.fmin).accumulate(y)
        curve = pd.DataFrame({"value": _gap(best, optimum)}, index=np.arange(1, len(y) + 1))
        curves = {"best so far": curve}
        return cls(curves, *_measure(curves, optimum), _gap(y, optimum)).plot(ax)

    @classmethod
    def from_result(
        cls, curves: pd.DataFrame, *, optimum: float | None = None, ax: Any = None
    ) -> Self:
        """Draw the median and quartiles over the repeats of :func:`~skdoe.compare_strategies`."""
        found = {}
        for name, runs in _checked(curves, "best_y").groupby("strategy", sort=False):
            # A campaign that stopped early keeps its last result.
            best = runs.pivot(index="n_runs", columns="repeat", values="best_y").ffill()
            quantiles = _gap(best, optimum).quantile([0.5, 0.25, 0.75], axis=1).T
            found[name] = quantiles.set_axis(["value", "low", "high"], axis=1)
        label, scale = _measure(found, optimum)
        return cls(found, f"best {label}" if optimum is None else label, scale).plot(ax)

    def _draw(self) -> None:
        super()._draw()
        self.points_ = None
        if self.responses is not None:
            (line,) = self.lines_.values()
            line.set_drawstyle("steps-post")
            runs = line.get_xdata()
            (self.points_,) = self.ax_.plot(runs, self.responses, "k.", label="runs")
            add_legend(self.ax_)


class ModelProbabilityDisplay(_CurvesDisplay):
    """The probability of each rival model as runs are added.

    Make one with :meth:`from_estimator`.

    Attributes
    ----------
    lines_ : dict
        The Line2D of each rival.

    Examples
    --------
    >>> from skdoe import ModelComparison, NonlinearRegressor
    >>> from skdoe.plot import ModelProbabilityDisplay
    >>> line = NonlinearRegressor(lambda X, a: a * X[:, 0], [1], noise=0.04)
    >>> square = NonlinearRegressor(lambda X, a: a * X[:, 0] ** 2, [1], noise=0.04)
    >>> rivals = ModelComparison([("line", line), ("square", square)])
    >>> X, y = [[0.5], [1], [1.5]], [0.3, 1.1, 2.2]
    >>> display = ModelProbabilityDisplay.from_estimator(rivals, X, y, n_runs=[2, 3])
    >>> display.lines_["square"].get_ydata()[-1:].round(2)
    array([0.85])
    """

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows | None = None,
        y: Any = None,
        *,
        y_var: Any = None,
        n_runs: Any = None,
        ax: Any = None,
    ) -> Self:
        """Weigh the rivals again on the first runs, for several numbers of them.

        Parameters
        ----------
        estimator : ModelComparison, or an ActiveLearner of one
        X, y : rows and array-like
            The runs, in order. A learner brings its own.
        y_var : array-like of shape (n,), optional
            As for ``ModelComparison.fit``.
        n_runs : list of int, optional
            By default a learner's batches if its ``history_`` has the probabilities, and else up
            to ten numbers from a quarter of the runs to all.
        ax : Axes, optional
        """
        history = None
        if isinstance(estimator, ActiveLearner):
            history = estimator.history_.set_index("n_runs").filter(regex=r"^P\(")
            points, y = runs_of(estimator)
            X, estimator = estimator.space_.decode(points["runs"]), estimator.estimator_
        if not isinstance(unwrap(estimator)[1], ModelComparison):
            raise TypeError(f"The estimator must be a ModelComparison; got {estimator!r}.")
        if history is None or history.empty or n_runs is not None:
            table = _reweighed(estimator, X, y, y_var, n_runs)
        else:
            table = history.rename(columns=lambda column: column[2:-1])
        return cls({name: p.to_frame("value") for name, p in table.items()}, "probability").plot(ax)

    def _draw(self) -> None:
        super()._draw()
        self.ax_.set_ylim(-0.03, 1.03)


def _reweighed(estimator: Any, X: Rows | None, y: Any, y_var: Any, n_runs: Any) -> pd.DataFrame:
    if X is None or y is None:
        raise ValueError("Give X and y: the runs on which to weigh the rivals.")
    X, y = as_rows(X), column_or_1d(y)
    check_consistent_length(X, y)
    if n_runs is None:
        n_runs = np.linspace(min(max(len(y) // 4, 4), len(y)), len(y), 10).round().astype(int)
    sizes = sorted({check_count("Each of n_runs", n) for n in np.ravel(n_runs).tolist()})
    if not sizes or sizes[-1] > len(y):
        raise ValueError(f"n_runs must list numbers up to the {len(y)} runs; got {sizes}.")
    fits = {}
    for n in sizes:
        known = {} if y_var is None else {"y_var": np.broadcast_to(y_var, len(y))[:n]}
        fits[n] = clone(estimator).fit(take(X, slice(n)), y[:n], **known)
    return pd.DataFrame({n: unwrap(fit)[1].probabilities_ for n, fit in fits.items()}).T


def _checked(curves: Any, column: str) -> pd.DataFrame:
    needed = ["strategy", "repeat", "n_runs", column]
    if not set(needed) <= set(getattr(curves, "columns", [])):
        raise ValueError(f"curves must come from compare_strategies, with the columns {needed}.")
    return curves


def _gap(y: Any, optimum: float | None) -> Any:
    return y if optimum is None else abs(y - optimum)


def _measure(curves: dict[Any, pd.DataFrame], optimum: float | None) -> tuple[str, str]:
    """Return the label and scale of the vertical axis."""
    if optimum is None:
        return "response", "linear"
    has_gap = any((curve["value"] > 0).any() for curve in curves.values())
    return "gap to the optimum", "log" if has_gap else "linear"
