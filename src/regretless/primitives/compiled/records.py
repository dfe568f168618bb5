"""Attributes, methods and the record primitives in compiled code."""

from __future__ import annotations

import functools
import inspect
import operator
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import typeof, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import register_model

from regretless.primitives import records
from regretless.primitives.compiled import tables
from regretless.primitives.compiled.meanings import (
    INT64,
    Code,
    Meaning,
    Type,
    UnsupportedError,
    Value,
    means,
    template_for,
)
from regretless.primitives.compiled.routines import call
from regretless.primitives.compiled.structures import TEXT, RecordType, TableType
from regretless.primitives.forms import text_code

NO_INDEX = types.Tuple(())


def holds_number(record: RecordType, name: str) -> bool:
    """Tell whether an attribute is one of a memory's tables of shape ()."""
    field = record.types[record.names.index(name)] if name in record.names else None
    return record.cls is records.Memory and isinstance(field, TableType) and field.form.dimensions == 0


def attribute(record: RecordType, name: str) -> Meaning:
    """Return the meaning of reading a field, a property or a class constant."""
    if name in record.names:
        position = record.names.index(name)
        field = record.types[position]
        if not holds_number(record, name):
            return Meaning(field, [record], lambda code, value: code.builder.extract_value(value, position))
        read = tables.read(field, NO_INDEX)
        return Meaning(
            read.result,
            [record],
            lambda code, value: read.emit(code, code.builder.extract_value(value, position), None),
        )
    if not hasattr(record.cls, name):
        raise UnsupportedError(f"{record} has no attribute {name!r}; it has {', '.join(record.names)}")
    found = getattr(record.cls, name)
    if isinstance(found, property):
        return call(found.fget, record)
    if isinstance(found, str):
        return Meaning(TEXT, [record], lambda code, _: INT64(text_code(found)))
    type_ = typeof(found)
    return Meaning(
        type_, [record], lambda code, _: code.context.get_constant_generic(code.builder, type_, found)
    )


@functools.cache
def method_template(method: FunctionType) -> type:
    """Return the template through which Numba calls a method."""
    return template_for(method, functools.partial(call, method))


@infer_getattr
class RecordAttributes(AttributeTemplate):  # type: ignore[misc]
    """Looks attributes up as Python does: in the instance, then in its class."""

    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Type:
        """Return an attribute's type."""
        method = None if name in record.names else inspect.getattr_static(record.cls, name, None)
        if isinstance(method, FunctionType):
            return Method(method_template(method), record)
        return attribute(record, name).result


class Method(types.BoundFunction):  # type: ignore[misc]
    """A method bound to a record."""

    def get_impl_key(self, call: Any) -> Any:
        """Find the lowering through the template, as Numba does for unbound functions."""
        return self.template(None).get_impl_key(call)

    def unify(self, context: Any, other: Type) -> Type:
        """Follow the record's type as inference widens it."""
        same = isinstance(other, Method) and other.typing_key == self.typing_key
        record = same and context.unify_pairs(self.this, other.this)
        return Method(method_template(self.typing_key), record) if record else None


register_model(Method)(lambda manager, method: manager.lookup(method.this))


@lower_getattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _get_attribute(context: Any, builder: Any, record: RecordType, value: Value, name: str) -> Value:
    return attribute(record, name).emit(Code(context, builder), value)


@lower_setattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _set_attribute(context: Any, builder: Any, call: Any, values: list[Value], name: str) -> None:
    record, number = call.args
    if not holds_number(record, name):
        raise UnsupportedError(records.NOT_A_NUMBER.format(name=name))
    position = record.names.index(name)
    write = tables.write(record.types[position], NO_INDEX, number)
    code = Code(context, builder)
    write.emit(
        code,
        builder.extract_value(values[0], position),
        None,
        code.cast(values[1], number, write.arguments[2]),
    )


def define_special_method(function: Any, name: str) -> None:
    """Send an operator on a record to its class's method."""

    @means(function)
    def resolve(record: Type, *others: Type) -> Meaning | None:
        if isinstance(record, RecordType) and hasattr(record.cls, name):
            return call(getattr(record.cls, name), record, *others)
        return None


define_special_method(operator.getitem, "__getitem__")
define_special_method(operator.setitem, "__setitem__")
define_special_method(len, "__len__")


def define_text_comparison(comparison: Any, symbol: str) -> None:
    """Compare a string setting with a string in the source."""

    @means(comparison)
    def resolve(text: Type, literal: Type) -> Meaning | None:
        if text != TEXT or not isinstance(literal, types.StringLiteral):
            return None
        expected = INT64(text_code(literal.literal_value))
        return Meaning(
            types.boolean, (text, literal), lambda code, a, _: code.builder.icmp_signed(symbol, a, expected)
        )


define_text_comparison(operator.eq, "==")
define_text_comparison(operator.ne, "!=")


@means(records.at_time)
def _at_time(record: RecordType, time: Type) -> Meaning:
    time = types.unliteral(time)
    calls = [
        call(field.cls.at, field, time) if hasattr(getattr(field, "cls", None), "at") else None
        for field in record.types
    ]
    fields = tuple(at.result if at else field for at, field in zip(calls, record.types, strict=True))
    result = RecordType(record.cls, record.names, fields)

    def emit(code: Code, value: Value, now: Value) -> Value:
        pairs = zip(calls, code.unpack(value), strict=True)
        return code.pack(result, [at.emit(code, field, now) if at else field for at, field in pairs])

    return Meaning(result, (record, time), emit)


@means(records.for_each)
def _for_each(items: Type, function: Type, *arguments: Type) -> Meaning:
    arguments = tuple(map(types.unliteral, arguments))
    calls = [call(function.typing_key, item, *arguments) for item in items]

    def emit(code: Code, whole: Value, _: Value, *values: Value) -> None:
        for position, each in enumerate(calls):
            each.emit(code, code.builder.extract_value(whole, position), *values)

    return Meaning(types.none, (items, function, *arguments), emit)


@means(records.call_python)
def _call_python(address: Type) -> Meaning:
    def emit(code: Code, value: Value) -> None:
        code.builder.call(code.builder.inttoptr(value, ir.FunctionType(ir.VoidType(), []).as_pointer()), [])

    return Meaning(types.none, [types.int64], emit)
