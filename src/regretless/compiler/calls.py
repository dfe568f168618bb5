"""What a call means while compiling: a library's function has an overload, and any other is inlined."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import operator
import random
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar

import numpy as np

from regretless.compiler.arrays import Array
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import is_number, origin_of, with_origin
from regretless.compiler.errors import GLOBAL_RANDOMNESS, MistakeError, UnsupportedError
from regretless.compiler.fingerprint import is_library
from regretless.compiler.ir import NARROW, NUMPY, PYTHON, Value, code
from regretless.compiler.variables import Conflict, Maybe
from regretless.primitives.barred import BARRED_USED, BarredActionError

F = TypeVar("F", bound=Callable[..., Any])

OVERLOADS: dict[Any, Callable[..., Any]] = {}
"""By the function that is called."""
INLINERS: dict[type, Callable[..., Any]] = {}
"""By the type of what is called."""
ELEMENTWISE: set[Any] = set()
"""The operators, and the functions that work on one number at a time."""
ON_CELLS: dict[Any, Callable[..., Any]] = {}
"""What each operator means between the cells of arrays."""
BY_NAME: dict[str, Callable[..., Any]] = {}
"""The overloads of SciPy's functions, which are too slow to import unless the user has."""

INSTEAD = {
    "print": "to watch a run, use rl.trace(problem, rule), which plays it as plain Python",
    **dict.fromkeys(["partition", "argpartition", "nlargest", "nsmallest"], "use np.sort or np.argsort"),
    **dict.fromkeys(["tensordot", "inner", "kron"], "use @, np.outer or np.einsum"),
    **dict.fromkeys(["pinv", "lstsq"], "use np.linalg.solve or np.linalg.inv"),
    **dict.fromkeys(["map", "filter", "vectorize", "apply_along_axis"], "use a comprehension"),
    **dict.fromkeys(["brentq", "bisect", "newton", "minimize_scalar"], "write the bisection as a loop"),
    **dict.fromkeys(["pop", "remove", "insert", "extend"], "use np.delete, np.append or a comprehension"),
    **{f"nan{each}": f"use np.{each}(x[~np.isnan(x)])" for each in ("max", "min", "sum", "mean")},
    **dict.fromkeys(
        ["cdf", "sf", "pdf", "pmf", "ppf", "isf", "rvs"],
        "of SciPy's distributions, only norm's cdf, sf, pdf and ppf do, and draws come from rng",
    ),
    "unique": "use np.bincount, or np.sort",
    "dict": "keep what the rule learns in tables, declared in tables()",
    "set": "keep a flag for each arm in a table, declared in tables()",
}


def overload(*functions: Any) -> Callable[[F], F]:
    """Say what some functions do with numbers and arrays that are being compiled."""

    def register(meaning: F) -> F:
        OVERLOADS.update(dict.fromkeys(functions, meaning))
        return meaning

    return register


class Method(functools.partial[Any]):
    """An overload that is bound to an array or a number."""

    @classmethod
    def named(cls, name: str, meaning: Callable[..., Any], owner: Any) -> Method:
        """Bind a method that a user has named."""
        method = cls(meaning, owner)
        vars(method)["__name__"] = name
        return method


class ActionCount(int):
    """The length of a row of actions, not all of which may be on offer."""


def overload_of(callee: Any) -> Callable[..., Any] | None:
    """Return a function's overload, if it has one."""
    if type(callee) is Method:
        return callee
    if type(callee).__hash__ is None:
        return None
    return OVERLOADS.get(callee)


def adopt_imported() -> None:
    """Register the overloads of those of SciPy's modules that have been imported."""
    for name in list(BY_NAME):
        module, _, path = name.partition(":")
        if module in sys.modules:
            OVERLOADS[operator.attrgetter(path)(sys.modules[module])] = BY_NAME.pop(name)


