"""What a search needs from a criterion: the loss of a design, and of its neighbours by a swap."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from skdoe.utils.typing import Array, Rows


class Design(ABC):
    """Some rows of a pool, as runs.

    Attributes
    ----------
    loss : float
        A logarithm, such that ``exp(loss_b - loss_a)`` is the efficiency of a relative to b.
    """

    loss: float

    @abstractmethod
    def swapped(self, runs: Array, rows: Array) -> Array:
        """Return the losses if each of ``runs`` (or the only one) gave way to the pool's row."""

    def tangent(self) -> "Design":
        """Return a design whose loss changes alike for a slight swap, and may cost less."""
        return self

    @abstractmethod
    def promise(self) -> Array:
        """Return a cheap guide to how much each row of the pool would add."""


class Pool(ABC):
    """Rows that a design may use, with the work on them done once."""

    size: int
    #: Swaps are tried in groups of one per so many runs, where they hardly interact.
    runs_per_swap: float = np.inf

    @abstractmethod
    def design(self, chosen: Array, power: float = np.inf) -> Design:
        """Return the design on rows ``chosen``; a maximum is softened to a mean of that power."""

    @abstractmethod
    def greedy(self, n: int, distinct: bool, rng: np.random.Generator) -> Array:
        """Return ``n`` rows, each about the most uncertain given those before it."""


class Objective(ABC):
    """A model and a criterion, given the runs that exist.

    Attributes
    ----------
    powers : sequence of float
        The softenings through which a search reaches the criterion.
    guides : sequence of Objective
        Easier criteria, whose best designs are good starts.
    cost : float
        About the operations that scoring one swap takes.
    """

    powers: Sequence[float] = (np.inf,)
    guides: Sequence["Objective"] = ()
    cost: float

    @abstractmethod
    def pool(self, rows: Rows) -> Pool:
        """Return the pool of these rows."""

    def loss(self, rows: Rows) -> float:
        """Return the loss of the design that runs each of ``rows``."""
        return self.pool(rows).design(np.arange(len(rows))).loss


#: The powers for a criterion that is a maximum, on which a search would stall.
MINIMAX_POWERS = (8.0, 64.0, 1024.0)


def soft_maximum(values: Array, power: float) -> Any:
    """Return the power mean of positive values, over the last axis but one."""
    largest = np.maximum(values.max(axis=-2), 1e-300)
    if np.isinf(power):
        return largest
    # The floor keeps the squares out of the slow subnormal range.
    ratios = np.maximum(values / largest[..., None, :], np.exp(-300 / power))
    for _ in range(int(np.log2(power))):
        ratios *= ratios
    return largest * ratios.mean(axis=-2) ** (1 / power)
