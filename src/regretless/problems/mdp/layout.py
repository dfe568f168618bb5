"""What the states and actions of a problem stand for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Layout(NamedTuple):
    """Each state's coordinates, by which it is looked up and drawn."""

    axes: Sequence[str]
    """The names of the coordinates that are drawn: one, two, or three for a row of panels."""
    coordinates: NDArray[np.int64]
    """A row for each state. Of those that share a cell, the first is drawn; on a map, the best."""
    action_name: str = "Action"
    actions: Sequence[Any] = ()
    """The number or word for each action; by default, its own number."""
    is_map: bool = False
    """Whether the axes are a row, counted downwards, and a column, so that a path can be drawn."""
    layers: Sequence[str] = ()
    """The title of the panel for each value of a third coordinate, counted from 0."""

    @classmethod
    def numbered(cls, states: int) -> Layout:
        """Return the layout of states that have only their numbers."""
        return cls(["State"], np.arange(states)[:, None])
