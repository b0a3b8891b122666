"""The posterior that samplers see: a checked likelihood of normal scores."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skdoe.bayes.priors import LAST_SCORE, Priors, normal_log_density
from skdoe.bayes.symmetry import exchangeable_blocks
from skdoe.parametric.derivatives import Differences
from skdoe.parametric.function import SetFunction
from skdoe.utils.calls import check_call
from skdoe.utils.checks import check_count, require_memory
from skdoe.utils.rows import map_blocks, unmasked
from skdoe.utils.typing import Array


class Target:
    """A likelihood and its priors, as functions of rows of scores ``z``.

    Where blocks of parameters may swap labels, the prior is folded onto the region in which the
    blocks' first parameters increase. That leaves the evidence as it is, with one mode for n!.

    Attributes
    ----------
    n_calls : int
        The parameter sets at which the likelihood has been evaluated.
    n_particles : int
        The size of a first tempered run.
    records : list
        The best row of each batch, with its log likelihood: a lucky find is never forgotten.
    n_held : int
        The number of last parameters that :meth:`draw_held` draws from their conditional law.
    """

    n_held = 0
    #: The floats that the likelihood is taken to use for each row, so that they stay in cache.
    _width = 1024

    def __init__(
        self,
        log_likelihood: Callable[[Array], Any],
        priors: Priors,
        rng: np.random.Generator,
        *,
        vectorized: bool = True,
        gradient: Callable[[Array], Any] | None = None,
        fisher: Callable[[Array], Any] | None = None,
        n_particles: int | None = None,
    ) -> None:
        if not callable(log_likelihood):
            raise TypeError(f"log_likelihood must be a function; got {log_likelihood!r}.")
        check_call(log_likelihood, "log_likelihood must take all the parameters as one array", None)
        self.priors = priors
        self.n_dims, self.n_calls = len(self.priors), 0
        enough = max(512, 96 * self.n_dims)  # to estimate a few covariance matrices
        self.n_particles = check_count(
            "n_particles", enough if n_particles is None else n_particles, 16 * self.n_dims + 48
        )
        require_memory(
            200.0 * self.n_particles * self.n_dims,
            f"Tempering {self.n_particles:,} particles of {self.n_dims:,} parameters",
            "Lower n_particles, or use fewer parameters.",
        )
        self._function, self._vectorized = log_likelihood, vectorized
        self._gradient, self._fisher = gradient, fisher
        # Likelihoods overflow at absurd values, so none is tried until the posterior comes near.
        self._reach = np.full(self.n_dims, 7.0)
        self._differences: Differences | None = None
        self.records: list[tuple[Array, Array]] = []
        self.blocks: list[Array] = []
        self.blocks = exchangeable_blocks(self.priors, self.log_likelihood, rng)
        self.records.clear()  # the trial points were in no order
        self._log_mirrors = sum(math.lgamma(len(blocks) + 1) for blocks in self.blocks)

    def log_prior(self, z: Array) -> Array:
        """Return the log density of the folded prior, at ordered rows."""
        return normal_log_density(z) + self._log_mirrors

    def log_likelihood(self, z: Array) -> Array:
        """Return the log likelihood, of shape (m,); -inf for rows that are out of order."""
        allowed = (np.abs(z) <= self._reach).all(axis=1)
        for blocks in self.blocks:
            allowed &= (np.diff(z[:, blocks[:, 0]], axis=1) >= 0).all(axis=1)
        values = np.full(len(z), -np.inf)
        if allowed.any():
            values[allowed] = self._evaluate(z[allowed])
            self.records.append((z[[values.argmax()]], values[[values.argmax()]]))
        return values

    def fold(self, z: Array, keys: Array | None = None) -> Array:
        """Sort the blocks of each row, in place, by their first scores or their first ``keys``."""
        for blocks in self.blocks:
            order = np.argsort((z if keys is None else keys)[:, blocks[:, 0]], axis=1)
            z[:, blocks] = np.take_along_axis(z[:, blocks], order[:, :, None], axis=1)
        return z

    def follow(self, z: Array) -> None:
        """Keep the region in which the likelihood is evaluated well clear of points ``z``."""
        self._reach = np.maximum(self._reach, np.abs(z).max(axis=0) + 3)
        if (lost := (self._reach > LAST_SCORE) & ~self.priors.is_linear).any():
            raise ValueError(
                f"The data push {self.priors.names[lost.argmax()]!r} into a tail where its prior "
                "has a probability under 1e-250. Widen that prior."
            )

    def gradient(self, z: Array) -> Array:
        """Return the gradient of the log likelihood, of shape (m, p)."""
        z = np.clip(z, -self._reach, self._reach)
        if self._gradient is None:
            return self._differentiate(lambda rows: self._evaluate(rows)[:, None], z)[:, :, 0]
        by_value = self._call(self._gradient, "gradient", self.priors.values(z), (self.n_dims,))
        return by_value * self.priors.slopes(z)

    def fisher(self, z: Array) -> Array:
        """Return the Fisher information, of shape (m, p, p)."""
        if self._fisher is None:
            raise ValueError(
                "A likelihood alone has no Fisher information. Pass fisher=, or use "
                "Langevin(metric='hessian')."
            )
        z = np.clip(z, -self._reach, self._reach)
        by_value = self._call(self._fisher, "fisher", self.priors.values(z), (self.n_dims,) * 2)
        slopes = self.priors.slopes(z)
        return by_value * slopes[:, :, None] * slopes[:, None, :]

    def draw_held(self, z: Array, log_like: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return new scores of the held parameters given the rest, and the new log likelihood."""
        raise NotImplementedError

    def _differentiate(self, function: SetFunction, z: Array) -> Array:
        """Return numerical derivatives (m, p, n) of a function from scores (m, p) to (m, n)."""
        if self._differences is None:
            self._differences = Differences(function, z[0], (-self._reach, self._reach))
        return self._differences(function, z, forward=True)[1].transpose(1, 0, 2)

    def _evaluate(self, z: Array) -> Array:
        theta = self.priors.values(z)
        self.n_calls += len(z)
        call = partial(self._call, self._function, "log_likelihood", shape=())
        values = map_blocks(call, theta, self._width)
        if (bad := ~(values < np.inf)).any():
            where = dict(zip(self.priors.names, theta[bad.argmax()].tolist(), strict=True))
            raise ValueError(
                f"The log likelihood is {'NaN' if np.isnan(values[bad][0]) else '+inf'} at "
                f"{where}. Narrow the priors to where the model is defined; a log likelihood "
                "may also return -inf for impossible values."
            )
        return values

    def _call(
        self, function: Callable[[Array], Any], name: str, theta: Array, shape: tuple[int, ...]
    ) -> Array:
        with np.errstate(all="ignore"):
            raw = function(theta) if self._vectorized else [function(row) for row in theta]
        values = np.asarray(unmasked(raw), dtype=np.float64)
        if values.size != len(theta) * math.prod(shape):
            wanted = (len(theta), *shape) if self._vectorized else shape
            given = theta.shape if self._vectorized else theta.shape[1:]
            raise ValueError(
                f"With vectorized={self._vectorized}, {name} gets shape {given} and must return "
                f"shape {wanted}; it returned {values.shape[not self._vectorized :]}."
            )
        return values.reshape(len(theta), *shape)
