"""A digest of all the code and constants that a function can reach, so that no stale code ever runs.

It reads live objects, not files: a notebook cell that was run again, a patched method and a changed
global all change it. The arrays that the code reads are data, and are listed instead.
"""

from __future__ import annotations

import copy
import dis
import functools
import hashlib
import operator
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from regretless.compiler.arguments import Packer

# Their functions have an overload or are refused, so a name identifies the code.
PACKAGES = ("numpy", "scipy", "numba", "pandas", "sklearn", "matplotlib", "torch", "jax", "_pytest")
LIBRARIES = frozenset({*PACKAGES, *sys.stdlib_module_names})
BINARY = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor"
OTHER = "getitem setitem len call bool neg pos invert lt le gt ge eq ne"
SPECIAL_METHODS = frozenset(
    f"__{name}__" for name in [*OTHER.split(), *BINARY.split(), *(f"r{each}" for each in BINARY.split())]
)
"""The compiler calls these without their being named."""
CONSTANTS = (bool, int, float, complex, str, bytes, type(None), np.generic, range, slice)
FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__")
THIS_PROCESS = uuid.uuid4().hex
MISSING = object()
HEAP_TYPE = 1 << 9
"""The flag that a class has unless it is written in C."""

MOST_WALKS = 1024

_walks: dict[tuple[int, ...], Walk] = {}


def walk_for(function: Any, argument: Any) -> Walk:
    """Digest a call."""
    packer = Packer()
    packer.pack(argument)
    return walk_of(function, *packer.objects)


def walk_of(*roots: Any) -> Walk:
    """Digest a function, with the classes and other objects of its argument."""
    key = tuple(map(id, roots))
    walk = _walks.get(key)
    if walk is None or not walk.still_holds():
        if len(_walks) > MOST_WALKS:
            _walks.clear()
        walk = _walks[key] = Walk(roots)
    return walk


def is_library(value: Any) -> bool:
    """Tell whether a function, class or module belongs to Python or to a well-known library."""
    if isinstance(value, type) and not value.__flags__ & HEAP_TYPE:
        return True
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if not isinstance(name, str) or name.partition(".")[0] not in LIBRARIES:
        return False
    # A class made under exec, or by type(), claims a module such as builtins that does not hold it.
    if isinstance(value, type) and getattr(sys.modules.get(name), value.__name__, None) is not value:
        return False
    # A user's own module may be named like one in the standard library.
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is None or file.startswith((sys.base_prefix, sys.prefix)) or name.startswith(PACKAGES)


def outside_values(function: FunctionType, read: Callable[..., Any] = operator.call) -> Iterator[Any]:
    """Yield the globals, module attributes and enclosed variables that a function names.

    Each is looked up through `read`.
    """
    _, names, globals_ = read_code(function.__code__)
    found = [read(dict.get, function.__globals__, name, MISSING) for name in globals_]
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
def read_code(code: CodeType) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """Return a digest of some code, blind to where it stands; its names; and the globals among them."""
    names, globals_ = list(code.co_names), loaded_globals(code)
    parts: list[Any] = [
        code.co_code,
        code.co_names,
        code.co_varnames,
        code.co_argcount,
        code.co_exceptiontable,
    ]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            digest, inner_names, inner_globals = read_code(constant)
            parts.append(digest)
            names += inner_names
            globals_ += inner_globals
        else:
            parts.append(constant)
    return hash_of(parts), tuple(names), tuple(globals_)


def loaded_globals(code: CodeType) -> list[str]:
    """Return the names that some code may load as globals. `dis` would take ten times as long."""
    operations, arguments = code.co_code[::2], code.co_code[1::2]
    if dis.EXTENDED_ARG in operations or dis.opmap["LOAD_NAME"] in operations:
        return list(code.co_names)
    load = dis.opmap["LOAD_GLOBAL"]
    places = {argument >> 1 for each, argument in zip(operations, arguments, strict=True) if each == load}
    return [code.co_names[place] for place in sorted(places)]


def hash_of(parts: list[Any]) -> str:
    """Digest some plain values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def holds_the_same(container: Any, earlier: Any) -> bool:
    """Tell whether a list, a set or a dict holds the very objects that its copy does."""
    now, then = ([*each, *each.values()] if isinstance(each, dict) else each for each in (container, earlier))
    return len(now) == len(then) and all(map(operator.is_, now, then))


def slots_of(cls: type) -> list[str]:
    """Name the slots of a class's instances, inherited ones too."""
    members = (each for base in cls.__mro__ if base.__flags__ & HEAP_TYPE for each in vars(base).items())
    return [name for name, member in members if type(member) is MemberDescriptorType]


def is_generated(method: Any) -> bool:
    """Tell whether a method is the `__eq__` that `dataclass` writes, which follows from the fields."""
    return (
        type(method) is FunctionType
        and (method.__name__, method.__code__.co_filename) == ("__eq__", "<string>")
        and "__create_fn__" in method.__code__.co_qualname
    )


class Instance:
    """Stands for an object that may not be hashable, and shares its attributes."""

    def __init__(self, value: Any) -> None:
        self.__dict__ = vars(value)


