"""Imports point down the layers that docs/architecture.md lists, and never go round in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import regretless

PACKAGE = Path(regretless.__file__).parent
LAYERS = [
    {"compiler", "primitives"},
    {"base"},
    {"readers", "experiments.sequential", "experiments.running", "experiments.__init__"},
    {"rules", "problems"},
    {"exact"},
    {"engine"},
    {"results", "solving"},
    {"store", "logs"},
    {"experiments"},
    {"live", "offline"},
    {"api"},
    {"cli", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
MODULES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


def level(module):
    """A module may be listed by itself, below the rest of its package."""
    return LEVEL.get(module, LEVEL[module.partition(".")[0]])


def imported_by(path):
    """Our modules that a file imports anywhere: in functions and for type checking too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, name = f"{prefix}{alias.name}".partition(".")
                owner = name.rpartition(".")[0]
                if package == "regretless":
                    yield from [each for each in (name, owner, f"{owner}.__init__") if each in MODULES][:1]


IMPORTS = {name: set(imported_by(path)) for name, path in MODULES.items()}


def test_no_import_points_up():
    upward = [
        (name, other) for name, others in IMPORTS.items() for other in others if level(other) > level(name)
    ]
    assert upward == []


def test_no_imports_go_round_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(MODULES)
