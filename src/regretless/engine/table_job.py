"""Another job's runs, which also record one of the rule's tables at their end."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from regretless.base.measures import Measure
from regretless.base.seeds import Streams
from regretless.engine.accumulators import Accumulator, LanePosition
from regretless.engine.blocks import Job, Target
from regretless.engine.curves import Curves
from regretless.engine.progress import Progress
from regretless.engine.quantities import Quantity
from regretless.primitives import Number, Stream, Table
from regretless.primitives.records import tables_of
from regretless.primitives.tables import flat


@dataclass(frozen=True)
class TableLoop:
    """A loop, and a table in its memory."""

    inner: Any
    cells: Table
    first_row: int

    def run(self, streams: Streams, curves: Curves, position: LanePosition, progress: Progress) -> None:
        """Play a whole run."""
        self.inner.run(streams, curves, position, progress)

    def record_final(self, rng: Stream, tables: Accumulator, position: LanePosition) -> tuple[Number, ...]:
        """Record the table, after all that the loop records itself."""
        tables.add_and_keep(self.first_row, self.cells, position)
        return self.inner.record_final(rng, tables, position)  # type: ignore[no-any-return]

    def when(self, lane: int, progress: Progress) -> str:
        """Say how far a run has got."""
        return str(self.inner.when(lane, progress))


@dataclass(frozen=True)
class TableJob(Job):
    """Plays the runs of `inner`. Recording every table in every simulation would slow the short ones."""

    inner: Job
    name: str
    size: int

    @classmethod
    def of(cls, job: Job, name: str, size: int) -> TableJob:
        """Record a table that has this many cells."""
        return cls(job.problem, job.rule, job.length, job, name, size, points=job.points, spacing=job.spacing)

    def define_measures(self) -> Iterable[Quantity]:
        return self.inner.define_measures()

    @property
    def readings(self) -> tuple[str, ...]:
        return self.inner.readings

    @property
    def own_measures(self) -> tuple[Measure, ...]:
        return self.inner.own_measures

    @property
    def is_stepped_in_python(self) -> bool:
        return self.inner.is_stepped_in_python

    def loop(self, width: int) -> TableLoop:
        loop = self.inner.loop(width)
        return TableLoop(loop, flat(tables_of(loop.memory)[self.name]), self.inner.table_rows())

    def table_rows(self) -> int:
        return self.inner.table_rows() + self.size

    def count_cells(self) -> int:
        return self.inner.cells

    def work(self) -> float:
        return self.inner.work()

    def playing(self) -> AbstractContextManager[None]:
        return self.inner.playing()

    def best_target(self) -> Target:
        return self.inner.best_target()

    def lanes(self) -> int:
        return self.inner.lanes()
