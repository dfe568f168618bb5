"""From columns as people write them to contexts: numbers, categories, tags and embeddings."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from math import isnan, nan
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import LARGEST, Floats
from regretless.base.contexts import Categories, Contexts, coded
from regretless.base.errors import InputError
from regretless.base.features import MOST_FEATURES, checked_list, checked_value, is_list, position_key
from regretless.readers import parsing
from regretless.readers.column_types import column_numbers, is_missing
from regretless.readers.parts import Part

Columns: TypeAlias = "dict[str, pd.Series]"

AMOUNT, DIGITS = re.compile(r"[-+(]*[$€£¥]?[-\d.,'\s]+[$€£¥)]?"), re.compile(r"[-\d\s]+")
"""A number, perhaps as an accountant writes it; and one that may well be a code."""
LIKE_A_LIST = re.compile(r"""[\[{] *(['"]|np\.|[-+.\de]+ +[-.\d]*\d)""")
"""How Python and NumPy begin to print one."""
FEW_NUMBERS = 10
"""Categories may include this many numbers, as sizes of 1, 2, 3 and "4+" do."""


class ContextReader:
    """Gathers the columns of contexts from a source's parts.

    as_categories: the keys whose numbers are only labels.
    """

    def __init__(self, as_categories: Iterable[str] = ()) -> None:
        self.as_categories = set(as_categories)
        self.rows = 0
        self.numbers: dict[str, dict[int, Floats]] = {}
        """Each key's pieces, by their first row."""
        self.codes: dict[str, dict[int, NDArray[np.int32]]] = {}
        self.names: dict[str, dict[str, int]] = {}
        """A number for each category, in the order met."""
        self.untyped: set[str] = set()
        self.tags: dict[str, dict[int, list[Any]]] = {}
        """Each key's lists, by their row."""
        self.embeddings: dict[str, dict[int, Floats]] = {}

    def add(self, part: Part, columns: Columns, unpacked: Columns, mark: str | None) -> None:
        """Take in some columns of a part, and some that were unpacked from its cells and so have types.

        `mark` is the decimal mark, if it is known.
        """
        for key, column in (columns | unpacked).items():
            untyped, tidy = (
                part.spreadsheet and key not in unpacked,
                not part.in_memory and key not in unpacked,
            )
            if has_lists(column) and not (untyped and key in self.as_categories):
                self.add_lists(key, column.map(decoded) if untyped else column)
            elif key in self.as_categories or isinstance(column.dtype, pd.CategoricalDtype):
                self.add_categories(key, *parsing.distinct(column), tidy=tidy)
            elif column.dtype.kind in "mM":
                raise InputError(
                    f"the column {key!r} holds times; make a number or a category, such as the hour"
                )
            elif column.dtype.kind in "biuf":
                self.add_numbers(key, column, parsing.numbers(column, None))
            elif untyped:
                self.add_untyped(key, column, mark, part.usual_mark)
            else:
                self.add_typed(key, column, tidy=tidy)
            if key not in self.as_categories and key not in unpacked and column.dtype.name != "category":
                require_no_amounts(key, self.names.get(key, ()))
            count = len(self.names.get(key, ()))
            if key not in unpacked and count > max(MOST_FEATURES, (self.rows + len(part.rows)) / 2):
                raise InputError(
                    f"{key!r} has {count:,} categories, as an identifier would; "
                    "leave it out, or group its values"
                )
        self.rows += len(part.rows)

    def add_lists(self, key: str, column: pd.Series) -> None:
        """Keep a piece of a column of tags or embeddings, in which some cells may be single values."""
        listed = np.array(list(map(is_list, column)))
        for row in np.flatnonzero(listed).tolist():
            values = checked_list(f"row {column.index[row]}, column {key!r}", column.iloc[row])
            if values and isinstance(values[0], str):
                self.tags.setdefault(key, {})[self.rows + row] = values
            elif values:
                self.embeddings.setdefault(key, {})[self.rows + row] = np.array(values)
        if (singles := column.mask(listed, None)).notna().any():
            self.add_typed(key, singles, tidy=False)

    def add_numbers(self, key: str, column: pd.Series, values: Floats) -> None:
        """Keep a piece of a column of numbers."""
        if (row := checks.first(abs(values) > LARGEST)) is not None:
            raise InputError(
                f"row {column.index[row]}, column {key!r}: expected a finite number, got "
                f"{checks.shown(column.iloc[row])}; correct it, or leave the cell blank"
            )
        self.numbers.setdefault(key, {})[self.rows] = values

    def add_categories(self, key: str, positions: NDArray[Any], cells: list[Any], *, tidy: bool) -> None:
        """Keep a piece of a column of categories, given its distinct cells."""
        known = self.names.setdefault(key, {})
        names = (None if parsing.is_blank(cell) else parsing.arm_name(cell) for cell in cells)
        codes = [
            -1 if name is None else known.setdefault(parsing.tidy_name(name) if tidy else name, len(known))
            for name in names
        ]
        self.codes.setdefault(key, {})[self.rows] = np.array(codes, np.int32)[positions]

    def add_typed(self, key: str, column: pd.Series, *, tidy: bool) -> None:
        """Take each cell for what its type says, as an agent does."""
        if pd.api.types.infer_dtype(column) in ("floating", "integer", "mixed-integer-float", "boolean"):
            with contextlib.suppress(OverflowError):
                return self.add_numbers(key, column, column.to_numpy(float, na_value=nan))
        try:
            positions, distinct = pd.factorize(column)
        except TypeError:  # a dict, which the check below refuses
            positions, distinct = np.arange(len(column)), pd.Index(column, tupleize_cols=False)
        cells = [*distinct.tolist(), None]
        for place, cell in enumerate(cells):
            if not (cell is None or type(cell) is str or pd.isna(cell) is True):
                try:
                    cells[place] = checked_value(f"column {key!r}", cell)
                except InputError as error:
                    raise InputError(f"row {column.index[(positions == place).argmax()]}, {error}") from None
        numbers = np.array([cell if isinstance(cell, float) else nan for cell in cells])
        if has_text := any(isinstance(cell, str) for cell in cells):
            self.add_categories(key, positions, [c if isinstance(c, str) else None for c in cells], tidy=tidy)
        if not has_text or not np.isnan(numbers).all():
            self.add_numbers(key, column, numbers[positions])
        return None

    def add_untyped(self, key: str, column: pd.Series, mark: str | None, usual_mark: str | None) -> None:
        """Take a spreadsheet's column for numbers if every filled cell is one."""
        self.untyped.add(key)
        positions, cells = parsing.distinct(column)
        if (values := column_numbers(cells, mark, usual_mark)) is not None:
            return self.add_numbers(key, column, values[positions])
        if broken := next(
            (cell for cell in cells if isinstance(cell, str) and LIKE_A_LIST.match(cell)), None
        ):
            raise InputError(
                f"the column {key!r} holds {checks.shown(broken)}, which cannot be read as a list or a dict; "
                f"write it as JSON, or give categories=[{key!r}]"
            )
        require_no_slip(key, column, mark or parsing.decimal_mark([column]) or usual_mark)
        return self.add_categories(key, positions, cells, tidy=True)

    def misread(self) -> set[str]:
        """Return the spreadsheet's columns that were taken for numbers in some parts, but are not."""
        return self.untyped & self.numbers.keys() & self.codes.keys()

    def contexts(self) -> Contexts:
        """Join the pieces. A key is missing in the parts that lack it."""
        numbers = {key: self.joined(pieces, np.float64(nan)) for key, pieces in self.numbers.items()}
        categories = {}
        for key, pieces in self.codes.items():
            names = sorted(self.names[key], key=parsing.natural_order)
            rank = np.argsort([self.names[key][name] for name in names])
            codes = np.append(rank, -1).astype(np.int32)[self.joined(pieces, np.int32(-1))]
            categories[key] = Categories(tuple(names), codes)
            if key in numbers and np.isnan(numbers[key]).all():
                del numbers[key]
        tags = {key: coded(cells, self.rows, -1) for key, cells in self.tags.items()}
        embeddings = {}
        for key, lists in self.embeddings.items():
            embeddings[key] = np.full((self.rows, max(map(len, lists.values()))), nan)
            for row, values in lists.items():
                embeddings[key][row, : len(values)] = values
        for key in (tags.keys() | embeddings.keys()) & numbers.keys():
            if np.isnan(numbers[key]).all():
                del numbers[key]
        return Contexts(self.rows, numbers, categories, tags, embeddings)

    def joined(self, pieces: dict[int, NDArray[Any]], missing: Any) -> NDArray[Any]:
        """Lay a key's pieces end to end."""
        column = np.full(self.rows, missing)
        for start, piece in pieces.items():
            column[start : start + len(piece)] = piece
        return column


def require_no_amounts(key: str, names: Collection[str]) -> None:
    """Refuse categories that are all like "12.5" or "$40", since their sizes would be lost."""
    if (
        len(names) > FEW_NUMBERS
        and all(map(AMOUNT.fullmatch, names))
        and not all(map(DIGITS.fullmatch, names))
    ):
        raise InputError(
            f"the column {key!r} holds text such as {next(iter(names))!r}; make it plain numbers, or give "
            f"categories=[{key!r}]"
        )


def require_no_slip(key: str, column: pd.Series, mark: str | None) -> None:
    """Refuse a column that is text only for a slip among many numbers, or for an unclear decimal mark."""
    positions, cells = parsing.distinct(column)
    is_number = [not isnan(parsing.number(cell, mark)) for cell in cells]
    has_many = sum(is_number) > FEW_NUMBERS
    for place, cell in enumerate(cells):
        if is_number[place] or is_missing(cell):
            continue
        if parsing.EITHER_WAY.fullmatch(parsing.tidy(str(cell))):
            remedy = "it could have a decimal mark or a thousands mark; give decimal='.' or decimal=','"
        elif has_many:
            remedy = f"correct it, leave it blank, or give categories=[{key!r}]"
        else:
            continue
        row = column.index[(positions == place).argmax()]
        raise InputError(f"row {row}, column {key!r}: expected a number, got {checks.shown(cell)}; {remedy}")


def read_contexts(read: Callable[[ContextReader], object]) -> Contexts:
    """Have a source read into a reader; and once more, if a column of numbers turned out to hold text."""
    read(reader := ContextReader())
    if misread := reader.misread():
        read(reader := ContextReader(misread))
    return reader.contexts()


def decoded(cell: Any) -> Any:
    """Read a cell that holds a dict or a list, as JSON or Python writes it. Any other is left as it is."""
    if isinstance(cell, str) and cell.startswith(("{", "[", "('")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(cell)
        if (found := parsing.python_constant(cell)) is not None:
            return found
    return cell


def first_filled(column: pd.Series) -> Any:
    """Return a column's first cell that is not missing, decoded, or None."""
    first = column.iloc[:1].dropna().tolist() or column.dropna().iloc[:1].tolist()
    return decoded(first[0]) if first else None


def has_lists(column: pd.Series) -> bool:
    """Tell whether a column holds tags or embeddings."""
    if column.dtype.kind != "O":
        return False
    is_mixed = column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed")
    return is_list(first_filled(column)) or (is_mixed and any(map(is_list, column)))


def unpacked(column: pd.Series) -> pd.DataFrame:
    """Give a column to each key of cells that are dicts, lists or their JSON."""
    records = [as_record(decoded(cell)) for cell in column.tolist()]
    if None in records:
        row = records.index(None)
        raise InputError(
            f"row {column.index[row]}, column {column.name!r}: expected a dict or a list like the first, got "
            f"{checks.shown(column.iloc[row])}; correct it, or leave the cell blank"
        )
    return pd.DataFrame(records, index=column.index, dtype=object).rename(columns=str)


def as_record(cell: Any) -> dict[Any, Any] | None:
    """Return a cell's values by key, or None if it holds neither a dict nor a list."""
    if isinstance(cell, dict):
        return cell
    if isinstance(cell, list | tuple | np.ndarray):
        return {position_key(at): value for at, value in enumerate(cell)}
    is_blank = parsing.is_blank(cell) or cell is pd.NA or (isinstance(cell, float) and isnan(cell))
    return {} if is_blank else None


def column_list(name: str, value: Any) -> tuple[Any, ...]:
    """Check the names or numbers of some columns. One stands for a list of one."""
    if value is None or isinstance(value, str) or checks.is_number(value):
        return () if value is None else (value,)
    if not isinstance(value, Iterable) or isinstance(value, Mapping | set | pd.DataFrame):
        raise InputError(f"{name} must be a list of columns' names, got {checks.shown(value)}")
    found = tuple(value)
    checks.distinct_names(name, [str(each) if checks.is_number(each) else each for each in found])
    return found


def table_contexts(frame: pd.DataFrame, keys: Iterable[str], as_categories: Iterable[str] = ()) -> Contexts:
    """Read the named columns of a DataFrame."""
    header, reader = list(frame.columns), ContextReader(as_categories)
    columns = {key: frame.iloc[:, parsing.require_column(header, key, "context")] for key in keys}
    reader.add(Part(frame, in_memory=True), columns, {}, None)
    return reader.contexts()
