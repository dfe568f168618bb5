"""What a context may hold, and how one is checked."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from regretless.base import checks
from regretless.base.checks import LARGEST
from regretless.base.errors import InputError

MOST_FEATURES = 1000
"""A linear model keeps the square of this for each arm."""
MOST_CHARACTERS = 100_000

Value: TypeAlias = float | str | list[float] | list[str]
"""A number, a category, an embedding or some tags."""
Context: TypeAlias = dict[str, Value]
"""One decision's context, or one arm's features, checked, without the keys that are missing."""


def position_key(position: int) -> str:
    """Name an entry of a context that is an array."""
    return f"x{position}"


def checked_value(name: str, value: Any) -> float | str:
    """Check a single value that is not missing."""
    if isinstance(value, str):
        return str.__str__(value)  # str() would spell an Enum's member by its name
    if isinstance(value, bool | np.bool_):
        return float(value)
    if not (checks.is_number(value) or isinstance(value, Decimal)):
        raise InputError(
            f"{name} must be a number, a boolean, a string, a list or None, got {checks.shown(value)}"
        )
    try:
        return checks.real(name, value)
    except InputError as error:
        raise InputError(f"{error}; give None for a value that is missing") from None


def is_list(value: Any) -> bool:
    """Tell tags or an embedding from a single value."""
    return isinstance(value, list | tuple | set | frozenset) or getattr(value, "ndim", 0) > 0


def checked_list(name: str, values: Any) -> list[float] | list[str]:
    """Check an embedding, or some tags, whose order and repeats do not count."""
    require_few_values(len(values), name)
    if all(isinstance(each, str) for each in values):
        return sorted({str.__str__(each) for each in values})
    if isinstance(values, set | frozenset) or any(isinstance(each, str) for each in values):
        raise InputError(
            f"{name} must be a list of strings, which are tags, or else a list of numbers, "
            f"got {checks.shown(values)}; write tags with str()"
        )
    return checks.reals(name, values).tolist()  # type: ignore[no-any-return]


def checked_context(context: Any, name: str = "context") -> Context:
    """Check a dict, or an array, whose entries get the keys x0, x1 and so on.

    >>> checked_context({"age": 41, "likes": {"tea", "jazz"}, "taste": (0.5, 2), "town": None})
    {'age': 41.0, 'likes': ['jazz', 'tea'], 'taste': [0.5, 2.0]}
    """
    if isinstance(context, list | tuple | np.ndarray) and np.ndim(np.asarray(context, object)) == 1:
        context = {position_key(position): value for position, value in enumerate(context)}
    if not hasattr(context, "items"):
        raise InputError(f"{name} must be a dict or a list of numbers, got {checks.shown(context)}")
    found: Context = {}
    values = characters = 0
    for key, value in context.items():
        if type(key) is not str:
            if not isinstance(key, str):
                raise InputError(f"{name}'s keys must be strings, got {checks.shown(key)}; use str()")
            key = str.__str__(key)
        if type(value) in (float, int) and -LARGEST <= value <= LARGEST:
            found[key] = float(value)
        elif type(value) is not str and is_list(value):
            if listed := checked_list(f"{name}[{checks.shown(key)}]", value):
                found[key], values = listed, values + len(listed) - 1
                characters += sum(len(each) for each in listed if isinstance(each, str))
        elif value is not None:
            found[key] = single = value if type(value) is str else checked_value(f"{name}[{key!r}]", value)
            characters += len(single) if isinstance(single, str) else 0
        characters += len(key)
        if characters > MOST_CHARACTERS:
            raise InputError(
                f"{name} has more than {MOST_CHARACTERS:,} characters of text, the last of them under "
                f"{checks.shown(key)}; a string is a category, so give a document as an embedding"
            )
    require_few_values(values + len(found), name)
    return found


def require_few_values(count: int, name: str) -> None:
    """Refuse a context that could never have a feature for each of its values."""
    if count > MOST_FEATURES:
        raise InputError(f"{name} has {count:,} values, and the limit is {MOST_FEATURES:,}; use fewer")
