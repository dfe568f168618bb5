"""The features that each arm had in each row of a log: from a catalogue, or from the row's own context."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.catalogue import checked_arms
from regretless.base.contexts import Contexts
from regretless.base.errors import InputError
from regretless.base.features import Context, checked_context, is_list, position_key
from regretless.readers import parsing
from regretless.readers.contexts import decoded, first_filled

NONE = -1


class ArmRows(NamedTuple):
    """Features that many rows share are stored once."""

    table: Contexts
    sets: NDArray[np.int32]
    """A row for each state of the catalogue, with each arm's position in `table`, or NONE."""
    of_row: NDArray[np.int32]
    """Each row's state, as a position in `sets`."""

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Context]], arms: Sequence[str]) -> ArmRows:
        """Lay out rows that each have their own features for some arms."""
        has = np.array([[arm in row for arm in arms] for row in rows], bool).reshape(len(rows), len(arms))
        sets = np.where(has, has.cumsum().reshape(has.shape) - 1, NONE).astype(np.int32)
        table = Contexts.of(row[arm] for row in rows for arm in arms if arm in row)
        return cls(table, sets, np.arange(len(rows), dtype=np.int32))

    def take(self, rows: Any) -> ArmRows:
        """Return those of some rows."""
        return self._replace(of_row=self.of_row[rows])

    def contexts(self, arms: Sequence[Any]) -> Iterator[dict[Any, Any] | None]:
        """Yield each row's features by arm, or None if it has none. Lists of numbers are lists again."""
        rows: list[Any] = list(self.table)
        if self.table.keys == tuple(map(position_key, range(len(self.table.keys)))):
            rows = [list(row.values()) for row in rows]
        for positions in self.sets[self.of_row].tolist():
            found = {arm: rows[place] for arm, place in zip(arms, positions, strict=True) if place != NONE}
            yield found if any(found.values()) else None


def has_a_row_for_each_arm(cell: Any, arm: str) -> bool:
    """Tell such a context from others, given the arm that was chosen."""
    rows = list(cell.values()) if isinstance(cell, Mapping) else list(cell) if is_list(cell) else []
    given = [row for row in rows if row is not None]
    if not given or not all(isinstance(row, Mapping) or is_list(row) for row in given):
        return False
    return not isinstance(cell, Mapping) or arm in map(parsing.spelled, cell)


def checked_rows(cell: Any, order: Sequence[str]) -> dict[str, Context]:
    """Check a context with a row for each arm: by name, or else in the order of an agent's arms."""
    if not (isinstance(cell, Mapping) or is_list(cell)):
        raise InputError(f"expected a row for each arm, like the first, got {checks.shown(cell)}")
    named = cell.items() if isinstance(cell, Mapping) else zip(order, cell, strict=False)
    return {
        parsing.spelled(arm): checked_context(row, f"context[{arm!r}]")
        for arm, row in named
        if row is not None
    }


def checked_catalogue(arms: Any) -> dict[str, Context]:
    """Check {arm: features}, or a DataFrame that is indexed by arm."""
    names, features = checked_arms(arms)
    if features is None:
        raise InputError(
            f"arm_features must be {{arm: dict}}, or a DataFrame indexed by arm, got {checks.shown(arms)}"
        )
    return dict(zip(map(parsing.spelled, names), features, strict=True))


