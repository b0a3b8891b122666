"""A fitted kriging model of one response: a blend of processes, and what it can report."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skdoe.kernels.derivatives import ROUGH
from skdoe.posterior.adapters import MappedPosterior
from skdoe.posterior.base import Posterior
from skdoe.posterior.mixture import MixturePosterior
from skdoe.surrogates.gp.process import Process
from skdoe.surrogates.gp.sites import Sites
from skdoe.surrogates.widths import input_groups, widths_from
from skdoe.utils.rows import map_blocks
from skdoe.utils.typing import Array, Rows


@dataclass(frozen=True, repr=False)
class KrigingSummary:
    """What a kriging model chose.

    Attributes
    ----------
    models : DataFrame
        One row per kernel of the blend, heaviest first.
    inputs : DataFrame
        By input: ``importance``, its total Sobol' index under the training rows' own margins,
        and ``length_scale`` in the heaviest kernel.
    q2 : float
        The share of the variance that leave-one-out predictions explain.
    noise_std : float
    """

    models: pd.DataFrame
    inputs: pd.DataFrame
    q2: float
    noise_std: float

    def __repr__(self) -> str:
        tables = (
            table.to_string(float_format="{:.3g}".format) for table in (self.models, self.inputs)
        )
        head = f"Leave-one-out Q² {self.q2:.4f}, noise standard deviation {self.noise_std:.3g}"
        return "\n\n".join([head, *tables])


@dataclass(frozen=True)
class KrigingFit:
    """Processes on common ``sites``, heaviest first, with the runs ``values`` and ``y``."""

    sites: Sites
    members: Sequence[Process]
    weights: Array
    values: Array
    y: Array
    #: The member with the highest evidence.
    likeliest: int = 0
    #: The weights of the members' own covariances.
    shares: Array = field(default_factory=lambda: np.ones(1))
    #: The run that stands for each training row, since copies count once.
    places: Array | slice = field(default_factory=lambda: slice(None))

    def posterior(self) -> Posterior:
        """Return the posterior on the user's rows."""
        return MappedPosterior(self._on_sites(), self.sites)

    def _on_sites(self) -> Posterior:
        if len(self.members) == 1:
            return self.members[0]
        return MixturePosterior(self.members, self.weights, self.likeliest, self.shares)

    def _blended(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """Combine the members' moments, along the first axis, as the posterior does."""
        mean = np.tensordot(self.weights, means, 1)
        own = np.tensordot(self.shares, variances, 1)
        return mean, own + np.tensordot(self.weights, (means - mean) ** 2, 1)

    def leave_one_out(self, include_noise: bool) -> tuple[Array, Array]:
        """Return the mean and variance at each run, given the others."""
        means, variances, noises = np.swapaxes([m.leave_one_out() for m in self.members], 0, 1)
        mean, variance = self._blended(means, variances)
        variance += include_noise * self.weights @ noises
        return mean[self.places], variance[self.places]

    def gradient(self, X: Rows, needs_variance: bool) -> tuple[Array, Array]:
        """Return the mean and variance of the slopes at ``X``, each of shape (n, n_inputs)."""
        if needs_variance and (name := self.members[0].kernel.name) in ROUGH:
            raise ValueError(
                f"Paths of the {name!r} kernel have no derivative, so it has no standard "
                "deviation. Use a smoother kernel, or return_std=False."
            )
        encoder = self.sites.encoder

        def moments(values: Array) -> Array:
            sites, slopes = self.sites.of_values(values), self.sites.trend_slopes(values)
            means, variances = np.swapaxes(
                [m.at(sites).gradient(slopes) for m in self.members], 0, 1
            )
            mean, variance = self._blended(means, variances)
            out = np.zeros((len(values), 2, encoder.n_inputs))
            out[:, 0, encoder.numeric] = mean / encoder.span
            out[:, 1, encoder.numeric] = variance / encoder.span**2
            out[:, :, list(encoder.levels)] = np.nan
            return out

        width = self.members[0].width * (1 + len(encoder.source))
        out = map_blocks(moments, encoder.values(X), width)
        return out[:, 0], out[:, 1]

    def length_scales(self) -> Array:
        """Return those of the heaviest kernel, in the units of the inputs."""
        encoder, kernel = self.sites.encoder, self.members[0].kernel
        along_ridges = 0 if kernel.ridges is None else (kernel.ridges**2).sum(axis=0)
        firsts = np.unique(input_groups(encoder), return_index=True)[1]
        return widths_from(encoder, np.sqrt(kernel.rates**2 + along_ridges)[firsts])

    def trend_coefficients(self) -> Array:
        """Return those of the heaviest process, on the terms in the user's units."""
        member = self.members[0]
        trend = member.to_response(member.data.F[: len(self.y)] @ member.gls.beta)[0]
        return np.linalg.lstsq(self.sites.user_terms(self.values), trend)[0]

    def summary(self) -> KrigingSummary:
        """Describe the blend and rank the inputs."""
        models = pd.DataFrame(
            {
                "kernel": member.kernel.name,
                "structure": member.family.structure,
                "ridges": member.family.n_ridges,
                "input_warps": member.kernel.warp is not None,
                "response_warp": float(member.parameters.get("response", [0])[0]),
                "weight": weight,
            }
            for member, weight in zip(self.members, self.weights, strict=True)
        )
        inputs = pd.DataFrame(
            {"importance": self._importances(), "length_scale": self.length_scales()},
            index=pd.Index(self.sites.encoder.names or range(self.values.shape[1]), name="input"),
        )
        misses = np.mean((self.leave_one_out(False)[0] - self.y[self.places]) ** 2)
        q2 = float(1 - misses / self.y.var()) if np.ptp(self.y) else np.nan
        return KrigingSummary(models, inputs, q2, float(np.sqrt(self._on_sites().noise)))

    def _importances(self) -> Array:
        """Half the mean squared change when one input is drawn again, over the variance."""
        rng, posterior = np.random.default_rng(0), self._on_sites()
        base, other = (rng.permuted(rng.choice(self.values, 1000), axis=0) for _ in range(2))
        mean = posterior.mean(self.sites.of_values(base))
        changes = [
            posterior.mean(self.sites.of_values(np.where(is_drawn, other, base))) - mean
            for is_drawn in np.eye(base.shape[1], dtype=bool)
        ]
        return np.mean(np.square(changes), axis=1) / (2 * mean.var() or 1)
