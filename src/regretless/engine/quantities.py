"""The definition of a measure: how runs yield it, how it ranks, and what tables and plots call it."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, NamedTuple

from regretless.base.measures import Measure


class Curve(NamedTuple):
    """A measure along a run."""

    name: str
    label: str
    """What its axis says."""
    form: Literal["recent", "total", "average", "reading"] = "recent"
    """The mean over each point's steps; the total or the mean of all steps so far; or how the run stands."""


@dataclass(frozen=True)
class Quantity:
    """A number that each run yields."""

    name: str
    phrase: str
    """What sentences call it."""
    curves: tuple[Curve, ...] = ()
    _: KW_ONLY
    source: Literal["steps", "end", "tables", "sum"] = "steps"
    """Each step or episode adds to it; the end of a run gives it; the result works it out from the final
    tables; or it is the sum of the measure named in `sum_of`."""
    sum_of: str = ""
    is_total: bool = False
    """Whether the steps' values are added up, and not averaged."""
    is_cost: bool = False
    """Whether less is better."""
    is_main: bool = False
    """Whether a summary shows it unasked."""
    is_at_risk: bool = False
    """Whether `risk` gives its quantiles unasked."""
    is_failure: bool = False
    """Whether `risk` gives the share of runs in which it occurs."""


def own_quantities(measure: Measure) -> tuple[Quantity, Quantity]:
    """Define a measure of the user's own, and its sum."""
    name, words = measure.name, measure.name.replace("_", " ")
    curves = Curve(name, f"Mean {words}"), Curve(f"total_{name}", f"Total {words}", "total")
    mean = Quantity(name, f"mean {words}", curves, is_cost=measure.better == "lower")
    total = replace(mean, name=f"total_{name}", phrase=f"total {words}", curves=(), source="sum", sum_of=name)
    return replace(mean, is_main=True), total
