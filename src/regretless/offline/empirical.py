"""A log as a bandit problem."""

from __future__ import annotations

import numpy as np

from regretless.logs.data import LogData
from regretless.offline.support import probabilities, require_every_arm
from regretless.problems.bandit.empirical import EmpiricalBandit


def empirical_bandit(log: LogData, assume_uniform: bool) -> EmpiricalBandit:
    """Return the problem that `Log.to_problem` describes."""
    log = log.by_decision()
    logged = probabilities(log, assume_uniform)
    if (complete := log.complete_rows()) is not None and complete.any():
        log, logged = log.take(complete), logged[complete]
    require_every_arm(log, logged)
    rewards, weights = [], []
    for paid, chance in zip(log.by_arm(log.reward), log.by_arm(logged), strict=True):
        distinct, position = np.unique(paid, return_inverse=True)
        rewards.append(distinct)
        weights.append(np.bincount(position, chance.min() / chance))
    return EmpiricalBandit(rewards, weights, names=log.arms)
