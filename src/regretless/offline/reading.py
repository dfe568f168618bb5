"""`read_log`: a log from a file or a table."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.logs.contexts import ContextColumns
from regretless.logs.reading import COVERED, Reader, read_columns, split_probabilities
from regretless.offline.log import Log
from regretless.offline.support import split_fault


def read_log(
    source: Any,
    *,
    arm: str = "arm",
    reward: str = "reward",
    probability: str | Mapping[Any, float] | None = "probability",
    context: str | Sequence[str] | None = None,
    categories: str | Sequence[str] | None = None,
    offered: str | None = None,
    time: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    pending: str | float = "wait",
) -> Log:
    """Read a log from CSV, TSV, JSON, Parquet, Excel, an agent's file, a DataFrame or an Arrow table.

    arm, reward, probability: the names of the columns, in any letter case. The probability is the chance
        that the logging policy gave to the arm that it pulled; a log need not have one. For a fixed split,
        it may be {arm: share}.
    context: the columns of what was known before each decision: numbers, booleans or categories. By
        default, the dicts or lists in a column called "context", as an agent logs them.
    categories: those of them whose numbers are only labels, such as a shop's number.
    offered: the column that lists the arms that had a chance. By default "offered", if it holds such lists.
    time: the column that says when each decision was made. By default "time", if its type is a datetime.
    sheet: which sheet of a workbook, if several look like logs.
    decimal: "." or ",", if no number in the file shows which is meant.
    encoding: that of a text file which is neither UTF-8 nor UTF-16.
    pending: a number to stand in for each blank reward. For an agent's file, also as in `Agent.log`.

    >>> import pandas as pd
    >>> read_log(pd.DataFrame({"Item": ["007", "NA"], "click": [True, False]}), arm="item", reward="click")
    <Log of 2 rows on 2 arms, without probabilities>
    """
    names = {"arm": arm, "reward": reward, "probability": probability, COVERED: COVERED}
    if probability is None or isinstance(probability, Mapping):
        del names["probability"]
    elif isinstance(probability, float):
        raise InputError(
            f"probability must be a column's name or a share for each arm, got {probability}; "
            "write it as probability={'old': 0.5, 'new': 0.5}"
        )
    mark = None if decimal is None else checks.choice("decimal", decimal, ".,")
    names |= {"offered": offered, "time": time}
    reader = Reader(names, mark, ContextColumns(context, categories), pending)
    fields = read_columns(source, reader, sheet, encoding)
    if unread := reader.unread_probability:
        warnings.warn(
            f"the column {unread!r} was not read; if it holds the logged probabilities, an answer without "
            f"them can be wrong, so give probability={unread!r}",
            stacklevel=2,
        )
    if not isinstance(probability, Mapping):
        return Log(**fields)
    shares = split_probabilities(probability, fields["arms"])
    log = Log(**fields, probability=shares[fields["arm"]])
    if log.offered is None and (fault := split_fault(log, shares)):
        warnings.warn(
            f"the log does not follow this split: {fault}; if rows were lost or arms were not drawn at "
            "random, its answers can be wrong",
            stacklevel=2,
        )
    return log


def as_log(value: Any, **contexts: Any) -> Log:
    """Take a log, an agent, or whatever `read_log` reads with its usual column names and these contexts."""
    if isinstance(value, str | PathLike | pd.DataFrame) or hasattr(value, "__arrow_c_stream__"):
        value = read_log(value, **contexts)
    elif callable(getattr(value, "log", None)):
        value = value.log()
    if not isinstance(value, Log):
        raise InputError(f"log must be an agent, or what read_log returns, got {checks.shown(value)}")
    return value
