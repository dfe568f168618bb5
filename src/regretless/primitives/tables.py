"""Tables of numbers, the only thing that a rule or a run loop can change."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from regretless.primitives.numbers import Number

Layout: TypeAlias = Literal["shared", "by_index", "by_run"]
"""How the runs on lanes divide a table's cells.

shared: all runs see the same cells.
by_index: the runs' copies of one cell lie side by side, so scanning the arms loads whole vectors.
by_run: each run's cells lie together, so one state's actions share a cache line.
"""

Home: TypeAlias = Literal["host", "common", "shared", "arena"]
"""Where the cells are: in this process, or in a part of a GPU that `engine.cuda.layout` describes."""

CACHE_LINE = 64
GROUP = 32
"""Runs are summed in groups of this size at every lane width, so the width never changes a result."""


@dataclass(eq=False, slots=True)  # not frozen, which would triple the cost of making one
class Table:
    """Numbers indexed as `table[arm]` or `table[state, action]`. `table[state]` is a row."""

    cells: NDArray[Any]
    shape: tuple[int, ...]
    layout: Layout = "shared"
    width: int = 1
    writable: bool = True
    checked: bool = False
    """Whether compiled code checks each index, as plain Python always does."""
    home: Home = "host"
    device_address: int = 0

    @classmethod
    def zeros(
        cls,
        shape: tuple[int, ...],
        dtype: DTypeLike = float,
        layout: Layout = "shared",
        width: int = 1,
        *,
        checked: bool = False,
    ) -> Table:
        """Allocate a table for `width` runs, aligned to cache lines and with one to spare after it."""
        size = math.prod(shape)
        line = CACHE_LINE // np.dtype(dtype).itemsize
        if layout == "by_run":
            # An odd number of lines a run spreads the runs' copies of a state over the cache's sets.
            size = (-(-size // line) | 1) * line
        padded = np.zeros(size * width + 2 * line, dtype)
        start = -padded.ctypes.data % CACHE_LINE // padded.itemsize
        return cls(padded[start : start + size * width], shape, layout, width, checked=checked)

    @classmethod
    def constant(cls, values: ArrayLike, dtype: DTypeLike = float) -> Table:
        """Share values, read-only, between all runs."""
        array = np.ascontiguousarray(values, dtype)
        cells = array.reshape(-1)
        if array.ndim == 2:  # rows need the room that `zeros` leaves after them
            cells = cls.zeros(array.shape, dtype).cells
            cells[:] = array.reshape(-1)
        return cls(cells, array.shape, writable=False, checked=True)

    @property
    def address(self) -> int:
        """Where compiled code finds the cells."""
        return self.cells.ctypes.data if self.home == "host" else self.device_address

    def read_only(self) -> Table:
        """Return a view that refuses writes."""
        return replace(self, writable=False)

    def flat(self) -> Table:
        """Return a view of the same cells under one index, which is not checked."""
        return Table(self.cells, (math.prod(self.shape),), self.layout, self.width, self.writable)

    def to_numpy(self) -> NDArray[Any]:
        """Return the cells of a table that holds one run, in the table's shape."""
        return self.cells[: math.prod(self.shape)].reshape(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Number) -> Number:
        if len(self.shape) == 2 and not isinstance(index, tuple):
            return Row(self, index)
        cell = self.cells[self._position(index)]
        # NumPy's numbers divide by zero as compiled code does. Words need Python's, which do not overflow.
        kind = self.cells.dtype.kind
        return cell if kind == "f" else int(cell) if kind == "u" else np.int64(cell)

    def __setitem__(self, index: Number, value: Number) -> None:
        if not self.writable:
            raise TypeError(READ_ONLY)
        self.cells[self._position(index)] = value

    def __repr__(self) -> str:
        return f"Table({self.to_numpy() if self.width == 1 else self.shape})"

    def _position(self, index: Number) -> int:
        if type(index) is int and len(self.shape) == 1 and 0 <= index < self.shape[0]:
            return index  # most of what `trace` does
        position = 0
        for part, size in zip(index if isinstance(index, tuple) else (index,), self.shape, strict=True):
            if not 0 <= part < size:
                raise IndexError(f"index {index} is out of range for a table of shape {self.shape}")
            position = position * size + operator.index(part)
        return position


READ_ONLY = "this table is read-only; keep what the rule learns in a table of its own"


@dataclass(frozen=True)
class Row:
    """A view of one state's cells, indexed by action."""

    table: Table
    state: Number

    def __len__(self) -> int:
        return columns(self.table)

    def __getitem__(self, action: Number) -> Number:
        return self.table[self.state, action]

    def __setitem__(self, action: Number, value: Number) -> None:
        self.table[self.state, action] = value


def columns(table: Table) -> int:
    """Return the length of a row. Compiled code knows it as a constant, and unrolls loops over it."""
    return table.shape[1]


def increment(table: Table, index: Number) -> None:
    """Add one to a cell of an integer table, without occupying the vector units."""
    table[index] += 1


def put_lanes(table: Table, start: int, value: Number) -> None:
    """Write each lane's value to consecutive cells of a shared table."""
    table[start] = value


def add_moments(sums: Table, at: int, table: Table, start: int, count: int, origin: float) -> None:
    """Add `count` cells' deviations from `origin`, and their squares, to two sums, by one fixed tree."""
    deviations = np.zeros(GROUP)
    deviations[:count] = table.cells[start : start + count] - origin
    terms = np.stack([deviations, deviations * deviations], axis=1)
    while len(terms) > 1:
        terms = terms[: len(terms) // 2] + terms[len(terms) // 2 :]
    sums.cells[at : at + 2] += terms[0]


def poll(table: Table, index: int) -> Number:
    """Read a cell that another thread may write."""
    return table[index]
