"""Runs blocks on threads, and adds up their recordings in order."""

from __future__ import annotations

import itertools
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from regretless.engine.blocks import Recording
from regretless.engine.planning import Plan, spans
from regretless.engine.pulse import Pulse

REPORT_SECONDS = 0.1


class Task(NamedTuple):
    """A block that is running or waiting to."""

    plan: int
    future: Future[Recording]
    pulse: Pulse


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_plans(
    plans: list[Plan], runs: int, seed: int, workers: int, report: Callable[[int], None], first_run: int = 0
) -> list[Recording]:
    """Return each plan's recording. `report` is told, now and then, the steps or episodes done."""
    blocks = (
        (number, span._replace(first_run=first_run + span.first_run))
        for number, plan in enumerate(plans)
        for span in spans(plan.job, runs, len(plans))
    )
    recordings: list[Recording] = []
    tasks: deque[Task] = deque()
    finished = 0
    # The calling thread only waits, so Ctrl-C reaches it at once.
    with ThreadPoolExecutor(workers, thread_name_prefix="regretless") as pool:
        try:
            while True:
                for number, span in itertools.islice(blocks, 2 * workers - len(tasks)):
                    pulse = Pulse(span.runs * plans[number].job.length)
                    tasks.append(Task(number, pool.submit(plans[number].run, seed, span, pulse), pulse))
                if not tasks:
                    return recordings
                if wait([tasks[0].future], REPORT_SECONDS).done:
                    task = tasks.popleft()
                    finished += task.pulse.total
                    if task.plan < len(recordings):
                        recordings[-1].absorb(task.future.result())
                    else:
                        recordings.append(task.future.result())
                report(finished + sum(task.pulse.done() for task in tasks))
        finally:
            for task in tasks:
                task.future.cancel()
                task.pulse.stop()
