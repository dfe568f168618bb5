"""What real traffic does to an agent: lost, late and bad rewards, wrong clocks, edits and Ctrl-C."""

import copy
import datetime
import itertools
import sys
import threading
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from stores import KINDS, assert_memory_matches_log, maker_of, stopped_clock

import regretless as rl
from regretless.live import binding, calls, replay

MEAN = rl.EpsilonGreedy(1)
DAY = 86_400


@pytest.fixture(params=KINDS)
def make(request, tmp_path):
    return maker_of(request.param, tmp_path)


@pytest.fixture
def clock(monkeypatch):
    return stopped_clock(monkeypatch)


@pytest.mark.parametrize("lost", [[0], range(40), range(5, 2000, 50)], ids=["one", "a burst", "one in 50"])
def test_a_few_lost_rewards_do_not_stop_the_learning(lost):
    agent = rl.Agent(MEAN, 1, expire_after=DAY, default_reward=0)
    for visit in range(2000):
        decision = agent.decide()
        if visit not in lost:
            agent.report(decision.id, 1)
    assert len(lost) <= agent.estimates().pending[0] <= len(lost) + 64


def test_a_reward_that_was_passed_over_is_learned_when_it_comes(make):
    agent = make(MEAN, 1, expire_after=DAY, default_reward=0)
    first, *others = agent.decide_many(100).id
    agent.report_many(others, [1] * 99)
    assert agent.estimates().loc[0].tolist() == [1, 100, 1, False]
    agent.report(first, 0)
    assert agent.estimates().loc[0].tolist() == pytest.approx([0.99, 100, 0, False])


def test_even_frequent_clicks_wait_for_the_failures(clock):
    agent, clicks = rl.Agent(MEAN, 1, expire_after=1000, default_reward=0), np.arange(3000) % 10 > 0
    for click in clicks:
        clock.now += 1
        decision = agent.decide()
        if click:
            agent.report(decision.id, 1)
    assert agent.estimates().estimate[0] == pytest.approx(0.9, abs=0.002)


@dataclass(frozen=True)
class Fussy(rl.BanditRule):
    def choose(self, memory, turn, rng):
        return turn.menu.any_action(rng)

    def learn(self, memory, arm, reward):
        memory.count[arm] += reward
        if reward == 13 or memory.count[arm] > 100:
            raise ValueError("unlucky")
        memory.value[arm] = memory.count[arm]


def test_a_reward_that_makes_learn_raise_is_not_stored(make):
    agent = make(Fussy(), 1, expire_after=DAY, default_reward=0, samples=1)
    first, second, third = agent.decide_many(3).id
    for call in (lambda: agent.report(second, 13), lambda: agent.report_many([first, third], [1, 13])):
        with pytest.raises(ValueError, match="unlucky"):
            call()
    assert agent.decisions().status.tolist() == ["pending"] * 3
    # Each of these can be learned, but not both.
    assert agent.report(second, 60)
    assert agent.report(third, 70)
    with pytest.warns(UserWarning, match="1 stored reward.*70 raised ValueError"):
        agent.report(first, 2)
    agent.report(agent.decide().id, 3)
    assert agent.estimates().estimate[0] == 65
    with warnings.catch_warnings(action="ignore"):
        assert copy.copy(agent).estimates().estimate[0] == 65


def test_an_update_that_makes_learn_raise_changes_nothing():
    agent = rl.Agent(Fussy(), 1)
    for _ in range(2):
        with pytest.raises(ValueError, match="unlucky"):
            agent.update(0, 13)
        agent.update(0, 1)
    assert agent.estimates().loc[0].tolist() == [2, 2, 0, False]


def test_late_reports_are_counted_and_told_from_repeated_ones(make, clock):
    agent = make(MEAN, ["a", "b"], expire_after=60, default_reward=0)
    prompt, *slow = agent.decide_many(4, available=["a"]).id
    assert [agent.report(prompt, 1, explain=True) for _ in range(2)] == ["taken", "repeated"]
    clock.now += 61
    assert agent.report(slow[0], 1) is False
    assert agent.report_many(slow[:2], [1, 1], explain=True).tolist() == ["repeated", "late"]
    assert agent.estimates().loc["a", ["estimate", "late"]].tolist() == [0.25, 2]
    assert agent.decisions().late.count() == 2
    assert "2 rewards came late" in agent.verdict()


