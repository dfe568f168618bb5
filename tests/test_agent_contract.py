"""What an agent must do with every bandit rule. The rules are found in the package's exports."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats
from support import coins, every, name_of, typical

import regretless as rl
from regretless.live import calls

pytestmark = pytest.mark.parametrize("cls", every(rl.BanditRule), ids=name_of)

ARMS = ["a", "b", "c", "d"]


def agent_of(cls, arms=ARMS, *, horizon=400, **settings):
    return rl.Agent(typical(cls), arms, rng=0, horizon=horizon, samples=50, **settings)


def play(agent, steps, best="b"):
    arms = []
    for _ in range(steps):
        arms.append(agent.select())
        agent.update(arms[-1], arms[-1] == best)
    return arms


def busy_day(agent):
    """Use every way of choosing and learning, leave some rewards pending, and return what was chosen."""
    chosen = play(agent, 15)
    decisions = [agent.decide(ARMS[:count]) for count in (4, 2, 4, 3, 4)]
    for decision in decisions[::-2]:
        agent.report(decision.id, 0.75)
    agent.update_many(["d", "a", "d"], [0.5, 0.0, 1.0])
    return (
        chosen,
        [decision[1:] for decision in decisions],
        agent.select_many(3).tolist(),
        agent.select(["a", "c"]),
    )


def test_it_chooses_as_in_simulation(cls):
    steps = rl.trace(coins(), typical(cls), steps=60, rng=0)
    agent = agent_of(cls, 3, horizon=60)
    for arm, reward in zip(steps.arm, steps.reward, strict=True):
        assert agent.select() == arm
        agent.update(arm, reward)
    assert agent.estimates().estimate.tolist() == steps.filter(like="estimate_").iloc[-1].tolist()


def test_a_refused_call_and_a_reading_change_nothing(cls):
    agent, twin = agent_of(cls), agent_of(cls)
    assert busy_day(agent) == busy_day(twin)
    pending = agent.decisions().query("status == 'pending'").id.iloc[0]
    low, high = typical(cls).needs().reward_range
    for reward in (np.nan, np.inf, low - 5, high + 500, None, "1"):
        for call, first in ((agent.update, "a"), (agent.report, pending)):
            with pytest.raises(rl.InputError, match="reward"):
                call(first, reward)
        with pytest.raises(rl.InputError, match=r"rewards\[600\]"):
            agent.update_many(["a"] * 601, [1.0] * 600 + [reward])
    for arm in ("e", -1, None):
        with pytest.raises(rl.InputError, match=f"arm.*{arm}"):
            agent.update(arm, 1.0)
        with pytest.raises(rl.InputError, match=r"available\[1\]"):
            agent.decide(["a", arm])
    agent.estimates(), agent.recommend()
    assert busy_day(agent) == busy_day(twin)
    assert agent.estimates().equals(twin.estimates())


def test_a_pickle_or_copy_continues_exactly(cls):
    agent = agent_of(cls)
    busy_day(agent)
    pending = agent.decisions().query("status == 'pending'").iloc[0]
    others = [pickle.loads(pickle.dumps(agent)), copy.copy(agent), copy.deepcopy(agent)]
    assert agent.report(pending.id, 1)
    expected = busy_day(agent)
    for other in others:
        assert other.report(pending.id, 1)
        assert busy_day(other) == expected
        assert other.estimates().equals(agent.estimates())


def test_the_history_alone_brings_back_the_memory(cls, monkeypatch):
    agent, events = agent_of(cls, min_probability=0.05), []
    append = agent._session.store.append
    monkeypatch.setattr(
        agent._session.store, "append", lambda *given: events.append(given[1]) or append(*given)
    )
    for _ in range(20):
        agent.update_many(agent.select_many(2), [1, 0.25])
        agent.report(agent.decide(["a", "b", "d"]).id, 0.5)
    agent.add_arms(["e"])
    agent.retire_arms(["d"])
    agent.update_many(["d", agent.decide().arm], [1, 0])
    rebuilt = agent_of(cls, min_probability=0.05)
    for event in events:
        rebuilt._session.state.apply(event)
    assert busy_day(rebuilt) == busy_day(agent)
    assert rebuilt.estimates().equals(agent.estimates())


def test_choices_keep_to_the_available_arms(cls):
    agent = agent_of(cls)
    play(agent, 30)
    assert set(agent.select_many(50, ["a", "d"])) <= {"a", "d"}
    assert agent.decide(["c"])[1:] == ("c", 1.0)
    agent.retire_arms(["b"])
    assert "b" not in [*play(agent, 50), *(agent.decide(ARMS).arm for _ in range(20)), agent.recommend()]


def test_logged_probabilities_are_the_true_ones(cls):
    # If they are, [chosen arm is a] / probability has mean 1 at every step, whatever went before.
    agent = agent_of(cls, horizon=1500, min_probability=0.1)
    for _ in range(1500):
        decision = agent.decide()
        agent.report(decision.id, decision.arm == "b")
    decisions = agent.decisions()
    assert decisions.every_arm_had_a_chance.all()
    assert decisions.probability.between(0.1, 0.7 + 1e-12).all()
    for arm in ARMS:
        assert stats.ttest_1samp((decisions.arm == arm) / decisions.probability, 1).pvalue > 1e-5


def test_pending_pulls_are_spread_over_the_arms(cls):
    agent = agent_of(cls)
    assert set(agent.select_many(100)) == set(ARMS)
    assert agent.estimates().pending.sum() == 100


def test_rewards_that_were_never_asked_for_count_as_pulls(cls):
    agent = agent_of(cls)
    agent.update_many(ARMS * 30, [0.1, 0.9, 0.3, 0.2] * 30)
    assert agent.estimates()[["pulls", "pending"]].to_numpy().tolist() == [[30, 0]] * 4
    assert np.isfinite(agent.estimates().estimate).all()
    assert agent.recommend() == "b"
    assert 0 < agent.decide().probability <= 1


def test_an_added_arm_costs_nothing_that_was_learned(cls):
    agent = agent_of(cls, min_probability=0.02)
    play(agent, 40)
    before = agent.estimates()
    agent.add_arms(["e"])
    assert agent.estimates().iloc[:4].equals(before)
    assert "e" in play(agent, 600, best="e")  # which is also beyond the horizon
    assert np.isfinite(agent.estimates().estimate).all()
    assert 0 < agent.decide().probability <= 1


def test_a_new_rule_is_taught_what_the_old_one_learned(cls):
    agent = rl.Agent(rl.UniformRandom(), ARMS, rng=0, horizon=4000, samples=50)
    agent.update_many(ARMS * 600, [0.1, 0.9, 0.3, 0.2] * 600)
    pending = agent.decide(["c"])
    agent.configure(typical(cls))
    assert agent.report(pending.id, 0.3)
    assert agent.estimates()[["pulls", "pending"]].to_numpy().T.tolist() == [[600, 600, 601, 600], [0] * 4]
    assert agent.recommend() == "b"


def test_one_arm_is_enough(cls):
    agent = agent_of(cls, ["b"])
    assert play(agent, 5) == ["b"] * 5
    assert agent.decide()[1:] == ("b", 1.0)


def test_a_horizon_is_asked_for_if_the_rule_needs_one(cls):
    if typical(cls).needs().horizon:
        with pytest.raises(rl.InputError, match="horizon="):
            agent_of(cls, horizon=None)
    else:
        assert agent_of(cls, horizon=None).select() in ARMS


def test_a_file_holds_the_rule(cls, tmp_path):
    twin = agent_of(cls)
    with rl.DurableAgent(tmp_path / "a.db", typical(cls), ARMS, rng=0, horizon=400, samples=50) as agent:
        assert agent.select_many(5).tolist() == twin.select_many(5).tolist()
    with rl.DurableAgent(tmp_path / "a.db") as agent:
        assert agent.rule == typical(cls)
        assert agent.decide()[1:] == twin.decide()[1:]


def test_it_fills_slates_while_most_arms_retire(cls, monkeypatch):
    monkeypatch.setattr(
        calls, "calls_for", lambda serve, requests, *_, **__: [calls.PlainCall(serve, *requests)]
    )
    agent, rng = rl.Agent(typical(cls), 24, rng=0, horizon=400, samples=2), np.random.default_rng(0)
    first = agent.rank(3)
    for visit in range(8):
        if visit == 4:
            before = agent.estimates()
            agent.retire_arms(range(20))
            assert agent.estimates().pulls.equals(before.pulls)
            agent.add_arms([24, 5])
        ids, arms, chances = zip(*agent.rank(3), strict=True)
        assert len(set(arms) & set(agent.arms)) == 3
        assert all(0 < chance <= 1 for chance in chances)
        agent.report_many(ids, rng.random(3))
    agent.report_many([each.id for each in first], [1, 0, 1])
    assert agent.estimates()[["pulls", "pending"]].sum().tolist() == [27, 0]
