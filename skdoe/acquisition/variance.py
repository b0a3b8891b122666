"""Strategies that reduce uncertainty."""

from typing import Any, ClassVar

import numpy as np

from skdoe.acquisition.base import Context, Effort, Score, Strategy
from skdoe.posterior.adapters import has_variance, unwrap
from skdoe.space import Space
from skdoe.utils.checks import check_count
from skdoe.utils.rows import map_blocks, take
from skdoe.utils.typing import Array, Rows


class MaxMSE(Strategy):
    """Run where the prediction is least certain. It needs only ``return_std``.

    Examples
    --------
    >>> from skdoe import ActiveLearner, MaxMSE
    >>> learner = ActiveLearner(strategy=MaxMSE(), space=[(0, 1)], budget=8)
    >>> len(learner.run(lambda x: x[0] ** 2).runs_)
    8
    """

    keeps_clear: ClassVar[bool] = True

    def scorer(self, context: Context) -> Score:
        return lambda X: context.moments(X)[1]

    def serves(self, estimator: Any) -> bool:
        return has_variance(estimator)


class IMSE(Strategy):
    """Run where the mean squared error, averaged over the space's law or the pool, falls most.

    A run at x lowers the variance at u by cov(x, u)² / (variance(x) + noise).

    Parameters
    ----------
    n_reference : int, default=512
        The number of points u in the average, at most 2048. They are drawn anew for each batch.

    Examples
    --------
    >>> from skdoe import IMSE, ActiveLearner
    >>> learner = ActiveLearner(strategy=IMSE(n_reference=256), space=[(0, 1)], budget=8)
    >>> learner.run(lambda x: x[0] ** 2).predict([[0.5]]).round(2)
    array([0.25])
    """

    effort: ClassVar[Effort] = Effort(
        n_points=256, n_starts=2, n_steps=7, n_last_steps=0, max_pool=10_000
    )

    def __init__(self, n_reference: int = 512) -> None:
        self.n_reference = n_reference

    def scorer(self, context: Context) -> Score:
        posterior, size = context.posterior, check_count("n_reference", self.n_reference)
        assert posterior is not None
        reference = posterior.at(take(context.reference, slice(size)))
        # Where the variance is lost in rounding, so is the covariance.
        floor = 1e-8 * reference.variance.mean() + 1e-300

        def reduction(X: Rows) -> Array:
            belief = posterior.at(X)
            cov = belief.cov(reference)
            squares = np.einsum("ij,ij->i", cov, cov) / cov.shape[1]
            largest = belief.variance * reference.variance.mean()  # Cauchy-Schwarz
            return np.minimum(squares, largest) / (belief.variance + belief.noise + floor)

        return lambda X: map_blocks(reduction, X, size)


class Entropy(Strategy):
    """Run the batch whose noisy responses are least predictable: max log det(noise·I + cov).

    The determinant is a product of conditional variances, so exchanging one run at a time,
    given the others, raises it.

    Examples
    --------
    >>> from skdoe import ActiveLearner, Entropy
    >>> learner = ActiveLearner(strategy=Entropy(), space=[(0, 1)], budget=10, batch_size=2)
    >>> len(learner.run(lambda x: x[0] ** 2).runs_)
    10
    """

    exchanges: ClassVar[bool] = True
    in_logs: ClassVar[bool] = True

    def scorer(self, context: Context) -> Score:
        posterior = context.posterior
        assert posterior is not None
        return lambda X: np.log(posterior.noise + posterior.variance(X) + 1e-300)


class DOptimal(Entropy):
    """Run the batch that most raises the determinant of the information on the parameters.

    By the determinant lemma this is the criterion of :class:`Entropy`. A parametric model
    starts from two runs per parameter.

    Examples
    --------
    >>> from skdoe import ActiveLearner, DOptimal
    >>> ActiveLearner(strategy=DOptimal(), space=[(0, 1)]).ask(2).shape
    (2, 1)
    """

    def n_initial(self, estimator: Any, space: Space) -> int | None:
        transformers, model = unwrap(estimator)
        if transformers or not hasattr(model, "get_n_params"):
            return None
        return 2 * int(model.get_n_params(space))
