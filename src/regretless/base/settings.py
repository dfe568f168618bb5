"""Immutable values whose annotations check their fields, and lower them for compiled code."""

from __future__ import annotations

import dataclasses
import inspect
import typing
from dataclasses import dataclass
from typing import Any

import numpy as np

from regretless.base.errors import InputError
from regretless.base.fields import Field, kind_of
from regretless.base.keywords import SuggestsSettings
from regretless.compiler.source import remember_source
from regretless.primitives.records import with_fields

KEEP_IN_MEMORY = "a rule holds only settings; declare a table in tables(), and keep what it learns in memory"


class AssignedOnce:
    """Keeps a subclass that is not itself a frozen dataclass from carrying state between runs."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise InputError(f"{type(self).__name__} assigns to self.{name} again; {KEEP_IN_MEMORY}")
        super().__setattr__(name, value)


@dataclass(frozen=True)
class Settings(AssignedOnce, metaclass=SuggestsSettings):
    """The base of rules, problems and schedules."""

    def __init_subclass__(cls) -> None:
        if not is_ours(cls):
            remember_source(vars(cls).values())

    def __post_init__(self) -> None:
        if not is_ours(type(self)):
            require_defaults_in_force(type(self))
        for name, kind in self.kinds().items():
            try:
                object.__setattr__(self, name, kind.checked(name, getattr(self, name)))
            except InputError as error:
                raise InputError(f"{type(self).__name__}: {error}") from None

    @classmethod
    def kinds(cls) -> dict[str, Field]:
        """Return the kind of each field. A class keeps them, since a worker cannot read its annotations."""
        if "_kinds" not in vars(cls):
            cls._kinds = cls._read_kinds()  # type: ignore[attr-defined]
        return vars(cls)["_kinds"]  # type: ignore[no-any-return]

    @classmethod
    def _read_kinds(cls) -> dict[str, Field]:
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
            self, {name: kinds.get(name, Field()).lowered(value) for name, value in vars(self).items()}
        )

    @classmethod
    def is_built_in(cls) -> bool:
        """Tell whether this class is ours."""
        return is_ours(cls)

    def __str__(self) -> str:
        """Spell the call that makes this value, leaving defaults out and long lists short."""
        given = [
            f"{field.name}={spelled(value)}"
            for field in dataclasses.fields(self)
            for value in [getattr(self, field.name)]
            if field.repr and (field.metadata.get("spelled") or not is_default(value, field.default))
        ]
        given += [f"{name}={spelled(value)}" for name, value in undeclared_settings(self).items()]
        return f"{type(self).__name__}({', '.join(given)})"


def is_ours(defined: object) -> bool:
    """Tell whether a class or a function is defined in this package."""
    return defined.__module__.startswith("regretless.")


def is_declared_dataclass(cls: type) -> bool:
    """Tell whether a class has the decorator itself, and does not merely inherit fields."""
    return "__dataclass_fields__" in vars(cls)


def require_defaults_in_force(cls: type[Settings]) -> None:
    """Refuse a subclass's new default for a field, if dataclasses would silently keep the old one."""
    for field in dataclasses.fields(cls):
        owner = next((each for each in cls.__mro__ if field.name in vars(each)), None)
        if owner is None or is_ours(owner) or vars(owner)[field.name] is field.default:
            continue
        declarer = next(
            each
            for each in cls.__mro__
            if is_declared_dataclass(each) and field.name in inspect.get_annotations(each)
        )
        if cls.__mro__.index(owner) < cls.__mro__.index(declarer):
            value = vars(owner)[field.name]
            value = tuple(value) if isinstance(value, list) else value  # a default must be immutable
            raise InputError(
                f"{owner.__name__} sets {field.name} = {spelled(value)}, which would be ignored; put "
                f"@dataclass(frozen=True) above the class, and write `{field.name}: "
                f"{type(value).__name__} = {value!r}`"
            )


def undeclared_settings(value: Settings) -> dict[str, Any]:
    """Return the numbers and strings that a hand-written `__init__` stored outside the fields."""
    maker = next(cls for cls in type(value).__mro__ if "__init__" in vars(cls))
    if is_declared_dataclass(maker) or is_ours(maker):
        return {}
    fields = {field.name for field in dataclasses.fields(value)}
    return {
        name: each.item() if isinstance(each, np.generic) else each
        for name, each in vars(value).items()
        if name not in fields and np.isscalar(each)
    }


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
