"""Operations on rows that keep a DataFrame a DataFrame."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skdoe.utils.typing import Array, Rows

BLOCK_FLOATS = 2**17  # a block's work arrays stay in the processor's cache


def unmasked(values: Any) -> Any:
    """Return ``values`` with NaN for any masked entry, which ``np.asarray`` would uncover."""
    is_masked = isinstance(values, np.ma.MaskedArray)
    return np.where(values.mask, np.nan, values.data) if is_masked else values


def as_rows(X: Rows) -> Rows:
    """Return a DataFrame or sparse matrix as it is, and anything else as an array."""
    return X if hasattr(X, "iloc") or hasattr(X, "tocsr") else np.asarray(unmasked(X))


def take(X: Rows, index: Any) -> Rows:
    """Return the rows of ``X`` at positions ``index``."""
    return X.iloc[index] if hasattr(X, "iloc") else X[index]


def stack(parts: Sequence[Rows]) -> Rows:
    """Return the rows of all ``parts``, in order."""
    if isinstance(parts[0], pd.DataFrame):
        return pd.concat(parts, ignore_index=True)
    return np.concatenate(parts)


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Yield slices that cover ``n_rows``, for work that takes ``width`` floats a row."""
    size = max(256, BLOCK_FLOATS // max(width, 1))
    return (slice(start, start + size) for start in range(0, max(n_rows, 1), size))


def map_blocks(function: Callable[[Rows], Array], X: Rows, width: int) -> Array:
    """Return ``function(X)``, computed block by block so that memory stays flat."""
    X = as_rows(X)
    if X.ndim != 2 or X.shape[0] * width <= BLOCK_FLOATS:
        return function(X)
    return np.concatenate([function(take(X, block)) for block in blocks(X.shape[0], width)])


def call_on_rows(name: str, function: Callable[[Rows], Any], X: Rows) -> Any:
    """Return ``function`` of a copy of ``X``, with its categories of numbers or bools as such."""
    plain = {
        column: dtype.categories.dtype
        for column, dtype in (X.dtypes.items() if isinstance(X, pd.DataFrame) else [])
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "biuf"
    }
    try:
        return unmasked(function(X.astype(plain) if plain else X.copy()))
    except pd.errors.InvalidIndexError as error:
        raise TypeError(
            f"{name} gets named rows as a DataFrame, and indexes them as an array. Write "
            f"X[{X.columns[0]!r}] for X[:, 0], or begin with X = X.to_numpy()."
        ) from error


def sample_of(n: int, size: int) -> Array:
    """Return the positions of at most ``size`` of ``n`` rows, the same at every call."""
    return np.arange(n) if n <= size else np.random.default_rng(0).choice(n, size, replace=False)