class ArmRowReader:
    """Gathers contexts that have a row for each arm, or else the changes to a catalogue.

    order: an agent's arms, by which its rows go.
    """

    def __init__(self, order: Sequence[str]) -> None:
        self.order = order
        self.rows: dict[int, dict[str, Context]] = {}
        self.cells: dict[int, list[tuple[str, Context]]] = {}
        """By row, the arms whose features it gives."""
        self.last_seen: dict[str, tuple[Any, list[tuple[str, Context]]]] = {}

    def add_contexts(self, start: int, column: pd.Series) -> None:
        """Take in a part of a column of contexts."""
        if not self.order and is_list(first_filled(column)):
            warnings.warn(
                "the contexts were not read, since they have a row for each arm but do not say whose; "
                "use agent.log(), or name the rows by arm in a dict, or give context=[]",
                stacklevel=2,
            )
            return
        for row, cell in filled_cells(column):
            try:
                self.rows[start + row] = checked_rows(decoded(cell), self.order)
            except InputError as error:
                raise InputError(f"row {column.index[row]}, column {column.name!r}: {error}") from None

    def add_features(self, start: int, column: pd.Series, arms: Sequence[str]) -> None:
        """Take in a part of a column that has the chosen arm's features, or {arm: features}."""
        for row, cell in filled_cells(column):
            last, found = self.last_seen.get(arms[row], (None, []))
            if not (cell is last or (type(cell) is type(last) is str and cell == last)):
                found = features_in(
                    decoded(cell), arms[row], f"row {column.index[row]}, column {column.name!r}"
                )
                self.last_seen[arms[row]] = cell, found
            self.cells[start + row] = found

    def fields(
        self, arms: Sequence[str], arm: NDArray[np.int32], time: NDArray[Any] | None, latest: Any
    ) -> dict[str, Any]:
        """Return a log's fields, given any features that the user says that the arms have."""
        if self.rows:
            return self.own_rows(arms, arm)
        if latest is None and not self.cells:
            return {}
        now = {} if latest is None else checked_catalogue(latest)
        order = np.arange(len(arm)) if time is None else time.argsort(kind="stable")
        versions: dict[str, list[tuple[int, Context]]] = {}
        for moment, row in enumerate(order.tolist() if self.cells else ()):
            for name, features in self.cells.get(row, ()):
                if name not in versions or versions[name][-1][1] != features:
                    versions.setdefault(name, []).append((moment, features))
        if not (now or versions):
            return {}
        now = {name: each[-1][1] for name, each in versions.items()} | now
        if not versions and (absent := [name for name in arms if name not in now]):
            raise InputError(
                f"arm_features has nothing for the arm {absent[0]!r}; give it a dict, if only {{}}"
            )
        histories = [versions.get(name, [(0, now.get(name, {}))]) for name in arms]
        # Before an arm's first known features, it is given those.
        starts = np.unique([0, *(row for each in histories for row, _ in each[1:])])
        checks.require_memory(len(starts) * len(arms), "the changes to the arms' features", "use fewer rows")
        sets, first = np.empty((len(starts), len(arms)), np.int32), 0
        for place, history in enumerate(histories):
            sets[:, place] = first + np.searchsorted([row for row, _ in history[1:]], starts, "right")
            first += len(history)
        of_row = (np.searchsorted(starts, order.argsort(), "right") - 1).astype(np.int32)
        table = Contexts.of(features for history in histories for _, features in history)
        return {"arm_rows": ArmRows(table, sets, of_row), "arm_features": now}

    def own_rows(self, arms: Sequence[str], arm: NDArray[np.int32]) -> dict[str, Any]:
        """Lay out contexts that have a row for each arm. A blank one has an empty row for each."""
        blank: dict[str, Context] = {name: {} for name in arms}
        found = ArmRows.of([self.rows.get(row, blank) for row in range(len(arm))], arms)
        if (row := checks.first(found.sets[found.of_row, arm] == NONE)) is not None:
            raise InputError(
                f"decision {row + 1:,} chose {arms[arm[row]]!r}, and its context has no row of that name; "
                "name the rows by arm in a dict, or give context=[] to read the log without them"
            )
        return {"arm_rows": found}


def features_in(cell: Any, chosen: str, name: str) -> list[tuple[str, Context]]:
    """Check the chosen arm's features, or {arm: features}. Parquet gives None for each arm that it lacks."""
    if not (isinstance(cell, Mapping) and any(isinstance(each, Mapping) for each in cell.values())):
        return [(chosen, checked_context(cell or {}, name))]
    return [
        (parsing.spelled(arm), checked_context(each, name)) for arm, each in cell.items() if each is not None
    ]


def filled_cells(column: pd.Series) -> Iterator[tuple[int, Any]]:
    """Yield the position and the value of each cell that is not blank."""
    cells = column.tolist()
    filled = np.flatnonzero(column.notna()).tolist()
    return ((row, cells[row]) for row in filled if not parsing.is_blank(cells[row]))
