"""The agent in memory: names, batches, late rewards, threads and bad input."""

import datetime
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stores import stopped_clock

import regretless as rl

COLOURS = ["red", "green", "blue"]


def greedy(epsilon=0.3, arms=COLOURS, **settings):
    return rl.Agent(rl.EpsilonGreedy(epsilon), arms, **{"rng": 0} | settings)


@pytest.fixture
def clock(monkeypatch):
    return stopped_clock(monkeypatch)


@pytest.mark.parametrize(
    ("arms", "names"),
    [
        (3, (0, 1, 2)),
        (np.array([7, -1]), (7, -1)),
        (pd.Index(["007", "NA"]), ("007", "NA")),
        (["a", 5], ("a", 5)),
    ],
    ids=str,
)
def test_names_come_back_as_they_were_given(arms, names):
    agent = greedy(1, arms)
    assert agent.arms == names == tuple(agent.estimates().index)
    chosen = [agent.select(), agent.select(names), agent.decide().arm, *agent.select_many(50).tolist()]
    assert {(arm, type(arm)) for arm in chosen} == {(name, type(name)) for name in names}


def test_any_kind_of_number_is_a_reward():
    agent = greedy(arms=2)
    for reward in (1, True, np.True_, np.float32(0.5), np.float64(-2), np.uint8(3), np.int64(2), 1.5):
        agent.update(np.int32(1), reward)
        agent.update(0, reward)
    assert agent.estimates().estimate.tolist() == pytest.approx([1, 1])


def test_a_batch_is_the_same_as_single_calls():
    batched, single = greedy(min_probability=0.1), greedy(min_probability=0.1)
    rewards = np.random.default_rng(0).normal(size=700)
    for _ in range(2):
        arms = batched.select_many(700)
        assert arms.tolist() == [single.select() for _ in range(700)]
        batched.update_many(arms, rewards)
        for arm, reward in zip(arms, rewards, strict=True):
            single.update(arm, reward)
    batched.update_many(batched.select_many(0), [])
    assert batched.estimates().equals(single.estimates())


def test_an_update_answers_a_select_but_never_a_decision():
    agent = greedy(arms=["only"])
    decision = agent.decide()
    agent.update(agent.select(), 1)
    agent.update("only", 1)
    assert agent.estimates().loc["only", ["pulls", "pending"]].tolist() == [3, 1]
    agent.report(decision.id, 4)
    assert agent.estimates().loc["only"].tolist() == [2, 3, 0, False]


def test_a_schedule_follows_decisions_and_not_rewards():
    agent = greedy(rl.LinearDecay(1, end=0, over=10), ["a", "b"])
    agent.update("a", 1)
    for step in range(2, 12):
        _, arm, probability = agent.decide()
        half_epsilon = (11 - step) / 20
        assert probability == pytest.approx(1 - half_epsilon if arm == "a" else half_epsilon)


@pytest.mark.parametrize("choose", [lambda agent: agent.select(), lambda agent: agent.decide().arm])
def test_min_probability_mixes_in_the_uniform(choose):
    agent = greedy(0, min_probability=0.1)
    agent.update("red", 1)
    arms = [choose(agent) for _ in range(3000)]
    assert stats.chisquare([arms.count(arm) for arm in COLOURS], [2400, 300, 300]).pvalue > 1e-4


def test_without_a_formula_the_probability_is_estimated():
    # A Beta(2, 1) draw beats a uniform one with probability 2/3.
    agent = rl.Agent(rl.BetaThompson(), ["a", "b"], rng=0, samples=100_000)
    agent.update("a", 1)
    _, arm, probability = agent.decide()
    assert probability == pytest.approx(2 / 3 if arm == "a" else 1 / 3, abs=0.006)


def test_the_log_says_whether_every_arm_had_a_chance():
    agent = greedy(rl.LinearDecay(1, end=0, over=3))
    agent.update("red", 1)
    agent.decide(), agent.decide(["red", "blue"]), agent.decide()
    assert agent.decisions().every_arm_had_a_chance.tolist() == [True, False, False]
    agent.add_arms(["pink"])
    assert not agent.decisions().every_arm_had_a_chance.any()


def test_ucb_tries_a_new_arm_first_and_a_retired_one_returns_as_it_was():
    agent = rl.Agent(rl.UCB(), COLOURS, rng=0)
    agent.update_many(COLOURS * 10, [1000, 2000, 3000] * 10)
    late = agent.decide(["blue"])
    agent.retire_arms(["blue"])
    agent.add_arms(["pink"])
    assert agent.arms == ("red", "green", "pink")
    assert agent.select() == "pink"
    assert agent.report(late.id, 4100)
    agent.update("blue", 3100)
    assert "blue" not in agent.select_many(100)
    agent.add_arms(["blue", "red"])
    assert agent.estimates().loc["blue"].tolist() == [3100, 12, 0, False]


