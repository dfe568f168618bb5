"""The command, experiment files and expressions."""

import base64
import contextlib
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLES, command, python
from typer.testing import CliRunner

import regretless as rl
from regretless.cli import expressions
from regretless.cli.experiment_files import read_experiment
from regretless.cli.main import app

GOOD = 'steps = 20\nruns = 8\nrng = 0\nproblem = "GaussianBandit(arms=3)"\nrules = ["EpsilonGreedy(0.1)"]\n'


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_the_examples_run(example, tmp_path):
    options, limits = read_experiment(example).options, {"runs": 4, "episodes": 20, "steps": 200}
    smaller = [
        f"--{key}={most}"
        for key, most in limits.items()
        if isinstance(options.get(key), int) and options[key] > most
    ]
    with contextlib.chdir(tmp_path):
        done = CliRunner().invoke(app, ["run", str(example), *smaller], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    folder = tmp_path / "results" / example.stem
    assert next(folder.glob("*.png")).read_bytes().startswith(b"\x89PNG")
    if rules := getattr(read_experiment(example), "rules", None):
        assert pd.read_csv(folder / "summary.csv").rule.unique().tolist() == list(rules)
    assert ("rng=" if rules else "value") in done.stdout


def test_flags_say_what_python_says(tmp_path):
    flags = ["--problem", "BernoulliBandit", "--means", "0.2,0.8", "--steps", 50, "--runs", 40, "--rng", 3]
    done = command("compare", "EpsilonGreedy(0.1, ties=first)", "UCB", *flags, "--out", "here", cwd=tmp_path)
    rules = [rl.EpsilonGreedy(0.1, ties="first"), rl.UCB()]
    expected = rl.simulate(rl.BernoulliBandit(means=[0.2, 0.8]), rules, steps=50, runs=40, rng=3)
    assert done.stdout == f"{expected!r}\n\n{expected.verdict()}\n"
    assert (tmp_path / "here" / "curves.csv").exists()


def test_counts_and_names_can_be_written_as_in_python(tmp_path):
    flags = [
        "--problem",
        "rl.BernoulliBandit",
        "--arms",
        "3",
        "--steps",
        "1e2",
        "--runs",
        "4e1",
        "--rng",
        "3",
    ]
    arguments = ["compare", "rl.sweep(rl.UCB, c=[1, 2])", *flags, "--out", str(tmp_path)]
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    expected = rl.simulate(rl.BernoulliBandit(arms=3), [rl.UCB(c=1), rl.UCB(c=2)], steps=100, runs=40, rng=3)
    assert done.stdout.startswith(repr(expected))


def test_a_sweep_on_the_command_line_gets_its_study_and_report(tmp_path):
    flags = ["--steps", 30, "--precision", 0.02, "--rank-by", "wrong", "--rng", 0, "--out", "."]
    done = command("compare", "sweep(EpsilonGreedy, epsilon=[0, 0.1, 0.5])", *flags, cwd=tmp_path)
    assert "share of wrong recommendations" in done.stdout
    assert "wrong" in pd.read_csv(tmp_path / "summary.csv")
    ranking = pd.read_csv(tmp_path / "ranking.csv")
    assert 0.01 < (ranking.high - ranking.difference).max() <= 0.02
    assert base64.b64encode((tmp_path / "sweep.png").read_bytes()) in (tmp_path / "report.html").read_bytes()


def test_the_report_shows_plots_of_every_format_without_a_slow_import(tmp_path):
    (tmp_path / "e.toml").write_text(GOOD + 'plots = [{file = "a.pdf"}, {file = "a.svg"}]')
    code = """
        import sys
        from regretless.cli.main import app
        app(["run", "e.toml", "--out", ".", "--runs", "1000"], standalone_mode=False)
        print({"scipy.stats", "scipy.special"} & set(sys.modules))
    """
    assert python(code, cwd=tmp_path).endswith("set()")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (page.count("data:image/png"), page.count("data:image/svg+xml")) == (1, 1)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_tables_say_what_python_says(tmp_path):
    (tmp_path / "e.toml").write_bytes(
        b'\xef\xbb\xbfproblem = {type = "GaussianBandit", means = [1, 2], sd = [1, 3]}\r\n'
        b'[[rules]]\r\ntype = "EpsilonGreedy"\r\nlabel = "mine"\r\n'
        b'epsilon = {type = "Decay", start = 0.25, rate = 0.5}\r\n'
        b'initial = {type = "Uniform", low = 0, high = 1}\r\n'
    )
    experiment = read_experiment(tmp_path / "e.toml")
    assert experiment.problem == rl.GaussianBandit(means=[1, 2], sd=[1, 3])
    assert experiment.rules == {"mine": rl.EpsilonGreedy(rl.Decay(0.25, rate=0.5), initial=rl.Uniform(0, 1))}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("steps", "stpes"), "unknown key 'stpes'; did you mean 'steps'"),
        (GOOD.replace("0.1", "1.5"), "rule 1: EpsilonGreedy: epsilon must be a number from 0 to 1, got 1.5"),
        (GOOD.replace("0.1", "epsilom=0.1"), "did you mean 'epsilon'"),
        (GOOD.replace("(0.1)", ""), "missing a required argument: 'epsilon'"),
        (GOOD.replace("EpsilonGreedy", "EpsGreedy"), "did you mean 'EpsilonGreedy'"),
        (GOOD.replace("EpsilonGreedy(0.1)", "BetaThompson"), "needs rewards from 0 to 1"),
        (GOOD.replace("arms=3", "arms=1e12"), "arms must be a whole number from 1 to"),
        (GOOD.replace("= 20", "= 20 20"), "not valid TOML"),
        (GOOD + 'plots = ["regert"]', "did you mean 'regret'"),
        (GOOD + 'plots = [{file = "../out.png"}]', "file must be a plain name"),
        ('[problem]\ntype = "GaussianBandit"\nsteps = 3\n[[rules]]', "move it above the first"),
        (GOOD + 'plots = ["sweep"]', "no sweep to plot"),
        ("", "problem is missing"),
    ],
    ids=range(13),
)
def test_a_bad_file_gets_one_line_and_spares_earlier_output(text, message, tmp_path):
    (tmp_path / "e.toml").write_text(text)
    (tmp_path / "summary.csv").write_text("earlier")
    done = command("run", "e.toml", "--out", ".", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert (tmp_path / "summary.csv").read_text() == "earlier"


def test_a_missing_file_is_named(tmp_path):
    done = command("run", "nothing.toml", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, "error: nothing.toml: No such file or directory\n")


@pytest.mark.parametrize(
    "text",
    ["__import__('os').getcwd()", "UCB(c=print(1))", "simulate()", "UCB(c=2**9)", "UCB(**{})", "(" * 5000],
)
def test_expressions_are_never_evaluated(text):
    with pytest.raises(rl.InputError):
        expressions.parse(text)


PIECES = [
    "UCB",
    "EpsilonGreedy",
    "Decay",
    "GaussianBandit",
    "means=",
    "c=",
    "initial=",
    "1e999",
    "0.5",
    "None",
    *"()[],-3'* \0",
]


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=9).map("".join),
    st.sampled_from(["{}", "UCB({})", "GaussianBandit({})"]),
)
def test_any_expression_gives_a_value_that_spells_itself_or_a_clear_error(text, frame):
    with contextlib.suppress(rl.InputError):
        value = expressions.parse(frame.format(text))
        assert expressions.parse(str(value)) == value


