"""Reading and writing tables in compiled code."""

from __future__ import annotations

import operator

from llvmlite import ir
from numba import types

from regretless.primitives import tables
from regretless.primitives.compiled.access import (
    Access,
    access_width,
    lane_numbers,
    load_vector,
    store_vector,
)
from regretless.primitives.compiled.lanes import are_numbers, bare, convert, element_of, widened, width_of
from regretless.primitives.compiled.meanings import (
    INT64,
    Code,
    Meaning,
    Type,
    UnsupportedError,
    Value,
    means,
)
from regretless.primitives.compiled.structures import RecordType, TableType
from regretless.primitives.tables import GROUP


def read(table: TableType, index: Type) -> Meaning:
    """Return the meaning of reading a cell."""
    result = widened(table.element, access_width(table, index))

    def emit(code: Code, value: Value, at: Value) -> Value:
        return convert(
            code, Access.checked(code, table, value, index, at).load(), table.element, element_of(result)
        )

    return Meaning(result, (table, index), emit)


def write(table: TableType, index: Type, number: Type) -> Meaning:
    """Return the meaning of writing a cell."""
    if not table.form.writable:
        raise UnsupportedError(tables.READ_ONLY)
    if not are_numbers(number) or max(access_width(table, index), width_of(number)) > table.form.width:
        raise UnsupportedError(f"a cell of this table holds one number, not {number}")
    given = widened(table.element, table.form.width)

    def emit(code: Code, value: Value, at: Value, new: Value) -> None:
        Access.checked(code, table, value, index, at).store(
            convert(code, new, element_of(given), table.element)
        )

    return Meaning(types.none, (table, index, given), emit)


@means(operator.getitem)
def _get_item(table: Type, index: Type) -> Meaning | None:
    if not isinstance(table, TableType):
        return None
    index = types.unliteral(index)
    if table.form.dimensions == 2 and are_numbers(index):
        row = RecordType(tables.Row, ("table", "state"), (table, index))
        return Meaning(row, row.types, lambda code, *members: code.pack(row, members))
    return read(table, index)


@means(operator.setitem)
def _set_item(table: Type, index: Type, number: Type) -> Meaning | None:
    return write(table, types.unliteral(index), number) if isinstance(table, TableType) else None


@means(len)
def _length(table: Type) -> Meaning | None:
    if not isinstance(table, TableType):
        return None
    return Meaning(types.int64, [table], lambda code, value: code.unpack(value)[1])


@means(tables.columns)
def _columns(table: TableType) -> Meaning:
    return Meaning(types.int64, [table], lambda code, _: INT64(table.form.columns))


@means(tables.increment)
def _increment(table: TableType, index: Type) -> Meaning:
    index = bare(index)

    def emit(code: Code, value: Value, at: Value) -> None:
        access = Access.checked(code, table, value, index, at)
        for lane in range(access.width):
            count = code.builder.add(access.load_run(lane, 1), INT64(1))
            access.typed(code.builder.store(count, access.pointer(lane)))

    return Meaning(types.none, (table, index), emit)


@means(tables.put_lanes)
def _put_lanes(table: TableType, start: Type, number: Type) -> Meaning:
    def emit(code: Code, value: Value, at: Value, new: Value) -> None:
        store_vector(code, code.builder.gep(code.unpack(value)[0], [at]), new)

    return Meaning(types.none, (table, types.int64, widened(table.element, width_of(number))), emit)


@means(tables.add_moments)
def _add_moments(
    moments: TableType, at: Type, table: TableType, start: Type, count: Type, origin: Type
) -> Meaning:
    def emit(
        code: Code, into: Value, row: Value, value: Value, first: Value, present: Value, zero: Value
    ) -> None:
        builder = code.builder
        group = load_vector(code, builder.gep(code.unpack(value)[0], [first]), GROUP)
        counted = builder.icmp_signed("<", lane_numbers(GROUP), code.broadcast(present, GROUP))
        sums = builder.select(
            counted, builder.fsub(group, code.broadcast(zero, GROUP)), ir.Constant(group.type, None)
        )
        squares = builder.fmul(sums, sums)
        while sums.type.count > 8:
            sums, squares = folded(code, sums), folded(code, squares)
        # Interleaved, the two trees' last levels share their instructions.
        both = builder.fadd(
            *(
                code.shuffle(sums, squares, [half + lane + side for lane in range(4) for side in (0, 8)])
                for half in (0, 4)
            )
        )
        pair = builder.gep(code.unpack(into)[0], [row])
        store_vector(code, pair, builder.fadd(load_vector(code, pair, 2), folded(code, folded(code, both))))

    return Meaning(types.none, (moments, types.int64, table, types.int64, types.int64, types.float64), emit)


def folded(code: Code, vector: Value) -> Value:
    """Add a vector's second half to its first."""
    half = vector.type.count // 2
    return code.builder.fadd(
        code.shuffle(vector, vector, range(half)), code.shuffle(vector, vector, range(half, 2 * half))
    )


@means(tables.poll)
def _poll(table: TableType, index: Type) -> Meaning:
    def emit(code: Code, value: Value, at: Value) -> Value:
        return code.builder.load_atomic(code.builder.gep(code.unpack(value)[0], [at]), "monotonic", 8)

    return Meaning(table.element, (table, types.int64), emit)
