"""A Gymnasium environment whose model cannot be read, seen as states with parts, and numbered actions."""

from __future__ import annotations

import inspect
import math
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import counted
from regretless.base.errors import InputError
from regretless.base.spaces import Part, Space, usual_names
from regretless.problems.gym.gym_model import time_limit_of

MOST_PAIRS = 10**8
WRAPPER_MODULES = ("gymnasium.core", "gymnasium.wrappers", "gymnasium.utils.passive_env_checker")
RESET = "reset(self, seed=None, options=None) must return (observation, info)"
STEP = (
    "step must return (observation, reward, terminated, truncated, info), "
    "where truncated is true at a time limit and terminated at any other ending"
)


class SteppedEnvironment:
    """An environment with discrete actions. An observation of counts gives the digits of its state's number.

    Any other state is the list of its parts. Legal actions are those in `info["action_mask"]`, if there is
    one.
    """

    reward_range = (-math.inf, math.inf)

    def __init__(self, environment: Any) -> None:
        from gymnasium import spaces

        self.environment = environment
        self.name = environment.spec.id if environment.spec else type(environment.unwrapped).__name__
        for space in ("action_space", "observation_space"):
            if getattr(environment, space, None) is None:
                raise InputError(f"{self.name} has no {space}; set it, as to gymnasium.spaces.Discrete(4)")
        if not isinstance(environment.action_space, spaces.Discrete):
            raise InputError(
                f"{self.name} has the actions {environment.action_space}; a table needs Discrete ones"
            )
        self.first_action, self.actions = (
            int(environment.action_space.start),
            int(environment.action_space.n),
        )
        self.space = space_of(environment.observation_space)
        self._digits = [(int(part.low), part.size) for part in self.space.parts if part.is_count]
        is_numbered = self.space.size * self.actions <= MOST_PAIRS
        self.states = int(self.space.size) if is_numbered else None
        self.time_limit = time_limit_of(environment)
        parameters = inspect.signature(environment.reset).parameters.values()
        self.takes_seed = any(each.name == "seed" or each.kind is each.VAR_KEYWORD for each in parameters)
        self.legal = np.ones((self.states, self.actions), bool) if self.states else None
        """The actions that each state offered when it was last seen."""
        self.hides_offers = False
        """Whether a mask has barred an action in a continuous state. No record of that can be kept."""

    @property
    def coordinates(self) -> NDArray[np.int64]:
        """A row of parts for each numbered state."""
        return self.space.coordinates()

    def point_of(self, observation: Any) -> list[float]:
        """Return the parts of an observation."""
        try:
            parts = digits(observation, self.environment.observation_space)
        except (TypeError, LookupError):
            parts = observation
        return self.space.point(f"an observation of {self.name}", parts)

    def state_of(self, observation: Any) -> Any:
        """Return the number of an observation's row in the learned tables, or its parts if there are none."""
        if self.states is None:
            return self.point_of(observation)
        state = 0
        try:
            parts = digits(observation, self.environment.observation_space)
            for digit, (low, size) in zip(parts, self._digits, strict=True):
                if not low <= digit < low + size or digit % 1:
                    raise ValueError(digit)
                state = state * size + int(digit) - low
        except (TypeError, ValueError, LookupError):
            raise InputError(
                f"{self.name} gave the observation {checks.shown(observation)}, which is outside its space "
                f"{self.environment.observation_space}; change one to fit the other"
            ) from None
        return state

    def reset(self, seed: int | None) -> tuple[Any, NDArray[np.bool_] | None]:
        """Start an episode, and return its state and its mask."""
        try:
            returned = self.environment.reset(seed=seed) if self.takes_seed else self.environment.reset()
        except Exception as error:
            self._explain(error, RESET)
            raise
        match returned:
            case (observation, Mapping() | None as info):
                return self._seen(observation, info, terminated=False)
        raise InputError(f"{self.name}.reset returned {checks.shown(returned)}; {RESET}")

    def step(self, action: int) -> tuple[Any, NDArray[np.bool_] | None, float, bool, bool]:
        """Act, and return the state, its mask, the reward, and whether it terminated or was truncated."""
        try:
            returned = self.environment.step(self.first_action + action)
        except Exception as error:
            self._explain(error, STEP)
            raise
        # The `done` of four values may mean a time limit, and to learn that as an ending gives wrong values.
        if not isinstance(returned, tuple | list) or len(returned) != 5:
            raise InputError(f"{self.name}.step returned {checks.shown(returned)}; {STEP}")
        observation, reward, terminated, truncated, info = returned
        if type(reward) not in (int, float) or not -checks.LARGEST <= reward <= checks.LARGEST:
            reward = self._reward_in(reward)
        state, mask = self._seen(observation, info, terminated=terminated)
        return state, mask, float(reward), bool(terminated), bool(truncated)

    def _reward_in(self, given: Any) -> float:
        """Take a number, a boolean, or an array that holds one."""
        reward = np.asarray(given).item() if np.size(given) == 1 else given
        return float(reward) if isinstance(reward, bool) else checks.real(f"a reward of {self.name}", reward)

    def _explain(self, error: Exception, interface: str) -> None:
        """Name the fault if one of Gymnasium's wrappers raised. The environment's own errors pass through."""
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(WRAPPER_MODULES):
            raise InputError(f"Gymnasium's wrapper of {self.name} failed: {error}; {interface}") from error

    def _seen(self, observation: Any, info: Any, *, terminated: bool) -> tuple[Any, NDArray[np.bool_] | None]:
        if terminated:
            # Nothing is learned of a final observation, and some environments let it leave their space.
            try:
                return self.state_of(observation), None
            except InputError:
                return 0, None
        state = self.state_of(observation)
        if not isinstance(info, Mapping) or info.get("action_mask") is None:
            return state, None
        mask = np.asarray(info["action_mask"], bool)
        if mask.shape != (self.actions,) or not mask.any():
            raise InputError(
                f"{self.name} gave the action_mask {mask.astype(int)}; "
                f"it must allow one of {self.actions} actions"
            )
        if self.legal is not None:
            self.legal[state] = mask
        elif not mask.all():
            self.hides_offers = True
        return state, mask

    def __repr__(self) -> str:
        states = (
            f"{self.states:,} states"
            if self.states
            else f"states of {counted(len(self.space.parts), 'part')}"
        )
        return f"{self.name} ({states}, {self.actions:,} actions, stepped in Python)"


