"""What only PostgreSQL has: a server that restarts, connections that break, passwords, and many agents."""

import multiprocessing
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from postgres_proxy import Proxy
from postgres_server import PASSWORD, shared_server
from scipy import stats
from stores import (
    assert_memory_matches_log,
    finished,
    forks,
    needs_postgres,
    new_place,
    serve,
    started,
    stopped_clock,
)

import regretless as rl
from regretless.store.records import ROWS

pytestmark = needs_postgres

COLOURS = ["red", "green", "blue"]
RULE = rl.EpsilonGreedy(0.5)


@pytest.fixture
def server():
    return shared_server()


@pytest.fixture
def place():
    return new_place("postgres", None)


@pytest.mark.parametrize("fault", ["request lost", "request late", "answer lost"])
def test_a_call_whose_connection_breaks_counts_once(server, place, fault):
    proxy = Proxy(server.port)
    agent = rl.DurableAgent(
        server.url(port=proxy.port) + "?sslmode=disable", RULE, ["red"], name=place["name"]
    )
    with proxy.listener, agent:
        with proxy.breaking(b"decide", fault):
            decision = agent.decide()
        with proxy.breaking(decision.id[:24].encode(), fault):
            assert agent.report(decision.id, 2)
        with proxy.breaking(b"[4.0]".hex().encode(), fault):
            agent.update("red", 4)
        second = agent.decide()
        with proxy.breaking(b"6.0]".hex().encode(), fault):
            agent._session.store._history.contended_until = 0
            assert agent.report(second.id, 6)
        with proxy.breaking(b"pink".hex().encode(), fault):
            agent.add_arms(["pink"])
        for each in (agent, rl.DurableAgent(**place)):
            assert each.estimates().iloc[:, :3].to_numpy().tolist() == [[4, 3, 0], [0, 0, 0]]
        assert agent.decisions().id.tolist() == [decision.id, second.id]


@forks
def test_workers_carry_on_through_crashes_of_the_server(server, place):
    agent, context = rl.DurableAgent(**place, rule=RULE, arms=COLOURS), multiprocessing.get_context("fork")
    served, stop = context.Semaphore(0), context.Event()
    total = context.Value("i")

    def work():
        while not stop.is_set():
            serve(agent, 1)
            with total:
                total.value += 1
            served.release()

    workers = [started(work) for _ in range(3)]
    for crash in (True, False, True):
        while served.acquire(block=False):
            pass
        assert all(served.acquire(timeout=60) for _ in range(30))
        if crash:
            server.crash()
            server.start()
        else:
            server.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE backend_type = 'client backend' AND pid != pg_backend_pid()"
            )
    stop.set()
    assert finished(*workers)
    assert agent.decisions().status.tolist() == ["reported"] * total.value
    assert_memory_matches_log(agent)


def test_a_busy_worker_steps_past_a_commit_in_progress_and_a_failed_one_leaves_no_trace(server, place):
    import psycopg

    agent = rl.DurableAgent(**place, rule=RULE, arms=COLOURS)
    with psycopg.connect(server.url()) as stuck, ThreadPoolExecutor(1) as pool:
        stuck.execute(
            "SELECT regretless_append_3(agent, 0, mark, 1, 1, 'update', %s, false" + ", NULL" * 11 + ") "
            "FROM regretless_events_3 WHERE agent = %s AND number = 0",
            (b'{"arms":[0],"rewards":[99]}', agent._session.store._id),
        )
        try:
            pool.submit(lambda: [agent.decide() for _ in range(10)]).result(timeout=30)
        finally:
            stuck.rollback()
    assert agent.estimates()[["pulls", "pending"]].sum().tolist() == [10, 10]


@forks
def test_workers_make_the_tables_at_once_and_agents_do_not_mix(server):
    url = server.url(server.new_database())
    with pytest.raises(rl.InputError, match="no agent"):
        rl.DurableAgent(url)
    rl.Agent(RULE, COLOURS)
    barrier, names = multiprocessing.get_context("fork").Barrier(4), ["checkout", "'; DROP TABLE x; -- %s"]

    def work(number):
        barrier.wait()
        serve(rl.DurableAgent(url, RULE, COLOURS, name=names[number % 2]), number + 1)

    assert finished(*[started(work, number) for number in range(4)])
    first, second = (rl.DurableAgent(url, name=name) for name in names)
    assert [len(first.decisions()), len(second.decisions())] == [4, 6]
    assert first.decide(key="ada").id != second.decide(key="ada").id
    with pytest.raises(rl.InputError, match="no decision"):
        second.report(first.decide().id, 1)
    with pytest.raises(rl.InputError, match="did you mean 'checkout'"):
        rl.DurableAgent(url, name="chekout")


