"""The agent in a file: copies, full disks, format 1, and files that must be refused."""

import contextlib
import os
import shutil
import sqlite3
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from stores import finished, forks, serve, started
from support import python

import regretless as rl
from regretless.live import binding
from regretless.live.durable import read_decisions
from regretless.live.state import AgentState

COLOURS = ["red", "green", "blue"]
RULE = rl.EpsilonGreedy(rl.PowerDecay(1, end=0.3), initial=rl.Uniform(0, 1))
FORMAT_1 = Path(__file__).parent / "data" / "agent-format-1.db"


@pytest.fixture
def path(tmp_path):
    return tmp_path / ("50% off #1 é.db" if os.name == "nt" else "50% off? #1 é.db")


def edit(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(statement)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def fill_up(agent, twin):
    """Give both agents the same calls until the file refuses one."""
    with pytest.raises(OSError, match="did not take effect"):  # noqa: PT012 (any of the calls may fail)
        for _ in range(2000):
            decision = agent.decide()
            twins = twin.decide()
            assert decision[1:] == twins[1:]
            agent.report(decision.id, 2)
            twin.report(twins.id, 2)
    assert agent.estimates().equals(twin.estimates())


def assert_it_goes_on(agent, twin):
    assert [agent.decide()[1:] for _ in range(5)] == [twin.decide()[1:] for _ in range(5)]
    assert rl.DurableAgent(agent.path).estimates().equals(twin.estimates())


def test_a_database_at_its_page_limit_loses_nothing(path):
    agent, twin = rl.DurableAgent(path, RULE, COLOURS, rng=0), rl.Agent(RULE, COLOURS, rng=0)
    assert agent.select() == twin.select()
    agent._session.store.database.execute("PRAGMA max_page_count = 20")
    fill_up(agent, twin)
    agent._session.store.database.execute("PRAGMA max_page_count = 1000")
    assert_it_goes_on(agent, twin)


@forks
@pytest.mark.parametrize("limit", [24_000, 25_500])
def test_a_write_cut_short_by_the_system_loses_nothing(path, limit):
    import resource

    agent, twin = rl.DurableAgent(path, RULE, COLOURS, rng=0), rl.Agent(RULE, COLOURS, rng=0)
    twin.estimates()  # imports pandas once for all

    def work():
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
        try:
            fill_up(agent, twin)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert_it_goes_on(agent, twin)

    assert finished(started(work))


def test_a_call_is_one_commit_and_its_work_does_not_grow_with_the_history(path):
    agent = rl.DurableAgent(path, RULE, COLOURS, rng=0, expire_after=3600, default_reward=0)

    def work_of_a_visit():
        statements, instructions = [], []
        agent._session.store.database.set_trace_callback(statements.append)
        agent._session.store.database.set_progress_handler(lambda: instructions.append(1), 1)
        serve(agent, 1)
        assert statements.count("COMMIT") == 2
        return len(instructions)

    serve(agent, 2)
    early = work_of_a_visit()
    for _ in range(300):
        agent.decide()
    assert work_of_a_visit() <= 1.1 * early


def test_opening_replays_only_what_follows_the_snapshot(path, monkeypatch):
    agent = rl.DurableAgent(path, RULE, COLOURS)
    agent.update_many(COLOURS * 400, [1, 2, 3] * 400)
    agent.select()
    applied = []
    monkeypatch.setattr(AgentState, "apply", lambda _, event, *more, **options: applied.append(event.kind))
    rl.DurableAgent(path)
    assert applied == ["select"]


def test_a_snapshot_by_other_code_is_rebuilt_from_the_history(path, monkeypatch):
    agent, twin = rl.DurableAgent(path, RULE, COLOURS, rng=0), rl.Agent(RULE, COLOURS, rng=0)
    for each in (agent, twin):
        each.update_many(each.select_many(1200), np.arange(1200))
    as_data = AgentState.as_data
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(binding, "maker", lambda *_: "earlier")
        earlier_release.setattr(AgentState, "as_data", lambda state: as_data(state) | {"cells": {"q": [0]}})
        rl.DurableAgent(path).update("red", 1)
    twin.update("red", 1)
    edit(path, "DELETE FROM snapshots WHERE maker != 'earlier'")
    assert_it_goes_on(rl.DurableAgent(path), twin)


def test_the_snapshots_maker_follows_the_rules_code(monkeypatch):
    config = rl.Agent(RULE, COLOURS)._session.state.config
    before = binding.maker(config, 3)
    monkeypatch.setattr(rl.EpsilonGreedy, "learn", lambda self, memory, arm, reward: None)
    assert binding.maker(config, 3) != before


def test_a_file_of_format_1_opens(path):
    # Never make this file again. It was given 600 rewards of 1 for "red" and 600 of 0 for "blue", and then:
    # decisions limited to "red" (reported 0), "blue" (expired to 0) and "blue" (pending); the arm 7;
    # a select of 7; a warm start with a reward of 1 for 7; and the retirement of "red".
    shutil.copy(FORMAT_1, path)
    decisions = read_decisions(path)
    assert decisions.arm.tolist() == ["red", "blue", "blue"]
    assert decisions.status.tolist() == ["reported", "expired", "pending"]
    agent = rl.DurableAgent(path, min_probability=0.01, default_reward=0)
    assert (agent.rule, agent.arms) == (rl.BetaThompson(alpha=2), ("blue", 7))
    assert [agent.report(id, 1) for id in decisions.id] == [False, False, True]
    estimates = agent.estimates()
    assert estimates.estimate.tolist() == pytest.approx([602 / 604, 3 / 605, 3 / 4])
    assert estimates[["pulls", "pending"]].to_numpy().tolist() == [[601, 0], [602, 0], [2, 1]]


def test_format_1_is_read_in_place_and_migrated_by_the_first_write(path):
    # Never make these files again. Release 0.1.0 explored "a" and "b" uniformly six times, with a reward of 1
    # for every other decision; added "c"; decided among all, and between "a" and "c"; retired "a"; decided
    # once more; and died just after that decision's report of 3, which is only in the write-ahead log.
    for suffix in ("", "-wal"):
        shutil.copy(FORMAT_1.with_name(f"agent-format-1-crashed.db{suffix}"), f"{path}{suffix}")
    before, decisions = path.read_bytes(), read_decisions(path)
    assert decisions.offered.tolist() == [("a", "b")] * 6 + [("a", "b", "c"), ("a", "c"), ("b", "c")]
    assert decisions.available.tolist() == [None] * 7 + [("a", "c"), None]
    assert decisions.reward.fillna(0).tolist() == [1, 0, 1, 0, 1, 0, 0, 0, 3]
    assert decisions.id.tolist() == [f"ef2d127d-{number}" for number in range(1, 10)]
    agent, reader = rl.DurableAgent(path), rl.DurableAgent(path)
    assert agent.estimates().iloc[:, :3].to_numpy().tolist() == [[1, 4, 2], [1, 4, 3], [3, 1, 0]]
    assert path.read_bytes() == before

    keyed = agent.decide(["c"], key="visitor")
    assert [agent.report(id, 0) for id in decisions.id] == decisions.reward.isna().tolist()
    assert list(contents(path.parent)) == [path.name]
    assert reader.estimates().iloc[:, :3].to_numpy().tolist() == [[0.5, 4, 0], [0.25, 4, 0], [3, 2, 1]]
    assert reader.decide(key="visitor") == keyed
    kept = ["id", "time", "arm", "probability", "offered"]
    assert read_decisions(path)[kept][:9].equals(decisions[kept])


def test_format_1_is_not_migrated_under_a_program_that_has_it_open(path):
    shutil.copy(FORMAT_1, path)
    with contextlib.closing(sqlite3.connect(path)) as earlier_release:
        earlier_release.execute("SELECT * FROM agent").fetchall()
        agent = rl.DurableAgent(path)
        with pytest.raises(OSError, match="stop that program"):
            agent.decide()
    assert agent.decide().arm in ("blue", 7)


def overwrite(path, start, data):
    whole = path.read_bytes()
    path.write_bytes(whole[:start] + data + whole[start + len(data) :])


def foreign(path):
    path.unlink()
    edit(path, "PRAGMA journal_mode = WAL; CREATE TABLE customers (name)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: edit(path, "PRAGMA user_version = 4"), "format 4.*upgrade"),
        (foreign, "not an agent's file"),
        (lambda path: path.write_text("arm,reward\nred,1\n"), "not an agent's file"),
        (lambda path: path.write_text("\n"), "not an agent's file"),
        (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
        (lambda path: overwrite(path, 2048, b"\xff" * 1024), "damaged"),
        (lambda path: edit(path, "UPDATE agent SET terms = replace(terms, '2.0', '3.0')"), "damaged"),
        (lambda path: edit(path, "UPDATE snapshot SET state = replace(state, '600', '900')"), "damaged"),
        (lambda path: edit(path, "UPDATE events SET body = '[[99],null,null]' WHERE number = 2"), "damaged"),
        (lambda path: edit(path, "DELETE FROM events WHERE number = 3"), "damaged"),
        (lambda path: edit(path, "DELETE FROM events WHERE kind = 'add'"), "damaged"),
        (lambda path: edit(path, "DROP TABLE decisions"), "damaged"),
        (lambda path: overwrite(path, path.read_bytes().index(b"probability REAL"), b"\xec"), "damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_and_left_alone(path, spoil, message):
    shutil.copy(FORMAT_1, path)
    spoil(path)
    before = contents(path.parent)
    with pytest.raises(rl.InputError, match=message):
        rl.DurableAgent(path, rl.BetaThompson(alpha=2), ["red", "blue"])
    assert contents(path.parent) == before


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE agent SET settings = replace(settings, '0.3', '0.4')",
        "UPDATE snapshots SET state = substr(state, 2)",
        "UPDATE events SET body = '{}' WHERE number = 2",
        "DELETE FROM events WHERE number = 2",
        "DELETE FROM events WHERE number > 0",
        "DROP INDEX unlearned",
    ],
)
def test_damage_to_the_present_format_is_noticed(path, statement):
    agent = rl.DurableAgent(path, RULE, COLOURS)
    agent.update_many(COLOURS * 400, [1, 2, 3] * 400)
    serve(agent, 2)
    edit(path, statement)
    with pytest.raises(rl.InputError, match="damaged"):
        rl.DurableAgent(path)


def test_a_damaged_decision_is_never_used(path):
    shutil.copy(FORMAT_1, path)
    edit(path, "UPDATE decisions SET probability = 0.5")
    with pytest.raises(rl.InputError, match="damaged"):
        read_decisions(path)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rule": rl.BetaThompson()}, r"made with BetaThompson\(alpha=2\)"),
        ({"rule": rl.BetaThompson}, "call it"),
        ({"arms": ["red"]}, "add_arms"),
        ({"min_probability": 0}, "min_probability=0.01"),
        ({"expire_after": 60}, "expire_after=None"),
    ],
)
def test_settings_must_agree_with_the_file(path, given, message):
    shutil.copy(FORMAT_1, path)
    with pytest.raises(rl.InputError, match=message):
        rl.DurableAgent(path, **given)


