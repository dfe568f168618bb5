"""Forgetting a person and pruning old decisions, on every store."""

import json
import os
import pickle
import sqlite3
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from postgres_server import shared_server
from stores import (
    DURABLE,
    finished,
    forks,
    new_place,
    serve,
    started,
    stopped_clock,
)
from typer.testing import CliRunner

import regretless as rl
from regretless.cli.main import app
from regretless.live import binding, replay
from regretless.store.records import expanded

DAY = 86_400
every_store = pytest.mark.parametrize("kind", ["memory", *DURABLE])
durable_stores = pytest.mark.parametrize("kind", DURABLE)


@pytest.fixture
def make(kind, tmp_path):
    def make(rule, arms=("a", "b"), **settings):
        if kind == "memory":
            return rl.Agent(rule, arms, rng=0, **settings)
        return rl.DurableAgent(**new_place(kind, tmp_path), rule=rule, arms=arms, rng=0, **settings)

    return make


def another(agent):
    """Return another handle, or a copy of an agent in memory."""
    return pickle.loads(pickle.dumps(agent))


def everything_stored(agent):
    """Return all of a store's bytes, with whatever is compressed also expanded."""
    if not isinstance(agent, rl.DurableAgent):
        return pickle.dumps(agent)
    columns = {"events": "body", "summary": "body", "snapshots": "state", "contexts": "context"}
    if agent.name:
        columns = {"events": "body", "summaries": "body", "snapshots": "state", "decisions": "context"}
        where = f"WHERE agent = {agent._session.store._id}"
        rows = [
            shared_server().execute(f"SELECT {each} FROM regretless_{table}_3 {where}")
            for table, each in columns.items()
        ]
        return b"".join(expanded(value or b"") for found in rows for (value,) in found)
    database = sqlite3.connect(agent.path)
    rows = [database.execute(f"SELECT {each} FROM {table}").fetchall() for table, each in columns.items()]
    database.close()
    return agent.path.read_bytes() + b"".join(expanded(value) for found in rows for (value,) in found)


@every_store
def test_nothing_of_a_forgotten_person_stays(make, monkeypatch):
    monkeypatch.setattr(replay, "ROWS_A_SNAPSHOT", 1)
    agent = make(rl.LinUCB())
    hers = agent.decide(context={"income": 48213.0625, "town": "Smallville", "device": "tv"}, key="ada")
    agent.report(hers.id, 1)
    worker = another(agent)
    for visit in range(12):
        context = {"income": 1000.0 * visit, "town": "Leeds", "device": "tv"}
        agent.report(agent.decide(context=context, key=visit).id, visit % 2)
    before, predictions = agent.decisions(), agent.predict(context)
    assert b"Smallville" in everything_stored(agent)

    assert [agent.forget(key="ada"), agent.forget(key="ada"), agent.forget(key=["bob"])] == [1, 0, 0]
    np.testing.assert_allclose(agent.predict(context), predictions)
    after = agent.decisions()
    assert after.drop(columns="context").equals(before.drop(columns="context"))
    assert after.context.tolist() == [None, *before.context[1:]]
    assert agent.decide(context=context, key="ada").id != hers.id
    for _ in range(12):  # a worker that knew her must not store her again
        worker.decide(context=context)
    stored = everything_stored(agent)
    assert (b"Smallville" in stored, b"Leeds" in stored, b"48213.06" in stored) == (False, True, False)


def days_of_traffic(agent, clock, days, rng):
    for _ in range(days):
        made = agent.decide_many(200)
        clicked = made[rng.random(len(made)) < np.where(made.arm == "a", 0.1, 0.25)]
        agent.report_many(clicked.id, [1] * len(clicked))
        clock.now += DAY


