"""SARSA."""

from dataclasses import dataclass

from regretless.primitives import Memory, Number, Stream
from regretless.rules.tabular.base import OnPolicyRule, move_toward
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class Sarsa(OnPolicyRule):
    """Learn the value of the policy being followed, exploration and all.

        Q(S, A) ← Q(S, A) + α·(R + γ·Q(S', A') - Q(S, A))

    The settings are those of `ActionValueRule`.

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.Sarsa(discount=0.9), episodes=100, rng=0).path()
    [0, 3, 4, 7, 8]

    Rummery and Niranjan (1994); Sutton and Barto (2018), section 6.4.
    """

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        target = step.reward + self.discount * self.look_ahead(memory, step)
        return move_toward(memory.q, step.state, step.action, target, self.step_size)
