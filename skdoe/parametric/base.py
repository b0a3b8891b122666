"""What every least-squares model can say once it is linearised at its estimate."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.utils.validation import check_is_fitted

from skdoe.optimal.linearization import Linearization, Spectrum
from skdoe.parametric.ellipsoid import Ellipsoid
from skdoe.parametric.noise import Whitener
from skdoe.posterior.linear import LinearPosterior
from skdoe.posterior.predictor import PosteriorRegressor
from skdoe.space.space import SpaceLike
from skdoe.utils.checks import check_level
from skdoe.utils.encoding import response_scale
from skdoe.utils.rows import map_blocks
from skdoe.utils.typing import Array, Rows


class ParametricRegressor(PosteriorRegressor):
    """A model with a few parameters, fitted by least squares.

    A subclass writes ``fit``, which ends with :meth:`_record`, :meth:`linearize` and
    :meth:`refit`.
    """

    _remedy = "Remove or fix a parameter, or add runs at other settings."

    def linearize(self, X: Rows, sets: Any = None) -> list[Linearization]:
        """Return the model near each of the parameter ``sets`` (m, p), for rows like ``X``.

        By default there is one, near its estimate, or near its own ``params`` before ``fit``.
        """
        raise NotImplementedError

    def refit(self, Y: Array, X: Rows) -> tuple[Array, Array]:
        """Fit other responses ``Y`` (m, n) to the training rows, starting from the estimate.

        The model is left as it is. Returns where each fit stopped (m, p), and its predictions at
        ``X`` (m, len(X)), which are NaN if it did not converge.
        """
        raise NotImplementedError

    def jacobian(self, X: Rows) -> Array:
        """Return the derivatives of the response by the parameters, of shape (n, p)."""
        raise NotImplementedError

    def get_n_params(self, space: SpaceLike) -> int:
        """Return the number of parameters that the model has on ``space``."""
        raise NotImplementedError

    def _record(
        self,
        local: Linearization,
        spectrum: Spectrum,
        rss: float,
        y: Array,
        whitener: Whitener,
        rank: int | None = None,
    ) -> None:
        """Keep a fit, given the spectrum of its whitened Jacobian, whose rank a ridge may hide."""
        self._local, self._spectrum, self._whitener = local, spectrum, whitener
        self.params_: Any = local.params
        self.param_names_, self.rss_ = local.names, rss
        self.dof_ = max(whitener.n_runs - (rank or spectrum.rank), 0)
        spread = response_scale(y)[1] ** 2
        # With no run to spare, the noise could be anything up to the spread of the responses.
        estimate = rss / self.dof_ if self.dof_ else spread
        self.noise_ = estimate if whitener.variance is None else whitener.variance
        # Strategies compare variance with noise, so an exact fit keeps a trace of both.
        self._posterior_noise = max(self.noise_, 1e-30 * spread)
        self._null_scales = np.where(spectrum.norms > 0, spectrum.norms, 1.0)

    def predict(
        self,
        X: Rows,
        return_std: bool = False,
        return_cov: bool = False,
        include_noise: bool = False,
    ) -> Any:
        """Predict the response at ``X``, with its linearised uncertainty on request.

        ``return_std`` and ``return_cov`` are of the noise-free response unless ``include_noise``.
        """
        check_is_fitted(self)
        if return_std or return_cov:
            return super().predict(X, return_std, return_cov, include_noise)
        assert self._local.predict is not None
        return map_blocks(self._local.predict, X, len(self.params_))

    def posterior(self) -> LinearPosterior:
        """Return the linearised belief, with covariance J(A) C J(B)'.

        It is very wide in directions that the runs so far leave open, so that a strategy
        looks there next.
        """
        check_is_fitted(self)
        assert self._local.predict is not None
        spectrum = self._spectrum
        open_directions = spectrum.directions[spectrum.is_null].T / self._null_scales[:, None]
        root = np.sqrt(self._posterior_noise) * np.hstack([spectrum.root(), 1e4 * open_directions])
        return LinearPosterior(
            self._local.predict, self._local.jacobian, root, self._posterior_noise
        )

    def is_regular(self) -> bool:
        """Return whether the estimate is an isolated minimum, as :meth:`refit` needs."""
        return not self._spectrum.is_null.any()

    def refit_plan(self) -> tuple[int, str]:
        """Return how many fits make a call of :meth:`refit` pay, and what should share the calls.

        Threads start at once and suit array code; processes first spend seconds on imports.
        """
        return 400, "threads"

    def require_identified(self) -> None:
        """Raise an error that names the parameters that the runs do not identify, if any."""
        check_is_fitted(self)
        self._spectrum.require_identified(self.param_names_, "from these runs", self._remedy)

    def _require_inference(self) -> None:
        self.require_identified()
        if self.dof_ == 0 and self._whitener.variance is None:
            raise ValueError(
                f"{len(self.params_)} parameters leave no run to estimate the noise. Add runs, "
                "or give its variance as noise."
            )

    @property
    def covariance_(self) -> Array:
        """The asymptotic covariance of the estimate, of shape (p, p)."""
        self._require_inference()
        root = np.sqrt(self.noise_) * self._spectrum.root()
        if self._local.to_params is not None:
            root = self._local.to_params @ root
        return root @ root.T

    @property
    def stderr_(self) -> Array:
        """The standard errors of the estimate, of shape (p,)."""
        return np.sqrt(np.diag(self.covariance_))

    def _radius(self, level: float, n_dimensions: int = 1) -> float:
        """Return how many standard errors a confidence region reaches."""
        check_level(level)
        if self._whitener.variance is not None:
            return float(np.sqrt(stats.chi2.ppf(level, n_dimensions)))
        return float(np.sqrt(n_dimensions * stats.f.ppf(level, n_dimensions, self.dof_)))

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return ``estimate``, ``stderr`` and the interval ``low``, ``high``, by parameter."""
        stderr = self.stderr_
        reach = self._radius(level) * stderr
        columns = {"estimate": self.params_, "stderr": stderr}
        columns |= {"low": self.params_ - reach, "high": self.params_ + reach}
        return pd.DataFrame(columns, index=pd.Index(self.param_names_, name="parameter"))

    def confidence_ellipsoid(self, level: float = 0.95) -> Ellipsoid:
        """Return the joint confidence region of the linearised model."""
        covariance = self.covariance_
        radius = self._radius(level, len(covariance))
        return Ellipsoid(self.param_names_, self.params_, covariance, radius)

    def predict_band(
        self,
        X: Rows,
        level: float = 0.95,
        *,
        include_noise: bool = False,
        simultaneous: bool = False,
    ) -> tuple[Array, Array]:
        """Return the lower and upper confidence limits of the response, each of shape (n,).

        ``include_noise`` gives those of a new run. A ``simultaneous`` band (Scheffé's) holds
        at all settings at once.
        """
        self._require_inference()
        mean, std = self.predict(X, return_std=True, include_noise=include_noise)
        reach = std * self._radius(level, len(self.params_) + include_noise if simultaneous else 1)
        return mean - reach, mean + reach
