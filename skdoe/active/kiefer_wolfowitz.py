"""Stochastic approximation of an optimum, from noisy finite differences."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult

from skdoe.active.oracle import call_once
from skdoe.active.runs import RunTable
from skdoe.space import Space, SpaceLike, as_space
from skdoe.utils.checks import by_name, check_count, direction
from skdoe.utils.typing import Array

_CONTRAST = 10.0  # the first second differences aim at this many standard deviations of the noise
_NARROWEST = 1e-5
_LUCK = 3  # more moves than this in one direction mean that the optimum is still far


def kiefer_wolfowitz(
    oracle: Callable[..., Any],
    x0: Any,
    *,
    space: SpaceLike | None = None,
    budget: int | None = None,
    maximize: bool = True,
    scale: Any = None,
) -> OptimizeResult:
    """Climb a noisy response from ``x0``, with no model (Kiefer and Wolfowitz 1952).

    Each step runs x and x ± c along every factor, and moves x by a gain times the slope.
    Gains and widths tune themselves to the curvature and the noise that the runs show.

    Parameters
    ----------
    oracle : callable
        Takes one point: keyword arguments if ``x0`` or ``space`` has names, else a 1-D array.
        The search backs away from a run that raises, or returns NaN or infinity.
    x0 : array-like, float, dict or Series
    space : Space, dict or list of pairs, optional
        Continuous ranges, which no run leaves.
    budget : int, optional
        The most runs to make; by default 250 (d + 1) for d factors.
    maximize : bool, default=True
    scale : float or array-like, optional
        With no space, the distance over which each factor matters. By default the size of its
        start, or 1 where that is 0.

    Returns
    -------
    OptimizeResult
        ``x``, the mean of the later iterates, and ``fun``, the mean response there; ``noise``,
        the estimated variance of a run; ``success``, False if x was still on its way; ``nit``,
        ``nfev``; the iterates ``path``, of shape (nit + 1, d); and the DataFrame ``runs``.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import kiefer_wolfowitz
    >>> rng = np.random.default_rng(0)
    >>> kiefer_wolfowitz(lambda x: rng.normal(-((x[0] - 2) ** 2), 0.1), [5.0]).x.round(1)
    array([2.])
    """
    if not callable(oracle):
        raise TypeError(f"oracle must be a function of one point; got {oracle!r}.")
    sign, bench = direction(maximize), _Bench(oracle, x0, space, scale)
    n_factors = len(bench.start)
    budget = 250 * (n_factors + 1) if budget is None else budget
    check_count("budget", budget, minimum=2 * n_factors + 2)
    climb = _Climb(lambda u: sign * bench.respond(u), bench.start, bench.low, bench.high)
    while len(bench.outcomes) + 2 * n_factors + 2 <= budget and not climb.has_stopped:
        if not climb.step():
            first = next(run for run in bench.outcomes if not math.isfinite(run.y))
            raise ValueError(f"The run at x0 failed: {first.traceback or first.y}")
    path = np.array(climb.path)
    later = path[-1:] if climb.noise == 0 else path[len(path) // 2 :]
    heights = climb.heights[-len(later) :]
    drift = np.abs(path[-1] - path[3 * len(path) // 4 - 1])
    success = climb.has_stopped or bool((drift <= np.maximum(climb.width, 1e-3)).all())
    x = bench.values(later.mean(axis=0, keepdims=True))[0]
    return OptimizeResult(
        x=x if bench.space.names is None else pd.Series(x, index=bench.space.names),
        fun=sign * float(np.mean(heights)),
        noise=climb.noise**2,
        success=success,
        message="x has settled." if success else "x was still moving: go on from it.",
        nit=len(path) - 1,
        nfev=len(bench.outcomes),
        path=bench.values(path),
        runs=bench.runs(),
    )


class _Bench:
    """The oracle in unit-free coordinates, and the record of its runs."""

    def __init__(self, oracle: Any, x0: Any, space: SpaceLike | None, scale: Any) -> None:
        self.oracle, self.is_bounded = oracle, space is not None
        self.points: list[Array] = []
        self.outcomes: list[Any] = []
        is_named = isinstance(x0, Mapping | pd.Series)
        row = pd.DataFrame([dict(x0)]) if is_named else np.atleast_2d(x0)
        if row.shape[0] != 1 or row.shape[1] == 0:
            raise ValueError(f"x0 must be one point; got shape {row.shape}.")
        if space is None:
            self.space = Space(dict.fromkeys(row, (0, 1)) if is_named else [(0, 1)] * row.shape[1])
            values = self.space.encode(row)[0]
            sizes = np.where(values == 0, 1, np.abs(values)) if scale is None else scale
            self.scale = np.asarray(by_name(sizes, self.space.names, "scale"), dtype=np.float64)
            is_positive = (np.isfinite(self.scale) & (self.scale > 0)).all()
            if self.scale.shape not in ((), values.shape) or not is_positive:
                raise ValueError(f"scale must be one positive number, or one per factor: {scale}.")
            self.start = values / self.scale
            self.low, self.high = np.full((len(values), 2), [-np.inf, np.inf]).T
            return
        self.space = as_space(space)
        if self.space.is_discrete.any() or self.space.constraints or scale is not None:
            raise ValueError(
                "space must have continuous factors and no constraints, and it sets the scale. "
                "For other spaces, use ActiveLearner(strategy='ei')."
            )
        if not self.space.contains(row)[0]:
            raise ValueError(f"x0 must lie in {self.space}; got {x0!r}.")
        self.low, self.high = self.space.unit_bounds.T
        self.start = np.clip(self.space.to_unit(row)[0], self.low, self.high)

    def values(self, U: Array) -> Array:
        return self.space.quantile(U) if self.is_bounded else U * self.scale

    def respond(self, u: Array) -> float:
        values, names = self.values(u[None])[0], self.space.names
        point = dict(zip(names, values.tolist(), strict=True)) if names else values.copy()
        outcome = call_once(self.oracle, point, len(self.points))
        self.points.append(values)
        self.outcomes.append(outcome)
        return outcome.y if math.isfinite(outcome.y) else math.nan

    def runs(self) -> pd.DataFrame:
        table = RunTable(self.space)
        table.add(np.array(self.points), 0)
        for outcome in self.outcomes:
            table.finish(*outcome[:3])
        return table.to_frame().drop(columns="batch")


class _Climb:
    """The recursion x += gain · slope / curvature, factor by factor."""

    def __init__(self, f: Callable[[Array], float], start: Array, low: Array, high: Array) -> None:
        self.f, self.low, self.high = f, low, high
        self.path, self.heights = [start], list[float]()
        self.width, self.reach = np.full((2, len(start)), 0.1)
        self.widest = np.where(np.isinf(high), 1.0, 0.25)
        self.turns, self.streak, self.last_move = np.zeros((3, len(start)))
        # Weighted sums of the second differences.
        self.bends, self.weights = np.zeros((2, len(start)))
        self.gaps: list[float] = []
        self.has_stopped = False

    @property
    def noise(self) -> float:
        """The standard deviation of a run, from the later pairs at one point."""
        recent = self.gaps[len(self.gaps) // 3 :]
        return math.hypot(*recent) / math.sqrt(2 * len(recent) or 1)

    def step(self) -> bool:
        """Make one move, and return False if there is no working point to make it from."""
        x, n = self.path[-1], len(self.path)
        centre = [self.f(x) for _ in range(1 + (n <= 4 or n % 4 == 0))]
        if np.isnan(centre).any():
            self.reach = np.minimum(self.reach, np.abs(self.last_move)) / 2 + _NARROWEST
            self.path[-1] = self.path[-2] if n > 1 else x
            return n > 1
        self.gaps += np.diff(centre).tolist()
        self.heights.append(height := float(np.mean(centre)))
        secant, bend, offset = self._differences(x, height)
        is_known = np.isfinite(secant)
        weight = np.where(is_known, self.width**4, 0)
        # Curvature changes along the way, so it is forgotten with time and with distance.
        memory = (self.noise > 0) * (1 - 3 / (n + 4)) / (1 + (self.last_move / self.width) ** 2)
        self.bends = memory * self.bends + weight * np.nan_to_num(bend)
        self.weights = memory * self.weights + weight
        curvature = self.bends / np.maximum(self.weights, 1e-300)
        doubt = self.noise * np.sqrt(6 / np.maximum(self.weights, 1e-300))
        slope = np.nan_to_num(secant + curvature * offset)
        # Where no curvature stands out from the noise, assume as much as one step could hide.
        z = np.divide(curvature, doubt, out=np.zeros(len(x)), where=doubt > 0)
        hidden = 2.5 * self.noise / self.width**2 * np.exp(-(np.minimum(np.abs(z), 99) ** 2) / 8)
        self._move(x, slope, np.hypot(curvature, hidden))
        # c ∝ n^(-1/6) balances the bias of a central difference against its noise.
        wanted = _CONTRAST * self.noise * n ** (-1 / 3)
        shown = np.hypot(curvature, doubt / 2) * self.width**2 + np.abs(slope) * self.width / 4
        change = np.sqrt(np.divide(wanted, shown, out=np.ones(len(x)), where=shown > 0))
        is_far = np.isinf(self.high) & (self.streak > _LUCK)  # the start understated the scale
        self.widest = np.maximum(self.widest, is_far * np.abs(x) / 2)
        self.width *= np.where(is_known, np.clip(change, 0.5, 1.5), 0.5)
        self.width = np.clip(self.width, _NARROWEST, self.widest)
        return True

    def _differences(self, x: Array, height: float) -> tuple[Array, Array, Array]:
        """Return slopes, downward curvatures, and how far from x each was measured."""
        c = self.width
        shift = (x - c < self.low).astype(int) - (x + c > self.high)  # both runs go to one side
        y = np.full((3, len(x)), height)
        for j, unit in enumerate(np.eye(len(x))):
            for k, n_widths in enumerate(shift[j] + np.array([-1, 0, 1])):
                if n_widths:
                    y[k, j] = self.f(np.clip(x + n_widths * c[j] * unit, self.low, self.high))
        bend = (2 * y[1] - y[0] - y[2]) / c**2
        return np.where(np.isnan(bend), np.nan, (y[2] - y[0]) / (2 * c)), bend, shift * c

    def _move(self, x: Array, slope: Array, curvature: Array) -> None:
        has_turned = slope * self.last_move < 0
        self.turns += has_turned  # Kesten's rule: the gain falls only when a factor turns back
        self.streak = np.where(slope * self.last_move > 0, self.streak + 1, 0)
        gain = 0.8 * (1 + self.turns / 2) ** -0.6 * 1.4 ** np.clip(self.streak - _LUCK, 0, 20)
        move = gain * slope / np.maximum(curvature, np.abs(slope) * 1e-12 + 1e-300)
        is_cut = np.abs(move) > self.reach
        following = np.clip(x + np.clip(move, -self.reach, self.reach), self.low, self.high)
        self.reach *= np.where(has_turned, 0.5, np.where(is_cut & (following != x), 1.5, 1))
        self.reach = np.maximum(self.reach, self.width / 2)
        self.last_move = following - x
        self.path.append(following)
        is_still = np.abs(self.last_move).max() < 1e-9 and self.width.max() <= _NARROWEST
        self.has_stopped = bool(is_still and self.noise == 0)