def test_a_repeat_counts_once_and_an_unknown_id_is_an_error():
    agent = greedy()
    id, arm, _ = agent.decide()
    assert [agent.report(id, 2), agent.report(id, 2), agent.report(id, 9)] == [True, False, False]
    assert agent.estimates().loc[arm].tolist() == [2, 1, 0, False]
    another_agents = greedy(rng=1).decide().id
    for unknown in (another_agents, id + "0", id[:-1] + "01", id + "9" * 5000, "1", "", 1, None):
        with pytest.raises(rl.InputError, match="no decision with the id"):
            agent.report(unknown, 1)


def test_a_decision_expires_to_the_default(clock):
    agent = greedy(arms=1, expire_after=datetime.timedelta(minutes=1), default_reward=-1)
    first, second, third = (agent.decide() for _ in range(3))
    clock.now += 59
    assert agent.report(second.id, 5)
    agent.decide()
    clock.now += 2
    assert agent.decisions().status.tolist() == ["expired", "reported", "expired", "pending"]
    assert [agent.report(first.id, 5), agent.report(third.id, 5)] == [False, False]
    assert agent.estimates().loc[0].tolist() == [1, 4, 1, False, 2]
    assert [agent.expire(older_than=10), agent.expire(9), agent.expire()] == [0, 1, 0]
    assert agent.decisions().reward.tolist() == [-1, 5, -1, 9]


def visits(agent, count):
    """Make decisions, of which every fourth reports a click."""
    for visit in range(count):
        decision = agent.decide()
        if visit % 4 == 0:
            agent.report(decision.id, 1)


def test_silence_is_never_dropped_unasked(clock):
    agent = greedy()
    visits(agent, 40)
    assert agent.decisions().reward.isna().sum() == 30
    with pytest.raises(rl.InputError, match=r"30 of 40 decisions.*overstate"):
        agent.log()
    assert [agent.decisions(pending).reward.mean() for pending in (0, "drop")] == [0.25, 1]

    agent = greedy(expire_after=60, default_reward=0)
    visits(agent, 40)
    clock.now += 61
    visits(agent, 40)
    assert agent.decisions("wait").reward.agg(["size", "mean"]).tolist() == [40, 0.25]


def test_the_log_can_be_evaluated_and_learned_from():
    agent = greedy(0.5)
    for _ in range(3000):
        decision = agent.decide()
        agent.report(decision.id, {"red": 0.2, "green": 0.5, "blue": 0.8}[decision.arm])
    assert rl.evaluate(agent.log(), {"red": 1.0}).loc["snips", "value"] == pytest.approx(0.2)
    heir = greedy()
    heir.warm_start(agent.log())
    assert heir.estimates().equals(agent.estimates())


def test_a_warm_start_matches_arms_as_text():
    agent = greedy(arms=[10, 20, 30])
    agent.select([10])
    agent.warm_start(rl.Log(("30", "10"), [0, 1, 0], [1, 5, 3]))
    with pytest.raises(rl.InputError, match=r"'40'.*add_arms"):
        agent.warm_start(rl.Log(("10", "40"), [0, 1], [1, 1]))
    assert agent.estimates().iloc[:, :3].to_numpy().tolist() == [[5, 2, 1], [0, 0, 0], [2, 2, 0]]


@pytest.mark.parametrize(("default_reward", "pending"), [(None, 10), (0, 3)])
def test_only_the_latest_decisions_are_kept(default_reward, pending):
    agent = greedy(keep=3, default_reward=default_reward)
    ids = [agent.decide().id for _ in range(10)]
    assert agent.decisions().id.tolist() == ids[-3:]
    assert agent.estimates().pending.sum() == pending
    with pytest.raises(rl.InputError, match="keep="):
        agent.report(ids[-4], 1)


