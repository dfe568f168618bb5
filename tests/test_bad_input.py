"""Bad input is refused with the field, the value and the remedy."""

import numpy as np
import pytest

import regretless as rl

TESTBED, RULE = rl.GaussianBandit(arms=10), rl.EpsilonGreedy(0.1)


def simulate(problem=TESTBED, rules=RULE, **options):
    return rl.simulate(problem, rules, **{"steps": 10} | options)


CASES = [
    (lambda: rl.EpsilonGreedy(1.5), "epsilon must be a number from 0 to 1, got 1.5"),
    (lambda: rl.EpsilonGreedy(True), "epsilon .* got True"),
    (lambda: rl.EpsilonGreedy(rl.Decay(2, 0.5)), "start of epsilon .* got 2"),
    (lambda: rl.EpsilonGreedy(rl.Decay(0.1, 0.5, end=0.2)), "end must not exceed its start"),
    (lambda: rl.EpsilonGreedy(0.1, step_size=0), "step_size must be a number above 0"),
    (lambda: rl.EpsilonGreedy(0.1, ties="frist"), "did you mean 'first'"),
    (lambda: simulate(device="gpu"), "The choices are cpu and cuda"),
    (lambda: rl.Uniform(1, 0), "swap them"),
    (lambda: rl.UCB(c=-1), "c must be a number, 0 or more, got -1"),
    (lambda: rl.GaussianBandit(), "no arms; give"),
    (lambda: rl.GaussianBandit(arms=0), "arms must be a whole number, 1 or more, got 0"),
    (lambda: rl.GaussianBandit(arms=2.5), "arms .* got 2.5"),
    (lambda: rl.GaussianBandit(arms=10**12), "arms must be a whole number from 1 to 10,000,000"),
    (lambda: rl.GaussianBandit([1, 2]), "pass a list as means="),
    (lambda: rl.GaussianBandit(means=[]), "means must be a list of at least one number"),
    (lambda: rl.GaussianBandit(means=[0, np.nan]), r"means\[1\] must be a finite number, got nan"),
    (lambda: rl.GaussianBandit(means=[0, "1"]), r"means\[1\] .* got '1'"),
    (lambda: rl.GaussianBandit(means=[1e200]), "keep it within"),
    (lambda: rl.GaussianBandit(means=[0, 1], sd=[1]), "means says 2, sd says 1"),
    (lambda: rl.GaussianBandit(arms=3, means=[0, 1]), "arms says 3, means says 2"),
    (lambda: rl.GaussianBandit(arms=2, sd=-1), "sd .* got -1"),
    (lambda: rl.GaussianBandit(names=["a", "a"]), "'a' 2 times"),
    (lambda: rl.BernoulliBandit(means=[0.1, 90]), r"means\[1\] .* got 90.0; for 90%, write 0.9"),
    (lambda: TESTBED.draw().pull(-1), "arm must be a whole number from 0 to 9, got -1"),
    (lambda: rl.GaussianBandit(names=["red", "blue"]).draw().pull("bleu"), "did you mean 'blue'"),
    (
        lambda: simulate(rules=rl.BetaThompson()),
        "needs rewards from 0 to 1, but GaussianBandit .* such as UCB",
    ),
    (lambda: rl.trace(TESTBED, rl.BetaThompson(), steps=5), "needs rewards from 0 to 1"),
    (lambda: simulate(rules=rl.UCB), r"call it with its settings: UCB\("),
    (lambda: simulate(rules=[]), "rules is empty"),
    (lambda: simulate(rules="UCB"), "a rule must be like"),
    (lambda: simulate(RULE, TESTBED), "problem must be like"),
    (lambda: simulate(rules=rl.EpsilonGreedy(0, initial=[1, 2])), r"initial has shape \(2,\).* \(10,\)"),
    (lambda: simulate(steps=None), "give steps="),
    (lambda: simulate(steps=0), "steps .* got 0"),
    (lambda: simulate(runs=-1), "runs .* got -1"),
    (lambda: simulate(workers=0), "workers .* got 0"),
    (lambda: simulate(rng=-1), "rng .* got -1"),
    (lambda: simulate(target="gpu"), "target cannot be 'gpu'"),
    (lambda: simulate(steps=10**12, runs=10**12), "would take weeks"),
    (lambda: simulate(rl.GaussianBandit(arms=10**7), [RULE] * 10_000), "GB of memory is free"),
    (lambda: simulate(rl.GaussianBandit(arms=2, delay=10**12), steps=10**12, runs=1), "GB of memory is free"),
    (lambda: rl.trace(TESTBED, RULE, steps=10**10), "too large to hold"),
    (lambda: simulate().plot("regert"), "did you mean 'regret'"),
]


@pytest.mark.parametrize(("attempt", "message"), CASES, ids=[message for _, message in CASES])
def test_it_is_refused(attempt, message):
    with pytest.raises(rl.InputError, match=message):
        attempt()


def test_numbers_may_come_from_numpy_or_be_written_as_floats():
    result = rl.simulate(
        rl.GaussianBandit(arms=np.int32(3)), rl.EpsilonGreedy(np.float32(0.5)), steps=1e2, runs=np.int8(5)
    )
    assert (result.runs, len(result.curves()), len(result.arms())) == (5, 100, 3)


@pytest.mark.parametrize(
    ("maker", "keyword", "meant"),
    [
        (rl.QLearning, "alpha", "step_size"),
        (rl.QLearning, "gamma", "discount"),
        (rl.SarsaLambda, "lam", "trace_decay"),
        (rl.EpsilonGreedy, "epsilom", "epsilon"),
        (rl.GaussianBandit, "k", "arms"),
    ],
)
def test_a_misspelled_setting_suggests_the_right_one(maker, keyword, meant):
    with pytest.raises(rl.InputError, match=f"{maker.__name__} has no setting '{keyword}'.* mean '{meant}'"):
        maker(**{keyword: 0.5})
