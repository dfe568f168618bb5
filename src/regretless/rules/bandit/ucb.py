"""Upper confidence bounds."""

from dataclasses import dataclass

from regretless.base.fields import NonNegative
from regretless.base.memory import TableSpec, per_arm
from regretless.primitives import Memory, Number, Table, log, sqrt
from regretless.rules.bandit.bounds import BoundRule
from regretless.rules.bandit.ranges import note_reward, seen_range
from regretless.rules.base import update_average
from regretless.rules.schedules import Probability
from regretless.rules.selection import Ties
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class UCB(BoundRule):
    """Pull each arm once, then the arm whose mean could plausibly be highest.

        index(a) = Q(a) + c·sqrt(ln t / N(a))

    c: the weight of uncertainty, in reward units. None is Hoeffding's choice, the range of the rewards
        seen so far over √2, which behaves the same at any scale.
    epsilon: the chance of pulling any arm instead, or a schedule.
    ties: "random", or "first" for the lowest-numbered of the best arms.

    N counts pulls whose reward is still to come. Until an arm's first reward comes, its Q is the highest
    reward seen.

    >>> import regretless as rl
    >>> rl.trace(rl.GaussianBandit(arms=3), rl.UCB(c=2, ties="first"), steps=3).arm.tolist()
    [0, 1, 2]

    Auer, Cesa-Bianchi and Fischer (2002), Finite-time Analysis of the Multiarmed Bandit Problem;
    Sutton and Barto (2018), Reinforcement Learning: An Introduction, section 2.7.
    """

    c: NonNegative | None = None
    epsilon: Probability = 0.0
    ties: Ties = "random"

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "width": per_arm()}  # 1/√N, which changes for one arm at a step

    def score(self, memory: Memory, turn: Turn) -> Table:
        c = seen_range(memory) * sqrt(0.5) if self.c is None else self.c
        return memory.value + c * sqrt(log(turn.step)) * memory.width

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        memory.width[arm] = 1 / sqrt(memory.pulls[arm])

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        note_reward(memory, arm, reward)
        update_average(memory, arm, reward)
