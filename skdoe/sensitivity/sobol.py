"""Sobol' indices of a function or a fitted regressor."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skdoe.posterior.adapters import has_posterior, posterior_of, unwrap
from skdoe.sensitivity.checks import as_outputs, output_scale
from skdoe.sensitivity.interface import model_interface, untried_groups
from skdoe.sensitivity.paths import error_paths
from skdoe.sensitivity.pick_freeze import group_masks, indices, pick_freeze, row_terms
from skdoe.space import SpaceLike, as_space
from skdoe.utils.calls import check_takes_rows
from skdoe.utils.checks import check_count, check_level, require_memory
from skdoe.utils.random import as_generator
from skdoe.utils.rows import call_on_rows
from skdoe.utils.threads import blas_threads_for
from skdoe.utils.typing import Array, Seed

_N_BATCHES = 16
_PATH_ROWS = 512
_N_PATHS = 200
# A posterior takes its kernel, or its formula, as known. An error in that choice moves all the
# predictions together, which pointwise calibration does not see and an index does.
_WIDENING = 1.4


def sobol_indices(
    model: Any,
    space: SpaceLike,
    *,
    groups: Any = None,
    n_samples: int = 8192,
    level: float = 0.95,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Return the share of the output's variance that each input explains, alone and in all.

    Parameters
    ----------
    model : fitted regressor or callable
        A function maps rows of the space to one output each. Where a regressor has a posterior,
        the intervals include its own error, so they are about the response that it imitates.
    space : Space, dict or list
        The inputs' laws.
    groups : dict or list, optional
        Lists of inputs to treat as one, by name. An input that is in none stays on its own.
        The inputs of a constraint must share a group.
    n_samples : int, default=8192
        Rounded up to a power of two. The model is evaluated on ``n_samples * (n_groups + 2)``
        rows.
    level : float, default=0.95
    random_state : int, RandomState, Generator or None

    Returns
    -------
    DataFrame
        By input or group: ``first``, ``first_low``, ``first_high``, ``total``, ``total_low`` and
        ``total_high``. ``attrs`` has the output's ``variance``, and ``includes_model_error``.

    Examples
    --------
    >>> from skdoe import sobol_indices
    >>> from skdoe.datasets import ishigami
    >>> sobol_indices(ishigami, ishigami.space, random_state=0)[["first", "total"]].round(2)
           first  total
    input
    x1      0.31   0.56
    x2      0.44   0.44
    x3      0.00   0.24
    """
    if not (hasattr(model, "predict") or callable(model)):
        raise TypeError(f"model must be a fitted regressor or a function of rows; got {model!r}.")
    if not hasattr(model, "predict"):
        check_takes_rows("model", model)
    space, rng = as_space(space), as_generator(random_state)
    level = check_level(level)
    n = 1 << (check_count("n_samples", n_samples, 2 * _N_BATCHES) - 1).bit_length()
    labels, to_rows = model_interface(model, space)
    masks = group_masks(groups, labels)
    require_memory(
        n * (8 * len(space) + 8 * len(masks)), f"A design of {n:,} samples", "Lower n_samples."
    )
    design = pick_freeze(space, masks, n, rng)
    predict = getattr(model, "predict", partial(call_on_rows, "model", model))
    sheets = (predict(to_rows(design.sheet(k))) for k in range(design.n_sheets))
    Y = np.array([as_outputs(sheet, n, "The model's output") for sheet in sheets])
    origin, unit = output_scale(Y)
    Y = (Y - origin) / unit
    terms = row_terms(Y)
    estimates = indices(terms)
    margins = _sampling_margins(terms, level)

    # An active learner always has the method, but a posterior only if its estimator does.
    final = unwrap(model)[1]
    is_gaussian = has_posterior(model) and has_posterior(getattr(final, "estimator_", final))
    if is_gaussian:
        n_rows, posterior = min(n, _PATH_ROWS), posterior_of(model)
        with blas_threads_for(posterior.width):
            errors = error_paths(posterior, design, to_rows, n_rows, _N_PATHS, rng) / unit
        margins = np.hypot(margins, _model_margins(Y[:, :n_rows], errors, level))
    margins[:, untried_groups(model, space, design)] = 1

    bounded = np.clip([estimates, estimates - margins, estimates + margins], 0, 1)
    table = pd.DataFrame(
        bounded.swapaxes(0, 1).reshape(6, -1).T,
        index=pd.Index(list(masks), name="input", tupleize_cols=False),
        columns=[kind + end for kind in ("first", "total") for end in ("", "_low", "_high")],
    )
    table.attrs.update(
        variance=float(terms[2, 0].mean()) * unit * unit, includes_model_error=is_gaussian
    )
    return table


def _sampling_margins(terms: Array, level: float) -> Array:
    """Student's margin over consecutive batches, each of which is a balanced design itself."""
    batches = terms.reshape(*terms.shape[:2], _N_BATCHES, -1).mean(axis=3)
    whole = np.maximum(batches[2].mean(axis=1, keepdims=True), 1e-300)
    influences = (batches[:2] - indices(terms)[..., None] * batches[2]) / whole
    quantile = stats.t.ppf((1 + level) / 2, _N_BATCHES - 1)
    return quantile * influences.std(axis=2, ddof=1) / np.sqrt(_N_BATCHES)


def _model_margins(Y: Array, errors: Array, level: float) -> Array:
    """How far the indices of paths stray from those of the mean, on the same rows.

    Paths are rougher than the truth need be, so that even an inert input has a share in each.
    A margin on both sides of the mean's index reaches 0 where the paths' own quantiles do not.
    """
    of_paths = [indices(row_terms(Y + error)) for error in np.moveaxis(errors, 2, 0)]
    return _WIDENING * np.quantile(np.abs(of_paths - indices(row_terms(Y))), level, axis=0)
