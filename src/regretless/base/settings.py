"""Immutable values whose annotations check their fields, and lower them for compiled code.

Lowering gives every value of a field one form, so that 0, 0.5 and a schedule share a kernel.
"""

from __future__ import annotations

import dataclasses
import typing
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from regretless.base import checks
from regretless.base.checks import LARGEST
from regretless.base.errors import InputError
from regretless.primitives import Table
from regretless.primitives.records import with_fields


class Kind:
    """What a field may hold. This one accepts anything."""

    def checked(self, name: str, value: Any) -> Any:
        """Return the value in its plain, hashable form, or raise InputError."""
        return value

    def lowered(self, value: Any) -> Any:
        """Return what compiled code gets for the value."""
        if isinstance(value, Settings):
            return value.lowered()
        if isinstance(value, tuple | list | np.ndarray):
            array = np.asarray(value)
            if array.dtype.kind in "biuf" and array.ndim in (1, 2):
                return Table.constant(array, float if array.dtype.kind == "f" else np.int64)
        return value


@dataclass(frozen=True)
class Real(Kind):
    """A number in a range."""

    low: float = -LARGEST
    high: float = LARGEST
    above: bool = False

    def checked(self, name: str, value: Any) -> Any:
        return checks.real(name, value, self.low, self.high, above=self.above)


@dataclass(frozen=True)
class Whole(Kind):
    """A whole number in a range."""

    low: int = 1
    high: int = 2**53

    def checked(self, name: str, value: Any) -> Any:
        return checks.whole(name, value, self.low, self.high)


@dataclass(frozen=True)
class Reals(Kind):
    """A list of numbers in a range; with `or_one`, a single number stands for all."""

    low: float = -LARGEST
    high: float = LARGEST
    or_one: bool = False

    def checked(self, name: str, value: Any) -> Any:
        if self.or_one and np.isscalar(value):
            return checks.real(name, value, self.low, self.high)
        return tuple(checks.reals(name, value, self.low, self.high).tolist())

    def lowered(self, value: Any) -> Any:
        return Table.constant(np.atleast_1d(() if value is None else value))


class Interval(Kind):
    """A pair (low, high)."""

    def checked(self, name: str, value: Any) -> Any:
        ends = checks.reals(name, value).tolist()
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError(f"{name} must be (low, high) with low below high, got {checks.shown(value)}")
        return tuple(ends)

    def lowered(self, value: Any) -> Any:
        return value


class Flag(Kind):
    """True or false."""

    def checked(self, name: str, value: Any) -> Any:
        return checks.flag(name, value)


@dataclass(frozen=True)
class Choice(Kind):
    """One of a few strings."""

    options: tuple[str, ...]

    def checked(self, name: str, value: Any) -> Any:
        return checks.choice(name, value, self.options)


@dataclass(frozen=True)
class OrNone(Kind):
    """Another kind, or None. A rule's methods see None too."""

    kind: Kind

    def checked(self, name: str, value: Any) -> Any:
        return None if value is None else self.kind.checked(name, value)

    def lowered(self, value: Any) -> Any:
        if isinstance(self.kind, Reals):
            return self.kind.lowered(value)
        stand_in = 0 if isinstance(self.kind, Whole) else 0.0
        lowered = self.kind.lowered(stand_in if value is None else value)
        return Omissible(lowered if hasattr(lowered, "at") else Fixed(lowered), value is not None)


@dataclass(frozen=True)
class Fixed:
    """A setting that is the same at all times."""

    value: Any

    def at(self, time: Any) -> Any:
        """Return the setting."""
        return self.value


@dataclass(frozen=True)
class Omissible:
    """A setting that may be None, in a form that does not depend on whether it is."""

    setting: Any
    given: bool

    def at(self, time: Any) -> Any:
        """Return the setting at this time, or None."""
        return self.setting.at(time) if self.given else None


Positive: TypeAlias = Annotated[float, Real(0, above=True)]
NonNegative: TypeAlias = Annotated[float, Real(0)]
Fraction: TypeAlias = Annotated[float, Real(0, 1)]
Count: TypeAlias = Annotated[int, Whole()]
Range: TypeAlias = Annotated[tuple[float, float], Interval()]


def kind_of(annotation: Any) -> Kind:
    """Return the kind that an annotation names or implies."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return next((extra for extra in arguments if isinstance(extra, Kind)), Kind())
    if origin is Literal and all(isinstance(option, str) for option in arguments):
        return Choice(arguments)
    if len(arguments) == 2 and arguments[1] is type(None):
        kind = kind_of(arguments[0])
        return OrNone(kind) if isinstance(kind, Real | Whole | Reals) else Kind()
    return {float: Real(), int: Whole(-(2**53)), bool: Flag()}.get(annotation, Kind())


@dataclass(frozen=True)
class Settings:
    """The base of rules, problems and schedules."""

    def __post_init__(self) -> None:
        for name, kind in self.kinds().items():
            try:
                object.__setattr__(self, name, kind.checked(name, getattr(self, name)))
            except InputError as error:
                raise InputError(f"{type(self).__name__}: {error}") from None

    @classmethod
    def kinds(cls) -> dict[str, Kind]:
        """Return the kind of each field. A class keeps them, since a worker cannot read its annotations."""
        if "_kinds" not in vars(cls):
            cls._kinds = cls._read_kinds()  # type: ignore[attr-defined]
        return vars(cls)["_kinds"]  # type: ignore[no-any-return]

    @classmethod
    def _read_kinds(cls) -> dict[str, Kind]:
        try:
            annotations = typing.get_type_hints(cls, include_extras=True)
        except NameError as error:
            raise InputError(
                f"cannot read the annotations of {cls.__name__}: {error}; import that name at the top of "
                "a module, or drop `from __future__ import annotations`"
            ) from None
        return {field.name: kind_of(annotations[field.name]) for field in dataclasses.fields(cls)}

    def lowered(self) -> Any:
        """Return the copy on which the engine calls this object's methods."""
        kinds = self.kinds()
        return with_fields(
            self, {name: kinds.get(name, Kind()).lowered(value) for name, value in vars(self).items()}
        )

    @classmethod
    def is_built_in(cls) -> bool:
        """Tell whether this class is ours. The indices in all other code are checked as it runs."""
        return cls.__module__.startswith("regretless.")

    def __str__(self) -> str:
        """Spell the call that makes this value, leaving defaults out and long lists short."""
        given = [
            f"{field.name}={spelled(value)}"
            for field in dataclasses.fields(self)
            for value in [getattr(self, field.name)]
            if field.repr and (field.metadata.get("spelled") or not is_default(value, field.default))
        ]
        return f"{type(self).__name__}({', '.join(given)})"


def always_spelled(default: Any) -> Any:
    """Make a field that has a default, and still appears in labels."""
    return dataclasses.field(default=default, metadata={"spelled": True})


def is_default(value: Any, default: Any) -> bool:
    """Compare a setting, which may be an array, with its default."""
    return not isinstance(value, np.ndarray) and bool(value == default)


def spelled(value: Any) -> str:
    """Write a setting as Python would read it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(spelled, value[:12]))}{', ...' if len(value) > 12 else ''}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value) if isinstance(value, Settings) else repr(value)
