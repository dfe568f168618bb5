"""`trace`: one run, with every step on show."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from regretless.api.kinds.registry import job_for, kind_of
from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.seeds import Seed, plain_streams
from regretless.compiler.fingerprint import walk_for
from regretless.compiler.kernels import Bound
from regretless.engine.blocks import Job
from regretless.engine.running import compile_errors, own_randomness_only, screen
from regretless.engine.traces import (
    TraceBuffer,
)
from regretless.rules.base import Rule

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 10**8
WORK_WORTH_COMPILING = 300


def trace(
    problem: Any,
    rule: Rule,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    rng: Seed = None,
    target: Literal["python", "scalar"] | None = None,
) -> pd.DataFrame:
    """Play one run, and return a row a step.

    On a bandit the columns are `step`, `arm`, `explored`, `reward`, `optimal`, `regret` so far, and
    each arm's estimate after the step. As in Sutton and Barto, a step explored if its arm did not have
    the highest estimate. `attrs` holds the `seed` and the true `means`.

    With contexts, the pulled arm's features follow as `x0`, `x1` and so on. A contextual rule shows each
    arm's `prediction` for the step's context, before its reward, in place of the estimates.

    With states they are `episode`, `step`, `state`, `action`, `reward`, `next_state`, `terminated`, `cut`,
    `td_error`, and the pair's `q` and the state's `value` before and after the update. `attrs` holds the
    `seed`.

    With an integer `rng`, this is run 0 of `simulate`. A NumPy `RandomState` is drawn from directly, one
    call a draw, so that a run can be compared with a script.

    target: "python" lets a debugger stop in the rule, and "scalar" is compiled; the rows are the same. By
        default, only a long run of built-in code is compiled, and none under a debugger.
    """
    job = job_for(problem, rule, steps, episodes)
    streams, seed = plain_streams(rng)
    if target is not None:
        checks.choice("target", target, ["python", "scalar"])
    if target == "scalar" and seed is None:
        raise InputError(
            'compiled code cannot draw from a RandomState; drop target="scalar", or give an integer rng'
        )

    kind, unit = kind_of(job.problem), "steps" if episodes is None else "episodes"
    fill, columns = kind.tracer(job)
    require_size(job.length * columns, unit)
    buffer = TraceBuffer.allocate(job.loop(1), streams, columns)
    run: Callable[[], None] = functools.partial(fill, buffer)
    screen(job, fill, buffer)
    if target == "scalar":
        with compile_errors(job):
            run = Bound(fill, buffer, quickly=True)
    elif target is None and seed is not None and is_worth_compiling(job, fill, buffer):
        run = Bound(fill, buffer, quickly=True)
    with job.playing(), np.errstate(all="ignore"), own_randomness_only(job):
        rows = joined(buffer.filled(run), unit)
    frame = kind.trace_frame(job, buffer, rows)
    frame.attrs["seed"] = seed
    return frame


def joined(parts: Iterable[Floats], unit: str) -> Floats:
    """Join buffers of rows, unless they grow too large."""
    kept, cells = [], 0
    for rows in parts:
        require_size(cells := cells + rows.size, unit)
        kept.append(rows)
    return np.concatenate(kept)


def require_size(cells: int, unit: str) -> None:
    """Refuse a trace that would be too large to hold."""
    if cells > MOST_CELLS:
        raise InputError(
            f"a trace of over {MOST_CELLS:,} cells is too large to hold; use fewer {unit}, or simulate"
        )


def is_worth_compiling(job: Job, fill: Any, buffer: TraceBuffer) -> bool:
    """Tell whether a run is long, is not being debugged, and has no code of the user's that might print."""
    monitoring = getattr(sys, "monitoring", None)
    if (
        job.work() < WORK_WORTH_COMPILING
        or sys.gettrace()
        or (monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID))
    ):
        return False
    return not walk_for(fill, buffer).has_users_code
