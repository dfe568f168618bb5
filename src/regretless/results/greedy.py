"""A run's greedy policy, as a function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.seeds import Seeder
from regretless.base.spaces import Space, checked_mask
from regretless.engine.estimates import Estimates
from regretless.engine.representation import Representation
from regretless.primitives.records import tables_of
from regretless.problems.mdp.model import MDP
from regretless.results.encoding import is_runnable
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.q_learning import QLearning

Reader: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""Takes a row of parts for each of some states, and returns their values and scores."""


@dataclass(frozen=True, eq=False)
class NumberedReader:
    """Looks states up in what was recorded of them all."""

    problem: Any
    values: Floats
    scores: Floats

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        numbers = numbers_of(self.problem, points)
        return self.values[numbers], self.scores[numbers]


class ContinuousReader:
    """Has a rule read its tables as of some time. It compiles at once, before a global can change."""

    def __init__(
        self, problem: Any, rule: TabularRule, limit: int, time: int, tables: dict[str, Any]
    ) -> None:
        self.problem, self.time, self.arguments = problem, time, (problem, rule, limit, time, tables)
        held = Representation(rule, problem, limit)
        storage = held.storage(1, None)
        storage.reset(Seeder.allocate(0).start(0).rule)  # for the tables that were not kept
        for name in tables.keys() & held.tables.keys():
            tables_of(storage.memory)[name][...] = tables[name]
        self.estimates = Estimates(held, storage)

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        return self.estimates.at(points, offered_in(self.problem, points), self.time)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.arguments


@dataclass(frozen=True, repr=False)
class GreedyPolicy:
    """Call it with a state, or an observation of Gymnasium's, to get the best action: the first among equals.

    mask: 1 for each action that is on offer, as in Gymnasium's `info["action_mask"]`.
    """

    problem: Any
    read: Reader
    text: str

    def __call__(self, observation: Any, mask: ArrayLike | None = None) -> int:
        if mask is None and hides_offers(self.problem):
            raise InputError(f'{self.problem.name} bars some actions; give mask=info["action_mask"]')
        scores = self.read(np.array([point_of(self.problem, observation)]))[1][0]
        if mask is not None:
            scores = np.where(checked_mask(mask, self.problem.actions), scores, -np.inf)
        if np.isneginf(scores).all():
            raise InputError(f"no action is on offer in the state {checks.shown(observation)}")
        return int(scores.argmax()) + getattr(self.problem, "first_action", 0)

    def __repr__(self) -> str:
        return self.text


def point_of(problem: Any, observation: Any) -> list[float]:
    """Check one observation, and return its parts. An MDP's is a state's number or its coordinates."""
    if isinstance(problem, MDP):
        if np.size(observation) > 1:
            return [problem.state_of(observation)]
        return [checks.whole("state", np.asarray(observation)[()], 0, problem.states - 1)]
    if hasattr(problem, "point_of"):
        return problem.point_of(observation)  # type: ignore[no-any-return]
    return problem.space.point("the observation", observation)  # type: ignore[no-any-return]


def points_of(problem: Any, states: Any) -> Floats:
    """Check a list of states, and return a row of parts for each."""
    space = Space.declared(problem.states) if isinstance(problem, MDP) else problem.space
    return space.points(states, functools.partial(point_of, problem))


def numbers_of(problem: Any, points: Floats) -> NDArray[np.int64]:
    """Return the numbers of some states."""
    return points[:, 0].astype(int) if isinstance(problem, MDP) else problem.space.numbers_of(points)


def hides_offers(problem: Any) -> bool:
    """Tell whether a problem bars actions in continuous states, and can say which only as it is played."""
    return getattr(problem, "hides_offers", False)


def bars_actions(problem: Any) -> bool:
    """Tell whether a problem's own code says which actions a state offers."""
    return getattr(problem, "bars_actions", False)


def offered_in(problem: Any, points: Floats) -> NDArray[np.bool_]:
    """Return the actions that some continuous states offer."""
    if not bars_actions(problem):
        return np.ones((len(points), problem.actions), bool)
    if not is_runnable(problem):
        raise InputError(
            f"{problem.name}.offers says which actions count, and this loaded result lacks its code; use "
            "table()"
        )
    return problem.offered(points)  # type: ignore[no-any-return]


def reader_of(rule: Any) -> TabularRule:
    """Return a rule that reads weights as this one does."""
    if is_runnable(rule):
        return rule  # type: ignore[no-any-return]
    if not rule.reads_q:
        raise InputError(
            f"{rule} has its own way to read its tables, and this loaded result lacks its code; use table()"
        )
    return QLearning(features=rule.features)
