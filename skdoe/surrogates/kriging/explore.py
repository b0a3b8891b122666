"""The kernels of the default blend, each fitted from the most similar one before it."""

from dataclasses import replace
from typing import Any

import numpy as np

from skdoe.surrogates.gp.blend import expected_error, misstates_noise
from skdoe.surrogates.gp.families import KernelFamily
from skdoe.surrogates.gp.likelihood import Likelihood
from skdoe.surrogates.gp.observations import Observations
from skdoe.surrogates.gp.search import KernelFit, fit_cold, with_all_decades, without_noise
from skdoe.utils.typing import Array
from skdoe.utils.warp import centring_strengths

_SLACK = 10.0  # a fit is abandoned once it cannot come this near the best log posterior
_MAX_RIDGES = 4


def explore(
    plain: KernelFamily, n_numeric: int, may_warp_response: bool, data: Observations
) -> list[KernelFit]:
    """Return the fits among which the default blends. ``plain`` is the radial Matérn 5/2."""
    radial = replace(plain, skews=centring_strengths(data.U[:, :n_numeric]) if n_numeric else None)
    first = with_all_decades(fit_cold(radial, data, may_warp_response), radial.skews)
    trials = _Trials(first)
    smooth = _try_gaussians(trials, plain, radial, first)
    if plain.n_inputs > 1:
        products = _try_products(trials, radial, first, smooth)
        # A product kernel that is far ahead shows that the structure follows the axes.
        if first.log_evidence > products.log_evidence - 0.2 * len(data.U):
            _try_ridges(trials, plain, first)

    best = trials.leader()
    if best.family.name == "matern52":
        trials.add(replace(best.family, name="matern32"), best, -0.3)
    best = trials.leader()
    if best.warp is not None:
        unwarped = trials.add(best.family, best, response=None)
        if unwarped.log_evidence > best.log_evidence:
            trials.fits.remove(best)
    if best.warp is not None and misstates_noise(best):
        return explore(plain, n_numeric, False, data)
    if len(data.U) <= 10 * (plain.n_inputs - 1):  # too few rows to pay for warps, perhaps
        trials.add(plain, first, response=None)
    if data.free_noise and len(data.U) >= 20 and expected_error(best) > 0.5 * data.y.std():
        # Many length scales and warps can chase noise. Offer the vote a stiff fit that smooths.
        rates = -0.5 * np.log(plain.n_inputs)
        trials.add(replace(plain, spread=0.5), first, rates=rates, nugget=0.0, response=None)
    return trials.fits


class _Trials:
    def __init__(self, first: KernelFit) -> None:
        self.data, self.fits = first.data, [first]

    def add(
        self, family: KernelFamily, like: KernelFit, shift: float = 0.0, **changes: Any
    ) -> KernelFit:
        """Fit ``family`` from the parameters of ``like``, with ``shift`` on their log rates."""
        start = {**like.parameters, "rates": like.parameters["rates"] + shift, **changes}
        likelihood = Likelihood(family, self.data, start.get("response") is not None)
        rival = min(fit.loss for fit in self.fits) + _SLACK
        estimate = likelihood.maximize(start, rival=rival)
        if family.name == "gaussian" and estimate.loss < rival:
            estimate = without_noise(estimate)
        self.fits.append(estimate)
        return estimate

    def leader(self) -> KernelFit:
        return max(self.fits, key=lambda fit: fit.log_evidence)


def _try_gaussians(
    trials: _Trials, plain: KernelFamily, radial: KernelFamily, first: KernelFit
) -> KernelFit:
    """Fit the radial Gaussian kernels; return the best."""
    family = replace(radial, name="gaussian")
    # Smoother kernels match rougher ones at shorter length scales.
    best = trials.add(family, first, 0.4, nugget=_nugget(first, -14, 9))
    n, is_exact = len(trials.data.U), first.nugget * first.variance <= 1e-4 * first.gls.y.var()
    has_stalled = best.loss > first.loss + 0.1 * n
    if not (n <= 40 or (is_exact and (n <= 100 or has_stalled))):
        return best
    # On an exact, smooth response the Matérn fit is a poor guide: its length scales run off, and
    # its warps make up for its roughness. So start afresh.
    bare = fit_cold(replace(plain, name="gaussian"), trials.data)
    trials.fits.append(bare)
    if bare.loss < best.loss:
        best = min(bare, trials.add(family, bare, warps=0.0), key=lambda estimate: estimate.loss)
    return best


