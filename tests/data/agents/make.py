"""Made the stored agents beside it, and recorded what the release that made them said of each.

Never replace a format's files. To see how they came about, run this on a release's source:

    git archive 7ae834f src | tar -x -C old && PYTHONPATH=old/src:tests python tests/data/agents/make.py 2

Format 1 is commit 54cffcd.
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import regretless as rl

FOLDER = Path(__file__).parent
CLOCK = [1.7e9]
QUESTIONS = {
    "dicts": {"age": 30, "device": "phone"},
    "vectors": [0.5, -1, 2],
    "rows": [[1, 0], [0, 1], [1, 1]],
}


def visits(agent, rng, count, arguments=lambda visit: {}):
    """Most are reported, some out of order, and every seventh never is."""
    waiting = []
    for visit in range(count):
        CLOCK[0] += 10
        decision = agent.decide(**arguments(visit))
        waiting += [decision] if visit % 7 != 3 else []
        while visit % 3 == 0 and waiting:
            agent.report(waiting.pop().id, float(rng.random() < 0.4))


def plain(place, rng, version):
    agent = rl.DurableAgent(
        **place, rule=rl.BetaThompson(alpha=2), arms=["red", "blue"], rng=1, min_probability=0.05
    )
    agent.update_many(["red", "blue"] * 510, rng.random(1020) < 0.3)
    visits(agent, rng, 12)
    agent.expire(0)
    agent.add_arms([7, "é"])
    agent.update(agent.select(), 1)
    agent.select_many(3, ["red", 7])
    visits(agent, rng, 12, lambda visit: {"available": ["blue", 7]} if visit % 2 else {})
    agent.retire_arms(["red"])
    if version > 1:
        agent.configure(rl.EpsilonGreedy(0.3), min_probability=0.1)
    visits(agent, rng, 12, lambda visit: {"key": f"user-{visit}"} if version > 1 else {})
    return agent


def expiring(place, rng, version):
    agent = rl.DurableAgent(**place, rule=rl.UCB(), arms=3, rng=2, expire_after=100, default_reward=0)
    visits(agent, rng, 30)
    return agent


def dicts(place, rng, version):
    def arguments(visit):
        context = {"age": int(rng.integers(18, 70)), "device": ["phone", "desktop", "tv"][visit % 3]}
        return {"context": context if visit % 10 != 9 else {"member": True}, "key": f"user-{visit}"}

    agent = rl.DurableAgent(
        **place, rule=rl.LinUCB(), arms=["a", "b"], rng=3, expire_after=100, default_reward=0
    )
    agent.report(agent.decide().id, 1)
    visits(agent, rng, 40, arguments)
    agent.update("a", 1, {"age": 33, "device": "phone"})
    agent.select(context={"age": 20, "device": "tv"})
    return agent


def vectors(place, rng, version):
    agent = rl.DurableAgent(**place, rule=rl.LinUCB(), arms=2, rng=4)
    agent.update_many([0, 1] * 10, rng.random(20), rng.normal(size=(20, 3)))
    visits(agent, rng, 20, lambda visit: {"context": rng.normal(size=3)})
    return agent


def rows(place, rng, version):
    agent = rl.DurableAgent(**place, rule=rl.LinUCB(), arms=3, rng=5)
    visits(agent, rng, 20, lambda visit: {"context": rng.normal(size=(3, 2))})
    return agent


def facts(agent, name):
    found = {"estimates": agent.estimates().reset_index().to_dict("list")}
    decisions = agent.decisions()
    found["decisions"] = decisions.assign(time=decisions.time.astype(str)).to_dict("list")
    if name in QUESTIONS:
        found["question"], found["predictions"] = QUESTIONS[name], agent.predict(QUESTIONS[name]).tolist()
    agent.close()
    return found | {"now": CLOCK[0]}


def made(version, place_of):
    recipes = [plain, expiring] + [dicts, vectors, rows] * (version > 1)
    agents = (
        (each.__name__, each(place_of(each.__name__), np.random.default_rng(0), version)) for each in recipes
    )
    return {name: facts(agent, name) for name, agent in agents}


def keep(name, content):
    (FOLDER / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def main(version):
    time.time = lambda: CLOCK[0]
    with tempfile.TemporaryDirectory() as folder:
        found = made(version, lambda name: {"path": Path(folder, name)})
        for name in found:
            keep(f"format-{version}-{name}.db", Path(folder, name).read_bytes())
    keep(f"format-{version}.json", json.dumps(found).encode())
    if version > 1:
        from postgres_server import programs, shared_server

        url = shared_server().url()
        keep(
            f"format-{version}-postgres.json",
            json.dumps(made(version, lambda name: {"path": url, "name": name})).encode(),
        )
        dump = subprocess.check_output([programs() / "pg_dump", "--inserts", "--no-owner", url])
        keep(f"format-{version}-postgres.sql", dump)


if __name__ == "__main__":
    main(int(sys.argv[1]))
