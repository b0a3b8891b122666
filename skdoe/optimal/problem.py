"""From a user's model, goal and region to the objective that a search minimises."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skdoe.optimal.candidates import Candidates, polynomial_degrees, reference_points
from skdoe.optimal.goal import Goal
from skdoe.optimal.information import Information
from skdoe.optimal.kriging import PosteriorObjective
from skdoe.optimal.linearization import Linearization, Spectrum
from skdoe.optimal.models import (
    current_posterior,
    features,
    is_fitted,
    is_parametric,
    linearizations,
)
from skdoe.optimal.objective import Objective
from skdoe.optimal.optimum import optimum_shift
from skdoe.optimal.slivers import is_rounding, scan, slopes_above
from skdoe.posterior.adapters import has_posterior
from skdoe.space import Space
from skdoe.utils.checks import check_positive, require_memory
from skdoe.utils.rows import call_on_rows, sample_of, take
from skdoe.utils.typing import Array, Rows


class DesignProblem:
    """A model and a goal on a space, or on ``pool``, given the ``existing`` rows.

    Attributes
    ----------
    objective : Objective
    candidates : Candidates
        Only without a pool.
    n_missing : int
        The least number of new runs that identifies the parameters.
    has_slivers : bool
        Whether a parametric model changes sharply in a narrow part of a range.
    """

    def __init__(
        self,
        model: Any,
        goal: Goal,
        space: Space,
        rng: np.random.Generator,
        *,
        pool: Rows | None = None,
        existing: Rows | None = None,
        n_runs: int = 1,
    ) -> None:
        self.goal, self.space, self.pool, self.rng, self.n_missing = goal, space, pool, rng, 0
        self.existing = existing if existing is not None and len(existing) else None
        self._needs_full_rank = False
        self.objective: Objective
        if is_parametric(model):
            self.objective = self._information(model)
        elif has_posterior(model):
            self.objective = self._posterior_objective(model, n_runs)
        else:
            raise TypeError(
                f"An optimal design needs a model with a Jacobian or a posterior; got {model!r}. "
                "Use NonlinearRegressor(func, params), ResponseSurface or KrigingRegressor."
            )

    def _reference(self, n: int) -> Rows:
        """Return about ``n`` rows over which predictions are averaged."""
        if self.pool is None:
            return self.space.from_unit(reference_points(self.space, n))
        if len(self.pool) <= 2 * n:
            return self.pool
        return take(self.pool, sample_of(len(self.pool), n))

    def _extremes(self, n: int) -> Rows:
        """Return about ``n`` rows over which a maximum is taken, the corners among them."""
        if self.pool is not None:
            return self._reference(n)
        points = Candidates(self.space, None, n, np.random.default_rng(0)).points
        return self.space.from_unit(points)

    def _posterior_objective(self, model: Any, n_runs: int) -> Objective:
        goal = self.goal
        if goal.criterion not in ("I", "G", "D") or goal.prior is not None:
            raise ValueError(
                "A model without a Jacobian takes criterion='I', 'G' or 'D', and no prior; "
                f"got criterion={goal.criterion!r}."
            )
        # With few reference rows per run, a design would learn where they lie.
        per_run = 32 if goal.criterion == "I" else 12
        size = int(2 ** np.ceil(np.log2(np.clip(per_run * n_runs, 1024, 4096))))
        reference = self._extremes(size) if goal.criterion == "G" else self._reference(size)
        posterior = current_posterior(model, self.space, reference)
        # A close fit's covariances are tiny differences, whose errors exact runs would amplify.
        least_noise = 1e-3 * posterior.variance(reference).mean() if is_fitted(model) else 0.0
        if self.existing is not None:
            posterior = posterior.condition(self.existing, max(posterior.noise, least_noise))
        if self.pool is None:
            self.candidates = Candidates(self.space, None, max(1024, 4 * n_runs), self.rng)
        return PosteriorObjective(posterior, goal.criterion, reference, least_noise)

    def _information(self, model: Any) -> Information:
        goal, typical = self.goal, self._reference(256)
        sample = typical if self.pool is not None else self._joined(typical, self._extremes(128))
        tangents, weights = linearizations(model, goal, sample, few=True)
        steep, floors = self._scan(tangents, typical)
        self.has_slivers = bool(len(steep) or floors.any())
        if self.has_slivers:  # derivatives need steps that suit what counts
            sample = self._joined(sample, self.space.from_unit(steep))
            sample = take(sample, np.flatnonzero(~is_rounding(self.space, floors, sample)))
        if self.has_slivers or goal.prior is not None:
            tangents, weights = linearizations(model, goal, sample)
        if floors.any():
            above = partial(slopes_above, self.space, floors)
            tangents = [replace(t, jacobian=partial(above, t.jacobian)) for t in tangents]
        n_floats = (
            len(tangents)
            * len(tangents[0].names)
            * (2**13 if self.pool is None else len(self.pool))
        )
        require_memory(6 * n_floats, "This design", "Use fewer candidates, terms or prior values.")
        rows = self._list_candidates(tangents, typical, steep) if self.pool is None else self.pool
        roots = self._whitening(tangents, rows)
        whitened = partial(features, tangents, roots)
        # A padded direction, where the rank differs between sets, is taken as known.
        base = np.eye(roots.shape[2]) * ~roots.any(axis=1, keepdims=True)
        if self.existing is not None:
            done = whitened(self.existing)
            base = base + done.mT @ done
        self.n_missing = int((np.linalg.eigvalsh(base) < 1e-11).sum(axis=1).max())
        objective = Information("determinant", whitened, weights, base)
        if goal.criterion == "D":
            return objective
        if goal.criterion == "G":
            return replace(objective, kind="maximum", targets=whitened(self._extremes(600)).mT)
        if goal.criterion in ("I", "mse"):
            reference = (
                self._reference(2**13 // (1 + 3 * (len(tangents) > 8)))
                if self.pool is None
                else rows
            )
            seen = whitened(reference)
            targets = np.asarray(np.linalg.qr(seen, mode="r")).mT / np.sqrt(len(reference))
            objective = replace(objective, kind="trace", targets=targets)
            if goal.criterion == "I":
                return objective
            return self._with_bias(objective, tangents, reference, seen)
        combinations = [self._combinations(tangent, typical) for tangent in tangents]
        if len({matrix.shape for matrix in combinations}) > 1:
            raise ValueError("For some values of prior the optimum is on a bound; narrow it.")
        self._needs_full_rank = not tangents[0].is_linear or goal.criterion in ("location", "loss")
        kind = "determinant" if goal.criterion in ("Ds", "location") else "trace"
        return replace(objective, kind=kind, targets=roots.mT @ np.array(combinations))

    def leaves_model_open(self, rows: Rows) -> bool:
        """Return whether a design serves its criterion, but not the fit that has to come first."""
        if not self._needs_full_rank:
            return False
        assert isinstance(self.objective, Information)
        runs = self.objective.features(rows)
        least = np.linalg.eigvalsh(self.objective.base + runs.mT @ runs)[:, 0]
        return bool(least.max() < 1e-3 * min(len(rows), 10))

    def _scan(self, tangents: list[Linearization], typical: Rows) -> tuple[Array, Array]:
        """Return what :func:`scan` finds for any of the tangents."""
        found = [(np.empty((0, len(self.space))), np.zeros(len(self.space)))]
        if self.pool is None and not tangents[0].is_linear:
            origin = self.space.to_unit(typical)[0]
            found += [scan(self.space, t.predict, origin) for t in tangents if t.predict]
        steep, floors = zip(*found, strict=True)
        return np.vstack(steep), np.max(floors, axis=0)

    def _list_candidates(self, tangents: list[Linearization], typical: Rows, steep: Array) -> Rows:
        """Set ``candidates``, and return a sample of rows that shows all that they can teach."""
        space, degrees = self.space, None
        # For these, a few levels per factor lead to the optimum; so they must in many factors.
        if self.goal.criterion in ("D", "Ds", "A", "I") or len(space) > 4:
            nominal = partial(features, tangents[:: max(len(tangents) // 3, 1)], None)
            degrees = polynomial_degrees(space, nominal, space.to_unit(typical))
        size = max(2048 if len(tangents) == 1 else 1024, 8 * len(tangents[0].names))
        self.candidates = Candidates(space, degrees, size, self.rng)
        if len(steep) and not self.candidates.is_whole:
            self.candidates.points = np.unique(np.vstack([self.candidates.points, steep]), axis=0)
        spread = self.rng.permutation(self.candidates.points)[: 2 * size]
        return self._joined(space.from_unit(spread), typical)

    def _joined(self, *parts: Rows) -> Rows:
        return self.space.decode(np.vstack([self.space.encode(part) for part in parts]))

    def _whitening(self, tangents: list[Linearization], rows: Rows) -> Array:
        """Return maps (n_sets, p, r) to a basis in which ``rows`` have unit information each."""
        rows = rows if self.existing is None else self._joined(rows, self.existing)
        polytope, roots = self.space.polytope, []
        # In a mixture, some terms of a polynomial are sums of the others.
        is_tied = polytope is not None and polytope.is_equality.any()
        for tangent in tangents:
            spectrum = Spectrum(features([tangent], None, rows)[0], tangent.errors)
            may_drop = tangent.is_redundant or (tangent.is_linear and is_tied)
            if not may_drop or self.goal.criterion in ("Ds", "A", "c") or spectrum.rank == 0:
                spectrum.require_identified(
                    tangent.names,
                    "anywhere in this " + ("space" if self.pool is None else "pool"),
                    "Remove or fix a parameter, or check the values in params.",
                )
            roots.append(spectrum.root() * np.sqrt(len(rows)))
        r = max(root.shape[1] for root in roots)
        return np.array([np.pad(root, [(0, 0), (0, r - root.shape[1])]) for root in roots])

    def _combinations(self, tangent: Linearization, typical: Rows) -> Array:
        """Return the combinations (p, s) of the working parameters that the goal is about."""
        goal, space = self.goal, self.space
        if goal.criterion in ("location", "loss"):
            starts = np.clip(space.to_unit(typical), *space.unit_bounds.T)
            return optimum_shift(tangent, space, starts, goal.maximize, goal.criterion == "loss")
        chosen = goal.combinations(tangent.names)
        return (chosen if tangent.to_params is None else chosen @ tangent.to_params).T

    def _with_bias(
        self, objective: Information, tangents: list[Linearization], reference: Rows, seen: Array
    ) -> Information:
        """Add the bias of Box and Draper (1959): the fit to ``truth`` is not its best fit."""
        truths = self.goal.truth if isinstance(self.goal.truth, list | tuple) else [self.goal.truth]
        if not truths or not all(map(callable, truths)):
            raise TypeError("truth must be a function of rows, or a list of them.")
        noise_std = check_positive("noise_std", self.goal.noise_std)
        best = np.linalg.pinv(seen) @ _misfit(truths, tangents, noise_std, None, reference, seen)
        misfit = partial(_misfit, truths, tangents, noise_std, best)
        least = float(objective.weights @ (misfit(reference, seen) ** 2).mean(axis=(1, 2)))
        base_misfit = np.zeros_like(best)
        if self.existing is not None:
            done = objective.features(self.existing)
            base_misfit = done.mT @ misfit(self.existing, done)
        return replace(
            objective, kind="error", misfit=misfit, base_misfit=base_misfit, least_error=least
        )


def _misfit(
    truths: Sequence[Callable[[Rows], Any]],
    tangents: list[Linearization],
    noise_std: float,
    best: Array | None,
    rows: Rows,
    seen: Array,
) -> Array:
    responses = np.column_stack([call_on_rows("truth", f, rows) for f in truths]).astype(np.float64)
    if responses.shape != (len(rows), len(truths)) or not np.isfinite(responses).all():
        raise ValueError("truth must return one finite response per row.")
    fitted = [np.zeros(len(rows)) if x.predict is None else x.predict(rows) for x in tangents]
    misfit = (responses - np.array(fitted)[..., None]) / noise_std
    return misfit if best is None else misfit - seen @ best
