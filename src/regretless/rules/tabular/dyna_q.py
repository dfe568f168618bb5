"""Dyna-Q and Dyna-Q+."""

from dataclasses import dataclass
from typing import Annotated

from regretless.base.fields import NonNegative, Whole
from regretless.base.memory import TableSpec, per_action, per_run, per_state
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Number, Stream, Table, sqrt, where
from regretless.rules.selection import highest
from regretless.rules.tabular.base import ActionValueRule, move_toward
from regretless.rules.tabular.transition import Transition

UNKNOWN, TERMINAL = -2, -1


@dataclass(frozen=True)
class DynaQ(ActionValueRule):
    """Q-learning that also replays remembered steps: a random known state, and a random action tried there.

        Q(S, A) ← Q(S, A) + α·(R + κ·√τ + γ·max Q(S', ·) - Q(S, A))

    planning_steps: how many steps to replay after each real one.
    bonus: κ, in reward units. Above 0 this is Dyna-Q+: a replay earns more the more real steps τ have
        passed since its pair was tried, and untried actions are replayed as if they led nowhere.
    The other settings are those of `ActionValueRule`.

    As in the book, the model is each pair's latest outcome, which suits problems with little chance in them.

    >>> import regretless as rl
    >>> rule = rl.DynaQ(discount=0.95, planning_steps=50)
    >>> bool(rl.simulate(rl.dyna_maze(), rule, episodes=5, runs=100, rng=0).curves().length.iloc[-1] < 25)
    True

    Sutton (1990); Sutton and Barto (2018), sections 8.2 and 8.3.
    """

    planning_steps: Annotated[int, Whole(0, 100_000)] = always_spelled(5)
    bonus: NonNegative = 0.0

    keeps_a_model = True

    def tables(self) -> dict[str, TableSpec]:
        return {
            **super().tables(),
            "next_state": per_action(UNKNOWN, int),
            "reward": per_action(),
            "tried_at": per_action(),
            "clock": per_run(),
            # Lists of what the model knows, and their lengths.
            "known_states": per_state(dtype=int),
            "state_count": per_run(dtype=int),
            "known_actions": per_action(dtype=int),
            "action_count": per_state(dtype=int),
        }

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        if memory.next_state[step.state, step.action] == UNKNOWN:
            self.discover(memory, step)
        outcome = where(step.terminated, TERMINAL, step.next_state)
        memory.next_state[step.state, step.action], memory.reward[step.state, step.action] = (
            outcome,
            step.reward,
        )
        if self.bonus > 0:
            memory.clock += 1
            memory.tried_at[step.state, step.action] = memory.clock
        error = self.back_up(memory, step, step.state, step.action, step.reward, outcome)
        for _ in range(self.planning_steps):
            state = memory.known_states[rng.integer(memory.state_count)]
            action = memory.known_actions[state, rng.integer(memory.action_count[state])]
            reward = memory.reward[state, action]
            if self.bonus > 0:
                reward += self.bonus * sqrt(memory.clock - memory.tried_at[state, action])
            self.back_up(memory, step, state, action, reward, memory.next_state[state, action])
        return error

    def back_up(
        self, memory: Memory, step: Transition, state: Number, action: Number, reward: Number, outcome: Number
    ) -> Number:
        """Make one Q-learning update."""
        target = modelled_target(memory.q, step, reward, outcome, self.discount)
        return move_toward(memory.q, state, action, target, self.step_size)

    def discover(self, memory: Memory, step: Transition) -> None:
        """List a pair that was tried for the first time; for Dyna-Q+, all of its state's pairs."""
        state = step.state
        if memory.action_count[state] == 0:
            memory.known_states[memory.state_count] = state
            memory.state_count += 1
        for action in range(len(memory.q[state])):
            listed = action == step.action or (self.bonus > 0 and step.turn.offers(action))
            if listed and memory.next_state[state, action] == UNKNOWN:
                memory.known_actions[state, memory.action_count[state]] = action
                memory.action_count[state] += 1
                memory.next_state[state, action] = state


def modelled_target(q: Table, step: Transition, reward: Number, outcome: Number, discount: float) -> Number:
    """Return Q-learning's target for a remembered reward and outcome, which is a state or TERMINAL."""
    turn = step.turn_in(max(outcome, 0))
    return reward + discount * where(outcome == TERMINAL, 0.0, highest(q[turn.state], turn))
