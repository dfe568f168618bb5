"""What several test files need."""

import inspect
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import regretless as rl
from regretless.base.seeds import Seeder
from regretless.cli import catalogue
from regretless.engine.blocks import WIDTHS
from regretless.engine.kernels import kernel_for
from regretless.primitives import Table

EXAMPLES = Path(__file__).parent.parent / "examples"
TARGETS = list(WIDTHS)

# A value for each setting that some rule or problem has no default for.
TYPICAL = {"epsilon": 0.1, "step_size": 0.1, "discount": 0.9, "temperature": 0.2}


def every(kind):
    """Return the concrete exported subclasses of a class."""
    return [
        entry for entry in catalogue.listed().values() if isinstance(entry, type) and issubclass(entry, kind)
    ]


def typical(cls, **settings):
    """Make a rule with its defaults."""
    required = [
        name for name, each in inspect.signature(cls).parameters.items() if each.default is each.empty
    ]
    return cls(**{name: TYPICAL[name] for name in required if name not in settings}, **settings)


def name_of(value):
    return getattr(value, "__name__", str(value))


def assert_near(measured, error, expected, expected_error=0.0):
    """Allow four combined standard errors."""
    assert abs(measured - expected) <= 4 * np.hypot(error, expected_error), (measured, error, expected)


def assert_same_bits(first, second):
    for name, frame in first.frames().items():
        assert frame.equals(second.frames()[name]), name
    assert first.totals().equals(second.totals())


@dataclass(frozen=True)
class Columns:
    x: Table
    y: Table
    out: Table
    seeder: Seeder


def apply(function, x, y, target, seed=0):
    """Return `function(x[i], y[i], rng)` for each i, as one target computes it."""
    width = WIDTHS[target]
    x, y = np.broadcast_arrays(x, y)
    rows = -(-len(x) // width)
    tables = [Table.zeros((rows,), dtype, "by_index", width) for dtype in (x.dtype, y.dtype, float)]
    for table, values in zip(tables, (x, y), strict=False):
        table.cells[:] = np.resize(values, rows * width)

    def loop(columns):
        rng = columns.seeder.start(0).rule
        for row in range(len(columns.out)):
            columns.out[row] = function(columns.x[row], columns.y[row], rng)

    columns = Columns(*tables, Seeder.allocate(seed, width))
    with np.errstate(all="ignore"):
        (loop if target == "python" else kernel_for(loop, columns))(columns)
    return columns.out.cells[: len(x)]


def python(code, *, cwd=None, **environment):
    """Run code in a new process and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def command(*arguments, cwd):
    """Run the `regretless` command."""
    return subprocess.run(
        [sys.executable, "-m", "regretless", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        timeout=300,
        check=False,
    )


def coins():
    return rl.BernoulliBandit(means=[0.2, 0.8, 0.5])
