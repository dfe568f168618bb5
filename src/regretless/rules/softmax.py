"""Boltzmann exploration."""

from dataclasses import dataclass
from typing import Annotated

from regretless.base.memory import Declared, Initial, per_arm
from regretless.primitives import Memory, Number, Stream, Table
from regretless.rules.base import BanditRule, update_average
from regretless.rules.schedules import Schedule, Scheduled, StepSize
from regretless.rules.turn import Turn
from regretless.rules.weighted import draw_action, softmax_chances


@dataclass(frozen=True)
class Softmax(BanditRule):
    """Pull each arm with a probability that grows exponentially with its estimated value.

        p(a) ∝ exp(Q(a)/τ),    Q(a) ← Q(a) + α·(R - Q(a))

    temperature: τ, in reward units, or a schedule. Near 0 the rule is greedy; far above the gaps between
        the arms it is uniform.
    step_size: α, or a schedule. None is 1/N(a), which makes Q the sample average.
    initial: Q before any reward, in reward units. Set it near the rewards, or the first arm pulled may
        be the only one.

    >>> import regretless as rl
    >>> steps = rl.trace(rl.BernoulliBandit(means=[0.1, 0.9]), rl.Softmax(0.2), steps=100, rng=0)
    >>> int(steps.arm.mode()[0])
    1

    Sutton and Barto (1998), Reinforcement Learning: An Introduction, first edition, section 2.3.
    """

    temperature: Annotated[float | Schedule, Scheduled(0, above=True)]
    step_size: StepSize | None = None
    initial: Initial = 0.0

    def tables(self) -> dict[str, Declared]:
        return {"value": per_arm(self.initial), "chance": per_arm()}

    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Number:
        self.chances(memory, turn, memory.chance)
        return draw_action(memory.chance, turn, rng)

    def chances(self, memory: Memory, turn: Turn, chances: Table) -> bool:
        softmax_chances(memory.value, self.temperature, turn, chances)
        return True

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        if self.step_size is None:
            update_average(memory, arm, reward)
        else:
            memory.value[arm] += self.step_size * (reward - memory.value[arm])
