"""Pick-freeze designs, and the estimators of Sobol' indices on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdoe.space import Space
from skdoe.space.walk import draw
from skdoe.utils.random import sobol_points
from skdoe.utils.typing import Array


@dataclass(frozen=True)
class PickFreeze:
    """Independent values A and B, of shape (n, d), and a mask of inputs for each of g groups.

    The design has 2 + g *sheets* of n rows: A, B, and for each group A with its columns from B.
    """

    A: Array
    B: Array
    masks: Array

    @property
    def n_sheets(self) -> int:
        return len(self.masks) + 2

    def sheet(self, k: int, rows: slice = slice(None)) -> Array:
        """Return a new array with some ``rows`` of sheet ``k``."""
        return np.where(self.masks[k - 2] if k >= 2 else bool(k), self.B[rows], self.A[rows])


def pick_freeze(
    space: Space, groups: dict[Any, Array], n: int, rng: np.random.Generator
) -> PickFreeze:
    """Return a design of ``n`` rows, a power of two, or raise unless the groups are independent."""
    if space.constraints:
        U = np.vsplit(rng.permutation(draw(space, 2 * n, rng)), 2)
    else:
        points = sobol_points(n, 2 * len(space), rng)
        U = [points[:, ::2], points[:, 1::2]]
    design = PickFreeze(space.quantile(U[0]), space.quantile(U[1]), np.array([*groups.values()]))
    if space.constraints:
        # Groups are independent exactly when swapping one between feasible rows is feasible.
        tied = [name for k, name in enumerate(groups, 2) if not space.allows(design.sheet(k)).all()]
        if tied:
            raise ValueError(
                f"The constraints make {tied} dependent, and Sobol' indices need independent "
                "inputs. Pass groups that keep the inputs of each constraint together, as in "
                "groups={'mixture': ['a', 'b']}."
            )
    return design


def group_masks(groups: Any, labels: list[Any]) -> dict[Any, Array]:
    """Return which inputs each group holds. An input that is in none is a group of its own."""
    if groups is None:
        groups = {}
    listed = groups.values() if isinstance(groups, Mapping) else groups
    if not np.iterable(listed):
        raise TypeError(
            f"groups must be a dict of lists of inputs, or a list of them; got {groups!r}."
        )
    members = [
        list(group) if np.iterable(group) and not isinstance(group, str) else [group]
        for group in listed
    ]
    if not all(members) or any(label not in labels for group in members for label in group):
        raise ValueError(
            f"groups must be a dict or a list of non-empty lists of the inputs {labels}; "
            f"got {groups!r}."
        )
    names = (
        list(groups) if isinstance(groups, Mapping) else ["+".join(map(str, g)) for g in members]
    )
    alone = [label for label in labels if not any(label in group for group in members)]
    names, members = names + alone, members + [[label] for label in alone]
    if len(set(names)) < len(names):
        raise ValueError(
            f"Two of the groups and ungrouped inputs {names} share a name; rename one."
        )
    return {
        name: np.array([label in group for label in labels])
        for name, group in zip(names, members, strict=True)
    }


def row_terms(Y: Array) -> Array:
    """Return what each row adds to the first-order and total variances, and to the whole.

    ``Y`` (2 + g, n, ...) holds outputs by sheet, and the result has shape (3, g, n, ...). The
    estimators are those of Saltelli et al. (2010) and Jansen (1999), on centred outputs.
    """
    A, B = Y[:2] - Y[:2].mean(axis=(0, 1))
    changes = Y[2:] - Y[0]
    whole = np.broadcast_to((A * A + B * B) / 2, changes.shape)
    return np.array([B * changes, changes * changes / 2, whole])


def indices(terms: Array) -> Array:
    """Return the first-order and total indices, of shape (2, g, ...), from :func:`row_terms`."""
    sums = terms.sum(axis=2)
    return sums[:2] / np.maximum(sums[2], 1e-300)
