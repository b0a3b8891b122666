"""Linear constraints, and the polytope that they cut from the factors' ranges."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import Bounds, LinearConstraint, milp

from skdoe.space.factors import SEARCH_TAIL, Categorical, Factor
from skdoe.utils.checks import by_name
from skdoe.utils.typing import Array


@dataclass(frozen=True)
class Constraint:
    """Require ``low <= sum(coefficient * factor) <= high``, in the factors' own units.

    Parameters
    ----------
    coefficients : dict or sequence of float, optional
        By factor name, or one per factor. By default 1 for every numeric factor, so that
        ``Constraint(low=1, high=1)`` makes a mixture.
    low, high : float, optional

    Examples
    --------
    >>> from skdoe import Constraint, Space
    >>> Space([(0, 1), (0, 1)], [Constraint(high=1)]).contains([[0.2, 0.3], [0.8, 0.3]])
    array([ True, False])
    """

    coefficients: Mapping[Any, float] | Sequence[float] | None = None
    _: KW_ONLY
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        if not self.low <= self.high or (math.isinf(self.low) and math.isinf(self.high)):
            raise ValueError(f"{self} needs a finite low or high, and low <= high.")

    def row(self, labels: Sequence[Any], factors: Sequence[Factor]) -> Array:
        """Return one coefficient per factor."""
        numeric = np.array([not isinstance(factor, Categorical) for factor in factors])
        given = numeric if self.coefficients is None else self.coefficients
        row = np.asarray(by_name(given, labels, repr(self), default=0), dtype=np.float64)
        if row.shape != numeric.shape or not np.isfinite(row).all() or not row.any():
            raise ValueError(f"{self} needs {len(labels)} finite coefficients, not all zero.")
        if row[~numeric].any():
            raise ValueError(f"{self} weighs a categorical factor; use a callable constraint.")
        return row


class Polytope:
    """The values that meet the ranges and the linear constraints: ``low <= A x <= high``."""

    def __init__(
        self, constraints: Sequence[Constraint], labels: Sequence[Any], factors: Sequence[Factor]
    ) -> None:
        self.constraints = constraints
        self.A = np.array([constraint.row(labels, factors) for constraint in constraints])
        self.low = np.array([constraint.low for constraint in constraints], dtype=float)
        self.high = np.array([constraint.high for constraint in constraints], dtype=float)
        self.steps = np.array([factor.step or 0.0 for factor in factors])
        self.ranges = np.array([[factor.low, factor.high] for factor in factors])
        tails = np.array(
            [factor.quantile(np.array([SEARCH_TAIL, 1 - SEARCH_TAIL])) for factor in factors]
        )
        self.finite_ranges = np.where(np.isinf(self.ranges), tails, self.ranges)
        self.spans = np.ptp(self.finite_ranges, axis=1)
        self.is_equality = self.low == self.high
        #: Factors that cannot move alone.
        self.tied = self.A[self.is_equality].any(axis=0)
        self.centre = self._find_centre()

    def holds(self, values: Array) -> Array:
        """Return which rows meet the constraints, up to rounding."""
        sums, slack = values @ self.A.T, 1e-11 * (np.abs(values) + self.spans) @ np.abs(self.A.T)
        return ((sums >= self.low - slack) & (sums <= self.high + slack)).all(axis=1)

    def chord(self, values: Array, direction: Array) -> tuple[Array, Array]:
        """Return the range of t over which ``values + t * direction`` stays inside.

        ``direction`` is one for all rows, or one per row. Where it moves a discrete factor,
        only whole t are meant.
        """
        moved = np.atleast_2d(direction).any(axis=0)
        rates = direction @ self.A.T
        rates = np.where(np.abs(rates) > 1e-10 * np.abs(direction) @ np.abs(self.A.T), rates, 0)
        rates = np.concatenate([rates, direction[..., moved]], axis=-1)
        levels = np.hstack([values @ self.A.T, values[:, moved]])
        low = np.concatenate([self.low, self.ranges[moved, 0]])
        high = np.concatenate([self.high, self.ranges[moved, 1]])
        with np.errstate(divide="ignore", invalid="ignore"):
            first = np.where(rates == 0, -np.inf, (np.where(rates > 0, low, high) - levels) / rates)
            last = np.where(rates == 0, np.inf, (np.where(rates > 0, high, low) - levels) / rates)
        first, last = np.minimum(first.max(axis=1), 0), np.maximum(last.min(axis=1), 0)
        whole = self.is_discrete(direction)
        return (
            np.where(whole, np.ceil(first - 1e-9), first),
            np.where(whole, np.floor(last + 1e-9), last),
        )

    def is_discrete(self, direction: Array) -> Array:
        """Return whether a direction moves a discrete factor."""
        return (direction * self.steps).any(axis=-1)

    @cached_property
    def directions(self) -> Array:
        """Sparse moves that keep every equality, of which some slide along the other faces.

        Moving one factor at a time would crawl along a thin slab.
        """
        rng = np.random.default_rng(0)
        scaled = self.A * self.spans
        scaled /= np.maximum(np.abs(scaled).max(axis=1, keepdims=True), 1e-300)
        movable = np.flatnonzero(self.spans > 0)
        found = []
        for _ in range(40 * len(movable)):
            kept = scaled[self.is_equality | (rng.random(len(scaled)) < rng.random())]
            order = rng.permutation(movable)
            for size in range(1, len(order) + 1):
                if (basis := null_space(kept[:, order[:size]])).size:
                    direction = np.zeros(len(self.spans))
                    direction[order[:size]] = np.where(np.abs(basis[:, 0]) > 1e-12, basis[:, 0], 0)
                    found.append(self._on_lattice(direction * self.spans))
                    break
        return np.array(found).reshape(-1, len(self.spans))

    def _on_lattice(self, direction: Array) -> Array:
        """Scale a direction so that it moves each discrete factor by whole steps."""
        moved = (direction != 0) & (self.steps > 0)
        if not moved.any():
            return direction
        counts = np.abs(direction[moved] / self.steps[moved])
        multiples = np.arange(1, 101)[:, None] * counts / counts.min()
        fits = np.abs(multiples - np.rint(multiples)).max(axis=1) < 1e-9
        return direction * (1 + fits.argmax()) / counts.min() * fits.any()

    def _find_centre(self) -> Array:
        """Return the point with the widest margin to every face, or raise if there is none."""
        origin, discrete = self.finite_ranges[:, 0], self.steps > 0
        unit = np.where(discrete, self.steps, self.spans)  # x = origin + unit * z
        norms = np.maximum(np.linalg.norm(self.A * self.spans, axis=1), 1e-300)
        faces = np.vstack([self.A * unit / norms[:, None], np.eye(len(unit))])
        margin = np.concatenate([~self.is_equality, ~discrete])
        low, high = (
            np.concatenate([(limit - self.A @ origin) / norms, (ends - origin) / unit])
            for limit, ends in zip((self.low, self.high), self.finite_ranges.T, strict=True)
        )
        result = milp(
            np.append(np.zeros(len(unit)), -1),
            constraints=[
                LinearConstraint(np.column_stack([faces, -1.0 * margin]), lb=low),
                LinearConstraint(np.column_stack([faces, 1.0 * margin]), ub=high),
            ],
            integrality=np.append(discrete, False),
            bounds=Bounds(0, np.append(np.full(len(unit), np.inf), 1)),
            options={"mip_rel_gap": 0.5},
        )
        if not result.success:
            raise ValueError(
                f"The space is empty: no point of the factors' ranges meets {self.constraints}. "
                "Loosen a constraint or widen a range."
                + f" The range of a law leaves out {SEARCH_TAIL} of each infinite tail."
                * bool(np.isinf(self.ranges).any())
            )
        return origin + unit * np.where(discrete, np.rint(result.x[:-1]), result.x[:-1])
