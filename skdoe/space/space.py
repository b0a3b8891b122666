"""The space of experiments, and its map to the unit cube."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from skdoe.space.constraints import Constraint, Polytope
from skdoe.space.factors import SEARCH_TAIL, Categorical, Constant, Factor, Real, as_factor
from skdoe.utils.calls import check_takes_rows
from skdoe.utils.encoding import categorical_levels, is_clean
from skdoe.utils.rows import call_on_rows, stack, unmasked
from skdoe.utils.typing import Array, Rows


def alias(name: Any) -> str:
    """Return a factor's column in a table of runs that has another of its name, such as y."""
    return f"{name} (input)"


class Space:
    """Where one may experiment: factors, each with its law, and constraints on them.

    A point has three forms. *Rows* are what users see: a DataFrame for a named space, else
    an array. *Values* are the same as floats, with codes for levels. *Unit* points lie in the
    unit cube, on which the uniform law is the law of the space.

    Parameters
    ----------
    factors : dict or list
        Each is a ``(low, high)`` pair, a :class:`Real`, an :class:`Integer`, a
        :class:`Categorical` or a SciPy law. A dict names them.
    constraints : list, optional
        Each is a :class:`Constraint`, or a function of rows that returns one bool per row.

    Attributes
    ----------
    names : list or None
    factors : list
    unit_bounds : ndarray of shape (n_factors, 2)
        Where searches stop: 0 and 1, or 0.001 and 0.999 on an infinite tail of a law.
    is_discrete, is_categorical : ndarray of shape (n_factors,)

    Examples
    --------
    >>> from skdoe import Categorical, Real, Space
    >>> space = Space({"k": Real(0.01, 100, log=True), "alloy": Categorical(["steel", "alu"])})
    >>> space.from_unit([[0.5, 0.9]])
         k alloy
    0  1.0   alu
    """

    def __init__(
        self,
        factors: Mapping[Any, Any] | Sequence[Any],
        constraints: Iterable[Constraint | Callable[[Rows], Any]] | None = None,
    ) -> None:
        if not isinstance(factors, Mapping | list | tuple | np.ndarray) or len(factors) == 0:
            raise TypeError(
                "space must be a Space, a dict of factors or a list of (low, high) pairs, "
                f"with at least one factor; got {factors!r}."
            )
        self.names = list(factors) if isinstance(factors, Mapping) else None
        #: The names, or the positions in an unnamed space.
        self.labels: list[Any] = self.names or list(range(len(factors)))
        self._columns = pd.Index(self.labels, tupleize_cols=False)  # slow to build on each call
        self.factors: list[Factor] = [as_factor(factors[label], label) for label in self.labels]
        self.is_discrete = np.array([factor.step is not None for factor in self.factors])
        self.is_categorical = np.array([isinstance(f, Categorical) for f in self.factors])
        if self.names is None and self.is_categorical.any():
            raise ValueError("A categorical factor needs a name; give the factors as a dict.")
        # Searches map points all the time, so plain intervals go together.
        plain = [type(f) is Real and not f.log and f.step is None for f in self.factors]
        self._ranges = ranges = np.array([[factor.low, factor.high] for factor in self.factors]).T
        self._intervals = np.where(plain, ranges, [[0.0], [1.0]])
        self._others = [j for j, is_plain in enumerate(plain) if not is_plain]
        is_open = np.isinf(ranges.T)
        self.unit_bounds = np.where(is_open, [SEARCH_TAIL, 1 - SEARCH_TAIL], [0.0, 1.0])

        if isinstance(constraints, Constraint) or callable(constraints):
            constraints = [constraints]
        self.constraints = list(constraints or [])
        linear = [item for item in self.constraints if isinstance(item, Constraint)]
        self.rules = [item for item in self.constraints if not isinstance(item, Constraint)]
        if not all(map(callable, self.rules)):
            raise TypeError(f"constraints must be Constraints or functions; got {self.rules}.")
        for rule in self.rules:
            check_takes_rows("A callable constraint", rule)
        self.polytope = Polytope(linear, self.labels, self.factors) if linear else None

    @classmethod
    def from_data(cls, X: Rows) -> "Space":
        """Return the box that the rows of ``X`` span, with its columns' names and levels."""
        levels = categorical_levels(X)
        numeric = X.iloc[:, [j not in levels for j in range(X.shape[1])]] if levels else X
        values = check_array(
            unmasked(numeric) if not levels else numeric.to_numpy(),
            dtype=np.float64,
            input_name="X",
            ensure_min_features=int(not levels),
        )
        ends = zip(values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True)
        factors: list[Factor] = [Real(a, b) if a < b else Constant(a) for a, b in ends]
        for position, column_levels in levels.items():
            factors.insert(position, Categorical(column_levels))
        is_named = isinstance(X, pd.DataFrame)
        if is_named and X.columns.has_duplicates:
            raise ValueError(f"X has two columns of one name: {list(X.columns)}. Rename one.")
        return cls(dict(zip(X.columns, factors, strict=True)) if is_named else factors)

    @classmethod
    def around(cls, *tables: Rows) -> "Space":
        """Return the box that several tables span. The first that has names gives the columns."""
        first = next((X for X in tables if isinstance(X, pd.DataFrame)), tables[0])
        box = cls.from_data(first)
        if not box.is_categorical.any():
            return cls.from_data(stack([box.conform(X) for X in tables]))
        frames = [pd.DataFrame(X, columns=box.names).infer_objects() for X in tables]
        return cls.from_data(stack(frames))  # a level need not occur in the first table

    def __len__(self) -> int:
        return len(self.factors)

    @property
    def n_settings(self) -> float:
        """The number of distinct points before constraints; infinite unless all are discrete."""
        return math.prod(factor.n_levels for factor in self.factors)

    def extremes(self) -> Rows:
        """Return two rows, not always feasible, that show the names, levels and ranges."""
        return self.from_unit(self.unit_bounds.T)

    def from_unit(self, U: Any) -> Rows:
        """Return the rows at unit points ``U``, of shape (n, n_factors)."""
        return self.decode(self.quantile(np.asarray(U, dtype=np.float64)))

    def to_unit(self, X: Rows) -> Array:
        """Return the unit points of rows ``X``; a row beyond a range falls outside the cube."""
        return self.position(self.encode(X))

    def contains(self, X: Rows) -> Array:
        """Return which rows are within the ranges, on the steps and meet the constraints."""
        values = self.encode(X)
        inside = self.within(values, slack=0)
        for factor, column in zip(self.factors, values.T, strict=True):
            if factor.step is not None:
                nearest = factor.quantile(factor.position(column))
                inside &= np.abs(column - nearest) <= 1e-9 * factor.step
        return inside

    def quantile(self, U: Array) -> Array:
        """Map unit points to values."""
        low, high = self._intervals
        values = (1 - U) * low
        values += U * high
        np.minimum(np.maximum(values, low, out=values), high, out=values)
        for j in self._others:
            values[:, j] = self.factors[j].quantile(U[:, j])
        return values

    def position(self, values: Array) -> Array:
        """Map values to unit points."""
        low, high = self._intervals
        U = (values - low) / (high - low)
        for j in self._others:
            U[:, j] = self.factors[j].position(values[:, j])
        return U

    def decode(self, values: Array) -> Rows:
        """Map values to rows."""
        if self.names is None:
            return values
        if not self.is_discrete.any():
            return pd.DataFrame(values, columns=self._columns.view())
        columns = zip(self.names, self.factors, values.T, strict=True)
        return pd.DataFrame({name: factor.decode(x) for name, factor, x in columns})

    def encode(self, X: Rows) -> Array:
        """Map rows to values. A DataFrame is read by name, and its other columns are ignored."""
        is_in_order = isinstance(X, pd.DataFrame) and X.columns.tolist() == self.names
        if not self.is_categorical.any():
            table = X.to_numpy() if is_in_order else X
            if is_clean(table, 2) and table.shape[1] == len(self):
                return table.copy()
        if self.names is not None and isinstance(X, pd.DataFrame):
            given = X.columns.tolist()
            names = [alias(name) if alias(name) in given else name for name in self.names]
            if wrong := [name for name in names if given.count(name) != 1]:
                raise ValueError(
                    f"X must have one column for each of the factors {wrong}; "
                    f"its columns are {given}."
                )
            columns = [X[name] for name in names]
        else:
            table = np.asarray(unmasked(X), dtype=object if self.is_categorical.any() else None)
            if table.ndim != 2 or table.shape[1] != len(self):
                raise ValueError(
                    f"X must have shape (n, {len(self)}), one column per factor of the space; "
                    f"got {table.shape}."
                )
            columns = list(table.T)
        triples = zip(self.factors, columns, self.labels, strict=True)
        return np.column_stack([factor.encode(column, label) for factor, column, label in triples])

    def conform(self, X: Rows) -> Rows:
        """Return rows ``X`` with the space's own columns, order and types."""
        return self.decode(self.encode(X))

    def snap(self, U: Array) -> Array:
        """Move the discrete coordinates of unit points to those of their levels."""
        U = U.copy()
        for j in np.flatnonzero(self.is_discrete):
            U[:, j] = self.factors[j].position(self.factors[j].quantile(U[:, j]))
        return U

    def embed(self, U: Array) -> Array:
        """Return coordinates for Euclidean distances, in which two levels are 1 apart."""
        if not self.is_categorical.any():
            return U
        indicators = [
            np.sqrt(0.5) * (factor.quantile(u)[:, None] == np.arange(factor.n_levels))
            for factor, u in zip(self.factors, U.T, strict=True)
            if isinstance(factor, Categorical)
        ]
        return np.hstack([U[:, ~self.is_categorical], *indicators])

    def feasible(self, U: Array) -> Array:
        """Return which unit points meet the constraints."""
        return self.allows(self.quantile(U)) if self.constraints else np.ones(len(U), dtype=bool)

    def within(self, values: Array, slack: float = 1e-6) -> Array:
        """Return which values meet the constraints, and the ranges up to single precision."""
        low, high = self._ranges
        margin = slack * np.where(np.isfinite(high - low), high - low, 0)
        inside = ((values >= low - margin) & (values <= high + margin)).all(axis=1)
        if self.constraints:
            inside[inside] = self.allows(values[inside])
        return inside

    def allows(self, values: Array) -> Array:
        """Return which values meet the constraints. A rule sees only rows that met the others."""
        allowed = self.polytope.holds(values) if self.polytope else np.ones(len(values), dtype=bool)
        for rule in self.rules:
            if n_rows := allowed.sum():
                rows = self.decode(values[allowed])
                verdict = np.asarray(call_on_rows("A callable constraint", rule, rows))
                if verdict.dtype != bool or verdict.shape != (n_rows,):
                    raise ValueError(
                        "A callable constraint must return one bool per row, as in "
                        f"`lambda X: X['a'] < 1`; for {n_rows} rows it returned "
                        f"{verdict.dtype} of shape {verdict.shape}."
                    )
                allowed[allowed] = verdict
        return allowed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        factors = dict(zip(self.names, self.factors, strict=True)) if self.names else self.factors
        return f"Space({factors}{f', constraints={self.constraints}' * bool(self.constraints)})"


SpaceLike: TypeAlias = Space | Mapping[Any, Any] | Sequence[Any]


def as_space(space: SpaceLike) -> Space:
    """Return the :class:`Space` that a ``space`` argument stands for."""
    return space if isinstance(space, Space) else Space(space)