def test_list_shows_every_rule_with_its_settings(tmp_path):
    assert (
        "EpsilonGreedy(epsilon, step_size=None, initial=0, ties='random')"
        in command("list", cwd=tmp_path).stdout
    )


def test_help_imports_nothing_heavy():
    code = """
        import sys
        from regretless.cli.main import app
        app(["--help"], standalone_mode=False)
        print({"llvmlite", "pandas", "matplotlib", "numpy"} & set(sys.modules))
    """
    assert python(code).endswith("set()")


def test_a_bandit_experiment_with_its_kernels_cached_imports_no_compiler_or_solver(tmp_path):
    code = f"""
        import sys
        from regretless.cli.main import app
        app(["run", {str(EXAMPLES / "testbed.toml")!r}], standalone_mode=False)
        heavy = {{"regretless.compiler.translation", "scipy", "gymnasium", "matplotlib.pyplot"}}
        print(heavy & set(sys.modules))
    """
    python(code, cwd=tmp_path)
    assert python(code, cwd=tmp_path).endswith("set()")


def test_the_examples_can_be_copied_out_and_an_edited_one_is_spared(tmp_path):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples" / "cliff.toml").write_text("mine")
    assert command("examples", cwd=tmp_path).returncode == 0
    assert (tmp_path / "examples" / "cliff.toml").read_text() == "mine"
    assert (tmp_path / "examples" / "testbed.toml").read_bytes() == (EXAMPLES / "testbed.toml").read_bytes()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('"cliff"', rl.cliff()),
        ("\"Maze.read('maze.txt', slip=0.2)\"", rl.Maze("S.G", slip=0.2)),
        ('{type = "Maze", text = "S.G", step_reward = -1}', rl.Maze("S.G", step_reward=-1)),
        ('"Maze.generate(3, 4, rng=1)"', rl.Maze.generate(3, 4, rng=1)),
        (
            '{type = "MDP.from_table", table = [[0, 0, 0, 1, 2, true]]}',
            rl.MDP.from_table([(0, 0, 0, 1, 2, True)]),
        ),
        (
            "\"MDP.from_gymnasium('FrozenLake-v1', map_name='8x8')\"",
            rl.MDP.from_gymnasium("FrozenLake-v1", map_name="8x8"),
        ),
    ],
    ids=range(6),
)
def test_a_file_can_name_any_problem_with_states(written, expected, tmp_path):
    (tmp_path / "maze.txt").write_text("S.G")
    (tmp_path / "e.toml").write_text(f'problem = {written}\nrules = "Sarsa"')
    assert read_experiment(tmp_path / "e.toml").problem == expected


