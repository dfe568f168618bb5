"""What a rule is told when it must choose."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.primitives import Floats, Index, Stream, Table
from regretless.primitives.tables import constant

NO_FEATURES = constant([])


@dataclass(frozen=True)
class AllActions:
    """Every action is on offer."""

    size: int

    def offers(self, action: Index) -> bool:
        """Tell whether an action may be chosen."""
        return True

    def count(self) -> int:
        """Count the actions on offer."""
        return self.size

    def any_action(self, rng: Stream) -> int:
        """Pick uniformly among the actions on offer."""
        return int(rng.integer(self.size))

    def actions(self) -> NDArray[np.int64]:
        """Return the numbers of the actions on offer."""
        return np.arange(self.size)

    def on_offer(self, values: NDArray[Any], otherwise: float) -> NDArray[Any]:
        """Put a number in place of the value of each action that is not on offer."""
        return values


@dataclass(frozen=True)
class MaskedActions:
    """Some actions, at least one, are on offer."""

    offered: Any
    """1 or 0 for each action."""

    def offers(self, action: Index) -> bool:
        """Tell whether an action may be chosen."""
        return bool(self.offered[action] > 0)

    def count(self) -> int:
        """Count the actions on offer."""
        return int(sum(self.offered > 0))

    def any_action(self, rng: Stream) -> int:
        """Pick uniformly among the actions on offer."""
        to_skip, choice = rng.integer(self.count()), 0
        for action in range(len(self.offered)):
            to_skip -= self.offers(action)
            choice += to_skip >= 0
        return choice

    def actions(self) -> NDArray[np.int64]:
        """Return the numbers of the actions on offer."""
        return np.flatnonzero(self.offered)

    def on_offer(self, values: NDArray[Any], otherwise: float) -> NDArray[Any]:
        """Put a number in place of the value of each action that is not on offer."""
        return np.where(self.offered > 0, np.asarray(values), otherwise)


@dataclass(frozen=True)
class Turn:
    """One decision."""

    step: int
    """The number of this decision, from 1."""
    horizon: int
    """How many decisions there will be, or 0 if that is not known."""
    menu: AllActions | MaskedActions
    context: Table = field(default=None, kw_only=True)
    """For a contextual rule: a vector of features, or a row of them for each arm."""
    repeated: bool = field(default=False, kw_only=True)
    """Whether the rule was just asked about this context, and has learned nothing since."""

    def features(self, arm: Index) -> Floats:
        """Return the features that describe this decision for an arm."""
        if self.context is None:
            return NO_FEATURES
        return np.asarray(self.context[arm] if np.ndim(self.context) == 2 else self.context)

    @property
    def actions(self) -> NDArray[np.int64]:
        """The numbers of the arms or actions on offer."""
        return self.menu.actions()

    def offers(self, action: Index) -> bool:
        """Tell whether an action may be chosen."""
        return self.menu.offers(action)

    def on_offer(self, values: NDArray[Any], otherwise: float) -> NDArray[Any]:
        """Return an array by action, with a number in place of each action that is not on offer."""
        return self.menu.on_offer(values, otherwise)
