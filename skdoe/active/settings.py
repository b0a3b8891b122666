"""A learner's parameters, and the campaign and planner that they describe."""

from functools import partial
from numbers import Integral
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from skdoe.acquisition.base import Strategy
from skdoe.acquisition.improvement import ExpectedImprovement
from skdoe.acquisition.registry import resolve_strategy
from skdoe.active.campaign import Campaign, Responder
from skdoe.active.journal.merge import Journal
from skdoe.active.models import Models
from skdoe.active.planner import Planner
from skdoe.active.stopping import stop_reason
from skdoe.posterior.adapters import unwrap
from skdoe.sampling.base import Sampler
from skdoe.sampling.maximin import MaximinSampler
from skdoe.space import Space, SpaceLike, as_space
from skdoe.surrogates.kriging.regressor import KrigingRegressor
from skdoe.utils.checks import check_count, check_positive
from skdoe.utils.progress import progress_bar
from skdoe.utils.random import as_generator, draw_seed, seeded
from skdoe.utils.typing import Rows, Seed


class LearnerSettings(BaseEstimator):
    """The parameters of ``ActiveLearner``, each checked when it is first needed."""

    def __init__(
        self,
        estimator: Any = None,
        strategy: str | Strategy = "auto",
        *,
        space: SpaceLike | None = None,
        initial: Any = None,
        n_initial: int | None = None,
        budget: int | None = None,
        batch_size: int = 1,
        target_q2: float | None = None,
        min_improvement: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.space = space
        self.initial = initial
        self.n_initial = n_initial
        self.budget = budget
        self.batch_size = batch_size
        self.target_q2 = target_q2
        self.min_improvement = min_improvement
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _models(self, seed: int) -> Models:
        estimator = KrigingRegressor() if self.estimator is None else self.estimator
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise TypeError(
                f"estimator must be a regressor, such as KrigingRegressor(); got {estimator!r}. "
                "Pass a strategy as strategy=, and a space as space=."
            )
        if hasattr(model := unwrap(estimator)[1], "_check_parameters"):
            model._check_parameters()  # now, and not after the initial runs are spent
        return Models(_with_dense_steps(seeded(estimator, seed)))

    def _prepared(self, campaign: Campaign | None, X: Rows | None) -> Campaign:
        """Return the campaign, new if there is none, in the user's space or the box of ``X``."""
        if self.space is not None:
            return self._in_space(campaign, as_space(self.space))
        if X is None:
            raise ValueError(
                "Give the learner a space, as in ActiveLearner(space=...), or pass candidates to "
                "choose from."
            )
        return self._in_space(campaign, campaign.box_around(X) if campaign else Space.from_data(X))

    def _in_space(self, campaign: Campaign | None, space: Space) -> Campaign:
        if campaign is None:
            rng, given = as_generator(self.random_state), self.random_state
            campaign = Campaign(
                space, int(given) if isinstance(given, Integral) else draw_seed(rng)
            )
            campaign.models = self._models(campaign.seed)
        campaign.move_to(space)
        campaign.is_pool = self.space is None
        return campaign

    def _take_seed(self, campaign: Campaign, journal: Journal) -> None:
        """Without the seed of the day before, the rest of an initial design would not fit it."""
        seed = None if isinstance(self.random_state, Integral) else journal.seed()
        if seed is not None and seed != campaign.seed:
            campaign.seed, campaign.models = seed, self._models(seed)

    def _budget(self, space: Space) -> int:
        if self.budget is not None:
            return check_count("budget", self.budget)
        return max(30, 10 * len(space), self.n_initial or 0)

    def _planner(
        self, campaign: Campaign, candidates: Rows | None, is_labelled: bool = False
    ) -> Planner:
        space, estimator = campaign.space, campaign.models.estimator
        strategy = resolve_strategy(self.strategy, estimator)
        check_count("batch_size", self.batch_size)
        initial = MaximinSampler() if self.initial is None else self.initial
        if not (isinstance(initial, Sampler)):
            raise TypeError(
                "initial must be a sampler, such as SobolSampler(); to start from runs of your "
                f"own, tell them. Got {initial!r}."
            )
        n_initial = initial.n_points if self.n_initial is None else self.n_initial
        if n_initial is None:
            n_initial = strategy.n_initial(estimator, space) or max(6, 2 * len(space) + 2)
            n_initial = initial.size_from(space, min(n_initial, self._budget(space)))
        elif self.budget is not None and check_count("n_initial", n_initial) > self._budget(space):
            raise ValueError(
                f"n_initial={n_initial} exceeds budget={self.budget}, which counts all runs."
            )
        domain = campaign.domain(candidates)
        return Planner(
            strategy, initial, check_count("n_initial", n_initial), domain, campaign.models,
            campaign.model_rows, campaign.seed, self.n_jobs, is_labelled,
        )  # fmt: skip

    def _advance(self, campaign: Campaign, planner: Planner, respond: Responder) -> None:
        if self.target_q2 is not None and check_positive("target_q2", self.target_q2) >= 1:
            raise ValueError(f"target_q2 must be below 1; got {self.target_q2}.")
        if self.min_improvement is not None:
            check_positive("min_improvement", self.min_improvement)
            if not isinstance(planner.strategy, ExpectedImprovement):
                raise ValueError("min_improvement needs strategy='ei' or an ExpectedImprovement.")
        should_stop = partial(stop_reason, planner, self.target_q2, self.min_improvement)
        budget = self._budget(campaign.space)
        with progress_bar(budget, "Runs", self.verbose) as progress:
            campaign.advance(planner, respond, budget, self.batch_size, should_stop, progress)
        if campaign.table.done.any():  # a fit that fails must do so now
            campaign.models.final(campaign.table, campaign.model_rows)


def _with_dense_steps(estimator: Any) -> Any:
    """Keep a Pipeline's encoders from turning sparse, if its model would refuse that.

    A ColumnTransformer decides by the rows that it meets, so it could turn in mid-campaign.
    """
    transformers, model = unwrap(estimator)
    if transformers and not get_tags(model).input_tags.sparse:
        dense = {"sparse_output": False, "sparse_threshold": 0}
        for step in transformers:
            options = {name: name.split("__")[-1] for name in step.get_params()}
            step.set_params(**{name: dense[key] for name, key in options.items() if key in dense})
    return estimator
