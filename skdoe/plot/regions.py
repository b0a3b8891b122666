"""Joint confidence regions of two parameters."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skdoe.parametric.base import ParametricRegressor
from skdoe.plot.base import Display, add_legend, text
from skdoe.posterior.adapters import unwrap
from skdoe.utils.checks import check_choice, check_count, positions, require_memory
from skdoe.utils.typing import Array

_MOST_WIDENINGS = 5


@dataclass(eq=False, repr=False)
class ConfidenceRegionDisplay(Display):
    """The confidence ellipse of two parameters, and the curved region of a nonlinear model.

    Make one with :meth:`from_estimator`.

    Attributes
    ----------
    estimate_, ellipse_ : Line2D
    region_ : ContourSet or None

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import NonlinearRegressor
    >>> from skdoe.plot import ConfidenceRegionDisplay
    >>> model = NonlinearRegressor(lambda X, a, k: a * np.exp(-k * X[:, 0]), [1, 1], noise=0.01)
    >>> model = model.fit([[0], [1], [2], [4]], [2.0, 1.3, 0.7, 0.3])
    >>> ConfidenceRegionDisplay.from_estimator(model).ax_.get_ylabel()
    'k'
    """

    names: list[str]
    estimate: Array
    outline: Array
    level: float
    #: The two parameters' grids, and which points of them are inside, of shape (n, n).
    grids: list[Array] = field(default_factory=list)
    inside: Array | None = None
    label: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        params: Any = (0, 1),
        level: float = 0.95,
        method: str = "exact",
        resolution: int = 200,
        ax: Any = None,
    ) -> Self:
        """Draw the regions of a fitted parametric model.

        With more than two parameters, the ellipse is the ellipsoid's shadow, and the curved
        region is cut at the estimates of the others.

        Parameters
        ----------
        estimator : NonlinearRegressor, ResponseSurface or TanhNetwork
            Or a Pipeline or learner of one.
        params : two names or positions, default=(0, 1)
        level : float, default=0.95
        method : {"exact", "likelihood", "ellipsoid"}, default="exact"
            The region of a :class:`~skdoe.NonlinearRegressor`; ``"ellipsoid"`` adds none.
        resolution : int, default=200
        ax : Axes, optional
        """
        check_choice("method", method, ["exact", "likelihood", "ellipsoid"])
        check_is_fitted(estimator)
        model: Any = unwrap(getattr(estimator, "estimator_", estimator))[1]
        if not isinstance(model, ParametricRegressor):
            raise TypeError(f"{type(model).__name__} is no parametric model of skdoe.")
        ellipsoid, n = model.confidence_ellipsoid(level), check_count("resolution", resolution, 2)
        if len(ellipsoid.names) == 1:
            raise ValueError("A region needs two parameters; for one, see the model's summary().")
        pair = positions(params, ellipsoid.names, "params")
        if len(pair) != 2:
            raise ValueError(f"params must name two parameters; got {params!r}.")
        centre, outline = ellipsoid.center[pair], ellipsoid.outline(*pair)
        display = cls([ellipsoid.names[j] for j in pair], centre, outline, level)
        if method == "ellipsoid" or not hasattr(model, "in_confidence_region"):
            return display.plot(ax)
        require_memory(n * n * (len(ellipsoid.names) + 4), "This grid", "Lower resolution.")
        reach = np.tile(0.65 * np.ptp(outline, axis=0), (2, 1))
        for _ in range(_MOST_WIDENINGS):  # the region may be open, so it is not chased for ever
            display.grids = list(np.linspace(centre - reach[0], centre + reach[1], n).T)
            sets = np.tile(ellipsoid.center, (n, n, 1))
            sets[..., pair] = np.dstack(np.meshgrid(*display.grids))
            display.inside = inside = model.in_confidence_region(sets, level, method=method)
            touches = np.array([[inside[:, end].any(), inside[end].any()] for end in (0, -1)])
            if not touches.any():
                break
            reach[touches] *= 1.5
        display.label = f"{method} region" + ", cut at the estimate" * (len(ellipsoid.names) > 2)
        return display.plot(ax)

    def _draw(self) -> None:
        ax, self.region_ = self.ax_, None
        if self.inside is not None and self.inside.any():
            self.region_ = ax.contourf(*self.grids, self.inside, [0.5, 1.5], colors="C0", alpha=0.3)
            ax.fill([], [], color="C0", alpha=0.3, linewidth=0, label=self.label)
        (self.ellipse_,) = ax.plot(*self.outline.T, color="C1", label="linearised")
        (self.estimate_,) = ax.plot(*self.estimate, "k+", markersize=10, label="estimate")
        ax.set(xlabel=text(self.names[0]), ylabel=text(self.names[1]))
        ax.set_title(f"{100 * self.level:g}% confidence")
        add_legend(ax)
