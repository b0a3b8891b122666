"""Networks of radial basis functions."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skdoe.kernels.kernel import PROFILES
from skdoe.optimal.linearization import Linearization
from skdoe.posterior.base import Posterior
from skdoe.posterior.predictor import PosteriorRegressor
from skdoe.sampling.base import Sampler
from skdoe.sampling.farthest import farthest_points
from skdoe.sampling.sequences import SobolSampler
from skdoe.space import Space, SpaceLike, as_space
from skdoe.surrogates.ridge.kernel_ridge import fit_kernel_ridge
from skdoe.surrogates.ridge.nodes import NodeBasis, fit_on_nodes
from skdoe.surrogates.ridge.weighted_runs import Merged, read_runs
from skdoe.surrogates.widths import given_rates, is_tuned, widths_from
from skdoe.utils.checks import check_choice, check_count, check_flag, check_positive, require_memory
from skdoe.utils.encoding import InputEncoder
from skdoe.utils.random import seeded
from skdoe.utils.rows import sample_of
from skdoe.utils.typing import Array, Rows


def _has_fixed_nodes(network: "RBFNetwork") -> bool:
    return network.centers is not None


class RBFNetwork(PosteriorRegressor):
    """y = b + Σ w φ(distance to a node).

    With a node at each row, (Φ + alpha I) w + b = y. With fixed nodes it is a linear model,
    fitted by least squares in blocks of rows, and it serves :class:`OptimalSampler` and
    :class:`DOptimal`.

    Parameters
    ----------
    centers : int, array-like or DataFrame of shape (n_nodes, n_features), or sampler, optional
        By default there is a node at each distinct row. A number spreads that many among the
        rows, or over their box if there are fewer than four distinct rows per node. A sampler
        draws its ``n_points`` from its own space, or else from that box.
    kernel : {"gaussian", "matern52", "matern32", "exponential"}, default="gaussian"
        φ, as a function of the distance r in length scales; the Gaussian is exp(-r² / 2).
    length_scale : "loo", float or array-like of shape (n_features,), default="loo"
        The width, in the units of X. With ``"loo"`` each input has its own: their ratios come
        from the likelihood, and their common size from leave-one-out. Before ``fit`` it is the
        spacing of the nodes.
    alpha : "auto", "loo" or float, default="auto"
        The ridge penalty: on w' Φ w with nodes at the rows, and on w' w with fixed nodes. It has
        no unit. With nodes at the rows, ``"auto"`` is ``"loo"``. With fixed nodes it is 0, unless
        the rows are too few, or the widths are tuned and leave-one-out clearly prefers a ridge.
    fit_intercept : bool, default=True

    Attributes
    ----------
    centers_ : ndarray of shape (n_nodes, n_features)
        With codes for levels.
    coef_ : ndarray of shape (n_nodes,)
    intercept_, alpha_ : float
    length_scale_ : ndarray of shape (n_features,)
    noise_ : float
        The variance of the noise on a run of weight 1.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import RBFNetwork
    >>> X = np.linspace(0, 3, 200)[:, None]
    >>> RBFNetwork(centers=8).fit(X, np.sin(X[:, 0])).predict([[1.5]]).round(3)
    array([0.997])
    """

    def __init__(
        self,
        centers: Any = None,
        *,
        kernel: str = "gaussian",
        length_scale: Any = "loo",
        alpha: float | str = "auto",
        fit_intercept: bool = True,
    ) -> None:
        self.centers = centers
        self.kernel = kernel
        self.length_scale = length_scale
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Place the nodes, choose the widths and the penalty, and solve for the coefficients.

        The arguments are as for :meth:`LSSVR.fit`.
        """
        self._check_parameters()
        encoder, values, y, weights = read_runs(self, X, y, sample_weight)
        self._basis: NodeBasis | None = None
        if self.centers is None:
            rates = given_rates(encoder, "length_scale", self.length_scale)
            penalty = None if isinstance(self.alpha, str) else max(self.alpha, 1e-16)
            runs = Merged.of(values, y, weights)
            fit = fit_kernel_ridge(encoder, runs, self.kernel, rates, penalty, self.fit_intercept)
        else:
            basis = self._basis_on(encoder, self._nodes(encoder, values, may_be_rows=True), values)
            fit = fit_on_nodes(basis, values, y, weights, is_tuned(self.length_scale), self.alpha)
            self._basis, encoder = replace(basis, rates=fit.rates), basis.encoder
        self._posterior, self.noise_ = fit.posterior, fit.posterior.noise
        self.centers_, self.coef_, self.intercept_ = fit.nodes, fit.coef, fit.intercept
        self.alpha_, self.length_scale_ = fit.penalty, widths_from(encoder, fit.rates)
        return self

    def posterior(self) -> Posterior:
        """Return the Gaussian belief about the noise-free response.

        With fixed nodes it is that of the coefficients, and takes the network to be the truth.
        """
        check_is_fitted(self, "coef_")
        return self._posterior

    @available_if(_has_fixed_nodes)  # type: ignore[untyped-decorator]
    def jacobian(self, X: Rows) -> Array:
        """Return the basis at ``X``, of shape (n, n_params): 1, then each node's function."""
        basis = self._basis_for(X)
        has_ranges = np.ptp(basis.nodes[:, basis.encoder.numeric], axis=0).all()
        is_fixed = self._has_own_nodes() and (has_ranges or not is_tuned(self.length_scale))
        if not (is_fixed or hasattr(self, "coef_")):
            raise ValueError(
                "This basis depends on the training rows. Fit first, or give length_scale, and "
                "centers as an array or as a sampler with a space."
            )
        return basis(X)

    @available_if(_has_fixed_nodes)  # type: ignore[untyped-decorator]
    def linearize(self, X: Rows, sets: Any = None) -> list[Linearization]:
        """Return the linear model; before ``fit``, nodes without a place fill the box of ``X``."""
        if sets is not None:
            raise ValueError("A design for RBFNetwork depends on no parameter; leave prior out.")
        basis = self._basis_for(X)
        names = ["intercept"] * basis.has_intercept + [f"w{k}" for k in range(len(basis.nodes))]
        predict = self.predict if hasattr(self, "coef_") else None
        return [Linearization(names, basis, predict, is_linear=True, is_redundant=True)]

    @available_if(_has_fixed_nodes)  # type: ignore[untyped-decorator]
    def get_n_params(self, space: SpaceLike) -> int:
        """Return the number of coefficients that the network has on ``space``."""
        return self._basis_for(as_space(space).extremes()).size

    def _check_parameters(self) -> None:
        check_choice("kernel", self.kernel, PROFILES)
        check_flag("fit_intercept", self.fit_intercept)
        if not (isinstance(self.alpha, str) and self.alpha in ("auto", "loo")):
            check_positive("alpha, unless it is 'auto' or 'loo',", self.alpha, allow_zero=True)

    def _has_own_nodes(self) -> bool:
        if isinstance(self.centers, Sampler):
            return self.centers.space is not None
        return np.ndim(self.centers) > 0

    def _basis_for(self, X: Rows) -> NodeBasis:
        if (fitted := getattr(self, "_basis", None)) is not None:
            return fitted
        self._check_parameters()
        encoder = InputEncoder(X, type(self).__name__)
        values = encoder.values(X)
        nodes = self._nodes(encoder, values, may_be_rows=False)
        return self._basis_on(encoder, nodes, values)

    def _basis_on(self, encoder: InputEncoder, nodes: Array, values: Array) -> NodeBasis:
        """The nodes' own ranges scale the inputs, so that the basis does not depend on the rows."""
        ends = np.array([nodes.min(axis=0), nodes.max(axis=0)])
        is_flat = ends[0] == ends[1]
        if is_flat.any():
            ends[1, is_flat] += np.abs(values[:, is_flat] - ends[0, is_flat]).max(axis=0)
        encoder = encoder.spanning(ends)
        basis = NodeBasis.overlapping(encoder, nodes, self.kernel, bool(self.fit_intercept))
        rates = given_rates(encoder, "length_scale", self.length_scale)
        return basis if rates is None else replace(basis, rates=rates)

    def _nodes(self, encoder: InputEncoder, values: Array, may_be_rows: bool) -> Array:
        """Return the values of the nodes."""
        centers = self.centers
        if not isinstance(centers, Sampler) and np.ndim(centers) == 0:
            size = _check_size(check_count("centers, unless it is rows or a sampler,", centers))
            pool = np.unique(values[sample_of(len(values), 20 * size + 1000)], axis=0)
            if may_be_rows and len(pool) >= 4 * size and len(encoder.source):
                U = np.rint(encoder.scale(pool) * 2.0**30)  # units must not decide a tie
                return pool[farthest_points(U, size, U[:0])]
            centers = SobolSampler(size)
        if isinstance(centers, Sampler):
            centers = _sampled(centers, encoder, values)
        if isinstance(centers, pd.DataFrame) and set(encoder.names or [None]) <= set(centers):
            centers = centers[encoder.names]
        try:
            nodes = encoder.values(centers).copy()
        except ValueError as error:
            raise ValueError(f"centers must be rows like those of X. {error}") from error
        _check_size(len(nodes))
        return nodes


def _check_size(n_nodes: int) -> int:
    require_memory(50 * n_nodes**2, f"A network of {n_nodes:,} nodes", "Use fewer centers.")
    return n_nodes


def _sampled(sampler: Sampler, encoder: InputEncoder, values: Array) -> Rows:
    """Return a sampler's design, the same at every call; by default on the box of ``values``."""
    sampler = seeded(sampler, 0)
    if sampler.space is None:
        ends = np.array([values.min(axis=0), values.max(axis=0)])
        corners: Rows = ends if encoder.names is None else pd.DataFrame(ends, columns=encoder.names)
        for j, levels in encoder.levels.items():
            corners.isetitem(j, pd.Categorical.from_codes([0, 0], levels))
        sampler.set_params(space=Space.from_data(corners))
    return sampler.sample()
