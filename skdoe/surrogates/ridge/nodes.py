"""Least squares on radial functions around fixed nodes, for any number of rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.linalg import lapack, svd
from scipy.spatial import KDTree

from skdoe.kernels.kernel import Kernel
from skdoe.posterior.linear import LinearPosterior
from skdoe.surrogates.ridge.kernel_ridge import RidgeFit
from skdoe.surrogates.ridge.path import RidgePath, best_width, least_penalty
from skdoe.surrogates.ridge.weighted_runs import Merged, WhitenedFamily, likely_rates, whitened
from skdoe.surrogates.widths import default_rates, input_groups
from skdoe.utils.encoding import InputEncoder, response_scale
from skdoe.utils.rows import blocks, map_blocks, sample_of
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows

_TUNING_ROWS = 2000  # or eight per node, if that is more
_CLEARLY = 4.0  # the gain in the leave-one-out loss for which least squares gives way to a ridge


@dataclass(frozen=True)
class NodeBasis:
    """A constant, if ``has_intercept``, then one function of the distance to each node.

    ``nodes`` holds values, in the sense of ``encoder``, and ``rates`` has one entry per input.
    """

    encoder: InputEncoder
    nodes: Array
    name: str
    has_intercept: bool
    rates: Array

    @classmethod
    def overlapping(
        cls, encoder: InputEncoder, nodes: Array, name: str, has_intercept: bool
    ) -> Self:
        """Return the basis whose width is the usual distance between neighbouring nodes."""
        rates = default_rates(input_groups(encoder))
        points = np.unique(encoder.scale(nodes), axis=0)
        if len(points) > 1:
            rates[:] = 1 / KDTree(points).query(points, k=2)[0][:, 1].mean()
        return cls(encoder, nodes, name, has_intercept, rates)

    @property
    def size(self) -> int:
        """The number of functions."""
        return len(self.nodes) + self.has_intercept

    @cached_property
    def _kernel(self) -> tuple[Kernel, Array]:
        kernel = Kernel(self.name, self.rates[input_groups(self.encoder)])
        return kernel, kernel.features(self.encoder.scale(self.nodes))

    def radial(self, U: Array) -> Array:
        """Return the functions of the nodes at encoded rows, of shape (n, n_nodes)."""
        kernel, nodes = self._kernel
        return kernel.between(nodes, kernel.features(U)).T

    def __call__(self, X: Rows) -> Array:
        """Return all the functions at the user's rows, of shape (n, size)."""
        radial = self.radial(self.encoder(X))
        return np.hstack([np.ones((len(radial), int(self.has_intercept))), radial])

    def combine(self, coef: Array, intercept: float, X: Rows) -> Array:
        """Return the network's response."""
        return intercept + map_blocks(
            lambda rows: self.radial(self.encoder(rows)) @ coef, X, self.size
        )


def fit_on_nodes(
    basis: NodeBasis,
    values: Array,
    y: Array,
    weights: Array,
    tunes_rates: bool,
    penalty: float | str,
) -> RidgeFit:
    """Minimise Σ weights (y - network)² + penalty |coef|². ``penalty`` may be "auto" or "loo"."""
    origin, unit = response_scale(y)
    if not basis.has_intercept:
        origin, unit = 0.0, float(np.abs(y).max()) or 1.0
    y, rows = (y - origin) / unit, sample_of(len(y), max(_TUNING_ROWS, 8 * basis.size))
    sample = Merged.of(values[rows], y[rows], weights[rows])
    runs = sample if len(rows) == len(y) else Merged(values, y, weights)
    if penalty == "auto" and len(sample.y) < basis.size + tunes_rates:
        penalty = "loo"
    elif penalty == "auto" and not tunes_rates:
        penalty = 0.0
    with blas_threads_for(basis.size):
        basis, ridge = _tuned(basis, sample, tunes_rates, penalty)
        coef, root, noise = _solved(_triangle(basis, runs), int(basis.has_intercept), ridge, runs)
    intercept = origin + unit * float(coef[0]) if basis.has_intercept else 0.0
    coef = unit * coef[int(basis.has_intercept) :]
    predict = partial(basis.combine, coef, intercept)
    posterior = LinearPosterior(predict, basis, unit * np.sqrt(noise) * root, unit**2 * noise)
    return RidgeFit(posterior, basis.nodes, coef, intercept, basis.rates, ridge)


