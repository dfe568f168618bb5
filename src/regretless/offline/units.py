"""The independent units of a log, over which its intervals are taken: decisions, or else users or slates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.logs.data import LogData
from regretless.offline.intervals import TermMoments, blocks

Rows: TypeAlias = slice | NDArray[np.intp]


class Terms(NamedTuple):
    """A value for each of some rows, with the lowest and highest that one more decision could have."""

    rows: Rows
    values: Floats
    lowest: float
    highest: float
    counts: NDArray[Any] | None = None
    """For how many decisions each stands, if not for one."""


class Units:
    """Some of a log's rows, or all of them. `which` describes those rows."""

    def __init__(self, log: LogData, period: NDArray[np.intp] | None = None, which: str = "") -> None:
        self.which = which
        self.period, self.trials, self.group = period, log.trials, log.groups()
        self.rows: Rows = slice(None) if period is None else period
        self.length = len(log if period is None else period)
        self.decisions = self.length if log.trials is None else int(log.trials[self.rows].sum())

    def blocks(self) -> Iterator[Rows]:
        """Yield the rows, a few thousand at a time."""
        return (each if self.period is None else self.period[each] for each in blocks(self.length))

    def counts(self, rows: Rows) -> NDArray[Any] | None:
        """Return the trials of some rows, if the log has them."""
        return None if self.trials is None else self.trials[rows]

    def totals(self, values: Floats) -> Floats:
        """Multiply a value for each row of the log by its trials, and keep the rows that count."""
        return values[self.rows] if self.trials is None else values[self.rows] * self.trials[self.rows]

    def mean(self, values: Floats) -> float:
        """Average over the decisions a value for each row of the log."""
        return float(self.totals(values).sum()) / self.decisions

    def effective_size(self, weights: Floats) -> float:
        """Return how many equally weighted units would tell as much: (Σw)² / Σw²."""
        totals = self.totals(weights)
        if self.group is None:
            squares = totals @ weights[self.rows]
        else:
            squares = np.square(np.bincount(self.group[self.rows], totals)).sum()
        return float(totals.sum() ** 2 / (squares or 1))

    def interval(self, parts: Iterable[Terms], level: float) -> tuple[float, float, float]:
        """Return the terms' mean, and its confidence limits."""
        moments, lowest, highest, kept = TermMoments(), np.inf, -np.inf, []
        for part in parts:
            lowest, highest = min(lowest, part.lowest), max(highest, part.highest)
            if self.group is None:
                moments = moments.merged(TermMoments.of(part.values, part.counts))
            else:
                counts = np.ones(len(part.values)) if part.counts is None else part.counts
                kept.append((self.group[part.rows], part.values * counts, counts))
        if kept:
            # The mean is a ratio of two sums over the groups. To first order, it varies as these terms do.
            group, totals, counts = map(np.concatenate, zip(*kept, strict=True))
            sums, sizes = np.bincount(group, totals), np.bincount(group, counts)
            mean, usual_size = sums.sum() / sizes.sum(), sizes[sizes > 0].mean()
            terms = mean + (sums - mean * sizes)[sizes > 0] / usual_size
            moments = TermMoments.of(terms)
            lowest = min(terms.min(), mean + (lowest - mean) / usual_size)
            highest = max(terms.max(), mean + (highest - mean) / usual_size)
        return moments.mean, *moments.limits(lowest, highest, level)
