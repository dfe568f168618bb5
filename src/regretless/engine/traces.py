"""Plays one run, and writes down every step. It goes a buffer of rows at a time, so Ctrl-C gets through."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from regretless.base.checks import Floats
from regretless.base.seeds import Streams
from regretless.engine.states import Counts, RecentStates
from regretless.primitives import Table
from regretless.primitives.records import at_time

BUFFER_CELLS = 2**17
BANDIT_COLUMNS = ("arm", "reward", "optimal", "regret")
"""Each arm's estimate follows these, and then any features of the arm that was pulled."""
EPISODE_COLUMNS = (
    *("episode", "step", "state", "action", "reward", "next_state", "terminated", "cut", "td_error"),
    *("score_before", "score_after", "value_before", "value_after"),
)
"""Any parts of the state follow these, and then those of the next state."""


@dataclass(frozen=True)
class TraceBuffer:
    """A loop, and room for some rows of its trace."""

    loop: Any
    streams: Streams
    columns: int
    cells: Table
    rows: Table
    """One cell: the rows so far, in all fillings."""

    @classmethod
    def allocate(cls, loop: Any, streams: Streams, columns: int) -> TraceBuffer:
        """Make room for at least one row."""
        cells = np.zeros(max(BUFFER_CELLS // columns, 1) * columns)
        return cls(loop, streams, columns, cells, np.zeros(1, np.int64))

    def write(self, start: int, values: tuple[float, ...]) -> None:
        """Begin a row with these values."""
        for column, value in enumerate(values):
            self.cells[start + column] = value
        self.rows[0] += 1

    def filled(self, fill: Callable[[], None]) -> Iterator[Floats]:
        """Fill the buffer again and again, and yield its rows, until the run is over."""
        while True:
            before = self.rows[0]
            fill()
            rows = self.cells.reshape(-1, self.columns)
            yield rows[: self.rows[0] - before].copy()
            if self.rows[0] - before < len(rows):
                return


def fill_with_pulls(buffer: TraceBuffer) -> None:
    """Write a bandit's next steps. Row 0 has only the estimates before the first."""
    loop, memory, world = buffer.loop, buffer.loop.learner.storage.memory, buffer.loop.world.memory
    for start in range(0, len(buffer.cells), buffer.columns):
        step = int(buffer.rows[0])
        if step > loop.steps:
            return
        estimates = buffer.cells[start + len(BANDIT_COLUMNS) :][: len(memory.pulls)]
        rule, turn = at_time(loop.learner.rule, max(step, 1)), loop.turn(step)
        if step == 0:
            loop.start(buffer.streams)
            buffer.write(start, (nan,))
        else:
            loop.present(step, buffer.streams)
            if predicts(loop):
                for each in range(len(estimates)):
                    estimates[each] = rule.predict(memory, each, turn.features(each))
            arm, mean, reward = loop.play(step, buffer.streams)
            optimal = loop.problem.is_best(world, arm, mean)
            buffer.write(start, (float(arm), float(reward), float(optimal), float(world.best - mean)))
            if loop.context is not None:
                features = loop.context[arm] if loop.context.ndim == 2 else loop.context
                buffer.cells[start + buffer.columns - len(features) :][: len(features)] = features
        if not predicts(loop):
            for each in range(len(estimates)):
                estimates[each] = rule.estimate(memory, each)


def predicts(loop: Any) -> bool:
    """Tell whether a trace shows the predictions for each context, and not the estimates after each step."""
    return loop.context is not None and loop.learner.takes_context


def fill_with_moves(buffer: TraceBuffer) -> None:
    """Write an episodic run's next steps."""
    loop, memory, now = buffer.loop, buffer.loop.learned.memory, buffer.loop.position.memory
    if buffer.rows[0] == 0:
        loop.start(buffer.streams)
    for start in range(0, len(buffer.cells), buffer.columns):
        if loop.is_over(buffer.rows[0]):
            return
        rule = loop.rule_now()
        step = loop.act(rule, buffer.streams)
        score, value = rule.score(memory, step.state, step.action), rule.value(memory, step.turn)
        error = rule.learn(memory, step, buffer.streams.rule)
        row = (
            float(now.episode),
            float(now.step),
            float(step.state),
            float(step.action),
            float(step.reward),
            float(step.next_state),
            float(step.terminated),
            float(step.ended & (not step.terminated)),
            or_nan(error),
            float(score),
            float(rule.score(memory, step.state, step.action)),
            float(value),
            float(rule.value(memory, step.turn)),
        )
        buffer.write(start, (*row, *parts_of(loop, step.state), *parts_of(loop, step.next_state)))
        loop.move_on(step)
        if step.ended:
            loop.next_episode(buffer.streams.problem)


def parts_of(loop: Any, state: int) -> tuple[float, ...]:
    """Return the parts of a state, unless it is only a number."""
    menus = loop.problem.menus
    if not isinstance(menus, (Counts, RecentStates)):
        return ()
    observation = menus.observation(state)
    return tuple(float(part) for part in (observation if menus.is_tuple else (observation,)))


def or_nan(error: float | None) -> float:
    """Stand NaN in for the TD error of a rule that returns none."""
    return nan if error is None else float(error)
