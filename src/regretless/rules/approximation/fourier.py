"""The Fourier basis."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from regretless.base.checks import Floats
from regretless.base.fields import Whole
from regretless.base.spaces import Space
from regretless.primitives import Number, Table, cos
from regretless.primitives.records import Static
from regretless.primitives.tables import constant
from regretless.rules.approximation.bases import Basis, Dense
from regretless.rules.approximation.features import Coding, Features, Scale


@dataclass(frozen=True)
class Fourier(Features):
    """Cosines of the state's parts s, each scaled to lie from 0 to 1. They suit smooth values of few parts.

        x(s) = cos(π·c·s), for each list c of whole numbers from 0 to order

    order: the most half-waves across a part's range. There are (order + 1)^parts features.

    Unlike in the paper, all features have the same step size.

    >>> import regretless as rl
    >>> rule = rl.Sarsa(features=rl.Fourier(3))
    >>> rl.simulate(rl.mountain_car(), rule, episodes=5, runs=8, rng=0).table("q").shape
    (16, 3)

    Konidaris, Osentoski and Thomas (2011); Sutton and Barto (2018), section 9.5.2.
    """

    order: Annotated[int, Whole(0, 10_000)]

    def count(self, space: Space) -> int:
        return int((self.order + 1) ** len(space.parts))

    def coding(self, space: Space) -> Cosines:
        scales = tuple(Scale(low, math.pi / (high - low), math.pi) for low, high in self.spans(space))
        frequencies = np.indices([self.order + 1] * len(scales)).reshape(len(scales), -1).T
        return Cosines(scales, constant(frequencies), Static(len(frequencies)), Static(len(frequencies)))


@dataclass(frozen=True)
class Cosines(Coding):
    """Works out a state's cosines."""

    scales: tuple[Scale, ...]
    frequencies: Table
    """A row c for each feature."""
    columns: int
    weights: int

    def encode(self, parts: tuple[Number, ...], table: Table, slot: Number) -> None:
        angles = tuple(scale.of(value) for scale, value in zip(self.scales, parts, strict=True))
        for feature in range(self.columns):
            phase = 0.0
            for place, angle in enumerate(angles):
                phase += self.frequencies[feature, place] * angle
            table[slot, feature] = cos(phase)

    def basis(self, states: Any, table: Table) -> Basis:
        # Over all states, the square of the constant feature is 1, and that of each other is 1/2 on average.
        return Dense(states, table, self.columns, 1.0, 2 / (self.weights + 1))

    def ones(self) -> Floats:
        return np.eye(1, self.weights).ravel()
