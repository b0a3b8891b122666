"""Which runs come next: a function of the learner's parameters and of its table of runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skdoe.acquisition.base import Context, Score, Strategy
from skdoe.acquisition.domains import SAME_RUN, Domain, LogScore, Pool, Spent, distances
from skdoe.acquisition.selector import Selector
from skdoe.active.failures import (
    avoiding_failures,
    penalties_as_failures,
    standing_in_for_dead_levels,
)
from skdoe.active.models import Models
from skdoe.active.rows import RowMaker
from skdoe.active.runs import UNASKED, RunTable
from skdoe.posterior.adapters import has_posterior, posterior_of, unwrap
from skdoe.posterior.base import Posterior
from skdoe.sampling.pools import occurrence
from skdoe.utils.random import seeded
from skdoe.utils.rows import stack
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows


class _FillGaps(Strategy):
    """Run as far as possible from all runs, while there is no model to ask."""

    uses_model: ClassVar[bool] = False

    def scorer(self, context: Context) -> Score:
        space = context.space
        taken = space.encode(stack([context.X, context.pending]))
        return lambda X: np.minimum(distances(space, space.encode(X), taken), 1e9)


@dataclass(frozen=True)
class Planner:
    """Proposes points, as *values* of the space. It changes no table."""

    strategy: Strategy
    initial: Any
    n_initial: int
    domain: Domain
    models: Models
    to_rows: RowMaker
    seed: int
    n_jobs: int | None
    #: Whether twins in a pool have labels of their own.
    is_labelled: bool = False

    def propose(self, table: RunTable, n: int) -> Array:
        """Return the ``n`` points that follow ``table``; fewer if the domain runs out."""
        with blas_threads_for(len(table)):
            batch = self._from_initial_design(table, n)
            if len(batch) == n:
                return batch
            table = table.first(len(table))
            table.add(batch, table.next_batch)
            try:
                return np.vstack([batch, self._selector(table).select(n - len(batch))])
            except Spent:
                if len(batch) == 0:
                    raise
                return batch

    def best_log_score(self, table: RunTable) -> float:
        """Return the strategy's highest log score after ``table``."""
        selector = self._selector(table)
        return selector.best_log_score() if selector.strategy is self.strategy else np.inf

    def log_score(self, table: RunTable) -> LogScore | None:
        """Return what the next run after ``table`` maximises, if a model decides it."""
        if len(table) < self.n_initial or not self.strategy.uses_model:
            return None
        selector = self._selector(table)
        if selector.strategy is not self.strategy:
            return None
        return selector.log_score()

    def _from_initial_design(self, table: RunTable, n: int) -> Array:
        """Return the next points of the design that adds to the runs told before any ask."""
        if len(table) >= self.n_initial:
            return table.values[:0]
        space, is_asked = table.space, table.batch != UNASKED
        told = table.values[: is_asked.argmax() if is_asked.any() else len(table)]
        sampler, end, wanted = seeded(self.initial, self.seed), self.n_initial, len(table) + n
        # With too little to fit on, a first request beyond n_initial is one larger design.
        if (
            not (is_asked.any() or self._can_fit(table))
            and sampler.size_from(space, wanted) == wanted
        ):
            end = max(end, wanted)
        sampler.set_params(space=space if sampler.space is None else sampler.space)
        existing = space.decode(told) if len(told) else None
        if isinstance(self.domain, Pool):
            free = self.domain.values[self.domain.free(told)]
            size = min(end - len(told), len(free))
            design = (
                free[sampler.select(space.decode(free), size, existing=existing)] if size else free
            )
        else:
            size = int(min(end - len(told), max(space.n_settings - len(told), 1)))
            design = space.encode(sampler.sample(size, existing=existing))
            if not (is_inside := space.within(design)).any():
                raise ValueError(f"The space of initial lies outside the learner's, {space}.")
            design = design[is_inside]
            if not sampler.replicates:  # constraints may leave fewer settings than were asked for
                design = design[occurrence(design, told) == 0]
        design = design[is_asked.sum() :][: min(n, end - len(table))]
        return design[distances(space, design, table.values, np.inf) > SAME_RUN]

    def _can_fit(self, table: RunTable) -> bool:
        return bool(table.done.sum() >= min(self.n_initial, max(2, self.n_initial / 2)))

    def _selector(self, table: RunTable) -> Selector:
        if hasattr(self.strategy, "maximize"):
            table = self._past_penalties(table)
        rng = np.random.default_rng([self.seed, len(table)])
        model, posterior, reference = self.models.estimator, None, self.domain.reference(rng)
        # No model can tell the effect of a factor that the runs have not varied.
        is_ready = self._can_fit(table) and bool(
            (np.ptp(table.values[~table.pending], axis=0) > 0)[np.ptp(reference, axis=0) > 0].all()
        )
        strategy = self.strategy if is_ready or not self.strategy.uses_model else _FillGaps()
        log_weight: LogScore | None = None
        if self.strategy.uses_model and table.failed.any() and table.done.any():
            log_weight, reference = avoiding_failures(table, reference)
        if (towards_levels := self._towards_unseen_levels(table, reference)) is not None:
            strategy, log_weight = _FillGaps(), towards_levels
        if strategy.uses_model:
            model = self.models.working(table, self.to_rows)
            posterior = posterior_of(model) if has_posterior(model) else None
        done, pending, failed = (
            table.values[rows] for rows in (table.done, table.pending, table.failed)
        )
        to_rows: Callable[[Array], Rows] = self.to_rows
        if strategy.uses_model and unwrap(self.models.estimator)[0] and len(failed):
            to_rows = standing_in_for_dead_levels(table, to_rows)
        context = Context(
            estimator=model,
            posterior=posterior,
            X=to_rows(done),
            y=table.y[table.done],
            pending=to_rows(pending),
            reference=to_rows(reference),
            space=table.space,
            rng=rng,
            n_jobs=self.n_jobs,
        )
        repeats = self._repeats(table, posterior)
        return Selector(
            strategy, self.domain, context, to_rows, done, pending, failed, repeats, log_weight
        )

    def _past_penalties(self, table: RunTable) -> RunTable:
        """A Pipeline may refuse a level that it has not met, so it keeps the runs that show one."""
        seen = penalties_as_failures(table, self.strategy.sign)
        levels = table.values[:, table.space.is_categorical].T
        hides_level = not all(np.isin(x[table.done], x[seen.done]).all() for x in levels)
        return table if hides_level and unwrap(self.models.estimator)[0] else seen

    def _repeats(self, table: RunTable, posterior: Posterior | None) -> str:
        """Estimated noise may be a simulator's rough response, so alone it justifies no repeat."""
        model, y = unwrap(self.models.estimator)[1], table.y[table.done]
        stated = getattr(model, "noise", None)
        sites = table.values[table.done]
        if stated != 0 and (
            (isinstance(stated, int | float) and stated > 0)
            or len(np.unique(np.column_stack([sites, y]), axis=0)) > len(np.unique(sites, axis=0))
        ):
            return "freely"
        is_noisy = posterior is not None and posterior.noise > 1e-10 * y.var()
        if is_noisy and hasattr(model, "get_n_params"):
            return "freely"
        return "at_last" if self.is_labelled else "never"

    def _towards_unseen_levels(self, table: RunTable, reference: Array) -> LogScore | None:
        """If a Pipeline refuses levels that it has not met, return a weight that favours them."""
        columns = np.flatnonzero(table.space.is_categorical)
        if len(columns) == 0 or not unwrap(self.models.estimator)[0] or not self._can_fit(table):
            return None

        def n_unseen(values: Array, runs: Array) -> Array:
            return np.sum([~np.isin(values[:, j], table.values[runs, j]) for j in columns], axis=0)

        sample = self.domain.values if isinstance(self.domain, Pool) else reference
        strangers = sample[n_unseen(sample, table.done) > 0]
        if len(strangers) == 0:
            return None
        model = self.models.working(table, self.to_rows)
        try:
            model.predict(self.to_rows(strangers[:1000]))
        except ValueError:
            return lambda values: 100.0 * n_unseen(values, ~table.failed)
        return None
