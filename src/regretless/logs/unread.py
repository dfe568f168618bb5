"""The columns of a log that were given no role. A verdict looks in them for times, users and trials."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.readers import parsing
from regretless.readers.column_types import column_numbers
from regretless.readers.parts import Part
from regretless.readers.times import Dates

BLANK = -1
"""The code of a blank cell, and a hash that Python gives to nothing."""
EXACT = 2**53


class Texts(NamedTuple):
    """Cells of text, of which it is only kept which are equal."""

    hashes: NDArray[np.int64]
    positions: NDArray[Any]

    @classmethod
    def of(cls, positions: NDArray[Any], cells: list[Any]) -> Texts:
        """Hash what `parsing.distinct` returns."""
        names = cells[:-1] if set(map(type, cells[:-1])) == {str} else map(parsing.spelled, cells[:-1])
        hashes = np.fromiter(map(hash, map(str.strip, [*names, ""])), np.int64, len(cells))
        hashes[hashes == hash("")] = BLANK
        return cls(hashes, positions.astype(np.min_scalar_type(-len(cells))))


class UnreadColumn:
    """A column, kept compactly as its parts come."""

    def __init__(self, day_first: bool | None) -> None:
        self.day_first = day_first
        self.dates: Dates | None = None
        self.rows: list[slice] = []
        self.pieces: list[NDArray[Any] | Texts] = []
        self.waiting: list[tuple[int, pd.Series]] = []
        """Parts that are in memory anyway. They cost nothing until they are asked for."""

    def add(self, start: int, column: pd.Series, usual_mark: str | None = parsing.UNGROUPED) -> None:
        """Take in the cells from row `start` on."""
        if column.iloc[:1].isna().all() and column.isna().all():  # one cell usually settles it
            return
        if not self.rows:
            self.dates = Dates.of(column, self.day_first)
        self.rows.append(slice(start, start + len(column)))
        if self.dates is not None:
            self.dates.add(column)
            return
        if column.dtype.kind in "biuf":
            values = parsing.numbers(column, None)
        else:
            positions, cells = parsing.distinct(column)
            if (numbers := column_numbers(cells, None, usual_mark or ",")) is None:
                self.pieces.append(Texts.of(positions, cells))
                return
            values = numbers[positions]
        if (abs(values) > EXACT).any():
            self.pieces.append(Texts.of(*parsing.distinct(column)))
        else:
            self.pieces.append(
                short if np.array_equal(short := values.astype(np.float32), values) else values
            )

    def readings(self, size: int) -> list[NDArray[Any]]:
        """Return the whole column. Only dates can have more than one reading."""
        while self.waiting:
            self.add(*self.waiting.pop(0))
        if self.dates is not None:
            return [self.spread(each, size, np.datetime64("NaT", "us")) for each in self.dates.readings()]
        if not self.pieces:
            return [np.full(size, np.nan)]
        if not any(isinstance(piece, Texts) for piece in self.pieces):
            return [self.spread(np.concatenate(self.pieces), size, np.nan)]
        texts = [
            piece if isinstance(piece, Texts) else Texts.of(*parsing.distinct(pd.Series(piece, dtype=float)))
            for piece in self.pieces
        ]
        if all(len(each.hashes) > len(each.positions) for each in texts):
            (hashes := np.concatenate([each.hashes[:-1] for each in texts])).sort()
            if (hashes[1:] != hashes[:-1]).all():  # an identifier of the row, which tells nothing
                return [np.broadcast_to(BLANK, size)]
        # A blank comes first, so that it gets the code -1.
        codes = pd.factorize(np.concatenate([[BLANK], *(each.hashes[each.positions] for each in texts)]))[0]
        return [self.spread(codes[1:].astype(np.int32) - 1, size, BLANK)]

    def spread(self, values: NDArray[Any], size: int, blank: Any) -> NDArray[Any]:
        """Leave blank the rows of the parts that lacked the column."""
        if len(values) == size:
            return values
        column = np.full(size, blank, values.dtype)
        column[np.r_[tuple(self.rows)]] = values
        return column


class Unread(Mapping[str, NDArray[Any]]):
    """The columns that vary, and whose text repeats, by name, as `LogData.unread` describes them."""

    def __init__(self, day_first: bool | None) -> None:
        self.day_first, self.size = day_first, 0
        self.columns: dict[str, UnreadColumn] = {}

    def column(self, name: str) -> UnreadColumn:
        """Return a column, which may be new."""
        return self.columns.setdefault(name, UnreadColumn(self.day_first))

    def add(self, part: Part, places: list[int]) -> None:
        """Take in some columns of the next part."""
        for name, place in {str(part.rows.columns[place]): place for place in places}.items():
            cells = part.rows.iloc[:, place]
            if part.in_memory:
                self.column(name).waiting.append((self.size, cells))
            else:
                self.column(name).add(self.size, cells, part.usual_mark)
        self.size += len(part.rows)

    @cached_property
    def _joined(self) -> dict[str, NDArray[Any]]:
        # Of two readings of dates, the one that spans less time is likelier to be right.
        joined = {name: min(each.readings(self.size), key=span) for name, each in self.columns.items()}
        return {name: values for name, values in joined.items() if span(values) > 0}

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._joined[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._joined)

    def __len__(self) -> int:
        return len(self._joined)


def span(values: NDArray[Any]) -> float:
    """Return the distance from the least of some values to the greatest."""
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    return 0.0 if pd.isna(least) else float(most.astype(float) - least.astype(float))
