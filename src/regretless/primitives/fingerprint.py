"""A digest of all the code and constants that a function can reach, so that no stale code ever runs.

It reads live objects, not files: a notebook cell that was run again, a patched method and a changed
global all change it.
"""

from __future__ import annotations

import functools
import hashlib
import operator
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

# Their versions are part of the cache key, so a name identifies the code.
LIBRARIES = frozenset({"numpy", "numba", *sys.stdlib_module_names})
# Primitives call these without naming them.
IMPLICIT_METHODS = ("at", "__getitem__", "__setitem__", "__len__")
CONSTANTS = (bool, int, float, complex, str, bytes, type(None), np.generic, range, slice)
FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__")
THIS_PROCESS = uuid.uuid4().hex
MISSING = object()

_walks: dict[tuple[Any, ...], Walk] = {}


def fingerprint(function: FunctionType, classes: Iterable[type]) -> str:
    """Digest a function, with the methods that it could call on instances of these classes."""
    roots = (function, *classes)
    walk = _walks.get(roots)
    if walk is None or not walk.still_holds():
        walk = _walks[roots] = Walk(roots)
    return walk.digest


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


def outside_values(function: FunctionType, read: Callable[..., Any] = operator.call) -> Iterator[Any]:
    """Yield the globals, module attributes and enclosed variables that a function names.

    Each is looked up through `read`.
    """
    names = read_code(function.__code__)[1]
    found = [read(dict.get, function.__globals__, name, MISSING) for name in names]
    found += [read(getattr, cell, "cell_contents", MISSING) for cell in function.__closure__ or ()]
    modules = set()
    for value in found:
        if not isinstance(value, ModuleType):
            if value is not MISSING:
                yield value
        elif value not in modules:
            modules.add(value)
            yield value
            if not is_library(value):
                found += [read(getattr, value, name, MISSING) for name in names]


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
    """Describes everything that some functions and classes reach, and remembers where it looked."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.parts: list[str] = []
        self.names = set(IMPLICIT_METHODS)
        self.members: dict[type, list[str]] = {}
        self.order: dict[Any, int] = {}
        self.seen: dict[tuple[int, str], tuple[Callable[[], Any], Any]] = {}
        self.saw_mutable = False
        for root in roots:
            self.visit(root)
        self.visit_attributes()
        self.digest = hashlib.sha256("\0".join(self.parts).encode()).hexdigest()
        self.looks, self.values = zip(*self.seen.values(), strict=True)

    def still_holds(self) -> bool:
        """Tell whether every place holds the very object that it did. That is far quicker than a walk."""
        return (
            not self.saw_mutable
            and all(map(operator.is_, map(operator.call, self.looks), self.values))
            and all(list(vars(cls)) == names for cls, names in self.members.items())
        )

    def read(self, getter: Callable[..., Any], owner: Any, name: str, default: Any = None) -> Any:
        """Look a value up, and remember the place."""
        if (place := (id(owner), name)) not in self.seen:
            look = functools.partial(getter, owner, name, default)
            self.seen[place] = look, look()
        return self.seen[place][1]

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
            self.saw_mutable = True
            self.parts.append(f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}")
        elif isinstance(value, property):
            self.visit(value.fget)
        elif isinstance(value, classmethod | MemberDescriptorType):  # neither has code that a kernel can run
            self.parts.append(str(type(value)))
        elif hasattr(value, "__wrapped__"):  # a static method, or a function under numba.njit
            self.parts.append(f"{type(value).__name__} {getattr(value, 'targetoptions', '')}")
            self.visit(self.read(getattr, value, "__wrapped__"))
        elif isinstance(value, ModuleType) or (is_library(value) and hasattr(value, "__name__")):
            self.parts.append(f"{getattr(value, '__module__', '')}.{value.__name__}")
        else:
            # Nothing is known of this object, so its code must never be taken for another's.
            self.saw_mutable = True
            self.parts.append(f"{THIS_PROCESS} {id(value)} {value!r}")

    def visit_attributes(self) -> None:
        """Visit each class attribute that any visited code names, until no new ones turn up."""
        done: set[tuple[type, str]] = set()
        while due := [
            (cls, name)
            for cls, members in self.members.items()
            for name in sorted(self.names.intersection(members))
            if (cls, name) not in done
        ]:
            done.update(due)
            for cls, name in due:
                self.parts.append(f"{self.order[cls]}.{name}")
                self.visit(self.read(MappingProxyType.get, vars(cls), name))

    def _visit_definition(self, value: FunctionType | type) -> None:
        if value in self.order:
            self.parts.append(f"#{self.order[value]}")
            return
        self.order[value] = len(self.order)
        self.parts.append(f"{value.__module__}.{value.__qualname__}")
        if is_library(value):
            return
        if isinstance(value, type):
            self.members[value] = list(vars(value))
            self.parts.append(" ".join(getattr(value, "__dataclass_fields__", getattr(value, "_fields", ()))))
            self.visit(self.read(getattr, value, "__bases__"))
        else:
            code, defaults, keywords = (self.read(getattr, value, name) for name in FUNCTION_PARTS)
            digest, names = read_code(code)
            self.parts.append(digest)
            self.names.update(names)
            self.saw_mutable |= bool(keywords)
            self.visit((defaults, *(keywords or {}).items(), *outside_values(value, self.read)))
