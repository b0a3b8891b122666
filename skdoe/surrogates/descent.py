"""Fisher scoring: Newton's method in a box, on an approximation of the Hessian that is cheap.

It takes about ten steps where a quasi-Newton method takes a hundred, and it bears the rounding
noise of a nearly singular likelihood, which stalls line searches.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg import blas, lapack

from skdoe.utils.typing import Array


class Point(Protocol):
    """A loss at parameters ``theta``, whose derivatives are worked out only if asked for."""

    theta: Array
    loss: float

    @property
    def derivatives(self) -> tuple[Array, Array]:
        """The gradient, and a positive semi-definite stand-in for the Hessian."""


P = TypeVar("P", bound=Point)


def descend(
    evaluate: Callable[[Array], P],
    point: P,
    bounds: Array,
    strides: Array,
    tolerance: float,
    max_steps: int,
    rival: float = np.inf,
) -> P:
    """Return a local minimum near ``point``.

    ``bounds`` (2, p) is the box, and ``strides`` (p,) the longest trusted move of each
    parameter. Stops once a step is expected to gain less than ``tolerance``, or when the pace
    shows that the loss will stay above ``rival``.
    """
    damping = 0.3
    secants: list[tuple[Array, Array]] = []
    for step_count in range(max_steps):
        gradient, information = point.derivatives
        hessian = _with_secants(information, secants[-2:])
        held = np.where(gradient > 0, point.theta <= bounds[0], point.theta >= bounds[1])
        scale = strides * ~held
        block, slope = hessian * (scale[:, None] * scale), gradient * scale
        for _ in range(4):
            move = scale * _bounded_step(block, slope, damping)
            theta = np.minimum(np.maximum(point.theta + move, bounds[0]), bounds[1])
            move = theta - point.theta
            expected = -float(move @ (gradient + 0.5 * (hessian @ move)))
            if 0 <= expected < tolerance:
                return point
            trial = evaluate(theta)
            if (gain := point.loss - trial.loss) > 0:
                break
            # Aim at a third of the length that failed.
            reach = move / strides
            damping = max(4 * damping, 2 * (reach @ block @ reach) / max(reach @ reach, 1e-300))
        else:
            break
        damping *= 0.25 if gain > 0.6 * expected else 2.0 if gain < 0.25 * expected else 1.0
        point = trial
        if max(gain, expected) < tolerance or step_count == max_steps - 1:
            break
        if step_count and point.loss - (6 if step_count > 1 else 10) * max(gain, expected) > rival:
            break
        secants.append((move, point.derivatives[0] - gradient))
    return point


def _bounded_step(hessian: Array, gradient: Array, damping: float) -> Array:
    """Return a damped Newton step, damping each parameter further until none exceeds 1."""
    diagonal, damped = hessian.diagonal(), hessian.copy()
    dampings = damping + 1e-12 * diagonal.max()
    for _ in range(4):
        damped.flat[:: len(damped) + 1] = diagonal + dampings
        _, step, failed = lapack.dposv(damped, -gradient)
        if failed:
            step = -gradient / (np.abs(diagonal) + dampings)
        if (largest := (size := np.abs(step)).max()) <= 1.2:
            return step
        dampings = np.where(size > 1, (dampings + 0.2) * 1.5 * size, dampings)
    return step * (1.2 / largest)


def _with_secants(hessian: Array, secants: list[tuple[Array, Array]]) -> Array:
    """Apply BFGS updates, which correct the curvature along the latest steps."""
    for move, change in secants:
        image = hessian @ move
        assumed, seen = move @ image, move @ change
        if assumed > 0:
            if seen < 0.2 * assumed:  # Powell's damping keeps the update positive definite
                change = image + 0.8 * assumed / (assumed - seen) * (change - image)
            hessian = blas.dger(1 / (move @ change), change, change, a=hessian)
            hessian = blas.dger(-1 / assumed, image, image, a=hessian, overwrite_a=True)
    return hessian