@every_store
def test_pruning_keeps_what_was_learned_and_the_verdict(make, kind, monkeypatch):
    clock, rng = stopped_clock(monkeypatch), np.random.default_rng(0)
    agent = make(rl.BetaThompson(), expire_after=3600, default_reward=0, min_probability=0.2)
    first = agent.decide()
    days_of_traffic(agent, clock, 10, rng)
    agent.report(first.id, 1)  # late
    worker = another(agent)
    estimates, summary, verdict, log = agent.estimates(), agent.summary(), agent.verdict(), agent.decisions()

    assert [agent.prune(older_than=timedelta(days=days)) for days in (6.5, 6.5, 2.5)] == [801, 0, 800]
    assert agent.decisions().id.tolist() == log.id[-400:].tolist()
    monkeypatch.setattr(binding, "maker", lambda *_: "a later release")
    for each in (agent, worker, another(agent)):
        pd.testing.assert_frame_equal(each.estimates(), estimates)
        pd.testing.assert_frame_equal(each.summary(), summary)
        assert (each.verdict(), each.winner()) == (verdict, "b")
    with pytest.raises(rl.InputError, match="too old"):
        agent.report(first.id, 1)
    agent.configure(rl.EpsilonGreedy(0.1))
    assert agent.estimates().estimate.to_dict() == pytest.approx(log.groupby("arm").reward.mean().to_dict())


@pytest.mark.parametrize("kind", ["sqlite"])
def test_a_file_that_is_pruned_stops_growing(make, monkeypatch):
    clock, rng, sizes = stopped_clock(monkeypatch), np.random.default_rng(0), []
    agent = make(rl.BetaThompson(), expire_after=3600, default_reward=0, min_probability=0.2)
    for _ in range(5):
        days_of_traffic(agent, clock, 3, rng)
        agent.prune(older_than=2.5 * DAY)
        sizes.append(agent.path.stat().st_size)
    assert sizes[-1] < 1.15 * sizes[1]


@forks
@durable_stores
def test_workers_serve_through_pruning_and_forgetting(make):
    agent = make(rl.EpsilonGreedy(0.5), ["red", "green"])
    serve(agent, 5)
    workers = [started(serve, agent, 60) for _ in range(2)]
    pruned = hers = 0
    while any(each.is_alive() for each in workers):
        agent.report((decision := agent.decide(key="ada")).id, len(decision.arm))
        hers += agent.forget(key="ada")
        pruned += agent.prune(older_than=0.02)
    assert finished(*workers)
    assert pruned + len(agent.decisions()) == 125 + hers
    for each in (agent, another(agent)):
        estimates = each.estimates()
        assert (estimates.pending.sum(), estimates.estimate.tolist()) == (0, pytest.approx([3, 5]))
        assert estimates.pulls.tolist() == each.summary().rewards.tolist()


@pytest.mark.parametrize("kind", ["sqlite"])
def test_the_commands_forget_prune_and_give_the_status_as_json(make, tmp_path, monkeypatch):
    clock, agent = (
        stopped_clock(monkeypatch),
        make(rl.EpsilonGreedy(1), ["a", 7], expire_after=60, default_reward=0),
    )
    agent.report(agent.decide(["a"], key="ada").id, 4)
    clock.now += 2 * DAY
    late, _ = agent.decide(["a"], key=17), agent.report(agent.decide(["a"]).id, 2)
    clock.now += 60
    agent.report(late.id, 1)

    def run(action, *arguments):
        given = ["agent", action, str(agent.path), *map(str, arguments)]
        return CliRunner().invoke(app, given, catch_exceptions=False).stdout

    assert run("forget", "ada", "17", "bob") == "Forgot the key and context of 2 decisions\n"
    with pytest.raises(rl.InputError, match="as in 90d"):
        run("prune", "--older-than", "90")
    assert run("prune", "--older-than", "1d") == "Pruned 1 decision\n"
    status = json.loads(run("status", "--json"))
    counts = {"retired": False, "reported": 1, "expired": 1, "pending": 0, "late": 1, "pulls": 3}
    assert (status["arms"][0], status["arms"][1]["arm"]) == ({"arm": "a", **counts, "estimate": 2}, 7)
    assert (status["rule"], status["settings"]["expire_after"]) == ("EpsilonGreedy(epsilon=1)", 60)
    run("export", tmp_path / "log.csv")
    assert os.name == "nt" or (tmp_path / "log.csv").stat().st_mode & 0o777 == 0o600


