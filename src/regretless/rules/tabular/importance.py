"""Importance sampling: learning one policy's values from another's returns."""

from dataclasses import field
from typing import Any, Literal, TypeAlias

from regretless.primitives import Number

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
