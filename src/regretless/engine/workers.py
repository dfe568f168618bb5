"""Runs blocks on threads or on an executor, and adds up their recordings in order."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.limits import usable_cores
from regretless.engine.blocks import CPU_TARGETS, Recording, RunRange, Target
from regretless.engine.executors import checked_executor, run_elsewhere
from regretless.engine.planning import Plan, spans
from regretless.engine.progress import Progress

REPORT_SECONDS = 0.1
MOST_WORKERS = 1024
EXECUTOR_WORKERS = 256
"""How many workers an executor is kept busy for, since it cannot be asked."""


class Workers(NamedTuple):
    """Who does the work: an executor, or else threads. By default there is a thread for each core."""

    workers: int | None = None
    executor: Executor | None = None

    def size(self) -> int:
        """Count the workers."""
        if self.workers or self.executor:
            return self.workers or EXECUTOR_WORKERS
        return usable_cores()


def checked_options(
    workers: int | None,
    progress: bool | None,
    target: Target | None,
    device: str = "cpu",
    executor: Any = None,
) -> tuple[Workers, Target | None]:
    """Check the arguments that say how to run, and return who does it, on which target."""
    workers = None if workers is None else checks.whole("workers", workers, high=MOST_WORKERS)
    if progress is not None:
        checks.flag("progress", progress)
    if target is not None:
        checks.choice("target", target, CPU_TARGETS)
    if checks.choice("device", device, ["cpu", "cuda"]) == "cuda":
        if target is not None:
            raise InputError(f'target={target!r} is a way to run on a CPU; drop target, or device="cuda"')
        target = "cuda"
    return Workers(workers, None if executor is None else checked_executor(executor)), target


class Task(NamedTuple):
    """A block that is running or waiting to."""

    plan: int
    future: Future[Recording]
    progress: Progress


def run_plans(
    plans: list[Plan],
    runs: int,
    seed: int,
    workers: Workers,
    report: Callable[[int], object] = lambda done: None,
    first_run: int = 0,
) -> list[Recording]:
    """Return each plan's recording. `report` is told, now and then, the steps or episodes done."""
    blocks = (
        (number, span._replace(first_run=first_run + span.first_run))
        for number, plan in enumerate(plans)
        for span in spans(plan.job, plan.target, runs, len(plans))
    )
    # On a GPU, one block is prepared while another runs.
    count = 2 if plans[0].target == "cuda" and not workers.executor else workers.size()

    def submitted(number: int, span: RunRange) -> Task:
        plan, progress = plans[number], Progress(span.runs * plans[number].job.length)
        if workers.executor:
            return Task(
                number,
                workers.executor.submit(run_elsewhere, plan.job, plan.target, plan.sources, seed, span),
                progress,
            )
        # Only on the calling thread can Ctrl-C break into plain Python.
        if plan.target == "python" or plan.job.is_brief(span.runs):
            done: Future[Recording] = Future()
            done.set_result(plan.run(seed, span, progress))
            return Task(number, done, progress)
        return Task(number, threads.submit(plan.run, seed, span, progress), progress)

    recordings: list[Recording] = []
    tasks: deque[Task] = deque()
    finished = 0
    # The calling thread waits, or runs brief blocks, so Ctrl-C reaches it at once.
    with ThreadPoolExecutor(count, thread_name_prefix="regretless") as threads:
        try:
            while True:
                tasks += itertools.starmap(submitted, itertools.islice(blocks, 2 * count - len(tasks)))
                if not tasks:
                    return recordings
                if wait([tasks[0].future], REPORT_SECONDS).done:
                    task = tasks.popleft()
                    finished += task.progress.total
                    if task.plan < len(recordings):
                        recordings[-1].absorb(task.future.result())
                    else:
                        recordings.append(task.future.result())
                report(finished + sum(task.progress.done() for task in tasks))
        finally:
            for task in tasks:
                task.future.cancel()
                task.progress.stop()
