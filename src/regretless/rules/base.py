"""The protocol that every rule follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any

from regretless.base.checks import LARGEST
from regretless.base.memory import TableSpec, per_arm
from regretless.base.settings import Settings
from regretless.primitives import Floats, Index, Memory, Number, Stream
from regretless.rules.turn import Turn


@dataclass(frozen=True)
class Needs:
    """What a rule requires of a problem."""

    reward_range: tuple[float, float] = (-inf, inf)
    horizon: bool = False
    """The number of steps must be known."""

    @property
    def finite_range(self) -> tuple[float, float]:
        """The rewards that a live agent accepts."""
        low, high = self.reward_range
        return float(max(low, -LARGEST)), float(min(high, LARGEST))


@dataclass(frozen=True)
class Rule(Settings, ABC):
    """A learning algorithm with its settings. It holds nothing learned: that is in the memory."""

    @abstractmethod
    def tables(self) -> dict[str, TableSpec]:
        """Declare the memory's tables."""

    def needs(self) -> Needs:
        """Declare what the rule requires, so that other problems are refused."""
        return Needs()


@dataclass(frozen=True)
class BanditRule(Rule):
    """A rule that picks arms. Subclasses write `choose` and `learn`.

    Beside the declared tables, the engine keeps two that a rule may read: `memory.pulls[arm]` counts an
    arm's pulls, and `memory.observed[arm]` those whose reward has come in. Both include the pull that
    `chose` or `learn` is being told of.
    """

    def tables(self) -> dict[str, TableSpec]:
        """Declare the memory's tables: by default a value, a count and a score for each arm."""
        return {"value": per_arm(), "count": per_arm(), "score": per_arm()}

    @abstractmethod
    def choose(self, memory: Memory, turn: Turn, rng: Stream) -> Index:
        """Return an arm on offer. It may be asked more than once, so it must not learn anything."""

    def chances(self, memory: Memory, turn: Turn, chances: Floats) -> bool:
        """Write the probability that `choose` gives each arm, or return False if there is no formula."""
        return False

    def chose(self, memory: Memory, arm: int, turn: Turn) -> None:
        """Note that an arm was pulled, perhaps not by `choose`. Rewards may be late: time passes here."""

    if TYPE_CHECKING:  # a contextual rule's takes features too

        @abstractmethod
        def learn(self, memory: Memory, arm: int, reward: float, *args: Any, **kwargs: Any) -> None: ...

    else:

        @abstractmethod
        def learn(self, memory: Memory, arm: int, reward: float) -> None:
            """Take in the reward of one pull."""

    def estimate(self, memory: Memory, arm: int) -> float:
        """Return the rule's estimate of an arm's mean reward."""
        return float(memory.value[arm])

    def merit(self, memory: Memory, arm: int) -> float:
        """Score an arm for the final recommendation, which is the arm of highest merit."""
        return self.estimate(memory, arm) if memory.observed[arm] > 0 else -inf


def states_its_chances(rule: BanditRule) -> bool:
    """Tell whether `chances` was written for this rule's `choose`, and not for one that it overrides."""
    return keeps_up_with(rule, "chances", "choose")


def keeps_up_with(rule: object, method: str, other: str) -> bool:
    """Tell whether no subclass has replaced the other method since this one was written."""
    latest = next(cls for cls in type(rule).__mro__ if method in vars(cls) or other in vars(cls))
    return method in vars(latest)


def update_value(memory: Memory, arm: Number, reward: Number, step_size: Number) -> None:
    """Move `memory.value[arm]` toward a reward by a step size or, with None, keep it the average."""
    if step_size is None:
        update_average(memory, arm, reward)
    else:
        memory.value[arm] += step_size * (reward - memory.value[arm])


def update_average(memory: Memory, arm: Number, reward: Number) -> None:
    """Keep `memory.value[arm]` equal to the mean of the arm's rewards."""
    memory.value[arm] += (reward - memory.value[arm]) / memory.observed[arm]
