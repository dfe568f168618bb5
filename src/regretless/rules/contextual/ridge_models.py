"""Ridge regressions whose prior follows the scale of the data: one for each arm, or one that the arms share.

Standardising by a running deviation would leave early rewards in outdated units. So the prior moves instead:
a ridge of λ on x/σ is a ridge of λσ² on x. Moving it is costly, so it is done when the rewards have doubled
in number, or when σ jumps.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from regretless.base.memory import TableSpec, per_model, per_run
from regretless.primitives import Memory, Number, Stream, Table, sqrt, total
from regretless.rules.contextual import arm_effects, regression
from regretless.rules.contextual.regression import reciprocal
from regretless.rules.contextual.scaled import ScaledRule
from regretless.rules.turn import Turn

# Irrational, so that rounding never decides on which side of them a ratio of counts falls.
CLOSE_ENOUGH, FAR_OFF = 2**0.5, 2**2.5


@dataclass(frozen=True)
class SeparateModels:
    """Each arm has its own weights. The x of these methods is what `ScaledRule.limited` returns."""

    rule: ScaledRule

    @property
    def intercept(self) -> bool:
        """Whether the regression has one."""
        return self.rule.intercept

    def tables(self) -> dict[str, TableSpec]:
        """Declare the tables."""
        ridge = 0.0 if self.rule.standardise else self.rule.ridge or 1.0
        return {
            **regression.regression_tables(ridge),
            **arm_effects.effect_tables("features"),
            # The prior as the regression has it now: a ridge, and one imagined observation in each model.
            "prior_ridge": per_model(ridge, shape="features"),
            "prior_weight": per_model(ridge),
            "prior_features": per_run(shape="features"),
            "prior_reward": per_run(),
            "prior_due": per_run(),
        }

    def posterior(self, memory: Memory, arm: Number, x: Table) -> tuple[Number, Number, Number]:
        """Return θ·x, and the parts of x'A⁻¹x that are due to the slopes and to the intercept."""
        return regression.posterior(memory, arm, x, self.intercept)

    def assess(self, memory: Memory, turn: Turn) -> None:
        """Have the rule note the posterior of each arm on offer."""
        x = self.rule.limited(memory, turn.features(0))
        for arm in range(len(memory.mean)):
            if turn.offers(arm):
                self.rule.note_posterior(memory, arm, *self.posterior(memory, arm, x))

    def include(self, memory: Memory, arm: Number, x: Table, reward: Number, weight: Number) -> None:
        """Add an observation."""
        regression.include(memory, arm, x, reward, weight, self.intercept)

    def coefficients(self, memory: Memory, arm: Number) -> tuple[Number, Table]:
        """Return an arm's intercept and slopes."""
        slopes = regression.slopes_from(memory, arm, memory.rotated[arm].copy())
        return memory.level[arm] - slopes @ memory.centre[arm], slopes

    def move_prior(self, memory: Memory) -> None:
        """Bring the prior up to date, ahead of an observation."""
        rule = self.rule
        if rule.discount is not None:
            regression.forget(memory, rule.discount)
            memory.prior_ridge *= rule.discount
            memory.prior_weight *= rule.discount
        if rule.standardise or rule.discount is not None:
            ridges, last = self.ridges(memory), len(memory.prior_weight) - 1
            is_due = memory.rewards >= memory.prior_due or memory.prior_weight[last] == 0  # or an arm is new
            if is_due or np.any(ridges > FAR_OFF * memory.prior_ridge[0]):
                self.move_ridges(memory, ridges, CLOSE_ENOUGH if is_due else FAR_OFF)
            if is_due:
                self.move_intercepts(memory)
                memory.prior_due = memory.rewards + rule.age(memory.rewards)

    def ridges(self, memory: Memory) -> Table:
        """Return the ridge that each feature should have, in its own units."""
        rule = self.rule
        if not rule.standardise:
            return np.full_like(memory.feature_mean, 1.0 if rule.ridge is None else rule.ridge)
        variances = memory.feature_squares * (1 / memory.rewards)
        if not self.intercept:
            variances += memory.feature_mean**2
        return variances * (rule.default_ridge(np.sum(variances > 0)) if rule.ridge is None else rule.ridge)

    def move_ridges(self, memory: Memory, ridges: Table, tolerance: Number) -> None:
        """Add to the diagonal of A, or take from it, wherever its ridge is off by more than a factor."""
        for model in range(len(memory.prior_ridge)):
            for i in range(len(ridges)):
                held = memory.prior_ridge[model, i]
                if not held / tolerance <= ridges[i] <= held * tolerance:
                    unit = np.zeros_like(ridges)
                    unit[i], memory.prior_ridge[model, i] = 1.0, ridges[i]
                    regression.include_centred(memory, model, unit, 0.0, ridges[i] - held, i)

    def move_intercepts(self, memory: Memory) -> None:
        """Replace each model's imagined observation with one at today's mean context."""
        rule = self.rule
        reward, weight = (
            rule.imagined(memory) if rule.standardise else (0.0, 1.0 if rule.ridge is None else rule.ridge)
        )
        if self.intercept:
            for model in range(len(memory.prior_weight)):
                regression.include(memory, model, memory.feature_mean, reward, weight, True)
                held = memory.prior_weight[model]
                regression.include(memory, model, memory.prior_features, memory.prior_reward, -held, True)
        memory.prior_features, memory.prior_reward, memory.prior_weight = memory.feature_mean, reward, weight