def test_flags_can_step_an_environment_and_refuse_a_misspelt_setting(tmp_path):
    flags = ["compare", "Sarsa", "--episodes", 5, "--runs", 3, "--problem"]
    assert (
        "Blackjack-v1 (704 states" in command(*flags, "gymnasium.make('Blackjack-v1')", cwd=tmp_path).stdout
    )
    refused = command(*flags, "Maze.generate(3, 3, slipp=0.1)", cwd=tmp_path)
    assert (refused.returncode, "did you mean 'slip'" in refused.stderr) == (2, True)


MY_RULES = """
from __future__ import annotations
from dataclasses import dataclass
import regretless as rl
from beside import FIRST

@dataclass(frozen=True)
class Always(rl.BanditRule):
    arm: int = FIRST

    def choose(self, memory, turn, rng):
        return self.arm

    def learn(self, memory, arm, reward):
        pass
"""


@pytest.mark.parametrize("name", ["my_rules.py", "random.py"])
def test_a_users_classes_come_only_by_the_flag(name, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / name).write_text(MY_RULES)
    (tmp_path / "code" / "beside.py").write_text("FIRST = 0")
    (tmp_path / "e.toml").write_text(
        'steps = [10, 20]\nruns = 8\nrules = ["Always", "Always(1)"]\nplots = []\n'
        '[problems]\nnear = "GaussianBandit(means=[0, 1])"\nfar = "GaussianBandit(means=[0, 3])"'
    )
    assert "--rules" in command("run", "e.toml", cwd=tmp_path).stderr
    done = command("run", "e.toml", "--rules", f"code/{name}", "--save", "s.zip", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert rl.load(tmp_path / "s.zip").summary().regret.tolist() == [10, 0, 20, 0, 30, 0, 60, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("list --rules bad.py", "bad.py, line 2: NameError"),
        ("compare UCB --precision 1e-9 --steps 5", "precision is --precision and most_runs is --most-runs"),
        ("compare UCB --runs 0", "^runs must be a whole number.* runs is --runs"),
        ("compare UCB --problem GaussianBandit", "arms is --arms and means is --means"),
        ("compare Sarsa --problem cliff --steps 5 --episodes 5", "--episodes"),
    ],
)
def test_errors_speak_of_flags_and_lines(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "bad.py").write_text("x = 1\ny = z\n")
    with pytest.raises(rl.InputError, match=message):
        CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
