"""Lets a compiled rule play an environment that stays in Python."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from regretless.engine.states import RecentStates
from regretless.primitives import Number, Stream, Table
from regretless.primitives.records import call_python
from regretless.problems.gym.gym_env import SteppedEnvironment
from regretless.rules.tabular.transition import MaskedMenus

ACTION, SEED, STATE, REWARD, TERMINATED, TRUNCATED, FAILED, PARTS = range(8)
RESET = NO_SEED = -1

_one_at_a_time = threading.RLock()
_failures: list[BaseException] = []


class Callback(int):
    """The address of a Python function, which lives as long as this number does."""

    function: object


@dataclass(frozen=True)
class GymBridge:
    """Writes a request into `message`, and calls back for the answer."""

    callback: int
    message: Table
    offered: Table
    """For a continuous state, its actions. A numbered state's go straight into the menus."""
    menus: MaskedMenus | RecentStates

    @classmethod
    def of(cls, problem: SteppedEnvironment, recent: RecentStates | None) -> GymBridge:
        """Connect to an environment. One whose states are continuous needs a ring to keep them in."""
        message = np.zeros(PARTS + len(problem.space.parts))
        legal = np.ones((problem.states or 1, problem.actions), np.int32)
        cells: Any = message.data  # a memoryview, whose items are quicker than an array's

        def answer() -> None:
            try:
                if cells[ACTION] == RESET:
                    state, mask = problem.reset(None if cells[SEED] == NO_SEED else int(cells[SEED]))
                else:
                    state, mask, cells[REWARD], cells[TERMINATED], cells[TRUNCATED] = problem.step(
                        int(cells[ACTION])
                    )
                if recent is not None:
                    message[PARTS:], legal[0] = state, 1 if mask is None else mask
                    return
                cells[STATE] = state
                if mask is not None:
                    legal[state] = mask
            except BaseException as error:  # it cannot pass through compiled code
                _failures.append(error)
                cells[FAILED] = 1

        function = ctypes.CFUNCTYPE(None)(answer)
        callback = Callback(ctypes.cast(function, ctypes.c_void_p).value or 0)
        callback.function = function
        return cls(callback, message, legal[0] if recent else None, recent or MaskedMenus(legal))

    def seen_as(self, state: Number) -> Number:
        """Return the number that the rule is given for a state."""
        return state

    def begin(self, rng: Stream, first: bool) -> Number:
        """Reset the environment, seeding it for a run's first episode, and return its state."""
        self.message[SEED] = rng.next_word() if first else NO_SEED
        if first and isinstance(self.menus, RecentStates):
            self.menus.restart()
        return self.move(0, RESET, rng)[0]

    def move(self, state: Number, action: Number, rng: Stream) -> tuple[Number, Number, Number, Number]:
        """Return the next state, the reward, and whether the episode terminated or was truncated."""
        message = self.message
        message[ACTION] = action
        call_python(self.callback)
        if message[FAILED] > 0:
            raise RuntimeError("the environment failed")
        return self.arrive(), message[REWARD], message[TERMINATED] > 0, message[TRUNCATED] > 0

    def arrive(self) -> Number:
        """Return the number or the handle of the state in the message."""
        if isinstance(self.menus, RecentStates):
            return self.menus.add_from(self.message[PARTS:], self.offered)
        return int(self.message[STATE])


@contextlib.contextmanager
def stepping() -> Iterator[None]:
    """Give one game the use of the environment, and raise whatever the environment raised."""
    with _one_at_a_time:
        try:
            yield
        except RuntimeError:
            if _failures:
                raise _failures.pop() from None
            raise
