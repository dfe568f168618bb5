"""The loads and stores that reach one cell of a table in each lane."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

from llvmlite import ir
from numba import types
from numba.core import cgutils

from regretless.primitives.compiled.lanes import are_numbers, element_of, widened, width_of
from regretless.primitives.compiled.meanings import INT32, INT64, Code, Type, UnsupportedError, Value
from regretless.primitives.compiled.structures import TableType

REGISTER_CELLS = 8
WIDEST_ROW = 8
"""Rows up to this long are loaded whole and transposed, which beats loading each cell of each lane."""
WIDEST_ROW_FOR_A_CELL = 4
"""So are these for a single cell a lane, since the row has often just been scanned."""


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
        builder, offset, first = self.code.builder, self.offset, self.cells
        if is_vector(offset) and self.table.form.layout == "by_run" and self.table.form.width > 1:
            # One vector sum, where an address for each lane's cells would not fit in the registers.
            offset = self.offset_among_runs
        else:
            first = first_cell(self.code, self.table, first, self.pitch, INT64(lane))
        own = builder.extract_element(offset, INT32(lane)) if is_vector(offset) else offset
        return builder.gep(first, [own], inbounds=True)

    @functools.cached_property
    def offset_among_runs(self) -> Value:
        """The cell's distance from the first lane's first cell, in a `by_run` table."""
        code = self.code
        starts = code.builder.mul(lane_numbers(self.width), code.broadcast(self.pitch, self.width))
        return code.builder.add(self.offset, starts)

    def load(self) -> Value:
        """Load the cells."""
        form = self.table.form
        if self.width == 1 or self.is_one_vector:
            return self.load_run(0, self.width)
        in_rows = form.dimensions == 2 and self.table.stride == 1
        if in_rows and form.columns <= (WIDEST_ROW_FOR_A_CELL if is_vector(self.parts[1]) else WIDEST_ROW):
            return self.load_column()
        return self.code.vector([self.load_run(lane, 1) for lane in range(self.width)])

    def load_run(self, lane: int, count: int, skip: int = 0) -> Value:
        """Load `count` consecutive cells, from `skip` after a lane's cell on."""
        pointer = self.code.builder.gep(self.pointer(lane), [INT64(skip)], inbounds=True)
        return self.typed(
            self.code.builder.load(pointer) if count == 1 else load_vector(self.code, pointer, count)
        )

    def load_column(self) -> Value:
        """Load each lane's row and transpose. LLVM shares that work among reads of the same rows."""
        code, columns = self.code, self.table.form.columns
        starts, by_column = replace(self, parts=[self.parts[0], INT64(0)]), []
        for first in range(0, columns, 4):
            # Reading 2 or 4 cells can pass the last row; `Table.zeros` leaves room for that.
            count = 4 if columns - first > 2 else 2
            by_column += transposed(code, [starts.load_run(lane, count, first) for lane in range(self.width)])
        result, *others = by_column
        for column, cells in enumerate(others[: columns - 1], 1):
            number = code.broadcast(INT64(column), self.width) if is_vector(self.parts[1]) else INT64(column)
            result = code.builder.select(code.builder.icmp_signed("==", self.parts[1], number), cells, result)
        return result

    def store(self, value: Value) -> None:
        """Store into the cells."""
        if self.width > 1 and self.is_one_vector:
            self.typed(store_vector(self.code, self.pointer(0), value))
            return
        for lane, element in enumerate(self.code.elements(value) if self.width > 1 else [value]):
            self.typed(self.code.builder.store(element, self.pointer(lane)))

    def typed(self, instruction: Value) -> Value:
        """Tell LLVM that tables of different types never overlap, so a draw does not force a reload."""
        module = self.code.builder.module
        kind = module.add_metadata([self.table.form.dtype, module.add_metadata(["regretless"]), INT64(0)])
        instruction.set_metadata("tbaa", module.add_metadata([kind, kind, INT64(0)]))
        return instruction


def is_vector(value: Value) -> bool:
    """Tell whether an LLVM value has lanes."""
    return isinstance(value.type, ir.VectorType)


def lane_numbers(width: int) -> Value:
    """Return the vector 0, 1, 2, ..."""
    return ir.Constant(ir.VectorType(INT64, width), [INT64(lane) for lane in range(width)])


def load_vector(code: Code, pointer: Value, count: int) -> Value:
    """Load consecutive cells."""
    vector = ir.VectorType(pointer.type.pointee, count)
    return code.builder.load(code.builder.bitcast(pointer, vector.as_pointer()), align=4)


def store_vector(code: Code, pointer: Value, value: Value) -> Value:
    """Store consecutive cells."""
    return code.builder.store(value, code.builder.bitcast(pointer, value.type.as_pointer()), align=4)


def transposed(code: Code, rows: list[Value]) -> list[Value]:
    """Turn a vector for each lane into a vector for each column. Both counts are powers of two."""
    columns = rows[0].type.count
    registers = joined(code, rows, REGISTER_CELLS)

    def dealt(vectors: list[Value], hands: int) -> list[list[Value]]:
        if hands == 1:
            return [vectors]
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        evens, odds = (
            dealt([code.shuffle(a, b, range(first, 2 * REGISTER_CELLS, 2)) for a, b in pairs], hands // 2)
            for first in (0, 1)
        )
        return [hand for pair in zip(evens, odds, strict=True) for hand in pair]

    return [joined(code, column, len(rows))[0] for column in dealt(registers, columns)]


def joined(code: Code, vectors: list[Value], count: int) -> list[Value]:
    """Concatenate neighbours until each vector has `count` elements."""
    while (length := vectors[0].type.count) < count:
        vectors = [
            code.shuffle(a, b, range(2 * length)) for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors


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
