"""A Gaussian process that is a sum of orthogonal effects."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skdoe.kernels.kernel import PROFILES
from skdoe.posterior.adapters import MappedPosterior
from skdoe.posterior.base import Posterior
from skdoe.posterior.predictor import PosteriorRegressor, predict_from, sample_from
from skdoe.space import SpaceLike
from skdoe.surrogates.anova.family import MAX_ORDER, AnovaFamily, Margins
from skdoe.surrogates.anova.fit import AnovaFit, Calibration
from skdoe.surrogates.anova.laws import input_laws
from skdoe.surrogates.anova.search import (
    TermsFit,
    best_of,
    explore_on_subsets,
    is_better_refitted,
)
from skdoe.surrogates.gp.blend import blend_weights, calibrate
from skdoe.surrogates.gp.copies import originals
from skdoe.surrogates.gp.likelihood import Likelihood
from skdoe.surrogates.gp.observations import Observations
from skdoe.surrogates.gp.search import MAX_ROWS
from skdoe.utils.checks import (
    check_choice,
    check_count,
    check_keeps_runs,
    check_noise,
    require_memory,
)
from skdoe.utils.encoding import InputEncoder, read_training_data, response_scale
from skdoe.utils.random import as_generator
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows, Seed

_MOST_MEMBERS = 4


class _NoIndicesError(ValueError, AttributeError):
    """Also an AttributeError, as ``dir`` and a notebook's display try every attribute."""


