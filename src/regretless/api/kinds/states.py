"""Problems with states."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from regretless.api.kinds.base import Kind, Request
from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.engine.episode_loop import EpisodeJob
from regretless.engine.jobs import require_can_plan, require_reward_range
from regretless.engine.meters import checked_record, meter_for
from regretless.engine.step_budget import StepBudgetJob
from regretless.engine.traces import EPISODE_COLUMNS, TraceBuffer, fill_with_moves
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

    problems = (MDP, SteppedEnvironment)
    example = "a Maze or a Gymnasium environment"
    results: ClassVar = {EpisodeJob: EpisodicResult, StepBudgetJob: StepBudgetResult}

    def adopted(self, given: Any) -> Any:
        """Read a Gymnasium environment's model if that is safe, or else prepare to step it."""
        # Whoever has an environment has imported Gymnasium.
        if "gymnasium" in sys.modules and isinstance(given, sys.modules["gymnasium"].Env):
            return MDP.from_gymnasium(given) if can_read(given) else SteppedEnvironment(given)
        if isinstance(given, str):
            raise InputError(
                f"problem is the text {checks.shown(given)}; give gymnasium.make(name), or "
                "Maze.from_text(text)"
            )
        if hasattr(given, "step") and hasattr(given, "reset") and not isinstance(given, SteppedEnvironment):
            raise InputError(
                f"problem must be an instance of gymnasium.Env, got {checks.shown(given)}; derive its "
                "class from that, and give it an observation_space and an action_space"
            )
        return given

    def job(self, problem: MDP | SteppedEnvironment, rule: Rule, request: Request) -> EpisodeJob:
        steps, episodes, record, *_ = request
        for name in Request._fields[3:]:
            if getattr(request, name) != Request._field_defaults[name]:
                raise InputError(f"{name} is for bandits, and {problem.name} has states; leave it out")
        if (episodes is None) == (steps is None):
            raise InputError(
                f"{problem.name} is played for a number of episodes or of steps; give episodes=100, say, "
                "or steps=3000, and not both"
            )
        if not isinstance(rule, TabularRule):
            raise InputError(
                f"{rule} is a bandit rule; on {problem.name}, use a tabular rule such as QLearning()"
            )
        require_reward_range(rule, *problem.reward_range, problem.name)
        require_can_plan(rule, problem.states, problem.actions, problem.time_limit, problem.name)
        legal = getattr(problem, "ever_legal", problem.legal)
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
        checks.distinct_names(
            "the measures, with those in record", [quantity.name for quantity in job.quantities]
        )
        for entry in job.record:
            meter_for(entry, job, 1)  # to refuse it now, before any other job is run
        return job

    def tracer(self, job: EpisodeJob) -> tuple[Callable[[TraceBuffer], None], int]:
        return fill_with_moves, len(EPISODE_COLUMNS)

    def trace_frame(self, job: EpisodeJob, buffer: TraceBuffer, rows: Floats) -> pd.DataFrame:
        """Each rule has its own name for its scores, or else shows none."""
        import pandas as pd

        score = job.rule.score_name
        columns = {
            name.replace("score", score): values.astype(DTYPES.get(name, float))
            for name, values in zip(EPISODE_COLUMNS, rows.T, strict=True)
            if score or not name.startswith("score")
        }
        return pd.DataFrame(columns, copy=False)
