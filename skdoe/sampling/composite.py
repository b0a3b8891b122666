"""Central composite designs."""

import itertools
from collections.abc import Iterator

import numpy as np

from skdoe.sampling.base import Sampler
from skdoe.sampling.pools import is_fresh, product
from skdoe.space import Space, SpaceLike
from skdoe.space.walk import draw
from skdoe.utils.checks import check_choice, check_positive, require_memory
from skdoe.utils.typing import Array, Seed


class CentralCompositeSampler(Sampler):
    """A two-level factorial, two axial points per factor and the centre: enough for a quadratic.

    The factorial is the largest fraction of resolution V or more that the size allows, and the
    runs left over replicate the centre. By default it is the smallest, with one centre run.
    The design is repeated for each combination of categorical levels. Points in ``existing``
    are not run again. Those that break a constraint are drawn in toward the middle of the region,
    or, under an equality, replaced by distant feasible points.

    Parameters
    ----------
    n_points : int, optional
    space : Space, dict or list of (low, high), optional
    alpha : {"face", "rotatable", "spherical"} or float, default="face"
        The axial distance over the factorial's half-width: 1, the fourth root of the number of
        factorial points, or the root of the number of factors. The design is scaled to fit.
    random_state : int, RandomState, Generator or None
        Used only under constraints.

    Examples
    --------
    >>> from skdoe import CentralCompositeSampler
    >>> CentralCompositeSampler(space=[(0, 1)] * 3).sample().shape
    (15, 3)
    """

    replicates = True

    def __init__(
        self,
        n_points: int | None = None,
        *,
        space: SpaceLike | None = None,
        alpha: str | float = "face",
        random_state: Seed = None,
    ) -> None:
        super().__init__(n_points, space=space, random_state=random_state)
        self.alpha = alpha

    def _check_parameters(self) -> None:
        if isinstance(self.alpha, str):
            check_choice("alpha", self.alpha, ["face", "rotatable", "spherical"])
        else:
            check_positive("alpha", self.alpha)

    def size_from(self, space: Space, n: int) -> int:
        return max(n, self._size(None, space, None))

    def _default_size(self, space: Space, n_rows: int | None, existing: Array) -> int:
        return max(len(next(self._plans(space, existing))[0]), 1)

    def _design(self, space: Space, n: int, existing: Array, rng: np.random.Generator) -> Array:
        plans = self._plans(space, existing)
        U, centres = next(plans)
        if len(U) > n:
            raise ValueError(
                f"A central composite design on this space needs {len(U)} points or more, not {n}."
            )
        for larger, _ in itertools.takewhile(lambda plan: len(plan[0]) <= n, plans):
            U = larger
        U = np.vstack([U, centres[np.arange(n - len(U)) % len(centres)]])
        return _draw_in(space, U, rng) if space.constraints else U

    def _plans(self, space: Space, existing: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the points still to run and the centres, for ever larger fractions."""
        varies = ~space.is_categorical & np.array([f.n_levels > 1 for f in space.factors])
        d = int(varies.sum())
        counts = [1 if v else int(f.n_levels) for f, v in zip(space.factors, varies, strict=True)]
        centres = product([(np.arange(count) + 0.5) / count for count in counts])
        for corners in _fractions(d):
            named = {"face": 1, "rotatable": len(corners) ** 0.25, "spherical": d**0.5}
            alpha = named[self.alpha] if isinstance(self.alpha, str) else self.alpha
            coded = np.vstack([corners, -alpha * np.eye(d), alpha * np.eye(d), np.zeros(d)])
            U = np.repeat(centres, len(coded), axis=0)
            U[:, varies] += np.tile(coded / (2 * max(alpha, 1)), (len(centres), 1))
            U = space.snap(np.clip(U, *space.unit_bounds.T))
            yield U[is_fresh(space, U, existing)], centres


def _fractions(d: int) -> Iterator[Array]:
    """Yield two-level factorials of resolution V or more, from a small fraction to the whole.

    Column w is the product of the basic factors in the bits of w. Each is the first that is no
    product of three or fewer earlier ones (Sanchez and Sanchez 2005).
    """
    words: list[int] = []
    of_two, of_three, word = {0}, {0}, 0
    for _ in range(d):
        word = next(w for w in itertools.count(word + 1) if w not in of_three)
        of_three |= {word ^ w for w in of_two}
        of_two |= {word ^ w for w in [0, *words]}
        words.append(word)
    for n_basic in range(word.bit_length(), d + 1):
        require_memory(12 * d * 2**n_basic, f"A composite design in {d} factors", "Use fewer.")
        runs = np.arange(2**n_basic)[:, None]
        yield 2.0 * (np.bitwise_count(runs & np.array(words, dtype=int)) % 2) - 1
        if aliased := [k for k, w in enumerate(words) if w.bit_count() > 1]:
            words[aliased[-1]] = 2**n_basic


def _draw_in(space: Space, U: Array, rng: np.random.Generator) -> Array:
    """Centre the design in the region, and shorten each ray until its end is feasible."""
    if space.feasible(U).all():
        return U
    draws = draw(space, 2000, rng)
    middle = draws.mean(axis=0)
    if not space.feasible(space.snap(middle[None]))[0]:
        middle = draws[np.linalg.norm(draws - middle, axis=1).argmin()]
    origins = np.where(space.is_categorical, U, middle)
    rays = np.where(space.is_categorical, 0, 2 * (U - 0.5))
    rays *= np.where(rays > 0, space.unit_bounds[:, 1] - middle, middle - space.unit_bounds[:, 0])
    low, high = np.zeros((len(U), 1)), np.full((len(U), 1), 2.0)
    for _ in range(30):
        t = np.minimum((low + high) / 2, 1)
        is_inside = space.feasible(space.snap(origins + t * rays))[:, None]
        low, high = np.where(is_inside, t, low), np.where(is_inside, high, t)
    ends = space.snap(origins + low * rays)
    has_left = np.abs(ends - space.snap(origins)).max(axis=1) > 1e-6
    return ends[has_left | ~rays.any(axis=1)]