def test_a_refused_agent_leaves_no_file(path):
    for arguments in ((), (RULE,), (RULE, []), (rl.EpsilonGreedy(0, initial=[1, 2]), 3)):
        with pytest.raises(rl.InputError):
            rl.DurableAgent(path, *arguments)
    for place in (path / "a.db", path.parent, RULE):
        with pytest.raises(rl.InputError, match="path must"):
            rl.DurableAgent(place, RULE, 3)
    with pytest.raises(rl.InputError, match="no agent"):
        read_decisions(path)
    assert not contents(path.parent)


def test_a_handle_does_not_write_to_a_file_that_replaced_its_own(path):
    agent = rl.DurableAgent(path, RULE, COLOURS)
    shutil.copy(FORMAT_1, path)
    with pytest.raises(rl.InputError, match="taken its place"):
        agent.select()
    assert path.read_bytes() == FORMAT_1.read_bytes()


def test_reading_or_copying_the_file_loses_nothing(path):
    agent = rl.DurableAgent(path, RULE, COLOURS)
    serve(agent, 10)
    assert len(rl.read_log(path)) == 10
    copy = shutil.copy(path, path.with_name("copy"))
    python(
        f"import sqlite3; sqlite3.connect({str(path)!a}).execute('SELECT * FROM agent').connection.close()"
    )
    serve(agent, 20)
    assert [len(read_decisions(each, "drop")) for each in (copy, path)] == [10, 30]
    assert agent._session.store.database.execute("PRAGMA fullfsync").fetchone() == (1,)


