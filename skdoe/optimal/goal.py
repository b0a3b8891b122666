"""A criterion with its options."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdoe.utils.checks import by_name, check_choice, check_flag, positions
from skdoe.utils.typing import Array

CRITERIA = ["D", "Ds", "A", "c", "I", "Q", "V", "G", "location", "loss", "mse"]


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A criterion with its options, as :class:`~skdoe.OptimalSampler` documents them."""

    criterion: str = "D"
    prior: Any = None
    prior_weights: Any = None
    subset: Sequence[Any] | None = None
    c: Any = None
    maximize: bool = True
    truth: Any = None
    noise_std: float | None = None

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, CRITERIA)
        check_flag("maximize", self.maximize)
        uses = {"subset": ("Ds", "A"), "c": ("c",), "truth": ("mse",), "noise_std": ("mse",)}
        for option, criteria in uses.items():
            is_given = getattr(self, option) is not None
            if is_given and self.criterion not in criteria:
                raise ValueError(
                    f"{option} needs criterion={criteria[0]!r}; got {self.criterion!r}."
                )
            if not is_given and self.criterion == criteria[0]:
                raise ValueError(f"criterion={self.criterion!r} needs {option}.")
        if self.prior is None and self.prior_weights is not None:
            raise ValueError("prior_weights needs prior.")
        if self.criterion in ("Q", "V"):
            object.__setattr__(self, "criterion", "I")

    def combinations(self, names: list[str]) -> Array:
        """Return the combinations (s, p) of the parameters that A, Ds or c is about."""
        if self.criterion != "c":
            subset = names if self.subset is None else self.subset
            return np.eye(len(names))[positions(subset, names, "subset")]
        given = by_name(self.c, names, "c", default=0)
        chosen = np.atleast_2d(np.asarray(given, dtype=np.float64))
        if chosen.shape[1:] != (len(names),) or not np.isfinite(chosen).all() or not chosen.any():
            raise ValueError(f"c must hold a finite weight for each of {names}, not all zero.")
        return chosen
