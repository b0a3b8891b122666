"""Clouds of parameter values: simulated estimates, and draws from a posterior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skdoe.montecarlo.designs import DesignEvaluation
from skdoe.plot.base import Display, named, paired, text
from skdoe.posterior.adapters import unwrap
from skdoe.utils.checks import check_count, positions
from skdoe.utils.typing import Array


@dataclass(eq=False, repr=False)
class _CloudsDisplay(Display):
    """A histogram of each parameter, and the cloud of each pair."""

    samples: dict[Any, Array]
    names: list[Any]
    #: The ends of each parameter's axis, of shape (p, 2).
    limits: Array
    truth: Array
    bins: int = 40

    def _layout(self) -> tuple[int, int]:
        return len(self.names), len(self.names)

    def _label(self, name: Any) -> str | None:
        return None if name is None else text(name)

    def _draw(self) -> None:
        n_bins, truth = check_count("bins", self.bins), self.truth
        self.artists_ = {name: np.full(self.axes_.shape, None) for name in self.samples}
        for row, column, ax in self._pairs():
            for k, (name, sample) in enumerate(self.samples.items()):
                x = sample[:, column]
                if row == column:
                    low, high = self.limits[column]
                    edges = np.linspace(low, high, n_bins + 1)
                    shares = np.histogram(x[np.isfinite(x)], edges)[0] / len(x)
                    artist = ax.stairs(
                        shares, edges, fill=True, color=f"C{k}", alpha=0.55, label=self._label(name)
                    )
                else:
                    (artist,) = ax.plot(
                        x, sample[:, row], ".", color=f"C{k}", markersize=4, markeredgewidth=0,
                        alpha=np.clip(300 / len(x), 0.15, 0.8), rasterized=True,
                    )  # fmt: skip
                self.artists_[name][row, column] = artist
            if np.isfinite(truth[column]):
                ax.axvline(truth[column], color="black", linewidth=1, label="truth")
            ax.set(xlabel=text(self.names[column]), xlim=self.limits[column])
            ax.locator_params(nbins=4 if len(self.names) > 1 else "auto")
            if row != column:
                ax.set(ylabel=text(self.names[row]), ylim=self.limits[row])
                if np.isfinite(truth[row]):
                    ax.axhline(truth[row], color="black", linewidth=1)
            elif len(self.names) == 1:
                ax.set_ylabel("share")
            else:
                ax.set_yticks([])
        self._finish_pairs()


class MonteCarloDisplay(_CloudsDisplay):
    """The estimates from simulated experiments, singly and in pairs, around the true values.

    Make one with :meth:`from_result`.

    Attributes
    ----------
    artists_ : dict
        By design (None for a single one), an array like ``axes_``, with each histogram's
        StepPatch on the diagonal and each cloud's Line2D below.

    Examples
    --------
    >>> from skdoe import ResponseSurface, evaluate_design
    >>> from skdoe.plot import MonteCarloDisplay
    >>> design, model = [[-1], [0], [1]], ResponseSurface(1)
    >>> result = evaluate_design(model, design, lambda X: 2 * X[:, 0], noise_std=0.1)
    >>> MonteCarloDisplay.from_result(result).axes_.shape
    (2, 2)
    """

    @classmethod
    def from_result(
        cls, result: Any, *, params: Any = None, bins: int = 40, ax: Any = None
    ) -> Self:
        """Draw what :func:`~skdoe.evaluate_design` gave.

        A fit that diverged counts where it stopped. The axes leave out far outliers, and the
        legend gives their share.

        Parameters
        ----------
        result : DesignEvaluation, or a dict of them by name
        params : list of names or positions, optional
            By default all, which may be up to 12.
        bins : int, default=40
        ax : Axes or array-like of Axes, optional
        """
        results = named(result)
        first = next(iter(results.values()))
        if not all(isinstance(item, DesignEvaluation) for item in results.values()):
            raise TypeError("result must come from evaluate_design, or be a dict of such results.")
        if not first.param_names or any(
            r.param_names != first.param_names for r in results.values()
        ):
            raise ValueError("The results must be of one model, and it must have parameters.")
        chosen = paired(params, first.param_names, "params")
        samples = {name: item.last_params[:, chosen] for name, item in results.items()}
        names, truth = [first.param_names[j] for j in chosen], first.true_params[chosen]
        return cls(samples, names, _limits(samples, truth, 4), truth, bins).plot(ax)

    def _label(self, name: Any) -> str | None:
        low, high = self.limits.T
        lost = 1 - ((self.samples[name] >= low) & (self.samples[name] <= high)).all(axis=1).mean()
        label = super()._label(name) or "estimates"
        return f"{label} ({lost:.0%} off the axes)" if lost > 0.005 else label


class PosteriorDisplay(_CloudsDisplay):
    """The draws from a posterior, singly and in pairs.

    Make one with :meth:`from_estimator` or :meth:`from_result`.

    Attributes
    ----------
    artists_ : dict
        As for :class:`MonteCarloDisplay`.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skdoe.plot import PosteriorDisplay
    >>> draws = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["a", "b"])
    >>> PosteriorDisplay.from_result(draws, truth={"a": 0}).axes_[1, 0].get_ylabel()
    'b'
    """

    @classmethod
    def from_estimator(cls, estimator: Any, **options: Any) -> Self:
        """Draw a fitted :class:`~skdoe.BayesianRegressor`; options go to :meth:`from_result`."""
        check_is_fitted(estimator)
        model = unwrap(getattr(estimator, "estimator_", estimator))[1]
        if not hasattr(model, "samples_"):
            raise TypeError(f"{type(model).__name__} has no draws; use BayesianRegressor.")
        return cls.from_result(model.samples_, **options)

    @classmethod
    def from_result(
        cls,
        result: Any,
        *,
        params: Any = None,
        truth: Mapping[Any, float] | None = None,
        bins: int = 40,
        ax: Any = None,
    ) -> Self:
        """Draw what :func:`~skdoe.estimate_evidence` or :func:`~skdoe.sample_posterior` gave.

        Parameters
        ----------
        result : a result or a DataFrame of draws, or a dict of them by name
        params : list of names or positions, optional
            By default all, which may be up to 12.
        truth : dict, optional
            Values to mark, by parameter.
        bins : int, default=40
        ax : Axes or array-like of Axes, optional
        """
        tables: dict[Any, Any] = {
            name: item if isinstance(item, pd.DataFrame) else getattr(item, "samples", None)
            for name, item in named(result).items()
        }
        if not all(isinstance(table, pd.DataFrame) and table.size for table in tables.values()):
            raise TypeError("result must be or hold a DataFrame of draws of some parameters.")
        labels = list(next(iter(tables.values())))
        chosen, marks = paired(params, labels, "params"), np.full(len(labels), np.nan)
        if truth:
            marks[positions(list(truth), labels, "truth")] = list(truth.values())
        names = [labels[j] for j in chosen]
        samples = {
            name: table.iloc[:, positions(names, list(table), "params")].to_numpy(np.float64)
            for name, table in tables.items()
        }
        # A posterior's far modes are results, so no fence shuts them out.
        return cls(samples, names, _limits(samples, marks[chosen]), marks[chosen], bins).plot(ax)


def _limits(samples: dict[Any, Array], truth: Array, fence: float | None = None) -> Array:
    """Return ranges that hold the truth and the samples, up to ``fence`` interquartile ranges."""
    low, high = truth, truth
    for sample in samples.values():
        finite = pd.DataFrame(np.where(np.isfinite(sample), sample, np.nan))
        least, lower, upper, most = finite.quantile([0, 0.25, 0.75, 1]).to_numpy()
        if fence is not None:
            reach = fence * (upper - lower)
            least, most = np.maximum(least, lower - reach), np.minimum(most, upper + reach)
        low, high = np.fmin(low, least), np.fmax(high, most)
    size = np.maximum(np.abs(low), np.abs(high))
    margin = np.where(high - low > 1e-10 * size, 0.03 * (high - low), np.where(size, size, 1) / 20)
    return np.column_stack([low - margin, high + margin])
