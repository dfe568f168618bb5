"""What a reward model is asked about, and what every kind of model shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.contexts import Contexts
from regretless.logs.arm_rows import ArmRows
from regretless.logs.data import LogData
from regretless.offline.slates import Attention

FOLDS = 10
UNSEEN = -1
"""The fold of a row that the model did not learn from. It gets the fit to all rows, which is the last."""
FOLD_SEED = 0x5EED_F01D
"""Fixed, so that answers repeat; and unusual, so that it made nobody's simulated log."""
ROWS_AT_ONCE, CELLS_AT_ONCE = 2**13, 2**18


class Situations(NamedTuple):
    """Some contexts, and the arms whose rewards are wanted in each."""

    context: Contexts
    arms: NDArray[np.intp]
    """Their positions among the arms that the model learned from, or -1."""
    arm_rows: ArmRows | None = None

    @classmethod
    def of(cls, log: LogData) -> Situations:
        """Return those of a log's rows, for a model that learns from it."""
        context = Contexts(len(log), {}, {}) if log.context is None else log.context
        return cls(context, np.arange(len(log.arms)), log.arm_rows)

    def take(self, rows: Any) -> Situations:
        """Return some rows."""
        return Situations(self.context.taken(rows), self.arms, self.arm_rows and self.arm_rows.take(rows))

    def parts(self) -> Iterator[slice]:
        """Cut the rows into parts whose predictions take little memory."""
        size = min(ROWS_AT_ONCE, CELLS_AT_ONCE // len(self.arms) + 1)
        return (slice(start, start + size) for start in range(0, len(self.context), size))


class Lessons(NamedTuple):
    """What a model learns from, beside the contexts: a value for each row of a log."""

    arm: NDArray[np.int32]
    rewards: Floats
    weights: Floats
    folds: NDArray[np.int8]

    @classmethod
    def of(cls, log: LogData, probabilities: Floats) -> Lessons:
        """Weight rows by their inverse probability, so that no arm is judged by the users sent to it.

        Each arm's weights sum to its effective sample size, which is what ridges are weighed against. They
        are cut off at √pulls times their expected mean (Ionides, 2008), so that no row stands for its arm.
        """
        pulls, rewards = np.maximum(log.pulls(), 1), log.reward
        weights = np.minimum(1 / probabilities, (len(log) / np.sqrt(pulls))[log.arm])
        sums, squares = (np.bincount(log.arm, each, len(pulls)) for each in (weights, weights**2))
        weights = weights * (sums / np.where(squares > 0, squares, 1))[log.arm]
        if log.slate is not None and log.slot is not None:
            # The arm that is usually on top must not look better for it.
            attention = Attention.of(log, probabilities)
            seen = log.slot == 0 if attention is None else attention.values[log.slot]
            rewards, weights = rewards / np.where(seen, seen, 1), weights * seen
        group = log.groups()
        size = len(log) if group is None else int(group.max()) + 1
        folds = np.random.default_rng(FOLD_SEED).integers(FOLDS, size=size, dtype=np.int8)
        return cls(log.arm, rewards, weights, folds if group is None else folds[group])


class RewardModel(ABC):
    """Predicts each arm's reward, from a fit to a whole log or from one without a tenth of it."""

    folds: NDArray[np.int8]
    """Those of the rows that it learned from."""

    @abstractmethod
    def in_parts(self, asked: Situations, *folds: NDArray[Any]) -> Iterator[tuple[slice, list[Floats]]]:
        """Yield some rows at a time, with their predictions for each way of giving them folds."""

    def weights(self) -> Floats | None:
        """Return each arm's intercept and slopes, for the features as they are, if it has any."""
        return None

    def predictions(self, asked: Situations, folds: NDArray[Any] | None = None) -> Floats:
        """Return each arm's reward in each context, from the fit that left out that row's fold, if any."""
        size = len(asked.context), len(asked.arms)
        what = f"predictions for {size[0]:,} rows and {size[1]:,} arms"
        checks.require_memory(size[0] * size[1], what, "use fewer rows")
        table = np.empty(size)
        for rows, (predicted,) in self.in_parts(asked, np.full(size[0], UNSEEN) if folds is None else folds):
            table[rows] = predicted
        return table


def by_fold(folds: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yield each fold that occurs, with the positions of its rows."""
    return ((fold, np.flatnonzero(folds == fold)) for fold in np.unique(folds).tolist())
