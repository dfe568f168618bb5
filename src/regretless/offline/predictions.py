"""The predicted rewards that the doubly robust estimator starts from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.logs.data import LogData
from regretless.offline.policies import Choices, aligned, column_names
from regretless.offline.reward_model import reward_model
from regretless.offline.situations import Situations
from regretless.offline.slates import Attention
from regretless.offline.units import Rows
from regretless.readers.columnar import in_pandas

MOST_CELLS = 2**28
"""A log with more rows times arms gets no model by default, as its predictions would take over 2 GB."""
Predictor: TypeAlias = Callable[[Rows], tuple[Any, Any]]
"""For some rows, the predicted rewards of the policy's choice and of the logged arm."""


class Predictions(NamedTuple):
    """Predicted rewards, with a column for each arm, and one row or as many as the log."""

    table: Floats
    source: Literal["user", "contexts", "means"]

    @classmethod
    def of(cls, log: LogData, probabilities: Floats, predictions: Any, regressor: Any) -> Predictions:
        """Take the user's predictions, or else make them from the contexts, if there are any."""
        has_features = log.context is not None or log.arm_rows is not None
        if regressor is not None and predictions is not None:
            raise InputError("model and predictions are both given, but a model makes predictions; give one")
        if regressor is not None and not has_features:
            raise InputError("model needs contexts to learn from; name their columns, as in context=['age']")
        if predictions is not None:
            return cls(prediction_table(log, predictions), "user")
        is_too_large = len(log) * len(log.arms) > MOST_CELLS
        if regressor is None and (not has_features or log.trials is not None or is_too_large):
            return cls(arm_means(log), "means")
        model = reward_model(log, probabilities, regressor)
        table = model.predictions(Situations.of(log), model.folds)
        if log.slate is not None and (attention := Attention.of(log, probabilities)) is not None:
            table *= attention.values[log.slot, None]
        return cls(np.clip(table, log.reward.min(), log.reward.max(), out=table), "contexts")

    def predictor(self, log: LogData, chosen: Choices) -> Predictor | None:
        """Return what predicts for a policy, unless that needs more of its probabilities than are known."""
        if self.source == "means" or (self.source == "contexts" and chosen.expected is None):
            return left_out_means(log, chosen, self.table[0])
        return given(log, chosen, self.table)


def arm_means(log: LogData) -> Floats:
    """Return each arm's mean reward, as a table of one row."""
    return np.bincount(log.arm, log.reward, len(log.arms))[np.newaxis] / np.maximum(log.decisions(), 1)


def left_out_means(log: LogData, chosen: Choices, means: Floats) -> Predictor:
    """Predict each row from all the others: by its arm's mean or, failing that, by the overall mean."""
    pulls, expected, rewards = log.decisions(), chosen.expected, log.mean_reward
    total = int(pulls.sum())
    overall = float(log.reward.sum()) / total
    # Leaving a row out moves a mean away from that row's reward, by its deviation times a leverage.
    centre = np.where(pulls > 1, means, overall)
    leverage = 1 / (np.where(pulls > 1, pulls, total) - 1)

    def by_arm(rows: Rows) -> tuple[Floats, Floats]:
        assert expected is not None
        arm = log.arm[rows].astype(np.intp)
        predicted = centre[arm] + (centre[arm] - rewards[rows]) * leverage[arm]
        return expected[rows] + chosen.chance[rows] * (predicted - means[arm]), predicted

    def pooled(rows: Rows) -> tuple[Floats, Floats]:
        predicted = overall + (overall - rewards[rows]) / (total - 1)
        return predicted, predicted

    return pooled if expected is None else by_arm


def given(log: LogData, chosen: Choices, table: Floats) -> Predictor | None:
    """Use a table of predictions, if the policy's whole distribution is known."""
    if (expected := chosen.expected) is None:
        return None
    full = np.broadcast_to(table, (len(log), len(log.arms)))
    return lambda rows: (expected[rows], np.take_along_axis(full[rows], log.arm[rows, None], 1)[:, 0])


def prediction_table(log: LogData, predictions: Any) -> Floats:
    """Check the user's predictions, and give them a column for each of the log's arms."""
    if isinstance(predictions := in_pandas(predictions), pd.DataFrame):
        predictions = aligned(log, predictions, "predictions")
    if isinstance(predictions, Mapping | pd.Series):
        columns = {arm: np.atleast_1d(value) for arm, value in predictions.items()}
        if len(set(map(np.shape, columns.values()))) > 1 or any(each.ndim > 1 for each in columns.values()):
            raise InputError("predictions must have one number for every arm, or a list of one length")
        predictions = pd.DataFrame(columns)
    if isinstance(predictions, pd.DataFrame):
        names = column_names(predictions, "predictions", log.arms)
        if missing := sorted(set(log.arms) - set(names)):
            raise InputError(f"predictions has nothing for arm {missing[0]!r}; give one for every arm")
        predictions = predictions.set_axis(names, axis=1)[list(log.arms)]
    table = np.atleast_2d(checks.reals("predictions", predictions, dimensions=(1, 2)))
    if table.shape not in ((1, len(log.arms)), (len(log), len(log.arms))):
        raise InputError(
            f"predictions has shape {np.shape(predictions)}; give {{arm: reward}}, or a table of "
            f"{len(log):,} rows with a column for each of the {len(log.arms):,} arms"
        )
    return table
