"""The loads and stores that reach one cell of a table in each lane."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from regretless.compiler.arithmetic import add, bitwise_and, compare, larger, multiply, select
from regretless.compiler.conversions import as_bits, as_type, cast, element, lane_numbers, range_of, vector_of
from regretless.compiler.errors import UnsupportedError
from regretless.compiler.ir import (
    BOOL,
    FLOAT,
    FLOATS,
    INT,
    SINGLE,
    SUFFIXES,
    WORD,
    Value,
    code,
    type_name,
    varies,
)
from regretless.compiler.shuffles import picked, transposed

CELLS = {
    **{"f8": (FLOAT, FLOAT), "f4": (SINGLE, SINGLE), "b1": ("i8", BOOL), "u4": (WORD, WORD)},
    **{f"{sign}{size}": (f"i{8 * size}", INT) for sign in "iu" for size in (1, 2)},
    **{"i4": (WORD, INT), "i8": (INT, INT), "u8": (INT, INT)},
}
"""For each of NumPy's types: how a cell is held in memory, and the number that it is read as."""
DTYPES = {FLOAT: "f8", SINGLE: "f4", BOOL: "b1", WORD: "i8", INT: "i8"}
MOST_CELLS_ON_THE_STACK = 32
WIDEST_ROW = 8
"""Rows up to this long are loaded whole and transposed, which beats loading each cell of each lane."""


