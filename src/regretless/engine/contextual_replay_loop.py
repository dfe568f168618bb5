"""A bandit run on a log's rows and their contexts. A row counts only if the rule chooses its arm."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from regretless.base.errors import InputError
from regretless.base.seeds import Streams
from regretless.engine.bandit_job import BanditJob
from regretless.engine.bandit_loop import BanditLoop
from regretless.engine.learner import Learner, table_sizes
from regretless.primitives import Number, Table, where
from regretless.primitives.tables import constant, read_only, zeros
from regretless.rules.turn import AllActions, Turn

NO_MATCH = (
    "cannot tell: the rule's choice was not the logged arm in any row; use a log in which every arm had a "
    "chance in every context"
)


@dataclass(frozen=True, eq=False)
class LoggedRows:
    """A log's rows, with contexts as `Contexts.compact` lays them out."""

    features: int
    numbers: Table
    places: Table
    arm: Table
    reward: Table
    order: Table
    """The rows that were accepted, shuffled. Their arms are equally likely in every context."""

    def lowered(self) -> LoggedRows:
        """Return the copy that compiled code reads. A table with no columns is None."""
        return LoggedRows(
            self.features,
            constant(self.numbers) if self.numbers.size else None,
            constant(self.places, np.int32) if self.places.size else None,
            constant(self.arm, np.int32),
            constant(self.reward),
            constant(self.order, np.int64),
        )

    def write_context(self, row: Number, context: Table) -> None:
        """Spell out a row's features."""
        context[:] = 0.0
        if self.numbers is not None:
            for i in range(self.numbers.shape[1]):
                context[i] = self.numbers[row, i]
        if self.places is not None:
            for place in self.places[row]:
                if place < len(context):
                    context[place] = 1.0


@dataclass(frozen=True)
class ContextualReplayLoop(BanditLoop):
    """The accepted rows form a ring. A run enters it at random, and passes over the rows of other arms."""

    rows: LoggedRows
    features: Table
    """Those of the row in hand, or None if the rule reads none."""
    shown: Table
    """A read-only view of them, for the rule."""
    next_place: Table

    def turn(self, step: int) -> Turn:
        return Turn(step, self.steps, AllActions(len(self.learner.pulls)), context=self.shown)

    def step(self, step: int, streams: Streams) -> tuple[Number, Number, Number]:
        rows, turn, ring = self.rows, self.turn(step), len(self.rows.order)
        if step == 1:
            self.next_place[0] = streams.rewards.integer(ring)
        place, tries = self.next_place[0], 0
        while True:
            row = rows.order[place]
            place, tries = where(place + 1 < ring, place + 1, 0), tries + 1
            if self.features is not None:
                rows.write_context(row, self.features)
            arm = self.learner.choose(turn, streams.rule)
            if arm == rows.arm[row]:
                break
            if tries > ring:
                raise InputError(NO_MATCH)
        self.next_place[0] = place
        self.learner.pull(arm, turn)
        self.learner.learn(step, arm, rows.reward[row], self.shown)
        return arm, self.world.memory.mean[arm], rows.reward[row]


@dataclass(frozen=True)
class ContextualReplayJob(BanditJob):
    """A rule on a log's rows. The problem only names the arms."""

    rows: LoggedRows

    @property
    def sizes(self) -> dict[str, int]:
        return table_sizes(self.rule, self.problem.size, (self.rows.features,))

    def loop(self, width: int) -> ContextualReplayLoop:
        shape = (self.rows.features,)
        learner = Learner.allocate(
            self.rule, self.problem.size, width, late=False, steps=self.length, context_shape=shape
        )
        features = zeros(shape, float, width) if learner.takes_context else None
        return ContextualReplayLoop(
            **vars(replace(super().loop(width), learner=learner)),
            rows=self.rows.lowered(),
            features=features,
            shown=None if features is None else read_only(features),
            next_place=zeros((1,), np.int64, width),
        )

    def count_cells(self) -> int:
        return super().count_cells() + self.rows.features + 1

    def work(self) -> float:
        return super().work() * self.problem.size
