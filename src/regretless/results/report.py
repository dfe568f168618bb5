"""One HTML page that holds a whole experiment, pictures included, and asks the network for nothing."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import LogFormatter

from regretless.base.errors import InputError
from regretless.base.settings import Settings
from regretless.problems.environments.compiled import CompiledEnvironment
from regretless.problems.frozen_array import FrozenArray
from regretless.problems.gym.gym_env import SteppedEnvironment
from regretless.problems.mdp.maze import Maze
from regretless.problems.mdp.model import MDP
from regretless.results import files, pages, sweep_lines
from regretless.results.encoding import settings_in
from regretless.results.measurements import Measurements
from regretless.results.plots import SIZE_INCHES, draw_levels
from regretless.results.ranking import CONFIDENCE
from regretless.results.wording import interval, with_error


def results_in(subject: Any) -> list[Measurements]:
    """Return the results of a study, or a lone result as a list."""
    return list(subject.values()) if isinstance(subject, Mapping) else [subject]


def usual_plots(subject: Any) -> dict[str, dict[str, Any]]:
    """Return the arguments of `picture` for the plots that suit a result or a study, by file name."""
    first, *others = results_in(subject)
    sweeps = {"sweep.png": {"sweep": True}} if others or sweep_lines.is_study(first.rules) else {}
    curves = [name for name in first._main_measures if name in first._curve_labels]
    varied = [name for name in curves if any(varies(result, name) for result in (first, *others))]
    problems = [result.problem for result in (first, *others)]
    maze = ["maze"] if all(isinstance(problem, Maze) for problem in problems) else []
    values = ["values"] if all(map(has_continuous_values, (first, *others))) else []
    return sweeps | {f"{name}.png": {"measure": name} for name in [*maze, *varied, *values] or curves[:1]}


def has_continuous_values(result: Any) -> bool:
    """Tell whether a result's states are continuous, and it can still give their values."""
    if getattr(result.problem, "states", 0) is not None:
        return False
    try:
        for label in result.rules:
            result.values(label, states=[])
    except InputError:
        return False
    return True


def varies(result: Measurements, measure: str) -> bool:
    """Tell whether a curve differs between any two points or rules."""
    means = [result._curve(label, measure)[0] for label in result.rules]
    return not np.allclose(means, means[0][0], rtol=1e-9, atol=0)


def picture(
    subject: Any,
    name: str,
    sweep: bool = False,
    size: Any = SIZE_INCHES,
    y_limits: Any = None,
    log_y: bool = False,
    levels: Mapping[str, float] | None = None,
    **arguments: Any,
) -> bytes:
    """Draw one plot, in the format of a file's name."""
    plot = subject.plot_sweep if sweep else subject.plot

    def draw(ax: Any) -> None:
        plot(**arguments, ax=ax)
        for panel in (each for each in ax.figure.axes if each.lines):
            draw_levels(panel, levels or {})
            if log_y:
                panel.set_yscale("log", nonpositive="mask")
                panel.yaxis.set_major_formatter("{x:g}")
                panel.yaxis.set_minor_formatter(LogFormatter())
            if y_limits is not None:
                panel.set_ylim(y_limits)

    return pages.drawn(draw, name, size)


def write(subject: Any, path: str | PathLike[str]) -> Path:
    """Write the report of a result or a study, with its usual plots."""
    path = files.file_path(path, "report.html")
    pictures = {name: picture(subject, name, **plot) for name, plot in usual_plots(subject).items()}
    return files.write_all(path.parent, {path.name: files.content_writer(page(subject, pictures))})[0]


def page(subject: Any, pictures: Mapping[str, bytes]) -> str:
    """Write the report around pictures that are already drawn, given by file name."""
    results = results_in(subject)
    titles = subject._titles() if isinstance(subject, Mapping) else [""]  # type: ignore[attr-defined]
    return pages.rendered(
        "report.html",
        pictures,
        heading=subject._heading(),
        parts=[
            (title, each, ranking_table(each), risk_table(each))
            for title, each in zip(titles, results, strict=True)
        ],
        level=f"{CONFIDENCE:.0%}",
        scripts=[script(each) for each in results if each._simulated],
        version=results[0].version,
    )


def ranking_table(result: Measurements) -> dict[str, dict[str, str]]:
    """Return the cells of the main table, by label and column."""
    measures = list(dict.fromkeys([result.ranked_by, *result._main_measures]))
    summary = result.summary(measures).to_dict("index")
    rows: dict[str, dict[str, str]] = {}
    for place in result._standings().places:
        means = summary[place.label]
        ranked, *others = ((name, with_error(means[name], means[f"{name}_se"])) for name in measures)
        comparison = {
            "difference": interval(*place.interval) if rows else "",
            "standing": ("tied" if place.tied else "beaten") if rows else "leads",
        }
        rows[place.label] = dict([ranked]) | comparison | dict(others)
    return rows


def risk_table(result: Measurements) -> dict[str, dict[str, str]]:
    """Return the cells of the table of risks, in the order of the ranking."""
    risk = result.risk().to_dict("index")
    return {
        place.label: {
            str(name): f"{value:.1%}" if name in result._failures else f"{value:.4g}"
            for name, value in risk[place.label].items()
            if not str(name).endswith("_se")
        }
        for place in result._standings().places
    }


def script(result: Measurements) -> str:
    """Write the Python that repeats a result, bit for bit."""
    rules = "".join(f"        {label!r}: {source(rule)},\n" for label, rule in result.rules.items())
    calls = []
    for keywords in result._calls():
        options = ", ".join(f"{name}={source(value)}" for name, value in keywords.items())
        calls.append(
            f"rl.simulate(\n    {source(result.problem)},\n    {{\n{rules}    }},\n    {options},\n)"
        )
    whole = calls[0] if len(calls) == 1 else f"rl.combine([{', '.join(calls)}])"
    return f"import regretless as rl\n\nresult = {whole}"


def source(value: Any) -> str:
    """Spell a value in full: with its defaults, and with lists of any length."""
    if isinstance(value, CompiledEnvironment):
        return source(value.environment)
    if isinstance(value, FrozenArray):
        return source(value.to_numpy())
    if isinstance(value, Settings):
        settings = ", ".join(f"{name}={source(each)}" for name, each in settings_in(value).items())
        call = f"{type(value).__name__}({settings})"
        return f"rl.{call}" if value.is_built_in() else call
    if isinstance(value, MDP | SteppedEnvironment):
        name, keywords = getattr(value, "recipe", None) or ("", {})
        spelt = ", ".join(f"{key}={source(each)}" for key, each in keywords.items())
        # A table or an environment from elsewhere can only be described.
        return f"rl.{name}({spelt})" if name else f"problem,  # as given: {' '.join(str(value).split())}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(source, value))}]"
    return source(value.tolist()) if hasattr(value, "tolist") else repr(value)
