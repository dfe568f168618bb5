"""What the problems share that move another problem's means."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Any

from regretless.base.checks import shown
from regretless.base.errors import InputError
from regretless.base.fields import Field
from regretless.base.memory import TableSpec
from regretless.base.settings import Settings
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.records import with_fields
from regretless.problems.bandit.base import ArmCount, Bandit, Means

INHERITED = {"names": None, "delay": 0, "batch": 1, "expire_after": None}
"""The settings that, left at these defaults, are taken from the inner problem."""


class Movable(Field):
    """A bandit whose rewards follow its means."""

    def checked(self, name: str, value: Any) -> Any:
        if not isinstance(value, Bandit):
            raise InputError(f"{name} must be a bandit like GaussianBandit(arms=10), got {shown(value)}")
        if value.mean_range is None:
            raise InputError(
                f"{name} is {value}, whose means cannot be moved; use one like GaussianBandit(arms=10)"
            )
        return value


@dataclass(frozen=True)
class ChangingBandit(Bandit):
    """Pays as `problem` does, around means that a subclass's `advance` changes."""

    arms: ArmCount = field(default=None, init=False, repr=False)
    means: Means = field(default=None, init=False, repr=False)
    problem: Annotated[Bandit, Movable()] = field()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, default in INHERITED.items():
            if getattr(self, name) == default:
                object.__setattr__(self, name, getattr(self.problem, name))

    def __str__(self) -> str:
        repeated = {
            name: default
            for name, default in INHERITED.items()
            if getattr(self, name) == getattr(self.problem, name)
        }
        return Settings.__str__(with_fields(self, repeated))

    @property
    def reward_range(self) -> tuple[float, float]:
        return self.problem.reward_range

    @property
    def mean_range(self) -> tuple[float, float]:
        assert self.problem.mean_range is not None
        return self.problem.mean_range

    @property
    def can_draw_means(self) -> bool:
        return self.problem.can_draw_means

    @property
    def draws_normals(self) -> bool:
        return self.problem.draws_normals

    @property
    def most_steps(self) -> float:
        return self.problem.most_steps

    @property
    def context_shape(self) -> tuple[int, ...]:
        return self.problem.context_shape

    @property
    def user_features(self) -> int | None:
        """As in `ContextualBandit`."""
        return getattr(self.problem, "user_features", None)

    def is_built_in(self) -> bool:  # type: ignore[override]
        return super().is_built_in() and self.problem.is_built_in()

    def per_arm_settings(self) -> dict[str, Any]:
        return {"problem": range(self.problem.size), **super().per_arm_settings()}

    def for_steps(self, steps: int) -> Bandit:
        return with_fields(self, {"problem": self.problem.for_steps(steps)})

    def tables(self) -> dict[str, TableSpec]:
        return self.problem.tables()

    def start(self, world: Memory, rng: Stream) -> None:
        self.problem.start(world, rng)

    def draw_mean(self, rng: Stream) -> Number:
        return self.problem.draw_mean(rng)

    def present(self, world: Memory, step: int, rng: Stream) -> None:
        self.problem.present(world, step, rng)

    def drift(self, world: Memory, sd: Table, rng: Stream) -> None:
        self.problem.drift(world, sd, rng)

    def mean_overall(self, world: Memory, arm: Number, steps: int) -> Number:
        return self.problem.mean_overall(world, arm, steps)

    def mean_now(self, world: Memory, arm: Number) -> Number:
        return self.problem.mean_now(world, arm)

    def is_best(self, world: Memory, arm: Number, mean: Number) -> Number:
        return self.problem.is_best(world, arm, mean)

    def reward(self, mean: Number, arm: Number, rng: Stream) -> Number:
        return self.problem.reward(mean, arm, rng)
