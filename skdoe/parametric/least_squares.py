"""One nonlinear least-squares fit, with a verdict on its convergence."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import norm
from scipy.optimize import least_squares, leastsq

from skdoe.optimal.linearization import Spectrum
from skdoe.parametric.derivatives import Differences
from skdoe.parametric.function import Limits, SetFunction, nearby_sets
from skdoe.utils.typing import Array

_EPS = float(np.finfo(float).eps)


def length(vector: Array) -> float:
    """Return the Euclidean norm, with no overflow."""
    return float(norm(vector, check_finite=False))


@dataclass(frozen=True)
class LeastSquares:
    """Minimise ``|target - function(theta)|²`` within ``limits``.

    ``jacobian`` maps one set (p,) to derivatives (n, p); by default they are numerical.
    ``sample`` is the function on some of many rows, which can choose their steps.
    """

    function: SetFunction
    target: Array
    limits: Limits
    jacobian: Callable[[Array], Array] | None = None
    sample: SetFunction | None = None

    def residuals(self, theta: Array) -> Array:
        """Return ``target - function(theta)``."""
        return self.target - self.function(theta)

    def misfits(self, theta: Array) -> Array:
        """Return the residuals for a solver, to which NaN counts as a huge one."""
        return np.fmax(np.fmin(self.residuals(theta), 1e150), -1e150)

    def differences(self, theta: Array) -> Differences:
        """Return numerical derivatives whose steps suit ``theta``."""
        if self.sample is not None:
            found = Differences(self.sample, theta, self.limits)
            if found.errors.max() < 1e-6:  # else the sample may have missed a narrow feature
                return found
        return Differences(self.function, theta, self.limits)

    def slopes(self, theta: Array, differences: Differences, forward: bool = False) -> Array:
        """Return the Jacobian, with 0 where it does not exist."""
        if self.jacobian is not None:
            slopes = self.jacobian(theta)
        else:
            slopes = differences(self.function, theta[None], forward=forward)[1][:, 0].T
        return np.where(np.isfinite(slopes), slopes, 0.0)


class Iterate:
    """A problem at ``theta``, with derivatives whose steps suit that point."""

    def __init__(
        self, problem: LeastSquares, theta: Array, steps: Differences | None = None
    ) -> None:
        self.problem, self.theta = problem, theta
        self.residuals = problem.residuals(theta)
        self.norm = length(self.residuals)
        self.differences = steps or problem.differences(theta)
        self.errors = self.differences.errors * (problem.jacobian is None)
        self.jacobian = problem.slopes(theta, self.differences)
        self.spectrum = Spectrum(self.jacobian, self.errors)

    @cached_property
    def newton(self) -> tuple[Array, float]:
        """The Gauss-Newton step off the bounds, and the length of residual that it explains."""
        low, high = self.problem.limits
        pull, margin = self.residuals @ self.jacobian, 1e-9 * self.differences.sizes
        held = np.where(pull > 0, high - self.theta, self.theta - low) <= margin
        spectrum = Spectrum(self.jacobian * ~held, self.errors) if held.any() else self.spectrum
        root = spectrum.root()
        explained = self.residuals @ (self.jacobian @ root)
        return root @ explained, length(explained)

    @property
    def rss(self) -> float:
        """The sum of squared residuals."""
        if self.norm == 0 or self.norm > 1e-10 * length(self.problem.target):
            return self.norm**2
        # Rounding in the function now shows in the residuals. It differs between sets that are
        # a hair apart, so it averages out, and the tangent plane takes up their true differences.
        shifts = 1e-13 * np.random.default_rng(0).standard_normal((64, len(self.theta)))
        sets = np.clip(self.theta * (1 + shifts), *self.problem.limits)
        residuals = (self.problem.target - self.problem.function(sets)).mean(axis=0)
        basis = self.jacobian @ self.spectrum.root()
        rss = float(((residuals - basis @ (residuals @ basis)) ** 2).sum())
        return rss if rss < 4 * self.norm**2 else self.norm**2

    def is_within(self, offset: float, rounding: float) -> bool:
        """Return whether the relative offset (Bates and Watts 1981) is below ``offset``."""
        target = self.problem.target  # a large baseline adds only its last digits to the floor
        floor = rounding * length(target - target.mean()) + min(rounding, 1e-14) * length(target)
        return self.newton[1] <= offset * self.norm + floor


def solve(problem: LeastSquares, start: Array) -> tuple[Iterate, bool]:
    """Return the least-squares estimate, and whether the search for it converged."""
    with np.errstate(all="ignore"):
        if length(problem.function(start)) < 0.05 * length(problem.target):
            start = _scaled_up(Iterate(problem, start))
        quick = _quick(problem, start)
        if quick and quick.spectrum.rank == len(start) and quick.is_within(1e-4, 1e-10):
            return _polish(quick), True
        first = Iterate(problem, start)
        # MINPACK is quick, but knows no bounds, and its long first step can land on a plateau.
        is_plain = np.isinf(problem.limits).all() and first.spectrum.rank == len(start)
        rank = first.spectrum.rank
        if rank < len(start) and not start.all():  # an amplitude of 0 hides other parameters
            rank = max(
                rank, Iterate(problem, nearby_sets(start, 2, problem.limits)[1]).spectrum.rank
            )
        outcomes: list[tuple[Iterate, bool]] = []
        for method in ["lm", "trf"] if is_plain else ["trf"]:
            outcomes.append(
                _judged(first, method, outcomes[0][0].norm if outcomes else np.inf, rank)
            )
            if outcomes[-1][1]:
                break
        if quick and quick.norm < (1 - 1e-6) * min(last.norm for last, _ in outcomes):
            outcomes.append(_judged(quick, "trf", np.inf, rank))
    return min(outcomes, key=lambda outcome: outcome[0].norm * (1 - 1e-6 * outcome[1]))


def _scaled_up(start: Iterate) -> Array:
    """Fit the parameters that act linearly, or a search would bend the others to gain height."""
    problem, theta, slopes = start.problem, start.theta, start.jacobian
    steps = np.nan_to_num(start.residuals @ slopes / (slopes**2).sum(axis=0), posinf=0, neginf=0)
    steps = np.clip(theta + steps, *problem.limits) - theta
    changes = start.residuals - problem.residuals(theta + np.diag(steps))
    gaps = np.abs(changes - (slopes * steps).T).max(axis=1)
    is_linear = gaps < 1e-4 * np.abs(changes).max(axis=1)
    root = Spectrum(slopes * is_linear, start.errors).root()
    moved = np.clip(theta + root @ (start.residuals @ (slopes * is_linear) @ root), *problem.limits)
    return moved if length(problem.residuals(moved)) < start.norm else theta


def _quick(problem: LeastSquares, start: Array) -> Iterate | None:
    """Return where a few steps of MINPACK lead, with its own crude derivatives."""
    if np.isfinite(problem.limits).any() or len(problem.target) <= len(start):
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        theta = leastsq(
            problem.misfits, start, ftol=1e-13, xtol=1e-12, maxfev=20 * (len(start) + 1)
        )[0]
    return Iterate(problem, theta) if np.isfinite(theta).all() else None


def _judged(first: Iterate, method: str, dead_end: float, rank: int) -> tuple[Iterate, bool]:
    """Descend, and count it as no convergence if the Jacobian's ``rank`` was lost on the way."""
    problem, (last, converged) = first.problem, _descend(first, method, dead_end)
    is_exact = last.norm <= 1e-9 * (np.abs(problem.target).max() or first.norm)
    converged |= is_exact and not problem.target.any()  # zeros give no scale to judge by
    on_bound = last.theta - problem.limits[0], problem.limits[1] - last.theta
    is_held = (np.minimum(*on_bound) <= 1e-9 * last.differences.sizes).any()
    # A slope that vanished on the way is a plateau, or a run to infinity.
    ran_off = last.spectrum.rank < rank and not (is_exact or is_held)
    return last, converged and not ran_off