def space_of(observations: Any) -> Space:
    """Describe a Gymnasium space. Environments do not always keep within a `Box` of floats, and need not."""
    ranges = list(part_ranges(observations))
    names = usual_names(len(ranges))
    parts = (Part(name, *each, is_strict=each[2]) for name, each in zip(names, ranges, strict=True))
    return Space(tuple(parts), len(ranges) > 1)


def part_ranges(space: Any) -> Iterator[tuple[float, float, bool]]:
    """Yield the lowest and the highest value of each part of an observation, and whether it is a count."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        yield int(space.start), int(space.start + space.n - 1), True
    elif isinstance(space, spaces.MultiDiscrete):
        for low, size in zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True):
            yield low, low + size - 1, True
    elif isinstance(space, spaces.MultiBinary):
        yield from [(0, 1, True)] * math.prod(space.shape)
    elif isinstance(space, spaces.Box) and space.dtype.kind in "iub":
        for low, high in zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
            yield int(low), int(high), True
    elif isinstance(space, spaces.Box):
        largest = np.finfo(np.float32).max  # which older environments write for infinity
        lows, highs = (
            np.where(abs(ends) < largest, ends, np.copysign(np.inf, ends)) for ends in (space.low, space.high)
        )
        for low, high in zip(lows.ravel().tolist(), highs.ravel().tolist(), strict=True):
            yield low, high if high > low else low + 1, False
    elif isinstance(space, spaces.Tuple | spaces.Dict):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from part_ranges(part)
    else:
        raise InputError(
            f"the observations {checks.shown(space)} are not a fixed list of numbers; wrap the environment "
            "to make them a Box or a Discrete"
        )


def digits(observation: Any, space: Any) -> list[Any]:
    """List the parts of an observation, in the order of `part_ranges`."""
    if isinstance(observation, int | np.integer):
        return [observation]
    parts = getattr(space, "spaces", None)
    if parts is None:
        return np.ravel(observation).tolist()  # type: ignore[no-any-return]
    keys = parts if isinstance(parts, dict) else range(len(parts))
    return [digit for key in keys for digit in digits(observation[key], parts[key])]
