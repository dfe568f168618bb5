"""Live agents, against River, pymab and bare SQLite. Each loop is the one that a user would write."""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

import numpy as np
import pymab.policies as pymab
from harness import race
from river import bandit as river
from river import proba, utils

import regretless as rl

ARMS = 10
HORIZON = 10**6
MEANS = np.linspace(0.1, 0.6, ARMS)

# Our rule's name and arguments, pymab's policy and keywords, and River's policy if it has the rule.
CASES = [
    ("EpsilonGreedy", [0.1], "EpsilonGreedy", {"epsilon": 0.1}, lambda: river.EpsilonGreedy(0.1, seed=0)),
    ("UCB", [1.0], "UCB", {}, lambda: river.UCB(delta=1, seed=0)),
    ("BetaThompson", [], "BernoulliThompsonSampling", {}, lambda: river.ThompsonSampling(seed=0)),
    ("KLUCB", [], "KLUCB", {}, None),
    (
        "GaussianThompson",
        [],
        "GaussianThompsonSampling",
        {},
        lambda: river.ThompsonSampling(proba.Gaussian(), burn_in=2, seed=0),
    ),
    ("EXP3", [], "EXP3", {}, lambda: river.Exp3(gamma=0.07, seed=0)),
    ("UniformRandom", [], "Random", {}, lambda: river.RandomPolicy(seed=0)),
    ("GradientBandit", [0.1], "GradientBandit", {"learning_rate": 0.1}, None),
    ("Softmax", [0.1], "Softmax", {"temperature": 0.1}, None),
    ("MOSS", [], "MOSS", {"horizon": HORIZON}, None),
    ("SlidingWindowUCB", [100], "SlidingWindowUCB", {"window_size": 100}, None),
    ("DiscountedUCB", [0.99], "DiscountedUCB", {"discount_factor": 0.99}, None),
    (
        "SlidingWindowThompson",
        [100],
        "SlidingWindowBernoulliThompsonSampling",
        {"window_size": 100},
        lambda: river.ThompsonSampling(utils.Rolling(proba.Beta(), window_size=100), seed=0),
    ),
    ("DiscountedThompson", [0.99], "DiscountedBernoulliThompsonSampling", {"discount_factor": 0.99}, None),
]


def our_loop(agent, rewards):
    def loop():
        for row in rewards:
            arm = agent.select()
            agent.update(arm, row[arm])

    return loop


def river_loop(new_policy, rewards):
    def loop():
        arms = list(range(ARMS))
        for start in range(0, len(rewards), 10_000):  # River's EXP3 overflows in a longer life
            policy = new_policy()
            for row in rewards[start : start + 10_000]:
                arm = policy.pull(arms)
                policy.update(arm, row[arm])

    return loop


def pymab_loop(policy, rewards):
    def loop():
        rng = np.random.default_rng(0)
        for row in rewards:
            arm = policy.select_action(rng=rng)
            policy.update(action=arm, reward=row[arm])

    return loop


def memory_rows(steps):
    rewards = (np.random.default_rng(0).random((steps, ARMS)) < MEANS).astype(float).tolist()
    work = steps / 1000
    for name, arguments, pymab_name, keywords, river_policy in CASES:
        agent = rl.Agent(getattr(rl, name)(*arguments), ARMS, rng=0, horizon=HORIZON)
        policy = getattr(pymab, f"{pymab_name}Policy")(n_arms=ARMS, **keywords)
        baselines = {"pymab": [(pymab_loop(policy, rewards), work)]}
        if river_policy:
            baselines["River"] = [(river_loop(river_policy, rewards), work)]
        task = f"select + update, {name}, {ARMS} arms"
        yield race(task, "k pairs/s", (our_loop(agent, rewards), work), baselines, 2)


def visits(agent, count):
    """Return `count` decisions with their reports, and the commits that they take."""

    def loop():
        for visit in range(count):
            decision = agent.decide()
            agent.report(decision.id, visit % 10 < decision.arm)

    return loop, 2 * count


def bare_commits(database, page_size, count):
    """Return commits of one small row each, as durable as the agent's."""
    database.executescript(
        f"PRAGMA page_size = {page_size}; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
        "CREATE TABLE pulls (number INTEGER PRIMARY KEY, arm INTEGER, reward REAL)"
    )

    def loop():
        for _ in range(count):
            database.execute("INSERT INTO pulls VALUES (NULL, ?, ?)", (3, 0.5))

    return loop, count


def aged(path, rule, decisions):
    """Return an agent that has made this many decisions, without waiting for the disk at each."""
    with rl.DurableAgent(path, rule, ARMS, rng=0) as agent:
        agent.expire(0)  # connects
        agent._session.store.database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
        visits(agent, decisions)[0]()
    return agent


def durable_rows(count, history):
    # The temporary folder may be in memory, where a commit waits for nothing.
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder, contextlib.ExitStack() as stack:

        def bare(page_size):
            database = sqlite3.connect(f"{folder}/bare-{page_size}.db", isolation_level=None)
            return bare_commits(stack.enter_context(contextlib.closing(database)), page_size, 2 * count)

        def agent(name, rule, decisions=0):
            return stack.enter_context(aged(f"{folder}/{name}.db", rule, decisions))

        sqlite = {"bare SQLite": [bare(1024), bare(4096)]}
        greedy = rl.EpsilonGreedy(0.1)
        young = visits(agent("young", greedy), count)
        yield race("durable decide + report, EpsilonGreedy", "commits/s", young, sqlite, 0.5)
        sampled = visits(agent("sampled", rl.BetaThompson()), count)
        yield race("durable decide + report, BetaThompson", "commits/s", sampled, sqlite, 0.5)
        old = visits(agent("old", greedy, history), count)
        yield race(f"durable, after {history:,} decisions", "commits/s", old, {"a new agent": [young]}, 0.9)


def rows(steps=50_000, count=2000, history=10**6):
    yield from memory_rows(steps)
    yield from durable_rows(count, history)
