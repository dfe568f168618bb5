"""What a state is made of: counts and intervals."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.fields import Real
from regretless.base.settings import Settings

MOST_PARTS = 64
UNKNOWN_OFFERS = (
    "masks have barred some actions, and those of continuous states are not remembered; action_values has "
    "every action, so take the highest of those on offer"
)
End = Annotated[float, Real(-math.inf, math.inf)]


@dataclass(frozen=True)
class Interval(Settings):
    """The real numbers from `low` to `high`, as a part of a state.

    strict: whether a state outside is an error. If not, features treat it as the nearest end.

    >>> print(Interval(-1.2, 0.5))
    Interval(low=-1.2, high=0.5)
    """

    low: End
    high: End
    _: KW_ONLY
    strict: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.low < self.high:
            raise InputError(f"Interval: low must be below high, got {self.low:g} and {self.high:g}")


class Part(NamedTuple):
    """One number of a state. It lies from `low` to `high`, both included."""

    name: str
    low: float
    high: float
    is_count: bool
    is_strict: bool = True

    @property
    def size(self) -> int:
        """How many values a count has."""
        return int(self.high - self.low) + 1

    def describe(self) -> str:
        """Say which values it can have."""
        if self.is_count:
            return f"a whole number from {self.low:.0f} to {self.high:.0f}"
        return f"a number from {self.low:g} to {self.high:g}" if self.is_strict else "a finite number"


@dataclass(frozen=True)
class Space:
    """The parts of a problem's states."""

    parts: tuple[Part, ...]
    is_tuple: bool = True
    """Whether a state is a tuple, and not one number."""

    @classmethod
    def declared(cls, states: Any, names: Sequence[str] | None = None) -> Space:
        """Check a count, an `Interval`, or a tuple of them."""
        is_tuple = isinstance(states, tuple | list)
        given = list(states) if is_tuple else [states]
        if not 0 < len(given) <= MOST_PARTS:
            raise InputError(f"states must have from 1 to {MOST_PARTS} parts, got {checks.shown(states)}")
        names = usual_names(len(given)) if names is None else checks.distinct_names("names", names)
        if len(names) != len(given):
            raise InputError(f"names has {len(names)} entries; give one for each of {len(given)} parts")
        return cls(tuple(map(declared_part, names, given)), is_tuple)

    @classmethod
    def spanning(cls, coordinates: NDArray[np.int64], names: Sequence[str]) -> Space:
        """Return the counts that cover some coordinates, of which the first have these names."""
        ends = zip(coordinates.min(axis=0).tolist(), coordinates.max(axis=0).tolist(), strict=True)
        names = [*names, *usual_names(coordinates.shape[1])[len(names) :]]
        return cls(tuple(Part(name, *each, True) for name, each in zip(names, ends, strict=True)))

    @property
    def names(self) -> list[str]:
        """The parts' names."""
        return [part.name for part in self.parts]

    @property
    def size(self) -> float:
        """How many states there are, which with an interval is infinitely many."""
        return math.prod(part.size if part.is_count else math.inf for part in self.parts)

    def coordinates(self) -> NDArray[np.int64]:
        """List the states of counts in the order of their numbers, with the last part varying fastest."""
        digits = np.indices([part.size for part in self.parts]).reshape(len(self.parts), -1).T
        return np.asarray(digits + np.array([part.low for part in self.parts], int))

    def numbers_of(self, points: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the numbers of states of counts, given a row for each."""
        digits = (points - [part.low for part in self.parts]).astype(int)
        return np.asarray(np.ravel_multi_index(tuple(digits.T), [part.size for part in self.parts]))

    def state_at(self, point: Sequence[float]) -> Any:
        """Write a row of numbers as a state: a number or a tuple, with ints for counts."""
        values = [int(x) if part.is_count else float(x) for part, x in zip(self.parts, point, strict=True)]
        return tuple(values) if self.is_tuple else values[0]

    def point(self, name: str, state: Any) -> list[float]:
        """Check one state, and return its parts. An interval's may lie outside it."""
        try:
            # In a tuple of Gymnasium's, an interval's part is an array.
            flat = np.hstack(state) if type(state) is tuple and np.ndarray in map(type, state) else state
            values = np.asarray(flat, float).ravel().tolist() if not isinstance(state, str) else []
        except (TypeError, ValueError):
            values = []
        if len(values) != len(self.parts):
            wanted = f"a number for each of {', '.join(self.names)}" if len(self.parts) > 1 else "one number"
            raise InputError(f"{name} must be {wanted}, got {checks.shown(state)}")
        for part, value in zip(self.parts, values, strict=True):
            fits = (
                part.low <= value <= part.high and value % 1 == 0 if part.is_count else math.isfinite(value)
            )
            if not fits:
                raise InputError(f"{name} has {part.name} = {value:g}; it must be {part.describe()}")
        return values

    def points(self, states: Any, point_of: Callable[[Any], list[float]]) -> NDArray[np.float64]:
        """Return a row for each of a list of states, or of the rows of a DataFrame with a column a part."""
        if isinstance(states, str) or not np.iterable(states):
            raise InputError(f"states must be a list of states, got {checks.shown(states)}; put it in [ ]")
        rows: Any = states
        if hasattr(rows, "columns"):
            # A trace has state_reward for a part called reward.
            others = set(rows.columns) - set(self.names)
            names = [f"state_{name}" if f"state_{name}" in others else name for name in self.names]
            rows = (rows[names] if set(names) <= set(rows.columns) else rows).to_numpy()
        return np.array([point_of(each) for each in rows], float).reshape(-1, len(self.parts))


def checked_mask(mask: Any, actions: int) -> NDArray[np.float64]:
    """Check the flags of the actions on offer."""
    flags = checks.reals("mask", mask, 0, 1)
    if len(flags) != actions or not flags.any() or (flags % 1).any():
        raise InputError(f"mask must be {actions} flags, at least one of them 1, got {checks.shown(mask)}")
    return flags


def usual_names(count: int) -> tuple[str, ...]:
    """Name parts that their problem does not."""
    return ("state",) if count == 1 else tuple(f"state_{place}" for place in range(count))


def declared_part(name: str, given: Any) -> Part:
    """Check a count or an `Interval`."""
    if isinstance(given, Interval):
        return Part(name, given.low, given.high, False, given.strict)
    if not checks.is_number(given) or not 1 <= given <= 2**31 or given % 1:
        raise InputError(
            "each part of states must be a count, such as 21, or an Interval(low, high), "
            f"got {checks.shown(given)}"
        )
    return Part(name, 0, int(given) - 1, True)
