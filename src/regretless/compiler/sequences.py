"""Operators on what is neither a number nor an array: tuples, lists, strings, None and records."""

from __future__ import annotations

import functools
import operator
from types import FunctionType
from typing import Any

from regretless.compiler import arithmetic as op
from regretless.compiler.arrays import Array, Formula
from regretless.compiler.calls import call
from regretless.compiler.conversions import is_number, type_of
from regretless.compiler.errors import UnsupportedError
from regretless.compiler.fingerprint import is_generated, is_library
from regretless.compiler.indexing import as_array, count_of
from regretless.compiler.lists import new_list
from regretless.compiler.objects import is_list, truth

STRICT = {
    operator.lt: operator.lt,
    operator.le: operator.lt,
    operator.gt: operator.gt,
    operator.ge: operator.gt,
}
"""For each order, the comparison of the first items that differ."""


def on_objects(function: Any, first: Any, *others: Any) -> Any:
    """Apply an operator."""
    operands, name = (first, *others), function.__name__.rstrip("_")
    for owner, method, rest in ((first, f"__{name}__", others), (operands[-1], f"__r{name}__", (first,))):
        if type(found := getattr(type(owner), method, None)) is FunctionType and not (
            is_library(found) or is_generated(found)
        ):
            return call(found, owner, *rest)
    are_tuples = all(isinstance(each, tuple) for each in operands)
    if function is operator.ne:
        return op.logical_not(truth(on_objects(operator.eq, *operands)))
    if function is operator.eq:
        if is_generated(type(first).__eq__) and type(first) is type(others[0]):
            return on_objects(function, *(tuple(vars(each).values()) for each in operands))
        if are_tuples and len(first) == len(others[0]):
            equal = (truth(call(operator.eq, *pair)) for pair in zip(*operands, strict=True))
            return functools.reduce(op.bitwise_and, equal, True)
        if not any(isinstance(each, Array | list) for each in operands):
            return function(*operands)
    if function in STRICT and are_tuples:
        return in_order(function, *operands)
    if function is operator.mul and any(map(is_number, operands)):
        return repeated(*(operands[::-1] if is_number(first) else operands))
    if function is operator.add and all(isinstance(each, list) for each in operands):
        return new_list(function(*operands))
    if function is operator.add and (are_tuples or all(isinstance(each, str) for each in operands)):
        return function(*operands)
    if any(each is None for each in operands):
        type_of(None)
    raise UnsupportedError(
        "this operator compiles for numbers and arrays; turn a list into an array with np.array"
    )


def in_order(function: Any, first: tuple[Any, ...], second: tuple[Any, ...]) -> Any:
    """Compare tuples as Python does, by the first items that differ."""
    result = function(len(first), len(second))
    for a, b in reversed(list(zip(first, second, strict=False))):
        result = op.select(call(operator.eq, a, b), result, call(STRICT[function], a, b))
    return result


def repeated(items: Any, times: Any) -> Any:
    """Return `items * times`."""
    if type(items) is tuple and type(times) is int:
        return items * times
    if items is None:
        type_of(None)
    array = as_array(items)
    if not (is_list(items) and array.shape == (1,)):
        raise UnsupportedError("only a list of one number can be repeated; use np.tile, or np.zeros((n, m))")
    number = array.get((0,))
    return new_list(Formula((count_of(0, times, 1),), lambda _: number))
