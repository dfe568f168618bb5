"""Checks and converts the cells of a log's own columns."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.logs.data import LEAST_PROBABILITY, MOST_TRIALS
from regretless.readers import parsing
from regretless.readers.names import cell_name
from regretless.readers.parts import Part

COVERED = "every_arm_had_a_chance"
WANTED = {
    "arm": "an arm's name",
    "reward": "a finite number, or true or false",
    "probability": "a probability above 0 and at most 1",
    COVERED: "true or false",
    "trials": "a whole number of decisions, 0 or more",
    "time": "a date or time such as 2027-01-31 14:00, or a number",
    "user": "a user's name or number",
    "slot": "a slot's number",
}
RANGES = {
    "reward": (-checks.LARGEST, checks.LARGEST),
    "probability": (LEAST_PROBABILITY, 1),
    "trials": (0, MOST_TRIALS),
    COVERED: (0, 1),
}
"""Those of the columns of numbers."""


def numbers(role: str, column: pd.Series, mark: str | None, pending: str | float) -> NDArray[Any]:
    """Convert a column of rewards, probabilities, trials or flags."""
    found = parsing.numbers(column, mark)
    if role == "trials" and column.dtype.kind not in "biuf":
        # A count is whole, so 1.200 and 1,200 are both over a thousand.
        positions, cells = parsing.distinct(column)
        marks = [
            parsing.EITHER_WAY.fullmatch(cell.strip()) if isinstance(cell, str) else None for cell in cells
        ]
        grouped = np.array([float(each[0].replace(each[1], "")) if each else np.nan for each in marks])[
            positions
        ]
        found = np.where(np.isnan(grouped), found, grouped)
    if role == "reward" and not isinstance(pending, str) and np.isnan(found).any():
        found = np.where(blanks(column), pending, found)
    good = (found >= RANGES[role][0]) & (found <= RANGES[role][1])
    require_all(good & (found == np.floor(found)) if role in ("trials", COVERED) else good, column, role)
    is_boolean = role == "reward" and ((found == 0) | (found == 1)).all() and parsing.is_boolean(column)
    return found.astype(bool) if is_boolean or role == COVERED else found


def blanks(column: pd.Series) -> NDArray[np.bool_]:
    """Tell which cells are blank."""
    positions, cells = parsing.distinct(column)
    return np.array(list(map(parsing.is_blank, cells)))[positions]


def identities(column: pd.Series, part: Part) -> NDArray[np.uint64]:
    """Hash a column of identifiers, of which there may be too many to keep. A blank gets 0."""
    positions, cells = parsing.distinct(column)
    names = np.array([*(cell_name(cell, part) for cell in cells[:-1]), ""], object)
    return np.where(names == "", np.uint64(0), hash_array(names, categorize=False))[positions]


def numbered(hashes: NDArray[np.uint64]) -> NDArray[np.int32]:
    """Number identities from 0, whatever the order of the rows. Each blank gets a number of its own."""
    hashes = np.where(hashes == 0, np.arange(len(hashes), dtype=np.uint64), hashes)
    return np.unique(hashes, return_inverse=True)[1].astype(np.int32)


def require_all(good: NDArray[np.bool_], column: pd.Series, role: str) -> None:
    """Refuse the first bad cell of a column."""
    if good.all():
        return
    cell, row = column.iloc[int(good.argmin())], column.index[int(good.argmin())]
    if parsing.is_blank(cell) or pd.isna(cell) is True:
        # Removing the rows with no reward would leave only the successes.
        remedy = "give pending=0 if a blank means 0" if role == "reward" else "remove the row"
        fault = f"expected {WANTED[role]}, but the value is missing; fill it in, or {remedy}"
    elif role == "reward" and parsing.EITHER_WAY.fullmatch(parsing.tidy(str(cell))):
        fault = f"{cell!r} could have a decimal mark or a thousands mark; give decimal='.' or decimal=','"
    else:
        fault = f"expected {WANTED[role]}, got {checks.shown(cell)}; correct it, or remove the row"
    raise InputError(f"row {row}, column {column.name!r}: {fault}")
