"""Improvement of a design anywhere in its space, beyond the points of a pool."""

import numpy as np
from scipy.optimize import Bounds, minimize

from skdoe.optimal.candidates import Candidates, to_boundary
from skdoe.optimal.exchange import sweep, tabu_search
from skdoe.optimal.information import Information, InformationPool
from skdoe.optimal.objective import Objective, Pool
from skdoe.optimal.tabu import suits_tabu
from skdoe.sampling.pools import occurrence
from skdoe.space.walk import draw, neighbours
from skdoe.utils.typing import Array


class Refiner:
    """Moves the runs of a design, given as unit points, while its loss falls."""

    def __init__(
        self, objective: Objective, candidates: Candidates, effort: float, rng: np.random.Generator
    ) -> None:
        self.objective, self.candidates, self.space = objective, candidates, candidates.space
        self.effort, self.rng = effort, rng

    def __call__(self, U: Array) -> Array:
        space, start = self.space, U
        if self.candidates.is_whole:
            return U
        for power in self.objective.powers:
            for _ in range(3):
                before = self._loss(U, power)
                if not self.candidates.covers_levels:
                    U = self._change_levels(U, power)
                if space.constraints or (space.is_discrete & ~space.is_categorical).any():
                    U = self._step_about(U, power)
                if not (space.constraints or space.is_discrete.all()):
                    U = self._follow_gradient(U, power)
                U = self._replicate(U, power)
                is_dear = len(U) * self.objective.cost > 2e5
                if is_dear or self.candidates.covers_levels or before - self._loss(U, power) < 1e-3:
                    break
        return U if self._loss(U) < self._loss(start) - 1e-10 else start

    def _pool(self, U: Array, trials: Array | None = None) -> Pool:
        """Return the pool of the runs and then of their trials, which have shape (n, t, d)."""
        points = U if trials is None else np.vstack([U, trials.reshape(-1, U.shape[1])])
        return self.objective.pool(self.space.from_unit(points))

    def _loss(self, U: Array, power: float = np.inf) -> float:
        return self._pool(U).design(np.arange(len(U)), power).loss

    def _sweep(self, U: Array, trials: Array, power: float) -> tuple[Array, Array, float]:
        """Offer each run its own trials; return the runs, which trial each took, and the loss."""
        n, t, d = trials.shape
        offers = n + np.arange(n * t).reshape(n, t)
        chosen, design = sweep(self._pool(U, trials), np.arange(n), offers.__getitem__, power)
        return np.vstack([U, trials.reshape(-1, d)])[chosen], chosen - n, design.loss

    def _n_trials(self, n: int) -> int:
        return int(np.clip(min(2e7 / self.objective.cost, 2**15 / n), 8, 256))

    def _n_sweeps(self, n: int, most: int) -> int:
        """A kriging design is factorised anew after each swap, so a large one gets few sweeps."""
        if isinstance(self.objective, Information):
            return most
        return int(np.clip(self.effort * 2e7 / (n * self.objective.cost), most // 10, most))

    def _change_levels(self, U: Array, power: float) -> Array:
        """Coordinate exchange (Meyer and Nachtsheim 1995); by tabu search where that serves."""
        n, loss = len(U), self._loss(U, power)
        for _ in range(self._n_sweeps(n, 20)):
            U, _, lower = self._sweep(
                U, self.candidates.moves(U, self._n_trials(n), self.rng), power
            )
            loss, gain = lower, loss - lower
            if gain < 1e-4:
                break
        is_grid = max(map(len, self.candidates.levels)) <= 9
        if not (is_grid and suits_tabu(self._pool(U))):
            return U
        stale = 0
        for _ in range(round(20 * self.effort)):
            points = np.vstack([U, *self.candidates.moves(U, self._n_trials(n), self.rng)])
            points = np.vstack([U, points[n:][occurrence(points)[n:] == 0]])
            pool = self._pool(points)
            assert isinstance(pool, InformationPool)
            chosen = tabu_search(pool, np.arange(n), False, 0.1, self.rng)
            U, stale = points[chosen], stale + 1 if (chosen == np.arange(n)).all() else 0
            if stale > 2 * self.effort:
                break
        return U

    def _step_about(self, U: Array, power: float) -> Array:
        """Try random feasible steps, whose length follows each run's success."""
        space, rng, (n, d) = self.space, self.rng, U.shape
        t, radius = min(8 + 6 * d, self._n_trials(n)), np.full(n, 0.05)
        inside = draw(space, 256, rng) if space.rules else U
        losses, n_sweeps = [self._loss(U, power)], self._n_sweeps(n, 60)
        while len(losses) < n_sweeps and (len(losses) < 6 or losses[-6] - losses[-1] > 1e-6):
            radii = np.minimum(np.repeat(radius, t) * 8 ** rng.uniform(-1, 1, n * t), 1)
            origins = np.repeat(U, t, axis=0)
            trials = neighbours(space, origins, radii, rng)
            if space.rules:
                trials[::2] = to_boundary(space, origins[::2], radii[::2], inside, rng)
            U, taken, loss = self._sweep(U, trials.reshape(n, t, d), power)
            radius = np.where(taken >= 0, np.sqrt(radius * radii[taken]), radius / 3).clip(1e-6)
            losses.append(loss)
            if space.is_discrete.all() and (taken < 0).all():
                break
        return U

    def _follow_gradient(self, U: Array, power: float) -> Array:
        """Move all runs at once by L-BFGS-B. A slope is the difference of two swaps."""
        n, free = len(U), np.flatnonzero(~self.space.is_discrete)
        low, high = self.space.unit_bounds[free].T
        # A run near an end of its range is there because things happen on that scale.
        margin = np.minimum(U[:, free] - low, high - U[:, free])
        scale = np.where(margin > 0, np.minimum(margin, 0.1), 0.1)
        shifts = np.zeros((n, 2 * len(free), U.shape[1]))
        shifts[:, np.arange(2 * len(free)), np.tile(free, 2)] = 3e-4 * np.hstack([scale, -scale])
        owners = np.repeat(np.arange(n), 2 * len(free))

        def place(z: Array) -> Array:
            moved = U.copy()
            moved[:, free] = np.clip(U[:, free] + scale * z.reshape(n, -1), low, high)
            return moved

        def loss(z: Array) -> tuple[float, Array]:
            moved = place(z)
            trials = np.clip(moved[:, None] + shifts, *self.space.unit_bounds.T)
            design = self._pool(moved, trials).design(np.arange(n), power)
            losses = design.tangent().swapped(owners, n + np.arange(len(owners))).reshape(n, 2, -1)
            widths = np.subtract(*np.split(trials, 2, axis=1)).sum(axis=2)
            with np.errstate(invalid="ignore"):
                slopes = (losses[:, 0] - losses[:, 1]) / widths * scale
            return n * design.loss, n * np.where(np.isfinite(slopes), slopes, 0).ravel()

        work = len(owners) * (self.objective.cost + 2e4)
        result = minimize(
            loss,
            # Replicates that should part, and symmetric saddles, have no slope of their own.
            0.02 * self.rng.standard_normal(scale.size) * (margin > 0).ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(*(((end - U[:, free]) / scale).ravel() for end in (low, high))),
            options={
                "maxfun": int(max(self.effort, 1) * np.clip(8e9 / work, 40, 200)),
                "maxls": 10,
                "ftol": 1e-11,
                "gtol": 1e-6,
            },
        )
        moved = place(result.x)
        moved[:, free] = np.where(moved[:, free] - low < 1e-15, low, moved[:, free])
        moved[:, free] = np.where(high - moved[:, free] < 1e-15, high, moved[:, free])
        return moved if self._loss(moved, power) < self._loss(U, power) - 1e-10 else U

    def _replicate(self, U: Array, power: float) -> Array:
        """Let runs join others, and make those that nearly coincide exact replicates."""
        pool, everyone = self._pool(U), np.arange(len(U))
        if not isinstance(pool, InformationPool):
            return U
        chosen, design = sweep(pool, everyone, lambda _: everyone, power)
        U = U[chosen]
        for tolerance in (1e-2, 1e-3, 1e-5):
            merged = U.copy()
            for point in U:
                margin = np.minimum(point, 1 - point).clip(1e-4, 0.1)
                merged[(np.abs(U - point) <= 10 * tolerance * margin).all(axis=1)] = point
            if self._loss(merged, power) < design.loss + 1e-6:
                return merged
        return U
