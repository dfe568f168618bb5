"""A rule on slates, as a job."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regretless.base.memory import Uniform
from regretless.base.storage import cells_of
from regretless.engine.attention import Attention, attention_tables
from regretless.engine.bandit_job import QUANTITIES, BanditJob
from regretless.engine.bandit_loop import ARM_FACTS
from regretless.engine.blocks import Job, Target
from regretless.engine.quantities import Curve, Quantity
from regretless.engine.slate_loop import Placements, SlateLoop
from regretless.primitives.records import with_fields
from regretless.primitives.tables import constant, zeros
from regretless.problems.bandit.base import Bandit
from regretless.problems.bandit.per_arm import FloatList
from regretless.problems.bandit.slate import SlateBandit
from regretless.rules.base import BanditRule

REWORDED = {
    "reward": {"phrase": "mean reward a slate"},
    "optimal": {
        "phrase": "share of slots with the right arm",
        "curves": (Curve("optimal", "Share of slots with the right arm"),),
    },
    "mean": {
        "phrase": "true mean of the slates shown",
        "curves": (Curve("average_mean", "Average true mean of the slates shown", "average"),),
    },
}


@dataclass(frozen=True)
class Decisions(BanditJob):
    """The decisions for single slots. An arm's pulls and its rewards are always counted apart."""

    @property
    def late(self) -> bool:
        return True


@dataclass(frozen=True)
class SlateJob(Job):
    """A rule on a `SlateBandit`, for `length` slates a run."""

    problem: SlateBandit
    rule: BanditRule
    min_probability: float = field(default=0.0, kw_only=True)

    def define_measures(self) -> Iterable[Quantity]:
        changes: Any = REWORDED
        return [replace(each, **changes.get(each.name, {})) for each in QUANTITIES]

    @functools.cached_property
    def decisions(self) -> Decisions:
        """The job whose tables this one plays on."""
        slots = self.problem.slots
        problem = timed_in_decisions(self.problem.problem.for_steps(self.length), slots)
        return Decisions(problem, self.rule, self.length * slots, min_probability=self.min_probability)

    def loop(self, width: int) -> SlateLoop:
        single, arms, slots = self.decisions.loop(width), self.problem.size, self.problem.slots
        attention = np.array(self.problem.attention)
        learned = Attention.allocate(
            single.learner, slots, width, self.problem.attention if self.problem.known else None
        )
        above, level = (attention[:, None] < attention).sum(axis=1), attention[:, None] == attention
        ranks = above + np.array([np.tril(level, -1).sum(axis=1), np.zeros(slots), level.sum(axis=1) - 1])
        return SlateLoop(
            **vars(single),
            placements=Placements(single.learner, learned, zeros((slots * arms,), np.int64, width)),
            attention=constant(attention),
            ranks=constant(ranks.T, np.int64),
            means_move=type(self.problem.problem).advance is not Bandit.advance,
            offered=zeros((arms,), np.int64, width),
            top=zeros((slots,), float, width),
            slate=zeros((slots,), np.int64, width, most=arms - 1),
            outcomes=zeros((slots, 3), float, width),
            showings=zeros((arms,), float, width),
        )

    def table_rows(self) -> int:
        return len(ARM_FACTS) * self.problem.size + self.problem.slots

    def count_cells(self) -> int:
        arms, slots = self.problem.size, self.problem.slots
        return self.decisions.cells + cells_of(attention_tables(slots), actions=arms) + arms * (slots + 2)

    def work(self) -> float:
        return self.decisions.work() + self.length * self.problem.slots**3 / 10

    def best_target(self) -> Target:
        return self.decisions.best_target()

    def lanes(self) -> int:
        return self.decisions.lanes()


def timed_in_decisions(problem: Bandit, slots: int) -> Bandit:
    """Restate the delays of a problem, which count slates. Rewards are handed over as a slate ends."""
    delay: Any = problem.delay
    if isinstance(delay, Uniform):
        delay = range(int(delay.low), int(delay.high) + 1)
    times = {
        "delay": delay * slots if isinstance(delay, int) else FloatList(each * slots for each in delay),
        "batch": problem.batch * slots,
        "expire_after": problem.expire_after and problem.expire_after * slots,
    }
    return with_fields(problem, times)
