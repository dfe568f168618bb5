"""From dates as people write them to datetimes in UTC."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from regretless.readers import parsing

ISO = "ISO8601"
DATE = re.compile(
    r"\d{4}-\d\d$|\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?\.\d\d?\.\d{4}"
    r"|(\w+,? )?(\d\d?[- ][A-Za-z]{3,9}[- ]|[A-Za-z]{3,9} \d\d?,? )\d\d"
)
SHORT_YEAR = re.compile(r"^(\d\d?[-/. ]\w+[-/. ])(\d\d)(?!\d)")
SAMPLE = 8


def date_formats(cells: Iterable[Any], day_first: bool | None) -> list[str]:
    """Return the formats that the first date among some cells may have. 01/02/2027 has two."""
    for text in (str(cell).strip() for cell in cells):
        if not DATE.match(text):
            continue
        if text[:4].isdigit() and not pd.isna(pd.to_datetime(text, format=ISO, errors="coerce")):
            return [ISO]
        whole = SHORT_YEAR.sub(r"\g<1>20\2", text)
        # pandas recognises a 12-hour clock only by a time that a 24-hour clock shows the same.
        example = re.sub(r"\d\d?(:[\d:.]+ ?)[AaPp][Mm]", r"11\1AM", whole)
        orders = [False] if text[:4].isdigit() else [False, True] if day_first is None else [day_first]
        with warnings.catch_warnings(action="ignore"):  # that 31/01/2027 cannot have its month first
            formats = dict.fromkeys(filter(None, (guess_datetime_format(example, each) for each in orders)))
        if formats:
            return [each if whole == text else each.replace("%Y", "%y") for each in formats]
    return []


def parsed(cells: list[Any], date_format: str) -> NDArray[np.datetime64]:
    """Read cells, with NaT for each that does not have this format."""
    text = pd.Series(list(map(str.strip, map(str, cells))), dtype=object)
    if date_format == ISO and pd.__version__ < "3":
        # pandas 2 gives a time without a zone the zone of the row before it, so each gets its own.
        text = text.mask(text.str.fullmatch(r"[\d-]+[T ][\d:.]+"), text + "Z")
    return in_utc(pd.to_datetime(text, errors="coerce", format=date_format, utc=True))


def in_utc(column: pd.Series) -> NDArray[np.datetime64]:
    """Convert a column of datetimes."""
    return pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")


class Dates:
    """Reads a column in parts, in each format that it may have, since only a late row may show which."""

    def __init__(self, formats: list[str]) -> None:
        self.pieces: dict[str, list[NDArray[np.datetime64]]] = {each: [] for each in formats}

    @classmethod
    def of(cls, column: pd.Series, day_first: bool | None) -> Dates | None:
        """Return a reader for the column that starts so, if it holds dates."""
        if column.dtype.kind == "M":
            return cls([ISO])
        formats = (
            [] if column.dtype.kind in "biuf" else date_formats(column.dropna().iloc[:SAMPLE], day_first)
        )
        return cls(formats) if formats else None

    def add(self, column: pd.Series) -> NDArray[np.bool_]:
        """Take in a part of the column, and tell which of its cells the likeliest format reads."""
        positions, cells = (None, []) if column.dtype.kind == "M" else parsing.distinct(column)
        for date_format, pieces in self.pieces.items():
            pieces.append(in_utc(column) if positions is None else parsed(cells, date_format)[positions])
        return ~np.isnat(self.pieces[self.likeliest()[0]][-1])

    def likeliest(self) -> list[str]:
        """Return the formats that read the most cells."""
        if len(self.pieces) == 1:
            return list(self.pieces)
        faults = {each: sum(np.isnat(piece).sum() for piece in self.pieces[each]) for each in self.pieces}
        return [each for each in faults if faults[each] == min(faults.values())]

    def readings(self) -> list[NDArray[np.datetime64]]:
        """Return the whole column: in two ways, if nothing shows whether days or months come first."""
        first, *others = (np.concatenate(self.pieces[each]) for each in self.likeliest())
        return [first, *(each for each in others if not np.array_equal(each, first, equal_nan=True))]
