"""Python's built-in functions, and the methods of lists."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from regretless.compiler import arithmetic as op
from regretless.compiler import routines
from regretless.compiler.arrays import Array, copy_of, forced
from regretless.compiler.calls import Method, call, overload
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import is_number
from regretless.compiler.errors import CertainError
from regretless.compiler.indexing import as_array, assign, true_cells
from regretless.compiler.ir import BOOL, FLOATS, Value, code
from regretless.compiler.lists import append, new_list, require_room_for
from regretless.compiler.objects import LIST_METHODS, truth
from regretless.compiler.series import Iterator, Series, collected, counting, series_of
from regretless.compiler.variables import UNBOUND, Maybe

IDENTITY = Method(lambda item: item)


@overload(range)
def range_of(*ends: Any) -> Any:
    """Count."""
    if all(isinstance(end, int) for end in ends):
        return range(*ends)
    return counting(*((0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]))


@overload(enumerate)
def enumerated(values: Any, start: Any = 0) -> Iterator:
    """Number some items."""
    series = series_of(forced(values))
    numbers = counting(start, op.add(start, series.length), 1)
    return Iterator(replace(series, item=lambda number: (numbers.item(number), series.item(number))))


@overload(zip)
def zipped(*values: Any, strict: bool = False) -> Iterator:
    """Take an item from each."""
    several = [series_of(forced(each)) for each in values]
    lengths, is_mixed = [each.length for each in several], any(each.is_mixed for each in several)
    length = op.no_more_than(
        functools.reduce(op.smaller, lengths), min(lengths, key=lambda each: type(each) is Value)
    )
    if strict or (is_mixed and type(length) is Value):
        length = next((each for each in lengths if type(each) is int), length)
        for each in lengths:
            fail_if(op.compare("ne", each, length), ValueError, "zip's arguments have different lengths")
    return Iterator(Series(length, lambda number: tuple(each.item(number) for each in several), is_mixed))


@overload(reversed)
def backwards(values: Any) -> Iterator:
    """Take the last item first."""
    series = series_of(forced(values))
    last = op.subtract(series.length, 1)
    return Iterator(replace(series, item=lambda number: series.item(op.subtract(last, number))))


def or_default(found: Any, default: Any, exception: type[Exception], message: str) -> Any:
    """Return an item that may be None, or else the default, or else raise."""
    is_absent, item = (found.is_absent, found.value) if type(found) is Maybe else (found is None, found)
    if default is UNBOUND:
        fail_if(is_absent, exception, message)
        return item
    return call(routines.either, is_absent, default, item)


def extreme(
    beats: Any, of_two: Callable[[Any, Any], Any], *values: Any, key: Any = None, default: Any = UNBOUND
) -> Any:
    """Return `max` or `min`: the first item stands unless a later one beats it."""
    items = values[0] if len(values) == 1 else values
    if key is None and isinstance(items, tuple | list) and items and all(map(is_number, items)):
        return functools.reduce(of_two, items)
    if isinstance(items, Array) and items.legal and key is None:
        return call(np.max if beats is operator.gt else np.min, items)
    series, key = series_of(items, allows_filter=True), key or IDENTITY
    if series.is_filtered or series.is_mixed or default is not UNBOUND:
        found = call(routines.generated_extreme, series, beats, key)
        return or_default(found, default, ValueError, "max or min has no items")
    fail_if(op.compare("eq", series.length, 0), ValueError, "max or min has no items")
    return call(routines.first_extreme, series, beats, key)


@overload(list)
def listed(values: Any = ()) -> Any:
    """Copy some items."""
    if isinstance(values, Array):
        return new_list(values)
    return collected(series_of(values, allows_filter=True))


@overload(tuple)
def tupled(values: Any = ()) -> Any:
    """Do the same. A tuple whose length is not known yet is a list that nothing changes."""
    items = listed(values)
    return tuple(items) if isinstance(items, list) else items


@overload(sorted)
def sorted_list(values: Any, *, key: Any = None, reverse: bool = False) -> Any:
    """Sort some items. Equal ones keep their order."""
    site, code.site = code.site, None
    items = indexable(listed(values))
    keys = indexable(collected(replace(items, item=lambda at: call(key, items.item(at))))) if key else items
    order = call(routines.sorting_order, keys, operator.gt if reverse else operator.lt)
    code.site = site
    return collected(Series(items.length, lambda number: items.item(order.get((number,)))))


def indexable(items: Any) -> Series:
    """Return the items of a list, in a form that any number can index."""
    if not isinstance(items, list):
        return series_of(items)
    if items and all(isinstance(each, tuple) for each in items):
        columns = [indexable(list(column)) for column in zip(*items, strict=True)]
        return Series(len(items), lambda number: tuple(each.item(number) for each in columns))
    return series_of(copy_of(as_array(items)))


def sort_in_place(items: Any, **options: Any) -> None:
    """Carry out `items.sort()`."""
    require_room_for(items, False)
    assign(items, sorted_list(items, **options))


def has_one_that_is(wanted: bool, values: Any) -> Any:
    """Tell whether some item is true, or some false."""
    if isinstance(values, Array) and len(values.shape) == 1:  # nothing can tell that it goes on to the end
        return call(np.any, values) if wanted else op.logical_not(call(np.all, values))
    return call(routines.first_true, values, wanted)


@overload(isinstance)
def is_instance(value: Any, classes: Any) -> bool:
    """Tell a value's type."""
    if isinstance(value, Array):
        value = [] if value.is_list else np.empty(0)
    elif type(value) is Value:
        value = 0.0 if value.type in FLOATS else False if value.type == BOOL else 0
    return isinstance(value, classes)


@overload(operator.contains)
def contains(values: Any, wanted: Any) -> Any:
    """Return `wanted in values`."""
    if isinstance(values, str | dict | frozenset | set):
        return contains(tuple(values), wanted) if type(wanted) is Value else wanted in values
    if isinstance(values, tuple | list):
        return functools.reduce(op.bitwise_or, (call(operator.eq, item, wanted) for item in values), False)
    if isinstance(values, Array):
        return call(np.any, call(np.equal, values, wanted))
    return call(routines.has_item, values, wanted)


@overload(len)
def length_of(values: Any) -> Any:
    """Count some items."""
    if isinstance(values, Iterator):
        raise CertainError(TypeError, "zip, enumerate and generators have no len(); make it a list")
    return len(values) if isinstance(values, str | dict | set | frozenset) else series_of(values).length


overload(bool, np.bool_)(truth)
overload(max)(functools.partial(extreme, operator.gt, op.larger))
overload(min)(functools.partial(extreme, operator.lt, op.smaller))
overload(sum)(lambda values, start=0: call(routines.total, values, start))
overload(math.prod)(lambda values: call(routines.product, values))
overload(any)(functools.partial(has_one_that_is, True))
overload(all)(lambda values: op.logical_not(has_one_that_is(False, values)))
overload(next)(
    lambda values, default=UNBOUND: or_default(
        call(routines.first_item, values), default, StopIteration, "there is no next item"
    )
)
overload(super)(super)
LIST_METHODS.update(
    append=append,
    copy=listed,
    count=lambda items, wanted: call(np.count_nonzero, call(np.equal, items, wanted)),
    index=lambda items, wanted: call(routines.index_of, true_cells(call(np.equal, items, wanted))),
    sort=sort_in_place,
)
