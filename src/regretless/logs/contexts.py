"""Finds the columns of a log that hold its contexts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from regretless.base import checks
from regretless.base.errors import InputError, suggestion
from regretless.readers import parsing
from regretless.readers.contexts import Columns, ContextReader, column_list, is_flat, unpacked
from regretless.readers.parts import Part

PACKED = "context"
"""The column in which an agent keeps each decision's whole context."""
OUTCOMES = ("arm", "reward", "probability")


class ContextColumns:
    """The contexts that `read_log` was asked for. With no names, they are those in an agent's column."""

    def __init__(self, names: Any, categories: Any) -> None:
        self.names, self.categories = column_list("context", names), column_list("categories", categories)
        self.is_default = names is None
        self.found: set[Any] = set()
        self.seen: dict[Any, None] = {}
        """Every column and key, for a message."""
        self.is_packed: bool | None = None if self.is_default else True
        """Whether a column called "context" may hold contexts. By default, its first cell shows that."""

    def add(
        self, reader: ContextReader, part: Part, roles: Mapping[str, pd.Series], mark: str | None
    ) -> set[int]:
        """Give a part's contexts to a reader, and return the positions of their columns.

        `roles` has the log's own columns.
        """
        rows, header = part.rows, list(part.rows.columns)
        whole = parsing.find_column(header, PACKED) if self.is_default or self.names else None
        packed = None if whole is None else self.unpacked(rows.iloc[:, whole])
        keys, places = [] if packed is None else list(packed.columns), set[int]()
        self.seen |= dict.fromkeys([*header, *keys])
        inner: Columns = {}
        plain: Columns = {}
        if packed is not None and whole is not None and (self.is_default or PACKED in self.names):
            inner, places = {key: packed[key] for key in keys}, {whole}
        for name in self.names:
            # An agent's key may be called "status" or "time", as its own columns are.
            if (
                packed is not None
                and isinstance(name, str)
                and (at := parsing.find_column(keys, name)) is not None
            ):
                inner[name] = packed.iloc[:, at]
            elif (place := parsing.find_column(header, name)) is None:
                continue
            elif packed is None or name != PACKED:
                key, column = name if isinstance(name, str) else str(header[place]), rows.iloc[:, place]
                require_known_in_time(key, column, roles)
                places.add(place)
                if (entries := unpacked(column, key)) is None:
                    plain[key] = column
                else:
                    inner |= {key: entries[key] for key in entries.columns}
            self.found.add(name)
        reader.as_categories.update(self.categories_among([*inner, *plain], header))
        try:
            reader.add(part, plain, inner, mark)
        except InputError as error:
            raise InputError(f"{error}{self.way_out()}") from None
        return places

    def unpacked(self, column: pd.Series) -> pd.DataFrame | None:
        """Spread the column called "context", unless it only shares that name."""
        if self.is_packed is None and len(first := column.dropna().iloc[:1]):
            self.is_packed = is_flat(first.iloc[0])
        try:
            return unpacked(column) if self.is_packed else None
        except InputError as error:
            raise InputError(f"{error}{self.way_out()}") from None

    def way_out(self) -> str:
        """Say how to do without contexts that nobody asked for."""
        return ". To read the log without contexts, give context=[]" if self.is_default else ""

    def categories_among(self, keys: list[str], header: list[Any]) -> list[str]:
        """Return the keys that the user named or numbered as categories."""
        found = []
        for name in self.categories:
            place = parsing.find_column(header, name) if parsing.is_position(name) else None
            if (at := parsing.find_column(keys, str(name if place is None else header[place]))) is not None:
                found.append(keys[at])
                self.found.add(name)
        return found

    def require_found(self) -> None:
        """Refuse a name that no part had."""
        if absent := [name for name in self.names if name not in self.found]:
            hint = suggestion(absent[0], self.seen)
            raise InputError(f"there is no column {checks.shown(absent[0])} for the context; {hint}")
        if absent := [name for name in self.categories if name not in self.found]:
            raise InputError(f"categories has {checks.shown(absent[0])}, but context does not; add it there")


def require_known_in_time(name: str, column: pd.Series, roles: Mapping[str, pd.Series]) -> None:
    """Refuse a context that gives away the decision or its reward."""
    for role in OUTCOMES:
        if role in roles and roles[role].name == column.name:
            raise InputError(
                f"context cannot hold {name!r}, which is the {role}; give only what was known before the arm "
                "was chosen"
            )
