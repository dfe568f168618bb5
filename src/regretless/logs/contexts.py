"""Finds the columns of a log that hold its contexts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import pandas as pd

from regretless.base import checks
from regretless.base.errors import InputError, suggestion
from regretless.logs.arm_rows import has_a_row_for_each_arm
from regretless.readers import parsing
from regretless.readers.contexts import (
    Columns,
    ContextReader,
    as_record,
    column_list,
    decoded,
    first_filled,
    unpacked,
)
from regretless.readers.parts import Part

PACKED = "context"
"""The column in which an agent keeps each decision's whole context."""
Form: TypeAlias = Literal["packed", "rows", "other"]
OUTCOMES = ("arm", "reward", "probability")


class ContextColumns:
    """The contexts that `read_log` was asked for. With no names, they are those in an agent's column."""

    def __init__(self, names: Any, categories: Any) -> None:
        self.names, self.categories = column_list("context", names), column_list("categories", categories)
        self.is_default = names is None
        self.found: set[Any] = set()
        self.seen: dict[Any, None] = {}
        """Every column and key, for a message."""
        self.form: Form | None = None
        """What the column called "context" holds, once a cell has shown it."""

    def whole_column(self, part: Part, arms: Callable[[], Sequence[str]]) -> int | None:
        """Find the column called "context", and note what it holds, given the arms that its rows chose."""
        place = (
            parsing.find_column(list(part.rows.columns), PACKED) if self.is_default or self.names else None
        )
        if place is None or self.form is not None:
            return place
        if (row := checks.first((column := part.rows.iloc[:, place]).notna().to_numpy())) is not None:
            first = decoded(column.iloc[row])
            values = (as_record(first) or {}).values()
            if has_a_row_for_each_arm(first, arms()[row]):
                self.form = "rows"
            elif as_record(first) is None or (
                self.is_default and any(isinstance(each, dict) for each in values)
            ):
                self.form = "other"  # it only shares the name
            else:
                self.form = "packed"
        return place

    def add(
        self,
        reader: ContextReader,
        part: Part,
        whole: int | None,
        roles: Mapping[str, pd.Series],
        mark: str | None,
    ) -> set[int]:
        """Give a part's contexts to a reader, and return the positions of their columns.

        `whole` is the position of the column called "context", and `roles` has the log's own columns.
        """
        rows, header = part.rows, list(part.rows.columns)
        packed = unpacked(rows.iloc[:, whole]) if whole is not None and self.form == "packed" else None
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
            elif self.form in (None, "other") or name != PACKED:
                key, column = name if isinstance(name, str) else str(header[place]), rows.iloc[:, place]
                require_known_in_time(key, column, roles)
                places.add(place)
                if isinstance(first_filled(column), dict):
                    inner |= {str(key): cells for key, cells in unpacked(column).items()}
                else:
                    plain[key] = column
            self.found.add(name)
        reader.as_categories.update(self.categories_among([*inner, *plain], header))
        reader.add(part, plain, inner, mark)
        return places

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
