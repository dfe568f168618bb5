"""Which decisions can be pruned, and what is kept of them."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.live.late_rewards import ONE_IN
from regretless.store.base import Store
from regretless.store.columns import Columns
from regretless.store.records import HELD


def count_old(times: Floats, made_by: float, now: float) -> int:
    """Count the first decisions, as far as they were made by a time. One from the future goes by the next."""
    young = ((times > made_by) & (times <= now)).nonzero()[0]
    old = (times[: young[0] if len(young) else None] <= made_by).nonzero()[0]
    return int(old[-1]) + 1 if len(old) else 0


def held_numbers(store: Store) -> list[int]:
    """Return the decisions whose rewards are yet to be learned."""
    numbers: list[int] = []
    while page := store.at_stage(HELD, numbers[-1] if numbers else 0):
        numbers += [each.number for each in page]
    return numbers


def prunable(columns: Columns, old: int, needed: Collection[int]) -> NDArray[np.intp]:
    """Return the rows that can go, among the first few. Pending and needed ones stay, with their slates.

    The verdict takes decisions in order, so only as many are passed over as in learning.
    """
    is_pending = np.isnan(columns.reward[:old])
    slate = columns.number[:old] - np.maximum(columns.slot[:old] - 1, 0)
    stays = np.isin(slate, slate[is_pending | np.isin(columns.number[:old], list(needed))])
    is_last = np.append(slate[1:] != slate[:-1], True)[:old]
    ends = (is_last & (stays.cumsum() * ONE_IN <= np.arange(1, old + 1))).nonzero()[0]
    end = int(ends[-1]) + 1 if len(ends) else 0
    if is_pending[end:].any() and not stays[end:].all():
        warnings.warn(
            f"pruning stopped short of {checks.counted(old - end, 'old decision')}, with no reward yet for "
            f"{is_pending[end:].sum():,} of them; settle those with expire(), and prune again",
            stacklevel=2,
        )
    return (~stays[:end]).nonzero()[0]


def with_decisions(
    summary: dict[str, Any], columns: Columns, rows: NDArray[np.intp], arms: int
) -> dict[str, Any]:
    """Add some decisions to what is kept of the pruned ones."""
    from regretless.experiments.decisions import pruned_summary

    if not len(rows):
        return summary
    part = Columns._make([*(each[rows] for each in columns[:-1]), columns.offers])
    late = Counter(dict(summary.get("late", ()))) + Counter(part.arm[~np.isnan(part.late)].tolist())
    return summary | {
        "verdict": pruned_summary(summary.get("verdict"), part, arms),
        "late": sorted(late.items()),
    }
