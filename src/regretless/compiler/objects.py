"""Attributes, subscripts, truth and iteration, of ordinary objects and of arrays."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any

from regretless.compiler.arithmetic import add, bitwise_and, compare, logical_not, multiply
from regretless.compiler.arrays import Array
from regretless.compiler.barred import is_barred
from regretless.compiler.calls import Method, call, imported, kind_of, nearest, present
from regretless.compiler.conversions import as_type, is_number
from regretless.compiler.errors import CertainError, MistakeError, UnsupportedError
from regretless.compiler.indexing import as_array, assign, position, sliced
from regretless.compiler.ir import BOOL, Value
from regretless.compiler.lists import new_list, require_room_for
from regretless.compiler.series import Series, as_read
from regretless.compiler.subscripts import get_item, set_item
from regretless.compiler.variables import Maybe
from regretless.primitives.records import Memory

LIST_METHODS: dict[str, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}
PROPERTIES: dict[str, Callable[..., Any]] = {}
"""Those of arrays and of NumPy's numbers."""
NEWER_NAMES = {"rand": "random", "randint": "integers", "randn": "normal", "done": "ended"}
"""For names that `np.random` and Gym taught."""


def attribute(owner: Any, name: str) -> Any:
    """Return `owner.name`."""
    if type(owner) is Memory:
        if (table := vars(owner).get(name)) is None:
            raise MistakeError(f"the memory has no table {name!r}; it has {', '.join(vars(owner))}")
        return table if not isinstance(table, Array) or table.shape else as_read(table, table.get(()))
    is_sequence = is_list(owner) or type(owner) is tuple
    if is_sequence or isinstance(owner, Array) or is_number(owner):
        methods, properties = (LIST_METHODS, {}) if is_sequence else (METHODS, PROPERTIES)
        if name in properties:
            return properties[name](owner)
        if name not in methods:
            raise UnsupportedError(
                f"{name!r} is not among a {kind_of(owner)}'s attributes that compile; "
                + nearest(name, [*methods, *properties])
            )
        return Method.named(name, methods[name], owner)
    if isinstance(owner, ModuleType | type):
        return imported(getattr(owner, name))
    if owner is None:
        raise CertainError(AttributeError, f"None has no attribute {name!r}")
    return looked_up(owner, name)


def looked_up(owner: Any, name: str) -> Any:
    """Return an attribute of an ordinary object, compiling it if it is a property."""
    instance, classes = owner, type(owner).__mro__
    if type(owner) is super:
        instance, classes = owner.__self__, owner.__self_class__.__mro__  # type: ignore[attr-defined]
        classes = classes[classes.index(owner.__thisclass__) + 1 :]  # type: ignore[attr-defined]
    elif name in getattr(owner, "__dict__", ()):
        return imported(vars(owner)[name])
    for cls in classes:
        if name in vars(cls):
            found = vars(cls)[name]
            if isinstance(found, property | functools.cached_property):
                return call(found.fget if isinstance(found, property) else found.func, instance)
            return (
                MethodType(found, instance) if type(found) is FunctionType else imported(getattr(owner, name))
            )
    known = [each for each in dir(instance) if not each.startswith("_")]
    close = [NEWER_NAMES[name]] if NEWER_NAMES.get(name) in known else difflib.get_close_matches(name, known)
    raise MistakeError(
        f"{type(instance).__name__} has no attribute {name!r}; it has {', '.join(close or known)}"
    )


def set_attribute(owner: Any, name: str, value: Any) -> None:
    """Carry out `owner.name = value`."""
    if type(owner) is not Memory:
        raise MistakeError(
            "a rule holds only settings; declare a table in tables(), and keep what it learns in memory"
        )
    if name not in vars(owner):
        raise MistakeError(f"the memory has no table {name!r}; declare it in tables()")
    if value is not vars(owner)[name]:
        assign(vars(owner)[name], present(value))


def is_known(subscript: Any) -> bool:
    """Tell whether a subscript is a constant."""
    parts = (subscript.start, subscript.stop, subscript.step) if type(subscript) is slice else (subscript,)
    return not any(isinstance(part, Value | Array) for part in parts)


def item(owner: Any, subscript: Any, *, checked: bool, knows_states: bool = True) -> Any:
    """Return `owner[subscript]`. To code that knows nothing of states, a table with features is weights."""
    if isinstance(owner, Array):
        if owner.is_by_state and knows_states:
            return as_read(owner, owner.get_by_state(subscript, checked=checked))  # type: ignore[attr-defined]
        if owner.is_list and not (is_number(subscript) or type(subscript) is slice):
            raise CertainError(
                TypeError, "a list takes one number as its index; make it an array with np.array"
            )
        found = as_read(owner, get_item(owner, subscript, checked=checked))
        return new_list(found) if owner.is_list and type(subscript) is slice else found
    if isinstance(owner, Series):
        if type(subscript) is not slice:
            return owner.item(position(subscript, owner.length, checked=checked))
        (start, step, _), length = sliced(subscript, owner.length, 0)
        return Series(length, lambda number: owner.item(add(multiply(number, step), start)))
    if type(method := getattr(type(owner), "__getitem__", None)) is FunctionType:
        return call(method, owner, subscript)
    if isinstance(owner, tuple | list | range) and not is_known(subscript):
        found = get_item(as_array(owner), subscript, checked=True)
        return new_list(found) if type(subscript) is slice else found
    if not (isinstance(owner, tuple | list | range | dict) and is_known(subscript)):
        raise UnsupportedError(f"a {kind_of(owner)} cannot take this index; use a table, an array or a tuple")
    try:
        found = imported(owner[subscript])
    except LookupError as error:
        raise CertainError(type(error), str(error)) from None
    return new_list(found) if type(subscript) is slice and isinstance(found, list) else found


def put_item(owner: Any, subscript: Any, value: Any, *, checked: bool, knows_states: bool = True) -> None:
    """Carry out `owner[subscript] = value`."""
    if is_list(owner):
        if not is_number(subscript):
            raise UnsupportedError("a list is assigned to one item at a time; make it an array with np.array")
        require_room_for(owner, value)
    if isinstance(owner, Array) and owner.is_by_state and knows_states:
        owner.set_by_state(subscript, value, checked=checked)  # type: ignore[attr-defined]
    elif isinstance(owner, Array):
        set_item(owner, subscript, value, checked=checked)
    elif type(method := getattr(type(owner), "__setitem__", None)) is FunctionType:
        call(method, owner, subscript, value)
    else:
        raise UnsupportedError(
            f"a {kind_of(owner)} cannot be changed; use a table, or an array from np.zeros(n)"
        )


def is_list(value: Any) -> bool:
    """Tell whether a value is a list in plain Python."""
    return isinstance(value, list) or (isinstance(value, Array) and value.is_list)


def truth(value: Any) -> Any:
    """Return `bool(value)`."""
    if is_number(value):
        return as_type(value, BOOL)
    if is_barred(value):
        return truth(present(value))
    if isinstance(value, Series):
        return compare("gt", value.length, 0)
    if isinstance(value, Maybe):
        return bitwise_and(logical_not(value.is_absent), truth(value.value))
    if isinstance(value, Array):
        if not value.is_list:
            raise UnsupportedError("an array is neither true nor false; use its .any() or .all()")
        return compare("gt", value.shape[0], 0)
    for name in ("__bool__", "__len__"):
        if type(method := getattr(type(value), name, None)) is FunctionType:
            return truth(call(method, value))
    return bool(value)
