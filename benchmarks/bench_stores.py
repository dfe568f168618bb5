"""Batches against single calls, and a verdict on a million decisions, in a file and in PostgreSQL."""

import contextlib
import sys
import tempfile
from pathlib import Path

from harness import Row, race, seconds

import regretless as rl

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from postgres_server import Server, why_unavailable

SINGLES, BATCH, HISTORY = 300, 20_000, 200_000


def single_calls(agent, keys):
    for _ in range(SINGLES):
        decision = agent.decide(key=keys and next(keys))
        agent.report(decision.id, decision.arm % 2)


def batch(agent, keys, count=BATCH):
    made = agent.decide_many(count, keys=keys and [next(keys) for _ in range(count)])
    agent.report_many(made.id, made.arm % 2)


def rows_for(where, open_agent):
    for rule, keys in [(rl.EpsilonGreedy(0.1), None), (rl.BetaThompson(), iter(range(10**9)))]:
        with open_agent(type(rule).__name__, rule) as agent:
            task = f"{where}, decide_many + report_many, {type(rule).__name__}{', keys' if keys else ''}"
            singles = {"single calls": [(lambda: single_calls(agent, keys), SINGLES)]}  # noqa: B023
            yield race(task, "decisions/s", (lambda: batch(agent, keys), BATCH), singles, 20)  # noqa: B023
    with open_agent("history", rl.EpsilonGreedy(0.5)) as agent:
        batch(agent, None, HISTORY)
        times = [
            min(seconds(read) for _ in range(2)) * 1e6 / HISTORY for read in (agent.verdict, agent.decisions)
        ]
        yield Row(
            f"{where}, a verdict", "s a million", times[0], {"decisions()": times[1]}, lower_is_better=True
        )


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
