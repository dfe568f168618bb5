"""Importance sampling: learning one policy's values from another's returns."""

from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.memory import TableSpec
from regretless.primitives import Memory, Number, Stream
from regretless.problems.mdp.policies import chances_of
from regretless.rules.base import keeps_up_with
from regretless.rules.tabular.prediction import chance_under, follow
from regretless.rules.tabular.transition import StateTurn

Sampling: TypeAlias = Literal["weighted", "ordinary"]

LARGEST_RATIO = 1e100
"""The ratio of a very long episode stops here, short of overflow."""


def no_step_size() -> Any:
    """Take the inherited step size out of the settings of a rule that averages."""
    return field(default=None, init=False, repr=False)


def averaged(
    mean: Number, count: Number, gain: Number, ratio: Number, sampling: Sampling, basis: Any
) -> tuple[Number, Number]:
    """Add a return with its ratio to an estimate. Return that and the new count, or sum of ratios."""
    count = max(count, 0.0)  # features can make it negative
    if sampling == "ordinary":
        return mean + (ratio * gain - mean) / basis.divisor(count + 1), count + 1
    if ratio > 0:
        mean += ratio / max(basis.divisor(count + ratio), ratio) * (gain - mean)
    return mean, count + ratio


class OffPolicy:
    """The methods of a prediction rule that acts by its setting `behaviour`."""

    if TYPE_CHECKING:  # a real annotation would hide the one by which the setting is checked
        policy: Any
        behaviour: Any

    def choose(self, memory: Memory, turn: StateTurn, rng: Stream) -> Number:
        """Draw an action from b."""
        return follow(self.behaviour, turn, rng)

    def ratio(self, turn: StateTurn, action: Number) -> Number:
        """Return π(action | state) / b(action | state)."""
        return chance_under(self.policy, turn, action) / chance_under(self.behaviour, turn, action)

    def tables(self) -> dict[str, TableSpec]:
        """Declare the tables, unless the ratios are for another way of choosing."""
        if not keeps_up_with(self, "ratio", "choose"):
            raise InputError(
                f"{type(self).__name__} has its own choose(), so its ratios would be wrong; write "
                "ratio(turn, action) too: the policy's chance of the action, over that of choose()"
            )
        return super().tables()  # type: ignore[misc,no-any-return]

    def check_policies(self, legal: NDArray[np.bool_], looks_like: NDArray[np.int64] | None) -> None:
        """Refuse a behaviour that never does something which the policy may do."""
        target = chances_of(legal, looks_like, "policy", self.policy)
        acted = chances_of(legal, looks_like, "behaviour", self.behaviour)
        if (pair := checks.first((target > 0) & (acted == 0))) is not None:
            state, action = divmod(pair, legal.shape[1])
            raise InputError(
                f"policy may take action {action} in state {state}, and behaviour never does, so its value "
                "cannot be learned; give it a chance under behaviour"
            )
