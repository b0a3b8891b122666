"""The responses and exact derivatives of a network with one hidden layer."""

from functools import partial
from typing import Any

import numpy as np

from skdoe.optimal.linearization import Linearization
from skdoe.parametric.coding import Coding
from skdoe.utils.checks import check_count
from skdoe.utils.encoding import InputEncoder
from skdoe.utils.typing import Array, Rows


class Network:
    """The network on coded inputs and a standardised response."""

    def __init__(
        self, encoder: InputEncoder, values: Array, n_hidden: int, origin: float, unit: float
    ) -> None:
        self.coding, self.origin, self.unit = Coding(encoder, values), origin, unit
        self.n_hidden = check_count("n_hidden", n_hidden)
        self.names = ["c"]
        for k in range(1, n_hidden + 1):
            self.names += [f"v{k}", f"b{k}", *(f"w{k}[{name}]" for name in self.coding.names)]
        block = np.diag([unit, 1, *1 / self.coding.unit])
        block[1, 2:] = -self.coding.centre / self.coding.unit
        self.to_params = np.diag(np.full(len(self.names), unit))
        self.to_params[1:, 1:] = np.kron(np.eye(n_hidden), block)
        self.shift = origin * np.eye(len(self.names))[0]

    def to_user(self, sets: Array) -> Array:
        return sets @ self.to_params.T + self.shift

    def to_coded(self, params: Any) -> Array:
        params = np.asarray(params, dtype=np.float64)
        if params.shape != self.shift.shape or not np.isfinite(params).all():
            raise ValueError(f"params must hold {len(self.names)} finite weights: {self.names}.")
        return np.linalg.solve(self.to_params, params - self.shift)

    def _units(self, sets: Array) -> Array:
        """Return v, b and w of each unit, of shape (m, n_hidden, 2 + n_inputs)."""
        return sets[:, 1:].reshape(len(sets), self.n_hidden, -1)

    def _hidden(self, inputs: Array, units: Array) -> Array:
        weighted = units[..., 2:].reshape(-1, inputs.shape[1]) @ inputs.T
        return np.tanh(units[..., 1:2] + weighted.reshape(*units.shape[:2], -1))

    def responses(self, inputs: Array, sets: Array) -> Array:
        units = self._units(sets)
        return sets[:, :1] + np.einsum("mk,mkn->mn", units[..., 0], self._hidden(inputs, units))

    def linearize(self, inputs: Array, sets: Array) -> tuple[Array, Array]:
        """Return the responses (m, n) and their exact derivatives (p, m, n)."""
        units = self._units(sets)
        hidden, outer = self._hidden(inputs, units).swapaxes(0, 1), units[..., :1].swapaxes(0, 1)
        slopes = np.empty((sets.shape[1], len(sets), len(inputs)))
        by_unit = slopes[1:].reshape(self.n_hidden, -1, *slopes.shape[1:])
        slopes[0], by_unit[:, 0], by_unit[:, 1] = 1, hidden, outer * (1 - hidden**2)
        np.multiply(by_unit[:, 1:2], inputs.T[:, None], out=by_unit[:, 2:])
        return sets[:, :1] + (outer * hidden).sum(axis=0), slopes

    def random_starts(self, inputs: Array, y: Array, n: int, rng: np.random.Generator) -> Array:
        """Return sets whose units switch among the runs, with the best output weights."""
        sets = np.zeros((n, len(self.names)))
        units, shape = self._units(sets).copy(), (n, self.n_hidden)
        steepness = np.exp(rng.uniform(-0.7, 1.6, (*shape, 1))) / np.sqrt(inputs.shape[1])
        units[..., 2:] = steepness * rng.standard_normal((*shape, inputs.shape[1]))
        units[..., 1] = -(units[..., 2:] * rng.choice(inputs, shape)).sum(axis=2)
        target = (y - self.origin) / self.unit
        for row, own in zip(sets, units, strict=True):
            basis = np.vstack([np.ones(len(y)), self._hidden(inputs, own[None])[0]])
            outer = np.linalg.solve(basis @ basis.T + 0.01 * np.eye(len(basis)), basis @ target)
            row[0], own[:, 0] = outer[0], outer[1:]
            row[1:] = own.ravel()
        return sets

    def canonical(self, coded: Array) -> Array:
        """Return the same network, with positive v in decreasing order."""
        units = self._units(coded[None])[0]
        units = np.where(units[:, :1] < 0, -units, units)
        return np.append(coded[0], units[np.argsort(-units[:, 0])])

    def near(self, coded: Array) -> Linearization:
        jacobian, predict = partial(self._jacobian, coded), partial(self._predict, coded)
        params = self.to_user(coded)
        return Linearization(
            self.names, jacobian, predict, params, self.to_params, is_redundant=True
        )

    def _predict(self, coded: Array, X: Rows) -> Array:
        return self.origin + self.unit * self.responses(self.coding(X), coded[None])[0]

    def _jacobian(self, coded: Array, X: Rows) -> Array:
        return self.unit * self.linearize(self.coding(X), coded[None])[1][:, 0].T
