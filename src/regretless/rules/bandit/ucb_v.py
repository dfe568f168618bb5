"""Upper confidence bounds that use each arm's variance."""

from dataclasses import dataclass

from regretless.base.fields import Positive
from regretless.base.memory import TableSpec, per_arm
from regretless.primitives import Memory, Number, Table, log, sqrt
from regretless.rules.bandit.bounds import BoundRule
from regretless.rules.bandit.ranges import note_reward, seen_range
from regretless.rules.bandit.variance import update_moments
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class UCBV(BoundRule):
    """Like UCB, but an arm whose rewards vary little is trusted sooner.

        index(a) = Q(a) + sqrt(2·V(a)·ζ·ln t / N(a)) + 3·b·ζ·ln t / N(a)

    V is the mean squared deviation of an arm's rewards.

    zeta: ζ, the weight of exploration. The paper's guarantee needs more than 1.
    b: the width of the rewards' range, in reward units. None is the range seen so far, which behaves the
        same at any scale.

    Pending pulls count as in `UCB`.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0.1, 0.9]), rl.UCBV(), steps=100, rng=0)
    >>> int(steps.arm.mode()[0])
    1

    Audibert, Munos and Szepesvári (2009), Exploration-Exploitation Tradeoff Using Variance Estimates in
    Multi-armed Bandits, with c = 1.
    """

    zeta: Positive = 1.2
    b: Positive | None = None

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), "width": per_arm(), "squares": per_arm(), "inverse": per_arm()}

    def score(self, memory: Memory, turn: Turn) -> Table:
        level = self.zeta * log(turn.step)
        b = seen_range(memory) if self.b is None else self.b
        return memory.value + sqrt(2 * level) * memory.width + 3 * b * level * memory.inverse

    def chose(self, memory: Memory, arm: Number, turn: Turn) -> None:
        memory.inverse[arm] = 1 / memory.pulls[arm]
        if memory.observed[arm] < memory.pulls[arm]:
            update_width(memory, arm)

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        note_reward(memory, arm, reward)
        update_moments(memory, arm, reward)
        update_width(memory, arm)


def update_width(memory: Memory, arm: Number) -> None:
    """Store sqrt(V/N)."""
    memory.width[arm] = sqrt(memory.squares[arm] * memory.inverse[arm] / max(memory.observed[arm], 1))
