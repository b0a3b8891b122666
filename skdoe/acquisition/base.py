"""What a strategy is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from skdoe.posterior.adapters import has_posterior, moments_of
from skdoe.posterior.base import Posterior
from skdoe.space import Space
from skdoe.utils.checks import direction
from skdoe.utils.typing import Array, Rows

#: Maps rows to one score each; the highest is run next.
Score = Callable[[Rows], Array]


@dataclass(frozen=True)
class Context:
    """All that is known when the next runs are chosen. Rows are as the estimator takes them.

    Attributes
    ----------
    estimator : estimator
        Fitted on ``X`` and ``y``.
    posterior : Posterior or None
        The estimator's, conditioned on the pending runs.
    X, y : rows, and ndarray of shape (n,)
        The runs that are done.
    pending : rows
        The runs that are chosen and not yet done, those of this batch included.
    reference : rows
        A sample of where predictions matter: the law of the space, or the pool.
    space : Space
        The user's, or else the box of the pool.
    rng : Generator
    n_jobs : int or None
    """

    estimator: Any
    posterior: Posterior | None
    X: Rows
    y: Array
    pending: Rows
    reference: Rows
    space: Space
    rng: np.random.Generator
    n_jobs: int | None = None

    def moments(self, X: Rows) -> tuple[Array, Array]:
        """Return the mean and variance at ``X``, from the posterior or else ``return_std``."""
        if self.posterior is None:
            return moments_of(self.estimator)(X)
        belief = self.posterior.at(X)
        return belief.mean, belief.variance


@dataclass(frozen=True)
class Effort:
    """The sizes of the search for a score's maximum."""

    #: Random points scored in a space; the best ``n_starts`` then climb for ``n_steps``, and
    #: the best of those for ``n_last_steps``.
    n_points: int = 1024
    n_starts: int = 4
    n_steps: int = 12
    n_last_steps: int = 8
    #: Of a larger pool, a new random sample of this many rows is scored for each run.
    max_pool: float = np.inf


class Strategy(BaseEstimator):
    """A rule that scores candidate runs. A subclass writes :meth:`scorer`.

    The selector does the rest: masking, ties, continuous search and batches.
    """

    #: Whether the score allows for pending runs through ``context.posterior``. If so, and there
    #: is a posterior, :meth:`scorer` is called again for each run of a batch. Otherwise it is
    #: called once, and the selector spreads the batch by distance.
    conditions: ClassVar[bool] = True
    #: Whether the score allows for ``context.pending`` itself, with or without a posterior.
    counts_pending: ClassVar[bool] = False
    #: Whether, with no posterior, a run should keep clear of those that are done too.
    keeps_clear: ClassVar[bool] = False
    #: Whether a batch is then improved by exchanging each run in turn, given the others.
    exchanges: ClassVar[bool] = False
    #: Whether scores are logarithms. Otherwise they must not be negative.
    in_logs: ClassVar[bool] = False
    #: Whether the score needs a fitted estimator. If not, ``context.estimator`` is unfitted, and
    #: the best of some random points is taken as it is.
    uses_model: ClassVar[bool] = True
    #: How hard the selector searches.
    effort: ClassVar[Effort] = Effort()

    @property
    def sign(self) -> int:
        """1 if a higher response is better, as it is unless ``maximize`` is False; else -1."""
        return direction(getattr(self, "maximize", True))

    def scorer(self, context: Context) -> Score:
        """Return the score of rows as the next run."""
        raise NotImplementedError

    def serves(self, estimator: Any) -> bool:
        """Return whether this strategy can work with an estimator, which may be unfitted."""
        return has_posterior(estimator)

    def hints(self, context: Context) -> Array:
        """Return unit points near which the score may peak too narrowly for a random search."""
        return np.empty((0, len(context.space)))

    def n_initial(self, estimator: Any, space: Space) -> int | None:
        """Return the size of the initial design that suits this strategy, if it has a view."""
        return None

    def report(self, estimator: Any) -> dict[str, float]:
        """Return figures of the fitted estimator to add to a learner's ``history_``."""
        return {}
