"""Tile coding, and state aggregation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.fields import Field, Whole
from regretless.base.settings import always_spelled
from regretless.base.spaces import Space
from regretless.primitives import Number, Table
from regretless.primitives.numbers import bits_of_float, word
from regretless.primitives.records import Static
from regretless.rules.approximation.bases import Basis, Sparse
from regretless.rules.approximation.features import Coding, Features, Scale

MOST_TILES = 2**20
MOST_UNROLLED = 16
USUAL_FEATURES = 2**17


class PerPart(Field):
    """A whole number, or one for each part of a state."""

    def checked(self, name: str, value: Any) -> Any:
        if isinstance(value, str) or not np.iterable(value):
            return checks.whole(name, value, high=MOST_TILES)
        return tuple(checks.whole(f"each of {name}", each, high=MOST_TILES) for each in value)


Divisions: TypeAlias = Annotated[int | Sequence[int], PerPart()]


@dataclass(frozen=True)
class Tiles(Features):
    """Several grids over the states, each shifted a little. A value is the mean of one tile's weight in each.

    tilings: how many grids. More make values smoother and finer.
    tiles: how many tiles span each part's range: one number, or one for each part. Fewer generalise further.

    Grid k is shifted by k·(1, 3, 5, ...) / tilings of a tile along the parts. A count with no more values
    than tiles is not shifted, and each value has a tile to itself. There is no hashing.

    >>> import regretless as rl
    >>> rule = rl.Sarsa(step_size=0.5, epsilon=0, discount=1, features=rl.Tiles(tilings=8, tiles=8))
    >>> curves = rl.simulate(rl.mountain_car(), rule, episodes=500, runs=32, rng=0).curves()
    >>> round(float(curves.length.tail(100).mean()), -1)
    120.0

    Sutton and Barto (2018), section 9.5.4.
    """

    tilings: Annotated[int, Whole(1, 256)] = always_spelled(8)
    tiles: Divisions = always_spelled(8)

    def grid(self, space: Space) -> list[tuple[int, bool]]:
        """Return for each part how many tiles span it, and whether the grids are shifted along it."""
        ranges, grid = self.for_each_part("ranges", self.ranges, space), []
        for part, tiles, ends in zip(
            space.parts, self.for_each_part("tiles", self.tiles, space), ranges, strict=True
        ):
            is_exact = part.is_count and ends is None and part.size <= tiles
            grid.append((part.size, False) if is_exact else (tiles, self.tilings > 1 and tiles > 1))
        return grid

    def count(self, space: Space) -> int:
        return self.tilings * math.prod(tiles + is_shifted for tiles, is_shifted in self.grid(space))

    def coding(self, space: Space) -> Tiling:
        axes = []
        for place, ((tiles, is_shifted), (low, high)) in enumerate(
            zip(self.grid(space), self.spans(space), strict=True)
        ):
            steps = tiles * self.tilings
            shift = (2 * place + 1) % self.tilings if is_shifted else 0
            axes.append(
                Axis(Scale(low, steps / (high - low), steps - 1.0), Static(tiles + is_shifted), Static(shift))
            )
        unrolled = tuple(map(Static, range(self.tilings))) if self.tilings <= MOST_UNROLLED else ()
        return Tiling(tuple(axes), Static(self.tilings), self.count(space), unrolled)


@dataclass(frozen=True)
class Bins(Features):
    """One grid over the states. All the states in a cell share one value.

    bins: how many cells span each part's range: one number, or one for each part.

    >>> import regretless as rl
    >>> rule = rl.MonteCarloPrediction(discount=1, visits="every", features=rl.Bins(2))
    >>> rl.simulate(rl.random_walk(3), rule, episodes=10, rng=0).table("value").shape
    (2,)

    Sutton and Barto (2018), section 9.3.
    """

    bins: Divisions

    def as_tiles(self, space: Space) -> Tiles:
        """Return the one tiling that these are."""
        self.spans(space)  # so that a fault is put in the user's own words
        return Tiles(1, self.for_each_part("bins", self.bins, space), ranges=self.ranges)

    def count(self, space: Space) -> int:
        return self.as_tiles(space).count(space)

    def coding(self, space: Space) -> Tiling:
        return self.as_tiles(space).coding(space)


def usual_tiles(space: Space) -> Tiles:
    """Return 8 tilings of 8 tiles a part or, for states of more than four parts, of as many as are quick."""
    coarser = (Tiles(tiles=tiles) for tiles in range(8, 2, -1))
    return next((each for each in coarser if each.count(space) <= USUAL_FEATURES), Tiles(tiles=2))


@dataclass(frozen=True)
class Axis:
    """How the grids divide one part, in steps of a tile over the number of tilings."""

    scale: Scale
    side: int
    """The tiles along it. A shifted grid needs one more than span the range."""
    shift: int
    """The steps from one grid to the next."""


@dataclass(frozen=True)
class Tiling(Coding):
    """Finds a state's tile in each grid."""

    axes: tuple[Axis, ...]
    columns: int
    weights: int
    unrolled: tuple[int, ...]
    """The grids' numbers, if they are few. A loop over a tuple is unrolled, so its shifts are constants."""

    dtype = np.int32

    def encode(self, parts: tuple[Number, ...], table: Table, slot: Number) -> None:
        steps = tuple(whole_part(axis.scale.of(value)) for axis, value in zip(self.axes, parts, strict=True))
        for tiling in self.unrolled or range(self.columns):
            tile = tiling
            for axis, step in zip(self.axes, steps, strict=True):
                tile = word(tile * axis.side + (step + tiling * axis.shift % self.columns) // self.columns)
            table[slot, tiling] = tile

    def basis(self, states: Any, table: Table) -> Basis:
        return Sparse(states, table, self.columns, 1 / self.columns, 1.0)

    def ones(self) -> Floats:
        return np.ones(self.weights)


def whole_part(x: Number) -> Number:
    """Round down a float from 0 to 2^30. Adding 2^52 puts it in the low bits, which vectors can take."""
    return word(bits_of_float(np.floor(x) + 2.0**52)) & (2**30 - 1)
