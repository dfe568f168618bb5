"""Times contenders in turn, so that a noisy machine slows all of them alike."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 3


@dataclass(frozen=True)
class Row:
    """One line of the table. Figures are rates, so higher is better, unless `lower_is_better`."""

    task: str
    unit: str
    ours: float
    baselines: dict[str, float]
    goal: float | None = None
    """The least ratio to the best baseline that we aim for."""
    lower_is_better: bool = False

    def __str__(self):
        best = (min if self.lower_is_better else max)(self.baselines.values())
        ratio = best / self.ours if self.lower_is_better else self.ours / best
        others = ", ".join(f"{name} {figure(value)}" for name, value in self.baselines.items())
        goal = "" if self.goal is None else f"{self.goal:.3g}×{'' if ratio >= self.goal else ', missed'}"
        return f"| {self.task} | {self.unit} | {figure(self.ours)} | {others} | {figure(ratio)}× | {goal} |"


HEADER = "| task | unit | regretless | baselines | ratio | goal |\n|---|---|--:|---|--:|---|"


def open_grid(side):
    return ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def best_rates(contenders, rounds=ROUNDS):
    """Return work a second, given {name: [(function, work), ...]}: each name at its best size and round.

    Every function is called once before it is timed, so nothing is compiled on the clock.
    """
    rates = dict.fromkeys(contenders, 0.0)
    for timed in [False] + [True] * rounds:
        for name, variants in contenders.items():
            for function, work in variants:
                elapsed = seconds(function)
                if timed:
                    rates[name] = max(rates[name], work / elapsed)
    return rates


def race(task, unit, ours, baselines, goal=None):
    """Time our (function, work) against {name: [(function, work), ...]}."""
    rates = best_rates({"": [ours], **baselines})
    return Row(task, unit, rates.pop(""), rates, goal)


def race_in_seconds(task, ours, baselines, rounds=ROUNDS):
    """Time our function against {name: function}."""
    rates = best_rates({name: [(call, 1)] for name, call in {"": ours, **baselines}.items()}, rounds)
    times = {name: 1 / rate for name, rate in rates.items()}
    return Row(task, "s", times.pop(""), times, 1, lower_is_better=True)


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    path = {"PYTHONPATH": str(Path(__file__).parent)}  # so that the child can import the benchmarks
    return subprocess.run(
        command, env=os.environ | path | environment, capture_output=True, check=True
    ).stdout


def peak_megabytes(code, *arguments):
    """Run code in a grandchild, since a child's peak would start at this process's size."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return (
        int(python("-c", launcher, "-c", code, *arguments)) * (1 if sys.platform == "darwin" else 1024) / 1e6
    )
