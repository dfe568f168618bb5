"""Problems as Gymnasium environments."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seeder, integer_seed
from regretless.base.spaces import Space
from regretless.engine.environment_sampler import Returns, no_action_in
from regretless.problems.bandit.base import Bandit
from regretless.problems.bandit.drawn import DrawnBandit
from regretless.problems.environments.base import Environment
from regretless.problems.environments.compiled import CompiledEnvironment
from regretless.problems.mdp.model import MDP

Step = tuple[Any, float, bool, bool, dict[str, Any]]

STEP_LIMIT = 100_000
"""Where a problem with no time limit has its episodes truncated, so that none runs for ever."""


def to_gymnasium(
    problem: MDP | Bandit | Environment, *, time_limit: int | None = None
) -> gymnasium.Env[Any, int]:
    """Return an environment with `Discrete` actions, and `info["action_mask"]`.

    Observations are `Discrete` too. An `Environment`'s are `MultiDiscrete` for a tuple of counts, a `Box` for
    intervals, and a `Tuple` for both.

    A bandit has the one observation 0, and an episode is a run: each reset draws the problem anew.

    time_limit: the step at which episodes are truncated; by default the problem's own, or else 100,000.

    >>> import regretless as rl
    >>> environment = to_gymnasium(rl.Maze("S.G"))
    >>> environment.reset(seed=0)
    (0, {'action_mask': array([0, 1, 0, 0], dtype=int8)})
    >>> environment.step(1)[:4], environment.step(1)[:4]
    ((1, 0.0, False, False), (2, 1.0, True, False))
    """
    limit = None if time_limit is None else checks.whole("time_limit", time_limit)
    if isinstance(problem, MDP):
        return MDPEnvironment(problem, limit or problem.time_limit or STEP_LIMIT)
    if isinstance(problem, Environment | CompiledEnvironment):
        compiled = CompiledEnvironment(problem) if isinstance(problem, Environment) else problem
        return OwnEnvironment(compiled, limit or problem.time_limit or STEP_LIMIT)
    if isinstance(problem, Bandit):
        return BanditEnvironment(problem, int(min(limit or STEP_LIMIT, problem.most_steps)))
    raise InputError(
        f"problem must be a bandit, an MDP, a maze or an Environment, got {checks.shown(problem)}"
    )


class Adapter(gymnasium.Env[Any, int]):
    """Counts steps and checks actions. Subclasses write `begin` and `move`."""

    def __init__(self, observations: Any, actions: int, time_limit: int) -> None:
        self.observation_space: Any = observations
        self.action_space: Any = Discrete(actions)
        self.time_limit = self._max_episode_steps = time_limit  # the second is TimeLimit's name for it
        self._state: Any = None
        self._steps = 0

    def begin(self) -> Any:
        """Start an episode, and return its first state."""
        raise NotImplementedError

    def move(self, state: Any, action: int) -> tuple[Any, float, bool]:
        """Return the next state, the reward, and whether the episode has ended."""
        raise NotImplementedError

    def offered(self, state: Any) -> NDArray[np.bool_]:
        """Flag the actions that a state offers."""
        return np.ones(self.action_space.n, bool)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._steps = self.begin(), 0
        return self._state, self._info(self._state)

    def step(self, action: Any) -> Step:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset")
        number = action[()] if isinstance(action, np.ndarray) else action
        state, reward, ended = self.move(
            self._state, checks.whole("action", number, 0, int(self.action_space.n) - 1)
        )
        self._steps += 1
        self._state = None if ended else state
        return state, reward, ended, self._steps >= self.time_limit, self._info(state)

    def _info(self, state: Any) -> dict[str, Any]:
        return {"action_mask": self.offered(state).astype(np.int8)}


class MDPEnvironment(Adapter):
    """An MDP. Gymnasium's agents may ignore masks, so an action that is not legal must do something.

    It leaves the state as it was, and pays the problem's lowest mean reward, or 0 if that is lower.
    Walls move once, by the steps since the environment was made or last given a seed.
    """

    def __init__(self, problem: MDP, time_limit: int) -> None:
        super().__init__(Discrete(problem.states), problem.actions, time_limit)
        self.problem, self._legal = problem, problem.ever_legal
        self._seen = np.arange(problem.states) if problem.looks_like is None else problem.looks_like
        self._true_state = self._steps_in_run = 0
        self._starts = np.flatnonzero(problem.start)
        self._start_chances = problem.start[self._starts]
        self._forfeit = min(0.0, float(problem.reward.min()))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        if seed is not None:
            self._steps_in_run = 0
        return super().reset(seed=seed)

    def begin(self) -> int:
        self._true_state = int(self._starts[self._pick(self._start_chances)])
        return int(self._seen[self._true_state])

    def move(self, state: int, action: int) -> tuple[int, float, bool]:
        self._steps_in_run += 1
        self._true_state, reward, ended = self._outcome(self._true_state, action)
        return int(self._seen[self._true_state]), reward, ended

    def offered(self, state: int) -> NDArray[np.bool_]:
        return self._legal[state]  # type: ignore[no-any-return]

    def _outcome(self, state: int, action: int) -> tuple[int, float, bool]:
        problem = self.problem
        if self._steps_in_run <= (problem.change_after or 0) or not problem.legal[state, action]:
            problem = problem.earlier or problem
        if not problem.legal[state, action]:
            return state, self._forfeit, False
        pair = state * problem.actions + action
        first, end = problem.offsets[pair : pair + 2]
        outcome = first + self._pick(problem.probability[first:end])
        reward = problem.reward[outcome]
        if problem.reward_sd is not None:
            reward += problem.reward_sd[outcome] * self.np_random.standard_normal()
        return int(problem.next_state[outcome]), float(reward), bool(problem.terminated[outcome])

    def _pick(self, chances: NDArray[np.float64]) -> int:
        return int(chances[:-1].cumsum().searchsorted(self.np_random.random(), "right"))


class OwnEnvironment(Adapter):
    """An `Environment`, run as plain Python.

    An action that is not on offer stands for the first that is, so an agent gains nothing by ignoring masks.
    """

    def __init__(self, problem: CompiledEnvironment, time_limit: int) -> None:
        super().__init__(observation_space(problem.space), problem.actions, time_limit)
        self.problem, self._lowered = problem, problem.environment.lowered()
        self._starts, self._steps_to = (Returns.of(problem, method) for method in ("start", "step"))
        self._parts: tuple[Any, ...] = ()

    def begin(self) -> Any:
        self._rng = Seeder.allocate(integer_seed(self.np_random)).start(0).problem
        self._parts = self._starts.parts(self._lowered.start(self._rng), False)
        return self._observation()

    def move(self, state: Any, action: int) -> tuple[Any, float, bool]:
        offered = self.offered(state)
        if not offered.any():
            raise InputError(no_action_in(self.problem))
        action = action if offered[action] else int(offered.argmax())
        outcome = self._lowered.step(self.problem.space.state_at(self._parts), action, self._rng)
        self._parts, reward, terminated = self._steps_to.outcome(outcome)
        return self._observation(), reward, terminated

    def offered(self, state: Any) -> NDArray[np.bool_]:
        return self.problem.offered(np.array([self._parts]))[0]  # type: ignore[no-any-return]

    def _observation(self) -> Any:
        """Write the state in Gymnasium's form. A final state, which may lie outside its space, is clipped."""
        space = self.observation_space
        if isinstance(space, Tuple):
            return tuple(observed(each, [part]) for each, part in zip(space, self._parts, strict=True))
        return observed(space, self._parts)