def call(callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Compile a call, and return its result."""
    if type(callee) is MethodType and not is_library(callee):
        callee, arguments = callee.__func__, (callee.__self__, *arguments)
    if meaning := overload_of(callee):
        try:
            arguments = tuple(map(present, arguments))
            result = meaning(*arguments, **{name: present(each) for name, each in keywords.items()})
            return with_origin(result, result_origin(callee, arguments, result)) if code.checked else result
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            raise UnsupportedError(
                f"{name_of(callee)} does not take these arguments in compiled code"
            ) from None
    if isinstance(
        getattr(callee, "__self__", None), random.Random | np.random.RandomState | np.random.Generator
    ):
        raise MistakeError(GLOBAL_RANDOMNESS)
    if type(callee) is functools.partial:
        return call(callee.func, *map(imported, callee.args), *arguments, **callee.keywords | keywords)
    if type(callee) in INLINERS and not (type(callee) is FunctionType and is_library(callee)):
        return INLINERS[type(callee)](callee, *arguments, **keywords)
    if isinstance(callee, type) and not is_library(callee):
        return constructed(callee, arguments, keywords)
    if hasattr(callee, "__wrapped__") and not is_library(callee):  # under numba.njit or functools.cache
        return call(callee.__wrapped__, *arguments, **keywords)
    if type(method := getattr(type(callee), "__call__", None)) is FunctionType and not is_library(method):  # noqa: B004
        return call(method, callee, *arguments, **keywords)
    name = name_of(callee)
    known = [name_of(each) for each in OVERLOADS if is_library(each) or isinstance(each, np.ufunc)]
    raise UnsupportedError(f"{name} is not among the functions that compile; {nearest(name, known)}")


def nearest(name: str, known: list[str]) -> str:
    """Say what to write instead of a function."""
    if close := name not in INSTEAD and difflib.get_close_matches(name, set(known) - {name}, cutoff=0.7):
        return f"the nearest that do: {', '.join(close)}"
    return INSTEAD.get(
        name, "write it with loops and the functions that the manual's page on own rules lists"
    )


def result_origin(callee: Any, arguments: tuple[Any, ...], result: Any) -> str:
    """Tell whose number a function returns in plain Python."""
    if type(result) is not Value:
        return ""
    module = getattr(callee, "__module__", None) or "numpy"
    if module == "math" or callee in (int, float, bool, len, operator.contains, any, all):
        return PYTHON
    if type(callee) is Method or module.startswith(("numpy", "scipy")):
        name = name_of(callee)
        return PYTHON if name in ("item", "index", "count") else NUMPY if name != "this method" else ""
    if not all(map(is_number, arguments)):
        return NUMPY if callee is operator.matmul else result.origin
    origins = set(map(origin_of, arguments))
    if module == "_operator" and not origins.isdisjoint((NUMPY, NARROW)):
        return NUMPY
    if module in ("_operator", "builtins"):
        return origins.pop() if len(origins) == 1 else ""
    return result.origin


def kind_of(value: Any) -> str:
    """Say what a value is."""
    if isinstance(value, Array):
        return "list" if value.is_list else "NumPy array"
    return (
        "number" if is_number(value) else "list" if isinstance(value, list) else type(value).__name__.lower()
    )


def name_of(callee: Any) -> str:
    """Name a function as its user would."""
    return getattr(callee, "__name__", "this method" if type(callee) is Method else type(callee).__name__)


def constructed(cls: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Make a record."""
    if issubclass(cls, tuple):
        return cls(*arguments, **keywords)
    if (
        not dataclasses.is_dataclass(cls)
        or hasattr(cls, "__post_init__")
        or not cls.__dataclass_params__.frozen  # type: ignore[union-attr]
    ):
        raise UnsupportedError("only a named tuple, or a frozen dataclass with no __post_init__, can be made")
    return cls(*arguments, **keywords)  # type: ignore[operator]


def imported(value: Any) -> Any:
    """Take in an ordinary Python value, such as a global."""
    if isinstance(value, np.ndarray):
        if id(value) not in code.globals:
            raise UnsupportedError(
                "this array cannot be read; make it a global or a setting, of plain numbers"
            )
        return code.globals[id(value)]
    return value.item() if isinstance(value, np.generic) and type(value) is not np.float32 else value


def usable(value: Any) -> Any:
    """Refuse a value that the paths which led here could not agree on."""
    if type(value) is Conflict:
        raise UnsupportedError(value.reason)
    return value


def present(value: Any) -> Any:
    """Return a value that may be None or a barred action's, and raise in the runs where it is."""
    if type(value) is not Maybe:
        return int(value) if type(value) is ActionCount else value
    if value.absent is None:
        fail_if(
            value.is_absent, TypeError, "None is used as a value; look for a path that ends without `return`"
        )
    else:
        fail_if(value.is_absent, BarredActionError, BARRED_USED)
    return value.value
