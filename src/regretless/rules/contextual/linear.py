"""What the linear rules share: the choice of model, how it learns, and how uncertain it is taken to be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Floats, Memory, Number, Table, log, sqrt
from regretless.primitives.records import Static, with_fields
from regretless.rules.contextual import scaling
from regretless.rules.contextual.catalogue_model import CatalogueModel
from regretless.rules.contextual.regression import reciprocal
from regretless.rules.contextual.ridge_models import SeparateModels, SharedModel
from regretless.rules.contextual.scaled import ScaledRule
from regretless.rules.turn import Turn

FEW_ARMS = 10
USUAL_SKEWNESS = 3.0
"""That of clicks at 8 %. Rewards that are more skewed count as rare."""


@dataclass(frozen=True)
class LinearRule(ScaledRule):
    """A rule that fits rewards as a linear function of the features.

    ridge: the weight of the prior belief that a slope is 0, in observations. None is the number of features
        that vary, or 1 if they are not standardised.
    standardise: measure each feature in its own standard deviations, limit it to about three of them, and
        expect an untried arm to pay the mean reward at the mean context. A feature's units and origin then
        change no choice, and no single value can ruin the model.
    intercept: give each arm a constant term; or, where the arms share their weights, an offset and slopes of
        its own, which are shrunk toward 0.
    discount: with each new reward, multiply the weight of the earlier ones by this, so as to follow change.
    """

    def for_rows(self) -> Self:
        return with_fields(self, {"shared": True})

    def for_catalogue(self, user_features: int) -> Self:
        return with_fields(self.for_rows(), {"user_features": Static(user_features)})

    @property
    def model(self) -> SeparateModels | CatalogueModel:
        """The model that suits the form of the contexts."""
        if self.user_features is not None:
            return CatalogueModel(self, self.user_features)
        return SharedModel(self) if self.shared else SeparateModels(self)

    @property
    def fills_missing(self) -> bool:
        return self.standardise

    @property
    def takes_attention(self) -> bool:
        """Whether `learn_seen` learns as `learn` does, which a subclass may have replaced."""
        return type(self).learn is LinearRule.learn

    def tables(self) -> dict[str, TableSpec]:
        return {
            **self.model.tables(),
            **scaling.scaling_tables(),
            **dict.fromkeys(("score", "mean", "variance", "intercept_variance"), per_arm()),
            "rewards": per_run(dtype=int),
            **dict.fromkeys(("attention", "reward_mean", "reward_squares", "reward_cubes"), per_run()),
            **dict.fromkeys(("feature_mean", "feature_squares", "feature_scale"), per_run(shape="features")),
        }

    def fills(self, memory: Memory) -> Table:
        return memory.origin

    def posterior(self, memory: Memory, arm: Number, features: Table) -> tuple[Number, Number]:
        """Return θ·x, and x'A⁻¹x."""
        mean, of_slopes, of_intercept = self.model.posterior(memory, arm, self.limited(memory, features))
        return mean, of_slopes + of_intercept

    def assess(self, memory: Memory, turn: Turn) -> None:
        """Fill `mean`, `variance` and `intercept_variance` for the arms on offer, unless just done."""
        if not turn.repeated:
            self.model.assess(memory, turn)

    def predict(self, memory: Memory, arm: Number, features: Table) -> Number:
        return self.posterior(memory, arm, features)[0]

    def weights(self, memory: Memory, arm: Number) -> Table | None:
        if (found := self.model.coefficients(memory, arm)) is None:
            return None
        intercept, slopes = found
        if self.is_centred:
            slopes = slopes * memory.scale
            intercept -= slopes @ memory.origin
        return np.append(intercept, slopes)

    def learn(self, memory: Memory, arm: int, reward: float, features: Floats) -> None:
        self.learn_seen(memory, arm, reward, features, 1.0)

    def learn_seen(
        self, memory: Memory, arm: Number, reward: Number, features: Table, attention: Number
    ) -> None:
        """Take in a reward whose mean is the arm's, times the attention that its slot gets."""
        x = self.in_units(memory, scaling.measured(memory, features)).copy() if self.standardise else features
        self.note(memory, reward / attention, x, attention)
        self.model.move_prior(memory)
        self.model.include(memory, arm, x, *self.observation(memory, arm, reward, x, attention))

    def observation(
        self, memory: Memory, arm: Number, reward: Number, x: Table, attention: Number
    ) -> tuple[Number, Number]:
        """Return what the model is to fit, and its weight."""
        return reward / attention, attention

    def allowance(self, memory: Memory, turn: Turn) -> Table:
        """Return how much each assessed arm may be underrated for want of a rare, large reward.

        Normal bounds miss that, and leave an unlucky best arm behind for good. This is the second term of
        the empirical Bernstein bound, 3·b·ln(t)/n, with the third moment over the second for the size b of
        such a reward.
        """
        usual = USUAL_SKEWNESS * sqrt(memory.reward_squares / max(memory.rewards, 1))
        size = min(memory.reward_cubes * reciprocal(memory.reward_squares), self.largest_reward)
        width = 3 * max(size - usual, 0.0) * log(self.age(turn.step) + 1)
        return width * self.thoroughness(memory) ** 2 * self.uncertainty(memory)

    def uncertainty(self, memory: Memory) -> Table:
        """Return the variance of each assessed arm's prediction, as the default settings count it.

        The slopes' part of it is quartered, since varied contexts do much of the exploring; but not in
        a catalogue, where only the rule's choices vary the arms' features. The intercept's part is kept whole
        among a few arms, so that the best is found when the context says nothing.
        """
        if not (self.intercept or self.shared):
            return memory.variance
        of_slopes = 0.25 if self.user_features is None else 1.0
        of_intercept = 0.25 + 0.75 * self.thoroughness(memory)
        return of_slopes * memory.variance + of_intercept * memory.intercept_variance

    def thoroughness(self, memory: Memory) -> Number:
        """Return 1, or less among many arms that share their weights, where a good one is soon found."""
        return min(FEW_ARMS / len(memory.mean), 1.0) if self.shared else 1.0
