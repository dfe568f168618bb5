"""The features of states, as compiled code reads them: which weights a state has, and how much of each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from regretless.primitives import Number, Table, exp, log, where

LARGEST_CHANGE = 1e30
"""Weights that diverge go no faster, so that they stay finite and the other runs can finish."""


@dataclass(frozen=True)
class OneHot:
    """A plain table, in which each state has one weight to itself."""

    count: ClassVar[int] = 1
    """How many features of a state are listed."""
    is_sparse: ClassVar[bool] = True
    """Whether those are all equal, and each state has its own few."""
    rate: ClassVar[float] = 1.0

    def slot(self, state: Number) -> Number:
        """Return where a state's features are kept."""
        return state

    def feature(self, slot: Number, number: int) -> tuple[Number, Number]:
        """Return the row of weights that one of a state's features belongs to, and its size."""
        return slot, 1.0

    def limited(self, change: Number) -> Number:
        """Return a change as it may be made."""
        return change

    def divisor(self, count: Number) -> Number:
        """Return what to divide an error by, so as to average this many targets."""
        return count


@dataclass(frozen=True)
class Basis:
    """Features x, which give a state the value scale·w·x. To change that by d, w moves by d·rate·x."""

    states: Any
    """Has `slot(state)`, which gives a row of `table`."""
    table: Table
    count: int
    scale: float
    rate: float

    is_sparse: ClassVar[bool]

    def slot(self, state: Number) -> Number:
        """Return where a state's features are kept."""
        return self.states.slot(state)

    def feature(self, slot: Number, number: int) -> tuple[Number, Number]:
        """Return the row of weights that one of a state's features belongs to, and its size."""
        raise NotImplementedError

    def limited(self, change: Number) -> Number:
        """Return a change as it may be made. NaN stays NaN, since it marks a mistake."""
        return where(
            change > LARGEST_CHANGE, LARGEST_CHANGE, where(change < -LARGEST_CHANGE, -LARGEST_CHANGE, change)
        )

    def divisor(self, count: Number) -> Number:
        """Return what to divide an error by, so as to average this many targets."""
        return count

    def read(self, weights: Table, slot: Number, cell: tuple[Number, ...]) -> Number:
        """Return one cell of a state's row."""
        row, size = self.feature(slot, 0)
        value = size * weights[(row, *cell)]
        for number in range(1, self.count):
            row, size = self.feature(slot, number)
            value += size * weights[(row, *cell)]
        return value

    def add(self, weights: Table, slot: Number, cell: tuple[Number, ...], step: Number) -> None:
        """Add step·x to the weights of one cell."""
        for number in range(self.count):
            row, size = self.feature(slot, number)
            weights[(row, *cell)] += step * size

    def step_for(self, change: Number) -> Number:
        """Return the step that makes a change."""
        return self.limited(change) * self.rate


@dataclass(frozen=True)
class Sparse(Basis):
    """The table lists each state's tiles, and a value is the mean of their weights."""

    is_sparse: ClassVar[bool] = True

    def feature(self, slot: Number, number: int) -> tuple[Number, Number]:
        return self.table[slot, number], 1.0


@dataclass(frozen=True)
class Dense(Basis):
    """The table holds every feature of each state."""

    overlaps: bool = True
    """Whether a state can have several features."""

    is_sparse: ClassVar[bool] = False

    def divisor(self, count: Number) -> Number:
        # Steps of 1/N add up too slowly to move the weights in the directions that the features barely span.
        return min(count, exp(2 / 3 * log(max(count, 1.0)))) if self.overlaps else count

    def feature(self, slot: Number, number: int) -> tuple[Number, Number]:
        return number, self.table[slot, number]
