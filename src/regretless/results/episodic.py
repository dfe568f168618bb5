"""The result of an experiment on a problem with states."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import counted
from regretless.base.errors import InputError
from regretless.base.seeds import Seed
from regretless.engine import meters
from regretless.engine.blocks import Job
from regretless.engine.episode_loop import EpisodeJob
from regretless.engine.planning import plan
from regretless.engine.quantities import Quantity
from regretless.engine.workers import run_plans
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.maze import Maze
from regretless.problems.mdp.model import MDP
from regretless.results import maze_views, paths
from regretless.results.comparison import Batch
from regretless.results.encoding import predicts
from regretless.results.learned import LearnedTables, is_optimal
from regretless.results.panels import Panel, choices_of, drawn_path
from regretless.results.ranking import CONFIDENCE
from regretless.rules.tabular.finite_horizon import FiniteHorizonRule

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes

MOST_PANELS = 6
MOST_FRAMES = 30


class EpisodicResult(LearnedTables):
    """Reward and length by episode and in all, and the tables and policies that were learned.

    The methods that take `rule` need its label if there are several. With no `run`, tables are the mean
    over runs, and paths and pictures are those of the median run.
    """

    unit = "episode"
    other_plots: ClassVar = {"values": "Value", "policy": "Action", "maze": "Value"}
    _job: EpisodeJob

    @classmethod
    def check_plot(cls, job: Job, measure: str = "reward", *arguments: Any, **options: Any) -> None:
        meters.require_recorded(job, meters.ON_REQUEST.get(measure))
        super().check_plot(job, measure, *arguments, **options)

    def _measure(self, name: str) -> Quantity:
        meters.require_recorded(self._job, name)
        return super()._measure(name)

    def path(self, rule: str | None = None, run: int | None = None) -> paths.Path:
        """Return the states that a run's greedy policy passes, with `.cut` true if it never ends."""
        return paths.greedy_path(
            self._model(), self.policy(rule, self.median_run(rule) if run is None else run)
        )

    def plot_maze(self, rule: str | None = None, run: int | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw the maze with a run's learned values, its greedy actions and their path."""
        from regretless.results import state_plots

        return state_plots.draw(self._maze(), [self._panel(self._label(rule), run)], "values", ax)

    def text(self, rule: str | None = None, run: int | None = None) -> str:
        """Draw the same for the terminal."""
        return maze_views.maze_text(self._maze(), self._panel(self._label(rule), run))

    def animate(self, rule: str | None = None, run: int | None = 0) -> FuncAnimation:
        """Show a run's values spreading back from the goal. `.save("name.gif")` writes a GIF."""
        maze, label = self._maze(), self._label(rule)
        if why := self._why_not_again(label):
            raise InputError(f"an animation plays {label} again, but {why}; simulate it again")
        entry, batches = self._entries[label], self.batches
        if run is not None:
            number = checks.whole("run", run, 0, self.runs - 1)
            for batch in self.batches:
                if 0 <= number < batch.runs:
                    batches = [Batch(batch.seed, batch.first_run + number, 1)]
                number -= batch.runs

        def values_after(episodes: int) -> NDArray[np.float64]:
            # A shorter run with the same seed is the beginning of this one.
            job, means = replace(entry.job, length=episodes), []
            for seed, first_run, runs in batches:
                (recording,) = run_plans(
                    [plan(job, runs, entry.target)], runs, seed, self.workers, first_run=first_run
                )
                means.append(recording.tables.mean)
            return self._values_in(np.average(means, axis=0, weights=[batch.runs for batch in batches]))

        episodes = np.unique(np.geomspace(1, entry.job.length, MOST_FRAMES).round().astype(int)).tolist()
        titles = [f"After {self.unit} {number:,}" for number in episodes]
        return maze_views.animate_values(maze, list(map(values_after, episodes)), titles)

    def animate_episode(
        self, rule: str | None = None, run: int | None = None, *, rng: Seed = None
    ) -> FuncAnimation:
        """Show one episode of a run's greedy policy, step by step. `.save("name.gif")` writes a GIF."""
        from regretless.results import state_plots

        label = self._label(rule)
        panel = self._panel(label, run)
        episode = paths.played_path(self._model(), itertools.repeat(np.asarray(panel.choices)), rng)
        return state_plots.animate_episode(self.problem, panel, *episode)

    def verdict(self, measure: str | None = None, *, confidence: float = CONFIDENCE) -> str:
        if measure is None and self.rank_by is None and self._only_predicts() and self.ranked_by == "reward":
            return (
                "Prediction rules do not affect the reward, and with no true values at hand cannot be ranked."
            )
        return super().verdict(measure, confidence=confidence)

    def frames(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        states, labels = self.problem.states, list(self._entries)
        learned = {
            "rule": self._labels_repeated(states),
            "state": np.tile(np.arange(states), len(labels)),
            "value": np.concatenate([self.values(label) for label in labels]),
            "action": np.concatenate([self.policy(label) for label in labels]),
        }
        return {**super().frames(), "states": pd.DataFrame(learned)}

    def notes(self) -> list[str]:
        notes, limit = super().notes(), self._job.limit
        for label, (cut, unrewarded) in self.summary(["cut", "unrewarded"])[["cut", "unrewarded"]].iterrows():
            if cut and not self.problem.time_limit:
                notes.append(
                    f"{label}: {self._count_cuts(cut)} were cut short; the limit is {limit:,} steps."
                )
            if unrewarded:
                notes.append(
                    f"{label}: {unrewarded * self.runs:,.0f} of {self.runs:,} runs never met a reward, "
                    "so learned nothing of where one is."
                )
            if getattr(self.rules[str(label)], "exploring_starts", False):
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
        return unrewarded[: len(self._kept(label))] == 0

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

    def _truths(self) -> dict[str, NDArray[np.float64]]:
        """Return the true values of the rules for which they are known."""
        truths = {}
        for label in self._entries:
            with contextlib.suppress(InputError):
                truths[label] = self._true_values(label)
        return truths

    def _plot_other(self, measure: str, ax: Axes | None) -> Axes:
        from regretless.results import state_plots

        layout = getattr(self.problem, "layout", None) or Layout.numbered(self.problem.states)
        if measure == "values" and len(layout.axes) == 1:
            return self._plot_value_lines(layout, ax)
        panels = {label: self._panel(label, None) for label in list(self._entries)[:MOST_PANELS]}
        titled = [panel._replace(title=f"{label}\n{panel.title}".strip()) for label, panel in panels.items()]
        problem = self._maze() if measure == "maze" else self.problem
        return state_plots.draw(problem, titled, "policy" if measure == "policy" else "values", ax)

    def _plot_value_lines(self, layout: Layout, ax: Axes | None) -> Axes:
        """Draw each rule's mean values over the states, beside the true ones."""
        from regretless.results import plots

        def shown(values: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.where(self.problem.legal.any(axis=1) & np.isfinite(values), values, np.nan)

        lines = {
            label: [shown(self.values(label)), self._values_in(entry.recording.tables.standard_error)]
            for label, entry in self._entries.items()
        }
        distinct = {truth.tobytes(): (label, truth) for label, truth in self._truths().items()}
        guides = {
            "true value" if len(distinct) == 1 else f"true value for {label}": shown(truth)
            for label, truth in distinct.values()
        }
        return plots.draw_curves(ax, layout.coordinates[:, 0], lines, layout.axes[0], "Value", guides=guides)

    def _panel(self, label: str, run: int | None) -> Panel:
        """Describe one run, by default the median. The mean table can hold a path that few runs found."""
        rule, legal, title = self.rules[label], self.problem.legal, ""
        if run is None and not predicts(rule) and isinstance(self.problem, MDP):
            run = self.median_run(label)
            title = f"Run {run:,}, the median" if self.runs > 1 else ""
        values, scores = self.values(label, run), self.action_values(label, run)
        choices = choices_of(legal, scores if predicts(rule) else self.policy(label, run))
        path = drawn_path(self.problem, choices) if isinstance(self.problem, MDP) else None
        # Visits are not counted, but a table that still holds its first values has learned nothing.
        initial, unvisited = getattr(rule, "initial", None), None
        if checks.is_number(initial) or isinstance(initial, tuple):
            first = np.asarray(initial)
            if predicts(rule):
                unvisited = legal.any(axis=1) & (values == first)
            elif first.shape in ((), legal.shape):
                unvisited = legal.any(axis=1) & ((scores == first) | ~legal).all(axis=1)
        return Panel(values, choices, path, title, unvisited)

    def _maze(self) -> Maze:
        if not isinstance(self.problem, Maze):
            raise InputError(f"{self.problem} is not a maze; plot its 'values' or its 'policy'")
        return self.problem


def share(marked: NDArray[np.bool_]) -> str:
    """Write a share as a percentage, which is 0% or 100% only if it is exactly so."""
    percent = 100 * marked.mean()
    return f"{percent:.0f}%" if 1 <= percent <= 99 else f"{percent:.5g}%"
