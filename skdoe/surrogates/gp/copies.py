"""Rows that are copies of others, which a likelihood would take for proof of no noise."""

import numpy as np

from skdoe.utils.typing import Array


def originals(U: Array, y: Array) -> tuple[Array, Array]:
    """Return the positions of the rows to keep, and the place of every row among those.

    ``U`` and ``y`` carry no units, and count as equal to about nine digits. Once the responses
    at any one site differ, the repeats are real runs that may tie by chance, and all are kept.
    """
    keys = np.rint(np.column_stack([U, y]) * 2.0**30)
    order = np.lexsort(keys.T[::-1])  # stable, so that an original comes before its copies
    is_equal = np.diff(keys[order], axis=0) == 0
    same_site, source = is_equal[:, :-1].all(axis=1), np.arange(len(y))
    if same_site.any() and is_equal[same_site, -1].all():
        is_first = np.append(True, ~same_site)
        source[order] = order[is_first][np.cumsum(is_first) - 1]
    kept, places = np.unique(source, return_inverse=True)
    return kept, places
