"""The model of a catalogue: shared weights on the user's features, on the arm's, and on all their products.

    r ≈ (1, u)' W (1, v) + own(a)

u and v are the standardised features of the user and of the arm, and own(a) is the arm's offset and its
slopes on u; see `arm_effects`. For one user, W is first reduced to a belief about the slopes on v, so that
scoring an arm does not take all the products.

The weights on the first 24 features of each side have their full covariance; see `joint_weights`. For two
embeddings that would take gigabytes, so each further weight has an independent normal belief, as in Graepel,
Candela, Borchert and Herbrich (2010), Web-Scale Bayesian Click-Through Rate Prediction for Sponsored Search
Advertising in Microsoft's Bing Search Engine.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from regretless.base.memory import TableSpec, per_run
from regretless.base.schema import MISSING
from regretless.primitives import Memory, Number, Stream, Table, sqrt, total, where
from regretless.rules.contextual import arm_effects, joint_weights
from regretless.rules.contextual.joint_weights import SIDE
from regretless.rules.contextual.regression import reciprocal
from regretless.rules.contextual.scaled import ScaledRule
from regretless.rules.turn import Turn

NORMAL_SPREAD = 0.8
"""A normal's mean absolute deviation, in standard deviations."""
FLAG = 1.6
"""A feature that has only two values, such as a category, is 0 or this, however rare it is."""
PRIOR = 8.0
"""The ridges are this many times those of one regression."""
LEAST_LENGTH = 4.0
"""The squared length that u and v are supposed to have before all their features have varied."""
CONSTANT_VARIANCE = 4.0


