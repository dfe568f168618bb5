"""The protocol of tabular rules, and what those that learn action values share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from regretless.base.fields import Fraction
from regretless.base.memory import Initial, TableSpec, per_action
from regretless.base.settings import always_spelled
from regretless.primitives import Memory, Number, Stream, Table, total
from regretless.primitives.records import with_fields
from regretless.rules.approximation.features import FeaturesSetting
from regretless.rules.base import Rule
from regretless.rules.schedules import Probability, Schedule, Scheduled
from regretless.rules.selection import Ties, epsilon_greedy, highest, leads
from regretless.rules.tabular.transition import StateTurn, Transition

EVERY_STATE: Any = "every_state"
EVERY_STEP: Any = "every_step"
"""Axes as long as "states" and "limit", of tables that are read from end to end, as in planning. The runs'
copies of a cell then lie side by side."""


@dataclass(frozen=True)
class TabularRule(Rule):
    """A rule that learns in states. Subclasses write `choose` and `learn`; schedules run by episode.

    features: `Tiles`, `Bins`, `Fourier`, or a matrix of states by features. Each table of floats over states
        is then backed by weights. By default there are none, or tiles if the states are continuous.
    """

    features: FeaturesSetting = field(default=None, kw_only=True)

    score_name: ClassVar[str] = "q"
    """What `trace` calls the scores."""
    keeps_a_model: ClassVar[bool] = False
    """Whether it keeps a model of each state, for which features cannot stand in."""
    looks_ahead: ClassVar[bool] = False
    """Whether it settles on its next action at every step. A user's rule is free to, either way."""

    def tables(self) -> dict[str, TableSpec]:
        """Declare the memory's tables: by default `q[state, action]`."""
        return {"q": per_action()}

    def for_continuous_states(self, features: Any) -> TabularRule:
        """Return the rule for states that never recur, or refuse settings that are given state by state."""
        return with_fields(self, {"features": features})

    def for_no_episodes(self) -> TabularRule:
        """Return the rule for a continuing problem."""
        return self

    def starts_anywhere(self) -> bool:
        """Tell whether episodes must begin in a random state, in place of the problem's start."""
        return False

    def check_policies(self, legal: NDArray[np.bool_], looks_like: NDArray[np.int64] | None) -> None:
        """Refuse a policy among the settings that does not suit a problem."""

    @abstractmethod
    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> int | np.integer[Any]:
        """Return an action on offer."""

    @abstractmethod
    def learn(self, memory: Memory, step: Transition, rng: Stream) -> float | None:
        """Take in one step. Return its TD error, for `trace` to show, or nothing."""

    def make_late_updates(self, memory: Memory) -> None:
        """Make any updates that were put off, since the run is over."""

    def current_q(self, memory: Memory, state: int) -> Table:
        """Return a state's row of Q."""
        return memory.q[state]

    def score(self, memory: Memory, state: int, action: int) -> float:
        """Return the number that the greedy policy maximises."""
        return self.current_q(memory, state)[action]  # type: ignore[no-any-return]

    def value(self, memory: Memory, turn: StateTurn) -> float:
        """Return the rule's estimate of a state's value."""
        return highest(self.current_q(memory, turn.state), turn)


@dataclass(frozen=True)
class ActionValueRule(TabularRule):
    """A rule that acts ε-greedily on `q[state, action]`. Subclasses write `learn`.

    step_size: α, or a schedule. It is at most 1 or, if features are given, 2.
    epsilon: the chance of taking any action on offer instead of the best, or a schedule.
    discount: γ.
    initial: Q before any learning: a number, a table of states by actions, or a range to draw from.
    ties: "random", or "first" for the lowest-numbered of the best actions.
    """

    step_size: Annotated[float | Schedule, Scheduled(0, 2, above=True)] = always_spelled(0.1)
    epsilon: Probability = always_spelled(0.1)
    discount: Fraction = always_spelled(0.99)
    initial: Initial = 0.0
    ties: Ties = field(default="random", kw_only=True)

    def __post_init__(self) -> None:
        # Each of several weights may overshoot a little, but on a table that only adds noise.
        if self.features is None and self.step_size is not None and self.is_built_in():
            Scheduled(0, 1, above=True).checked(f"{type(self).__name__}: step_size", self.step_size)
        super().__post_init__()

    def tables(self) -> dict[str, TableSpec]:
        return {"q": per_action(self.initial)}

    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        return self.act(memory, turn, rng)

    def act(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        """Draw an action from the ε-greedy policy."""
        return epsilon_greedy(
            self.current_q(memory, turn.state), self.epsilon, turn, rng, self.ties == "random"
        )

    def expected(self, memory: Memory, turn: StateTurn, epsilon: Number = None) -> Number:
        """Return the mean of Q under the ε-greedy policy, by default with the rule's own ε."""
        q = self.current_q(memory, turn.state)
        greedy, mean = highest(q, turn), total(turn.on_offer(q, 0.0)) / turn.menu.count()
        return greedy + (self.epsilon if epsilon is None else epsilon) * (mean - greedy)

    def chance(self, memory: Memory, turn: StateTurn, action: Number, epsilon: Number) -> Number:
        """Return the probability of an action on offer under an ε-greedy policy."""
        q = self.current_q(memory, turn.state)
        top, leaders, is_greedy = highest(q, turn), 0, False
        for each in range(len(q)):
            counts = leads(q, each, top, turn) & ((self.ties == "random") | (leaders == 0))
            leaders, is_greedy = leaders + counts, is_greedy | (counts & (each == action))
        return epsilon / turn.menu.count() + (1 - epsilon) * is_greedy / leaders


@dataclass(frozen=True)
class OnPolicyRule(ActionValueRule):
    """A rule that settles on its next action while it learns, and then takes that very action."""

    looks_ahead: ClassVar[bool] = True

    def look_ahead(self, memory: Memory, step: Transition) -> Number:
        """Settle on the next action A', and return Q(S', A'), or 0 after termination."""
        if step.terminated:
            return 0.0
        action = step.chooser.settle_on(step.next_turn)
        return self.current_q(memory, step.next_state)[action]


def cell_of(table: Table, row: Number, column: Number) -> tuple[Number, ...]:
    """Return the index of a value or a weight, in a table with actions or without."""
    return (row, column) if table.ndim == 2 else (row,)


def move_toward(q: Table, state: Number, action: Number, target: Number, step_size: Number) -> Number:
    """Move Q(state, action) part of the way to a target, and return the error."""
    value = q[state, action]
    q[state, action] = value + step_size * (target - value)
    return target - value
