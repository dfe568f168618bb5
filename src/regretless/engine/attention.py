"""Lets any rule fill a slate, although lower slots get less attention.

The model is position-based: an arm whose mean reward is θ in the top slot earns θ·a(s) in slot s.

a(s) is given, or else learned by comparing each arm with itself in different slots. With R(i, s) the rewards
of arm i in slot s, and N(i, s) its showings there,

    U(s, t) = Σ R(i, s)·N(i, t)/N(i, ·),    a(s) = Σ U(s, t)·a(t) / Σ U(t, s)

which is the estimator of Mantel and Haenszel (1959), for several slots. For a contextual rule, N sums the
predicted rewards instead, since an arm is put on top for the very users who like it. Each slot is taken to
get a little less than that. So an arm that has only been low is moved up, and the swap tells the truth.

A rule without contexts is told of one pull, and one reward, for each whole unit of attention that an arm has
had. Its confidence is then right, as it would not be if each reward were divided by a(s).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.base.storage import Storage
from regretless.engine.learner import Learner
from regretless.primitives import Number, Table, sqrt
from regretless.primitives.records import at_time
from regretless.rules.turn import NO_FEATURES

LEAST = 0.01
"""The least attention that a slot is taken to get, as a share of the top slot's."""
CAUTION, EXTRA_CAUTION = 0.5, 3.0
"""In standard errors; and in rewards, for a rule without contexts, whose early errors `teach` makes good."""
MOST_TYPICAL_REWARDS = 10.0
"""The most that one reward counts for in R, so that a wild one does not decide the attention."""
ROUNDING = 1e-9


def attention_tables(slots: int) -> dict[str, TableSpec]:
    """Declare the tables. Their lengths are rounded up, so that most slates share a kernel."""
    room = max(8, 2 ** (slots - 1).bit_length())
    return {
        "share": per_run(1 / np.arange(1, room + 1), shape=room),  # a
        "pairs": per_run(shape=(room, room)),  # U
        "shown": per_arm(shape=room),
        "answered": per_arm(shape=room),  # N
        "gained": per_arm(shape=room),  # R
        "total": per_run(),
        "squares": per_run(),
        "lowest": per_run(inf),
        "highest": per_run(-inf),
        "earned": per_arm(),
        # What the rule has not been told of, and the rewards that it has.
        "pulls_left_out": per_arm(),
        "rewards_left_out": per_arm(),
        "taught": per_arm(),
    }


