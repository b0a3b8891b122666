"""A neural network with one hidden layer, treated as a nonlinear regression."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skdoe.optimal.linearization import Linearization, Spectrum
from skdoe.parametric.base import ParametricRegressor
from skdoe.parametric.levenberg import fit_many
from skdoe.parametric.network import Network
from skdoe.parametric.noise import Whitener
from skdoe.space.space import SpaceLike, as_space
from skdoe.utils.checks import check_count, require_memory
from skdoe.utils.encoding import InputEncoder, read_training_data, response_scale
from skdoe.utils.random import as_generator
from skdoe.utils.rows import map_blocks, sample_of
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows, Seed

_PRIOR_STD = 10.0  # of a weight, in coded inputs and a standardised response
_SEARCH_RIDGE = 1e-4
_LEAST_RIDGE = 1e-13
_SIFTING_ROWS = 400


class TanhNetwork(ParametricRegressor):
    """``y = c + Σ v_k tanh(b_k + w_k·x)``, fitted by Levenberg-Marquardt from many starts.

    The weights have a very wide normal prior. It vanishes beside any information in the data,
    and keeps the fit and its uncertainty finite when units are redundant or saturated.

    Parameters
    ----------
    n_hidden : int, default=2
    params : array-like of shape (p,), optional
        Weights in the user's units: c, then v_k, b_k and w_k for each unit in turn. The fit
        starts from them alone, and before ``fit`` they serve a design.
    n_starts : int, default=24
    noise : "auto" or float, default="auto"
        The variance of the noise, if known.
    random_state : int, RandomState, Generator or None

    Attributes
    ----------
    params_, stderr_ : ndarray of shape (p,)
        With ``p = 1 + n_hidden * (n_inputs + 2)``; each level counts as an input.
    covariance_ : ndarray of shape (p, p)
    param_names_ : list of str
    rss_, noise_ : float
    dof_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import TanhNetwork
    >>> X = np.linspace(-3, 3, 20)[:, None]
    >>> model = TanhNetwork(1, random_state=0).fit(X, 1 + 2 * np.tanh(X[:, 0] - 0.5))
    >>> model.params_.round(4)
    array([ 1. ,  2. , -0.5,  1. ])
    """

    def __init__(
        self,
        n_hidden: int = 2,
        *,
        params: Any = None,
        n_starts: int = 24,
        noise: Any = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.params = params
        self.n_starts = n_starts
        self.noise = noise
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> Self:
        """Estimate the weights from rows ``X`` (n, d) and responses ``y`` (n,)."""
        encoder, values, y = read_training_data(self, X, y)
        whitener = Whitener(len(y), self.noise)
        net = Network(encoder, values, self.n_hidden, *response_scale(y))
        inputs, target, p = (
            net.coding.code(values),
            whitener((y - net.origin) / net.unit),
            len(net.names),
        )
        n_starts = check_count("n_starts", self.n_starts)
        require_memory((3 * len(y) + n_starts * p) * p, f"A fit of {p:,} weights", "Use fewer.")
        self._net, self._inputs, self._whitener = net, inputs, whitener

        # Starts are sifted on a sample of many rows.
        rows = sample_of(len(y), max(_SIFTING_ROWS, 10 * p) if np.ndim(self.noise) == 0 else len(y))
        if self.params is None:
            sets = net.random_starts(
                inputs[rows], y[rows], n_starts, as_generator(self.random_state)
            )
        else:
            sets = net.to_coded(self.params)[None]
        # Weak starts drop out early, and then the ridge follows the noise that is left.
        ridge, rank = _SEARCH_RIDGE, p - self.n_hidden * int((~inputs.any(axis=0)).sum())
        for n_kept, max_steps in [(len(sets), 25), (-(-len(sets) // 4), 100), (1, 100), (1, 100)]:
            seen = rows if n_kept > 1 else slice(None)
            sets, costs, _ = fit_many(
                partial(self._linearize_runs, rows=seen),
                np.tile(target[seen], (n_kept, 1)),
                sets[:n_kept],
                ridge=ridge,
                tolerance=1e-6 if n_kept == 1 else 1e-3,
                max_steps=max_steps,
            )
            sets, self._ridge = sets[np.argsort(costs, kind="stable")], ridge
            rss = float(((target - self._linearize_runs(sets[:1])[0]) ** 2).sum())
            if whitener.variance is not None:
                noise = whitener.variance / net.unit**2
            else:
                noise = rss / (len(y) - rank) if len(y) > rank else _SEARCH_RIDGE * _PRIOR_STD**2
            ridge = ridge if max_steps == 25 else max(noise / _PRIOR_STD**2, _LEAST_RIDGE)

        self._coded = net.canonical(sets[0]) if self.params is None else sets[0]
        slopes = self._linearize_runs(self._coded[None])[1][:, 0].T
        with blas_threads_for(p):
            spectrum = Spectrum(net.unit * np.vstack([slopes, np.sqrt(ridge) * np.eye(p)]))
        self._record(net.near(self._coded), spectrum, rss * net.unit**2, y, whitener, rank)
        return self

    def _linearize_runs(self, sets: Array, rows: Any = slice(None)) -> tuple[Array, Array]:
        values, slopes = self._net.linearize(self._inputs[rows], sets)
        return self._whitener(values), self._whitener(slopes)

    def _network_for(self, X: Rows) -> Network:
        if hasattr(self, "params_"):
            return self._net
        encoder = InputEncoder(X, type(self).__name__)
        return Network(encoder, encoder.values(X), self.n_hidden, 0.0, 1.0)

    def linearize(self, X: Rows, sets: Any = None) -> list[Linearization]:
        if sets is None and hasattr(self, "params_"):
            return [self._local]
        net = self._network_for(X)
        if sets is None and self.params is None:
            raise ValueError(
                "A design for a TanhNetwork depends on its weights: fit it on first runs, or "
                "give params."
            )
        return [net.near(net.to_coded(own)) for own in ([self.params] if sets is None else sets)]

    def jacobian(self, X: Rows) -> Array:
        (local,) = self.linearize(X)
        return np.linalg.solve(np.transpose(local.to_params), local.jacobian(X).T).T  # type: ignore[arg-type]

    def get_n_params(self, space: SpaceLike) -> int:
        return len(self._network_for(as_space(space).extremes()).names)

    def is_regular(self) -> bool:
        # A spare unit is idle at the estimate, and would chase the noise only from other starts.
        slopes = self._net.unit * self._linearize_runs(self._coded[None])[1][:, 0].T
        return bool(((slopes @ self._spectrum.root()) ** 2).sum() > len(self._coded) - 0.1)

    def refit(self, Y: Array, X: Rows) -> tuple[Array, Array]:
        check_is_fitted(self)
        net, p = self._net, len(self._coded)
        targets = self._whitener((Y - net.origin) / net.unit)
        ridge = self._ridge
        if self._whitener.variance is None and len(self._inputs) > p:
            # The noise in Y is what the tangent plane at the estimate cannot explain.
            values, slopes = self._linearize_runs(self._coded[None])
            residuals, basis = targets - values, np.linalg.qr(slopes[:, 0].T).Q
            left = residuals - residuals @ basis @ basis.T
            ridge = max((left**2).sum(axis=1).mean() / self.dof_ / _PRIOR_STD**2, _LEAST_RIDGE)
        sets, _, converged = fit_many(
            self._linearize_runs, targets, self._coded, ridge=ridge, tolerance=1e-3, max_steps=1000
        )
        inputs = net.coding(X)
        responses = map_blocks(partial(net.responses, inputs), sets, len(inputs) * self.n_hidden)
        responses[~converged] = np.nan
        return net.to_user(sets), net.origin + net.unit * responses
