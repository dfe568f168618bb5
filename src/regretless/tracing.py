"""`trace`: one run as plain Python, with every step on show."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from regretless.base.errors import InputError
from regretless.base.seeds import Seed, Streams, plain_streams
from regretless.engine.bandit_game import BanditJob
from regretless.pairing import job_for
from regretless.rules.base import Rule

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 10**8


def trace(
    problem: Any, rule: Rule, *, steps: int | None = None, episodes: int | None = None, rng: Seed = None
) -> pd.DataFrame:
    """Play one run as plain Python, so that a debugger can stop in the rule, and return a row a step.

    On a bandit the columns are `step`, `arm`, `explored`, `reward`, `optimal`, `regret` so far, and
    each arm's estimate after the step. As in Sutton and Barto, a step explored if its arm did not have
    the highest estimate. `attrs` holds the `seed` and the true `means`.

    With an integer `rng`, this is run 0 of `simulate`. A NumPy `RandomState` is drawn from directly, one
    call a draw, so that a run can be compared with a script.
    """
    job = job_for(problem, rule, steps, episodes)
    streams, seed = plain_streams(rng)
    with np.errstate(all="ignore"):
        assert isinstance(job, BanditJob)
        frame = trace_bandit(job, streams)
    frame.attrs["seed"] = seed
    return frame


def trace_bandit(job: BanditJob, streams: Streams) -> pd.DataFrame:
    """Trace a bandit run."""
    import pandas as pd

    problem, arms = job.problem, range(job.problem.size)
    if job.length * (len(arms) + 6) > MOST_CELLS:
        raise InputError(
            f"a trace of {job.length:,} steps on {len(arms):,} arms is too large to hold; "
            "use fewer steps, or simulate"
        )
    game = job.game(1)
    game.start(streams)
    world = game.world.memory
    estimates = np.empty((job.length + 1, len(arms)))
    estimates[0] = game.learner.estimates(1)
    rows = []
    for step in range(1, job.length + 1):
        arm, mean, reward = game.play(step, streams)
        estimates[step] = game.learner.estimates(step)
        explored = estimates[step - 1, arm] < estimates[step - 1].max()
        rows.append(
            (step, arm, explored, reward, bool(game.problem.is_best(world, arm, mean)), world.best - mean)
        )
    frame = pd.DataFrame(rows, columns=["step", "arm", "explored", "reward", "optimal", "regret"])
    frame["regret"] = frame.regret.cumsum()
    if problem.names:
        frame.insert(2, "name", np.array(problem.names)[frame.arm])
    columns = [f"estimate_{name}" for name in problem.names or arms]
    frame = pd.concat([frame, pd.DataFrame(estimates[1:], columns=columns)], axis=1)
    frame.attrs["means"] = world.mean.to_numpy().tolist()
    return frame
