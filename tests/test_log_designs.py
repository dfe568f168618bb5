"""`evaluate` on counts, users, slots and slates, and the ways in which a policy finds its arms and rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regretless as rl

NUMBERS = ["value", "low", "high"]
SPLIT = {"a": 0.9, "b": 0.1}


def test_counts_give_what_their_decisions_would():
    counts = pd.DataFrame({"arm": list("abab"), "n": [500, 60, 400, 40], "reward": [15, 9, 12, 3]})
    rows = [(arm, at < paid) for arm, n, paid in counts.itertuples(index=False) for at in range(n)]
    totals = rl.read_log(counts, trials="n", probability=SPLIT)
    each = rl.read_log(pd.DataFrame(rows, columns=["arm", "reward"]), probability=SPLIT)
    for options in ({}, {"against": "a"}):
        found, expected = (rl.evaluate(log, "b", **options) for log in (totals, each))
        np.testing.assert_allclose(found[NUMBERS][:2], expected[NUMBERS][:2])
        np.testing.assert_allclose(found[NUMBERS], expected[NUMBERS], atol=2e-3)
        assert found.effective_sample_size.ips == pytest.approx(100)
    assert (
        "trials='n'"
        in rl.evaluate(rl.read_log(counts.assign(n=[500, 60] * 2), probability=SPLIT), "b").reason.dr
    )
    assert totals.to_problem() == each.to_problem()
    revenue = rl.read_log(counts.assign(reward=counts.reward * 10.5), trials="n", probability=SPLIT)
    with pytest.raises(rl.InputError, match="reward_range="):
        rl.evaluate(revenue, "b")
    scaled = rl.evaluate(revenue, "b", reward_range=(0, 10.5))[NUMBERS]
    np.testing.assert_allclose(scaled, 10.5 * rl.evaluate(totals, "b")[NUMBERS])


def test_repeating_each_users_row_adds_no_certainty():
    rng = np.random.default_rng(0)
    once = pd.DataFrame(
        {"id": range(400), "arm": rng.choice(["a", "b"], 400), "reward": rng.random(400) < 0.3}
    )
    repeated = once.loc[once.index.repeat(20)].sample(frac=1, random_state=0)
    logs = [rl.read_log(frame, user="id") for frame in (once, repeated)]
    first, second = (rl.evaluate(log, "a", assume_uniform=True) for log in logs)
    np.testing.assert_allclose(first[NUMBERS], second[NUMBERS], atol=0.006)
    assert second.effective_sample_size.ips == pytest.approx((once.arm == "a").sum())
    undeclared = rl.evaluate(repeated.assign(probability=0.5), "a")
    assert undeclared.low.isna().all()
    assert "user='id'" in undeclared.reason.dr
    paid = once.reward[once.arm == "a"]
    assert second.high.snips - second.low.snips == pytest.approx(2 * 1.96 * stats.sem(paid), rel=0.1)
    error = rl.replay(logs[1], rl.UniformRandom(), runs=32, rng=0, assume_uniform=True).summary().reward_se
    assert error.iloc[0] == pytest.approx(stats.sem(once.reward), rel=0.35)


ATTENTION, MEANS = np.array([1, 0.5]), {"x": [0.8, 0.2, 0.4], "y": [0.1, 0.3, 0.2]}
FAVOUR = {"x": [4, 1, 1], "y": [1, 4, 1]}


def every_slate():
    """Log each pair of arms exactly as often as it is due, with the mean rewards."""
    rows, pages = [], itertools.count()
    for (user, favour), arms in itertools.product(FAVOUR.items(), itertools.permutations(range(3), 2)):
        chances = favour[arms[0]] / 6, favour[arms[1]] / (6 - favour[arms[0]])
        for page in itertools.islice(pages, round(300 * chances[0] * chances[1])):
            rows += [
                (page, slot + 1, user, "abc"[arm], ATTENTION[slot] * MEANS[user][arm], chances[slot])
                for slot, arm in enumerate(arms)
            ]
    frame = pd.DataFrame(rows, columns=["page", "position", "user", "arm", "reward", "probability"])
    return frame.sample(frac=1, random_state=0)


def test_a_ranking_is_valued_from_either_kind_of_probability():
    frame, means = every_slate(), np.mean(list(MEANS.values()), axis=0)
    in_slot = frame.groupby(["user", "position", "arm"]).page.transform("size") / 300
    slates = rl.read_log(frame, slot="position", slate="page")
    for log in (slates, rl.read_log(frame.assign(probability=in_slot), slot="position")):
        for policy, truth in (
            (["c", "a"], ATTENTION @ means[[2, 0]] / 2),
            (lambda row: "c" if row.position == 1 else "a", ATTENTION @ means[[2, 0]] / 2),
            ("uniform", ATTENTION.mean() * means.mean()),
            ("b", ATTENTION.mean() * means[1]),
        ):
            assert rl.evaluate(log, policy).value.tolist() == pytest.approx([truth] * 3, abs=1e-3)
    with pytest.raises(rl.InputError, match="shares its slate and its slot"):
        rl.evaluate(rl.read_log(frame, slot="position", slate="user"), "a")
    with pytest.raises(rl.InputError, match=r"'top'.*number them"):
        rl.read_log(frame.assign(position="top"), slot="position")


def test_a_policy_learned_from_slates_ranks_by_merit_and_not_by_slot():
    log = rl.read_log(every_slate(), slot="position", slate="page", context="user")
    policy = rl.learn_policy(log)
    for user, means in MEANS.items():
        assert policy.predict({"user": user}).tolist() == pytest.approx(means, abs=0.01)
    assert rl.evaluate(log, policy).value.dr == pytest.approx((0.8 + 0.4 / 2 + 0.3 + 0.2 / 2) / 4, abs=0.005)


def test_a_list_goes_by_the_agents_order_and_retired_arms_are_not_learned():
    agent = rl.Agent(rl.LinUCB(), ["zebra", "ant", "mole"], min_probability=0.3, rng=0)
    for visit in range(300):
        arm = (decision := agent.decide(context={"age": visit % 7})).arm
        agent.report(decision.id, {"zebra": 0.1, "ant": 0.5, "mole": 0.3}[arm])
    for log in (agent, agent.log()):
        assert rl.evaluate(log, [1, 0, 0]).value.snips == pytest.approx(0.1)
    agent.retire_arms(["ant"])
    agent.add_arms(["newt"])
    assert rl.evaluate(agent, [0, 1, 0]).value.snips == pytest.approx(0.3)
    assert rl.learn_policy(agent.log()).select({"age": 3}) == "mole"


def test_a_series_goes_by_its_index(tmp_path):
    frame = pd.DataFrame(
        {"arm": list("ab") * 30, "reward": np.arange(60), "probability": 0.5}, range(100, 160)
    )
    policy = pd.Series(np.where(frame.reward < 20, "a", "b"), frame.index)
    expected = rl.evaluate(frame, policy.to_numpy())
    for shuffled in (policy[::-1], pd.get_dummies(policy).astype(float)[::-1]):
        assert rl.evaluate(frame, shuffled).equals(expected)
    assert rl.evaluate(frame[:50], policy).equals(rl.evaluate(frame[:50], policy[:50]))
    assert rl.evaluate(frame, pd.Series({"b": 1, "a": 0})).equals(rl.evaluate(frame, "b"))
    frame.to_csv(path := tmp_path / "log.csv")
    with pytest.raises(rl.InputError, match=r"sort_index\(\)"):
        rl.evaluate(path, policy.reset_index(drop=True)[::-1])


def test_prices_can_be_arms(tmp_path):
    (path := tmp_path / "log.csv").write_text("arm,reward,probability\n" + "9.90,1,.5\n14.99,0,.5\n" * 20)
    for log in (rl.read_log(path), rl.read_log(pd.read_csv(path, dtype={"arm": "float32"}))):
        assert list(map(float, log.arms)) == [9.9, 14.99]
        for policy in (9.9, {9.9: 1}, np.full(40, 9.9), lambda row: 9.9):
            assert rl.evaluate(log, policy).value.ips == pytest.approx(1)
    discounts = pd.read_csv(path).replace({9.9: 0.1, 14.99: 0.2})
    with pytest.raises(rl.InputError, match="arms or probabilities"):
        rl.evaluate(discounts, np.full(40, 0.1))


def test_users_who_are_numbered_from_1_in_each_arms_file_are_asked_about():
    rng, users = np.random.default_rng(0), np.arange(1, 301).repeat(20)

    def table(rates):
        return pd.DataFrame({"User ID": users, "reward": rng.random(len(users)) < rates})

    loyal = {arm: table(rng.beta(0.3, 2, 301)[users]) for arm in "AB"}
    assert "give user='User ID'" in rl.read_log(loyal).verdict()
    assert "give user=" not in rl.read_log({arm: table(0.1) for arm in "AB"}).verdict()
