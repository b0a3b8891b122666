"""Numerical derivatives of a model function by its parameters."""

from collections.abc import Callable

import numpy as np

from skdoe.parametric.function import Limits, SetFunction, unbounded
from skdoe.utils.typing import Array

# Nodes and weights of the fourth-order differences, applied to f(node) - f(0).
_CENTRAL = np.array([[-2, -1, 1, 2], [1 / 12, -8 / 12, 8 / 12, -1 / 12]])
_ONE_SIDED = np.array([[1, 2, 3, 4], [4, -3, 4 / 3, -1 / 4]])
_ACCURATE = 1e-9
_LOCAL = 1e-2  # a slope from tiny steps refutes one that differs by more

#: Maps steps to slopes (..., p, n) and the relative changes of the response (..., p).
_Estimator = Callable[[Array], tuple[Array, Array]]


class Differences:
    """Derivatives by finite differences, with a step per parameter that is found by trial.

    Steps shrink until two successive fourth-order estimates agree, so they suit parameters
    that are zero, tiny or far from their origin, and stay wide for a function with numerical
    noise. No step crosses ``limits``.

    Attributes
    ----------
    steps, errors : ndarray of theta's shape, (p,) or (m, p)
        The step at ``theta``, and the relative error of the derivative that it gives.
    sizes : ndarray of theta's shape
        A positive typical size of each parameter.
    """

    def __init__(self, function: SetFunction, theta: Array, limits: Limits | None = None) -> None:
        self.limits = limits or unbounded(theta.shape[-1])
        with np.errstate(all="ignore"):
            self.steps, self.errors = self._calibrate(function, theta)
        self.sizes = np.maximum(np.abs(theta), 16 * self.steps)
        self._origin = np.maximum(np.abs(theta), 256 * self.steps)
        self._floor = np.where(np.abs(theta) < self._origin, 1.0, 2.0**-10)

    def __call__(
        self, function: SetFunction, sets: Array, *, forward: bool = False
    ) -> tuple[Array, Array]:
        """Return the responses (m, n) and their derivatives (p, m, n) at ``sets`` (m, p).

        ``forward`` takes a quarter of the work, and keeps about half of the digits.
        """
        steps = self.steps * np.maximum(np.abs(sets) / self._origin, self._floor)
        with np.errstate(all="ignore"):
            if not forward:
                return self._fourth_order(function, sets, _power_of_two(steps))[:2]
            steps = steps * np.sqrt(np.clip(self.errors, _ACCURATE, 0.1))
            steps = np.maximum(steps, 4 * np.spacing(np.abs(sets)))
            steps = (sets + np.where(sets + steps > self.limits[1], -steps, steps)) - sets
            values = _shifted(function, sets, steps[None])
            slopes = values[1:] - values[0]
            slopes *= 1 / steps.T[:, :, None]
            return values[0], slopes

    def _fourth_order(
        self, function: SetFunction, sets: Array, steps: Array
    ) -> tuple[Array, Array, Array]:
        """Return the responses, their derivatives, and their changes at the outermost node."""
        below, above = sets - self.limits[0], self.limits[1] - sets
        # Many models break when a parameter changes sign, so wide steps lead away from zero.
        below = np.where((sets >= 0) & (above >= 2 * steps), np.minimum(below, sets / 2), below)
        above = np.where((sets < 0) & (below >= 2 * steps), np.minimum(above, -sets / 2), above)
        central = np.minimum(below, above) >= 2 * steps
        inward = np.minimum(steps / 2, np.maximum(below, above) / 4)
        steps = np.where(central, steps, np.where(above >= below, inward, -inward))
        nodes, weights = np.where(central, _CENTRAL[..., None, None], _ONE_SIDED[..., None, None])
        values = _shifted(function, sets, nodes * steps)
        changes = (values[1:] - values[0]).reshape(4, sets.shape[1], *values.shape[1:])
        return values[0], np.einsum("kmp,kpmn->pmn", weights / steps, changes), changes[-1]

    def _calibrate(self, function: SetFunction, theta: Array) -> tuple[Array, Array]:
        def estimate(steps: Array) -> tuple[Array, Array]:
            values, slopes, changes = self._fourth_order(function, *np.atleast_2d(theta, steps))
            if (undefined := ~np.isfinite(values)).any():
                values[undefined] = slopes[:, undefined] = changes[:, undefined] = 0
            change = np.abs(changes).max(axis=2) / np.abs(values).max(axis=1, initial=1e-300)
            return slopes.swapaxes(0, 1).reshape(*theta.shape, -1), change.T.reshape(theta.shape)

        steps = _power_of_two(np.where(np.abs(theta) > 1e-250, np.abs(theta), 1) / 8)
        steps = np.minimum(steps, _power_of_two((self.limits[1] - self.limits[0]) / 8))
        first, (slopes, change) = steps, estimate(steps)
        # Wider steps would all be cut to the same one, and so seem to agree.
        widest = _power_of_two(np.maximum(theta - self.limits[0], self.limits[1] - theta) / 2)
        for _ in range(10):  # widen the steps that rounding would swallow
            if not (faint := (change < 1e-7) & (steps < widest)).any():
                break
            wider = np.minimum(steps * np.where(change < 1e-12, 2.0**20, 2.0**6), widest)
            steps = np.where(faint, wider, steps)
            slopes, change = estimate(steps)

        best, errors, found = _shrink(estimate, theta, steps, slopes, change)

        def is_overlong() -> Array:
            """Return which steps move the response by more than it differs between the rows."""
            spread = np.ptp(np.nan_to_num(function(theta)), axis=-1, keepdims=True)
            return np.abs(found).max(axis=-1) * best > spread

        if (shorter := _shorter_start(estimate, theta, steps, found, is_overlong)) is not None:
            best, errors, _ = _shrink(estimate, theta, shorter, *estimate(shorter))
        return np.where(errors < 1, best, first / 64), np.minimum(errors, 1.0)


