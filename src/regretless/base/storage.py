"""Allocates declared tables, and resets them between runs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from regretless.base.checks import require_memory
from regretless.base.memory import Declared, Filling
from regretless.primitives import Memory, Stream, Table
from regretless.primitives.records import for_each


@dataclass(frozen=True)
class Reset:
    """A table's cells under one index, with what they hold at the start of a run."""

    cells: Table
    filling: Filling


def refill(reset: Reset, rng: Stream) -> None:
    """Give every cell of a table its initial value."""
    for cell in range(len(reset.cells)):
        reset.cells[cell] = reset.filling.value(cell, rng)


@dataclass(frozen=True)
class Storage:
    """A memory, and the means to wipe it."""

    memory: Memory
    resets: tuple[Reset, ...]

    @classmethod
    def allocate(
        cls, declared: dict[str, Declared], width: int, *, checked: bool = True, **sizes: int
    ) -> Storage:
        """Make the declared tables for `width` runs."""
        require_memory(cells_of(declared, **sizes) * width, "the tables", "use a smaller problem or settings")
        tables = {
            name: Table.zeros(
                table.shape(name, **sizes),
                np.int64 if table.dtype is int else np.float64,
                "by_run" if {"states", "pairs", "limit"}.intersection(table.axes) else "by_index",
                width,
            )
            for name, table in declared.items()
        }
        resets = (
            Reset(tables[name].flat(), Filling.of(table.initial))
            for name, table in declared.items()
            if table.initial is not None
        )
        return cls(
            Memory(**{name: replace(table, checked=checked) for name, table in tables.items()}), tuple(resets)
        )

    def reset(self, rng: Stream) -> None:
        """Start a new run."""
        for_each(self.resets, refill, rng)


def cells_of(declared: dict[str, Declared], **sizes: int) -> int:
    """Count the cells that one run needs."""
    return sum(math.prod(table.shape(name, **sizes)) for name, table in declared.items())
