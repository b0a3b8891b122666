"""A prediction and its uncertainty, with what a learner would run next."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import stats
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from skdoe.active.learner import ActiveLearner
from skdoe.plot.base import Display, add_legend
from skdoe.plot.models import model_inputs, runs_of
from skdoe.plot.slices import Slice
from skdoe.posterior.adapters import has_posterior, has_variance, posterior_of, send_through, unwrap
from skdoe.posterior.predictor import predict_from
from skdoe.space import SpaceLike
from skdoe.utils.checks import check_choice, check_count, check_level
from skdoe.utils.typing import Array, Rows

_KINDS = {
    "mean": ("prediction", "viridis"),
    "mse": ("MSE of the prediction", "Blues"),
    "acquisition": ("acquisition, relative to its top", "Greens"),
}
_STYLES: dict[str, dict[str, Any]] = {
    "runs": {"marker": "o", "color": "black", "markeredgecolor": "white", "markersize": 6},
    "pending": {"marker": "s", "color": "white", "markeredgecolor": "black"},
    "failed": {"marker": "X", "color": "C1", "markeredgecolor": "white", "markersize": 8},
    "next": {"marker": "*", "color": "C3", "markeredgecolor": "white", "markersize": 15},
}


@dataclass(eq=False, repr=False)
class PredictionDisplay(Display):
    """A prediction with its band along one factor, or a map of it or its MSE over two.

    For an :class:`~skdoe.ActiveLearner` it adds the acquisition and the next points. Make one
    with :meth:`from_estimator`.

    Attributes
    ----------
    artist_ : Line2D or QuadMesh
        The curve or the map.
    band_, acquisition_ : Collection or None
        Along one factor: the band, and the acquisition as a strip at the bottom.
    points_ : dict
        The Line2D of ``"runs"``, ``"pending"``, ``"failed"`` and ``"next"``, where there are any.

    Examples
    --------
    >>> from skdoe import ActiveLearner
    >>> from skdoe.plot import PredictionDisplay
    >>> learner = ActiveLearner(space={"dose": (0, 3)}, budget=6, random_state=0)
    >>> display = PredictionDisplay.from_estimator(learner.run(lambda dose: dose / (1 + dose)))
    >>> list(display.points_), len(learner.runs_)
    (['runs', 'next'], 6)
    """

    cut: Slice
    heights: Array
    kind: str = "mean"
    band: Array | None = None
    band_label: str = ""
    acquisition: Array | None = None
    points: dict[str, Array] = field(default_factory=dict)
    y: Array | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows | None = None,
        y: Any = None,
        *,
        kind: str = "mean",
        space: SpaceLike | None = None,
        features: Any = None,
        at: Any = None,
        level: float | None = 0.95,
        include_noise: bool = False,
        n_next: int | None = None,
        candidates: Rows | None = None,
        resolution: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted regressor, or a learner, whose runs are left as they are.

        Parameters
        ----------
        estimator : fitted regressor, Pipeline or ActiveLearner
        X, y : rows and array-like, optional
            The runs to mark. A learner brings its own, and its space.
        kind : {"mean", "mse", "acquisition"}, default="mean"
        space : Space, dict or list, optional
            By default the box of ``X``.
        features : one or two names or positions, optional
            By default the first two factors.
        at : dict or point, optional
            The settings of the other factors; by default the middle of the space.
        level : float or None, default=0.95
            That of the band; None draws none.
        include_noise : bool, default=False
            Give the band or the MSE of a new run.
        n_next : int, optional
            How many of a learner's next points to mark; by default one batch.
        candidates : rows, optional
            The pool that the learner would choose from.
        resolution : int, optional
            Points along each factor; by default 400 for a curve and 80 for a map.
        ax : Axes, optional
        """
        check_choice("kind", kind, _KINDS)
        level = None if level is None else check_level(level)
        check_is_fitted(estimator)
        box, names, to_rows = model_inputs(estimator, X, space)
        points: dict[str, Array] = {}
        if X is not None:
            check_consistent_length(X, y)
            points, y = {"runs": box.encode(X)}, y if y is None else column_or_1d(y, dtype=float)
        elif isinstance(estimator, ActiveLearner):
            points, y = runs_of(estimator, box)
        cut = Slice.through(box, features, at, resolution, names, knots=points.get("runs"))
        display = cls(cut, np.empty(0), kind, points=points, y=y)
        final = estimator
        if isinstance(estimator, ActiveLearner):
            final = estimator.estimator_
            if estimator.space is not None or candidates is not None:
                display._look_ahead(estimator, n_next, candidates)
        transformers, model = unwrap(final)
        noise = {"include_noise": True} if include_noise else {}

        def moments(values: Array) -> Array:
            rows = to_rows(values)
            if has_posterior(final):
                belief = estimator.posterior() if final is not estimator else posterior_of(final)
                return np.array(predict_from(belief, rows, True, False, include_noise))
            return np.array(estimator.predict(rows, return_std=True, **noise))

        def limits(level: float, values: Array) -> Array:
            if hasattr(model, "predict_band"):  # Student's, or the posterior's own quantiles
                rows = send_through(transformers, to_rows(values))
                return np.array(model.predict_band(rows, level, include_noise=include_noise))
            mean, std = moments(values)
            return mean + np.outer([-1, 1], std) * stats.norm.ppf((1 + level) / 2)

        if kind == "mean":
            display.heights = cut.evaluate(lambda values: _one(estimator.predict(to_rows(values))))
            if len(cut.features) == 1 and level is not None and has_variance(final):
                display.band = cut.evaluate(partial(limits, level))
                display.band_label = f"{100 * level:g}% band" + " of a new run" * include_noise
        elif kind == "mse":
            if not has_variance(final):
                raise ValueError(f"{type(model).__name__} gives no MSE; use kind='mean'.")
            display.heights = cut.evaluate(lambda values: _one(moments(values)[1]) ** 2)
        elif display.acquisition is None:
            raise ValueError(
                "kind='acquisition' needs an ActiveLearner with a space or candidates, whose "
                "strategy uses a model and has taken over from the initial design."
            )
        else:
            display.heights = display.acquisition
        return display.plot(ax)

    def _look_ahead(self, learner: ActiveLearner, n: int | None, candidates: Rows | None) -> None:
        n = learner.batch_size if n is None else check_count("n_next", n, 0)
        rows, log_score = learner.preview(n, candidates)
        self.points["next"] = self.cut.space.encode(rows)
        if log_score is not None:
            logs = self.cut.evaluate(lambda values: log_score(self.cut.space.decode(values)))
            self.acquisition = np.exp(logs - np.nanmax(logs))

    def _draw(self) -> None:
        ax, cut, (label, colours) = self.ax_, self.cut, _KINDS[self.kind]
        self.artist_ = cut.draw(ax, self.heights, label, colours)
        self.band_ = self.acquisition_ = None
        is_curve = len(cut.features) == 1
        if is_curve and self.kind == "mean":
            ax.set_ylabel("response")
            self.artist_.set_label(label)
            if self.band is not None:
                low, high = self.band
                self.band_ = cut.fill(ax, low, high, self.artist_.get_color(), self.band_label)
            if self.acquisition is not None:
                self.acquisition_ = cut.fill(
                    ax, 0 * self.acquisition, 0.15 * self.acquisition, "C2", "acquisition",
                    transform=ax.get_xaxis_transform(),
                )  # fmt: skip
        self.points_ = {}
        for name, values in self.points.items():
            if len(values):
                heights = self.y if name == "runs" and self.kind == "mean" else None
                self.points_[name] = cut.mark(ax, values, heights, name, **_STYLES[name])
        if self.acquisition_ is not None:  # keep the curve clear of the strip
            low, high = ax.get_ylim()
            ax.set_ylim(low - 0.15 * (high - low), high)
        add_legend(ax, above=not is_curve)


def _one(response: Any) -> Array:
    if np.size(response) != len(response):
        raise ValueError("A picture is of one response; fit on one column of y.")
    return np.ravel(response)