def _shrink(
    estimate: _Estimator, theta: Array, steps: Array, slopes: Array, change: Array
) -> tuple[Array, Array, Array]:
    """Return the steps at which successive estimates agree best, their errors and their slopes."""
    best, errors, found = steps, np.full(theta.shape, np.inf), slopes
    searching = change != 0
    while searching.any():
        steps = np.where(searching, steps / 4, steps)
        previous, (slopes, change) = slopes, estimate(steps)
        gaps = _gaps(slopes, previous)
        error = gaps.max(axis=-1)
        better = searching & (error < errors)
        best = np.where(better, np.where(error < _ACCURATE, steps, 4 * steps), best)
        errors, found = np.where(better, error, errors), np.where(better[..., None], slopes, found)
        # Noise spoils most rows as steps shrink, and a kink only a few. Far below its
        # noise, an adaptive solver is smooth again, but with the wrong slope.
        noisy = ~better & (errors < 0.2) & (2 * (gaps > 1e-7).sum(-1) > (slopes != 0).sum(-1))
        spent = (change < 1e-14) | (steps < 64 * np.spacing(np.abs(theta))) | (steps < 1e-60)
        searching &= ~((errors < _ACCURATE) | noisy | spent)
    return best, errors, found


def _shorter_start(
    estimate: _Estimator, theta: Array, first: Array, found: Array, is_overlong: Callable[[], Array]
) -> Array | None:
    """Return shorter steps to start from, if tiny ones refute some of the slopes ``found``.

    For a date, steps can span many periods, or a kink and all rows, and agree on a wrong slope.
    """
    tiny = _power_of_two(np.maximum(np.abs(theta), 1e-250)) * 2.0**-36
    local, change = estimate(tiny)
    differs = _gaps(local, found) > _LOCAL
    is_refuted = differs.any(axis=-1) & (change > 1e-12)
    if is_refuted.any():  # unless the tiny steps see only rounding
        is_refuted &= _gaps(local, estimate(3 * tiny)[0]).max(axis=-1) < _LOCAL / 10
    if not is_refuted.any():
        return None
    steps, is_wide = first, is_refuted.copy()
    while is_wide.any():
        steps = np.where(is_wide, steps / 4, steps)
        slopes = estimate(steps)[0]
        is_wide &= ~(_gaps(local, slopes).max(axis=-1) < _LOCAL) & (steps > tiny)
    # Estimates close in on a wave at the fourth order. On a stair, as from a table or from single
    # precision, they jump to the slope of a tread, and the wide steps were right.
    finer, finest = estimate(steps / 4)[0], estimate(steps / 16)[0]
    closes_in = _gaps(finer, slopes) > np.maximum(8 * _gaps(finer, finest), 1e-7)
    is_refuted &= (2 * (closes_in & differs).sum(axis=-1) > differs.sum(axis=-1)) | is_overlong()
    return np.where(is_refuted, steps, first) if is_refuted.any() else None


def _gaps(slopes: Array, others: Array) -> Array:
    return np.abs(slopes - others) / np.abs(slopes).max(axis=-1, keepdims=True)


def _power_of_two(steps: Array) -> Array:
    """Such a step is added to a parameter without rounding."""
    return np.exp2(np.floor(np.log2(steps)))


def _shifted(function: SetFunction, sets: Array, shifts: Array) -> Array:
    """Evaluate at ``sets``, then with each parameter moved by each of ``shifts`` (k, m, p).

    It is one call, so that an ODE solver takes the same steps for all of them.
    """
    k, m, p = shifts.shape
    columns = np.repeat(sets.T[:, None], 1 + k * p, axis=1)
    moved = np.arange(k * p)
    columns[moved % p, 1 + moved] += shifts.transpose(0, 2, 1).reshape(k * p, m)
    return function(columns.reshape(p, -1).T).reshape(1 + k * p, m, -1)
