"""Learning curves: values of single steps or episodes, gathered into points and totals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from regretless.engine.accumulators import Accumulator, LanePosition
from regretless.primitives import Number, Table
from regretless.primitives.tables import constant, zeros

MOST_POINTS = 10_000
Spacing: TypeAlias = Literal["even", "log"]


def point_ends(
    length: int, points: int = MOST_POINTS, spacing: Spacing = "even"
) -> np.typing.NDArray[np.int64]:
    """Return the last step or episode of each point on a curve, which has at most this many."""
    if spacing == "log":
        return np.unique(np.geomspace(length, 1, points).round().astype(np.int64))
    span = -(-length // points)
    return np.minimum(np.arange(span, length + span, span), length)


@dataclass(frozen=True)
class Curves:
    """The points of each curve."""

    quantities: tuple[tuple[bool, ...], ...]
    """For each of a quantity's curves, whether it shows the latest point alone, and not all so far."""
    ends: Table
    is_binned: bool
    """Whether a point can cover several steps or episodes."""
    totals: Table
    """Each quantity's total in the runs being played."""
    accumulator: Accumulator
    keeps_runs: bool

    @classmethod
    def allocate(cls, job: Any, runs: int, width: int, kind: Any) -> Curves:
        """Prepare to record a block of a job's runs, in a kind of accumulator."""
        return cls(
            tuple(tuple(curve.form == "recent" for curve in each.curves) for each in job.quantities),
            constant(job.ends, np.int64),
            len(job.ends) < job.length,
            zeros((len(job.quantities),), float, width, is_specialised=True),
            kind.allocate(job.curve_rows(), runs, width, runs if job.keep_curves else 0),
            job.keep_curves,
        )

    def record(
        self, point: int, sums: Sequence[Number], position: LanePosition, readings: tuple[Number, ...] = ()
    ) -> None:
        """Record each quantity's sum over a point and its total so far, and then the job's readings."""
        values: tuple[Number, ...] = ()
        for number, (curves, recent) in enumerate(zip(self.quantities, sums, strict=True)):
            self.totals[number] = total = self.totals[number] + recent
            for is_recent in curves:
                values += (recent if is_recent else total,)
        values += readings
        rows = tuple(curve * len(self.ends) + point for curve, _ in enumerate(values))
        self.accumulator.add(rows, values, position)
        if self.keeps_runs:
            for row, value in zip(rows, values, strict=True):
                self.accumulator.keep(row, float(value), position)
