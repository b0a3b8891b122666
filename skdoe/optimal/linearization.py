"""What a design needs from a parametric model, and which parameters some runs identify.

A model serves :class:`~skdoe.OptimalSampler` if it has ``jacobian(X)``: the derivatives of its
response by its parameters, of shape (n, p), in the same basis at every call. A model that can
say more has ``linearize(X, sets=None)``, which returns a :class:`Linearization` for each set of
parameters, or one for its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skdoe.utils.typing import Array, Rows


@dataclass(frozen=True)
class Linearization:
    """A model near one value of its parameters.

    Attributes
    ----------
    names : list of str
    jacobian : callable
        Maps rows to derivatives (n, p), by *working* parameters that are well conditioned.
    predict : callable or None
        Maps rows to responses; None if the parameters have no values yet.
    params : ndarray of shape (p,), or None
    to_params : ndarray of shape (p, p), or None
        The derivative of the user's parameters by the working ones, if they differ.
    errors : float or ndarray of shape (p,)
        The relative error of each column of the Jacobian.
    is_linear : bool
        Whether the response is linear in the parameters.
    is_redundant : bool
        Whether it is normal that some changes of the parameters change no response.
    """

    names: list[str]
    jacobian: Callable[[Rows], Array]
    predict: Callable[[Rows], Array] | None = None
    params: Array | None = None
    to_params: Array | None = None
    errors: float | Array = 0.0
    is_linear: bool = False
    is_redundant: bool = False


class Spectrum:
    """The singular values of a Jacobian with unit columns, which carry no units.

    Attributes
    ----------
    norms : ndarray of shape (p,)
        The columns' lengths; 0 for a parameter with no effect that can be measured.
    values : ndarray of shape (p,)
    directions : ndarray of shape (p, p)
        One per row.
    is_null : ndarray of shape (p,)
        Which directions cannot be told from zero, given the errors of the columns.
    """

    def __init__(self, jacobian: Array, errors: float | Array = 0.0) -> None:
        n, p = jacobian.shape
        errors = np.broadcast_to(errors, p)
        triangle = np.zeros((p, p))
        triangle[:n] = np.linalg.qr(jacobian, mode="r")
        self.norms = np.where(errors > 0.5, 0.0, np.hypot.reduce(triangle, axis=0))
        self.scales = np.where(self.norms > 0, self.norms, np.inf)
        _, self.values, self.directions = np.linalg.svd(triangle / self.scales)
        self.is_null = self.values < 1e-10 + 4 * np.abs(self.directions) @ np.minimum(errors, 1e-5)

    @property
    def rank(self) -> int:
        """The number of combinations of parameters that are identified."""
        return int((~self.is_null).sum())

    def root(self) -> Array:
        """Return R, of shape (p, rank), such that J R has orthonormal columns."""
        kept = ~self.is_null
        return self.directions[kept].T / self.values[kept] / self.scales[:, None]

    def require_identified(self, names: Sequence[str], where: str, remedy: str) -> None:
        """Raise an error that names the parameters that cannot be identified, if any."""
        if not self.is_null.any():
            return
        shares = np.linalg.norm(self.directions[self.is_null], axis=0)
        *others, last = (name for name, share in zip(names, shares, strict=True) if share > 1e-4)
        subject = (
            f"The parameters {', '.join(others)} and {last} are not separately identifiable"
            if others
            else f"The parameter {last} is not identifiable"
        )
        raise ValueError(f"{subject} {where}. {remedy}")
