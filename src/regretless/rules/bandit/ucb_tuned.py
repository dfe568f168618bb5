"""UCB with a bound on each arm's variance."""

from dataclasses import dataclass

import numpy as np

from regretless.base.fields import Range
from regretless.base.memory import TableSpec, per_arm
from regretless.primitives import Memory, Number, Table, log, sqrt
from regretless.rules.bandit.bounds import BoundRule
from regretless.rules.bandit.ranges import as_fraction, as_reward, note_reward
from regretless.rules.bandit.variance import update_moments
from regretless.rules.base import Needs
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class UCB1Tuned(BoundRule):
    """Like UCB, with a bonus that shrinks once an arm's rewards are known to vary little.

        index(a) = Q(a) + sqrt(ln t / N(a) · min(1/4, V(a) + sqrt(2·ln t / N(a))))

    Q and V are the mean and the mean squared deviation of an arm's rewards, as fractions of the range. The
    paper proves no bound for this rule, but finds it better than UCB in its experiments.

    reward_range: the lowest and highest reward. Problems that can pay anything else are refused.

    Pending pulls count as in `UCB`.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0.1, 0.9]), rl.UCB1Tuned(), steps=50, rng=0)
    >>> int(steps.arm.mode()[0])
    1

    Auer, Cesa-Bianchi and Fischer (2002), Finite-time Analysis of the Multiarmed Bandit Problem, section 4.
    """

    reward_range: Range = (0.0, 1.0)

    def needs(self) -> Needs:
        return Needs(reward_range=self.reward_range)

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "width": per_arm(), "squares": per_arm(), "variance": per_arm()}

    def score(self, memory: Memory, turn: Turn) -> Table:
        doubt = sqrt(log(turn.step)) * memory.width
        return memory.value + doubt * sqrt(np.minimum(1 / 4, memory.variance + sqrt(2.0) * doubt))

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        memory.width[arm] = 1 / sqrt(memory.pulls[arm])

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        fraction = as_fraction(reward, self.reward_range)
        note_reward(memory, arm, fraction)
        update_moments(memory, arm, fraction)
        memory.variance[arm] = memory.squares[arm] / memory.observed[arm]

    def estimate(self, memory: Memory, arm: Number) -> Number:
        return as_reward(memory.value[arm], self.reward_range)
