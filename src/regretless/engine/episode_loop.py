"""The life of an episodic run. A lane starts its next episode without waiting for the others."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from regretless.base.errors import InputError
from regretless.base.measures import Measure
from regretless.base.memory import TableSpec, per_run
from regretless.base.seeds import Streams
from regretless.base.storage import Storage, cells_of
from regretless.engine import meters
from regretless.engine.accumulators import Accumulator, LanePosition
from regretless.engine.blocks import Job
from regretless.engine.curves import Curves
from regretless.engine.gym_bridge import GymBridge, stepping
from regretless.engine.learner import checked_choice
from regretless.engine.mdp_sampler import Sampler, sampler_for
from regretless.engine.progress import Progress
from regretless.engine.quantities import Curve, Quantity
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.lanes import one_run_at_a_time
from regretless.primitives.records import Static, at_time, tables_of
from regretless.primitives.tables import zeros
from regretless.problems.gym.gym_env import SteppedEnvironment
from regretless.problems.mdp.model import MDP
from regretless.rules.tabular.base import EVERY_STATE, EVERY_STEP, TabularRule
from regretless.rules.tabular.finite_horizon import planning_work
from regretless.rules.tabular.transition import StateTurn, Transition

NOT_ON_OFFER = "the rule chose an action that its state does not offer; ask turn.offers(action)"


@dataclass(frozen=True)
class EpisodeLoop:
    """A problem and a lowered rule, with its memory."""

    problem: Sampler | GymBridge
    rule: TabularRule
    learned: Storage
    position: Storage
    """Where each run stands."""
    points: Table
    """Each quantity's sum over each point of the curves. Lanes are at different episodes, so these wait."""
    meters: tuple[meters.Meter, ...]
    states: int
    actions: int
    length: int
    limit: int
    supervised: bool
    """Whether to check that the rule keeps to the actions on offer."""

    def start(self, streams: Streams) -> None:
        """Wipe the memory and begin the first episode."""
        self.learned.reset(streams.rule)
        self.position.reset(streams.problem)
        self.position.memory.state = self.problem.begin(streams.problem, True)

    def act(self, rule: TabularRule, streams: Streams) -> Transition:
        """Let the rule choose, and the problem answer."""
        now = self.position.memory
        turn = StateTurn(now.step, self.limit, self.problem.menus.of(now.state), now.state, now.episode)
        action = rule.choose(self.learned.memory, turn, streams.rule)
        if self.supervised:
            action = checked_choice(action, turn, self.actions, NOT_ON_OFFER)
        state, reward, terminated, truncated = self.problem.move(turn.state, action, streams.rewards)
        ended = terminated | truncated | (turn.step >= self.limit)
        return Transition(turn, turn.state, action, reward, state, terminated, ended, self.problem.menus)

    def play(self, rule: TabularRule, streams: Streams) -> Transition:
        """Take a step, and learn from it."""
        step = self.act(rule, streams)
        rule.learn(self.learned.memory, step, streams.rule)
        for meter in self.meters:
            meter.observe(step)
        self.move_on(step)
        return step

    def readings(self, rule: TabularRule, last: Transition) -> tuple[Number, ...]:
        """Read each meter."""
        return tuple(meter.read(rule, self.learned.memory, last) for meter in self.meters)

    def is_over(self, steps: int) -> Number:
        """Tell whether a run that has taken this many steps is over."""
        return self.position.memory.episode > self.length

    def last_episode(self) -> Number:
        """Return the number of a finished run's last episode."""
        return self.length

    def move_on(self, step: Transition) -> None:
        """Go to the next state."""
        now = self.position.memory
        now.state, now.step, now.earned = step.next_state, step.turn.step + 1, now.earned + step.reward
        now.largest_reward = max(now.largest_reward, abs(step.reward))

    def next_episode(self, rng: Stream) -> None:
        """Go to the start of the next episode."""
        now = self.position.memory
        now.step, now.earned, now.episode = 1, 0.0, now.episode + 1
        now.state = self.problem.begin(rng, False)

    def run(self, streams: Streams, curves: Curves, position: LanePosition, progress: Progress) -> None:
        """Play a whole run into the curves, unless told to stop."""
        self.start(streams)
        self.points[:] = 0.0
        now = self.position.memory
        while now.episode <= self.length:
            rule = at_time(self.rule, now.episode)
            step = self.play(rule, streams)
            if step.ended:
                with one_run_at_a_time():
                    self.close_episode(rule, step, curves, progress)
                self.next_episode(streams.problem)
            if progress.stopped():
                return
        for point in range(len(self.points)):
            sums = self.points[point]
            curves.record(point, tuple(sums[row] for row, _ in enumerate(curves.quantities)), position)

    def close_episode(self, rule: TabularRule, last: Transition, curves: Curves, progress: Progress) -> None:
        """Add an episode to its point of the curves."""
        now, point = self.position.memory, last.turn.episode - 1
        if curves.is_binned:
            point = now.point
            now.point += last.turn.episode >= curves.ends[point]
        usual = now.earned, last.turn.step, not last.terminated
        self.points[point] += (*usual, *self.readings(rule, last))
        progress.advance(1)

    def record_final(self, rng: Stream, tables: Accumulator, position: LanePosition) -> tuple[Number, ...]:
        """Record each state's value, and then each pair's score. Return the outcomes of the run."""
        episode = self.last_episode()
        rule, memory = at_time(self.rule, episode), self.learned.memory
        for state in range(self.states):
            seen = self.problem.seen_as(state)
            value, scores = read_state(rule, memory, self.problem.menus, seen, self.limit, episode)
            if value != value:
                raise InputError(
                    "a state's value has become NaN; look for 0 / 0, or inf - inf, as when a step size is so "
                    "large that the values diverge"
                )
            tables.add_and_keep(state, np.full(1, value), position)
            tables.add_and_keep(self.states + state * self.actions, scores, position)
        return (self.position.memory.largest_reward == 0,)

    def when(self, lane: int, progress: Progress) -> str:
        """Say how far a run has got."""
        now = {
            name: np.ravel(getattr(table, "cells", table))  # type: ignore[arg-type]
            for name, table in tables_of(self.position.memory).items()
        }
        step, episode = now["step"][lane], now["episode"][lane]
        return f"step {step:,} of episode {episode:,}" if episode <= self.length else "the end of a run"


