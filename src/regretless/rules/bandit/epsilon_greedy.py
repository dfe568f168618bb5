"""ε-greedy action selection."""

from dataclasses import dataclass

from regretless.base.memory import Initial, TableSpec, per_arm
from regretless.primitives import Memory, Number, Stream, Table
from regretless.rules.base import BanditRule
from regretless.rules.schedules import Probability, StepSize
from regretless.rules.selection import Ties, argmax, epsilon_greedy_chances
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class EpsilonGreedy(BanditRule):
    """Pull the arm that looks best, but with probability ε pull any arm.

        Q(a) ← Q(a) + α·(R - Q(a))

    epsilon: the chance of exploring, or a schedule. 0 is greedy.
    step_size: α, or a schedule. None is 1/N(a), which makes Q the sample average.
    initial: Q before any reward, in reward units. A high value makes even a greedy rule explore.
    ties: "random", or "first" for the lowest-numbered of the best arms.

    >>> import regretless as rl
    >>> coins = rl.BernoulliBandit(means=[0, 1])
    >>> rl.trace(coins, rl.EpsilonGreedy(0, initial=5, ties="first"), steps=4).arm.tolist()
    [0, 1, 1, 1]

    Sutton and Barto (2018), Reinforcement Learning: An Introduction, sections 2.2 to 2.6.
    """

    epsilon: Probability
    step_size: StepSize | None = None
    initial: Initial = 0.0
    ties: Ties = "random"

    def tables(self) -> dict[str, TableSpec]:
        return {"value": per_arm(self.initial)}

    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Number:
        if self.epsilon > 0 and rng.random() < self.epsilon:
            return turn.menu.any_action(rng)
        return argmax(memory.value, turn, rng, self.ties == "random")

    def chances(self, memory: Memory, turn: Turn, chances: Table) -> bool:
        epsilon_greedy_chances(memory.value, self.epsilon, turn, chances, self.ties == "random")
        return True

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        error = reward - memory.value[arm]
        memory.value[arm] += (
            error / memory.observed[arm] if self.step_size is None else self.step_size * error
        )
