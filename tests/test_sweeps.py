"""Sweeps, in Python and in text, and the parameter study."""

from dataclasses import dataclass

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import EXAMPLES, assert_near

import regretless as rl
from regretless.cli import expressions
from regretless.cli.experiment_files import read_experiment

TESTBED = rl.GaussianBandit(arms=10)
FOUR = [rl.EpsilonGreedy(epsilon, step_size) for epsilon in (0.01, 0.1) for step_size in (None, 0.1)]


def test_a_sweep_is_every_combination():
    assert rl.sweep(rl.EpsilonGreedy, epsilon=[0.01, 0.1], step_size=[None, 0.1]) == FOUR
    assert rl.sweep(rl.UCB, c=np.arange(2), ties="first") + rl.sweep(rl.UCB) == [
        rl.UCB(0, ties="first"),
        rl.UCB(1, ties="first"),
        rl.UCB(),
    ]


def test_settings_that_are_lists_have_one_reading():
    assert [rule.initial for rule in rl.sweep(rl.EpsilonGreedy, epsilon=0, initial=[0, 5])] == [0, 5]
    assert [rule.initial for rule in rl.sweep(rl.EpsilonGreedy, epsilon=0, initial=[[0, 5]])] == [(0, 5)]
    for given in ((0, 5), [(0, 5)]):
        assert rl.sweep(rl.BetaThompson, reward_range=given) == [rl.BetaThompson(reward_range=(0, 5))]


@pytest.mark.parametrize(
    ("rule", "settings", "message"),
    [
        (rl.UCB(), {"c": [1]}, "without its brackets"),
        (rl.EpsilonGreedy, {"epsilom": [0.1]}, "did you mean 'epsilon'"),
        (rl.EpsilonGreedy, {"initial": [1]}, "missing a required argument: 'epsilon'"),
        (rl.EpsilonGreedy, {"epsilon": [0.1, 1.5]}, "epsilon must be .* got 1.5"),
        (rl.UCB, {"c": []}, "c is an empty list"),
        (rl.UCB, {"c": range(10**12)}, "over 100,000 combinations"),
    ],
)
def test_a_bad_sweep_is_refused(rule, settings, message):
    with pytest.raises(rl.InputError, match=message):
        rl.sweep(rule, **settings)


def rules_in(text, folder):
    (folder / "e.toml").write_text(f'problem = "GaussianBandit(arms=2)"\n{text}')
    return read_experiment(folder / "e.toml").rules


def test_text_says_what_python_says(tmp_path):
    assert expressions.parse("sweep(EpsilonGreedy, epsilon=[0.01, 0.1], step_size=[None, 0.1])") == FOUR
    table = '[[rules]]\ntype = "EpsilonGreedy"\n'
    swept = table + 'sweep = { epsilon = [0.01, 0.1], step_size = ["None", 0.1] }'
    assert rules_in(swept, tmp_path) == {str(rule): rule for rule in FOUR}
    schedules = 'sweep.epsilon = { type = "Decay", start = 1, sweep.rate = [0.5, 0.9] }'
    assert rules_in(f'{table}label = "mine"\ninitial = [0, 5]\n{schedules}', tmp_path) == {
        f"mine, epsilon.rate={rate}": rl.EpsilonGreedy(rl.Decay(1, rate), initial=[0, 5])
        for rate in (0.5, 0.9)
    }
    with pytest.raises(rl.InputError, match="both fixed and swept"):
        rules_in(f"{swept}\nepsilon = 0", tmp_path)
    with pytest.raises(rl.InputError, match="write a sweep like"):
        expressions.parse("sweep(UCB(), c=[1])")


def test_each_rule_of_a_sweep_runs_as_it_would_alone():
    rules = rl.sweep(
        rl.EpsilonGreedy,
        epsilon=[0, rl.Decay(1, 0.9)],
        step_size=[None, 0.1],
        initial=[1, rl.Uniform(0, 1), list(range(10))],
    )
    together = rl.simulate(TESTBED, rules, steps=30, runs=40, rng=0).summary()
    for rule in rules:
        assert (
            rl.simulate(TESTBED, rule, steps=30, runs=40, rng=0).summary().equals(together.loc[[str(rule)]])
        )


@dataclass(frozen=True)
class Shifting(rl.BanditRule):
    whole: bool

    def tables(self):
        return {"value": rl.per_arm(dtype=int if self.whole else float)}

    def choose(self, memory, turn, rng):
        return 0

    def learn(self, memory, arm, reward):
        memory.value[arm] = 1


def test_rules_whose_tables_differ_get_their_own_kernels():
    result = rl.simulate(TESTBED, rl.sweep(Shifting, whole=[True, False]), steps=1, runs=1)
    assert result.arms().query("arm == 0").estimate.tolist() == [1, 1]


def study(rules, **options):
    result = rl.simulate(TESTBED, rules, steps=20, runs=40, rng=0)
    ax = result.plot_sweep(ax=Figure().add_subplot(), **options)
    ax.figure.draw_without_rendering()
    return result, ax, {line.get_label(): list(line.get_xdata()) for line in ax.lines}


def test_the_study_puts_each_mean_at_its_setting():
    result, ax, lines = study([*rl.sweep(rl.UCB, c=[4, 1, 2]), rl.EpsilonGreedy(0.1)], measure="regret")
    assert list(lines) == ["UCB", "EpsilonGreedy(epsilon=0.1)"]
    assert (lines["UCB"], ax.get_xlabel(), ax.get_xscale()) == ([1, 2, 4], "c", "log")
    regret = result.summary().regret.tolist()
    assert list(ax.lines[0].get_ydata()) == [regret[1], regret[2], regret[0]]
    assert list(ax.lines[1].get_ydata()) == [regret[3]] * 2


def test_a_second_setting_gets_a_line_for_each_value():
    rules = rl.sweep(rl.EpsilonGreedy, epsilon=[0, 0.01, 0.1], initial=[0, 5])
    _, ax, lines = study(rules)
    assert lines == {f"EpsilonGreedy, initial={initial}": [0, 0.01, 0.1] for initial in (0, 5)}
    assert -0.01 < ax.get_xlim()[0] < 0
    assert study(rules, setting="initial")[2]["EpsilonGreedy, epsilon=0.01"] == [0, 5]
    with pytest.raises(rl.InputError, match="did you mean 'initial'"):
        study(rules, setting="inital")
    with pytest.raises(rl.InputError, match="no sweep to plot"):
        study([rl.UCB(), rl.EpsilonGreedy(0)])


def test_a_schedules_setting_can_be_the_axis():
    _, ax, lines = study(rl.sweep(rl.EpsilonGreedy, epsilon=rl.sweep(rl.Decay, start=1, rate=[0.5, 0.9])))
    assert (ax.get_xlabel(), lines) == ("Epsilon rate", {"EpsilonGreedy": [0.5, 0.9]})


def test_the_example_is_figure_2_6():
    result = read_experiment(EXAMPLES / "parameter-study.toml").run()
    peaks = {
        "ε-greedy, epsilon=0.0625": 1.325,
        "gradient, step_size=0.25": 1.419,
        "UCB, c=0.5": 1.500,
        "optimistic greedy, initial=1": 1.458,
    }
    for label, expected in peaks.items():
        assert_near(*result.summary("reward").loc[label], expected, 0.01)
    assert result.verdict().startswith("UCB, c=")
    assert [len(line.get_xdata()) for line in result.plot_sweep(ax=Figure().add_subplot()).lines] == [
        6,
        8,
        7,
        5,
    ]
