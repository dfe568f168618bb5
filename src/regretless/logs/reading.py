"""From a log's tables to its checked columns."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.contexts import Categories
from regretless.base.errors import InputError, suggestion
from regretless.logs import cells
from regretless.logs.arm_rows import ArmRowReader
from regretless.logs.cells import COVERED, require_all
from regretless.logs.contexts import PACKED, ContextColumns
from regretless.logs.offers import OfferReader
from regretless.logs.source import Source, Table
from regretless.logs.unread import Unread
from regretless.readers import parsing
from regretless.readers.contexts import ContextReader, read_contexts
from regretless.readers.layout import ROW_NUMBERS
from regretless.readers.names import Names, require_one_spelling
from regretless.readers.parts import Part
from regretless.readers.times import Dates

OPTIONAL = ("probability", COVERED)
"""The roles whose usual column may be absent."""
SHARED_NAMES = ("offered", "available", "slot", "slate", "arm_features", "late")
"""An agent's columns whose names may mean something else. Unless named, they are used only if they fit."""


@dataclass(frozen=True)
class Request:
    """What `read_log` was asked for."""

    roles: dict[str, Any]
    """The name or number of each role's column."""
    context: ContextColumns
    ignore: Sequence[Any]
    mark: str | None
    day_first: bool | None
    pending: str | float
    aliases: Any
    exact_names: bool
    declared: Sequence[str]
    """Arms that the user or an agent named, and so meant."""
    order: Sequence[str]
    """Arms that come first, in this order."""
    arm_features: Any = None
    """Those that the user gave, if not as a column."""

    def wanted(self) -> tuple[Any, ...]:
        """Return every column that may be read, the arm's and the reward's first."""
        return (*self.roles.values(), *self.context.names, PACKED, *SHARED_NAMES)


def read_fields(tables: list[Table], request: Request) -> dict[str, Any]:
    """Return the fields of a log."""
    versions, readers = [table.version() for table in tables], list[Reader]()

    def read_into(contexts: ContextReader) -> None:
        readers[:] = [Reader(request, contexts)]
        for table in tables:
            readers[0].add_table(table)

    context = read_contexts(read_into)
    try:
        request.context.require_found()
        fields = readers[0].fields()
    except InputError as error:
        raise InputError(
            f"{tables[0].name}: {error}" if len(tables) == 1 and tables[0].name else error
        ) from None
    for key, (names, codes) in context.categories.items():
        if parsing.find_column(request.ignore, key) is None:
            column = pd.Series(pd.Categorical.from_codes(codes, pd.Index(names)))
            fields["unread"].column(key).waiting.append((0, column))
    source = Source(tables, versions, request.roles["arm"], readers[0].mark)
    return fields | {"context": context if context.keys else None, "source": source}


