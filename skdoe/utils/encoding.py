"""From the user's rows and responses to unit-free floats."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, check_consistent_length, validate_data

from skdoe.utils.rows import unmasked
from skdoe.utils.typing import Array, Rows


def categorical_levels(X: Rows) -> dict[int, pd.Index]:
    """Return, by position, the levels of a DataFrame's columns that hold no numbers."""
    levels = {}
    for position, dtype in enumerate(X.dtypes if isinstance(X, pd.DataFrame) else []):
        if dtype.kind in "mM":
            raise TypeError(f"Column {X.columns[position]!r} holds times; convert it to numbers.")
        if dtype.kind in "OUSb":
            column = X.iloc[:, position].infer_objects()
            if column.dtype.kind in "OUSb":
                levels[position] = pd.Categorical(column).categories
    return levels


def level_codes(column: Any, levels: pd.Index, name: object) -> Array:
    """Return each cell's position in ``levels``, or raise for one that is not there."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.equals(levels):
        codes = column.array.codes
    else:
        codes = levels.astype(object).get_indexer(pd.Index(np.asarray(column, dtype=object)))
    if (codes < 0).any():
        cell = np.asarray(column, dtype=object)[codes.argmin()]
        raise ValueError(f"Column {name!r} has the unknown level {cell!r}; use {list(levels)}.")
    return codes


class InputEncoder:
    """Check rows against the training rows, and map them to floats that carry no units.

    Numeric columns are scaled so that the training rows span [0, 1], and a categorical one
    becomes an indicator per level, scaled so that two levels are 1 apart. A numeric column
    that never varied is left out.

    Attributes
    ----------
    source : ndarray of shape (n_columns,)
        The input that each encoded column comes from. Numeric columns come first.
    numeric, low, span : ndarray of shape (n_numeric,)
        Position, origin and unit of each numeric column that is kept.
    levels : dict
        The levels of each categorical input, by position.
    """

    _levels_of = staticmethod(categorical_levels)

    def __init__(self, X: Rows, owner: str) -> None:
        self.owner = owner
        self.levels = self._levels_of(X)
        self.names = list(X.columns) if isinstance(X, pd.DataFrame) else None
        self._span(self._floats(X))

    def _span(self, values: Array) -> None:
        self.n_inputs = values.shape[1]
        columns = np.asfortranarray(values)  # so that a column's extremes are found quickly
        low, high = columns.min(axis=0), columns.max(axis=0)
        span = high - low
        # A spread of a few ulp is rounding, as in 0.1 + 0.2 beside 0.3.
        varies = span > 4 * np.spacing(np.maximum(np.abs(low), np.abs(high)))
        varies[list(self.levels)] = False
        self.numeric = np.flatnonzero(varies)
        self.low, self.span = low[varies], span[varies]
        repeated = [np.full(len(levels), j) for j, levels in self.levels.items()]
        self.source = np.concatenate([self.numeric, *repeated])

    def __call__(self, X: Rows) -> Array:
        """Return the encoded rows, of shape (n, n_columns)."""
        return self.scale(self.values(X))

    def values(self, X: Rows) -> Array:
        """Return the checked rows in their own units, with level codes, of shape (n, n_inputs)."""
        if isinstance(X, pd.DataFrame):
            if self.names is not None and (names := X.columns.tolist()) != self.names:
                raise ValueError(
                    "The feature names should match those that were passed during fit, in the "
                    f"same order: {self.owner} expects {self.names}; got {names}."
                )
        elif self.levels:
            X = pd.DataFrame(np.asarray(X, dtype=object), columns=self.names)
        values = self._floats(X)
        if values.shape[1] != self.n_inputs:
            raise ValueError(
                f"X has {values.shape[1]} features, but {self.owner} is expecting "
                f"{self.n_inputs} features as input."
            )
        return values

    def scale(self, values: Array) -> Array:
        """Encode the result of :meth:`values`."""
        scaled = (values[:, self.numeric] - self.low) / self.span
        indicators = [
            np.sqrt(0.5) * (values[:, [j]] == np.arange(len(levels)))
            for j, levels in self.levels.items()
        ]
        return np.hstack([scaled, *indicators]) if indicators else scaled

    def spanning(self, values: Array) -> "InputEncoder":
        """Return an encoder of the same columns and levels, with the ranges of ``values``."""
        other = copy(self)
        other._span(values)
        return other

    def matches(self, other: "InputEncoder") -> bool:
        """Return whether ``other`` keeps the same columns and has the same levels."""
        return (
            (self.names, self.n_inputs) == (other.names, other.n_inputs)
            and np.array_equal(self.source, other.source)
            and self.levels.keys() == other.levels.keys()
            and all(levels.equals(other.levels[j]) for j, levels in self.levels.items())
        )

    def _floats(self, X: Rows) -> Array:
        if self.levels:
            columns = [
                level_codes(column, self.levels[j], name) if j in self.levels else column
                for j, (name, column) in enumerate(X.items())
            ]
            X = np.column_stack(columns)
        elif isinstance(X, pd.DataFrame):
            X = X.to_numpy()
        if is_clean(X, 2):
            return X
        if issparse(X):
            raise TypeError(
                f"{self.owner} needs dense data, and X is sparse. Use X.toarray(); in a Pipeline, "
                "OneHotEncoder(sparse_output=False) or ColumnTransformer(sparse_threshold=0)."
            )
        return check_array(unmasked(X), dtype=np.float64, input_name="X", estimator=self.owner)


class FormulaEncoder(InputEncoder):
    """For a user's formula, which computes with levels that are numbers or bools as they are."""

    @staticmethod
    def _levels_of(X: Rows) -> dict[int, pd.Index]:
        levels = {
            j: own for j, own in categorical_levels(X).items() if own.dtype.kind not in "biuf"
        }
        for j in levels:
            if not isinstance(X.dtypes.iloc[j], pd.CategoricalDtype):
                raise TypeError(
                    f"Column {X.columns[j]!r} holds text, and func gets numbers. Make it a "
                    "pandas.Categorical, whose categories then count 0, 1, ... in their order."
                )
        return levels


