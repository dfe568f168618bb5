"""An agent's rule and settings."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.engine.jobs import require_instance
from regretless.live.places import can_move_arms
from regretless.rules.base import BanditRule
from regretless.rules.contextual.base import ContextualRule

Duration: TypeAlias = float | datetime.timedelta | np.timedelta64

SETTINGS = ("horizon", "min_probability", "samples", "expire_after", "default_reward", "attention")


def seconds(name: str, value: Duration) -> float:
    """Check a length of time."""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    elif isinstance(value, np.timedelta64):
        value = float(value / np.timedelta64(1, "s"))
    elif not checks.is_number(value):
        raise InputError(f"{name} must be seconds or a datetime.timedelta, got {checks.shown(value)}")
    return checks.real(name, value, 0)


def any_reward(name: str, value: Any) -> float:
    """Check a reward. True and False are 1 and 0."""
    number = float(value) if isinstance(value, bool | np.bool_ | np.floating) else value
    return checks.real(name, number) + 0.0  # SQLite cannot store -0.0


def checked_attention(value: Any) -> tuple[float, ...]:
    """Check the attention of each slot."""
    shares = checks.reals("attention", value)
    if (shares <= 0).any():
        raise InputError(
            f"attention must be above 0 in each slot, got {checks.shown(value)}; "
            "leave out a slot that nobody sees"
        )
    return tuple(shares.tolist())


@dataclass
class AgentConfig:
    """An agent's rule and settings, checked."""

    rule: BanditRule
    seed: int
    horizon: int | None = None
    min_probability: float = 0.0
    samples: int = 1000
    expire_after: Any = None
    default_reward: float | None = None
    attention: Any = None

    def __post_init__(self) -> None:
        rule = self.checked_rule(self.rule)
        self.reward_range, self.is_contextual = rule.needs().finite_range, isinstance(rule, ContextualRule)
        self.is_trusted = rule.is_built_in()
        """Whether the rule is known to learn any reward in its range without an error."""
        self.asks_when_deciding = not (self.is_trusted and self.is_contextual)
        """Whether `chose` may rely on `choose` having been asked."""
        self.reuses_samples = self.is_trusted and not self.is_contextual
        self.can_move_arms = can_move_arms(rule, contextual=self.is_contextual)
        for name in SETTINGS:
            setattr(self, name, self.checked_setting(name, getattr(self, name)))
        if self.horizon is None and self.rule.needs().horizon:
            raise InputError(f"{self.rule} must know how many decisions there will be; give horizon=")
        if self.default_reward is not None:
            self.reward("default_reward", self.default_reward)
        elif self.expire_after is not None:
            raise InputError("expire_after needs the reward of an expired decision; give default_reward=")

    @staticmethod
    def checked_rule(rule: BanditRule) -> BanditRule:
        """Check that a value is a bandit rule."""
        require_instance("rule", rule, BanditRule, "BetaThompson(); a tabular rule takes TabularAgent")
        return rule

    @staticmethod
    def checked_setting(name: str, value: Any) -> Any:
        """Check one of SETTINGS by itself."""
        if name == "min_probability":
            return checks.real(name, value, 0, 1)
        if name == "samples":
            return checks.whole(name, value, high=10**7)
        if value is None:
            return None
        if name == "attention":
            return checked_attention(value)
        return {"horizon": checks.whole, "expire_after": seconds, "default_reward": any_reward}[name](
            name, value
        )

    def deadline(self, now: float) -> float:
        """Return the time by which a decision must have been made to have expired."""
        return -inf if self.expire_after is None else now - float(self.expire_after)

    def reward(self, name: str, value: Any) -> float:
        """Check a reward against the rule's range."""
        low, high = self.reward_range
        if type(value) in (float, int, bool) and low <= value <= high:
            return float(value) + 0.0
        number = any_reward(name, value)
        if not low <= number <= high:
            raise InputError(
                f"{name} must be from {low:g} to {high:g} for {self.rule}, got {checks.shown(value)}; "
                "rescale it, or use a rule with a wider reward_range"
            )
        return number

    def rewards(self, name: str, values: Any) -> NDArray[np.float64]:
        """Check a list of rewards, which may be empty."""
        if hasattr(values, "__len__") and getattr(values, "ndim", 1) == 1 and not len(values):
            return np.empty(0)
        return checks.reals(name, values, *self.reward_range)

    def require_room_for(self, arms: int) -> None:
        """Refuse more arms than can each have the least probability."""
        if self.min_probability * arms > 1 + 1e-12:
            raise InputError(
                f"{arms:,} arms cannot each have min_probability={self.min_probability:g}; "
                f"use fewer arms, or at most {1 / arms:g}"
            )

    def require_attention_for(self, slots: int) -> None:
        """Refuse a slate that is longer than the attention which was given."""
        if self.attention and slots > len(self.attention):
            raise InputError(
                f"attention has {checks.counted(len(self.attention), 'value')}, too few for {slots:,} slots; "
                "give one for each with configure(attention=), or None to learn them"
            )

    def attention_of(self, slots: int) -> Sequence[float] | None:
        """Return the given attention. Slots that are no longer served get that of the last."""
        return self.attention and self.attention + self.attention[-1:] * (slots - len(self.attention))  # type: ignore[no-any-return]

    def as_data(self) -> dict[str, Any]:
        """Return the rule, the seed and the settings as JSON."""
        from regretless.live.stored_rules import stored

        return {"rule": stored(self.rule)} | {name: getattr(self, name) for name in ("seed", *SETTINGS)}

    @classmethod
    def from_data(cls, data: dict[str, Any], own_rules: Sequence[BanditRule]) -> AgentConfig:
        """Undo `as_data`. A class that is not ours is never imported by name, so a rule must supply it."""
        from regretless.live.stored_rules import restored

        settings = {name: value for name, value in data.items() if name != "rule"}
        return cls(restored(data["rule"], own_rules), **settings)
