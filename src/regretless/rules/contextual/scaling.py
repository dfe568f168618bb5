"""Puts each feature in units of its own, and limits it, so that no one value can ruin a model.

    t = (x - origin)·scale,    limited to middle ± (3.5 + 20/n)·spread

The middle and the spread are the mean and the mean absolute deviation of the n limited values so far, after
Huber. So a wild value widens the limits little, while a feature that really moves, as a timestamp does, takes
them along. A value that repeats the one before is not counted, so a rare category keeps its range.

A feature's first two values are called 0 and 1, which presumes nothing of their size. The third says whether
one of them was wild. If so the units change, and that value has counted as one that was just a little way
off.

Huber (1964), Robust Estimation of a Location Parameter.
"""

from __future__ import annotations

import numpy as np

from regretless.base.memory import TableSpec, per_run
from regretless.base.schema import MISSING
from regretless.primitives import Memory, Number, Table, where

REACH, EARLY_REACH = 3.5, 20.0
WILD, TAMED = 10.0, 2.0
"""If one of three values is WILD times as far from the others as they are apart, it counts as TAMED times."""
TINY = 1e-150
"""Values closer together than this are equal, so that nothing overflows."""


def scaling_tables() -> dict[str, TableSpec]:
    """Declare the tables."""
    zeros = ("origin", "scale", "low", "high", "changes", "middle", "spread")
    return {
        **dict.fromkeys(zeros, per_run(shape="features")),
        "previous": per_run(MISSING, shape="features"),
        "second": per_run(MISSING, shape="features"),  # until the third comes
    }


def scaled(memory: Memory, x: Table) -> Table:
    """Return t. A missing number is taken to be the origin."""
    t = (x - memory.origin) * memory.scale
    t = where(t < memory.low, memory.low, t)
    return where(x == MISSING, 0.0, where(t > memory.high, memory.high, t))


def unscaled(memory: Memory, t: Table) -> Table:
    """Return the values of x that t stands for."""
    return memory.origin + where(memory.scale == 0, 0.0, t / memory.scale)


def measured(memory: Memory, x: Table) -> Table:
    """Take in a row's values, and return its t."""
    if np.any((x != memory.previous) & ((memory.scale == 0) | (memory.second != MISSING))):
        for i in range(len(x)):
            if x[i] != MISSING and x[i] != memory.previous[i]:
                find_units(memory, i, x[i])
    t = scaled(memory, x)
    for i in range(len(x)):
        is_new = (x[i] != memory.previous[i]) & (x[i] != MISSING) & (memory.scale[i] != 0)
        memory.previous[i] = where(x[i] == MISSING, memory.previous[i], x[i])
        memory.changes[i] += is_new
        inverse = 1 / (memory.changes[i] + 1)
        step, change = inverse * is_new, t[i] - memory.middle[i]
        memory.middle[i] += step * change
        memory.spread[i] += step * (abs(change) * (1 - step * step) - memory.spread[i])
        reach = (REACH + EARLY_REACH * inverse) * memory.spread[i]
        memory.low[i], memory.high[i] = memory.middle[i] - reach, memory.middle[i] + reach
    return t


def find_units(memory: Memory, i: int, x: Number) -> None:
    """Set a feature's origin and scale, if this is one of its first three values."""
    # A category joins a live agent when it is first 1, having been 0 until then.
    if memory.previous[i] == MISSING and not (x == 1 and memory.rewards > 0):
        memory.origin[i] = x
    first, second = memory.origin[i], memory.second[i]
    if memory.scale[i] == 0:
        if abs(x - first) > TINY:
            memory.scale[i], memory.second[i], memory.high[i] = 1 / (x - first), x, 1.0
    elif second != MISSING and min(abs(x - first), abs(x - second)) > TINY:
        memory.second[i] = MISSING
        gap = min(abs(x - first), abs(x - second))
        if memory.changes[i] < 3 and WILD * gap < abs(second - first):
            unit = TAMED * where(second > first, gap, -gap)
            memory.scale[i] = 1 / unit
            memory.origin[i] = where(gap == abs(x - first), first, second - unit)