def _try_products(
    trials: _Trials, radial: KernelFamily, first: KernelFit, smooth: KernelFit
) -> KernelFit:
    """Fit the kernels that give each input its own share of the variance; return the best."""
    family, rates = replace(radial, structure="anova", name="gaussian"), first.parameters["rates"]
    # A long length scale becomes a short one with a small share.
    shares = np.clip(2 * (rates - rates.max()), -5.0, 0.0) - 1
    start = {"rates": np.maximum(rates, 1.2), "shares": shares, "nugget": -9.0}
    if smooth.warp is None and smooth.loss < first.loss - 10:  # the Matérn fit's warps mislead
        start |= {name: 0.0 for name in ("warps", "response") if name in first.parameters}
    best = trials.add(family, first, 0.0, **start)
    rough = trials.add(replace(family, name="matern52"), best, -0.3, nugget=_nugget(best, -99, -8))
    if best.loss > min(max(rough.loss, smooth.loss) + 3, rough.loss + 10):  # it may have stalled
        best = trials.add(family, rough, 0.3)
    return min(best, rough, key=lambda estimate: estimate.loss)


def _try_ridges(trials: _Trials, plain: KernelFamily, first: KernelFit) -> None:
    """Give the radial kernel oblique directions, one more at a time while they pay."""
    best, n = first, len(trials.data.U)
    family, leading = plain, trials.leader().log_evidence
    d = len(plain.groups)  # each direction has d parameters, which need rows to show
    for n_ridges in range(1, min(d - 1, (n - 6) // d - 2, _MAX_RIDGES) + 1):
        family = replace(family, n_ridges=n_ridges)
        rates = np.minimum(best.parameters["rates"], first.parameters["rates"] - 1.5)
        ridges = _steepest_directions(best, n_ridges).ravel()
        trial = trials.add(family, best, rates=rates, ridges=ridges, nugget=-6.0)
        if trial.log_evidence < leading - (4 if n_ridges == 1 else 0):
            # One direction may be too few to show a gain, unless it is far behind.
            if n_ridges > 1 or trial.loss > first.loss + 0.1 * n:
                return
            continue
        twin = replace(family, name="matern52" if family.name == "gaussian" else "gaussian")
        best, other = trial, trials.add(twin, trial)
        if other.loss < best.loss:
            family, best = twin, other
        leading = trials.leader().log_evidence
        if best.log_likelihood > 7 * n:  # it already predicts to four digits
            return


def _steepest_directions(estimate: KernelFit, n_ridges: int) -> Array:
    """Return the directions in which a fit varies most, scaled as its own rates are."""
    family, U = estimate.family, estimate.data.U
    kernel, d = family.kernel(estimate.parameters), U.shape[1]
    Z, alpha = kernel.features(U), estimate.gls.alpha[: len(U)]
    means = [
        alpha @ kernel.between(Z, kernel.features(U + step)) for step in 1e-3 * np.eye(d + 1, d)
    ]
    slopes = np.array(means[:-1]) - means[-1]
    directions, squares, _ = np.linalg.svd(slopes @ slopes.T)
    signs = np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(d)])
    sizes = np.maximum(np.sqrt(squares / max(squares[0], 1e-300)), 0.2)
    rate = np.linalg.norm(np.append(kernel.rates, [] if kernel.ridges is None else kernel.ridges))
    return min(float(rate), 6.0) * (directions * signs * sizes).T[:n_ridges]


def _nugget(estimate: KernelFit, low: float, high: float) -> Array:
    return np.clip(estimate.parameters.get("nugget", 0.0), low, high)
