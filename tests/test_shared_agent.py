"""One durable agent and many workers, in SQLite and in PostgreSQL."""

import contextlib
import multiprocessing
import pickle
import signal
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stores import DURABLE, assert_memory_matches_log, finished, forks, new_place, serve, started

import regretless as rl
from regretless.live import binding, replay
from regretless.live.durable import read_decisions
from regretless.live.state import AgentState

COLOURS = ["red", "green", "blue"]
RULE = rl.EpsilonGreedy(rl.PowerDecay(1, end=0.3), initial=rl.Uniform(0, 1))


@pytest.fixture(params=DURABLE)
def place(request, tmp_path):
    return new_place(request.param, tmp_path)


def opened(place, rule=RULE, arms=COLOURS, **settings):
    return rl.DurableAgent(**place, rule=rule, arms=arms, **settings)


@pytest.mark.parametrize("rule", [rl.UCB(), rl.BetaThompson()], ids=str)
def test_handles_old_and_new_act_as_one_agent(place, rule, monkeypatch):
    monkeypatch.setattr(replay, "ROWS_A_SNAPSHOT", 7)
    monkeypatch.setattr(binding, "RECENT", 7)
    settings = {"rng": 3, "min_probability": 0.05, "samples": 20}
    twin, handles = rl.Agent(rule, COLOURS, **settings), [opened(place, rule, **settings)]
    calls = [
        lambda agent: agent.select(),
        lambda agent: agent.select_many(3, ["red", "blue"]).tolist(),
        lambda agent: agent.decide()[1:],
        lambda agent: agent.decide(key=step % 4)[1:],
        lambda agent: agent.report(agent.decide(["green", "blue"]).id, 0.1),
        lambda agent: agent.update("red", 1 / 3),
        lambda agent: agent.update_many(["blue", "green"], [1, 0]),
        lambda agent: agent.expire(-0.0),
        lambda agent: agent.add_arms(["red", 7]),
        lambda agent: agent.retire_arms(["red"]),
        lambda agent: agent.configure([rule, RULE][step % 2], min_probability=step / 1000),
    ]
    rng = np.random.default_rng(0)
    for step in range(120):
        if step % 25 == 0:
            handles.append(pickle.loads(pickle.dumps(handles[0])))
        call = calls[rng.integers(len(calls))]
        assert call(handles[rng.integers(len(handles))]) == call(twin)
    for handle in handles:
        pd.testing.assert_frame_equal(handle.estimates(), twin.estimates(), rtol=1e-12, atol=0)
    varying = ["id", "time"]
    assert read_decisions(**place).drop(columns=varying).equals(twin.decisions().drop(columns=varying))


@forks
def test_forked_workers_agree_on_contested_reports_and_keys(place):
    agent = opened(place, rng=0)
    contested = agent.decide()
    context = multiprocessing.get_context("fork")
    wins, barrier, answers = context.Value("i"), context.Barrier(3), context.SimpleQueue()

    def work():
        barrier.wait()
        won = agent.report(contested.id, len(contested.arm))
        with wins:
            wins.value += won
        answers.put([agent.decide(key=key) for key in range(20)])
        serve(agent, 40)
        for _ in range(20):
            arm = agent.select()
            agent.update(arm, len(arm))

    workers = [started(work) for _ in range(3)]
    serve(agent, 10)
    agent.close()
    assert finished(*workers)
    assert answers.get() == answers.get() == answers.get()
    assert (wins.value, len(agent.decisions())) == (1, 151)
    assert agent.estimates()[["pulls", "pending"]].sum().tolist() == [211, 20]


@forks
def test_workers_that_choose_at_once_choose_independently_and_log_true_probabilities(place):
    agent = opened(place, rl.EpsilonGreedy(0.6), rng=0)
    agent.update("green", 5)
    assert finished(*[started(serve, agent, 150) for _ in range(4)])
    decisions = agent.decisions()
    greedy = (decisions.arm == "green").to_numpy()
    assert decisions.probability.to_numpy() == pytest.approx(np.where(greedy, 0.6, 0.2))
    assert stats.binomtest(greedy.sum(), 600, 0.6).pvalue > 1e-5
    assert stats.pearsonr(1.0 * greedy[1:], 1.0 * greedy[:-1]).pvalue > 1e-5


@forks
def test_the_arms_and_the_rule_can_change_under_load(place):
    agent, context = opened(place), multiprocessing.get_context("fork")
    agent.report(agent.decide(["red"], key="ada").id, 3)
    phase, barrier = context.Value("i"), context.Barrier(4)
    rl.Agent(rl.UCB(), 2)  # compiles it once for all

    def work():
        barrier.wait()
        while (before := phase.value) < 2:
            decision = agent.decide()
            assert not (before and "red" in (decision.arm, agent.decide(key="ada").arm))
            agent.report(decision.id, len(decision.arm))

    workers = [started(work) for _ in range(3)]
    barrier.wait()
    agent.add_arms(["purple"])
    agent.configure(rl.UCB())
    agent.retire_arms(["red"])
    phase.value = 1
    serve(agent, 30)
    phase.value = 2
    assert finished(*workers)
    assert_memory_matches_log(agent)


