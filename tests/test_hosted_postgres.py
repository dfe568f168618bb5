"""PostgreSQL as hosts offer it: behind a pooler or a proxy, with a standby, and with default grants."""

import contextlib
import time

import pytest
from postgres_proxy import Proxy
from postgres_server import PASSWORD, Server, pooler_program, shared_server
from stores import assert_memory_matches_log, finished, forks, needs_postgres, serve, started

import regretless as rl

pytestmark = needs_postgres
needs_pooler = pytest.mark.skipif(not pooler_program(), reason="PgBouncer is not installed")

COLOURS = ["red", "green", "blue"]
RULE = rl.EpsilonGreedy(0.5)
DEFAULTS = {
    "default_transaction_isolation": "serializable",
    "synchronous_commit": "off",
    "extra_float_digits": "0",
}


@pytest.fixture
def server():
    return shared_server()


@pytest.fixture
def database(server):
    """One whose defaults are all unlike those that an agent needs."""
    name = server.new_database()
    server.execute(
        "".join(f"ALTER DATABASE {name} SET {key} = '{value}';" for key, value in DEFAULTS.items())
    )
    return name


@pytest.fixture
def short_deadlines(monkeypatch):
    from regretless.store import postgres_connection

    monkeypatch.setattr(postgres_connection, "ANSWER_TIMEOUT", 1)
    monkeypatch.setattr(postgres_connection, "RECONNECT_TIMEOUT", 0.3)


@pytest.mark.parametrize("is_pooled", [False, pytest.param(True, marks=needs_pooler)])
def test_a_neighbours_session_is_left_as_it_was_and_our_commits_are_durable(
    server, database, tmp_path, is_pooled
):
    import psycopg

    session = """SELECT name, setting FROM pg_settings WHERE name !~ '^plpgsql'
        UNION ALL SELECT name, '' FROM pg_prepared_statements
        UNION ALL SELECT locktype, '' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"""
    route = server.pooler(1) if is_pooled else contextlib.nullcontext(server.port)
    with route as port, psycopg.connect(server.url(database, port), autocommit=True) as neighbour:
        before = neighbour.execute(session).fetchall()
        agent = rl.DurableAgent(server.url(database, port), rl.EpsilonGreedy(1), COLOURS)
        server.execute(
            """CREATE TABLE seen (durability text, isolation text);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO seen SELECT current_setting('synchronous_commit'),
                    current_setting('transaction_isolation');
                RETURN NULL;
            END $$;
            CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON regretless_decisions_3
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()""",
            database,
        )
        serve(agent, 10)
        agent.backup(tmp_path / "copy")
        assert agent.decisions().probability.tolist() == [1 / 3] * 10
        assert neighbour.execute(session).fetchall() == before
    assert server.execute("SELECT DISTINCT * FROM seen", database) == [("on", "read committed")]


@forks
@needs_pooler
def test_more_workers_than_pooled_connections_share_an_agent(server, database):
    rl.Agent(RULE, COLOURS)  # compiles it once for all
    with server.pooler(2) as port:
        url = server.url(database, port)
        assert finished(*[started(lambda: serve(rl.DurableAgent(url, RULE, COLOURS), 40)) for _ in range(4)])
        agent = rl.DurableAgent(url)
        assert agent.decisions().status.tolist() == ["reported"] * 160
        assert_memory_matches_log(agent)


def test_a_stalled_proxy_ends_a_call_and_the_message_is_true(server, database, short_deadlines):
    proxy = Proxy(server.port)
    url = server.url(database, proxy.port) + "?sslmode=disable&connect_timeout=2"
    with proxy.listener, rl.DurableAgent(url, RULE, COLOURS) as agent:
        decision, began = agent.decide(), time.monotonic()
        with (
            proxy.breaking(decision.id[:24].encode(), "stall"),
            pytest.raises(OSError, match="may have taken effect"),
        ):
            agent.report(decision.id, 1)
        assert time.monotonic() - began < 30
        proxy.stalled = False
        assert agent.report(decision.id, 1)


def test_a_call_ends_though_only_its_write_is_always_lost(server, database, short_deadlines):
    proxy = Proxy(server.port)
    url = server.url(database, proxy.port) + "?sslmode=disable"
    with proxy.listener, rl.DurableAgent(url, RULE, COLOURS) as agent:
        proxy.word, proxy.fault = b"decide", "always lost"
        with pytest.raises(OSError, match="cannot use"):
            agent.decide()
        proxy.word = None
        serve(agent, 1)
        assert agent.estimates().pulls.sum() == 1


def test_a_report_that_was_stored_never_says_that_it_was_not(server, database, short_deadlines):
    import psycopg

    agent = rl.DurableAgent(server.url(database), RULE, COLOURS)
    first, second = agent.decide(), agent.decide()
    with psycopg.connect(server.url(database)) as other:
        other.execute("LOCK TABLE regretless_events_3 IN SHARE MODE")
        with pytest.raises(OSError, match=r"timeout.*did not take effect"):
            agent.decide()
        with contextlib.suppress(OSError):  # so that its memory is up to date
            agent.estimates()
        assert agent.report(first.id, 1)
    assert [agent.report(each.id, 1) for each in (first, second)] == [False, True]
    assert agent.estimates()[["pulls", "pending"]].sum().tolist() == [2, 0]


def test_a_url_with_several_hosts_finds_the_primary(server, database):
    with contextlib.closing(Server(standby_of=server)) as standby:
        hosts = f"127.0.0.1:{standby.port},127.0.0.1:{server.port}"
        with rl.DurableAgent(f"postgresql://shop:{PASSWORD}@{hosts}/{database}", RULE, COLOURS) as agent:
            serve(agent, 2)
    assert len(rl.DurableAgent(server.url(database)).decisions()) == 2


def test_default_grants_expose_nothing(server, database):
    role = f"anonymous_{database}"
    server.execute(
        f"""CREATE ROLE {role}; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {role}, PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO {role}; CREATE TABLE customers ()""",
        database,
    )
    serve(rl.DurableAgent(server.url(database), RULE, COLOURS), 1)
    exposed = "SELECT DISTINCT relname FROM pg_class, aclexplode(relacl) WHERE grantee != relowner"
    assert server.execute(f"{exposed} AND relnamespace = 'public'::regnamespace", database) == [
        ("customers",)
    ]
