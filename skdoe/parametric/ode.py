"""A model function that solves an ordinary differential equation."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from skdoe.parametric.function import gives_same, nearby_sets
from skdoe.parametric.parameters import argument_names
from skdoe.utils.calls import check_call
from skdoe.utils.checks import check_positive
from skdoe.utils.typing import Array

_MAX_CONDITIONS = 64  # solved together; each one pays for the times of the others
_MAX_STEPS = 20_000  # between two output times


class ODEModel:
    """Turn ``dx/dt = rhs(t, x, *theta)`` into a ``func`` for :class:`NonlinearRegressor`.

    The first input is the time. Further inputs are conditions of the run, such as a dose or a
    temperature; every function below gets them after the parameters.

    All the parameter sets of one call are solved as one system, by LSODA, stiff or not. As they
    share its steps, their differences are sensitivities as accurate as the solution.

    Parameters
    ----------
    rhs : callable
        ``rhs(t, x, *theta)`` returns one rate per state. Its arguments name the parameters.
    initial : sequence of float, or callable
        The state at ``t0``, or ``initial(*theta)``.
    observe : int or callable, default=0
        The state that is measured, or ``observe(x, *theta)``.
    breakpoints : sequence of float, optional
        Times at which an input jumps. The solver stops at each, so no pulse is stepped over.
    jump : callable, optional
        ``jump(t, x, *theta)`` returns the state just after breakpoint ``t``, as for a bolus.
        A measurement at that time is made before it.
    t0 : float, default=0
    rtol : float, default=1e-10

    Examples
    --------
    >>> from skdoe import NonlinearRegressor, ODEModel
    >>> decay = ODEModel(lambda t, x, a, k: [-k * x[0]], initial=lambda a, k: [a])
    >>> NonlinearRegressor(decay, {"a": 2, "k": 1}).jacobian([[1.0]]).round(6)
    array([[ 0.367879, -0.735759]])
    """

    _checked_for = (-1, -1)

    def __init__(
        self,
        rhs: Callable[..., Any],
        initial: Sequence[float] | Callable[..., Any],
        observe: int | Callable[..., Any] = 0,
        *,
        breakpoints: Sequence[float] = (),
        jump: Callable[..., Any] | None = None,
        t0: float = 0.0,
        rtol: float = 1e-10,
    ) -> None:
        if not callable(rhs):
            raise TypeError(f"rhs must be a function, as in rhs(t, x, k); got {rhs!r}.")
        if not (callable(observe) or isinstance(observe, int | np.integer)):
            raise TypeError(f"observe must be a state's position or a function; got {observe!r}.")
        if argument_names(rhs, skip=1)[:1] in (["t"], ["time"]):
            raise TypeError("rhs must take the time first, as rhs(t, x, k), and not as for odeint.")
        self.rhs, self.initial, self.observe, self.jump = rhs, initial, observe, jump
        self.breakpoints = np.unique(np.asarray(breakpoints, dtype=np.float64))
        self.t0, self.rtol = float(t0), check_positive("rtol", rtol)
        if not (np.isfinite(self.breakpoints) & (self.breakpoints >= self.t0)).all():
            raise ValueError(f"breakpoints must be finite times from t0={t0}; got {breakpoints}.")

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_ONLY
        names = ["_X", *argument_names(self.rhs, skip=2)]
        return inspect.Signature([inspect.Parameter(name, kind) for name in names])

    def __repr__(self) -> str:
        return f"ODEModel({getattr(self.rhs, '__name__', self.rhs)})"

    def __call__(self, X: Any, *theta: Any) -> Array:
        """Return the observations: (n,), or (m, n) for parameters that are columns (m, 1).

        They are NaN for parameters at which the solver fails.
        """
        X = np.asarray(X, dtype=np.float64)
        X = X.reshape(len(X), -1)
        if not (np.isfinite(X).all() and (X[:, 0] >= self.t0).all()):
            raise ValueError(f"The first input is the time: it must be finite, from t0={self.t0}.")
        columns = np.broadcast_arrays(*(np.asarray(value, dtype=np.float64) for value in theta))
        sets = np.array(columns).reshape(len(theta), -1)
        self._check_functions(len(theta), X.shape[1] - 1)
        conditions, group = np.unique(X[:, 1:], axis=0, return_inverse=True)
        group, m = group.ravel(), sets.shape[1]
        values = np.empty((m, len(X)))
        size = int(np.clip(2**21 // (m * min(len(X), 4 * _MAX_CONDITIONS)), 1, _MAX_CONDITIONS))
        with np.errstate(all="ignore"):
            for first in range(0, len(conditions), size):
                block = conditions[first : first + size].T
                rows = np.flatnonzero((group >= first) & (group < first + size))
                times, moment = np.unique(X[rows, 0], return_inverse=True)
                arguments = np.vstack([np.tile(sets, block.shape[1]), np.repeat(block, m, axis=1)])
                systems = (group[rows] - first) * m + np.arange(m)[:, None]
                values[:, rows] = self._observations(times, arguments, moment, systems)
        return values if columns[0].ndim else values[0]

    def _check_functions(self, n_params: int, n_conditions: int) -> None:
        if self._checked_for == (n_params, n_conditions):
            return
        rest = f"then the {n_params} parameters" + f" and {n_conditions} conditions" * bool(
            n_conditions
        )
        leading = {"rhs": ["t", "x"], "jump": ["t", "x"], "observe": ["x"], "initial": []}
        for name, first in leading.items():
            if callable(function := getattr(self, name)):
                rule = f"{name} must take {', '.join([*first, rest]).removeprefix('then ')}"
                check_call(function, rule, *first, *range(n_params + n_conditions))
        self._checked_for = n_params, n_conditions

    def _observations(self, times: Array, arguments: Array, moment: Array, systems: Array) -> Array:
        """Solve, and again more deeply while ``observe`` magnifies the absolute tolerance."""
        values, own = np.full(systems.shape, np.nan), arguments[:, systems]
        if not callable(self.observe):
            return self._observed(self._states(times, arguments, 1.0)[0][moment, systems], own)
        for depth in 1.0, 1e-20, 1e-80:
            path, atol = self._states(times, arguments, depth)
            states = path[moment, systems]
            is_solved = np.isfinite(states).all(axis=-1)
            # Within the tolerance a sign means nothing, and a negative one would spoil a power.
            states = np.where(states > -100 * atol[systems], np.abs(states), states)
            values = np.where(is_solved, self._observed(states, own), values)
            blurred = self._observed(states + 10 * atol[systems] * (states != 0), own)
            slack = 1e4 * self.rtol * np.abs(values[np.isfinite(values)]).max(initial=0)
            if np.isclose(blurred, values, rtol=0, atol=slack, equal_nan=True)[is_solved].all():
                break
        return values

    def _observed(self, states: Array, arguments: Array) -> Array:
        if not callable(self.observe):
            if not -states.shape[-1] <= self.observe < states.shape[-1]:
                raise ValueError(f"observe={self.observe}, but the states are {states.shape[-1]}.")
            return states[..., self.observe]
        observe, x = self.observe, states.reshape(-1, states.shape[-1]).T
        arguments = arguments.reshape(len(arguments), -1)
        function = _Stacked(lambda t, *rest: [observe(*rest)], 1, x, arguments, [self.t0])
        return function(self.t0, x).reshape(states.shape[:-1])

    def _states(self, times: Array, arguments: Array, depth: float) -> tuple[Array, Array]:
        """Return the states (n_times, n_systems, n_states), and their absolute tolerances."""
        initial, n_systems = self.initial, arguments.shape[1]
        start = initial if callable(initial) else lambda *_: initial
        n_states = np.size(start(*arguments[:, 0]))
        zeros = np.zeros((n_states, n_systems))
        x0 = _Stacked(lambda t, x, *rest: start(*rest), n_states, zeros, arguments, [0])(0, zeros)
        try:
            return self._solve(times, x0, arguments, depth)
        except (ODEintWarning, ArithmeticError):
            if n_systems == 1:
                return np.full((len(times), 1, n_states), np.nan), zeros.T
        halves = np.array_split(arguments, 2, axis=1)
        paths, atols = zip(*(self._states(times, half, depth) for half in halves), strict=True)
        return np.concatenate(paths, axis=1), np.concatenate(atols)

    def _solve(
        self, times: Array, x0: Array, arguments: Array, depth: float
    ) -> tuple[Array, Array]:
        """Integrate with ``depth`` times the absolute tolerance that suits each state's size."""
        edges = np.unique([self.t0, *self.breakpoints[self.breakpoints < times[-1]], times[-1]])
        if len(edges) == 1:
            return x0.T[None], 0 * x0.T
        if not np.isfinite(x0).all():
            raise FloatingPointError
        middles = (edges[1:] + edges[:-1]) / 2
        rates = _Stacked(self.rhs, len(x0), x0, arguments, [*middles[:3], edges[0], edges[-1]])
        # A state's size shows only in its path, so a first guess that was too high is replaced.
        travel = np.abs(rates(middles[0], x0)) * (edges[1] - edges[0])
        own = np.where(x0 != 0, np.abs(x0), np.where(np.isfinite(travel), travel, 0))
        sizes = own.max(axis=1)
        sizes = np.where(sizes > 0, sizes, sizes[sizes > 0].min(initial=1.0))
        scales = (own.T / sizes).max(axis=1)  # a tiny dose may be solved beside a large one
        tolerances = 1e-4 * depth * self.rtol * np.where(scales > 1e-100, scales, 1.0)[:, None]
        probes = edges[0] + (edges[-1] - edges[0]) * np.array([1e-3, 0.01, 0.1, 0.3, 0.6])
        grid = np.unique(np.concatenate([times, edges, probes]))
        for _ in range(4):
            path = self._integrate(rates, grid, edges, x0, arguments, tolerances * sizes)
            reached = np.abs(path).max(axis=(0, 1))
            if not (too_high := (reached < 1e-4 * sizes) & (reached > 0)).any():
                break
            sizes = np.where(too_high, reached, sizes)
        return path[np.searchsorted(grid, times)], tolerances * sizes

    def _integrate(
        self, rates: "_Stacked", grid: Array, edges: Array, x: Array, arguments: Array, atol: Array
    ) -> Array:
        n_states, n_systems = x.shape
        # The systems do not interact, so n_states - 1 would do. But on that band LSODA can take
        # over ten times the steps on a stiff system; on this one it takes those of a single one.
        band = n_states if n_systems > 1 else None
        alone = list(arguments[:, 0])

        def derivative(flat: Array, t: float, first: float, last: float) -> Array:
            t = first if t < first else last if t > last else t
            if n_systems == 1:
                return self.rhs(t, flat, *alone)
            return rates(t, flat.reshape(-1, n_states).T).T.ravel()

        pieces = [x.T.reshape(1, -1)]
        for start, end in pairwise(edges):
            if self.jump is not None and start in self.breakpoints:
                x = _Stacked(self.jump, n_states, x, arguments, [start])(start, x)
            stops = grid[(grid >= start) & (grid <= end)]
            # The solver cannot take a first step that is a rounding error long.
            stops = np.where(stops - start < 1e-14 * np.abs(stops), start, stops)
            with warnings.catch_warnings(action="error", category=ODEintWarning):
                piece = odeint(
                    derivative,
                    x.T.ravel(),
                    stops,
                    # Inside the open interval, t < 1 and t <= 1 mean the same.
                    args=(np.nextafter(start, end), np.nextafter(end, start)),
                    ml=band,
                    mu=band,
                    rtol=self.rtol,
                    atol=atol.ravel(),
                    mxstep=_MAX_STEPS,
                )
            if not np.isfinite(piece).all():
                raise FloatingPointError
            pieces.append(piece[1:])
            x = piece[-1].reshape(-1, n_states).T
        return np.vstack(pieces).reshape(len(grid), n_systems, n_states)


