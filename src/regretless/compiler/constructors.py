"""NumPy's functions that make, copy and search arrays."""

from __future__ import annotations

import functools
import math
import operator
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from regretless.compiler import arithmetic as op
from regretless.compiler import routines
from regretless.compiler.arrays import (
    Array,
    Axis,
    Either,
    Formula,
    Index,
    Positions,
    Reshaped,
    Selection,
    Stored,
    View,
    cell_type,
    copy_of,
    forced,
    require_same_shape,
)
from regretless.compiler.buffers import Buffer
from regretless.compiler.calls import call, overload, present
from regretless.compiler.control import converted_cell, fail_if
from regretless.compiler.conversions import as_type, common_type, is_number, type_of
from regretless.compiler.errors import UnsupportedError
from regretless.compiler.indexing import (
    as_array,
    assign,
    broadcast_cell,
    broadcast_shape,
    flags_of,
    flattened,
    mapped,
    selected,
)
from regretless.compiler.ir import BOOL, FLOAT, FLOATS, INT, SINGLE, Value
from regretless.compiler.objects import METHODS, PROPERTIES, is_list
from regretless.compiler.reductions import plain, summands
from regretless.compiler.series import Series, counting
from regretless.compiler.subscripts import get_item, true_indices
from regretless.primitives import masks
from regretless.primitives.numbers import for_each, scratch


def type_named(dtype: Any) -> str:
    """Return the type that stands for one of NumPy's."""
    return (
        SINGLE if dtype is np.float32 else {"b": BOOL, "f": FLOAT, "i": INT, "u": INT}[np.dtype(dtype).kind]
    )


def shape_of(shape: Any) -> Index:
    """Check a shape that was given."""
    sizes = tuple(map(present, shape)) if isinstance(shape, tuple | list) else (shape,)
    for size in sizes:
        fail_if(
            type_of(size) in FLOATS or op.compare("lt", size, 0),
            ValueError,
            "a length must be a whole number, 0 or more",
        )
    return sizes


