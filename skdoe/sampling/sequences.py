"""Low-discrepancy sequences."""

import itertools
import math
from abc import abstractmethod

import numpy as np
from scipy.stats import qmc

from skdoe.sampling.base import Sampler
from skdoe.sampling.niederreiter import niederreiter_points
from skdoe.sampling.pools import candidates, usable
from skdoe.sampling.subsets import stratified_subset
from skdoe.space import Space, SpaceLike
from skdoe.utils.checks import check_flag
from skdoe.utils.random import draw_seed
from skdoe.utils.typing import Array, Seed

_MAX_FLOATS = 2**24  # the longest stretch of a sequence that is searched for feasible points


class SequenceSampler(Sampler):
    """Base class of digital sequences: their feasible points, after as many as already exist."""

    def __init__(
        self,
        n_points: int | None = None,
        *,
        space: SpaceLike | None = None,
        scramble: bool = True,
        random_state: Seed = None,
    ) -> None:
        super().__init__(n_points, space=space, random_state=random_state)
        self.scramble = scramble

    @abstractmethod
    def _first_points(self, n: int, d: int, rng: np.random.Generator) -> Array:
        """Return the first ``n`` points; the use of ``rng`` must not depend on that."""

    def _bases(self, d: int) -> list[int]:
        return [2] * d

    def _check_parameters(self) -> None:
        check_flag("scramble", self.scramble)

    def _design(self, space: Space, n: int, existing: Array, rng: np.random.Generator) -> Array:
        m, d, seed = len(existing), len(space), draw_seed(rng)
        for size in ((m + n) * 4**k for k in itertools.count()):
            U = self._first_points(size, d, np.random.default_rng(seed))
            if m and self.scramble and not space.constraints:
                columns = zip(U.T, existing.T, self._bases(d), strict=True)
                U = np.column_stack([_rescramble(*column) for column in columns])
            if not self.scramble:  # the origin would lie far out on a tail
                U = np.where(U == 0, space.unit_bounds[:, 0], U)
            U = space.snap(U)
            U = U.compress(usable(space, U, U[:0]), axis=0)[m:]
            U = (U[usable(space, U, existing)] if m else U)[:n]
            if len(U) == n:
                return U
            if size >= min(max(100 * (m + n), 4096), _MAX_FLOATS / (4 * d)):
                break
        # The region is too thin for a sequence to hit it.
        pool = candidates(space, n - len(U), np.vstack([existing, U]), rng)
        size = min(n - len(U), len(pool))
        return np.vstack([U, pool[stratified_subset(space.embed(pool), size, rng)]]) if size else U


class SobolSampler(SequenceSampler):
    """The Sobol' sequence, which is best balanced when the size is a power of two.

    Given its own earlier points as ``existing``, in their order, it continues them.

    Parameters
    ----------
    n_points : int, optional
    space : Space, dict or list of (low, high), optional
    scramble : bool, default=True
        Randomise the digits, which keeps the balance and makes averages unbiased.
    random_state : int, RandomState, Generator or None

    Examples
    --------
    >>> from skdoe import SobolSampler
    >>> SobolSampler(space=[(0, 1), (0, 8)], scramble=False).sample(4).tolist()
    [[0.0, 0.0], [0.5, 4.0], [0.75, 2.0], [0.25, 6.0]]
    """

    def _first_points(self, n: int, d: int, rng: np.random.Generator) -> Array:
        return qmc.Sobol(d, scramble=self.scramble, rng=rng).random_base2((n - 1).bit_length())[:n]


class HaltonSampler(SequenceSampler):
    """The Halton sequence, in which factor k counts in the k-th prime base.

    Its parameters are those of :class:`SobolSampler`.

    Examples
    --------
    >>> from skdoe import HaltonSampler
    >>> HaltonSampler(space=[(0, 4), (0, 9)], scramble=False).sample(4).round(6).tolist()
    [[0.0, 0.0], [2.0, 3.0], [1.0, 6.0], [3.0, 1.0]]
    """

    def _first_points(self, n: int, d: int, rng: np.random.Generator) -> Array:
        return qmc.Halton(d, scramble=self.scramble, rng=rng).random(n)

    def _bases(self, d: int) -> list[int]:
        primes = (p for p in itertools.count(2) if all(p % q for q in range(2, math.isqrt(p) + 1)))
        return list(itertools.islice(primes, d))


class NiederreiterSampler(SequenceSampler):
    """Niederreiter's (t, s)-sequence in base 2.

    Factor k uses the k-th irreducible polynomial, and t is the sum of their degrees less s.
    The parameters are those of :class:`SobolSampler`.

    Examples
    --------
    >>> from skdoe import NiederreiterSampler
    >>> NiederreiterSampler(space=[(0, 4), (0, 4)], scramble=False).sample(4).tolist()
    [[0.0, 0.0], [2.0, 2.0], [1.0, 3.0], [3.0, 1.0]]
    """

    def _first_points(self, n: int, d: int, rng: np.random.Generator) -> Array:
        return niederreiter_points((n - 1).bit_length(), d, rng if self.scramble else None)[:n]


def _rescramble(sequence: Array, start: Array, base: int) -> Array:
    """Permute the digits of one coordinate of a sequence so that it begins like ``start``.

    That continues points scrambled under another seed. The permutation of a digit depends only
    on the digits before it, which keeps every balance (Owen 1995). If there is none that fits,
    ``start`` is no such sequence, and nothing changes.
    """
    m, n_digits = len(start), 1 + int(math.log(len(sequence), base))
    cells, wanted = (((x + 1e-12) * base**n_digits).astype(np.int64) for x in (sequence, start))
    permuted = np.zeros_like(cells)
    for level in range(n_digits):
        place = base ** (n_digits - 1 - level)
        node, digit = np.divmod(cells // place, base)
        images, is_used = np.full((base**level, base), -1), np.zeros((base**level, base), bool)
        image = wanted // place % base
        images[node[:m], digit[:m]], is_used[node[:m], image] = image, True
        if (images[node[:m], digit[:m]] != image).any() or is_used.sum() != (images >= 0).sum():
            return sequence
        images[images < 0] = np.nonzero(~is_used)[1]
        permuted += images[node, digit] * place
    return sequence + (permuted - cells) / base**n_digits
