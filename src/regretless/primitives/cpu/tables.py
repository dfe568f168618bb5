"""Reading and writing tables in compiled code."""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass

from llvmlite import ir
from numba import types
from numba.core import cgutils

from regretless.primitives import tables
from regretless.primitives.cpu.lanes import are_numbers, bare, convert, element_of, widened, width_of
from regretless.primitives.cpu.meanings import (
    INT32,
    INT64,
    Code,
    Meaning,
    Type,
    UnsupportedError,
    Value,
    means,
)
from regretless.primitives.cpu.structures import RecordType, TableType
from regretless.primitives.tables import GROUP

WIDEST_ROW = 8
"""Rows up to this long are loaded whole and transposed, which beats loading each cell of each lane."""


@dataclass(frozen=True)
class Access:
    """The cell that an index selects in each lane."""

    code: Code
    table: TableType
    cells: Value
    rows: Value
    pitch: Value
    parts: list[Value]
    """The index along each dimension: an int64, or a vector of them."""
    width: int

    @classmethod
    def checked(cls, code: Code, table: TableType, value: Value, index: Type, at: Value) -> Access:
        """Resolve an index, raising IndexError if the table is checked and it is out of range."""
        cells, rows, pitch = code.unpack(value)
        given = (
            cgutils.unpack_tuple(code.builder, at, len(index)) if isinstance(index, types.BaseTuple) else [at]
        )
        parts = [
            code.cast(part, type_, widened(types.int64, width_of(type_)))
            for part, type_ in zip(given, index_parts(index), strict=True)
        ]
        if table.form.checked:
            for part, size in zip(parts, (rows, INT64(table.form.columns)), strict=False):
                require_below(code, part, size)
        return cls(code, table, cells, rows, pitch, parts, access_width(table, index))

    @property
    def is_one_vector(self) -> bool:
        """Tell whether the lanes' cells lie side by side."""
        return self.table.form.layout == "by_index" and not any(map(is_vector, self.parts))

    @functools.cached_property
    def offset(self) -> Value:
        """The cell's distance from its lane's first cell: one for all lanes, or a vector."""
        builder, table = self.code.builder, self.table
        spread = any(map(is_vector, self.parts))

        def like_result(value: Value) -> Value:
            return self.code.broadcast(value, self.width) if spread and not is_vector(value) else value

        offset = like_result(INT64(0))
        for part, step in zip(
            reversed(self.parts), (table.stride, table.stride * table.form.columns), strict=False
        ):
            offset = builder.add(offset, builder.mul(like_result(part), like_result(INT64(step))))
        return offset

    def pointer(self, lane: int) -> Value:
        """Return the address of one lane's cell."""
        builder = self.code.builder
        offset = builder.extract_element(self.offset, INT32(lane)) if is_vector(self.offset) else self.offset
        return builder.gep(
            first_cell(self.code, self.table, self.cells, self.pitch, INT64(lane)), [offset], inbounds=True
        )

    def load(self) -> Value:
        """Load the cells."""
        code, form = self.code, self.table.form
        if self.width == 1:
            return code.builder.load(self.pointer(0))
        if self.is_one_vector:
            return load_vector(code, self.pointer(0), self.width)
        if (
            form.dimensions == 2
            and form.columns <= WIDEST_ROW
            and self.table.stride == 1
            and not is_vector(self.parts[1])
        ):
            return self.load_column()
        return code.vector([code.builder.load(self.pointer(lane)) for lane in range(self.width)])

    def load_column(self) -> Value:
        """Load each lane's row and transpose. LLVM shares that work among reads of the same rows."""
        code, columns = self.code, self.table.form.columns
        starts = Access(
            code, self.table, self.cells, self.rows, self.pitch, [self.parts[0], INT64(0)], self.width
        )
        padded = 1 << (columns - 1).bit_length()
        rows = [load_vector(code, starts.pointer(lane), columns) for lane in range(self.width)]
        rows = [code.shuffle(row, row, [min(j, columns - 1) for j in range(padded)]) for row in rows]
        found = transposed(code, rows)
        result = found[0]
        for column in range(1, columns):
            result = code.builder.select(
                code.builder.icmp_signed("==", self.parts[1], INT64(column)), found[column], result
            )
        return result

    def store(self, value: Value) -> None:
        """Store into the cells."""
        builder = self.code.builder
        if self.width == 1:
            builder.store(value, self.pointer(0))
        elif self.is_one_vector:
            store_vector(self.code, self.pointer(0), value)
        else:
            for lane, element in enumerate(self.code.elements(value)):
                builder.store(element, self.pointer(lane))


