"""NumPy's subscripts and broadcasting."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regretless.compiler.arithmetic import (
    add,
    bitwise_and,
    bitwise_or,
    compare,
    is_int,
    larger,
    logical_not,
    multiply,
    no_more_than,
    select,
    smaller,
    subtract,
    truncated,
)
from regretless.compiler.arrays import (
    Array,
    Axis,
    Formula,
    Index,
    Positions,
    Reshaped,
    Selection,
    Stored,
    View,
    copy_of,
    for_each_cell,
    in_active_lanes,
    require_same_shape,
)
from regretless.compiler.buffers import Buffer
from regretless.compiler.control import branch, counted_loop, fail_if
from regretless.compiler.conversions import any_lane, as_type, common_type, is_number, range_of, type_of
from regretless.compiler.errors import CertainError, UnsupportedError
from regretless.compiler.ir import BOOL, FLOATS, INT, WORD, Value, code, varies
from regretless.compiler.shuffles import picked
from regretless.primitives.barred import BARRED_USED, BarredActionError

OUT_OF_RANGE = "an index is out of range for its array"
LONGEST_BLENDED = 8
"""A longer list of constants is looked up in memory."""


def as_array(value: Any) -> Any:
    """Turn a list or a tuple, perhaps of rows, into an array. Leave anything else."""
    if not isinstance(value, tuple | list | range):
        return value
    if len(value) > LONGEST_BLENDED and is_constant(value):
        return Stored(Buffer.constant(values := np.array(value)), values.shape)
    items = [as_array(item) for item in value]
    if all(map(is_number, items)):
        type_ = common_type(*items, *([] if items else [0.0]))
        items = [as_type(item, INT if type_ == WORD else type_) for item in items]
        return Formula((len(items),), lambda index: picked(items or [0.0], index[0]))
    if not all(isinstance(item, Array) for item in items):
        raise UnsupportedError("an array is made of numbers, or of rows of one length")
    for item in items:
        require_same_shape(items[0].shape, item.shape)
    return Formula(
        (len(items), *items[0].shape),
        lambda index: picked([item.get(index[1:]) for item in items], index[0]),
        items,
    )


def flattened(array: Array) -> Array:
    """Put all of an array's cells along one axis."""
    return array if len(array.shape) == 1 else Reshaped(array, (functools.reduce(multiply, array.shape, 1),))


def is_constant(value: Any) -> bool:
    """Tell whether a value is a number that is known now and fits 64 bits, or a list of such."""
    if isinstance(value, tuple | list | range):
        return all(map(is_constant, value))
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)


def broadcast_shape(arrays: Sequence[Array]) -> Index:
    """Return the shape that some arrays broadcast to. Only a length that is written as 1 stretches."""
    shape = []
    for axis in range(-max(len(array.shape) for array in arrays), 0):
        sizes = [array.shape[axis] for array in arrays if len(array.shape) >= -axis]
        sizes = sorted((size for size in sizes if not is_int(size, 1)), key=lambda size: type(size) is Value)
        for size in sizes[1:]:
            require_same_shape(sizes[:1], (size,))  # type: ignore[arg-type]
        shape.append(sizes[0] if sizes else 1)
    return tuple(shape)


def broadcast_cell(operand: Any, index: Index) -> Any:
    """Return what an operand has at an index of the broadcast shape."""
    if not isinstance(operand, Array):
        return operand
    own = index[len(index) - len(operand.shape) :]
    return operand.get(
        tuple(0 if is_int(size, 1) else part for size, part in zip(operand.shape, own, strict=True))
    )


