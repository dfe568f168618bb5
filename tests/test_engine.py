"""Results do not depend on how the work is divided, and their statistics are right."""

import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same_bits, python

import regretless as rl
from regretless.compiler import cpu

TESTBED, RULE = rl.GaussianBandit(arms=10), rl.EpsilonGreedy(0.1)


def simulate(rules=RULE, **options):
    return rl.simulate(TESTBED, rules, **{"steps": 700, "runs": 2001, "rng": 7} | options)


@pytest.mark.parametrize("runs", [1, 17, 2001])
def test_the_bits_do_not_depend_on_threads_width_or_other_rules(runs, monkeypatch):
    expected = simulate(runs=runs, workers=1, target="lanes")
    assert_same_bits(expected, simulate(runs=runs, workers=5))
    assert_same_bits(expected, simulate(runs=runs, target="scalar"))
    among_others = simulate([rl.UCB(c=2), RULE], runs=runs).curves().iloc[700:].reset_index(drop=True)
    assert among_others.equals(expected.curves())
    for width in (8, 16, 32):
        monkeypatch.setattr("regretless.engine.running.width_for", lambda *_, width=width: width)
        assert_same_bits(expected, simulate(runs=runs, target="lanes"))


def test_a_few_long_runs_on_narrow_lanes_have_the_same_bits():
    assert_same_bits(simulate(steps=100_000, runs=7), simulate(steps=100_000, runs=7, target="scalar"))
    narrow, scalar = (
        rl.simulate(rl.cliff(), rl.Sarsa(), episodes=2000, runs=7, rng=0, target=target)
        for target in (None, "scalar")
    )
    assert_same_bits(narrow, scalar)


def test_a_run_does_not_depend_on_how_many_there_are():
    assert simulate(runs=40).totals().equals(simulate(runs=5000).totals().head(40))


@pytest.mark.skipif("+avx2" not in cpu.processor()[1], reason="needs an x86 processor with AVX2")
def test_the_bits_do_not_depend_on_the_processor():
    code = """
        import regretless as rl
        result = rl.simulate(rl.GaussianBandit(arms=10), rl.EpsilonGreedy(0.1), steps=700, runs=2001, rng=7)
        print(result.summary().to_numpy().tolist())
    """
    assert python(code, REGRETLESS_CPU="haswell") == str(simulate().summary().to_numpy().tolist())


def test_rules_meet_the_same_problems():
    means = simulate([RULE, rl.UCB(c=2)]).arms(run=3)["mean"].tolist()
    assert means[:10] == means[10:]
    assert TESTBED.draw(rng=7).means.tolist() == simulate().arms(run=0)["mean"].tolist()


@pytest.mark.parametrize("rng", [None, np.random.default_rng(1), np.random.RandomState(1), 2**100])
def test_the_seed_repeats_a_result(rng):
    result = simulate(rng=rng)
    assert_same_bits(result, simulate(rng=result.seed))
    assert not result.summary().equals(simulate(rng=result.seed + 1).summary())


def test_the_summary_is_the_mean_and_standard_error_of_the_runs():
    result = simulate(runs=5000)
    summary, totals, last = result.summary().iloc[0], result.totals(), result.curves().iloc[-1]
    for measure in ("reward", "optimal", "regret"):
        assert summary[measure] == pytest.approx(totals[measure].mean(), rel=1e-12)
        assert summary[f"{measure}_se"] == pytest.approx(totals[measure].sem(), rel=1e-12)
    assert (last.average_reward, last.regret_se) == pytest.approx((summary.reward, summary.regret_se))
    assert last.average_mean == pytest.approx(totals["mean"].mean())


def test_standard_errors_survive_huge_rewards():
    bandit = rl.GaussianBandit(means=[1e9, -1e9], sd=1)
    curve = rl.simulate(bandit, rl.UCB(c=2, ties="first"), steps=5, runs=10_000, rng=0).curves()
    np.testing.assert_allclose(curve.reward_se, 0.01, rtol=0.03)


def test_long_curves_are_binned_and_still_add_up():
    result = simulate(steps=25_001, runs=1)
    steps, curve = rl.trace(TESTBED, RULE, steps=25_001, rng=7), result.curves()
    assert curve.step.tolist() == [*range(3, 25_001, 3), 25_001]
    np.testing.assert_allclose(curve.reward, steps.reward.groupby(steps.index // 3).mean(), atol=1e-12)
    np.testing.assert_allclose(curve.regret, steps.regret[curve.step - 1])
    assert result.summary().reward.iloc[0] == pytest.approx(steps.reward.mean(), rel=1e-12)
    assert len(simulate(steps=10_000, runs=1).curves()) == 10_000


def test_an_average_still_moves_after_2_to_the_24_pulls():
    result = rl.simulate(rl.GaussianBandit(means=[1000]), RULE, steps=40_000_000, runs=1, rng=0)
    assert result.arms().estimate[0] == pytest.approx(result.summary().reward.iloc[0], abs=1e-7)


def test_only_the_first_runs_are_kept_but_all_are_counted(monkeypatch):
    whole = simulate()
    monkeypatch.setattr("regretless.engine.planning.KEPT_VALUES", 7 * 1500)
    capped = simulate()
    assert capped.summary().equals(whole.summary())
    assert capped.totals().equals(whole.totals().head(1500))
    with pytest.raises(rl.InputError, match="first 350 runs"):
        capped.arms(run=350)


def test_two_threads_can_simulate_at_once():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: simulate(rl.UCB(c=1)), range(2))
    assert_same_bits(first, second)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_simulate_and_send_its_result_back():
    expected = simulate()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_bits(expected, pool.apply_async(simulate).get(timeout=120))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("shape", ["steps=10**13, runs=32", "steps=10, runs=10**12"])
def test_ctrl_c_stops_work_that_would_take_days(shape):
    code = f"""
        import signal, threading, regretless as rl
        problem, rule = rl.GaussianBandit(arms=10), rl.EpsilonGreedy(0.1)
        rl.simulate(problem, rule, steps=1)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            rl.simulate(problem, rule, {shape})
        except KeyboardInterrupt:
            print(threading.active_count())
    """
    assert python(code) == "1"


def test_the_progress_bar_goes_to_stderr_and_only_when_wanted(capsys):
    simulate()
    assert capsys.readouterr() == ("", "")
    simulate(progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "steps/s" in printed.err) == ("", True)
