"""The terms of a polynomial in numeric and categorical inputs."""

import copy
import re
from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement, product
from math import comb, prod
from typing import Any

import numpy as np

from skdoe.parametric.coding import Coding
from skdoe.utils.checks import require_memory
from skdoe.utils.typing import Array, Rows

#: A product of inputs, or of coded columns, by position and in order. The intercept is ().
Term = tuple[int, ...]


def polynomial_terms(coding: Coding, degree: int, interaction_only: bool) -> list[Term]:
    """Return all terms up to ``degree``, in the order of ``PolynomialFeatures``."""
    d = len(coding.labels)
    n_terms = sum(comb(d + (k - 1) * (not interaction_only), k) for k in range(1, degree + 1))
    require_memory(8 * n_terms**2, f"A model of {n_terms:,} terms", "Lower degree, or give terms.")
    choose = combinations if interaction_only else combinations_with_replacement
    terms = (term for k in range(1, degree + 1) for term in choose(range(d), k))
    return [term for term in terms if not _has_power_of_level(coding, term)]


def read_terms(coding: Coding, given: Any) -> list[Term]:
    """Return the terms that ``"a"``, ``"a*b"``, ``"a^2"`` or ``("a", "b")`` stand for."""
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise TypeError(f"terms must be a list, such as ['a', 'a*b', 'a^2']; got {given!r}.")
    terms = [tuple(sorted(_read_term(coding.labels, term))) for term in given]
    for term, written in zip(terms, given, strict=True):
        if _has_power_of_level(coding, term):
            raise ValueError(f"The term {written!r} is a power of a categorical input.")
    return [term for term in dict.fromkeys(terms) if term]


def _read_term(labels: list[str], term: Any) -> list[int]:
    if isinstance(term, tuple | list):
        return [j for part in term for j in _read_term(labels, part)]
    if isinstance(term, int | np.integer) and 0 <= term < len(labels):
        return [int(term)]
    if isinstance(term, str):
        if term in labels:
            return [labels.index(term)]
        if len(parts := re.split(r"[*:]", term.replace("**", "^"))) > 1:
            return _read_term(labels, [part.strip() for part in parts])
        if power := re.fullmatch(r"(.+?)\s*\^\s*(\d+)", parts[0]):
            return _read_term(labels, power[1]) * int(power[2])
    raise ValueError(f"terms names {term!r}, but the inputs are {labels}.")


def _has_power_of_level(coding: Coding, term: Term) -> bool:
    return any(term.count(j) > 1 for j in term if j in coding.encoder.levels)


def _without(term: Term, j: int) -> Term:
    at = term.index(j)
    return term[:at] + term[at + 1 :]


def _column_products(coding: Coding, terms: list[Term]) -> list[Term]:
    """Return products of coded columns that span the terms, with none to spare.

    A term spans the contrasts of each subset of its categorical inputs. It adds those that no
    lower term has; if that is all of them, as an indicator for every combination of levels.
    """
    spanned: set[Term] = set()
    added: dict[Term, list[Term]] = {}
    for term in sorted(terms, key=len):
        own = [j for j in term if j in coding.encoder.levels]
        subsets = (left for k in range(len(own), -1, -1) for left in combinations(own, k))
        parts = [tuple(j for j in term if j not in left) for left in subsets]
        missing = [part for part in parts if part not in spanned]
        spanned.update(parts)
        is_whole = missing == parts
        added[term] = [
            columns
            for part in ([term] if is_whole else missing)
            for columns in product(*(coding.columns[j][j in own and not is_whole :] for j in part))
        ]
    return [columns for term in terms for columns in added[term]]


class Basis:
    """The columns of a model matrix, in coded units.

    Attributes
    ----------
    names : list of str
    degree : int
        The highest, in the numeric inputs.
    to_params : ndarray of shape (p, p)
        Maps coded coefficients to those of the same terms in the user's units.
    """

    def __init__(self, coding: Coding, terms: list[Term]) -> None:
        products = _column_products(coding, terms)
        # Moving an origin leaves the model the same only if it has all the lower terms.
        present, self.coding = set(products), copy.copy(coding)
        fixed = [c for columns in products for c in columns if _without(columns, c) not in present]
        self.coding.centre = coding.centre.copy()
        self.coding.centre[fixed] = 0
        self.coding.unit = coding.unit + np.abs(coding.centre - self.coding.centre)
        if not products:
            raise ValueError("The model has no term: give terms, or set fit_intercept=True.")
        self.names = [self._name(columns) for columns in products]
        is_numeric = coding.is_numeric.tolist()
        self.degree = max(sum(is_numeric[c] for c in columns) for columns in products)
        depth, one = max(1, *map(len, products)), len(coding.names)
        self._factors = np.array([c + (one,) * (depth - len(c)) for c in products]).T
        self._products = products

    def __call__(self, X: Rows) -> Array:
        """Return the model matrix, of shape (n, p)."""
        return self.expand(self.coding(X))

    def expand(self, coded: Array) -> Array:
        """Return the model matrix of coded rows."""
        columns = np.ones((coded.shape[1] + 1, len(coded)))
        columns[:-1] = coded.T
        matrix = columns[self._factors[0]]
        for factor in self._factors[1:]:
            matrix *= columns[factor]
        return matrix.T

    def in_user_units(self, X: Rows) -> Array:
        """Return the model matrix of rows as they are."""
        plain = copy.copy(self.coding)
        plain.centre, plain.unit = 0 * plain.centre, np.ones_like(plain.unit)
        return self.expand(plain(X))

    @property
    def to_params(self) -> Array:
        centre, unit = self.coding.centre.tolist(), self.coding.unit.tolist()
        position = {columns: k for k, columns in enumerate(self._products)}
        matrix = np.zeros((len(position), len(position)))
        for columns, k in position.items():
            # Expand the product of (x - centre) / unit.
            for shifted in product(*([False, True][: 1 + bool(centre[c])] for c in columns)):
                choices = list(zip(columns, shifted, strict=True))
                kept = tuple(c for c, moved in choices if not moved)
                weight = prod((-centre[c] if moved else 1) / unit[c] for c, moved in choices)
                matrix[position[kept], k] += weight
        return matrix

    def _name(self, columns: Term) -> str:
        powers = {self.coding.names[c]: columns.count(c) for c in columns}
        factors = [name + f"^{power}" * (power > 1) for name, power in powers.items()]
        return "*".join(factors) or "intercept"
