"""What is asked of an experiment: the options of a summary, a winner and a verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.fields import Interval
from regretless.readers.parsing import arm_name

if TYPE_CHECKING:
    from regretless.experiments.tally import Tally


class Options(TypedDict, total=False):
    """The keywords that logs and agents share."""

    reward_range: tuple[float, float] | None
    """The lowest and highest reward that can occur. By default, those seen."""
    among: Iterable[Any] | None
    """The arms that can be best. By default, those in play."""
    better: Literal["higher", "lower"]
    """Which way a reward is better: "lower" for latency, cost or refunds."""
    margin: float
    """A loss that does not matter, in the units of the reward. An arm wins once it cannot lose more."""


class Question(NamedTuple):
    """The options, checked."""

    confidence: float
    reward_range: tuple[float, float] | None
    among: tuple[str, ...] | None
    sign: int
    """1 if higher is better, and -1 if lower is."""
    margin: float


def question(
    arms: Collection[str] = (),
    confidence: Any = 0.95,
    *,
    reward_range: Any = None,
    among: Any = None,
    better: Any = "higher",
    margin: Any = 0.0,
) -> Question:
    """Check the options, for an experiment on these arms."""
    return Question(
        verdict_confidence(confidence),
        None if reward_range is None else Interval().checked("reward_range", reward_range),
        None if among is None else contender_names(among, arms),
        1 if checks.choice("better", better, ("higher", "lower")) == "higher" else -1,
        0.0 if margin is None else checks.real("margin", margin, 0),
    )


def confidence_level(name: str, value: Any) -> float:
    """Check a confidence, which lies between 0 and 1."""
    if (level := checks.real(name, value, 0, 1, above=True)) == 1:
        raise InputError(f"{name} must be below 1, got 1; use 0.95, say")
    return level


def verdict_confidence(value: Any, name: str = "confidence") -> float:
    """Check the confidence of a verdict. A significance level, given by mistake, would name false winners."""
    if (level := confidence_level(name, value)) < 0.5:
        raise InputError(f"{name} must be 0.5 or more, got {level:g}; did you mean {1 - level:g}?")
    return level


def contender_names(among: Any, arms: Collection[str]) -> tuple[str, ...]:
    """Check the arms that can win."""
    is_list = isinstance(among, Iterable) and not isinstance(among, str)
    if not (is_list and (names := [arm_name(each, arms) for each in among])):
        raise InputError(f"among must be a list of arms, got {checks.shown(among)}")
    return checks.distinct_names("among", names)


class RewardRange(NamedTuple):
    """The lowest and highest reward: those that can occur if they are `known`, and else those seen."""

    lowest: float
    highest: float
    known: bool

    @classmethod
    def of(
        cls, least: float, most: float, is_binary: bool, stated: tuple[float, float] | None
    ) -> RewardRange:
        """Take the user's range, if there is one, given the extremes of the rewards."""
        if stated is not None:
            low, high = stated
            if least < low or most > high:
                raise InputError(
                    f"reward_range is ({low:g}, {high:g}), but the log pays from {least:g} to {most:g}; "
                    "widen it"
                )
            return cls(low, high, True)
        if is_binary:
            return cls(0.0, 1.0, True)
        if least == most:
            least, most = (min(least, 0.0), max(most, 0.0)) if most else (0.0, 1.0)
        return cls(least, most, False)


def reward_range(tally: Tally, stated: tuple[float, float] | None) -> RewardRange:
    """Return the range of some rewards. Zeros alone may be revenue before the first sale."""
    return RewardRange.of(tally.lowest, tally.highest, tally.is_binary and tally.highest == 1, stated)