def _tuned(
    basis: NodeBasis, sample: Merged, tunes_rates: bool, penalty: float | str
) -> tuple[NodeBasis, float]:
    """Return the basis and the penalty of least leave-one-out loss."""
    U, unit = basis.encoder.scale(sample.values), float(sample.weights.mean())
    given = None if isinstance(penalty, str) else penalty
    if given is not None and not tunes_rates:
        return basis, given
    if not (len(U) > 2 and U.shape[1] and np.ptp(sample.y) > 1e-8):  # nothing to choose by
        return basis, 1e-6 * unit if given is None else given
    data = whitened(U, sample.y, sample.weights)

    def best_at(rates: Array) -> tuple[float, float]:
        features = data.F * replace(basis, rates=rates).radial(data.U)
        path = RidgePath.of_features(
            features, data.F[:, 0] if basis.has_intercept else None, data.y
        )
        loss, nugget = path.best(given and given / unit)
        return (
            min(path.best(0.0), (loss + _CLEARLY, nugget)) if penalty == "auto" else (loss, nugget)
        )

    if tunes_rates:
        family = WhitenedFamily(basis.name, input_groups(basis.encoder))
        shape = likely_rates(family, data.subset(sample_of(len(U), _TUNING_ROWS // 2)))
        # Narrow functions under a heavy ridge are often a local minimum, so wide ones start too.
        starts = [rates / widening for rates in (basis.rates, shape) for widening in (1, 2.2)]
        rates, nugget = best_width(best_at, min(starts, key=best_at), 8)
    else:
        rates, nugget = basis.rates, best_at(basis.rates)[1]
    return replace(basis, rates=rates), nugget * unit if given is None else given


def _triangle(basis: NodeBasis, runs: Merged) -> Array:
    """Return the R of the QR factorisation of the weighted [basis y], taken block by block."""
    width, values, y, weights = basis.size + 1, runs.values, runs.y, runs.weights
    triangle = np.zeros((width, width), order="F")
    for rows in blocks(len(y), min(width, 256)):
        block = np.ones((len(y[rows]), width), order="F")
        block[:, int(basis.has_intercept) : -1] = basis.radial(basis.encoder.scale(values[rows]))
        block[:, -1] = y[rows]
        block *= np.sqrt(weights[rows])[:, None]
        triangle, *_ = lapack.dtpqrt(
            0, min(width, 16), triangle, block, overwrite_a=1, overwrite_b=1
        )
    return triangle


def _solved(
    triangle: Array, n_free: int, penalty: float, runs: Merged
) -> tuple[Array, Array, float]:
    """Return the coefficients, a root of their covariance per unit of noise, and the noise.

    The first ``n_free`` coefficients, 0 or 1, are not penalised. Below their row the triangle
    holds the problem with them projected out.
    """
    left, values, right = svd(triangle[n_free:-1, n_free:-1])
    ridge = max(penalty, least_penalty(triangle[:-1, n_free:-1]))
    targets, totals = triangle[n_free:-1, -1] @ left, values**2 + ridge
    coef, root = (targets * values / totals) @ right, right.T / np.sqrt(totals)
    if n_free:
        pivot, tilt = triangle[0, 0], triangle[0, 1:-1]
        coef = np.append((triangle[0, -1] - tilt @ coef) / pivot, coef)
        root = np.block([[1 / pivot, -tilt @ root / pivot], [np.zeros((len(root), 1)), root]])
    # Summing what the ridge leaves over, in place of subtracting the rest, cancels nothing.
    spare = max(len(runs.y) - n_free - len(values), 0)
    kept = (ridge / totals)[: len(runs.y) - n_free]
    dof = runs.dof + spare + kept.sum()
    misfit = (
        runs.scatter + bool(spare) * triangle[-1, -1] ** 2 + kept**2 @ targets[: len(kept)] ** 2
    )
    # Strategies compare variance with noise, so an exact fit keeps a trace of both.
    return coef, root, max(float(misfit / dof), 1e-30) if dof > 0 else ridge
