"""Prioritised sweeping."""

from dataclasses import dataclass
from typing import Annotated

from regretless.base.fields import NonNegative, Whole
from regretless.base.memory import TableSpec, pair_list, per_action, per_state
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Number, Stream, where
from regretless.primitives.lanes import one_run_at_a_time
from regretless.rules.schedules import StepSize
from regretless.rules.tabular.base import ActionValueRule, move_toward
from regretless.rules.tabular.dyna_q import TERMINAL, UNKNOWN, modelled_target
from regretless.rules.tabular.priority_queue import ABSENT, pop, push, queue_tables
from regretless.rules.tabular.transition import Transition


@dataclass(frozen=True)
class PrioritisedSweeping(ActionValueRule):
    """Dyna-Q that replays first the pairs whose values are most out of date, working back from each change.

        P = |R + γ·max Q(S', ·) - Q(S, A)|

    A real step queues its pair with the priority P. A replay takes the first pair in the queue, makes its
    Q-learning update, and queues the pairs that lead to its state.

    planning_steps: the most replays after each real step.
    threshold: θ, in reward units. A pair is queued only if P is above it.
    The other settings are those of `ActionValueRule`.

    As in the book, the model is each pair's latest outcome, which suits problems with little chance in them.
    The step size is 1 by default, since a smaller one leaves an error that nothing queues again.

    >>> import regretless as rl
    >>> rule = rl.PrioritisedSweeping(discount=0.95)
    >>> bool(rl.simulate(rl.dyna_maze(), rule, episodes=5, runs=100, rng=0).curves().length.iloc[-1] < 25)
    True

    Moore and Atkeson (1993); Sutton and Barto (2018), section 8.4.
    """

    step_size: StepSize = always_spelled(1.0)
    planning_steps: Annotated[int, Whole(1, 100_000)] = always_spelled(5)
    threshold: NonNegative = 1e-9

    keeps_a_model = True

    def tables(self) -> dict[str, TableSpec]:
        model = {"next_state": per_action(UNKNOWN, int), "reward": per_action()}
        # The pairs that lead to a state form a linked list. A pair's number is state * actions + action.
        leading = {"first_leading": per_state(ABSENT, int), "next_leading": pair_list(int)}
        return {**super().tables(), **model, **leading, **queue_tables()}

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> Number:
        actions, outcome = step.turn.menus.actions, where(step.terminated, TERMINAL, step.next_state)
        if memory.next_state[step.state, step.action] != outcome:
            relink(
                memory,
                step.state * actions + step.action,
                memory.next_state[step.state, step.action],
                outcome,
            )
        memory.next_state[step.state, step.action], memory.reward[step.state, step.action] = (
            outcome,
            step.reward,
        )
        error = self.target(memory, step, step.state, step.action) - memory.q[step.state, step.action]
        if abs(error) > self.threshold or memory.waiting > 0:
            with one_run_at_a_time():
                self.consider(memory, step, step.state * actions + step.action)
                self.sweep(memory, step)
        return error

    def sweep(self, memory: Memory, step: Transition) -> None:
        """Replay the first few pairs in the queue."""
        for _ in range(self.planning_steps):
            if memory.waiting == 0:
                break
            state, action = divmod(pop(memory), step.turn.menus.actions)
            move_toward(memory.q, state, action, self.target(memory, step, state, action), self.step_size)
            pair = memory.first_leading[state]
            while pair != ABSENT:
                self.consider(memory, step, pair)
                pair = memory.next_leading[pair]

    def consider(self, memory: Memory, step: Transition, pair: Number) -> None:
        """Queue a pair if its value is far enough from its target."""
        state, action = divmod(pair, step.turn.menus.actions)
        priority = abs(self.target(memory, step, state, action) - memory.q[state, action])
        if priority > self.threshold:
            push(memory, pair, priority)

    def target(self, memory: Memory, step: Transition, state: Number, action: Number) -> Number:
        """Return a pair's target under the model."""
        reward, outcome = memory.reward[state, action], memory.next_state[state, action]
        return modelled_target(memory.q, step, reward, outcome, self.discount)


def relink(memory: Memory, pair: Number, old: Number, new: Number) -> None:
    """Move a pair from one outcome's list of leading pairs to another's. Only states have lists."""
    if old >= 0:
        earlier = memory.first_leading[old]
        if earlier == pair:
            memory.first_leading[old] = memory.next_leading[pair]
        else:
            while memory.next_leading[earlier] != pair:
                earlier = memory.next_leading[earlier]
            memory.next_leading[earlier] = memory.next_leading[pair]
    if new >= 0:
        memory.next_leading[pair], memory.first_leading[new] = memory.first_leading[new], pair
