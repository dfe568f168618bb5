"""Plays one run, and writes down every step. It goes a page of rows at a time, so Ctrl-C gets through."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from regretless.base.checks import Floats
from regretless.base.seeds import Streams
from regretless.primitives import Table
from regretless.primitives.records import at_time

PAGE_CELLS = 2**17
BANDIT_COLUMNS = ("arm", "reward", "optimal", "regret")
"""Each arm's estimate follows these."""
EPISODE_COLUMNS = (
    *("episode", "step", "state", "action", "reward", "next_state", "terminated", "cut", "td_error"),
    *("score_before", "score_after", "value_before", "value_after"),
)


@dataclass(frozen=True)
class Page:
    """A game, and room for some rows of its trace."""

    game: Any
    streams: Streams
    columns: int
    cells: Table
    rows: Table
    """One cell: the rows so far, on all pages."""

    @classmethod
    def allocate(cls, game: Any, streams: Streams, columns: int) -> Page:
        """Make room for at least one row."""
        cells = Table.zeros((max(PAGE_CELLS // columns, 1) * columns,))
        return cls(game, streams, columns, cells, Table.zeros((1,), np.int64))

    def write(self, start: int, values: tuple[float, ...]) -> None:
        """Begin a row with these values."""
        for column, value in enumerate(values):
            self.cells[start + column] = value
        self.rows[0] += 1

    def turned(self, fill: Callable[[Page], None]) -> Iterator[Floats]:
        """Fill the page again and again, and yield its rows, until the run is over."""
        while True:
            before = self.rows[0]
            fill(self)
            rows = self.cells.cells.reshape(-1, self.columns)
            yield rows[: self.rows[0] - before].copy()
            if self.rows[0] - before < len(rows):
                return


def fill_with_pulls(page: Page) -> None:
    """Write a bandit's next steps. Row 0 has only the estimates before the first."""
    game, memory, world = page.game, page.game.learner.storage.memory, page.game.world.memory
    for start in range(0, len(page.cells), page.columns):
        step = int(page.rows[0])
        if step > game.steps:
            return
        if step == 0:
            game.start(page.streams)
            page.write(start, (nan,))
        else:
            arm, mean, reward = game.play(step, page.streams)
            optimal = game.problem.is_best(world, arm, mean)
            page.write(start, (float(arm), float(reward), float(optimal), float(world.best - mean)))
        rule = at_time(game.learner.rule, max(step, 1))
        for each in range(len(memory.pulls)):
            page.cells[start + len(BANDIT_COLUMNS) + each] = rule.estimate(memory, each)


def fill_with_moves(page: Page) -> None:
    """Write an episodic run's next steps."""
    game, memory, now = page.game, page.game.learned.memory, page.game.progress.memory
    if page.rows[0] == 0:
        game.start(page.streams)
    for start in range(0, len(page.cells), page.columns):
        if now.episode > game.episodes:
            return
        rule = at_time(game.rule, now.episode)
        step = game.act(rule, page.streams)
        score, value = rule.score(memory, step.state, step.action), rule.value(memory, step.turn)
        error = rule.learn(memory, step, page.streams.rule)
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
        page.write(start, row)
        game.move_on(step, page.streams.problem)


def or_nan(error: float | None) -> float:
    """Stand NaN in for the TD error of a rule that returns none."""
    return nan if error is None else float(error)
