"""Where a log's rows are: in a table or a file, or in one for each arm. Files are read again, not kept."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.readers import parsing
from regretless.readers.column_types import column_numbers
from regretless.readers.columnar import arrow_frame, files_of
from regretless.readers.layout import Layout
from regretless.readers.names import cell_name
from regretless.readers.parts import Frame, Part
from regretless.readers.sources import File
from regretless.store.locations import may_hold_password


class Table(NamedTuple):
    """A table of a log's rows."""

    rows: File | Frame
    name: str = ""
    """What a message calls it."""
    arm: str | None = None
    """That of all its rows, if each arm has a table."""

    def version(self) -> list[tuple[int, int]]:
        """Return what changes when a file, or a folder of them, does."""
        files = files_of(self.rows.path) if isinstance(self.rows, File) and self.rows.path.exists() else []
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]


def tables_of(source: Any, columns: Sequence[Any], layout: Layout, sheet: Any) -> list[Table]:
    """Find what `read_log` was given. The wanted `columns` start with the arm's and the reward's."""
    if not isinstance(source, Mapping) and not isinstance(sheet, Mapping):
        return [table_of(source, columns, replace(layout, sheet=sheet))]
    sources = source if isinstance(source, Mapping) else dict.fromkeys(sheet, source)
    if len(sources) < 2 or columns[1] in sources:
        raise InputError(
            f"a dict must have a file, a sheet or a table for each of two or more arms, got "
            f"{checks.shown(list(sources))}; for a dict of columns, give pandas.DataFrame(it)"
        )
    tables = []
    for arm, each in sources.items():
        if not isinstance(each, str | PathLike | Mapping | pd.DataFrame) and np.ndim(each) == 1:
            each = pd.DataFrame({columns[1]: pd.Series(each)})
        own = sheet.get(arm) if isinstance(sheet, Mapping) else sheet
        table = table_of(each, columns, replace(layout, sheet=own))
        name = f"{table.name}, sheet {own!r}" if own else table.name or f"the table of {arm!r}"
        tables.append(Table(table.rows, name, parsing.spelled(arm)))
    checks.distinct_names("the dict of arms", [table.arm for table in tables])
    return tables


def table_of(source: Any, columns: Sequence[Any], layout: Layout) -> Table:
    """Take a path, a DataFrame, an array or an Arrow table."""
    if isinstance(source, pd.DataFrame):
        return Table(Frame(with_index_as_columns(source, columns)))
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return Table(Frame(pd.DataFrame(source).add_prefix("x")))
    if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pd.Series):
        return Table(Frame(arrow_frame(source, columns)))
    if not isinstance(source, str | PathLike):
        raise InputError(
            "a log must be a path, a DataFrame, an Arrow table, or a dict of one for each arm, "
            f"got {checks.shown(source)}"
        )
    if may_hold_password(source):
        raise InputError(
            "a log cannot be read from a URL; for an agent in PostgreSQL, use "
            "DurableAgent(url, name=...).log() or `regretless agent export`"
        )
    return Table(File(Path(source).expanduser().absolute(), tuple(columns), layout), str(source))


def with_index_as_columns(frame: pd.DataFrame, wanted: Sequence[Any]) -> pd.DataFrame:
    """Add a column for each level of the index that has a name or holds dates, unless -1 would then move."""
    frame, index = frame.copy(deep=False), frame.index
    if not any(parsing.is_position(name) and name < 0 for name in wanted):
        for level in map(index.get_level_values, range(index.nlevels)):
            name = "date" if level.name is None and level.dtype.kind == "M" else level.name
            if name is not None and parsing.plain(name) not in map(parsing.plain, frame.columns):
                frame[name] = level
    return frame


@dataclass(frozen=True, eq=False)
class Source:
    """The tables that a log was read from, for a policy that is a function of the whole row."""

    tables: list[Table]
    versions: list[list[tuple[int, int]]]
    arm_column: Any
    mark: str | None
    kept: NDArray[np.bool_] | None = None
    """Which rows are the log's, if not all are."""

    def labels(self) -> pd.Index | None:
        """Return the index of the log's DataFrame, if it has one."""
        rows = self.tables[0].rows
        return rows.frame.index if len(self.tables) == 1 and isinstance(rows, Frame) else None

    def typed_rows(self) -> Iterator[pd.DataFrame]:
        """Yield the rows in parts. A spreadsheet's column is of numbers if it would be so in a context."""
        for table, version in zip(self.tables, self.versions, strict=True):
            if table.version() != version:
                raise InputError(f"{table.name} has changed since it was read; call read_log again")
        text, done = self.text_columns(), 0
        for table in self.tables:
            for part in table.rows.parts(whole_rows=True):
                rows = self.typed(part, text) if part.spreadsheet else part.rows
                rows = rows if table.arm is None else rows.assign(arm=table.arm)
                yield rows if self.kept is None else rows[self.kept[done : done + len(rows)]]
                done += len(rows)

    def text_columns(self) -> set[str]:
        """Look through every spreadsheet first, so that no column changes its type partway."""
        found: set[str] = set()
        for table in self.tables:
            for part in table.rows.parts(whole_rows=True):
                if not part.spreadsheet:
                    break
                header = list(part.rows.columns)
                arm = None if table.arm else parsing.find_column(header, self.arm_column)
                for place, name in enumerate(header):
                    cells = [] if name in found else parsing.distinct(part.rows.iloc[:, place])[1]
                    if place == arm or column_numbers(cells, self.mark, part.usual_mark) is None:
                        found.add(name)
        return found

    def typed(self, part: Part, text: set[str]) -> pd.DataFrame:
        """Convert a part of a spreadsheet. Whole numbers become integers, and a workbook's dates stay."""
        for place, name in enumerate(part.rows.columns):
            positions, cells = parsing.distinct(part.rows.iloc[:, place])
            values = None if name in text else column_numbers(cells, self.mark, part.usual_mark)
            if values is not None:
                cells = [int(value) if value.is_integer() else value for value in values.tolist()]
            else:
                cells = [
                    cell_name(cell, part) if isinstance(cell, str | int | float) else cell for cell in cells
                ]
                cells[-1] = ""
            part.rows.isetitem(place, np.array(cells, object)[positions])
        return part.rows
