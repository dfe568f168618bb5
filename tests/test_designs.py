"""A log's arms are compared by what it declares, and a log that contradicts that has no winner."""

import numpy as np
import pandas as pd
import pytest
from exports import ramp, returning, segments, visits

import regretless as rl

HALVES = {"A": 0.5, "B": 0.5}


def withheld(log, *arguments):
    return log.winner() is None and all(each in log.verdict() for each in ("cannot be compared", *arguments))


def lift_holds(log, truth):
    row = log.summary("A").loc["B"]
    return row.lift_low < truth < row.lift_high


@pytest.mark.parametrize(
    ("declared", "method"),
    [
        ({"probability": None, "ignore": "day"}, "plain means"),
        ({}, "inverse probabilities"),
        ({"probability": None, "time": "day"}, "like times."),
        ({"time": "day"}, "like times and by inverse probabilities"),
    ],
)
def test_no_order_of_the_rows_changes_a_number(declared, method):
    frame = ramp(rows=3000)
    log = rl.read_log(frame.sample(frac=1, random_state=0), **declared)
    assert method in log.verdict()
    for columns in ("day", "arm", "reward", ["day", "arm"], ["probability", "reward"]):
        table = rl.read_log(frame.sort_values(columns), **declared).summary("A")
        pd.testing.assert_frame_equal(table, log.summary("A"), rtol=1e-7)


@pytest.mark.parametrize("declared", [{}, {"time": "day"}, {"time": "day", "probability": None}], ids=str)
def test_a_ramp_during_a_trend_has_no_winner_when_sorted_by_arm(declared):
    logs = [rl.read_log(ramp(seed).sort_values("arm"), **declared) for seed in range(5)]
    assert all(lift_holds(log, 0) and log.verdict().startswith("Too early") for log in logs)
    np.testing.assert_allclose(logs[0].summary()["mean"], 0.115, atol=0.012)


@pytest.mark.parametrize("rows_a_time", [None, 1, 3, 20, 3000])
def test_probabilities_that_differ_by_user_are_allowed_for_whatever_the_times(rows_a_time):
    frame = segments(rows=120_000)
    if rows_a_time:
        frame["moment"] = np.arange(len(frame)) // rows_a_time
    log = rl.read_log(frame.sort_values("keen"), time="moment" if rows_a_time else None)
    assert (log.winner(), lift_holds(log, 0.03)) == ("B", True)
    np.testing.assert_allclose(log.summary()["mean"], [0.3, 0.33], atol=0.01)


def test_users_and_times_can_both_mislead_at_once():
    progress, keen = np.linspace(0, 1, 60_000), np.random.default_rng(9).random(60_000) < 0.5
    frame = visits(0.05 + 0.4 * progress + 0.5 * keen, 0.05 + 0.4 * progress + 0.3 * keen)
    assert lift_holds(rl.read_log(frame, in_order=True), 0)
    assert not lift_holds(rl.read_log(frame, in_order=True, probability=None), 0)


def test_shares_that_change_along_the_rows_are_asked_about():
    rows = ([("A", 1)] * 2 + [("A", 0)] * 7 + [("B", 1)]) * 20 + [("B", 0)] * 160
    frame = pd.DataFrame(rows, columns=["arm", "reward"])
    log = rl.read_log(frame)
    assert withheld(log, "in_order=True", "in_order=False")
    assert log.summary()["mean"].tolist() == pytest.approx([2 / 9, 1 / 9])
    for settled in (rl.read_log(frame, in_order=False), rl.read_log(frame.sort_values("arm"))):
        assert "'A' leads" in settled.verdict()


def test_shares_that_change_within_a_date_are_asked_about():
    frame = ramp().assign(day="2027-01-01")
    assert withheld(rl.read_log(frame, probability=None, time="day"), "same time", "in_order=True")
    assert lift_holds(rl.read_log(frame, probability=None, time="day", in_order=True), 0)


@pytest.mark.parametrize("declared", [{}, {"in_order": True}, {"probability": {"A": 0.7, "B": 0.3}}], ids=str)
@pytest.mark.parametrize(
    "spell",
    [lambda day: day.dt.strftime("%Y-%m-%d"), lambda day: day.dt.day, lambda day: day.dt.strftime("%Y%m%d")],
    ids=["text", "number", "digits"],
)
def test_an_unread_column_of_dates_is_asked_about(declared, spell, tmp_path):
    frame = ramp(rows=3000).drop(columns="probability").sample(frac=1, random_state=0)
    frame.assign(day=spell(frame.day)).to_csv(tmp_path / "log.csv", index=False)
    log = rl.read_log(tmp_path / "log.csv", **declared)
    assert withheld(log, "time='day'", "ignore='day'")
    assert log.summary("A")[["low", "chance_best", "lift_low"]].isna().all(axis=None)


