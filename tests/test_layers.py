"""Imports point down the layers that docs/architecture.md lists."""

import ast
from pathlib import Path

import regretless

PACKAGE = Path(regretless.__file__).parent
LAYERS = [
    {"primitives"},
    {"base"},
    {"rules", "problems"},
    {"engine"},
    {"exact"},
    {"results", "solving"},
    {
        "pairing",
        "progress",
        "simulation",
        "tracing",
        "sweeps",
        "conformance",
        "contracts",
        "environments",
        "live",
        "logs",
    },
    {"cli", "__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path, part, f"{prefix}{alias.name}".split(".")


def test_no_import_points_up():
    upward = [
        (path.name, name)
        for path, part, name in imports()
        if name[0] == "regretless" and name[1:] not in ([], ["__version__"]) and LEVEL[name[1]] > LEVEL[part]
    ]
    assert upward == []


def test_only_the_compiled_primitives_know_numba():
    assert {path.parent.name for path, _, name in imports() if name[0] == "numba"} == {"compiled"}
