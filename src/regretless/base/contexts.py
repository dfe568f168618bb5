"""The contexts of many rows, kept by column, so that a category costs four bytes a row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.features import MOST_FEATURES, Context, checked_context
from regretless.base.schema import FEW, RESERVE, Feature, Schema, is_numeric, spelled

ROWS_AT_ONCE = 2**13
TAIL = 0.02
"""The share of a key's numbers, at each end, that has no say in its limits."""
FEWEST_TO_LIMIT = 10


class Categories(NamedTuple):
    """A column of text."""

    names: tuple[str, ...]
    codes: NDArray[np.int32]
    """Each row's position in `names`, or -1 if it is missing. For tags, a row of these."""


@dataclass(frozen=True, eq=False)
class Contexts:
    """A context for each row. A key that holds different kinds of value is in the dict of each."""

    rows: int
    numbers: dict[str, Floats]
    """NaN is a missing number."""
    categories: dict[str, Categories]
    tags: dict[str, Categories] = field(default_factory=dict)
    embeddings: dict[str, Floats] = field(default_factory=dict)
    """As wide as the longest, and padded with NaN."""

    @classmethod
    def of(cls, contexts: Iterable[Any]) -> Contexts:
        """Check some contexts, as an agent would. None is an empty one."""
        columns: dict[tuple[bool, bool], dict[str, dict[int, Any]]] = {
            (numeric, listed): {} for listed in (False, True) for numeric in (True, False)
        }
        rows = 0
        for context in contexts:
            try:
                checked = {} if context is None else checked_context(context)
            except InputError as error:
                raise InputError(f"in row {rows:,} of the contexts, {error}") from None
            for key, value in checked.items():
                columns[is_numeric(value), isinstance(value, list)].setdefault(key, {})[rows] = value
            rows += 1
        numbers, categories, embeddings, tags = columns.values()
        return cls(
            rows,
            {key: filled(cells, rows, nan) for key, cells in numbers.items()},
            {key: coded(cells, rows, -1) for key, cells in categories.items()},
            {key: coded(cells, rows, -1) for key, cells in tags.items()},
            {key: filled(cells, rows, nan) for key, cells in embeddings.items()},
        )

    def __len__(self) -> int:
        return self.rows

    def __repr__(self) -> str:
        return f"<contexts of {self.rows:,} rows: {', '.join(self.keys)}>"

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.numbers | self.embeddings | self.categories | self.tags)

    @cached_property
    def features(self) -> Schema:
        """The features that these rows need, categories last. A mean stands in for missing numbers."""
        entries, limits = [], []
        for key, table in [*self.numbers.items(), *self.embeddings.items()]:
            is_list = table.ndim == 2
            for position, values in enumerate(table.T if is_list else [table]):
                if len(known := values[~np.isnan(values)]):
                    low, high = limits_of(known)
                    mean = float(known.clip(low, high).mean().clip(known.min(), known.max()))
                    entries.append(Feature(key, "number", str(position) * is_list, mean))
                    limits.append((low, high))
            if 0 < np.isnan(table[:, 0] if is_list else table).sum() < self.rows:
                entries.append(Feature(key, "missing", "0" * is_list))
                limits.append((-inf, inf))
        if len(entries) > MOST_FEATURES + RESERVE:
            raise InputError(
                f"the contexts have {len(entries):,} numbers, and the limit is {MOST_FEATURES:,}; use fewer"
            )
        categories = self._commonest_categories(MOST_FEATURES - len(entries))
        return Schema((*entries, *categories), (*limits, *[(-inf, inf)] * len(categories)))

    def _commonest_categories(self, room: int) -> list[Feature]:
        """Keep the categories that there is room for: first each key's commonest few, then the commonest."""
        counts: dict[str, dict[str, int]] = {}
        for key, (names, codes) in [*self.categories.items(), *self.tags.items()]:
            of_key = counts.setdefault(key, {})
            for name, count in zip(
                names, np.bincount(codes.ravel() + 1, None, len(names) + 1)[1:].tolist(), strict=True
            ):
                of_key[name] = of_key.get(name, 0) + count
        ranked = [
            (rank >= FEW, -of_key[name], key, name)
            for key, of_key in counts.items()
            for rank, name in enumerate(sorted(of_key, key=lambda name: (-of_key[name], name)))
        ]
        kept = {each[2:] for each in sorted(ranked)[: max(room, RESERVE)]}
        return [
            Feature(key, "category", name) for key in counts for name in counts[key] if (key, name) in kept
        ]

    def taken(self, rows: Any) -> Contexts:
        """Return some rows, given as a slice or by position."""
        return Contexts(
            len(range(self.rows)[rows] if isinstance(rows, slice) else rows),
            {key: values[rows] for key, values in self.numbers.items()},
            {key: Categories(names, codes[rows]) for key, (names, codes) in self.categories.items()},
            {key: Categories(names, codes[rows]) for key, (names, codes) in self.tags.items()},
            {key: values[rows] for key, values in self.embeddings.items()},
        )

    def __iter__(self) -> Iterator[Context]:
        """Yield each row's context, as `checked_context` would give it."""
        for start in range(0, self.rows, ROWS_AT_ONCE):
            part = self.taken(slice(start, start + ROWS_AT_ONCE))
            found: list[Context] = [{} for _ in range(len(part))]
            for key, values in part.numbers.items():
                for context, value in zip(found, values.tolist(), strict=True):
                    if value == value:
                        context[key] = value
            for key, table in part.embeddings.items():
                for context, row in zip(found, table, strict=True):
                    if given := row[~np.isnan(row)].tolist():
                        context[key] = given
            for key, (names, codes) in part.categories.items():
                for context, code in zip(found, codes.tolist(), strict=True):
                    if code >= 0:
                        context[key] = names[code]
            for key, (names, codes) in part.tags.items():
                for context, row in zip(found, codes.tolist(), strict=True):
                    if row[0] >= 0:
                        context[key] = [names[code] for code in row if code >= 0]
            yield from found

    def number_feature(self, feature: Feature, schema: Schema | None = None) -> Floats:
        """Return each row's value of a number or of its indicator, within a schema's limits or its own."""
        values = np.broadcast_to(nan, self.rows)
        if not feature.category:
            values = self.numbers.get(feature.key, values)
        elif (table := self.embeddings.get(feature.key)) is not None and int(feature.category) < table.shape[
            1
        ]:
            values = table[:, int(feature.category)]
        if feature.kind != "number":
            return np.where(np.isnan(values) == (feature.kind == "missing"), 1.0, 0.0)
        values = np.where(np.isnan(values), feature.fill, values) - feature.origin
        return values.clip(*(self.features if schema is None else schema).limits_of.get(feature, (-inf, inf)))

    def compact(self, schema: Schema) -> tuple[Floats, NDArray[np.int32]]:
        """Return each row's features but for the categories, and the places of its categories' 1s.

        A category that is missing, or has no feature, gets the place after the last.
        """
        plain = [each for each in schema.entries if each.kind != "category"]
        numbers = np.empty((self.rows, len(plain)))
        for column, feature in enumerate(plain):
            numbers[:, column] = self.number_feature(feature, schema)
        known, spare = schema.categories, len(schema)
        labels = {key for key, _ in known} & self.numbers.keys()
        spelt = [(key, as_categories(self.numbers[key])) for key in sorted(labels)]
        places = [np.empty((self.rows, 0), np.int32)]
        for key, (names, codes) in [*self.categories.items(), *self.tags.items(), *spelt]:
            places.append(
                np.array([*(known.get((key, name), spare) for name in names), spare], np.int32)[codes]
            )
        return numbers, np.column_stack(places)

    def matrix(self, schema: Schema | None = None) -> Floats:
        """Return each row's vector, as `Schema.vector` would. By default, with no limits to numbers."""
        schema = self.features.unlimited if schema is None else schema
        what = f"{self.rows:,} rows of {len(schema):,} features"
        checks.require_memory(2 * self.rows * len(schema), what, "use fewer rows, or fewer categories")
        numbers, places = self.compact(schema)
        matrix = np.zeros((self.rows, len(schema) + 1))
        matrix[:, np.flatnonzero([each.kind != "category" for each in schema.entries])] = numbers
        np.put_along_axis(matrix, places, 1.0, axis=1)
        return np.ascontiguousarray(matrix[:, :-1])


