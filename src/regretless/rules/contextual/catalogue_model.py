"""The model of a catalogue: shared weights on the user's features, on the arm's, and on all their products.

    r ≈ level + (1, u)' W (1, v) + own(a)

u and v are the standardised features of the user and of the arm, and own(a) is the arm's offset and its
slopes on u; see `arm_effects`. For one user, W is first reduced to a slope and a variance for each of the
arm's features, so scoring an arm costs only as much as its features and the user's are many.

A covariance of all the products would have (|u|·|v|)² cells. So the weights are taken to be independent, each
with a normal belief that is updated as in Graepel, Candela, Borchert and Herbrich (2010), Web-Scale Bayesian
Click-Through Rate Prediction for Sponsored Search Advertising in Microsoft's Bing Search Engine.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regretless.base.memory import TableSpec, per_run
from regretless.base.schema import MISSING
from regretless.primitives import Memory, Number, Stream, Table, sqrt, total, where
from regretless.rules.contextual import arm_effects
from regretless.rules.contextual.regression import reciprocal
from regretless.rules.turn import Turn

if TYPE_CHECKING:
    from regretless.rules.contextual.linear import LinearRule

LEVEL_MEMORY = 1000
"""The level follows this many rewards, since the arms that are shown keep changing."""
NORMAL_SPREAD = 0.8
"""A normal's mean absolute deviation, in standard deviations."""
FLAG = 1.6
PRIOR = 8.0
"""The ridges are this many times those of a regression, since they all bear on one reward."""


