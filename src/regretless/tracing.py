"""`trace`: one run as plain Python, with every step on show."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from regretless.base.errors import InputError
from regretless.base.seeds import Seed, Streams, plain_streams
from regretless.engine.bandit_game import BanditJob
from regretless.engine.episode_game import EpisodeJob
from regretless.pairing import job_for
from regretless.primitives.records import at_time
from regretless.rules.base import Rule

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 10**8
MOST_STEPS = 2 * 10**6


def trace(
    problem: Any, rule: Rule, *, steps: int | None = None, episodes: int | None = None, rng: Seed = None
) -> pd.DataFrame:
    """Play one run as plain Python, so that a debugger can stop in the rule, and return a row a step.

    On a bandit the columns are `step`, `arm`, `explored`, `reward`, `optimal`, `regret` so far, and
    each arm's estimate after the step. As in Sutton and Barto, a step explored if its arm did not have
    the highest estimate. `attrs` holds the `seed` and the true `means`.

    With states they are `episode`, `step`, `state`, `action`, `reward`, `next_state`, `terminated`, `cut`,
    `td_error`, and the pair's `q` and the state's `value` before and after the update. `attrs` holds the
    `seed`.

    With an integer `rng`, this is run 0 of `simulate`. A NumPy `RandomState` is drawn from directly, one
    call a draw, so that a run can be compared with a script.
    """
    job = job_for(problem, rule, steps, episodes)
    streams, seed = plain_streams(rng)
    with job.playing(), np.errstate(all="ignore"):
        frame = trace_episodes(job, streams) if isinstance(job, EpisodeJob) else trace_bandit(job, streams)  # type: ignore[arg-type]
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


def trace_episodes(job: EpisodeJob, streams: Streams) -> pd.DataFrame:
    """Trace an episodic run."""
    import pandas as pd

    game = job.game(1)
    game.start(streams)
    memory, now, score_name = game.learned.memory, game.progress.memory, job.rule.score_name
    rows: list[tuple[Any, ...]] = []
    while now.episode <= job.length:
        if len(rows) + job.length - now.episode >= MOST_STEPS:
            raise InputError(f"this trace would pass {MOST_STEPS:,} steps; use fewer episodes, or simulate")
        rule = at_time(game.rule, now.episode)
        step = game.act(rule, streams)
        score, value = rule.score(memory, step.state, step.action), rule.value(memory, step.turn)
        error = rule.learn(memory, step, streams.rule)
        rows.append(
            (
                *(now.episode, now.step, step.state, step.action, step.reward, step.next_state),
                *(
                    bool(step.terminated),
                    bool(step.ended and not step.terminated),
                    np.nan if error is None else error,
                ),
                *(score, rule.score(memory, step.state, step.action), value, rule.value(memory, step.turn)),
            )
        )
        game.move_on(step, streams.problem)
    columns = ["episode", "step", "state", "action", "reward", "next_state", "terminated", "cut", "td_error"]
    changes = [f"{name}_{moment}" for name in (score_name, "value") for moment in ("before", "after")]
    return pd.DataFrame(rows, columns=columns + changes).drop(columns=[] if score_name else changes[:2])
