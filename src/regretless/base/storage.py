"""Allocates declared tables, and resets them between runs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from regretless.base.checks import require_memory
from regretless.base.memory import TableSpec, Uniform
from regretless.primitives import Memory, Stream, Table
from regretless.primitives.tables import constant, flat, zeros

BY_RUN = frozenset({"states", "pairs", "limit", "weights"})
"""Runs reach different cells along these axes, so each run's cells lie together."""
MOST_SPECIALISED_ARMS = 16


@dataclass(frozen=True)
class Storage:
    """A memory, and the means to wipe it."""

    memory: Memory
    resets: tuple[tuple[Table, Any], ...]
    """Tables, along one axis, each with its initial values."""

    @classmethod
    def allocate(
        cls, declared: dict[str, TableSpec], width: int = 1, *, legal: Table | None = None, **sizes: int
    ) -> Storage:
        """Make the declared tables for `width` runs. Those of states by actions get the flags in `legal`."""
        shapes = {name: spec.shape(name, **sizes) for name, spec in declared.items()}
        require_memory(
            sum(map(math.prod, shapes.values())) * width, "the tables", "use a smaller problem or settings"
        )
        tables, resets = {}, []
        for name, spec in declared.items():
            tables[name] = zeros(
                shapes[name],
                spec.storage_type(width),
                width,
                by_run=not BY_RUN.isdisjoint(spec.axes),
                is_specialised=is_specialised(spec, shapes[name], sizes),
                most=spec.most,
                legal=legal if spec.axes == ("states", "actions") else None,
                hides_barred=legal is not None
                and len(spec.axes) > 2
                and spec.axes[:2] == ("states", "actions"),
            )
            if spec.initial is not None:
                resets.append((flat(tables[name]), lowered_initial(spec, shapes[name])))
        return cls(Memory(**tables), tuple(resets))

    def reset(self, rng: Stream) -> None:
        """Start a new run."""
        for cells, initial in self.resets:
            if isinstance(initial, Uniform):
                for cell in range(len(cells)):
                    cells[cell] = rng.uniform(initial.low, initial.high)
            elif isinstance(initial, np.ndarray):
                for start in range(0, len(cells), len(initial)):
                    for cell in range(len(initial)):
                        cells[start + cell] = initial[cell]
            else:
                cells[:] = initial


def is_specialised(spec: TableSpec, shape: tuple[int, ...], sizes: dict[str, int]) -> bool:
    """Tell whether to compile a table's length in. Where there are features, their number is so anyway."""
    if spec.axes[:1] in (("actions",), ("models",)):
        return shape[0] <= MOST_SPECIALISED_ARMS
    return bool(shape) and shape[0] == sizes.get("features")


def lowered_initial(spec: TableSpec, shape: tuple[int, ...]) -> Any:
    """Return a range, a number, or a list of numbers that is repeated until the table is full."""
    if isinstance(spec.initial, Uniform):
        return spec.initial
    if np.isscalar(spec.initial):
        return float(spec.initial) if spec.dtype is float else int(spec.initial)  # type: ignore[arg-type]
    values = np.ravel(spec.initial(shape[-1]) if callable(spec.initial) else spec.initial)
    return constant(values) if values.size else 0.0


def cells_of(declared: dict[str, TableSpec], **sizes: int) -> int:
    """Count the cells that one run needs."""
    return sum(math.prod(spec.shape(name, **sizes)) for name, spec in declared.items())