def test_threads_lose_nothing():
    agent = greedy(1, arms=4)

    def work(thread):
        for step in range(1500):
            arm = agent.select()
            agent.update(arm, arm)
            if step % 100 == 0:
                agent.add_arms([4 + thread])
                decision = agent.decide([0, 1])
                agent.report(decision.id, decision.arm)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    estimates = agent.estimates()
    assert estimates.estimate.tolist() == estimates.index.tolist()
    assert estimates[["pulls", "pending"]].sum().tolist() == [4 * 1515, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rl.Agent(rl.UCB, 3), "call it"),
        (lambda: rl.Agent("UCB", 3), "rule must be"),
        (lambda: greedy(arms=0), "arms must be a whole number"),
        (lambda: greedy(arms=[]), "arms is empty"),
        (lambda: greedy(arms="red"), "brackets"),
        (lambda: greedy(arms={"a", "b"}), "sorted"),
        (lambda: greedy(arms=["1", 1]), "2 times"),
        (lambda: greedy(arms=[0.1, 0.2]), r"arms\[0\] must be a string or an integer"),
        (lambda: greedy(min_probability=0.4), "at most 0.333"),
        (lambda: greedy(min_probability=0.3).add_arms(["pink"]), "4 arms"),
        (lambda: greedy(expire_after=60), "default_reward="),
        (lambda: rl.Agent(rl.BetaThompson(), 2, default_reward=-1), "default_reward must be from 0 to 1"),
        (lambda: rl.Agent(rl.EpsilonGreedy(0, initial=[1, 2]), 2).add_arms([2]), "initial has shape"),
        (lambda: greedy().update("Red", 1), "did you mean 'red'"),
        (lambda: greedy(arms=3).update("1", 1), "write it as 1"),
        (lambda: greedy(arms=3).update(1.0, 0), "arm must be"),
        (lambda: greedy(arms=3).update(True, 0), "arm must be"),
        (lambda: greedy().update("red", 10**400), "reward"),
        (lambda: greedy().update("red", np.float32("inf")), "reward"),
        (lambda: greedy().update_many(["red", "pink"], [1, 1]), r"arms\[1\] is 'pink'"),
        (lambda: greedy().update_many(["red"], [1, 1]), "2 values for 1 arms"),
        (lambda: greedy().select([]), "no arm"),
        (lambda: greedy().select(5), "list of arms"),
        (lambda: greedy(arms=2).select(np.array([True, False])), r"available\[0\]"),
        (lambda: greedy().select_many(-1), "count"),
        (lambda: greedy().retire_arms(COLOURS), "every arm"),
        (lambda: greedy().expire(), r"expire\(0\)"),
        (lambda: greedy().decisions("dorp"), "did you mean 'drop'"),
        (lambda: greedy().log(), "decide"),
        (lambda: greedy().warm_start("clicks.csv"), "read_log"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(rl.InputError, match=message):
        call()


@dataclass(frozen=True)
class Stubborn(rl.BanditRule):
    arm: int

    def choose(self, memory, turn, rng):
        return self.arm

    def chances(self, memory, turn, chances):
        chances[0] = chances[1] = 0.5
        return True

    def learn(self, memory, arm, reward):
        pass


def test_a_rule_that_ignores_the_menu_is_stopped():
    agent = rl.Agent(Stubborn(1), 2)
    for call in (lambda: agent.select([0]), lambda: agent.decide([0]), rl.Agent(Stubborn(-1), 2).select):
        with pytest.raises(rl.InputError, match="not available"):
            call()
    assert agent.select() == 1
    assert agent.estimates().pulls.tolist() == [0, 1]


def test_a_decision_is_drawn_from_what_it_reports_even_if_the_rule_disagrees():
    agent = rl.Agent(Stubborn(1), 2, rng=0)
    decisions = [agent.decide() for _ in range(400)]
    assert {decision.probability for decision in decisions} == {0.5}
    assert stats.binomtest(sum(decision.arm for decision in decisions), 400).pvalue > 1e-4


@dataclass(frozen=True)
class Weighing(rl.BanditRule):
    """Draws arm 0 with probability 0.3, and counts the pulls that it drew itself."""

    def tables(self):
        return {"value": rl.per_arm(), "drawn": rl.per_run(-1, dtype=int)}

    def choose(self, memory, turn, rng):
        memory.drawn = int(rng.uniform() >= 0.3)
        return memory.drawn

    def chances(self, memory, turn, chances):
        chances[0], chances[1] = 0.3, 0.7
        return True

    def chose(self, memory, arm, turn):
        memory.value[arm] += arm == memory.drawn
        memory.drawn = -1

    def learn(self, memory, arm, reward):
        pass


def test_a_rule_can_tell_its_own_draws_from_other_pulls():
    agent = rl.Agent(Weighing(), 2, rng=0)
    agent.update_many([0, 1] * 50, [1, 1] * 50)
    arms = [agent.decide().arm for _ in range(100)] + [agent.select() for _ in range(100)]
    assert agent.estimates().estimate.tolist() == np.bincount(arms).tolist()


def test_a_file_wants_a_users_own_rule_again(tmp_path):
    path = tmp_path / "a.db"
    rl.DurableAgent(path, Stubborn(1), 2).update(0, 1)
    for other in (None, Stubborn(0), rl.UCB()):
        with pytest.raises(rl.InputError, match=r"your own Stubborn\(arm=1\)"):
            rl.DurableAgent(path, other)
    assert rl.DurableAgent(path, Stubborn(1)).estimates().pulls.tolist() == [1, 0]


def test_a_subclass_that_chooses_otherwise_does_not_inherit_the_chances():
    class AlwaysSecond(rl.EpsilonGreedy):
        def choose(self, memory, turn, rng):
            return 1

    agent = rl.Agent(AlwaysSecond(0.5), 3, rng=0)
    assert {(each.arm, each.probability) for each in (agent.decide() for _ in range(20))} == {(1, 1.0)}
