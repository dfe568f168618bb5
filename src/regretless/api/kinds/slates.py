"""Bandits whose arms are shown several at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from regretless.api.kinds.bandits import Bandits
from regretless.api.kinds.base import Kind, Request
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.engine.jobs import require_reward_range
from regretless.engine.slate_job import SlateJob
from regretless.engine.slate_loop import SLOT_COLUMNS, fill_with_slates
from regretless.engine.traces import TraceBuffer
from regretless.problems.bandit.slate import SlateBandit
from regretless.results.slates import SlateResult
from regretless.rules.base import Rule

if TYPE_CHECKING:
    import pandas as pd

OPTIONS = ("steps", "episodes", "min_probability")


class Slates(Kind):
    """Bandits in which a step fills several slots."""

    problems = (SlateBandit,)
    example = "SlateBandit(BernoulliBandit(arms=10), attention=[1, 0.5])"
    results: ClassVar = {SlateJob: SlateResult}

    def job(self, problem: SlateBandit, rule: Rule, request: Request) -> SlateJob:
        for name, default in Request._field_defaults.items():
            if name not in OPTIONS and getattr(request, name) not in (default, []):
                raise InputError(f"{name} is for single pulls, and this problem has slates; leave it out")
        single = Bandits().job(problem.problem, rule, request)
        require_reward_range(rule, *problem.reward_range, "a slot, which pays 0 if it is not looked at,")
        return SlateJob(problem, single.rule, single.length, min_probability=single.min_probability)

    def tracer(self, job: SlateJob) -> tuple[Callable[[TraceBuffer], None], int]:
        return fill_with_slates, len(SLOT_COLUMNS) * job.problem.slots

    def trace_frame(self, job: SlateJob, buffer: TraceBuffer, rows: Floats) -> pd.DataFrame:
        import pandas as pd

        step, slot = np.indices((job.length, job.problem.slots)).reshape(2, -1)
        columns: dict[str, Any] = dict(zip(SLOT_COLUMNS, rows.reshape(len(step), -1).T, strict=True))
        frame = pd.DataFrame({"step": step + 1, "slot": slot, **columns}).astype({"arm": int, "seen": bool})
        if names := job.problem.problem.names:
            frame.insert(3, "name", np.array(names)[frame.arm])
        return frame