@dataclass(eq=False)
class Buffer:
    """Cells in memory. Indices are given in range."""

    address: str
    """An `i8*`."""
    dtype: str
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    lane_stride: Any = 0
    """The cells from one run's copy to the next, or 0 if all runs share one."""
    owner: int = 0
    """Buffers with different owners never overlap."""
    writable: bool = True
    bounds: tuple[int, int] | None = None
    born: int = 0
    """When a temporary buffer was made."""
    hides_barred: bool = False
    """As in `MaskedTable`."""
    site: Any = None
    """For a list: the statement that made it."""

    @classmethod
    def temporary(cls, shape: tuple[Any, ...], dtype: str) -> Buffer:
        """Make room for an array in each run. Each place in the code that makes one has its own."""
        bounds = [size.bound for size in shape if type(size) is Value and size.bound]
        cells = math.prod(max(range_of(size)[1], 1) for size in shape if type(size) is int or not size.bound)
        if cells >= 2**24:
            raise UnsupportedError(
                "an array's length must be made by + and * from constants, settings and tables' "
                "lengths; declare a table of this length in tables()"
            )
        on_the_stack = not bounds and cells <= MOST_CELLS_ON_THE_STACK
        width = 1 if on_the_stack and code.on_gpu else code.width
        address, size = code.fresh("%t"), cells * width * int(dtype[1:])
        if on_the_stack:
            code.slots.append(f"{address} = bitcast [{size} x i8]* {code.allocate(f'[{size} x i8]')} to i8*")
        else:
            code.scratch.append((size, bounds))
            address = f"%scratch{len(code.scratch) - 1}"
        strides: list[Any] = [width]
        for length in shape[:0:-1]:
            strides.insert(0, multiply(strides[0], room_for(length)))
        return cls(
            address,
            dtype,
            shape,
            tuple(strides[: len(shape)]),
            int(width > 1),
            code.names + 10**6,
            born=code.serial + 1,
        )

    @classmethod
    def constant(cls, values: NDArray[Any]) -> Buffer:
        """Build numbers from the source into the code."""
        name, type_ = code.fresh("@constant"), f"[{values.nbytes} x i8]"
        spelled = "\\" + values.tobytes().hex("\\")
        code.declarations[name] = f'{name} = private constant {type_} c"{spelled}", align 8'
        strides = tuple(stride // values.itemsize for stride in values.strides)
        return cls(
            f"bitcast ({type_}* {name} to i8*)",
            values.dtype.str[1:],
            values.shape,
            strides,
            owner=10**6,
            writable=False,
        )

    def load(self, index: tuple[Any, ...]) -> Any:
        """Read a cell."""
        key = self.key(index)
        if key not in code.cells:
            value = self.read(index)
            if self.is_in_memory(index):
                return value
            code.cells[key] = code.serial, value
        return code.cells[key][1]

    def store(self, index: tuple[Any, ...], number: Any, mask: Any) -> None:
        """Write a cell, in the lanes of a mask."""
        if standing := code.standings.get(self.owner):
            standing.note(self, index, number, mask)
        is_vector = self.is_on_lanes
        code.stores[self.owner] += 1
        if not is_vector:
            if varies(number, *index):
                raise UnsupportedError("all runs share this array, so none can write its own number to it")
            mask, code.effects = True if varies(mask) else mask, code.effects + 1
        number = cast(number, self.number_type, is_vector)
        if self.bounds:
            number = replace(number, low=self.bounds[0], high=self.bounds[1])
        if (axis := self.blended_axis(index)) is not None:
            is_known = mask is True
            for position, each in self.alternatives(index, axis):
                chosen = bitwise_and(mask, self.chosen(index[axis], position))
                if code.has_mask_registers and self.number_type in FLOATS:
                    self.store_masked(each, number, chosen)
                else:
                    self.store(each, number, chosen)
        elif varies(mask) and type(self.lane_stride) is Value and self.key(index) not in code.cells:
            self.write(index, number, mask)
            is_known = False
        else:
            number = number if mask is True else select(mask, number, self.load(index))
            self.write(index, number)
            is_known = True
        key = self.key(index)
        code.cells = {other: held for other, held in code.cells.items() if not may_overlap(key, other)}
        if is_known and not self.is_in_memory(index):
            code.cells[key] = code.serial, number

    def store_masked(self, index: tuple[Any, ...], number: Value, mask: Any) -> None:
        """Store some lanes in one instruction."""
        type_, name = (
            type_name(number.type, True),
            f"llvm.masked.store.v{code.width}{SUFFIXES[number.type]}.p0",
        )
        pointer = self.access(self.pointer(self.offset(index, None)), type_).partition(",")[0]
        code.write(
            code.call(
                name, "void", str(number), pointer, f"i32 {self.dtype[1:]}", str(cast(mask, BOOL, True))
            )
        )

    def is_in_memory(self, index: tuple[Any, ...]) -> bool:
        """Tell whether a cell is best loaded at each use. A register that held it meanwhile would spill."""
        return (
            self.is_on_lanes
            and self.lane_stride == 1
            and len(index) > 0
            and type(self.shape[0]) is int
            and self.dtype == "f8"
            and not varies(*index)
            and not self.born
        )

    @property
    def is_on_lanes(self) -> bool:
        """Whether an access reaches a cell for each of several runs."""
        return code.lane is None and (type(self.lane_stride) is Value or self.lane_stride > 0)

    @property
    def is_narrow(self) -> bool:
        """Whether it is a user's array of numbers with fewer than 64 bits, or with no sign."""
        return self.dtype not in ("b1", "i8", "f8") and not (
            self.bounds or self.born or self.lane_stride != 0
        )

    @property
    def number_type(self) -> str:
        """The type that a cell is read as."""
        return WORD if self.dtype == "i4" and self.bounds else CELLS[self.dtype][1]

    def key(self, index: tuple[Any, ...]) -> tuple[Any, ...]:
        """Name a cell."""
        return self.owner, self.strides, *(part.name if type(part) is Value else part for part in index)

    def blended_axis(self, index: tuple[Any, ...]) -> int | None:
        """Return the axis along which each run has its own index, if a pass over it is the quickest way."""
        axes = [axis for axis, part in enumerate(index) if varies(part)]
        if len(axes) == 1 and self.is_on_lanes and type(self.lane_stride) is int:
            size = self.shape[axes[0]]
            # In a matrix, a pass would drag every arm's cells through the cache.
            is_cheap = "+avx512f" in code.features and len(index) == 1
            if type(size) is int and 0 < size <= (16 if is_cheap else 4):
                return axes[0]
        return None

    def alternatives(self, index: tuple[Any, ...], axis: int) -> list[tuple[int, tuple[Any, ...]]]:
        """List the cells that an index can stand for."""
        return [(each, (*index[:axis], each, *index[axis + 1 :])) for each in range(self.shape[axis])]

    def chosen(self, part: Value, position: int) -> Any:
        """Tell which lanes have this index."""
        return compare("eq", part, position)

    def read(self, index: tuple[Any, ...]) -> Any:
        """Emit the loads of a cell."""
        if (axis := self.blended_axis(index)) is not None:
            return picked([self.load(each) for _, each in self.alternatives(index, axis)], index[axis])
        if not (self.is_on_lanes or varies(*index)):
            return self.as_number(self.load_at(self.own_pointer(index), False))
        if type(self.lane_stride) is int and not varies(*index):
            return self.as_number(self.load_at(self.pointer(self.offset(index, None)), True))
        if self.has_short_rows(index):
            return picked(self.row(index[:-1]), index[-1])
        return self.as_number(vector_of([self.load_at(each, False) for each in self.pointers(index)]))

    def write(self, index: tuple[Any, ...], number: Value, mask: Any = True) -> None:
        """Emit the stores of a cell. There can be a mask only if each run's cells lie together."""
        held = CELLS[self.dtype][0]
        if held != number.type:
            how, number = "zext" if number.type == BOOL else "trunc", as_bits(number, number.held_as or BOOL)
            number = code.pure(
                f"{how} {number} to {type_name(held, number.is_vector)}", held, number.is_vector
            )
        if number.is_vector and (type(self.lane_stride) is Value or varies(*index)):
            for lane, pointer in enumerate(self.pointers(index, mask)):
                self.store_at(pointer, element(number, lane))
        else:
            self.store_at(self.own_pointer(index), number)

    def offset(self, index: tuple[Any, ...], lane: Any) -> Any:
        """Return a cell's distance from the first."""
        total = 0 if lane is None else multiply(lane, self.lane_stride)
        for part, stride in zip(index, self.strides, strict=True):
            total = add(multiply(part, stride), total)
        return total

    def pointer(self, offset: Any, first: str = "") -> str:
        """Return a cell's address, with its type."""
        held = CELLS[self.dtype][0]
        first = first or f"{held}* {code.pure(f'bitcast i8* {self.address} to {held}*', INT, False).name}"
        if type(offset) is int and offset == 0:
            return first
        address = code.pure(f"getelementptr {held}, {first}, {cast(offset, INT, False)}", INT, False)
        return f"{held}* {address.name}"

    def own_pointer(self, index: tuple[Any, ...]) -> str:
        """Return the address of a cell of the run that is being played, or else of the first lane's."""
        if code.lane is None or self.born:
            return self.pointer(self.offset(index, code.lane))
        origin = (0,) * len(index)
        first = code.once_a_lane(
            f"{self.address} {self.dtype}", lambda: self.pointer(self.offset(origin, code.lane))
        )
        return self.pointer(self.offset(index, None), first)

    def pointers(self, index: tuple[Any, ...], mask: Any = True) -> list[str]:
        """Return the address of each lane's cell."""
        own = tuple(part if varies(part) else 0 for part in index)
        first = self.pointer(self.offset(tuple(0 if varies(part) else part for part in index), None))
        # One vector sum, where an address for each lane's cells would not fit in the registers.
        by_run = type(self.lane_stride) is Value
        offsets, step = (
            self.offset(own, lane_numbers() if by_run else None),
            0 if by_run else self.lane_stride,
        )
        if mask is not True:  # the other lanes get a spare cell, which saves loading their own
            offsets = select(mask, offsets, self.distance(first, f"i64* {code.allocate(INT)}"))
        return [
            self.pointer(lane * step, self.pointer(element(offsets, lane), first))
            for lane in range(code.width)
        ]

    def distance(self, first: str, other: str) -> Value:
        """Return how many cells lie from one address to another."""
        start, end = (code.emit(f"ptrtoint {each} to i64", INT, False) for each in (first, other))
        apart = code.emit(f"sub {end}, {start.name}", INT, False)
        return code.emit(f"sdiv exact {apart}, {self.dtype[1:]}", INT, False)

    def access(self, pointer: str, type_: str) -> str:
        """Spell the end of a load or a store, with the promise that no other owner's cells are touched."""
        if not pointer.startswith(f"{type_}* "):
            pointer = f"{type_}* {code.pure(f'bitcast {pointer} to {type_}*', INT, False).name}"
        tag = 2 * self.owner + 2
        code.declarations[f"!{tag}"] = (
            f'!{tag} = !{{!{tag + 1}, !{tag + 1}, i64 0}}\n!{tag + 1} = !{{!"{tag}", !0, i64 0}}'
        )
        return f"{pointer}, align {self.dtype[1:]}, !tbaa !{tag}"

    def load_at(self, pointer: str, is_vector: bool) -> Value:
        """Load one cell, or consecutive ones for all lanes."""
        type_ = type_name(CELLS[self.dtype][0], is_vector)
        volatile = (
            "volatile "
            if is_vector
            and not self.born
            and self.dtype == "f8"
            and self.shape
            and type(self.shape[0]) is int
            else ""
        )
        return code.emit(
            f"load {volatile}{type_}, {self.access(pointer, type_)}",
            CELLS[self.dtype][0],
            is_vector,
            self.bounds,
        )

    def store_at(self, pointer: str, number: Value) -> None:
        """Store one cell, or consecutive ones for all lanes."""
        # Unless it is volatile, LLVM makes a masked store of a blend, which is very slow on AMD's AVX2.
        volatile = "volatile " if number.is_vector and not (self.born or code.has_mask_registers) else ""
        code.write(
            f"store {volatile}{number}, {self.access(pointer, type_name(number.type, number.is_vector))}"
        )

    def as_number(self, cell: Value) -> Value:
        """Widen a cell as it was loaded."""
        if cell.type == self.number_type:
            return cell
        if self.dtype == "b1":
            return as_type(  # type: ignore[no-any-return]
                code.pure(f"zext {cell} to {type_name(WORD, cell.is_vector)}", WORD, cell.is_vector), BOOL
            )
        how = "sext" if self.dtype[0] == "i" else "zext"
        text = f"{how} {cell} to {type_name(self.number_type, cell.is_vector)}"
        return code.pure(text, self.number_type, cell.is_vector, self.bounds)

    def has_short_rows(self, index: tuple[Any, ...]) -> bool:
        """Tell whether a cell is best read with the rest of its row, which has often just been scanned."""
        if len(index) < 2 or self.strides[-1:] != (1,) or type(self.shape[-1]) is not int:
            return False
        if varies(index[-1]):
            return self.key((*index[:-1], 0)) in code.cells
        return type(index[-1]) is int and 1 < self.shape[-1] <= WIDEST_ROW

    def row(self, index: tuple[Any, ...]) -> list[Value]:
        """Load each lane's row, and return a vector for each column."""
        keys = [self.key((*index, column)) for column in range(self.shape[-1])]
        if not all(key in code.cells for key in keys):
            held, starts, columns = CELLS[self.dtype][0], self.pointers((*index, 0)), list[Value]()
            while (left := len(keys) - len(columns)) > 0:
                count, pointers = (
                    4 if left > 3 else min(left, 2),
                    [self.pointer(len(columns), each) for each in starts],
                )
                piece = f"<{count} x {held}>"
                rows = [
                    code.emit(f"load {piece}, {self.access(each, piece)}", held, False).name
                    for each in pointers
                ]
                columns += [Value(name, held, True, code.serial) for name in transposed(rows, count, held)]
            for key, column in zip(keys, columns, strict=True):
                column.low, column.high = self.bounds or (column.low, column.high)
                number = self.as_number(column)
                code.cells[key] = code.serial, number
        return [code.cells[key][1] for key in keys]


def widest(dtypes: Iterable[str]) -> str:
    """Return the type of cell that can hold any of some others."""
    return max(dtypes, key=lambda dtype: ("buif".index(dtype[0]), dtype[1:]))


def room_for(length: Any) -> Any:
    """Return a length that is the same in all runs, and no less than this one."""
    return emitted(bound_of(length)) if varies(length) else length


def bound_of(length: Any) -> Any:
    """Return a length's bound, as `Value` describes it."""
    return length.bound or length.high if type(length) is Value else length


def emitted(bound: Any) -> Any:
    """Work out a bound."""
    match bound:
        case ("word", number):
            return larger(Value(f"%w{number}", INT, False, 0), 0)
        case (name, first, second):
            return (add if name == "add" else multiply)(emitted(first), emitted(second))
    return bound


def may_overlap(key: tuple[Any, ...], other: tuple[Any, ...]) -> bool:
    """Tell whether two cells can be one."""
    if key[:2] != other[:2]:
        return bool(key[0] == other[0])
    return not any(type(a) is type(b) is int and a != b for a, b in zip(key[2:], other[2:], strict=True))
