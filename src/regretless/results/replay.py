"""The result of replaying rules on a log."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import counted
from regretless.engine.accumulators import Moments
from regretless.engine.bandit_job import REWARD
from regretless.engine.bandit_loop import ARM_FACTS
from regretless.engine.quantities import Quantity
from regretless.results.bandit import BanditResult
from regretless.results.base import Result
from regretless.results.comparison import RuleRuns
from regretless.results.wording import listed

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Bootstrapped(Moments):
    """Moments whose error is the spread of their means over resampled logs."""

    resampled: Moments
    """Has a run for each resampled log."""

    @property
    def standard_error(self) -> NDArray[np.float64]:
        return np.sqrt(self.resampled.squares / (self.resampled.runs - 1))


class ReplayResult(Result):
    """The reward of each rule. Each `_se` includes the log's own sampling error, so more runs do not end it.

    A log does not tell the arms' true means, so there is no regret and no share of optimal pulls.
    """

    unit = "step"
    _simulated = False
    _other_plots: ClassVar = {}

    def __init__(
        self,
        entries: dict[str, RuleRuns],
        seed: int,
        rows: int,
        rows_left_out: int,
        arms_left_out: tuple[str, ...],
    ) -> None:
        super().__init__(entries, seed)
        self.steps = self._job.length
        """The rows that each run accepted."""
        self.rows = rows
        """The rows of the log."""
        self.rows_left_out = rows_left_out
        """Those in which not every arm had a chance."""
        self.arms_left_out = arms_left_out
        """Those that too seldom had a chance along with the others."""

    def arms(self, run: int | None = None) -> pd.DataFrame:
        """Return each arm's `pulls` and final `estimate`, averaged over runs or in one run."""
        return BanditResult(self._entries, self.seed).arms(run).drop(columns=ARM_FACTS[0])

    def frames(self) -> dict[str, pd.DataFrame]:
        return {**super().frames(), "arms": self.arms()}

    def _heading(self) -> str:
        runs = counted(self.runs, "run")
        return f"Replay of {self.rows:,} rows: {runs} of {self.steps:,} accepted steps, rng={self.seed}"

    def notes(self) -> list[str]:
        notes = super().notes()
        if self.arms_left_out:
            arms = listed(list(map(repr, self.arms_left_out)))
            notes.append(f"Left out {arms}, which too seldom had a chance along with the other arms.")
        if self.rows_left_out:
            why = "other arms" if self.arms_left_out else "not every arm"
            notes.append(f"Left out {self.rows_left_out:,} rows in which {why} had a chance.")
        return notes

    @property
    def _measures(self) -> dict[str, Quantity]:
        return {REWARD.name: REWARD}
