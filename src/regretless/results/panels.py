"""What one picture of a problem's states shows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.model import MDP
from regretless.results.paths import Path, greedy_path


class Panel(NamedTuple):
    """Values, the actions of a policy, and its path. Any may be left out."""

    values: Floats | None = None
    choices: NDArray[Any] | None = None
    """A weight for each state and action: its probability, or 1 for each of the best."""
    path: Path | None = None
    title: str = ""
    unvisited: NDArray[np.bool_] | None = None
    """The states in which nothing has been learned."""


def layout_of(problem: Any) -> Layout:
    """Return how a problem's numbered states are drawn."""
    return getattr(problem, "layout", None) or Layout.numbered(problem.states)


def choices_of(legal: NDArray[np.bool_], policy: NDArray[Any]) -> NDArray[Any]:
    """Turn an action for each state into a table; a table of weights stays as it is."""
    table = policy[:, None] == np.arange(legal.shape[1]) if policy.ndim == 1 else policy
    return np.where(legal, table, 0.0)


def is_random(choices: NDArray[Any]) -> bool:
    """Tell whether some state has no single likeliest action."""
    best = choices.max(axis=1, keepdims=True)
    return bool((((choices == best) & (best > 0)).sum(axis=1) > 1).any())


def drawn_path(problem: MDP, choices: NDArray[Any]) -> Path | None:
    """Return a policy's path, unless the policy is random or the problem has no ending to head for."""
    return None if is_random(choices) or not problem.terminated.any() else greedy_path(problem, choices)