def mapped(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a function of numbers to numbers, or cell by cell to arrays."""
    if all(map(is_number, operands)):
        return function(*operands)
    operands = tuple(map(as_array, operands))
    if not (arrays := [each for each in operands if isinstance(each, Array)]):
        return function(*operands)
    shape = broadcast_shape(arrays)
    return Formula(
        shape,
        lambda index: function(*(broadcast_cell(each, index) for each in operands)),
        operands,
        flags_of(arrays, shape),
        is_cell_by_cell=True,
    )


def flags_of(arrays: Sequence[Array], shape: Index) -> Array | None:
    """Return the flags of what is worked out from some arrays: an action must be on offer in each."""
    flags = [each.legal for each in arrays if each.legal]
    if not flags:
        return None
    return Formula(shape, lambda at: functools.reduce(smaller, [broadcast_cell(each, at) for each in flags]))


def position(part: Any, size: Any, *, checked: bool) -> Any:
    """Turn a subscript into an index from 0. Unless it is checked, it must be in range, or a constant."""
    if type_of(part) in (BOOL, *FLOATS):
        raise CertainError(IndexError, "an index must be a whole number; convert it with int()")
    if range_of(part)[0] < 0 and (checked or type(part) is int):
        part = select(compare("lt", part, 0), add(part, size), part)
    if checked:
        fail_if(bitwise_or(compare("lt", part, 0), compare("ge", part, size)), IndexError, OUT_OF_RANGE)
    return in_active_lanes(part, size)


def sliced(part: slice, size: Any, along: int) -> tuple[Axis, Any]:
    """Return how a slice indexes an axis, and its length."""
    step = 1 if part.step is None else part.step
    if type(step) is not int or step == 0:
        raise UnsupportedError("a slice's step must be a constant other than 0")
    if part.start is None and part.stop is None and step == 1:
        return Axis(0, 1, along), size
    first, last = (0, size) if step > 0 else (-1, subtract(size, 1))

    def clipped(end: Any, default: Any) -> Any:
        if end is None:
            return default
        if type_of(end) in FLOATS:
            raise CertainError(TypeError, "a slice's ends must be whole numbers")
        return smaller(larger(select(compare("lt", end, 0), add(end, size), end), first), last)

    start = clipped(part.start, first if step > 0 else last)
    length = count_of(start, clipped(part.stop, last if step > 0 else first), step)
    return Axis(larger(smaller(start, subtract(size, 1)), 0), step, along), no_more_than(length, size)


def count_of(start: Any, stop: Any, step: Any) -> Any:
    """Return the length of a range."""
    if type(step) is Value:
        fail_if(compare("eq", step, 0), ValueError, "the step of a range must not be 0")
    rising = compare("gt", step, 0)
    span = select(rising, subtract(stop, start), subtract(start, stop)) if type(step) is Value else None
    span = span if span is not None else subtract(stop, start) if rising else subtract(start, stop)
    stride = larger(select(rising, step, subtract(0, step)), 1)
    if is_int(stride, 1):
        return no_more_than(larger(span, 0), span) if range_of(span)[1] > 0 else 0
    rounded_up = larger(add(span, subtract(stride, 1)), 0)
    return (
        rounded_up // stride if type(rounded_up) is type(stride) is int else truncated(rounded_up, stride)[0]
    )


def viewed(array: Array, subscript: Any, *, checked: bool) -> View:
    """Apply numbers, slices, None and `...`."""
    parts = list(subscript) if type(subscript) is tuple else [subscript]
    spare = len(array.shape) - sum(part is not None and part is not Ellipsis for part in parts)
    if spare < 0:
        raise CertainError(IndexError, f"too many indices: this array has {len(array.shape)}")
    at = next((at for at, part in enumerate(parts) if part is Ellipsis), len(parts))
    parts[at : at + 1] = [slice(None)] * spare
    axes, shape, sizes = [], list[Any](), iter(array.shape)
    for part in parts:
        if part is None:
            shape.append(1)
        elif isinstance(part, slice):
            axis, length = sliced(part, next(sizes), len(shape))
            axes.append(axis)
            shape.append(length)
        elif is_number(part):
            axes.append(Axis(position(part, next(sizes), checked=checked)))
        else:
            raise UnsupportedError("an index is a number, a slice, None, or an array or a list of numbers")
    return View(array, tuple(axes), tuple(shape))


def offered(flags: Array) -> Array:
    """Tell which of some flags are those of actions on offer."""
    return Formula(flags.shape, lambda index: compare("gt", flags.get(index), 0), [flags])


def true_cells(array: Array) -> Stored:
    """Work out which cells are true. That of an action which is not on offer never is."""
    flags = offered(array.legal) if array.legal else True
    return copy_of(
        Formula(array.shape, lambda at: bitwise_and(as_type(array.get(at), BOOL), broadcast_cell(flags, at)))
    )


def selected(source: Array, wanted: Array, *, is_list: bool = False) -> Selection:
    """Return the cells of a list where another is true."""
    require_same_shape(source.shape, wanted.shape)
    wanted = true_cells(replace_flags(wanted, flags_of([source, wanted], source.shape)))
    source = source if isinstance(source, Positions) else copy_of(replace_flags(source, None))
    size = source.shape[0]
    count = counted_loop(size, {"": 0}, lambda _, cell, state: {"": add(state[""], wanted.get((cell,)))})[""]
    return Selection(source, wanted, (no_more_than(count, size),), is_list)


def replace_flags(array: Array, legal: Array | None) -> Array:
    """Return the same numbers, with other flags or none."""
    return Formula(array.shape, array.get, [array], legal)


def is_safe_to_write(target: Array, value: Any) -> bool:
    """Tell whether a value reads no cell of the target but the one that it is about to replace."""
    if value is target or not isinstance(value, Array):
        return True
    if isinstance(value, Formula) and value.is_cell_by_cell:
        return all(is_safe_to_write(target, each) for each in value.operands)
    return {each.owner for each in value.buffers()}.isdisjoint(each.owner for each in target.buffers())


def assign(target: Array, value: Any, combine: Callable[[Any, Any], Any] | None = None) -> None:
    """Write a number or an array over all of an array, or combine it with what is there, as `+=` does."""
    target.change(lambda cells: write_over(cells, as_array(value), combine))


def write_over(target: Array, value: Any, combine: Callable[[Any, Any], Any] | None) -> None:
    """Do that, cell by cell."""
    if isinstance(value, Array):
        while len(value.shape) > max(len(target.shape), 1) and is_int(value.shape[0], 1):
            value = viewed(value, 0, checked=False)
        if len(value.shape) > len(target.shape):
            raise CertainError(ValueError, "an array is assigned to something with fewer axes")
        require_same_shape(target.shape, broadcast_shape([target, value]))
        if not is_safe_to_write(target, value):
            value = copy_of(value)

    def write(index: Index) -> None:
        number = broadcast_cell(value, index)
        if combine:
            old = target.get(index)
            if type_of(number := combine(old, number)) in FLOATS and type_of(old) not in FLOATS:
                raise CertainError(TypeError, "an array of whole numbers cannot take floats in place")
        if target.legal and isinstance(value, Array) and value.legal:
            is_barred = compare("le", broadcast_cell(value.legal, index), 0)
            fail_if(
                bitwise_and(compare("gt", target.legal.get(index), 0), is_barred),
                BarredActionError,
                BARRED_USED,
            )
        target.put(index, number, code.mask)

    def write_all(mask: Any) -> dict[str, Any]:
        outer, code.mask = code.mask, mask
        for_each_cell(target.shape, write)
        code.mask = outer
        return {}

    if (
        varies(code.mask)
        and type(target.shape[0] if target.shape else 0) is Value
        and not varies(*target.shape)
    ):
        # Often every lane is active, and then a long array need not be read before it is written.
        branch(any_lane(logical_not(code.mask)), lambda: write_all(code.mask), lambda: write_all(True))
    else:
        for_each_cell(target.shape, write)
