"""The independent parts of a kriging model whose kernel is a product over the inputs."""

from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skdoe.kernels.anova import Term
from skdoe.kernels.kernel import Kernel
from skdoe.posterior.adapters import MappedPosterior
from skdoe.posterior.base import Posterior
from skdoe.posterior.mixture import MixturePosterior
from skdoe.posterior.predictor import predict_from, sample_from
from skdoe.space import Space, SpaceLike, as_space
from skdoe.surrogates.anova.laws import input_laws
from skdoe.surrogates.anova.posterior import SummandPosterior
from skdoe.surrogates.kriging.regressor import KrigingRegressor
from skdoe.utils.checks import check_count
from skdoe.utils.random import as_generator
from skdoe.utils.typing import Array, Rows, Seed

_MOST_PARTS = 100_000


class KrigingParts:
    """A separable kriging model, as a sum of parts that are independent a priori.

    Each input's kernel splits as k₀ + k₁, with k₁(x, x') = ∫k(x, s) ds ∫k(x', s) ds / ∬k. The
    part of some inputs has the kernel Π k₀ over them times Π k₁ over the others, and it
    integrates to zero along each of its own. As k₁ is not constant, a part also varies with the
    other inputs: it is no ANOVA effect. :class:`AnovaGPRegressor` gives those.

    Parameters
    ----------
    model : KrigingRegressor
        Fitted with ``separable=True``, on one response and without gradients.
    space : Space, dict or list, optional
    law : {"auto", "uniform", "empirical"}, default="auto"
        The inputs' laws, as for :class:`AnovaGPRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from skdoe import KrigingParts, KrigingRegressor
    >>> X = np.random.default_rng(0).random((30, 2))
    >>> model = KrigingRegressor("matern52", separable=True).fit(X, np.sin(6 * X).sum(axis=1))
    >>> parts = KrigingParts(model)
    >>> parts.names()
    [(), (0,), (1,), (0, 1)]
    >>> np.allclose(sum(parts.predict(X, part) for part in parts.names()), model.predict(X))
    True
    """

    def __init__(
        self, model: KrigingRegressor, space: SpaceLike | None = None, *, law: str = "auto"
    ) -> None:
        if not (isinstance(model, KrigingRegressor) and model.separable):
            raise ValueError(
                f"KrigingParts needs a KrigingRegressor(separable=True); got {model!r}."
            )
        check_is_fitted(model)
        self._fit = fit = model._fits[0]
        if len(model._fits) > 1 or fit.members[0].data.n_slopes:
            raise ValueError("KrigingParts needs a fit of one response, without gradients.")
        encoder = fit.sites.encoder
        self._laws = input_laws(encoder, fit.values, space, law)
        self._inputs = sorted(set(encoder.source.tolist()))
        #: For each input that varies: its encoded columns, rows at its nodes, and their masses.
        self._rules = []
        for j in self._inputs:
            nodes, masses = self._laws.rules[j]
            values = np.tile(fit.values[0], (len(nodes), 1))
            values[:, j] = nodes if space is None else self._recoded(as_space(space), j, nodes)
            self._rules.append((np.flatnonzero(encoder.source == j), encoder.scale(values), masses))

    def names(self, max_order: int | None = None) -> list[tuple[Any, ...]]:
        """Return the parts of at most ``max_order`` inputs. All of them sum to the prediction."""
        d = len(self._inputs)
        top = d if max_order is None else min(check_count("max_order", max_order, 0), d)
        if (count := sum(comb(d, order) for order in range(top + 1))) > _MOST_PARTS:
            raise ValueError(f"That is {count:,} parts; give a lower max_order.")
        return [
            self._laws.named(part)
            for order in range(top + 1)
            for part in combinations(self._inputs, order)
        ]

    def predict(
        self, X: Rows, part: Any, return_std: bool = False, return_cov: bool = False
    ) -> Any:
        """Predict at ``X`` the part of one input or a tuple of them; ``()`` includes the trend."""
        return predict_from(self.posterior(part), X, return_std, return_cov, include_noise=False)

    def sample(self, X: Rows, part: Any, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Return paths of one part at ``X``, of shape (n, n_samples)."""
        return sample_from(self.posterior(part), X, n_samples, as_generator(random_state))

    def posterior(self, part: Any) -> Posterior:
        """Return the Gaussian belief about one part."""
        columns = self._laws.term(part)
        if fixed := [j for j in columns if j not in self._inputs]:
            raise ValueError(f"The inputs {self._laws.named(fixed)} never varied, so have no part.")
        own, members = tuple(map(self._inputs.index, columns)), []
        for process in self._fit.members:
            kernel = _PartKernel(process.kernel, self._rules, own)
            scale = process.scale * process.inflation[0] * process.unit**2
            members.append(
                SummandPosterior(
                    kernel, kernel.features(process.data.U), process.gls,
                    process.origin, process.unit, scale, has_trend=not own,
                )
            )  # fmt: skip
        return MappedPosterior(MixturePosterior(members, self._fit.weights), self._fit.sites)

    def _recoded(self, space: Space, j: int, nodes: Array) -> Array:
        """Map the values of the space's factor to those of the model, whose levels may differ."""
        factor = space.factors[space.labels.index(self._laws.labels[j]) if space.names else j]
        column, levels = factor.decode(nodes), self._fit.sites.encoder.levels
        if j not in levels:
            return np.asarray(column, dtype=np.float64)
        return levels[j].get_indexer(pd.Index(np.asarray(column, dtype=object)))


class _PartKernel:
    """Its features are the whole kernel's, then ∫k / √∬k for each input."""

    def __init__(self, whole: Kernel, rules: list[tuple[Array, Array, Array]], own: Term) -> None:
        self.whole, self.own, self.columns = whole, own, [rule[0] for rule in rules]
        self.nodes = [whole.features(rule[1]) for rule in rules]
        self.weights = [
            masses / np.sqrt(masses @ self._factor(j, self.nodes[j], self.nodes[j]) @ masses)
            for j, (_, _, masses) in enumerate(rules)
        ]

    def _factor(self, j: int, A: Array, B: Array) -> Array:
        columns, whole = self.columns[j], self.whole
        shares = None if whole.shares is None else whole.shares[columns]
        return Kernel(whole.name, whole.rates[columns], shares).between(A[columns], B[columns])

    def _roots(self, features: Array) -> tuple[Array, Array]:
        """Return those of the part's own inputs, and the product of the others."""
        roots = features[len(self.whole.rates) :]
        return roots[list(self.own)], np.delete(roots, self.own, axis=0).prod(axis=0)

    def features(self, U: Array) -> Array:
        Z = self.whole.features(U)
        roots = [self.weights[j] @ self._factor(j, nodes, Z) for j, nodes in enumerate(self.nodes)]
        return np.vstack([Z, *roots])

    def between(self, A: Array, B: Array) -> Array:
        (own_A, rest_A), (own_B, rest_B) = self._roots(A), self._roots(B)
        out = np.outer(rest_A, rest_B)
        for j, a, b in zip(self.own, own_A, own_B, strict=True):
            out *= self._factor(j, A, B) - np.outer(a, b)
        return out

    def diagonal(self, features: Array) -> Array:
        own, rest = self._roots(features)
        return rest**2 * (1 - own**2).prod(axis=0)
