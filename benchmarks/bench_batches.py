"""Batches against single calls, in a file and in PostgreSQL."""

import contextlib
import sys
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from harness import race

import regretless as rl

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from postgres_server import Server, why_unavailable

SINGLES, BATCH = 200, 10_000


def visitors(count):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"age": rng.integers(18, 80, count), "device": rng.choice(["phone", "tv"], count)})


def single_calls(agent, contexts, keys):
    for context in [None] * SINGLES if contexts is None else contexts[:SINGLES].to_dict("records"):
        decision = agent.decide(context=context, key=keys and next(keys))
        agent.report(decision.id, decision.arm % 2)


def batch(agent, contexts, keys, count=BATCH):
    made = agent.decide_many(count if contexts is None else contexts, keys=keys and list(islice(keys, count)))
    agent.report_many(made.id, made.arm % 2)


def rows_for(where, open_agent):
    for name, rule, contexts, keys in [
        ("EpsilonGreedy", rl.EpsilonGreedy(0.1), None, None),
        ("BetaThompson, keys", rl.BetaThompson(), None, iter(range(10**9))),
        ("LinUCB, dicts", rl.LinUCB(), visitors(BATCH), None),
    ]:
        with open_agent(name, rule) as agent:
            singles = {"single calls": [(partial(single_calls, agent, contexts, keys), SINGLES)]}
            ours = partial(batch, agent, contexts, keys), BATCH
            yield race(f"{where}, decide_many + report_many, {name}", "decisions/s", ours, singles, 20)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from rows_for("a file", lambda name, rule: rl.DurableAgent(Path(folder, name), rule, 10))
    if reason := why_unavailable():
        print(f"The PostgreSQL rows were skipped: {reason}.", file=sys.stderr)
        return
    with contextlib.closing(Server(fsync=True)) as server:
        yield from rows_for(
            "PostgreSQL", lambda name, rule: rl.DurableAgent(server.url(), rule, 10, name=name)
        )
