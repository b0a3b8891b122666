"""The effects of an ANOVA GP."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import stats
from sklearn.utils.validation import check_is_fitted

from skdoe.active.learner import ActiveLearner
from skdoe.plot.base import Display
from skdoe.plot.models import model_inputs
from skdoe.plot.slices import Slice
from skdoe.space import Space, SpaceLike
from skdoe.surrogates.anova.regressor import AnovaGPRegressor
from skdoe.utils.checks import check_level, positions
from skdoe.utils.typing import Array, Rows

_N_TERMS = 8


@dataclass(eq=False, repr=False)
class EffectDisplay(Display):
    """The main effects of an ANOVA GP with their bands, and maps of its interactions.

    The curves share one scale, and each title gives the term's Sobol' index. Make one with
    :meth:`from_estimator`.

    Attributes
    ----------
    artists_, bands_ : dict
        By term: the Line2D or QuadMesh, and a main effect's band.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import AnovaGPRegressor
    >>> from skdoe.plot import EffectDisplay
    >>> X = np.random.default_rng(0).random((20, 2))
    >>> model = AnovaGPRegressor(1, kernel="gaussian").fit(X, np.sin(5 * X).sum(axis=1))
    >>> list(EffectDisplay.from_estimator(model, X).artists_)
    [(0,), (1,)]
    """

    #: By term: its slice, the effect on it and the reach of its band, and its index.
    effects: dict[tuple[Any, ...], tuple[Slice, Array, Array, float]]

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Rows | None = None,
        *,
        terms: Any = None,
        space: SpaceLike | None = None,
        level: float = 0.95,
        resolution: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the terms of a fitted :class:`~skdoe.AnovaGPRegressor`, or of a learner of one.

        Parameters
        ----------
        estimator : AnovaGPRegressor or ActiveLearner
        X : rows, optional
            Gives the ranges, if neither ``space`` nor the estimator does.
        terms : list, optional
            Each is an input or a pair of them. By default the eight with the largest indices,
            leaving out interactions below 0.005.
        space : Space, dict or list, optional
        level : float, default=0.95
        resolution : int, optional
        ax : Axes or array-like of Axes, optional
            The panels fill rows of up to four.
        """
        check_is_fitted(estimator)
        model = estimator.estimator_ if isinstance(estimator, ActiveLearner) else estimator
        if not isinstance(model, AnovaGPRegressor):
            raise TypeError(f"Effects need an AnovaGPRegressor; got {type(model).__name__}.")
        box, names, to_rows = model_inputs(estimator, X, model.space if space is None else space)
        box = Space(dict(zip(box.names, box.factors, strict=True)) if box.names else box.factors)
        reach, indices = stats.norm.ppf((1 + check_level(level)) / 2), model.sobol_indices_
        inputs, effects = list(model.total_indices_.index), {}
        if terms is None:
            kept = [len(t) == 1 or (len(t) == 2 and s >= 0.005) for t, s in indices.items()]
            largest = set(indices[kept].nlargest(_N_TERMS).index)
            terms = [term for term in indices.index if term in largest]
        for given in terms if isinstance(terms, list) else [terms]:
            columns = sorted(positions(given, inputs, "Each term"))
            term = tuple(inputs[j] for j in columns)
            cut = Slice.through(box, term if box.names else columns, None, resolution, names)
            mean, std = np.reshape(
                model.predict_effect(to_rows(cut.values), term, return_std=True), (2, *cut.shape)
            )
            effects[term] = cut, mean, reach * std, dict(indices.items()).get(term, 0.0)
        if not effects:
            raise ValueError("terms must list at least one input or pair of inputs.")
        return cls(effects).plot(ax)

    def _layout(self) -> tuple[int, int]:
        n_rows = math.ceil(len(self.effects) / 4)
        return n_rows, math.ceil(len(self.effects) / n_rows)

    def _draw(self) -> None:
        self.artists_, self.bands_, first = {}, {}, None
        for ax, term in zip(self.axes_.flat, self.effects, strict=False):
            cut, mean, reach, index = self.effects[term]
            self.artists_[term] = artist = cut.draw(ax, mean, "effect", "RdBu_r")
            ax.set_title(f"index {index:.2f}", size="medium")
            if len(term) == 2:
                artist.set_clim(np.array([-1, 1]) * (np.abs(mean).max() or 1))
                continue
            self.bands_[term] = cut.fill(ax, mean - reach, mean + reach, artist.get_color())
            ax.axhline(0, color="0.7", linewidth=1, zorder=0)
            if first is not None:
                ax.sharey(first)
                ax.autoscale(axis="y")
            first = first or ax
        for ax in self.axes_.flat[len(self.effects) :]:
            ax.set_axis_off()
