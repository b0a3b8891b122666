"""From a strategy's scores to a batch of runs: masking, ties, search and spreading."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from skdoe.acquisition.base import Context, Score, Strategy
from skdoe.acquisition.domains import SAME_RUN, Domain, LogScore, Pool, Spent, distances
from skdoe.utils.typing import Array, Rows

_TIE = 1e-9
_LOWEST = -1e200  # finite, so that the worst points still compare
_MAX_SWEEPS = 3


@dataclass
class Selector:
    """Chooses the next batch. Points are *values*, in the sense of ``Space``.

    Attributes
    ----------
    strategy : Strategy
    domain : Region or Pool
    context : Context
        Its posterior is not yet conditioned on anything.
    to_rows : callable
        Maps values to rows as the estimator takes them.
    done, pending, failed : ndarray of shape (n, d)
    repeats : {"freely", "at_last", "never"}
        When a run may be made again. A failed one never is.
    log_weight : callable, optional
        Is added to every log score.
    """

    strategy: Strategy
    domain: Domain
    context: Context
    to_rows: Callable[[Array], Rows]
    done: Array
    pending: Array
    failed: Array
    repeats: str = "never"
    log_weight: LogScore | None = None
    _fixed_score: Score | None = field(default=None, init=False)

    def select(self, n: int) -> Array:
        """Return ``n`` points; fewer if the domain runs out, and ``Spent`` if it has none."""
        batch = self.done[:0]
        try:
            for _ in range(n):
                batch = np.vstack([batch, self._best(batch)])
        except Spent:
            if len(batch) == 0:
                raise
        for _ in range(_MAX_SWEEPS if self.strategy.exchanges and len(batch) > 1 else 0):
            before = batch.copy()
            for k in range(len(batch)):
                batch[k] = self._best(np.delete(batch, k, axis=0), incumbent=batch[[k]])
            if distances(self.domain.space, batch, before).max() < 1e-3:
                break
        return batch

    def best_log_score(self) -> float:
        """Return the log score of the next run, or infinity if there is none to rate."""
        try:
            best = self.select(1)
        except Spent:
            return np.inf
        return float(self.log_score()(best)[0])

    def log_score(self) -> LogScore:
        """Return what the next run maximises."""
        return self._objective(self._given(self.pending), self.pending)

    def _best(self, batch: Array, incumbent: Array | None = None) -> Array:
        """Return the best point to add to ``batch``: ``incumbent`` unless another beats it."""
        space, waiting = self.domain.space, np.vstack([self.pending, batch])
        taken = np.vstack([self.done, waiting, self.failed])
        context = self._given(waiting)
        objective, hints = self._objective(context, waiting), taken[:0]
        if not isinstance(self.domain, Pool):
            hints = self.strategy.hints(context)
            if incumbent is not None:
                hints = np.vstack([hints, space.position(incumbent)])
        values, scores = self.domain.contenders(
            objective, self.strategy.effort, hints, taken, context.rng
        )
        barred = {"freely": [self.failed], "at_last": [taken, self.failed], "never": [taken]}
        for avoided in barred[self.repeats]:
            if len(tied := self._leaders(values, scores, avoided)):
                if incumbent is not None and objective(incumbent)[0] >= scores[tied[0]] - _TIE:
                    return incumbent[0]
                # Ties go to the point farthest from all runs.
                gaps = distances(space, values[tied], taken) if len(tied) > 1 else np.zeros(1)
                return values[tied[gaps.argmax()]]
        if incumbent is not None:
            return incumbent[0]
        kind = "pool" if isinstance(self.domain, Pool) else "space"
        raise Spent(f"The {kind} is spent: every setting in it has been run or asked for.")

    def _leaders(self, values: Array, scores: Array, avoided: Array) -> Array:
        """Return the indices that tie for the best score, among points that repeat no run."""
        order = np.argsort(-scores, kind="stable")
        start, size = 0, 16
        while start < len(order):
            tied = np.count_nonzero(
                scores[order[start : start + 4096]] >= scores[order[start]] - _TIE
            )
            part = order[start : start + max(size, int(tied))]
            new = part[distances(self.domain.space, values[part], avoided, np.inf) > SAME_RUN]
            if len(new):
                return new[scores[new] >= scores[new[0]] - _TIE]
            start, size = start + len(part), 8 * size
        return order[:0]

    def _given(self, waiting: Array) -> Context:
        """A failed site keeps its place in the variance, or it would draw the next run too."""
        posterior, sites = self.context.posterior, np.vstack([waiting, self.failed])
        if posterior is not None and len(sites):
            posterior = posterior.condition(self.to_rows(sites))
        return replace(self.context, posterior=posterior, pending=self.to_rows(waiting))

    def _objective(self, context: Context, waiting: Array) -> LogScore:
        strategy, space = self.strategy, self.domain.space
        adapts = strategy.counts_pending or (strategy.conditions and context.posterior is not None)
        is_fixed = strategy.uses_model and not adapts
        score = self._fixed_score or strategy.scorer(context)
        self._fixed_score = score if is_fixed else None
        crowd = np.vstack([waiting, self.failed]) if is_fixed else waiting[:0]
        # A smoother's variance need not fall at a run, and would draw the next one right beside it.
        is_shy = is_fixed and strategy.keeps_clear and not isinstance(self.domain, Pool)
        if is_shy and self.repeats == "never":
            crowd = np.vstack([crowd, self.done])
        if len(crowd):
            sample = space.encode(context.reference)[:256]
            spacing = np.median(distances(space, sample, np.vstack([self.done, crowd]))) or SAME_RUN

        def objective(values: Array) -> Array:
            scores = np.asarray(score(self.to_rows(values)), dtype=np.float64)
            if scores.shape != (len(values),) or np.isnan(scores).all():
                raise ValueError(
                    f"{type(strategy).__name__} must give one number per row; for {len(values)} "
                    f"rows it gave {scores!r}."
                )
            if not strategy.in_logs:
                scores = np.log(np.maximum(scores, 1e-300))
            if len(crowd):
                gaps = distances(space, values, crowd) / (2 * spacing)
                scores = scores + np.log(1e-300 - np.expm1(-(gaps**2)))
            if self.log_weight is not None:
                scores = scores + self.log_weight(values)
            return np.fmax(scores, _LOWEST)

        return objective
