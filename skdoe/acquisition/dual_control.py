"""Runs that both earn and teach."""

import math
from typing import Any, ClassVar

import numpy as np

from skdoe.acquisition.base import Context, Score, Strategy
from skdoe.acquisition.variance import DOptimal
from skdoe.space import Space
from skdoe.utils.checks import check_positive
from skdoe.utils.rows import take
from skdoe.utils.typing import Array, Rows


class DualControl(Strategy):
    """Make each run earn a high response while it teaches the model (Pronzato 2000).

    It suits a process whose every run is real output, so that the sum of the responses counts,
    and not only the best. After k runs, the next maximises

        mean(x) + exploration · log(k) · variance(x) / √(variance(x) + noise).

    The second term is the D-optimal criterion, in units of the noise, with a weight that grows
    just fast enough for a poor early estimate to be put right.

    Parameters
    ----------
    maximize : bool, default=True
    exploration : float, default=0.5
        0 always runs at the estimated optimum, and may stay at a wrong one for good.

    Examples
    --------
    >>> from skdoe import ActiveLearner, DualControl, ResponseSurface
    >>> learner = ActiveLearner(
    ...     ResponseSurface(), DualControl(), space=[(0, 1)], budget=8, random_state=0
    ... )
    >>> learner.run(lambda x: 1 - (x[0] - 0.3) ** 2).runs_["x0"].tail(2).round(2).tolist()
    [0.3, 0.3]
    """

    in_logs: ClassVar[bool] = True

    def __init__(self, maximize: bool = True, *, exploration: float = 0.5) -> None:
        self.maximize = maximize
        self.exploration = exploration

    def scorer(self, context: Context) -> Score:
        posterior, sign = context.posterior, self.sign
        assert posterior is not None
        weight = check_positive("exploration", self.exploration, allow_zero=True)
        weight *= math.log(max(len(context.y) + len(context.pending), 2))

        def worth(X: Rows) -> Array:
            belief = posterior.at(X)
            # The standard deviation of the change that the run will make to its own prediction.
            lesson = belief.variance / np.sqrt(belief.variance + belief.noise + 1e-300)
            return sign * belief.mean + weight * lesson

        # The selector adds log probabilities of success to scores, so these must have no units.
        sample = worth(take(context.reference, slice(256)))
        top = np.nanmax(sample)
        unit = top - np.nanmedian(sample) or np.ptp(context.y) or 1.0
        return lambda X: (worth(X) - top) / unit

    def n_initial(self, estimator: Any, space: Space) -> int | None:
        """Every initial run earns little: one per parameter, and three to gauge the noise."""
        two_per_parameter = DOptimal().n_initial(estimator, space)
        return two_per_parameter and two_per_parameter // 2 + 3
