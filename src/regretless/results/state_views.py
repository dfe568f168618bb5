"""Pictures and animations of what runs learned."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed
from regretless.engine.planning import plan
from regretless.engine.workers import run_plans
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.maze import Maze
from regretless.problems.mdp.model import MDP
from regretless.results import maze_views, paths
from regretless.results.comparison import Batch
from regretless.results.encoding import predicts
from regretless.results.learned import LearnedTables
from regretless.results.panels import Panel, choices_of, drawn_path

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes

MOST_PANELS = 6
MOST_FRAMES = 30


class StateViews(LearnedTables):
    """The part of a result that draws values and policies over states."""

    other_plots: ClassVar = {"values": "Value", "policy": "Action", "maze": "Value"}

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
