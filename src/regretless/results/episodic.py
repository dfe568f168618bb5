"""The result of an experiment on a problem with states."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import counted
from regretless.base.errors import InputError
from regretless.engine import meters
from regretless.engine.blocks import Job
from regretless.engine.quantities import Quantity
from regretless.problems.mdp.maze import Maze
from regretless.results.encoding import predicts
from regretless.results.learned import is_optimal
from regretless.results.ranking import CONFIDENCE
from regretless.results.state_views import MOST_PANELS, StateViews
from regretless.rules.tabular.finite_horizon import FiniteHorizonRule
from regretless.rules.tabular.monte_carlo import MonteCarlo
from regretless.rules.tabular.monte_carlo_prediction import MonteCarloPrediction

if TYPE_CHECKING:
    import pandas as pd


class EpisodicResult(StateViews):
    """Reward and length by episode and in all, and the tables and policies that were learned.

    The methods that take `rule` need its label if there are several. With no `run`, tables are the mean
    over runs, and paths and pictures are those of the median run.
    """

    unit = "episode"

    @classmethod
    def _check_plot(cls, job: Job, measure: str = "reward", *arguments: Any, **options: Any) -> None:
        meters.require_recorded(job, meters.ON_REQUEST.get(measure))
        super()._check_plot(job, measure, *arguments, **options)

    def _measure(self, name: str) -> Quantity:
        meters.require_recorded(self._job, name)
        return super()._measure(name)

    def verdict(self, measure: str | None = None, *, confidence: float = CONFIDENCE) -> str:
        if measure is None and self.rank_by is None and self._only_predicts() and self.ranked_by == "reward":
            return (
                "Prediction rules do not affect the reward, and with no true values at hand cannot be ranked."
            )
        return super().verdict(measure, confidence=confidence)

    def frames(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        states, labels, layout = (
            self.problem.states,
            list(self._entries),
            getattr(self.problem, "layout", None),
        )
        if states is None:
            return super().frames()
        parts = dict(zip(layout.axes, layout.coordinates.T, strict=False)) if layout else {}
        learned = {
            "rule": self._labels_repeated(states),
            "state": np.tile(np.arange(states), len(labels)),
            **{name: np.tile(part, len(labels)) for name, part in parts.items() if name != "State"},
            "value": np.concatenate([self.values(label) for label in labels]),
            "action": np.concatenate([self.policy(label) for label in labels]),
        }
        return {**super().frames(), "states": pd.DataFrame(learned)}

    def notes(self) -> list[str]:
        notes, limit = super().notes() + self._divergence_notes(), self._job.limit
        for label, (cut, unrewarded) in self.summary(["cut", "unrewarded"])[["cut", "unrewarded"]].iterrows():
            if cut and not self.problem.time_limit:
                notes.append(
                    f"{label}: {self._count_cuts(cut)} were cut short; the limit is {limit:,} steps."
                )
            rule = self.rules[str(label)]
            if self.unit == "episode" and cut > 0.5 and averages_returns(rule):
                notes.append(
                    f"{label}: most episodes were cut, so its means keep early guesses of the rest, and "
                    "settle very slowly. Give it a step_size, or the problem a longer time_limit."
                )
            if unrewarded:
                notes.append(
                    f"{label}: {unrewarded * self.runs:,.0f} of {self.runs:,} runs never met a reward, "
                    "so learned nothing of where one is."
                )
            if getattr(rule, "exploring_starts", False):
                notes.append(
                    f"{label} begins its episodes anywhere, so its reward is not that from the start."
                )
        if change := getattr(self.problem, "change_after", None):
            notes.append(f"The walls move after step {change:,}; paths and pictures are of the later maze.")
        if not getattr(self.problem, "takes_seed", True):
            notes.append(f"The reset of {self.problem.name} takes no seed, so rng does not repeat its draws.")
        if (
            isinstance(self.problem, Maze)
            and self.problem.terminated.any()
            and len(self._entries) <= MOST_PANELS
        ):
            notes += [
                self._what_runs_learned(label)
                for label, rule in self.rules.items()
                if not (predicts(rule) or isinstance(rule, FiniteHorizonRule))  # whose policy varies by step
                and self._rewarded(label).any()
            ]
        return notes

    def _count_cuts(self, cut: float) -> str:
        """Put the measure "cut" as a number of episodes."""
        episodes = self.runs * self._job.length
        return f"{cut * episodes:,.0f} of {episodes:,} episodes"

    def _rewarded(self, label: str) -> NDArray[np.bool_]:
        """Mark the kept runs that met a reward. Any other's greedy policy is good or bad only by luck."""
        unrewarded = self._sample(label, self._entries[label].recording, "unrewarded").kept
        return np.equal(unrewarded[: len(self._kept(label))], 0)

    def _what_runs_learned(self, label: str) -> str:
        """Say how many runs' greedy policies are optimal or loop, and give the median run's path."""
        rewarded, path = self._rewarded(label), self.path(label)
        judged = np.flatnonzero(rewarded)
        facts = f"loops in {share(self._loops(label)[judged])}"
        with contextlib.suppress(InputError):  # there may be no discount, or no finite optimum
            best = self._exact(label, None)
            facts = f"is optimal in {share(is_optimal(self._gaps(label, best)[judged], best))} and {facts}"
        runs = counted(len(judged), "run")
        among = runs if rewarded.all() else f"the {runs} that met a reward"
        return (
            f"{label}: the greedy policy {facts} of {among}. "
            f"The median run's path, {path.describe()}: {path.spell()}"
        )

    def _only_predicts(self) -> bool:
        return all(map(predicts, self.rules.values()))

    def _usual_measure(self) -> str:
        if self._only_predicts():
            return "value_error" if len(self._truths()) == len(self._entries) else "reward"
        return "regret" if "regret" in self._total_names() else self._measure_of_control()

    def _measure_of_control(self) -> str:
        # Where only the goal pays and all episodes reach it, the reward cannot tell rules apart.
        rewards = {(sample.mean, sample.error > 0) for sample in self._samples("reward").values()}
        is_one_prize = len(rewards) == 1 and all(mean > 0 and not varies for mean, varies in rewards)
        return "length" if is_one_prize and self.runs > 1 else "reward"


def averages_returns(rule: Any) -> bool:
    """Tell whether a rule's estimates are plain means of its returns."""
    return type(rule) in (MonteCarlo, MonteCarloPrediction) and rule.step_size is None


def share(marked: NDArray[np.bool_]) -> str:
    """Write a share as a percentage, which is 0% or 100% only if it is exactly so."""
    percent = 100 * marked.mean()
    return f"{percent:.0f}%" if 1 <= percent <= 99 else f"{percent:.5g}%"
