"""The search for one kernel's parameters: cold starts, and subsets of the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from skdoe.surrogates.gp.blend import blend_weights
from skdoe.surrogates.gp.families import KernelFamily
from skdoe.surrogates.gp.likelihood import TOLERANCE, Estimate, F_co, Family, Likelihood, Parameters
from skdoe.surrogates.gp.observations import Observations
from skdoe.surrogates.widths import crowding
from skdoe.utils.typing import Array

KernelFit: TypeAlias = Estimate[KernelFamily]

#: Parameters are estimated on at most this many rows.
MAX_ROWS = 2000
_COLD_ROWS = 256  # larger data are first searched on half their rows
_REFINED = 3
_STRONG_SKEW = 6.0  # the median lies in an outer twentieth of the range


def on_subsets(
    search: Callable[[Observations], list[Estimate[F_co]]],
    data: Observations,
    rng: np.random.Generator,
) -> list[Estimate[F_co]]:
    """Run ``search`` on few rows, then refine its best fits as the rows double."""
    (n, d), per_site = data.U.shape, 1 + data.n_slopes
    sizes = [min(n, max(MAX_ROWS // per_site, 2))]
    while sizes[-1] * per_site > max(_COLD_ROWS, 12 * d, 6 * data.F.shape[1]):
        sizes.append((sizes[-1] + 1) // 2)
    if sizes == [n]:
        return search(data)
    order = rng.permutation(n)
    fits = search(data.subset(order[: sizes.pop()]))
    for size in reversed(sizes):
        subset = data.subset(order[:size])
        weights = blend_weights(fits, _REFINED)
        earlier, fits = [fits[k] for k in np.argsort(-weights) if weights[k] > 0], []
        for fit in earlier:
            likelihood = Likelihood(fit.family, subset, fit.warp is not None)
            refined = likelihood.maximize(fit.parameters, max(size / 4000, TOLERANCE), 12)
            fits.append(refined if fits else look_closer(refined))
    return fits


def unless_noise(fits: list[KernelFit], plain: KernelFamily) -> list[KernelFit]:
    """Return ``fits`` if they clearly beat pure noise; in doubt, noisier ones; else a faint one.

    Some kernel with very short length scales fits any noise a little better, by chance.
    Few rows get the benefit of the doubt, since a simulator's runs should be interpolated.
    """
    data = fits[0].data
    if not (data.free_noise and data.is_profiled and len(data.U) >= max(30, 10 * plain.n_inputs)):
        return fits
    likelihood = Likelihood(plain, data)
    # The likelihood of white noise is about -(log(2 π s²) + 1) / 2 a row.
    white = -0.5 * likelihood.dof * (np.log(2 * np.pi * max(data.y.var(), 1e-300)) + 1)
    if data.F.shape[1] == 1 and min(fit.loss for fit in fits) < -white - 20:
        return fits
    noise = likelihood.at({"nugget": 3.0})
    log_odds = max(fit.log_evidence for fit in fits) - noise.log_likelihood
    if log_odds > np.log(50):
        return fits
    if log_odds < 0:
        smooth = (likelihood.at({"nugget": nugget}) for nugget in (0.5, 1.25, 2.0))
        return [min(smooth, key=lambda fit: fit.loss)]
    return [
        fit.likelihood.at({**fit.parameters, "nugget": np.log(fit.nugget + 0.7)}) for fit in fits
    ]


def fit_each(plain: KernelFamily, names: list[str], data: Observations) -> list[KernelFit]:
    """Fit one structure with each of the named kernels."""
    return [fit_cold(replace(plain, name=name), data) for name in names]


def fit_cold(family: KernelFamily, data: Observations, warp_response: bool = False) -> KernelFit:
    """Return the better of the optima that call the data signal and that call them noise."""
    likelihood = Likelihood(family, data, warp_response)
    # From little noise the search moves to more if the data ask; the reverse seldom happens.
    start: Parameters = {"rates": 1.2 - 0.5 * np.log(max(family.n_inputs, 1)), "nugget": -12.0}
    best = likelihood.maximize(start)
    if "rates" in best.parameters and (shifts := crowding(data.U, family.groups)).any():
        best = _better(best, {**start, "rates": start["rates"] + shifts, "warps": 0.0})
    if _is_noisy(best):
        return look_closer(best)
    if family.name == "gaussian":
        best = without_noise(best)
    # Short length scales can mimic noise. In few inputs, or on few rows, the search stays there.
    is_rough = best.gls.misfit > 0 and best.variance < 10 * best.gls.y.var()
    if data.free_noise and is_rough:
        longer = best.parameters.get("rates", 0.0) - 0.7
        start = {**best.parameters, "rates": longer, "nugget": -3.0}
        if len(data.U) <= 100:
            return _better(best, start)
        probe = likelihood.maximize(start, max_steps=2)
        if probe.nugget > 1e-3 or probe.loss < best.loss:  # else it is on its way back
            return _better(best, probe.parameters)
    return best


def without_noise(best: Estimate[F_co]) -> Estimate[F_co]:
    """Drop a tiny nugget that the data do not ask for: the search stalls on its plateau."""
    if not 1e-15 < best.nugget < 1e-5:
        return best
    likelihood = best.likelihood
    exact = likelihood.at({**best.parameters, "nugget": -np.inf})
    if exact.log_likelihood < best.log_likelihood - 0.1:
        return best
    return likelihood.maximize(exact.parameters)


def with_all_decades(best: Estimate[F_co], skews: Array | None) -> Estimate[F_co]:
    """Too weak a warp squeezes an input's last decades, whose effect then passes for noise."""
    if skews is None or np.abs(skews).max() < _STRONG_SKEW or best.nugget < 1e-8:
        return best
    warps = np.where(np.abs(skews) >= _STRONG_SKEW, 1.2 * skews, best.parameters["warps"])
    return _better(best, {**best.parameters, "warps": warps, "nugget": -12.0})


def look_closer(best: Estimate[F_co]) -> Estimate[F_co]:
    """What looks like noise may be signal on a much shorter scale: try such scales."""
    likelihood, parameters = best.likelihood, best.parameters
    if "rates" not in parameters or not _is_noisy(best):
        return best
    n, rates = len(likelihood.data.U), parameters["rates"]
    # Scales below the spacing of the rows cannot be told from noise.
    shifts = np.arange(1.0, np.log(n) / min(len(rates), 2) - 0.5 - rates.max())[-4:]
    # Beside a strong trend, the noise is a small share of the variance even before that.
    nuggets = [-4.0, -7.0][: 1 + (best.nugget < 0.05)]
    starts = (
        likelihood.at({**parameters, "rates": rates + shift, "nugget": nugget})
        for shift in shifts
        for nugget in nuggets
    )
    start = min(starts, key=lambda estimate: estimate.loss, default=None)
    if start is None or start.loss > best.loss + 0.25 * n:
        return best
    return _better(best, start.parameters)


def _is_noisy(estimate: Estimate[Family]) -> bool:
    return bool(estimate.nugget * estimate.variance > 0.01 * estimate.gls.y.var())


def _better(best: Estimate[F_co], start: Parameters) -> Estimate[F_co]:
    other = best.likelihood.maximize(start, rival=best.loss)
    return other if other.loss < best.loss else best
