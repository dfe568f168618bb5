"""An agent's decisions as an experiment: who is winning, and may it stop?"""

from __future__ import annotations

import warnings
from abc import abstractmethod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.live.arms import Arm, ArmIndex
from regretless.live.config import AgentConfig
from regretless.store.decisions import Pending

if TYPE_CHECKING:  # these import pandas and SciPy, which serving does without
    import pandas as pd
    from matplotlib.axes import Axes

    from regretless.experiments.history import History
    from regretless.experiments.question import Options, Question
    from regretless.experiments.standings import Evidence, Standings
    from regretless.offline.log import Log
    from regretless.store.columns import Columns

FEWEST_HELD_UP = 1000
"""Fewer answered decisions than this behind a pending one are no sign that its reward was lost."""
MOST_RULED_OUT = 0.05
"""The share of decisions in which the context can have ruled an arm out, before a verdict is refused."""


class Asked(NamedTuple):
    """A question, with the decisions that can answer it, and the number that cannot yet."""

    evidence: Evidence
    question: Question
    arms: ArmIndex
    left_out: int

    @property
    def is_empty(self) -> bool:
        """Whether no reward is counted."""
        return not self.evidence.looks[-1].rewards.any()

    def standings(self) -> Standings:
        """Return where the arms stand now."""
        from regretless.experiments.standings import Standings

        return Standings(self.evidence, self.question)

    def history(self, control: Arm | None) -> History:
        """Return how they came to."""
        from regretless.experiments.history import History

        if self.is_empty:
            raise InputError(
                "there is nothing to show yet: the first decision has no reward; ask again later"
            )
        return History(self.evidence, self.question, control)


