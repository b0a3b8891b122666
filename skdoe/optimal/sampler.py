"""Exact optimal designs."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from skdoe.optimal.certificate import Certificate
from skdoe.optimal.exchange import search_pool
from skdoe.optimal.goal import Goal
from skdoe.optimal.information import Information
from skdoe.optimal.models import is_parametric
from skdoe.optimal.objective import Objective
from skdoe.optimal.peaks import is_minimax, search_with_peaks
from skdoe.optimal.problem import DesignProblem
from skdoe.optimal.refine import Refiner
from skdoe.optimal.weights import read_region
from skdoe.sampling.base import Sampler
from skdoe.sampling.farthest import farthest_points
from skdoe.space import Space, SpaceLike
from skdoe.utils.checks import check_positive
from skdoe.utils.random import as_generator
from skdoe.utils.rows import take
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows, Seed

_MAX_RUNS = 5000
_MAX_KRIGING_RUNS = 500


class OptimalSampler(Sampler):
    """The ``n`` runs that make a model's parameters or predictions most precise.

    Runs may be replicates, except in ``select``. They are found by exchange among candidates,
    then moved freely within the space.

    Parameters
    ----------
    model : estimator
        A parametric model, fitted or at its ``params``, or a kriging model; also in a Pipeline.
    n_points : int, optional
    criterion : str, default="D"
        What to minimise, with C the covariance of the parameters:

        - ``"D"``, ``"Ds"``: det C, for all the parameters or for ``subset``;
        - ``"A"``, ``"c"``: the sum of their variances, or the variance of ``c @ params``;
        - ``"I"`` (or ``"Q"``, ``"V"``), ``"G"``: the mean or the largest prediction variance;
        - ``"location"``: the volume of the confidence region of the best setting;
        - ``"loss"``: the response that is lost by running at the estimated best setting;
        - ``"mse"``: squared bias plus variance of the prediction, if ``truth`` holds.

        For kriging, ``"I"`` is the least IMSE, ``"G"`` the least maximum MSE, and ``"D"`` the
        greatest entropy.
    space : Space, dict or list of (low, high), optional
    prior : dict, DataFrame or array-like of shape (n_sets, p), optional
        Values of the parameters over which the criterion is averaged; for D, its logarithm.
        A dict gives some parameters a SciPy law, a ``(low, high)`` pair or a list of values.
    prior_weights : array-like of shape (n_sets,), optional
    subset : list, optional
        The parameters of interest for ``"Ds"`` or ``"A"``, by name or position.
    c : dict or array-like of shape (p,) or (s, p), optional
    maximize : bool, default=True
        Which optimum ``"location"`` and ``"loss"`` are about.
    truth : callable or list of callable, optional
        For ``"mse"``: responses, as functions of rows, that the model may fail to capture.
    noise_std : float, optional
        For ``"mse"``.
    candidates : DataFrame or array-like, optional
        The only settings that ``sample`` may use, each any number of times.
    effort : float, default=1.0
        Scales the length of the search.
    random_state : int, RandomState, Generator or None

    Attributes
    ----------
    efficiency_bound_ : float
        For the last design that was made: its efficiency is at least this, against any design
        of as many runs. Worked out when first read; NaN for kriging and for ``"mse"``.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import NonlinearRegressor, OptimalSampler
    >>> model = NonlinearRegressor(lambda X, a, k: a * np.exp(-k * X[:, 0]), [1, 0.4])
    >>> sampler = OptimalSampler(model, space={"t": (0, 10)}, random_state=0)
    >>> sampler.sample(4)["t"].round(2).tolist()
    [0.0, 0.0, 2.5, 2.5]
    >>> round(sampler.efficiency_bound_, 3)
    1.0
    """

    replicates: ClassVar[bool] = True
    #: The existing runs as they were given: a unit point cannot lie beyond a range or off a step.
    _existing: Rows | None = None

    def __init__(
        self,
        model: Any,
        n_points: int | None = None,
        *,
        criterion: str = "D",
        space: SpaceLike | None = None,
        prior: Any = None,
        prior_weights: Any = None,
        subset: Sequence[Any] | None = None,
        c: Any = None,
        maximize: bool = True,
        truth: Any = None,
        noise_std: float | None = None,
        candidates: Rows | None = None,
        effort: float = 1.0,
        random_state: Seed = None,
    ) -> None:
        super().__init__(n_points, space=space, random_state=random_state)
        self.model = model
        self.criterion = criterion
        self.prior = prior
        self.prior_weights = prior_weights
        self.subset = subset
        self.c = c
        self.maximize = maximize
        self.truth = truth
        self.noise_std = noise_std
        self.candidates = candidates
        self.effort = effort

    def __sklearn_clone__(self) -> "OptimalSampler":
        # The model is this sampler's prior knowledge, which a plain clone would strip of its fit.
        return type(self)(**copy.deepcopy(self.get_params(deep=False)))

    @property
    def efficiency_bound_(self) -> float:
        if not hasattr(self, "_certificate"):
            raise AttributeError("efficiency_bound_ exists once a design has been made.")
        return self._certificate.bound

    def sample(self, n: int | None = None, *, existing: Rows | None = None) -> Rows:
        """Return the best ``n`` runs to add to ``existing``, of shape (n, n_factors).

        Existing runs count wherever they were made, also outside the space.
        """
        if self.candidates is None:
            return self._given(existing, Sampler.sample, n)
        space, pool = read_region(self.space, self.candidates)
        n, rng = self._size(n, space, None), as_generator(self.random_state)
        chosen = self._from_pool(space, pool, n, existing, False, rng)
        return space.conform(take(pool, chosen))

    def select(self, X: Rows, n: int | None = None, *, existing: Rows | None = None) -> Array:
        """Return the positions of the best ``n`` distinct rows of a pool."""
        return self._given(existing, Sampler.select, X, n)

    def _given(self, existing: Rows | None, method: Any, *arguments: Any) -> Any:
        """Call a method of the base class on a copy that knows the existing rows."""
        worker = copy.copy(self)
        worker._existing = existing
        result = method(worker, *arguments, existing=existing)
        if hasattr(worker, "_certificate"):
            self._certificate: Certificate = worker._certificate
        return result

    def _default_size(self, space: Space, n_rows: int | None, existing: Array) -> int | None:
        if n_rows == 1 and self.space is None:
            raise ValueError("X has 1 sample, which spans no region to design in; give space.")
        return n_rows

    def _check_parameters(self) -> None:
        check_positive("effort", self.effort)
        self._goal()

    def _goal(self) -> Goal:
        return Goal(**{option.name: getattr(self, option.name) for option in fields(Goal)})

    def _problem(
        self,
        space: Space,
        pool: Rows | None,
        n: int,
        existing: Rows | None,
        rng: np.random.Generator,
    ) -> DesignProblem:
        if n > (limit := _MAX_RUNS if is_parametric(self.model) else _MAX_KRIGING_RUNS):
            raise ValueError(
                f"An exact design for this model has at most {limit:,} runs; got {n:,}. Use "
                "optimal_weights for a parametric model, or MaximinSampler."
            )
        if existing is not None and len(existing):
            existing = space.conform(existing)
        problem = DesignProblem(
            self.model, self._goal(), space, rng, pool=pool, existing=existing, n_runs=n
        )
        if n < problem.n_missing:
            raise ValueError(
                f"It takes at least {problem.n_missing} new runs to identify the parameters; "
                f"got {n}. Ask for more, or use a smaller model."
            )
        return problem

    def _design(self, space: Space, n: int, existing: Array, rng: np.random.Generator) -> Array:
        if self.candidates is not None:
            pool = read_region(space, self.candidates)[1]
            return space.to_unit(take(pool, self._from_pool(space, pool, n, None, False, rng)))
        with blas_threads_for(n):
            problem = self._problem(space, None, n, self._existing, rng)
            points, effort = problem.candidates.points, self.effort
            if not (isinstance(problem.objective, Information) or problem.candidates.is_whole):
                effort /= 4  # the candidates are coarse, so refinement does most of the work
            rows, embedded = space.from_unit(points), space.embed(points)

            def search(objective: Objective) -> Array:
                start = points[search_pool(objective, rows, embedded, n, False, effort, rng)]
                return Refiner(objective, problem.candidates, self.effort, rng)(start)

            U = self._solve(problem, search, space.from_unit)
        return U[np.lexsort(np.hstack([U.round(4), U]).T[::-1])]

    def _solve(
        self,
        problem: DesignProblem,
        search: Callable[[Objective], Array],
        rows_of: Callable[[Array], Rows],
    ) -> Array:
        """Search; and again with a share of D, while the result would not identify the model."""
        objective = problem.objective
        found = (
            search_with_peaks(problem, search, rows_of)
            if is_minimax(objective)
            else search(objective)
        )
        for guard in (0.05, 0.3):
            if isinstance(objective, Information) and problem.leaves_model_open(rows_of(found)):
                found = search(replace(objective, guard=guard))
        self._certificate = Certificate(problem, rows_of(found))
        return found

    def _choose(
        self, space: Space, pool: Array, n: int, existing: Array, rng: np.random.Generator
    ) -> Array:
        return self._from_pool(space, space.from_unit(pool), n, self._existing, True, rng)

    def _from_pool(
        self,
        space: Space,
        pool: Rows,
        n: int,
        existing: Rows | None,
        distinct: bool,
        rng: np.random.Generator,
    ) -> Array:
        with blas_threads_for(n):
            problem = self._problem(space, pool, n, existing, rng)
            points, listed = space.embed(space.to_unit(pool)), np.arange(len(pool))
            if not isinstance(problem.objective, Information) and len(pool) > 4096:
                # Covariances with a large pool would not fit; rows near each other are alike.
                spread = farthest_points(points, 1024, points[:0])
                listed = np.union1d(spread, rng.choice(len(pool), 3072, replace=False))
            rows = pool if len(listed) == len(pool) else take(pool, listed)

            def search(objective: Objective) -> Array:
                return search_pool(objective, rows, points[listed], n, distinct, self.effort, rng)

            found = self._solve(problem, search, partial(take, rows))
        return np.sort(listed[found])
