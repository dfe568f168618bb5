"""What follows a large experiment, and `trace`, against what a user would write with the same numbers."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bandit_baselines import EPSILON, numba_threads
from harness import race_in_seconds
from matplotlib.figure import Figure
from scipy import stats

import regretless as rl

TESTBED = rl.GaussianBandit(arms=10)
SETTINGS, STEPS, RUNS = 500, 1000, 1000
TRACED = 10**5


def trace_by_hand(steps):
    rng = np.random.default_rng(0)
    means, value, count, rows = rng.normal(size=10).tolist(), [0.0] * 10, [0] * 10, []
    for step in range(steps):
        arm = int(rng.random() * 10) if rng.random() < EPSILON else value.index(max(value))
        reward = means[arm] + rng.normal()
        count[arm] += 1
        value[arm] += (reward - value[arm]) / count[arm]
        rows.append((step, arm, reward, *value))
    return pd.DataFrame(rows)


def ranking_by_hand(totals):
    rewards = totals.pivot(index="run", columns="rule", values="reward")
    leader = rewards[[rewards.mean().idxmax()]]
    with np.errstate(all="ignore"):
        return stats.ttest_rel(rewards, leader).confidence_interval(1 - 0.05 / SETTINGS**2)


def picture(draw):
    figure, drawn = Figure(figsize=(7, 4.2), layout="constrained"), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(drawn, dpi=150)


def plot_by_hand(curves, measure="reward"):
    def draw(ax):
        for _, curve in curves.groupby("rule"):
            ax.plot(curve.step, curve[measure], linewidth=1.1)

    picture(draw)


def rows():
    for steps in (1000, TRACED):
        yield race_in_seconds(
            f"`trace`, {steps:,} steps",
            lambda steps=steps: rl.trace(TESTBED, rl.EpsilonGreedy(EPSILON), steps=steps, rng=0),
            {"Python": lambda steps=steps: trace_by_hand(steps)},
        )
    rules = rl.sweep(rl.EpsilonGreedy, epsilon=np.linspace(0.09, 0.11, SETTINGS))

    def simulate():
        return rl.simulate(TESTBED, rules, steps=STEPS, runs=RUNS, rng=0, progress=False)

    loop = numba_threads("epsilon", 10, STEPS, SETTINGS * RUNS)
    yield race_in_seconds(f"{SETTINGS} settings of {RUNS:,} runs", simulate, {"Numba": loop})
    result = simulate()
    totals, curves = result.totals(), result.curves()
    yield race_in_seconds("their `ranking`", result.ranking, {"SciPy": lambda: ranking_by_hand(totals)})
    yield race_in_seconds(
        "their `plot`, saved",
        lambda: picture(lambda ax: result.plot(ax=ax)),
        {"Matplotlib": lambda: plot_by_hand(curves)},
    )
    with tempfile.TemporaryDirectory() as folder:
        yield race_in_seconds(
            "their `report`, against its three curves' plots alone",
            lambda: result.report(Path(folder, "report.html")),
            {"Matplotlib": lambda: [plot_by_hand(curves, measure) for measure in result._main_measures]},
        )
        yield race_in_seconds(
            "their `to_csv`",
            lambda: result.to_csv(folder),
            {"pandas": lambda: curves.to_csv(Path(folder, "by-hand.csv"), index=False)},
        )
