"""Feature selection on total Sobol' indices."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skdoe.sensitivity.checks import output_scale
from skdoe.sensitivity.sobol import sobol_indices
from skdoe.space import SpaceLike, as_space
from skdoe.surrogates.kriging.regressor import KrigingRegressor
from skdoe.utils.checks import check_count, check_positive
from skdoe.utils.encoding import read_training_data
from skdoe.utils.random import as_generator, draw_seed, seeded
from skdoe.utils.typing import Array, Rows, Seed


class SensitivitySelector(SelectorMixin, BaseEstimator):
    """Keep the inputs whose total Sobol' index, in a fitted regressor, reaches a threshold.

    A total index counts interactions, so an input that matters only beside another is kept.

    Parameters
    ----------
    estimator : regressor, optional
        By default :class:`KrigingRegressor`.
    threshold : float, default=0.01
        The least share of the variance that an input must take part in.
    max_features : int, optional
        Keep no more than this many, those of largest index.
    space : Space, dict or list, optional
        The inputs' laws, without constraints. By default each column's own values, drawn
        independently.
    n_samples : int, default=1024
        As for :func:`sobol_indices`.
    random_state : int, RandomState, Generator or None
        Also seeds an unseeded estimator. None acts as 0, so that two fits select alike.

    Attributes
    ----------
    estimator_ : regressor
    scores_ : ndarray of shape (n_features,)
        The total indices.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import SensitivitySelector
    >>> X = np.random.default_rng(0).uniform(-1, 1, (60, 5))
    >>> SensitivitySelector().fit(X, X[:, 0] + X[:, 1] * X[:, 3]).get_support(indices=True)
    array([0, 1, 3])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        threshold: float = 0.01,
        max_features: int | None = None,
        space: SpaceLike | None = None,
        n_samples: int = 1024,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.max_features = max_features
        self.space = space
        self.n_samples = n_samples
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> Self:
        """Fit the estimator on ``X`` (n, n_features) and ``y`` (n,), and score its inputs."""
        self._check_rule()
        if self.space is not None and as_space(self.space).constraints:
            raise ValueError(
                "Constraints make inputs dependent, so space must have none. Leave space out, and "
                "each input's law is that of its own column."
            )
        encoder, values, y = read_training_data(self, X, y)
        if len(y) < 2:
            raise ValueError("Selecting inputs needs at least two rows; got n_samples=1.")
        output_scale(y)
        X = X if isinstance(X, pd.DataFrame) else values
        rng = as_generator(0 if self.random_state is None else self.random_state)
        estimator = KrigingRegressor() if self.estimator is None else self.estimator
        self.estimator_ = seeded(estimator, draw_seed(rng)).fit(X, y)
        analyse = partial(sobol_indices, n_samples=self.n_samples, random_state=rng)
        if self.space is None:
            on_cube = partial(self._predict_at_quantiles, X, np.argsort(values, axis=0))
            totals = analyse(on_cube, [(0, 1)] * encoder.n_inputs)["total"]
        else:
            totals = analyse(self.estimator_, self.space)["total"]
            if hasattr(self, "feature_names_in_"):
                totals = totals[self.feature_names_in_]
        self.scores_ = totals.to_numpy(copy=True)
        return self

    def _predict_at_quantiles(self, X: Rows, order: Array, U: Array) -> Array:
        rows = np.take_along_axis(order, np.minimum(U * len(X), len(X) - 1).astype(int), axis=0)
        if not isinstance(X, pd.DataFrame):
            return self.estimator_.predict(np.take_along_axis(X, rows, axis=0))
        columns = [X.iloc[picks, j].reset_index(drop=True) for j, picks in enumerate(rows.T)]
        return self.estimator_.predict(pd.concat(columns, axis=1))

    def _check_rule(self) -> None:
        if check_positive("threshold", self.threshold, allow_zero=True) > 1:
            raise ValueError(f"threshold is a share, from 0 to 1; got {self.threshold!r}.")
        if self.max_features is not None:
            check_count("max_features", self.max_features)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "scores_")
        self._check_rule()
        mask = self.scores_ >= self.threshold
        mask[np.argsort(-self.scores_, kind="stable")[self.max_features or len(mask) :]] = False
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
