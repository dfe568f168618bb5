"""How a rule or a problem declares its tables, and what they hold at the start of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.fields import Field
from regretless.base.settings import Settings

Length: TypeAlias = int | Literal["features", "states", "actions"]
Shape: TypeAlias = Length | Sequence[Length]
DTYPES = {"f": float, "i": int, "u": int, "b": bool}


@dataclass(frozen=True)
class Uniform(Settings):
    """Initial values drawn independently between `low` and `high`, afresh in each run."""

    low: float
    high: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low > self.high:
            raise InputError(
                f"Uniform: low must not exceed high, got {self.low:g} and {self.high:g}; swap them"
            )


def as_tuples(array: NDArray[np.float64]) -> tuple[Any, ...]:
    """Make a list or a table hashable."""
    return tuple(array.tolist()) if array.ndim == 1 else tuple(map(tuple, array.tolist()))


class InitialValues(Field):
    """A number, a table of numbers, or a range to draw from."""

    def checked(self, name: str, value: Any) -> Any:
        if isinstance(value, Uniform):
            return value
        if np.isscalar(value) or value is None:
            return checks.real(name, value)
        return as_tuples(checks.reals(name, value, dimensions=(1, 2)))


Initial: TypeAlias = Annotated[
    float | Uniform | Sequence[float] | Sequence[Sequence[float]] | NDArray[np.float64], InitialValues()
]


@dataclass(frozen=True)
class TableSpec:
    """A table that the engine makes for each run, and resets before it."""

    axes: tuple[
        Literal["states", "actions", "pairs", "limit", "features", "models", "weights", "every_weight"] | int,
        ...,
    ]
    initial: Any = 0.0
    """None leaves the table as the last run left it. A function, such as `np.eye`, gets the last length."""
    dtype: type = float
    most: int | None = None
    """For a table of the engine's: every cell lies from 0 to this, which can make for narrower cells."""
    is_kept: bool = True
    """Whether it holds anything worth reading once a run is over."""

    def __post_init__(self) -> None:
        try:
            kind: str = np.dtype(self.dtype).kind
        except TypeError:
            kind = ""
        if kind not in DTYPES:
            raise InputError(f"a table's dtype must be float, int or bool, got {checks.shown(self.dtype)}")
        object.__setattr__(self, "dtype", DTYPES[kind])

    def shape(self, name: str, **sizes: int) -> tuple[int, ...]:
        """Return the table's shape on a problem of these sizes, which its initial values must match."""
        try:
            shape = tuple([sizes[axis] if isinstance(axis, str) else axis for axis in self.axes])
        except KeyError as error:
            if error.args[0] in ("features", "models"):
                raise InputError(
                    f"the table {name!r} is for rules with a context; subclass ContextualRule"
                ) from None
            raise InputError(
                f"the table {name!r} is for problems with states; on a bandit, use per_arm()"
            ) from None
        own = tuple(axis for axis in self.axes if not isinstance(axis, str))
        if not isinstance(self.initial, float) and (given := np.shape(self.initial)) not in ((), own, shape):
            raise InputError(
                f"initial has shape {given}, but the table {name!r} has shape {shape} on this problem; "
                "give that many values, or one number"
            )
        return shape

    def storage_type(self, width: int) -> type:
        """Return the type of a cell in memory."""
        if self.dtype is int:
            return np.int32 if width > 1 and self.most is not None and self.most < 2**31 else np.int64
        return self.dtype


def axes_of(shape: Shape) -> tuple[Any, ...]:
    """Check the shape of what a table holds for each arm, state or run."""
    sizes = shape if np.iterable(shape) and not isinstance(shape, str) else [shape]
    return tuple(
        checks.choice("a name in shape", size, ["features", "states", "actions"])
        if isinstance(size, str)
        else checks.whole("a length in shape", size)
        for size in sizes
    )


def per_arm(initial: Any = 0.0, dtype: type = float, *, shape: Shape = ()) -> TableSpec:
    """Declare a number for each arm, or an array of this shape: `memory.name[arm]`."""
    return TableSpec(("actions", *axes_of(shape)), initial, dtype)


def per_model(initial: Any = 0.0, dtype: type = float, *, shape: Shape = ()) -> TableSpec:
    """Declare a number or an array for each arm, or just one where the arms share their weights."""
    return TableSpec(("models", *axes_of(shape)), initial, dtype)


def per_run(initial: Any = 0.0, dtype: type = float, *, shape: Shape = ()) -> TableSpec:
    """Declare a single number, or an array of this shape: `memory.name`."""
    return TableSpec(axes_of(shape), initial, dtype)


def slots(count: int, initial: float = 0.0, dtype: type = float) -> TableSpec:
    """Declare a list of fixed length, such as a window of recent rewards: `memory.name[slot]`."""
    return TableSpec((checks.whole("the number of slots", count),), initial, dtype)


def per_action(initial: Any = 0.0, dtype: type = float, *, shape: Shape = ()) -> TableSpec:
    """Declare a number, or an array, for each action in each state: `memory.name[state, action]`."""
    return TableSpec(("states", "actions", *axes_of(shape)), initial, dtype)


def per_state(initial: Any = 0.0, dtype: type = float, *, shape: Shape = ()) -> TableSpec:
    """Declare a number, or an array, for each state: `memory.name[state]`."""
    return TableSpec(("states", *axes_of(shape)), initial, dtype)


def pair_list(dtype: type = float) -> TableSpec:
    """Declare a list with room for every pair of state and action. Write a slot before reading it."""
    return TableSpec(("pairs",), None, dtype)


def per_step(dtype: type = float) -> TableSpec:
    """Declare a list with room for each step of the longest episode. Write a slot before reading it."""
    return TableSpec(("limit",), None, dtype)
