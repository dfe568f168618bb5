"""Importance sampling: learning one policy's values from another's returns."""

from dataclasses import field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.primitives import Number
from regretless.problems.mdp.policies import chances_of

Sampling: TypeAlias = Literal["weighted", "ordinary"]

LARGEST_RATIO = 1e100
"""The ratio of a very long episode stops here, short of overflow."""


def no_step_size() -> Any:
    """Take the inherited step size out of the settings of a rule that averages."""
    return field(default=None, init=False, repr=False)


def averaged(
    mean: Number, count: Number, gain: Number, ratio: Number, sampling: Sampling
) -> tuple[Number, Number]:
    """Add a return with its ratio to an estimate. Return that and the new count, or sum of ratios."""
    count = max(count, 0.0)  # features can make it negative
    if sampling == "ordinary":
        return mean + (ratio * gain - mean) / (count + 1), count + 1
    return (mean + ratio / (count + ratio) * (gain - mean) if ratio > 0 else mean), count + ratio


def require_coverage(
    legal: NDArray[np.bool_], looks_like: NDArray[np.int64] | None, policy: Any, behaviour: Any
) -> None:
    """Refuse a behaviour that never does something which the policy may do."""
    target = chances_of(legal, looks_like, "policy", policy)
    acted = chances_of(legal, looks_like, "behaviour", behaviour)
    if (pair := checks.first((target > 0) & (acted == 0))) is not None:
        state, action = divmod(pair, legal.shape[1])
        raise InputError(
            f"policy may take action {action} in state {state}, and behaviour never does, so its value "
            "cannot be learned; give it a chance under behaviour"
        )