def is_vector(value: Value) -> bool:
    """Tell whether an LLVM value has lanes."""
    return isinstance(value.type, ir.VectorType)


def load_vector(code: Code, pointer: Value, count: int) -> Value:
    """Load consecutive cells."""
    vector = ir.VectorType(pointer.type.pointee, count)
    return code.builder.load(code.builder.bitcast(pointer, vector.as_pointer()), align=4)


def store_vector(code: Code, pointer: Value, value: Value) -> None:
    """Store consecutive cells."""
    code.builder.store(value, code.builder.bitcast(pointer, value.type.as_pointer()), align=4)


def transposed(code: Code, rows: list[Value]) -> list[Value]:
    """Turn a vector for each lane into a vector for each column. Both counts are powers of two."""
    while len(rows) > 1:
        rows = [
            code.shuffle(a, b, range(2 * a.type.count)) for a, b in zip(rows[::2], rows[1::2], strict=True)
        ]
    return []


def require_below(code: Code, index: Value, size: Value) -> None:
    """Raise IndexError unless the index lies from 0 to size - 1 in every lane."""
    builder = code.builder
    if is_vector(index):
        outside = builder.icmp_unsigned(">=", index, code.broadcast(size, index.type.count))
        outside = code.intrinsic("vector.reduce.or", ir.IntType(1), outside)
    else:
        outside = builder.icmp_unsigned(">=", index, size)
    with cgutils.if_unlikely(builder, outside):
        code.context.call_conv.return_user_exc(
            builder, IndexError, ("an index is out of range for its table",)
        )


def first_cell(code: Code, table: TableType, cells: Value, pitch: Value, lane: Value) -> Value:
    """Return the address of one lane's first cell."""
    if table.form.layout == "shared":
        return cells
    offset = lane if table.form.layout == "by_index" else code.builder.mul(lane, pitch)
    return code.builder.gep(cells, [offset], inbounds=True)


def lane_view(code: Code, table: TableType, value: Value, lane: Value) -> Value:
    """Return a table as one lane sees it."""
    cells, _, pitch = code.unpack(value)
    return code.builder.insert_value(value, first_cell(code, table, cells, pitch, lane), 0)


def index_parts(index: Type) -> list[Type]:
    """Return the type of the index along each dimension."""
    return list(index) if isinstance(index, types.BaseTuple) else [index]


def access_width(table: TableType, index: Type) -> int:
    """Check an index's type, and return how many cells it selects."""
    parts = index_parts(index)
    whole = are_numbers(*parts) and all(isinstance(element_of(part), types.Integer) for part in parts)
    if len(parts) != table.form.dimensions or not whole:
        raise UnsupportedError(
            f"this table takes {table.form.dimensions} whole number(s) as its index, not {index}"
        )
    return width_of(widened(types.int64, table.form.width), *parts)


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
            pointer = access.pointer(lane)
            code.builder.store(code.builder.add(code.builder.load(pointer), INT64(1)), pointer)

    return Meaning(types.none, (table, index), emit)


@means(tables.put_lanes)
def _put_lanes(table: TableType, start: Type, number: Type) -> Meaning:
    def emit(code: Code, value: Value, at: Value, new: Value) -> None:
        store_vector(code, code.builder.gep(code.unpack(value)[0], [at]), new)

    return Meaning(types.none, (table, types.int64, widened(table.element, width_of(number))), emit)


@means(tables.group_moments)
def _group_moments(table: TableType, start: Type, count: Type, origin: Type) -> Meaning:
    result = types.UniTuple(types.float64, 2)

    def emit(code: Code, value: Value, at: Value, present: Value, zero: Value) -> Value:
        builder = code.builder
        group = load_vector(code, builder.gep(code.unpack(value)[0], [at]), GROUP)
        lanes = ir.Constant(ir.VectorType(INT64, GROUP), [INT64(lane) for lane in range(GROUP)])
        counted = builder.icmp_signed("<", lanes, code.broadcast(present, GROUP))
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
        return code.pack(result, code.elements(folded(code, folded(code, both))))

    return Meaning(result, (table, types.int64, types.int64, types.float64), emit)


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
