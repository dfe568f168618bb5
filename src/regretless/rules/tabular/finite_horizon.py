"""What the rules that solve a model of the problem between episodes share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

from regretless.base.memory import TableSpec
from regretless.primitives import Memory, Number, Stream
from regretless.rules.base import Needs
from regretless.rules.selection import argmax, highest
from regretless.rules.tabular.base import EVERY_STATE, EVERY_STEP, TabularRule
from regretless.rules.tabular.transition import StateTurn, Transition


@dataclass(frozen=True)
class FiniteHorizonRule(TabularRule):
    """A rule that seeks the most reward within the time limit H, with no discount.

    After each episode it makes a model from all that it has seen, and solves that by backward induction.
    It then acts greedily on `q[steps left - 1, state, action]`. The first episode is played at random.
    Its values are those of the latest plan, with all H steps left.
    Subclasses write `make_model` and `back_up`.
    """

    keeps_a_model = True

    def needs(self) -> Needs:
        return Needs(horizon=True)

    def tables(self) -> dict[str, TableSpec]:
        by_pair, by_outcome = (
            TableSpec((EVERY_STATE, "actions")),
            TableSpec((EVERY_STATE, "actions", EVERY_STATE)),
        )
        seen = {"count": by_pair, "mean": by_pair, "squares": by_pair, "arrivals": by_outcome}
        plan = {"q": TableSpec((EVERY_STEP, EVERY_STATE, "actions")), "value": TableSpec((EVERY_STATE,))}
        # A pair's chances of each next state leave out that of an ending, which is worth 0.
        return {**seen, "chance": by_outcome, **plan}

    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        return argmax(memory.q[turn.horizon - turn.step, turn.state], turn, rng)

    def learn(self, memory: Memory, step: Transition, rng: Stream) -> None:
        state, action = step.state, step.action
        count, deviation = memory.count[state, action] + 1, step.reward - memory.mean[state, action]
        memory.count[state, action] = count
        memory.mean[state, action] += deviation / count
        memory.squares[state, action] += deviation * deviation * (1 - 1 / count)
        memory.arrivals[state, action, step.next_state] += not step.terminated
        if step.ended:
            self.plan(memory, step, rng)

    def plan(self, memory: Memory, last: Transition, rng: Stream) -> None:
        """Make a model, and find its action values with 1, 2, ... H steps left."""
        states, actions = len(memory.value), last.turn.menus.actions
        for state in range(states):
            for action in range(actions):
                self.make_model(memory, state, action, last.turn.episode, rng)
        memory.value[:] = 0.0
        for left in range(1, len(memory.q) + 1):
            for state in range(states):
                for action in range(actions):
                    ahead = 0.0
                    for following in range(states):
                        ahead += memory.chance[state, action, following] * memory.value[following]
                    memory.q[left - 1, state, action] = self.back_up(memory, state, action, ahead, left)
            for state in range(states):
                memory.value[state] = highest(memory.q[left - 1, state], last.turn_in(state))

    @abstractmethod
    def make_model(self, memory: Memory, state: int, action: int, episodes: Number, rng: Stream) -> None:
        """Write a pair's `chance` of each next state, and whatever `back_up` needs."""

    @abstractmethod
    def back_up(self, memory: Memory, state: int, action: int, ahead: Number, left: int) -> Number:
        """Return a pair's value, given the mean value of its next state and the steps left, from 1."""

    def score(self, memory: Memory, state: Number, action: Number) -> Number:
        return memory.q[len(memory.q) - 1, state, action]

    def value(self, memory: Memory, turn: StateTurn) -> Number:
        return memory.value[turn.state]


def planning_work(rule: TabularRule, states: int, actions: int, limit: int) -> int:
    """Count the operations of a rule's plan after each episode, which for most rules is none."""
    return limit * states * actions * states if isinstance(rule, FiniteHorizonRule) else 0
