"""Whether a log can speak for a policy other than the one that wrote it."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.fields import Interval
from regretless.experiments.question import RewardRange
from regretless.experiments.unread_checks import counts_trials, names_users
from regretless.logs.data import LogData
from regretless.offline.units import Terms, Units

FALSE_ALARMS = 1e-5
"""How often chance alone may make a sound log's weights look wrong."""
ROUNDING = 0.002
"""How far a mean weight may be from 1 because probabilities were written as 0.333."""
IMPOSSIBLE = 1e-9
"""How unlikely the counts must be before we contradict a user who says how a log was split."""
ENOUGH_ROWS = 2**16
"""About how many are searched for a sign of users."""


def require_rows(log: LogData) -> None:
    """Refuse an empty log."""
    if not len(log):
        raise InputError("the log has no rows; record some decisions and their rewards first")


def probabilities(log: LogData, assume_uniform: bool) -> Floats:
    """Return each row's probability: the logged one, or else the uniform one if the user vouches for it."""
    checks.flag("assume_uniform", assume_uniform)
    require_rows(log)
    if log.probability is not None:
        return log.probability
    if not assume_uniform:
        raise InputError(
            "the log has no probabilities; give their column as in probability='chance', a fixed split as "
            "in probability={'old': 0.8, 'new': 0.2} or, if all arms were equally likely, assume_uniform=True"
        )
    if fault := split_fault(log, np.ones(len(log.arms))):
        raise InputError(
            f"the log cannot be uniform: {fault}; "
            "give the probabilities, or remove rows that are not decisions"
        )
    return np.broadcast_to(1 / len(log.arms), len(log))


def split_fault(log: LogData, shares: Floats) -> str:
    """Say if an arm has far too few rows for a split in these proportions: a sample ratio mismatch."""
    pulls, chances, noun = log.decisions(), shares / shares.sum(), "decisions"
    if log.user is not None:
        pairs = np.unique(log.user.astype(np.int64) * len(log.arms) + log.arm)
        pulls, noun = np.bincount(pairs % len(log.arms), minlength=len(log.arms)), "users"
    total = int(pulls.sum())
    tails = special.betainc(np.maximum(total - pulls, 1e-300), pulls + 1, 1 - chances)
    if not total or tails.min() >= IMPOSSIBLE / len(pulls):
        return ""
    arm = int(np.where(tails == tails.min(), pulls / chances, np.inf).argmin())
    return f"arm {log.arms[arm]!r} has {pulls[arm]:,} {noun}, where about {total * chances[arm]:,.0f} are due"


def unread_role(log: LogData) -> tuple[str, str] | None:
    """Return "trials" or "user" if a column that has no role looks like those, and how to settle it."""
    every = len(log) // ENOUGH_ROWS + 1
    for name, column in log.unread.items():
        if column.dtype.kind == "M" or len(log.arms) < 2:
            continue
        # A sample of the values, unlike one of the rows, keeps each user's rows together.
        some = np.flatnonzero((column >= 0) & (column % every == 0 if every > 1 else True))
        could_count = log.trials is None and log.reward.max() > 1 and column.min() >= 0
        if could_count and counts_trials(log, column):
            role, doubt = "trials", "may count each row's decisions"
        elif log.user is None and len(some) and names_users(log.arm[some], column[some]):
            role, doubt = "user", "has values that repeat within one arm, as users do"
        else:
            continue
        return (
            role,
            f"the column {name!r} {doubt}; give {role}={name!r}, or ignore={name!r} if it does not matter",
        )
    return None


def mean_weight_fault(weights: Floats, units: Units, checks_made: int = 1) -> str:
    """Say if a weight for each row cannot have the mean of 1 that overlap gives."""
    most = float(weights[units.rows].max())
    terms = (Terms(rows, weights[rows], 0.0, most, units.counts(rows)) for rows in units.blocks())
    mean, low, high = units.interval(terms, 1 - FALSE_ALARMS / checks_made)
    if low - ROUNDING <= 1 <= high + ROUNDING:
        return ""
    cause = "the logging policy often gave these choices no chance, or " if high < 1 else ""
    return f"the mean weight is {mean:.3g} and should be 1, so {cause}the probabilities are wrong"


def require_every_arm(log: LogData, probabilities: Floats) -> None:
    """Refuse a log in which some arm's rows cannot stand for all rows."""
    units, pulls = Units(log), log.pulls()
    for place, arm in enumerate(log.arms):
        weights = (log.arm == place) / probabilities
        if fault := mean_weight_fault(weights, units, len(pulls)) if pulls[place] else "it was never logged":
            raise InputError(
                f"cannot tell what arm {arm!r} pays: {fault}; "
                "use a log in which every arm always had a chance"
            )


def range_of(log: LogData, stated: Any) -> RewardRange:
    """Return the range of one decision's reward, which totals do not show unless they count successes."""
    stated = None if stated is None else Interval().checked("reward_range", stated)
    least, most = float(log.mean_reward.min()), float(log.mean_reward.max())
    if log.trials is not None and stated is None and not log.are_counts():
        raise InputError(
            "the rewards are totals, and do not count successes, so their spread is unknown; give the lowest "
            "and highest reward of one decision, as in reward_range=(0, 500)"
        )
    is_binary = (
        log.trials is not None or log.boolean or (most == 1 and ((log.reward == 0) | (log.reward == 1)).all())
    )
    return RewardRange.of(least, most, bool(is_binary), stated)


def rows_of(log: LogData, kept: NDArray[np.bool_], arms: NDArray[np.bool_] | None = None) -> LogData:
    """Return some of a log's rows, with all its arms or those that are marked."""
    log = log.take(kept)
    if arms is None:
        return log
    names, arm = tuple(compress(log.arms, arms)), (arms.cumsum() - 1)[log.arm]
    return replace(log, arms=names, arm=arm, offered=None, available=None, arm_rows=None, split=None)
