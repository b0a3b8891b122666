"""ANOVA kernels indexed by parameters, with the priors on those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skdoe.kernels.anova import AnovaKernel, Circuit, Term, ZeroMeanFactors
from skdoe.kernels.kernel import Contraction
from skdoe.surrogates.anova.laws import InputLaws
from skdoe.surrogates.gp.likelihood import Block, Parameters
from skdoe.surrogates.gp.observations import Observations
from skdoe.utils.typing import Array, Rows
from skdoe.utils.warp import STRENGTHS, LogWarp, centring_strengths

#: No term has more inputs. One of this order already has 254 ancestors.
MAX_ORDER = 8
_LEVEL_GAP = 1e6  # puts two levels of a categorical input beyond any length scale


class Margins:
    """The inputs that vary, free of units, with their laws.

    Attributes
    ----------
    kept : ndarray of shape (d,)
        Their positions among the columns of X.
    nodes, masses : ndarray of shape (d, q)
    skews : ndarray of shape (d,)
        The strength of the warp that would centre each one's median.
    """

    def __init__(self, laws: InputLaws, values: Array, varies: Array) -> None:
        has_levels = np.array([len(nodes) > 1 for nodes, _ in laws.rules])
        self.laws, self.kept = laws, np.flatnonzero((varies | laws.is_categorical) & has_levels)
        self.is_numeric, values = ~laws.is_categorical[self.kept], values[:, self.kept]
        self.low = np.where(self.is_numeric, values.min(axis=0), 0)
        self.span = np.where(self.is_numeric, np.ptp(values, axis=0), 1 / _LEVEL_GAP)
        rules = [laws.rules[j] for j in self.kept]
        size = max((len(nodes) for nodes, _ in rules), default=1)
        self.nodes, self.masses = np.zeros((2, len(rules), size))
        for j, (nodes, masses) in enumerate(rules):
            self.nodes[j, : len(nodes)] = (nodes - self.low[j]) / self.span[j]
            self.masses[j, : len(nodes)] = masses
        self.skews = self.is_numeric * centring_strengths((values - self.low) / self.span)

    def __call__(self, X: Rows) -> Array:
        """Return the kept columns of rows ``X``, on which the training rows span [0, 1]."""
        return (self.laws.values(X)[:, self.kept] - self.low) / self.span


@dataclass(frozen=True, eq=False)
class AnovaFamily:
    """Kernels with all the terms up to ``max_order``, or with the listed ``terms``.

    The variance of a term is a factor for its order times a share for each of its inputs. A
    listed term also has a factor of its own.
    """

    name: str
    margins: Margins
    max_order: int
    terms: tuple[Term, ...] | None = None

    @cached_property
    def circuit(self) -> Circuit:
        if self.terms is None:
            return Circuit.of_orders(len(self.margins.kept), self.max_order)
        return Circuit.of_terms(self.terms)

    @cached_property
    def blocks(self) -> dict[str, Block]:
        d, skews = len(self.margins.kept), self.margins.skews
        # Left to themselves, high orders would take the place of the noise.
        orders = -0.7 * np.maximum(np.arange(self.max_order) - 1, 0)
        return {
            # Below a rate of e⁻³ a factor is a straight line, and rounding eats its digits.
            "rates": Block(np.full(d, 0.5), 0.7, -3.0, 6.0, shared=1.0),
            "warps": Block(0.5 * skews, np.hypot(1.0, 0.5 * skews), *STRENGTHS, stride=1.5),
            "shares": Block(np.full(d, -1.5), 3.5, -30.0, 8.0, 2.0, shared=2.0),
            "orders": Block(orders, 0.8, -30.0, 10.0, 2.0),
            "own": Block(np.zeros(len(self.terms or ())), 1.5, -30.0, 30.0, 2.0),
        }

    @cached_property
    def _tying(self) -> Array:
        """d(the log weight of each output) / d(orders, own)."""
        orders = np.eye(self.max_order)
        if self.terms is None:
            return orders
        return np.hstack([orders[[len(term) - 1 for term in self.terms]], np.eye(len(self.terms))])

    def kernel(self, parameters: Parameters) -> AnovaKernel:
        """Return the member of the family at ``parameters``."""
        margins, rates = self.margins, np.exp(parameters["rates"])[:, None]
        warp = LogWarp((margins.is_numeric * parameters["warps"])[:, None])
        factors = ZeroMeanFactors(self.name, rates, warp, margins.nodes, margins.masses)
        weights = np.exp(self._tying @ np.append(parameters["orders"], parameters["own"]))
        return AnovaKernel(factors, self.circuit, weights, np.exp(parameters["shares"]))

    def gram(self, parameters: Parameters, data: Observations) -> tuple[Array, Contraction]:
        """Return the matrix of the rows, and its derivatives in ``blocks``."""
        kernel = self.kernel(parameters)
        K, contract = kernel.gram(data.U)
        is_numeric = self.margins.is_numeric
        is_free = np.concatenate([is_numeric, is_numeric, np.ones(len(is_numeric))])

        def contract_blocks(P: Array, alpha: Array) -> tuple[Array, Array]:
            of_inputs, of_weights = np.hsplit(np.vstack(contract(P, alpha)), [len(is_free)])
            changes = np.hstack([of_inputs * is_free, (of_weights * kernel.weights) @ self._tying])
            return changes[0], changes[1:]

        return K, contract_blocks

    def variances(self, parameters: Parameters, terms: Sequence[Term]) -> Array:
        """Return the prior variance of each of ``terms`` over σ²; 0 for one that is absent."""
        if self.terms is None:
            return typical_variances(parameters, terms)
        own = dict(zip(self.terms, np.exp(parameters["own"]), strict=True))
        return typical_variances(parameters, terms) * [own.get(term, 0.0) for term in terms]


def typical_variances(parameters: Parameters, terms: Sequence[Term]) -> Array:
    """Return the variances of ``terms`` without their own factors."""
    orders, shares = parameters["orders"].tolist(), parameters["shares"].tolist()
    return np.exp([orders[len(term) - 1] + sum(shares[j] for j in term) for term in terms])
