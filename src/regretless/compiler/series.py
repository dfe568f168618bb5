"""What a `for` runs through: ranges, arrays, tuples, and iterators such as `zip` and generators."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from regretless.compiler.arithmetic import add, logical_not, multiply
from regretless.compiler.arrays import Array, Selection, Stored, any_index, cell_type, forced
from regretless.compiler.barred import cell_read
from regretless.compiler.buffers import DTYPES, Buffer
from regretless.compiler.calls import call, imported, kind_of, present
from regretless.compiler.control import counted_loop
from regretless.compiler.conversions import is_number, type_of, with_origin
from regretless.compiler.errors import CertainError, UnsupportedError
from regretless.compiler.indexing import as_array, assign, count_of, selected, viewed
from regretless.compiler.ir import FLOATS, NARROW, NUMPY, PYTHON, Value, code
from regretless.compiler.lists import new_list
from regretless.compiler.variables import Maybe

SPENT = "zip, enumerate, reversed and generators can be looped over only once; make it a list"


@dataclass(frozen=True, eq=False)
class Series:
    """Some items, by their numbers."""

    length: Any
    item: Callable[[Any], Any]
    is_mixed: bool = False
    """Its items are of different kinds, so that a loop must be unrolled."""
    is_filtered: bool = False
    """An item that is left out is None."""


class Iterator:
    """A series whose items are worked out as they are asked for, and only once."""

    def __init__(self, series: Series) -> None:
        self.series, self.loops, self.is_spent = series, code.loops, False

    def taken(self) -> Series:
        """Use it up."""
        if self.is_spent or code.loops > self.loops:
            raise UnsupportedError(SPENT)
        self.is_spent = True
        return self.series


def counting(start: Any, stop: Any, step: Any) -> Series:
    """Return a range."""
    if any(type_of(each) in FLOATS for each in (start, stop, step)):
        raise CertainError(TypeError, "range takes whole numbers; convert with int()")
    return Series(
        count_of(start, stop, step), lambda number: with_origin(add(multiply(number, step), start), PYTHON)
    )


def series_of(value: Any, *, allows_filter: bool = False) -> Series:
    """Return what `for` finds in a value."""
    if isinstance(value, Iterator):
        value = value.taken()
        if value.is_filtered and not allows_filter:
            raise UnsupportedError("a generator with an `if` cannot be used here; make it a list")
    if isinstance(value, Series):
        return value
    if isinstance(value, range):
        return counting(value.start, value.stop, value.step)
    if isinstance(value, tuple | list):
        if len(value) > 16 and all(map(is_number, value)):
            array = as_array(value)
            return Series(len(value), lambda number: array.get((number,)))
        return Series(len(value), lambda number: imported(value[number]), is_mixed=True)
    if isinstance(value, Array):
        return Series(value.shape[0], lambda number: iterated(value, number))
    if hasattr(type(value), "__getitem__") and type(getattr(type(value), "__len__", None)) is FunctionType:
        return Series(call(value.__len__), lambda number: call(value.__getitem__, number))
    raise UnsupportedError(f"a {kind_of(value)} cannot be looped over; use a range, an array or a tuple")


def as_read(array: Array, cell: Any) -> Any:
    """Give a cell the origin that it has in plain Python. A list may hold either's numbers."""
    if not (code.checked and type(cell) is Value):
        return cell
    is_narrow = not array.is_lazy() and any(buffer.is_narrow for buffer in array.buffers())
    return with_origin(cell, "" if array.is_list else NARROW if is_narrow else NUMPY)


def iterated(array: Array, number: Any) -> Any:
    """Return an item of an array."""
    view = viewed(array, number, checked=False)
    return view if view.shape else cell_read(array, number, as_read(array, view.get(())))


def kept(item: Any) -> tuple[Any, Any]:
    """Return whether an item of a filtered series is kept, and the item."""
    return (logical_not(item.is_absent), item.value) if type(item) is Maybe else (item is not None, item)


def collected(series: Series) -> Any:
    """Work out each item once, in order, and return the list of them."""
    site = code.site
    if series.is_mixed:
        pairs = [split(series, number) for number in range(series.length)]
        flags, items = ([pair[part] for pair in pairs if pair[0] is not False] for part in range(2))
        code.site = site
        if all(flag is True for flag in flags):
            return new_list(items)
        return as_list(in_columns(items), as_array(flags))
    start = code.mark()
    layout = layout_of(split(series, any_index())[1], start.serial)
    code.rewind(start)
    columns = allocated(layout, series.length)
    wanted = allocated([(), "b1"], series.length) if series.is_filtered else None

    def store(_: Any, number: Any, state: dict[str, Any]) -> dict[str, Any]:
        flag, item = split(series, number)
        put_row(columns, number, item)
        if wanted:
            wanted.put((number,), flag, True)
        return state

    counted_loop(series.length, {}, store)
    code.site = site
    return as_list(columns, wanted)


def split(series: Series, number: Any) -> tuple[Any, Any]:
    """Return whether an item is kept, and the item."""
    flag, item = kept(series.item(number)) if series.is_filtered else (True, series.item(number))
    return flag, forced(present(item)) if flag is not False else 0


def in_columns(items: list[Any]) -> Any:
    """Turn numbers into an array, and tuples into a tuple of arrays."""
    is_tuples = all(isinstance(each, tuple) for each in items)
    return tuple(map(as_array, zip(*items, strict=True))) if is_tuples else as_array(items)


def layout_of(item: Any, since: int) -> Any:
    """Return an item's shape and type as a list, or a tuple of those."""
    if isinstance(item, tuple):
        return tuple(layout_of(present(each), since) for each in item)
    if is_number(item):
        return [(), DTYPES[type_of(item)]]
    array = as_array(item)
    if not isinstance(array, Array) or any(
        type(size) is Value and size.serial > since for size in array.shape
    ):
        raise UnsupportedError("a list can hold numbers, tuples of them, or arrays of one length")
    return [array.shape, DTYPES[cell_type(array)]]


def allocated(layout: Any, length: Any) -> Any:
    """Make room for some items."""
    if isinstance(layout, tuple):
        return tuple(allocated(each, length) for each in layout)
    return Stored(Buffer.temporary(shape := (length, *layout[0]), layout[1]), shape)


def put_row(columns: Any, number: Any, item: Any) -> None:
    """Store an item."""
    if isinstance(columns, tuple):
        for column, each in zip(columns, item, strict=True):
            put_row(column, number, present(each))
    elif is_number(item):
        columns.put((number,), item, True)
    else:
        assign(viewed(columns, number, checked=False), item)


def as_list(columns: Any, wanted: Array | None) -> Any:
    """Return the list of some items that are stored."""
    if isinstance(columns, tuple):
        lists = [series_of(as_list(each, wanted)) for each in columns]
        return Series(lists[0].length, lambda number: tuple(each.item(number) for each in lists))
    if wanted and len(columns.shape) > 1:
        raise UnsupportedError("a comprehension with an `if` can make only numbers, or tuples of them")
    if wanted:
        columns = selected(columns, wanted, is_list=True)
    if code.site in code.hints or not isinstance(columns, Stored | Selection):
        return new_list(columns)
    columns.is_list = True
    for buffer in columns.buffers():
        buffer.site = code.site
    return columns
