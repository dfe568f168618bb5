"""Q-learning."""

from dataclasses import dataclass

from regretless.primitives import Memory, Number, Stream
from regretless.rules.selection import highest
from regretless.rules.tabular.base import ActionValueRule, move_toward
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class QLearning(ActionValueRule):
    """Learn the value of the greedy policy while following an exploring one.

        Q(S, A) ← Q(S, A) + α·(R + γ·max Q(S', ·) - Q(S, A))

    The settings are those of `ActionValueRule`.

    >>> import regretless as rl
    >>> rule = rl.QLearning(step_size=0.5, discount=1)
    >>> len(rl.simulate(rl.cliff(), rule, episodes=500, runs=10, rng=0).path()) - 1
    13

    Watkins (1989); Sutton and Barto (2018), section 6.5.
    """

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        best = highest(memory.q[step.next_state], step.next_turn)
        target = step.reward + self.discount * step.ahead(best)
        return move_toward(memory.q, step.state, step.action, target, self.step_size)
