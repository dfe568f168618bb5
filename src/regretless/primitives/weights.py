"""Tables over states that are backed by weights, in plain Python. `compiler.weights` does the same compiled.

An index that begins with a state reads the weighted sum, and a write there changes the weights. The table as
a whole, as in `table[:]` or `table *= 0.9`, stands for its weights.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from regretless.primitives.masks import MaskedTable, plain
from regretless.primitives.records import Memory, tables_of

ONE_STATE = "a table with features takes one state as its first index, or `:` for all its weights"


def approximated(memory: Memory, names: tuple[str, ...], basis: Any, menus: Any = None) -> Memory:
    """Make some of a memory's tables hold the weights of a basis. With menus, rows know what is barred."""
    tables = dict(tables_of(memory))
    for name in names:
        tables[name] = table = tables[name].view(WeightTable)
        table.basis, table.menus = basis, menus
    return Memory(**tables)


class WeightTable(np.ndarray[Any, Any]):
    """Weights, which a state can index."""

    basis: Any = None
    menus: Any = None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        def weights(values: Any) -> tuple[Any, ...]:
            return tuple(np.asarray(each) if isinstance(each, WeightTable) else each for each in values)

        out = {"out": weights(options["out"])} if "out" in options else {}
        return getattr(ufunc, method)(*weights(operands), **options | out)

    def __iter__(self) -> Any:
        return iter(np.asarray(self))

    def is_by_state(self, first: Any) -> bool:
        """Tell whether an index begins with a state."""
        if self.basis is None or first is Ellipsis or (isinstance(first, slice) and first == slice(None)):
            return False
        if not isinstance(first, int | np.integer):
            raise IndexError(ONE_STATE)
        return True

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if type(index) is tuple else (index,)
        return Row.of(self, first)[tuple(rest)] if self.is_by_state(first) else np.asarray(self)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        first, *rest = index if type(index) is tuple else (index,)
        if not self.is_by_state(first):
            np.asarray(self)[index] = value
            return
        # `table[state] += x` has written through its row already, and then assigns that row.
        source = getattr(value, "source", None)
        if source is None or source.table.basis is not self.basis or not source.is_row_of(self, first):
            Row.of(self, first)[tuple(rest)] = value


class Source:
    """The cells of a row, and what they held when the weights last agreed with them."""

    def __init__(self, table: WeightTable, state: int) -> None:
        self.table, self.state, self.slot = table, state, table.basis.slot(state)
        self.cells = np.empty(table.shape[1:])
        for cell in np.ndindex(self.cells.shape):
            self.cells[cell] = table.basis.read(np.asarray(table), self.slot, cell) * table.basis.scale
        self.before = self.cells.copy()

    def is_row_of(self, table: WeightTable, state: int) -> bool:
        """Tell whether this is a state's row of a table."""
        return bool(state == self.state and np.may_share_memory(np.asarray(table), np.asarray(self.table)))

    def write_back(self) -> None:
        """Change the weights by as much as the cells have changed."""
        basis = self.table.basis
        for cell in np.ndindex(self.cells.shape):
            if (change := self.cells[cell] - self.before[cell]) != 0:
                basis.add(np.asarray(self.table), self.slot, cell, basis.step_for(change))
        self.before = self.cells.copy()


class Row(MaskedTable):
    """A state's values as they were when it was read. Writing to it changes the weights too."""

    source: Source | None = None

    @classmethod
    def of(cls, table: WeightTable, state: int) -> Row:
        """Read a state's row."""
        source = Source(table, state)
        row = source.cells.view(cls)
        has_flags = table.menus is not None and row.shape == (table.menus.actions,)
        row.source, row.legal = source, table.menus.of(state).offered if has_flags else None
        return row

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        if not isinstance(found, np.ndarray) or not np.may_share_memory(plain(found), plain(self)):
            return found
        view = found.view(Row)
        view.source = self.source
        return view

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        if self.source is not None:
            self.source.write_back()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        result = super().__array_ufunc__(ufunc, method, *operands, **options)
        if self.source is not None and "out" in options:
            self.source.write_back()
        return result

    def fill(self, value: Any) -> None:
        self[...] = value
