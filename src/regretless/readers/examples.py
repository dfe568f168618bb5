"""Labelled examples from a file or a table: a label and a context for each row."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regretless.base import checks
from regretless.base.contexts import Categories, Contexts
from regretless.base.errors import InputError
from regretless.readers import parsing
from regretless.readers.columnar import arrow_frame
from regretless.readers.contexts import ContextReader, column_list, read_contexts
from regretless.readers.layout import ROW_NUMBERS, Layout
from regretless.readers.names import Names, require_one_spelling
from regretless.readers.parsing import require_column
from regretless.readers.parts import Part
from regretless.readers.sources import File


class Examples(NamedTuple):
    """Each row's context and label."""

    contexts: Contexts
    labels: Categories


class Options(NamedTuple):
    """How to read a table. See `ClassificationBandit`."""

    columns: Any = None
    categories: Any = None
    header: bool = True
    delimiter: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    aliases: Any = None
    exact_names: bool = False


def read_examples(source: Any, labels: Any, options: Options) -> Examples:
    """Read a path, a DataFrame, an Arrow table or nested lists. `labels` may be a column's name or number."""
    layout = Layout(options.header, options.delimiter, options.sheet, options.decimal, options.encoding)
    if not isinstance(source, str | PathLike):
        frame = as_frame(source)
        parts = [Part(frame, in_memory=True)]
        return from_parts(lambda: parts, labels_beside(frame, labels), options)
    if not (isinstance(labels, str) or parsing.is_position(labels)):
        raise InputError(
            f"features is a file, so labels must be the name of a column or its number, got "
            f"{checks.shown(labels)}"
        )
    try:
        file = File(Path(source).expanduser().absolute(), (labels,), layout)
        return from_parts(lambda: file.parts(whole_rows=True), labels, options)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def as_frame(table: Any) -> pd.DataFrame:
    """Take a table of any kind."""
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "__arrow_c_stream__") and not isinstance(table, pd.Series):
        return arrow_frame(table, ())
    if (cells := np.asarray(table, object)).ndim != 2:
        raise InputError(
            f"features must be a path, a DataFrame or rows of one length, got {checks.shown(table)}"
        )
    return pd.DataFrame(cells).add_prefix("x")


def labels_beside(frame: pd.DataFrame, labels: Any) -> Any:
    """Return the name of a frame's column of labels or, if they are not in it, the labels."""
    if isinstance(labels, str) or checks.is_number(labels):
        return labels
    checks.require_one_order(features=frame, labels=labels)
    if isinstance(labels, pd.Series) and labels.name in frame.columns and labels.equals(frame[labels.name]):
        return labels.name
    return label_column(labels, frame.index)


def label_column(labels: Any, index: pd.Index) -> pd.Series:
    """Check that there is one label for each row."""
    cells = np.asarray(labels, None if hasattr(labels, "dtype") else object)
    if cells.shape not in ((len(index),), (len(index), 1)):
        raise InputError(
            f"features has {len(index):,} rows, but labels has shape {cells.shape}; give one label a row, or "
            "the name of a table's column"
        )
    return pd.Series(cells.ravel(), index)


def label_categories(pieces: Iterable[tuple[pd.Series, Part]], options: Options) -> Categories:
    """Number the labels in their natural order."""
    names, codes = Names(options.aliases), []
    for column, part in pieces:
        codes.append(names.codes(column, part))
        if (row := checks.first(codes[-1] < 0)) is not None:
            raise InputError(f"row {column.index[row]} has no label; give it one, or remove the row")
        if part.spreadsheet and options.header and str(column.name) in names.numbers:
            raise InputError(
                f"{column.name!r} is both the heading of the labels and one of them; if no row names the "
                "columns, give header=False and the number of the labels' column, such as -1 for the last"
            )
    labels = names.sorted(np.concatenate(codes))
    if not checks.flag("exact_names", options.exact_names):
        require_one_spelling(labels, "label")
    return labels


def from_parts(parts: Callable[[], Iterable[Part]], labels: Any, options: Options) -> Examples:
    """Read the parts of a table, whose labels are in one of its columns or in a Series."""
    wanted, categories = (column_list(name, getattr(options, name)) for name in ("columns", "categories"))
    pieces: list[tuple[pd.Series, Part]] = []

    def read_into(reader: ContextReader) -> None:
        pieces.clear()
        for part in parts():
            header = list(part.rows.columns)
            label = None if isinstance(labels, pd.Series) else require_column(header, labels, "labels")
            column = labels if label is None else part.rows.iloc[:, label].copy()
            pieces.append((column, part._replace(rows=pd.DataFrame())))
            names = [each for each in header if not ROW_NUMBERS.fullmatch(str(each))]
            names = names if options.columns is None else list(wanted)
            places = [require_column(header, name, "features") for name in names]
            reader.as_categories.update(
                str(header[require_column(header, name, "categories")]) for name in categories
            )
            columns = {str(header[place]): part.rows.iloc[:, place] for place in places if place != label}
            reader.add(part, columns, {}, options.decimal)

    contexts = read_contexts(read_into)
    if not len(contexts):
        raise InputError("there are no rows; a table has a header, and then a row for each example")
    return Examples(contexts, label_categories(pieces, options))