class AnovaGPRegressor(PosteriorRegressor):
    """Gaussian-process regression as a constant, plus main effects, plus interactions.

    Each term is a product of one-dimensional kernels whose paths integrate to zero under the
    inputs' laws. So the terms are those of the functional ANOVA: they are orthogonal, and their
    variances are Sobol' indices. Terms are chosen by hierarchical kernel learning.

    Parameters
    ----------
    max_order : int or None, default=2
        The most inputs in a term of the prediction: 1 is an additive model, None a full one.
        Higher orders are still fitted, so that they bias no effect, and they count in the
        uncertainty.
    kernel : {"auto", "matern52", "matern32", "exponential", "gaussian"}, default="auto"
        ``"auto"`` blends several.
    space : Space, dict or list, optional
        The inputs' laws, which define the effects and the indices. It has no constraints.
    law : {"auto", "uniform", "empirical"}, default="auto"
        Without ``space``, each input's law is uniform on the range of the training rows, or is
        their own. ``"auto"`` takes the first for each column that looks uniform.
    noise : "auto" or float, default="auto"
        The variance of the noise, in the squared units of y.
    random_state : int, RandomState, Generator or None
        Picks the subsets on which a fit of more than 256 rows starts. None acts as 0.

    Attributes
    ----------
    terms_ : list of tuple
        The chosen terms, as column names or positions. The parents of a term are there too.
    variances_ : ndarray of shape (n_terms,)
        The prior variance of each, in the squared units of y.
    intercept_ : float
        The mean of the prediction under the inputs' laws.
    sobol_indices_ : Series
        Each term's share of the variance of the prediction. Every main effect is listed.
        Look one up as ``sobol_indices_[("a", "b")]``.
    total_indices_ : Series
        By input, the sum over the terms that hold it.
    noise_ : float
        The variance of the noise.
    lack_of_fit_ : float
        The variance of the signal that the terms leave out. If it is not small beside that
        of y, raise ``max_order``.
    y_train_ : ndarray of shape (n,)

    Examples
    --------
    >>> from skdoe import AnovaGPRegressor, SobolSampler
    >>> from skdoe.datasets import ishigami
    >>> X = SobolSampler(128, space=ishigami.space, random_state=0).sample()
    >>> model = AnovaGPRegressor(space=ishigami.space).fit(X, ishigami(X))
    >>> model.sobol_indices_.nlargest(3).round(2).to_dict()
    {('x2',): 0.44, ('x1',): 0.31, ('x1', 'x3'): 0.24}
    >>> effect, std = model.predict_effect(X, "x2", return_std=True)
    """

    def __init__(
        self,
        max_order: int | None = 2,
        *,
        kernel: str = "auto",
        space: SpaceLike | None = None,
        law: str = "auto",
        noise: float | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.max_order = max_order
        self.kernel = kernel
        self.space = space
        self.law = law
        self.noise = noise
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> Self:
        """Choose the terms, estimate their variances and condition on the runs.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, n_features)
            A DataFrame's text, bool and category columns are categorical inputs.
        y : array-like of shape (n,)
        """
        encoder, values, y = self._checked(X, y)
        laws = input_laws(encoder, values, self.space, self.law)
        margins = Margins(laws, laws.values(X), np.isin(range(encoder.n_inputs), encoder.numeric))
        noise, most_noise = (0.0, np.inf) if self.noise == "auto" else (float(self.noise), 0.0)
        calibration = Calibration(*response_scale(y), (1.0, 1.0), noise, most_noise)
        data = _observations(margins(X), y, calibration)
        family = AnovaFamily(self._kernels()[0], margins, min(len(margins.kept), MAX_ORDER))
        self._encoder, self._is_estimated = encoder, bool(np.ptp(y) > 0 and len(margins.kept))
        with blas_threads_for(len(y)):
            if not self._is_estimated:
                return self._adopt([_unestimated(family, data)], np.ones(1), calibration)
            best, order = self._estimate(family, data, calibration), self.max_order or MAX_ORDER
            if is_better_refitted(best, order, self.lack_of_fit_ / calibration.unit**2):
                calibration = replace(calibration, most_noise=min(most_noise, self.noise_))
                self._estimate(replace(family, max_order=order), data, calibration)
        return self

    def updated(self, X: Rows, y: Any, *, n_steps: int = 0) -> Self:
        """Return a copy that is fitted on more runs with the kernels and laws of this one.

        It takes the arguments of :meth:`fit`, old runs included, and costs far less. The
        kernels' parameters are kept, or refined from their present values in ``n_steps``.
        """
        check_is_fitted(self)
        model, before, n_steps = copy(self), self._fit, check_count("n_steps", n_steps, 0)
        check_keeps_runs(self.y_train_, y)
        encoder, _, y = model._checked(X, y)
        if not (self._is_estimated and np.ptp(y) > 0 and self._encoder.matches(encoder)):
            return model.fit(X, y)
        data = _observations(before.margins(X), y, before.calibration)
        n_steps *= len(y) <= MAX_ROWS
        with blas_threads_for(len(y)):
            fits = [
                Likelihood(m.family, data).maximize(m.parameters, 0.2, n_steps)
                for m in before.members
            ]
            return model._adopt(fits, before.weights, before.calibration)

    def posterior(self) -> Posterior:
        """Return the Gaussian belief about the noise-free response."""
        check_is_fitted(self)
        return MappedPosterior(self._fit.posterior, self._fit.sites)

    def predict_effect(
        self, X: Rows, term: Any, return_std: bool = False, return_cov: bool = False
    ) -> Any:
        """Predict one term. With ``intercept_``, those of ``terms_`` sum to :meth:`predict`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, n_features)
            Only the term's own columns affect the result.
        term : str, int or tuple of them
            Column names or positions. ``()`` is the constant. A term that was not chosen is 0.
        return_std, return_cov : bool, default=False
            Also return the effect's standard deviation, or its covariance.

        Returns
        -------
        mean : ndarray of shape (n,)
        std or cov : ndarray of shape (n,) or (n, n)
            Only if asked for.
        """
        return predict_from(self._effect(term), X, return_std, return_cov, include_noise=False)

    def sample_effect(
        self, X: Rows, term: Any, n_samples: int = 1, random_state: Seed = None
    ) -> Array:
        """Return paths of one term at ``X``, of shape (n, n_samples)."""
        return sample_from(self._effect(term), X, n_samples, as_generator(random_state))

    @property
    def sobol_indices_(self) -> pd.Series:
        check_is_fitted(self)
        if not self._is_estimated:
            raise _NoIndicesError(
                "The output is constant, or every input is, so there is no variance to share out."
            )
        with blas_threads_for(len(self._fit.members[0].gls.y)):
            variances = self._fit.term_variances
        by_term = {(label,): 0.0 for label in self._fit.margins.laws.labels}
        by_term |= zip(self.terms_, variances / (variances.sum() or 1), strict=True)
        index = pd.Index(list(by_term), name="term", tupleize_cols=False)
        return pd.Series(list(by_term.values()), index=index, name="sobol_index")

    @property
    def total_indices_(self) -> pd.Series:
        indices, labels = self.sobol_indices_, self._fit.margins.laws.labels
        totals = [indices[[label in term for term in indices.index]].sum() for label in labels]
        return pd.Series(totals, index=pd.Index(labels, name="input"), name="total_index")

    def _check_parameters(self) -> None:
        if self.max_order is not None:
            check_count("max_order, unless it is None,", self.max_order)
        check_choice("kernel", self.kernel, ["auto", *PROFILES])
        check_noise(self.noise)

    def _checked(self, X: Rows, y: Any) -> tuple[InputEncoder, Array, Array]:
        self._check_parameters()
        encoder, values, y = read_training_data(self, X, y)
        require_memory(
            4 * len(y) ** 2,
            f"An ANOVA GP on {len(y):,} rows",
            "Fit a random subset, or use sobol_indices on RBFNetwork(centers=500).",
        )
        self.y_train_ = y
        return encoder, values, y

    def _kernels(self) -> list[str]:
        return ["matern52", "gaussian", "matern32"] if self.kernel == "auto" else [self.kernel]

    def _estimate(
        self, plain: AnovaFamily, data: Observations, calibration: Calibration
    ) -> TermsFit:
        """Adopt the blend of the fits that a search finds, and return the best of them."""
        rng = as_generator(0 if self.random_state is None else self.random_state)
        fits = explore_on_subsets(plain, self._kernels(), data.canonical(), rng)
        weights = blend_weights(fits, 1 if len(data.y) > MAX_ROWS else _MOST_MEMBERS)
        calibration = replace(calibration, inflation=calibrate(fits, weights))
        members = [
            Likelihood(fits[k].family, data).at(fits[k].parameters) for k in np.flatnonzero(weights)
        ]
        self._adopt(members, weights[weights > 0], calibration)
        return best_of(fits)

    def _adopt(self, fits: list[TermsFit], weights: Array, calibration: Calibration) -> Self:
        self._fit = fit = AnovaFit(fits, weights, calibration, self.max_order or MAX_ORDER)
        self.terms_ = [fit.margins.laws.named(fit.margins.kept[list(term)]) for term in fit.terms]
        self.variances_ = weights @ [member.variances(fit.terms) for member in fit.members]
        constant = weights @ [member.gls.beta[0] for member in fit.members]
        self.intercept_ = float(calibration.origin + calibration.unit * constant)
        self.noise_, self.lack_of_fit_ = fit.posterior.noise, fit.lack_of_fit
        return self

    def _effect(self, term: Any) -> Posterior:
        check_is_fitted(self)
        fit = self._fit
        columns = fit.margins.laws.term(term)
        chosen = [own for own in fit.terms if tuple(fit.margins.kept[list(own)]) == columns]
        return MappedPosterior(fit.sum_of(chosen, has_trend=not columns), fit.sites)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")


def _observations(U: Array, y: Array, calibration: Calibration) -> Observations:
    scaled = (y - calibration.origin) / calibration.unit
    if calibration.noise == 0:  # under a stated noise, every run counts
        kept = originals(U, scaled)[0]
        U, scaled = U[kept], scaled[kept]
    known = np.full(len(U), calibration.noise / calibration.unit**2)
    return Observations(U, scaled, np.ones((len(U), 1)), known, np.zeros(len(U)))


def _unestimated(family: AnovaFamily, data: Observations) -> TermsFit:
    """Equal responses, or equal rows, say nothing about the kernel."""
    variance = 1.0 if len(data.y) < 2 or data.y.any() else max(data.known.max(), 1e-12)
    start = {"rates": 1.0, "nugget": 0.0 if data.y.any() else -20.0}
    return Likelihood(family, replace(data, variance=variance)).at(start)
