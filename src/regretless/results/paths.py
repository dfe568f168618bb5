"""The route that a policy takes, and the labels that pictures of it share."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from regretless.problems.mdp import MDP

MOST_SHOWN = 24


class Path(list[int]):
    """The states passed, from the start. `cut` is true if the episode had not ended at the last."""

    cut = True

    def describe(self) -> str:
        """Say how long the path is, and whether it was cut."""
        steps = f"{len(self) - 1:,} step{'s' * (len(self) != 2)}"
        return f"cut after {steps}, without ending" if self.cut else steps

    def spell(self) -> str:
        """Name the states, or those at both ends of a long path."""
        half = MOST_SHOWN // 2
        parts = [self] if len(self) <= MOST_SHOWN else [self[:half], self[-half:]]
        return " ... ".join(" ".join(f"S{state}" for state in part) for part in parts)


def greedy_path(problem: MDP, policy: NDArray[Any]) -> Path:
    """Follow a policy from the likeliest start: an action for each state, or a table of probabilities."""
    return follow(problem, itertools.repeat(policy))


def follow(problem: MDP, policies: Iterable[NDArray[Any]]) -> Path:
    """Follow a policy for each step, taking the likeliest outcome that ends or leads somewhere new.

    Where there is none, the path takes one step back onto itself and is cut.
    """
    path = Path([int(problem.start.argmax())])
    seen = set(path)
    for policy in policies:
        state = path[-1]
        pair = state * problem.actions + int(policy[state] if policy.ndim == 1 else policy[state].argmax())
        outcome = max(
            range(problem.offsets[pair], problem.offsets[pair + 1]),
            key=lambda each: (
                problem.terminated[each] or problem.next_state[each] not in seen,
                problem.probability[each],
            ),
            default=None,
        )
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
