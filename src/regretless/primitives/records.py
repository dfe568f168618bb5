"""Operations on records: objects whose attributes are numbers, tables and other records."""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

from regretless.primitives.numbers import Number
from regretless.primitives.tables import Table

R = TypeVar("R")


class Memory:
    """Named tables. One of shape () reads and assigns as a number: `memory.total += reward`."""

    def __init__(self, **tables: Table) -> None:
        vars(self).update(tables)

    def __getattribute__(self, name: str) -> Any:
        found = object.__getattribute__(self, name)
        return found[()] if type(found) is Table and not found.shape else found

    def __setattr__(self, name: str, value: Number) -> None:
        table = vars(self).get(name)
        if table is None or table.shape:
            raise AttributeError(NOT_A_NUMBER.format(name=name))
        table[()] = value

    def __repr__(self) -> str:
        return f"Memory({', '.join(f'{name}={getattr(self, name)!r}' for name in vars(self))})"


NOT_A_NUMBER = "cannot assign to {name!r}; declare it in the rule's tables() as per_run()"


def tables_of(memory: Memory) -> dict[str, Table]:
    """Return a memory's tables by name."""
    return vars(memory)


def with_fields(record: R, fields: dict[str, Any]) -> R:
    """Copy a record with some attributes replaced, skipping the checks in its constructor."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **fields)
    return copy


def at_time(record: R, time: Number) -> R:
    """Copy a record, replacing each attribute that has an `at` method by its value at this time."""
    fields = {name: field.at(time) for name, field in vars(record).items() if hasattr(field, "at")}
    return with_fields(record, fields)


def for_each(items: tuple[Any, ...], function: Callable[..., None], *arguments: Any) -> None:
    """Call `function(item, *arguments)` for each item of a tuple, whose types may differ."""
    for item in items:
        function(item, *arguments)


def alone(condition: Number, function: Callable[..., None], *arguments: Any) -> None:
    """Call a function for each run in which the condition holds, one run at a time.

    The function sees that run's numbers and tables as scalars, so it may branch and loop freely.
    This suits work that only a few runs need at once, such as the end of an episode.
    """
    if condition:
        function(*arguments)


def call_python(address: int) -> None:
    """Call a `ctypes.CFUNCTYPE(None)` by its address. On the scalar target, this leaves compiled code."""
    ctypes.CFUNCTYPE(None)(address)()
