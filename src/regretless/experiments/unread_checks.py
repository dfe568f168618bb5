"""Looks through the columns that have no role, for times, users, trials and probabilities.

A column that looks like one of those never changes the method. It withholds the winner, until the user gives
it its role or says that it does not matter.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from regretless.experiments.design_checks import split_changes
from regretless.logs.data import LogData
from regretless.readers.parsing import plain

LIKE_PROBABILITY = frozenset(map(plain, ("propensity", "propensity_score", "pscore", "prob")))
LIKE_DATE = frozenset(("date", "day", "week", "month", "period", "time", "timestamp"))
LIKE_USER = re.compile(r"(user|visitor|customer|client|member|account|player|session|cookie|u)?(id)?")
MOST_EFFECT = 1.5
"""Such a column is asked about beyond this design effect, though its values cross arms, as they do where each
arm's file numbers its users from 1."""
NUMERIC_DATES = ((2000_01_01, 2100_01_01), *((1e9 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)))
"""Dates as digits, and Unix times in seconds down to nanoseconds."""
LEAST_FILLED = 0.9
"""A date that is often blank, such as that of an order, is not the decision's."""
FEWEST_USERS, USERS_TO_AN_ARM = 8, 3
"""Fewer repeated values than these are taken for other names of the arms."""
LEAST_UNIQUE = 0.5
"""The share of rows with a value of their own, above which even one repeated value is taken for a user."""
LEAST_REPEATS = 1.1
"""The mean number of rows with a row's value, below which repeats hardly narrow an interval."""
MANY_USERS, MOST_CROSSING = (20, 200), (0.1, 0.5)
"""How often values may meet other arms, as a share of what chance would give, by how many values repeat.

A few values that lean to one arm are more likely an effect of the arm, such as the number of pages seen.
"""
LEAST_CROSSING_DUE = 10
DIFFERENT_TRIALS = 0.01
"""The level of the F test that the arms differ in a column of counts."""
FEWEST_TRIALS, LEAST_CORRELATION = 20, 0.5


def faults(log: LogData) -> Iterator[str]:
    """Ask about each column that could change the answer."""
    for name, column in log.unread.items():
        if found := suspicion(log, name, column):
            role, reason = found
            yield f"{reason}; give {role}={name!r}, or ignore={name!r} if it does not matter"


def suspicion(log: LogData, name: str, column: NDArray[Any]) -> tuple[str, str] | None:
    """Return the role that a column may have, and the reason to think so."""
    filled = column >= 0 if column.dtype.kind == "i" else ~np.isnan(column)
    if len(log.arms) < 2 or not filled.any():
        return None
    if log.probability is None and plain(name) in LIKE_PROBABILITY:
        return "probability", f"the column {name!r} may hold the probabilities"
    if holds_dates(name, column[filled]):
        matters = filled.mean() >= LEAST_FILLED and lacks_times(log, column[filled])
        if matters and split_changes(log, column, filled):
            return "time", f"the arms' shares change along the column {name!r}"
        if column.dtype.kind == "M":
            return None
    if log.trials is None and filled.all() and counts_trials(log, column):
        return "trials", f"the column {name!r} may count each row's decisions, and differs between the arms"
    if log.user is None and names_users(log.arm[filled], column[filled]):
        return "user", f"the values of {name!r} repeat, each within one arm, as users do"
    if (
        log.user is None
        and LIKE_USER.fullmatch(plain(name))
        and design_effect(log, column, filled) > MOST_EFFECT
    ):
        return "user", f"the values of {name!r} repeat, and the rows that share one have like rewards"
    return None


def design_effect(log: LogData, column: NDArray[Any], filled: NDArray[np.bool_]) -> float:
    """Return how much more an arm's lead varies, if the rows with one value are one observation."""
    arm, rewards = log.arm[filled], log.mean_reward[filled]
    value, pulls = np.unique(column[filled], return_inverse=True)[1], np.bincount(arm)
    residuals = rewards - np.bincount(arm, rewards)[arm] / pulls[arm]
    is_largest = arm == pulls.argmax()
    terms = residuals * (is_largest - is_largest.mean())
    return float(np.square(np.bincount(value, terms)).sum() / (terms @ terms or 1))


