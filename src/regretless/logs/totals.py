"""Turns rows that count many decisions into totals, whether they give sums, means or running totals."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.logs.data import LogData

Aggregate: TypeAlias = Literal["sum", "mean", "cumulative"]
AnyLog = TypeVar("AnyLog", bound=LogData)
FEWEST_TRIALS = 10
STANDARD_ERRORS = 4
LEAST_NOISE = 0.05
"""Totals are taken to vary by at least this share of their mean, though two rows fit a line exactly."""
FEWEST_PERIODS, LEAST_GROWTH = 4, 1.3
"""Under steady traffic, running totals about double from the middle period to the last."""
MOST_DIP = 0.02
"""They can fall by this share of their highest, when an order is refunded or a robot is taken out."""


def as_totals(
    log: AnyLog, trials: NDArray[Any], aggregate: Aggregate | None, dates: NDArray[Any] | None
) -> AnyLog:
    """Give each row its own trials and their total reward, and leave out the rows that count none."""
    totals = log.reward
    if aggregate is None:
        require_sums(log, trials, dates)
    elif aggregate == "mean":
        totals = totals * trials
        totals = np.where(np.isclose(totals, totals.round(), rtol=1e-9, atol=0), totals.round(), totals)
    elif aggregate == "cumulative":
        trials, totals = increments(log, trials, dates)
    kept = trials > 0
    if (row := checks.first(~kept & (totals != 0))) is not None:
        raise InputError(f"decision {row + 1:,} has a reward of {totals[row]:g} from 0 trials; correct it")
    log = replace(log, reward=totals, trials=np.maximum(trials, 1))
    assert log.source is not None
    return log if kept.all() else replace(log.take(kept), source=replace(log.source, kept=kept))


def require_sums(log: LogData, trials: NDArray[Any], dates: NDArray[Any] | None) -> None:
    """Ask about rows that may hold something other than their own totals."""
    if could_be_means(log.reward, trials):
        raise InputError(
            "the rewards are not in proportion to the trials, and look like rates or means; if they are, "
            "give aggregate='mean', and if each is the total of its row's decisions, aggregate='sum'"
        )
    by_arm = [rows for rows in log.by_arm(np.arange(len(log))) if len(rows)]
    if all(has_subtotal(log.reward[rows], trials[rows]) for rows in by_arm):
        raise InputError(
            "every arm has a row that is the sum of its others; remove those rows or, if they count "
            "other decisions, give aggregate='sum'"
        )
    for order in [np.arange(len(log)), -np.arange(len(log))] if dates is None else [dates]:
        periods = [by_period(order[rows], log.reward[rows], trials[rows]) for rows in by_arm]
        long = [(rewards, counts) for rewards, counts in periods if len(counts) >= FEWEST_PERIODS]
        if long and all(could_be_running(*each) for each in long):
            raise InputError(
                "every arm's trials and rewards keep growing, as running totals do; if each row includes the "
                "earlier ones, give aggregate='cumulative', and if not, aggregate='sum'"
            )


def has_subtotal(rewards: NDArray[Any], trials: NDArray[Any]) -> bool:
    """Tell whether one of an arm's rows is the sum of two or more others."""
    row = trials.argmax()
    is_half = len(trials) > 2 and 2 * trials[row] == trials.sum() and trials[row] >= FEWEST_TRIALS
    return bool(is_half and np.isclose(2 * rewards[row], rewards.sum(), rtol=1e-3))


def by_period(dates: NDArray[Any], *columns: NDArray[Any]) -> list[NDArray[Any]]:
    """Add up the rows of each date, such as those of several devices, from the earliest."""
    period = np.unique(dates, return_inverse=True)[1]
    return [np.bincount(period, column) for column in columns]


def could_be_means(rewards: NDArray[Any], trials: NDArray[Any]) -> bool:
    """Tell whether rewards are too small for totals, or clearly do not grow with the trials."""
    rewards, trials = rewards[trials > 0], trials[trials > 0]
    if not len(trials) or np.median(trials) < FEWEST_TRIALS or rewards.mean() <= 0:
        return False
    if not (rewards % 1).any() and (rewards <= trials).all():
        # These count successes, unless this is a table of how often each of 0 and 1 came.
        is_paid = rewards > 0
        if rewards.max() > 1 or is_paid.all():
            return False
        return bool(2 * trials[is_paid].mean() < trials[~is_paid].mean())
    if rewards.max() <= 1:
        return True
    sizes, values = trials / trials.mean() - 1, rewards / rewards.mean() - 1
    if not sizes.any():
        return False
    slope = sizes @ values / (sizes @ sizes)  # about 1 for totals, and 0 for means
    error = max((values - slope * sizes).std(), LEAST_NOISE) / sizes.std() / np.sqrt(max(len(sizes) - 2, 1))
    return bool(max(slope, 0) < min(0.5, 1 - STANDARD_ERRORS * error))


def could_be_running(rewards: NDArray[Any], trials: NDArray[Any]) -> bool:
    """Tell whether one arm's periods grow as running totals do."""
    middle, last = trials[(len(trials) - 1) // 2], trials[-1]
    never_fall = all((np.diff(each) >= -MOST_DIP * abs(each).max()).all() for each in (rewards, trials))
    return never_fall and bool(last > LEAST_GROWTH * middle or (np.diff(trials) > 0).all())


def increments(
    log: LogData, running: NDArray[Any], dates: NDArray[Any] | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the trials and the reward that each row adds to its arm's running totals."""
    trials, totals = running.copy(), log.reward.copy()
    for rows in by_date(log, running if dates is None else dates):
        if dates is not None and not accumulates(running[rows], dates[rows]):
            raise InputError(
                f"the trials of {log.arms[log.arm[rows[0]]]!r} are no running total; with "
                "aggregate='cumulative', an arm has one row for each time, so add up any segments first, "
                "and its trials never fall"
            )
        trials[rows[1:]], totals[rows[1:]] = np.diff(running[rows]), np.diff(log.reward[rows])
    return trials, totals


def by_date(log: LogData, dates: NDArray[Any]) -> list[NDArray[np.intp]]:
    """Return the positions of each arm's rows, from the earliest."""
    return [rows[dates[rows].argsort()] for rows in log.by_arm(np.arange(len(log))) if len(rows)]


def accumulates(trials: NDArray[Any], dates: NDArray[Any]) -> bool:
    """Tell whether each row is later than the one before it, and has no fewer trials."""
    return bool(((dates[1:] > dates[:-1]) & (trials[1:] >= trials[:-1])).all())
