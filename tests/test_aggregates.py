"""Rows of many trials give the same verdict as sums, as means and as running totals."""

import numpy as np
import pandas as pd
import pytest

import regretless as rl


def daily(visitors=(9000, 1000), rates=(0.06, 0.03), days=14):
    rng = np.random.default_rng(0)
    trials = rng.poisson(np.tile(visitors, days))
    return pd.DataFrame(
        {
            "day": pd.date_range("2027-01-01", periods=days).repeat(2),
            "arm": ["A", "B"] * days,
            "visitors": trials,
            "reward": rng.binomial(trials, np.tile(rates, days)),
        }
    )


def running(days):
    return days.assign(**days.groupby("arm")[["visitors", "reward"]].cumsum())


@pytest.mark.parametrize("declared", [{}, {"time": "day"}])
def test_running_totals_are_not_counted_again_each_day(declared):
    days = daily()
    shuffled = running(days).sample(frac=1, random_state=0)
    with pytest.raises(rl.InputError, match="aggregate='cumulative'"):
        rl.read_log(shuffled, trials="visitors", **declared)
    log = rl.read_log(shuffled, trials="visitors", aggregate="cumulative", **declared)
    assert log.trials.tolist() == days.visitors[shuffled.index].tolist()
    assert log.reward.tolist() == days.reward[shuffled.index].tolist()
    as_given = rl.read_log(shuffled, trials="visitors", aggregate="sum", **declared)
    assert as_given.trials.tolist() == shuffled.visitors.tolist()


def test_running_totals_need_no_dates_but_must_not_fall():
    days = daily()
    log = rl.read_log(running(days).drop(columns="day")[::-1], trials="visitors", aggregate="cumulative")
    assert log.reward.tolist() == days.reward[::-1].tolist()
    with pytest.raises(rl.InputError, match="'A' are no running total"):
        rl.read_log(days, trials="visitors", aggregate="cumulative")


@pytest.mark.parametrize("unit", [1, 100, 10_000])
def test_the_unit_of_a_rate_does_not_make_it_a_total(unit):
    days = daily()
    rates = days.assign(reward=unit * days.reward / days.visitors)
    with pytest.raises(rl.InputError, match="aggregate='mean'"):
        rl.read_log(rates, trials="visitors")
    log = rl.read_log(rates, trials="visitors", aggregate="mean")
    assert log.reward.tolist() == (unit * days.reward).tolist()
    assert log.winner() == "A"


@pytest.mark.parametrize("visitors", [(9000, 1000), (5000, 5000), (40, 40)])
def test_totals_of_revenue_are_not_asked_about(visitors):
    days = daily(visitors, rates=(0.1, 0.12))
    revenue = days.assign(reward=19.99 * days.reward)
    assert rl.read_log(revenue, trials="visitors").reward.tolist() == revenue.reward.tolist()


def test_aggregate_is_checked():
    with pytest.raises(rl.InputError, match="trials="):
        rl.read_log(daily(), aggregate="mean")
    with pytest.raises(rl.InputError, match="cumulative"):
        rl.read_log(daily(), trials="visitors", aggregate="running")


@pytest.mark.parametrize(
    "frame",
    [
        pd.concat([running(daily((size, size))).assign(device=size) for size in (300, 700)]),
        running(daily()).assign(reward=lambda rows: rows.reward.mask(rows.index == 26, rows.reward[24] - 1)),
        running(daily()).drop(columns="day"),
        running(daily()).drop(columns="day")[::-1],
    ],
    ids=["by device", "with a refund", "with no dates", "newest first"],
)
def test_untidy_running_totals_are_asked_about(frame):
    with pytest.raises(rl.InputError, match="running totals"):
        rl.read_log(frame, trials="visitors")


def test_a_subtotal_for_each_arm_is_not_counted_twice():
    days = daily().astype({"day": str})
    subtotals = days.groupby("arm", as_index=False)[["visitors", "reward"]].sum().assign(day="Total")
    with pytest.raises(rl.InputError, match="the sum of its others"):
        rl.read_log(pd.concat([days, subtotals]), trials="visitors")


def test_a_table_of_frequencies_is_not_taken_for_totals():
    table = pd.DataFrame({"arm": list("AABB"), "reward": [0, 1, 0, 1], "count": [9600, 400, 9200, 800]})
    with pytest.raises(rl.InputError, match="aggregate='mean'"):
        rl.read_log(table, trials="count")
    assert rl.read_log(table, trials="count", aggregate="mean").winner() == "B"
