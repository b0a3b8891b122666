"""From the options of ``KrigingRegressor`` and one response to a fitted blend."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skdoe.kernels.derivatives import ROUGH
from skdoe.kernels.kernel import INTRINSIC, PROFILES
from skdoe.surrogates.gp.blend import blend_weights, calibrate, covariance_shares
from skdoe.surrogates.gp.copies import originals
from skdoe.surrogates.gp.families import KernelFamily
from skdoe.surrogates.gp.likelihood import Likelihood
from skdoe.surrogates.gp.observations import Observations
from skdoe.surrogates.gp.process import Process
from skdoe.surrogates.gp.search import MAX_ROWS, fit_each, on_subsets, unless_noise
from skdoe.surrogates.gp.sites import DEGREES, Sites, Trend
from skdoe.surrogates.kriging.explore import explore
from skdoe.surrogates.kriging.fit import KrigingFit
from skdoe.surrogates.widths import default_rates, input_groups, rates_from
from skdoe.utils.checks import check_choice, check_noise, check_positive, require_memory
from skdoe.utils.encoding import InputEncoder, response_scale
from skdoe.utils.random import as_generator
from skdoe.utils.typing import Array, Seed

_MAX_MEMBERS = 4


@dataclass(frozen=True)
class Runs:
    """Checked inputs, with one response, its given variances and its gradients."""

    values: Array
    y: Array
    y_var: Array | None = None
    gradients: Array | None = None


@dataclass(frozen=True)
class KrigingSetup:
    """The parameters of ``KrigingRegressor``, checked."""

    kernel: str
    trend: Trend
    noise: float | str
    separable: bool
    length_scale: Any
    variance: float | None
    trend_prior: Any
    likelihood: str
    random_state: Seed

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, ["auto", *PROFILES, *INTRINSIC])
        check_choice("likelihood", self.likelihood, ["restricted", "full"])
        if not callable(self.trend):
            check_choice("trend", self.trend, DEGREES)
        check_noise(self.noise)
        if self.variance is not None:
            check_positive("variance", self.variance)
        if self.kernel == "auto" and not (self.length_scale is None and self.variance is None):
            raise ValueError("length_scale and variance need a named kernel, such as 'matern52'.")
        if self.kernel in INTRINSIC and (
            self.separable
            or callable(self.trend)
            or self.trend_prior is not None
            or self.likelihood == "full"
        ):
            raise ValueError(
                f"kernel={self.kernel!r} is radial, with a free polynomial trend: it takes none "
                "of separable=True, a callable trend, trend_prior and likelihood='full'."
            )

    def fit(self, encoder: InputEncoder, runs: Runs) -> KrigingFit:
        """Choose the kernels and their parameters, and condition on the runs."""
        n_rows = _n_observations(encoder, runs)
        require_memory(
            (3 if runs.gradients is None else 6) * n_rows**2,
            f"Kriging on {n_rows:,} observations",
            "NadarayaWatson and RBFNetwork(centers=500) scale to millions of rows.",
        )
        if len(runs.y) == 1:  # it spans no range, and yet says little about other rows
            encoder = encoder.spanning(
                runs.values + [[0], [1]] * np.where(runs.values, runs.values, 1)
            )
        runs, places = self._without_copies(encoder, runs)
        return replace(self._fit(encoder, runs), places=places)

    def _without_copies(self, encoder: InputEncoder, runs: Runs) -> tuple[Runs, Array]:
        """Return the runs that count, and each row's place. Under a stated noise, all do."""
        is_stated = self.noise not in ("auto", 0) or (runs.y_var is not None and runs.y_var.any())
        if is_stated or len(runs.y) < 2:
            return runs, np.arange(len(runs.y))
        origin, unit = response_scale(runs.y)
        kept, places = originals(encoder.scale(runs.values), (runs.y - origin) / unit)
        y_var, gradients = (x if x is None else x[kept] for x in (runs.y_var, runs.gradients))
        return Runs(runs.values[kept], runs.y[kept], y_var, gradients), places

    def _fit(self, encoder: InputEncoder, runs: Runs) -> KrigingFit:
        n_rows = _n_observations(encoder, runs)
        is_intrinsic = self.kernel in INTRINSIC
        trend = "linear" if is_intrinsic and self.trend != "quadratic" else self.trend
        sites = Sites(encoder, trend, self.trend_prior, runs.values, runs.y)
        if is_intrinsic and not sites.is_flat:
            raise ValueError(
                f"kernel={self.kernel!r} needs two more rows than its {trend} trend has terms; "
                f"got n_samples={len(runs.y)}. Add runs, or use kernel='matern52'."
            )
        data, family = self._observations(sites, runs), self._family(encoder)
        if not _is_informative(runs, data):
            member = self._unestimated(family, sites, data)
            return KrigingFit(sites, [member], np.ones(1), runs.values, runs.y)

        names = [self.kernel] if self.kernel != "auto" else ["matern52", "gaussian"]
        search = partial(fit_each, family, names)
        if self.kernel == "auto" and not (self.separable or data.n_slopes) and family.n_inputs:
            # A trend or a noise that the user states is meant in the response's own units.
            may_warp = trend == "constant" and data.is_profiled and sites.is_flat
            search = partial(
                explore, family, len(encoder.numeric), may_warp and not _is_cut(runs.y)
            )
        rng = as_generator(0 if self.random_state is None else self.random_state)
        fits = unless_noise(on_subsets(search, data.canonical(), rng), family)
        weights, inflation = np.ones(1), (1.0, 1.0)
        if self.kernel == "auto":
            weights = blend_weights(fits, 1 if n_rows > MAX_ROWS else _MAX_MEMBERS)
            inflation = calibrate(fits, weights)
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        members = [
            Process(fits[k].family, fits[k].parameters, data, sites.origin, sites.unit,
                    fits[k].variance if n_rows <= MAX_ROWS else None, inflation)
            for k in order
        ]  # fmt: skip
        likeliest = np.argmax([fits[k].log_evidence for k in order]) if len(order) > 1 else 0
        weights = weights[order]
        shares = covariance_shares([fits[k] for k in order], weights)
        return KrigingFit(sites, members, weights, runs.values, runs.y, int(likeliest), shares)

    def update(
        self, fit: KrigingFit, n_steps: int, encoder: InputEncoder, runs: Runs
    ) -> KrigingFit:
        """Condition the kernels of ``fit`` on other runs, after ``n_steps`` of re-estimation."""
        sites, before = fit.sites, fit.members[0].data
        runs, places = self._without_copies(encoder, runs)
        if not (
            sites.encoder.matches(encoder)
            and sites.is_flat
            and min(np.ptp(fit.y), np.ptp(runs.y)) > 0
            and len(runs.y) >= len(fit.y)
            and (data := self._observations(sites, runs)).n_slopes == before.n_slopes
            and (data.free_noise, data.is_profiled) == (before.free_noise, before.is_profiled)
        ):
            return replace(self._fit(encoder, runs), places=places)
        members = []
        for member in fit.members:
            parameters, leading = member.parameters, member.factor_within(data)
            if n_steps and len(data.y) <= MAX_ROWS:
                likelihood = Likelihood(member.family, data, member.warp is not None)
                parameters = likelihood.maximize(parameters, 0.2, n_steps).parameters
                leading = None
            members.append(
                Process(
                    member.family,
                    parameters,
                    data,
                    sites.origin,
                    sites.unit,
                    None,
                    member.inflation,
                    leading,
                )
            )
        return replace(fit, members=members, values=runs.values, y=runs.y, places=places)

    def _observations(self, sites: Sites, runs: Runs) -> Observations:
        if runs.gradients is not None and self.kernel in ROUGH:
            raise ValueError(f"kernel={self.kernel!r} is too rough to be fitted on gradients.")
        given = 0.0 if isinstance(self.noise, str) else self.noise
        noise = np.full(len(runs.y), given) + (0.0 if runs.y_var is None else runs.y_var)
        free_noise = self.noise == "auto" and runs.y_var is None
        if not free_noise:
            _check_repeats_agree(runs.values[noise == 0], runs.y[noise == 0], sites.unit)
        return sites.observations(
            runs.values,
            runs.y,
            noise,
            runs.gradients,
            free_noise=free_noise,
            variance=None if self.variance is None else self.variance / sites.unit**2,
            restricted=self.likelihood == "restricted",
        )

    def _family(self, encoder: InputEncoder) -> KernelFamily:
        groups = input_groups(encoder)
        rates = np.ones(len(np.unique(groups))) if self.kernel in INTRINSIC else None
        if self.length_scale is not None:
            rates = rates_from(encoder, "length_scale", self.length_scale)
        name = "matern52" if self.kernel == "auto" else self.kernel
        return KernelFamily(name, groups, "separable" if self.separable else "radial", rates=rates)

    def _unestimated(self, family: KernelFamily, sites: Sites, data: Observations) -> Process:
        """With no run, one run or equal responses, the data say nothing about the kernel."""
        if family.rates is None:
            family = replace(family, rates=default_rates(family.groups))
        variance = data.variance or (1.0 if len(data.U) < 2 else max(data.known.max(), 1e-12))
        data = replace(data, free_noise=False, variance=variance)
        member = Process(family, {}, data, sites.origin, sites.unit)
        if len(data.U) == 0 and not isinstance(self.noise, str):  # no row carries the noise yet
            member.noise = member.warped_noise = float(self.noise)
        return member


def _n_observations(encoder: InputEncoder, runs: Runs) -> int:
    return len(runs.y) * (1 + (runs.gradients is not None) * len(encoder.numeric))


def _is_cut(y: Array) -> bool:
    """Responses that pile up at a limit, such as zeros, would reward a warp that is useless."""
    return bool(max((y == y.min()).sum(), (y == y.max()).sum()) > 2 + 0.02 * len(y))


def _is_informative(runs: Runs, data: Observations) -> bool:
    has_slopes = runs.gradients is not None and data.n_slopes > 0 and runs.gradients.any()
    return bool(has_slopes or (len(runs.y) > 1 and np.ptp(runs.y) > 0))


def _check_repeats_agree(values: Array, y: Array, unit: float) -> None:
    order = np.lexsort([y, *values.T])
    clashes = (np.diff(values[order], axis=0) == 0).all(axis=1) & (np.diff(y[order]) > 1e-6 * unit)
    if clashes.any():
        first = order[clashes.argmax()]
        raise ValueError(
            f"The row {values[first].tolist()} is repeated with different responses, which a "
            "model without noise cannot fit. Use noise='auto', or give positive variances."
        )
