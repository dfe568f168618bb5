"""Runs a block in another process, such as a Dask worker, which compiles or loads the kernel itself."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import Any

from regretless.base.checks import shown
from regretless.base.errors import InputError
from regretless.compiler.source import remember
from regretless.engine.blocks import Job, Recording, RunRange, Target
from regretless.engine.planning import plan
from regretless.engine.progress import Progress


def run_elsewhere(
    job: Job, target: Target, sources: dict[str, list[str]], seed: int, span: RunRange
) -> Recording:
    """Run one block. It depends on its arguments alone, so a lost block can simply be run again."""
    # A class from a script travels without its source, and cloudpickle may give all such code one file name.
    remember(sources | {"<dynamic-code>": [text for texts in sources.values() for text in texts]})
    return plan(job, span.runs, target).run(seed, span, Progress())


def checked_executor(executor: Any) -> Executor:
    """Accept an executor, or a Dask client in place of its own."""
    if hasattr(executor, "get_executor"):
        # An impure task is not hashed, which would read the whole problem again for each block.
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, Executor):
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask client, got {shown(executor)}"
        )
    return executor
