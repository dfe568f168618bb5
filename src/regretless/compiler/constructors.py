"""NumPy's functions that make, copy and search arrays."""

from __future__ import annotations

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
    Selection,
    Stored,
    View,
    cell_type,
    copy_of,
    forced,
)
from regretless.compiler.buffers import Buffer
from regretless.compiler.calls import call, overload
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import as_type, is_number, type_of
from regretless.compiler.elementwise import clip
from regretless.compiler.errors import UnsupportedError
from regretless.compiler.indexing import (
    as_array,
    assign,
    broadcast_cell,
    broadcast_shape,
    get_item,
    mapped,
    selected,
)
from regretless.compiler.ir import BOOL, FLOAT, FLOATS, INT, SINGLE
from regretless.compiler.objects import METHODS, PROPERTIES, Series, counting
from regretless.compiler.reductions import filled, flattened, plain
from regretless.primitives import masks
from regretless.primitives.numbers import for_each, scratch


def type_named(dtype: Any) -> str:
    """Return the type that stands for one of NumPy's."""
    return (
        SINGLE if dtype is np.float32 else {"b": BOOL, "f": FLOAT, "i": INT, "u": INT}[np.dtype(dtype).kind]
    )


def shape_of(shape: Any) -> Index:
    """Check a shape that was given."""
    sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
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
    number = fill_value if dtype is None else as_type(fill_value, type_named(dtype))
    return Formula(shape_of(shape), lambda _: number)


@overload(np.full_like)
def full_like(array: Any, fill_value: Any, dtype: Any = None) -> Array:
    """Make an array of one number, with another's shape and type."""
    array = as_array(array)
    number = as_type(fill_value, cell_type(array) if dtype is None else type_named(dtype))
    return Formula(array.shape, lambda _: number, legal=array.legal)


overload(np.zeros, np.empty)(lambda shape, dtype=float: full(shape, 0, dtype))
overload(scratch)(
    lambda length, dtype: Stored(Buffer.temporary((length,), np.dtype(dtype).str[1:]), (length,))
)
overload(np.ones)(lambda shape, dtype=float: full(shape, 1, dtype))
overload(np.zeros_like, np.empty_like)(lambda array, dtype=None: full_like(array, 0, dtype))
overload(np.ones_like)(lambda array, dtype=None: full_like(array, 1, dtype))
overload(np.eye, np.identity)(
    lambda n: Formula(shape_of((n, n)), lambda index: as_type(op.compare("eq", *index), FLOAT))
)


@overload(np.arange)
def arange(*ends: Any) -> Array:
    """Make an array of whole numbers."""
    return array_of(counting(*((0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3])))  # type: ignore[no-any-return]


@overload(np.array)
def array_of(values: Any, dtype: Any = None) -> Any:
    """Copy an array, a list or a range."""
    if isinstance(values, Series):
        values = Formula((values.length,), lambda index, series=values: series.item(index[0]))  # type: ignore[misc]
    if isinstance(values, Selection) and dtype is None:
        return replace(values, is_list=False)
    convert = (lambda cell: cell) if dtype is None else (lambda cell: as_type(cell, type_named(dtype)))
    return convert(values) if is_number(values) else plain(as_array(values), convert)  # type: ignore[no-untyped-call]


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
    if isinstance(array, View):
        return replace(array, base=unmasked(array.base))
    if isinstance(array, Either):
        return replace(array, options=list(map(unmasked, array.options)))
    return replace(array, legal=None) if array.legal else array


@overload(np.transpose)
def transposed(array: Array) -> Array:
    """Reverse the axes."""
    axes = len(array.shape)
    return View(array, tuple(Axis(0, 1, axes - 1 - axis) for axis in range(axes)), array.shape[::-1])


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
    return selected(Formula(array.shape, operator.itemgetter(0)), array)


@overload(np.nonzero)
def nonzero(array: Any) -> tuple[Array]:
    """Return the same, in a tuple."""
    if len(as_array(array).shape) != 1:
        raise UnsupportedError("the indices of true cells can be found only along one axis")
    return (flat_nonzero(array),)


@overload(np.where)
def where(condition: Any, *options: Any) -> Any:
    """Choose between two arrays, or find where a condition holds."""
    return mapped(op.select, condition, *options) if options else nonzero(condition)


@overload(np.cumsum)
def running_totals(array: Any) -> Any:
    """Add each cell to those before it."""
    array = filled(flattened(as_array(array)), 0)
    return call(routines.running_totals, copy_of(array, "f8" if cell_type(array) in FLOATS else "i8"))


@overload(np.searchsorted)
def search_sorted(array: Any, value: Any, side: str = "left") -> Any:
    """Count the cells that come before a number."""
    return call(
        np.sum, plain(as_array(array), lambda cell: op.compare("lt" if side == "left" else "le", cell, value))
    )


@overload(np.argsort)
def sorting_order(array: Any, kind: str | None = None) -> Any:
    """Return the indices that sort an array."""
    if len(as_array(array).shape) != 1:
        raise UnsupportedError("only an array with one axis can be sorted")
    return call(routines.sorting_order, copy_of(as_array(array)))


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
    legal = next((array.legal for array in arrays if array.legal and len(array.shape) == len(shape)), None)
    return copy_of(
        Formula(
            shape,
            lambda index: call(function, *(broadcast_cell(as_array(x), index) for x in operands)),
            legal=legal,
        )
    )


overload(np.sort)(
    lambda array: get_item(array := forced(as_array(array)), sorting_order(array), checked=False)
)
overload(np.median)(lambda array: call(routines.median, call(np.sort, flattened(as_array(array)))))
overload(np.copy)(lambda array: copy_of(as_array(array)))
overload(np.trace)(lambda matrix: call(np.sum, diagonal(matrix)))
overload(np.ndim)(lambda array: 0 if is_number(array) else len(as_array(array).shape))
overload(np.shape)(lambda array: () if is_number(array) else as_array(array).shape)
overload(np.size)(lambda array: 1 if is_number(array) else flattened(as_array(array)).shape[0])
METHODS.update(
    astype=lambda array, dtype: mapped(lambda cell: as_type(cell, type_named(dtype)), array),
    clip=clip,
    copy=lambda array: array if is_number(array) else copy_of(array),
    cumsum=running_totals,
    argsort=sorting_order,
    fill=assign,
    flatten=lambda array: array_of(flattened(array)),
    index=lambda array, wanted: call(routines.index_of, array, wanted),
    nonzero=nonzero,
    transpose=transposed,
)
PROPERTIES.update(
    T=transposed,
    **{name: (lambda array, name=name: call(getattr(np, name), array)) for name in ("ndim", "shape", "size")},
)
