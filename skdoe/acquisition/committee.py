"""Active learning for regressors that give no variance."""

import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed

from skdoe.acquisition.base import Context, Effort, Score, Strategy
from skdoe.acquisition.domains import distances
from skdoe.posterior.adapters import send_through, unwrap
from skdoe.utils.checks import check_count, check_positive
from skdoe.utils.random import draw_seed, seeded
from skdoe.utils.rows import as_rows, take
from skdoe.utils.typing import Array, Rows

_FLOOR = 0.3  # times the mean disagreement


class Committee(Strategy):
    """Run where copies of the estimator, fitted on bootstrap samples of the runs, disagree.

    It serves any regressor. The trees of a forest are a committee as they stand. Of a Pipeline
    or a search, only the final model is fitted again.

    Parameters
    ----------
    n_members : int, default=8
        They are fitted through joblib, with the learner's ``n_jobs``.
    exploration : float, default=2.0
        The members' variance is multiplied by this power of the distance to the nearest run,
        since members may agree where none has seen data. 0 leaves the disagreement alone.

    Examples
    --------
    >>> from sklearn.svm import SVR
    >>> from skdoe import ActiveLearner, Committee
    >>> learner = ActiveLearner(SVR(), Committee(), space=[(0, 1)], budget=10, batch_size=2)
    >>> len(learner.run(lambda x: x[0] ** 2).runs_)
    10
    """

    conditions: ClassVar[bool] = False
    # Trees have no slope to climb, and the peak of a few members' variance is mostly chance.
    effort: ClassVar[Effort] = Effort(n_points=512, n_starts=0, max_pool=10_000)

    def __init__(self, n_members: int = 8, *, exploration: float = 2.0) -> None:
        self.n_members = n_members
        self.exploration = exploration

    def scorer(self, context: Context) -> Score:
        n_members = check_count("n_members", self.n_members, minimum=2)
        power = check_positive("exploration", self.exploration, allow_zero=True)
        transformers, model = unwrap(context.estimator)
        is_forest = isinstance(model, RandomForestRegressor | ExtraTreesRegressor)
        if is_forest:
            members = model.estimators_
        else:
            inputs = as_rows(send_through(transformers, context.X))
            # Threads share the warning filters, so one that ends would lift the others' own.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                members = Parallel(n_jobs=context.n_jobs)(
                    delayed(_member)(model, inputs, context.y, draw_seed(context.rng))
                    for _ in range(n_members)
                )
        space, unit = context.space, np.ptp(context.y) or 1.0
        done = space.encode(context.X)

        def disagreement(X: Rows) -> Array:
            inputs = send_through(transformers, X)
            if is_forest and hasattr(inputs, "iloc"):  # its trees never saw the names
                inputs = inputs.to_numpy()
            return np.var([np.ravel(member.predict(inputs)) / unit for member in members], axis=0)

        # Without a floor, a region that the model wrongly takes for flat would never be visited.
        floor = _FLOOR * disagreement(take(context.reference, slice(256))).mean() + 1e-20
        return lambda X: (
            (disagreement(X) + floor) * distances(space, space.encode(X), done) ** power
        )

    def serves(self, estimator: Any) -> bool:
        return hasattr(unwrap(estimator)[1], "predict")


def _member(model: Any, X: Rows, y: Array, seed: int) -> Any:
    """Return a copy of ``model``, with a seed of its own, fitted on a bootstrap sample."""
    rng, member = np.random.default_rng(seed), seeded(model, seed, overwrite=True)
    rows = rng.integers(len(y), size=len(y))
    rows[:2] = rng.permutation(len(y))[:2]  # few models can be fitted on copies of one run
    # An unsettled member still has a view.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return member.fit(take(X, rows), y[rows])