def observation_space(space: Space) -> Any:
    """Describe states as Gymnasium does."""
    parts = space.parts
    if all(part.is_count for part in parts):
        return MultiDiscrete([part.size for part in parts]) if space.is_tuple else Discrete(parts[0].size)
    if any(part.is_count for part in parts):
        return Tuple(observation_space(Space((part,), False)) for part in parts)
    ends = np.array([(part.low, part.high) if part.is_strict else (-np.inf, np.inf) for part in parts])
    return Box(ends[:, 0], ends[:, 1], dtype=np.float64)


def observed(space: Any, parts: Any) -> Any:
    """Return some parts as a member of a space."""
    if isinstance(space, Box):
        return np.clip(parts, space.low, space.high)
    return int(parts[0]) if isinstance(space, Discrete) else np.array(parts, np.int64)


class BanditEnvironment(Adapter):
    """A bandit. `bandit` is this episode's draw of it, and `reset(seed=n)` draws run 0 of `rng=n`."""

    bandit: DrawnBandit

    def __init__(self, problem: Bandit, time_limit: int) -> None:
        super().__init__(Discrete(1), problem.size, time_limit)
        self.problem = problem
        self._seed: int | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        self._seed = seed
        return super().reset(seed=seed)

    def begin(self) -> int:
        self.bandit = self.problem.draw(
            rng=integer_seed(self.np_random) if self._seed is None else self._seed
        )
        return 0

    def move(self, state: int, action: int) -> tuple[int, float, bool]:
        return 0, self.bandit.pull(action), False
