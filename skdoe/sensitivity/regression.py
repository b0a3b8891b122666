"""Sensitivity measures that rest on a linear fit of given runs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skdoe.sensitivity.checks import as_outputs, output_scale
from skdoe.utils.checks import check_count, check_level
from skdoe.utils.encoding import InputEncoder
from skdoe.utils.random import as_generator
from skdoe.utils.rows import BLOCK_FLOATS
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Rows, Seed

#: Maps standardised coefficients, their variance inflation factors and 1 - R² to a measure.
Measure = Callable[[Array, Array, Array], Array]


def src(
    X: Rows,
    y: Any,
    *,
    rank: bool = False,
    interactions: bool = False,
    level: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Return the standardised regression coefficients, β sd(x) / sd(y).

    For independent inputs and a linear response, their squares are shares of the variance.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n, n_features)
        Numeric inputs. One that never varies gets 0.
    y : array-like of shape (n,)
    rank : bool, default=False
        Work on ranks, which suits any monotone response.
    interactions : bool, default=False
        Add the product of each two centred inputs, as the row ``"a:b"``.
    level : float, default=0.95
    n_resamples : int, default=1000
        Of the bootstrap.
    random_state : int, RandomState, Generator or None

    Returns
    -------
    DataFrame
        By input: ``estimate``, ``low`` and ``high``. ``attrs["r2"]`` is the R² of the linear
        fit; below about 0.7 the measure misses much, and :func:`sobol_indices` should be used.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import src
    >>> X = np.mgrid[:5, :5].reshape(2, -1).T
    >>> table = src(X, X @ [3, -4], random_state=0)
    >>> table["estimate"].round(3).tolist(), round(table.attrs["r2"], 3)
    ([0.6, -0.8], 1.0)
    """
    return _table(_coefficients, X, y, rank, interactions, level, n_resamples, random_state)


