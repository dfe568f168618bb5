"""From cells as people write them to column names, arms and numbers."""

from __future__ import annotations

import ast
import contextlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from math import isnan, nan
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base.checks import Floats, shown
from regretless.base.errors import InputError, suggestion

WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
"""1,234 is a little over one in Berlin, and over a thousand in Boston."""
UNGROUPED = "ungrouped"
"""Stands for a decimal mark that no number has shown: 1.234 is as Python reads it, and 1,234 is unclear."""
DECIMAL = re.compile(r"-?\d{1,30}[.,]\d{1,30}")
NUMPY_STRINGS = re.compile(r"\['[^']*'\s+'")
SPELLINGS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{grouping} '’]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, grouping in (".,", ",.")
}


def plain(name: object) -> str:
    """Reduce a column's name to what matters: "Item ID" is "item_id"."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def find_column(header: Sequence[Any], name: object) -> int | None:
    """Return the position of the column with this name, exactly or in another spelling, or this number."""
    found = [place for place, cell in enumerate(header) if cell == name]
    found = found or [place for place, cell in enumerate(header) if plain(cell) == plain(name)]
    if is_position(name):
        # "-1" and "1" have one plain spelling.
        found = [place for place in found if str(header[place]) == str(name)]
        found = found or ([name % len(header)] if -len(header) <= name < len(header) else [])
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are called {shown(name)}; rename all but one")
    return found[0] if found else None


def is_position(name: object) -> TypeGuard[int]:
    """Tell a column's number from its name."""
    return isinstance(name, int | np.integer) and not isinstance(name, bool)


def require_column(header: Sequence[Any], name: object, role: str) -> int:
    """Find a column, or say what there is."""
    if (place := find_column(header, name)) is not None:
        return place
    if not header:
        hint = "the first row must name the columns"
    elif is_position(name):
        hint = f"count from 0 to {len(header) - 1} or, if there should be more columns, give their delimiter"
    elif any(not isnan(number(cell, ".")) for cell in header if isinstance(cell, str)):
        hint = f"{suggestion(name, header)}. If no row names the columns, give header=False and their numbers"
    else:
        hint = suggestion(name, header)
    raise InputError(f"there is no column {shown(name)} for the {role}; {hint}")


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """Return each cell's position among the column's distinct values. The last stands for a missing one."""
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed"):
        column = column.map(lambda cell: cell if pd.api.types.is_scalar(cell) else str(cell))
    positions, values = pd.factorize(column)
    if column.dtype.type in (np.float32, np.float16):  # 9.99, and not 9.989999771118164
        return positions, [*(float(str(column.dtype.type(value))) for value in values), None]
    return positions, [*values.tolist(), None]


def is_blank(cell: Any) -> bool:
    """Tell whether a cell holds nothing but space."""
    return cell is None or (isinstance(cell, str) and not tidy_name(cell))


def without_blank_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out the rows in which every cell is blank."""
    blank = np.arange(len(rows))
    for place in range(rows.shape[1]):
        positions, values = distinct(rows.iloc[blank, place])
        blank = blank[np.array([is_blank(value) for value in values])[positions]]
        if not len(blank):
            return rows
    return rows.iloc[np.delete(np.arange(len(rows)), blank)]


def tidy_name(name: str) -> str:
    """Remove the differences that nobody sees: stray or special spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip(" \t\r\n\0\u200b\u3000\ufeff")


def arm_name(arm: Any, among: Collection[str] = ()) -> str:
    """Spell an arm as a log does, so that 7, 7.0 and "7" are one arm, and "007" is another.

    A number that is not `among` these arms is the one that has its value, as the price "9.90" has 9.9.
    """
    name = spelled(arm)
    if among and not isinstance(arm, str) and name not in among:
        equal = [
            each for each in among if DECIMAL.fullmatch(each) and number(each, None) == number(name, ".")
        ]
        return equal[0] if len(equal) == 1 else name
    return name


def spelled(arm: Any) -> str:
    """Write a value with no needless decimals."""
    if isinstance(arm, Decimal):
        digits = f"{arm:f}"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    return str(int(arm)) if isinstance(arm, float | np.floating) and arm.is_integer() else str(arm)


def is_boolean(column: pd.Series) -> bool:
    """Tell whether a column holds only true and false, or yes and no."""
    if column.dtype.kind in "biuf":
        return column.dtype.kind == "b"
    cells = distinct(column)[1][:-1]
    return all(isinstance(cell, bool) or (isinstance(cell, str) and tidy(cell) in WORDS) for cell in cells)


def tidy(text: str) -> str:
    """Give a number's spaces, signs and letters their usual form."""
    return unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")


def decimal_mark(columns: Iterable[pd.Series]) -> str | None:
    """Return the decimal mark of the first number that can be read in only one way."""
    for column in columns:
        for cell in () if column.dtype.kind in "biuf" else distinct(column)[1]:
            text = tidy(cell).rstrip("% ") if isinstance(cell, str) else ""
            if len(marks := [mark for mark in SPELLINGS if SPELLINGS[mark].fullmatch(text)]) == 1:
                return marks[0]
    return None


def number(cell: Any, mark: str | None) -> float:
    """Read a cell, or return NaN. The decimal mark settles only what could be read either way."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not isinstance(cell, str):
            return float(cell)
        if (text := tidy(cell)) in WORDS:
            return WORDS[text]
        digits = text.removesuffix("%").rstrip()
        if mark == UNGROUPED:
            mark = None if "," in digits else "."
        for each in (mark or "") if EITHER_WAY.fullmatch(digits) else SPELLINGS:
            if SPELLINGS[each].fullmatch(digits):
                value = float(re.sub(rf"[^-+\de{each}]", "", digits).replace(",", "."))
                return value if digits == text else value / 100
    return nan


def numbers(column: pd.Series, mark: str | None) -> Floats:
    """Read a column, with NaN for each cell that holds no number."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=nan)
    positions, values = distinct(column)
    if mark in (".", UNGROUPED):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return np.array(values, float)[positions]  # far quicker, when every cell is plain
    return np.array([number(value, mark) for value in values])[positions]


def natural_order(name: str) -> tuple[Any, str]:
    """Sort arms that are numbers by size, and the others by name."""
    is_number = re.fullmatch(r"-?\d{1,30}", name) or DECIMAL.fullmatch(name)
    return Decimal(name.replace(",", ".") if is_number else "inf"), name


def python_constant(text: str) -> Any:
    """Parse a constant such as ['a', 1], as pandas writes a list, or return None. Nothing is run."""
    if NUMPY_STRINGS.match(text):  # Python would join them into one
        return None
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
