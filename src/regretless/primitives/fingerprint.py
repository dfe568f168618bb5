"""A digest of all the code and constants that a function can reach, so that no stale code ever runs.

It reads live objects, not files: a notebook cell that was run again, a patched method and a changed
global all change it.
"""

from __future__ import annotations

import functools
import hashlib
import sys
import uuid
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

# Their versions are part of the cache key, so a name identifies the code.
LIBRARIES = frozenset({"numpy", "numba", *sys.stdlib_module_names})
# Primitives call these without naming them.
IMPLICIT_METHODS = ("at", "__getitem__", "__setitem__", "__len__")
CONSTANTS = (bool, int, float, complex, str, bytes, type(None), np.generic, range, slice)
THIS_PROCESS = uuid.uuid4().hex


def fingerprint(function: FunctionType, classes: Iterable[type]) -> str:
    """Digest a function, with the methods that it could call on instances of these classes."""
    walk = Walk()
    for root in (function, *classes):
        walk.visit(root)
    walk.visit_attributes()
    return hashlib.sha256("\0".join(walk.parts).encode()).hexdigest()


def is_library(value: Any) -> bool:
    """Tell whether a function, class or module belongs to Python, NumPy or Numba."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if not isinstance(name, str) or name.partition(".")[0] not in LIBRARIES:
        return False
    # A class made under exec, or by type(), claims a module such as builtins that does not hold it.
    if isinstance(value, type) and getattr(sys.modules.get(name), value.__name__, None) is not value:
        return False
    # A user's own module may be named like one in the standard library.
    file = getattr(sys.modules.get(name), "__file__", None)
    return (
        file is None or file.startswith((sys.base_prefix, sys.prefix)) or name.startswith(("numpy", "numba"))
    )


def outside_values(function: FunctionType) -> Iterator[Any]:
    """Yield the globals, module attributes and enclosed variables that a function names."""
    names = read_code(function.__code__)[1]
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    found += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = set()
    for value in found:
        if not isinstance(value, ModuleType):
            yield value
        elif value not in modules:
            modules.add(value)
            yield value
            if not is_library(value):
                found += [getattr(value, name) for name in names if hasattr(value, name)]


@functools.lru_cache(maxsize=4096)
def read_code(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """Return a digest of a code object, blind to where it stands in its file, and the names it uses."""
    names = list(code.co_names)
    parts: list[Any] = [
        code.co_code,
        code.co_names,
        code.co_varnames,
        code.co_argcount,
        code.co_exceptiontable,
    ]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            digest, inner_names = read_code(constant)
            parts.append(digest)
            names += inner_names
        else:
            parts.append(constant)
    return hashlib.sha256(repr(parts).encode()).hexdigest(), tuple(names)


class Walk:
    """Collects a description of everything visited."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.names = set(IMPLICIT_METHODS)
        self.classes: list[type] = []
        self.order: dict[Any, int] = {}

    def visit(self, value: Any) -> None:
        """Describe a value and whatever it refers to."""
        if isinstance(value, FunctionType | type):
            self._visit_definition(value)
        elif isinstance(value, CONSTANTS):
            self.parts.append(repr(value))
        elif isinstance(value, tuple):
            self.parts.append(f"{len(value)} {getattr(value, '_fields', '')}")
            for item in value:
                self.visit(item)
        elif isinstance(value, np.ndarray):
            self.parts.append(f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}")
        elif isinstance(value, property):
            self.visit(value.fget)
        elif hasattr(value, "__wrapped__"):  # a static method, or a function under numba.njit
            self.parts.append(f"{type(value).__name__} {getattr(value, 'targetoptions', '')}")
            self.visit(value.__wrapped__)
        elif isinstance(value, ModuleType) or (is_library(value) and hasattr(value, "__name__")):
            self.parts.append(f"{getattr(value, '__module__', '')}.{value.__name__}")
        else:
            # Nothing is known of this object, so its code must never be taken for another's.
            self.parts.append(f"{THIS_PROCESS} {id(value)} {value!r}")

    def visit_attributes(self) -> None:
        """Visit each class attribute that any visited code names, until no new ones turn up."""
        done: set[tuple[type, str]] = set()
        while due := [
            (cls, name)
            for cls in self.classes
            for name in sorted(vars(cls).keys() & self.names)
            if (cls, name) not in done
        ]:
            done.update(due)
            for cls, name in due:
                self.parts.append(f"{self.order[cls]}.{name}")
                self.visit(vars(cls)[name])

    def _visit_definition(self, value: FunctionType | type) -> None:
        if value in self.order:
            self.parts.append(f"#{self.order[value]}")
            return
        self.order[value] = len(self.order)
        self.parts.append(f"{value.__module__}.{value.__qualname__}")
        if is_library(value):
            return
        if isinstance(value, type):
            self.classes.append(value)
            self.parts.append(" ".join(getattr(value, "__dataclass_fields__", getattr(value, "_fields", ()))))
            self.visit(value.__bases__)
        else:
            digest, names = read_code(value.__code__)
            self.parts.append(digest)
            self.names.update(names)
            self.visit((value.__defaults__, *(value.__kwdefaults__ or {}).items(), *outside_values(value)))
