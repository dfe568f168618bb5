"""A rule is compiled from the very source that it came from, wherever that is kept, or else not at all."""

import ast
import importlib.util
import linecache
import os
import subprocess
import sys
import textwrap

import pytest

import regretless as rl

ARMS = rl.GaussianBandit(means=range(5), sd=0)
RULE = """import numpy as np
import regretless as rl
class Mine(rl.UniformRandom):
    def choose(self, memory, turn, rng):
        return np.argmax(memory.value) * 0 + {}

"""
REPORT = (
    "print('ran on', *rl.simulate(rl.GaussianBandit(arms=3), Mine(), steps=2, runs=8).targets.values())\n"
)


def outcome(rule):
    result = rl.simulate(ARMS, rule, steps=3, runs=8)
    return result.summary().reward.iloc[0], *result.targets.values()


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module


def test_a_file_that_was_edited_after_its_import_is_not_what_runs(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(RULE.format(1))
    old = imported(path)
    path.write_text(RULE.format("2 + 0"))
    assert outcome(old.Mine()) == (1, "lanes")
    assert outcome(imported(path).Mine()) == (2, "lanes")


def test_a_helper_whose_source_is_gone_runs_as_plain_python(tmp_path):
    path = tmp_path / "helpers.py"
    path.write_text(f"def arm():\n    return 3 + 0 * {os.getpid()}.5.__floor__()\n")
    helpers = imported(path)
    path.write_text("def arm():\n    return 4\n")

    class Mine(rl.UniformRandom):
        def choose(self, memory, turn, rng):
            return helpers.arm()

    with pytest.warns(UserWarning, match="source of arm in .*helpers.py has changed"):
        assert outcome(Mine()) == (3, "python")
    with pytest.raises(rl.CompileError, match="has changed"):
        rl.simulate(ARMS, Mine(), steps=3, target="lanes")


def test_a_rule_with_no_source_runs_as_plain_python_and_says_why():
    names = {}
    exec(RULE.format(f"{os.getpid()} * 0 + len(memory.value) - 1"), names)
    with pytest.warns(UserWarning, match="plain Python"):
        result = rl.simulate(ARMS, names["Mine"](), steps=3, runs=8)
    assert "is not kept" in repr(result)
    with pytest.warns(UserWarning, match="plain Python"):
        agent = rl.Agent(names["Mine"](), arms=3)
    agent.update(agent.select(), 1.0)
    assert agent.estimates().pulls.tolist() == [0, 0, 1]


def test_a_notebooks_cell_is_compiled():
    cell, names, filename = RULE.format(2), {}, "/tmp/ipykernel_1/2.py"
    linecache.cache[filename] = len(cell), None, cell.splitlines(keepends=True), filename
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), filename, "exec"), names)
    assert outcome(names["Mine"]()) == (2, "lanes")


def test_lambdas_on_one_line_are_told_apart():
    first, second = (lambda self, memory, turn, rng: 1), (lambda self, memory, turn, rng: 2 + 0 * turn.step)
    for arm, choose in enumerate((first, second), 1):
        assert outcome(type("Mine", (rl.UniformRandom,), {"choose": choose})()) == (arm, "lanes")


@pytest.mark.parametrize(("how", "target"), [("-c", "lanes"), ("file", "lanes"), ("pipe", "python")])
def test_a_program_from_the_command_line_or_standard_input(how, target, tmp_path):
    (path := tmp_path / "program.py").write_text(program := RULE.format(0) + REPORT)
    with path.open() as file:
        given = {"-c": {}, "file": {"stdin": file}, "pipe": {"input": program}}[how]
        arguments = [sys.executable, *(["-c", program, "extra"] if how == "-c" else [])]
        environment = os.environ | {"REGRETLESS_CACHE": str(tmp_path)}
        done = subprocess.run(arguments, **given, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout == f"ran on {target}\n"


def test_a_rule_typed_at_the_prompt(tmp_path):
    pty, _ = pytest.importorskip("pty"), pytest.importorskip("readline")
    ours, theirs = pty.openpty()
    environment = os.environ | {
        "REGRETLESS_CACHE": str(tmp_path),
        "HOME": str(tmp_path),
        "PYTHON_BASIC_REPL": "1",
    }
    with subprocess.Popen(
        [sys.executable, "-q"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ):
        os.write(ours, f"{RULE.format(0)}{REPORT}exit()\n".encode())
    assert "ran on lanes" in os.read(ours, 10**5).decode()


def test_a_rule_with_an_assert_in_a_test_file_is_compiled():
    class Mine(rl.UniformRandom):
        def choose(self, memory, turn, rng):
            assert turn.step > 0
            return 2

    assert outcome(Mine()) == (2, "lanes")


def test_a_cell_under_a_magic_is_compiled(monkeypatch):
    cell, names = "\n" + RULE.format(3), {}
    call = f"get_ipython().run_cell_magic('time', '', {cell!r})\n"
    monkeypatch.setitem(sys.modules, "IPython", sys)
    monkeypatch.setitem(linecache.cache, "<ipython-input-1>", (len(call), None, [call], "<ipython-input-1>"))
    exec(compile(cell.strip(), "<timed exec>", "exec"), names)
    assert outcome(names["Mine"]()) == (3, "lanes")


def test_a_marimo_cell_is_compiled(tmp_path):
    """Its file holds it as a function, and it runs as a module, with its private names prefixed."""
    cell, names = "_arm = 4\n" + RULE.format("_arm"), {}
    (path := tmp_path / "notebook.py").write_text(
        f"def _():\n{textwrap.indent(cell, '    ')}    return (Mine,)\n"
    )
    exec(compile(cell.replace("_arm", "_cell_Hbol_arm"), path, "exec"), names)
    assert outcome(names["Mine"]()) == (4, "lanes")
