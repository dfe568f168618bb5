"""Problems with states."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from regretless.api.kinds.base import Kind, Request
from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.spaces import Part
from regretless.engine.episode_job import EpisodeJob, StateProblem
from regretless.engine.jobs import require_can_plan, require_reward_range
from regretless.engine.meters import checked_record, meter_for
from regretless.engine.step_budget import StepBudgetJob
from regretless.engine.traces import EPISODE_COLUMNS, TraceBuffer, fill_with_moves
from regretless.problems.environments.base import Environment
from regretless.problems.environments.compiled import CompiledEnvironment
from regretless.problems.gym.gym_env import SteppedEnvironment
from regretless.problems.gym.gym_model import can_read
from regretless.problems.mdp.model import MDP
from regretless.results.episodic import EpisodicResult
from regretless.results.step_budget import StepBudgetResult
from regretless.rules.base import Rule
from regretless.rules.tabular.base import TabularRule

if TYPE_CHECKING:
    import pandas as pd

DTYPES = dict.fromkeys(("episode", "step", "state", "action", "next_state"), int) | {
    "terminated": bool,
    "cut": bool,
}


class ProblemsWithStates(Kind):
    """Problems that are played by episodes, or for a number of steps."""

    problems = (MDP, Environment, CompiledEnvironment, SteppedEnvironment)
    example = "a Maze, an Environment or a Gymnasium environment"
    results: ClassVar = {EpisodeJob: EpisodicResult, StepBudgetJob: StepBudgetResult}

    def adopted(self, given: Any) -> Any:
        """Read a Gymnasium environment's model if that is safe, or else prepare to step it."""
        if isinstance(given, Environment):
            return CompiledEnvironment(given)
        # Whoever has an environment has imported Gymnasium.
        if "gymnasium" in sys.modules and isinstance(given, sys.modules["gymnasium"].Env):
            return MDP.from_gymnasium(given) if can_read(given) else SteppedEnvironment(given)
        if isinstance(given, str):
            raise InputError(
                f"problem is the text {checks.shown(given)}; give gymnasium.make(name), or "
                "Maze.from_text(text)"
            )
        if hasattr(given, "step") and hasattr(given, "reset") and not isinstance(given, self.problems):
            raise InputError(
                f"problem must be an instance of gymnasium.Env, got {checks.shown(given)}; derive its "
                "class from that, and give it an observation_space and an action_space"
            )
        return given

    def job(self, problem: StateProblem, rule: Rule, request: Request) -> EpisodeJob:
        steps, episodes, record, *_ = request
        for name in Request._fields[3:]:
            if getattr(request, name) != Request._field_defaults[name]:
                raise InputError(f"{name} is for bandits, and {problem.name} has states; leave it out")
        if (episodes is None) == (steps is None):
            raise InputError(
                f"{problem.name} is played for a number of episodes or of steps; give episodes=100, say, "
                "or steps=3000, and not both"
            )
        if episodes is not None and getattr(problem, "continuing", False):
            raise InputError(f"{problem.name} has no episodes; give steps=100_000, say")
        if not isinstance(rule, TabularRule):
            raise InputError(
                f"{rule} is a bandit rule; on {problem.name}, use a tabular rule such as QLearning()"
            )
        require_reward_range(rule, *problem.reward_range, problem.name)
        legal: Any = getattr(problem, "ever_legal", problem.legal)
        if problem.states is not None:
            require_can_plan(rule, problem.states, problem.actions, problem.time_limit, problem.name)
            rule.check_policies(legal, getattr(problem, "looks_like", None))
        if rule.starts_anywhere() and not isinstance(problem, MDP):
            raise InputError(
                f"{rule} begins in random states, and {problem.name} can only be reset; drop exploring_starts"
            )
        asked = checked_record(record, legal)
        job = (
            EpisodeJob(problem, rule, checks.whole("episodes", episodes), asked)
            if steps is None
            else StepBudgetJob(problem, rule, checks.whole("steps", steps), asked)
        )
        job.representation.cells()  # to refuse features now, before any other job is run
        checks.distinct_names(
            "the measures, with those in record", [quantity.name for quantity in job.quantities]
        )
        for entry in job.record:
            meter_for(entry, job, 1)  # to refuse it now, before any other job is run
        return job

    def tracer(self, job: EpisodeJob) -> tuple[Callable[[TraceBuffer], None], int]:
        return fill_with_moves, len(EPISODE_COLUMNS) + 2 * len(shown_parts(job.problem))

    def trace_frame(self, job: EpisodeJob, buffer: TraceBuffer, rows: Floats) -> pd.DataFrame:
        """Each rule has its own name for its scores, or else shows none."""
        import pandas as pd

        score, parts = job.rule.score_name, shown_parts(job.problem)
        values = dict(zip(EPISODE_COLUMNS, rows.T, strict=False))
        befores, afters = np.hsplit(rows[:, len(EPISODE_COLUMNS) :], 2)
        columns, taken = {}, {*values, score, *(f"next_{part.name}" for part in parts)} - {"state"}
        for name, column in values.items():
            is_handle = name.endswith("state") and job.problem.states is None
            if (score or not name.startswith("score")) and not is_handle:
                columns[name.replace("score", score)] = column.astype(DTYPES.get(name, float))
            if name.endswith("state"):
                for part, each in zip(parts, (befores if name == "state" else afters).T, strict=True):
                    label = name.removesuffix("state") + ("state_" if part.name in taken else "") + part.name
                    columns[label] = each.astype(int if part.is_count else float)
        return pd.DataFrame(columns, copy=False)


def shown_parts(problem: StateProblem) -> tuple[Part, ...]:
    """Return the parts of a state that have columns of their own in a trace."""
    return problem.space.parts if isinstance(problem, CompiledEnvironment) or problem.states is None else ()
