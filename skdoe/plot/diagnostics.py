"""How well a model predicts the runs that it is not shown."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneOut
from sklearn.utils.validation import check_consistent_length, column_or_1d

from skdoe.active.learner import ActiveLearner
from skdoe.plot.base import Display
from skdoe.plot.models import runs_of
from skdoe.posterior.adapters import has_posterior, posterior_of, send_through, unwrap
from skdoe.utils.checks import check_level, is_auto
from skdoe.utils.rows import as_rows, take
from skdoe.utils.typing import Array, Rows


@dataclass(eq=False, repr=False)
class LeaveOneOutDisplay(Display):
    """Each run against its prediction from the others, and the errors in standard deviations.

    Make one with :meth:`from_estimator`.

    Attributes
    ----------
    points_, residuals_ : Line2D
        Those of the two panels. The residuals are raw if the model has no posterior.
    bars_ : LineCollection or None
        The interval of each prediction.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import KrigingRegressor
    >>> from skdoe.plot import LeaveOneOutDisplay
    >>> X = np.random.default_rng(0).random((20, 2))
    >>> y = np.sin(3 * X).sum(axis=1)
    >>> display = LeaveOneOutDisplay.from_estimator(KrigingRegressor().fit(X, y), X, y)
    >>> display.residuals_.get_ydata().shape
    (20,)
    """

    y: Array
    mean: Array
    std: Array | None = None
    level: float = 0.95

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows | None = None,
        y: Any = None,
        *,
        level: float = 0.95,
        n_jobs: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the diagnostics: in closed form for kriging, and else from one fit per run.

        Parameters
        ----------
        estimator : fitted regressor, Pipeline or ActiveLearner
        X, y : rows and array-like
            The runs that it was fitted on, in the same order. A learner brings its own.
        level : float, default=0.95
        n_jobs : int, optional
        ax : Axes or two of them, optional
        """
        check_level(level)
        if isinstance(estimator, ActiveLearner):
            points, y = runs_of(estimator)
            X, estimator = estimator.space_.decode(points["runs"]), estimator.estimator_
        if X is None or y is None:
            raise ValueError("Give X and y: the runs that the estimator was fitted on.")
        X, y = as_rows(X), column_or_1d(y, dtype=np.float64)
        check_consistent_length(X, y)
        if hasattr(model := unwrap(estimator)[1], "loo"):
            mean, std = map(np.ravel, model.loo(include_noise=True))
            if len(mean) != len(y) or not np.allclose(y, np.ravel(model.y_train_), 1e-6, 0):
                raise ValueError(f"y must be the {len(mean)} fitted responses, in their order.")
        else:
            chosen = getattr(estimator, "best_estimator_", estimator)
            transformers, final = unwrap(chosen)
            if per_run := _per_run(final, len(y)):
                chosen, X = final, send_through(transformers, X)
            splits = LeaveOneOut().split(y)
            tasks = (delayed(_left_out)(chosen, X, y, per_run, *split) for split in splits)
            mean, std = np.transpose(Parallel(n_jobs)(tasks))
        return cls(y, mean, None if np.isnan(std).all() else std, level).plot(ax)

    def _layout(self) -> tuple[int, int]:
        return 1, 2

    def _draw(self) -> None:
        (left, right), errors = self.axes_[0], self.y - self.mean
        (self.points_,) = left.plot(self.y, self.mean, "o", markersize=4)
        ends = [self.y.min(), self.y.max()]
        left.plot(ends, ends, color="0.5", linewidth=1, zorder=1)
        title = f"Q² = {r2_score(self.y, self.mean):.3f}"
        left.set(xlabel="observed", ylabel="predicted from the others", title=title)
        right.set(xlabel="predicted from the others", ylabel="residual")
        right.axhline(0, color="0.5", linewidth=1)
        self.bars_ = None
        if self.std is not None:
            reach = stats.norm.ppf((1 + self.level) / 2)
            low, high = self.mean - reach * self.std, self.mean + reach * self.std
            self.bars_ = left.vlines(self.y, low, high, color=self.points_.get_color(), alpha=0.4)
            errors = np.divide(errors, self.std, out=0 * errors, where=self.std > 0)
            right.axhspan(-reach, reach, color="0.92", zorder=0)
            n_inside = np.count_nonzero((low <= self.y) & (self.y <= high))
            title = f"{n_inside} of {len(errors)} in the {100 * self.level:g}% band"
            right.set(ylabel="standardised residual", title=title)
        (self.residuals_,) = right.plot(self.mean, errors, "o", markersize=4)


def _per_run(model: Any, n: int) -> dict[str, Array]:
    """Return the weights or the variances that the runs of a fitted model had."""
    given = dict(getattr(model, "_per_run", {}))
    if np.ndim(getattr(model, "noise", 0)):
        given["y_var"] = model.noise
    per_run = {
        name: np.asarray(values, dtype=np.float64) if np.ndim(values) else np.full(n, values)
        for name, values in given.items()
    }
    if wrong := [len(values) for values in per_run.values() if len(values) != n]:
        raise ValueError(f"X and y must be the {wrong[0]} fitted runs, in their order.")
    return per_run


def _left_out(
    estimator: Any, X: Rows, y: Array, per_run: dict[str, Array], others: Array, run: Array
) -> tuple[float, float]:
    """Return the mean and standard deviation of one run, given the others."""
    model = clone(estimator)
    if np.ndim(getattr(model, "noise", 0)):  # it is passed as y_var
        model.set_params(noise="auto")
    kept = {name: values[np.ix_(*[others] * values.ndim)] for name, values in per_run.items()}
    model.fit(take(X, others), y[others], **kept)
    if not has_posterior(model):
        return model.predict(take(X, run)).item(), np.nan
    belief = posterior_of(model).at(take(X, run))
    noise = belief.noise
    if (y_var := per_run.get("y_var")) is not None:
        noise = y_var[(run,) * y_var.ndim]
    if (weights := kept.get("sample_weight")) is not None:
        # A parametric model estimates the noise of a typical run, and others that of weight 1.
        is_typical = y_var is None and is_auto(getattr(model, "noise", None))
        own = per_run["sample_weight"][run] / (weights[weights > 0].mean() if is_typical else 1)
        noise = noise / own if own > 0 else np.nan
    return belief.mean.item(), np.sqrt(belief.variance + noise).item()
