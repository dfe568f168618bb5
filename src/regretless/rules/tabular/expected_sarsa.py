"""Expected SARSA."""

from dataclasses import dataclass

from regretless.primitives import Memory, Number, Stream
from regretless.rules.tabular.base import ActionValueRule, move_toward
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class ExpectedSarsa(ActionValueRule):
    """SARSA without the noise of the next action: average over it instead.

        Q(S, A) ← Q(S, A) + α·(R + γ·Σ π(a | S')·Q(S', a) - Q(S, A))

    The settings are those of `ActionValueRule`.

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.ExpectedSarsa(discount=0.9), episodes=100, rng=0).path()
    [0, 3, 4, 7, 8]

    Sutton and Barto (2018), section 6.6.
    """

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        target = step.reward + self.discount * step.ahead(self.expected(memory, step.next_turn))
        return move_toward(memory.q, step.state, step.action, target, self.step_size)
