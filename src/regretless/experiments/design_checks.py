"""Checks that a log's rows are as it declares. Each fault names the argument that settles it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from regretless.experiments.rows import Rows, begins, rounds
from regretless.logs.data import LogData
from regretless.logs.order import FEWEST_SORTED, is_monotone

FALSE_ALARMS = 0.001
"""How often chance alone may make a sound log fail one check."""
ROUNDING = 0.002
"""How far two arms' counts may be off because probabilities were written as 0.333."""
BLOCKS = (2, 8, 32, 128, 512)
"""Into how many parts a log is cut, to find both slow and quick changes of the split."""
MOST_DISPERSION, FITTING_ROUNDS = 4, 10
"""How many times the variance of counts is too much. Real counts vary somewhat more than theory says."""
MOST_CELLS = 10**7
FEWEST_IN_A_RUN = 5
"""Shorter runs of one arm, on average, may be chance and not sorting."""
MOST_CERTAIN = 0.5


def is_timed(log: LogData) -> bool:
    """Tell whether a log says in which order its decisions were made."""
    return log.time is not None or bool(log.in_order)


def is_agents(log: LogData) -> bool:
    """Tell whether a log has the columns that an agent writes."""
    return log.every_arm_had_a_chance is not None and log.offered is not None


def is_mostly_certain(log: LogData) -> bool:
    """Tell whether most rows had a probability of 1, which says nothing of how their arms were chosen."""
    return log.probability is not None and bool((log.probability == 1).mean() > MOST_CERTAIN)


def faults(log: LogData, order: Any) -> Iterator[str]:
    """Check the probabilities. `order` puts the rows in the order of their times."""
    timed = is_timed(log)
    if log.probability is None:
        if log.slot is not None and not timed and split_changes(log, log.slot):
            yield "the arms' shares differ between the slots; give probability= or time="
        return
    if is_mostly_certain(log) and log.offered is None and len(log.arms) > 1:
        if log.context is not None:
            yield (
                "the rule was mostly certain, and may have sent each arm its own kind of user; log with one "
                "that explores or, if it never saw the contexts, give context=[]"
            )
        elif not timed:
            yield "the rule was mostly certain, so arms must be matched by time; give time= or in_order=True"
    if mismatch := count_mismatch(log, order, timed):
        yield (
            f"{mismatch}. Rows may have been lost or repeated: mend the log. If an arm was not always on "
            "offer, give offered=; if the probabilities are wrong, correct them or give probability=None"
        )


def count_mismatch(log: LogData, order: Any, timed: bool) -> str:
    """Say if an arm's count, beside the busiest arm's, is a sample ratio mismatch."""
    assert log.probability is not None
    rows = Rows(log.arm, log.reward, timed, None, log.probability, log.offered, log.probability < 1)
    rows = rows._replace(trials=log.trials, cluster=log.user).take(order)
    times = np.arange(len(log)) if log.time is None else log.time[order]
    by_arm, busiest = rows.by_arm(len(log.arms)), int(log.decisions().argmax())
    limit = -special.ndtri(FALSE_ALARMS / (2 * max(len(log.arms) - 1, 1)))
    for arm, own in enumerate(by_arm):
        sides = [rows.against(own, busiest), rows.against(by_arm[busiest], arm)]
        if arm == busiest or not all(map(len, sides)):
            continue
        if timed and (log.time is not None or log.trials is None):  # arms may come and go
            start, end = max(times[each[0]] for each in sides), min(times[each[-1]] for each in sides)
            sides = [each[(times[each] >= start) & (times[each] <= end)] for each in sides]
        if all(map(len, sides)) and abs((found := imbalance(rows, *sides))[0]) > limit:
            ratio = found[1]
            return (
                f"{log.arms[arm]!r} has {abs(ratio - 1):.1%} {'fewer' if ratio < 1 else 'more'} "
                f"{'decisions' if log.user is None else 'users'} than the probabilities imply, beside "
                f"{log.arms[busiest]!r}"
            )
    return ""


def imbalance(rows: Rows, mine: NDArray[np.intp], its: NDArray[np.intp]) -> tuple[float, float]:
    """Compare two arms' sums of 1 / probability. Return their difference as a z score, and their ratio."""
    assert rows.probability is not None
    pair = np.concatenate([mine, its])
    terms, counts = np.repeat([1, -1], [len(mine), len(its)]) / rows.probability[pair], rows.counts(pair)
    if rows.cluster is not None:  # each user counts once, since an arm may make users come back
        users = np.unique(rows.cluster[pair], return_inverse=True)[1]
        terms = np.bincount(users, terms * counts) / np.bincount(users, counts)
        counts = np.ones(len(terms))
    up, down = np.maximum(terms, 0) @ counts, np.maximum(-terms, 0) @ counts
    gap = max(abs(up - down) - ROUNDING * (up + down) / 2, 0)
    # The rows that seem to be missing would have added to the variance.
    largest = abs(terms.min() if up > down else terms.max())
    return gap / np.sqrt(terms**2 @ counts + largest * gap + 1), up / (down or 1)