@forks
def test_workers_can_all_make_the_agent_at_once(place):
    rl.Agent(RULE, COLOURS)  # compiles it once for all
    barrier = multiprocessing.get_context("fork").Barrier(4)

    def work():
        barrier.wait()
        serve(opened(place), 5)

    assert finished(*[started(work) for _ in range(4)])
    assert len(read_decisions(**place, pending="drop")) == 20


@forks
def test_what_was_acknowledged_survives_kill_9(place, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "ROWS_A_SNAPSHOT", 5)
    agent, receipts = opened(place, rng=0), tmp_path / "receipts"
    serve(agent, 30)

    def work(ready):
        with receipts.open("ab", buffering=0) as file:
            while True:
                decision = agent.decide()
                file.write(f"decided {decision.id}\n".encode())
                agent.report(decision.id, len(decision.arm))
                file.write(f"reported {decision.id}\n".encode())
                ready.send_bytes(b"")

    delays = np.random.default_rng(0).uniform(0, 0.01, (12, 2))
    for pair in delays:
        listening, ready = multiprocessing.Pipe(duplex=False)
        workers = [started(work, ready) for _ in pair]
        assert listening.poll(60)
        for worker, delay in zip(workers, pair, strict=True):
            time.sleep(delay)
            worker.kill()
            worker.join()
            assert worker.exitcode == -signal.SIGKILL

    reopened = rl.DurableAgent(**place)
    status = reopened.decisions().set_index("id").status
    lines = [line.split() for line in receipts.read_text().splitlines()]
    decided = [id for what, id in lines if what == "decided"]
    assert len(set(decided)) == len(decided) == status.index.isin(decided).sum()
    assert len(status) - 30 - len(decided) <= delays.size
    assert all(status[id] == "reported" for what, id in lines if what == "reported")
    assert_memory_matches_log(reopened)


def test_two_versions_keep_their_own_snapshots_and_replay_outside_the_lock(place, monkeypatch):
    agent = opened(place)
    for version in ("old", "new"):
        monkeypatch.setattr(binding, "maker", lambda *_, version=version: version)
        rl.DurableAgent(**place).update_many(COLOURS * 4000, [1, 2, 3] * 4000)

    replayed, locks = [], []
    transaction, apply = agent._session.store.transaction, AgentState.apply

    @contextlib.contextmanager
    def watched(**options):
        with transaction(**options):
            locks.append(options)
            yield
            locks.pop()

    monkeypatch.setattr(agent._session.store, "transaction", watched)
    monkeypatch.setattr(
        AgentState,
        "apply",
        lambda state, event, *more, **options: (
            replayed.append((event.kind, bool(locks))) or apply(state, event, *more, **options)
        ),
    )
    monkeypatch.setattr(binding, "maker", lambda *_: "old")
    agent._session.replay.maker = "old"
    agent.select()
    assert replayed == [("update", False)]
    assert agent.estimates().pulls.sum() == 24_001


def test_workers_start_with_the_same_call_after_configure(place):
    opened(place, min_probability=0.01).configure(rl.UCB(), min_probability=0.2)
    for agent in (opened(place, min_probability=0.01), opened(place, rl.UCB(), min_probability=0.2)):
        assert (agent.rule, agent.decide().probability >= 0.2) == (rl.UCB(), True)
    with pytest.raises(rl.InputError, match=r"min_probability=0.2, not 0.1.*configure"):
        opened(place, min_probability=0.1)


@dataclass(frozen=True)
class Fixed(rl.BanditRule):
    arm: int

    def choose(self, memory, turn, rng):
        return self.arm

    def learn(self, memory, arm, reward):
        pass


def test_a_users_rule_is_needed_only_while_it_is_in_force(place):
    agent, worker = opened(place, Fixed(0)), opened(place, Fixed(0))
    agent.update("red", 3)
    agent.configure(Fixed(2))
    assert worker.select() == "blue"
    agent.configure(RULE)
    stranger = rl.DurableAgent(**place)
    assert stranger.estimates().estimate["red"] == pytest.approx(3)
    agent.configure(Fixed(1))
    with pytest.raises(rl.InputError, match=r"your own Fixed\(arm=1\)"):
        stranger.select()


def test_a_backup_is_the_whole_agent(place, tmp_path):
    agent = opened(place, rng=0, expire_after=3600, default_reward=0)
    pending = agent.decide(key="ada")
    serve(agent, 5)
    agent.add_arms(["pink"])
    agent.backup(tmp_path / "copy")
    copy = rl.DurableAgent(tmp_path / "copy")
    assert copy.decisions().equals(agent.decisions())
    for each in (agent, copy):
        assert each.decide(key="ada") == pending
        assert each.report(pending.id, 1)
    assert copy.estimates().equals(agent.estimates())
    with pytest.raises(rl.InputError, match="does not exist yet"):
        agent.backup(tmp_path / "copy")
