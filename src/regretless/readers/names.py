"""Numbers the arms or labels in a column, and asks about those that look like one name spelled two ways."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.contexts import Categories
from regretless.base.errors import InputError
from regretless.readers import parsing
from regretless.readers.parts import Part

ESCAPE = re.compile(r"^'(?='*(?:\s*[=+\-@]|[\t\r]))")
"""The apostrophe that keeps a spreadsheet from taking text such as -10% for a formula."""
RARE = 1 / 5
"""A name that has under this share of the rows of one like it may be a slip."""


class Names:
    """Gives each name a number, in the order met. `aliases` is {a cell: the name that it stands for}."""

    def __init__(self, aliases: Any = None) -> None:
        if not isinstance(aliases, Mapping | None):
            raise InputError(f"aliases must be a dict such as {{'New': 'new'}}, got {checks.shown(aliases)}")
        self.aliases = {parsing.spelled(old): parsing.spelled(new) for old, new in (aliases or {}).items()}
        self.numbers: dict[str, int] = {}

    def code(self, name: str) -> int:
        """Return a name's number."""
        return self.numbers.setdefault(self.aliases.get(name, name), len(self.numbers))

    def codes(self, column: pd.Series, part: Part) -> NDArray[np.int32]:
        """Return the number of each cell of a part's column, or -1 if it is blank."""
        positions, cells = parsing.distinct(column)
        codes = [-1 if parsing.is_blank(cell) else self.code(cell_name(cell, part)) for cell in cells]
        return np.array(codes, np.int32)[positions]

    def sorted(self, codes: NDArray[Any], first: Iterable[str] = ()) -> Categories:
        """Put the names in their natural order, after those that are to come `first`."""
        places = {name: place for place, name in enumerate(first)}
        names = sorted(self.numbers, key=lambda name: (places.get(name, np.inf), parsing.natural_order(name)))
        rank = np.append(np.argsort([self.numbers[name] for name in names]), -1).astype(np.int32)
        return Categories(tuple(names), rank[codes])


def cell_name(cell: Any, part: Part) -> str:
    """Spell a cell, without what a file may have added."""
    name = parsing.spelled(cell)
    name = ESCAPE.sub("", name) if part.spreadsheet else name
    return name if part.in_memory else parsing.tidy_name(name)


def as_read_aloud(name: str) -> str:
    """Leave out the differences that no two arms have on purpose: widths, spaces and a last full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").split()).rstrip(".")


def loosely(name: str) -> str:
    """Leave out those that may be meant: case, accents, separators, quotes and zeros after the point."""
    text = re.sub(r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2", as_read_aloud(name)).casefold()
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return re.sub(r"(?<=[^\W\d])[ _-](?=\w)", "", text.strip("\"'“”‘’,;:!?"))


def require_one_spelling(found: Categories, noun: str, declared: Collection[Collection[str]] = ()) -> None:
    """Refuse names that may be one, unless a `declared` set has both.

    Names that differ in ways that may be meant, as identifiers do in case, pass if neither is rare.
    """
    counts = np.bincount(found.codes, minlength=len(found.names))
    commonest: dict[str, int] = {}
    for place in np.argsort(-counts, kind="stable").tolist():
        other = commonest.setdefault(loosely(found.names[place]), place)
        name, usual = found.names[place], found.names[other]
        is_doubtful = counts[place] < RARE * counts[other] or as_read_aloud(name) == as_read_aloud(usual)
        if other != place and is_doubtful and not any(name in each and usual in each for each in declared):
            raise InputError(
                f"the {noun} {name!r}, in {checks.counted(counts[place], 'row')}, looks like {usual!r}, in "
                f"{counts[other]:,}; if they are one {noun}, give aliases={ {name: usual} }, and if they are "
                "two, exact_names=True"
            )
