"""`read_log`: a log from a file, a table or an agent."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.experiments.unread_checks import LIKE_PROBABILITY, first_dates
from regretless.logs.cells import COVERED
from regretless.logs.contexts import ContextColumns
from regretless.logs.data import LEAST_PROBABILITY
from regretless.logs.reading import Request, read_fields
from regretless.logs.source import Table, tables_of
from regretless.logs.totals import Aggregate, as_totals
from regretless.offline.log import Log
from regretless.readers import parsing
from regretless.readers.contexts import column_list
from regretless.readers.layout import Layout
from regretless.readers.parts import Frame
from regretless.readers.sources import SQLITE, File, first_bytes
from regretless.store.reading import opened, outline, read_decisions

Column: TypeAlias = str | int
ROUNDING = 0.01
"""How far from 1 a split may sum, as 0.33, 0.33 and 0.33 does."""
TOTALS = ("total", "totals", "grandtotal", "sum", "all", "overall")
NEEDED = ("arm", "reward")


def read_log(
    source: Any,
    *,
    arm: Column = "arm",
    reward: Column = "reward",
    probability: Column | Mapping[Any, float] | None = "probability",
    trials: Column | None = None,
    aggregate: Aggregate | None = None,
    user: Column | None = None,
    time: Column | None = None,
    in_order: bool | None = None,
    ignore: Column | Sequence[Column] | None = None,
    context: Column | Sequence[Column] | None = None,
    categories: Column | Sequence[Column] | None = None,
    arm_features: Any = None,
    offered: Column | None = None,
    slot: Column | None = None,
    slate: Column | None = None,
    aliases: Mapping[Any, Any] | None = None,
    exact_names: bool = False,
    header: bool = True,
    delimiter: str | None = None,
    sheet: str | Mapping[Any, str] | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    pending: str | float = "wait",
) -> Log:
    """Read a log from CSV, TSV, JSON, Parquet, Excel, an agent's file, a DataFrame or an Arrow table.

    The source may also be a dict with one of these, or a list of rewards, for each arm. A column is given by
    its name, in any letter case, or by its number from 0.

    arm, reward, probability: the columns of each decision. The probability is the chance that the logging
        policy gave to the arm that it pulled; a log need not have one. For a fixed split, it is {arm: share}.
    trials: the column of how many decisions a row counts. Its reward is then their total.
    aggregate: what a row of many trials holds: "sum", their total reward; "mean", such as a rate; or
        "cumulative", its arm's running totals of both. By default sums, unless they look otherwise.
    user: the column of who made the visit, if a user can have several rows.
    time: the column of when each decision was made. By default "time", if it holds dates.
    in_order: True if the rows are in the order of the decisions, and False if their order means nothing.
    ignore: columns that a verdict need not ask about, though they look like times, users or trials.
    context: the columns of what was known before each decision: numbers, booleans or categories. By
        default, the dicts or lists in a column called "context", as an agent logs them.
    categories: those of them whose numbers are only labels, such as a shop's number.
    arm_features: {arm: dict}, or a DataFrame indexed by arm, of what is known of each arm; or the column
        with a dict of the chosen arm's features.
    offered: the column that lists the arms that had a chance. By default "offered", if it holds such lists.
    slot: the column of the position in which the arm was shown. The probability is that of this arm here.
    slate: the column that groups the slots of one page, if each probability is only among the arms that
        were not placed above, as `Agent.rank` logs it.
    aliases: {a spelling: the arm that it stands for}.
    exact_names: whether arms with names as alike as "New" and "new" are different, however rare one is.
    header: whether a row of the file names the columns. If not, they are called x0, x1 and so on.
    delimiter: the character between cells, if the file does not make it plain. " " is any run of spaces.
    sheet: which sheet of a workbook, if several look like logs; or {arm: sheet}.
    decimal: "." or ",", if no number in the file shows which is meant.
    day_first: whether 01/02/2027 is in February, if no date in the file shows it.
    encoding: that of a text file which is neither UTF-8 nor UTF-16.
    pending: a number to stand in for each blank reward. For an agent's file, also as in `Agent.log`.

    >>> import pandas as pd
    >>> read_log(pd.DataFrame({"Item": ["007", "NA"], "click": [True, False]}), arm="item", reward="click")
    <Log of 2 rows on 2 arms, without probabilities>
    """
    split = checked_split(probability)
    roles = {"arm": arm, "reward": reward, "probability": None if split else probability, COVERED: COVERED}
    roles |= {"trials": trials, "user": user, "time": time, "offered": offered, "slot": slot, "slate": slate}
    if isinstance(arm_features, str | int):
        roles["arm_features"], arm_features = arm_features, None
    if slate is not None and slot is None:
        raise InputError("slate needs the column of each row's slot too; give it as in slot='position'")
    if aggregate is not None:
        checks.choice("aggregate", aggregate, get_args(Aggregate))
        if trials is None:
            raise InputError("aggregate needs the column of trials too; give it as in trials='visitors'")
    request = Request(
        {
            role: checked_column(role, name)
            for role, name in roles.items()
            if name is not None or role in NEEDED
        },
        ContextColumns(context, categories),
        column_list("ignore", ignore),
        decimal,
        None if day_first is None else checks.flag("day_first", day_first),
        pending if isinstance(pending, str) else checks.real("pending", pending),
        aliases,
        checks.flag("exact_names", exact_names),
        declared=list(split),
        order=(),
        arm_features=arm_features,
    )
    tables = tables_of(source, request.wanted(), Layout(header, delimiter, None, decimal, encoding), sheet)
    retired: Iterable[Any] = ()
    if len(tables) > 1:
        if in_order:
            raise InputError(
                "in_order cannot be true of a table for each arm; give their times as in time='day'"
            )
        request = replace(request, exact_names=True, order=[table.arm or "" for table in tables])
    elif isinstance(file := tables[0].rows, File) and is_agents(file):
        with opened(file.path, None) as store:
            names, retired, _ = outline(store)
        tables = [Table(Frame(read_decisions(file.path, request.pending)), tables[0].name)]  # type: ignore[arg-type]
        request = replace(request, exact_names=True, order=list(map(parsing.spelled, names)))
    fields = read_fields(tables, request)
    if probability is None:  # the user says that no column holds them
        for name in [name for name in fields["unread"].columns if parsing.plain(name) in LIKE_PROBABILITY]:
            del fields["unread"].columns[name]
    if not request.exact_names:
        require_no_totals(fields["arms"], np.bincount(fields["arm"], fields["reward"], len(fields["arms"])))
    if split:
        fields["split"] = shares_of(probability, fields["arms"])
        fields["probability"] = fields["split"][fields["arm"]]
    fields |= {"in_order": in_order, "retired": frozenset(map(parsing.spelled, retired))}
    if (counts := fields.pop("trials", None)) is None:
        return Log(**fields)
    log = Log(**fields)
    dates = np.arange(len(log)) if in_order else first_dates(log)
    return as_totals(log, counts, aggregate, dates if log.time is None else log.time)


def checked_column(role: str, name: Any) -> Any:
    """Check the name or number of a column."""
    if name is None or isinstance(name, bool | list | np.ndarray | pd.Series | Mapping):
        raise InputError(f"{role} must be the name or the number of a column, got {checks.shown(name)}")
    return name


def is_agents(file: File) -> bool:
    """Tell an agent's file from any other."""
    return file.path.is_file() and first_bytes(file.path).startswith(SQLITE)


