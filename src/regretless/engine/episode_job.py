"""A rule on a problem with states, as a job: what it records, the tables that it needs, and what it costs."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from regretless.base.errors import InputError
from regretless.base.measures import Measure
from regretless.base.storage import Storage
from regretless.engine import meters
from regretless.engine.actor import may_look_ahead
from regretless.engine.blocks import Job
from regretless.engine.environment_sampler import EnvironmentSampler
from regretless.engine.episode_loop import EpisodeLoop, position_tables
from regretless.engine.gym_bridge import GymBridge, stepping
from regretless.engine.mdp_sampler import menus_of, sampler_for
from regretless.engine.quantities import Curve, Quantity
from regretless.engine.representation import Representation
from regretless.engine.states import Counts
from regretless.primitives import Table
from regretless.primitives.records import Static, tables_of
from regretless.primitives.tables import flat, zeros
from regretless.problems.environments.compiled import CompiledEnvironment
from regretless.problems.gym.gym_env import SteppedEnvironment
from regretless.problems.mdp.model import MDP
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.finite_horizon import planning_work

StateProblem: TypeAlias = MDP | CompiledEnvironment | SteppedEnvironment

CACHED_CELLS = 2**15
"""256 kB, which fit the second-level cache of any recent processor."""
USUAL_LENGTH = 200
"""A guess at an episode's steps, where the states give none."""


def default_limit(states: int | None) -> int:
    """Return the step limit of a problem that has none: enough for a random walk across an open grid."""
    return min(max(10_000, 100 * (states or 0)), 10**7)


@dataclass(frozen=True)
class EpisodeJob(Job):
    """A rule on a problem with states, for `length` episodes a run."""

    problem: StateProblem
    rule: TabularRule
    record: tuple[meters.Entry, ...] = ()
    """The further measures."""

    loop_class: ClassVar[type[EpisodeLoop]] = EpisodeLoop
    unit: ClassVar[str] = "episode"
    usual_quantities: ClassVar[tuple[Quantity, ...]] = (
        Quantity(
            "reward",
            "mean reward an episode",
            (
                Curve("reward", "Reward in the episode"),
                Curve("average_reward", "Average reward so far", "average"),
            ),
            is_main=True,
            is_at_risk=True,
        ),
        Quantity(
            "length",
            "mean length of an episode",
            (Curve("length", "Steps in the episode"), Curve("steps", "Steps so far", "total")),
            is_cost=True,
            is_main=True,
        ),
        Quantity(
            "cut",
            "share of episodes cut short",
            (Curve("cut", "Share of episodes cut short"),),
            is_cost=True,
            is_main=True,
        ),
    )

    def define_measures(self) -> Iterator[Quantity]:
        yield from self.usual_quantities
        for entry in self.record:
            yield from meters.quantities_of(entry, self.problem, self.unit)
        yield Quantity("unrewarded", "share of runs that met no reward", source="end", is_cost=True)
        yield Quantity("diverged", "share of runs whose weights diverged", source="end", is_cost=True)
        yield Quantity("value_error", "RMS error of the final values", source="tables", is_cost=True)
        yield Quantity(
            "start_error", "final squared error of the start's value", source="tables", is_cost=True
        )

    @property
    def own_measures(self) -> tuple[Measure, ...]:
        return tuple(entry for entry in self.record if not isinstance(entry, str | dict))

    @property
    def limit(self) -> int:
        """The step at which an episode is cut."""
        return self.problem.time_limit or default_limit(self.problem.states)

    @property
    def has_features(self) -> bool:
        """Whether the rule's tables are backed by weights."""
        return self.representation.features is not None

    @functools.cached_property
    def representation(self) -> Representation:
        """How the rule's tables are held."""
        return Representation(self.rule, self.problem, self.limit)

    @property
    def kept_tables(self) -> dict[str, tuple[int, ...]]:
        """The shapes of the tables that are recorded whole, after each numbered state's value and scores."""
        if not self.has_features:
            return {}
        held = self.representation
        kept = {name: spec for name, spec in held.tables.items() if spec.is_kept and spec.initial is not None}
        return {name: spec.shape(name, **held.sizes) for name, spec in kept.items()}

    def sampler(self, width: int) -> Any:
        """Make the record that plays the problem's part."""
        problem, held = self.problem, self.representation
        if isinstance(problem, MDP):
            return sampler_for(problem, width, anywhere=self.rule.starts_anywhere())
        if isinstance(problem, CompiledEnvironment):
            if problem.legal is None:
                return EnvironmentSampler.of(problem, held.recent_states(width, masks=problem.bars_actions))
            return EnvironmentSampler.of(problem, Counts.over(problem.space, menus_of(problem.legal)))
        if width > 1:
            raise InputError(
                f"{problem.name} is stepped one run at a time, so not on lanes or a GPU; drop that option"
            )
        return GymBridge.of(problem, None if problem.states else held.recent_states(1, masks=True))

    def loop(self, width: int) -> EpisodeLoop:
        held, sampler = self.representation, self.sampler(width)
        storage = held.storage(width, sampler.menus)
        return self.loop_class(
            sampler,
            held.rule.lowered(),
            held.learned(storage, sampler.menus),
            Storage.allocate(position_tables(max(self.limit, self.length), self.problem.states), width),
            zeros((1,), np.int32, width, most=2**31 - 1) if may_look_ahead(self.rule) else None,
            self.point_sums(width),
            tuple(meters.meter_for(entry, self, width) for entry in self.record),
            tuple(
                (flat(tables_of(storage.memory)[name]), name in held.weighted) for name in self.kept_tables
            ),
            self.problem.states,
            Static(self.problem.actions),
            self.length,
            self.limit,
            not self.rule.is_built_in(),
            getattr(self.problem, "continuing", False),
        )

    def point_sums(self, width: int) -> Table:
        """Make the table in which the points of the curves wait."""
        return zeros((len(self.ends), len(self.quantities)), float, width, by_run=True)

    def playing(self) -> contextlib.AbstractContextManager[None]:
        return stepping() if self.is_stepped_in_python else super().playing()

    def state_rows(self) -> int:
        """Count the values and scores of numbered states."""
        return (self.problem.states or 0) * (self.problem.actions + 1)

    def table_rows(self) -> int:
        return self.state_rows() + sum(map(math.prod, self.kept_tables.values()))

    def count_cells(self) -> int:
        return self.representation.cells() + len(self.quantities) * len(self.ends)

    def work(self) -> float:
        steps = min(self.limit, 2 * self.problem.states if self.problem.states else USUAL_LENGTH)
        return self.length * (steps * self.step_cost() + self.planning()) + self.table_rows()

    def lanes(self) -> int:
        # Each run keeps its own recent weights in the cache, and more runs would push each other's out.
        lanes = super().lanes()
        is_large = self.has_features and lanes * self.representation.cells() > CACHED_CELLS
        return lanes // 2 if is_large else lanes

    def step_cost(self) -> float:
        """Guess the cost of a step."""
        return 4 if self.has_features else 1

    def planning(self) -> int:
        """Guess the cost of what the rule does between episodes."""
        return planning_work(self.rule, self.problem.states or 0, self.problem.actions, self.limit)

    @property
    def is_stepped_in_python(self) -> bool:
        return isinstance(self.problem, SteppedEnvironment)
