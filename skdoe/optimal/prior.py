"""The values of the parameters over which a criterion is averaged."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skdoe.optimal.candidates import reference_points
from skdoe.optimal.linearization import Linearization
from skdoe.sampling.pools import product
from skdoe.space import Space
from skdoe.utils.typing import Array

_N_DRAWS = 64  # scrambled Sobol' points from the laws


def parameter_sets(prior: Any, weights: Any, nominal: Linearization) -> tuple[Array, Array]:
    """Return the sets (K, p) that ``prior`` stands for, and their weights, which sum to 1."""
    names = nominal.names
    if isinstance(prior, Mapping | pd.Series):
        table = _combinations(dict(prior))
    elif isinstance(prior, Space):
        table = pd.DataFrame(prior.from_unit(reference_points(prior, _N_DRAWS)))
        table.columns = prior.names or names[: len(prior)]
    elif isinstance(prior, pd.DataFrame) or (len(prior) and isinstance(prior[0], Mapping)):
        table = pd.DataFrame(prior)
    else:
        sets = np.asarray(prior, dtype=np.float64)
        sets = sets[:, None] if sets.ndim == 1 and len(names) == 1 else sets
        if sets.ndim != 2 or sets.shape[1] != len(names):
            raise ValueError(
                f"prior must have one row per set of {names}, or be a dict by name; "
                f"got shape {sets.shape}."
            )
        table = pd.DataFrame(sets, columns=names)
    if unknown := [name for name in table.columns if name not in names]:
        raise ValueError(f"prior names {unknown}, but the parameters are {names}.")
    sets = table.reindex(columns=names).to_numpy(dtype=np.float64, copy=True)
    if nominal.params is not None:
        absent = ~np.isin(names, table.columns)
        sets[:, absent] = nominal.params[absent]
    if len(sets) == 0 or not np.isfinite(sets).all():
        raise ValueError(f"prior must give at least one set, with finite values of {names}.")
    weights = np.ones(len(sets)) if weights is None else np.asarray(weights, dtype=np.float64)
    if weights.shape != (len(sets),) or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
        raise ValueError(f"prior_weights must hold {len(sets)} finite weights, none negative.")
    return sets[weights > 0], weights[weights > 0] / weights.sum()


def _combinations(prior: Mapping[str, Any]) -> pd.DataFrame:
    """Cross lists of values with each other, and with draws from the laws and intervals."""
    tables = []
    laws = {name: law for name, law in prior.items() if _is_law(law)}
    if laws:
        space = Space(laws)
        n_draws = _N_DRAWS * (1 + (len(laws) > 2))
        tables.append(space.from_unit(reference_points(space, n_draws)))
    tables += [pd.DataFrame({k: np.ravel(values)}) for k, values in prior.items() if k not in laws]
    if not tables:
        return pd.DataFrame()
    index = product([np.arange(len(table)) for table in tables])
    parts = [table.iloc[i].reset_index(drop=True) for table, i in zip(tables, index.T, strict=True)]
    return pd.concat(parts, axis=1)


def _is_law(spec: Any) -> bool:
    is_pair = isinstance(spec, tuple) and len(spec) == 2
    return is_pair or any(hasattr(spec, method) for method in ("ppf", "icdf", "n_levels"))
