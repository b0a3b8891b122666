"""Checks of the outputs and options that every sensitivity measure shares."""

from typing import Any

import numpy as np

from skdoe.utils.encoding import response_scale
from skdoe.utils.rows import unmasked
from skdoe.utils.typing import Array


def as_outputs(outputs: Any, n_rows: int, source: str) -> Array:
    """Return ``outputs`` as floats of shape (n_rows,), or raise, naming their ``source``."""
    if np.iscomplexobj(outputs):
        raise ValueError(f"{source} must be real; analyse the modulus, or one part.")
    y = np.array(unmasked(outputs), dtype=np.float64)
    if y.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{source} must have one number for each of the {n_rows:,} rows; got shape "
            f"{y.shape}. Analyse one output at a time; a function gets all the rows at once."
        )
    return y.ravel()


def check_no_failures(y: Array) -> None:
    """Raise if any output is NaN or infinite."""
    if n_failed := int((~np.isfinite(y)).sum()):
        raise ValueError(
            f"{n_failed} of {y.size} evaluations failed (NaN or infinity), and leaving them out "
            "would bias the indices. Narrow the ranges to where the output is defined, or fit "
            "a surrogate on the runs that worked and analyse that."
        )


def output_scale(y: Array) -> tuple[float, float]:
    """Return the origin and unit of outputs that have a variance to share out, or raise."""
    check_no_failures(y)
    if np.ptp(y) <= 16 * np.spacing(np.abs(y).max()):  # a spread of a few ulp is rounding
        raise ValueError(
            f"The output is constant ({y.flat[0]:.6g}), so no input has a share of its variance. "
            "Check that the inputs reach the model, or widen their ranges."
        )
    return response_scale(y)
