"""Kernel smoothing as a scikit-learn regressor."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from skdoe.surrogates.smoothing.bandwidths import Smoother, rule_of_thumb, tuned
from skdoe.surrogates.widths import given_rates, input_groups, widths_from
from skdoe.utils.checks import check_choice, check_count
from skdoe.utils.encoding import read_training_data, response_scale
from skdoe.utils.rows import map_blocks
from skdoe.utils.typing import Array, Rows

_POWERS = {"gaussian": 0, "epanechnikov": 1, "biweight": 2, "triweight": 3}


class NadarayaWatson(RegressorMixin, BaseEstimator):
    """A weighted mean of the nearby responses, or a weighted plane through them.

    Memory is linear in the rows. Far from all of them it predicts the nearest one's response.

    Parameters
    ----------
    bandwidth : "loo", float or array-like of shape (n_features,), default="loo"
        In the units of X, where two levels of a categorical input are 1 apart. ``"loo"``
        chooses one per input, by leave-one-out.
    degree : {0, 1}, default=0
        Local constant or local linear. The latter is much more accurate on a smooth response.
    kernel : {"gaussian", "epanechnikov", "biweight", "triweight"}, default="gaussian"
        With r the distance in bandwidths: exp(-r² / 2), or (1 - r²)₊ to the power 1, 2 or 3.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        Infinite for an input that never varied.
    noise_ : float
        The variance of the responses about the smooth.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import NadarayaWatson
    >>> X = np.linspace(0, 3, 60)[:, None]
    >>> NadarayaWatson().fit(X, np.sin(X[:, 0])).predict([[1.0], [100.0]]).round(2)
    array([0.84, 0.14])
    """

    def __init__(
        self, bandwidth: Any = "loo", *, degree: int = 0, kernel: str = "gaussian"
    ) -> None:
        self.bandwidth = bandwidth
        self.degree = degree
        self.kernel = kernel

    def fit(self, X: Rows, y: Any) -> Self:
        """Store the runs, and choose the bandwidths.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, n_features)
            A DataFrame's text, bool and category columns are categorical inputs.
        y : array-like of shape (n,)
        """
        self._check_parameters()
        encoder, values, y = read_training_data(self, X, y)
        origin, unit = response_scale(y)
        U, z, copies = _shuffled(encoder.scale(values), (y - origin) / unit)
        groups = input_groups(encoder)
        ones = np.ones(len(np.unique(groups)))
        smoother = Smoother(U, z, copies, groups, _POWERS[self.kernel], int(self.degree), ones)
        varies = bool(np.ptp(y))
        if (rates := given_rates(encoder, "bandwidth", self.bandwidth)) is not None:
            smoother = replace(smoother, rates=np.minimum(rates, 1e100))
        elif varies and len(groups) and len(y) > 2:
            smoother = tuned(smoother)
        else:
            smoother = replace(smoother, rates=rule_of_thumb(smoother))
        noise = 1.0 if len(y) == 1 else 1e-12  # a trace keeps the shape of the variance
        if varies:
            misses, _, variances = smoother.leave_out(smoother.leaves)
            noise = max(float(np.mean(misses**2) / np.mean(variances)), 1e-24)
        self._encoder, self._smoother, self._origin, self._unit = encoder, smoother, origin, unit
        self.bandwidth_, self.noise_ = widths_from(encoder, smoother.rates), noise * unit**2
        return self

    def _check_parameters(self) -> None:
        check_choice("kernel", self.kernel, _POWERS)
        if check_count("degree", self.degree, minimum=0) > 1:
            raise ValueError(f"degree must be 0 or 1; got {self.degree!r}.")

    def predict(
        self,
        X: Rows,
        return_std: bool = False,
        return_cov: bool = False,
        include_noise: bool = False,
    ) -> Any:
        """Predict the response at ``X``.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, n_features)
        return_std : bool, default=False
            Also return a standard deviation of the noise-free response, which grows with the
            distance from the runs.
        return_cov : bool, default=False
            Not offered: a smoother has no joint posterior.
        include_noise : bool, default=False
            Give the uncertainty of a new run instead.

        Returns
        -------
        mean : ndarray of shape (n,)
        std : ndarray of shape (n,)
            Only if ``return_std``.
        """
        check_is_fitted(self)
        if return_cov:
            raise ValueError("NadarayaWatson has no covariance; use return_std, or LSSVR.")

        def moments(rows: Rows) -> Array:
            return np.column_stack(self._smoother.at(self._encoder(rows)))

        fit, spread = map_blocks(moments, X, self.n_features_in_).T
        mean = self._origin + self._unit * fit
        return (mean, np.sqrt(self.noise_ * (spread + include_noise))) if return_std else mean


def _shuffled(U: Array, y: Array) -> tuple[Array, Array, Array]:
    """Return the rows in a random order that ignores the given one, and labels of copies.

    Predictions are wanted at new sites, so a site is left out whole. But sites of many rows each
    are the inputs' own levels, where they are wanted too: those go whole only if all rows agree.
    """
    keys = np.rint(np.column_stack([y, U]) * 2.0**30)
    order = np.lexsort(keys.T)
    differs = np.diff(keys[order], axis=0, prepend=np.nan) != 0
    opens_site = differs[:, 1:].any(axis=1) | (np.arange(len(y)) == 0)
    sites = np.cumsum(opens_site) - 1
    is_mixed = np.bincount(sites, differs[:, 0] & ~opens_site) > 0
    labels = np.cumsum(opens_site | (is_mixed[sites] & (len(y) > 3 * sites[-1])))
    shuffle = np.random.default_rng(0).permutation(len(y))
    return U[order[shuffle]], y[order[shuffle]], labels[shuffle]
