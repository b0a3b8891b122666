"""From the user's rows and responses to the sites and observations of a Gaussian process."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from skdoe.surrogates.gp.observations import Observations, independent_combinations
from skdoe.utils.encoding import InputEncoder, response_scale
from skdoe.utils.typing import Array, Rows

DEGREES = {"zero": -1, "constant": 0, "linear": 1, "quadratic": 2}
Trend = str | Callable[[Array], Any]

_WIDE = 100.0  # times σ², the prior variance of trend terms that the rows cannot determine


class Sites:
    """The map from rows to sites, which are the encoded inputs and then the trend's terms.

    Parameters
    ----------
    encoder : InputEncoder
    trend : str or callable
    prior : (mean, covariance), optional
        Of the trend's coefficients, in the user's units.
    values, y : ndarray
        The training inputs, from ``encoder.values``, and responses.
    """

    def __init__(
        self, encoder: InputEncoder, trend: Trend, prior: Any, values: Array, y: Array
    ) -> None:
        self.encoder, self.trend, self.in_user_units = encoder, trend, prior is not None
        terms = self._terms(values)
        n_terms = terms.shape[1]
        self.origin, self.unit = response_scale(y) if len(y) else (0.0, 1.0)
        # Only a free constant term lets the origin of y move.
        ones = np.ones(len(y))
        has_constant = (
            n_terms and np.abs(terms @ np.linalg.lstsq(terms, ones)[0] - 1).max(initial=0) < 1e-9
        )
        if prior is not None or not has_constant:
            self.origin, self.unit = 0.0, float(np.abs(y).max(initial=0)) or 1.0
        #: A prior on the coefficients, as rows of F, y, known and relative.
        self._prior_rows = np.empty((0, n_terms)), np.empty(0), np.empty(0), np.empty(0)
        if prior is not None:
            root, mean = _whitened_prior(prior, n_terms)
            self._prior_rows = root * self.unit, mean, np.ones(n_terms), np.zeros(n_terms)
        elif len(y) == 0 or (n_terms > 1 and np.linalg.matrix_rank(terms) > len(y) - 2):
            sizes = np.abs(terms).max(axis=0) if callable(trend) and len(y) else np.ones(n_terms)
            zeros = np.zeros(max(n_terms, 1))  # LAPACK needs a row even with no runs and no trend
            self._prior_rows = np.eye(len(zeros), n_terms) * sizes, zeros, zeros, zeros + _WIDE
        self.is_flat = len(self._prior_rows[0]) == 0
        self._combinations = np.eye(n_terms)
        if trend != "constant" and n_terms:
            self._combinations = independent_combinations(np.vstack([terms, self._prior_rows[0]]))

    def __call__(self, X: Rows) -> Array:
        return self.of_values(self.encoder.values(X))

    def of_values(self, values: Array) -> Array:
        """Return the sites of rows that ``encoder.values`` has checked."""
        return np.hstack([self.encoder.scale(values), self._terms(values) @ self._combinations])

    def trend_slopes(self, values: Array) -> Array:
        """Return the slopes of the trend along each encoded numeric column, as (k, n, q)."""
        step, encoder = 1e-5, self.encoder
        slopes = np.empty((len(encoder.numeric), len(values), self._combinations.shape[1]))
        for k, (j, span) in enumerate(zip(encoder.numeric, encoder.span, strict=True)):
            up, down = values.copy(), values.copy()
            up[:, j] += step * span
            down[:, j] -= step * span
            change = (self._terms(up) - self._terms(down)) @ self._combinations
            slopes[k] = change * span / (up[:, [j]] - down[:, [j]])
        return slopes

    def observations(
        self, values: Array, y: Array, noise: Array, gradients: Array | None, **settings: Any
    ) -> Observations:
        """Return the data of a fit. ``noise`` holds each response's known variance."""
        U, F = np.hsplit(self.of_values(values), [len(self.encoder.source)])
        parts = [(F, (y - self.origin) / self.unit, noise / self.unit**2, np.zeros(len(y)))]
        if gradients is not None:
            slopes = gradients[:, self.encoder.numeric] * self.encoder.span / self.unit
            exact = np.zeros(len(y))
            parts += [
                (*pair, exact, exact)
                for pair in zip(self.trend_slopes(values), slopes.T, strict=True)
            ]
        n_slopes = len(parts) - 1
        parts.append((self._prior_rows[0] @ self._combinations, *self._prior_rows[1:]))
        F, y, known, relative = (np.concatenate(part) for part in zip(*parts, strict=True))
        return Observations(U, y, F, known, relative, n_slopes=n_slopes, **settings)

    def user_terms(self, values: Array) -> Array:
        """Return the trend's terms in the user's units: 1, each x, each product of two."""
        if not callable(self.trend):
            numeric = np.delete(values, list(self.encoder.levels), axis=1)
            indicators = self.encoder.scale(values)[:, len(self.encoder.numeric) :] > 0
            return _polynomial(numeric, indicators, DEGREES[self.trend])
        terms = np.asarray(self.trend(values.copy()), dtype=np.float64)
        if terms.ndim not in (1, 2) or len(terms) != len(values) or not np.isfinite(terms).all():
            raise ValueError(
                f"trend must map X of shape {values.shape} to finite terms of shape "
                f"({len(values)}, q); it returned shape {terms.shape}."
            )
        return terms if terms.ndim == 2 else terms[:, None]

    def _terms(self, values: Array) -> Array:
        if self.trend == "constant":
            return np.ones((len(values), 1))
        if callable(self.trend) or self.in_user_units:
            return self.user_terms(values)
        numeric, indicators = np.hsplit(self.encoder.scale(values), [len(self.encoder.numeric)])
        return _polynomial(2 * numeric - 1, indicators, DEGREES[self.trend])


def _polynomial(numeric: Array, indicators: Array, degree: int) -> Array:
    first, second = np.triu_indices(numeric.shape[1] if degree == 2 else 0)
    by_degree = [
        np.ones((len(numeric), 1)),
        np.hstack([numeric, indicators]),
        numeric[:, first] * numeric[:, second],
    ]
    return np.hstack([np.empty((len(numeric), 0)), *by_degree[: degree + 1]])


def _whitened_prior(prior: Any, n_terms: int) -> tuple[Array, Array]:
    """Return L⁻¹ and L⁻¹ mean, where L L' is the covariance."""
    try:
        mean, cov = (np.asarray(part, dtype=np.float64) for part in prior)
        factor = np.linalg.cholesky(
            cov if cov.ndim == 2 else np.diag(np.broadcast_to(cov, n_terms))
        )
        root = solve_triangular(factor, np.eye(n_terms), lower=True)
        return root, root @ np.broadcast_to(mean, n_terms)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"trend_prior must be (mean, covariance) of the trend's {n_terms} coefficients, with "
            f"positive variances or a positive definite matrix; got {prior!r}."
        ) from error
