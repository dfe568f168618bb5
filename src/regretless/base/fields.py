"""What a setting may hold, and the form in which a rule's methods get it."""

from __future__ import annotations

import contextlib
import typing
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from regretless.base import checks
from regretless.base.checks import LARGEST
from regretless.base.errors import InputError
from regretless.primitives.tables import constant


class Field:
    """What a field may hold. This one accepts anything."""

    def checked(self, name: str, value: Any) -> Any:
        """Return the value in its plain, hashable form, or raise InputError."""
        return value

    def lowered(self, value: Any) -> Any:
        """Return what methods get for the value. A list of numbers becomes a read-only array."""
        if hasattr(value, "lowered") and not isinstance(value, type):
            return value.lowered()
        if isinstance(value, tuple | list | np.ndarray):
            with contextlib.suppress(ValueError):  # its rows have different lengths
                if (array := np.asarray(value)).dtype.kind in "biuf" and array.ndim > 0:
                    return constant(array, {"f": float, "b": bool}.get(array.dtype.kind, np.int64))
        return value


@dataclass(frozen=True)
class Real(Field):
    """A number in a range."""

    low: float = -LARGEST
    high: float = LARGEST
    above: bool = False

    def checked(self, name: str, value: Any) -> Any:
        return checks.real(name, value, self.low, self.high, above=self.above)


@dataclass(frozen=True)
class Whole(Field):
    """A whole number in a range."""

    low: int = 1
    high: int = 2**53

    def checked(self, name: str, value: Any) -> Any:
        return checks.whole(name, value, self.low, self.high)


@dataclass(frozen=True)
class Reals(Field):
    """A list of numbers in a range; with `or_one`, a single number stands for all."""

    low: float = -LARGEST
    high: float = LARGEST
    or_one: bool = False

    def checked(self, name: str, value: Any) -> Any:
        if self.or_one and np.isscalar(value):
            return checks.real(name, value, self.low, self.high)
        return tuple(checks.reals(name, value, self.low, self.high).tolist())

    def lowered(self, value: Any) -> Any:
        return constant(np.atleast_1d(() if value is None else value))


class Interval(Field):
    """A pair (low, high)."""

    def checked(self, name: str, value: Any) -> Any:
        ends = checks.reals(name, value).tolist()
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError(f"{name} must be (low, high) with low below high, got {checks.shown(value)}")
        return tuple(ends)

    def lowered(self, value: Any) -> Any:
        return value


class Flag(Field):
    """True or false."""

    def checked(self, name: str, value: Any) -> Any:
        return checks.flag(name, value)


@dataclass(frozen=True)
class Choice(Field):
    """One of a few strings."""

    options: tuple[str, ...]

    def checked(self, name: str, value: Any) -> Any:
        return checks.choice(name, value, self.options)


@dataclass(frozen=True)
class OrNone(Field):
    """Another kind, or None. A rule's methods see None too."""

    kind: Field

    def checked(self, name: str, value: Any) -> Any:
        return None if value is None else self.kind.checked(name, value)

    def lowered(self, value: Any) -> Any:
        return None if value is None and not isinstance(self.kind, Reals) else self.kind.lowered(value)


Positive: TypeAlias = Annotated[float, Real(0, above=True)]
NonNegative: TypeAlias = Annotated[float, Real(0)]
Fraction: TypeAlias = Annotated[float, Real(0, 1)]
Count: TypeAlias = Annotated[int, Whole()]
Range: TypeAlias = Annotated[tuple[float, float], Interval()]


def kind_of(annotation: Any) -> Field:
    """Return the kind that an annotation names or implies."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return next((extra for extra in arguments if isinstance(extra, Field)), Field())
    if origin is Literal and all(isinstance(option, str) for option in arguments):
        return Choice(arguments)
    if len(arguments) == 2 and arguments[1] is type(None):
        kind = kind_of(arguments[0])
        return OrNone(kind) if isinstance(kind, Real | Whole | Reals | Choice) else Field()
    return {float: Real(), int: Whole(-(2**53)), bool: Flag()}.get(annotation, Field())
