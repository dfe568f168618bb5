"""A live LinUCB, against pymab's and River's. Each gets the contexts ready-made, in the form that it takes.

pymab wants a row for each arm, and River a dict. Both of our rows are held against the faster of them.
"""

import numpy as np
import pymab.policies as pymab
from harness import race
from river import bandit as river

import regretless as rl

SIZES = [(10, 10), (50, 50)]


def our_loop(arms, contexts, rewards):
    agent = rl.Agent(rl.LinUCB(), arms, rng=0)

    def loop():
        for context, row in zip(contexts, rewards, strict=True):
            arm = agent.select(context=context)
            agent.update(arm, row[arm], context=context)

    return loop, len(contexts) / 1000


def pymab_loop(arms, vectors, rewards):
    policy, rng = pymab.LinUCBPolicy(n_arms=arms, n_features=vectors.shape[1]), np.random.default_rng(0)
    contexts = [np.tile(vector, (arms, 1)) for vector in vectors]

    def loop():
        for context, row in zip(contexts, rewards, strict=False):
            arm = policy.select_action(rng=rng, context=context)
            policy.update(action=arm, reward=row[arm], context=context)

    return loop, len(contexts) / 1000


def river_loop(arms, contexts, rewards):
    policy, names = river.LinUCBDisjoint(seed=0), list(range(arms))

    def loop():
        for context, row in zip(contexts, rewards, strict=False):
            arm = policy.pull(names, context=context)
            policy.update(arm, context, row[arm])

    return loop, len(contexts) / 1000


def rows(steps=20_000):
    for arms, features in SIZES:
        rng, fewer = np.random.default_rng(0), max(steps // arms, 1)
        vectors = rng.normal(size=(steps, features)) / np.sqrt(features)
        rewards = (vectors @ rng.normal(size=(features, arms)) + rng.normal(size=(steps, arms))).tolist()
        dicts = [{f"key {place}": value for place, value in enumerate(row)} for row in vectors.tolist()]
        baselines = {
            "pymab": [pymab_loop(arms, vectors[:fewer], rewards)],
            "River": [river_loop(arms, dicts[:fewer], rewards)],
        }
        for form, contexts, goal in (("an array", list(vectors), 5), ("a dict", dicts, 3)):
            task = f"select + update, LinUCB from {form}, {arms} arms, {features} features"
            yield race(task, "k pairs/s", our_loop(arms, contexts, rewards), baselines, goal)
    long = np.random.default_rng(0).normal(size=(200, 384))
    thompson, ucb = (decisions(rule, long) for rule in (rl.LinearThompson(), rl.LinUCB()))
    yield race(
        "decide, LinearThompson, 10 arms, 384 features", "decisions/s", thompson, {"LinUCB": [ucb]}, 0.5
    )


def decisions(rule, contexts):
    agent = rl.Agent(rule, 10, rng=0)
    agent.update_many(np.arange(len(contexts)) % 10, contexts[:, 0], contexts)
    return lambda: [agent.decide(context=context) for context in contexts], len(contexts)