@dataclass(frozen=True)
class CatalogueModel:
    """The first `users` features of each row are the user's. The methods are those of `SharedModel`."""

    rule: ScaledRule
    users: int

    @property
    def joint_users(self) -> int:
        """How many of the user's features have joint weights."""
        return min(self.users, SIDE - 1)

    def joint_end(self, z: Table) -> int:
        """Return where the arm's features that have joint weights end."""
        return min(len(z), self.users + SIDE - 1)

    def tables(self) -> dict[str, TableSpec]:
        """Declare the tables. Independent weights have row 0 for features alone, and row i + 1 for u[i]."""
        independent = per_run(shape=(self.users + 1, "features"))
        return {
            **arm_effects.effect_tables(max(self.users, 1)),
            **joint_weights.joint_tables(self.joint_users + 1),
            "sums": independent,
            "precisions": independent,
            "ridges": per_run(1.0, shape=3),  # of the weights on u, on v and on their products
            "level": per_run(),
            **dict.fromkeys(("zero", "slope", "slope_variance"), per_run(shape="features")),
        }

    def standardised(self, memory: Memory, x: Table) -> Table:
        """Return (u, v)."""
        return (x - memory.zero) * memory.feature_scale

    def row(self, memory: Memory, turn: Turn, arm: Number) -> Table:
        """Return (u, v) for an arm of this turn."""
        return self.standardised(memory, self.rule.limited(memory, turn.features(arm)))

    def sides(self, z: Table) -> tuple[Table, Table]:
        """Return (1, u) and (1, v), as far as they have joint weights."""
        return with_constant(z[: self.joint_users]), with_constant(z[self.users : self.joint_end(z)])

    def reduce(self, memory: Memory, z: Table) -> tuple[Table, Table]:
        """Return what the independent weights add to each slope for this row's user, and its variance."""
        slopes, variances = np.zeros_like(z), np.zeros_like(z)
        for i in range(self.users + 1):
            if (u := where(i > 0, z[max(i - 1, 0)], 1.0)) != 0:
                for j in range(self.first_independent(i, z), len(z)):
                    share = (
                        self.has_weight(i, j, z) * u / (memory.precisions[i, j] + self.ridge(memory, i, j))
                    )
                    slopes[j] += share * memory.sums[i, j]
                    variances[j] += share * u
        return slopes, variances

    def first_independent(self, i: int, z: Table) -> Number:
        """Return the first column in which a row has an independent weight."""
        if i == 0 and self.users > self.joint_users:
            return self.joint_users
        return self.joint_end(z) if i <= self.joint_users else self.users

    def has_weight(self, i: int, j: int, z: Table) -> Number:
        """Tell whether a column from that first one on has an independent weight, and not a joint one."""
        return (i > 0) | (j < self.users) | (j >= self.joint_end(z))

    def ridge(self, memory: Memory, i: int, j: int) -> Number:
        """Return the ridge of an independent weight."""
        return where(i > 0, memory.ridges[2], where(j < self.users, memory.ridges[0], memory.ridges[1]))

    def of_user(self, z: Table) -> Table:
        """Return u; or a 0 if it is empty, as a table cannot be."""
        return z[: self.users] if self.users else np.zeros(1)

    def own(self, memory: Memory, arm: Number, z: Table) -> tuple[Number, Number, Number]:
        """Return `arm_effects.effect`."""
        return arm_effects.effect(memory, arm, self.of_user(z)) if self.rule.intercept else (0.0, 0.0, 0.0)

    def is_wide(self, z: Table) -> bool:
        """Tell whether there are any independent weights."""
        return self.users > self.joint_users or len(z) > self.joint_end(z)

    def posterior(self, memory: Memory, arm: Number, x: Table) -> tuple[Number, Number, Number]:
        z = self.standardised(memory, x).copy()
        mean, variance = joint_weights.posterior(memory, *self.sides(z))
        if self.is_wide(z):
            slopes, variances = self.reduce(memory, z)
            mean, variance = mean + total(slopes * z), variance + total(variances * z * z)
        own, of_own, of_offset = self.own(memory, arm, z)
        return memory.level + mean + own, variance + of_own, of_offset

    def assess(self, memory: Memory, turn: Turn) -> None:
        z, users = self.row(memory, turn, 0).copy(), self.users
        u, v = self.sides(z)
        joint_weights.reduce(memory, u, len(v))
        if self.is_wide(z):
            memory.slope, memory.slope_variance = self.reduce(memory, z)
        level = memory.level + total(memory.slope[:users] * z[:users])
        for arm in range(len(memory.mean)):
            if turn.offers(arm):
                of_arm = self.row(memory, turn, arm)[users:].copy()
                v[1:] = of_arm[: len(v) - 1]
                mean, variance = joint_weights.reduced_posterior(memory, v)
                if self.is_wide(z):
                    mean += total(memory.slope[users:] * of_arm)
                    variance += total(memory.slope_variance[users:] * of_arm * of_arm)
                own, of_own, of_offset = self.own(memory, arm, z)
                self.rule.note_posterior(memory, arm, level + mean + own, variance + of_own, of_offset)

    def draw(self, memory: Memory, turn: Turn, rng: Stream, of_slopes: Number, of_offsets: Number) -> None:
        z, users = self.row(memory, turn, 0).copy(), self.users
        errors: Table = rng.normal(0.0, sqrt(memory.slope_variance[users:]))
        joint = self.joint_end(z) - users
        errors[:joint] += joint_weights.drawn_error(memory, rng)[1 : joint + 1]
        for arm in range(len(memory.score)):
            if turn.offers(arm):
                _, of_own, of_offset = self.own(memory, arm, z)
                own = rng.normal() * sqrt(of_slopes**2 * of_own + of_offsets**2 * of_offset)
                memory.score[arm] += of_slopes * total(errors * self.row(memory, turn, arm)[users:]) + own

    def include(self, memory: Memory, arm: Number, x: Table, reward: Number, weight: Number) -> None:
        z = self.standardised(memory, x).copy()
        mean, of_slopes, of_offset = self.posterior(memory, arm, x)
        error, variance = reward - mean, 1 / weight + of_slopes + of_offset
        joint_weights.include(memory, *self.sides(z), error, 1 / variance)
        if self.rule.intercept:
            arm_effects.include(
                memory, arm, self.of_user(z), error, variance, self.rule.deviation(memory) ** 2
            )
        for i in range(self.users + 1 if self.is_wide(z) else 0):
            if (u := where(i > 0, z[max(i - 1, 0)], 1.0)) != 0:
                for j in range(self.first_independent(i, z), len(z)):
                    product = self.has_weight(i, j, z) * u * z[j]
                    held = memory.sums[i, j] / (memory.precisions[i, j] + self.ridge(memory, i, j))
                    memory.sums[i, j] += product * (error + held * product) * (1 / variance)
                    memory.precisions[i, j] += product * product * (1 / variance)

    def coefficients(self, memory: Memory, arm: Number) -> None:
        """Give none: an arm's slopes depend on its features, which the memory does not hold."""

    def move_prior(self, memory: Memory) -> None:
        rule, users = self.rule, self.users
        if memory.rewards == 1:
            memory.level = rule.imagined(memory)[0]
        if rule.discount is not None:
            arm_effects.forget(memory, rule.discount)
            joint_weights.forget(memory, rule.discount)
            memory.sums *= rule.discount
            memory.precisions *= rule.discount
        is_flag = memory.second != MISSING
        memory.zero = where(is_flag, memory.scale < 0, memory.feature_mean)
        memory.feature_scale = (
            where(is_flag, FLAG, NORMAL_SPREAD * reciprocal(memory.spread)) if rule.standardise else 1.0
        )
        squares = memory.feature_squares * (1 / memory.rewards) + (memory.feature_mean - memory.zero) ** 2
        squares = squares * memory.feature_scale**2
        of_user, of_arm = max(total(squares[:users]), LEAST_LENGTH), max(total(squares[users:]), LEAST_LENGTH)
        if rule.ridge is None:
            memory.ridges = PRIOR * rule.default_ridge(np.array([of_user, of_arm, of_user * of_arm]))
        else:
            memory.ridges = rule.ridge
        arm_effects.move_ridges(memory, of_user, rule.offset_variance)
        self.begin_joint_weights(memory)

    def begin_joint_weights(self, memory: Memory) -> None:
        """Give a prior to the weights whose features have come to vary."""
        u, v = self.sides(memory.feature_scale)
        for at in range(len(memory.joint)):
            i, j = divmod(at, SIDE)
            if j < len(v) and memory.joint_prior[at] == 0 and u[i] * v[j] != 0:
                ridge = where(i * j > 0, memory.ridges[2], where(i > 0, memory.ridges[0], memory.ridges[1]))
                joint_weights.begin(memory, at, where(at == 0, CONSTANT_VARIANCE, 1 / ridge))


def with_constant(features: Table) -> Table:
    """Put a 1 before some features."""
    found = np.ones(len(features) + 1)
    found[1:] = features
    return found
