"""Parquet files, folders of them, and Arrow or polars tables, all read through DuckDB."""

from __future__ import annotations

import contextlib
import glob
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from regretless.base.errors import InputError
from regretless.readers.parsing import find_column
from regretless.readers.parts import Part, rows_at_once

DUCKDB_VECTOR = 2048
DECIMAL, WIDE_INTEGER = re.compile(r"DECIMAL\(\d+,\d+\)"), re.compile(r"DECIMAL\(\d+,0\)|U?HUGEINT")
NESTED = re.compile(r"^(STRUCT|MAP|UNION|BLOB)|]$")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@contextlib.contextmanager
def database(what: str) -> Iterator[Any]:
    """Connect to DuckDB, and explain its errors as faults of what is being read."""
    import duckdb

    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            yield connection
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"this {what} cannot be read ({cause}); write it again") from None


def arrow_frame(table: Any, columns: Sequence[Any]) -> pd.DataFrame:
    """Copy any table that has the Arrow stream interface. Its rows are numbered from 0."""
    if hasattr(table, "get_columns"):
        # polars writes its Null, Int128 and Float16 columns in ways that DuckDB cannot read.
        return pd.DataFrame({column.name: polars_column(column) for column in table.get_columns()})
    with database("table") as connection:
        connection.from_arrow(table.__arrow_c_stream__()).create("given")
        header = getattr(getattr(table, "schema", None), "names", None)
        return pd.concat(frames(connection, "given", [], header, columns, whole_rows=True), ignore_index=True)


def in_pandas(value: Any) -> Any:
    """Convert a polars or Arrow table, and leave anything else as it is."""
    is_table = hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")
    return arrow_frame(value, ()) if is_table and not isinstance(value, pd.DataFrame) else value


def polars_column(column: Any) -> pd.Series:
    """Convert a column, through Python's own values where NumPy's would lose digits or structure."""
    kind = str(column.dtype).partition("(")[0]
    is_plain = re.fullmatch(r"U?Int\d\d?", kind) and not column.has_nulls()
    if is_plain or kind in ("Float32", "Float64", "Boolean", "String", "Date", "Datetime", "Duration"):
        return pd.Series(cells := column.to_numpy(), dtype=object if cells.dtype == object else None)
    return pd.Series(column.to_list(), dtype="category" if kind == "Enum" else object)


def parquet_header(connection: Any, pattern: str) -> list[str]:
    """Return a file's own names for its columns. DuckDB renames those that differ only in case."""
    query, header, inner = "select name, coalesce(num_children, 0) from parquet_schema(?)", [], 0
    for name, children in connection.execute(query, [pattern]).fetchall()[1:]:
        if not inner:
            header.append(name)
        inner += children - bool(inner)
    return header


def parquet_parts(path: Path, columns: Sequence[Any], whole_rows: bool) -> Iterator[Part]:
    """Read a Parquet file, or all those in a folder. A subfolder such as day=3 gives its rows a column."""
    source = "read_parquet(?, hive_partitioning = false)"
    with database("Parquet file") as connection:
        for file in files_of(path):
            inner, pattern = file.relative_to(path), glob.escape(str(file))
            header = parquet_header(connection, pattern)
            for rows in frames(connection, source, [pattern], header, columns, whole_rows):
                for name, value in partitions_of(inner):
                    if name not in rows:
                        rows[name] = value
                yield Part(rows, file=inner.as_posix() if inner.parts else "")


def files_of(path: Path) -> list[Path]:
    """Return a file, or a folder's parts (part-2 before part-10) without markers such as _SUCCESS."""
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists():
        raise InputError("this is a Delta table, whose folder keeps deleted rows; export it as Parquet")
    files = [
        file
        for file in path.rglob("*")
        if file.is_file() and not any(name.startswith(("_", ".")) for name in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError("this folder has no Parquet files; give the path of a log")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), file.as_posix()))


def partitions_of(inner: Path) -> Iterator[tuple[str, Any]]:
    """Yield the columns that a part's subfolders name, as Hive and Spark write them."""
    for folder in inner.parts[:-1]:
        name, equals, value = map(unquote, folder.partition("="))
        if equals:
            is_number = re.fullmatch(r"0|-?[1-9]\d{0,17}", value)
            yield name, None if value == NULL_PARTITION else int(value) if is_number else value


def frames(
    connection: Any,
    source: str,
    values: list[str],
    header: Sequence[str] | None,
    columns: Sequence[Any],
    whole_rows: bool,
) -> Iterator[pd.DataFrame]:
    """Fetch at least one chunk, with rows numbered from 1. No name from the source enters a query."""
    names, types, *_ = zip(*connection.execute(f"describe from {source}", values).fetchall(), strict=True)
    header, selected, exact = header or names, [], []
    wanted = [find_column(header, name) for name in columns]
    for place, kind in enumerate(types):
        # DuckDB would turn long identifiers into floats, and so merge them.
        if WIDE_INTEGER.fullmatch(kind) or ([place] == wanted[:1] and DECIMAL.fullmatch(kind)):
            exact.append(place)
            selected.append(f"#{place + 1}::varchar")
        else:
            is_needed = whole_rows or place in wanted or not NESTED.search(kind)
            selected.append(f"#{place + 1}" if is_needed else "null")
    result, done = connection.execute(f"select {', '.join(selected)} from {source}", values), 0
    while len(rows := result.fetch_df_chunk(rows_at_once(len(types)) // DUCKDB_VECTOR + 1)):
        for place in exact:
            rows.isetitem(place, pd.Series(list(map(exact_number, rows.iloc[:, place])), dtype=object))
        rows.columns = list(header)
        rows.index += done + 1
        done += len(rows)
        yield rows
    if not done:
        yield pd.DataFrame(columns=list(header))


def exact_number(digits: Any) -> int | Decimal | None:
    """Read the text that DuckDB writes for a number."""
    if not isinstance(digits, str):
        return None
    return Decimal(digits) if "." in digits else int(digits)
