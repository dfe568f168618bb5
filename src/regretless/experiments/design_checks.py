"""Checks that a log's rows are as it declares. Each fault names the argument that settles it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from regretless.experiments.rows import Rows, begins, rounds
from regretless.logs.data import LogData

FALSE_ALARMS = 0.001
"""How often chance alone may make a sound log fail one check."""
ROUNDING = 0.002
"""How far two arms' counts may be off because probabilities were written as 0.333."""
BLOCKS = (2, 8, 32, 128, 512)
"""Into how many parts a log is cut, to find both slow and quick changes of the split."""
FEWEST_SORTED = 20
"""Rewards in order are no accident if this many differ from the median."""
MOST_CERTAIN = 0.5


def is_agents(log: LogData) -> bool:
    """Tell whether a log has the columns that an agent writes."""
    return log.every_arm_had_a_chance is not None and log.offered is not None


def faults(log: LogData, order: Any) -> Iterator[str]:
    """Check the probabilities. `order` puts the rows in the order of their times."""
    timed = log.time is not None or bool(log.in_order)
    if log.probability is None:
        if log.slot is not None and not timed and split_changes(log, log.slot):
            yield "the arms' shares differ between the slots; give probability= or time="
        return
    if (log.probability == 1).mean() > MOST_CERTAIN and log.offered is None and len(log.arms) > 1:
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


def order_faults(log: LogData) -> Iterator[str]:
    """Check what the order of the rows shows."""
    if log.time is not None or log.in_order is False:
        return
    if log.in_order:
        if is_sorted(log.reward):
            yield "the rows are sorted by reward, and so are not in order; give time=, or leave out in_order"
    elif log.probability is None and begins(log.arm).sum() > len(log.arms) and not is_sorted(log.reward):
        position = np.arange(len(log)) if log.trials is None else rounds(log.arm)
        if split_changes(log, position):
            yield (
                "the arms' shares change along the rows. If the rows are in the order of the decisions, give "
                "in_order=True; if the split was fixed and their order means nothing, give in_order=False"
            )


def is_sorted(rewards: NDArray[Any]) -> bool:
    """Tell whether rewards only ever rise, or only ever fall, which chance would not bring about."""
    steps = np.diff(rewards)
    monotone = (steps >= 0).all() or (steps <= 0).all()
    return bool(monotone and (rewards != rewards[len(rewards) // 2]).sum() >= FEWEST_SORTED)


def split_changes(log: LogData, position: NDArray[Any], kept: Any = slice(None)) -> bool:
    """Tell whether an arm's share changes along a column, by Pearson's test on blocks of its values."""
    rows = np.arange(len(log))[kept]
    rows = rows[position[rows].argsort(kind="stable")]
    counts = np.ones(len(rows)) if log.trials is None else log.trials[rows].astype(float)
    if log.user is not None:  # a user's later visits to an arm were not drawn afresh
        visits = log.user[rows].astype(np.int64) * len(log.arms) + log.arm[rows]
        rows = rows[np.sort(np.unique(visits, return_index=True)[1])]
        counts = np.ones(len(rows))
    earlier = np.maximum.accumulate(begins(position[rows]) * (counts.cumsum() - counts))
    arms, finest = len(log.arms), (earlier * BLOCKS[-1] // counts.sum()).astype(np.intp)
    table = np.bincount(finest * arms + log.arm[rows], counts, BLOCKS[-1] * arms)
    for blocks in BLOCKS:
        seen = table.reshape(blocks, -1, arms).sum(axis=1)
        seen = seen[seen.any(axis=1)]
        shares = seen.sum(axis=0) / seen.sum()
        due = seen.sum(axis=1, keepdims=True) * shares
        # The added 1 keeps cells in which little is due from raising false alarms.
        pearson = ((seen - due) ** 2 / (due * (1 - shares) + 1)).sum(axis=0)
        if len(seen) > 1 and special.chdtrc(len(seen) - 1, pearson.max()) < FALSE_ALARMS / arms / len(BLOCKS):
            return True
    return False
