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
from skdoe.posterior.adapters import has_posterior, posterior_of, unwrap
from skdoe.utils.checks import check_level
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
            tasks = (delayed(_left_out)(chosen, X, y, *split) for split in LeaveOneOut().split(y))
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


def _left_out(estimator: Any, X: Rows, y: Array, others: Array, run: Array) -> tuple[float, float]:
    """Return the mean and standard deviation of one run, given the others."""
    model = clone(estimator).fit(take(X, others), y[others])
    if not has_posterior(model):
        return model.predict(take(X, run)).item(), np.nan
    belief = posterior_of(model).at(take(X, run))
    return belief.mean.item(), np.sqrt(belief.variance + belief.noise).item()