class Reader:
    """Checks a log's parts one by one, and keeps its columns compactly."""

    def __init__(self, request: Request, contexts: ContextReader) -> None:
        self.request, self.contexts, self.mark = request, contexts, request.mark
        usual = (role for role in SHARED_NAMES if parsing.find_column(request.ignore, role) is None)
        self.unnamed = {role for role in usual if role not in request.roles}
        self.names = request.roles | {role: role for role in SHARED_NAMES if role in self.unnamed}
        self.arms, self.slots, self.offers = Names(request.aliases), Names(), OfferReader()
        self.unread, self.ignored = Unread(request.day_first), set[Any]()
        self.arm_rows = ArmRowReader(request.order)
        self.dates: Dates | None = None
        self.has_context: list[NDArray[np.bool_]] = []
        self.pieces: dict[str, list[NDArray[Any]]] = {}

    def add_table(self, table: Table) -> None:
        """Read a table, and name it in any error."""
        before, file = self.unread.size, ""
        try:
            for part in table.rows.parts(whole_rows=False):
                file = part.file
                if not (self.pieces and part.rows.empty):
                    self.add(part, table.arm)
                file = ""
            if self.unread.size == before and (table.name or table.arm):
                raise InputError("there are no rows; a log has a header, and then a row for each decision")
        except InputError as error:
            raise InputError(": ".join(filter(None, (table.name, file, str(error))))) from None

    def add(self, part: Part, arm: str | None) -> None:
        """Read a part, all of whose rows may be of one arm."""
        header = list(part.rows.columns)
        places = self.places(header, has_arms=arm is None)
        columns = {role: part.rows.iloc[:, place] for role, place in places.items()}
        if arm is not None:
            self.require_one_arm(part)
        found = self.converted(columns, part, arm)
        if self.pieces and (patchy := (found.keys() ^ self.pieces.keys()) - self.unnamed):
            raise InputError(f"only some rows have {self.names[min(patchy)]!r}; give it in every row")
        for role, values in found.items():
            self.pieces.setdefault(role, []).append(values)
        ignored = {name: parsing.find_column(header, name) for name in self.request.ignore}
        self.ignored.update(name for name, place in ignored.items() if place is not None)
        taken = {*places.values(), *ignored.values()}
        taken |= self.add_features(part, columns, found["arm"])
        others = (place for place in range(len(header)) if place not in taken)
        self.unread.add(part, [place for place in others if not ROW_NUMBERS.fullmatch(str(header[place]))])

    def require_one_arm(self, part: Part) -> None:
        """Refuse one arm's table that has a column of several arms."""
        name = self.names["arm"]
        place = parsing.find_column(list(part.rows.columns), name) if isinstance(name, str) else None
        if place is not None and part.rows.iloc[:, place].nunique() > 1:
            raise InputError(
                f"the column {name!r} has several arms; give this table by itself, not in a dict"
            )

    def add_features(self, part: Part, columns: dict[str, pd.Series], arm: NDArray[np.int32]) -> set[int]:
        """Read a part's contexts and its arms' features, and return the contexts' positions."""
        context, start = self.request.context, self.unread.size

        def arms() -> list[str]:
            return list(np.array(list(self.arms.numbers), object)[arm])

        if "arm_features" in columns:
            self.arm_rows.add_features(start, columns["arm_features"], arms())
        try:
            whole = context.whole_column(part, arms)
            if whole is not None and "offered" in columns:  # an agent's, which writes {} for an empty one
                self.has_context.append(part.rows.iloc[:, whole].notna().to_numpy())
            places = context.add(self.contexts, part, whole, columns, self.mark)
            if whole is None or context.form != "rows":
                return places
            if context.is_default or PACKED in context.names:
                self.arm_rows.add_contexts(start, part.rows.iloc[:, whole])
            return places | {whole}
        except InputError as error:
            way_out = ". To read the log without contexts, give context=[]" if context.is_default else ""
            raise InputError(f"{error}{way_out}") from None

    def places(self, header: list[Any], *, has_arms: bool) -> dict[str, int]:
        """Find the column of each role."""
        roles: dict[int, str] = {}
        for role, name in self.names.items():
            if role == "arm" and not has_arms:
                continue
            is_optional = role in self.unnamed or (name == role and role in OPTIONAL)
            place = (
                parsing.find_column(header, name)
                if is_optional
                else parsing.require_column(header, name, role)
            )
            if place is None or (place in roles and role in self.unnamed):
                continue
            if place in roles:
                raise InputError(f"{roles[place]} and {role} are both the column {name!r}; name another")
            roles[place] = role
        places = {role: place for place, role in roles.items()}
        is_agents = {"offered", "slot", "slate"} <= places.keys()
        fits = {"offered": True, "available": "offered" in places, "slot": is_agents, "slate": is_agents}
        fits |= {"arm_features": "offered" in places, "late": {"offered", COVERED} <= places.keys()}
        return {role: place for role, place in places.items() if role not in self.unnamed or fits[role]}

    def converted(self, columns: dict[str, pd.Series], part: Part, arm: str | None) -> dict[str, Any]:
        """Return a part's columns as arrays, by role."""
        numeric = {role: column for role, column in columns.items() if role in cells.RANGES}
        self.mark = self.mark or parsing.decimal_mark(numeric.values())
        found: dict[str, NDArray[Any]] = {}
        if arm is None:
            found["arm"] = self.arms.codes(columns["arm"], part)
            require_all(found["arm"] >= 0, columns["arm"], "arm")
        else:
            found["arm"] = np.full(len(part.rows), self.arms.code(arm), np.int32)
        for role, column in columns.items():
            if role in numeric:
                found[role] = cells.numbers(role, column, self.mark or part.usual_mark, self.request.pending)
            elif role in ("offered", "available"):
                found[role] = self.offers.codes(column)
            elif role in ("user", "slate"):
                found[role] = cells.identities(column, part)
            elif role == "slot":
                found[role] = self.slots.codes(column, part)
            elif role == "time":
                found[role] = self.times(column)
            elif role == "late":
                found[role] = parsing.numbers(column, self.mark or part.usual_mark)
        if "user" in found:
            require_all(found["user"] > 0, columns["user"], "user")
        if "slot" in found:  # a decision that is in no slate needs no slot
            require_all((found["slot"] >= 0) | (found.get("slate", 1) == 0), columns["slot"], "slot")
        return found

    def times(self, column: pd.Series) -> NDArray[Any]:
        """Convert a column of times that are numbers. Dates stay with their own reader until the end."""
        if not self.pieces:
            self.dates = Dates.of(column, self.request.day_first)
        if self.dates is not None:
            require_all(self.dates.add(column), column, "time")
            return np.empty(0)
        require_all(np.isfinite(numbers := parsing.numbers(column, self.mark or ".")), column, "time")
        return numbers

    def fields(self) -> dict[str, Any]:
        """Join the parts."""
        if unknown := [name for name in self.request.ignore if name not in self.ignored]:
            hint = suggestion(unknown[0], self.request.context.seen)
            raise InputError(f"there is no column {checks.shown(unknown[0])} to ignore; {hint}")
        fields: dict[str, Any] = {role: np.concatenate(self.pieces.pop(role)) for role in list(self.pieces)}
        for role in self.unnamed & fields.keys():
            if len(fields[role]) < len(fields["arm"]):
                del fields[role]
        arms = self.arms.sorted(fields["arm"], self.request.order)
        fields |= {"arms": arms.names, "arm": arms.codes, "unread": self.unread}
        if "offered" in fields:
            name = None if "offered" in self.unnamed else self.names["offered"]
            fields |= self.offers.fields(
                fields["offered"], fields.get("available"), arms, self.arms.aliases, name
            )
        else:
            fields.pop("available", None)
        known = np.concatenate([np.ones(0, bool), *self.has_context])
        if (
            self.request.context.form in ("packed", "rows")
            and len(known) == len(arms.codes)
            and not known.all()
        ):
            fields["has_context"] = known
        self.require_one_spelling(arms, fields.get("offered") is not None)
        for role in {"user", "slate"} & fields.keys():
            fields[role] = cells.numbered(fields[role])
        if "slot" in fields:
            fields["slots"], slot = self.slots.sorted(fields["slot"])
            fields["slots"], fields["slot"] = fields["slots"] or ("0",), np.maximum(slot, 0)
            if wrong := [name for name in fields["slots"] if not name.isdecimal()]:
                raise InputError(
                    f"the slot {wrong[0]!r} has no place in their order; number them from the top"
                )
        if "time" not in self.names or self.dates is not None:
            fields["time"] = self.whole_dates()
        return fields | self.arm_rows.fields(
            arms.names, arms.codes, fields["time"], self.request.arm_features
        )

    def require_one_spelling(self, arms: Categories, has_offers: bool) -> None:
        """Ask about arms whose names are alike, unless they were declared or offered side by side."""
        declared: list[Collection[str]] = [self.request.declared, *(self.offers.sets if has_offers else ())]
        if not self.request.exact_names:
            require_one_spelling(arms, "arm", declared)

    def whole_dates(self) -> NDArray[Any] | None:
        """Return the dates that were named or, by default, those of a column called "time"."""
        if self.dates is not None:
            first, *others = self.dates.readings()
            if others:
                raise InputError(
                    f"the dates in {self.names['time']!r} could have their days or their months first; give "
                    "day_first=True or day_first=False"
                )
            return first
        if (place := parsing.find_column(names := list(self.unread.columns), "time")) is None:
            return None
        first, *others = self.unread.columns[names[place]].readings(self.unread.size)
        if others or first.dtype.kind != "M" or np.isnat(first).any():
            return None
        del self.unread.columns[names[place]]
        return first
