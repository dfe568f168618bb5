"""What a tabular rule is told: a turn in a state, and the transition that followed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from regretless.primitives import Table, where
from regretless.rules.approximation.bases import Basis, OneHot
from regretless.rules.turn import AllActions, MaskedActions, Turn


def plain(number: Any) -> Any:
    """Turn one of NumPy's numbers into Python's. Unlike `int`, it never widens a compiled number."""
    return number.item() if isinstance(number, np.generic) else number


class Menus(Protocol):
    """What the engine knows of each state."""

    @property
    def actions(self) -> int:
        """How many actions there are."""

    def of(self, state: int) -> AllActions | MaskedActions:
        """Return a state's menu."""

    def observation(self, state: int) -> Any:
        """Return a state as its problem writes it."""


@dataclass(frozen=True)
class StateTurn(Turn):
    """A decision in a state. `step` counts from 1 in each episode, and `horizon` is the step limit."""

    state: int
    """The index of the state in a rule's tables. For a continuous state, the number means nothing else."""
    episode: int
    menus: Menus = field(repr=False)

    @classmethod
    def of(cls, menus: Menus, state: int, step: int, limit: int, episode: int) -> StateTurn:
        """Describe a decision."""
        return cls(plain(step), limit, menus.of(state), plain(state), plain(episode), menus)

    @property
    def observation(self) -> Any:
        """The state as an `Environment` writes it: a number or a tuple."""
        return self.menus.observation(self.state)


@dataclass(frozen=True)
class OpenMenus:
    """Every state offers every action."""

    actions: int
    legal: None = None

    def of(self, state: int) -> AllActions:
        """Return a state's menu."""
        return AllActions(self.actions)

    def observation(self, state: int) -> int:
        """Return a state's number."""
        return state


@dataclass(frozen=True)
class MaskedMenus:
    """Each state offers its own actions."""

    legal: Table

    @property
    def actions(self) -> int:
        """How many actions there are."""
        return int(self.legal.shape[1])

    def of(self, state: int) -> MaskedActions:
        """Return a state's menu."""
        return MaskedActions(self.legal[state])

    def observation(self, state: int) -> int:
        """Return a state's number."""
        return state


@dataclass(frozen=True)
class Transition:
    """One step of an episode."""

    turn: StateTurn
    action: int
    reward: float
    next_state: int
    terminated: bool
    """The problem itself ended the episode, so nothing more can be earned."""
    ended: bool
    """The episode terminated, or was cut short by a time limit."""
    basis: OneHot | Basis = field(repr=False)
    """The features of states, for traces that are kept by weight."""
    chooser: Any = field(repr=False)

    @property
    def state(self) -> int:
        """The state in which the action was taken."""
        return self.turn.state

    @property
    def next_action(self) -> int:
        """The action that comes next. Asking for it makes the rule `choose` now, and take that very action.

        After termination it is 0, and nothing is drawn.
        """
        return 0 if self.terminated else self.chooser.settle_on(self.next_turn)

    @property
    def next_turn(self) -> StateTurn:
        """The decision that comes next, or that would if the episode went on."""
        return self.turn_in(self.next_state)

    def turn_in(self, state: int) -> StateTurn:
        """Return the decision that a state would offer next."""
        turn = self.turn
        return StateTurn.of(turn.menus, state, turn.step + 1, turn.horizon, turn.episode)

    def ahead(self, value: float) -> float:
        """Return the next state's value, or 0 after termination. A time limit does not terminate."""
        return where(self.terminated, 0.0, value)  # type: ignore[no-any-return]