@forks
def test_a_thread_that_keeps_copying_the_file_lets_no_second_writer_in(path):
    def work():
        def copy():
            while True:
                path.read_bytes()

        threading.Thread(target=copy, daemon=True).start()
        sys.setswitchinterval(1e-5)
        serve(agent, 60)

    agent = rl.DurableAgent(path, RULE, COLOURS)
    assert finished(*[started(work) for _ in range(3)])
    assert len(read_decisions(path, "drop")) == agent.estimates().pulls.sum() == 180


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps an open file in its place")
def test_a_deleted_or_replaced_file_acknowledges_nothing(path):
    agent = rl.DurableAgent(path, RULE, COLOURS)
    serve(agent, 3)
    backup = shutil.copy(path, path.with_name("backup"))
    lost = agent.decide()
    Path(backup).replace(path)
    with pytest.raises(OSError, match="deleted or replaced"):
        agent.report(lost.id, 1)
    serve(agent, 1)
    assert agent.estimates().pulls.sum() == len(read_decisions(path)) == 4
    path.unlink()
    for message in ("deleted or replaced", "no agent"):
        with pytest.raises((OSError, rl.InputError), match=message):
            agent.decide()
    assert not contents(path.parent)


def test_ids_that_a_restored_backup_lost_are_refused(path):
    agent = rl.DurableAgent(path, RULE, COLOURS, rng=0)
    kept = agent.decide()
    backup = path.read_bytes()
    lost = [agent.decide().id for _ in range(10)]
    path.write_bytes(backup)
    with rl.DurableAgent(path) as other:
        assert not {other.decide().id for _ in range(20)} & set(lost)
    for id in lost:
        with pytest.raises(rl.InputError, match="no decision"):
            agent.report(id, 1)
    assert agent.report(kept.id, 1)
    assert agent.estimates().equals(other.estimates())


def test_a_write_ahead_log_that_another_program_turns_on_is_turned_off(path):
    agent = rl.DurableAgent(path, RULE, COLOURS)
    serve(agent, 2)
    edit(path, "PRAGMA journal_mode = WAL")
    assert agent.arms == tuple(COLOURS)
    serve(agent, 3)
    assert list(contents(path.parent)) == [path.name]
    assert len(read_decisions(shutil.copy(path, path.with_name("copy")), "drop")) == 5


def test_no_raw_key_is_stored(path):
    rl.DurableAgent(path, RULE, COLOURS).decide(key="ada@example.org")
    assert b"example.org" not in path.read_bytes()


def test_sqlites_name_for_memory_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rl.InputError, match="use Agent"):
        rl.DurableAgent(":memory:", rl.UCB(), 2)
    assert not list(tmp_path.iterdir())
