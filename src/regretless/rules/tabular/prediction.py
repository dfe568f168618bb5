"""What the rules that estimate the values of a given policy share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.fields import Field, Fraction
from regretless.base.memory import Initial, TableSpec, as_tuples, per_state
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.tables import constant
from regretless.problems.mdp.policies import chances_of
from regretless.rules.schedules import StepSize
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.transition import StateTurn
from regretless.rules.weighted import draw_action


class PolicyField(Field):
    """An action for each state, a table of chances, or "uniform", which is kept as None."""

    def checked(self, name: str, value: Any) -> Any:
        if value is None or (isinstance(value, str) and checks.choice(name, value, ["uniform"])):
            return None
        return as_tuples(checks.reals(name, value, -1, 2**31, dimensions=(1, 2)))

    def lowered(self, value: Any) -> Table | None:
        return None if value is None else constant(value, np.int64 if np.ndim(value) == 1 else float)


Policy: TypeAlias = Annotated[
    Sequence[int] | Sequence[Sequence[float]] | NDArray[Any] | Literal["uniform"] | None, PolicyField()
]


@dataclass(frozen=True)
class PredictionRule(TabularRule):
    """A rule that follows a given policy and learns `value[state]`. Subclasses write `learn`.

    step_size: α, or a schedule.
    discount: γ.
    initial: V before any learning: a number, a list by state, or a range to draw from.
    policy: an action for each state, or a table of chances. "uniform" or None picks any legal action.
    """

    step_size: StepSize = always_spelled(0.1)
    discount: Fraction = always_spelled(0.99)
    initial: Initial = 0.0
    policy: Policy = None

    score_name: ClassVar[str] = ""

    def tables(self) -> dict[str, TableSpec]:
        return {"value": per_state(self.initial)}

    def for_continuous_states(self, features: Any) -> TabularRule:
        for name, kind in self.kinds().items():
            if isinstance(kind, PolicyField) and getattr(self, name) is not None:
                raise InputError(
                    f"{name} lists the states, and these are continuous; leave it out, and write choose() in "
                    "a subclass, from turn.observation"
                )
        return super().for_continuous_states(features)

    def check_policies(self, legal: NDArray[np.bool_], looks_like: NDArray[np.int64] | None) -> None:
        if self.policy is not None:
            chances_of(legal, looks_like, "policy", self.policy)

    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        return follow(self.policy, turn, rng)

    def update(self, memory: Memory, state: Number, target: Number) -> Number:
        """Move V(state) part of the way to a target, and return the error."""
        error = target - memory.value[state]
        memory.value[state] += self.step_size * error
        return error

    def score(self, memory: Memory, state: Number, action: Number) -> Number:
        return 1.0 if self.policy is None else given_chance(self.policy, state, action)

    def value(self, memory: Memory, turn: StateTurn) -> Number:
        return memory.value[turn.state]


def follow(policy: Any, turn: StateTurn, rng: Stream) -> Number:
    """Draw an action from a policy."""
    if policy is None:
        return turn.menu.any_action(rng)
    return policy[turn.state] if policy.ndim == 1 else draw_action(policy[turn.state], turn, rng)


def chance_under(policy: Any, turn: StateTurn, action: Number) -> Number:
    """Return the probability with which `follow` returns an action on offer."""
    return 1 / turn.menu.count() if policy is None else given_chance(policy, turn.state, action)


def given_chance(policy: Any, state: Number, action: Number) -> Number:
    """Return the probability of an action under a list of actions, or a table of chances."""
    return float(policy[state] == action) if policy.ndim == 1 else policy[state, action]
