"""Inference that does not take a nonlinear model for its tangent plane."""

import numpy as np
from scipy.optimize import brentq

from skdoe.parametric.least_squares import Iterate, LeastSquares, length, solve
from skdoe.utils.typing import Array


def profile_limit(best: Iterate, j: int, first_step: float, threshold: float) -> float:
    """Return where, going the way of ``first_step``, parameter j lifts the RSS to ``threshold``.

    The other parameters are fitted again at each value. If the RSS never gets there, the
    result is the parameter's bound, which may be infinite.
    """
    bound = float(best.problem.limits[int(first_step > 0)][j])
    inside, step = best.theta, first_step / 2
    if first_step == 0:
        return float(inside[j])

    def excess(value: float) -> float:
        nonlocal inside
        theta, rss = _fit_others(best.problem, inside, j, value)
        if rss < threshold:
            inside = theta
        return min(rss / threshold - 1, 1e6)

    while inside[j] != bound and abs(step) < 1e9 * abs(first_step):
        last = inside[j]
        value = min(last + step, bound) if step > 0 else max(last + step, bound)
        # Near zero many models have a pole, and beyond it a second valley: approach it slowly.
        if is_cut := (value - last / 3) * last < 0 and abs(last) > 1e-5 * abs(best.theta[j]):
            value = last / 3
        if excess(value) < 0:
            step *= 1 if is_cut else 1.5 if abs(step) < 10 * abs(first_step) else 4
            continue
        # From far away the other parameters may have missed their optimum: close in, then check.
        limit = brentq(excess, last, value, xtol=1e-9 * abs(first_step))
        if excess(limit + 1e-6 * (value - last)) >= 0:
            return float(limit)
        step /= 2
    return bound


def _fit_others(problem: LeastSquares, start: Array, j: int, value: float) -> tuple[Array, float]:
    others = np.delete(start, j)

    def function(sets: Array) -> Array:
        return problem.function(np.insert(sets, j, value, axis=-1))

    low, high = (np.delete(limit, j) for limit in problem.limits)
    reduced = LeastSquares(function, problem.target, (low, high))
    norm = length(reduced.residuals(others))
    if len(others) and np.isfinite(norm):
        found = solve(reduced, others)[0]
        others, norm = found.theta, found.norm
    return np.insert(others, j, value), float(min(norm, 1e150) ** 2) if norm >= 0 else np.inf


def split_residuals(best: Iterate, sets: Array) -> tuple[Array, Array]:
    """Return, for each of ``sets``, the RSS within the tangent plane there, and the whole RSS."""
    values, slopes = best.differences(best.problem.function, sets, forward=True)
    residuals = best.problem.target - values
    defined = np.isfinite(slopes).all(axis=(0, 2))
    basis = np.linalg.qr(slopes[:, defined].transpose(1, 2, 0)).Q
    within = np.full(len(sets), np.nan)
    with np.errstate(over="ignore"):
        within[defined] = (np.einsum("mn,mnp->mp", residuals[defined], basis) ** 2).sum(axis=1)
        return within, (residuals**2).sum(axis=1)


def box_bias(best: Iterate, noise: float) -> Array:
    """Return -σ²/2 M⁻¹ J' d, where d_i = tr(M⁻¹ H_i) and M = J'J (Box 1971)."""
    root = best.spectrum.root()
    # With M⁻¹ = R R', the trace is a sum of second derivatives along the columns of R.
    lengths = 2 / np.abs(root / best.differences.steps[:, None]).max(axis=0)
    moves = (root * lengths).T
    values = best.problem.function(best.theta + np.vstack([moves, -moves, 0 * moves[:1]]))
    ahead, behind = np.split(values[:-1] - values[-1], 2)
    traces = lengths**-2.0 @ (ahead + behind)
    return -noise / 2 * root @ (traces @ best.jacobian @ root)