ARRAYS = {"vector": lambda x: [x], "rows": lambda x: [[x], [201 - x]]}


@pytest.mark.parametrize("kind", ["memory", "sqlite"])
@pytest.mark.parametrize("form", ARRAYS)
def test_forgotten_arrays_are_not_learned_as_zeros(make, form):
    context, xs = ARRAYS[form], np.random.default_rng(0).uniform(100, 101, 300)
    agent = make(rl.LinUCB())
    made = agent.decide_many([context(x) for x in xs], keys=range(300))
    rewards = np.where(made.arm == "a", xs - 100, 101 - xs)
    agent.report_many(made.id[:150], rewards[:150])
    agent.forget(key=list(range(1, 300, 3)))
    agent.report_many(made.id[150:], rewards[150:])

    def check(agent):
        assert agent.predict(context(100.9)).tolist() == pytest.approx([0.9, 0.1], abs=0.03)
        estimates = agent.estimates()
        assert (estimates.pulls.sum(), estimates.pending.sum()) == (300, 0)
        assert estimates.estimate["a"] == pytest.approx(rewards[made.arm == "a"].mean())

    check(agent)
    successor = rl.Agent(rl.LinUCB(), ["a", "b"])
    successor.warm_start(agent.log())
    check(successor)
    agent.configure(rl.LinUCB(ridge=0.5))  # which learns the history again
    check(agent)


def shop(agent, visitors=3000):
    """Serve visitors for whom "a" pays 0.5 on a phone, "b" pays that elsewhere, and the other arm 0.1."""
    rng = np.random.default_rng(0)
    for first in range(0, visitors, 500):
        people = pd.DataFrame({"device": rng.choice(["phone", "pc"], 500), "age": rng.integers(18, 80, 500)})
        made = agent.decide_many(people, keys=range(first, first + 500))
        agent.report_many(made.id, np.where((people.device == "phone") == (made.arm == "a"), 0.5, 0.1))
    return agent


@every_store
def test_pruning_keeps_what_was_learned_from_those_who_are_forgotten(make):
    agent, visitor = shop(make(rl.LinUCB(), min_probability=0.2)), {"device": "phone", "age": 75}
    before = agent.predict(visitor).tolist()
    agent.forget(key=list(range(2900)))
    agent.report(agent.decide(context=visitor).id, 0.3)
    later = agent.predict(visitor).tolist()
    agent.prune(0)
    assert another(agent).predict(visitor).tolist() == later == pytest.approx(before, abs=0.01)


def test_an_erased_context_is_not_taken_for_a_visitor_of_whom_nothing_was_known():
    agent = shop(rl.Agent(rl.LinUCB(), ["a", "b"], rng=0, min_probability=0.3))
    agent.forget(key=list(range(0, 3000, 2)))
    log, successor = agent.log(), rl.Agent(rl.LinUCB(), ["a", "b"])
    for policy in (lambda row: "a" if row["device"] == "phone" else "b", rl.learn_policy(log)):
        found = rl.evaluate(log, policy).loc["snips"]
        assert found.value == pytest.approx(0.5)
        assert found.reason == "for only the 1,500 rows whose contexts are known"
    assert not rl.evaluate(log, "a").reason.any()
    assert rl.replay(log, rl.LinUCB(), runs=4, rng=0).summary().reward.iloc[0] > 0.48
    successor.warm_start(log)
    agent.configure(rl.LinUCB(ridge=0.5))
    for each in (successor, agent):
        assert each.predict({"device": "phone", "age": 75}).tolist() == pytest.approx([0.5, 0.1], abs=0.01)
