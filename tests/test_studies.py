"""Saving, loading and combining results, and several problems or horizons in one call."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import assert_same_bits, coins

import regretless as rl
from regretless.results import report

FORMAT_1 = Path(__file__).parent / "data" / "results-format-1"
GREEDY = rl.sweep(rl.EpsilonGreedy, epsilon=[0, 0.1, rl.Decay(0.5, rate=0.9)])


@dataclass(frozen=True)
class Mine(rl.EpsilonGreedy):
    pass


@dataclass(frozen=True)
class MyCoins(rl.BernoulliBandit):
    pass


def simulate(rules=GREEDY, problem=None, **options):
    return rl.simulate(problem or coins(), rules, **{"steps": 30, "runs": 50, "rng": 0} | options)


def episodes(problem, rules=None, **options):
    return rl.simulate(problem, rules or rl.QLearning(), **{"episodes": 10, "runs": 5, "rng": 0} | options)


def axes():
    return Figure().add_subplot()


RESULTS = {
    "bandit": lambda: simulate(rank_by="wrong", rng=2**70, first_run=7),
    "own classes": lambda: simulate(
        rl.sweep(Mine, epsilon=[0.1, 0.3]), MyCoins(means=[0.1, 0.6]), target="python"
    ),
    "table": lambda: simulate(problem=rl.TableBandit(np.arange(80).reshape(40, 2) % 7), runs=1),
    "empirical": lambda: simulate(
        problem=rl.EmpiricalBandit({"a": [0, 1], "b": [2]}), runs=2, target="python"
    ),
    "maze": lambda: episodes(rl.windy_grid()),
    "blackjack": lambda: episodes(rl.blackjack(), rl.TDPrediction()),
    "stepped": lambda: episodes(gymnasium.make("Blackjack-v1")),
    "replay": lambda: rl.replay(
        rl.Log(("a", "b"), [0, 1] * 50, [0, 1, 1, 1] * 25, [0.5] * 100), GREEDY, runs=32
    ),
    "study": lambda: simulate(problem={0.1: coins(), 0.2: rl.BernoulliBandit(arms=2)}, steps=[10, 20]),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_loaded_result_is_the_saved_one(kind, tmp_path):
    result = RESULTS[kind]()
    loaded = rl.load(result.save(tmp_path / "new" / "r.zip"))
    again = rl.load(loaded.save(tmp_path / "again.zip"))
    for copy in (loaded, again):
        assert_same_bits(result, copy)
        assert (repr(copy), copy.verdict(), copy.seed) == (repr(result), result.verdict(), result.seed)
        assert copy.ranking().equals(result.ranking())
    loaded.plot(ax=axes())
    assert report.page(loaded, {})


def test_built_in_classes_come_back_and_others_are_described(tmp_path):
    maze = rl.load(episodes(rl.windy_grid()).save(tmp_path / "maze.zip"))
    assert (maze.problem, list(maze.rules.values())) == (rl.windy_grid(), [rl.QLearning()])
    own = rl.load(RESULTS["own classes"]().save(tmp_path / "own.zip"))
    assert [rule.epsilon for rule in own.rules.values()] == [0.1, 0.3]
    assert own.plot_sweep(ax=axes()).get_xlabel() == "Epsilon"
    more = simulate(
        rl.sweep(Mine, epsilon=[0.1, 0.3]), MyCoins(means=[0.1, 0.6]), target="python", first_run=50
    )
    assert rl.combine([own, more]).runs == 100


def test_files_of_format_1_open():
    """The values follow from the problems: a greedy rule on arms without noise, and a corridor."""
    study = rl.load(FORMAT_1 / "study.zip")
    assert list(study) == [("near", 5), ("near", 10), ("far", 5), ("far", 10)]
    assert study.summary().regret.xs("stuck", level="rule").tolist() == [5, 10, 15, 30]
    assert study["far", 10].curves().regret.tolist()[:10] == list(range(3, 31, 3))
    assert study["far", 10].totals().reward.tolist() == [1] * 4 + [4] * 4
    assert study["far", 10].rules["stuck"] == rl.EpsilonGreedy(0, initial=[9, -9])
    assert study["far", 10].ranking().fresh.iloc[0] == 4
    maze = rl.load(FORMAT_1 / "maze.zip")
    assert maze.problem == rl.Maze("S.G")
    assert maze.values().tolist() == pytest.approx([0.5, 1, 0])
    assert "S0 S1 S2" in maze.text()


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["regretless.json"])
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"regretless.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return path


def test_a_measure_that_a_file_lacks_is_not_a_number(tmp_path):
    def rename(document):
        document["results"][0]["rows"]["totals"][1] = "gone"

    result = simulate()
    summary = rl.load(rewritten(result.save(tmp_path / "r.zip"), rename)).summary()
    assert summary.optimal.isna().all()
    assert summary.regret.equals(result.summary().regret)


def test_files_that_cannot_be_read_are_named(tmp_path):
    path = simulate().save(tmp_path / "r.zip")
    whole = path.read_bytes()
    with pytest.raises(rl.InputError, match=r"has format 99.*upgrade"):
        rl.load(rewritten(path, lambda document: document.update(format=99)))
    middle = len(whole) // 2
    for content in (b"", b"rule,reward", whole[:-30], whole[:middle] + bytes(200) + whole[middle + 200 :]):
        path.write_bytes(content)
        with pytest.raises(rl.InputError, match="not a saved result, or is damaged"):
            rl.load(path)


@pytest.mark.parametrize("kept", [2**22, 300])
def test_further_rules_give_the_bits_of_one_call(kept, monkeypatch):
    monkeypatch.setattr("regretless.engine.planning.KEPT_VALUES", kept)
    whole, joined = simulate(), rl.combine([simulate(GREEDY[:1]), simulate(GREEDY[1:])])
    assert_same_bits(whole, joined)
    assert joined.verdict() == whole.verdict()


@pytest.mark.parametrize("kept", [2**22, 18 * 30])
def test_further_runs_give_the_runs_of_one_call(kept, monkeypatch):
    monkeypatch.setattr("regretless.engine.planning.KEPT_VALUES", kept)
    first, later = (
        simulate(runs=17),
        [simulate(rules, runs=33, first_run=17) for rules in (GREEDY[:2], GREEDY[2:])],
    )
    whole, joined = simulate(), rl.combine([*later, first])
    assert joined.totals().equals(whole.totals())
    for name, frame in whole.frames().items():
        pd.testing.assert_frame_equal(joined.frames()[name], frame, rtol=1e-12, atol=1e-14)
    assert (joined._heading(), joined.verdict()) == (whole._heading(), whole.verdict())
    assert_same_bits(first, simulate(runs=17))


def test_runs_under_other_seeds_are_pooled_and_can_be_repeated():
    parts = [simulate(GREEDY[1], rng=seed) for seed in (4, 3)]
    joined, rewards = rl.combine(parts), pd.concat([part.totals().reward for part in parts])
    assert joined.summary().iloc[0, :2].tolist() == pytest.approx([rewards.mean(), rewards.sem()])
    namespace = {}
    exec(report.script(joined), namespace)
    assert_same_bits(joined, namespace["result"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (simulate, "same runs twice.*first_run=50"),
        (lambda: simulate(first_run=49), "same runs twice"),
        (lambda: simulate(steps=31), "differ in steps, 30 and 31"),
        (lambda: simulate(problem=rl.BernoulliBandit(arms=3)), "different problems"),
        (lambda: episodes(rl.cliff()), "different problems"),
        (lambda: simulate(rl.EpsilonGreedy(1), rng=1), "same runs and rng"),
        (lambda: simulate(rl.EpsilonGreedy(1), runs=51), "same runs and rng"),
        (lambda: simulate(GREEDY[:1], first_run=50), "same runs and rng"),
        (lambda: simulate({str(GREEDY[0]): GREEDY[1]}), "different labels"),
        (lambda: "result.zip", "a list of results"),
    ],
)
def test_mismatched_results_are_refused(other, message):
    with pytest.raises(rl.InputError, match=message):
        rl.combine([simulate(), other()])


def test_each_result_of_a_study_is_that_of_its_own_call(tmp_path):
    problems = {"easy": coins(), "hard": rl.BernoulliBandit(means=[0.4, 0.5])}
    study = simulate(problem=problems, steps=[10, 30])
    assert_same_bits(study["hard", 10], simulate(problem=problems["hard"], steps=10))
    assert study.summary().index.names == ["problem", "steps", "rule"]
    assert study.curves().columns[:4].tolist() == ["problem", "steps", "rule", "step"]
    assert study.verdict().startswith("easy, 10 steps: ")
    assert pd.read_csv(study.to_csv(tmp_path)[0]).problem.tolist() == ["easy"] * 6 + ["hard"] * 6
    halves = [simulate(rules, problems, steps=[10, 30]) for rules in (GREEDY[:1], GREEDY[1:])]
    assert_same_bits(rl.combine(halves), study)


@pytest.mark.parametrize(
    ("options", "label", "places"),
    [
        ({"steps": [20, 10]}, "Steps", [10, 20]),
        ({"problem": rl.sweep(rl.BernoulliBandit, arms=[2, 5])}, "Arms", [2, 5]),
        ({"problem": {gap: rl.BernoulliBandit(means=[0, gap]) for gap in (0.1, 0.4)}}, "Problem", [0.1, 0.4]),
        ({"problem": {"a": coins(), "b": rl.BernoulliBandit(means=[0, 1])}}, "Problem", [0, 1]),
    ],
)
def test_a_study_is_drawn_against_what_it_varies(options, label, places):
    study = simulate(GREEDY[1], **options)
    ax = study.plot_sweep("regret", ax=axes())
    assert (ax.get_xlabel(), list(ax.lines[0].get_xdata())) == (label, places)
    assert sorted(ax.lines[0].get_ydata()) == sorted(study.summary().regret)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": []}, "list of distinct numbers"),
        ({"steps": [10, 0]}, r"steps\[1\]"),
        ({"problem": [coins(), coins()]}, "same name"),
        ({"problem": {"a": coins(), "b": rl.cliff()}}, "problem 'b': .* is a bandit rule"),
        ({"first_run": -1}, "first_run must be"),
    ],
)
def test_a_bad_study_is_refused(options, message):
    with pytest.raises(rl.InputError, match=message):
        simulate(**options)


def test_tables_for_papers_keep_labels_as_text():
    result = simulate({"[a|b] 5% & ε_1 *": GREEDY[1]}, rl.GaussianBandit(means=[0, 1]), rank_by="wrong")
    row = result.summary().iloc[0]
    places = 1 - int(np.floor(np.log10(row.regret_se)))  # two digits of the error
    mean, error = f"{row.regret:.{places}f}", f"{row.regret_se:.{places}f}"
    assert result.to_markdown("regret").splitlines() == [
        "| rule | regret |",
        "| --- | --: |",
        rf"| \[a\|b\] 5% \& ε_1 \* | {mean} ± {error} |",
    ]
    assert rf"{{[}}a$|$b] 5\% \& $\varepsilon$\_1 {{*}} & ${mean} \pm {error}$ \\" in result.to_latex(
        ["regret"]
    )
    assert r"rule & reward & optimal & regret & wrong \\" in result.to_latex()
    assert repr(result).splitlines()[1].split() == ["reward", "optimal", "regret", "wrong"]
