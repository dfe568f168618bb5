"""What `solve` returns."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed
from regretless.exact import finite_horizon, iterates, policy_evaluation
from regretless.exact.model import Model, Values
from regretless.problems.mdp.maze import Maze
from regretless.problems.mdp.model import MDP
from regretless.problems.mdp.policies import checked_policy
from regretless.results import episodes, maze_views, paths
from regretless.results.iterates import PICTURES, Iterates
from regretless.results.panels import Panel, choices_of, is_random

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes

MOST_FRAMES = 60
MOST_SWEEPS = 10**6
MOST_ANIMATED_STEPS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The exact values of a policy: the best one, unless another was given.

    values: each state's expected discounted reward; 0 where there is no legal action.
    policy: each state's action, or -1 where there is none; or the table of probabilities that was given.
        With a horizon, this is the first step's; see `policy_at`.
    error_bound: how far a value may be from the truth.
    """

    problem: MDP
    discount: float
    horizon: int | None
    values: Values
    policy: NDArray[Any]
    error_bound: float
    is_optimal: bool
    _revisions: tuple[finite_horizon.Revision, ...]

    @property
    def start_value(self) -> float:
        """The value expected at the start of an episode."""
        return float(policy_evaluation.expected(self.problem.start, self.values))

    @cached_property
    def action_values(self) -> Values:
        """The value of each first action, as states by actions; minus infinity where it is not legal."""
        later = self.values
        if self.horizon is not None:
            later = np.zeros(len(later))
            for values, _ in itertools.islice(self._stages(), self.horizon - 1):
                later = values
        return Model.of(self.problem).action_values(later, self.discount)

    def policy_at(self, step: int) -> NDArray[Any]:
        """Return the policy for a step, counted from 1. It changes only as a horizon draws near."""
        step = checks.whole("step", step, 1, self.horizon or 2**53)
        return next(self._policies(step))

    def path(self) -> paths.Path:
        """Return the states on the policy's likeliest route, with `.cut` true if it does not end."""
        return paths.greedy_path(self.problem, self.policy, self._policies() if self.horizon else None)

    def plot(self, measure: str = "values", *, ax: Axes | None = None) -> Axes:
        """Draw the "values" or the "policy". A maze shows both, with the path."""
        from regretless.results import state_plots

        return state_plots.draw(
            self.problem, [self._panel()], checks.choice("measure", measure, PICTURES), ax
        )

    def text(self) -> str:
        """Draw a maze with its values, policy and path, for the terminal."""
        return maze_views.maze_text(self._maze(), self._panel())

    def sweeps(self, counts: Sequence[int] = (0, 1, 2, 3, 10), *, in_place: bool = False) -> Iterates:
        """Return the values after these numbers of sweeps from 0, then the exact ones, with greedy policies.

        This is value iteration or, if a policy was given, iterative policy evaluation.

        in_place: whether each update, in the order of the states, sees those before it in its sweep.
        """
        wanted = {
            checks.whole("a count of sweeps", count, 0, MOST_SWEEPS)
            for count in checks.reals("counts", counts)
        }
        model = self._model_without_horizon()
        sweeps = iterates.sweeps(self._followed(), self.discount, in_place=checks.flag("in_place", in_place))
        stages = {
            checks.counted(count, "sweep"): values
            for count, values in enumerate(itertools.islice(sweeps, max(wanted) + 1))
            if count in wanted
        }
        stages["exact"] = self.values
        choices = [iterates.greedy(model.action_values(values, self.discount)) for values in stages.values()]
        return Iterates(
            self.problem, list(stages), np.array(list(stages.values())), np.array(choices), "values"
        )

    def improvements(self, policy: ArrayLike = "uniform") -> Iterates:
        """Return each policy that policy iteration passes on its way from this one to the best, with values.

        policy: as for `solve`, or one action to take in every state.
        """
        given = np.full(self.problem.states, policy) if checks.is_number(policy) else policy
        first = checked_policy(self.problem.legal, given)
        choices, values = zip(
            *iterates.improvements(self._model_without_horizon(), self.discount, first), strict=True
        )
        labels = [f"policy {number}" for number in range(len(values))]
        return Iterates(self.problem, labels, np.array(values), np.array(choices), "policy")

    def animate(self) -> FuncAnimation:
        """Show values spreading back from the goal, as the horizon grows step by step."""
        maze, finite = self._maze(), np.isfinite(self.values)
        close_enough = 0.005 * abs(self.values[finite]).max()
        frames, stride = {0: np.zeros(maze.states)}, 1
        stages = itertools.islice(self._stages(), min(self.horizon or 2**53, MOST_ANIMATED_STEPS))
        for steps, (values, _) in enumerate(stages, 1):
            if abs(values - self.values)[finite].max() <= close_enough:
                break
            if steps % stride == 0:
                frames[steps] = values
            if len(frames) >= MOST_FRAMES:
                stride *= 2
                frames = {steps: frame for steps, frame in frames.items() if steps % stride == 0}
        titles = [f"Looking {checks.counted(steps, 'step')} ahead" for steps in frames]
        return maze_views.animate_values(maze, [*frames.values(), self.values], [*titles, "Exact values"])

    def animate_episode(self, *, rng: Seed = None) -> FuncAnimation:
        """Show one episode of the policy, step by step. `.save("name.gif")` writes a GIF."""
        from regretless.results import state_plots

        policies = self._policies() if self.horizon else itertools.repeat(self.policy)
        episode = episodes.in_mdp(self.problem, policies, rng)
        return state_plots.animate_episode(self.problem, self._panel(), episode)

    def __repr__(self) -> str:
        horizon = f", horizon {self.horizon:,}" if self.horizon else ""
        label = "Optimal start value" if self.is_optimal else "Start value of the policy"
        heading = f"{self.problem}, discount {self.discount:.15g}{horizon}\n{label}: {self.start_value:.10g}"
        if self.problem.change_after:
            heading += f"\nThis is the maze as it stands after step {self.problem.change_after:,}."
        if self.is_optimal and self.problem.looks_like is not None:
            heading += "\nThis policy tells apart the states that look alike to a rule."
        if isinstance(self.problem, Maze) and maze_views.fits_terminal(self.problem):
            return f"{heading}\n{self.text()}"
        return heading

    def _panel(self) -> Panel:
        choices = choices_of(self.problem.legal, self.policy)
        ends = bool(self.problem.terminated.any())
        path = self.path() if ends and not is_random(choices) else None
        # In a maze with a goal, the one arrow to draw is that of the shortest route.
        if self.is_optimal and not (ends and isinstance(self.problem, Maze)):
            choices = iterates.greedy(self.action_values)
        return Panel(self.values, choices, path)

    def _model_without_horizon(self) -> Model:
        if self.horizon is not None:
            raise InputError("a horizon is solved backwards, not by sweeps; leave it out, or use policy_at")
        return Model.of(self.problem)

    def _followed(self) -> Model:
        model = Model.of(self.problem)
        return model if self.is_optimal else model.under(np.maximum(self.policy, 0))

    def _stages(self) -> Iterator[tuple[Values, Values]]:
        return finite_horizon.stages(self._followed(), self.discount)

    def _policies(self, first_step: int = 1) -> Iterator[NDArray[Any]]:
        policy, pending = self.policy.copy(), list(self._revisions)
        for steps_left in range((self.horizon or first_step) - first_step + 1, 0, -1):
            while pending and pending[-1].steps_left >= steps_left:
                _, states, actions = pending.pop()
                policy[states] = actions
            yield policy

    def _maze(self) -> Maze:
        if not isinstance(self.problem, Maze):
            raise InputError(
                f"only a maze has text and animations, and {self.problem} is not one; use .plot()"
            )
        return self.problem
