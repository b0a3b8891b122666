"""Expected improvement."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.spatial import Delaunay, QhullError
from scipy.special import erfcx, ndtr

from skdoe.acquisition.base import Context, Effort, Score, Strategy
from skdoe.posterior.adapters import has_variance
from skdoe.space.walk import neighbours
from skdoe.utils.rows import take
from skdoe.utils.typing import Array, Rows

_MAX_DELAUNAY_INPUTS = 4
_NEGLIGIBLE = 1e-3  # noise, as a share of the variance of the responses
_SPENT = 3e-3  # improvement, as a share of their standard deviation


def log_expected_improvement(gain: Array, std: Array) -> Array:
    """Return log E max(G, 0) for a normal G of mean ``gain``, with no underflow."""
    with np.errstate(all="ignore"):
        z = gain / std
        log_density = -0.5 * z * z - 0.5 * math.log(2 * math.pi)
        near = np.log(np.exp(log_density) + z * ndtr(z))
        # φ(z) + z Φ(z) = φ(z) (1 - |z| R), with Mills' ratio R. That tends to φ(z) / z².
        mills = math.sqrt(math.pi / 2) * erfcx(-z / math.sqrt(2))
        far = log_density + np.where(z > -1e4, np.log1p(z * mills), -2 * np.log(-z))
        return np.where(
            std > 0, np.log(std) + np.where(z > -1, near, far), np.log(np.maximum(gain, 0))
        )


class ExpectedImprovement(Strategy):
    """Run where the response is expected to improve most on the best so far.

    The best so far is the best *predicted* response at a run, done or pending, so that a lucky
    noisy result misleads nothing. Under noise, a run that would teach little is discounted by
    1 - √(noise / (variance + noise)) (Huang, Allen, Notz and Zeng 2006).

    Parameters
    ----------
    maximize : bool, default=True
    polish : bool, default=True
        Once little improvement is expected across the space, spend every second noise-free run
        near the predicted optimum, by counting a tenth of the standard deviation.

    Examples
    --------
    >>> from skdoe import ActiveLearner, ExpectedImprovement
    >>> learner = ActiveLearner(
    ...     strategy=ExpectedImprovement(maximize=False), space=[(0, 1)], budget=12, random_state=0
    ... )
    >>> learner.run(lambda x: (x[0] - 0.3) ** 2).best_x_.round(2)
    array([0.3])
    """

    in_logs: ClassVar[bool] = True
    effort: ClassVar[Effort] = Effort(n_points=512, n_starts=5, n_steps=10, n_last_steps=15)

    def __init__(self, maximize: bool = True, *, polish: bool = True) -> None:
        self.maximize = maximize
        self.polish = polish

    def scorer(self, context: Context) -> Score:
        sign, y, posterior = self.sign, context.y, context.posterior
        if posterior is not None:
            posterior = posterior.near(sign * (sign * y).max())
        moments = replace(context, posterior=posterior).moments
        best = max((sign * moments(X)[0]).max() for X in (context.X, context.pending) if len(X))
        noise = posterior.noise if posterior and posterior.noise > _NEGLIGIBLE * y.var() else 0.0

        def score(X: Rows, boldness: float = 1.0) -> Array:
            mean, variance = moments(X)
            logs = log_expected_improvement(sign * mean - best, boldness * np.sqrt(variance))
            if noise == 0:
                return logs
            total = variance + noise
            return logs + np.log((variance + 1e-300) / (total + np.sqrt(noise) * np.sqrt(total)))

        is_turn = self.polish and noise == 0 and (len(y) + len(context.pending)) % 2 == 1
        if is_turn and np.exp(score(take(context.reference, slice(512))).max()) < _SPENT * y.std():
            return partial(score, boldness=0.1)
        return score

    def hints(self, context: Context) -> Array:
        """Return points around the best runs, and the centres of the Delaunay simplices.

        The score is 0 at each run, so it peaks between them (Bates and Pronzato 2001).
        """
        space, U = context.space, context.space.to_unit(context.X)
        leaders = np.clip(U[np.argsort(-self.sign * context.y)[:4]], *space.unit_bounds.T)
        starts = np.repeat(space.snap(leaders), [128, 48, 40, 40][: len(leaders)], axis=0)
        found = [
            neighbours(space, starts, 10 ** context.rng.uniform(-4, -0.7, len(starts)), context.rng)
        ]
        if len(space) == 1:
            found.append(np.sort(U, axis=0)[1:] - np.diff(np.sort(U, axis=0), axis=0) / 2)
        elif len(space) <= _MAX_DELAUNAY_INPUTS and len(U) > len(space) + 1:
            with suppress(QhullError):  # the runs lie in a plane
                found.append(context.rng.permutation(U[Delaunay(U).simplices].mean(axis=1))[:512])
        return np.vstack(found)

    def serves(self, estimator: Any) -> bool:
        return has_variance(estimator)
