"""Checks of single values. Each returns the value in its plain form, or says what to give instead."""

from __future__ import annotations

import itertools
import math
import numbers
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base.errors import InputError, suggestion
from regretless.base.limits import free_memory

Floats: TypeAlias = NDArray[np.float64]

LARGEST = 1e100
"""No setting or reward is larger, so that sums of squares cannot overflow."""


def shown(value: object) -> str:
    """Quote a value briefly."""
    return reprlib.repr(value.item() if isinstance(value, np.generic) else value)


def counted(count: int, noun: str) -> str:
    """Spell a count of things."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first(marked: NDArray[np.bool_]) -> int | None:
    """Return the place of the first true value, counting row by row, or None if there is none."""
    return int(marked.argmax()) if marked.any() else None


def require_one_order(**columns: Any) -> None:
    """Refuse to pair values by position, if their pandas indexes have the same labels in different orders."""
    indexes = [(name, each.index) for name, each in columns.items() if hasattr(each, "loc")]
    for (first, one), (second, other) in itertools.combinations(indexes, 2):
        if len(one) == len(other) and not one.equals(other) and other.isin(one).all():
            raise InputError(
                f"{second} has the index of {first} in another order; give {second}.loc[{first}.index] to "
                "match them by the index, or give one as an array to match them by position"
            )


def is_number(value: object) -> bool:
    """Tell whether a value is a real number of Python's or NumPy's, and not a boolean."""
    # The abstract class is slow to ask, and live agents check every call.
    return type(value) in (int, float) or (isinstance(value, numbers.Real) and not isinstance(value, bool))


def real(
    name: str, value: Any, low: float = -LARGEST, high: float = LARGEST, *, above: bool = False
) -> float:
    """Check a number from low to high; with `above`, low itself is refused."""
    value = value.item() if isinstance(value, np.generic) else value
    value = float(value) if isinstance(value, Decimal) and not value.is_snan() else value
    if is_number(value) and low <= value <= high and not (above and value == low):
        return float(value)
    if above:
        wanted = f"a number above {low:g}" + (f" and at most {high:g}" if high < LARGEST else "")
    elif high < LARGEST:
        wanted = f"a number from {low:g} to {high:g}"
    else:
        wanted = f"a number, {low:g} or more" if low > -LARGEST else "a finite number"
    hint = ""
    if is_number(value) and high == 1 and 2 <= value <= 100:
        hint = f"; for {value:g}%, write {value / 100:g}"
    elif is_number(value) and LARGEST < abs(value) < math.inf:
        hint = f"; keep it within ±{LARGEST:g}"
    raise InputError(f"{name} must be {wanted}, got {shown(value)}{hint}")


def whole(name: str, value: Any, low: int = 1, high: int = 2**53) -> int:
    """Check a whole number from low to high. A float such as 1e6 will do."""
    if is_number(value) and low <= value <= high and value % 1 == 0:
        return int(value)
    too_large = is_number(value) and value > high
    wanted = f" from {low:,} to {high:,}" if too_large or high < 1000 else f", {low:,} or more"
    raise InputError(f"{name} must be a whole number{wanted}, got {shown(value)}")


def flag(name: str, value: Any) -> bool:
    """Check a boolean."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise InputError(f"{name} must be true or false, got {shown(value)}")


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    """Check that a string is one of the options."""
    known = list(options)
    if isinstance(value, str) and value in known:
        return value
    raise InputError(f"{name} cannot be {shown(value)}; {suggestion(value, known)}")


def reals(
    name: str,
    values: Any,
    low: float = -LARGEST,
    high: float = LARGEST,
    *,
    dimensions: tuple[int, ...] = (1,),
) -> Floats:
    """Check a non-empty list, or table, of numbers from low to high."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must have rows of one length, got {shown(values)}") from None
    if array.ndim not in dimensions or array.size == 0:
        kind = "table" if min(dimensions) > 1 else "list"
        raise InputError(f"{name} must be a {kind} of at least one number, got {shown(values)}")
    if array.dtype.kind in "biuf":
        suspects = np.argwhere(~((array >= np.float64(low)) & (array <= np.float64(high))))[:1].tolist()
    else:
        array, suspects = np.asarray(values, object), list(np.ndindex(array.shape))
    for index in suspects:
        real(f"{name}[{', '.join(map(str, index))}]", array[tuple(index)], low, high)
    return array.astype(float)


def distinct_names(name: str, values: Any) -> tuple[str, ...]:
    """Check a list of distinct strings."""
    if isinstance(values, str | Set | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of strings, got {shown(values)}")
    found = tuple(values)
    for position, value in enumerate(found):
        if not isinstance(value, str):
            raise InputError(f"{name}[{position}] must be a string, got {shown(value)}; put it in quotes")
    if len(set(found)) < len(found):
        value, count = Counter(found).most_common(1)[0]
        raise InputError(f"{name} has {shown(value)} {count} times; make them distinct")
    return tuple(map(str, found))


def require_memory(cells: int, what: str, remedy: str) -> None:
    """Refuse, before they are allocated, more 8-byte cells than this process has room for."""
    needed = 8 * cells
    if needed > 2**26 and needed > (free := free_memory()):
        raise InputError(
            f"{what} need about {needed / 1e9:,.2f} GB, and {free / 1e9:,.2f} GB of memory is free; {remedy}"
        )
