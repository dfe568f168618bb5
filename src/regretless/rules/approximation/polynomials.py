"""The polynomial basis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from regretless.base.checks import Floats
from regretless.base.fields import Whole
from regretless.base.spaces import Space
from regretless.primitives import Number, Table
from regretless.primitives.records import Static
from regretless.primitives.tables import constant
from regretless.rules.approximation.bases import Basis, Dense
from regretless.rules.approximation.features import Coding, Features, Scale


@dataclass(frozen=True)
class Polynomials(Features):
    """Products of powers of the state's parts s, each scaled to lie from 0 to 1. `Fourier` learns faster.

        x(s) = Π s^c, for each list c of whole numbers from 0 to order

    order: the highest power of a part. There are (order + 1)^parts features.

    >>> import regretless as rl
    >>> rule = rl.MonteCarloPrediction(0.002, discount=1, visits="every", features=rl.Polynomials(1))
    >>> rl.simulate(rl.random_walk(), rule, episodes=5000, runs=64, rng=0).values().round(1).tolist()
    [0.2, 0.3, 0.5, 0.7, 0.8]

    Sutton and Barto (2018), section 9.5.1.
    """

    order: Annotated[int, Whole(0, 1000)]

    def count(self, space: Space) -> int:
        return int((self.order + 1) ** len(space.parts))

    def coding(self, space: Space) -> Powers:
        scales = tuple(Scale(low, 1 / (high - low), 1.0) for low, high in self.spans(space))
        mean_square = float(np.sum(1 / (2 * np.arange(self.order + 1) + 1)) ** len(scales))
        strides = constant((self.order + 1) ** np.arange(len(scales) + 1), np.int64)
        return Powers(scales, strides, mean_square, Static(self.count(space)), Static(self.count(space)))


@dataclass(frozen=True)
class Powers(Coding):
    """Works out a state's products, each from an earlier one. The first part's power varies fastest."""

    scales: tuple[Scale, ...]
    strides: Table
    """For each part, how far apart two features are whose powers of it differ by 1. Last, their number."""
    mean_square: float
    """The mean of x·x over all states."""
    columns: int
    weights: int

    def encode(self, parts: tuple[Number, ...], table: Table, slot: Number) -> None:
        table[slot, 0] = 1.0
        for place, scale in enumerate(self.scales):
            for feature in range(self.strides[place], self.strides[place + 1]):
                table[slot, feature] = table[slot, feature - self.strides[place]] * scale.of(parts[place])

    def basis(self, states: Any, table: Table) -> Basis:
        return Dense(states, table, self.columns, 1.0, 1 / self.mean_square)

    def ones(self) -> Floats:
        return np.eye(1, self.weights).ravel()
