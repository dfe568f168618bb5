"""What a linear rule's model needs of the rule: its settings, and the moments of what it has seen."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf
from typing import Annotated, ClassVar

from regretless.base.fields import Positive, Real
from regretless.primitives import Memory, Number, Table, sqrt
from regretless.rules.contextual import scaling
from regretless.rules.contextual.base import ContextualRule


@dataclass(frozen=True)
class ScaledRule(ContextualRule):
    """A rule that follows the scale of its rewards and features. `LinearRule` describes the settings."""

    ridge: Positive | None = field(default=None, kw_only=True)
    standardise: bool = field(default=True, kw_only=True)
    intercept: bool = field(default=True, kw_only=True)
    discount: Annotated[float, Real(0.5, 1)] | None = field(default=None, kw_only=True)

    shared: ClassVar[bool] = False
    user_features: ClassVar[int | None] = None
    """`for_rows` and `for_catalogue` set these two."""
    largest_reward: ClassVar[float] = inf
    offset_variance: ClassVar[float] = 1.0
    """How much a few arms are supposed to differ, in units of the noise's variance."""

    @property
    def is_centred(self) -> bool:
        """Whether the model has a constant term, so that the features' origins can move."""
        return self.standardise and (self.intercept or self.shared)

    def limited(self, memory: Memory, features: Table) -> Table:
        """Return the features as the model has them."""
        return (
            self.in_units(memory, scaling.scaled(memory, features)).copy() if self.standardise else features
        )

    def in_units(self, memory: Memory, t: Table) -> Table:
        """Keep the units of `scaling`, unless the model needs the features' own zeros."""
        return t if self.is_centred else scaling.unscaled(memory, t)

    def note_posterior(
        self, memory: Memory, arm: Number, mean: Number, of_slopes: Number, of_intercept: Number
    ) -> None:
        """Keep what the model says of an arm."""
        memory.mean[arm], memory.variance[arm], memory.intercept_variance[arm] = mean, of_slopes, of_intercept

    def note(self, memory: Memory, reward: Number, x: Table, weight: Number) -> None:
        """Bring the moments of the rewards and of the features up to date."""
        memory.rewards += 1
        memory.attention = memory.attention * (1.0 if self.discount is None else self.discount) + weight
        step_size, change = 1 / memory.rewards, reward - memory.reward_mean
        memory.reward_mean += change * weight / memory.attention
        memory.reward_squares += weight * change * (reward - memory.reward_mean)
        memory.reward_cubes += weight * change * (reward - memory.reward_mean) ** 2
        if self.standardise:
            changes = x - memory.feature_mean
            memory.feature_mean += step_size * changes
            memory.feature_squares += (1 - step_size) * changes * changes

    def deviation(self, memory: Memory) -> Number:
        """Return the standard deviation of the rewards so far."""
        return sqrt(memory.reward_squares / max(memory.rewards, 1))

    def age(self, steps: Number) -> Number:
        """Return how many of some steps are still remembered."""
        return steps if self.discount is None else steps / max(steps * (1 - self.discount), 1)

    def default_ridge(self, features: Number) -> Number:
        """Return the ridge on standardised features. All of them together then count as much as the noise."""
        return features

    def imagined(self, memory: Memory) -> tuple[Number, Number]:
        """Return the reward and the weight of the observation that every model is supposed to start with."""
        return memory.reward_mean, 1.0
