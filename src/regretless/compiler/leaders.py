"""Finds the highest of many scores in one pass, or in none.

A table that is scanned for its highest cell keeps its leader, and a bound on the rest. Each store updates
those, and the table is scanned again only when they no longer show who leads.
"""

from __future__ import annotations

import math
from typing import Any

from regretless.compiler import arithmetic as op
from regretless.compiler import routines
from regretless.compiler.arrays import Array, Stored, cell_type
from regretless.compiler.buffers import Buffer
from regretless.compiler.calls import Method, call, overload
from regretless.compiler.control import branch
from regretless.compiler.conversions import any_lane, assumed, cast, range_of
from regretless.compiler.errors import RestartError
from regretless.compiler.ir import BOOL, FLOAT, INT, Value, code, varies
from regretless.compiler.variables import Slot
from regretless.primitives import leaders

KEPT = "leaders"
"""The hint that lists the tables which keep their leaders, each with the loops around its scan."""


class Standing:
    """A table's leader, that cell's number, and a number that no other cell exceeds."""

    def __init__(self, table: Buffer, loops: int) -> None:
        self.table, self.loops, is_vector = table, loops, code.width > 1
        self.slots = [Slot(INT, is_vector), Slot(FLOAT, is_vector), Slot(FLOAT, is_vector, initial=math.inf)]
        for slot in self.slots:
            slot.prepare()

    def note(self, buffer: Buffer, index: tuple[Any, ...], number: Any, mask: Any) -> None:
        """Take in a store. One in a loop over the cells, or of one lane's, just calls for a scan."""
        if code.loops > self.loops or code.lane is not None or buffer.strides != self.table.strides:
            lane, code.lane = code.lane, None
            self.slots[-1].write(math.inf)
            code.lane = lane
            return
        after = call(routines.after_store, *(slot.load() for slot in self.slots), index[0], number)
        for slot, value in zip(self.slots, after, strict=True):
            slot.write(op.select(mask, value, slot.load()))

    def read(self, scores: Array) -> tuple[Any, ...]:
        """Return the three numbers. If any run needs a scan, all are brought up to date by it."""

        def rescan() -> dict[str, Any]:
            mask, code.mask = code.mask, True
            for slot, value in zip(self.slots, scanned(scores, is_exact=True), strict=True):
                slot.write(value)
            code.mask = mask
            return {}

        _, top, rival = (slot.load() for slot in self.slots)
        is_doubtful = op.bitwise_and(code.mask, op.logical_not(op.compare("gt", top, rival)))
        branch(any_lane(is_doubtful), rescan, dict)
        return tuple(slot.load() for slot in self.slots)


def keep_leaders(tables: list[Buffer]) -> None:
    """At the start of a kernel, set up the tables that an earlier try saw scanned."""
    for table in tables:
        if (loops := code.hints.get(KEPT, {}).get((table.owner, table.strides))) is not None:
            code.standings.setdefault(table.owner, Standing(table, loops))


@overload(leaders.leader_of)
def leader_of(scores: Any) -> tuple[Any, ...] | None:
    """Find the leader of a long array of floats."""
    is_long = isinstance(scores, Array) and len(scores.shape) == 1 and type(scores.shape[0]) is Value
    if (
        not is_long
        or varies(scores.shape[0])
        or scores.legal
        or code.lane is not None
        or cell_type(scores) != FLOAT
    ):
        return None
    if type(scores) is Stored and not scores.buffer.born and scores.buffer.writable and code.loops:
        if (standing := code.standings.get(scores.buffer.owner)) is None:
            code.hints.setdefault(KEPT, {})[scores.buffer.owner, scores.buffer.strides] = code.loops
            raise RestartError
        found = standing.read(scores) if standing.table.strides == scores.buffer.strides else scanned(scores)
    else:
        found = scanned(scores)
    return assumed(found[0], 0, range_of(scores.shape[0])[1] - 1), *found[1:]


def scanned(scores: Array, *, is_exact: bool = False) -> tuple[Any, ...]:
    """Scan the scores: of all runs together, or else of one run, several cells at a time."""
    if code.width > 1:
        return call(routines.top_two, scores)  # type: ignore[no-any-return]
    return call(routines.top_two_by_stretches, scores, Method(unordered_maximum), is_exact)  # type: ignore[no-any-return]


def unordered_maximum(a: Any, b: Any) -> Value:
    """Return the larger of two floats that are not NaN, in the form that LLVM can spread over a vector."""
    a, b = cast(a, FLOAT, False), cast(b, FLOAT, False)
    beats = code.pure(f"fcmp nnan nsz ogt {b}, {a.name}", BOOL, False)
    return code.pure(f"select nnan nsz {beats}, {b}, {a}", FLOAT, False)
