"""Criteria of the information matrix M = Σ f f', averaged over values of the parameters.

Arrays have one leading entry per parameter set. Features f are in a basis in which a typical
design has M of order n I, so that one small ridge suits every model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skdoe.optimal.objective import MINIMAX_POWERS, Design, Objective, Pool, soft_maximum
from skdoe.utils.typing import Array, Rows

_RIDGE = 1e-10


@dataclass(frozen=True, eq=False)
class Information(Objective):
    """A function of K' M⁻¹ K, the covariance of the combinations K of the parameters.

    Attributes
    ----------
    kind : {"determinant", "trace", "maximum", "error"}
        Its log determinant, its trace, its largest diagonal entry, or its trace plus the
        squared bias that ``misfit`` causes.
    features : callable
        Maps rows to (n_sets, n, r).
    weights : ndarray of shape (n_sets,)
    base : ndarray of shape (n_sets, r, r)
        The information of the existing runs.
    targets : ndarray of shape (n_sets, r, s), or None
        K; None stands for all the parameters.
    misfit : callable or None
        Maps rows and features to what the model cannot fit, in noise units, (n_sets, n, t).
    base_misfit : ndarray of shape (n_sets, r, t), or None
        Σ f · misfit over the existing runs.
    least_error : float
        The mean squared misfit over the region.
    guard : float
        A share of the D criterion that is added, which keeps M away from singular.
    """

    kind: str
    features: Callable[[Rows], Array]
    weights: Array
    base: Array
    targets: Array | None = None
    misfit: Callable[[Rows, Array], Array] | None = None
    base_misfit: Array | None = None
    least_error: float = 0.0
    guard: float = 0.0

    def __post_init__(self) -> None:
        n_sets, r, _ = self.base.shape
        width = r if self.targets is None else r + self.targets.shape[2]
        object.__setattr__(self, "cost", n_sets * (20 + r) * width)
        if self.kind in ("maximum", "error"):
            plain = replace(self, kind="determinant", targets=None, misfit=None)
            object.__setattr__(self, "guides", (plain, replace(self, kind="trace", misfit=None)))
        if self.kind == "maximum":
            object.__setattr__(self, "powers", MINIMAX_POWERS)

    def pool(self, rows: Rows) -> "InformationPool":
        features = self.features(rows)
        misfit = None if self.misfit is None else self.misfit(rows, features)
        return InformationPool(self, features, misfit)

    def loss_per_run(self, rows: Rows, weights: Array | None) -> float:
        """Return the loss of one run shared among ``rows``; infinite if they cannot serve."""
        shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights
        features, losses = self.features(rows), []
        for scale in (1.0, 1e3):
            pool = InformationPool(replace(self, base=scale * self.base), features)
            losses.append(
                pool.design(np.arange(len(rows)), shares=scale * shares).loss + np.log(scale)
            )
        return float(losses[1]) if losses[1] - losses[0] < 2 / features.shape[2] else np.inf


class InformationPool(Pool):
    """Features, of shape (n_sets, size, r)."""

    def __init__(self, objective: Information, features: Array, misfit: Array | None = None):
        self.objective, self.features, self.misfit = objective, features, misfit
        self.size = features.shape[1]

    def design(
        self, chosen: Array, power: float = np.inf, shares: Array | None = None
    ) -> "InformationDesign":
        """``shares`` are how many runs each chosen row gets, which need not be whole."""
        return InformationDesign(self, chosen, power, shares)

    def greedy(self, n: int, distinct: bool, rng: np.random.Generator) -> Array:
        k = rng.choice(len(self.features), p=self.objective.weights)
        base = self.objective.base[k]
        covariance = np.linalg.inv(base + 1e-4 * np.eye(len(base)))
        # From nearly greedy to nearly random, so that restarts reach other basins.
        priority = np.exp(rng.uniform(0.5, 6) * rng.random(self.size))
        return pick_uncertain(self.features[k], covariance, priority, n, distinct)


def pick_uncertain(
    features: Array, covariance: Array, priority: Array, n: int, distinct: bool
) -> Array:
    """Pick ``n`` rows in turn by priority times variance, with a rank-one update after each."""
    covariance, priority = covariance.copy(), priority.copy()
    variance = np.einsum("nr,nr->n", features @ covariance, features)
    chosen, is_spent = np.empty(n, dtype=np.intp), np.zeros(len(features), dtype=bool)
    for step in range(n):
        chosen[step] = j = np.where(is_spent, -np.inf, priority * variance).argmax()
        is_spent[j] = distinct
        gain = covariance @ features[j]
        gain /= np.sqrt(1 + max(gain @ features[j], 0))
        covariance -= np.outer(gain, gain)
        variance -= (features @ gain) ** 2
    return chosen


class InformationDesign(Design):
    """With M = L L', it works on w = L⁻¹ f, and on v, the part of w that the criterion sees."""

    def __init__(
        self, pool: InformationPool, chosen: Array, power: float, shares: Array | None
    ) -> None:
        self.pool, self.chosen, self.power = pool, chosen, power
        self.objective = objective = pool.objective
        runs = pool.features[:, chosen]
        weighted = runs if shares is None else runs * shares[:, None]
        matrix = objective.base + runs.mT @ weighted
        r, weights = matrix.shape[1], objective.weights
        ridge = _RIDGE + 1e-14 * r * matrix.max(axis=(1, 2), keepdims=True)
        factor = np.linalg.cholesky(matrix + ridge * np.eye(r))
        #: Maps a row f' to w'.
        self.whiten = np.linalg.inv(factor).mT
        #: Maps w' to v'; None if v is w.
        self.project: Array | None = None
        self.unit, self.loss = float(r), -2 * float(weights @ _log_diagonal(factor)) / r
        self._guard_loss = objective.guard * self.loss
        if objective.targets is not None:
            self.loss = self._guard_loss + self._focus(runs)

    def _focus(self, runs: Array) -> float:
        """Set ``project`` and ``unit``, the divisor of the sensitivity, and return the loss."""
        objective, weights, pool = self.objective, self.objective.weights, self.pool
        assert objective.targets is not None
        self.project = self.whiten.mT @ objective.targets
        if objective.kind == "determinant":
            self.project, triangle = np.linalg.qr(self.project)
            self.unit = float(triangle.shape[1])
            return 2 * float(weights @ _log_diagonal(triangle)) / self.unit
        self.variances = (self.project**2).sum(axis=1)[..., None]
        if objective.kind == "maximum":
            self.unit = float(weights @ soft_maximum(self.variances, self.power)[:, 0])
        else:
            self.unit = float(weights @ self.variances.sum(axis=(1, 2)))
        if pool.misfit is not None:
            #: The misfit that the fit absorbs, by w; and the bias that this causes, by v.
            self.absorbed = self.whiten.mT @ (
                objective.base_misfit + runs.mT @ pool.misfit[:, self.chosen]
            )
            self.bias = self.project.mT @ self.absorbed
            self.unit += objective.least_error + weights @ (self.bias**2).sum(axis=1).mean(axis=1)
        return float(np.log(self.unit))

    def loadings(self, rows: Array | slice) -> tuple[Array, Array]:
        """Return w and v at rows of the pool."""
        w = self.pool.features[:, rows] @ self.whiten
        return w, w if self.project is None else w @ self.project

    @cached_property
    def _seen(self) -> Array:
        if self.project is None or self.objective.kind == "maximum":
            return self.whiten
        return self.whiten @ self.project

    def sensitivity(self, features: Array) -> Array:
        """Return the rate at which the loss falls as runs are added at these features."""
        v = features @ self._seen
        return self.objective.weights @ _dot(v, v) / self.unit

    def promise(self) -> Array:
        return self.sensitivity(self.pool.features)

    def tangent(self) -> Design:
        """A power mean of variances v moves as their sum with weights (v / mean)^(power - 1)."""
        if self.objective.kind != "maximum":
            return self
        ratios = self.variances / soft_maximum(self.variances, self.power)[:, None]
        weights = (
            np.maximum(ratios, np.exp(-100 / self.power)) ** (self.power - 1) / ratios.shape[1]
        )
        assert self.objective.targets is not None
        targets = np.asarray(
            np.linalg.qr(np.sqrt(weights) * self.objective.targets.mT, mode="r")
        ).mT
        trace = replace(self.objective, kind="trace", targets=targets)
        return InformationPool(trace, self.pool.features).design(self.chosen)

    def swapped(self, runs: Array, rows: Array) -> Array:
        """Fedorov's (1972) rank-two formulas, for run i out and row j in."""
        weights, kind = self.objective.weights, self.objective.kind
        (wi, vi), (wj, vj) = self.loadings(self.chosen[runs]), self.loadings(rows)
        di, dj, dij = _dot(wi, wi), _dot(wj, wj), _dot(wi, wj)
        ratio = _determinant_ratio(di, dj, dij)
        if self.project is None:
            return self.loss - weights @ np.log(ratio) / self.unit
        guard = -self.objective.guard * (weights @ np.log(ratio)) / wi.shape[2]
        if kind == "maximum":
            vi, vj, scale = vi.mT, vj.mT, 1 / ratio[:, None]
            ci, cj, cij = (1 + dj[:, None]) * scale, (1 - di[:, None]) * scale, dij[:, None] * scale
            variances = self.variances + vi * (ci * vi - 2 * cij * vj) - cj * vj**2
            losses = np.log(weights @ soft_maximum(variances, self.power))
            return np.where((ratio > 1e-9).all(axis=0), losses, np.inf)
        ai, aj, aij = _dot(vi, vi), _dot(vj, vj), _dot(vi, vj)
        if kind == "determinant":  # det K'M⁻¹K ∝ det(M of the other parameters) / det M
            others = _determinant_ratio(di - ai, dj - aj, dij - aij)
            return self.loss + guard + weights @ np.log(others / ratio) / self.unit
        change = ((1 + dj) * ai - 2 * dij * aij - (1 - di) * aj) / ratio
        if (misfit := self.pool.misfit) is not None:
            ei = misfit[:, self.chosen[runs]] - wi @ self.absorbed
            ej = misfit[:, rows] - wj @ self.absorbed
            di, dj, dij, ai, aj, aij, ratio = (
                x[..., None] for x in (di, dj, dij, ai, aj, aij, ratio)
            )
            ci, cj = (dij * ej - (1 + dj) * ei) / ratio, ((1 - di) * ej + dij * ei) / ratio
            linear = ci * (vi @ self.bias) + cj * (vj @ self.bias)
            change += (2 * linear + ci**2 * ai + 2 * ci * cj * aij + cj**2 * aj).mean(axis=2)
        total = self.unit + weights @ change
        # Rounding can make a singular design look better than any.
        return (
            np.where(total > 0, np.log(np.abs(total) + 1e-300), np.inf) + self._guard_loss + guard
        )


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...r,...r->...", a, b)


def _determinant_ratio(di: Array, dj: Array, dij: Array) -> Array:
    return np.maximum((1 + dj) * (1 - di) + dij**2, 1e-14)


def _log_diagonal(matrices: Array) -> Array:
    return np.log(np.abs(np.diagonal(matrices, axis1=1, axis2=2))).sum(axis=1)