@dataclass(frozen=True)
class SharedModel(SeparateModels):
    """Each arm has a row of features, and all share the weights. `intercept` adds the arms' own effects."""

    @property
    def intercept(self) -> bool:
        return self.rule.intercept or self.rule.standardise

    def standardised(self, memory: Memory, x: Table) -> Table:
        """Return the features on which each arm has its own slopes."""
        if not self.rule.standardise:
            return x
        return (x - memory.feature_mean) * memory.feature_scale

    def posterior(self, memory: Memory, arm: Number, x: Table) -> tuple[Number, Number, Number]:
        mean, of_slopes, of_level = regression.posterior(memory, 0, x, self.intercept)
        if not self.rule.intercept:
            return mean, of_slopes + of_level, 0.0
        own, of_own, of_offset = arm_effects.effect(memory, arm, self.standardised(memory, x))
        return mean + own, of_slopes + of_level + of_own, of_offset

    def assess(self, memory: Memory, turn: Turn) -> None:
        for arm in range(len(memory.mean)):
            if turn.offers(arm):
                x = self.rule.limited(memory, turn.features(arm))
                self.rule.note_posterior(memory, arm, *self.posterior(memory, arm, x))

    def draw(self, memory: Memory, turn: Turn, rng: Stream, of_slopes: Number, of_offsets: Number) -> None:
        """Add to each score the error of one draw of the weights, with these deviations."""
        errors = regression.slopes_from(memory, 0, rng.normal(0.0, of_slopes * sqrt(memory.inverse[0])))
        for arm in range(len(memory.score)):
            if turn.offers(arm):
                x = self.rule.limited(memory, turn.features(arm))
                memory.score[arm] += total(errors * (x - memory.centre[0]))
                if self.rule.intercept:
                    _, of_own, of_offset = arm_effects.effect(memory, arm, self.standardised(memory, x))
                    memory.score[arm] += rng.normal() * sqrt(
                        of_slopes**2 * of_own + of_offsets**2 * of_offset
                    )

    def include(self, memory: Memory, arm: Number, x: Table, reward: Number, weight: Number) -> None:
        if self.rule.intercept:
            z = self.standardised(memory, x).copy()
            mean, of_slopes, of_level = regression.posterior(memory, 0, x, True)
            own, of_own, of_offset = arm_effects.effect(memory, arm, z)
            variance, noise = 1 / weight + of_own + of_offset, self.rule.deviation(memory) ** 2
            arm_effects.include(memory, arm, z, reward - mean - own, variance + of_slopes + of_level, noise)
            reward, weight = reward - own, 1 / variance
        regression.include(memory, 0, x, reward, weight, self.intercept)

    def coefficients(self, memory: Memory, arm: Number) -> tuple[Number, Table]:
        intercept, slopes = super().coefficients(memory, 0)
        offset, own = arm_effects.offset_and_slopes(memory, arm)
        at_zero, at_one = (self.standardised(memory, np.full(len(own), x)) for x in (0.0, 1.0))
        return intercept + offset + own @ at_zero, slopes + own * (at_one - at_zero)

    def move_prior(self, memory: Memory) -> None:
        super().move_prior(memory)
        if self.rule.intercept:
            memory.feature_scale = sqrt(reciprocal(memory.feature_squares * (1 / memory.rewards)))
            if self.rule.discount is not None:
                arm_effects.forget(memory, self.rule.discount)
            arm_effects.move_ridges(memory, np.sum(memory.feature_scale > 0), self.rule.offset_variance)
