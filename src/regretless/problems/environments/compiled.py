"""An `Environment`, with the facts that the engine and results ask of any problem with states."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base.errors import InputError
from regretless.base.spaces import Space
from regretless.problems.environments.base import Environment, space_of
from regretless.problems.mdp.layout import Layout

MOST_NUMBERED = 2**22
"""With more states than this, counts are treated as intervals are."""
MOST_PANELS = 4


@dataclass(frozen=True, repr=False)
class CompiledEnvironment:
    """States of counts are numbered, as an MDP's are. Other attributes are those of the environment."""

    environment: Environment

    reward_range = (-math.inf, math.inf)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "environment":
            raise AttributeError(name)
        return getattr(self.environment, name)

    @property
    def name(self) -> str:
        """What messages call it."""
        return type(self.environment).__name__

    @functools.cached_property
    def space(self) -> Space:
        """The parts of its states."""
        return space_of(self.environment)

    @property
    def states(self) -> int | None:
        """How many states there are, or None if they are not numbered."""
        return int(self.space.size) if self.space.size <= MOST_NUMBERED else None

    @property
    def coordinates(self) -> NDArray[np.int64]:
        """A row of parts for each numbered state."""
        return self.space.coordinates()

    @functools.cached_property
    def layout(self) -> Layout | None:
        """How numbered states are drawn."""
        return None if self.states is None else layout_of(self.space)

    @property
    def bars_actions(self) -> bool:
        """Whether some action may not be on offer."""
        return type(self.environment).offers is not Environment.offers

    @property
    def has_dead_ends(self) -> bool:
        """Whether some state may offer no action."""
        return self.bars_actions and (self.legal is None or not self.legal.any(axis=1).all())

    @functools.cached_property
    def legal(self) -> NDArray[np.bool_] | None:
        """The actions that each numbered state offers."""
        if self.states is None:
            return None
        if not self.bars_actions:
            return np.ones((self.states, self.actions), bool)
        return self.offered(self.coordinates)

    def offered(self, points: NDArray[Any]) -> NDArray[np.bool_]:
        """Return the actions that some states offer, given a row of parts for each."""
        lowered, actions = self.environment.lowered(), range(self.actions)
        flags = [
            lowered.offers(state, action)
            for state in map(self.space.state_at, points.tolist())
            for action in actions
        ]
        if any(flag is None for flag in flags):
            raise InputError(f"{self.name}.offers returned None; it must return True or False on every path")
        return np.array(flags, bool).reshape(-1, self.actions)

    def point_of(self, observation: Any) -> list[float]:
        """Return the parts of the state that an observation stands for."""
        return self.space.point("the observation", self.environment.state_of(observation))

    def __repr__(self) -> str:
        return str(self.environment)


def layout_of(space: Space) -> Layout:
    """Draw numbered states over their first two parts, with a panel for each value of a small third."""
    parts = space.parts
    drawn = parts[: 3 if len(parts) > 2 and parts[2].size <= MOST_PANELS else 2]
    return Layout([part.name.replace("_", " ").capitalize() for part in drawn], space.coordinates())
