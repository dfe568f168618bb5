"""The unit of work: a block of consecutive runs of one rule on one problem."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base.measures import Measure
from regretless.base.seeds import Seeder
from regretless.compiler.cpu import lane_width
from regretless.engine.accumulators import Accumulator, LanePosition, Moments
from regretless.engine.curves import MOST_POINTS, Curves, Spacing, point_ends
from regretless.engine.progress import Progress
from regretless.engine.quantities import Quantity
from regretless.primitives.lanes import lane_count, lane_number
from regretless.rules.base import Rule

Target: TypeAlias = Literal["lanes", "scalar", "python", "cuda"]
CPU_TARGETS: tuple[Target, ...] = ("lanes", "scalar", "python")
FEWEST_LANES = 8
SHORT_LOOP = 16
"""With no more arms and features, a single run gains little from thorough optimising."""


@dataclass(frozen=True)
class Job(ABC):
    """What to simulate. It is small and can be pickled; `loop` makes the tables."""

    problem: Any
    rule: Rule
    length: int
    """Steps or episodes a run."""
    _: KW_ONLY
    points: int = MOST_POINTS
    spacing: Spacing = "even"
    keep_curves: bool = False

    @abstractmethod
    def define_measures(self) -> Iterable[Quantity]:
        """List all that a run yields, in the order in which the loop records it."""

    @functools.cached_property
    def measures(self) -> dict[str, Quantity]:
        """All that a run yields, by name."""
        return {each.name: each for each in self.define_measures()}

    @functools.cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        """What each step or episode yields."""
        return tuple(each for each in self.define_measures() if each.source == "steps")

    @functools.cached_property
    def outcomes(self) -> tuple[str, ...]:
        """What `record_final` records after the quantities' totals."""
        return tuple(each.name for each in self.define_measures() if each.source == "end")

    @property
    def main_measures(self) -> list[str]:
        """The columns of a summary."""
        return [*(name for name, each in self.measures.items() if each.is_main), *self.readings]

    @property
    def readings(self) -> tuple[str, ...]:
        """The outcomes whose curves are recorded too."""
        return ()

    @property
    def own_measures(self) -> tuple[Measure, ...]:
        """The user's own measures among the quantities."""
        return ()

    @functools.cached_property
    def curves(self) -> list[str]:
        """The curves, in the order of their rows."""
        recorded = (*self.quantities, *(self.measures[name] for name in self.readings))
        return [curve.name for each in recorded for curve in each.curves]

    @functools.cached_property
    def ends(self) -> NDArray[np.int64]:
        """The last step or episode of each point on a curve."""
        return point_ends(self.length, self.points, self.spacing)

    def curve_rows(self) -> int:
        """Count the points of all curves."""
        return len(self.curves) * len(self.ends)

    @abstractmethod
    def loop(self, width: int) -> Any:
        """Make the record whose `run` plays `width` runs, and whose `record_final` records their end."""

    @abstractmethod
    def table_rows(self) -> int:
        """Count the learned values that `record_final` records."""

    @abstractmethod
    def count_cells(self) -> int:
        """Count the table cells of one run."""

    @functools.cached_property
    def cells(self) -> int:
        """The table cells of one run."""
        return self.count_cells()

    @abstractmethod
    def work(self) -> float:
        """Guess the cost of one run, in steps of a 10-armed bandit."""

    def is_brief(self, runs: int) -> bool:
        """Tell whether these runs are sure to be over about as soon as a thread could take them."""
        return False

    def has_long_loops(self) -> bool:
        """Tell whether a single run's steps go through enough cells to gain much from vectors."""
        return False

    @property
    def is_stepped_in_python(self) -> bool:
        """Whether the problem stays in Python, whatever the target."""
        return False

    def playing(self) -> AbstractContextManager[None]:
        """Return the context in which a loop must be played."""
        return nullcontext()

    def best_target(self) -> Target:
        """Return the fastest target that this job can use, given enough runs."""
        return "scalar" if self.is_stepped_in_python else "lanes"

    def lanes(self) -> int:
        """Return how many runs to play together on lanes."""
        return lane_width()


class RunRange(NamedTuple):
    """Which runs a block has, and for how many of them it keeps the totals and the tables."""

    first_run: int
    runs: int
    kept_totals: int = 0
    kept_tables: int = 0


class Recording(NamedTuple):
    """What some runs of a job produced."""

    curves: Moments
    totals: Moments
    tables: Moments

    def absorb(self, later: Recording) -> None:
        """Add the runs that follow."""
        for mine, theirs in zip(self, later, strict=True):
            mine.absorb(theirs)


@dataclass(frozen=True)
class Block:
    """Everything that a kernel touches."""

    loop: Any
    seeder: Seeder
    first_run: int
    runs: int
    curves: Curves
    totals: Accumulator
    tables: Accumulator
    progress: Progress

    @classmethod
    def allocate(
        cls, job: Job, seed: int, span: RunRange, width: int, progress: Progress, kind: Any = Accumulator
    ) -> Block:
        """Make the tables for a range of runs, and a kind of accumulator."""
        return cls(
            job.loop(width),
            Seeder.allocate(seed, width),
            span.first_run,
            span.runs,
            Curves.allocate(job, span.runs, width, kind),
            kind.allocate(len(job.quantities) + len(job.outcomes), span.runs, width, span.kept_totals),
            kind.allocate(job.table_rows(), span.runs, width, span.kept_tables),
            progress,
        )

    def recording(self, span: RunRange) -> Recording:
        """Return what was recorded, once every run is over."""
        with np.errstate(all="ignore"):
            return Recording(
                self.curves.accumulator.collect(span.runs, span.runs if self.curves.keeps_runs else 0),
                self.totals.collect(span.runs, span.kept_totals),
                self.tables.collect(span.runs, span.kept_tables),
            )


def run_block(block: Block) -> None:
    """Play and record every run of a block, unless told to stop. This is the kernel."""
    for run in range(0, block.runs, lane_count()):
        if not play_runs(block, run):
            return


def play_runs(block: Block, first: int) -> bool:
    """Play and record consecutive runs, one in each lane. Return False if told to stop."""
    run = first + lane_number()
    streams = block.seeder.start(block.first_run + min(run, block.runs - 1))
    position = LanePosition(first, run < block.runs)
    block.curves.totals[:] = 0.0
    block.loop.run(streams, block.curves, position, block.progress)
    if block.progress.stopped():
        return False
    outcomes = block.loop.record_final(streams.rule, block.tables, position)
    totals = tuple(block.curves.totals[number] for number, _ in enumerate(block.curves.quantities))
    block.totals.add_and_keep(0, np.array((*totals, *outcomes), dtype=float), position)
    return True
