"""Calls an `Environment` from compiled code, and checks what it returns."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from regretless.base.checks import LARGEST
from regretless.base.errors import InputError
from regretless.base.spaces import Part
from regretless.engine.states import Counts, RecentStates
from regretless.primitives import Number, Stream, where
from regretless.primitives.numbers import word
from regretless.primitives.records import Static
from regretless.problems.environments.base import Environment
from regretless.problems.environments.compiled import CompiledEnvironment


@dataclass(frozen=True)
class Bounds:
    """What one part of a state may be."""

    low: float
    high: float
    is_count: bool
    message: str

    @classmethod
    def of(cls, part: Part, source: str) -> Bounds:
        """Describe a part of the states that some method returns."""
        low, high = (
            (max(part.low, -LARGEST), min(part.high, LARGEST)) if part.is_strict else (-LARGEST, LARGEST)
        )
        remedy = "clip it, or widen states" if part.is_strict else "look for 0 / 0 or an overflow"
        which = "that" if part.name == "state" else f"whose {part.name}"
        fault = f"{source} returned a state {which} is NaN or out of range"
        message = f"{fault}; it must be {part.describe()}: {remedy}"
        if part.is_count:
            low, high = Static(0), part.size - 1
        return cls(low, high, part.is_count, message)

    def checked(self, value: Number, is_final: Number) -> Number:
        """Return a part. Nothing is learned of a final state, so there it may be anything but NaN."""
        fits, message = (value >= self.low) & (value <= self.high), self.message
        if self.is_count and isinstance(value, (float, np.floating)):
            fits &= value == np.floor(value)
        if (not fits) & ((not is_final) | (value != value)):
            raise InputError(message)
        return word(int(where(fits, value, 0))) & (2**31 - 1) if self.is_count else value


@dataclass(frozen=True)
class Returns:
    """What one of an environment's methods must return."""

    bounds: tuple[Bounds, ...]
    is_tuple: bool
    message: str
    bad_reward: str
    bad_ending: str
    """Empty unless the problem is continuing."""

    @classmethod
    def of(cls, problem: CompiledEnvironment, method: str) -> Returns:
        """Describe the states that a method returns."""
        space, source = problem.space, f"{problem.name}.{method}"
        state = f"a tuple ({', '.join(space.names)})" if space.is_tuple else "one number"
        whole = (
            f"{state} as its state"
            if method == "start"
            else f"(state, reward, terminated), whose state is {state}"
        )
        return cls(
            tuple(Bounds.of(part, source) for part in space.parts),
            space.is_tuple,
            f"{source} must return {whole}",
            f"{source} returned a reward that is NaN or infinite; look for 0 / 0 or an overflow",
            f"{source} ended an episode, and a continuing problem has none; return False for terminated, "
            "or leave continuing out"
            if problem.continuing
            else "",
        )

    def outcome(self, returned: Any) -> tuple[tuple[Number, ...], Number, Number]:
        """Check what `step` returned, and return the state's parts, the reward, and whether it terminated."""
        message, bad_reward, bad_ending = self.message, self.bad_reward, self.bad_ending
        if not isinstance(returned, tuple) or len(returned) != 3:
            raise InputError(message)
        reward, terminated = float(returned[1]), bool(returned[2])
        parts = self.parts(returned[0], terminated)
        if not abs(reward) < inf:
            raise InputError(bad_reward)
        if bad_ending and terminated:
            raise InputError(bad_ending)
        return parts, reward, terminated

    def parts(self, state: Any, is_final: Number) -> tuple[Number, ...]:
        """Check a state, and return its parts."""
        message, is_several = self.message, isinstance(state, (tuple, list, np.ndarray))
        if state is None or is_several != self.is_tuple:
            raise InputError(message)
        parts = state if is_several else (state,)
        if len(parts) != len(self.bounds):
            raise InputError(message)
        return tuple(bounds.checked(parts[number], is_final) for number, bounds in enumerate(self.bounds))


def no_action_in(problem: CompiledEnvironment) -> str:
    """Word the error for a state that offers nothing."""
    return (
        f"{problem.name}.offers allows no action in a state that is not final; allow one, or end the episode"
    )


@dataclass(frozen=True)
class EnvironmentSampler:
    """A lowered environment, and the states that it has been in."""

    environment: Environment
    menus: Counts | RecentStates
    starts: Returns
    steps: Returns
    no_action: str
    """Empty unless some state may offer none."""

    @classmethod
    def of(cls, problem: CompiledEnvironment, menus: Counts | RecentStates) -> EnvironmentSampler:
        """Prepare to play an environment."""
        return cls(
            problem.environment.lowered(),
            menus,
            Returns.of(problem, "start"),
            Returns.of(problem, "step"),
            no_action_in(problem) if problem.has_dead_ends else "",
        )

    def seen_as(self, state: Number) -> Number:
        """Return the number that the rule is given for a state."""
        return state

    def begin(self, rng: Stream, first: bool) -> Number:
        """Draw an episode's first state."""
        if first and isinstance(self.menus, RecentStates):
            self.menus.restart()
        return self.arrive(self.starts.parts(self.environment.start(rng), False), False)

    def move(self, state: Number, action: Number, rng: Stream) -> tuple[Number, Number, Number, Number]:
        """Return the next state, the reward, and whether the episode terminated or was truncated."""
        parts, reward, terminated = self.steps.outcome(
            self.environment.step(self.menus.observation(state), action, rng)
        )
        return self.arrive(parts, terminated), reward, terminated, False

    def arrive(self, parts: tuple[Number, ...], is_final: Number) -> Number:
        """Return the number or the handle of a state, and note what it offers."""
        menus, message = self.menus, self.no_action
        state = menus.add(parts)
        if message:
            written, count = parts if self.steps.is_tuple else parts[0], 0
            for action in range(menus.actions):
                is_offered = bool(is_final or self.environment.offers(written, action))
                count += is_offered
                if isinstance(menus, RecentStates):
                    menus.legal[menus.place(state), action] = is_offered
            if count == 0:
                raise InputError(message)
        return state
