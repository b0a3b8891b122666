"""A mixture that is fitted to weighted points, by splits and then EM."""

import heapq
from itertools import count

import numpy as np

from skdoe.bayes.mixture import Mixture, effective_size, normalise
from skdoe.utils.typing import Array


def fit_mixture(z: Array, weights: Array | None = None, max_components: int = 64) -> Mixture:
    """Split the points in two for as long as Akaike's criterion gains, then polish by EM."""
    weights = np.ones(len(z)) if weights is None else weights
    # Copies of one point, left by resampling, would pass for a narrow mode.
    _, first, copies = np.unique(z.sum(axis=1), return_index=True, return_inverse=True)
    z, weights = z[first], np.bincount(copies, weights)
    kept = weights > 1e-4 * weights.mean()
    z, weights = z[kept], weights[kept] / weights[kept].sum()

    leaves: list[tuple[float, int, Array, Array]] = []
    tickets = count()

    def add(rows: Array) -> None:
        gain, side = _best_split(z[rows], weights[rows])
        heapq.heappush(leaves, (-gain * weights[rows].sum(), next(tickets), rows, side))

    add(np.arange(len(z)))
    while len(leaves) < max_components and leaves[0][0] < 0:
        *_, rows, side = heapq.heappop(leaves)
        add(rows[side])
        add(rows[~side])
    members = np.zeros((len(leaves), len(z)))
    for k, (*_, rows, _side) in enumerate(leaves):
        members[k, rows] = 1
    mixture = _from_members(z, members * weights)
    for _ in range(3 * (len(mixture) > 1)):
        shares = normalise(mixture.log_parts(z))[0] * weights
        sizes = shares.sum(axis=1) ** 2 / ((shares**2).sum(axis=1) + 1e-300)
        # A component that has lost its points would collapse, so it keeps those that it had.
        shares = np.where((sizes > least_size(z) / 2)[:, None], shares, members * weights)
        mixture = _from_members(z, shares)
    return mixture


def least_size(z: Array) -> int:
    """Return the fewest points like ``z`` that make a component."""
    return 2 * z.shape[1] + 6


def moments(z: Array, weights: Array) -> tuple[Array, Array]:
    """Return the mean and a Cholesky factor of the covariance, widened for few points."""
    shares, d = weights / weights.sum(), z.shape[1]
    mean = shares @ z
    centred = z - mean
    cov = (centred.T * shares) @ centred
    cov.flat[:: d + 1] += 1e-12 * cov.diagonal() + 1e-30
    return mean, np.linalg.cholesky(cov * (1 + d * (shares @ shares)))


def _from_members(z: Array, members: Array) -> Mixture:
    means, roots = [], []
    for weights in members:
        rows = weights > 1e-5 * weights.max()
        mean, root = moments(z[rows], weights[rows])
        means.append(mean)
        roots.append(root)
    return Mixture(members.sum(axis=1), np.array(means), np.array(roots))


def _best_split(z: Array, weights: Array) -> tuple[float, Array]:
    """Return the penalised gain in mean log density from two components, and one's points."""
    shares, d, least = weights / weights.sum(), z.shape[1], least_size(z)
    size = effective_size(shares)
    nothing = 0.0, np.zeros(len(z), dtype=bool)
    if size < 2 * least:
        return nothing

    def is_viable(side: Array) -> bool:
        return all(
            s.sum() >= least and effective_size(shares[s]) >= least / 2 for s in (side, ~side)
        )

    def entropy(side: Array) -> float:
        mass = shares[side].sum()
        return mass * (np.log(moments(z[side], shares[side])[1].diagonal()).sum() - np.log(mass))

    whole = _from_members(z, shares[None])
    sides = [side for side in _candidate_cuts(z, shares, whole) if is_viable(side)]
    if not sides:
        return nothing
    side = min(sides, key=lambda side: entropy(side) + entropy(~side))
    members = np.array([side, ~side], dtype=float)
    for _ in range(3):
        members, log_density = normalise(_from_members(z, members * shares).log_parts(z))
        if not is_viable(members[0] > 0.5):
            break
        side = members[0] > 0.5
    n_parameters = d * (d + 3) / 2 + 1
    return shares @ (log_density - whole.log_parts(z)[0]) - (n_parameters + 3) / size, side


def _candidate_cuts(z: Array, shares: Array, whole: Mixture) -> list[Array]:
    """Return cuts that isolate a peak along an axis, halve a curve, or part two lumps."""
    centred, least = z - whole.means[0], least_size(z)
    white = centred @ np.linalg.inv(whole.roots[0]).T
    squared = np.einsum("ij,ij->i", white, white)
    # Two lumps lie along the direction of least kurtosis, and a curve's length has the most.
    kurtosis_axes = np.linalg.eigh((white.T * (shares * squared)) @ white)[1]
    along = np.vstack([centred.T, (white @ kurtosis_axes[:, [0, -1]]).T])
    order = np.argsort(along, axis=1)
    x, w = np.take_along_axis(along, order, axis=1), shares[order]
    sums = np.cumsum([w, w * x, w * x * x], axis=2)
    total, below = sums[:, :, -1:], sums[:, :, least - 1 : -least]

    def entropy(mass: Array, first: Array, second: Array) -> Array:
        mass = np.maximum(mass, 1e-300)
        variance = np.maximum(second / mass - (first / mass) ** 2, 1e-14 * total[2] + 1e-300)
        return mass * (0.5 * np.log(variance) - np.log(mass))

    loss = entropy(*below) + entropy(*(total - below)) - entropy(*total)
    best_axes = np.argsort(loss.min(axis=1))[:2]
    cuts = [along[j] <= x[j, least - 1 + loss[j].argmin()] for j in best_axes]
    return [*cuts, along[-2] < 0, along[-1] < 0]
