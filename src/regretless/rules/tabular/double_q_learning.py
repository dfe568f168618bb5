"""Double Q-learning."""

from dataclasses import dataclass

from regretless.base.memory import TableSpec, per_action
from regretless.primitives import Memory, Number, Stream, Table, where
from regretless.rules.selection import argmax
from regretless.rules.tabular.base import ActionValueRule
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class DoubleQLearning(ActionValueRule):
    """Q-learning with two tables: one picks the next action and the other values it, so luck counts less.

        Q1(S, A) ← Q1(S, A) + α·(R + γ·Q2(S', argmax Q1(S', ·)) - Q1(S, A))

    A coin decides which table is Q1 at each step. The rule acts on, and reports, their mean. The settings
    are those of `ActionValueRule`.

    >>> import regretless as rl
    >>> rules = [rl.QLearning(discount=1), rl.DoubleQLearning(discount=1)]
    >>> length = rl.simulate(rl.maximisation_bias(), rules, episodes=300, rng=0).summary().length
    >>> bool(length.iloc[1] < length.iloc[0])
    True

    Van Hasselt (2010); Sutton and Barto (2018), section 6.7.
    """

    def tables(self) -> dict[str, TableSpec]:
        return {"q1": per_action(self.initial), "q2": per_action(self.initial)}

    def current_q(self, memory: Memory, state: int) -> Table:
        return 0.5 * (memory.q1[state] + memory.q2[state])

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        heads, state, action = rng.random() < 0.5, step.state, step.action
        first, second = memory.q1[step.next_state], memory.q2[step.next_state]
        picker, judge = where(heads, first, second), where(heads, second, first)
        ahead = 0.0 if step.terminated else judge[argmax(picker, step.next_turn, rng, self.ties == "random")]
        q1, q2 = memory.q1[state, action], memory.q2[state, action]
        error = step.reward + self.discount * ahead - where(heads, q1, q2)
        if heads:
            memory.q1[state, action] = q1 + self.step_size * error
        else:
            memory.q2[state, action] = q2 + self.step_size * error
        return error
