"""What one part of the product hands to another, after it was sorted, cut or written by other tools."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import regretless as rl
from regretless.cli.agent_status import Status


def clicks(size=4000):
    rng = np.random.default_rng(0)
    arm, x = rng.choice(["a", "b"], size), rng.random(size)
    reward = 1 * (rng.random(size) < np.where(arm == "a", 0.1 + 0.3 * x, 0.15))
    return pd.DataFrame({"time": pd.date_range("2027", periods=size, freq="min"), "arm": arm, "x": x}).assign(
        reward=reward
    )


def warmed(rule, frame, **options):
    agent = rl.Agent(rule, ["a", "b"])
    agent.warm_start(rl.read_log(frame, **options))
    return agent


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("times", ["exact", "dates", "none"])
def test_a_warm_start_is_not_misled_by_rows_sorted_by_reward(times, ascending):
    frame = clicks().sort_values(["arm", "reward"], ascending=ascending)
    frame["time"] = {"exact": frame.time, "dates": frame.time.dt.floor("D"), "none": None}[times]
    agent = warmed(rl.LogisticUCB(), frame, context=["x"])
    assert agent.predict({"x": 0.5}).tolist() == pytest.approx([0.25, 0.15], abs=0.03)


def test_a_warm_start_goes_by_times_or_by_a_declared_order():
    frame, forgetful = clicks(200).assign(reward=[0] * 100 + [1] * 100), rl.EpsilonGreedy(0.1, step_size=0.5)
    assert warmed(forgetful, frame[::-1]).estimates().estimate.tolist() == pytest.approx([1, 1])
    declared = warmed(forgetful, frame[::-1], in_order=True, ignore="time")
    assert declared.estimates().estimate.tolist() == pytest.approx([0, 0])


class OwnRule(rl.EpsilonGreedy):
    pass


@pytest.mark.parametrize(
    "rule",
    [
        *(rl.EpsilonGreedy(0.1, step_size=0.5), rl.DiscountedUCB(), rl.SlidingWindowThompson()),
        *(rl.CusumUCB(), rl.TsallisINF(), rl.LinUCB(discount=0.9), OwnRule(0.1)),
    ],
    ids=str,
)
def test_a_rule_that_follows_change_asks_whether_rising_rewards_were_sorted(rule):
    agent, frame = rl.Agent(rule, ["a", "b"]), clicks(200).drop(columns="time").sort_values("reward")
    with pytest.raises(rl.InputError, match=r"in_order=False .* in_order=True"):
        agent.warm_start(rl.read_log(frame, context=["x"]))
    assert not agent.estimates().pulls.any()


@pytest.mark.parametrize(("in_order", "expected"), [(True, 1), (False, 0.5)])
def test_the_user_says_whether_rising_rewards_were_sorted(in_order, expected):
    frame = pd.DataFrame({"arm": ["a", "b"] * 4000, "reward": [0] * 4000 + [1] * 4000})
    agent = warmed(rl.EpsilonGreedy(0.1, step_size=0.004), frame, in_order=in_order)
    assert agent.estimates().estimate.tolist() == pytest.approx([expected] * 2, abs=0.07)


@pytest.mark.parametrize("in_order", [None, True])
def test_a_warm_start_mixes_the_successes_and_failures_of_counts(in_order):
    counts = pd.DataFrame({"arm": ["a", "b"], "visitors": [5000, 3001], "reward": [1500, 300]})
    agent = warmed(rl.EpsilonGreedy(0.1, step_size=0.002), counts, trials="visitors", in_order=in_order)
    assert agent.estimates().estimate.tolist() == pytest.approx([0.3, 0.1], abs=0.04)
    rows = rl.read_log(counts, trials="visitors").by_decision()
    assert np.bincount(rows.arm, rows.reward).tolist() == [1500, 300]


@pytest.mark.parametrize("failures", ["expire", "report"])
@pytest.mark.parametrize("path", [None, "agent.db"])
def test_the_first_clicks_wait_for_their_failures(tmp_path, path, failures):
    rule, rng = rl.LogisticUCB(), np.random.default_rng(0)
    agent = rl.DurableAgent(tmp_path / path, rule, 1) if path else rl.Agent(rule, 1)
    made, clicked = agent.decide_many(rng.random((3000, 1))), rng.random(3000) < 0.3
    for id in made.id[clicked][:40]:
        agent.report(id, 1)
    agent.report_many(made.id[clicked], np.ones(clicked.sum()))
    with pytest.raises(rl.InputError, match="only successes"):
        agent.predict([0.5])
    if failures == "expire":
        agent.expire(0)
    else:
        agent.report_many(made.id[~clicked], np.zeros((~clicked).sum()))
    assert agent.predict([0.5])[0] == pytest.approx(0.3, abs=0.03)


def test_one_failure_ends_the_wait_however_many_clicks_are_before_it():
    agent = rl.Agent(rl.EpsilonGreedy(0.1), 1)
    made = agent.decide_many(6000)
    agent.report_many(made.id[1::2], np.ones(3000))
    agent.report(agent.decide().id, 0)
    assert agent.estimates().pending[0] == 3000


def test_late_rewards_withhold_the_winner_of_an_agents_log_and_export(tmp_path):
    agent = rl.Agent(rl.UniformRandom(), ["A", "B"], rng=0, expire_after=3600, default_reward=0)
    made, luck = agent.decide_many(4000), np.random.default_rng(0).random(4000)
    prompt, slow = luck < np.where(made.arm == "A", 0.15, 0.05), (made.arm == "B") & (luck > 0.7)
    agent.report_many(made.id[prompt], np.ones(prompt.sum()))
    agent.expire()
    agent.report_many(made.id[slow], np.ones(slow.sum()))
    agent.decisions()[::-1].to_csv(tmp_path / "export.csv")
    for log in (agent.log(), rl.read_log(tmp_path / "export.csv")):
        assert log.winner() is None
        assert f"{slow.sum()} rewards came late" in log.verdict()
    assert rl.read_log(tmp_path / "export.csv", ignore="late").winner() == "A"


@pytest.fixture(scope="module")
def repriced():
    """Decisions among items that pay 10 less their price, which keeps changing."""
    rng, items = np.random.default_rng(0), {f"item {n}": {"price": float(n)} for n in range(8)}
    agent = rl.Agent(rl.UniformRandom(), items, rng=0)
    for _ in range(20):
        made = agent.decide_many(50)
        agent.report_many(made.id, [10 - items[arm]["price"] + rng.normal(0, 0.1) for arm in made.arm])
        name = f"item {rng.integers(8)}"
        items[name] = {"price": float(rng.integers(9))}
        agent.add_arms({name: items[name]})
    return agent.decisions()


@pytest.mark.parametrize("change", ["reversed", "shuffled", "cut", "parquet"])
def test_a_catalogues_log_keeps_its_features(repriced, change, tmp_path):
    source = {"reversed": repriced[::-1], "cut": repriced[500:]}.get(change, repriced.sample(frac=1))
    if change == "parquet":
        repriced.to_json(tmp_path / "log.jsonl", orient="records", lines=True, date_format="iso")
        source = tmp_path / "log.parquet"
        pl.read_ndjson(tmp_path / "log.jsonl", infer_schema_length=None).write_parquet(source)
    log, new = rl.read_log(source), {"cheap": {"price": 1}, "dear": {"price": 7}}
    assert rl.learn_policy(log).predict(arms=new).tolist() == pytest.approx([9, 3], abs=0.1)
    assert log.arm_features == {arm: row for cell in repriced.arm_features for arm, row in cell.items()}


def test_a_number_matches_the_category_that_pandas_wrote_for_it(tmp_path):
    frame = clicks().assign(shop=lambda rows: np.where(rows.x < 0.5, 7.0, 8.0), probability=0.5)
    frame["reward"], frame.loc[3, "shop"] = (frame.arm == "a") == (frame.shop == 7), np.nan
    frame.to_csv(tmp_path / "log.csv")
    logs = [rl.read_log(each, context="shop", categories="shop") for each in (tmp_path / "log.csv", frame)]
    for learned, judged in (logs, logs[::-1]):
        policy = rl.learn_policy(learned)
        assert [policy.select({"shop": shop}) for shop in (7, "7", 8.0, "8.0")] == ["a", "a", "b", "b"]
        assert rl.evaluate(judged, policy).value["dr"] == pytest.approx(1, abs=0.01)


def test_polars_tables_go_by_their_columns_names():
    table = pl.DataFrame({"arm": ["a", "b"] * 50, "reward": [1, 0] * 50, "x": np.linspace(0, 1, 100)})
    log = rl.read_log(table, probability={"a": 0.5, "b": 0.5}, context="x")
    always_a = pl.DataFrame({"b": [0.0] * 100, "a": [1.0] * 100})
    assert rl.evaluate(log, always_a, predictions=always_a).value.tolist() == pytest.approx([1, 1, 1])
    assert set(rl.learn_policy(log).select(table)) == {"a"}
    agent = rl.Agent(rl.LinUCB(), ["a", "b"])
    agent.update_many(table["arm"], table["reward"], table.select("x"))
    assert set(agent.decide_many(table.select("x")).arm) == {"a"}


def test_a_batch_is_not_paired_against_its_index():
    agent = rl.Agent(rl.UniformRandom(), 2, rng=0)
    made = agent.decide_many(100)
    with pytest.raises(rl.InputError, match=r"rewards\.loc\[ids\.index\]"):
        agent.report_many(made.id, made.arm[::-1])
    with pytest.raises(rl.InputError, match=r"rewards\.loc\[arms\.index\]"):
        agent.update_many(made.arm, made.arm[::-1])
    agent.report_many(made.id[::-1], made.arm[::-1])
    assert agent.estimates().estimate.tolist() == [0, 1]


def test_a_policy_with_repeated_labels_in_another_order_is_refused():
    frame = pd.concat([clicks(100), clicks(100)]).assign(probability=0.5)
    with pytest.raises(rl.InputError, match="repeated labels"):
        rl.evaluate(rl.read_log(frame), frame.arm.sort_index())


def test_an_index_of_times_counts_as_a_column():
    rng, is_late = np.random.default_rng(0), np.arange(30_000) > 15_000
    arm = np.where(rng.random(30_000) < np.where(is_late, 0.8, 0.1), "B", "A")
    reward = rng.random(30_000) < np.where(is_late, 0.2, 0.05) + 0.03 * (arm == "A")
    times = pd.date_range("2027", periods=30_000, freq="min")
    frame = pd.DataFrame({"arm": arm, "reward": reward}, times).sample(frac=1, random_state=0)
    assert rl.read_log(frame.rename_axis("time")).winner() == "A"
    assert "give time='date'" in rl.read_log(frame).verdict()
    assert rl.read_log(frame, time="date").winner() == "A"


def test_running_totals_are_noticed_when_the_traffic_falls_off():
    visitors = np.repeat(np.cumsum([6000, 3000, 1500] + [400] * 11), 2)
    totals = pd.DataFrame({"arm": ["A", "B"] * 14, "visitors": visitors, "reward": visitors // 20})
    with pytest.raises(rl.InputError, match="aggregate='cumulative'"):
        rl.read_log(totals, trials="visitors")


class Mean:
    def fit(self, X, y):
        self.mean = y.mean()

    def predict(self, X):
        return np.full(len(X), self.mean)


@pytest.mark.parametrize("model", [None, Mean()], ids=["linear", "own"])
def test_an_arm_gets_no_credit_for_joining_in_a_good_season(model):
    rng, seasons = np.random.default_rng(0), []
    for rate, arms in ((0.1, ["A", "B"]), (0.3, ["A", "B", "C"])):
        arm = rng.choice(arms, 4000)
        reward = rate - 0.05 * (arm == "C") + rng.normal(0, 0.1, 4000)
        columns = {"probability": 1 / len(arms), "offered": "|".join(arms), "x": rng.random(4000)}
        seasons.append(pd.DataFrame({"arm": arm, "reward": reward, **columns}))
    policy = rl.learn_policy(rl.read_log(pd.concat(seasons), context="x"), model=model)
    for predicted in (policy.predict({"x": 0.5}), policy.predict(np.array([[0.5]])).iloc[0]):
        assert predicted["C"] - predicted["A"] == pytest.approx(-0.05, abs=0.012)


def test_the_status_of_a_catalogue_has_estimates(tmp_path):
    with rl.DurableAgent(tmp_path / "agent.db", rl.LinUCB(), {"only": {"price": 1}}) as agent:
        agent.report(agent.decide(context={"age": 30}).id, 4)
    assert json.loads(Status.of(str(tmp_path / "agent.db"), None).as_json())["arms"][0]["estimate"] == 4
