"""Weights timed rows so that each pair of arms is compared on like users at like times.

    weight = mass · share

The *mass* is 1, or else scale / probability, so that an arm's rows stand for all users. The pair shares the
scale, which follows the rarer arm's recent probability, so that a time when one is starved counts little.

The *share* is the other arm's part of the pair's recent mass, as in `sequential.record`. Each row uses up its
own arm's share and adds to the other's, so the two arms' weights stay level however the traffic moves.

Rows of the same time form a period. In a long one, the share is that of the period itself, as in Mantel and
Haenszel's test. A row's own user never affects the scale or the share, which would undo the probabilities.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from regretless.base.checks import Floats
from regretless.experiments.rows import Rows, begins
from regretless.experiments.sequential import FORGETTING, SLOWER, TINY, forecast


class Groups:
    """Runs of neighbouring rows, given by the first row of each. With None, each row is its own."""

    def __init__(self, first: NDArray[np.bool_] | None) -> None:
        self.starts: Any = slice(None) if first is None else np.flatnonzero(first)
        self.of_row: Any = slice(None) if first is None else first.cumsum() - 1

    def total(self, values: Floats) -> Floats:
        """Add up a value of each row."""
        return values if isinstance(self.starts, slice) else np.add.reduceat(values, self.starts)


def running_mean(values: Floats, steps: Floats, starts: Any, initial: Any) -> tuple[Floats, Floats]:
    """Return a mean before and after each step toward a value. At each start, it takes an initial value."""
    kept, after = 1 - steps, steps * values
    after[starts] += kept[starts] * initial
    kept[starts] = 0
    # after[t] = kept[t]·after[t-1] + steps[t]·values[t] is a bidiagonal system.
    bands = np.zeros((2, len(kept)), order="F")
    bands[1, :-1] = -kept[1:]
    after = blas.dtbsv(1, bands, after, lower=1, diag=1, overwrite_x=1)
    before = np.roll(after, 1)
    before[starts] = initial
    return before, after


class Rarity(NamedTuple):
    """The recent mean, over an arm's rows, of 1 / min(p, 1 - p). No rival had more of a chance than 1 - p."""

    periods: NDArray[np.integer]
    values: Floats
    """The mean at the start, and after each of the periods."""

    @classmethod
    def of(cls, rows: Rows, own: NDArray[np.intp], earlier: float) -> Rarity:
        """Follow an arm's rows. `earlier` is where rows before these left it, or 0."""
        assert rows.probability is not None
        own = own[rows.probability[own] < 1]
        if not len(own):
            return cls(own, np.array([earlier]))
        period, chances = (own if rows.period is None else rows.period[own]), rows.probability[own]
        groups, counts = Groups(begins(period)), rows.counts(own)
        sizes = groups.total(counts)
        means = groups.total(counts / np.minimum(chances, 1 - chances)) / sizes
        first = earlier or means[0]
        after = running_mean(means, 1 - (1 - FORGETTING) ** sizes, 0, first)[1]
        return cls(period[groups.starts], np.append(first, after))

    def before(self, periods: NDArray[np.integer]) -> Floats:
        """Return the mean as each period begins."""
        return self.values[self.periods.searchsorted(periods)]


class Matcher:
    """Weights some timed rows, a pair of arms at a time.

    shares: the recent and the slow ones, by stratum, arm and rival, as earlier rows left them. They are
        updated in place. Strata beyond those start from 0.
    rarities: each arm's, likewise.
    """

    def __init__(self, rows: Rows, by_arm: list[NDArray[np.intp]], shares: Floats, rarities: Floats) -> None:
        self.rows, self.shares = rows, shares
        if rows.probability is not None:
            self.rarities = [Rarity.of(rows, *each) for each in zip(by_arm, rarities, strict=True)]
            rarities[:] = [each.values[-1] for each in self.rarities]
            if rows.period is not None:
                periods = Groups(begins(rows.period))
                self.traffic = periods.total(rows.counts(slice(None)))[periods.of_row]

    def weights(self, pair: NDArray[np.intp], arms: tuple[int, int]) -> tuple[NDArray[np.intp], Floats]:
        """Return the rows of two arms, in any order, and their weights."""
        rows, pair = self.rows, np.sort(pair, kind="stable")
        if rows.stratum is None:
            strata, starts = np.zeros(1, int), np.zeros(1, int)
            groups = Groups(None if rows.period is None else begins(rows.period[pair]))
        else:
            pair = pair[rows.stratum[pair].argsort(kind="stable")]
            first = begins(rows.stratum[pair])
            groups = Groups(None if rows.period is None else first | begins(rows.period[pair]))
            strata, starts = rows.stratum[pair[first]], np.flatnonzero(first[groups.starts])
        counts, is_first = rows.counts(pair), rows.arm[pair] == arms[0]
        # How far a period goes by the past, and not by its own rows.
        carried = 1.0 if rows.period is None else np.maximum(1 - FORGETTING * (groups.total(counts) - 1), 0)
        mass = self.masses(pair, arms, is_first, groups, carried)
        first_mass, second_mass = (groups.total(counts * mass * each) for each in (is_first, ~is_first))
        total = np.maximum(first_mass + second_mass, TINY)
        steps = np.minimum(FORGETTING * carried * total, 1)
        recent = [
            self.recent_shares(other / total, steps, starts, strata, cell)[groups.of_row]
            for other, cell in ((second_mass, arms), (first_mass, arms[::-1]))
        ]
        share = np.where(is_first, *recent)
        if rows.period is not None:
            other = np.where(is_first, second_mass[groups.of_row], first_mass[groups.of_row])
            in_period = other / np.maximum(total[groups.of_row] - mass, np.maximum(other, TINY))
            share = in_period + np.asarray(carried)[groups.of_row] * (share - in_period)
        return pair, mass * share

    def masses(
        self, pair: NDArray[np.intp], arms: tuple[int, int], is_first: Any, groups: Groups, carried: Any
    ) -> Any:
        """Return the mass of one decision of each row. That of a certain choice is 1."""
        rows = self.rows
        if rows.probability is None:
            return 1.0
        period = (pair if rows.period is None else rows.period[pair])[groups.starts]
        scale = 1 / np.maximum(np.maximum(*(self.rarities[arm].before(period) for arm in arms)), 1)
        if rows.period is not None:
            fewer = np.minimum(*(groups.total(rows.counts(pair) * each) for each in (is_first, ~is_first)))
            scale = carried * scale + (1 - carried) * fewer / self.traffic[pair[groups.starts]]
        chances = rows.probability[pair]
        return np.where(chances < 1, scale[groups.of_row] / chances, 1.0)

    def recent_shares(
        self, targets: Floats, steps: Floats, starts: Any, strata: NDArray[Any], cell: tuple[int, int]
    ) -> Floats:
        """Return a rival's recent share as each period begins, and keep the last of each stratum."""
        kept, shares = strata < self.shares.shape[1], []
        lasts = np.append(starts[1:], len(steps))[kept] - 1
        for stored, pace in zip(self.shares[:, :, cell[0], cell[1]], (steps, steps / SLOWER), strict=True):
            initial = np.zeros(len(strata))
            initial[kept] = stored[strata[kept]]
            before, after = running_mean(targets, pace, starts, initial)
            stored[strata[kept]] = after[lasts]
            shares.append(before)
        return forecast(*shares)  # type: ignore[no-any-return]
