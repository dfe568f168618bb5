"""The life of an episodic run. A lane starts its next episode without waiting for the others."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from regretless.base.errors import InputError
from regretless.base.memory import TableSpec, per_run
from regretless.base.seeds import Streams
from regretless.base.storage import Storage
from regretless.engine import meters
from regretless.engine.accumulators import Accumulator, LanePosition
from regretless.engine.actor import Actor, read_state
from regretless.engine.curves import Curves
from regretless.engine.progress import Progress
from regretless.engine.representation import Weights, storage_of
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.lanes import in_each_run, one_run_at_a_time
from regretless.primitives.records import at_time, tables_of
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.transition import StateTurn, Transition

DIVERGED = 1e9
"""Weights have diverged if one is so many times the square of the largest reward, or of 1."""
NAN_VALUE = (
    "a state's value has become NaN; look for 0 / 0, or inf - inf, as when a step size is so large that the "
    "values diverge"
)


@dataclass(frozen=True)
class EpisodeLoop:
    """A problem and a lowered rule, with its memory."""

    problem: Any
    """A sampler: it has `menus`, `begin`, `move` and `seen_as`."""
    rule: TabularRule
    learned: Storage | Weights
    position: Storage
    """Where each run stands."""
    settled: Table
    """As in `Actor`."""
    points: Table
    """Each quantity's sum over each point of the curves. Lanes are at different episodes, so these wait."""
    meters: tuple[meters.Meter, ...]
    kept: tuple[tuple[Table, bool], ...]
    """The tables to record whole, along one axis, and whether each holds weights."""
    states: int | None
    actions: int
    length: int
    limit: int
    supervised: bool
    """Whether to check that the rule keeps to the actions on offer."""
    continuing: bool

    @property
    def memory(self) -> Memory:
        """The cells of the rule's tables."""
        return storage_of(self.learned).memory

    def rule_now(self) -> TabularRule:
        """Return the rule with its schedules set: by the episode or, if there are none, by the step."""
        now = self.position.memory
        return at_time(self.rule, now.step if self.continuing else now.episode)

    def start(self, streams: Streams) -> None:
        """Wipe the memory and begin the first episode."""
        self.learned.reset(streams.rule)
        self.position.reset(streams.problem)
        self.position.memory.state = self.problem.begin(streams.problem, True)

    def act(self, rule: TabularRule, streams: Streams) -> Transition:
        """Let the rule choose, and the problem answer."""
        now, actor = (
            self.position.memory,
            Actor(rule, self.learned, streams.rule, self.settled, self.supervised),
        )
        turn = StateTurn.of(self.problem.menus, now.state, now.step, self.limit, now.episode)
        action = actor.act(turn)
        state, reward, terminated, truncated = self.problem.move(turn.state, action, streams.rewards)
        ended = terminated | truncated | (turn.step >= self.limit)
        return actor.transition(turn, action, reward, state, terminated, ended)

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
            rule = self.rule_now()
            step = self.play(rule, streams)
            if step.ended:
                with one_run_at_a_time():
                    self.close_episode(rule, step, curves, progress)
                self.next_episode(streams.problem)
            if progress.stopped():
                return
        self.finish()
        for point in range(len(self.points)):
            sums = self.points[point]
            curves.record(point, tuple(sums[row] for row, _ in enumerate(curves.quantities)), position)

    def finish(self) -> None:
        """Bring the tables up to date at the end of a run."""
        at_time(self.rule, self.last_episode()).make_late_updates(self.learned.memory)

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
        """Record each numbered state's value, each pair's score, and the kept tables. Return the outcomes."""
        largest_reward, row = self.position.memory.largest_reward, 0
        if self.states is not None:
            self.record_states(self.states, tables, position)
            row = self.states * (self.actions + 1)
        bound, diverged = DIVERGED * max(largest_reward * largest_reward, 1.0), in_each_run(False)
        for cells, are_weights in self.kept:
            for cell in range(len(cells)):
                value = float(cells[cell])
                tables.add((row + cell,), (value,), position)
                tables.keep(row + cell, value, position)
                diverged |= are_weights and not abs(value) < bound
            row += len(cells)
        return largest_reward == 0, diverged

    def record_states(self, states: int, tables: Accumulator, position: LanePosition) -> None:
        """Record each state's value, and then each pair's score."""
        episode = self.last_episode()
        rule, memory = at_time(self.rule, episode), self.learned.memory
        for state in range(states):
            seen = self.problem.seen_as(state)
            value, scores = read_state(rule, memory, self.problem.menus, seen, self.limit, episode)
            if value != value:
                raise InputError(NAN_VALUE)
            tables.add_and_keep(state, np.full(1, value), position)
            tables.add_and_keep(states + state * self.actions, scores, position)

    def when(self, lane: int, progress: Progress) -> str:
        """Say how far a run has got."""
        now = {
            name: np.ravel(getattr(table, "cells", table))  # type: ignore[arg-type]
            for name, table in tables_of(self.position.memory).items()
        }
        step, episode = now["step"][lane], now["episode"][lane]
        return f"step {step:,} of episode {episode:,}" if episode <= self.length else "the end of a run"


def position_tables(longest: int, states: int | None) -> dict[str, TableSpec]:
    """Declare where a run stands. Counts that are sure to fit 32 bits take half the registers."""
    most = 2**31 - 1 if longest < 2**31 - 1 else None
    counts = {"step": 1, "episode": 1, "point": 0}
    return {name: TableSpec((), first, int, most) for name, first in counts.items()} | {
        "state": TableSpec((), 0, int, most if states else None),
        "earned": per_run(),
        "largest_reward": per_run(),
    }
