"""Tables, plots and files."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import regretless as rl
from regretless.engine.bandit_job import QUANTITIES
from regretless.results import files

LABELS = ["=1+1", "_hidden", r"$\bad{ $", "<b>ε</b>"]


@pytest.fixture(scope="module")
def result():
    bandit = rl.GaussianBandit(means=[0, 1], names=["@a", "b"])
    return rl.simulate(bandit, dict.fromkeys(LABELS, rl.EpsilonGreedy(0.1)), steps=30, runs=50, rng=0)


def test_the_tables_have_their_documented_shape(result):
    assert result.summary().index.tolist() == LABELS
    assert result.summary().columns.tolist() == [
        "reward",
        "reward_se",
        "optimal",
        "optimal_se",
        "regret",
        "regret_se",
    ]
    assert result.curves().columns[:4].tolist() == ["rule", "step", "reward", "reward_se"]
    assert result.curves().step.tolist() == list(range(1, 31)) * 4
    assert result.arms().columns.tolist() == ["rule", "arm", "name", "mean", "pulls", "estimate"]
    assert result.arms().groupby("rule").pulls.sum().tolist() == pytest.approx([30] * 4)


def test_default_labels_spell_the_rule_and_stay_distinct():
    rules = [rl.UCB(c=2), rl.EpsilonGreedy(rl.Decay(0.25, rate=0.5)), rl.UCB(c=2)]
    labels = rl.simulate(rl.GaussianBandit(arms=2), rules, steps=2).summary().index.tolist()
    assert labels == ["UCB(c=2)", "EpsilonGreedy(epsilon=Decay(start=0.25, rate=0.5))", "UCB(c=2) #2"]


@pytest.mark.parametrize(
    "measure", [*(curve.name for each in QUANTITIES for curve in each.curves), *rl.BanditResult._other_plots]
)
def test_every_plot_renders_with_all_its_labels(result, measure):
    figure = Figure()
    ax = figure.add_subplot()
    assert result.plot(measure, ax=ax) is ax
    figure.draw_without_rendering()
    assert ax.get_xlabel() != "" != ax.get_ylabel()
    assert [text.get_text().replace(r"\$", "$") for text in ax.get_legend().get_texts()][:4] == LABELS


def test_a_band_is_the_95_percent_interval(result):
    ax, curve = result.plot("regret", ax=Figure().add_subplot(), start=30), result.curves().iloc[29]
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert [heights.min(), heights.max()] == pytest.approx(
        curve.regret + np.array([-1.96, 1.96]) * curve.regret_se, rel=1e-4
    )


def test_arms_drawn_afresh_are_plotted_by_rank():
    result = rl.simulate(rl.BernoulliBandit(arms=3), rl.UCB(), steps=200, runs=2000, rng=0)
    ax = result.plot("pulls", ax=Figure().add_subplot())
    means = [float(tick.get_text().split()[1]) for tick in ax.get_xticklabels()]
    assert means == pytest.approx([0.75, 0.5, 0.25], abs=0.02)


def test_a_rule_beside_a_long_sweep_has_a_colour_and_a_legend_entry_of_its_own():
    swept = rl.sweep(rl.UCB, c=range(30))
    rules = [*swept[:13], rl.EpsilonGreedy(0.1), *swept[13:]]
    ax = rl.simulate(rl.GaussianBandit(arms=3), rules, steps=5, runs=5).plot(ax=Figure().add_subplot())
    named = {text.get_text() for text in ax.get_legend().get_texts()}
    assert {"UCB(c=0)", "UCB(c=29)", "EpsilonGreedy(epsilon=0.1)"} <= named
    colours = np.array([line.get_color() for line in ax.lines])
    assert np.linalg.norm(np.delete(colours, 13, axis=0) - colours[13], axis=1).min() > 0.3


def test_labels_stay_text(result, tmp_path):
    assert "<b>" not in result._repr_html_()
    result.to_csv(tmp_path)
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary.rule.tolist() == ["'=1+1", *LABELS[1:]]
    assert summary.reward.tolist() == pytest.approx(result.summary().reward.tolist(), rel=1e-14)
    assert pd.read_csv(tmp_path / "arms.csv").name[0] == "'@a"


def test_a_failed_save_leaves_earlier_files_whole(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ZeroDivisionError):
        files.write_all(tmp_path, {"a": lambda path: path.write_text("new"), "b": lambda path: 1 / 0})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_a_large_table_is_written_as_a_small_one_is(tmp_path, monkeypatch):
    labels = ["=1+1", 'a, "b"', "two\nlines", "ε 赤", "007"]
    frame = pd.DataFrame({"rule": labels, "step": range(5), "reward": [0.1, np.nan, -np.inf, 1e-300, 1 / 3]})
    files.write_csv(frame, tmp_path / "small.csv")
    monkeypatch.setattr(files, "CELLS_WORTH_DUCKDB", 0)
    files.write_csv(frame, tmp_path / "it's [a].csv")
    for path in tmp_path.iterdir():
        assert path.read_bytes().startswith(b"\xef\xbb\xbfrule,step,reward")
        expected = frame.assign(rule=["'=1+1", *labels[1:]])
        pd.testing.assert_frame_equal(pd.read_csv(path), expected, rtol=1e-15, atol=0)
    with pytest.raises(OSError, match="missing"):
        files.write_csv(frame, tmp_path / "missing" / "large.csv")


def test_the_lai_robbins_line_is_drawn_where_it_applies():
    def guides(problem, measure="regret"):
        result = rl.simulate(problem, rl.UCB(c=2), steps=500, runs=40, rng=0)
        ax = result.plot(measure, ax=Figure().add_subplot())
        return ax, [line.get_ydata() for line in ax.lines if "Lai" in line.get_label()]

    # For unit normals, each arm adds 2 / gap.
    _, (line,) = guides(rl.GaussianBandit(means=[0, 1]))
    np.testing.assert_allclose(line, 2 * np.log(np.arange(1, 501)))
    assert guides(rl.GaussianBandit(means=[0, 1]), "reward")[1] == guides(rl.GaussianBandit(arms=2))[1] == []
    ax, _ = guides(rl.GaussianBandit(means=[0, 0.001]))
    assert ax.get_ylim()[1] < 1
    assert "off the scale" in ax.get_legend().get_texts()[-1].get_text()