def read_state(
    rule: TabularRule, memory: Memory, menus: Any, state: int, limit: int, episode: int
) -> tuple[Number, Table]:
    """Return a state's value and each action's score, as of an episode."""
    value = rule.value(memory, StateTurn(1, limit, menus.of(state), state, episode))
    return value, np.array(
        [rule.score(memory, state, action) for action in range(menus.actions)], dtype=float
    )


def position_tables(longest: int) -> dict[str, TableSpec]:
    """Declare where a run stands. Counts that are sure to fit 32 bits take half the registers."""
    most = 2**31 - 1 if longest < 2**31 - 1 else None
    counts = {"state": 0, "step": 1, "episode": 1, "point": 0}
    return {name: TableSpec((), first, int, most) for name, first in counts.items()} | {
        "earned": per_run(),
        "largest_reward": per_run(),
    }


def default_limit(states: int) -> int:
    """Return the step limit of a problem that has none: enough for a random walk across an open grid."""
    return min(max(10_000, 100 * states), 10**7)


def table_sizes(states: int, actions: int, limit: int) -> dict[str, Any]:
    """Return the length of each axis that a table can have."""
    sizes = {"states": states, "actions": actions, "pairs": states * actions, "limit": limit}
    return sizes | {EVERY_STATE: states, EVERY_STEP: limit}


@dataclass(frozen=True)
class EpisodeJob(Job):
    """A rule on a problem with states, for `length` episodes a run."""

    problem: MDP | SteppedEnvironment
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
    def sizes(self) -> dict[str, Any]:
        """The lengths of the axes that a table can have."""
        return table_sizes(self.problem.states, self.problem.actions, self.limit)

    def loop(self, width: int) -> EpisodeLoop:
        problem, ours = self.problem, self.rule.is_built_in()
        if width > 1 and not isinstance(problem, MDP):
            raise InputError(
                f"{problem.name} is stepped one run at a time, so not on lanes or a GPU; drop that option"
            )
        sampler = (
            sampler_for(problem, width, anywhere=self.rule.starts_anywhere())
            if isinstance(problem, MDP)
            else GymBridge.of(problem)
        )
        return self.loop_class(
            sampler,
            self.rule.lowered(),
            Storage.allocate(
                self.rule.tables(), width, legal=None if ours else sampler.menus.legal, **self.sizes
            ),
            Storage.allocate(position_tables(max(self.limit, self.length)), width),
            self.point_sums(width),
            tuple(meters.meter_for(entry, self, width) for entry in self.record),
            problem.states,
            Static(problem.actions),
            self.length,
            self.limit,
            not ours,
        )

    def point_sums(self, width: int) -> Table:
        """Make the table in which the points of the curves wait."""
        return zeros((len(self.ends), len(self.quantities)), float, width, by_run=True)

    def playing(self) -> contextlib.AbstractContextManager[None]:
        return super().playing() if isinstance(self.problem, MDP) else stepping()

    def table_rows(self) -> int:
        return self.problem.states * (self.problem.actions + 1)

    def count_cells(self) -> int:
        return cells_of(self.rule.tables(), **self.sizes) + len(self.quantities) * len(self.ends)

    def work(self) -> float:
        return self.length * (min(self.limit, 2 * self.problem.states) + self.planning()) + self.table_rows()

    def planning(self) -> int:
        """Guess the cost of what the rule does between episodes."""
        return planning_work(self.rule, self.problem.states, self.problem.actions, self.limit)

    @property
    def is_stepped_in_python(self) -> bool:
        return not isinstance(self.problem, MDP)
