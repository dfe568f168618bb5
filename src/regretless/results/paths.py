"""The route that a policy takes, and the labels that pictures of it share."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.problems.mdp.model import MDP

MOST_SHOWN = 24


class Path(list[int]):
    """The states passed, from the start. `cut` is true if the episode had not ended at the last."""

    cut = True

    def describe(self) -> str:
        """Say how long the path is, and whether it was cut."""
        steps = checks.counted(len(self) - 1, "step")
        return f"cut after {steps}, without ending" if self.cut else steps

    def spell(self) -> str:
        """Name the states, or those at both ends of a long path."""
        half = MOST_SHOWN // 2
        parts = [self] if len(self) <= MOST_SHOWN else [self[:half], self[-half:]]
        return " ... ".join(" ".join(f"S{state}" for state in part) for part in parts)


def greedy_path(problem: MDP, policy: NDArray[Any], by_step: Iterable[NDArray[Any]] | None = None) -> Path:
    """Follow a policy from the likeliest start, along its likeliest route to the ending that pays best.

    Where it has no such route, take the likeliest outcome that is new; a path that meets itself is cut.

    policy: an action for each state, or a table of probabilities, whose likeliest actions are taken.
    by_step: the actions for each step, where a horizon changes them.
    """
    from regretless.exact.model import Model
    from regretless.exact.reachability import likeliest_actions, likeliest_moves

    model = Model.of(problem)
    policy = np.maximum(policy, 0) if policy.ndim == 1 else likeliest_actions(model, policy)
    toward, node = likeliest_moves(model, policy), model.onward.indices
    path = Path([int(problem.start.argmax())])
    seen = set(path)

    def appeal(outcome: int) -> tuple[bool, bool, float]:
        return node[outcome] == toward[path[-1]], node[outcome] not in seen, problem.probability[outcome]

    for actions in by_step or itertools.repeat(policy):
        pair = path[-1] * problem.actions + (actions if actions.ndim == 1 else policy)[path[-1]]
        outcome = max(range(problem.offsets[pair], problem.offsets[pair + 1]), key=appeal, default=None)
        if outcome is None:
            break
        path.append(int(problem.next_state[outcome]))
        path.cut = not problem.terminated[outcome]
        if not path.cut or path[-1] in seen:
            break
        seen.add(path[-1])
    return path


def brief(value: float) -> str:
    """Write a value in a few characters."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value + 0.0:.3g}"
