"""What several test files need."""

import inspect
import linecache
import math
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import forked
import numpy as np

import regretless as rl
from regretless.base.seeds import Seeder
from regretless.cli import catalogue
from regretless.compiler.cpu import lane_width
from regretless.compiler.kernels import Bound
from regretless.primitives.lanes import lane_number
from regretless.primitives.tables import zeros

EXAMPLES = Path(__file__).parent.parent / "examples"
WIDTHS = {"lanes": lane_width(), "scalar": 1, "python": 1}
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


def cells_of(table):
    """Return the cells of all runs, with a run's copies of a cell side by side."""
    return getattr(table, "cells", table).reshape(-1)


def run_on(target, function, argument):
    with np.errstate(all="ignore"):
        function(argument) if target == "python" else Bound(function, argument, WIDTHS[target])()


def apply(function, x, y, target, seed=0):
    """Return `function(x[i], y[i], rng)` for each i, as one target computes it."""
    width = WIDTHS[target]
    x, y = np.broadcast_arrays(x, y)
    rows = -(-len(x) // width)
    tables = [zeros((rows,), dtype, width) for dtype in (x.dtype, y.dtype, float)]
    for table, values in zip(tables, (x, y), strict=False):
        cells_of(table)[:] = np.resize(values, rows * width)

    def loop(arguments):
        first, second, out, seeder = arguments
        rng = seeder.start(lane_number()).rule
        for row in range(len(out)):
            out[row] = function(first[row], second[row], rng)

    run_on(target, loop, (*tables, Seeder.allocate(seed, width)))
    return cells_of(tables[2])[: len(x)]


def each_run(function, target, shape=(5,), runs=32, *, by_run=False, specialised=True):
    """Return, for each run, `function(x, k, rng)` and what it left in its own random tables x and k."""
    width, found = WIDTHS[target], []
    facts = {"by_run": by_run, "is_specialised": specialised and not by_run}
    x, k, out, seeder = (
        zeros(shape, float, width, **facts),
        zeros(shape, np.int64, width, **facts),
        zeros((1,), float, width),
        Seeder.allocate(0, width),
    )
    drawn = np.random.default_rng(0).integers(-6, 7, (2, runs, math.prod(shape)))

    def by_lane(table):
        cells = cells_of(table)
        return (cells.reshape(width, -1) if by_run else cells.reshape(-1, width).T)[:, : drawn.shape[2]]

    def play(arguments):
        x, k, out, seeder, first = arguments
        out[0] = function(x, k, seeder.start(first + lane_number()).rule)

    for first in range(0, runs, width):
        by_lane(x)[:], by_lane(k)[:] = drawn[0, first : first + width] / 4, drawn[1, first : first + width]
        run_on(target, play, (x, k, out, seeder, first))
        found.append(np.column_stack([cells_of(out), by_lane(x), by_lane(k)]))
    return np.vstack(found)


def defined(source, name):
    """Run some text as a notebook would, keeping its source, and return one of its names."""
    filename, names = f"<cell {hash(source)}>", {"__name__": "cell", "np": np, "math": math, "rl": rl}
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), names)
    return names[name]


def python(code, *, cwd=None, **environment):
    """Run code in a new process and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", textwrap.dedent(code)],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def command(*arguments, cwd):
    """Run the `regretless` command."""
    return forked.run("regretless", *arguments, cwd=cwd)


def coins():
    return rl.BernoulliBandit(means=[0.2, 0.8, 0.5])
