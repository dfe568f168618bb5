"""`TabularAgent`: a tabular rule driven step by step from the user's own loop."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.seeds import Seed, Seeder, integer_seed
from regretless.base.settings import spelled
from regretless.base.spaces import UNKNOWN_OFFERS, Space, checked_mask
from regretless.engine.episode_job import default_limit
from regretless.engine.estimates import Estimates
from regretless.engine.jobs import require_can_plan, require_instance
from regretless.engine.representation import Representation
from regretless.engine.states import Counts, RecentStates
from regretless.live.calls import calls_for
from regretless.live.tabular_kernel import (
    ACTION,
    ENDED,
    EPISODE,
    NEXT_STATE,
    READ,
    RESET,
    SELECT,
    SETTLED,
    STATE,
    STEP,
    TERMINATED,
    UPDATE,
    WAITING,
    TabularKernel,
    TabularRequest,
    serve,
)
from regretless.live.tabular_pickles import from_first_format
from regretless.primitives.records import tables_of
from regretless.problems.gym.gym_env import MOST_PAIRS, digits, space_of
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.episode import learns_from_episodes
from regretless.rules.tabular.transition import MaskedMenus
from regretless.store.forks import Guarded

ENDLESS = 2**53


@dataclass(frozen=True)
class Surroundings:
    """All that an agent knows of its problem."""

    space: Space
    states: int | None
    actions: int
    continuing: bool
    name: str = "this agent"

    @property
    def coordinates(self) -> NDArray[np.int64]:
        """A row of parts for each numbered state."""
        return self.space.coordinates()


class TabularAgent(Guarded):
    """A tabular rule and its memory. It is safe across threads, and a pickle or copy continues exactly.

    states: a count, an `Interval` or a tuple of them, as in an `Environment`; or a Gymnasium observation
        space.
    actions: how many there are. They are numbered from 0.
    rng: a seed, or a NumPy generator to draw one from.
    time_limit: the longest that an episode can be. A longer one is learned from as several, cut short.
        `UCBVI` and `PSRL` need it.
    continuing: whether there are no episodes, so that schedules run by step.

    >>> import gymnasium, regretless as rl
    >>> lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    >>> agent = rl.TabularAgent(rl.QLearning(step_size=1, discount=0.9), states=16, actions=4, rng=0)
    >>> for _ in range(1000):
    ...     (state, _), ended = lake.reset(), False
    ...     while not ended:
    ...         state, reward, terminated, truncated, _ = lake.step(agent.select(state))
    ...         agent.update(reward, state, terminated, truncated)
    ...         ended = terminated or truncated
    >>> round(float(agent.values()[0]), 5)
    0.59049
    """

    def __init__(
        self,
        rule: TabularRule,
        states: Any,
        actions: int,
        *,
        rng: Seed = None,
        time_limit: int | None = None,
        continuing: bool = False,
    ) -> None:
        require_instance("rule", rule, TabularRule, "QLearning(); a bandit rule takes Agent")
        self.rule, self.states, self._seeded = rule, states, rng is not None
        self._is_gymnasiums = "gymnasium" in sys.modules and isinstance(
            states, sys.modules["gymnasium"].Space
        )
        self._space = space = space_of(states) if self._is_gymnasiums else Space.declared(states)
        self._is_count = checks.is_number(states)
        self._count = count = (
            checks.whole("states", space.size, high=MOST_PAIRS)
            if self._is_count or space.size <= MOST_PAIRS
            else None
        )
        self.actions = actions = checks.whole("actions", actions, high=MOST_PAIRS // (count or 1))
        self._keywords = {"time_limit": time_limit, "continuing": checks.flag("continuing", continuing)}
        limit = (
            default_limit(count) if time_limit is None else checks.whole("time_limit", time_limit, high=10**8)
        )
        if continuing and (time_limit is not None or learns_from_episodes(rule)):
            needs = "time_limit" if time_limit else rule
            raise InputError(
                f"a continuing agent has no episodes, which {needs} needs; leave one of them out"
            )
        self._held = held = Representation(
            rule, Surroundings(space, count, actions, continuing), ENDLESS if continuing else limit
        )
        self._legal = legal = np.ones((count or 1, actions), np.int32)
        self._hides_offers = np.zeros((), bool)
        """Whether a mask has barred an action in a continuous state."""
        menus: Counts | RecentStates
        if count is None:
            held.cells()  # to refuse a rule that cannot take features
            menus = held.recent_states(1, masks=True)
        else:
            require_can_plan(rule, count, actions, time_limit and limit, "this agent")
            rule.check_policies(legal > 0, None)
            menus = Counts.over(space, MaskedMenus(legal))
        self._reward_range, self._storage = rule.needs().finite_range, held.storage(1, menus)
        self._kernel = kernel = TabularKernel(
            held.rule.lowered(),
            held.learned(self._storage, menus),
            menus,
            held.limit,
            bool(continuing),
            Seeder.allocate(integer_seed(rng)).start(0).rule,
            np.zeros(SETTLED + 1, np.int64),
            np.zeros(1),
            np.zeros(len(space.parts)),
            legal[0] if count is None else None,
            np.zeros(count or 0),
            np.zeros((count or 0, actions)),
        )
        requests = [TabularRequest(operation, kernel) for operation in range(READ + 1)]
        self._calls = calls_for(serve, requests, rule, quickly=True)
        self._now = kernel.now.data
        self._now[EPISODE] = self._now[STEP] = 1
        self._calls[RESET]()
        super().__init__()

    def select(self, state: Any, mask: ArrayLike | None = None) -> int:
        """Choose an action. `mask` has 1 for each action that the state offers, and is remembered."""
        known, now = self._known_as("state", state), self._now
        offered = None if mask is None else checked_mask(mask, self.actions)
        with self._lock:
            if now[WAITING]:
                raise InputError("the last action has no outcome yet; call update() before the next select()")
            if now[STEP] == 1:
                self._note(STATE, known, offered)
            elif known != (last := now[STATE] if self._count else self._kernel.point.tolist()):
                led_to = self._space.state_at(self._space.coordinates()[last] if self._count else last)
                raise InputError(
                    f"state is {checks.shown(state)}, but the last update led to {led_to}; "
                    "to leave an episode early, pass truncated=True to its last update()"
                )
            elif offered is not None and (offered != self._legal[known if self._count else 0]).any():
                raise InputError(
                    "the last update needed this mask for its target; pass it to update() as well"
                )
            self._calls[SELECT]()
            now[WAITING] = 1
            return now[ACTION]  # type: ignore[no-any-return]

    def update(
        self,
        reward: float,
        next_state: Any,
        terminated: bool = False,
        truncated: bool = False,
        mask: ArrayLike | None = None,
    ) -> None:
        """Learn what the last action led to. `mask` is the next state's."""
        reward, now = checks.real("reward", reward, *self._reward_range), self._now
        known = self._known_as("next_state", next_state)
        ended = checks.flag("truncated", truncated) | checks.flag("terminated", terminated)
        offered = None if terminated or mask is None else checked_mask(mask, self.actions)
        with self._lock:
            if not now[WAITING]:
                raise InputError("there is no action to learn about; call select() before update()")
            self._note(NEXT_STATE, known, offered)
            ended |= now[STEP] >= self._kernel.limit
            self._kernel.reward[0], now[TERMINATED], now[ENDED] = reward, bool(terminated), ended
            self._calls[UPDATE]()
            now[STATE], now[STEP], now[WAITING] = now[NEXT_STATE], 1 if ended else now[STEP] + 1, 0
            now[EPISODE] += ended

    def values(self, states: Any = None) -> Floats:
        """Return the learned value of each state, or of each in a list. Continuous states need the list."""
        self._require_known_offers()
        return self._read(states)[0]

    def action_values(self, states: Any = None) -> Floats:
        """Return Q, or a policy-gradient rule's preferences, as states by actions; -inf where masked."""
        return self._read(states)[1]

    def policy(self, states: Any = None) -> NDArray[np.int64]:
        """Return each state's greedy action, the first among equals."""
        self._require_known_offers()
        return np.asarray(self.action_values(states).argmax(axis=1))

    def _require_known_offers(self) -> None:
        if self._hides_offers:
            raise InputError(UNKNOWN_OFFERS)

    def _point(self, name: str, state: Any) -> list[float]:
        return self._space.point(name, digits(state, self.states) if self._is_gymnasiums else state)

    def _known_as(self, name: str, state: Any) -> Any:
        """Check a state, and return its number or, if it is continuous, its parts."""
        if self._is_count:
            return checks.whole(name, state, 0, self.states - 1)
        point = self._point(name, state)
        return int(self._space.numbers_of(np.array([point]))[0]) if self._count else point

    def _note(self, cell: int, known: Any, offered: Floats | None) -> None:
        """Hand the kernel a state, and its mask."""
        if self._count is None:
            self._kernel.point[:], self._legal[0] = known, 1 if offered is None else offered
            if offered is not None and not offered.all():
                self._hides_offers[()] = True
            return
        self._now[cell] = known
        if offered is not None:
            self._legal[known] = offered

    @functools.cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self._held, self._storage)

    def _read(self, states: Any) -> tuple[Floats, Floats]:
        kernel, space = self._kernel, self._space
        points = None if states is None else space.points(states, functools.partial(self._point, "a state"))
        with self._lock:
            if self._count:
                self._calls[READ]()
                rows = slice(None) if points is None else space.numbers_of(points)
                return kernel.values[rows].copy(), np.where(self._legal, kernel.scores, -np.inf)[rows]
            if points is None:
                raise InputError("this agent's states cannot be listed; give a list of those to read")
            time = self._now[STEP if kernel.continuing else EPISODE]
            return self._estimates.at(points, np.ones((len(points), self.actions), bool), time)

    def _begin_in_child(self) -> None:
        if not self._seeded:
            fresh = Seeder.allocate(integer_seed(None)).start(0).rule
            self._kernel.rng.state[...] = fresh.state

    def _cells(self) -> dict[str, Any]:
        kernel, menus = self._kernel, self._kernel.menus
        cells = {"now": kernel.now, "rng": kernel.rng.state, "legal": self._legal, "point": kernel.point}
        if isinstance(menus, RecentStates):
            ring, cells["hides_offers"] = ("features", "parts", "legal", "newest"), self._hides_offers
            cells |= {f"recent.{name}": getattr(menus, name) for name in ring}
        return cells | {f"memory.{name}": table for name, table in tables_of(self._storage.memory).items()}

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            keywords = self._keywords | {"rng": 0 if self._seeded else None}
            cells = {name: np.array(each) for name, each in self._cells().items()}
            return (self.rule, self.states, self.actions), keywords, cells

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        arguments, keywords, stored = state if len(state) == 3 else from_first_format(*state)
        TabularAgent.__init__(self, *arguments, **keywords)
        for name, cells in self._cells().items():
            if name in stored:
                np.asarray(cells)[...] = stored[name]

    def __repr__(self) -> str:
        return f"TabularAgent({self.rule}, states={spelled(self.states)}, actions={self.actions})"