class Experiment:
    """The methods of a `Log` that judge an experiment, for an agent.

    They count the decisions of `decide` up to the first one that is pending, so that rewards which come
    sooner do not count for more. Only arms in play can win. Each takes the options of `Log.summary`, and:

    pending: "wait", or "drop" or a number to count every decision as `decisions` does.
    """

    @abstractmethod
    def decisions(self, pending: Pending = "keep") -> pd.DataFrame:
        """Return a row for each decision, in order.

        The columns are `id`, `time`, `arm`, `reward`, `probability`, `every_arm_had_a_chance`, `status` and
        `offered`, the arms whose probability was above 0. If any decision had them, there are also
        `available`, `context`, `slot`, `slate`, `arm_features` and `late`, a reward that missed its deadline.

        pending: what to do if some decisions have no reward yet. "keep" leaves it NaN, and a number stands
            in for it. "wait" leaves out all decisions younger than `expire_after`, answered or not, and
            is an error if that leaves none. "drop" is biased if small rewards are reported later or never.
        """

    @abstractmethod
    def _facts(self, *, refuse_bias: bool) -> tuple[ArmIndex, int, AgentConfig]:
        """Return the arms, the number of pulls, and the settings."""

    @abstractmethod
    def _columns(self) -> tuple[Columns, dict[str, Any] | None]:
        """Return the decisions, of which only pending ones lack a reward, and the summary of pruned ones."""

    def log(self, pending: Pending = "wait") -> Log:
        """Return `decisions(pending)` as a log for `evaluate`."""
        from regretless.offline.reading import agent_log

        frame = self.decisions(pending)
        if frame.empty:
            raise InputError(
                "there are no decisions with rewards to log; a log has those of decide() and rank() that "
                "were not pruned, and none of select()"
            )
        index = self._facts(refuse_bias=False)[0]
        return agent_log(frame, index.names, set(index.names).difference(index.active))

    def summary(
        self,
        control: Arm | None = None,
        *,
        confidence: float = 0.95,
        pending: Pending = "wait",
        **options: Unpack[Options],
    ) -> pd.DataFrame:
        """Return a row for each arm: `rewards`, `mean`, `low`, `high`, `chance_best`, and its lift.

        `lift`, `lift_low` and `lift_high` are the arm's mean less the control's, or NaN without a control.
        """
        import pandas as pd

        asked = self._ask(confidence, pending, options, control)
        table = asked.standings().table(control).set_axis(pd.Index(asked.arms.names, name="arm"))
        return table[(table.rewards > 0) | table.index.isin([*asked.arms.active, control])]

    def winner(
        self, confidence: float = 0.95, *, pending: Pending = "wait", **options: Unpack[Options]
    ) -> Arm | None:
        """Return the best arm, or None while it is too early. It is safe to stop at the first answer."""
        asked = self._ask(confidence, pending, options)
        return None if (best := asked.standings().winner) is None else asked.arms.names[best]

    def verdict(
        self, confidence: float = 0.95, *, pending: Pending = "wait", **options: Unpack[Options]
    ) -> str:
        """Say in words which arm is best and by how much, or else what is known so far."""
        from regretless.experiments.wording import verdict

        asked = self._ask(confidence, pending, options)
        words = "Too early to tell." if asked.is_empty else verdict(asked.standings())
        if asked.left_out:
            later = checks.counted(asked.left_out, "decision")
            words += f" Not counted yet: {later} from the first pending one on."
        return words

    def plot(
        self,
        measure: str = "mean",
        control: Arm | None = None,
        *,
        confidence: float = 0.95,
        pending: Pending = "wait",
        ax: Axes | None = None,
        **options: Unpack[Options],
    ) -> Axes:
        """Draw each arm's "mean" or "lift" with its interval, or its share of the "traffic", over time."""
        return (
            self._ask(confidence, pending, options, control, over_time=True)
            .history(control)
            .plot(measure, ax)
        )

    def save_report(
        self,
        path: str | PathLike[str],
        control: Arm | None = None,
        *,
        confidence: float = 0.95,
        pending: Pending = "wait",
        **options: Unpack[Options],
    ) -> Path:
        """Write one HTML file with the verdict, the summary and the plots."""
        return self._ask(confidence, pending, options, control, over_time=True).history(control).save(path)

    def _ask(
        self,
        confidence: float,
        pending: Pending,
        options: Options,
        control: Any = None,
        over_time: bool = False,
    ) -> Asked:
        from regretless.experiments.decisions import Counted, agent_evidence
        from regretless.experiments.question import question
        from regretless.experiments.tally import MOST_LOOKS

        columns, pruned = self._columns()
        index, pulls, config = self._facts(refuse_bias=isinstance(pending, str) and pending == "wait")
        arms = tuple(map(str, index.names))
        asked = question(arms, confidence, **options)
        if control is not None:
            index.code("control", control)
        for name in asked.among or ():
            checks.choice("among", name, arms)
        if pulls and pruned is None and not len(columns.arm):
            raise InputError(
                "a verdict needs each choice with its own reward, in order, which select() and update() do "
                "not keep; choose with decide() and report(), or use estimates() and recommend()"
            )
        reward, left_out = counted_rewards(columns.reward, pending, config)
        found, *looks = Counted.from_data(pruned).plus(
            columns, reward, len(arms), MOST_LOOKS if over_time else 1
        )
        # With a least probability, an arm that had no chance was not available.
        ruled_out = found.certain if config.min_probability else found.narrowed
        if (share := ruled_out / max(found.tally.rewards.sum(), 1)) > MOST_RULED_OUT:
            raise InputError(
                f"the arms cannot be compared: they were chosen by context, and in {share:.0%} of the "
                "decisions some had no chance; set min_probability, or ask about one context with predict()"
            )
        asked = asked._replace(among=asked.among or tuple(map(str, index.active)))
        return Asked(agent_evidence(arms, found, looks[0], looks[1], asked), asked, index, left_out)


def counted_rewards(reward: Floats, pending: Pending, config: AgentConfig) -> tuple[Floats, int]:
    """Return the rewards, with NaN for those that do not count, and how many of them will count later."""
    waiting = np.isnan(reward)
    if not isinstance(pending, str):
        return np.where(waiting, checks.real("pending", pending), reward), 0
    if checks.choice("pending", pending, ("wait", "drop")) == "drop" or not waiting.any():
        return reward, 0
    first = int(waiting.argmax())
    if config.expire_after is None and (held_up := (~waiting[first:]).sum()) > max(first, FEWEST_HELD_UP):
        warnings.warn(
            f"{held_up:,} rewards are not counted, since an earlier decision is pending; if its reward is "
            'lost, call expire(), or give pending="drop"',
            stacklevel=4,
        )
    return np.where(np.arange(len(reward)) < first, reward, np.nan), len(reward) - first
