"""Compiles the plain Python functions that a kernel calls, once for each list of argument types.

Numba would optimise each function and generate machine code for it. Here a function stays as LLVM IR
until the whole kernel is linked, so that work is done once.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from numba import typeof, types
from numba.core import compiler, errors
from numba.core.codegen import CodeLibrary
from numba.core.registry import cpu_target

from regretless.primitives.compiled.meanings import (
    DEFINED,
    Code,
    Meaning,
    Type,
    UnsupportedError,
    Value,
    template_for,
)
from regretless.primitives.compiled.structures import RecordType, within
from regretless.primitives.fingerprint import fingerprint, is_library, outside_values


class Unlinked(CodeLibrary):  # type: ignore[misc]
    """A function's unoptimised IR, with the libraries of the functions that it calls."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.sources: list[Any] = []
        self.callees: list[Any] = []

    def add_ir_module(self, module: Any) -> None:
        """Keep a module that Numba has lowered."""
        self.sources.append(module)

    def add_linking_library(self, library: Any) -> None:
        """Note a callee."""
        self.callees.append(library)

    @functools.cached_property
    def modules(self) -> list[Any]:
        """Parse the IR, and let go of its many Python objects."""
        sources, self.sources = self.sources, []
        return [llvm.parse_assembly(str(source)) for source in sources]

    def finalize(self) -> None:
        """Leave optimisation to the kernel."""

    get_function = get_llvm_str = get_asm_str = None


def linked_modules(library: Any, seen: set[Any]) -> Iterator[Any]:
    """Yield the modules of a library and of all that it calls, callers first."""
    if library in seen:
        return
    seen.add(library)
    if not isinstance(library, Unlinked):
        yield library._get_module_for_linking()
        return
    yield from library.modules
    for callee in library.callees:
        yield from linked_modules(callee, seen)


COMPILED: dict[tuple[str, tuple[Type, ...]], Any] = {}


def compiled(function: FunctionType, arguments: tuple[Type, ...]) -> Any:
    """Return Numba's compile result for a function and argument types."""
    classes = [
        each.cls for argument in arguments for each in within(argument) if isinstance(each, RecordType)
    ]
    key = fingerprint(function, classes), arguments
    if key not in COMPILED:
        cpu_target.target_context.refresh()
        for value in outside_values(function):
            define(value)
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.forceinline = flags.boundscheck = True
        flags.error_model, flags.nrt = "numpy", False
        library = Unlinked(function.__qualname__)
        contexts = cpu_target.typing_context, cpu_target.target_context
        try:
            COMPILED[key] = compiler.compile_extra(
                *contexts, function, arguments, None, flags, {}, library=library
            )
        except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
            raise UnsupportedError(f"in {function.__qualname__}: {reason(error)}") from error
        except AttributeError as error:  # Numba's NumPy functions take any argument for an array
            raise UnsupportedError(
                f"in {function.__qualname__}: a table is not a NumPy array ({error}); "
                "loop over it, or use argmax(table, turn, rng)"
            ) from error
    return COMPILED[key]


def reason(error: Exception) -> str:
    """Cut a Numba error down to its cause and its line."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    cause = [line for line in lines if not line.startswith("Failed in")][:2]
    place = getattr(error, "loc", None)
    return " ".join(line for line in cause if not line.startswith(("File", "During"))) + (
        f" ({place.short()})" if place else ""
    )


def define(value: Any) -> None:
    """Make a plain function or a dataclass callable from compiled code."""
    if not isinstance(value, FunctionType | type) or value in DEFINED or is_library(value):
        return
    if isinstance(value, FunctionType):
        resolve = functools.partial(call, value)
    elif dataclasses.is_dataclass(value):
        resolve = functools.partial(construct, value)
    else:
        return
    DEFINED.add(value)
    cpu_target.typing_context.insert_global(value, types.Function(template_for(value, resolve)))


def call(function: Any, /, *arguments: Type, **keywords: Type) -> Meaning:
    """Return the meaning of calling a plain function."""
    parameters = inspect.signature(function, follow_wrapped=False)
    result = compiled(function, bound(function, parameters, arguments, keywords))

    def emit(code: Code, *values: Value) -> Value:
        code.context.add_linking_libs([result.library])
        return code.context.call_internal(code.builder, result.fndesc, result.signature, values)

    return Meaning(result.signature.return_type, result.signature.args, emit, parameters)


def construct(cls: type, /, *arguments: Type, **keywords: Type) -> Meaning:
    """Return the meaning of making an instance of a dataclass."""
    parameters = inspect.signature(cls)
    record = RecordType(cls, tuple(parameters.parameters), bound(cls, parameters, arguments, keywords))
    return Meaning(record, record.types, lambda code, *values: code.pack(record, values), parameters)


def bound(
    callee: Any, parameters: inspect.Signature, arguments: tuple[Type, ...], keywords: dict[str, Type]
) -> tuple[Type, ...]:
    """Return the type of each parameter in a call."""
    try:
        given = parameters.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise UnsupportedError(
            f"{callee.__qualname__}({', '.join(parameters.parameters)}): {error}"
        ) from None
    return tuple(
        types.unliteral(given[name]) if name in given else typeof(parameter.default)
        for name, parameter in parameters.parameters.items()
    )
