"""The protocol of a bandit with contexts."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np

from regretless.base.checks import LARGEST
from regretless.base.errors import InputError
from regretless.base.fields import Whole
from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.records import with_fields
from regretless.problems.bandit.base import Bandit, Means

NOT_FINITE = (
    "a context or a mean reward is NaN or infinite; draw_context and mean_rewards must return finite numbers"
)


@dataclass(frozen=True)
class ContextualBandit(Bandit):
    """Arms whose mean rewards depend on a context, which the rule sees before it chooses.

    Subclasses write `draw_context`, `mean_rewards` and `reward`.

    arms: how many there are.
    features: how many numbers describe a context.
    shared: a context has a row of features for each arm, and rules fit one model to all arms.

    Regret and `optimal` are against the best arm for each context.
    """

    means: Means = field(default=None, init=False, repr=False)
    features: Annotated[Any, Whole(0, 10**4)] = None
    shared: bool = field(default=False, kw_only=True)

    user_features: ClassVar[int | None] = None
    """With `shared`, a subclass may say how many of each row's first features describe the user, and so are
    the same for all arms. The linear rules then learn which arms' features suit which users'."""
    limits: ClassVar[tuple[float, float] | None]
    is_trusted: ClassVar[bool]
    """`lowered` sets these two: the range of a mean, if it has one, and whether the class is ours."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.user_features is not None and not (self.shared and 0 <= self.user_features <= self.features):
            raise InputError(
                f"{type(self).__name__}: user_features is {self.user_features}, features is {self.features} "
                f"and shared is {self.shared}; give shared=True, and count the user's among the features"
            )

    @property
    def context_shape(self) -> tuple[int, ...]:
        return (self.size, self.features) if self.shared else (self.features,)

    @property
    def mean_range(self) -> tuple[float, float]:
        low, high = self.reward_range
        return max(low - high, -LARGEST), min(high - low, LARGEST)

    def lowered(self) -> Any:
        low, high = self.reward_range
        limits = (float(low), float(high)) if np.isfinite([low, high]).any() else None
        return with_fields(super().lowered(), {"limits": limits, "is_trusted": self.is_built_in()})

    def tables(self) -> dict[str, TableSpec]:
        """Declare one run's world. `now` has each arm's mean, and `mean` only what drift has added."""
        context = (per_arm if self.shared else per_run)(shape="features")
        return super().tables() | {"context": context, "now": per_arm(), "total": per_arm()}

    @abstractmethod
    def draw_context(self, world: Memory, step: int, rng: Stream) -> Table:
        """Return a step's context."""

    @abstractmethod
    def mean_rewards(self, world: Memory, context: Table) -> Table:
        """Return what each arm pays on average in a context."""

    def start(self, world: Memory, rng: Stream) -> None:
        """Draw whatever stays the same for a whole run, into tables that `tables` adds."""

    def present(self, world: Memory, step: int, rng: Stream) -> None:
        context = np.asarray(self.draw_context(world, step, rng))
        if not (self.is_trusted or has_shape_of(context, world.context)):
            raise InputError(
                "draw_context must return `features` numbers; with shared=True, a row for each arm"
            )
        world.context = context
        if not (self.is_trusted or np.all(np.isfinite(world.context))):
            raise InputError(NOT_FINITE)

    def advance(self, world: Memory, step: int, rng: Stream) -> None:
        means = np.asarray(self.mean_rewards(world, world.context))
        if not (self.is_trusted or has_shape_of(means, world.now)):
            raise InputError("mean_rewards must return one number for each arm")
        world.now = means + world.mean
        if not (self.is_trusted or np.all(np.isfinite(world.now))):
            raise InputError(NOT_FINITE)
        if self.limits is not None:
            world.now = np.clip(world.now, *self.limits)
        world.total += world.now
        world.best = np.max(world.now)

    def mean_now(self, world: Memory, arm: Number) -> Number:
        return world.now[arm]

    def mean_overall(self, world: Memory, arm: Number, steps: int) -> Number:
        return world.total[arm] / steps


def has_shape_of(array: Table, table: Table) -> Number:
    """Tell whether an array fits a table of one or two axes without being stretched."""
    return array.ndim == table.ndim and len(array) == len(table) and array.size == table.size
