"""A user's function with its checked arguments, and its tangent at any parameters."""

from functools import partial
from typing import Any

import numpy as np

from skdoe.optimal.linearization import Linearization, Spectrum
from skdoe.parametric.derivatives import Differences
from skdoe.parametric.function import Limits, ModelFunction, nearby_sets
from skdoe.parametric.noise import Whitener
from skdoe.parametric.parameters import read_bounds, read_params
from skdoe.utils.encoding import InputEncoder
from skdoe.utils.rows import map_blocks
from skdoe.utils.typing import Array, Rows


class Curve:
    """The user's function, with its arguments checked."""

    def __init__(self, model: Any, encoder: InputEncoder, values: Array) -> None:
        func, self.names, self.start = read_params(model.func, model.params)
        self.limits: Limits = read_bounds(model.bounds, self.names, self.start)
        self.function = ModelFunction(func, values, self.start, self.limits)
        self.encoder, self.jac = encoder, model.jac

    def near(self, sets: Array, differences: Differences) -> list[Linearization]:
        """Return the tangent at each of ``sets`` (m, p), which ``differences`` must suit."""
        slopes = _Slopes(self, sets, differences)
        errors = np.atleast_2d(differences.errors * (self.jac is None))
        return [
            Linearization(
                self.names,
                partial(slopes, k),
                partial(self._predict, theta),
                theta,
                None,
                errors[k],
            )
            for k, theta in enumerate(sets)
        ]

    def _predict(self, theta: Array, X: Rows) -> Array:
        return self.function(self.encoder.values(X), theta)

    def exact_jacobian(self, values: Array, theta: Array) -> Array:
        assert self.jac is not None
        slopes = np.asarray(self.jac(values.copy(), *theta), dtype=np.float64)
        if slopes.shape != (shape := (len(values), len(theta))):
            raise ValueError(f"jac must return shape {shape}; got {slopes.shape}.")
        return slopes

    def check_jac(self, values: Array) -> None:
        """Raise if ``jac`` is plainly wrong, since the standard errors would be too."""
        if self.jac is None:
            return
        function = partial(self.function, values[:256])
        differences = Differences(function, self.start, self.limits)
        numerical = differences(function, self.start[None])[1][:, 0].T
        gaps = np.abs(self.exact_jacobian(values, self.start)[:256] - numerical).max(axis=0)
        is_wrong = (differences.errors < 1e-6) & (gaps > 0.05 * np.abs(numerical).max(axis=0))
        if wrong := [self.names[j] for j in np.flatnonzero(is_wrong)]:
            raise ValueError(
                f"jac is not the derivative of func by {wrong}. Mend it, or leave it out."
            )

    def spectrum_around(self, values: Array) -> Spectrum:
        """Return the spectrum on many settings around ``values``, at ordinary parameters.

        What is null there is a fault of the function, and not of the runs.
        """
        rng = np.random.default_rng(0)
        probes = rng.choice(values, 20 * len(self.start))
        shifts = 10 ** rng.uniform(-2, 2, probes.shape) * (rng.random(probes.shape) < 0.7)
        probes = np.where(shifts > 0, np.where(probes, probes, 1) * shifts, probes)
        for j, levels in self.encoder.levels.items():
            probes[:, j] = rng.integers(len(levels), size=len(probes))
        theta = nearby_sets(self.start, 2, self.limits)[1]
        try:
            self.function(probes, theta)
        except Exception:  # the function refuses settings that nobody asked for
            probes = np.clip(probes, values.min(axis=0), values.max(axis=0))
        probes = np.vstack([values[:1000], probes])
        function = partial(self.function, probes)
        differences = Differences(function, theta, self.limits)
        slopes = differences(function, theta[None])[1][:, 0].T
        slopes = slopes[np.isfinite(slopes).all(axis=1)]
        # Far probes must not drown the others.
        sizes = np.abs(slopes * differences.sizes).max(axis=1, keepdims=True)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
        return Spectrum(slopes / np.maximum(sizes / typical, 1), differences.errors)


class CurveAtRuns:
    """The whitened model at the training rows."""

    def __init__(self, curve: Curve, values: Array, whitener: Whitener) -> None:
        self.curve, self.values, self.whitener = curve, values, whitener

    def responses(self, sets: Array) -> Array:
        return self.whitener(self.curve.function(self.values, sets, by_row=False))

    def jacobian(self, theta: Array) -> Array:
        return self.whitener(self.curve.exact_jacobian(self.values, theta).T).T


class _Slopes:
    """The Jacobians at several sets, from one call, as a design wants all at the same rows."""

    def __init__(self, curve: Curve, sets: Array, differences: Differences) -> None:
        self.curve, self.sets, self.differences = curve, sets, differences
        self._latest = np.empty(0), np.empty(0)

    def __call__(self, k: int, X: Rows) -> Array:
        values = self.curve.encoder.values(X)
        if self.curve.jac is not None:
            return self.curve.exact_jacobian(values, self.sets[k])
        rows, slopes = self._latest
        if not np.array_equal(rows, values):
            slopes = map_blocks(self._numerical, values, 4 * self.sets.size)
            if len(self.sets) > 1:
                self._latest = values.copy(), slopes
        return slopes[:, k]

    def _numerical(self, values: Array) -> Array:
        return self.differences(partial(self.curve.function, values), self.sets)[1].T
