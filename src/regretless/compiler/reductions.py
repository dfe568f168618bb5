"""NumPy's reductions and products. A reduction passes over the actions that a state does not offer."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from regretless.compiler import arithmetic as op
from regretless.compiler import routines
from regretless.compiler.arrays import (
    Array,
    Formula,
    Index,
    Selection,
    cell_type,
    copy_of,
    for_each_cell,
    forced,
    require_same_shape,
)
from regretless.compiler.calls import Method, call, overload
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import as_type, assumed, common_type, is_number, range_of
from regretless.compiler.elementwise import multiply_add
from regretless.compiler.errors import CertainError, HiddenMistakeError, UnsupportedError
from regretless.compiler.indexing import as_array, flattened, mapped, offered, viewed
from regretless.compiler.ir import BOOL, FLOAT, FLOATS, LEAST
from regretless.compiler.leaders import leader_of
from regretless.compiler.library import linalg
from regretless.compiler.objects import METHODS
from regretless.primitives import numbers
from regretless.primitives.barred import BarredActionError
from regretless.primitives.masks import WEIGHT_ON_BARRED, WEIGHTED, refusal

Reducer = Callable[..., Any]


def plain(array: Array, function: Callable[[Any], Any] = lambda cell: cell) -> Array:
    """Apply a function to each cell, and drop any mask."""
    return Formula(array.shape, lambda index: function(array.get(index)), [array])


def filled(array: Array, filler: Any) -> Array:
    """Put a number that cannot matter in place of each action that is not on offer."""
    return plain(mapped(op.select, offered(array.legal), array, filler)) if array.legal else array


def reduction(method: str, *functions: Any) -> Callable[[Reducer], Reducer]:
    """Give NumPy's function and method a meaning, from one for arrays with one axis."""

    def register(reduce: Reducer) -> Reducer:
        @overload(*functions)
        def apply(array: Any, axis: int | None = None, *, keepdims: bool = False, **options: Any) -> Any:
            if unknown := options.keys() - inspect.signature(reduce).parameters.keys() if options else ():
                raise UnsupportedError(f"{method} does not take {min(unknown)}= in compiled code")
            array = as_array([array] if is_number(array) else array)
            if not isinstance(array, Array):
                raise UnsupportedError(f"{method} takes an array")
            if axis is not None and type(axis) is not int:
                raise UnsupportedError("an axis must be one constant; reduce along one axis at a time")
            if axis is not None and not -len(array.shape) <= axis < len(array.shape):
                raise CertainError(ValueError, f"axis {axis} is out of bounds for this array")
            if axis is None or len(array.shape) == 1:
                result = reduce(flattened(array), **options)
                return Formula((1,) * len(array.shape), lambda _: result) if keepdims else result
            at = range(len(array.shape))[axis]

            def cell(index: Index) -> Any:
                return reduce(
                    viewed(array, (*index[:at], slice(None), *index[at:]), checked=False), **options
                )

            result = copy_of(Formula(array.shape[:at] + array.shape[at + 1 :], cell, [array] if at else []))
            return viewed(result, (*[slice(None)] * at, None), checked=False) if keepdims else result

        METHODS[method] = apply
        return reduce

    return register


def in_place(array: Array) -> Array:
    """Turn a selection into its source with a mask, which takes one pass to reduce."""
    if not isinstance(array, Selection):
        return array
    return Formula(array.source.shape, array.source.get, [array], array.wanted)


def count(array: Array) -> Any:
    """Count the cells that a reduction takes in."""
    return call(routines.total, offered(array.legal)) if array.legal else array.shape[0]


def summands(array: Array) -> Array:
    """Put 0 for each barred action, unless one was given a weight, whose share the sum would then lack."""
    if (flags := array.legal) and not isinstance(array, Selection):
        for_each_cell(
            array.shape,
            lambda at: fail_if(
                op.compare("eq", flags.get(at), WEIGHTED), BarredActionError, WEIGHT_ON_BARRED
            ),
        )
    return filled(in_place(array), 0)


def require_some(array: Array) -> None:
    """Raise ValueError if there is nothing to take the highest of."""
    fail_if(op.compare("eq", array.shape[0], 0), ValueError, "an empty array has no highest or lowest cell")


@reduction("sum", np.sum)
def total(array: Array) -> Any:
    """Add up."""
    array = summands(array)
    short = type(array.shape[0]) is int and array.shape[0] < 8
    if cell_type(array) not in FLOATS or short:
        return call(routines.total, array)
    return call(routines.pairwise_total, forced(array))


@reduction("mean", np.mean)
def mean(array: Array) -> Any:
    """Average."""
    return op.divide(total(array), count(array))


