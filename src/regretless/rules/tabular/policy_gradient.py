"""What the rules that learn a softmax policy share."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from regretless.base.fields import Fraction
from regretless.base.memory import Initial, TableSpec, per_action, per_arm, per_state
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Number, Stream, where
from regretless.rules.schedules import StepSize
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.transition import StateTurn
from regretless.rules.weighted import draw_action, softmax


@dataclass(frozen=True)
class PolicyGradientRule(TabularRule):
    """A rule whose policy is π(a | s) ∝ exp θ(s, a). Subclasses write `learn`.

    step_size: α for the preferences θ, or a schedule.
    value_step_size: α for the state values V, or a schedule.
    discount: γ.
    initial: θ before any learning: a number, a table of states by actions, or a range to draw from.
    """

    step_size: StepSize = always_spelled(0.1)
    value_step_size: StepSize = 0.1
    discount: Fraction = always_spelled(0.99)
    initial: Initial = 0.0

    score_name: ClassVar[str] = "preference"

    def tables(self) -> dict[str, TableSpec]:
        return {"preference": per_action(self.initial), "value": per_state(), "chance": per_arm()}

    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        softmax(memory.preference[turn.state], 1.0, turn, memory.chance)
        return draw_action(memory.chance, turn, rng)

    def reinforce(self, memory: Memory, state: Number, action: Number, amount: Number) -> None:
        """Add amount·∇ln π(action | state) to θ. `memory.chance` must hold π(· | state)."""
        taken = np.arange(len(memory.chance)) == action
        memory.preference[state] += amount * (taken - memory.chance)

    def fade(self, weight: Number) -> Number:
        """Turn γ^t into γ^(t+1). It drops to 0 before it gets so small that arithmetic slows down."""
        return where(weight > 1e-100, self.discount * weight, 0.0)

    def score(self, memory: Memory, state: Number, action: Number) -> Number:
        return memory.preference[state, action]

    def value(self, memory: Memory, turn: StateTurn) -> Number:
        return memory.value[turn.state]
