"""`tabulate` in compiled code: the lanes of several cells, side by side in one vector."""

from __future__ import annotations

from numba import types
from numba.core import cgutils

from regretless.primitives import batches
from regretless.primitives.compiled.lanes import element_of, widened
from regretless.primitives.compiled.meanings import INT64, Code, Meaning, Type, Value, means
from regretless.primitives.compiled.routines import call
from regretless.primitives.compiled.structures import TableType, within
from regretless.primitives.tables import GROUP

MOST_CELLS = 16


@means(batches.tabulate)
def _tabulate(into: Type, formula: Type, inputs: Type, *arguments: Type) -> Meaning:
    arguments = tuple(map(types.unliteral, arguments))
    read = call(inputs.typing_key, types.int64, *arguments)
    tables = [each for each in within(into) if isinstance(each, TableType)]
    width = max(table.form.width for table in tables)
    # One lane of a table is a GPU's thread or a run that is `alone`, and neither has a vector to fill.
    cells = 1 if any(table.stride > width for table in tables) else min(GROUP // width, MOST_CELLS)
    apply = call(formula.typing_key, *(widened(element_of(each), width * cells) for each in read.result))
    several = isinstance(apply.result, types.BaseTuple)
    results = [widened(element_of(each), width) for each in (apply.result if several else [apply.result])]
    written = types.Tuple(results) if several else results[0]
    write = call(batches.put, into, types.int64, written)

    def emit(code: Code, table: Value, _: Value, __: Value, *values: Value) -> None:
        builder, count = code.builder, call(batches.length, into).emit(code, table)
        given = [Tray(code, element_of(each), width, cells) for each in read.result]
        made = [Tray(code, element_of(each), width, cells) for each in results]
        with cgutils.for_range_slice(builder, INT64(0), count, INT64(cells)) as (first, _):
            present = code.intrinsic("smin", INT64, builder.sub(count, first), INT64(cells))
            with cgutils.for_range(builder, present) as loop:
                numbers = cgutils.unpack_tuple(
                    builder, read.emit(code, builder.add(first, loop.index), *values)
                )
                for tray, number, type_ in zip(given, numbers, read.result, strict=True):
                    builder.store(code.cast(number, type_, tray.type), tray.part(loop.index))
            answer = apply.emit(code, *(builder.load(tray.whole) for tray in given))
            vectors = cgutils.unpack_tuple(builder, answer) if several else [answer]
            for tray, vector in zip(made, vectors, strict=True):
                builder.store(vector, tray.whole)
            with cgutils.for_range(builder, present) as loop:
                parts = [builder.load(tray.part(loop.index)) for tray in made]
                value = code.pack(written, parts) if several else parts[0]
                write.emit(code, table, builder.add(first, loop.index), value)

    return Meaning(types.none, (into, formula, inputs, *arguments), emit)


class Tray:
    """Room on the stack for one number of several cells, to be reached cell by cell or as one vector."""

    def __init__(self, code: Code, element: Type, width: int, cells: int) -> None:
        self.code, self.type = code, widened(element, width)
        self.whole = cgutils.alloca_once(code.builder, code.llvm_type(widened(element, width * cells)))

    def part(self, cell: Value) -> Value:
        """Return the address of one cell's lanes."""
        builder = self.code.builder
        return builder.gep(builder.bitcast(self.whole, self.code.llvm_type(self.type).as_pointer()), [cell])