class Walk:
    """Describes everything that some functions and classes reach, and remembers where it looked."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.roots = roots
        self.parts: list[str] = []
        self.arrays: list[Any] = []
        self.users_functions: list[FunctionType] = []
        self.has_users_code = False
        self.users_classes: list[type] = []
        self.names = {"at", *SPECIAL_METHODS}
        self.members: dict[Any, list[str]] = {}
        """The attributes of each class, and of each `Instance`."""
        self.order: dict[Any, int] = {}
        self.seen: dict[tuple[int, str], tuple[Any, ...]] = {}
        self.visited: dict[int, tuple[int, Any]] = {}
        self.containers: list[tuple[Any, Any]] = []
        self.saw_mutable = False
        for root in roots:
            self.visit(root)
        self.visit_attributes()
        self.digest = hash_of(self.parts)
        self.lines = hash_of([list(each.__code__.co_lines()) for each in self.users_functions])
        """Where the user's code stands in its files, which messages quote."""
        self.looks: list[tuple[Any, ...]] = [
            (getter, *zip(*(place for place in self.seen.values() if place[0] is getter), strict=True))
            for getter in {place[0] for place in self.seen.values()}
        ]
        """For each way of looking: the owners, names and defaults that it was given, and what it found."""

    def still_holds(self) -> bool:
        """Tell whether every place holds the very object that it did. That is far quicker than a walk."""
        return (
            not self.saw_mutable
            and all(holds_the_same(*pair) for pair in self.containers)
            and all(
                all(map(operator.is_, map(getter, owners, names, defaults), values))
                for getter, _, owners, names, defaults, values in self.looks
            )
            and all(map(operator.eq, map(list, map(vars, self.members)), self.members.values()))
        )

    def read(self, getter: Callable[..., Any], owner: Any, name: str, default: Any = None) -> Any:
        """Look a value up, and remember the place."""
        if (place := (id(owner), name)) not in self.seen:
            self.seen[place] = getter, owner, name, default, getter(owner, name, default)
        return self.seen[place][-1]

    def visit(self, value: Any) -> None:
        """Describe a value and whatever it refers to."""
        if isinstance(value, FunctionType | type):
            self._visit_definition(value)
        elif isinstance(value, CONSTANTS):
            self.parts.append(repr(value))
        elif isinstance(value, tuple):
            self.parts.append(str(len(value)))
            if type(value) is not tuple:
                self.visit(type(value))
            for item in value:
                self.visit(item)
        elif isinstance(value, property | functools.cached_property):
            self.visit(value.fget if isinstance(value, property) else value.func)
        elif isinstance(value, MethodType) and not is_library(value):
            self.visit((value.__func__, value.__self__))
        elif isinstance(value, functools.partial):
            self.visit((value.func, value.args, value.keywords))
        elif isinstance(value, classmethod):
            self.visit(value.__func__)
        elif hasattr(value, "__wrapped__") and not is_library(value):  # static, or under numba.njit
            self.visit(self.read(getattr, value, "__wrapped__"))
        elif isinstance(value, BuiltinFunctionType):
            self.parts.append(f"{value.__module__}.{value.__qualname__}")
        elif isinstance(value, ModuleType | np.ufunc) or (is_library(value) and hasattr(value, "__name__")):
            self.parts.append(f"{getattr(value, '__module__', '')}.{value.__name__}")
        elif id(value) in self.visited:
            self.parts.append(f"@{self.visited[id(value)][0]}")
        else:
            self.visited[id(value)] = len(self.visited), value
            self._visit_mutable(value)

    def _visit_mutable(self, value: Any) -> None:
        self.visit(type(value))
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
        elif isinstance(value, list | set | frozenset | dict):
            self.containers.append((value, copy.copy(value)))
            self.visit(tuple(value.items() if isinstance(value, dict) else value))
        elif (slots := slots_of(type(value))) or type(getattr(value, "__dict__", None)) is dict:
            self.visit(tuple(self.read(getattr, value, name) for name in slots))
            if hasattr(value, "__dict__"):
                self.note_attributes(value)
        elif not hasattr(value, "__get__"):  # as the fields of a named tuple have
            # Nothing is known of this object, so its code must never be taken for another's.
            self.saw_mutable = True
            self.parts.append(f"{THIS_PROCESS} {id(value)} {value!r}")

    def note_attributes(self, value: Any) -> None:
        """Have an object's own attributes visited, if any code names them."""
        instance = Instance(value)
        self.members[instance], self.order[instance] = list(vars(value)), len(self.order)

    def visit_attributes(self) -> None:
        """Visit each class attribute that any visited code names, until no new ones turn up."""
        done: set[tuple[type, str]] = set()
        while due := [
            (cls, name)
            for cls, members in self.members.items()
            for name in sorted(self.names.intersection(members))
            if (cls, name) not in done and not is_generated(vars(cls).get(name))
        ]:
            done.update(due)
            for cls, name in due:
                self.parts.append(f"{self.order[cls]}.{name}")
                self.visit(self.read(type(vars(cls)).get, vars(cls), name))

    def _visit_definition(self, value: FunctionType | type) -> None:
        if value in self.order:
            self.parts.append(f"#{self.order[value]}")
            return
        self.order[value] = len(self.order)
        self.parts.append(f"{value.__module__}.{value.__qualname__}")
        if is_library(value):
            return
        # A named tuple's constructor is generated, in a module that is named after it.
        is_users = (
            not value.__module__.startswith(("regretless.", "namedtuple_")) if value.__module__ else True
        )
        self.has_users_code |= is_users
        if isinstance(value, type):
            self.users_classes += [value] * is_users
            self.members[value] = list(vars(value))
            self.parts.append(" ".join(getattr(value, "__dataclass_fields__", getattr(value, "_fields", ()))))
            self.visit(self.read(getattr, value, "__bases__"))
        else:
            code, defaults, keywords = (self.read(getattr, value, name) for name in FUNCTION_PARTS)
            digest, names, _ = read_code(code)
            self.parts.append(digest)
            self.names.update(names)
            if is_users:
                self.users_functions.append(value)
                self.note_attributes(value)
            named = [(name, self.read(dict.get, keywords, name)) for name in keywords or ()]
            self.visit((defaults, *named, *outside_values(value, self.read)))
