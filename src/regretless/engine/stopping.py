"""Ends a simulated experiment as its owner would end a live one: at the first look that shows a winner."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

import numpy as np

from regretless.base.memory import TableSpec, per_run
from regretless.base.storage import Storage
from regretless.engine.learner import Learner
from regretless.experiments import running, sequential
from regretless.experiments.sequential import UNDECIDED
from regretless.primitives import Number, Table

MOST_ARMS = 100
"""A look compares every pair."""


def stopping_tables() -> dict[str, TableSpec]:
    """Declare the outcome, and the tables of the test."""
    outcome = {"winner": per_run(UNDECIDED, int), "duration": per_run(dtype=int)}
    return outcome | running.running_tables() | {"lowest": per_run(inf), "highest": per_run(-inf)}


@dataclass(frozen=True)
class Stopping:
    """Stands between the rewards and a learner, and judges the arms by those that it passes on."""

    learner: Learner
    observed: Table
    storage: Storage
    confidence: float
    is_fixed_test: bool
    """Whether the rule is an `ABTest`, which ends by its own test."""
    margin: float | None

    def learn(self, step: int, arm: Number, reward: Number, features: Table) -> None:
        """Count a reward, and pass it on."""
        self.learner.learn(step, arm, reward, features)
        state = self.storage.memory
        if not self.is_fixed_test and state.winner == UNDECIDED:
            running.count_reward(state, arm, reward)
            state.lowest, state.highest = min(state.lowest, reward), max(state.highest, reward)

    def look(self, step: int, steps: int) -> None:
        """End the experiment after this step, if it has a winner."""
        state = self.storage.memory
        if state.winner == UNDECIDED:
            state.duration = step
            if self.is_fixed_test:
                state.winner = self.learner.storage.memory.launched
            elif running.is_due(state, step, step == steps):
                running.compare(state, state.wins, self.confidence)
                left = sequential.unbeaten(state.wins)
                if self.margin is not None:
                    running.compare(state, state.wins, self.confidence, self.margin)
                means = np.array([running.rewards_in(state, arm, arm).mean for arm in range(len(left))])
                state.winner = sequential.winner(left, state.wins, means)
