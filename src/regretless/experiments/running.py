"""The test on a run's own tables, fed one reward at a time, for simulations and for rules. It compiles."""

from __future__ import annotations

from math import inf
from typing import Final

from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.experiments import sequential
from regretless.experiments.sequential import Means, Sums
from regretless.primitives import Memory, Number, Table

PAIRS: Final = ("actions", "actions")
LOOK_GROWTH = 100
"""The next look comes when the steps have grown by one part in this many."""


def running_tables() -> dict[str, TableSpec]:
    """Declare what a `Tally` would hold, but for the `lowest` and `highest` reward."""
    return {
        **dict.fromkeys((*Sums._fields, "recent_share", "slow_share"), TableSpec(PAIRS)),
        "wins": TableSpec(PAIRS, False, bool),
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
    sequential.record(sums_in(memory), (memory.recent_share, memory.slow_share), arm, reward - memory.origin)


def is_due(memory: Memory, step: Number, is_last: Number = False) -> Number:
    """Tell whether to look after this step. If so, set the step of the next look."""
    due = (step >= memory.next_look or is_last) and memory.highest > memory.lowest
    if due:
        memory.next_look = step + step // LOOK_GROWTH
    return due


def rewards_in(memory: Memory, arm: Number, rival: Number) -> Means:
    """Return an arm's rewards, as weighted for comparing it with a rival."""
    sums = Sums(*(table[arm, rival] for table in sums_in(memory)))
    return sequential.means_of(sums, memory.lowest - memory.origin, memory.highest - memory.origin)


def compare(memory: Memory, wins: Table, confidence: float, margin: float = 0.0) -> None:
    """Write in each cell [i, j] whether arm i, given a margin, beats arm j."""
    arms, scaled = len(memory.paid), margin / (memory.highest - memory.lowest)
    for arm in range(arms):
        for rival in range(arms):
            mine, its = rewards_in(memory, arm, rival), rewards_in(memory, rival, arm)
            comparable = memory.is_binary or (memory.paid[arm] and memory.paid[rival])
            wins[arm, rival] = False
            if comparable and mine.mean + scaled > its.mean:
                wins[arm, rival] = sequential.beats(mine, its, arms, confidence, scaled)
