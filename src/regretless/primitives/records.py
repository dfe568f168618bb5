"""Operations on records: objects whose attributes are numbers, tables and other records."""

import ctypes
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from regretless.primitives.numbers import Floats, Number
from regretless.primitives.tables import Table

R = TypeVar("R")


class Memory:
    """Named tables. One of shape () reads as a number, and assigning to any writes into its cells."""

    # The usual tables, for editors to complete.
    pulls: NDArray[np.int64]
    observed: NDArray[np.int64]
    value: Floats
    q: Floats

    def __init__(self, **tables: Table) -> None:
        vars(self).update(tables)

    def __getattribute__(self, name: str) -> Any:
        found = object.__getattribute__(self, name)
        return found[()] if getattr(found, "ndim", 1) == 0 else found

    def __setattr__(self, name: str, value: Number) -> None:
        if name not in vars(self):
            raise AttributeError(f"the memory has no table {name!r}; declare it in tables()")
        vars(self)[name][...] = value

    def __repr__(self) -> str:
        return f"Memory({', '.join(f'{name}={getattr(self, name)!r}' for name in vars(self))})"


class Static(int):
    """A whole number that is compiled in, so that each value has its own kernel."""


def tables_of(memory: Memory) -> dict[str, Table]:
    """Return a memory's tables by name."""
    return vars(memory)


def with_fields(record: R, fields: dict[str, Any]) -> R:
    """Copy a record with some attributes replaced, skipping the checks in its constructor."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **fields)
    return copy


def schedules_of(record: Any) -> Iterator[tuple[str, Any]]:
    """Yield the attributes that change with time: records with an `at` method."""
    for name, field in vars(record).items():
        if hasattr(field, "at") and hasattr(field, "__dataclass_fields__"):
            yield name, field


def at_time(record: R, time: Number) -> R:
    """Return a record with each of its schedules replaced by its value at this time."""
    values = {name: schedule.at(time) for name, schedule in schedules_of(record)}
    return with_fields(record, values) if values else record


def call_python(address: int) -> None:
    """Call a `ctypes.CFUNCTYPE(None)` by its address. On the scalar target, this leaves compiled code."""
    ctypes.CFUNCTYPE(None)(address)()