def _descend(current: Iterate, method: str, dead_end: float) -> tuple[Iterate, bool]:
    """Search, and search again with fresh steps for the derivatives, until nothing is gained.

    ``dead_end`` is the residual at which another method gave up.
    """
    stalled = False
    for attempt in range(5):
        if current.is_within(1e-8, _EPS / 4):
            return current, True
        previous = current
        theta, stalled = _search(current, method, forward=attempt == 0)
        current = Iterate(current.problem, theta)
        if not current.norm <= previous.norm:
            current = previous
        if current.is_within(1e-4, 1e-10):
            return _polish(current), True
        if attempt and current.norm > (1 - 1e-3) * previous.norm:
            break
        if abs(current.norm - dead_end) < 1e-3 * current.norm:
            break
    # At a kink, or in numerical noise, a minimum keeps an offset; but its step is short.
    is_short = (np.abs(current.newton[0]) <= 0.1 * current.differences.sizes).all()
    return current, bool(stalled and is_short and current.is_within(0.3, 1e-3))


def _search(start: Iterate, method: str, forward: bool) -> tuple[Array, bool]:
    """Run SciPy's solver on parameters and residuals that carry no units."""
    problem, sizes, unit = start.problem, start.differences.sizes, start.norm
    low, high = problem.limits

    def residuals(z: Array) -> Array:
        return np.clip(problem.misfits(np.clip(z * sizes, low, high)) / unit, -1e50, 1e50)

    def jacobian(z: Array) -> Array:
        slopes = problem.slopes(np.clip(z * sizes, low, high), start.differences, forward)
        return slopes * (-sizes / unit)

    result = least_squares(
        residuals,
        start.theta / sizes,
        jacobian,
        bounds=(low / sizes, high / sizes),
        method=method,
        x_scale="jac" if method == "lm" else 1.0,
        ftol=1e-9 if forward else 1e-12,
        xtol=1e-14,
        gtol=1e-15 if method == "lm" else None,
        max_nfev=100 * (len(sizes) + 1),
    )
    return np.clip(result.x * sizes, low, high), result.status > 0


def _polish(current: Iterate) -> Iterate:
    """Take Gauss-Newton steps, which gain digits that the sum of squares cannot see."""
    for _ in range(40):
        if current.is_within(5e-8, _EPS / 4):
            break
        theta = np.clip(current.theta + current.newton[0], *current.problem.limits)
        trial = Iterate(current.problem, theta, current.differences)
        if not (trial.newton[1] < 0.9 * current.newton[1] and trial.norm < 1.001 * current.norm):
            break
        current = trial
    return current
