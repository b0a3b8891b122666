"""Prediction and sample paths for any regressor that has a posterior."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from skdoe.posterior.base import Posterior, check_cov_size
from skdoe.utils.checks import check_count
from skdoe.utils.linalg import gaussian_draws
from skdoe.utils.random import as_generator
from skdoe.utils.rows import map_blocks
from skdoe.utils.typing import Array, Rows, Seed


class PosteriorRegressor(RegressorMixin, BaseEstimator):
    """A regressor that writes ``fit`` and ``posterior``."""

    def posterior(self) -> Posterior:
        """Return the Gaussian belief about the noise-free response."""
        raise NotImplementedError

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
        return_std, return_cov : bool, default=False
            Also return the standard deviation, or the covariance, of the noise-free response.
        include_noise : bool, default=False
            Give the uncertainty of a new run instead.

        Returns
        -------
        mean : ndarray of shape (n,)
        std : ndarray of shape (n,)
            Only if ``return_std``.
        cov : ndarray of shape (n, n)
            Only if ``return_cov``.
        """
        return predict_from(self.posterior(), X, return_std, return_cov, include_noise)

    def sample_y(self, X: Rows, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Return paths of the noise-free response at ``X``, of shape (n, n_samples)."""
        return sample_from(self.posterior(), X, n_samples, as_generator(random_state))


def predict_from(
    posterior: Posterior, X: Rows, return_std: bool, return_cov: bool, include_noise: bool
) -> Any:
    """Return what :meth:`PosteriorRegressor.predict` documents."""
    if return_std and return_cov:
        raise ValueError("Set only one of return_std and return_cov.")
    if return_cov:
        check_cov_size(X, X)
        belief = posterior.at(X)
        cov = belief.cov(belief)
        cov[np.diag_indices_from(cov)] = belief.variance + include_noise * belief.noise
        return belief.mean, cov
    if not return_std:
        return posterior.mean(X)

    def moments(rows: Rows) -> Array:
        belief = posterior.at(rows)
        return np.column_stack([belief.mean, belief.variance + include_noise * belief.noise])

    mean, variance = map_blocks(moments, X, posterior.width).T
    return mean.copy(), np.sqrt(variance)


def sample_from(posterior: Posterior, X: Rows, n_samples: int, rng: np.random.Generator) -> Array:
    """Return what :meth:`PosteriorRegressor.sample_y` documents."""
    mean, cov = predict_from(posterior, X, return_std=False, return_cov=True, include_noise=False)
    return mean[:, None] + gaussian_draws(cov, check_count("n_samples", n_samples), rng)
