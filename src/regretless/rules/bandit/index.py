"""What all index rules share: untried arms first, then the highest index."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Stream, Table, where
from regretless.primitives.leaders import takes_formulas
from regretless.rules.base import BanditRule
from regretless.rules.selection import argmax, epsilon_greedy_chances, explores
from regretless.rules.turn import Turn

MOST_SCANNED = 16
"""With more arms, the untried ones are drawn from a queue."""
NO_ARM = -1


class Unmixed:
    """The settings of an index rule that does not offer them as fields."""

    epsilon: Any = 0.0
    ties: Any = "random"


@dataclass(frozen=True)
class IndexRule(BanditRule, Unmixed):
    """A rule that pulls the arm with the highest index. Subclasses write `score` and `learn`."""

    def tables(self) -> dict[str, TableSpec]:
        return {
            "value": per_arm(),
            "score": per_arm(),
            "queue": per_arm(dtype=int),
            "queue_start": per_run(dtype=int),
            "queue_slot": per_run(dtype=int),
        }

    @abstractmethod
    def score(self, memory: Memory, turn: Turn) -> Table | None:
        """Return the arms' indices, or write them to `memory.score`. A pulled arm may have no reward yet."""

    def is_under_way(self, memory: Memory) -> Number:
        """Tell whether every arm has been tried, so that the indices are used as they are."""
        return memory.queue_start == len(memory.queue)

    def indices(self, memory: Memory, scores: Table | None) -> Table:
        """Complete what `score` returned: an arm that was never pulled has an infinite index."""
        if scores is not None:
            memory.score = scores
        if memory.queue_start < len(memory.queue):
            memory.score = where(memory.pulls == 0, inf, memory.score)
            if np.all(memory.pulls):
                memory.queue_start = len(memory.queue)
        return memory.score

    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Number:
        if explores(self.epsilon, rng):
            return turn.menu.any_action(rng)
        if (
            self.ties == "random"
            and len(memory.queue) > MOST_SCANNED
            and memory.queue_start < len(memory.queue)
        ):
            arm = draw_untried(memory, rng)
            if arm != NO_ARM and turn.offers(arm):
                return arm
        return self.highest_index(memory, self.score(memory, turn), turn, rng)

    @takes_formulas
    def highest_index(self, memory: Memory, scores: Table | None, turn: Turn, rng: Stream) -> int:
        """Return the arm with the highest index."""
        if scores is not None and self.is_under_way(memory):
            return argmax(scores, turn, rng, self.ties == "random")
        return argmax(self.indices(memory, scores), turn, rng, self.ties == "random")

    def chances(self, memory: Memory, turn: Turn, chances: Table) -> bool:
        indices = self.indices(memory, self.score(memory, turn))
        epsilon_greedy_chances(indices, self.epsilon, turn, chances, self.ties == "random")
        return True


def draw_untried(memory: Memory, rng: Stream) -> Number:
    """Return a random untried arm, or NO_ARM, without scanning the arms.

    The queue's slots from `queue_start` on hold every untried arm. A tried arm is dropped when it is
    met, as in a Fisher-Yates shuffle. A slot holds its arm less its own number, so zeros are a full queue.
    """
    queue, start, slot = memory.queue, memory.queue_start, memory.queue_slot
    arm = slot + queue[slot]
    while True:
        if slot >= start and memory.pulls[arm] > 0:
            queue[slot], start = start + queue[start] - slot, start + 1
        if start == len(queue):
            arm = NO_ARM
            break
        slot = start + rng.integer(len(queue) - start)
        arm = slot + queue[slot]
        if memory.pulls[arm] == 0:
            break
    memory.queue_start, memory.queue_slot = start, slot
    return arm
