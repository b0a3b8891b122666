"""Kriging as a scikit-learn regressor."""

from collections.abc import Callable
from copy import copy
from dataclasses import fields
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skdoe.posterior.base import Posterior
from skdoe.posterior.predictor import PosteriorRegressor, predict_from, sample_from
from skdoe.space import SpaceLike, as_space
from skdoe.surrogates.gp.sites import Trend
from skdoe.surrogates.kriging.fit import KrigingFit
from skdoe.surrogates.kriging.setup import KrigingSetup, Runs
from skdoe.utils.checks import by_name, check_count, check_keeps_runs, check_variances
from skdoe.utils.encoding import InputEncoder, read_training_data
from skdoe.utils.random import as_generator
from skdoe.utils.rows import unmasked
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows, Seed


class KrigingRegressor(PosteriorRegressor):
    """Gaussian-process regression: y = trend + process + noise.

    Parameters
    ----------
    kernel : str, default="auto"
        ``"auto"`` fits several kernels, with warps of the inputs and of the response, and blends
        the best. The others are ``"matern52"``, ``"matern32"``, ``"exponential"``,
        ``"gaussian"``, and the intrinsic ``"cubic"`` and ``"thin_plate"``, whose trend is at
        least linear.
    trend : {"zero", "constant", "linear", "quadratic"} or callable, default="constant"
        A callable maps a float array (n, n_features) to terms (n, q). The coefficients are
        estimated by generalised least squares, and their uncertainty is part of the variance.
    noise : "auto" or float, default="auto"
        The variance of the noise, in the squared units of y. 0 interpolates.
    separable : bool, default=False
        Use a product of one-dimensional kernels, and not a function of the scaled distance.
    length_scale : float or array-like of shape (n_features,), optional
        In the units of X. By default estimated; for an intrinsic kernel, each input's range.
    variance : float, optional
        Of the process, in the squared units of y. By default estimated.
    trend_prior : (mean, covariance), optional
        A Gaussian prior on the trend's coefficients, in the user's units (Bayesian kriging).
        The covariance is a matrix, its diagonal or one variance.
    likelihood : {"restricted", "full"}, default="restricted"
    random_state : int, RandomState, Generator or None
        Picks the subsets on which a fit of more than 256 rows starts. None acts as 0.

    Attributes
    ----------
    length_scale_ : ndarray of shape (n_features,)
    variance_ : float
    trend_coef_ : ndarray of shape (q,)
        On 1, each input, then each product of two.
    jitter_ : float
        The share by which the diagonal was raised to keep the matrix positive definite.
        These four describe the heaviest kernel of a blend.
    noise_ : float
        The variance of the noise.
    y_train_ : ndarray of y's shape

    With a 2-D ``y`` each column has its own fit, and attributes and results gain a last axis.
    As in scikit-learn, ``sample_y`` keeps its samples last.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import KrigingRegressor
    >>> X = np.linspace(0, 3, 10)[:, None]
    >>> mean, std = KrigingRegressor().fit(X, np.sin(X[:, 0])).predict([[1.5]], return_std=True)
    >>> mean.round(4), bool(std < 1e-3)
    (array([0.9975]), True)
    """

    def __init__(
        self,
        kernel: str = "auto",
        *,
        trend: Trend = "constant",
        noise: float | str = "auto",
        separable: bool = False,
        length_scale: Any = None,
        variance: float | None = None,
        trend_prior: Any = None,
        likelihood: str = "restricted",
        random_state: Seed = None,
    ) -> None:
        self.kernel = kernel
        self.trend = trend
        self.noise = noise
        self.separable = separable
        self.length_scale = length_scale
        self.variance = variance
        self.trend_prior = trend_prior
        self.likelihood = likelihood
        self.random_state = random_state

    def fit(self, X: Rows, y: Any, y_var: Any = None, gradients: Any = None) -> Self:
        """Estimate the parameters and condition on the runs.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, n_features)
            A DataFrame's text, bool and category columns are categorical inputs.
        y : array-like of shape (n,) or (n, n_outputs)
        y_var : float, or array-like of shape (n,) or of y's shape, optional
            The known noise variance of each response. It adds to a numeric ``noise``, and
            replaces ``"auto"``.
        gradients : array-like of shape (n, n_features) or (n, n_features, n_outputs), optional
            Exact derivatives of y. Those along categorical inputs are ignored.
        """
        setup = self._setup()
        return self._fit_outputs(X, y, y_var, gradients, lambda _, *data: setup.fit(*data))

    def updated(
        self, X: Rows, y: Any, y_var: Any = None, gradients: Any = None, *, n_steps: int = 0
    ) -> Self:
        """Return a copy that is fitted on more runs with the kernels and weights of this one.

        It takes the arguments of :meth:`fit`, old runs included, and costs far less. The
        kernels' parameters are kept, or refined from their present values in ``n_steps``.
        """
        check_is_fitted(self)
        check_keeps_runs(self.y_train_, y)
        setup, fits, n_steps = self._setup(), self._fits, check_count("n_steps", n_steps, 0)
        return copy(self)._fit_outputs(
            X, y, y_var, gradients, lambda k, *data: setup.update(fits[k], n_steps, *data)
        )

    def posterior(self) -> Posterior:
        """Return the Gaussian belief about the noise-free response."""
        check_is_fitted(self)
        if len(self._fits) > 1:
            raise ValueError("A posterior is of one response; fit on one column of y.")
        return self._fits[0].posterior()

    def prior(self, space: SpaceLike) -> Posterior:
        """Return the belief on ``space`` before any run, for a design. It needs no fit.

        Length scales that are not given are 0.3 √d times each range, and the variance is 1.
        Without ``trend_prior``, the trend's terms have 100 times the variance of the process.
        """
        space = as_space(space)
        encoder = InputEncoder(space.extremes(), type(self).__name__)
        no_runs = Runs(np.empty((0, len(space))), np.empty(0))
        return self._setup().fit(encoder, no_runs).posterior()

    def predict(
        self,
        X: Rows,
        return_std: bool = False,
        return_cov: bool = False,
        include_noise: bool = False,
    ) -> Any:
        options = return_std, return_cov, include_noise
        return self._per_output(lambda fit: predict_from(fit.posterior(), X, *options))

    def sample_y(self, X: Rows, n_samples: int = 1, random_state: Seed = None) -> Array:
        rng = as_generator(random_state)
        paths = self._per_output(lambda fit: sample_from(fit.posterior(), X, n_samples, rng))
        return np.moveaxis(paths, 1, -1)

    def predict_gradient(self, X: Rows, return_std: bool = False) -> Any:
        """Return the derivatives of the prediction, of shape (n, n_features).

        With ``return_std``, also the standard deviation of the response's own derivatives.
        Those along categorical inputs are NaN.
        """
        mean, variance = self._per_output(lambda fit: fit.gradient(X, return_std))
        return (mean, np.sqrt(variance)) if return_std else mean

    def loo(self, include_noise: bool = False) -> tuple[Array, Array]:
        """Return the mean and standard deviation at each training row, had its y been left out.

        The trend is estimated again each time, in closed form; the kernel's parameters are not.
        """
        mean, variance = self._per_output(lambda fit: fit.leave_one_out(include_noise))
        return mean, np.sqrt(variance)

    def summary(self) -> Any:
        """Return what was chosen and which inputs matter: ``.models``, ``.inputs`` and ``.q2``.

        A 2-D ``y`` gives a list with one for each column.
        """
        check_is_fitted(self)
        summaries = [fit.summary() for fit in self._fits]
        return summaries if self._has_columns else summaries[0]

    @property
    def length_scale_(self) -> Array:
        return self._per_output(KrigingFit.length_scales)

    @property
    def trend_coef_(self) -> Array:
        return self._per_output(KrigingFit.trend_coefficients)

    def _check_parameters(self) -> None:
        self._setup()

    def _setup(self) -> KrigingSetup:
        return KrigingSetup(*(getattr(self, field.name) for field in fields(KrigingSetup)))

    def _fit_outputs(
        self, X: Rows, y: Any, y_var: Any, gradients: Any, fit: Callable[..., KrigingFit]
    ) -> Self:
        encoder, values, y = read_training_data(self, X, y, multi_output=True)
        values, Y = values.copy(), y.reshape(len(y), -1)
        gradients = by_name(gradients, encoder.names, "gradients")
        if y_var is not None and np.ndim(y_var) == 0:
            y_var = np.full(len(y), y_var)
        variances = [
            column if column is None else check_variances(column, len(y))
            for column in _per_column("y_var", y_var, (len(y),), Y.shape[1])
        ]
        slopes = _per_column("gradients", gradients, values.shape, Y.shape[1])
        if gradients is not None and not np.isfinite(np.array(slopes)[..., encoder.numeric]).all():
            raise ValueError("gradients contains NaN or infinity.")
        with blas_threads_for(len(y)):
            columns = enumerate(zip(Y.T, variances, slopes, strict=True))
            self._fits = [fit(k, encoder, Runs(values, *column)) for k, column in columns]
        self.y_train_, self._has_columns = y, y.ndim == 2
        self.noise_ = self._per_output(lambda fit: fit.posterior().noise)
        self.variance_ = self._per_output(lambda fit: fit.members[0].scale * fit.sites.unit**2)
        self.jitter_ = self._per_output(lambda fit: fit.members[0].jitter)
        return self

    def _per_output(self, compute: Callable[[KrigingFit], Any]) -> Any:
        """Return a result or a tuple of them, stacked along a last axis if y had columns."""
        check_is_fitted(self)
        with blas_threads_for(len(self._fits[0].y)):
            results = [compute(fit) for fit in self._fits]
        if not self._has_columns:
            return results[0]
        if isinstance(results[0], tuple):
            return tuple(np.stack(parts, axis=-1) for parts in zip(*results, strict=True))
        return np.stack(results, axis=-1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fits")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _per_column(name: str, given: Any, shape: tuple[int, ...], n_outputs: int) -> list[Any]:
    """Split an optional argument of ``fit`` among the columns of y."""
    if given is None:
        return [None] * n_outputs
    array = np.asarray(unmasked(given), dtype=np.float64)
    if array.shape == (*shape, n_outputs):
        return list(np.moveaxis(array, -1, 0))
    if array.shape == shape and (len(shape) == 1 or n_outputs == 1):
        return [array] * n_outputs
    expected = shape if n_outputs == 1 else (*shape, n_outputs)
    raise ValueError(f"{name} must have shape {expected}; got {array.shape}.")
