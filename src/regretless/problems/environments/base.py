"""The protocol of an environment that a user writes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.fields import Count
from regretless.base.settings import Settings
from regretless.base.spaces import Interval, Space
from regretless.primitives import Stream

MOST_ACTIONS = 10**6


@dataclass(frozen=True, kw_only=True)
class Environment(Settings, ABC):
    """A problem with states, in plain Python. Subclasses write `start` and `step`, which are compiled.

    states: a count, for the numbers from 0 up to it; an `Interval`; or a tuple of counts and intervals.
    actions: how many there are. They are numbered from 0.
    names: what results call the parts of a state.
    time_limit: the step at which an episode is cut short.
    continuing: whether there are no episodes. Schedules then run by step, and the reward a step ranks.

    >>> import regretless as rl
    >>> class Corridor(rl.Environment):
    ...     def start(self, rng):
    ...         return 0
    ...     def step(self, state, action, rng):
    ...         state = max(state - 1, 0) if action == 0 else state + 1
    ...         return state, -1.0, state == self.states
    >>> rl.simulate(Corridor(states=3, actions=2), rl.QLearning(), episodes=100, rng=0).policy().tolist()
    [1, 1, 1]
    """

    states: Any
    actions: Count
    names: Sequence[str] | None = None
    time_limit: Count | None = None
    continuing: bool = False

    _states_are_checked = True  # which spares built-in rules their own checks of indices

    def __post_init__(self) -> None:
        super().__post_init__()
        space = space_of(self)
        given = self.states if space.is_tuple else [self.states]
        parts = tuple(each if isinstance(each, Interval) else int(each) for each in given)
        object.__setattr__(self, "states", parts if space.is_tuple else parts[0])
        object.__setattr__(self, "names", self.names and tuple(space.names))

    @abstractmethod
    def start(self, rng: Stream) -> Any:
        """Return an episode's first state."""

    @abstractmethod
    def step(self, state: Any, action: int, rng: Stream) -> tuple[Any, float, bool]:
        """Return the next state, the reward, and whether the episode terminated."""

    def offers(self, state: Any, action: int) -> bool:
        """Tell whether an action may be taken in a state. By default, all may."""
        return True

    def state_of(self, observation: Any) -> Any:
        """Return the state that an observation from elsewhere stands for. It is not compiled."""
        return observation


def fixed(value: Any) -> Any:
    """Take a setting out of the keywords of an environment whose dynamics depend on its value."""
    return field(default=value, init=False, repr=False)


def space_of(environment: Environment) -> Space:
    """Check the common settings, which a subclass may have declared again, and return the states."""
    try:
        checks.whole("actions", environment.actions, high=MOST_ACTIONS)
        if environment.time_limit is not None:
            checks.whole("time_limit", environment.time_limit)
            if environment.continuing:
                raise InputError("a continuing problem has no episodes to cut short; leave time_limit out")
        return Space.declared(environment.states, environment.names)
    except InputError as error:
        raise InputError(f"{type(environment).__name__}: {error}") from None
