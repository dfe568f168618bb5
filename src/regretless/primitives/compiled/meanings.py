"""Teaches Numba what a Python function or operator means for given argument types.

A meaning emits its instructions in place. Numba's own `overload` would compile a function for every
operator and pair of types, which takes several times as long.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global

Type: TypeAlias = Any
"""A Numba type."""
Value: TypeAlias = Any
"""An LLVM value."""

INT32, INT64 = ir.IntType(32), ir.IntType(64)


class UnsupportedError(Exception):
    """Code that cannot be compiled. Numba buries its own errors in lists of candidates, but not this."""


@dataclass(frozen=True)
class Code:
    """The place where instructions are being emitted."""

    context: Any
    builder: Any

    def cast(self, value: Value, source: Type, target: Type) -> Value:
        """Convert a value between Numba types."""
        return self.context.cast(self.builder, value, source, target)

    def llvm_type(self, type_: Type) -> Any:
        """Return the LLVM type that represents a Numba type."""
        return self.context.get_value_type(type_)

    def pack(self, type_: Type, members: Sequence[Value]) -> Value:
        """Build a structure or a tuple."""
        whole = ir.Constant(self.llvm_type(type_), ir.Undefined)
        for position, member in enumerate(members):
            whole = self.builder.insert_value(whole, member, position)
        return whole

    def unpack(self, whole: Value) -> list[Value]:
        """Take a structure or a tuple apart."""
        return [self.builder.extract_value(whole, position) for position in range(len(whole.type.elements))]

    def vector(self, elements: Sequence[Value]) -> Value:
        """Build a vector."""
        whole = ir.Constant(ir.VectorType(elements[0].type, len(elements)), ir.Undefined)
        for lane, element in enumerate(elements):
            whole = self.builder.insert_element(whole, element, INT32(lane))
        return whole

    def elements(self, vector: Value) -> list[Value]:
        """Take a vector apart."""
        return [self.builder.extract_element(vector, INT32(lane)) for lane in range(vector.type.count)]

    def shuffle(self, first: Value, second: Value, picks: Sequence[int]) -> Value:
        """Build a vector from the elements of two, numbered through both."""
        mask = ir.Constant(ir.VectorType(INT32, len(picks)), [INT32(pick) for pick in picks])
        return self.builder.shuffle_vector(first, second, mask)

    def broadcast(self, scalar: Value, width: int) -> Value:
        """Repeat a scalar in every lane."""
        seed = self.vector([scalar])
        return self.shuffle(seed, seed, [0] * width)

    def intrinsic(self, name: str, result: Any, *arguments: Value) -> Value:
        """Call an LLVM intrinsic that is overloaded on its first argument's type."""
        first = arguments[0].type
        vector = isinstance(first, ir.VectorType)
        suffix = f"v{first.count}{first.element.intrinsic_name}" if vector else first.intrinsic_name
        prototype = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, prototype, f"llvm.{name}.{suffix}")
        return self.builder.call(function, arguments)


@dataclass(frozen=True)
class Meaning:
    """A result type, the types that the arguments are cast to, and `emit(code, *arguments)`."""

    result: Type
    arguments: Sequence[Type]
    emit: Callable[..., Value]
    parameters: Any = None
    """A Python signature, if the call may use keywords or defaults."""


Resolver: TypeAlias = Callable[..., Meaning | None]


def template_for(callee: Any, resolve: Resolver) -> type:
    """Make the Numba template that types and lowers calls through a resolver."""
    resolved: dict[tuple[Type, ...], Meaning] = {}

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = callee
        prefer_literal = True
        this = None  # Numba sets it in the template of a bound method

        def generic(self, arguments: tuple[Type, ...], keywords: dict[str, Type]) -> Any:
            receiver = () if self.this is None else (self.this,)
            meaning = resolve(*receiver, *arguments, **dict(keywords))
            if meaning is None:
                return None
            resolved[tuple(meaning.arguments)] = meaning
            call = signature(meaning.result, *meaning.arguments).replace(pysig=meaning.parameters)
            return call.as_method() if receiver else call

        def get_impl_key(self, call: Any) -> Any:
            return resolve

    @lower_builtin(resolve, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, call: Any, values: Sequence[Value]) -> Value:
        result = resolved[tuple(call.args)].emit(Code(context, builder), *values)
        return context.get_dummy_value() if result is None else result

    return Template


DEFINED: set[Any] = set()
"""The Python objects that have a meaning."""


def means(*callees: Any) -> Callable[[Resolver], Resolver]:
    """Register a resolver, which maps argument types to a meaning, or to None if they are not its own."""

    def register(resolve: Resolver) -> Resolver:
        for callee in callees:
            DEFINED.add(callee)
            infer_global(callee, types.Function(template_for(callee, accepting_any_count(resolve))))
        return resolve

    return register


def accepting_any_count(resolve: Resolver) -> Resolver:
    """Decline calls with other numbers of arguments, which shared callees such as `max` also get."""
    code = resolve.__code__
    variadic = bool(code.co_flags & inspect.CO_VARARGS)

    def checked(*arguments: Type, **keywords: Type) -> Meaning | None:
        fits = len(arguments) >= code.co_argcount if variadic else len(arguments) == code.co_argcount
        return resolve(*arguments) if fits and not keywords else None

    return checked
