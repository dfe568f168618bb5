"""The protocol of a rule that reads contexts."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

from regretless.primitives import Floats, Memory
from regretless.rules.base import BanditRule


@dataclass(frozen=True)
class ContextualRule(BanditRule):
    """A bandit rule that sees a context before it chooses. Subclasses write `tables`, `choose` and `learn`.

    `turn.features(arm)` is the vector that describes the decision for an arm. Most problems give all arms
    the same one, `turn.context`. Others give each arm its own, and then all arms share one model.

    In `tables`, "features" stands for the vector's length: `per_arm(shape="features")`. The engine also keeps
    `memory.average[arm]`, the mean of the arm's rewards whatever their contexts.
    """

    @abstractmethod
    def learn(self, memory: Memory, arm: int, reward: float, features: Floats) -> None:
        """Take in the reward of one pull, with the features that its arm had then."""

    def estimate(self, memory: Memory, arm: int) -> float:
        return memory.average[arm]  # type: ignore[no-any-return]

    def predict(self, memory: Memory, arm: int, features: Floats) -> float:
        """Return the reward that the rule expects of an arm with these features."""
        return self.estimate(memory, arm)

    def weights(self, memory: Memory, arm: int) -> Floats | None:
        """Return an arm's intercept and then a slope for each feature, or None if the rule has none."""
        return None

    def for_rows(self) -> Self:
        """Return the rule for contexts that have a row for each arm."""
        return self

    def for_catalogue(self, user_features: int) -> Self:
        """Return the rule for rows that begin with this many features of the user, and end with the arm's."""
        return self

    @property
    def fills_missing(self) -> bool:
        """Whether the rule is to be given `MISSING` for a missing number, and not a stand-in."""
        return False

    def fills(self, memory: Memory) -> Floats | None:
        """Return what the rule takes each feature to be when it is `MISSING`."""
        return None
