"""Runs a block on this processor, compiled or as plain Python, and says where any error arose."""

from __future__ import annotations

import contextlib
import functools
import random
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from regretless.base.errors import CompileError, InputError
from regretless.compiler.errors import GLOBAL_RANDOMNESS, MistakeError, NoSourceError, UnsupportedError
from regretless.compiler.kernels import Bound, Call, require_no_hidden_mistake
from regretless.engine.blocks import FEWEST_LANES, Block, Job, Recording, RunRange, Target, run_block
from regretless.engine.progress import Progress
from regretless.primitives.barred import BarredActionError
from regretless.rules.tabular.base import TabularRule

Recorder: TypeAlias = Callable[[Job, int, RunRange, Progress], Recording]

LITTLE_WORK = 2**22
"""About a tenth of a second of single runs, which is less than optimising them thoroughly would take."""
TINY_WORK = 2**18
"""About a millisecond on lanes. Less is played on the fewest, whose kernel compiles twice as soon."""


def cpu_recorder(job: Job, runs: int, target: Target) -> Recorder:
    """Return the function that runs a block of a job as machine code."""
    return functools.partial(compiled, width_for(job, runs, target), is_little(job, runs))


def is_little(job: Job, runs: int) -> bool:
    """Tell whether thorough optimising would not repay its time."""
    return runs * job.work() < (TINY_WORK if job.has_long_loops() else LITTLE_WORK)


def cpu_call(job: Job, runs: int, target: Target) -> Call:
    """Compile that function's kernel now."""
    width = width_for(job, runs, target)
    block = Block.allocate(job, 0, RunRange(0, 1), width, Progress())
    return Call(run_block, block, width, quickly=is_little(job, runs))


def width_for(job: Job, runs: int, target: Target) -> int:
    """Return how many runs to play together."""
    if target == "scalar":
        return 1
    return FEWEST_LANES if runs <= FEWEST_LANES or runs * job.work() < TINY_WORK else job.lanes()


def compiled(width: int, quickly: bool, job: Job, seed: int, span: RunRange, progress: Progress) -> Recording:
    """Run a block as machine code."""
    block = Block.allocate(job, seed, span, width, progress)
    with compile_errors(job):
        kernel = Bound(run_block, block, width, quickly=quickly, stopped=progress.stopped)
    with job.playing(), located_errors(job, block):
        kernel()
    return block.recording(span)


def in_python(job: Job, seed: int, span: RunRange, progress: Progress) -> Recording:
    """Run a block as plain Python, which must meet infinities and NaNs as quietly as compiled code does."""
    block = Block.allocate(job, seed, span, 1, progress)
    screen(job, run_block, block)
    with job.playing(), own_randomness_only(job), located_errors(job, block), np.errstate(all="ignore"):
        run_block(block)
    return block.recording(span)


def screen(job: Job, function: Any, argument: Any) -> None:
    """Refuse the uses of rows of actions, and of weights, that plain Python would get wrong unnoticed."""
    if isinstance(job.rule, TabularRule) and not job.rule.is_built_in():
        with compile_errors(job):
            require_no_hidden_mistake(function, argument)


@contextlib.contextmanager
def compile_errors(job: Job, *, falls_back: bool = False) -> Iterator[None]:
    """Tell the user what cannot be compiled, unless the caller will run it as plain Python."""
    try:
        yield
    except UnsupportedError as error:
        if falls_back and isinstance(error, NoSourceError):
            raise
        remedy = "" if isinstance(error, MistakeError) else '. Any Python runs, slowly, with target="python"'
        problem = getattr(job.problem, "name", None) or type(job.problem).__name__
        raise CompileError(
            f"{type(job.rule).__name__} on {problem} cannot be compiled: {error}{remedy}"
        ) from None


@contextlib.contextmanager
def located_errors(job: Job, block: Block) -> Iterator[None]:
    """Name the rule and the step in an error."""
    try:
        yield
    except Exception as error:
        where = f"{job.rule} failed at {block.loop.when(getattr(error, 'lane', 0), block.progress)}"
        if type(error) in (InputError, BarredActionError):
            raise InputError(f"{where}: {error}") from None
        error.add_note(where)
        raise


@contextlib.contextmanager
def own_randomness_only(job: Job) -> Iterator[None]:
    """Refuse draws from the global generators, ahead of any error that they cause. An environment may."""
    watched = not job.is_stepped_in_python and not (
        job.rule.is_built_in() and getattr(job.problem, "is_built_in", lambda: True)()
    )
    before = global_random_states() if watched else None
    try:
        yield
    finally:
        if watched and global_random_states() != before:
            raise CompileError(f"{type(job.rule).__name__} cannot be run: {GLOBAL_RANDOMNESS}") from None


def global_random_states() -> tuple[Any, ...]:
    """Return the states of Python's and NumPy's global generators."""
    _, words, *position = np.random.get_state()
    return random.getstate(), np.asarray(words).tolist(), position
