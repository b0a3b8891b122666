"""Active learning as a scikit-learn regressor."""

import os
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from numbers import Integral
from threading import Event
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from skdoe.acquisition.base import Strategy
from skdoe.acquisition.domains import Pool, Spent
from skdoe.acquisition.registry import resolve_strategy
from skdoe.active.campaign import AllRunsFailed, Campaign
from skdoe.active.cells import CellError
from skdoe.active.history import history
from skdoe.active.journal.merge import Journal
from skdoe.active.journal.storage import JournalBusy
from skdoe.active.oracle import Oracle, Outcome
from skdoe.active.runs import RunTable
from skdoe.active.settings import LearnerSettings
from skdoe.active.telling import as_arguments, box_of, read_told
from skdoe.posterior.adapters import MappedPosterior, posterior_of, send_through, unwrap
from skdoe.posterior.base import Posterior
from skdoe.space import Space, as_space
from skdoe.utils.checks import check_count
from skdoe.utils.rows import unmasked
from skdoe.utils.typing import Array, Rows


class ActiveLearner(RegressorMixin, LearnerSettings):
    """Choose runs one batch at a time, each where it teaches the estimator most.

    Responses come from a labelled pool (:meth:`fit`), a function (:meth:`run`) or the user
    (:meth:`ask` and :meth:`tell`).

    Parameters
    ----------
    estimator : regressor or Pipeline, default=KrigingRegressor()
    strategy : str or Strategy, default="auto"
        ``"imse"``, ``"max_mse"``, ``"entropy"``, ``"d_optimal"``, ``"ei"``, ``"committee"`` or
        ``"random"``. ``"auto"`` is IMSE given a posterior, max MSE given only a variance, and
        otherwise a committee.
    space : Space, dict or list of pairs, optional
        Needed unless there is a pool. Rows of a pool that lie outside it are never chosen.
    initial : sampler, default=MaximinSampler()
        If it has a space of its own, the first runs keep to that.
    n_initial : int, optional
        The runs before the strategy takes over, told ones included. By default the ``n_points``
        of ``initial``, else 2 d + 2 for d factors and at least 6, or the next size that it has.
    budget : int, optional
        All the runs, initial and failed ones too. By default 10 d, and at least 30. It does
        not limit :meth:`ask`.
    batch_size : int, default=1
    target_q2 : float, optional
        Stop once the leave-one-out Q² has reached this, twice in a row.
    min_improvement : float, optional
        Stop once the expected improvement is below this, in the units of y, twice in a row.
    n_jobs : int, optional
        The runs of a batch that :meth:`run` makes at once, through joblib.
    verbose : bool or "auto", default="auto"
        ``"auto"`` shows a progress bar for long campaigns, on a terminal or in a notebook.
    random_state : int, RandomState, Generator or None
        With an integer, the next points are a function of the parameters and ``runs_``.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on all the runs that are done.
    runs_ : DataFrame
        Indexed by ``run``: the inputs, ``y``, ``status`` (done, pending or failed), ``error``
        and ``batch`` (-1 if told without being asked for). A factor that is named like one of
        these appears as ``"y (input)"``.
    best_x_ : Series, or ndarray in an unnamed space
    best_y_ : float
        The highest response observed; the lowest if the strategy minimises.
    history_ : DataFrame
        One row per batch: ``n_runs``, ``n_failed``, ``best_y``, and what the strategy reports.
    query_indices_ : ndarray
        After :meth:`fit`, the positions of the rows whose labels were revealed, in order.
    stop_reason_ : {"budget", "spent", "target_q2", "min_improvement"} or None
    strategy_ : Strategy
    space_ : Space

    Examples
    --------
    >>> from skdoe import ActiveLearner
    >>> learner = ActiveLearner(space={"a": (0, 1), "b": (0, 2)}, budget=15, random_state=0)
    >>> learner.run(lambda a, b: a * b).predict([[0.5, 1.0]]).round(2)
    array([0.5])
    """

    _journal: Journal | None = None

    def fit(self, X: Rows, y: Any) -> Self:
        """Start afresh on the pool ``X``, revealing only the labels of ``y`` that are queried.

        It never touches a journal: one that was open is let go.
        """
        if y is None:
            raise ValueError("ActiveLearner requires y to be passed, but the target y is None.")
        campaign = self._prepared(None, X)
        labels = column_or_1d(unmasked(y), warn=True)
        check_consistent_length(X, labels)
        planner = self._planner(campaign, X, is_labelled=True)
        pool = planner.domain
        assert isinstance(pool, Pool)

        def queried() -> Array:
            return pool.positions[pool.locate(campaign.table.values)]

        def reveal(table: RunTable, positions: Array, _: Event) -> Generator[Outcome, None, None]:
            revealed = labels[queried()[positions]].astype(np.float64)
            yield from map(Outcome, positions, revealed)

        try:
            self._advance(campaign, planner, reveal)
        except AllRunsFailed as error:
            raise ValueError("y is NaN or infinity at every row of the initial design.") from error
        validate_data(self, X, skip_check_array=True, y=y)
        self._campaign, self.query_indices_, self._journal = campaign, queried(), None
        return self

    def run(self, oracle: Callable[..., Any], candidates: Rows | None = None) -> Self:
        """Call ``oracle`` on the pending runs, then on new ones until there are ``budget``.

        Parameters
        ----------
        oracle : callable
            Takes one point: keyword arguments in a named space, else a 1-D array. Returns the
            response, or a tuple of it and its gradient. A run that raises, or returns NaN or
            infinity, is recorded as failed.
        candidates : array-like or DataFrame, optional
            A pool to choose from.
        """
        if not callable(oracle):
            raise TypeError(f"oracle must be a function of one point; got {oracle!r}.")
        campaign, caller = self._resumed(candidates), Oracle(oracle, self.n_jobs)
        caller.check(campaign.space)
        with campaign.session(self._journal), closing(caller):
            self._advance(campaign, self._planner(campaign, candidates), caller.outcomes)
        return self

    def ask(self, n: int | None = None, candidates: Rows | None = None) -> Rows:
        """Return the next ``n`` points (by default one batch), which stay pending until told.

        A named space gives a DataFrame indexed by ``run``, an unnamed one an array.
        """
        if getattr(n, "ndim", 0) == 2:
            raise TypeError("n is the number of points; pass a pool as ask(n, candidates=pool).")
        campaign = self._resumed(candidates)
        with campaign.session(self._journal):
            planner, table = self._planner(campaign, candidates), campaign.table
            if n is None:
                left = planner.n_initial - len(table)
                n = min(self.batch_size, left) if left > 0 else self.batch_size
            positions = campaign.ask(planner, check_count("n", n))
            rows = campaign.user_rows(campaign.table.values[positions])
            if isinstance(rows, pd.DataFrame):
                rows.index = pd.Index(campaign.table.numbers[positions], name="run")
        return rows

    def preview(
        self, n: int = 1, candidates: Rows | None = None
    ) -> tuple[Rows, Callable[[Rows], Array] | None]:
        """Return what :meth:`ask` would, without adding a run, and the log score of any rows.

        There are fewer than ``n`` points if the space or pool runs out. The score is that of the
        first point, and is None while no model decides it, as in the initial design.
        """
        campaign, n = self._resumed(candidates), check_count("n", n, 0)
        planner, table = self._planner(campaign, candidates), campaign.table
        values, score = table.values[:0], planner.log_score(table)
        with suppress(Spent):
            values = planner.propose(table, n) if n else values
        return campaign.user_rows(values), score and (lambda X: score(table.space.encode(X)))

    def tell(self, X: Any, y: Any = "y", gradients: Any = None) -> Self:
        """Store the responses ``y`` at rows ``X``; NaN marks a failure.

        A row answers the pending run with its ``run`` number, or else with its settings to a
        thousandth of each range; the settings that are told are kept. Any other row is a
        new run, unless it repeats a finished one, response and all. See :doc:`/journal`.

        Parameters
        ----------
        X : DataFrame, array-like, or one point as a dict, Series or 1-D array
            Cells that hold text are read as those of a journal are.
        y : array-like, Series, float, or the name of a column of X
        gradients : array-like of shape (n, d), optional
        """
        known = getattr(self, "_campaign", None)
        space = as_space(self.space) if self.space is not None else known and known.space
        X, y = as_arguments(X, y, space)
        space = space or box_of(X, y)
        told = read_told(space, self.space is None, X, y, gradients)
        campaign = self._campaign = self._in_space(known, space)
        try:
            with campaign.session(self._journal):
                campaign.tell(told)
                told = []
        except (OSError, CellError, JournalBusy):
            campaign.tell(told)  # whatever happens to the file
            raise
        return self

    def open_journal(self, path: str | os.PathLike[str], *, check_space: bool = True) -> Self:
        """Keep ``runs_`` in a CSV file from now on, and take up the runs that it holds.

        Each later :meth:`run`, :meth:`ask` and :meth:`tell` first reads what was typed into it.
        Copies of the learner do not use it. See :doc:`/journal`.

        Parameters
        ----------
        path : path-like
        check_space : bool, default=True
            False carries the runs over from a space with other ranges, levels or constraints.
        """
        journal, campaign = Journal(path), getattr(self, "_campaign", None)
        if self._journal is not None and self._journal.name == journal.name:
            journal = self._journal
        outline = journal.pool_outline() if self.space is None and campaign is None else None
        space = outline or (campaign and campaign.space) if self.space is None else self.space
        was_open, journal.is_open, journal.check_space = journal.is_open, True, check_space
        try:
            if space is not None:
                campaign = self._in_space(campaign, as_space(space))
                campaign.is_outline |= outline is not None
                with campaign.session(journal):
                    self._take_seed(campaign, journal)
                    self._campaign, self._journal = campaign, journal
        except BaseException:
            journal.is_open = was_open
            raise
        self._journal = journal
        return self

    def predict(
        self,
        X: Rows,
        return_std: bool = False,
        return_cov: bool = False,
        include_noise: bool = False,
    ) -> Any:
        """Return ``estimator_.predict(X, ...)``; the options go through a Pipeline too.

        In a named space, ``X`` may also be one point as a dict or a Series, such as ``best_x_``.
        """
        transformers, model = unwrap(self.estimator_)
        given = {"return_std": return_std, "return_cov": return_cov, "include_noise": include_noise}
        options = {name: value for name, value in given.items() if value}
        return model.predict(send_through(transformers, self._as_model_rows(X)), **options)

    def posterior(self) -> Posterior:
        """Return the Gaussian belief of ``estimator_`` about the noise-free response."""
        return MappedPosterior(posterior_of(self.estimator_), self._as_model_rows)

    @property
    def estimator_(self) -> Any:
        campaign = self._with_results()
        return campaign.models.final(campaign.table, campaign.model_rows)

    @property
    def strategy_(self) -> Strategy:
        return resolve_strategy(self.strategy, self._started().models.estimator)

    @property
    def space_(self) -> Space:
        return self._started().space

    @property
    def runs_(self) -> pd.DataFrame:
        return self._started().table.to_frame()

    @property
    def history_(self) -> pd.DataFrame:
        return history(self._started(), self.strategy_)

    @property
    def stop_reason_(self) -> str | None:
        return self._started().stop_reason

    @property
    def best_y_(self) -> float:
        return float(self._with_results().table.y[self._best_position()])

    @property
    def best_x_(self) -> Any:
        return self._with_results().table.point(self._best_position())

    def set_params(self, **params: Any) -> Self:
        """Set parameters. The runs so far are kept, and the estimator is fitted on them anew."""
        super().set_params(**params)
        if hasattr(self, "_campaign"):
            self._campaign.models = self._models(self._campaign.seed)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_campaign") and bool(self._campaign.table.done.any())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The tag's benchmark has ten inputs and noise, which few labels cannot learn.
        tags.regressor_tags.poor_score = (
            isinstance(self.budget, Integral) and int(self.budget) < 100
        )
        return tags

    def _started(self) -> Campaign:
        if not hasattr(self, "_campaign"):
            raise NotFittedError("This ActiveLearner has no runs yet: call fit, run, ask or tell.")
        return self._campaign

    def _with_results(self) -> Campaign:
        if not self._started().table.done.any():
            raise NotFittedError("This ActiveLearner has no response yet: call run or tell.")
        return self._campaign

    def _best_position(self) -> int:
        return int(np.nanargmax(self.strategy_.sign * self._campaign.table.y))

    def _as_model_rows(self, X: Rows) -> Rows:
        space = self._campaign.space
        if space.names is not None and isinstance(X, Mapping | pd.Series):
            X = as_arguments(X, "y", space)[0]
        if self.space is None and hasattr(self, "query_indices_"):
            if space.names is None:
                return validate_data(self, X, reset=False)
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._campaign.model_rows(space.encode(X))

    def _resumed(self, X: Rows | None) -> Campaign:
        campaign = getattr(self, "_campaign", None)
        journal = self._journal if self._journal and self._journal.is_open else None
        if journal and campaign and campaign.is_outline and X is not None:
            # It is read anew, with the pool's own columns and levels, so the file must hold all.
            with campaign.session(journal):
                campaign = None
            journal.forget()
        is_new, campaign = campaign is None, self._prepared(campaign, X)
        if journal and is_new:
            with campaign.session(journal):
                self._take_seed(campaign, journal)
        self._campaign = campaign
        return campaign
