"""The likelihood of a regression, with its gradient and its Gibbs step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from skdoe.bayes.noise import LEVELS, read_noise
from skdoe.bayes.priors import Priors, family, names_of
from skdoe.bayes.target import Target
from skdoe.parametric.function import ModelFunction
from skdoe.parametric.parameters import argument_names, bind_names, check_formula
from skdoe.utils.rows import BLOCK_FLOATS
from skdoe.utils.typing import Array


class RegressionTarget(Target):
    """The posterior of ``y = func(X, *theta) + noise``."""

    _width = 1  # it sizes its own blocks

    def __init__(
        self, model: Any, X: Array, y: Array, y_var: Array | float, rng: np.random.Generator
    ) -> None:
        given = names_of(model.priors)
        self.noise, noise_laws = read_noise(model.priors, model.noise, model.noise_dof, X, y, y_var)
        func, names = bind_names(model.func, [name for name in given if name not in noise_laws])
        if clash := [name for name in argument_names(model.func) if name in noise_laws]:
            raise ValueError(f"{clash[0]!r} names a parameter of the noise; rename it in func.")
        try:
            check_formula(func, names)
        except TypeError as error:
            error.add_note(f"The priors of the noise go by the names {list(LEVELS)}.")
            raise
        laws = {name: model.priors[name] for name in names} | noise_laws
        laws = laws or {"unused": stats.norm()}  # a fixed curve with known noise is a rival too
        self.X, self.y, self.y_var, self.n_curve = X, y, y_var, len(names)
        self.jac: Callable[..., Any] | None = model.jac
        priors = Priors(laws)
        median = priors.values(np.zeros((1, len(laws))))[0, : self.n_curve]
        low, high = (limit[: self.n_curve] for limit in priors.limits)
        self.function = ModelFunction(func, X, median, (low, high))
        super().__init__(self._log_likelihood, priors, rng, n_particles=model.n_particles)
        self._gamma = self._conjugate_gamma(laws)
        self.n_held = int(self._gamma is not None)

    def gradient(self, z: Array) -> Array:
        theta, residuals, slopes, noise_scores = self._linearise(z)
        variance, dof = self.noise.squared_scale(theta) + self.y_var, self.noise.degrees(theta)
        if dof is not None:
            variance = (dof * variance + residuals**2) / (dof + 1)
        pull = np.einsum("mpn,mn->mp", slopes, residuals / variance)
        return np.hstack([pull, noise_scores.sum(axis=2)])

    def fisher(self, z: Array) -> Array:
        theta, _, slopes, noise_scores = self._linearise(z)
        variance, dof = self.noise.squared_scale(theta) + self.y_var, self.noise.degrees(theta)
        precision = (1 if dof is None else (dof + 1) / (dof + 3)) / variance
        matrix, p = np.zeros((len(z), self.n_dims, self.n_dims)), self.n_curve
        matrix[:, :p, :p] = (slopes * precision[:, None]) @ slopes.mT
        matrix[:, p:, p:] = noise_scores @ noise_scores.mT  # the rows' own scores estimate it
        return matrix

    def draw_held(self, z: Array, log_like: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Given the curve, the precision is gamma of shape a + n / 2 and rate b + RSS / 2."""
        assert self._gamma is not None
        assert self.noise.level is not None
        (shape, rate), half_n = self._gamma, len(self.y) / 2
        variance = self.noise.squared_scale(self.priors.values(z))[:, 0]
        half_rss = -variance * (log_like + half_n * np.log(2 * np.pi * variance))
        variance = (rate + half_rss) / rng.standard_gamma(shape + half_n, len(z))
        scores = self.priors.scores(-1, variance ** float(LEVELS[self.noise.level]))
        return scores[:, None], -half_rss / variance - half_n * np.log(2 * np.pi * variance)

    def _conjugate_gamma(self, laws: dict[str, Any]) -> tuple[float, float] | None:
        """Return the shape and rate of the precision's prior, if a Gibbs step can draw it."""
        level, is_normal = self.noise.level, self.noise.dof is None and not self.noise.has_free_dof
        if level is None or not is_normal or np.any(self.y_var) or self.n_curve == 0:
            return None
        law, conjugate = laws[level], {"noise_precision": "gamma", "noise_variance": "invgamma"}
        if level not in conjugate or family(law) != conjugate[level] or law.support()[0] != 0:
            return None
        given = dict(zip(["a", "loc", "scale"], law.args, strict=False)) | law.kwds
        return given["a"], given.get("scale", 1.0) ** float(LEVELS[level])

    def _log_likelihood(self, theta: Array) -> Array:
        size = max(BLOCK_FLOATS // len(self.y), 1)
        sums = []
        for sets in np.split(theta, range(size, len(theta), size)):
            residuals = self.y - self.function(self.X, sets[:, : self.n_curve], by_row=False)
            sums.append(self.noise.log_density(residuals, sets, self.y_var).sum(axis=1))
        return np.concatenate(sums)

    def _linearise(self, z: Array) -> tuple[Array, Array, Array, Array]:
        """Return θ, the residuals, and by score the slopes of the curve and of the rows' noise."""
        z, p = np.clip(z, -self._reach, self._reach), self.n_curve
        theta = self.priors.values(z)
        residuals = self.y - self.function(self.X, theta[:, :p], by_row=False)
        if self.jac is None:
            slopes = self._differentiate(self._curve, z)[:, :p]
        else:
            slopes = np.array(
                [self.jac(self.X.copy(), *row) for row in theta[:, :p]], dtype=np.float64
            )
            if slopes.shape[1:] != (len(self.y), p):
                raise ValueError(
                    f"jac must return shape {(len(self.y), p)}; got {slopes.shape[1:]}."
                )
            slopes = slopes.mT * self.priors.slopes(z)[:, :p, None]
        scores = np.empty((len(z), self.n_dims - p, len(self.y)))
        here = self.noise.log_density(residuals, theta, self.y_var)
        moved = self.priors.values(z + 1e-6)
        for j in range(p, self.n_dims):
            shifted = np.where(np.arange(self.n_dims) == j, moved, theta)
            scores[:, j - p] = (
                self.noise.log_density(residuals, shifted, self.y_var) - here
            ) / 1e-6
        return theta, residuals, slopes, scores

    def _curve(self, z: Array) -> Array:
        self.n_calls += len(z)
        return self.function(self.X, self.priors.values(z)[:, : self.n_curve])