def test_new_terms_leave_expired_decisions_as_they_were(make, clock):
    agent = make(MEAN, 1, expire_after=60, default_reward=0)
    decision = agent.decide()
    clock.now += 61
    agent.configure(expire_after=DAY, default_reward=5)
    assert not agent.report(decision.id, 1)
    assert agent.decisions()[["reward", "status"]].to_numpy().tolist() == [[0, "expired"]]


def test_a_decision_under_a_wrong_clock_expires_with_the_next(make, clock):
    agent = make(MEAN, 2, expire_after=60, default_reward=0)
    clock.now += 365 * DAY
    agent.decide()
    clock.now -= 365 * DAY
    agent.report(agent.decide().id, 1)
    clock.now += 61
    assert agent.summary().rewards.sum() == 2
    assert agent.decisions().status.tolist() == ["expired", "reported"]
    assert agent.estimates().pending.sum() == 0


def test_a_rule_that_learns_differently_gets_every_reward_in_its_order(make):
    agent, rewards = make(MEAN, 1), np.random.default_rng(0).normal(size=2500)
    agent.report_many(agent.decide_many(2501).id[:-1], rewards)
    agent.configure(rl.EpsilonGreedy(1, step_size=0.001))
    expected = 0.001 * 0.999 ** np.arange(2500)[::-1] @ rewards
    for each in (agent, copy.copy(agent)):
        assert each.estimates().loc[0].tolist() == pytest.approx([expected, 2501, 1, False])


def test_a_rule_that_cannot_learn_the_history_is_refused(make):
    agent = make(MEAN, 1)
    agent.report(agent.decide().id, 13)
    with pytest.raises(ValueError, match="unlucky"):
        agent.configure(Fussy())
    assert (agent.rule, agent.estimates().estimate[0]) == (MEAN, 13)


WORTH = np.ones(2)


@dataclass(frozen=True)
class Priced(rl.EpsilonGreedy):
    def learn(self, memory, arm, reward):
        memory.value[arm] += reward * WORTH[arm]


def test_editing_an_array_that_a_rule_reads_rebuilds_its_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "ROWS_A_SNAPSHOT", 1)
    rl.DurableAgent(tmp_path / "a.db", Priced(0), 2).update_many([0] * 9, [1] * 9)
    monkeypatch.setitem(globals(), "WORTH", np.array([3.0, 1.0]))
    assert rl.DurableAgent(tmp_path / "a.db", Priced(0)).estimates().estimate[0] == 27


def test_ones_own_rule_can_gain_a_setting_that_has_a_default(tmp_path):
    rl.DurableAgent(tmp_path / "a.db", Fussy(), 1).update(0, 2)
    later = dataclass(frozen=True)(type("Fussy", (Fussy,), {"__annotations__": {"mood": float}, "mood": 0.5}))
    with pytest.raises(rl.InputError, match="configure"):
        rl.DurableAgent(tmp_path / "a.db", later(mood=1))
    agent = rl.DurableAgent(tmp_path / "a.db", later())
    agent.configure(later(mood=1))
    assert agent.estimates().estimate[0] == 2
    assert rl.DurableAgent(tmp_path / "a.db", later()).rule.mood == 1


class ByHand(Fussy):
    def __init__(self, rate, bonuses):
        self.rate, self.bonuses = rate, bonuses


def test_the_settings_of_a_hand_written_init_are_stored(tmp_path):
    agent = rl.DurableAgent(tmp_path / "a.db", ByHand(1, [1.0, 2.0]), 2)
    for other in (ByHand(2, [1.0, 2.0]), ByHand(1, [1.0, 3.0])):
        with pytest.raises(rl.InputError, match=r"your own ByHand\(rate=1"):
            rl.DurableAgent(tmp_path / "a.db", other)
    agent.configure(ByHand(2, [1.0, 2.0]))
    assert rl.DurableAgent(tmp_path / "a.db", ByHand(1, [1.0, 2.0])).rule.rate == 2


