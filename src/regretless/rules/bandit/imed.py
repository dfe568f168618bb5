"""Indexed minimum empirical divergence."""

from dataclasses import dataclass

from regretless.base.fields import Range
from regretless.base.memory import TableSpec, per_arm
from regretless.primitives import Memory, Number, Table, log
from regretless.rules.bandit.divergence import coin_tables, count_pending, mean_reward, update_rate
from regretless.rules.bandit.index import IndexRule
from regretless.rules.bandit.ranges import as_fraction
from regretless.rules.base import Needs
from regretless.rules.selection import highest
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class IMED(IndexRule):
    """Pull each arm once, then the arm with the least evidence against it, for the pulls that it has had.

        pull the lowest N(a)·kl(Q(a), max Q) + ln N(a)

    reward_range: the lowest and highest reward. Problems that can pay anything else are refused.

    kl is the divergence between two coins. For rewards of 0 or 1 that is the paper's rule; for others it
    is a lower bound on the paper's divergence, so the rule explores more. N counts pulls whose reward
    is still to come; `divergence.py` says at what value.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0.1, 0.9]), rl.IMED(), steps=50, rng=0)
    >>> int(steps.arm.mode()[0])
    1

    Honda and Takemura (2015), Non-Asymptotic Analysis of a New Bandit Algorithm for Semi-Bounded Rewards.
    """

    reward_range: Range = (0.0, 1.0)

    def needs(self) -> Needs:
        return Needs(reward_range=self.reward_range)

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), **coin_tables(), "log_pulls": per_arm()}

    def score(self, memory: Memory, turn: Turn) -> Table:
        best = highest(memory.rate, turn)
        divergence = -memory.rate * log(best) - (1 - memory.rate) * log(1 - best) - memory.entropy
        return -(memory.pulls * divergence + memory.log_pulls)

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        memory.log_pulls[arm] = log(float(memory.pulls[arm]))
        count_pending(memory, arm)

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        update_rate(memory, arm, memory.successes[arm] + as_fraction(reward, self.reward_range))

    def estimate(self, memory: Memory, arm: Number) -> Number:
        return mean_reward(memory, arm, self.reward_range)
