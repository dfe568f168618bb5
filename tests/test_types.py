"""The manual's rules pass a type checker once they are annotated, and a slip in one does not."""

import re
from pathlib import Path

import pytest

api = pytest.importorskip("mypy.api")

ROOT = Path(__file__).parent.parent
TYPES = {
    **{"memory": "rl.Memory", "turn": "rl.Turn", "rng": "rl.Stream", "step": "rl.Transition", "arm": "int"},
    **{"reward": "float", "features": "NDArray[np.float64]", "x": "NDArray[np.float64]"},
}
HEAD = """
from dataclasses import dataclass
import numpy as np
from numpy.typing import NDArray
import regretless as rl
"""
SLIP = """
class Slip(rl.UniformRandom):
    def choose(self, memory, turn, rng):
        return turn.stpe + rng.intgers(3)
"""


def annotated(signature):
    return re.sub(rf"(?<=, )({'|'.join(TYPES)})\b", lambda name: f"{name[0]}: {TYPES[name[0]]}", signature[0])


def test_the_manuals_rules(tmp_path):
    pages = [ROOT / "README.md", ROOT / "docs" / "own-rules.md", ROOT / "docs" / "contextual.md"]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    rules = re.findall(r"(?m)^(?:@dataclass.*\n)?class \w+\(.*Rule\):\n(?:(?:    .*)?\n)*", text)
    assert any("rl.ContextualRule" in each for each in rules)
    (path := tmp_path / "rules.py").write_text(
        HEAD + re.sub(r"def \w+\(self, .*", annotated, "".join([*rules, SLIP])), encoding="utf-8"
    )
    # With the project's own settings, its cache is as good for this as for the source.
    options = ["--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache", path]
    report, _, _ = api.run(list(map(str, options)))
    faults = [line for line in report.splitlines() if "error:" in line and "[no-untyped-" not in line]
    assert [
        re.search(r'no attribute "(\w+)"|$', line)[1] for line in faults if "[no-any-return]" not in line
    ] == [
        "stpe",
        "intgers",
    ], report
