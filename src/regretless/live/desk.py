"""The compiled part of an agent: one kernel for each class of rule, and a code that says what to do.

Every pull asks the rule to `choose` exactly once, even if the arm is already settled, and all other draws
come from a side stream that starts afresh at each step. So the arms and rewards alone, given again in
order, bring back the same memory and the same random stream.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from regretless.base.errors import InputError
from regretless.engine.learner import Learner
from regretless.primitives import Stream, Table
from regretless.primitives.records import at_time
from regretless.primitives.streams import seed_state
from regretless.rules.turn import LimitedMenu, Turn

RESET, DRAW, SELECT, SELECTED, DECIDED, UPDATE, REPORT, WARM = range(8)
UNSETTLED = -1
SIDE_STREAM = 3
"""Its purpose among a seed's streams. A simulated run has 0 to 2."""

OFF_MENU = "the rule chose an arm that is not available; its choose() must keep to turn.offers(arm)"
NO_CHANCES = "the rule's chances() gave no available arm a finite probability above 0; correct that method"


@dataclass(frozen=True)
class Desk:
    """A learner, and the tables through which Python talks to it."""

    learner: Learner
    horizon: int
    min_probability: float
    samples: int
    key: Table
    rng: Stream
    side: Stream
    steps: Table
    """One cell: the pulls so far."""
    awaited: Table
    """For each arm, the pulls by `select` that no `update` has answered."""
    offered: Table
    chances: Table
    rows: Table
    """One cell: how many of `arms` and `rewards` are in use."""
    arms: Table
    rewards: Table

    def next_turn(self) -> Turn:
        """Describe the coming decision."""
        return Turn(self.steps[0] + 1, self.horizon, LimitedMenu(self.offered))

    def side_stream(self, turn: Turn) -> Stream:
        """Start this step's side stream."""
        seed_state(self.side.state, self.key, turn.step, SIDE_STREAM)
        return self.side

    def ask(self, turn: Turn, rng: Stream) -> int:
        """Return the rule's choice."""
        arm: int = at_time(self.learner.rule, turn.step).choose(self.learner.storage.memory, turn, rng)
        if not 0 <= arm < len(self.offered) or not turn.offers(arm):
            raise InputError(OFF_MENU)
        return arm

    def explore(self) -> int:
        """Return each available arm with the least probability allowed, and otherwise UNSETTLED."""
        if self.min_probability > 0:
            turn = self.next_turn()
            rng = self.side_stream(turn)
            if rng.chance(self.min_probability * turn.menu.count()):
                return int(turn.menu.any_action(rng))
        return UNSETTLED

    def pull(self, settled: int) -> int:
        """Count a pull of the settled arm, or else of the rule's choice."""
        turn = self.next_turn()
        # An update can name a retired arm, and no rule expects a pull of one that was not on offer.
        retired = settled != UNSETTLED and not turn.offers(settled)
        if retired:
            self.offered[settled] = 1
        choice = self.ask(turn, self.rng)
        arm = choice if settled == UNSETTLED else settled
        self.steps[0] += 1
        self.learner.pulls[arm] += 1
        at_time(self.learner.rule, turn.step).chose(self.learner.storage.memory, arm, turn)
        if retired:
            self.offered[settled] = 0
        return arm

    def weigh(self, turn: Turn, rng: Stream) -> None:
        """Write each arm's probability: by the rule's formula, or else from a sample of its choices."""
        chances = self.chances
        if not at_time(self.learner.rule, turn.step).chances(self.learner.storage.memory, turn, chances):
            for arm in range(len(chances)):
                chances[arm] = 0.0
            for _ in range(self.samples):
                chances[self.ask(turn, rng)] += 1.0
        total = 0.0
        for arm in range(len(chances)):
            chances[arm] = 0.0 if chances[arm] < 0 or not turn.offers(arm) else chances[arm]
            total += chances[arm]
        if not 0 < total < inf:
            raise InputError(NO_CHANCES)
        rest = max(1 - self.min_probability * turn.menu.count(), 0.0)
        for arm in range(len(chances)):
            if turn.offers(arm):
                chances[arm] = min(self.min_probability + rest * (chances[arm] / total), 1.0)

    def draw(self) -> None:
        """Put an arm in the first row, drawn with the very probabilities left in `chances`."""
        turn = self.next_turn()
        rng = self.side_stream(turn)
        self.weigh(turn, rng)
        left = (rng.next_word() + rng.uniform()) * 2.0**-32
        for arm in range(len(self.chances)):
            if self.chances[arm] > 0 and left >= 0:
                self.arms[0] = arm
                left -= self.chances[arm]

    def handle(self, operation: int, row: int) -> None:
        """Take in one row: a pull, a reward, or both."""
        arm = self.explore() if operation == SELECT else self.arms[row]
        if operation == UPDATE and self.awaited[arm] > 0:
            self.awaited[arm] -= 1
        elif operation != REPORT:
            arm = self.pull(arm)
        if operation >= UPDATE:
            self.learner.observed[arm] += 1
            self.learner.learn(self.steps[0], arm, self.rewards[row])
        elif operation != DECIDED:
            self.awaited[arm] += 1
            self.arms[row] = arm


@dataclass(frozen=True)
class Request:
    """An operation at a desk."""

    operation: int
    desk: Desk


def serve(request: Request) -> None:
    """Carry out a request. This is the kernel."""
    desk = request.desk
    if request.operation == RESET:
        desk.learner.storage.reset(desk.rng)
    elif request.operation == DRAW:
        desk.draw()
    else:
        for row in range(desk.rows[0]):
            desk.handle(request.operation, row)