class _Stacked:
    """``function(t, x, *arguments)`` for systems in columns: in one call, if it broadcasts."""

    def __init__(
        self,
        function: Callable[..., Any],
        n_outputs: int,
        x: Array,
        arguments: Array,
        times: Sequence[float],
    ) -> None:
        self.function, self.n_outputs, self.arguments = function, n_outputs, arguments
        self.rows = list(arguments)
        # Columns pay off from a few systems on. Their number must differ from that of states.
        self.broadcasts = x.shape[1] > 3
        if self.broadcasts:
            trial = nearby_sets(np.append(x[:, 0], arguments[:, 0]), 4 + (len(x) == 3)).T[:, 1:]
            states, others = np.abs(trial[: len(x)]), trial[len(x) :]
            # A function that works in place would spoil the columns, so it gets numbers.
            others.flags.writeable = False
            self.broadcasts = all(
                gives_same(
                    lambda t=t: self._together(t, states.copy(), list(others)).T,  # type: ignore[misc]
                    self._in_turn(t, states.copy(), others).T,
                )
                for t in times
            )

    def __call__(self, t: float, x: Array) -> Array:
        if self.broadcasts:
            return self._together(t, x, self.rows)
        return self._in_turn(t, x, self.arguments)

    def _together(self, t: float, x: Array, rows: list[Array]) -> Array:
        outputs, result = np.empty((x.shape[1], self.n_outputs)).T, self.function(t, x, *rows)
        if self.n_outputs == 1:
            outputs[:] = result
        else:
            for j in range(self.n_outputs):
                outputs[j] = result[j]
        return outputs

    def _in_turn(self, t: float, x: Array, arguments: Array) -> Array:
        results = [self.function(t, *system) for system in zip(x.T, *arguments, strict=True)]
        outputs = np.array(results, dtype=np.float64).reshape(len(results), -1).T
        if len(outputs) != self.n_outputs:
            raise ValueError(
                "rhs and jump must return one value per state, and observe one in all; "
                f"{self.n_outputs} were expected and {len(outputs)} came."
            )
        return outputs
