"""Rewards as the test takes them, whether a log or an agent gave them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.logs.offers import Offers


class Rows(NamedTuple):
    """A value for each row in every array. The fields that are given say how the arms are compared."""

    arm: NDArray[np.integer]
    reward: Floats
    """The mean of the row's decisions."""
    timed: bool
    """Whether the rows are in the order of time, so that arms are compared at like times."""
    period: NDArray[np.integer] | None = None
    """A rising number, if some rows share their time. Their order within a period means nothing."""
    probability: Floats | None = None
    """That of the arm, if it may have depended on the user."""
    offered: Offers | None = None
    """A row counts against only the arms that had a chance in it."""
    matched: NDArray[np.bool_] | None = None
    """False for the rows that count against no other arm."""
    stratum: NDArray[np.integer] | None = None
    """Timed rows are matched only with those of the same number."""
    trials: NDArray[np.int64] | None = None
    variance: Floats | None = None
    """That of the rewards within a row of many trials."""
    cluster: NDArray[np.integer] | None = None
    """Rows with the same number are not independent, and count as one observation."""

    def take(self, rows: Any) -> Rows:
        """Return some of the rows."""
        offered = self.offered and Offers(self.offered.sets, self.offered.of_row[rows])
        arrays = (each[rows] if isinstance(each, np.ndarray) else each for each in self)
        return Rows._make(arrays)._replace(offered=offered)

    def by_arm(self, arms: int) -> list[NDArray[np.intp]]:
        """Return the positions of each arm's rows."""
        narrow = self.arm.astype(np.min_scalar_type(arms))  # sorts by radix
        return np.split(narrow.argsort(kind="stable"), np.bincount(self.arm, minlength=arms).cumsum()[:-1])

    def counts(self, rows: Any) -> Floats:
        """Return the number of decisions in each of some rows."""
        return np.ones(len(self.arm[rows])) if self.trials is None else self.trials[rows].astype(float)

    def against(self, rows: NDArray[np.intp], rival: int) -> NDArray[np.intp]:
        """Keep those of some rows that count against a rival."""
        rows = rows if self.matched is None else rows[self.matched[rows]]
        return rows if self.offered is None else rows[self.offered.may_hold(rival, rows)]


def begins(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the first of each run of equal values."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def rounds(arm: NDArray[np.integer]) -> NDArray[np.intp]:
    """Give rows of totals the number of their period. One lasts until an arm comes again."""
    first, seen = np.zeros(len(arm), bool), set[int]()
    for row, each in enumerate(arm.tolist()):
        if each in seen:
            first[row], seen = True, set()
        seen.add(each)
    return first.cumsum()