class Untried:
    """What training rows cannot show: a level that none has, or a change in a constant input."""

    def __init__(self, encoder: InputEncoder, values: Array) -> None:
        others = {*range(encoder.n_inputs)} - {*encoder.numeric.tolist()}
        met = {j: np.unique(values[:, j]) for j in others}
        self.encoder = encoder
        self.met = {j: met[j] for j in met if len(met[j]) != len(encoder.levels.get(j, ()))}

    def lies_between(self, A: Rows, B: Rows) -> bool:
        """Return whether any row of ``A`` differs from that of ``B`` by an untried value."""
        pair = np.array([self.encoder.values(A), self.encoder.values(B)])
        return any(
            not np.isin(pair[:, pair[0, :, j] != pair[1, :, j], j], met).all()
            for j, met in self.met.items()
        )


def read_training_data(
    estimator: Any,
    X: Rows,
    y: Any,
    *,
    multi_output: bool = False,
    encoder_type: type[InputEncoder] = InputEncoder,
    **per_run: Any,
) -> tuple[InputEncoder, Array, Array]:
    """Check the arguments of ``fit``; return an encoder, its values of ``X`` and a copy of ``y``.

    Sets ``n_features_in_`` and ``feature_names_in_`` on ``estimator``, and keeps there the
    other arguments, ``per_run``, for a refit on some of the runs.
    """
    encoder = encoder_type(X, type(estimator).__name__)
    values = encoder.values(X)
    if not (is_clean(y, 1) and len(y) == len(values)):
        y = validate_data(estimator, y=unmasked(y), multi_output=multi_output, y_numeric=True)
        check_consistent_length(values, y)
    validate_data(estimator, X, skip_check_array=True, y=y)
    estimator._per_run = {name: copy(given) for name, given in per_run.items() if given is not None}
    if encoder_type is not FormulaEncoder:  # a formula knows what an input does without runs
        estimator._untried = Untried(encoder, values)
    return encoder, values, np.array(y, dtype=np.float64)


def is_clean(array: Any, ndim: int) -> bool:
    """scikit-learn's checks cost more than a one-row prediction, so clean floats skip them."""
    is_plain = type(array) is np.ndarray and array.dtype == np.float64 and array.ndim == ndim
    return bool(is_plain and array.size and np.isfinite(array).all())


def response_scale(y: Array) -> tuple[float, float]:
    """Return the origin and unit that standardise ``y``; the unit of a constant ``y`` is 1."""
    if np.ptp(y) == 0:
        return float(y[0]), 1.0
    centre = y.mean()
    largest = np.abs(y - centre).max()  # keeps the squares from overflowing
    return float(centre), float(largest * np.std((y - centre) / largest))
