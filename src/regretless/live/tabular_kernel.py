"""The compiled part of a tabular agent: a kernel for each class of rule, and codes for what to do."""

from __future__ import annotations

from dataclasses import dataclass

from regretless.base.storage import Storage
from regretless.engine.actor import Actor, read_state
from regretless.engine.representation import Weights
from regretless.engine.states import Counts, RecentStates
from regretless.primitives import Stream, Table
from regretless.primitives.records import at_time
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.transition import StateTurn

RESET, SELECT, UPDATE, READ = range(4)
EPISODE, STEP, STATE, ACTION, NEXT_STATE, TERMINATED, ENDED, WAITING, SETTLED = range(9)


@dataclass(frozen=True)
class TabularKernel:
    """A rule with its memory, and the cells through which Python talks to it."""

    rule: TabularRule
    learned: Storage | Weights
    menus: Counts | RecentStates
    limit: int
    continuing: bool
    rng: Stream
    now: Table
    reward: Table
    point: Table
    """The parts of the latest state, if it is continuous."""
    offered: Table
    """Its actions."""
    values: Table
    scores: Table
    """These two have a row for each numbered state."""

    def arrive(self, cell: int) -> None:
        """Put the handle of the latest state in a cell. A numbered state is there already."""
        if isinstance(self.menus, RecentStates):
            self.now[cell] = self.menus.add_from(self.point, self.offered)


@dataclass(frozen=True)
class TabularRequest:
    """An operation at a kernel."""

    operation: int
    kernel: TabularKernel


def serve(request: TabularRequest) -> None:
    """Carry out a request. This is the kernel."""
    kernel, now = request.kernel, request.kernel.now
    rule = at_time(kernel.rule, now[STEP] if kernel.continuing else now[EPISODE])
    if request.operation == RESET:
        kernel.learned.reset(kernel.rng)
        if isinstance(kernel.menus, RecentStates):
            kernel.menus.restart()
    elif request.operation == READ:
        for state in range(len(kernel.values)):
            kernel.values[state], kernel.scores[state] = read_state(
                rule, kernel.learned.memory, kernel.menus, state, kernel.limit, now[EPISODE]
            )
    else:
        if request.operation == UPDATE or now[STEP] == 1:
            kernel.arrive(NEXT_STATE if request.operation == UPDATE else STATE)
        actor = Actor(rule, kernel.learned, kernel.rng, now[SETTLED:], True)
        turn = StateTurn.of(kernel.menus, now[STATE], now[STEP], kernel.limit, now[EPISODE])
        if request.operation == SELECT:
            now[ACTION] = actor.act(turn)
        else:
            terminated, ended = now[TERMINATED] > 0, now[ENDED] > 0
            step = actor.transition(turn, now[ACTION], kernel.reward[0], now[NEXT_STATE], terminated, ended)
            rule.learn(kernel.learned.memory, step, kernel.rng)
