"""Agents that earlier releases stored, against what those releases said of them. See data/agents/make.py."""

import contextlib
import gzip
import io
import json
import re
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from postgres_server import shared_server
from stores import needs_postgres, stopped_clock
from typer.testing import CliRunner

import regretless as rl
from regretless.cli.main import app
from regretless.store.reading import opened, read_decisions
from regretless.store.records import Position, events_of

FOLDER = Path(__file__).parent / "data" / "agents"
NAMES = ["plain", "expiring", "dicts", "vectors", "rows"]
OLD_AGENTS = [
    *[("1", name) for name in NAMES[:2]],
    *[("2", name) for name in NAMES],
    *[pytest.param("2-postgres", name, marks=needs_postgres) for name in NAMES],
]


def stored(name):
    return gzip.decompress((FOLDER / f"format-{name}.gz").read_bytes())


def restored_database():
    database = shared_server().new_database()
    shared_server().execute(re.sub(r"(?m)^\\.*", "", stored("2-postgres.sql").decode()), database)
    return database


def restored(version, name, folder):
    """Return an old agent's place, and a function that reads all that is stored there."""
    if version == "2-postgres":
        database = restored_database()
        query = "SELECT format, (SELECT count(*) FROM regretless_events) FROM regretless_agents ORDER BY id"
        return {"path": shared_server().url(database), "name": name}, lambda: shared_server().execute(
            query, database
        )
    (path := folder / "agent.db").write_bytes(stored(f"{version}-{name}.db"))
    return {"path": path}, path.read_bytes


def taught_afresh(name, arms, then, folder):
    """Teach a new agent from an old file's own events, since the model may have changed."""
    agent, path = rl.Agent(rl.LinUCB(), arms), folder / "events.db"
    path.write_bytes(stored(f"2-{name}.db"))
    with contextlib.closing(sqlite3.connect(path)) as database:
        bodies = database.execute("SELECT body FROM events WHERE kind IN ('update', 'report')").fetchall()
    if name == "rows":
        agent.select(context=then["question"])
    for event in (json.loads(body) for (body,) in bodies):
        for arm, reward, context in zip(
            event["arms"], event["rewards"], event.get("contexts", [None]), strict=True
        ):
            agent.update(arms[arm], reward, context)
    return agent


def assert_same_decisions(decisions, then):
    now = json.loads(json.dumps(decisions.assign(time=decisions.time.astype(str)).to_dict("list")))
    if (
        np.ndim(then.get("context", [None])[0]) == 2
    ):  # rows were listed by code, and now have their arms' names
        then = then | {"context": [dict(zip("012", rows, strict=True)) for rows in then["context"]]}
    pd.testing.assert_frame_equal(pd.DataFrame(now)[list(then)], pd.DataFrame(then), check_exact=True)


@pytest.mark.parametrize(("version", "name"), OLD_AGENTS)
def test_an_old_agent_opens_whole_and_only_a_write_changes_it(version, name, tmp_path, monkeypatch):
    then, (place, contents) = json.loads(stored(f"{version}.json"))[name], restored(version, name, tmp_path)
    stopped_clock(monkeypatch).now, before = then["now"], contents()
    assert_same_decisions(read_decisions(**place), then["decisions"])
    agent, reader = rl.DurableAgent(**place), rl.DurableAgent(**place)
    agent.backup(tmp_path / "copy")
    assert contents() == before

    predictions = "question" in then and taught_afresh(name, agent.arms, then, tmp_path).predict(
        then["question"]
    )
    agent.add_arms([agent.arms[0]])
    assert contents() != before
    for each in (agent, reader, rl.DurableAgent(**place), rl.DurableAgent(tmp_path / "copy")):
        assert_same_decisions(each.decisions(), then["decisions"])
        estimates = each.estimates().reset_index()
        assert estimates[["arm", "pulls"]].to_dict("list") == {
            key: then["estimates"][key] for key in ("arm", "pulls")
        }
        if name == "plain":
            np.testing.assert_allclose(estimates.estimate, then["estimates"]["estimate"])
        if "question" in then:
            np.testing.assert_allclose(each.predict(then["question"]), predictions, atol=1e-9)

    decisions = agent.decisions()
    if name in ("plain", "dicts") and version != "1":
        assert agent.decide(context=then.get("question"), key="user-11").id in set(decisions.id)
    assert [bool(agent.report(id, 1)) for id in decisions.id] == (decisions.status == "pending").tolist()
    agent.estimates()
    assert reader.estimates().equals(agent.estimates())


@pytest.mark.parametrize(("version", "name"), [each for each in OLD_AGENTS if isinstance(each[0], str)])
def test_an_old_report_is_matched_to_its_own_decision(version, name, tmp_path):
    with opened(restored(version, name, tmp_path)[0]["path"], None) as store, store.transaction(writing=True):
        events = events_of(store.events_after(Position(*store.origin()[1])))
        decisions = {each.number: each for each in store.decisions_after(0)}
    assert [number for each in events if each.kind == "decide" for number in each.decisions] == list(
        decisions
    )
    reports = [each for each in events if each.kind == "report"]
    learned = [row for each in reports for row in zip(each.decisions, each.arms, each.rewards, strict=True)]
    assert sorted(learned) == [
        (each.number, each.arm, each.reward) for each in decisions.values() if each.learned
    ]
    assert not any(each.contexts for each in events if each.kind in ("decide", "report"))


def test_an_export_names_the_arms_of_a_contexts_rows(tmp_path):
    path, then = restored("2", "rows", tmp_path)[0]["path"], json.loads(stored("2.json"))["rows"]
    exported = pd.read_csv(io.StringIO(CliRunner().invoke(app, ["agent", "export", str(path)]).stdout))
    assert json.loads(exported.context[0]) == dict(zip("012", then["decisions"]["context"][0], strict=True))


@needs_postgres
def test_moving_one_agent_stops_its_old_workers_and_no_others():
    server, database = shared_server(), restored_database()
    server.execute("GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC", database)
    starts = server.execute(
        "SELECT agent, mark FROM regretless_events WHERE number = 0 ORDER BY agent", database
    )
    rl.DurableAgent(server.url(database), name="plain").decide()
    append = "SELECT regretless_append_2({}, 0, {}, 0, 1, 'skip', '', false" + ", NULL" * 10 + ")"
    # An old worker is told that it is out of date, and then reads the format.
    assert server.execute(append.format(*starts[0]), database) == [(-1,)]
    formats = server.execute("SELECT format FROM regretless_agents ORDER BY id", database)
    assert formats == [(3,), (2,), (2,), (2,), (2,)]
    exposed = "SELECT 1 FROM pg_class, aclexplode(relacl) WHERE relname ~ '^regretless' AND grantee = 0"
    assert server.execute(exposed, database) == []
