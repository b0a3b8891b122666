"""The weight of evidence for least-squares models, which have no prior (Box and Hill 1967).

Each run multiplies a rival's probability by the normal density that its linearised fit to the
earlier runs predicted. The first runs only place the rivals, and leave them level.
"""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln
from sklearn.base import clone

from skdoe.posterior.adapters import posterior_of, unwrap
from skdoe.utils.encoding import response_scale
from skdoe.utils.rows import take
from skdoe.utils.typing import Array, Rows


def has_known_noise(estimator: Any, y_var: Array | None) -> bool:
    """Return whether a least-squares model is told the variance of its noise."""
    return y_var is not None or not isinstance(getattr(unwrap(estimator)[1], "noise", ""), str)


def fit_rows(estimator: Any, X: Rows, y: Array, y_var: Array | None, n: int | None = None) -> Any:
    """Return a clone that is fitted on the first ``n`` rows."""
    extras = {} if y_var is None else {"y_var": y_var[:n]}
    return clone(estimator).fit(take(X, slice(n)), y[:n], **extras)


def log_weights_in_any_order(fits: list[Any], y: Array, y_var: Array | None) -> Array:
    """Return the log product of the updates, when the first runs are an average share of all.

    Linearised at the last fit, the product telescopes to m(all runs) / m(first runs), where m
    integrates the likelihood over a flat prior. Taking the likelihood to the power n0 / n for that
    of the first n0 runs (O'Hagan's fractional Bayes factor) frees it from their order.
    """
    models, n = [unwrap(fit)[1] for fit in fits], len(y)
    known = [has_known_noise(model, y_var) for model in models]
    ranks = [min(len(model.params_), n - model.dof_) for model in models]
    n_first = max(rank + (not k) for rank, k in zip(ranks, known, strict=True))
    if n <= n_first:
        return np.zeros(len(models))
    share, half_rest = n_first / n, (n - n_first) / 2
    exact = 1e-24 * response_scale(y)[1] ** 2  # fits that differ only by rounding are level

    def log_weight(model: Any, is_known: bool, rank: int) -> float:
        rss = max(model.rss_, n * exact)
        if is_known:
            noise = max(model.noise_, exact)
            misfit = (1 - share) * rss / (2 * noise) + half_rest * np.log(2 * np.pi * noise)
            return rank / 2 * np.log(share) - misfit
        freedom = gammaln((n - rank) / 2) - gammaln((n_first - rank) / 2)
        return n_first / 2 * np.log(share) + freedom - half_rest * np.log(np.pi * rss)

    return np.array([log_weight(*rival) for rival in zip(models, known, ranks, strict=True)])


def log_weight_run_by_run(
    estimator: Any, X: Rows, y: Array, y_var: Array | None, n_initial: int
) -> float:
    """Return the log product of the updates, with a new fit before each run after the first."""
    total = 0.0
    for n in range(n_initial, len(y)):
        fit = fit_rows(estimator, X, y, y_var, n)
        dof = np.inf if has_known_noise(fit, y_var) else unwrap(fit)[1].dof_
        if dof == 0:
            raise ValueError(
                f"n_initial={n_initial} leaves no run to estimate the noise. Raise it, or give "
                "the rivals a known noise."
            )
        belief = posterior_of(fit).at(take(X, [n]))
        spread = np.sqrt(belief.variance[0] + (belief.noise if y_var is None else y_var[n]))
        total += stats.t.logpdf(y[n], dof, belief.mean[0], spread)
    return float(total)
