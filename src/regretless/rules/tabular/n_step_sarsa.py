"""n-step SARSA."""

from dataclasses import dataclass
from math import nan
from typing import Annotated

from regretless.base.fields import Whole
from regretless.base.memory import TableSpec
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Number, Stream, where
from regretless.rules.tabular.base import OnPolicyRule, move_toward
from regretless.rules.tabular.recent import add_recent, recent_tables
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class NStepSarsa(OnPolicyRule):
    """SARSA that waits for n rewards before it leans on an estimate.

        G = R(t+1) + γ·R(t+2) + ... + γ^(n-1)·R(t+n) + γ^n·Q(S(t+n), A(t+n))
        Q(S(t), A(t)) ← Q(S(t), A(t)) + α·(G - Q(S(t), A(t)))

    n: the number of rewards. 1 is SARSA. The other settings are those of `ActionValueRule`.

    The TD error in a trace belongs to the pair of n - 1 steps before.

    >>> import regretless as rl
    >>> rl.simulate(rl.three_by_three_maze(), rl.NStepSarsa(discount=0.9, n=3), episodes=100, rng=0).path()
    [0, 3, 4, 7, 8]

    Sutton and Barto (2018), section 7.2.
    """

    n: Annotated[int, Whole(1, 10_000)] = always_spelled(4)

    def tables(self) -> dict[str, TableSpec]:
        return {**super().tables(), **recent_tables(self.n)}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        add_recent(memory, step, self.n)
        due = step.turn.step >= self.n
        error = self.update(
            memory, self.n - 1, self.look_ahead(memory, step), where(due, self.step_size, 0.0)
        )
        if step.ended:
            self.update_last_steps(memory, step, step.chooser.settled_action())
        return where(due, error, nan)

    def update(self, memory: Memory, age: int, ahead: Number, step_size: Number) -> Number:
        """Move the pair of this age toward the rewards since, and the value that lies ahead."""
        target = ahead
        for younger in range(age + 1):
            target = memory.reward[younger] + self.discount * target
        return move_toward(memory.q, memory.state[age], memory.action[age], target, step_size)

    def update_last_steps(self, memory: Memory, step: Transition, next_action: int) -> None:
        """Update the pairs that the end of the episode leaves with fewer than n rewards."""
        for age in range(min(step.turn.step, self.n - 1) - 1, -1, -1):
            self.update(memory, age, step.ahead(memory.q[step.next_state, next_action]), self.step_size)