@dataclass(frozen=True)
class Attention:
    """Stands between a slate's pulls and rewards and a `Learner`. Slots are numbered from 0."""

    storage: Storage
    """Reset it before a run."""
    slots: int
    given: Table
    """None, if the attention is to be learned."""
    contextual: bool
    weighted: bool
    """Whether the rule has `learn_seen`, which takes the attention with the reward."""

    @classmethod
    def allocate(
        cls, learner: Learner, slots: int, width: int = 1, given: Sequence[float] | None = None
    ) -> Attention:
        """Make the tables of `width` runs. `given` has at least a value for each slot."""
        return cls(
            Storage.allocate(attention_tables(slots), width, legal=None, actions=len(learner.pulls)),
            slots,
            None if given is None else np.array(given, float) / max(given),
            learner.takes_context,
            getattr(learner.rule, "takes_attention", False),
        )

    def share(self, slot: Number) -> Number:
        """Return a(s)."""
        return self.storage.memory.share[slot] if self.given is None else self.given[slot]

    def exposure(self, counts: Table, arm: Number) -> tuple[Number, Number]:
        """Return the sum of an arm's counts, and the attention that they add up to."""
        count, attention = 0.0, 0.0
        for slot in range(self.slots):
            count += counts[arm, slot]
            attention += counts[arm, slot] * self.share(slot)
        return count, attention

    def show(self, arm: Number, slot: Number) -> Number:
        """Note that an arm was put in a slot, and tell whether the rule is to count that as a pull."""
        if self.contextual:
            return True
        memory = self.storage.memory
        memory.shown[arm, slot] += 1.0
        shown, attention = self.exposure(memory.shown, arm)
        counts = shown - 1 - memory.pulls_left_out[arm] < attention - ROUNDING
        if not counts:
            memory.pulls_left_out[arm] += 1.0
        return counts

    def learn(
        self, learner: Learner, step: int, arm: Number, slot: Number, reward: Number, features: Table
    ) -> None:
        """Take in a slot's reward, in place of counting it as observed and calling `learner.learn`."""
        if not self.contextual:
            self.compare(arm, slot, reward, 1.0)
            self.teach(learner, step, arm, reward)
            return
        rule: Any = at_time(learner.rule, step)
        memory, features = learner.storage.memory, NO_FEATURES if features is None else features
        if self.given is None:
            self.compare(arm, slot, reward, self.expected(rule.predict(memory, arm, features), learner, arm))
        learner.observed[arm] += 1
        if self.weighted:
            memory.average[arm] += (reward / self.share(slot) - memory.average[arm]) / learner.observed[arm]
            rule.learn_seen(memory, arm, reward, features, self.share(slot))
        else:
            # The rule learns what the worst slot would earn, so that no reward leaves its range.
            least = 1.0
            for each in range(self.slots):
                least = min(least, self.share(each))
            learner.learn(step, arm, reward * least / self.share(slot), features)

    def expected(self, prediction: Number, learner: Learner, arm: Number) -> Number:
        """Return a prediction as a multiple of the arm's mean reward, within bounds while it is poor."""
        average = learner.storage.memory.average[arm]
        return min(max(prediction / average, 0.2), 5.0) if average > 0 else 1.0

    def teach(self, learner: Learner, step: int, arm: Number, reward: Number) -> None:
        """Pass on a reward, if one is due, which brings the rule's mean to the rewards over the attention."""
        memory = self.storage.memory
        memory.earned[arm] += reward
        memory.lowest, memory.highest = min(memory.lowest, reward), max(memory.highest, reward)
        answered, attention = self.exposure(memory.answered, arm)
        count = answered - memory.rewards_left_out[arm]
        if count - 1 < attention - ROUNDING and learner.observed[arm] < learner.pulls[arm]:
            owed = memory.earned[arm] * (count / attention) - memory.taught[arm]
            owed = min(max(owed, memory.lowest), memory.highest)
            memory.taught[arm] += owed
            learner.observed[arm] += 1
            learner.learn(step, arm, owed)
        else:
            memory.rewards_left_out[arm] += 1.0

    def compare(self, arm: Number, slot: Number, reward: Number, weight: Number) -> None:
        """Bring N, R and U up to date, and take a step toward the a that they imply."""
        memory, gain = self.storage.memory, max(reward, 0.0)
        if memory.squares > 0:
            gain = min(gain, MOST_TYPICAL_REWARDS * memory.squares / memory.total)
        self.add_to_pairs(arm, -1.0)
        memory.answered[arm, slot] += weight
        memory.gained[arm, slot] += gain
        memory.total += gain
        memory.squares += gain * gain
        self.add_to_pairs(arm, 1.0)
        if self.given is None and memory.squares > 0:
            self.estimate(memory.squares / memory.total)

    def add_to_pairs(self, arm: Number, sign: float) -> None:
        """Add an arm's terms to U, or take them out."""
        memory = self.storage.memory
        scale = sign / max(self.exposure(memory.answered, arm)[0], ROUNDING)
        for slot in range(self.slots):
            for other in range(self.slots):
                memory.pairs[slot, other] += scale * memory.gained[arm, slot] * memory.answered[arm, other]

    def estimate(self, click: Number) -> None:
        """Do a sweep of Gauss-Seidel, given the size of a typical reward above 0.

        Neighbouring slots start with one such reward between them, shared as if a(s) were 1/(s + 1).
        """
        share, pairs = self.storage.memory.share, self.storage.memory.pairs
        for slot in range(1, self.slots):
            inflow, outflow = click * slot / (slot + 1) * share[slot - 1], click
            if slot + 1 < self.slots:
                inflow += click * share[slot + 1]
                outflow += click * (slot + 1) / (slot + 2)
            for other in range(self.slots):
                if other != slot:
                    inflow += max(pairs[slot, other], 0.0) * share[other]
                    outflow += max(pairs[other, slot], 0.0)
            outflow += CAUTION * sqrt(click * outflow) + (0.0 if self.contextual else EXTRA_CAUTION * click)
            share[slot] = min(max(inflow / outflow, LEAST), 1.0)