def interrupted(call, lines):
    """Raise KeyboardInterrupt at the start of a call's nth function, and tell whether it had so many."""
    count = itertools.count()

    def trace(*_):
        if next(count) == lines:
            raise KeyboardInterrupt

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return next(count) > lines  # Python drops what a generator raises as it is closed


def test_ctrl_c_at_any_point_leaves_the_memory_and_the_log_in_step(make):
    agent = make(MEAN, ["a", "bb"])
    agent.report(agent.decide().id, 1)
    for point in itertools.count(0, 1 if type(agent) is rl.Agent else 5):
        if not interrupted(lambda: agent.report(agent.decide().id, 0), point):
            break
    assert point > 20
    copy.copy(agent).expire(1)
    agent.expire(1)
    assert_memory_matches_log(agent)


def test_ctrl_c_or_a_refusal_between_slates_loses_nothing():
    agent = rl.Agent(MEAN, ["a", "bb", "ccc"], attention=[1, 1])

    def visit():
        for decision in agent.rank(2):
            agent.report(decision.id, len(decision.id) % 3 + decision.slot)

    for point in itertools.count(0, 2):
        visit()
        if not interrupted(visit, point):
            break
    visit()
    with pytest.raises(rl.InputError):
        agent.rank(4)
    agent.expire(1)
    assert point > 20
    assert_memory_matches_log(agent)


@pytest.mark.parametrize("with_updates", [False, True])
@pytest.mark.parametrize("rule", [rl.LinUCB(), rl.LinearThompson(), rl.SquareCB()], ids=str)
def test_a_refusal_changes_nothing_in_a_large_model(rule, with_updates):
    def served(refusing):
        agent, rng, rows = rl.Agent(rule, 3, rng=0, keep=60), np.random.default_rng(0), np.zeros((2, 100))
        for visit in range(40):
            made = agent.decide(context=rng.normal(size=100))
            if with_updates and visit > 10:
                agent.update(visit % 3, 1.0, rng.normal(size=100))
            rows[:] = rng.normal(size=rows.shape)  # the caller reuses its array
            agent.report_many([made.id, *agent.decide_many(rows).id], rng.random(3))
            rows[:] = 0
            if refusing and visit % 7 == 6:
                with pytest.raises(rl.InputError):
                    agent.report("no such id", 1)
        return agent.decisions().arm.tolist(), agent.weights().to_numpy().tolist()

    assert served(refusing=True) == served(refusing=False)


def test_a_worker_serves_while_it_compiles_for_anothers_category(tmp_path, monkeypatch):
    agent, other = (rl.DurableAgent(tmp_path / "a.db", rl.LinUCB(), 2, rng=0) for _ in range(2))
    other.update(0, 1, {"town": "Rome"})
    agent.decide(context={"town": "Rome"})
    other.update(1, 3, {"town": "Oslo"})
    compiled = threading.Event()
    monkeypatch.setattr(calls.Calls, "compile_quietly", lambda _: compiled.wait(60))
    monkeypatch.setattr(binding, "PATIENCE", 0)
    try:
        monkeypatch.setattr(calls, "calls_for", None)
        agent.report(agent.decide(context={"town": "Oslo"}).id, 2)
        meanwhile = agent.predict({"town": "Oslo"})
    finally:
        monkeypatch.undo()
        compiled.set()
    assert meanwhile.equals(other.predict({"town": "Oslo"}))


