"""CSV, TSV and their kin, as pandas reads them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.readers import parsing
from regretless.readers.layout import HEADER_WITHIN, Header, Layout, filled_width, find_header
from regretless.readers.parts import Part, filled_rows, rows_at_once

DELIMITERS = "\t;,| "
"""Those that are less often a part of a cell come first. A space stands for any run of spaces and tabs."""
QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
QUOTE_MINIMAL, QUOTE_NONE = 0, 3


class Split(NamedTuple):
    """The top of a file, as one delimiter splits it."""

    delimiter: str
    header: Header
    widths: list[int]
    """Those of the rows below the header that are not blank."""

    def fit(self) -> tuple[bool, bool, int, bool]:
        """Rank delimiters by the wanted names that they reveal, and by whether they make a table."""
        fitting = [1 < width <= len(self.header.names) for width in self.widths]
        is_table = 2 * sum(fitting) > len(fitting)
        return self.header.matches > 0, is_table and self.delimiter != " ", self.header.matches, is_table


def read_csv(text: TextIO, delimiter: str, width: int, **options: Any) -> Any:
    """Read from the start of a file, keeping every row and every cell's text."""
    text.seek(0)
    return pd.read_csv(
        text,
        sep=r"\s+" if delimiter == " " else delimiter,
        names=range(width),
        index_col=False,
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        **options,
    )


def best_split(text: TextIO, top: str, columns: Sequence[Any], layout: Layout) -> Split:
    """Split the first lines, which are `top`, by the user's delimiter or by the one that fits."""
    splits = []
    for delimiter in layout.delimiter or [each for each in DELIMITERS if each in top or each == "\t"]:
        lines = top.replace("\t", " ") if delimiter == " " else top
        width = max(line.count(delimiter) for line in lines.split("\n")) + 1
        options = {"nrows": HEADER_WITHIN, "dtype": object}
        try:
            cells = read_csv(text, delimiter, width, **options)
        except pd.errors.ParserError:  # a quote that is never closed, which reading the body reports
            cells = read_csv(text, delimiter, width, quoting=QUOTE_NONE, **options)
        header = find_header(rows := cells.to_numpy().tolist(), columns, layout)
        splits.append(Split(delimiter, header, list(filter(None, map(filled_width, rows[header.row :])))))
    return max(splits, key=Split.fit)


def delimited_parts(
    text: TextIO, top: str, columns: Sequence[Any], layout: Layout, whole_rows: bool
) -> Iterator[Part]:
    """Read a file whose first lines are `top`. The wanted columns, or all of them, are kept as text."""
    if not top.strip():
        yield Part(pd.DataFrame(), True)
        return
    delimiter, header, widths = best_split(text, top, columns, layout)
    header.require_no_data()
    width = len(header.names)
    if not layout.header and 2 * widths.count(width) < len(widths):
        # A few wider rows are faulty, unless the first row has blank cells for them.
        first_line = top.lstrip("\n").partition("\n")[0]
        width = min(width, max(widths[0], 0 if delimiter == " " else first_line.count(delimiter) + 1))
    names, wanted = (
        header.names[:width],
        [parsing.find_column(header.names[:width], name) for name in columns],
    )
    as_text = [place for place in range(width) if whole_rows or place in wanted]
    literal = delimiter == "\t" and has_a_row_on_each_line(text, header.row, width)
    chunks = read_csv(
        text,
        delimiter,
        max([width, *widths]) + 1,  # a spare column lets every row end with a delimiter
        skiprows=header.row,
        dtype=dict.fromkeys(as_text, object),
        quoting=QUOTE_NONE if literal else QUOTE_MINIMAL,
        na_values=[""],
        chunksize=rows_at_once(width),
    )
    for chunk in chunks:
        chunk.index += header.row + 1
        if literal:
            for place in as_text:
                chunk[place] = unquoted(chunk[place])
        elif len(wanted) > 1 and wanted[1] is not None:
            require_no_rows_in_cells(chunk.iloc[:, :width], delimiter, wanted[1])
        if len(surplus := parsing.without_blank_rows(chunk.iloc[:, width:].dropna(how="all"))):
            raise InputError(
                f"row {surplus.index[0]} has more cells than the table has columns; "
                f"put quotes around any value that contains {delimiter!r}, or give another one, such as "
                "delimiter=' ' for any run of spaces and tabs"
            )
        is_last = len(chunk) < rows_at_once(width)
        rows = filled_rows(chunk.iloc[:, :width].set_axis(names, axis=1), ends_a_file=is_last)
        if (
            delimiter == " "
            and width > 1
            and (short := checks.first(rows.iloc[:, -1].isna().to_numpy())) is not None
        ):
            raise InputError(
                f"row {rows.index[short]} has fewer than {width} cells, and spaces cannot show which is "
                "missing; write NA in its place"
            )
        # Spreadsheets write semicolons where 1.234 is over a thousand.
        yield Part(rows, True, None if delimiter == ";" else parsing.UNGROUPED)


def has_a_row_on_each_line(text: TextIO, header_row: int, width: int) -> bool:
    """Tell whether every line has the header's tabs. Then no quote hides a tab or the end of a line."""
    text.seek(0)
    lines = itertools.islice(text, max(header_row - 1, 0), None)
    return all(line.count("\t") == width - 1 or line.isspace() for line in lines)


def unquoted(column: pd.Series) -> pd.Series:
    """Remove the quotes that surround a whole cell, and keep any others."""
    positions, values = parsing.distinct(column)
    cells = [each[1].replace('""', '"') if (each := QUOTED.fullmatch(cell)) else cell for cell in values[:-1]]
    return pd.Series(np.array([*cells, None], object)[positions], column.index, object)


def require_no_rows_in_cells(rows: pd.DataFrame, delimiter: str, reward: int) -> None:
    """Refuse a cell that runs from one stray quote to another. `reward` is that column's position."""
    width = rows.shape[1]
    for place in range(width):
        column = rows.iloc[:, place]
        if column.dtype.kind != "O" or not has_line_break(column):
            continue
        for row, cell in enumerate(np.asarray(column, object)):
            if type(cell) is str and "\n" in cell:
                lines = (delimiter * place + cell + delimiter * (width - 1 - place)).split("\n")
                if any(is_row(line.split(delimiter), width, reward) for line in lines):
                    raise InputError(
                        f"row {rows.index[row]} opens a quote that takes in the rows below it; "
                        'remove the stray quote, or write it twice in a quoted cell, as in "tv 55"""'
                    )


def has_line_break(column: pd.Series) -> bool:
    """Tell, without a loop in Python, whether a column of text has a line break."""
    try:
        return "\n" in "".join(np.asarray(column, object).tolist())
    except TypeError:  # a cell is missing
        return "\n" in "".join(map(str, column.dropna().tolist()))


def is_row(cells: list[str], width: int, reward: int) -> bool:
    """Tell whether a line of a quoted cell could be a whole row of the log."""
    return len(cells) == width and not isnan(parsing.number(cells[reward], "."))
