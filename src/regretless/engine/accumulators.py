"""Recording: the mean and variance, over runs, of each of some rows.

Run r is added to column r % 8 of its row's sums, runs in order within a block, and blocks in order. So
lanes add whole vectors, and the bits of a result depend on neither the lane width nor the threads.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from regretless.base.checks import Floats
from regretless.primitives import Number, Table, where
from regretless.primitives.lanes import add_lanes, count_lanes, in_first_run, put_lanes
from regretless.primitives.records import Static
from regretless.primitives.tables import aligned_zeros

COLUMNS = 8
MOST_ROWS_IN_COLUMNS = 2**16
"""With more rows there is one column, to save memory."""


@dataclass(frozen=True)
class LanePosition:
    """Where the runs now on the lanes stand in their block."""

    run: int
    """The first of them, counted from the start of the block."""
    counts: Number
    """False in a spare lane, which plays the block's last run again."""


@dataclass(frozen=True)
class Accumulator:
    """One block's sums, and the values of its first `kept_runs` runs."""

    origins: Table
    """Each row's value in the first run. Deviations from it keep their variance, however large the mean."""
    sums: Table
    """For each row: the sums of the deviations, and then of their squares."""
    columns: int
    kept: Table
    kept_runs: int

    @classmethod
    def allocate(cls, rows: int, runs: int, width: int, kept_runs: int = 0) -> Accumulator:
        """Make room for a block of runs."""
        columns = 1 if rows > MOST_ROWS_IN_COLUMNS or runs == width == 1 else COLUMNS
        sums, padded = aligned_zeros(2 * rows * columns, float), round_up(kept_runs, width)
        return cls(
            np.zeros(rows), sums, Static(columns) if width > 1 else columns, np.empty(rows * padded), padded
        )

    def add(self, rows: tuple[int, ...], values: tuple[Number, ...], position: LanePosition) -> None:
        """Count each lane's values toward some rows' sums."""
        if position.run == 0:
            for row, value in zip(rows, values, strict=True):
                self.origins[row] = 0.0 if is_flag(value) else in_first_run(value)
        for row, value in zip(rows, values, strict=True):
            if is_flag(value):  # a count is exact in any order, and is its own sum of squares
                count = count_lanes(position.counts & value)
                self.sums[2 * row * self.columns] += count
                self.sums[(2 * row + 1) * self.columns] += count
            else:
                deviation = where(position.counts, value - self.origins[row], 0.0)
                add_lanes(self.sums, 2 * row, self.columns, position.run, deviation)
                add_lanes(self.sums, 2 * row + 1, self.columns, position.run, deviation * deviation)

    def add_and_keep(self, first_row: int, values: Table, position: LanePosition) -> None:
        """Count each lane's values toward consecutive rows, and keep them if there is room."""
        for cell in range(len(values)):
            row, value = first_row + cell, float(values[cell])
            self.add((row,), (value,), position)
            self.keep(row, value, position)

    def keep(self, row: int, value: Number, position: LanePosition) -> None:
        """Keep each lane's value, if there is room."""
        if position.run < self.kept_runs:
            put_lanes(self.kept, row * self.kept_runs + position.run, value)

    def collect(self, runs: int, kept_runs: int = 0) -> Moments:
        """Return what a finished block recorded."""
        total, squares = functools.reduce(np.add, self.sums.reshape(-1, self.columns).T).reshape(-1, 2).T
        return moments_of(runs, self.origins, total, squares, self.kept, kept_runs)


def is_flag(value: Number) -> bool:
    """Tell whether a value is a boolean."""
    return isinstance(value, (bool, np.bool_))


def moments_of(
    runs: int, origin: Floats, total: Floats, squares: Floats, kept: Table, kept_runs: int
) -> Moments:
    """Turn each row's sums of deviations from an origin into its moments."""
    blocks = [kept.reshape(len(origin), -1)[:, :kept_runs]] if kept_runs else []
    if runs == 1:  # the origin is the value, unless that is a flag, which is counted from 0
        return Moments(runs, np.where(origin == 0, total, origin), np.zeros(len(origin)), blocks)
    shift = total / runs
    return Moments(runs, origin + shift, np.maximum(squares - total * shift, 0), blocks)


@dataclass
class Moments:
    """The moments of each row over some runs, and the values of the first of those runs."""

    runs: int
    mean: Floats
    squares: Floats
    """The sum of squared deviations from the mean."""
    kept_blocks: list[Floats]

    def absorb(self, later: Moments) -> None:
        """Add the runs that follow (Chan, Golub and LeVeque, 1983)."""
        runs, gap = self.runs + later.runs, later.mean - self.mean
        shift = gap * (later.runs / runs)
        # In this order NumPy reuses its temporaries, which matters with millions of rows.
        self.squares = gap * shift * self.runs + self.squares + later.squares
        self.mean = np.add(self.mean, shift, out=shift)
        self.runs = runs
        self.kept_blocks += later.kept_blocks

    @property
    def standard_error(self) -> Floats:
        """The standard error of each mean; NaN for a single run."""
        return np.sqrt(self.squares / (self.runs * (self.runs - 1.0) or np.nan))

    @property
    def kept(self) -> Floats:
        """The kept values, with a column for each run."""
        if len(self.kept_blocks) != 1:
            self.kept_blocks = [np.hstack([np.empty((len(self.mean), 0)), *self.kept_blocks])]
        return self.kept_blocks[0]


def round_up(count: int, multiple: int) -> int:
    """Return the least multiple that is no smaller than count."""
    return -(-count // multiple) * multiple
