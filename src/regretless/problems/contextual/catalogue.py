"""Items that come and go, and users whose tastes decide their clicks."""

from dataclasses import dataclass, field
from math import log
from typing import Annotated, Any

import numpy as np

from regretless.base.fields import Count, NonNegative, Real, Whole
from regretless.base.memory import TableSpec, per_arm, per_run
from regretless.primitives import Memory, Number, Stream, Table, exp, sqrt, total
from regretless.problems.contextual.base import ContextualBandit


@dataclass(frozen=True)
class CatalogueBandit(ContextualBandit):
    """Each step brings a user u, each arm is an item v, and the reward is a click.

        log-odds = logit(rate) + (1, u)' W v + offset,    u, v ~ N(0, I),    offset ~ N(0, sd²)

    arms: how many items there are at any time.
    user_features, arm_features: the lengths of u and v. A row of the context is u and then v.
    rate: the chance of a click on an average item.
    taste: the standard deviation of (1, u)' W v. W is drawn for each run.
    sd: that of the part of an item's appeal which its features do not show.
    replace_every: the oldest item gives way to a new one after this many steps. None keeps them all.

    A new item takes the old one's arm, and the rule sees only that its features have changed. A live agent is
    told which arms are new, and so does a little better.

    >>> CatalogueBandit(arms=200, user_features=3, arm_features=4).draw().context.shape
    (200, 7)
    """

    features: Annotated[Any, Whole(0, 10**4)] = field(default=None, init=False, repr=False)
    shared: bool = field(default=True, init=False, repr=False)
    user_features: Annotated[int, Whole(0, 1000)] = field(default=5, kw_only=True)  # type: ignore[misc]
    arm_features: Annotated[int, Whole(1, 1000)] = field(default=5, kw_only=True)
    rate: Annotated[float, Real(1e-9, 1 - 1e-9)] = field(default=0.05, kw_only=True)
    taste: NonNegative = field(default=0.8, kw_only=True)
    sd: NonNegative = field(default=0.2, kw_only=True)
    replace_every: Count | None = field(default=10, kw_only=True)

    def __post_init__(self) -> None:
        kinds = self.kinds()
        lengths = (
            kinds[name].checked(name, getattr(self, name)) for name in ("user_features", "arm_features")
        )
        object.__setattr__(self, "features", sum(lengths))
        super().__post_init__()

    @property
    def reward_range(self) -> tuple[float, float]:
        return (0.0, 1.0)

    def tables(self) -> dict[str, TableSpec]:
        return super().tables() | {
            "weights": per_run(shape=(self.user_features + 1, self.arm_features)),
            "offset": per_arm(),
            "base": per_run(log(self.rate / (1 - self.rate))),
        }

    def start(self, world: Memory, rng: Stream) -> None:
        rng.normals(world.weights, self.taste / sqrt(world.weights.size))
        for arm in range(len(world.offset)):
            self.renew(world, arm, rng)

    def renew(self, world: Memory, arm: int, rng: Stream) -> None:
        """Put a new item at an arm."""
        rng.normals(world.context[arm, -world.weights.shape[1] :])
        world.offset[arm] = rng.normal(world.base, self.sd)

    def draw_context(self, world: Memory, step: int, rng: Stream) -> Table:
        if self.replace_every is not None and step % self.replace_every == 0:
            self.renew(world, step // self.replace_every % len(world.offset), rng)
        for i in range(world.context.shape[1] - world.weights.shape[1]):
            world.context[:, i] = rng.normal()
        return world.context

    def mean_rewards(self, world: Memory, context: Table) -> Table:
        users, slopes = context.shape[1] - world.weights.shape[1], world.weights[0].copy()
        for i in range(users):
            slopes += context[0, i] * world.weights[i + 1]
        sums = np.empty_like(world.now)
        for arm in range(len(sums)):
            sums[arm] = world.offset[arm] + total(slopes * context[arm, users:])
        return 1 / (1 + exp(-sums))

    def reward(self, mean: Number, arm: Number, rng: Stream) -> Number:
        return float(rng.chance(mean))