@overload(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    """Make an array of one number."""
    fill = forced(array_of(fill_value, dtype))
    if isinstance(fill, Array):
        return mapped(lambda _, cell: cell, full(shape, 0), fill)  # type: ignore[no-any-return]
    return Formula(shape_of(shape), lambda _: fill)


@overload(np.full_like)
def full_like(array: Any, fill_value: Any, dtype: Any = None) -> Array:
    """Make an array of one number, with another's shape and type."""
    array = as_array(array)
    number = converted_cell(fill_value, cell_type(array) if dtype is None else type_named(dtype))
    return Formula(array.shape, lambda _: number, legal=array.legal)


overload(np.zeros, np.empty)(lambda shape, dtype=float: full(shape, 0, dtype))
overload(scratch)(
    lambda length, dtype: Stored(Buffer.temporary((length,), np.dtype(dtype).str[1:]), (length,))
)
overload(np.ones)(lambda shape, dtype=float: full(shape, 1, dtype))
overload(np.zeros_like, np.empty_like)(lambda array, dtype=None: full_like(array, 0, dtype))
overload(np.ones_like)(lambda array, dtype=None: full_like(array, 1, dtype))
overload(np.eye, np.identity)(
    lambda n, *, dtype=float: Formula(
        shape_of((n, n)), lambda index: as_type(op.compare("eq", *index), type_named(dtype))
    )
)


@overload(np.arange)
def arange(*ends: Any, dtype: Any = None) -> Any:
    """Make an array of evenly spaced numbers."""
    start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
    if common_type(start, stop, step) not in FLOATS:
        return array_of(counting(start, stop, step), dtype)
    if Value in map(type, ends):
        raise UnsupportedError("np.arange of floats takes constants; use np.linspace, or step * np.arange(n)")
    return array_of(np.arange(start, stop, step).tolist(), dtype)


@overload(np.array)
def array_of(values: Any, dtype: Any = None) -> Any:
    """Copy an array, a list or a range."""
    if isinstance(values, Series):
        values = items_as_array(values)
    if isinstance(values, Selection) and dtype is None:
        return replace(values, is_list=False)
    convert = (lambda cell: cell) if dtype is None else (lambda cell: converted_cell(cell, type_named(dtype)))
    return convert(values) if is_number(values) else plain(as_array(values), convert)  # type: ignore[no-untyped-call]


def items_as_array(series: Series) -> Array:
    """Return a range as an array."""
    return Formula((series.length,), lambda index: series.item(index[0]))


@overload(np.asarray)
def as_numpy(values: Any, dtype: Any = None) -> Any:
    """Copy only what is not an array of this type already."""
    fits = isinstance(values, Array) and not values.is_list
    return (
        unmasked(values)
        if fits and (dtype is None or type_named(dtype) == cell_type(values))
        else array_of(values, dtype)
    )


@overload(masks.masked)
def masked(array: Array, legal: Array | None) -> Array:
    """Flag the actions on offer in a row that was worked out."""
    return array if legal is None else replace(copy_of(array), legal=legal)


def unmasked(array: Any) -> Any:
    """Return the same cells, with none passed over."""
    if isinstance(array, View | Reshaped):
        return replace(array, base=unmasked(array.base))
    if isinstance(array, Either):
        return replace(array, options=list(map(unmasked, array.options)))
    return replace(array, legal=None) if array.legal else array


@overload(np.transpose)
def transposed(array: Any) -> Array:
    """Reverse the axes."""
    axes = len((array := as_numpy(array) if is_list(array) else array).shape)
    return View(array, tuple(Axis(0, 1, axes - 1 - axis) for axis in range(axes)), array.shape[::-1])


@overload(np.reshape)
def reshaped(array: Any, *shape: Any) -> Array:
    """Give an array another shape. As in NumPy, the result is a view if the cells lie in order."""
    array = forced(as_array([array] if is_number(array) else array))
    sizes = list(map(present, shape[0] if isinstance(shape[0], tuple | list) else shape))
    cells = flattened(array).shape[0]
    if any(op.is_int(size, -1) for size in sizes):
        rest = functools.reduce(op.multiply, [size for size in sizes if not op.is_int(size, -1)], 1)
        length = cells if op.is_int(rest, 1) else op.no_more_than(call(operator.floordiv, cells, rest), cells)
        sizes = [length if op.is_int(size, -1) else size for size in sizes]
    require_same_shape((cells,), (functools.reduce(op.multiply, shape_of(sizes), 1),))
    return Reshaped(array if is_in_order(array) else copy_of(array), tuple(sizes))


def is_in_order(array: Array) -> bool:
    """Tell whether NumPy can reshape an array without copying it."""
    if array.is_list or not isinstance(array, View) or len(array.shape) == 1:
        return not array.is_list
    kept = [(axis.along, axis.step) for axis in array.axes if axis.step]
    return kept == sorted(kept) and all(
        size is whole for size, whole in zip(array.shape[:0:-1], array.base.shape[::-1], strict=False)
    )


@overload(np.diag)
def diagonal(array: Any) -> Array:
    """Return a matrix's diagonal, or the matrix that has a vector as its diagonal."""
    array = forced(as_array(array))
    if len(array.shape) == 2:
        return View(array, (Axis(0, 1, 0),) * 2, (op.smaller(*array.shape),))
    return Formula(
        array.shape * 2, lambda index: op.select(op.compare("eq", *index), array.get(index[:1]), 0), [array]
    )


@overload(np.flatnonzero)
def flat_nonzero(array: Any) -> Array:
    """Return the indices of the cells that are true."""
    array = flattened(as_array(array))
    return selected(Positions(array.shape), array)


@overload(np.nonzero)
def nonzero(array: Any) -> tuple[Array, ...]:
    """Return the same for each axis."""
    return (flat_nonzero(array),) if len(as_array(array).shape) == 1 else true_indices(as_array(array))


@overload(np.where)
def where(condition: Any, *options: Any) -> Any:
    """Choose between two arrays, or find where a condition holds."""
    return mapped(op.select, condition, *options) if options else nonzero(condition)


@overload(np.cumsum)
def running_totals(array: Any, axis: int | None = None) -> Any:
    """Add each cell to those before it."""
    array = as_array(array)
    if axis is not None and (len(array.shape) > 2 or not -len(array.shape) <= axis < len(array.shape)):
        raise UnsupportedError("np.cumsum runs along an axis of a vector or a matrix")
    array = flattened(array) if axis is None else array
    array = summands(array) if array.legal else array
    totals = copy_of(plain(array), "f8" if cell_type(array) in FLOATS else "i8")
    call(routines.running_totals, transposed(totals) if axis in (1, -1) else totals)
    return totals


@overload(np.argsort)
def sorting_order(array: Any, kind: str | None = None) -> Any:
    """Return the indices that sort an array."""
    if len(as_array(array).shape) != 1:
        raise UnsupportedError("only an array with one axis can be sorted")
    return call(routines.sorting_order, copy_of(as_array(array)), routines.is_before)


@overload(np.nan_to_num)
def nan_to_num(
    array: Any,
    *,
    nan: Any = 0.0,
    posinf: Any = sys.float_info.max,
    neginf: Any = -sys.float_info.max,
) -> Any:
    """Replace what is not finite."""

    def replaced(x: Any) -> Any:
        finite = op.select(
            op.compare("eq", x, math.inf), posinf, op.select(op.compare("eq", x, -math.inf), neginf, x)
        )
        return op.select(op.compare("ne", x, x), nan, finite)

    return mapped(replaced, array)


@overload(for_each)
def each(function: Any, *operands: Any, size: Any = None) -> Any:
    """Call a function for each cell, in order."""
    arrays = [operand for operand in map(as_array, operands) if not is_number(operand)]
    if size is None and not arrays:
        return call(function, *operands)
    shape = broadcast_shape([*arrays, *([] if size is None else [full(size, 0)])])
    return copy_of(
        Formula(
            shape,
            lambda index: call(function, *(broadcast_cell(as_array(x), index) for x in operands)),
            legal=flags_of(arrays, shape),
        )
    )


def single_item(array: Any) -> Any:
    """Return a number, or the one cell of an array."""
    if is_number(array):
        return array
    require_same_shape((cells := flattened(array)).shape, (1,))
    return cells.get((0,))


def dtype_of(*arrays: Any) -> Any:
    """Return the type of cell that holds the numbers of some arrays."""
    types = {type_of(each) if is_number(each) else cell_type(as_array(each)) for each in arrays}
    return np.dtype(float if types & {*FLOATS} else bool if types == {BOOL} else int)


@overload(np.sort)
def sorted_array(array: Any, kind: str | None = None) -> Any:
    """Sort a copy."""
    return get_item(array := forced(as_array(array)), sorting_order(array), checked=False)


overload(np.copy)(lambda array: replace(copy_of(as_array(array)), is_list=False))
overload(np.ravel)(lambda array: reshaped(array, -1))
overload(np.result_type)(dtype_of)
overload(np.trace)(lambda matrix: call(np.sum, diagonal(matrix)))
overload(np.ndim)(lambda array: 0 if is_number(array) else len(as_numpy(array).shape))
overload(np.shape)(lambda array: () if is_number(array) else as_numpy(array).shape)
overload(np.size)(lambda array: 1 if is_number(array) else flattened(as_numpy(array)).shape[0])
overload(masks.legal_among)(lambda arrays: mapped(lambda *_: 0, *arrays).legal)
overload(masks.has_flags)(lambda array: isinstance(array, Array) and array.legal is not None)
METHODS.update(
    astype=lambda array, dtype: mapped(lambda cell: converted_cell(cell, type_named(dtype)), array),
    copy=lambda array: array if is_number(array) else copy_of(array),
    fill=assign,
    flatten=lambda array: copy_of(flattened(array)),
    item=single_item,
    reshape=reshaped,
    sort=lambda array: assign(array, sorted_array(array)),
    tolist=lambda array: array if is_number(array) else call(list, array),
    __getitem__=lambda array, index: get_item(array, index, checked=True),
)
for _name in (
    "argsort",
    "clip",
    "cumprod",
    "cumsum",
    "nonzero",
    "ravel",
    "repeat",
    "round",
    "take",
    "trace",
    "transpose",
):
    METHODS[_name] = functools.partial(call, getattr(np, _name))
PROPERTIES.update(
    T=transposed,
    dtype=dtype_of,
    **{name: functools.partial(call, getattr(np, name)) for name in ("ndim", "shape", "size")},
)
