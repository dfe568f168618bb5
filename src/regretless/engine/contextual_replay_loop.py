"""A bandit run on a log's rows and their contexts. A row counts only if the rule chooses its arm."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from regretless.base.errors import InputError
from regretless.base.seeds import Streams
from regretless.engine.bandit_job import BanditJob
from regretless.engine.bandit_loop import BanditLoop
from regretless.engine.learner import Learner, table_sizes
from regretless.primitives import Number, Table, where
from regretless.primitives.tables import constant, read_only, zeros
from regretless.rules.contextual.base import ContextualRule
from regretless.rules.turn import AllActions, MaskedActions, Turn

NO_MATCH = (
    "cannot tell: the rule's choice was not the logged arm in any row; use a log in which every arm had a "
    "chance in every context"
)


@dataclass(frozen=True, eq=False)
class ArmVectors:
    """The features of the arms that were on offer in a log's rows."""

    vectors: Table
    sets: Table
    """For each set of arms on offer, each arm's position in `vectors`, or -1."""
    of_row: Table
    is_catalogue: bool
    """Whether the features are the arms' own, and not a part of each context."""
    changes: bool
    """Whether arms come and go, so that a run must meet the rows in their order, from the first."""

    def lowered(self) -> ArmVectors:
        """Return the copy that compiled code reads."""
        sets, of_row = constant(self.sets, np.int32), constant(self.of_row, np.int32)
        return replace(self, vectors=constant(self.vectors), sets=sets, of_row=of_row)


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
    arms: ArmVectors | None = None

    def lowered(self) -> LoggedRows:
        """Return the copy that compiled code reads. A table with no columns is None."""
        return LoggedRows(
            self.features,
            constant(self.numbers) if self.numbers.size else None,
            constant(self.places, np.int32) if self.places.size else None,
            constant(self.arm, np.int32),
            constant(self.reward),
            constant(self.order, np.int64),
            self.arms and self.arms.lowered(),
        )

    def shape(self, arms: int) -> tuple[int, ...]:
        """Return that of the context that a rule sees."""
        return (self.features,) if self.arms is None else (arms, self.features + self.arms.vectors.shape[1])

    def write_arms(self, row: Number, offered: Table, context: Table) -> None:
        """Mark the arms that a row had on offer, and give each its features, after the user's."""
        assert self.arms is not None
        state, vectors = self.arms.of_row[row], self.arms.vectors
        for arm in range(len(offered)):
            position = self.arms.sets[state, arm]
            offered[arm] = position >= 0
            if context is not None and position >= 0:
                self.write_context(row, context[arm])
                for i in range(vectors.shape[1]):
                    context[arm, len(context[arm]) - vectors.shape[1] + i] = vectors[position, i]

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
    offered: Table
    """1 for each arm that the row in hand had on offer, or None if all always were."""
    next_place: Table

    def turn(self, step: int) -> Turn:
        menu = AllActions(len(self.learner.pulls)) if self.offered is None else MaskedActions(self.offered)
        return Turn(step, self.steps, menu, context=self.shown)

    def step(self, step: int, streams: Streams) -> tuple[Number, Number, Number]:
        rows, turn, ring = self.rows, self.turn(step), len(self.rows.order)
        if step == 1:
            self.next_place[0] = (
                0 if rows.arms is not None and rows.arms.changes else streams.rewards.integer(ring)
            )
        place, tries = self.next_place[0], 0
        while True:
            row = rows.order[place]
            place, tries = where(place + 1 < ring, place + 1, 0), tries + 1
            if self.offered is not None:
                rows.write_arms(row, self.offered, self.features)
            elif self.features is not None:
                rows.write_context(row, self.features)
            arm = self.learner.choose(turn, streams.rule)
            if arm == rows.arm[row]:
                break
            if tries > ring:
                raise InputError(NO_MATCH)
        self.next_place[0] = place
        self.learner.pull(arm, turn)
        self.learner.learn(step, arm, rows.reward[row], turn.features(arm))
        return arm, self.world.memory.mean[arm], rows.reward[row]


@dataclass(frozen=True)
class ContextualReplayJob(BanditJob):
    """A rule on a log's rows. The problem only names the arms."""

    rows: LoggedRows

    @property
    def sizes(self) -> dict[str, int]:
        return table_sizes(self.rule, self.problem.size, self.rows.shape(self.problem.size))

    def loop(self, width: int) -> ContextualReplayLoop:
        arms, rule = self.problem.size, self.rule
        if isinstance(rule, ContextualRule) and self.rows.arms is not None and self.rows.arms.is_catalogue:
            rule = rule.for_catalogue(self.rows.features)
        shape = self.rows.shape(arms)
        learner = Learner.allocate(rule, arms, width, late=False, steps=self.length, context_shape=shape)
        features = zeros(shape, float, width) if learner.takes_context else None
        return ContextualReplayLoop(
            **vars(replace(super().loop(width), learner=learner)),
            rows=self.rows.lowered(),
            features=features,
            shown=None if features is None else read_only(features),
            offered=None if self.rows.arms is None else zeros((arms,), np.int64, width),
            next_place=zeros((1,), np.int64, width),
        )

    def count_cells(self) -> int:
        return super().count_cells() + math.prod(self.rows.shape(self.problem.size)) + self.problem.size + 1

    def work(self) -> float:
        return super().work() * self.problem.size
