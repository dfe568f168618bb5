"""Whole processes: an experiment file and flags, against a hand-written script that saves the same curves."""

import tempfile
from pathlib import Path

from harness import Row, python, race_in_seconds, seconds

SHAPES = [(2, 100, 10), (10, 1000, 2000), (10, 1000, 10**6), (10, 10, 10**7), (10**4, 20_000, 32)]
RULES = ["EpsilonGreedy(0.1)", "UCB(c=2)"]
SCRIPT = """
import sys, numpy, matplotlib.figure, bandit_baselines
loop, folder, shape = getattr(bandit_baselines, sys.argv[1]), sys.argv[2], list(map(int, sys.argv[3:]))
curves = numpy.hstack([loop(rule, *shape)() for rule in ("epsilon", "ucb")])
numpy.savetxt(f"{folder}/curves.csv", curves, delimiter=",")
for column in range(2):
    figure = matplotlib.figure.Figure(figsize=(7, 4.2), layout="constrained")
    figure.add_subplot().plot(curves[:, column::2])
    figure.savefig(f"{folder}/{column}.png", dpi=150)
"""


def shape_rows(folder, arms, steps, runs):
    file = Path(folder, "experiment.toml")
    file.write_text(
        f'problem = "GaussianBandit(arms={arms})"\nrules = {RULES}\nsteps = {steps}\nruns = {runs}\n'
    )

    def command(*arguments):
        python("-m", "regretless", *arguments, "--out", folder, "--rng", 0, REGRETLESS_CACHE=folder)

    name, loop = ("NumPy", "numpy_across_runs") if arms * steps * runs < 10**8 else ("Numba", "numba_threads")
    script = {f"a {name} script": lambda: python("-c", SCRIPT, loop, folder, arms, steps, runs)}
    first = seconds(lambda: command("run", file))
    shape = f"two rules, {arms:,} arms, {runs:,} runs of {steps:,} steps"
    later = race_in_seconds(f"`run`, {shape}", lambda: command("run", file), script, rounds=1)
    yield later
    yield Row("the same, first time", "s", first, later.baselines, 1, lower_is_better=True)
    flags = min(
        seconds(lambda: command("compare", *RULES, "--arms", arms, "--steps", steps, "--runs", runs))
        for _ in range(2)
    )
    yield Row("the same from flags", "s", flags, later.baselines, 1, lower_is_better=True)


def rows():
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            yield from shape_rows(folder, *shape)
