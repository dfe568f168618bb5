"""The test on a run's own tables, fed one reward at a time, for simulations and for rules. It compiles."""

from __future__ import annotations

from math import inf

from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.experiments import sequential
from regretless.experiments.sequential import Marks, Means, Sums
from regretless.primitives import Memory, Number

LOOK_GROWTH = 100
"""The next look comes when the count has grown by one part in this many."""


def running_tables() -> dict[str, TableSpec]:
    """Declare what a `Tally` would hold, but for the `lowest` and `highest` reward."""
    return {
        **dict.fromkeys((*Sums._fields, "shares"), TableSpec(("actions", "actions"))),
        "paid": per_arm(False, bool),
        "origin": per_run(),
        "is_binary": per_run(True, bool),
        "next_look": per_run(dtype=int),
    }


def sums_in(memory: Memory) -> Sums:
    """Gather the tables of the sums."""
    return Sums(memory.w, memory.wx, memory.ww, memory.wwx, memory.wwxx)


def count_reward(memory: Memory, arm: Number, reward: Number) -> None:
    """Add the next reward, before the caller notes it as the lowest or highest."""
    if memory.lowest == inf:
        memory.origin = reward
    memory.is_binary = memory.is_binary & ((reward == 0) | (reward == 1))
    memory.paid[arm] = memory.paid[arm] | (reward != 0)
    sequential.record(sums_in(memory), memory.shares, arm, reward - memory.origin)


def look(memory: Memory, count: Number) -> tuple[Means, Marks]:
    """Return the means in pairs and which arms are comparable, and set the count for the next look."""
    memory.next_look = count + count // LOOK_GROWTH
    means = sequential.means_of(
        sums_in(memory), memory.lowest - memory.origin, memory.highest - memory.origin
    )
    return means, memory.paid | memory.is_binary
