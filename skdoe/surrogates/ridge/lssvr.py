"""Least-squares support vector regression."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from skdoe.kernels.kernel import PROFILES
from skdoe.posterior.base import Posterior
from skdoe.posterior.predictor import PosteriorRegressor
from skdoe.surrogates.ridge.kernel_ridge import fit_kernel_ridge
from skdoe.surrogates.ridge.weighted_runs import Merged, read_runs
from skdoe.surrogates.widths import given_rates, is_tuned, widths_from
from skdoe.utils.checks import check_choice, check_flag, check_positive
from skdoe.utils.typing import Rows


class LSSVR(PosteriorRegressor):
    """Least-squares support vector regression: (Ω + I / C) a + b = y, with Σ a = 0.

    Parameters
    ----------
    C : "loo" or float, default="loo"
        The weight of the squared errors; it has no unit. ``"loo"`` minimises the leave-one-out
        error.
    kernel : {"gaussian", "matern52", "matern32", "exponential"}, default="gaussian"
        A function of the distance r in length scales; the Gaussian is exp(-r² / 2).
    length_scale : "loo", float or array-like of shape (n_features,), default="loo"
        The width, in the units of X. With ``"loo"`` each input has its own: their ratios come
        from the likelihood, and their common size from leave-one-out.
    fit_intercept : bool, default=True
        Otherwise b = 0, and a is free.

    Attributes
    ----------
    C_ : float
    length_scale_ : ndarray of shape (n_features,)
    support_vectors_ : ndarray of shape (n_sites, n_features)
        The distinct rows, with codes for levels.
    dual_coef_ : ndarray of shape (n_sites,)
    intercept_ : float
    noise_ : float
        The variance of the noise on a run of weight 1.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import LSSVR
    >>> X = np.linspace(0, 3, 12)[:, None]
    >>> LSSVR().fit(X, np.sin(X[:, 0])).predict([[1.5]]).round(3)
    array([0.997])
    """

    def __init__(
        self,
        C: float | str = "loo",
        *,
        kernel: str = "gaussian",
        length_scale: Any = "loo",
        fit_intercept: bool = True,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.length_scale = length_scale
        self.fit_intercept = fit_intercept

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Choose C and the widths, and solve for the coefficients.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, n_features)
            A DataFrame's text, bool and category columns are categorical inputs.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            A weight of k is the same as k copies of the run.
        """
        self._check_parameters()
        penalty = None if is_tuned(self.C) else 1 / float(self.C)
        encoder, *runs = read_runs(self, X, y, sample_weight)
        rates = given_rates(encoder, "length_scale", self.length_scale)
        self._fit = fit = fit_kernel_ridge(
            encoder, Merged.of(*runs), self.kernel, rates, penalty, self.fit_intercept
        )
        self.C_, self.length_scale_ = 1 / fit.penalty, widths_from(encoder, fit.rates)
        self.support_vectors_, self.dual_coef_ = fit.nodes, fit.coef
        self.intercept_, self.noise_ = fit.intercept, fit.posterior.noise
        return self

    def posterior(self) -> Posterior:
        """Return the belief of the Gaussian process whose mean this model is."""
        check_is_fitted(self, "C_")
        return self._fit.posterior

    def _check_parameters(self) -> None:
        check_choice("kernel", self.kernel, PROFILES)
        check_flag("fit_intercept", self.fit_intercept)
        if not is_tuned(self.C):
            check_positive("C, unless it is 'loo',", self.C)
