"""`Log`: past decisions, with the questions that they can answer."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from regretless.experiments.designs import log_evidence
from regretless.experiments.question import Options, Question, question
from regretless.experiments.standings import Standings
from regretless.experiments.tally import MOST_LOOKS
from regretless.experiments.wording import verdict
from regretless.logs.data import LogData
from regretless.offline.empirical import empirical_bandit
from regretless.problems.bandit.empirical import EmpiricalBandit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from regretless.experiments.history import History


class Log(LogData):
    """Decisions that were made, with a value for each in every array. `read_log` makes one."""

    def summary(
        self, control: Any = None, *, confidence: float = 0.95, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """Return a row for each arm, with intervals that stay valid however often they are read.

        The columns are `rewards` (their number), `mean`, `low`, `high`, `chance_best`, and `lift`, `lift_low`
        and `lift_high`: the arm's mean less the control's, or NaN without a control. If the log fails a check
        that makes the intervals meaningless, they are NaN, and `verdict` says why.

        These options are the same for `winner`, `verdict`, `plot` and `report`:

        better: "higher", or "lower" for such rewards as latency, cost and refunds.
        margin: a loss that does not matter, in the units of the reward. An arm wins once it cannot lose more.
        reward_range: the lowest and highest reward that can occur. By default, those in the log.
        among: the arms that can be best. By default, all that are not retired.

        >>> log = Log(("old", "new"), [0, 1] * 1000, [1, 1, 0, 1, 0, 0, 0, 0] * 250, [0.5] * 2000)
        >>> log.summary(control="old")[["mean", "lift", "lift_low", "lift_high"]].round(2).loc["new"].tolist()
        [0.5, 0.25, 0.19, 0.31]
        """
        return self._standings(confidence, options).table(control)

    def winner(self, confidence: float = 0.95, **options: Unpack[Options]) -> str | None:
        """Return the best arm, or None if `verdict` names none. It is safe to stop at the first answer."""
        standings = self._standings(confidence, options)
        return None if standings.winner is None else standings.arms[standings.winner]

    def verdict(self, confidence: float = 0.95, **options: Unpack[Options]) -> str:
        """Say which arm is best and by how much, or what is known so far, or what must be settled first."""
        return verdict(self._standings(confidence, options))

    def plot(
        self,
        measure: str = "mean",
        control: Any = None,
        *,
        confidence: float = 0.95,
        ax: Axes | None = None,
        **options: Unpack[Options],
    ) -> Axes:
        """Draw each arm's "mean" or "lift" with its interval, or its share of the "traffic", over time."""
        return self._history(control, confidence, options).plot(measure, ax)

    def report(
        self,
        path: str | PathLike[str],
        control: Any = None,
        *,
        confidence: float = 0.95,
        **options: Unpack[Options],
    ) -> Path:
        """Write one HTML file with the verdict, the summary and the plots."""
        return self._history(control, confidence, options).save(path)

    def to_problem(self, *, assume_uniform: bool = False) -> EmpiricalBandit:
        """Return a bandit whose arms resample their logged rewards, for `simulate` and `sweep`.

        Rows are weighted by their inverse probability. Otherwise an arm would be judged by the users and
        days on which the logging policy favoured it. Rows in which not every arm had a chance are left out.
        """
        return empirical_bandit(self, assume_uniform)

    def _question(self, confidence: float, options: Options) -> Question:
        asked = question(self.arms, confidence, **options)
        return asked._replace(among=asked.among or tuple(arm for arm in self.arms if arm not in self.retired))

    def _standings(self, confidence: float, options: Options) -> Standings:
        asked = self._question(confidence, options)
        return Standings(log_evidence(self, asked), asked)

    def _history(self, control: Any, confidence: float, options: Options) -> History:
        from regretless.experiments.history import History  # Matplotlib is slow to import

        asked = self._question(confidence, options)
        return History(log_evidence(self, asked, MOST_LOOKS), asked, control)