@reduction("var", np.var)
def variance(array: Array, ddof: Any = 0) -> Any:
    """Average the squared deviations."""
    deviations = mapped(op.subtract, array := forced(array), mean(array))
    return op.divide(total(call(np.square, deviations)), op.larger(op.subtract(count(array), ddof), 0))


@reduction("max", np.max, np.amax)
def highest(array: Array) -> Any:
    """Return the highest cell."""
    require_some(array)
    if (type_ := cell_type(array)) in FLOATS:
        return call(routines.highest_float, filled(in_place(array), -math.inf))
    if type_ == BOOL:
        return call(routines.any_of, filled(in_place(array), False))
    return call(
        routines.first_extreme, filled(in_place(array), LEAST), operator.gt, Method(lambda cell: cell)
    )


@reduction("min", np.min, np.amin)
def lowest(array: Array) -> Any:
    """Return the lowest cell."""
    return reversed_order(highest(negated(array)))


@reduction("argmax", np.argmax)
def argmax(array: Array) -> Any:
    """Return where the first highest cell is."""
    require_some(array)
    if found := leader_of(array):
        best = call(routines.kept_argmax, array, *found[:2])
    elif cell_type(array) in FLOATS:
        best = call(routines.argmax, filled(mapped(lambda cell: as_type(cell, FLOAT), array), -math.inf))
    else:
        best = call(routines.whole_argmax, filled(array, LEAST))
    return assumed(best, 0, range_of(array.shape[0])[1] - 1)


def reversed_order(number: Any) -> Any:
    """Map numbers onto others of their type, the highest to the lowest."""
    return op.negative(number) if common_type(number) in FLOATS else op.invert(number)


def negated(array: Array) -> Array:
    """Reverse the order of an array's numbers."""
    return (
        replace(array, source=negated(array.source))
        if isinstance(array, Selection)
        else mapped(reversed_order, array)
    )


reduction("argmin", np.argmin)(lambda array: argmax(negated(array)))
reduction("std", np.std)(lambda array, ddof=0: call(np.sqrt, variance(array, ddof)))
reduction("prod", np.prod)(lambda array: call(routines.product, filled(array, 1)))
reduction("any", np.any)(lambda array: call(routines.any_of, filled(array, False)))
reduction("all", np.all)(
    lambda array: op.logical_not(call(routines.any_of, filled(mapped(op.logical_not, array), False)))
)
reduction("ptp", np.ptp)(lambda array: op.subtract(highest(array := forced(array)), lowest(array)))
del METHODS["ptp"]
overload(np.count_nonzero)(
    lambda array, axis=None: call(np.sum, mapped(lambda x: as_type(x, BOOL), array), axis)
)
overload(numbers.total)(lambda array: call(routines.total, plain(array), 0.0))


@overload(operator.matmul, np.matmul)
def matmul(left: Any, right: Any) -> Any:
    """Return left @ right, where the right may be a stack of matrices."""
    left, right = (forced(as_array(each)) for each in (left, right))
    is_stacked = isinstance(left, Array) and isinstance(right, Array) and len(right.shape) > 2
    if not is_stacked or left.legal or right.legal or cell_type(left) == cell_type(right) == BOOL:
        return matrix_product(left, right)
    require_same_shape(left.shape[-1:], right.shape[-2:-1])
    return call(linalg.stacked_product, left, right)


@overload(np.dot)
def matrix_product(left: Any, right: Any) -> Any:
    """Return left @ right. The right must be a vector or a matrix."""
    left, right = (forced(as_array(each)) for each in (left, right))
    if not (isinstance(left, Array) and isinstance(right, Array) and len(right.shape) <= 2):
        raise UnsupportedError("this takes an array, and then a vector or a matrix; use * or np.einsum")
    require_same_shape(left.shape[-1:], right.shape[:1])
    if left.legal or right.legal:
        if len(left.shape) + len(right.shape) > 2:
            raise HiddenMistakeError(refusal("@"))
        return total(call(np.multiply, left, right))
    rows = len(left.shape) - 1

    def cell(index: Index) -> Any:
        row = viewed(left, index[:rows], checked=False)
        column = viewed(right, (slice(None), *index[rows:]), checked=False)
        return call(routines.dot, row, column, Method(multiply_add))

    shape = left.shape[:-1] + right.shape[1:]
    return copy_of(Formula(shape, cell, [left] if rows else [])) if shape else cell(())


@overload(np.outer)
def outer(left: Any, right: Any) -> Any:
    """Return the products of all pairs."""
    left, right = (forced(flattened(as_array(each))) for each in (left, right))
    return call(np.multiply, viewed(left, (slice(None), None), checked=False), right)


METHODS["dot"] = matrix_product