def pcc(
    X: Rows,
    y: Any,
    *,
    rank: bool = False,
    interactions: bool = False,
    level: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Return the partial correlation of each input with the output, given the other inputs.

    It says how clear an effect is, and not how large. The parameters and the result are those
    of :func:`src`.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import pcc
    >>> X = np.mgrid[:5, :5].reshape(2, -1).T
    >>> pcc(X, X @ [3, -4], random_state=0)["estimate"].round(3).tolist()
    [1.0, -1.0]
    """
    return _table(_correlations, X, y, rank, interactions, level, n_resamples, random_state)


def _coefficients(beta: Array, inflation: Array, unexplained: Array) -> Array:
    return beta


def _correlations(beta: Array, inflation: Array, unexplained: Array) -> Array:
    # In an exact fit an inert input would have the ratio of two rounding errors.
    beta = np.where(np.abs(beta) > 1e-11 * inflation, beta, 0)
    return beta / np.sqrt(beta**2 + inflation * unexplained + 1e-300)


class _Regression:
    """The linear fit of the last column of ``data`` on the others, on any resample of the rows."""

    def __init__(self, data: Array, rank: bool, pairs: Array) -> None:
        self.rank, self.pairs = rank, pairs
        self.columns = stats.rankdata(data.T, "dense", axis=1).astype(int) if rank else data.T

    def terms(self, rows: Array) -> Array:
        """Return the terms and the output, centred and of unit norm, as (m, p + 1, n)."""
        columns = self.columns[:, rows].swapaxes(0, 1)
        columns = _standardised(_midranks(columns) if self.rank else columns)
        if not len(self.pairs):
            return columns
        products = len(rows.T) * columns[:, self.pairs[:, 0]] * columns[:, self.pairs[:, 1]]
        return np.hstack([columns[:, :-1], _standardised(products), columns[:, -1:]])

    def fit(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return the arguments of a ``Measure`` for m resamples ``rows``, of shape (m, n)."""
        terms = self.terms(rows)
        F, y = terms[:, :-1], terms[:, -1:]
        # A resample may repeat too few rows to tell all the terms apart.
        inverse = np.linalg.pinv(F @ F.swapaxes(1, 2), rtol=1e-12, hermitian=True)
        beta = y @ F.swapaxes(1, 2) @ inverse
        return beta[:, 0], inverse.diagonal(axis1=1, axis2=2), ((y - beta @ F) ** 2).sum(axis=2)


def _standardised(columns: Array) -> Array:
    """Centre and normalise along the last axis. What is constant, to rounding, becomes 0."""
    centred = columns - columns.mean(axis=-1, keepdims=True)
    norms = np.sqrt(np.einsum("...i,...i", centred, centred))[..., None]
    return centred / np.where(norms > 1e-11, norms, np.inf)


def _midranks(codes: Array) -> Array:
    """Rank integers from 1 to n along the last axis, by counting: far faster than sorting."""
    n_bins = codes.shape[-1] + 1
    cells = codes + n_bins * np.arange(codes[..., 0].size).reshape(*codes.shape[:-1], 1)
    counts = np.bincount(cells.ravel())
    return (np.cumsum(counts) - counts / 2)[cells]


def _table(
    measure: Measure,
    X: Rows,
    y: Any,
    rank: bool,
    interactions: bool,
    level: float,
    n_resamples: int,
    random_state: Seed,
) -> pd.DataFrame:
    level, n_resamples = check_level(level), check_count("n_resamples", n_resamples, 2)
    encoder = InputEncoder(X, "src and pcc")
    labels = encoder.names or list(range(encoder.n_inputs))
    if encoder.levels:
        raise ValueError(
            f"The inputs {[labels[j] for j in encoder.levels]} are categorical, so they have no "
            "slope. Code them as numbers, or use sobol_indices on a fitted model."
        )
    U = encoder(X)
    y = as_outputs(y, len(U), "y")
    origin, unit = output_scale(y)
    names = [labels[j] for j in encoder.numeric]
    pairs = np.transpose(np.triu_indices(len(names) if interactions else 0, 1))
    products = [f"{names[a]}:{names[b]}" for a, b in pairs]
    n, p = len(U), len(names) + len(products)
    if not 0 < p <= n - 2:
        raise ValueError(
            f"A linear fit needs an input that varies, and two more rows than terms; got {n} "
            f"rows for {p} terms. Add runs{', or set interactions=False' * bool(products)}."
        )
    # Scaling could merge distinct values, and so change the ranks of a heavy tail.
    raw = np.column_stack([encoder.values(X)[:, encoder.numeric], y])
    regression = _Regression(
        raw if rank else np.column_stack([U, (y - origin) / unit]), rank, pairs
    )
    everything = np.arange(n)[None]
    _check_separable(regression.terms(everything)[0, :-1], names + products)

    def statistic(rows: Array, axis: int) -> Array:
        return measure(*regression.fit(rows.reshape(-1, n))).T.reshape(p, *rows.shape[:-1])

    with blas_threads_for(p):
        fit = regression.fit(everything)
        estimate = measure(*fit)[0]
        low, high = _interval(statistic, n, p, level, n_resamples, random_state)
    table = pd.DataFrame(
        {
            "estimate": estimate,
            "low": np.minimum(low, estimate),
            "high": np.maximum(high, estimate),
        },
        index=names + products,
    )
    table = table.reindex(labels + products, fill_value=0.0).rename_axis("input")
    table.attrs["r2"] = 1 - float(fit[2].item())
    return table


def _interval(
    statistic: Callable[..., Array], n: int, p: int, level: float, n_resamples: int, seed: Seed
) -> tuple[Array, Array]:
    """Percentiles of the bootstrap, widened to Student's, as they are too narrow on few rows."""
    reach = stats.t.ppf((1 + level) / 2, n - p - 1) * np.sqrt(n / (n - 1))
    return stats.bootstrap(
        (np.arange(n),),
        statistic,
        n_resamples=n_resamples,
        batch=max(BLOCK_FLOATS // (n * p), 1),
        vectorized=True,
        confidence_level=min(2 * stats.norm.cdf(reach) - 1, 1 - 1e-9),
        method="percentile",
        rng=as_generator(seed),
    ).confidence_interval


def _check_separable(terms: Array, names: list[Any]) -> None:
    values, vectors = np.linalg.eigh(terms @ terms.T)
    is_tied = (np.abs(vectors[:, values < 1e-10 * values[-1]]) > 1e-4).any(axis=1)
    if is_tied.any():
        raise ValueError(
            f"The terms {[names[j] for j in np.flatnonzero(is_tied)]} are linearly dependent, so "
            "their effects cannot be told apart. Drop one, or use sobol_indices with groups."
        )
