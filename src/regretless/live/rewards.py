"""A record, of a fixed size, of the rewards that an agent's store lacks. Another rule can be taught from it.

The latest rewards are kept as they came. The earlier ones are kept as totals for each arm: how many were 0,
and the count, mean, spread and range of the others.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.primitives import Table

ROWS_AT_ONCE = 2**16
RECENT = 1000
"""How many of the latest rewards are kept as they came."""
ZEROS, COUNT, MEAN, SQUARES, LOW, HIGH, TOTALS = range(7)
"""The places of an arm's totals, and how many there are."""


@dataclass(frozen=True)
class RewardRecord:
    """The latest rewards in a ring, and each arm's totals of the earlier ones."""

    count: Table
    arms: Table
    rewards: Table
    totals: Table
    features: Table
    """Those of each reward in the ring. None where contexts are not kept."""

    @classmethod
    def allocate(cls, arms: int, width: int) -> RewardRecord:
        """Make an empty record, with room for this many features of each reward."""
        features = np.zeros((RECENT, width)) if width else None
        count, codes = np.zeros(1, np.int64), np.zeros(RECENT, np.int64)
        return cls(count, codes, np.zeros(RECENT), np.zeros(arms * TOTALS), features)

    def add(self, arm: int, reward: float, features: Table) -> None:
        """Put a reward in the ring."""
        slot = self.count[0] % len(self.arms)
        if self.count[0] >= len(self.arms):
            self.add_to_totals(self.arms[slot] * TOTALS, self.rewards[slot])
        self.arms[slot], self.rewards[slot] = arm, reward
        if self.features is not None:
            self.features[slot] = features
        self.count[0] += 1

    def add_to_totals(self, at: int, reward: float) -> None:
        """Count a reward that leaves the ring, by Welford's method."""
        totals = self.totals
        if reward == 0:
            totals[at + ZEROS] += 1.0
            return
        first, change = totals[at + COUNT] == 0, reward - totals[at + MEAN]
        totals[at + COUNT] += 1.0
        totals[at + MEAN] += change / totals[at + COUNT]
        totals[at + SQUARES] += change * (reward - totals[at + MEAN])
        totals[at + LOW] = reward if first else min(totals[at + LOW], reward)
        totals[at + HIGH] = reward if first else max(totals[at + HIGH], reward)


def recent_slots(record: RewardRecord) -> NDArray[np.int64]:
    """Return the places of the rewards that are kept as they came, oldest first."""
    count, size = int(record.count[0]), len(record.arms)
    return np.arange(max(count - size, 0), count) % size


def recent(record: RewardRecord) -> tuple[NDArray[np.int64], Floats]:
    """Return their arms and the rewards."""
    slots = recent_slots(record)
    return record.arms[slots], record.rewards[slots]


def reward_range(record: RewardRecord) -> tuple[float, float]:
    """Return the lowest and highest reward, or infinities the wrong way round if there is none."""
    totals = record.totals.reshape(-1, TOTALS)
    ends = [*recent(record)[1], *totals[totals[:, LOW] != 0][:, [LOW, HIGH]].ravel()]
    ends += [0.0] if totals[:, ZEROS].any() else []
    return float(min(ends, default=inf)), float(max(ends, default=-inf))


def two_values(count: int, mean: float, squares: float, low: float, high: float) -> list[tuple[float, int]]:
    """Return values, with their counts, that have this mean and as near this spread as the range allows."""
    if not low < mean < high:
        return [(mean, count)]
    above = min(max(round(count * (mean - low) / (high - low)), 1), count - 1)
    below = count - above
    rise = min(sqrt(squares / count * below / above), high - mean, (mean - low) * below / above)
    return [(mean + rise, above), (mean - rise * above / below, below)]


def stand_ins(record: RewardRecord) -> Iterator[tuple[NDArray[np.int64], Floats]]:
    """Yield arms and rewards with the earlier ones' totals, evenly mixed, and then the latest ones."""
    groups = [
        (arm, value, times)
        for arm, (zeros, count, *moments) in enumerate(record.totals.reshape(-1, TOTALS).tolist())
        for value, times in [(0.0, int(zeros)), *two_values(int(count), *moments)]
    ]
    arms, values, counts = map(np.array, zip(*groups, strict=True))
    batches = -(-int(counts.sum()) // ROWS_AT_ONCE)
    for batch in range(batches):
        sizes = counts * (batch + 1) // batches - counts * batch // batches
        group = np.repeat(np.arange(len(sizes)), sizes)
        rank = np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]
        mixed = group[np.argsort((rank + 0.5) / sizes[group], kind="stable")]
        yield arms[mixed], values[mixed]
    yield recent(record)