@pytest.mark.parametrize("declared", [{}, {"in_order": True}, {"probability": HALVES}], ids=str)
def test_lost_rows_withhold_the_winner(declared):
    frame = visits(np.full(100_000, 0.5), 0.3)
    lost = (frame.arm == "B") & (frame.reward == 0) & (np.arange(len(frame)) % 20 == 0)
    assert rl.read_log(frame, **declared).verdict().startswith("Too early")
    assert withheld(rl.read_log(frame[~lost], **declared), "lost", "probability=None")


def test_a_log_of_two_arms_out_of_three_is_sound():
    frame = visits(np.full(3000, 0.5), lambda is_b: 0.2 + 0.2 * is_b).assign(probability=1 / 3)
    assert rl.read_log(frame).winner() == "B"


def test_an_arm_that_joins_late_is_compared_from_then_on():
    late = np.arange(8000) >= 4000
    frame = visits(0.5 * late, lambda is_b: np.where(late, 0.2 + 0.1 * is_b, 0.6))
    assert rl.read_log(frame, in_order=True).winner() == rl.read_log(frame).winner() == "B"


def test_an_unread_column_of_probabilities_is_asked_about():
    frame = segments().rename(columns={"probability": "propensity"})
    assert withheld(rl.read_log(frame), "probability='propensity'")


def test_a_certain_rule_needs_times():
    frame = visits(np.arange(2000) // 3 % 2 * 1.0, lambda is_b: 0.2 + 0.3 * is_b)
    assert withheld(rl.read_log(frame), "in_order=True")
    assert rl.read_log(frame, in_order=True).winner() == "B"


@pytest.mark.parametrize("declared", [{"probability": None, "in_order": False}, {}, {"time": "day"}], ids=str)
def test_counts_give_the_numbers_of_the_rows_that_they_count(declared):
    frame = ramp()
    counts = (
        frame.groupby(["day", "arm", "probability"]).reward.agg(reward="sum", visitors="size").reset_index()
    )
    declared = declared if "time" in declared else declared | {"ignore": "day"}
    table = rl.read_log(counts, trials="visitors", **declared).summary("A")
    pd.testing.assert_frame_equal(table, rl.read_log(frame, **declared).summary("A"), rtol=1e-6)


def test_an_unread_column_of_trials_is_asked_about():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"arm": ["A", "B"] * 30, "visitors": [9000, 1000] * 30})
    frame["reward"] = rng.binomial(frame.visitors, [0.03, 0.06] * 30)
    assert withheld(rl.read_log(frame), "trials='visitors'")
    assert withheld(rl.read_log(frame[:2]), "trials='visitors'")
    assert rl.read_log(frame, ignore="visitors").winner() == "A"
    for declared in ({}, {"in_order": True}):
        assert rl.read_log(frame, trials="visitors", **declared).winner() == "B"
    assert (
        "'B' is best, with 95% confidence, after 10,000"
        in rl.read_log(frame[:2], trials="visitors").verdict()
    )


def test_totals_of_revenue_are_not_taken_for_counts():
    two = pd.DataFrame({"arm": ["A", "B"], "visitors": 50_000, "reward": [30_500.25, 33_000.5]})
    log = rl.read_log(two, trials="visitors")
    assert (log.winner(), "reward_range" in log.verdict()) == (None, True)
    assert (log.winner(reward_range=(0, 500)), log.winner(reward_range=(0, 5))) == (None, "B")


def test_a_user_counts_once():
    frame = returning(0, lift=0.15)
    assert withheld(rl.read_log(frame), "user='uid'")
    table = rl.read_log(frame, user="uid", probability=HALVES).summary("A")
    means = rl.read_log(frame.groupby(["uid", "arm"]).reward.mean().reset_index(), in_order=False)
    columns = ["mean", "low", "high", "lift_low", "lift_high"]
    pd.testing.assert_frame_equal(table[columns], means.summary("A", reward_range=(0, 1))[columns])
    assert rl.read_log(frame.sort_values("uid"), user="uid").winner() == "B"


@pytest.mark.parametrize("declared", [{}, {"in_order": True}], ids=str)
def test_equal_arms_seldom_have_a_winner_among_returning_users(declared):
    verdicts = [rl.read_log(returning(seed), user="uid", **declared).verdict() for seed in range(20)]
    assert sum(each.startswith("Too early") for each in verdicts) >= 19