def holds_dates(name: str, values: NDArray[Any]) -> bool:
    """Tell whether a column is of dates, or of numbers that may stand for them."""
    if values.dtype.kind == "M" or plain(name) in LIKE_DATE:
        return True
    return any(low <= values.min() and values.max() <= high for low, high in NUMERIC_DATES)


def first_dates(log: LogData) -> NDArray[Any] | None:
    """Return an unread column of dates, if there is one."""
    return next((column for name, column in log.unread.items() if holds_dates(name, column)), None)


def lacks_times(log: LogData, dates: NDArray[Any]) -> bool:
    """Tell whether the method would be misled by a split that changes along these dates."""
    if log.time is not None:
        return False
    if log.in_order:
        return dates.dtype.kind != "i" and not (
            (dates[1:] >= dates[:-1]).all() or (dates[1:] <= dates[:-1]).all()
        )
    return log.probability is None or all(
        np.ptp(each) == 0 for each in log.by_arm(log.probability) if len(each)
    )


def counts_trials(log: LogData, column: NDArray[Any]) -> bool:
    """Tell whether a column of counts differs between the arms, and the rewards could be its totals."""
    if column.dtype.kind != "f" or (column % 1).any() or is_identifier(column):
        return False
    if not could_be_totals(log.reward, column):
        return False
    groups = [each.astype(float) for each in log.by_arm(column) if len(each)]
    between = sum(len(each) * (each.mean() - column.mean(dtype=float)) ** 2 for each in groups)
    within, freedom = (
        sum(len(each) * each.var() for each in groups),
        (len(groups) - 1, len(log) - len(groups)),
    )
    if not within or len(groups) == 1:
        return len(groups) > 1 and bool(between)
    return bool(special.fdtrc(*freedom, between / within * freedom[1] / freedom[0]) < DIFFERENT_TRIALS)


def could_be_totals(reward: NDArray[Any], counts: NDArray[Any]) -> bool:
    """Tell whether counts bound the rewards, as for orders, or are large and go with them, as for revenue."""
    if reward.min() < 0 or reward.max() <= 1 or np.ptp(reward) == 0 or np.ptp(counts) == 0:
        return False
    if (counts >= reward).all():
        return not ((reward == 0) | (reward == counts)).all()  # that would be a price
    return bool(counts.min() >= FEWEST_TRIALS and np.corrcoef(reward, counts)[0, 1] > LEAST_CORRELATION)


def is_identifier(column: NDArray[Any]) -> bool:
    """Tell whether whole numbers are all different and close together, as serial numbers are."""
    return bool(np.ptp(column) < 2 * len(column) and len(np.unique(column)) == len(column))


def names_users(arm: NDArray[np.int32], values: NDArray[Any]) -> bool:
    """Tell whether values repeat, and rows with the same value seldom differ in their arm."""
    if values.dtype.kind == "f" and (values % 1).any():
        return False
    _, value, sizes = np.unique(values, return_inverse=True, return_counts=True)
    shares = np.bincount(arm) / len(arm)
    is_mostly_unique = (sizes == 1).sum() > LEAST_UNIQUE * len(arm)
    if not is_mostly_unique and (sizes > 1).sum() < max(FEWEST_USERS, USERS_TO_AN_ARM * len(shares)):
        return False
    if sizes @ sizes < LEAST_REPEATS * len(arm):
        return False
    _, cell, cell_sizes = np.unique(value * len(shares) + arm, return_inverse=True, return_counts=True)
    repeated = sizes[value] > 1
    size, alike = sizes[value][repeated], cell_sizes[cell][repeated]
    crossing, due = ((size - alike) / (size - 1)).sum(), (1 - shares[arm[repeated]]).sum()
    allowed = np.interp((sizes > 1).sum(), MANY_USERS, MOST_CROSSING)
    return bool(due >= LEAST_CROSSING_DUE and crossing < allowed * due)
