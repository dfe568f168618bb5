"""The settings of `features=`, and what all of them share."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.fields import Field
from regretless.base.fields import Interval as Ends
from regretless.base.settings import Settings
from regretless.base.spaces import Interval, Part, Space
from regretless.primitives import Number, Table
from regretless.primitives.numbers import larger
from regretless.primitives.records import Static
from regretless.problems.frozen_array import FrozenArray
from regretless.rules.approximation.bases import Basis, Dense

MOST_WEIGHTS = 2**22
"""In one table of one run."""


class RangesField(Field):
    """For each part of a state: (low, high), an `Interval`, or None to keep its own."""

    def checked(self, name: str, value: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, str) or not np.iterable(value):
            raise InputError(
                f"{name} must be a list with (low, high) or None for each part, got {checks.shown(value)}"
            )
        pairs = [(each.low, each.high) if isinstance(each, Interval) else each for each in value]
        return tuple(
            None if each is None else Ends().checked(f"{name}[{place}]", each)
            for place, each in enumerate(pairs)
        )


@dataclass(frozen=True)
class Scale:
    """Maps a part's range onto 0 to `top`."""

    low: float
    factor: float
    top: float

    def of(self, value: Number) -> Number:
        """Return where a value lies. One outside the range counts as its nearest end."""
        return min(larger(0.0, (value - self.low) * self.factor), self.top)


class Coding(ABC):
    """Features that are fitted to a problem's states."""

    weights: int
    """How many there are."""
    columns: int
    """How many numbers `encode` writes for a state."""
    dtype: ClassVar[DTypeLike] = float

    def encode(self, parts: tuple[Number, ...], table: Table, slot: Number) -> None:
        """Write a state's features into a row of a table."""
        raise NotImplementedError

    @abstractmethod
    def basis(self, states: Any, table: Table) -> Basis:
        """Return the reader of a table that `encode` fills."""

    @abstractmethod
    def ones(self) -> Floats:
        """Return the weights that give every state the value 1, or come nearest to it."""


@dataclass(frozen=True)
class Features(Settings, ABC):
    """A way to describe states by numbers, of which values are then weighted sums.

    ranges: for each part of a state, the (low, high) to cover, or None for the part's own. A part with an
        infinite range needs one.
    """

    ranges: Annotated[Sequence[tuple[float, float] | Interval | None] | None, RangesField()] = field(
        default=None, kw_only=True
    )

    @abstractmethod
    def count(self, space: Space) -> int:
        """Count the features."""

    @abstractmethod
    def coding(self, space: Space) -> Coding:
        """Fit the features to some states."""

    def spans(self, space: Space) -> list[tuple[float, float]]:
        """Return the range of each part. A count's reaches half a step beyond its ends."""
        given: Any = self.for_each_part("ranges", self.ranges, space)
        spans = []
        for part, ends in zip(space.parts, given, strict=True):
            margin = 0.5 if part.is_count else 0.0
            spans.append(ends or (part.low - margin, part.high + margin))
        unbounded = [
            part for part, ends in zip(space.parts, spans, strict=True) if math.isinf(ends[1] - ends[0])
        ]
        if unbounded:
            raise InputError(missing_ranges(type(self).__name__, space, unbounded))
        return spans

    def for_each_part(self, name: str, value: Any, space: Space) -> tuple[Any, ...]:
        """Return a setting that is one value for all parts, or else a list, as a list."""
        if not isinstance(value, tuple):
            return (value,) * len(space.parts)
        if len(value) != len(space.parts):
            raise InputError(
                f"{name} has {len(value)} entries in {self}; give one for each of {', '.join(space.names)}"
            )
        return value


def missing_ranges(maker: str, space: Space, unbounded: list[Part]) -> str:
    """Ask for the ranges of parts that have none."""
    example = ", ".join("(low, high)" if part in unbounded else "None" for part in space.parts)
    return (
        f"features need a finite range for {', '.join(part.name for part in unbounded)}; give the rule "
        f"features={maker}(..., ranges=[{example}])"
    )


@dataclass(frozen=True)
class Matrix(Coding):
    """Features that are given for each state."""

    rows: Floats

    @property
    def weights(self) -> int:  # type: ignore[override]
        return int(self.rows.shape[1])

    def basis(self, states: Any, table: Table) -> Basis:
        squares = np.square(self.rows).sum(axis=1)
        overlaps = bool(np.count_nonzero(self.rows, axis=1).max() > 1)
        return Dense(states, table, Static(self.weights), 1.0, 1 / squares[squares > 0].mean(), overlaps)

    def ones(self) -> Floats:
        return np.asarray(np.linalg.lstsq(self.rows, np.ones(len(self.rows)))[0])


class FeaturesField(Field):
    """`Tiles`, `Bins`, `Fourier`, a matrix with a row for each state, or None."""

    def checked(self, name: str, value: Any) -> Any:
        if value is None or isinstance(value, Features | FrozenArray):
            return value
        if isinstance(value, str) or not np.iterable(value):
            raise InputError(
                f"{name} must be like Tiles(), Bins(10), Fourier(5), or a matrix of states by features, "
                f"got {checks.shown(value)}"
            )
        rows = checks.reals(name, value, dimensions=(2,))
        if not rows.any():
            raise InputError(
                f"{name} is 0 everywhere, so no value could be learned; give each state a feature"
            )
        return FrozenArray(rows)

    def lowered(self, value: Any) -> Any:
        """A rule's methods see only whether there are features."""
        return None if value is None else True


FeaturesSetting: TypeAlias = Annotated[Features | ArrayLike | None, FeaturesField()]
