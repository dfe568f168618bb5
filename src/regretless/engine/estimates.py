"""Reads what a rule's weights say of any continuous states, through the rule's own `value` and `score`."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.base.storage import Storage
from regretless.compiler.errors import NoSourceError
from regretless.compiler.kernels import Bound
from regretless.engine.actor import read_state
from regretless.engine.representation import Representation, Weights
from regretless.engine.states import RecentStates
from regretless.primitives import Table
from regretless.primitives.records import at_time
from regretless.rules.tabular.base import TabularRule

BATCH = 256


@dataclass(frozen=True)
class Reading:
    """A batch of states, and room for the answers."""

    rule: TabularRule
    learned: Storage | Weights
    menus: RecentStates
    limit: int
    cells: Table
    """How many states there are, and the time at which to set the rule's schedules."""
    points: Table
    offered: Table
    values: Table
    scores: Table


def read_batch(reading: Reading) -> None:
    """Write each state's value and scores. This is the kernel."""
    count, time = reading.cells[0], reading.cells[1]
    rule, menus = at_time(reading.rule, time), reading.menus
    menus.restart()
    for row in range(count):
        state = menus.add_from(reading.points[row], reading.offered[row])
        reading.values[row], reading.scores[row] = read_state(
            rule, reading.learned.memory, menus, state, reading.limit, time
        )


class Estimates:
    """The values and scores that one run's tables give. Reading changes nothing."""

    def __init__(self, held: Representation, storage: Storage) -> None:
        menus, actions = held.recent_states(1, masks=True, size=2), held.problem.actions
        self._reading = reading = Reading(
            held.rule.lowered(),
            held.learned(storage, menus),
            menus,
            held.limit,
            np.zeros(2, np.int64),
            np.zeros((BATCH, len(held.problem.space.parts))),
            np.zeros((BATCH, actions), np.int32),
            np.zeros(BATCH),
            np.zeros((BATCH, actions)),
        )
        self._lock = threading.Lock()
        self._read: Callable[[], None]
        try:
            self._read = Bound(read_batch, reading, quickly=True)
        except NoSourceError:  # the rule ran as plain Python too
            self._read = functools.partial(read_batch, reading)

    def at(self, points: Floats, offered: NDArray[np.bool_], time: int) -> tuple[Floats, Floats]:
        """Return some states' values, which are 0 with no action on offer, and their scores, or -inf."""
        reading, values, scores = self._reading, np.empty(len(points)), np.empty(offered.shape)
        for first in range(0, len(points), BATCH):
            rows, count = slice(first, first + BATCH), min(BATCH, len(points) - first)
            with self._lock:
                reading.cells[:] = count, time
                reading.points[:count], reading.offered[:count] = points[rows], offered[rows]
                self._read()
                values[rows], scores[rows] = reading.values[:count], reading.scores[:count]
        return np.where(offered.any(axis=1), values, 0.0), np.where(offered, scores, -np.inf)
