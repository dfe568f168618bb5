"""Settings that change with time: the step of a bandit run, or the episode. Time starts at 1.

The engine evaluates them, so a rule reads `self.epsilon` as a plain number.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from regretless.base.errors import InputError
from regretless.base.fields import Count, NonNegative, Positive, Real
from regretless.base.settings import Settings
from regretless.primitives import Number, exp, log


@dataclass(frozen=True)
class Schedule(Settings):
    """A value that moves from `start` toward `end`."""

    start: NonNegative

    def at(self, time: Number) -> Number:
        """Return the value at a step or episode, counted from 1."""
        raise NotImplementedError

    if TYPE_CHECKING:  # a rule's methods get the value, and so may treat a schedule as a float

        def __float__(self) -> float: ...
        def __neg__(self) -> float: ...
        def __add__(self, other: Any) -> Any: ...
        def __lt__(self, other: float) -> bool: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __pow__ = __add__
        __le__ = __gt__ = __ge__ = __lt__


@dataclass(frozen=True)
class Decay(Schedule):
    """Multiply by `rate` at each step or episode, down to `end`: start · rate^(t - 1).

    >>> round(Decay(0.25, rate=0.5).at(3), 12)
    0.0625
    """

    rate: Annotated[float, Real(0, 1, above=True)]
    end: NonNegative = 0.0

    def at(self, time: Number) -> Number:
        return float(max(self.start * exp(log(self.rate) * (time - 1)), self.end))


@dataclass(frozen=True)
class PowerDecay(Schedule):
    """Fall as a power of time, down to `end`: start / (1 + (t - 1) / scale)^power. By default, start / t.

    >>> round(PowerDecay(1).at(4), 12)
    0.25
    """

    power: Positive = 1.0
    scale: Annotated[float, Real(1e-9)] = 1.0
    end: NonNegative = 0.0

    def at(self, time: Number) -> Number:
        return float(max(self.start * exp(-self.power * log(1 + (time - 1) / self.scale)), self.end))


@dataclass(frozen=True)
class LinearDecay(Schedule):
    """Move in a straight line from `start` to `end` in `over` steps or episodes, then stay there.

    >>> LinearDecay(1, end=0.5, over=10).at(6)
    0.75
    """

    end: NonNegative
    over: Count

    def at(self, time: Number) -> Number:
        done = min((time - 1) / self.over, 1.0)
        return float((1 - done) * self.start + done * self.end)


class Scheduled(Real):
    """A number in a range, or a schedule that stays within it."""

    def checked(self, name: str, value: Any) -> Any:
        if not isinstance(value, Schedule):
            return super().checked(name, value)
        end = vars(value)["end"]
        super().checked(f"the start of {name}", value.start)
        Real(0, self.high).checked(f"the end of {name}", end)
        if not isinstance(value, LinearDecay) and end > value.start:
            raise InputError(f"{name} decays, so its end must not exceed its start, got {value}")
        return value


Probability: TypeAlias = Annotated[float | Schedule, Scheduled(0, 1)]
StepSize: TypeAlias = Annotated[float | Schedule, Scheduled(0, 1, above=True)]