@dataclass(frozen=True)
class CatalogueModel:
    """The first `users` features of each row are the user's. The methods are those of `SharedModel`."""

    rule: LinearRule
    users: int

    def tables(self) -> dict[str, TableSpec]:
        """Declare the tables. Row 0 of W is for the constant, and the others for u.

        The columns of W that face the arm's features hold the products. Those that face the user's hold, in
        row 0, the weights on u alone.
        """
        weights = per_run(shape=(self.users + 1, "features"))
        return {
            **arm_effects.effect_tables(max(self.users, 1)),
            "sums": weights,
            "precisions": weights,
            "ridges": per_run(1.0, shape=3),  # of the weights on u, on v and on their products
            "zero": per_run(shape="features"),
            "level": per_run(),
            "count": per_run(),
            "slope": per_run(shape="features"),  # W, reduced for the latest user
            "slope_variance": per_run(shape="features"),
        }

    def standardised(self, memory: Memory, x: Table) -> Table:
        """Return (u, v)."""
        return (x - memory.zero) * memory.feature_scale

    def reduced(self, memory: Memory, z: Table) -> tuple[Table, Table]:
        """Return the slope on each feature for the user of this row, and its variance."""
        users, variances = self.users, np.empty_like(z)
        variances[:users] = 1 / (memory.precisions[0, :users] + memory.ridges[0])
        variances[users:] = 1 / (memory.precisions[0, users:] + memory.ridges[1])
        slopes, ridge = memory.sums[0] * variances, memory.ridges[2]
        for i in range(users):
            u = z[i]
            for j in range(users, len(z)):
                share = u / (memory.precisions[i + 1, j] + ridge)
                slopes[j] += share * memory.sums[i + 1, j]
                variances[j] += share * u
        return slopes, variances

    def of_user(self, z: Table) -> Table:
        """Return u; or a 0 if it is empty, as a table cannot be."""
        return z[: self.users] if self.users else np.zeros(1)

    def own(self, memory: Memory, arm: Number, z: Table) -> tuple[Number, Number, Number]:
        """Return `arm_effects.effect`."""
        return arm_effects.effect(memory, arm, self.of_user(z)) if self.rule.intercept else (0.0, 0.0, 0.0)

    def posterior(self, memory: Memory, arm: Number, x: Table) -> tuple[Number, Number, Number]:
        z = self.standardised(memory, x).copy()
        slopes, variances = self.reduced(memory, z)
        own, of_own, of_offset = self.own(memory, arm, z)
        return memory.level + total(slopes * z) + own, total(variances * z * z) + of_own, of_offset

    def assess(self, memory: Memory, turn: Turn) -> None:
        users = self.users
        z = self.standardised(memory, self.rule.limited(memory, turn.features(0))).copy()
        memory.slope, memory.slope_variance = self.reduced(memory, z)
        level = memory.level + total(memory.slope[:users] * z[:users])
        for arm in range(len(memory.mean)):
            if turn.offers(arm):
                v = self.of_arm(memory, turn, arm)
                own, of_own, of_offset = self.own(memory, arm, z)
                mean, variance = total(memory.slope[users:] * v), total(memory.slope_variance[users:] * v * v)
                self.rule.note_posterior(memory, arm, level + mean + own, variance + of_own, of_offset)

    def of_arm(self, memory: Memory, turn: Turn, arm: Number) -> Table:
        """Return an arm's v."""
        return self.standardised(memory, self.rule.limited(memory, turn.features(arm)))[self.users :].copy()

    def draw(self, memory: Memory, turn: Turn, rng: Stream, of_slopes: Number, of_offsets: Number) -> None:
        z = self.standardised(memory, self.rule.limited(memory, turn.features(0))).copy()
        errors = rng.normal(0.0, of_slopes * sqrt(memory.slope_variance[self.users :]))
        for arm in range(len(memory.score)):
            if turn.offers(arm):
                _, of_own, of_offset = self.own(memory, arm, z)
                own = rng.normal() * sqrt(of_slopes**2 * of_own + of_offsets**2 * of_offset)
                memory.score[arm] += total(errors * self.of_arm(memory, turn, arm)) + own

    def include(self, memory: Memory, arm: Number, x: Table, reward: Number, weight: Number) -> None:
        users, z = self.users, self.standardised(memory, x).copy()
        mean, of_slopes, of_offset = self.posterior(memory, arm, x)
        variance = 1 / weight + of_slopes + of_offset + reciprocal(memory.count)
        error, weight = reward - mean, 1 / variance
        memory.level += error * weight * reciprocal(memory.count)
        memory.count = memory.count * (1 - 1 / LEVEL_MEMORY) + 1 / (variance - reciprocal(memory.count))
        if self.rule.intercept:
            noise = self.rule.deviation(memory) ** 2
            arm_effects.include(memory, arm, self.of_user(z), error, variance, noise)
        for j in range(len(z)):
            include_product(memory, 0, j, z[j], memory.ridges[int(j >= users)], error, weight)
        for i in range(users):
            u, ridge = z[i], memory.ridges[2]
            for j in range(users, len(z)):
                include_product(memory, i + 1, j, u * z[j], ridge, error, weight)

    def coefficients(self, memory: Memory, arm: Number) -> None:
        """An arm's slopes depend on its features, which the memory does not hold."""

    def move_prior(self, memory: Memory) -> None:
        rule, users = self.rule, self.users
        if memory.rewards == 1:
            memory.level, memory.count = rule.imagined(memory)
        if rule.discount is not None:
            arm_effects.forget(memory, rule.discount)
            memory.sums *= rule.discount
            memory.precisions *= rule.discount
        is_flag = memory.second != MISSING
        memory.zero = where(is_flag, memory.scale < 0, memory.feature_mean)
        variances = memory.feature_squares * (1 / memory.rewards) + (memory.feature_mean - memory.zero) ** 2
        memory.feature_scale = (
            where(is_flag, FLAG, NORMAL_SPREAD * reciprocal(memory.spread)) if rule.standardise else 1.0
        )
        squares = variances * memory.feature_scale**2
        of_user, of_arm = max(total(squares[:users]), 1.0), max(total(squares[users:]), 1.0)
        if rule.ridge is None:
            memory.ridges = PRIOR * rule.default_ridge(np.array([of_user, of_arm, of_user * of_arm]))
        else:
            memory.ridges = rule.ridge
        arm_effects.move_ridges(memory, of_user, rule.offset_variance)


def include_product(
    memory: Memory, i: int, j: int, product: Number, ridge: Number, error: Number, weight: Number
) -> None:
    """Update one weight, given the error of the whole prediction."""
    held = memory.sums[i, j] / (memory.precisions[i, j] + ridge)
    memory.sums[i, j] += weight * product * (error + held * product)
    memory.precisions[i, j] += weight * product * product
