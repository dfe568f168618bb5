"""A rule on a bandit, as a job: what it records, the tables that it needs, and what it costs."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regretless.base.measures import Measure
from regretless.base.storage import Storage, cells_of
from regretless.engine.bandit_loop import ARM_FACTS, BanditLoop
from regretless.engine.blocks import FEWEST_LANES, SHORT_LOOP, Job, Target
from regretless.engine.feedback import feedback_for, pending_slots
from regretless.engine.learner import Learner, all_tables, table_sizes
from regretless.engine.quantities import Curve, Quantity, own_quantities
from regretless.engine.stopping import Stopping, stopping_tables
from regretless.primitives.records import tables_of
from regretless.primitives.tables import read_only, zeros
from regretless.problems.bandit.base import Bandit
from regretless.rules.bandit.ab_test import ABTest
from regretless.rules.base import BanditRule
from regretless.rules.contextual.base import ContextualRule

REWARD = Quantity(
    "reward",
    "mean reward",
    (Curve("reward", "Mean reward"), Curve("average_reward", "Average reward so far", "average")),
    is_main=True,
)
QUANTITIES = (
    REWARD,
    Quantity(
        "optimal",
        "share of pulls on the best arm",
        (Curve("optimal", "Share of pulls on the best arm"),),
        is_main=True,
    ),
    Quantity(
        "regret",
        "total regret",
        (Curve("regret", "Total regret", "total"),),
        is_total=True,
        is_cost=True,
        is_main=True,
        is_at_risk=True,
    ),
    Quantity(
        "mean",
        "true mean of the arms pulled",
        (Curve("average_mean", "Average true mean of the arms pulled", "average"),),
    ),
)
outcome = functools.partial(Quantity, source="end", is_cost=True)
OUTCOMES = (
    outcome(
        "wrong",
        "share of wrong recommendations",
        (Curve("wrong", "Share of wrong recommendations", "reading"),),
    ),
    outcome("stuck", "share of stuck runs", is_failure=True),
    outcome("simple_regret", "mean simple regret", (Curve("simple_regret", "Simple regret", "reading"),)),
)
STOPPING_OUTCOMES = (
    outcome("duration", "mean duration", is_main=True),
    outcome(
        "undecided",
        "share of runs with no winner",
        (Curve("undecided", "Share of runs with no winner yet", "reading"),),
    ),
)
RECOMMENDATION_CURVES = ("wrong", "simple_regret")
MOST_FEATURES_ON_LANES = 72
"""With more, one run's rows fill the vectors, and the matrices of many runs would overflow the cache."""


@dataclass(frozen=True)
class BanditJob(Job):
    """A rule on a bandit, for `length` steps a run."""

    problem: Bandit
    rule: BanditRule
    record: tuple[Any, ...] = field(default=(), kw_only=True)
    """Names of RECOMMENDATION_CURVES, and own measures."""
    stop_at_confidence: float | None = field(default=None, kw_only=True)
    margin: float = field(default=0.0, kw_only=True)
    min_probability: float = field(default=0.0, kw_only=True)

    def define_measures(self) -> Iterator[Quantity]:
        yield from QUANTITIES
        for measure in self.own_measures:
            yield from own_quantities(measure)
        yield from OUTCOMES
        if self.stop_at_confidence is not None:
            yield from STOPPING_OUTCOMES

    @property
    def readings(self) -> tuple[str, ...]:
        implied = () if self.stop_at_confidence is None else ("undecided", "wrong")
        return tuple(dict.fromkeys([*implied, *(each for each in self.record if isinstance(each, str))]))

    @property
    def own_measures(self) -> tuple[Measure, ...]:
        return tuple(each for each in self.record if not isinstance(each, str))

    @functools.cached_property
    def late(self) -> bool:
        """Whether any reward arrives after the next decision."""
        return pending_slots(self.problem, self.length) > 0

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        """The lengths of the axes of the rule's tables."""
        return table_sizes(self.rule, self.problem.size, self.problem.context_shape)

    @property
    def fitted_rule(self) -> BanditRule:
        """The rule, told which features are the user's if the problem is a catalogue."""
        users = getattr(self.problem, "user_features", None)
        return (
            self.rule.for_catalogue(users)
            if users is not None and isinstance(self.rule, ContextualRule)
            else self.rule
        )

    def loop(self, width: int) -> BanditLoop:
        problem, arms = self.problem, self.problem.size
        shape, features = problem.context_shape, self.sizes.get("features")
        learner = Learner.allocate(
            self.fitted_rule, arms, width, late=self.late, steps=self.length, context_shape=shape
        )
        world = Storage.allocate(problem.tables(), width, legal=None, **problem.table_sizes)
        return BanditLoop(
            problem.lowered(),
            world,
            learner,
            feedback_for(problem, self.length, width, features),
            self.length,
            self.length * 9 // 10 + 1,
            zeros((arms,), np.int64, width),
            read_only(tables_of(world.memory)["context"]) if shape else None,
            zeros((1,), float, width) if shape else None,
            self.min_probability or None,
            self.stopping(learner, width),
            self.readings,
            tuple(measure.lowered() for measure in self.own_measures),
            zeros((1,), np.int64, width) if self.own_measures else None,
        )

    def stopping(self, learner: Learner, width: int) -> Stopping | None:
        """Make the tables of the stopping rule, if there is one."""
        if self.stop_at_confidence is None:
            return None
        storage = Storage.allocate(stopping_tables(), width, actions=self.problem.size)
        return Stopping(
            learner,
            learner.observed,
            storage,
            self.stop_at_confidence,
            isinstance(self.rule, ABTest),
            self.margin or None,
        )

    def table_rows(self) -> int:
        return len(ARM_FACTS) * self.problem.size

    def count_cells(self) -> int:
        problem, arms = self.problem, self.problem.size
        tables = cells_of(all_tables(self.fitted_rule, late=self.late), **self.sizes) + cells_of(
            problem.tables(), **problem.table_sizes
        )
        if self.stop_at_confidence is not None:
            tables += cells_of(stopping_tables(), actions=arms)
        return tables + arms + (4 + self.sizes.get("features", 0)) * pending_slots(problem, self.length)

    def best_target(self) -> Target:
        return "scalar" if self.sizes.get("features", 0) > MOST_FEATURES_ON_LANES else "lanes"

    def lanes(self) -> int:
        # Fewer leave room in the registers for the features, and in the cache for each arm's matrix.
        if self.sizes.get("models", 1) > 1 and self.sizes["features"] > 4:
            return FEWEST_LANES
        return super().lanes() // (2 if "features" in self.sizes else 1)

    def is_brief(self, runs: int) -> bool:
        return runs * self.work() < 2**15

    def has_long_loops(self) -> bool:
        return max(self.sizes.values()) > SHORT_LOOP

    def work(self) -> float:
        features = sum(self.problem.context_shape[-1:])
        per_arm = 1 + features + self.sizes.get("features", 0) ** 2 / 2
        if self.stop_at_confidence is not None:
            per_arm += 10 * self.problem.size
        return (self.length + 10) * (self.problem.size * per_arm + 20) / 30
