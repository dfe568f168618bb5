"""Fits the reward model that suits a log: the user's regressor, or else a linear one."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from regretless.base.checks import Floats
from regretless.logs.data import LogData
from regretless.offline.bilinear_model import BilinearModel
from regretless.offline.linear_model import LinearModel
from regretless.offline.regressor_model import RegressorModel
from regretless.offline.situations import Lessons, RewardModel, Situations

FITTED: WeakKeyDictionary[LogData, RewardModel] = WeakKeyDictionary()
"""Learning a policy and valuing it on the same log need the same fit."""


def reward_model(log: LogData, probabilities: Floats, regressor: Any = None) -> RewardModel:
    """Fit a log that has contexts, or features of its arms."""
    if regressor is not None:
        return RegressorModel.fitted(regressor, Situations.of(log), Lessons.of(log, probabilities))
    if log not in FITTED:
        kind = LinearModel if log.arm_rows is None else BilinearModel
        FITTED[log] = kind.fitted(Situations.of(log), Lessons.of(log, probabilities))
    return FITTED[log]