def limits_of(values: Floats) -> tuple[float, float]:
    """Return a range that a few wild values cannot stretch: ±3 deviations of normal numbers.

    Values equal to the median are left out, so that a number which is nearly always 0 keeps its range.
    """
    if len(values) < FEWEST_TO_LIMIT:
        return -inf, inf
    median = float(np.quantile(values, 0.5, method="lower"))
    others = np.append(values[values != median], [median, median])
    skipped = max(int(TAIL * len(others)), 1)
    low, high = np.partition(others, [skipped, -1 - skipped])[[skipped, -1 - skipped]].tolist()
    low, high = min(low, median), max(high, median)
    return low - (high - low) / 4, high + (high - low) / 4


def as_categories(values: Floats) -> Categories:
    """Spell a column's numbers."""
    distinct, codes = np.unique(values, return_inverse=True)
    names = tuple(map(spelled, distinct[~np.isnan(distinct)].tolist()))
    return Categories(names, np.where(np.isnan(values), -1, codes).astype(np.int32))


def filled(cells: dict[int, Any], rows: int, missing: float) -> NDArray[Any]:
    """Lay out the numbers, or the lists of them, that some rows have."""
    if not isinstance(next(iter(cells.values())), list):
        column = np.full(rows, missing)
        column[list(cells)] = list(cells.values())
        return column
    table = np.full((rows, max(map(len, cells.values()))), missing)
    for row, values in cells.items():
        table[row, : len(values)] = values
    return table


def coded(cells: dict[int, Any], rows: int, missing: float) -> Categories:
    """Lay out the categories, or the tags, that some rows have."""
    is_list = isinstance(next(iter(cells.values())), list)
    names = sorted(set().union(*cells.values()) if is_list else set(cells.values()))
    codes = {name: code for code, name in enumerate(names)}
    numbered = {row: [codes[tag] for tag in cell] if is_list else codes[cell] for row, cell in cells.items()}
    return Categories(tuple(names), filled(numbered, rows, missing).astype(np.int32))
