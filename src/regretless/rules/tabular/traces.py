"""Eligibility traces z, kept by weight. A plain table is the case of one weight a state.

Passing each change on to every eligible weight would cost hundreds of writes a step. So the traces share one
factor, `fading`, with z = fading·trace, and the changes go into one sum, `gain`. A weight is then owed
gain·trace - paid. Reading adds that, and it is settled only once the factor has grown small.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from regretless.base.memory import TableSpec, pair_list, per_run
from regretless.primitives import Memory, Number, Table, sqrt, where
from regretless.primitives.lanes import one_run_at_a_time
from regretless.rules.tabular.base import cell_of
from regretless.rules.tabular.transition import Transition

FADED = 1e-9
"""A smaller trace is dropped, so that a step costs no more on a large problem than on a small one."""
LEAST_FADING = 1e-3
"""What is owed is exact to about 1e-16 over this."""
NEAR_ZERO = 1e-200


def trace_tables(declare: Callable[[], TableSpec]) -> dict[str, TableSpec]:
    """Declare traces like the table that `declare` gives, and a list of the weights that have one."""
    tables = {"trace": declare(), "paid": declare(), "gain": per_run(), "fading": per_run(1.0)}
    tables |= {"row": pair_list(int), "column": pair_list(int), "eligible": per_run(dtype=int)}
    return {name: replace(spec, is_kept=False) for name, spec in tables.items()}


def up_to_date(table: Table, memory: Memory, index: Any) -> Any:
    """Return a cell or a row of the table, with all changes so far."""
    return table[index] + (memory.gain * memory.trace[index] - memory.paid[index])


def trace_of(table: Table, memory: Memory, step: Transition) -> Number:
    """Return the trace of this step's state, or of its pair."""
    return memory.fading * memory.trace[cell_of(table, step.state, step.action)]


def mark(table: Table, memory: Memory, step: Transition, traces: str) -> None:
    """Add 1 to this step's trace or, if traces are "replacing", make it 1."""
    if traces == "replacing" and not step.basis.is_sparse:
        raise_trace(table, memory, step, 1 - trace_of(table, memory, step))
    else:
        raise_trace(table, memory, step, 1.0, replacing=traces == "replacing")


def raise_trace(
    table: Table, memory: Memory, step: Transition, amount: Number, replacing: bool = False
) -> None:
    """Pay each weight of this step what it is owed, and raise its trace by an amount."""
    weights, traces, paid, basis = table[:], memory.trace[:], memory.paid[:], step.basis
    slot, gain, rise = basis.slot(step.state), memory.gain, basis.limited(amount) * basis.rate / memory.fading
    with one_run_at_a_time():
        listed = memory.eligible
        for number in range(basis.count):
            row, size = basis.feature(slot, number)
            cell = cell_of(table, row, step.action)
            trace = traces[cell]
            if listed < len(memory.row):  # a test of the trace here would often be mispredicted
                memory.row[listed], memory.column[listed] = row, step.action
            listed += trace == 0
            weights[cell] += gain * trace - paid[cell]
            trace = rise if replacing else trace + rise * size
            trace = where(trace == 0, NEAR_ZERO, trace)  # or the weight would be listed twice
            traces[cell], paid[cell] = trace, gain * trace
        memory.eligible = listed


def spread(table: Table, memory: Memory, step: Transition, change: Number, decay: Number) -> None:
    """Add change·z to the weights, and let the traces fade. The end of an episode clears them."""
    memory.gain += step.basis.limited(change) * memory.fading
    memory.fading *= 0.0 if step.ended else decay
    if memory.fading < LEAST_FADING:
        settle(table, memory, FADED * sqrt(step.basis.rate))


def settle(table: Table, memory: Memory, faded: Number = 0.0) -> None:
    """Pay every weight what it is owed, and drop the traces that have faded."""
    weights, traces, paid = table[:], memory.trace[:], memory.paid[:]
    with one_run_at_a_time():
        gain, fading, kept = memory.gain, memory.fading, 0
        for place in range(memory.eligible):
            row, column = memory.row[place], memory.column[place]
            cell = cell_of(table, row, column)
            weights[cell] += gain * traces[cell] - paid[cell]
            trace = fading * traces[cell]
            stays = abs(trace) > faded
            traces[cell], paid[cell] = where(stays, trace, 0.0), 0.0
            memory.row[kept], memory.column[kept] = row, column
            kept += stays
        memory.gain, memory.fading, memory.eligible = 0.0, 1.0, kept