def require_no_totals(arms: Sequence[str], rewards: NDArray[Any]) -> None:
    """Refuse a spreadsheet's row of totals, which would pass for an arm."""
    for arm, total in zip(arms, rewards, strict=True):
        if parsing.plain(arm).rstrip(":") in TOTALS and math.isclose(2 * total, rewards.sum(), rel_tol=1e-3):
            raise InputError(
                f"the arm {arm!r} looks like the total of the others; remove its row or, if it is an arm, "
                "give exact_names=True"
            )


def checked_split(probability: Any) -> dict[str, float]:
    """Check a fixed split of the traffic. A column of probabilities gives an empty one."""
    if isinstance(probability, float) or (isinstance(probability, Mapping) and not probability):
        raise InputError(
            f"probability must be a column's name or a share for each arm, got {probability}; "
            "write it as probability={'old': 0.5, 'new': 0.5}"
        )
    if not isinstance(probability, Mapping):
        return {}
    return {
        parsing.spelled(arm): checks.real(f"the probability of {arm!r}", share, LEAST_PROBABILITY, 1)
        for arm, share in probability.items()
    }


def shares_of(split: Any, arms: Sequence[str]) -> Floats:
    """Return each arm's probability under a fixed split."""
    shares = {parsing.arm_name(arm, arms): float(share) for arm, share in split.items()}
    if missing := [arm for arm in arms if arm not in shares]:
        raise InputError(f"probability must give a share to every arm, and has none for {missing[0]!r}")
    if round(abs((total := math.fsum(shares.values())) - 1), 9) > ROUNDING:
        raise InputError(f"probability must have shares that sum to 1, got a sum of {total:g}")
    return np.array([shares[arm] / total for arm in arms])


def agent_log(decisions: pd.DataFrame, arms: Iterable[Any], retired: Iterable[Any] = ()) -> Log:
    """Read an agent's decisions, with its arms in its own order."""
    roles = {role: role for role in (*NEEDED, "probability", COVERED)}
    order = list(map(parsing.spelled, arms))
    request = Request(roles, ContextColumns(None, None), (), None, None, "wait", None, True, (), order)
    fields = read_fields([Table(Frame(decisions))], request)
    fields |= {"unread": {}, "in_order": True, "retired": frozenset(map(parsing.spelled, retired))}
    return Log(**fields)


def as_log(value: Any, **contexts: Any) -> Log:
    """Take a log, an agent, or whatever `read_log` reads with its usual column names and these contexts."""
    if isinstance(value, str | PathLike | pd.DataFrame) or hasattr(value, "__arrow_c_stream__"):
        value = read_log(value, **contexts)
    elif callable(getattr(value, "log", None)):
        value = value.log()
    if not isinstance(value, Log):
        raise InputError(f"log must be an agent, or what read_log returns, got {checks.shown(value)}")
    return value
