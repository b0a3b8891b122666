"""Many small least-squares fits, advanced together by Levenberg-Marquardt."""

from collections.abc import Callable

import numpy as np

from skdoe.parametric.function import Limits, unbounded
from skdoe.utils.jit import compiled
from skdoe.utils.typing import Array

#: Maps parameter sets (m, p) to responses (m, n) and their derivatives (p, m, n).
Linearizer = Callable[[Array], tuple[Array, Array]]

_BLOCK_FLOATS = 2**16  # larger work arrays cost page faults, and smaller ones Python calls
_RUNNING, _CONVERGED, _FAILED = 0, 1, 2
# Columns of the state of a fit. The last are its least pivot and diag J'J at the start.
_RSS, _DAMPING, _PROMISE, _PIVOT, _NORMS = range(5)


def fit_many(
    linearize: Linearizer,
    targets: Array,
    starts: Array,
    *,
    limits: Limits | None = None,
    ridge: float = 0.0,
    tolerance: float = 1e-4,
    max_steps: int = 200,
) -> tuple[Array, Array, Array]:
    """Minimise ``|target - f(theta)|² + ridge |theta|²`` for each row of ``targets`` (m, n).

    A fit has converged once its Gauss-Newton step would explain less than ``tolerance`` of the
    residual's length. Without a ridge, it has run off once its Jacobian is far nearer to
    singular than at ``starts``, which are one set (p,) or one per fit (m, p).

    Returns the parameters (m, p), the sums of squares (m,) and which fits converged (m,).
    """
    (m, n), p = targets.shape, starts.shape[-1]
    low, high = limits or unbounded(p)
    targets = np.ascontiguousarray(targets)
    sets = np.array(np.broadcast_to(starts, (m, p)), order="C")
    trials, normal = sets.copy(), np.zeros((m, p + 1, p))
    state, status = np.tile([np.inf, 1e-5] + [0.0] * (p + 2), (m, 1)), np.zeros(m, dtype=np.int64)
    floors = 1e-26 * (targets**2).sum(axis=1)
    size = max(_BLOCK_FLOATS // (n * (p + 1)), 1)
    shared = linearize(starts[None]) if starts.ndim == 1 else None
    for _ in range(max_steps):
        running = np.flatnonzero(status == _RUNNING)
        if len(running) == 0:
            break
        for first in range(0, len(running), size):
            fits = running[first : first + size]
            values, slopes = map(np.ascontiguousarray, shared or linearize(trials[fits]))
            _judge_trials(fits, values, slopes, targets, ridge, trials, sets, normal, state)
        _propose(
            running, normal, low, high, tolerance, floors, ridge == 0, sets, trials, state, status
        )
        shared = None
    return sets, state[:, _RSS], status == _CONVERGED


@compiled
def _judge_trials(
    fits: Array,
    values: Array,
    slopes: Array,
    targets: Array,
    ridge: float,
    trials: Array,
    sets: Array,
    normal: Array,
    state: Array,
) -> None:
    """Accept the trials that fit better, and keep J'J and, in the last row, J'r there."""
    p, n_given, n = slopes.shape
    residuals = np.empty(n)
    for k in range(len(fits)):
        fit, given, rss = fits[k], k % n_given, 0.0
        for i in range(n):
            residuals[i] = targets[fit, i] - values[given, i]
            rss += residuals[i] ** 2
        for a in range(p):
            rss += ridge * trials[fit, a] ** 2
        if not rss < state[fit, _RSS]:
            state[fit, _DAMPING] = max(6 * state[fit, _DAMPING], 1e-12)
            continue
        gain = min((state[fit, _RSS] - rss) / state[fit, _PROMISE], 1.0)
        state[fit, _DAMPING] *= max(0.1, 1 - (2 * gain - 1) ** 3)  # Nielsen 1999
        state[fit, _RSS] = rss
        for a in range(p):
            sets[fit, a] = trials[fit, a]
            total = 0.0
            for i in range(n):
                total += slopes[a, given, i] * residuals[i]
            normal[fit, p, a] = total - ridge * sets[fit, a]
            for b in range(a + 1):
                total = 0.0
                for i in range(n):
                    total += slopes[a, given, i] * slopes[b, given, i]
                normal[fit, a, b] = total
            normal[fit, a, a] += ridge


@compiled
def _propose(
    fits: Array,
    normal: Array,
    low: Array,
    high: Array,
    tolerance: float,
    floors: Array,
    watch_rank: bool,
    sets: Array,
    trials: Array,
    state: Array,
    status: Array,
) -> None:
    """End the fits that are done, and give the others a damped step as their next trial."""
    p = len(low)
    factor, scale, step = np.empty((p + 1, p)), np.ones(p + 1), np.empty(p)
    for fit in fits:
        faded, n_held = 1.0, 0
        for a in range(p):
            pull, norm = normal[fit, p, a], normal[fit, a, a]
            held = sets[fit, a] >= high[a] if pull > 0 else sets[fit, a] <= low[a]
            scale[a] = 0.0 if held or norm == 0 else 1 / np.sqrt(norm)
            if state[fit, _PIVOT] == 0:
                state[fit, _NORMS + a] = norm
            faded = min(faded, (norm + 1e-300) / (state[fit, _NORMS + a] + 1e-300))
            n_held += held
        explained, pivot = _factorize(normal[fit], scale, 1e-14, factor)
        if state[fit, _PIVOT] == 0:
            state[fit, _PIVOT] = pivot
        rss, damping = state[fit, _RSS], state[fit, _DAMPING]
        is_singular = pivot < min(1e-11, 1e-3 * state[fit, _PIVOT])
        on_plateau = n_held == 0 and faded < (1e-20 if damping < 1e8 else 1e-8)
        ran_off = watch_rank and (is_singular or on_plateau)
        if ran_off or not np.isfinite(rss + explained):
            status[fit] = _FAILED
            continue
        if explained <= tolerance**2 * rss + floors[fit]:
            status[fit] = _CONVERGED
        elif damping > 1e8:  # no step helps: a kink, or noise in the function
            status[fit] = _CONVERGED if explained < 0.05 * rss + 1e8 * floors[fit] else _FAILED
            continue
        else:
            explained, _ = _factorize(normal[fit], scale, damping + 1e-14, factor)
        for a in range(p - 1, -1, -1):
            total = factor[p, a]
            for b in range(a + 1, p):
                total -= factor[b, a] * step[b]
            step[a] = total * factor[a, a]
            explained += damping * step[a] ** 2
            trials[fit, a] = min(max(sets[fit, a] + step[a] * scale[a], low[a]), high[a])
        state[fit, _PROMISE] = explained
        if status[fit] == _CONVERGED and pivot > 1e-8:  # the last step is too short to need a test
            for a in range(p):
                sets[fit, a] = trials[fit, a]


@compiled
def _factorize(normal: Array, scale: Array, damping: float, factor: Array) -> tuple[float, float]:
    """Cholesky of the scaled J'J + damping I, with reciprocals on its diagonal; then L⁻¹ J'r.

    Returns the squared length of the latter, and the least pivot.
    """
    p, explained, least = normal.shape[1], 0.0, 1.0
    for b in range(p):
        pivot = 1 + damping
        for c in range(b):
            pivot -= factor[b, c] ** 2
        pivot = max(pivot, 1e-15)
        least = min(least, pivot)
        factor[b, b] = 1 / np.sqrt(pivot)
        for a in range(b + 1, p + 1):
            total = normal[a, b] * scale[a] * scale[b]
            for c in range(b):
                total -= factor[a, c] * factor[b, c]
            factor[a, b] = total * factor[b, b]
        explained += factor[p, b] ** 2
    return explained, least
