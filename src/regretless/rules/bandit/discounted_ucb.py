"""Upper confidence bounds from a past that fades."""

from dataclasses import dataclass
from math import inf

from regretless.base.fields import NonNegative
from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Table, log, sqrt
from regretless.rules.bandit.bounds import LEAST_BONUS, BoundRule
from regretless.rules.bandit.forgetting import Discount, fade, remember
from regretless.rules.bandit.ranges import note_reward, seen_range
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class DiscountedUCB(BoundRule):
    """Run UCB with each pull and reward weighted by γ to the power of its age, for arms that change.

        index(a) = Q(a) + c·sqrt(ln ΣN / N(a))

    discount: γ, for each decision. The rule remembers about 1/(1 - γ) of them.
    c: the weight of uncertainty, in reward units; the paper's 2B·√ξ. None is the range of the rewards seen
        so far times √2, which behaves the same at any scale.

    N counts pending pulls too. A reward ages from when it comes in.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0, 1]), rl.DiscountedUCB(0.9), steps=100, rng=0)
    >>> 0 in steps.arm[-20:].tolist()
    True

    Garivier and Moulines (2011), On Upper-Confidence Bound Policies for Switching Bandit Problems.
    """

    discount: Discount = 0.999
    c: NonNegative | None = None

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "width": per_arm(inf), "count": per_arm(), "all_pulls": per_run()}

    def score(self, memory: Memory, turn: Turn) -> Table:
        c = seen_range(memory) * sqrt(2.0) if self.c is None else self.c
        bonus = max(c * sqrt(log(max(memory.all_pulls, 1.0))), LEAST_BONUS)
        return memory.value + bonus * memory.width

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        fade(memory, self.discount)
        memory.all_pulls = memory.all_pulls * self.discount + 1
        # N is held as the width 1/√N, which ages without a square root for each arm.
        memory.width *= 1 / sqrt(self.discount)
        width = memory.width[arm]
        memory.width[arm] = 1 / sqrt(1 / (width * width) + 1)

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        note_reward(memory, arm, reward)
        remember(memory, arm, reward)
