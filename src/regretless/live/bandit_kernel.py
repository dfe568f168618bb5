"""The compiled part of an agent: one kernel for each class of rule, and a code that says what to do.

Each choice asks the rule to `choose` once from its own stream, even if the arm is already settled, and all
other draws come from a side stream that starts afresh at each step. So the arms and rewards alone, given
again in order, bring back the same memory and the same random stream.

Arms are numbered by their places, as `places.py` describes.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

import numpy as np

from regretless.base.checks import LARGEST
from regretless.base.errors import InputError
from regretless.engine.attention import Attention
from regretless.engine.learner import Learner, Merits, checked_choice
from regretless.live.rewards import RewardRecord
from regretless.primitives import Stream, Table
from regretless.primitives.records import at_time
from regretless.primitives.xoshiro import seed_state
from regretless.rules.turn import MaskedActions, Turn

RESET, RESEED, PREDICT, WEIGH, DECIDE, SELECT, DECIDED, SELECTED, RECORD, REPORT, UPDATE, WARM = range(12)
"""DECIDED and SELECTED take in a choice that is already made. RECORD and those after it carry rewards."""
UNSETTLED = -1
SIDE_STREAM, RESEEDED_STREAM = 3, 4
"""Their purposes among a seed's streams. A simulated run has 0 to 2."""
ROWS, ASKS, SAMPLED, REUSES, KEEPS_SAMPLE, RECORDS_FROM = range(6)
"""The cells of `BanditKernel.modes`.

ROWS: how many rows are in use.
ASKS: 1 if the rule is asked even when the arm is settled.
SAMPLED: 1 if `rule_chances` came from a sample of choices.
REUSES: 1 if such a sample may serve the later rows of a call.
KEEPS_SAMPLE: 1 if the last call's may serve the first row.
RECORDS_FROM: the first operation whose rewards go into the record.
"""

NOT_AVAILABLE = "the rule chose an arm that is not available; its choose() must keep to turn.offers(arm)"
NO_CHANCES = "the rule's chances() gave no available arm a finite probability above 0; correct that method"
NOT_FINITE = "context must hold finite numbers; give None for a value that is missing"


@dataclass(frozen=True)
class Rows:
    """The tables through which Python and the kernel exchange a few pulls or rewards."""

    arms: Table
    rewards: Table
    slots: Table
    """From 1, or 0 outside a slate."""
    contexts: Table
    """A vector for each row, or None if there is no use for one."""
    is_forgotten: Table
    """For REPORT and WARM: whether the context was erased, and no vector can stand for that."""
    probabilities: Table
    had_chance: Table
    """A flag for each arm, row after row."""


