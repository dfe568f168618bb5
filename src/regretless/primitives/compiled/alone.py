"""One run's view of values on lanes, and `alone`, which calls a function with it."""

from __future__ import annotations

from llvmlite import ir
from numba import types
from numba.core import cgutils

from regretless.primitives import records
from regretless.primitives.compiled.access import lane_view
from regretless.primitives.compiled.lanes import Lanes, element_of, widened, width_of
from regretless.primitives.compiled.meanings import (
    INT64,
    Code,
    Meaning,
    Type,
    Value,
    means,
)
from regretless.primitives.compiled.records import Method
from regretless.primitives.compiled.routines import call
from regretless.primitives.compiled.structures import RecordType, TableType, within


def one_lane_type(type_: Type) -> Type:
    """Return the type under which one run sees a value."""
    if isinstance(type_, Lanes):
        return widened(element_of(type_), 1)
    if isinstance(type_, TableType):
        return TableType(type_.form._replace(width=1), type_.stride)
    if isinstance(type_, RecordType):
        return RecordType(type_.cls, type_.names, tuple(map(one_lane_type, type_.types)))
    if isinstance(type_, types.BaseTuple):
        return types.Tuple(tuple(map(one_lane_type, type_.types)))
    if isinstance(type_, types.Optional):
        return types.Optional(one_lane_type(type_.type))
    return type_


def one_lane(code: Code, type_: Type, value: Value, lane: Value) -> Value:
    """Return one run's part of a value."""
    narrow = one_lane_type(type_)
    if narrow == type_:
        return value
    if isinstance(type_, Lanes):
        return code.cast(code.builder.extract_element(value, lane), type_.element, narrow)
    if isinstance(type_, TableType):
        return lane_view(code, type_, value, lane)
    if isinstance(type_, types.Optional):
        present, given = code.unpack(value)
        return code.pack(narrow, [one_lane(code, type_.type, present, lane), given])
    members = zip(type_.types, code.unpack(value), strict=True)
    return code.pack(narrow, [one_lane(code, field, member, lane) for field, member in members])


@means(records.alone)
def _alone(condition: Type, function: Type, *arguments: Type) -> Meaning:
    arguments = tuple(map(types.unliteral, arguments))
    is_method = isinstance(function, Method)
    given = (function.this, *arguments) if is_method else arguments
    width = max(width_of(condition), *map(widest, given))
    scalar = call(function.typing_key, *map(one_lane_type, given))

    def emit(code: Code, mask: Value, receiver: Value, *values: Value) -> None:
        builder = code.builder
        start, test, body, end = builder.block, *(builder.append_basic_block() for _ in range(3))
        lanes = builder.zext(builder.bitcast(mask, ir.IntType(width)), INT64)
        builder.branch(test)
        builder.position_at_end(test)
        left = builder.phi(INT64)
        left.add_incoming(lanes, start)
        builder.cbranch(cgutils.is_not_null(builder, left), body, end)
        builder.position_at_end(body)
        lane = builder.cttz(left, cgutils.true_bit)
        wide = (receiver, *values) if is_method else values
        scalar.emit(
            code, *(one_lane(code, type_, value, lane) for type_, value in zip(given, wide, strict=True))
        )
        left.add_incoming(builder.and_(left, builder.sub(left, INT64(1))), builder.block)
        builder.branch(test)
        builder.position_at_end(end)

    return Meaning(types.none, (widened(types.boolean, width), function, *arguments), emit)


def widest(type_: Type) -> int:
    """Return the largest lane width within a type."""
    return max(each.form.width if isinstance(each, TableType) else width_of(each) for each in within(type_))
