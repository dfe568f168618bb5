"""When a simulated bandit's rewards reach the rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from regretless.base.memory import Uniform
from regretless.primitives import Number, Stream, Table
from regretless.primitives.tables import zeros
from regretless.problems.bandit.base import Bandit
from regretless.problems.bandit.delays import longest

NO_SLOT = -1


@dataclass(frozen=True)
class Pending:
    """Room for every pull whose reward can be on its way at once. That of step t has slot t % len."""

    arms: Table
    rewards: Table
    features: Table
    """None, unless the rule reads contexts."""

    @classmethod
    def allocate(cls, slots: int, width: int, features: int | None) -> Pending:
        """Make the tables of `width` runs."""
        held = None if features is None else zeros((slots, features), float, width)
        return cls(zeros((slots,), np.int32, width, most=2**31 - 1), zeros((slots,), float, width), held)

    def slot(self, step: Number) -> Number:
        """Return a step's slot."""
        return step % len(self.arms)

    def hold(self, step: int, arm: Number, reward: Number, features: Table) -> None:
        """Keep a step's pull."""
        slot = self.slot(step)
        self.arms[slot], self.rewards[slot] = arm, reward
        if self.features is not None:
            self.features[slot] = features

    def hand_over(self, slot: Number, learner: Any, step: int) -> None:
        """Teach the rule one reward."""
        arm = int(self.arms[slot])
        learner.observed[arm] += 1
        learner.learn(step, arm, self.rewards[slot], None if self.features is None else self.features[slot])


@dataclass(frozen=True)
class Immediate:
    """Each reward is learned before the next step."""

    def deliver(
        self, learner: Any, step: int, arm: Number, reward: Number, features: Table, rng: Stream
    ) -> None:
        """Hand over this step's reward."""
        learner.learn(step, arm, reward, features)


@dataclass(frozen=True)
class Late:
    """A reward is known `delay` steps later, and known rewards are handed over every `batch` steps."""

    delay: int
    batch: int
    pending: Pending

    def deliver(
        self, learner: Any, step: int, arm: Number, reward: Number, features: Table, rng: Stream
    ) -> None:
        """Hold this step's reward, and hand over those that are due."""
        self.pending.hold(step, arm, reward, features)
        if step % self.batch == 0:
            for due in range(max(step - self.batch - self.delay, 0) + 1, step - self.delay + 1):
                self.pending.hand_over(self.pending.slot(due), learner, step)


@dataclass(frozen=True)
class OutOfOrder:
    """Each reward has a random delay, and can overtake earlier ones. Each step has a list of arrivals."""

    delay: Any
    batch: int
    pending: Pending
    steps: int
    first: Table
    """By the slot of a step: the slot of a reward that arrives then."""
    following: Table
    """By the slot of a reward: that of another which arrives with it."""

    def deliver(
        self, learner: Any, step: int, arm: Number, reward: Number, features: Table, rng: Stream
    ) -> None:
        """Put this step's reward on a list, and hand over those that have arrived."""
        pending = self.pending
        if step == 1:
            self.first[:] = NO_SLOT
        pending.hold(step, arm, reward, features)
        delay = drawn(self.delay, rng)
        if step + delay <= self.steps:
            own, arrival = pending.slot(step), wrapped(pending.slot(step) + delay, len(self.first))
            self.following[own], self.first[arrival] = self.first[arrival], own
        if step % self.batch == 0:
            for now in range(step + 1 - self.batch, step + 1):
                slot = self.first[pending.slot(now)]
                self.first[pending.slot(now)] = NO_SLOT
                while slot != NO_SLOT:
                    pending.hand_over(slot, learner, step)
                    slot = self.following[slot]


@dataclass(frozen=True)
class Expiring:
    """Only successes are reported, and silence counts as 0 after `expire_after` steps.

    As in a live agent, a later report is ignored, and rewards are learned in the order of their pulls.
    """

    delay: Any
    batch: int
    pending: Pending
    expire_after: int
    known_at: Table
    """By slot."""
    oldest: Table
    """Two cells: the first step whose reward has not been learned, and its slot."""

    def deliver(
        self, learner: Any, step: int, arm: Number, reward: Number, features: Table, rng: Stream
    ) -> None:
        """Hold this step's reward, and hand over those that wait for no earlier one."""
        if step == 1:
            self.oldest[0], self.oldest[1] = 1, self.pending.slot(1)
        delay = drawn(self.delay, rng)
        is_reported = reward != 0 and delay <= self.expire_after
        self.pending.hold(step, arm, reward if is_reported else 0.0, features)
        self.known_at[self.pending.slot(step)] = step + (delay if is_reported else self.expire_after)
        if step % self.batch == 0:
            while self.oldest[0] <= step and self.known_at[self.oldest[1]] <= step:
                self.pending.hand_over(self.oldest[1], learner, step)
                self.oldest[0] += 1
                self.oldest[1] = wrapped(self.oldest[1] + 1, len(self.known_at))


Feedback: TypeAlias = Immediate | Late | OutOfOrder | Expiring


def drawn(delay: Any, rng: Stream) -> Number:
    """Draw from a lowered delay. It is called at every step, so that all rules meet the same delays."""
    if isinstance(delay, Uniform):
        return int(delay.low) + rng.integer(int(delay.high - delay.low) + 1)
    return delay if np.ndim(delay) == 0 else int(delay[rng.integer(len(delay))])


def wrapped(slot: Number, slots: int) -> Number:
    """Wrap a slot that is less than one lap past the end. Division is slow on lanes."""
    return slot if slot < slots else slot - slots


def pending_slots(problem: Bandit, steps: int) -> int:
    """Count the slots for rewards that are on their way, or return 0 if none ever is."""
    wait = longest(problem.delay) if problem.expire_after is None else problem.expire_after
    return 0 if wait == 0 and problem.batch == 1 else min(wait + problem.batch, steps)


def feedback_for(problem: Bandit, steps: int, width: int, features: int | None) -> Feedback:
    """Make the tables that hold a problem's late rewards."""
    if not (slots := pending_slots(problem, steps)):
        return Immediate()
    common = problem.lowered().delay, problem.batch, Pending.allocate(slots, width, features)
    if problem.expire_after is not None:
        known_at, oldest = (zeros((size,), np.int64, width) for size in (slots, 2))
        return Expiring(*common, problem.expire_after, known_at, oldest)
    if isinstance(problem.delay, int):
        return Late(*common)
    return OutOfOrder(*common, steps, *(zeros((slots,), np.int64, width) for _ in range(2)))
