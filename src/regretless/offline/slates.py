"""Logs of slates, in which a row's probability is only among the arms that were not placed above it.

An arm that was placed above had no chance in a lower slot, but its reward was seen. If each slot scales every
arm's reward by its attention, that reward, rescaled, stands in for the one that it would have earned below.

The ratio of two neighbouring slots' attention needs no model of the arms. With r a row's reward and p its
probability, r·(1/p - 1) in the upper slot and r/p in the lower one both estimate the total reward of the
arms that the upper one left over, each times its own slot's attention.

Li et al. (2018), Offline Evaluation of Ranking Policies with Click Models, for the position-based model.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.logs.data import LogData

MOST_UNEVEN = 0.01
"""The share of neighbouring slots that may have had different arms on offer, beside the upper one's own."""


class Attention(NamedTuple):
    """How much each slot's rewards are worth, with the top slot's as 1."""

    values: Floats
    influence: Floats
    """By pair of neighbouring slots and by row: the row's part in the error of their log ratio."""

    @classmethod
    def of(cls, log: LogData, probabilities: Floats) -> Attention | None:
        """Estimate it, if the log has slates and can show it."""
        if log.slate is None or log.slot is None:
            return None
        ratios, influence = np.ones(len(log.slots)), np.zeros((len(log.slots) - 1, len(log)))
        for slot in range(len(influence)):
            lower = np.flatnonzero((log.slot == slot + 1) & (log.rows_above[:, slot] >= 0))
            upper = log.rows_above[lower, slot]
            above = log.reward[upper] * (1 / probabilities[upper] - 1)
            below = log.reward[lower] / probabilities[lower]
            if not above.sum() * below.sum() > 0 or is_uneven(log, upper, lower):
                return None
            ratios[slot + 1] = below.sum() / above.sum()
            influence[slot, upper], influence[slot, lower] = -above / above.sum(), below / below.sum()
        return cls(ratios.cumprod(), influence)

    def borrowed(self, log: LogData, shares: Floats) -> Floats:
        """Return what each row earns from the arms above it, of which a policy plays these shares there.

        The attention's error is added, in terms that sum to 0, so that intervals allow for it.
        """
        assert log.slot is not None
        earned = shares * log.reward[log.rows_above] * self.values[log.slot, None] / self.values[:-1]
        for_pair = [earned[log.slot > slot, : slot + 1].sum() for slot in range(len(self.influence))]
        return np.asarray(earned.sum(axis=1) + np.array(for_pair) @ self.influence)


def is_uneven(log: LogData, upper: NDArray[np.intp], lower: NDArray[np.intp]) -> bool:
    """Tell whether the lower rows often had arms on offer that the upper ones lacked, or the other way."""
    if log.offered is None:
        return False
    sizes = log.offered.sets.sum(axis=1)[log.offered.of_row]
    is_even = (sizes[upper] == sizes[lower] + 1) & log.offered.sets[log.offered.of_row[upper], log.arm[lower]]
    return bool(1 - is_even.mean() > MOST_UNEVEN)
