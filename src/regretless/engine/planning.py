"""Decides how a job runs: on which target, in which blocks, and whether it fits in memory."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any

from regretless.base.checks import counted, require_memory
from regretless.base.settings import is_ours
from regretless.compiler.errors import NoSourceError
from regretless.compiler.source import remember_source
from regretless.engine import running
from regretless.engine.accumulators import round_up
from regretless.engine.blocks import Job, Recording, RunRange, Target
from regretless.engine.cuda.launch import gpu_recorder
from regretless.engine.progress import Progress
from regretless.primitives.lanes import GROUP

FEWEST_RUNS_ON_LANES = 4
MOST_CELLS_ON_LANES = 2**20
"""Cells a run: with more, a thread's tables would pass 256 MB."""
KEPT_VALUES = 2**22
"""How many totals, and how many learned values, of single runs a call keeps."""


WORK_A_LAUNCH, FEWEST_RUNS_A_LAUNCH = 2**33, 2**18
"""A GPU gets blocks that fill it, and that outlast their setting up."""


@dataclass(frozen=True)
class Plan:
    """A job with its target, and the means to run a block of it."""

    job: Job
    target: Target
    record: Callable[[Job, int, RunRange, Progress], Recording]
    why_not_lanes: str = ""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """The texts of the user's files, for workers in other processes."""

    def run(self, seed: int, span: RunRange, progress: Progress) -> Recording:
        """Run one block."""
        return self.record(self.job, seed, span, progress)


def preferred_target(job: Job, runs: int) -> Target:
    """Return the fastest target for this many runs, supposing that the code can run on lanes."""
    best = job.best_target()
    too_few_or_large = runs < FEWEST_RUNS_ON_LANES or job.cells > MOST_CELLS_ON_LANES
    return "scalar" if best == "lanes" and too_few_or_large else best


def plan(job: Job, runs: int, target: Target | None) -> Plan:
    """Compile a job for the given target, or else for the fastest that can take it."""
    chosen = target or preferred_target(job, runs)
    if chosen == "python":
        return Plan(job, chosen, running.in_python)
    if chosen != "cuda" and is_built_in(job) and not job.own_measures:
        # It is sure to compile, so that can wait for its first block, which must find the kernel anyway.
        return Plan(job, chosen, running.cpu_recorder(job, runs, chosen))
    try:
        with running.compile_errors(job, falls_back=target is None):
            if chosen == "cuda":
                record, call = gpu_recorder(job)
            else:
                record, call = running.cpu_recorder(job, runs, chosen), running.cpu_call(job, runs, chosen)
    except NoSourceError as error:
        why = f"{error}; to compile it, put it in a file, or start Python again"
        warnings.warn(f"{job.rule} runs slowly, as plain Python, because {why}", stacklevel=2)
        return Plan(job, "python", running.in_python, why)
    return Plan(job, chosen, record, sources=remember_source(call.walk.users_functions))


def is_built_in(value: Any) -> bool:
    """Tell whether a job, and each setting within it, is of a class of ours."""
    if not is_dataclass(value):
        return not callable(value)
    return is_ours(type(value)) and all(map(is_built_in, vars(value).values()))


def plan_all(jobs: Iterable[Job], runs: int, target: Target | None) -> list[Plan]:
    """Plan jobs that share a problem and a length. The first of each class of rule speaks for the rest."""
    firsts: dict[Any, Plan] = {}
    plans = []
    for job in jobs:
        kind = type(job.rule), job.lanes(), target or preferred_target(job, runs)
        if kind not in firsts:
            firsts[kind] = plan(job, runs, target)
        plans.append(replace(firsts[kind], job=job))
    return plans


def spans(job: Job, target: Target, runs: int, jobs_in_call: int) -> Iterator[RunRange]:
    """Cut the runs into blocks. Their sizes, and so the order of all sums, depend on this job alone."""
    # More blocks share out more evenly, and each costs as much as about 2^17 steps to set up.
    blocks = 2 ** round(math.log2(max(runs * job.work() / 2**18, 1)) / 2)
    unit = 1 if preferred_target(job, runs) == "scalar" else GROUP
    size = round_up(-(-runs // blocks), unit)
    if target == "cuda":
        size = round_up(max(int(WORK_A_LAUNCH / job.work()), FEWEST_RUNS_A_LAUNCH), GROUP)
    kept = kept_runs(job, jobs_in_call)
    for first in range(0, runs, size):
        count = min(size, runs - first)
        yield RunRange(first, count, *(min(max(most - first, 0), count) for most in kept))


def kept_runs(job: Job, jobs_in_call: int) -> list[int]:
    """Return for how many runs of a job a call keeps the totals, and the tables."""
    rows = (len(job.quantities) + len(job.outcomes), job.table_rows())
    return [max(KEPT_VALUES // (jobs_in_call * count), 1) for count in rows]


def require_room(jobs: list[Job], runs: int, workers: int, target: Any) -> None:
    """Refuse, before anything is allocated, a call that this machine's memory cannot hold."""

    def rows(job: Job) -> int:
        return job.table_rows() + job.curve_rows()

    def working_cells(job: Job) -> int:
        on_lanes = (target or preferred_target(job, runs)) in ("lanes", "cuda")
        return job.cells * (GROUP if on_lanes else 1) + rows(job) * 16

    cells = min(workers, runs * len(jobs)) * max(map(working_cells, jobs)) + 3 * sum(map(rows, jobs))
    what = f"the tables of {counted(len(jobs), 'rule')} on {jobs[0].problem}"
    require_memory(cells, what, "use a smaller problem, smaller settings or fewer rules")
    kept = sum(job.curve_rows() * round_up(runs, GROUP) for job in jobs if job.keep_curves)
    require_memory(2 * kept, "the curves of single runs", "ask for points=100, say, or for fewer runs")
