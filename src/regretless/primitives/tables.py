"""Tables of numbers, all that a rule or a run loop can change. One run's table is a NumPy array."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from regretless.primitives.masks import MaskedTable, masked
from regretless.primitives.numbers import Number

Table: TypeAlias = Any
"""A NumPy array; or a `LaneTable`, which compiled code reads as one."""
Home: TypeAlias = Literal["host", "common", "shared", "arena"]
"""Where the cells are: in this process, or in a part of a GPU that `engine.cuda.layout` describes."""

CACHE_LINE = 64


@dataclass(eq=False, slots=True)  # not frozen, which would triple the cost of making one
class LaneTable:
    """The tables of several runs that advance together."""

    cells: NDArray[Any]
    address: int
    shape: tuple[int, ...]
    width: int
    by_run: bool = False
    """Each run's cells lie together, so that one state's actions share a cache line. Otherwise the runs'
    copies of a cell lie side by side, so that scanning the arms loads whole vectors."""
    is_specialised: bool = False
    """Its length is compiled in, so that loops over it unroll."""
    writable: bool = True
    most: int | None = None
    """If given, every cell lies from 0 to this."""
    legal: Table | None = None
    """As in `MaskedTable`."""
    home: Home = "host"
    hides_barred: bool = False
    """As in `MaskedTable`."""

    @property
    def pitch(self) -> int:
        """The cells that one run has."""
        return self.cells.size // self.width

    def __len__(self) -> int:
        return self.shape[0]


def aligned_zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Allocate cells that start a cache line."""
    padded = np.zeros(size + CACHE_LINE, dtype)
    start = -padded.__array_interface__["data"][0] % CACHE_LINE // padded.itemsize
    return padded[start : start + size]


def zeros(
    shape: tuple[int, ...], dtype: DTypeLike = float, width: int = 1, *, by_run: bool = False, **facts: Any
) -> Table:
    """Allocate a table for `width` runs. The facts are those of `LaneTable`."""
    size = math.prod(shape)
    if width == 1:
        # Vectors that straddle two cache lines load half as fast.
        table = aligned_zeros(size, dtype).reshape(shape) if size > CACHE_LINE else np.zeros(shape, dtype)
        if facts.get("hides_barred"):
            hiding = table.view(MaskedTable)
            hiding.hides_barred = True
            return hiding
        return masked(table, facts.get("legal"))
    if by_run:
        # An odd number of lines a run spreads the runs' copies of a state over the cache's sets.
        line = CACHE_LINE // np.dtype(dtype).itemsize
        size = (-(-size // line) | 1) * line
    cells = aligned_zeros(size * width, dtype)
    return LaneTable(cells, cells.__array_interface__["data"][0], shape, width, by_run, **facts)


def constant(values: ArrayLike, dtype: DTypeLike = float) -> NDArray[Any]:
    """Share values, read-only, between all runs."""
    return read_only(np.ascontiguousarray(values, dtype))  # type: ignore[no-any-return]


def read_only(table: Table) -> Table:
    """Return a view that refuses writes."""
    if type(table) is LaneTable:
        return replace(table, writable=False)
    view = table.view()
    view.flags.writeable = False
    return view


def flat(table: Table) -> Table:
    """Return a view of the same cells along one axis."""
    if type(table) is LaneTable:
        return LaneTable(
            table.cells, table.address, (math.prod(table.shape),), table.width, table.by_run, most=table.most
        )
    return np.asarray(table).reshape(-1)


def checked_index(index: Number, size: int, message: str) -> Number:
    """Raise unless an index is a whole number from 0 to size - 1."""
    index = index[()] if isinstance(index, np.ndarray) else index
    if not isinstance(index, numbers.Integral | np.bool_):
        raise TypeError(message)
    if not 0 <= int(index) < size:
        raise IndexError(message)
    return int(index)
