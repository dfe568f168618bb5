"""Bandits, with contexts or without."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from regretless.api.bandit_options import with_bandit_options
from regretless.api.kinds.base import Kind, Request
from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.features import position_key
from regretless.engine.bandit_job import BanditJob
from regretless.engine.jobs import require_reward_range
from regretless.engine.traces import BANDIT_COLUMNS, TraceBuffer, fill_with_pulls, predicts
from regretless.problems.bandit.base import Bandit
from regretless.results.bandit import BanditResult
from regretless.rules.base import BanditRule, Rule

if TYPE_CHECKING:
    import pandas as pd


class Bandits(Kind):
    """Problems in which a choice does not change what comes next."""

    problems = (Bandit,)
    example = "GaussianBandit(arms=10)"
    results: ClassVar = {BanditJob: BanditResult}

    def job(self, problem: Bandit, rule: Rule, request: Request) -> BanditJob:
        name, steps = type(problem).__name__, request.steps
        if steps is None and math.isfinite(problem.most_steps):
            steps = int(problem.most_steps)
        if steps is None or request.episodes is not None:
            raise InputError(f"{name} is played for a number of steps; give steps=1000, say, and no episodes")
        if not isinstance(rule, BanditRule):
            raise InputError(
                f"{rule} learns in problems with states; on {name}, use a rule such as EpsilonGreedy(0.1)"
            )
        length = checks.whole("steps", steps)
        if length > problem.most_steps:
            raise InputError(
                f"steps is {length:,}, but this {name} has rewards for only {problem.most_steps:,}; use fewer"
            )
        require_reward_range(rule, *problem.reward_range, name)
        job = BanditJob(problem.for_steps(length), rule, length)
        return with_bandit_options(job, request)

    def tracer(self, job: BanditJob) -> tuple[Callable[[TraceBuffer], None], int]:
        return fill_with_pulls, len(BANDIT_COLUMNS) + job.problem.size + sum(job.problem.context_shape[-1:])

    def trace_frame(self, job: BanditJob, buffer: TraceBuffer, rows: Floats) -> pd.DataFrame:
        import pandas as pd

        problem, by_context = job.problem, predicts(buffer.loop)
        names, (estimates, features) = (
            problem.names,
            np.hsplit(rows[:, len(BANDIT_COLUMNS) :], [problem.size]),
        )
        before = estimates[1:] if by_context else estimates[:-1]
        arm, reward, optimal, regret = rows[1:, : len(BANDIT_COLUMNS)].T
        arm, steps = arm.astype(int), np.arange(job.length)
        facts = {
            "step": steps + 1,
            "arm": arm,
            **({"name": np.array(names)[arm]} if names else {}),
            "explored": before[steps, arm] < before.max(axis=1),
            "reward": reward,
            "optimal": optimal > 0,
            "regret": regret.cumsum(),
        }
        kind = "prediction" if by_context else "estimate"
        labels = [f"{kind}_{name}" for name in names or range(problem.size)] + list(
            map(position_key, range(features.shape[1]))
        )
        frame = pd.concat(
            [pd.DataFrame(facts), pd.DataFrame(rows[1:, len(BANDIT_COLUMNS) :], columns=labels, copy=False)],
            axis=1,
        )
        world = buffer.loop.world.memory
        frame.attrs["means"] = [
            float(problem.mean_overall(world, each, job.length)) for each in range(problem.size)
        ]
        return frame
