"""UCB that starts an arm afresh when its rewards change."""

from dataclasses import dataclass
from math import inf

from regretless.base.fields import Count, Fraction, NonNegative, Positive, Range
from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Table, log, sqrt
from regretless.rules.bandit.bounds import LEAST_BONUS, BoundRule
from regretless.rules.bandit.ranges import as_fraction, as_reward, note_reward
from regretless.rules.base import Needs
from regretless.rules.schedules import Probability
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class CusumUCB(BoundRule):
    """Run UCB, watch each arm for a change in its mean, and forget its rewards when one is detected.

        index(a) = Q(a) + c·sqrt(ln ΣN / N(a))
        g⁺ ← max(0, g⁺ + R - U - δ),    g⁻ ← max(0, g⁻ + U - R - δ)

    Q and N cover the time since the arm was last restarted, and U is the mean of its first M rewards in that
    time. Each later reward R moves the two sums, and the arm is restarted when either reaches h. Rewards are
    taken as fractions of the range.

    margin: δ, the paper's ε. Set it to about half the smallest change that matters.
    threshold: h. A higher one gives fewer false alarms, and detects a change later.
    warm_up: M.
    epsilon: the chance of pulling any arm instead, so that neglected arms are watched too; the paper's α.
    c: the weight of uncertainty; the paper's √ξ. The default is that of `UCB`.
    reward_range: the lowest and highest reward. Problems that can pay anything else are refused.

    N counts pending pulls too.

    >>> import regretless as rl
    >>> flips = rl.SwitchingBandit(rl.BernoulliBandit(means=[1]), after=200, to=[0])
    >>> float(rl.trace(flips, rl.CusumUCB(), steps=230).estimate_0.iloc[-1])
    0.0

    Liu, Lee and Shroff (2018), A Change-Detection based Framework for Piecewise-stationary Multi-Armed
    Bandit Problem.
    """

    margin: Fraction = 0.1
    threshold: Positive = 10.0
    warm_up: Count = 100
    epsilon: Probability = 0.01
    c: NonNegative = 0.5**0.5
    reward_range: Range = (0.0, 1.0)

    def needs(self) -> Needs:
        return Needs(reward_range=self.reward_range)

    def tables(self) -> dict[str, TableSpec]:
        return {
            **super().tables(),
            **dict.fromkeys(("forgotten", "usual", "rise", "fall"), per_arm()),
            "width": per_arm(inf),
            "all_forgotten": per_run(),
        }

    def score(self, memory: Memory, turn: Turn) -> Table:
        all_pulls = turn.step - 1 - memory.all_forgotten
        bonus = max(self.c * sqrt(log(max(all_pulls, 1.0))), LEAST_BONUS)
        return memory.value + bonus * memory.width

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        update_width(memory, arm)

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        fraction, count = as_fraction(reward, self.reward_range), memory.observed[arm] - memory.forgotten[arm]
        note_reward(memory, arm, fraction)
        memory.value[arm] += (fraction - memory.value[arm]) / count
        if count == self.warm_up:
            memory.usual[arm], memory.rise[arm], memory.fall[arm] = memory.value[arm], 0.0, 0.0
        elif count > self.warm_up:
            excess = fraction - memory.usual[arm]
            memory.rise[arm] = rise = max(0.0, memory.rise[arm] + excess - self.margin)
            memory.fall[arm] = fall = max(0.0, memory.fall[arm] - excess - self.margin)
            if max(rise, fall) >= self.threshold:
                memory.forgotten[arm] += count
                memory.all_forgotten += count
                update_width(memory, arm)

    def estimate(self, memory: Memory, arm: Number) -> Number:
        return as_reward(memory.value[arm], self.reward_range)


def update_width(memory: Memory, arm: Number) -> None:
    """Store 1/√N, which is infinite for an arm that was just restarted."""
    memory.width[arm] = 1 / sqrt(memory.pulls[arm] - memory.forgotten[arm])
