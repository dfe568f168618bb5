"""Every source is read as a series of DataFrames, whose index is the row number that its user sees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from regretless.readers.parsing import UNGROUPED, without_blank_rows

CELLS_AT_ONCE = 2**20


class Part(NamedTuple):
    """Some consecutive rows, and what their source says of how to read them."""

    rows: pd.DataFrame
    spreadsheet: bool = False
    """Whether its columns have no types, so that numbers may be written as text."""
    usual_mark: str | None = UNGROUPED
    """The decimal mark to suppose if no number shows it."""
    file: str = ""
    """Which file of a folder it comes from."""
    in_memory: bool = False
    """Whether it is of a table that the user holds. Its text is taken exactly, stray spaces and all."""


@dataclass(frozen=True)
class Frame:
    """A table in memory."""

    frame: pd.DataFrame

    def parts(self, *, whole_rows: bool) -> Iterator[Part]:
        """Cut it up. An empty one still has columns, so it is one part."""
        size = rows_at_once(self.frame.shape[1])
        for start in range(0, max(len(self.frame), 1), size):
            yield Part(filled_rows(self.frame.iloc[start : start + size]), in_memory=True)


def filled_rows(rows: pd.DataFrame, *, ends_a_file: bool = False) -> pd.DataFrame:
    """Leave out blank rows. In a single column they are missing values, unless they end a file."""
    filled = without_blank_rows(rows)
    if rows.shape[1] != 1:
        return filled
    return rows if not ends_a_file else rows.loc[: filled.index[-1]] if len(filled) else filled


def rows_at_once(columns: int) -> int:
    """Return how many rows of this width make a part."""
    return CELLS_AT_ONCE // (columns + 1) + 1
