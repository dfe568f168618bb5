"""How a file lays out its table, and which of its rows names the columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any, NamedTuple

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.readers import parsing

HEADER_WITHIN = 100
"""How many rows from the top the header may be."""
ROW_NUMBERS = re.compile(r"|Unnamed: 0")
"""The heading of the index that pandas writes. In a sorted file, it would give the arm or label away."""


@dataclass(frozen=True)
class Layout:
    """What the user says of a file. See `read_log`."""

    header: bool = True
    delimiter: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        checks.flag("header", self.header)
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, ".,")
        if self.delimiter is not None and not re.fullmatch(r"[\t !#-~]", str(self.delimiter)):
            raise InputError(
                f"delimiter must be one character, such as ';' or ' ', got {checks.shown(self.delimiter)}"
            )
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise InputError(
                f"encoding must be a name such as 'cp1252', got {checks.shown(self.encoding)}"
            ) from None


class Header(NamedTuple):
    """The names of a table's columns."""

    names: list[str]
    row: int
    """Its number, from 1; or 0, if the table has no header."""
    matches: int = 0
    """How many of the wanted columns it names."""
    is_data: bool = False
    """Whether it looks like one more row of the table."""

    def require_no_data(self) -> None:
        """Refuse to lose rows by taking one of them for the header."""
        if self.is_data:
            raise InputError(
                f"row {self.row} would be the header, but it holds data, {checks.shown(self.names)}; if no "
                "row names the columns, give header=False and their numbers, from 0"
            )


def find_header(rows: Sequence[Sequence[Any]], columns: Sequence[Any], layout: Layout) -> Header:
    """Take the row that names the most of these columns, or else the first of the widest."""
    if not layout.header:
        return Header([f"x{place}" for place in range(max(map(filled_width, rows), default=0))], 0)
    if not rows:
        return Header([], 0)
    wanted = {parsing.plain(name) for name in columns if isinstance(name, str)}
    cells = [{parsing.plain(cell) for cell in row if not parsing.is_blank(cell)} for row in rows]
    best = max(range(len(rows)), key=lambda row: (len(cells[row] & wanted), filled_width(rows[row])))
    row = rows[best][: filled_width(rows[best])]
    names = ["" if cell is None else parsing.spelled(cell).strip() for cell in row]
    numbers = number_places(row)
    # A few names may be numbers, such as years.
    numbered = {name % len(names) for name in columns if names and parsing.is_position(name)}
    is_numbered = bool(numbered) and (2 * len(numbers) >= len(names) or not numbered.isdisjoint(numbers))
    follows_data = best > 0 and number_places(rows[best - 1]) == numbers and len(cells[best - 1]) > 1
    matches = len(cells[best] & wanted)
    is_data = (bool(numbers) and (follows_data or is_numbered)) or (
        matches == 1 and is_among_data(rows, best)
    )
    return Header(names, best + 1, matches, is_data and not counts_from_0(names))


def is_among_data(rows: Sequence[Sequence[Any]], place: int) -> bool:
    """Tell whether the row above this one is as wide, and has a value that recurs in a row below."""
    if not place or not 1 < (width := filled_width(rows[place])) == filled_width(above := rows[place - 1]):
        return False
    filled = [column for column in range(width) if not parsing.is_blank(above[column])]
    return any(row[column] == above[column] for row in rows[place + 1 :] for column in filled)


def counts_from_0(names: Sequence[str]) -> bool:
    """Tell the header that pandas writes for columns that have no names."""
    numbers = [name for name in names if name.isdigit()]
    return len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))


def filled_width(row: Sequence[Any]) -> int:
    """Count a row's cells, up to the last that is filled."""
    return next((place for place in range(len(row), 0, -1) if not parsing.is_blank(row[place - 1])), 0)


def number_places(row: Sequence[Any]) -> list[int]:
    """Return the positions of the cells that hold numbers."""
    return [place for place, cell in enumerate(row) if not isnan(parsing.number(cell, "."))]
