"""Agents that fill slates and batches from a changing catalogue."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from stores import DURABLE, KINDS, assert_memory_matches_log, finished, forks, maker_of, started

import regretless as rl

MEAN = rl.EpsilonGreedy(1)
SEEN = np.array([1, 0.5, 0.25])
KINDS_OF = {
    "mug": {"kind": "kitchen"},
    "pan": {"kind": "kitchen"},
    "saw": {"kind": "tool"},
    "axe": {"kind": "tool"},
}


@pytest.fixture(params=KINDS)
def make(request, tmp_path):
    return maker_of(request.param, tmp_path)


def test_a_slate_has_different_arms_each_with_its_chance_among_those_left(make):
    agent = make(MEAN, 5)
    slate = agent.rank(3, available=[0, 1, 2, 4], key="ada")
    assert [each.slot for each in slate] == [0, 1, 2]
    assert [each.probability for each in slate] == pytest.approx([1 / 4, 1 / 3, 1 / 2])
    assert len({each.arm for each in slate} - {3}) == 3
    assert agent.rank(3, key="ada") == slate == pickle.loads(pickle.dumps(slate))
    assert json.loads(json.dumps(slate[1]._asdict()))["slot"] == 1
    assert agent.decide().slot is None
    assert copy.copy(agent).report(slate[2].id, 1)
    log = agent.decisions()
    assert log.slot.tolist() == [0, 1, 2, pd.NA]
    assert [len(each) for each in log.offered] == [4, 3, 2, 5]
    assert log.slate.nunique() == 1


def test_a_bad_slate_or_batch_changes_nothing(make):
    agent = make(rl.LinUCB(), 3, attention=[1, 0.5])
    good = {"age": 1}
    first, second = agent.decide_many([good, good]).id
    before = agent.decisions()
    for call, words in [
        (lambda: agent.rank(2, [0], good), "k is 2, but only 1 arm"),
        (lambda: agent.rank(0, context=good), "k must be"),
        (lambda: agent.rank(3, context=good), "attention has 2 values"),
        (lambda: agent.decide_many([good, {"age": np.nan}]), "row 1"),
        (lambda: agent.decide_many([good], keys=["a", "b"]), "keys has 2 values for 1"),
        (lambda: agent.decide_many([good, good], keys=["a", None]), "row 1 of keys"),
        (lambda: agent.report_many([first, second], [1]), "rewards has 1 values for 2"),
        (lambda: agent.report_many([first, second], [1, np.nan]), r"rewards\[1\]"),
        (lambda: agent.report_many([first, "nonsense"], [1, 1]), "'nonsense', in row 1"),
        (lambda: agent.report_many(first, [1]), "must be a list"),
        (lambda: agent.report_many(keys=["nobody"], rewards=[1]), "key in row 0"),
    ]:
        with pytest.raises(rl.InputError, match=words):
            call()
    assert agent.decisions().equals(before)
    assert agent.estimates().pending.sum() == 2


def test_a_batch_is_what_single_calls_would_give(make):
    agent, twin = make(rl.UCB(), ["a", "bb", "ccc"]), rl.Agent(rl.UCB(), ["a", "bb", "ccc"], rng=0)
    for _ in range(2):
        made, singles = agent.decide_many(300), [twin.decide() for _ in range(300)]
        assert made[["arm", "probability"]].to_numpy().tolist() == [list(each[1:]) for each in singles]
        assert agent.report_many(made.id, made.arm.str.len()).all()
        for each in singles:
            twin.report(each.id, len(each.arm))
    assert_memory_matches_log(copy.copy(agent))


def test_a_batch_with_keys_can_be_repeated(make):
    agent = make(rl.LinUCB(), 4)
    users = pd.DataFrame({"age": [20, None, 40, 20]}, index=[7, 8, 9, 10])
    earlier = agent.decide(context={"age": 40}, key="c")
    made = agent.decide_many(users, keys=["a", "b", "c", "a"])
    assert (made.id[9], made.id[10]) == (earlier.id, made.id[7])
    assert agent.decide_many(users, keys=["a", "b", "c", "a"]).equals(made)
    assert agent.report_many(keys=["a", "b", "a"], rewards=[1, 2, 3]).tolist() == [True, True, False]
    assert agent.decisions(pending=0).reward.tolist() == [0, 1, 2]
    assert agent.decide_many([]).empty


def test_sampled_probabilities_in_a_batch_are_the_true_ones():
    agent = rl.Agent(rl.BetaThompson(), 2, rng=0, samples=20)
    agent.update(0, 1)
    made = agent.decide_many(20_000)
    assert (made.arm == 0).mean() == pytest.approx(2 / 3, abs=0.04)  # Beta(2, 1) against Beta(1, 1)
    assert ((made.arm == 0) / made.probability).mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("given", [None, SEEN], ids=["learned", "given"])
def test_the_arm_that_starts_on_top_does_not_stay_there_for_that_reason(given):
    rates, rng = np.array([0.3, 0.45, 0.6]), np.random.default_rng(0)
    agent = rl.Agent(rl.BetaThompson(), 3, rng=0, samples=20, attention=given)
    agent.update_many([0] * 20, [1] * 20)
    for _ in range(1500):
        ids, arms, _ = zip(*agent.rank(3), strict=True)
        agent.report_many(ids, rng.random(3) < rates[list(arms)] * SEEN)
    assert agent.estimates().estimate.tolist() == pytest.approx(rates, abs=0.13)
    assert agent.estimates()[["pulls", "pending"]].sum().tolist() == [4520, 0]
    assert agent.recommend() == 2
    assert agent.attention().tolist() == pytest.approx(SEEN, abs=0.1)


def shop(agent, visits, rng):
    for _ in range(visits // 50):
        cooks = rng.random(50) < 0.5
        made = agent.decide_many([{"cook": cook} for cook in cooks])
        agent.report_many(made.id, made.arm.isin(["mug", "pan"]) == cooks)


def test_an_arm_is_judged_by_its_features_as_they_are_now(make):
    agent = make(rl.LinUCB(), KINDS_OF, min_probability=0.15)
    shop(agent, 1000, np.random.default_rng(0))
    agent.add_arms({"wok": {"kind": "kitchen"}, "awl": {"kind": "tool"}})
    for each in (agent, copy.copy(agent)):
        for cook in (True, False):
            predicted = each.predict({"cook": cook})
            assert (predicted["wok"] - predicted["awl"]) * (1 if cook else -1) > 0.1
    agent.add_arms({"wok": {"kind": "tool"}})
    assert agent.predict({"cook": False})["wok"] == pytest.approx(predicted["awl"])


def test_a_late_reward_and_a_warm_start_use_the_features_of_the_time(make):
    arms, user = {"a": {"price": 0}, "b": {"price": 2}}, {"cook": True}
    agent, prompt, successor = (
        make(rl.LinUCB(), arms),
        rl.Agent(rl.LinUCB(), arms),
        rl.Agent(rl.LinUCB(), arms),
    )
    for price in range(1, 5):
        for each in (agent, prompt):
            each.add_arms({"a": {"price": price}})
        agent.decide_many([user] * 20, available=["a"])
        prompt.update_many(["a"] * 20, [price] * 20, [user] * 20)
    agent.report_many(agent.decisions().id, np.repeat(range(1, 5), 20))
    successor.warm_start(agent.log())
    for each in (agent, successor):
        assert each.predict(user)["b"] == pytest.approx(prompt.predict(user)["b"])
    newcomer = rl.Agent(rl.LinUCB(), {"c": {"price": 2}})
    newcomer.warm_start(agent.log())
    assert newcomer.arms == ("c",)
    assert newcomer.predict(user)["c"] == pytest.approx(prompt.predict(user)["b"], abs=0.1)


def test_arms_can_get_features_after_a_time_without_them(make):
    agent = make(rl.LinUCB(), list(KINDS_OF), min_probability=0.15)
    shop(agent, 1000, np.random.default_rng(0))
    agent.add_arms(KINDS_OF | {"wok": {"kind": "kitchen"}})
    for each in (agent, copy.copy(agent)):
        assert each.predict({"cook": True})["wok"] > each.predict({"cook": False})["wok"] + 0.1


def test_giving_arms_features_warns_of_rewards_that_were_pruned(tmp_path):
    agent = rl.DurableAgent(tmp_path / "a.db", rl.LinUCB(), list(KINDS_OF))
    shop(agent, 50, np.random.default_rng(0))
    agent.prune(older_than=0)
    with pytest.warns(UserWarning, match="nothing of 50 earlier rewards"):
        agent.add_arms(KINDS_OF)


@forks
@pytest.mark.parametrize("kind", DURABLE)
def test_workers_share_a_changing_catalogue(kind, tmp_path):
    agent = maker_of(kind, tmp_path)(MEAN, {f"x{n}": {"size": n} for n in range(20)}, attention=[1, 1, 1])

    def work(worker):
        for visit in range(30):
            slate = agent.rank(3)
            agent.add_arms({f"{worker}-{visit}": {"size": visit}})
            agent.retire_arms([slate[0].arm])
            agent.report_many([each.id for each in slate], [len(each.arm) for each in slate])

    work(0)
    assert finished(*[started(work, worker) for worker in (1, 2)])
    assert len(agent.decisions()) == 270
    for each in (agent, copy.copy(agent)):
        assert_memory_matches_log(each)


def test_a_warm_start_keeps_a_row_for_each_arm():
    agent, rows = rl.Agent(rl.LinUCB(), 3, rng=0, min_probability=0.3), np.array([[0.0], [0.5], [1.0]])
    for visit in range(90):
        shown = np.roll(rows, visit)
        decision = agent.decide(context=shown)
        agent.report(decision.id, shown[decision.arm, 0])
    successor = rl.Agent(rl.LinUCB(), 3)
    successor.warm_start(agent.log())
    assert successor.predict(rows).tolist() == pytest.approx([0, 0.5, 1], abs=0.1)


@pytest.mark.parametrize("rule", [rl.UCB(), rl.GaussianThompson(), rl.LinUCB()], ids=str)
def test_retired_arms_leave_the_tables_and_come_back_as_they_were(make, rule):
    agent = make(rule, 100, samples=10)
    agent.update_many(list(range(100)) * 2, list(range(100)) * 2)
    waiting = [agent.decide([arm]) for arm in (3, 50)]
    agent.retire_arms(range(80))
    assert len(agent._session.state.kernel.offered) == 22
    agent.update(7, 10)
    agent.report_many([each.id for each in waiting], [6, 53])
    agent.add_arms([100, 20])
    assert set(agent.select_many(200)) <= {20, *range(80, 101)}
    for each in (agent, copy.copy(agent)):
        expected = np.arange(100) + np.isin(range(100), [3, 7, 50])
        assert each.estimates().estimate[:100].tolist() == pytest.approx(expected)
        assert each.probabilities().index.tolist() == [20, *range(80, 101)]
