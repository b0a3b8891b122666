"""The law of each input, as the nodes and masses of a quadrature rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import roots_sh_legendre

from skdoe.kernels.anova import Term
from skdoe.space import Space, SpaceLike, as_space
from skdoe.space.factors import Categorical, Factor, Law, Real
from skdoe.utils.checks import check_choice, positions
from skdoe.utils.encoding import InputEncoder
from skdoe.utils.typing import Array, Rows

_N_NODES = 96
_MAX_LEVELS = 512  # a discrete factor with more is integrated as a continuous one


@dataclass(frozen=True)
class InputLaws:
    """Independent laws for the columns of X.

    Attributes
    ----------
    labels : list
        The name of each column, or its position.
    values : callable
        Checks rows, and maps them to floats with codes for levels.
    rules : list of (nodes, masses)
        Each column's law, on those floats.
    is_categorical : ndarray of shape (n_features,)
    """

    labels: list[Any]
    values: Callable[[Rows], Array]
    rules: list[tuple[Array, Array]]
    is_categorical: Array

    def term(self, inputs: Any) -> Term:
        """Return the sorted positions of one input or several, given by name or position."""
        return tuple(sorted(positions(inputs, self.labels, "A term", least=0)))

    def named(self, term: Any) -> tuple[Any, ...]:
        """Return the labels at the positions ``term``."""
        return tuple(self.labels[j] for j in term)


def input_laws(
    encoder: InputEncoder, values: Array, space: SpaceLike | None, law: str
) -> InputLaws:
    """Return the laws that ``space`` and ``law`` ask for, beside the training ``values``."""
    check_choice("law", law, ["auto", "uniform", "empirical"])
    if space is not None:
        if law != "auto":
            raise ValueError(f"Give either space or law={law!r}, not both.")
        space = _in_order_of(as_space(space), encoder)
        labels = space.names or encoder.names or space.labels
        return InputLaws(
            labels, space.encode, list(map(_rule, space.factors)), space.is_categorical
        )
    rules = [
        _frequencies(column) if j in encoder.levels else _observed(column)
        for j, column in enumerate(values.T)
    ]
    if law != "empirical":
        ranges = zip(encoder.numeric.tolist(), encoder.low, encoder.span, strict=True)
        for j, low, span in ranges:
            if law == "uniform" or _looks_uniform((values[:, j] - low) / span):
                rules[j] = _rule(Real(low, low + span))
    if law == "uniform":
        for j, levels in encoder.levels.items():
            rules[j] = _frequencies(np.arange(float(len(levels))))
    columns = range(encoder.n_inputs)
    is_categorical = np.array([j in encoder.levels for j in columns])
    return InputLaws(encoder.names or list(columns), encoder.values, rules, is_categorical)


def _in_order_of(space: Space, encoder: InputEncoder) -> Space:
    if space.constraints:
        raise ValueError(
            "An ANOVA decomposition needs independent inputs, but the space has constraints. "
            "Leave out space to predict, and use sobol_indices with groups for the indices."
        )
    names = encoder.names
    if len(space) != encoder.n_inputs or (names and set(space.names or names) != set(names)):
        raise ValueError(
            f"space must have one factor for each column of X, {names or encoder.n_inputs}; "
            f"got {space.labels}."
        )
    if any(not space.is_categorical[j] for j in encoder.levels if space.names is None):
        raise ValueError("X has categorical columns, so space must be a dict with Categorical.")
    if names is None or space.names is None:
        return space
    return Space({name: space.factors[space.names.index(name)] for name in names})


def _looks_uniform(sample: Array) -> bool:
    """Kolmogorov's test on [0, 1], at a level of 1%. A few repeated levels never pass."""
    n, ordered = len(sample), np.sort(sample)
    distance = np.abs(ordered - (np.arange(n) + 0.5) / n).max() + 0.5 / n
    return bool(distance < 1.63 / np.sqrt(n) and len(np.unique(ordered)) > min(n // 2, 10))


def _frequencies(sample: Array) -> tuple[Array, Array]:
    nodes, counts = np.unique(sample, return_counts=True)
    return nodes, counts / len(sample)


def _observed(sample: Array) -> tuple[Array, Array]:
    """Many distinct values are binned, and two nodes match each bin's mean and variance."""
    rule = _frequencies(sample)
    if len(rule[0]) <= _MAX_LEVELS:
        return rule
    bins = np.array_split(np.sort(sample), _MAX_LEVELS // 4)
    means, spreads, sizes = np.transpose([(part.mean(), part.std(), len(part)) for part in bins])
    return np.append(means - spreads, means + spreads), np.tile(sizes, 2) / (2 * len(sample))


def _rule(factor: Factor) -> tuple[Array, Array]:
    if factor.step is not None:
        n_levels = int(min(factor.n_levels, 2**15))
        size = n_levels * (2**15 // n_levels)  # equal shares come out exact
        rule = _frequencies(factor.quantile((np.arange(size) + 0.5) / size))
        if len(rule[0]) <= _MAX_LEVELS or isinstance(factor, Categorical):
            return rule
    u, masses = roots_sh_legendre(_N_NODES)
    if isinstance(factor, Law):  # crowding the ends tames a quantile function's singularities
        u, masses = np.sin(np.pi * u / 2) ** 2, masses * np.sin(np.pi * u)
    return factor.quantile(u), masses / masses.sum()
