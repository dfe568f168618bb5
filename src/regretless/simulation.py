"""`simulate`: many runs of several rules on one problem."""

from __future__ import annotations

from typing import Any

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed, integer_seed
from regretless.engine.blocks import WIDTHS, Job, Target
from regretless.engine.episode_game import EpisodeJob
from regretless.engine.planning import plan, require_room
from regretless.engine.threads import run_plans, usable_cores
from regretless.pairing import Rules, job_for, labelled
from regretless.progress import progress_bar
from regretless.results.bandit import BanditResult
from regretless.results.base import Entry, Result
from regretless.results.episodic import EpisodicResult

MOST_STEPS = 10**15
MOST_WORKERS = 1024


def simulate(
    problem: Any,
    rules: Rules,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    runs: int = 1000,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    target: Target | None = None,
) -> Any:
    """Run each rule many times on a problem, and return the curves and totals with their errors.

    problem: a bandit.
    rules: one rule, a list, or {label: rule}. All meet the same draws of the problem.
    steps: the length of a run.
    runs: how many independent runs each rule gets.
    rng: a seed, or a NumPy generator to draw one from. `result.seed` repeats the result, bit for bit.
    workers: threads; by default one for each core. The result does not depend on it.
    progress: whether to show a bar. By default, for long work in a terminal or a notebook.
    target: "lanes", "scalar", or "python" to step through in a debugger. By default, the fastest.
    """
    jobs = {label: job_for(problem, rule, steps, episodes) for label, rule in labelled(rules).items()}
    runs = checks.whole("runs", runs)
    workers = usable_cores() if workers is None else checks.whole("workers", workers, high=MOST_WORKERS)
    if target is not None:
        checks.choice("target", target, WIDTHS)
    if progress is not None:
        checks.flag("progress", progress)
    seed = integer_seed(rng)
    total = runs * sum(job.length for job in jobs.values())
    if total > MOST_STEPS:
        raise InputError(
            f"runs × steps × rules is {total:.3g}, which would take weeks; keep it below {MOST_STEPS:.0e}"
        )
    require_room(list(jobs.values()), runs, workers, target)

    plans = [plan(job, runs, target) for job in jobs.values()]
    kind = result_type(plans[0].job)
    with progress_bar(total, kind.unit, progress) as report:
        recordings = run_plans(plans, runs, seed, workers, report)
    entries = [
        Entry(each.job, each.target, each.why_not_lanes, recording)
        for each, recording in zip(plans, recordings, strict=True)
    ]
    return kind(dict(zip(jobs, entries, strict=True)), seed)


def result_type(job: Job) -> type[Result]:
    """Return the class that presents a job's recording."""
    return EpisodicResult if isinstance(job, EpisodeJob) else BanditResult
