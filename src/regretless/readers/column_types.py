"""Whether a column of a spreadsheet holds numbers or text. Contexts and policies' rows both go by this."""

from __future__ import annotations

import contextlib
import re
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from regretless.base.checks import Floats
from regretless.readers import parsing

NO_NUMBER = {"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?"}
"""What is written for a missing number. In a column of categories, only a blank is missing."""
CODE = re.compile(r"0\d+|\d{16,}|yes|no")
"""A postcode, an identifier that is too long for a float, or Norway."""
SAMPLE = 16


def is_missing(cell: Any) -> bool:
    """Tell whether a cell stands for a missing number."""
    return parsing.is_blank(cell) or parsing.tidy(str(cell)) in NO_NUMBER


def column_numbers(cells: list[Any], mark: str | None, usual_mark: str | None) -> Floats | None:
    """Return the values of a column's distinct cells, if each is a number or stands for a missing one.

    mark: the decimal mark, if it is known. Otherwise the column may show it, or else it is the usual one.

    >>> column_numbers(["41", "NA", "2,5"], None, None), column_numbers(["41", "007"], None, None)
    (array([41. ,  nan,  2.5]), None)
    """
    values = None
    if (mark or usual_mark) in (".", parsing.UNGROUPED):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            values = np.array(cells, float)  # far quicker, when every cell is plain
    if values is None:
        if not all(is_missing(cell) or not isnan(parsing.number(cell, ".")) for cell in cells[:SAMPLE]):
            return None  # so most columns of text are told at once
        mark = mark or parsing.decimal_mark([pd.Series(cells, dtype=object)]) or usual_mark
        values = np.array([parsing.number(cell, mark) for cell in cells])
    whole = (cells[place] for place in np.flatnonzero(values == np.floor(values)).tolist())
    if any(isinstance(cell, str) and CODE.fullmatch(cell.strip().lower()) for cell in whole):
        return None
    return values if all(is_missing(cells[place]) for place in np.flatnonzero(np.isnan(values))) else None
