"""How compiled code knows a state that has parts: by its number if there are few, or else by a handle."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from regretless.base.errors import InputError
from regretless.base.spaces import Space
from regretless.primitives import Number, Table
from regretless.primitives.numbers import word
from regretless.primitives.records import Static
from regretless.primitives.tables import checked_index, zeros
from regretless.rules.approximation.features import Coding
from regretless.rules.tabular.transition import MaskedMenus, OpenMenus
from regretless.rules.turn import AllActions, MaskedActions

FIRST_HANDLE = 2**40
"""So large that a handle which is taken for a small index raises."""
MOST_SIDE_BY_SIDE = 4
FORGOTTEN = (
    "this is not a recent state; with continuous states, index tables by turn.state, step.state or "
    "step.next_state, or by states kept in a list that is declared with slots() or per_step()"
)
NO_SUCH_STATE = "a state is out of range for its table"


@dataclass(frozen=True)
class Counts:
    """States of counts, numbered with the last part varying fastest."""

    menus: OpenMenus | MaskedMenus
    sizes: tuple[int, ...]
    is_tuple: bool

    @classmethod
    def over(cls, space: Space, menus: OpenMenus | MaskedMenus) -> Counts:
        """Number a space's states. A divisor is quicker if it is compiled in."""
        first, *others = (part.size for part in space.parts)
        return cls(menus, (first, *map(Static, others)), space.is_tuple)

    @property
    def actions(self) -> int:
        """How many actions there are."""
        return self.menus.actions

    @property
    def legal(self) -> Table:
        """A flag for each state and action, or None if all are on offer."""
        return self.menus.legal

    def of(self, state: int) -> AllActions | MaskedActions:
        """Return a state's menu."""
        return self.menus.of(state)

    def add(self, parts: tuple[Number, ...]) -> Number:
        """Return the number of a state."""
        state = parts[0]
        for part, size in zip(parts[1:], self.sizes[1:], strict=True):
            state = word(state * size + part) & (2**31 - 1)
        return state

    def observation(self, state: int) -> Any:
        """Return a state as its environment writes it."""
        parts: tuple[int, ...] = ()
        for size in self.sizes[:0:-1]:
            state, parts = state // size, (state % size, *parts)
        return (state, *parts) if self.is_tuple else state


@dataclass(frozen=True)
class NumberedSlots:
    """Each numbered state has its features in the row of its number."""

    states: int | None
    """How many there are, if a rule's use of them must be checked."""

    def slot(self, state: Number) -> Number:
        """Return the row of a state's features."""
        return state if self.states is None else checked_index(state, self.states, NO_SUCH_STATE)


@dataclass(frozen=True)
class RecentStates:
    """A ring of a run's latest states, with their features. A state is a handle, which counts them."""

    coding: Coding
    features: Table
    parts: Table
    legal: Table
    """The actions that each state offers, or None if all do."""
    newest: Table
    """One cell: the latest handle."""
    size: int
    """A power of two."""
    actions: int
    are_counts: tuple[bool, ...]
    is_tuple: bool
    is_checked: bool

    @classmethod
    def allocate(
        cls, space: Space, coding: Coding, actions: int, size: int, width: int, *, masks: bool, checks: bool
    ) -> RecentStates:
        """Make room for each of `width` runs."""

        def ring(columns: int, dtype: Any, most: int | None = None) -> Table:
            is_long = size > MOST_SIDE_BY_SIDE
            return zeros((size, columns), dtype, width, by_run=is_long, is_specialised=not is_long, most=most)

        return cls(
            coding,
            ring(coding.columns, coding.dtype, None if coding.dtype is float else 2**31 - 1),
            ring(len(space.parts), float),
            ring(actions, np.int32) if masks else None,
            zeros((1,), np.int64, width),
            Static(size),
            Static(actions),
            tuple(part.is_count for part in space.parts),
            space.is_tuple,
            checks,
        )

    def restart(self) -> None:
        """Forget all states."""
        self.newest[0] = FIRST_HANDLE

    def add(self, parts: tuple[Number, ...]) -> Number:
        """Keep a state in place of the oldest, and return its handle."""
        self.newest[0] = state = self.newest[0] + 1
        slot = self.place(state)
        for number, part in enumerate(parts):
            self.parts[slot, number] = float(part)
        self.coding.encode(tuple(float(part) for part in parts), self.features, slot)
        return state

    def add_from(self, point: Table, offered: Table) -> Number:
        """Keep a state that is given as an array, with the flags of its actions."""
        state = self.add(tuple(point[number] for number, _ in enumerate(self.are_counts)))
        self.legal[self.place(state)] = offered
        return state

    def place(self, state: Number) -> Number:
        """Return a handle's row in the ring."""
        return word(state) & (self.size - 1)

    def slot(self, state: Number) -> Number:
        """Return the row of a state that a rule has given."""
        if self.is_checked and (
            (state > self.newest[0]) | (state <= max(self.newest[0] - self.size, FIRST_HANDLE))
        ):
            raise InputError(FORGOTTEN)
        return self.place(state)

    def of(self, state: int) -> AllActions | MaskedActions:
        """Return a state's menu."""
        return AllActions(self.actions) if self.legal is None else MaskedActions(self.legal[self.slot(state)])

    def observation(self, state: int) -> Any:
        """Return a state as its environment writes it."""
        slot = self.slot(state)
        parts = tuple(
            int(self.parts[slot, number]) if is_count else float(self.parts[slot, number])
            for number, is_count in enumerate(self.are_counts)
        )
        return parts if self.is_tuple else parts[0]
