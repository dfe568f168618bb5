"""How an experiment's standings came about: its plots, and the page that holds them with the verdict."""

from __future__ import annotations

import functools
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import regretless
from regretless.base import checks
from regretless.base.errors import InputError
from regretless.experiments.plots import draw_intervals, draw_traffic
from regretless.experiments.question import Question
from regretless.experiments.standings import Evidence, Standings
from regretless.experiments.wording import verdict
from regretless.results import files, pages
from regretless.results.wording import rounded

MEASURES = ("mean", "lift", "traffic")


class History:
    """The standings at even steps through an experiment."""

    def __init__(self, evidence: Evidence, question: Question, control: Any) -> None:
        self.looks = [Standings(evidence, question, look) for look in range(len(evidence.looks))]
        self.last = self.looks[-1]
        self.control = None if control is None else self.last.place_of(control)
        self.level = f"{100 * self.last.confidence:g}%"
        self.edges = np.array([0, *(each.rewards.sum() for each in self.looks)])
        self.x_label = "Decisions"
        if evidence.times is not None:
            self.edges = evidence.times
            self.x_label = "Time (UTC)" if self.edges.dtype.kind == "M" else "Time"

    def plot(self, measure: str, ax: Axes | None) -> Axes:
        """Draw one of the measures."""
        arms, x = self.last.arms, self.edges[1:]
        if checks.choice("measure", measure, MEASURES) == "traffic":
            pulls = np.diff(np.array([each.rewards for each in self.looks], np.float64), axis=0, prepend=0)
            return draw_traffic(ax, self.edges, self.x_label, arms, pulls)
        if measure == "mean":
            means = np.stack([each.means for each in self.looks], axis=1)
            return draw_intervals(
                ax, x, self.x_label, arms, means, f"Mean reward, with {self.level} interval"
            )
        if self.control is None:
            raise InputError(f"a lift needs a control; give one, as in control={arms[0]!r}")
        lifts = np.stack([each.lifts(self.control) for each in self.looks], axis=1)
        label = f"Lift over {arms[self.control]}, with {self.level} interval"
        return draw_intervals(ax, x, self.x_label, arms, lifts, label, arms[self.control])

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the page to a file."""
        target = files.file_path(path, "verdict.html")
        return files.write_all(target.parent, {target.name: files.content_writer(self.page())})[0]

    def page(self) -> str:
        """Write the HTML of the verdict, the table of arms, and the plots."""
        last = self.last
        plots = {f"{each}.png": each for each in MEASURES if each != "lift" or self.control is not None}
        return pages.rendered(
            "verdict.html",
            {name: pages.drawn(functools.partial(self.plot, each), name) for name, each in plots.items()},
            heading=f"An experiment on {checks.counted(len(last.arms), 'arm')}",
            verdict=verdict(last),
            rows=self.cells(),
            unbeaten=[last.arms[arm] for arm in last.unbeaten],
            control=None if self.control is None else last.arms[self.control],
            level=self.level,
            version=regretless.__version__,
        )

    def cells(self) -> dict[str, dict[str, str]]:
        """Return the text of the table, by arm and column."""
        last, rows = self.last, {}
        lifts = None if self.control is None else last.lifts(self.control)
        for arm, name in enumerate(last.arms):
            mean, limits = spelled(*last.means[:, arm])
            rows[name] = {"rewards": f"{last.rewards[arm]:,}", "mean": mean, "interval": limits}
            rows[name]["chance of being best"] = f"{last.chance_best[arm]:.0%}".replace("nan%", "")
            if lifts is not None:
                lift, limits = ("", "") if arm == self.control else spelled(*lifts[:, arm])
                rows[name] |= {"lift": lift, "its interval": limits}
        return rows


def spelled(value: float, low: float, high: float) -> tuple[str, str]:
    """Write an estimate and its interval, to the digits that the interval supports."""
    if np.isnan(value):
        return "unknown", ""
    if np.isnan(low):
        return f"{value:.4g}", "withheld"
    value_text, low_text, high_text = (rounded(each, (high - low) / 2) for each in (value, low, high))
    return value_text, f"{low_text} to {high_text}".replace("inf", "∞")
