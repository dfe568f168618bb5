"""The user's own regressor as a reward model: anything with scikit-learn's `fit` and `predict`."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.schema import Schema
from regretless.offline.situations import FOLDS, Lessons, RewardModel, Situations, by_fold

FEWEST_ROWS = 20
"""An arm with fewer is predicted to pay the mean of all arms."""
FEW_ARMS = 32
"""If arms with features are no more than this, each also gets a feature that names it."""


@dataclass(frozen=True, eq=False)
class RegressorModel(RewardModel):
    """A copy of the regressor for each arm or, if the arms have features, one for all of them."""

    schema: Schema
    arm_schema: Schema | None
    arms: int
    folds: NDArray[np.int8]
    fits: list[list[Any]]
    """By the fold that was left out, and by arm. A number stands for a constant prediction."""

    @classmethod
    def fitted(cls, regressor: Any, seen: Situations, lessons: Lessons) -> RegressorModel:
        """Fit a log."""
        if isinstance(regressor, type) or not all(hasattr(regressor, name) for name in ("fit", "predict")):
            raise InputError(
                "model must be an object with fit(X, y) and predict(X), such as scikit-learn's "
                f"HistGradientBoostingRegressor(), got {checks.shown(regressor)}"
            )
        arm_schema = None if seen.arm_rows is None else seen.arm_rows.table.features
        model = cls(seen.context.features, arm_schema, len(seen.arms), lessons.folds, [])
        x, groups = (
            seen.context.matrix(model.schema),
            [lessons.arm == arm for arm in seen.arms[: model.copies]],
        )
        if seen.arm_rows is not None:
            table, sets, of_row = seen.arm_rows
            x = model.joined(x, table.matrix(arm_schema)[sets[of_row, lessons.arm]], lessons.arm)
            groups = [np.ones(len(x), bool)]
        for fold in range(FOLDS + 1):
            kept = (lessons.folds != fold) & (lessons.weights > 0)
            mean = float(lessons.rewards[kept] @ lessons.weights[kept] / (lessons.weights[kept].sum() or 1))
            own = (np.flatnonzero(kept & group) for group in groups)
            model.fits.append(
                [
                    fit(regressor, x[rows], lessons.rewards[rows], lessons.weights[rows])
                    if len(rows) >= FEWEST_ROWS
                    else mean
                    for rows in own
                ]
            )
        return model

    @property
    def copies(self) -> int:
        return self.arms if self.arm_schema is None else 1

    def joined(self, x: Floats, of_arms: Floats, arm: NDArray[Any]) -> Floats:
        """Put each row's context beside its arm's features."""
        return np.hstack([x, of_arms, arm[:, None] == np.arange(self.arms * (self.arms <= FEW_ARMS))])

    def in_parts(self, asked: Situations, *folds: NDArray[Any]) -> Iterator[tuple[slice, list[Floats]]]:
        vectors = None if asked.arm_rows is None else asked.arm_rows.table.matrix(self.arm_schema)
        for rows in asked.parts():
            part, tables = asked.take(rows), []
            x = part.context.matrix(self.schema)
            for each in folds:
                tables.append(np.empty((len(x), len(asked.arms))))
                for fold, some in by_fold(each[rows]):
                    if vectors is None or part.arm_rows is None:
                        found = np.transpose([predict(self.fits[fold][arm], x[some]) for arm in asked.arms])
                    else:
                        of_arms = vectors[part.arm_rows.sets[part.arm_rows.of_row[some]].ravel()]
                        pairs = self.joined(
                            x[some].repeat(len(asked.arms), 0), of_arms, np.tile(asked.arms, len(some))
                        )
                        found = predict(self.fits[fold][0], pairs).reshape(len(some), -1)
                    tables[-1][some] = found
            yield rows, tables


def fit(regressor: Any, x: Floats, rewards: Floats, weights: Floats) -> Any:
    """Fit a new copy. If it takes no weights, rows are repeated or left out in proportion to theirs."""
    if rewards.min() == rewards.max():
        return float(rewards[0])
    fresh = (
        regressor.__sklearn_clone__() if hasattr(regressor, "__sklearn_clone__") else copy.deepcopy(regressor)
    )
    if np.allclose(weights := weights / weights.mean(), 1):
        fresh.fit(x, rewards)
    elif "sample_weight" in inspect.signature(fresh.fit).parameters:
        fresh.fit(x, rewards, sample_weight=weights)
    else:
        rows = np.searchsorted(weights.cumsum(), np.arange(len(x)) + 0.5)
        fresh.fit(x[rows], rewards[rows])
    return fresh


def predict(fitted: Any, x: Floats) -> Floats:
    """Return the expected rewards, which for a classifier are not its likeliest ones."""
    if isinstance(fitted, float):
        return np.full(len(x), fitted)
    if hasattr(fitted, "predict_proba") and hasattr(fitted, "classes_"):
        return np.asarray(fitted.predict_proba(x) @ fitted.classes_, float)
    if len(predicted := checks.reals("model.predict(X)", np.ravel(fitted.predict(x)))) != len(x):
        raise InputError(
            f"model.predict gave {len(predicted):,} numbers for {len(x):,} rows; give one for each"
        )
    return predicted