@dataclass(frozen=True)
class BanditKernel:
    """A learner, and all that it needs to serve."""

    learner: Learner
    attention: Attention | None
    """None before the first slate."""
    contextual: bool
    horizon: int
    min_probability: float
    samples: int
    key: Table
    rng: Stream
    side: Stream
    seed: Table
    """One cell: 0, or what the streams were last restarted from."""
    steps: Table
    """One cell: the pulls so far."""
    awaited: Table
    """For each arm, the pulls by `select` that no `update` has answered."""
    record: RewardRecord
    codes: Table
    """That of the arm in each place."""
    offered: Table
    rule_chances: Table
    chances: Table
    modes: Table
    rows: Rows
    arm_rows: Table
    """A vector for each arm, or None if the arms all see the same one."""
    user_width: int
    """In a catalogue, how many features at the start of each arm's vector are the user's."""

    def next_turn(self, row: int, repeated: bool = False) -> Turn:
        """Describe the coming decision."""
        context = None
        if self.contextual:
            context = self.rows.contexts[row] if self.arm_rows is None else self.arm_rows
        return Turn(
            self.steps[0] + 1, self.horizon, MaskedActions(self.offered), context=context, repeated=repeated
        )

    def require_finite(self, features: Table) -> None:
        """Refuse a context that came by the fast path, unchecked. An origin may have been taken from it."""
        if not np.all(np.abs(features) <= 2 * LARGEST):
            raise InputError(NOT_FINITE)

    def take_context(self, operation: int, row: int) -> None:
        """Give each arm a row's user, check what the fast path wrote, and find an update's features."""
        if self.arm_rows is None:
            self.require_finite(self.rows.contexts[row])
            return
        is_new_user = self.rows.slots[row] < 2 or operation == WARM
        is_read = operation <= SELECT or operation == UPDATE or self.modes[ASKS]
        if is_new_user and is_read and operation not in (RECORD, REPORT):
            for arm in range(len(self.arm_rows)):
                for feature in range(self.user_width):
                    self.arm_rows[arm, feature] = self.rows.contexts[row, feature]
        if operation in (SELECT, UPDATE):
            for arm in range(len(self.arm_rows)):
                self.require_finite(self.arm_rows[arm])
        if operation == UPDATE:
            self.rows.contexts[row] = self.arm_rows[self.rows.arms[row]]

    def side_stream(self, turn: Turn) -> Stream:
        """Start this step's side stream."""
        seed_state(self.side.state, self.key, self.seed[0] + turn.step, SIDE_STREAM)
        return self.side

    def ask(self, turn: Turn, rng: Stream) -> int:
        """Return the rule's choice."""
        arm = at_time(self.learner.rule, turn.step).choose(self.learner.storage.memory, turn, rng)
        return checked_choice(arm, turn, len(self.offered), NOT_AVAILABLE)  # type: ignore[no-any-return]

    def explore(self, turn: Turn, rng: Stream) -> int:
        """Return each available arm with the least probability allowed, and otherwise UNSETTLED."""
        if rng.chance(self.min_probability * turn.menu.count()):
            return int(turn.menu.any_action(rng))
        return UNSETTLED

    def pull(self, operation: int, row: int, settled: int) -> int:
        """Count a pull of the settled arm, or else of the rule's choice."""
        turn, arm = self.next_turn(row, operation == DECIDE), settled
        if operation == SELECT or (operation < RECORD and self.modes[ASKS]):
            choice = self.ask(turn, self.rng)
            arm = choice if settled == UNSETTLED else settled
        self.steps[0] += 1
        if (
            self.attention is not None
            and self.rows.slots[row]
            and not self.attention.show(arm, self.rows.slots[row] - 1)
        ):
            return arm
        # An update can name a retired arm, and no rule expects a pull of one that was not on offer.
        offered, self.offered[arm] = self.offered[arm], 1
        self.learner.pull(arm, turn)
        self.offered[arm] = offered
        return arm

    def weigh(self, row: int, rng: Stream) -> None:
        """Write the rule's probability of each arm: by its formula, or else from a sample of its choices."""
        chances, is_lower = self.rule_chances, self.rows.slots[row] > 1
        turn, self.modes[SAMPLED] = self.next_turn(row, is_lower), 0
        if not self.learner.chances(turn, chances):
            chances[:] = 0.0
            for sample in range(self.samples):
                chances[self.ask(self.next_turn(row, is_lower or sample > 0), rng)] += 1.0
            self.modes[SAMPLED] = 1
        total = 0.0
        for arm in range(len(chances)):
            chances[arm] = 0.0 if chances[arm] < 0 or not turn.offers(arm) else chances[arm]
            total += chances[arm]
        if not 0 < total < inf:
            raise InputError(NO_CHANCES)
        chances /= total

    def peek(self) -> int:
        """Return the word that the rule will draw next, and leave it in the rule's stream."""
        self.side.state[:] = self.rng.state
        return int(self.side.next_word())

    def draw(self, row: int) -> int:
        """Return an arm, drawn with the very probabilities left in `chances`."""
        turn, chances, rows = self.next_turn(row), self.chances, self.rows
        rng = self.side_stream(turn)
        drawn = explored = self.explore(turn, rng)
        if not (self.modes[SAMPLED] and self.modes[REUSES if row else KEEPS_SAMPLE]):
            self.weigh(row, rng)
        # A rule that draws from its chances, such as EXP3, weights a pull only if it drew that arm itself.
        # Drawing with the same word makes its `choose` agree.
        fraction = rng.uniform()
        left = (self.peek() + fraction) * 2.0**-32
        rest = max(1 - self.min_probability * turn.menu.count(), 0.0)
        for arm in range(len(chances)):
            chance = self.rule_chances[arm]
            if explored == UNSETTLED and chance > 0 and left >= 0:
                drawn = arm
                left -= chance
            chances[arm] = min(self.min_probability + rest * chance, 1.0) if turn.offers(arm) else 0.0
            rows.had_chance[row * len(chances) + arm] = chances[arm] > 0
        rows.probabilities[row] = chances[drawn]
        return drawn

    def predict(self) -> None:
        """Put in `chances` each arm's expected reward for the first context."""
        turn = self.next_turn(0)
        predictions = Merits(at_time(self.learner.rule, turn.step), self.learner.storage.memory, turn)
        for arm in range(len(self.chances)):
            self.chances[arm] = predictions[arm]

    def take_reward(self, operation: int, row: int, arm: int) -> None:
        """Learn a row's reward, and record it if the store will not."""
        rows = self.rows
        features = None if rows.contexts is None else rows.contexts[row]
        if self.contextual and operation in (REPORT, WARM) and rows.is_forgotten[row]:
            self.average_in(row, arm)
        elif self.attention is not None and operation != RECORD and rows.slots[row]:
            self.attention.learn(
                self.learner, self.steps[0], arm, rows.slots[row] - 1, rows.rewards[row], features
            )
        elif operation != RECORD:
            self.learner.observed[arm] += 1
            self.learner.learn(self.steps[0], arm, rows.rewards[row], features)
        if operation == RECORD or operation >= self.modes[RECORDS_FROM]:
            self.record.add(self.codes[arm], rows.rewards[row], features)

    def average_in(self, row: int, arm: int) -> None:
        """Count a row's reward in its arm's mean, and keep it from the rule."""
        memory, reward = self.learner.storage.memory, self.rows.rewards[row]
        if self.attention is not None and self.rows.slots[row]:
            reward /= self.attention.share(self.rows.slots[row] - 1)
        self.learner.observed[arm] += 1
        memory.average[arm] += (reward - memory.average[arm]) / self.learner.observed[arm]

    def handle(self, operation: int, row: int) -> None:
        """Take in one row: a pull, a reward, or both."""
        if self.contextual:
            self.take_context(operation, row)
        arm = UNSETTLED if operation == SELECT else self.rows.arms[row]
        if operation in (WEIGH, DECIDE):
            arm = self.draw(row)
        elif operation == SELECT and self.min_probability > 0:
            turn = self.next_turn(row)
            arm = self.explore(turn, self.side_stream(turn))
        if operation == UPDATE and self.awaited[arm] > 0:
            self.awaited[arm] -= 1
        elif operation not in (WEIGH, RECORD, REPORT):
            self.rows.arms[row] = arm = self.pull(operation, row, arm)
        if operation >= RECORD:
            self.take_reward(operation, row, arm)
        elif operation in (SELECT, SELECTED):
            self.awaited[arm] += 1
        elif operation != WEIGH:
            self.rng.next_word()  # so that `draw` never meets a word twice, even if `choose` drew none
            if self.rows.slots[row]:
                self.offered[arm] = 0


@dataclass(frozen=True)
class BanditRequest:
    """An operation at a kernel."""

    operation: int
    kernel: BanditKernel


def serve(request: BanditRequest) -> None:
    """Carry out a request. This is the kernel."""
    kernel = request.kernel
    if request.operation == RESET:
        kernel.learner.storage.reset(kernel.rng)
        if kernel.attention is not None:
            kernel.attention.storage.reset(kernel.rng)
    elif request.operation == RESEED:
        seed_state(kernel.rng.state, kernel.key, kernel.seed[0], RESEEDED_STREAM)
    elif request.operation == PREDICT:
        if kernel.contextual:
            kernel.take_context(PREDICT, 0)
            kernel.predict()
    else:
        for row in range(kernel.modes[ROWS]):
            kernel.handle(request.operation, row)
