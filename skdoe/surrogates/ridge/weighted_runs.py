"""Runs with weights, of which equal rows merge into one site."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from skdoe.kernels.kernel import Contraction
from skdoe.surrogates.gp.families import KernelFamily
from skdoe.surrogates.gp.likelihood import Parameters
from skdoe.surrogates.gp.observations import Observations
from skdoe.surrogates.gp.search import fit_each, on_subsets
from skdoe.utils.checks import check_weights
from skdoe.utils.encoding import InputEncoder, read_training_data
from skdoe.utils.typing import Array, Rows


def read_runs(
    estimator: Any, X: Rows, y: Any, sample_weight: Any
) -> tuple[InputEncoder, Array, Array, Array]:
    """Check the arguments of ``fit``; return an encoder, and the runs that have any weight."""
    encoder, values, y = read_training_data(estimator, X, y, sample_weight=sample_weight)
    if sample_weight is None:
        return encoder, values, y, np.ones(len(y))
    weights = check_weights(sample_weight, len(y))
    kept = np.flatnonzero(weights)
    return encoder.spanning(values[kept]), values[kept], y[kept], weights[kept]


@dataclass(frozen=True)
class Merged:
    """Distinct rows in sorted order, each with its mean response and its total weight.

    Attributes
    ----------
    values, y, weights : ndarray
    scatter, dof : float
        The weighted sum of squares within the sites, and its degrees of freedom. Copies of one
        response say nothing about the noise, so they add none.
    """

    values: Array
    y: Array
    weights: Array
    scatter: float = 0.0
    dof: float = 0.0

    @classmethod
    def of(cls, values: Array, y: Array, weights: Array) -> Self:
        """Merge equal rows."""
        sites, first, site = np.unique(values, axis=0, return_index=True, return_inverse=True)
        site = site.ravel()
        totals, offsets = np.bincount(site, weights), y - y[first][site]
        shifts = np.bincount(site, weights * offsets) / totals
        scatter = np.bincount(site, weights * (offsets - shifts[site]) ** 2)
        dof = np.maximum(totals - 1, 1)[scatter > 0].sum()
        return cls(sites, y[first] + shifts, totals, float(scatter.sum()), float(dof))


def whitened(U: Array, y: Array, weights: Array) -> Observations:
    """Return the data of a search: y and a constant term, times the roots of relative weights."""
    roots, zeros = np.sqrt(weights / weights.mean()), np.zeros(len(y))
    roots = np.maximum(roots.astype(np.float32), 1e-20).astype(np.float64)
    return Observations(U, roots * y, roots[:, None], zeros, zeros).canonical()


class WhitenedFamily(KernelFamily):
    """The kernels of :func:`whitened` data."""

    def gram(self, parameters: Parameters, data: Observations) -> tuple[Array, Contraction]:
        K, contract = super().gram(parameters, data)
        if ((roots := data.F) == 1).all():
            return K, contract

        def contract_whitened(P: Array, alpha: Array) -> tuple[Array, Array]:
            traces, images = contract(np.asfortranarray(P * roots * roots.T), alpha * roots[:, 0])
            return traces, roots * images

        return np.asfortranarray(K * roots * roots.T), contract_whitened


def likely_rates(family: WhitenedFamily, data: Observations) -> Array:
    """Return the rate of each input that kriging finds for :func:`whitened` data."""
    search = partial(fit_each, family, [family.name])
    estimate = on_subsets(search, data, np.random.default_rng(0))[0]
    return np.exp(estimate.parameters["rates"])
