"""Pictures and animations of what runs learned."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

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
from regretless.results import episodes, maze_views, paths
from regretless.results.comparison import Batch
from regretless.results.encoding import is_runnable, predicts
from regretless.results.learned import LearnedTables
from regretless.results.panels import Panel, choices_of, drawn_path, layout_of
from regretless.rules.approximation.features import Features

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes

MOST_PANELS = 6
MOST_FRAMES = 30
MOST_WEIGHTS = 20


class StateViews(LearnedTables):
    """The part of a result that draws values and policies over states."""

    _other_plots: ClassVar = {"values": "Value", "policy": "Action", "maze": "Value", "weights": "Weight"}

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
        lengths = np.unique(np.geomspace(1, self._job.length, MOST_FRAMES).round().astype(int)).tolist()
        frames = [self._values_in(tables) for tables in self._tables_after(label, run, lengths)]
        return maze_views.animate_values(maze, frames, [f"After {self.unit} {each:,}" for each in lengths])

    def animate_episode(
        self, rule: str | None = None, run: int | None = None, *, rng: Seed = None
    ) -> FuncAnimation:
        """Show one episode of a run's greedy policy, step by step. `.save("name.gif")` writes a GIF."""
        from regretless.results import animations, scenes, state_plots

        label, problem = self._label(rule), self.problem
        if isinstance(problem, MDP):
            panel = self._panel(label, run)
            episode = episodes.in_mdp(problem, itertools.repeat(np.asarray(panel.choices)), rng)
            return state_plots.animate_episode(problem, panel, episode)
        if not is_runnable(problem):
            raise InputError(f"an animation plays {problem.name}, and this loaded result lacks its code")
        run = self.median_run(label) if run is None else run
        episode = episodes.in_environment(problem, self.greedy_policy(label, run), rng)
        if problem.states is not None:
            # An episode may end outside the states.
            within = episode.states.clip(*np.transpose([part[1:3] for part in problem.space.parts]))
            numbered = episode._replace(states=problem.space.numbers_of(within))
            return state_plots.animate_episode(problem, self._panel(label, run), numbered)
        ax = animations.new_axes()
        if not (show := scenes.scene_of(problem.environment, ax, episode.states)):
            self.plot_states("values", label, run, ax=ax)
            x, *others = episode.states.T
            y = others[0] if others else self.values(label, run, states=episode.states)
            show = animations.marker_on(ax, x, y)
        return animations.of_episode(ax, show, episode)

    def plot_states(
        self,
        measure: str = "values",
        rule: str | None = None,
        run: int | None = None,
        *,
        over: str | Sequence[str] | None = None,
        at: Mapping[str, float] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the "values" or the greedy "policy" over one or two parts of an environment's states.

        rule, run: by default, the first six rules, and the mean over runs.
        over: the names of the parts to draw; by default the first two.
        at: where other parts are held, by name; by default in the middle of their ranges.
        """
        from regretless.results import plots, space_plots

        if isinstance(self.problem, MDP):
            raise InputError(f"{self.problem.name} is a table with no named parts; use plot({measure!r})")
        is_policy = checks.choice("measure", measure, ["values", "policy"]) == "policy"
        labels = list(self._entries)[:MOST_PANELS] if rule is None else [self._label(rule)]
        space, features = self.problem.space, getattr(self.rules[labels[0]], "features", None)
        spans = features.spans(space) if isinstance(features, Features) else [p[1:3] for p in space.parts]
        section, read = (
            space_plots.Section.of(space, spans, over, at),
            self._choices if is_policy else self.values,
        )
        heights: Any = {label: read(label, run, states=section.states) for label in labels}
        return space_plots.draw(plots.axes_or_new(ax), section, heights, self.problem.actions * is_policy)

    def _choices(self, label: str, run: int | None, *, states: Any) -> NDArray[np.int64]:
        """Return the greedy actions, with -1 where the best tie, as they do where nothing was learned."""
        self._require_known_offers()
        scores = self.action_values(label, run, states=states)
        is_clear = (scores == scores.max(axis=1, keepdims=True)).sum(axis=1) == 1
        return np.where(is_clear, scores.argmax(axis=1), -1)

    def _tables_after(self, label: str, run: int | None, lengths: list[int]) -> Iterator[NDArray[np.float64]]:
        """Yield what a run, or the mean of all, had learned by each of some steps or episodes."""
        if why := self._why_not_again(label):
            raise InputError(f"this picture plays {label} again, but {why}")
        entry, batches = self._entries[label], self.batches
        if run is not None:
            number = checks.whole("run", run, 0, self.runs - 1)
            for batch in self.batches:
                if 0 <= number < batch.runs:
                    batches = [Batch(batch.seed, batch.first_run + number, 1)]
                number -= batch.runs
        for length in lengths:
            # A shorter run with the same seed is the beginning of this one.
            job = replace(entry.job, length=length)
            means = [
                run_plans([plan(job, runs, entry.target)], runs, seed, self._workers, first_run=first)[0]
                for seed, first, runs in batches
            ]
            yield np.average([each.tables.mean for each in means], 0, [batch.runs for batch in batches])

    def _plot_weights(self, ax: Axes | None) -> Axes:
        """Draw each of a few weights as run 0 goes on."""
        from regretless.results import plots

        lengths = np.unique(np.linspace(1, self._job.length, 2 * MOST_FRAMES).round().astype(int))
        lines = {}
        for label, entry in self._entries.items():
            job: Any = entry.job
            count = math.prod(next(iter(job.kept_tables.values()), (0,)))
            if not 0 < count <= MOST_WEIGHTS:
                raise InputError(
                    f"weights draws from 1 to {MOST_WEIGHTS} weights of features, and {label} has {count:,}; "
                    "plot its 'values'"
                )
            tables = np.transpose(list(self._tables_after(label, 0, lengths.tolist())))
            for number, weight in enumerate(tables[job.state_rows() :][:count]):
                name = f"w[{number}]" if len(self._entries) == 1 else f"{label}, w[{number}]"
                lines[name] = [weight, np.full(len(weight), np.nan)]
        return plots.draw_curves(ax, lengths, lines, self.unit.capitalize(), "Weight in run 0")

    def _truths(self) -> dict[str, NDArray[np.float64]]:
        """Return the true values of the rules for which they are known."""
        truths = {}
        for label in self._entries:
            with contextlib.suppress(InputError):
                truths[label] = self._true_values(label)
        return truths

    def _plot_other(self, measure: str, ax: Axes | None) -> Axes:
        from regretless.results import state_plots

        if measure == "weights":
            return self._plot_weights(ax)
        if measure != "maze" and self.problem.states is None:
            return self.plot_states(measure, ax=ax)
        problem = self._maze() if measure == "maze" else self.problem
        layout = layout_of(problem)
        if measure == "values" and len(layout.axes) == 1:
            return self._plot_value_lines(layout, ax)
        panels = {label: self._panel(label, None) for label in list(self._entries)[:MOST_PANELS]}
        titled = [panel._replace(title=f"{label}\n{panel.title}".strip()) for label, panel in panels.items()]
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
        if getattr(rule, "features", None) is None and (
            checks.is_number(initial) or isinstance(initial, tuple)
        ):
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
