"""A fitted ANOVA model: a blend of processes on common laws, its terms and their variances."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skdoe.kernels.anova import AnovaKernel, Term
from skdoe.posterior.base import Posterior
from skdoe.posterior.mixture import MixturePosterior
from skdoe.surrogates.anova.family import Margins
from skdoe.surrogates.anova.posterior import SummandPosterior, TruncatedPosterior
from skdoe.surrogates.anova.search import TermsFit, in_order, leading_terms
from skdoe.utils.typing import Array, Rows

_LEAST_DOF = 0.05  # of a term that is worth listing
_MOST_TERMS = 400
_MOST_COLUMNS = 2000


@dataclass(frozen=True)
class Calibration:
    """From the fitted variances to the user's.

    Attributes
    ----------
    origin, unit : float
        The user's response is ``origin + unit * y``.
    inflation : (float, float)
        Factors on the variance of the process and on that of estimated noise.
    noise : float
        The variance of the noise that is given, or 0.
    most_noise : float
        The most variance that a fit may add to it. Any more is lack of fit.
    """

    origin: float
    unit: float
    inflation: tuple[float, float]
    noise: float
    most_noise: float


class _Member:
    """What prediction needs of one fit."""

    def __init__(self, fit: TermsFit, calibration: Calibration) -> None:
        self.family, self.parameters = fit.family, fit.parameters
        self.gls, self.calibration = fit.gls, calibration
        self.kernel = fit.family.kernel(self.parameters)
        self.runs = self.kernel.features(fit.data.U)
        scale = fit.variance * calibration.unit**2
        self.scale = scale * calibration.inflation[0]
        nugget = scale * calibration.inflation[1] * fit.nugget
        self.lack_of_fit = max(nugget - calibration.most_noise, 0)
        self.noise = calibration.noise + min(nugget, calibration.most_noise)

    def variances(self, terms: Sequence[Term]) -> Array:
        unit_squared = self.scale / self.calibration.inflation[0]
        return unit_squared * self.family.variances(self.parameters, terms)

    def on_terms(self, terms: Sequence[Term]) -> AnovaKernel:
        variances = self.family.variances(self.parameters, terms)
        present = np.flatnonzero(variances).tolist()
        return self.kernel.restricted_to([terms[k] for k in present], variances[present])

    def posterior(self, kernel: AnovaKernel, has_trend: bool) -> Posterior:
        given = self.calibration
        return SummandPosterior(
            kernel, self.runs, self.gls, given.origin, given.unit, self.scale, has_trend, self.noise
        )


class AnovaFit:
    """The blend of ``fits``, cut to their terms of at most ``max_order`` inputs.

    Attributes
    ----------
    terms : list of tuple
        By position among the kept inputs.
    posterior : Posterior
        On sites.
    lack_of_fit : float
        The mean square, over the runs, of the signal that the terms leave out.
    """

    def __init__(
        self, fits: Sequence[TermsFit], weights: Array, calibration: Calibration, max_order: int
    ) -> None:
        self.margins: Margins = fits[0].family.margins
        self.members = [_Member(fit, calibration) for fit in fits]
        self.weights, self.calibration = weights, calibration
        self.terms = in_order(
            {
                term
                for fit in fits
                for term in leading_terms(fit, max_order, _LEAST_DOF, _MOST_TERMS)
            }
        )
        kept = self.sum_of(self.terms, has_trend=True)
        whole = MixturePosterior([m.posterior(m.kernel, True) for m in self.members], weights)
        data = fits[0].data
        sites = np.hstack([data.U, data.F])
        self.lack_of_fit = float(np.mean((whole.mean(sites) - kept.mean(sites)) ** 2))
        self.lack_of_fit += float(weights @ [member.lack_of_fit for member in self.members])
        self.posterior = TruncatedPosterior(kept, whole, self.lack_of_fit)

    def sites(self, X: Rows) -> Array:
        """Return the kept inputs of rows ``X``, then the constant trend."""
        U = self.margins(X)
        return np.column_stack([U, np.ones(len(U))])

    def sum_of(self, terms: Sequence[Term], has_trend: bool) -> Posterior:
        """Return the posterior, on sites, of the sum of ``terms`` and perhaps the constant."""
        members = [member.posterior(member.on_terms(terms), has_trend) for member in self.members]
        return MixturePosterior(members, self.weights)

    @cached_property
    def term_variances(self) -> Array:
        """The variance of each term's mean under the inputs' laws, over that of the response.

        The mean is Σᵢ cᵢ Π_j k_j(xᵢ, ·), over the rows i of all members. With each factor
        written in an orthonormal basis, its variance is the squared norm of a tensor.
        The shorter c' (∘_j ∫k_j k_j') c would square the rounding error of a huge c.
        """
        coefficients = np.hstack(
            [
                np.outer(
                    weight * member.family.variances(member.parameters, self.terms),
                    member.gls.alpha,
                )
                for member, weight in zip(self.members, self.weights, strict=True)
            ]
        )
        sizes = np.abs(coefficients).max(axis=0, initial=0)
        nodes = [member.kernel.features(self.margins.nodes.T) for member in self.members]
        bases = {j: self._in_basis(j, nodes, sizes) for j in set().union(*self.terms)}
        pairs = zip(coefficients, self.terms, strict=True)
        return np.array([_squared_norm(c, [bases[j] for j in term]) for c, term in pairs])

    def _in_basis(self, j: int, nodes: list[Array], sizes: Array) -> Array:
        """Return the coordinates of each k_j(xᵢ, ·), in the basis that makes them decay fastest."""
        masses = self.margins.masses[j]
        factors = [
            member.kernel.restricted_to([(j,)], np.ones(1)).between(member.runs, features)
            for member, features in zip(self.members, nodes, strict=True)
        ]
        weighted = (np.vstack(factors) * np.sqrt(masses))[:, masses > 0]
        _, values, directions = np.linalg.svd(sizes[:, None] * weighted, full_matrices=False)
        return weighted @ directions[values > 1e-10].T


def _squared_norm(coefficients: Array, factors: list[Array]) -> float:
    """Return |Σᵢ cᵢ ⊗_j factors[j][i]|², leaving out the slices that are negligible."""
    columns = coefficients[:, None]
    for factor in factors[:-1]:
        squares = (columns**2).T @ factor**2
        largest = np.argsort(-squares, axis=None)[: min((squares > 1e-16).sum(), _MOST_COLUMNS)]
        left, right = np.divmod(largest, max(factor.shape[1], 1))
        columns = columns[:, left] * factor[:, right]
    return float(np.square(columns.T @ factors[-1]).sum())
