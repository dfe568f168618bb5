"""The summary of an agent that has made a million decisions, against plain means of its table."""

import tempfile
from pathlib import Path

import numpy as np
from harness import Row, peak_megabytes, race_in_seconds

import regretless as rl

DECISIONS, BATCH = 10**6, 20_000
RATES = np.array([0.03, 0.03, 0.03, 0.036])
OPEN = "import sys, regretless as rl; agent = rl.DurableAgent(sys.argv[1]); "
PLAIN = "agent.decisions().groupby('arm').reward.agg(['mean', 'sem'])"


def served(path):
    agent, rng = rl.DurableAgent(path, rl.EpsilonGreedy(0.5), len(RATES), rng=0), np.random.default_rng(0)
    for _ in range(DECISIONS // BATCH):
        made = agent.decide_many(BATCH)
        agent.report_many(made.id, rng.random(BATCH) < RATES[made.arm])
    return agent


def rows():
    task = f"an agent's `summary`, {DECISIONS:,} decisions on {len(RATES)} arms"
    with tempfile.TemporaryDirectory() as folder, served(path := Path(folder, "agent.db")) as agent:
        plain = {"pandas means": lambda: agent.decisions().groupby("arm").reward.agg(["mean", "sem"])}
        yield race_in_seconds(task, agent.summary, plain, rounds=1)
        ours, theirs = (peak_megabytes(OPEN + code, path) for code in ("agent.summary()", PLAIN))
        yield Row(f"{task}, whole process", "MB", ours, {"pandas means": theirs}, 1, lower_is_better=True)
