"""What the rules share whose index is an arm's mean reward plus a bonus."""

from __future__ import annotations

from dataclasses import dataclass

from regretless.base.memory import TableSpec
from regretless.primitives import Memory, Number, Table
from regretless.rules.bandit.index import IndexRule
from regretless.rules.bandit.ranges import be_optimistic, seen_tables

LEAST_BONUS = 1e-300
"""For a rule whose widths can be infinite, since 0·∞ is NaN."""


@dataclass(frozen=True)
class BoundRule(IndexRule):
    """Subclasses write `score`, and call `note_reward` in `learn`."""

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), **seen_tables()}

    def is_under_way(self, memory: Memory) -> Number:
        return memory.arms_observed == len(memory.observed)

    def indices(self, memory: Memory, scores: Table | None) -> Table:
        indices = super().indices(memory, scores)
        be_optimistic(indices, memory)
        return indices