def test_harmless_columns_are_not_asked_about():
    rng, rows = np.random.default_rng(0), 6000
    frame = visits(np.full(rows, 0.9), lambda is_b: 0.1 + 0.1 * is_b).drop(columns="probability")
    frame = frame.sort_values("arm").assign(
        serial=np.arange(rows),
        visitor=rng.integers(500, size=rows),
        country=rng.integers(40, size=rows).astype(str),
        page=lambda each: each.arm + "-page",
        ads=lambda each: 1 + rng.poisson(np.where(each.arm == "A", 3, 9)),
        when=pd.Timestamp("2027-01-01") + pd.to_timedelta(rng.integers(30, size=rows), "D"),
    )
    frame["ordered"] = frame.when.where(frame.reward > 0)
    assert rl.read_log(frame).winner() == "B"
    assert rl.read_log(frame.drop(columns="ads").assign(reward=frame.reward * 4)).winner() == "B"


def test_lower_can_be_better():
    rng = np.random.default_rng(0)
    arm = rng.integers(3, size=3000)
    log = rl.Log(tuple("abc"), arm, rng.gamma(9, np.array([10, 8, 12])[arm]))
    table, negated = log.summary("a", better="lower"), rl.Log(log.arms, arm, -log.reward).summary("a")
    assert (log.winner(), log.winner(better="lower")) == ("c", "b")
    np.testing.assert_allclose(table.chance_best, negated.chance_best)
    np.testing.assert_allclose(table.lift_high, -negated.lift_low)
    assert f"a lead of {-table.lift_high.b:.1f} to {-table.lift_low.b:.1f}." in log.verdict(better="lower")


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_margin_ends_an_experiment_once_the_leader_cannot_lose_more(better):
    log = rl.read_log(visits(np.full(20_000, 0.5), 0.1))
    table = log.summary()
    leader, rival = table["mean"].sort_values(ascending=better == "lower").index
    row = log.summary(leader).loc[rival]
    loss = row.lift_high if better == "higher" else -row.lift_low
    assert [log.winner(better=better, margin=loss * each) for each in (0.99, 1.01)] == [None, leader]
    assert "best or within 0.05 of the best" in log.verdict(better=better, margin=0.05)


def test_a_margin_needs_more_than_a_few_rewards():
    assert rl.Log(("a", "b"), [0, 1] * 4, [5.0, 5.1] * 4).winner(margin=1) is None


def test_daily_revenue_is_not_mistaken_for_visits_or_for_counts():
    rng = np.random.default_rng(0)
    visitors = rng.poisson([9000, 1000] * 30)
    frame = pd.DataFrame(
        {"arm": ["A", "B"] * 30, "visitors": visitors, "reward": rng.binomial(visitors, 0.02)}
    )
    assert withheld(rl.read_log(frame.assign(reward=frame.reward * 99.9)), "trials='visitors'")
    assert withheld(rl.read_log(frame.assign(reward=frame.reward * 25), trials="visitors"), "reward_range")
    seasonal = frame.assign(reward=rng.binomial(visitors, np.repeat(rng.uniform(0.02, 0.2, 30), 2)))
    for rows in (seasonal, seasonal.sort_values("arm", kind="stable")):
        assert rl.read_log(rows, trials="visitors").verdict().startswith("Too early")


def test_a_price_is_not_taken_for_trials():
    frame = visits(np.full(4000, 0.5), 0.3)
    price = np.where(frame.arm == "A", 20, 30)
    assert rl.read_log(frame.assign(price=price, reward=frame.reward * price)).winner() == "B"


def even_split(rates, rows=6000):
    rng = np.random.default_rng(0)
    arm = rng.integers(2, size=rows)
    return pd.DataFrame({"arm": np.take(["A", "B"], arm), "reward": rng.random(rows) < np.take(rates, arm)})


def test_one_busy_user_does_not_make_a_winner():
    robot = pd.DataFrame({"arm": "B", "reward": [True] * 200, "visitor": 0})
    frame = pd.concat([even_split([0.1, 0.1]).assign(visitor=np.arange(1, 6001)), robot])
    frame = frame.sample(frac=1, random_state=0)
    assert withheld(rl.read_log(frame), "user='visitor'")
    assert rl.read_log(frame, user="visitor").winner() is None


@pytest.mark.parametrize("groups", [pd.date_range("2027-01-01", periods=6), list("uvwxyz")])
def test_rows_sorted_by_a_column_and_then_by_arm_are_a_fixed_split(groups):
    frame = even_split([0.1, 0.2]).assign(group=np.repeat(groups, 1000)).sort_values(["group", "arm"])
    assert rl.read_log(frame).winner() == "B"
    ramped = frame[(frame.arm == "A") | (frame.index >= 3000) | (frame.index % 4 == 0)]
    assert withheld(rl.read_log(ramped), "shares change")


def test_a_stray_row_does_not_lead():
    frame = even_split([0.1, 0.2])
    frame.loc[5] = ["(not set)", True]
    verdict = rl.read_log(frame).verdict()
    assert "'B' leads" in verdict
    assert "among=" in verdict
    assert rl.read_log(frame).winner(among=["A", "B"]) == "B"