def spread_faults(log: LogData, days: NDArray[Any] | None) -> Iterator[str]:
    """Check that totals vary as counts of successes do, given a factor for each arm and each day.

    Without dates, the arms' first rows are taken for one day, their second rows for the next, and so on.
    """
    assert log.trials is not None
    if days is None:
        days = np.empty(len(log), np.intp)
        for own in log.by_arm(np.arange(len(log))):
            days[own] = np.arange(len(own))
    day, due = np.unique(days, return_inverse=True)[1], log.trials.astype(float)
    for group in (day, log.arm) * FITTING_ROUNDS:
        due *= (np.bincount(group, log.reward) / np.maximum(np.bincount(group, due), 1e-30))[group]
    pearson, freedom = ((log.reward - due) ** 2 / (due + 1)).sum(), len(log) - day.max() - len(log.arms)
    if freedom > 0 and pearson > max(MOST_DISPERSION * freedom, special.chdtri(freedom, FALSE_ALARMS)):
        yield (
            "the totals vary far more than counts of successes would; give the verdict the least and most "
            "that one trial can pay, as in reward_range=(0, 1)"
        )


def order_faults(log: LogData, order: Any) -> Iterator[str]:
    """Check what the order of the rows shows, where the method takes no notice of it."""
    if log.in_order and log.time is None and is_sorted(log.reward):
        yield "the rows are sorted by reward, and so are not in order; give time=, or leave out in_order"
    is_weighted = log.probability is not None and (log.time is None or not is_mostly_certain(log))
    if log.in_order is not None or is_weighted:
        return
    rows = np.arange(len(log))[order]
    first = begins(np.zeros(len(log)) if log.time is None else log.time[rows])
    period, steps = first.cumsum() - 1, np.diff(log.reward[rows])[~first[1:]]
    cells = np.unique(period * len(log.arms) + log.arm[rows])
    # Rows that are grouped by arm, or sorted by reward, cannot be in the order of the decisions.
    if (first | begins(log.arm[rows])).sum() == len(cells) or is_monotone(steps):
        return
    position = np.arange(len(log)) if log.trials is None else rounds(log.arm[rows])
    if shares_change(log, rows, position, period) and not is_sorted_within_groups(log):
        yield (
            f"the arms' shares change along the rows{'' if log.time is None else ' of the same time'}. If "
            "the rows are in the order of the decisions, give in_order=True; if the split was fixed and "
            "their order means nothing, give in_order=False"
        )


def is_sorted_within_groups(log: LogData) -> bool:
    """Tell whether rows are sorted by an unread column and then by arm, and its groups share one split."""
    for column in log.unread.values():
        first = begins(column)
        group = first.cumsum() - 1
        runs = (first | begins(log.arm)).sum()
        if runs * FEWEST_IN_A_RUN > len(log) or first.sum() > len(np.unique(column)):
            continue
        if runs == len(np.unique(group * len(log.arms) + log.arm)) and not split_changes(log, group):
            return True
    return False


def is_sorted(rewards: NDArray[Any]) -> bool:
    """Tell whether rewards only ever rise, or only ever fall, which chance would not bring about."""
    return is_monotone(np.diff(rewards)) and (rewards != rewards[len(rewards) // 2]).sum() >= FEWEST_SORTED


def split_changes(log: LogData, column: NDArray[Any], filled: Any = slice(None)) -> bool:
    """Tell whether an arm's share changes along the values of a column."""
    rows = np.arange(len(log))[filled]
    rows = rows[column[rows].argsort(kind="stable")]
    return shares_change(log, rows, column[rows], np.zeros(len(rows), np.intp))


def shares_change(
    log: LogData, rows: NDArray[np.intp], position: NDArray[Any], period: NDArray[np.intp]
) -> bool:
    """Apply Pearson's test to blocks of some rows, within each period. Rows of one position stay together."""
    arms, counts = len(log.arms), np.ones(len(rows)) if log.trials is None else log.trials[rows].astype(float)
    if log.user is not None:  # a user's later visits to an arm were not drawn afresh
        firsts = np.sort(np.unique(log.user[rows] * np.int64(arms) + log.arm[rows], return_index=True)[1])
        rows, position, period, counts = rows[firsts], position[firsts], period[firsts], np.ones(len(firsts))
    totals = np.bincount(period, counts)
    earlier = np.maximum.accumulate((begins(position) | begins(period)) * (counts.cumsum() - counts))
    progress = (earlier - (totals.cumsum() - totals)[period]) / totals[period]
    for blocks in BLOCKS:
        cells = (len(totals), blocks, arms)
        if math.prod(cells) > min(counts.sum(), MOST_CELLS):
            break
        cell = np.ravel_multi_index((period, (progress * blocks).astype(np.intp), log.arm[rows]), cells)
        seen = np.bincount(cell, counts, math.prod(cells)).reshape(cells)
        sizes = seen.sum(axis=2, keepdims=True)
        shares = seen.sum(axis=1, keepdims=True) / np.maximum(totals, 1)[:, np.newaxis, np.newaxis]
        # The added 1 keeps cells in which little is due from raising false alarms.
        pearson = ((seen - sizes * shares) ** 2 / (sizes * shares * (1 - shares) + 1)).sum(axis=(0, 1))
        freedom = np.count_nonzero(sizes) - np.count_nonzero(totals)
        if freedom and special.chdtrc(freedom, pearson.max()) < FALSE_ALARMS / arms / len(BLOCKS):
            return True
    return False
