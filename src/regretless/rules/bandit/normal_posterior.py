"""The posterior of a normal mean whose variance is unknown: a Student t. `GaussianThompson` explains it."""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from regretless.base.errors import InputError
from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Stream, Table, sqrt, where
from regretless.primitives.student import scaled_students
from regretless.rules.bandit.priors import Mean, Shape
from regretless.rules.bandit.ranges import be_optimistic, note_reward, seen_range, seen_tables
from regretless.rules.bandit.variance import update_moments
from regretless.rules.base import BanditRule


@dataclass(frozen=True)
class NormalThompson(BanditRule):
    """Subclasses write `choose`, from `draw_means`."""

    prior_mean: Mean = field(default=None, kw_only=True)
    prior_count: Shape = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior_mean is None and self.prior_count != 1:
            raise InputError(f"{type(self).__name__}: prior_count is the weight of prior_mean; give that too")

    def tables(self) -> dict[str, TableSpec]:
        tables = {
            "value": per_arm(),
            "squares": per_arm(),
            "inverse": per_arm(1.0),  # 1/n
            "inverse_freedom": per_arm(1.0),  # 1/ν
            "all_squares": per_run(),
            "surprise": per_run(),
            **seen_tables(),
        }
        if self.prior_mean is None:
            return tables
        return tables | {
            "prior_count": per_arm(self.prior_count),
            "value": per_arm(self.prior_mean),
            "inverse": per_arm((1 / np.maximum(self.prior_count, 1.0)).tolist()),
        }

    def learn(self, memory: Memory, arm: Number, reward: Number) -> None:
        count = memory.observed[arm]
        if self.prior_mean is not None:
            count = count + memory.prior_count[arm]
        note_reward(memory, arm, reward)
        square = update_moments(memory, arm, reward, count)
        memory.inverse[arm], memory.inverse_freedom[arm] = (
            1 / count,
            1 / max(int(memory.observed[arm]) - 2, 1),
        )
        memory.all_squares += square
        # Σd⁴/Σd² as a running mean, since a fourth power can overflow.
        memory.surprise += (square - memory.surprise) * (square / max(memory.all_squares, 1e-300))

    def draw_means(self, memory: Memory, rng: Stream) -> Table:
        """Draw each arm's mean from its posterior. That of an untried arm is infinite."""
        means = memory.value + sqrt(reward_variances(memory)) * scaled_students(rng, memory.inverse_freedom)
        if self.prior_mean is None:
            be_optimistic(means, memory)
        if memory.arms_observed < len(means):
            means[:] = where(memory.pulls == 0, inf, means)
        return means


def reward_variances(memory: Memory) -> Table:
    """Return (S + s)/n for each arm."""
    whole = seen_range(memory)
    return where(memory.squares > 0, memory.squares + memory.surprise, whole * whole) * memory.inverse