def test_forget_erases_a_person_and_keeps_what_was_learned(make):
    agent = make(rl.LinUCB(), ["a", "b"], min_probability=0.1)
    for visit in range(20):
        context = {"town": "Zanzibar" if visit == 7 else "Rome", "pay": 31337.4242 if visit == 7 else visit}
        agent.report(agent.decide(context=context, key=f"user-{visit}").id, visit % 3)
    before = agent.predict({"town": "Rome", "pay": 3})
    assert [agent.forget(key=key) for key in ("user-7", "user-7", ["user-8", "nobody"])] == [1, 0, 1]
    for each in (agent, copy.copy(agent)):
        assert each.predict({"town": "Rome", "pay": 3}).equals(before)
        assert each.decisions().context.isna().to_numpy().nonzero()[0].tolist() == [7, 8]
        assert "Zanzibar" not in str(list(each.weights().columns))
    with pytest.raises(rl.InputError, match="no decision for that key"):
        agent.report(key="user-7", reward=1)
    if hasattr(agent, "path") and not isinstance(agent.path, str):
        assert not any(text in agent.path.read_bytes() for text in (b"Zanzibar", b"31337.4242"))


@pytest.mark.parametrize("rule", [rl.BetaThompson(), rl.LinUCB()], ids=str)
def test_prune_keeps_what_was_learned_and_the_verdict(make, clock, monkeypatch, rule):
    agent, rng = (
        make(rule, ["a", "b"], min_probability=0.2, expire_after=60, default_reward=0),
        np.random.default_rng(0),
    )
    context = {"age": 1.5} if isinstance(rule, rl.ContextualRule) else None
    for _ in range(4):
        made = agent.decide_many(rng.normal(size=(300, 1)) if context else 300)
        clicked = made.id[rng.random(300) < np.where(made.arm == "a", 0.2, 0.5)]
        agent.report_many(clicked, [1] * len(clicked))
        clock.now += DAY
    agent.report(made.id[~made.id.isin(clicked)].iloc[0], 1)

    def known(each):
        return each.estimates(), each.summary(), *([each.weights()] if context else [])

    before = known(agent)
    assert agent.prune(older_than=datetime.timedelta(days=2.5)) == 600
    assert agent.prune(older_than=2.5 * DAY) == 0
    assert agent.prune(older_than=0) == 600
    monkeypatch.setattr(binding, "maker", lambda *_: "a later release")
    for each in (agent, copy.copy(agent)):
        assert each.decisions().empty
        for now, then in zip(known(each), before, strict=True):
            assert now.to_numpy(float) == pytest.approx(then.to_numpy(float), nan_ok=True)
    with pytest.raises(rl.InputError, match="too old"):
        agent.report(made.id[0], 1)
    agent.configure(MEAN)
    assert agent.estimates().pulls.equals(before[0].pulls)
    assert agent.estimates().estimate.tolist() == pytest.approx(before[1]["mean"].tolist(), abs=0.06)


class Summing(rl.ContextualRule):
    def tables(self):
        return {"sum": rl.per_arm()}

    def choose(self, memory, turn, rng):
        return 0

    def learn(self, memory, arm, reward, features):
        memory.sum[arm] += reward * features[0]

    def predict(self, memory, arm, features):
        return memory.sum[arm]


def test_ones_own_contextual_rule_can_gain_a_table_after_pruning(tmp_path, monkeypatch):
    agent = rl.DurableAgent(tmp_path / "a.db", Summing(), 1)
    agent.update_many([0, 0], [1, 2], [[3], [4]])
    agent.prune(older_than=0)
    monkeypatch.setattr(Summing, "tables", lambda _: {"sum": rl.per_arm(), "more": rl.per_run()})
    assert rl.DurableAgent(tmp_path / "a.db", Summing()).predict([0])[0] == 11


def test_prune_leaves_pending_decisions_to_be_reported(make):
    agent = make(MEAN, 1)
    ids = agent.decide_many(100).id
    agent.report_many([*ids[1:80], ids[99]], [0] * 80)
    with pytest.warns(UserWarning, match="expire"):
        assert agent.prune(older_than=0) == 79
    assert agent.report_many([ids[0], *ids[80:99]], [1] * 20).all()
    for each in (agent, copy.copy(agent)):
        assert each.estimates().loc[0].tolist() == pytest.approx([0.2, 100, 0, False])
