"""Corrects a model for arms that were on offer only in better or worse circumstances than the others.

An arm that joined in a good season looks good, and no weight can mend that, since it had no chance before.
The other arms show what the season was worth. So what the model leaves unexplained is fitted as

    residual ≈ level(arm) + effect(the set of arms on offer)

and each arm's predictions lose the mean effect of the rows in which it was pulled.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from regretless.base.checks import Floats
from regretless.logs.data import LogData
from regretless.offline.situations import FOLDS, Lessons, RewardModel, Situations

RIDGE = 10.0
"""The belief that a set has no effect is worth this many rows."""


@dataclass(frozen=True, eq=False)
class CorrectedModel(RewardModel):
    """Another model's predictions, with a constant added for each arm."""

    model: RewardModel
    folds: NDArray[np.int8]
    offsets: Floats
    """By the fold that was left out, and by arm."""

    def in_parts(self, asked: Situations, *folds: NDArray[Any]) -> Iterator[tuple[slice, list[Floats]]]:
        offsets = self.offsets[:, asked.arms]
        for rows, tables in self.model.in_parts(asked, *folds):
            yield rows, [table + offsets[fold[rows]] for table, fold in zip(tables, folds, strict=True)]

    def weights(self) -> Floats | None:
        if (weights := self.model.weights()) is not None:
            weights[:, 0] += self.offsets[-1]
        return weights


def corrected(model: RewardModel, log: LogData, probabilities: Floats) -> RewardModel:
    """Correct a model that fits each arm by itself, if the arms on offer differ from row to row."""
    if log.arm_rows is not None or log.offered is None or not np.ptp(log.offered.of_row):
        return model
    lessons, shape = Lessons.of(log, probabilities), (len(log.arms), len(log.offered.sets))
    residuals, sets = lessons.rewards.copy(), log.offered.of_row
    for rows, (predicted,) in model.in_parts(Situations.of(log), model.folds):
        residuals[rows] -= np.take_along_axis(predicted, log.arm[rows, None], 1)[:, 0]

    def without(fold: int) -> Floats:
        weights = lessons.weights * (model.folds != fold)
        cells = (sparse.csr_array((each, (log.arm, sets)), shape) for each in (weights, weights * residuals))
        return -mean_effects(*cells)

    return CorrectedModel(model, model.folds, np.array(list(map(without, range(FOLDS + 1)))))


def mean_effects(weights: Any, sums: Any) -> Floats:
    """Return each arm's mean effect, given the weight and the weighted residuals of each arm in each set."""
    of_arm, of_set = weights.sum(axis=1), weights.sum(axis=0) + RIDGE
    # The effects are eliminated, since there may be a set for nearly every row.
    shares = weights.multiply(1 / of_set)
    gram = np.diag(of_arm) - (shares @ weights.T).toarray()
    levels = np.linalg.lstsq(gram, sums.sum(axis=1) - shares @ sums.sum(axis=0), rcond=None)[0]
    effects = (sums.sum(axis=0) - weights.T @ levels) / of_set
    return weights @ effects / np.where(of_arm > 0, of_arm, 1)  # type: ignore[no-any-return]
