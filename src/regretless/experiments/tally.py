"""All that the test needs of some rewards. Later ones can be added, so the rewards need not be kept."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.experiments.rows import Rows
from regretless.experiments.sequential import Sums, terms
from regretless.experiments.weights import Matcher

PAGE = 2**14
"""How many rows for each arm to weight at a time, which bounds the memory."""
MOST_SHARES = 2**14
"""How many recent shares are kept for later rows. Strata beyond those start afresh."""
MOST_LOOKS, ROWS_IN_A_LOOK = 60, 20


@dataclass(frozen=True)
class Tally:
    """The sums of `sequential`, the range of the rewards, and where the weights stand."""

    sums: Floats
    """By field of `Sums`, arm and rival."""
    rewards: NDArray[np.int64]
    """Each arm's number of them."""
    paid: NDArray[np.bool_]
    """Whether any of them was other than 0."""
    shares: Floats
    rarities: Floats
    """These two are the state of a `Matcher`."""
    origin: float = 0.0
    """What is taken from each reward in the sums."""
    lowest: float = 0.0
    highest: float = 0.0
    is_binary: bool = True

    @classmethod
    def empty(cls) -> Tally:
        """Return that of no arms."""
        sums, shares = np.zeros((len(Sums._fields), 0, 0)), np.zeros((2, 1, 0, 0))
        return cls(sums, np.zeros(0, np.int64), np.zeros(0, bool), shares, np.zeros(0))

    def as_data(self) -> dict[str, Any]:
        """Return what JSON can hold."""
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Tally:
        """Undo `as_data`."""
        fields: dict[str, Any] = {k: np.array(v) if isinstance(v, list) else v for k, v in data.items()}
        return cls(**fields)

    def grown(self, arms: int, strata: int = 1) -> Tally:
        """Return a copy with room for this many arms and strata."""
        checks.require_memory(10 * arms**2, f"{arms:,} arms, in pairs,", "compare fewer arms")
        more = (0, arms - len(self.rewards))
        more_strata = (0, max(min(strata, MOST_SHARES // arms**2) - self.shares.shape[1], 0))
        return replace(
            self,
            sums=np.pad(self.sums, ((0, 0), more, more)),
            rewards=np.pad(self.rewards, more),
            paid=np.pad(self.paid, more),
            shares=np.pad(self.shares, ((0, 0), more_strata, more, more)),
            rarities=np.pad(self.rarities, more),
        )

    def plus(self, rows: Rows, arms: int) -> Tally:
        """Return the tally after some later rows."""
        tally = self.grown(arms, 1 if rows.stratum is None else int(rows.stratum.max(initial=0)) + 1)
        if not len(x := rows.reward):
            return tally
        if not tally.rewards.any():
            middle = float(np.median(x))
            tally = replace(tally, origin=middle, lowest=middle, highest=middle)
        for page in pages(rows, arms):
            for arm, rival, own, weights in weighted(page, arms, tally):
                tally.sums[:, arm, rival] += sums_of(page, own, weights, tally.origin)
        return replace(
            tally,
            rewards=tally.rewards + np.bincount(rows.arm, rows.trials, arms).astype(np.int64),
            paid=tally.paid | (np.bincount(rows.arm[x != 0], minlength=arms) > 0),
            lowest=min(tally.lowest, float(x.min())),
            highest=max(tally.highest, float(x.max())),
            is_binary=tally.is_binary and bool(((x == 0) | (x == 1)).all()),
        )

    def looks(self, rows: Rows, arms: int, most: int) -> tuple[list[Tally], NDArray[np.intp]]:
        """Return the tally after each of some even parts of later rows, and where each part ends."""
        looks = min(most, int(rows.counts(slice(None)).sum()) // ROWS_IN_A_LOOK + 1) if most > 1 else 1
        checks.require_memory(10 * looks * arms**2, f"{arms:,} arms, in pairs,", "compare fewer arms")
        ends, tallies = part_ends(rows, looks), [self]
        for start, end in itertools.pairwise([0, *ends]):
            if rows.cluster is None:
                tallies.append(tallies[-1].plus(rows.take(slice(start, end)), arms))
            else:  # a cluster may have rows in many parts
                tallies.append(self.plus(rows.take(slice(end)), arms))
        return tallies[1:], ends


def part_ends(rows: Rows, parts: int) -> NDArray[np.intp]:
    """Cut the rows into nearly even parts, but never within a period."""
    ends = -(-np.arange(1, parts + 1) * len(rows.arm) // parts)
    return np.unique(
        ends if rows.period is None else rows.period.searchsorted(rows.period[ends - 1], "right")
    )


def pages(rows: Rows, arms: int) -> Iterator[Rows]:
    """Yield the rows a page at a time, unless clusters tie them together."""
    ends = part_ends(rows, len(rows.arm) // (PAGE * arms) + 1 if rows.cluster is None else 1)
    return (rows.take(slice(*span)) for span in itertools.pairwise([0, *ends]))


def weighted(rows: Rows, arms: int, tally: Tally) -> Iterator[tuple[int, int, NDArray[np.intp], Floats]]:
    """Yield each arm, each rival or itself, and the arm's rows with their weights for that comparison."""

    def inverse(own: NDArray[np.intp]) -> Floats:
        return np.ones(len(own)) if rows.probability is None else 1 / np.maximum(rows.probability[own], 1e-12)

    by_arm = rows.by_arm(arms)
    yield from ((arm, arm, own, inverse(own)) for arm, own in enumerate(by_arm))
    matcher = Matcher(rows, by_arm, tally.shares, tally.rarities) if rows.timed else None
    for first, second in itertools.combinations(range(arms), 2):
        mine, its = rows.against(by_arm[first], second), rows.against(by_arm[second], first)
        if matcher is None:
            yield from ((first, second, mine, inverse(mine)), (second, first, its, inverse(its)))
        elif len(mine) or len(its):
            pair, weights = matcher.weights(np.concatenate([mine, its]), (first, second))
            for arm, rival in ((first, second), (second, first)):
                places = np.flatnonzero(rows.arm[pair] == arm)
                yield arm, rival, pair[places], weights[places]


def sums_of(rows: Rows, own: NDArray[np.intp], weights: Floats, origin: float) -> Floats:
    """Add up some weighted rows. A cluster is one reward, its weighted mean, with the weight of them all."""
    x, counts = rows.reward[own] - origin, rows.counts(own)
    if rows.cluster is not None:
        totals, paid = (np.bincount(rows.cluster[own], weights * counts * each) for each in (1, x))
        return np.sum(terms(totals[totals > 0], paid[totals > 0] / totals[totals > 0]), axis=1)  # type: ignore[no-any-return]
    sums = np.array([each @ counts for each in terms(weights, x)])
    if rows.variance is not None:
        sums[-1] += (weights * weights * rows.variance[own]) @ counts
    return sums