def test_a_busy_worker_never_serves_an_arm_that_another_has_retired(place, monkeypatch):
    agent, operator = (rl.DurableAgent(**place, rule=rl.BetaThompson(), arms=COLOURS) for _ in range(2))
    monkeypatch.setattr(agent._session.store._history, "contended_until", float("inf"))
    keyed = agent.decide(["red"], key="ada")
    operator.retire_arms(["red"])
    assert agent.decide(key="ada") != keyed
    operator.retire_arms(["green"])
    assert agent.decide()[1:] == ("blue", 1)
    operator.add_arms(["pink"])
    assert agent.decide(["pink"]).arm == "pink"


@forks
@pytest.mark.parametrize("rule", [rl.BetaThompson(), rl.EXP3(0.3)], ids=str)
def test_busy_workers_log_true_probabilities_and_learn(place, rule):
    agent = rl.DurableAgent(**place, rule=rule, arms=COLOURS, min_probability=0.1, samples=50)

    def work():
        for _ in range(300):
            decision = agent.decide()
            agent.report(decision.id, decision.arm == "blue")

    assert finished(*[started(work) for _ in range(3)])
    decisions = agent.decisions()
    for arm in COLOURS:  # [the arm was chosen] / probability then has mean 1, whatever went before
        assert stats.ttest_1samp((decisions.arm == arm) / decisions.probability, 1).pvalue > 1e-5
    assert decisions.arm[600:].eq("blue").mean() > 0.5
    assert agent.estimates()[["pulls", "pending"]].sum().tolist() == [900, 0]


@pytest.mark.parametrize(
    "settings", [{}, {"expire_after": 20, "default_reward": 0}], ids=["lost", "expiring"]
)
@pytest.mark.parametrize("analysed", [False, True])
def test_a_calls_work_grows_neither_with_the_history_nor_during_a_dump(
    server, monkeypatch, analysed, settings
):
    import psycopg

    clock, database = stopped_clock(monkeypatch), server.new_database()
    agent = rl.DurableAgent(server.url(database), RULE, COLOURS, **settings)

    def visits(count):
        for _ in range(count):
            clock.now += 1
            key = int(clock.now)
            if settings or key % 50 == 0:
                agent.decide()
            assert agent.decide(key=key) == agent.decide(key=key)
            agent.report(key=key, reward=key % 2)

    def rows_read():
        query = (
            "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^regretless'"
        )
        return agent._session.store._connection.rows(query)[0][0]

    visits(1)
    if analysed:  # while the tables are tiny, so that reading them whole looks best
        server.execute("VACUUM ANALYZE", database)
    with psycopg.connect(server.url(database)) as dump:
        dump.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT txid_current()")
        visits(200)
        # The server's counts are those since it last published them, which it does only between transactions.
        monkeypatch.setattr(agent._session.store._connection, "begin_call", lambda: None)
        with agent._session.store._connection.one_transaction():
            before = rows_read()
            visits(1)
            assert rows_read() - before < 150


def test_a_worker_follows_a_database_that_went_back_in_time(server, place):
    agent = rl.DurableAgent(**place, rule=RULE, arms=COLOURS)
    serve(agent, 5)
    for table, last in (("events", 4), ("decisions", 4 * ROWS)):
        server.execute(
            f"DELETE FROM regretless_{table}_3 WHERE agent = {agent._session.store._id} AND number > {last}"
        )
    serve(rl.DurableAgent(**place), 4)
    serve(agent, 1)
    assert len(agent.decisions()) == 7
    assert_memory_matches_log(agent)


def test_no_password_is_shown(server, place):
    agent = rl.DurableAgent(**place, rule=RULE, arms=COLOURS)
    assert PASSWORD not in f"{agent!r} {agent.path} {agent._session.store}"
    url = server.url()
    wrong = [
        url.replace(PASSWORD, f"{PASSWORD}x"),
        url.replace(PASSWORD, f"x@{PASSWORD}"),
        url.replace(PASSWORD, f"{PASSWORD}/x"),
        url.replace(PASSWORD, f"{PASSWORD}%zz"),
        url.replace("postgresql", "postgresql+psycopg"),
        url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}x",
        f"{url}?nonsense=1",
        f"host=127.0.0.1 password={PASSWORD}",
        server.url("missing"),
        url.encode(),
    ]
    calls = [lambda each=each: rl.DurableAgent(each, RULE, 2) for each in wrong]
    calls += [lambda: rl.DurableAgent(url, name="nobody"), lambda: agent.backup(url)]
    calls += [lambda: rl.read_log(url), lambda: rl.read_log(Path(url)), lambda: rl.load(url)]
    for call in [*calls, lambda: rl.DurableAgent(**place, min_probability=0.1)]:
        with pytest.raises((rl.InputError, OSError)) as caught:
            call()
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))
