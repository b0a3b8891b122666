"""How much to trust each fitted kernel, and how wide the blend's intervals must be."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from skdoe.surrogates.gp.likelihood import Estimate, Family
from skdoe.utils.typing import Array

_NORMAL_90 = 2.7055  # the 90% quantile of a squared standard normal
_MOST_LOG_SPREAD = 1.5  # of noise on a log scale; exponential noise has π / √6 = 1.28


def blend_weights(estimates: Sequence[Estimate[Family]], most: int) -> Array:
    """Return weights that sum to 1, of which at most ``most`` are not 0.

    The evidence alone would give one kernel all the weight, and it rates a warped response on
    the warped scale. So it only tempers a vote by leave-one-out error in the user's units.
    """
    if len(estimates) == 1:
        return np.ones(1)
    # The root mean square is the aim, but one row can sway it; the mean size steadies it.
    misses = np.abs([_misses(estimate) for estimate in estimates])
    squares, optimisms = (misses**2).mean(axis=1), np.array(list(map(_optimism, estimates)))
    errors = np.sqrt(misses.mean(axis=1) * np.sqrt(squares)) * optimisms**1.5
    is_useless = squares * optimisms**2 > estimates[0].data.y.var()  # Q² < 0
    if misses.shape[1] >= 30 and not is_useless.all():
        errors[is_useless] = np.inf
    evidences = np.array([estimate.log_evidence for estimate in estimates])
    shortfalls = np.log1p((evidences.max() - evidences) / 2)
    trust = 0.5 + 20 / estimates[0].likelihood.dof  # a vote by few rows is easily swayed
    weights = softmax(-4 * np.log(np.maximum(errors, 1e-300)) - trust * shortfalls)
    # The likeliest kernel always stays, since expected improvement relies on it.
    if most > 1:
        least = max(0.1 * float(weights.max()), float(np.sort(weights)[-most:][0]))
        weights[evidences.argmax()] = max(weights[evidences.argmax()], 1.001 * least)
    weights[np.argsort(-weights, kind="stable")[most:]] = 0
    weights[weights < 0.1 * weights.max()] = 0
    return weights / weights.sum()


def calibrate(estimates: Sequence[Estimate[Family]], weights: Array) -> tuple[float, float]:
    """Return the factors on the variances of the process and of the noise.

    Both grow until 90% intervals hold 90% of the leave-one-out errors. That of the process
    grows further, for the error in the estimated parameters.
    """
    kept = [estimates[k] for k in np.flatnonzero(weights).tolist()]
    weights, data = weights[weights > 0], kept[0].data
    n = len(data.U)
    squared_slopes = np.array(
        [_left_out(estimate)[1] ** 2 * estimate.variance for estimate in kept]
    )
    total = weights @ (squared_slopes / [estimate.precision_diagonal[:n] for estimate in kept])
    noise = weights @ (squared_slopes * [estimate.diagonal[:n] for estimate in kept])
    misses = weights @ [_misses(estimate) for estimate in kept]
    scale = max(float(np.quantile(misses**2 / total, 0.9)) / _NORMAL_90, 1.0)
    # p parameters that are fitted to noise add p / n of its variance to the prediction.
    share = weights @ [estimate.n_effective / n for estimate in kept]
    from_noise = min(share * np.median(noise / np.maximum(total - noise, 1e-300)), 3.0)
    optimism = weights @ [_optimism(estimate) for estimate in kept]
    of_noise = scale if data.free_noise and data.is_profiled else 1.0
    return scale * float(optimism**2 + from_noise), of_noise


def covariance_shares(estimates: Sequence[Estimate[Family]], weights: Array) -> Array:
    """Return weights on the kernels' covariances, all 0 but one, that imitate ``weights``.

    Kernels of the same runs differ in the size of their variances far more than in the shape. So
    the one that adds most stands for all, scaled to their typical leave-one-out variance.
    """
    if len(estimates) == 1:
        return weights

    def typical(estimate: Estimate[Family]) -> float:
        n = len(estimate.data.U)
        total = 1 / estimate.precision_diagonal[:n]
        own = np.maximum(total - estimate.diagonal[:n], 1e-9 * total)
        sizes = own * estimate.variance * _left_out(estimate)[1] ** 2
        return float(np.exp(np.log(sizes + 1e-300).mean()))

    parts = weights * list(map(typical, estimates))
    return np.where(np.arange(len(parts)) == parts.argmax(), weights * parts.sum() / parts.max(), 0)


def expected_error(estimate: Estimate[Family]) -> float:
    """Return the root mean square error to expect on new runs, with any warp undone."""
    return float(np.sqrt(np.mean(_misses(estimate) ** 2))) * _optimism(estimate)


def misstates_noise(estimate: Estimate[Family]) -> bool:
    """Return whether undoing a response warp is far from linear over the width of the noise.

    Ties at an extreme reward such a warp, whose noise is then not normal, nor its mean right.
    """
    if (warp := estimate.warp) is None:
        return False
    log_spread = abs(warp.warp.strength) * np.sqrt(estimate.nugget * estimate.variance) / warp.scale
    return bool(log_spread > _MOST_LOG_SPREAD)


def _optimism(estimate: Estimate[Family]) -> float:
    """Leave-one-out errors are too small by about this factor: the parameters saw every row."""
    return max(1 - estimate.n_effective / estimate.likelihood.dof, 0.2) ** -2


def _left_out(estimate: Estimate[Family]) -> tuple[Array, Array]:
    """Return the leave-one-out predictions with any warp undone, and the slopes of the undoing."""
    n = len(estimate.data.U)
    predictions = (estimate.gls.y - estimate.gls.alpha / estimate.precision_diagonal)[:n]
    if estimate.warp is None:
        return predictions, np.ones(n)
    return estimate.warp.inverse(predictions, estimate.nugget * estimate.variance)


def _misses(estimate: Estimate[Family]) -> Array:
    predictions = _left_out(estimate)[0]
    return estimate.data.y[: len(predictions)] - predictions
