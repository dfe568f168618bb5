"""Experiment files: TOML that says what a call of `simulate` or `solve` would, and which plots to draw."""

from __future__ import annotations

import contextlib
import inspect
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import regretless
from regretless.base import checks
from regretless.base.errors import InputError, suggestion
from regretless.base.fields import Interval
from regretless.cli import catalogue, expressions
from regretless.cli.exact_experiment import ExactExperiment
from regretless.cli.experiment import PICTURE_KEYS, SIMULATE_KEYS, Experiment, located

PLOT_KEYS = ("measure", "file", "size")
NONE = ("None", "none")
PICTURE_SUFFIXES = (".png", ".pdf", ".svg")


def read_experiment(path: Path) -> Experiment | ExactExperiment:
    """Read and check an experiment file."""
    with located(str(path)):
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError(
                "this is not UTF-8 text, as TOML must be; save it with the encoding UTF-8"
            ) from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"this is not valid TOML: {error}") from None
        if "solve" in table:
            return read_exact(table, path.parent)
        require_known(table, ("problem", "problems", "rules", "plots", *SIMULATE_KEYS))
        problem = read_problems(table, path.parent)
        require_key(table, "rules", '["EpsilonGreedy(0.1)"]')
        plots = read_plots(table["plots"], simulation_plot) if "plots" in table else None
        options = {key: table[key] for key in SIMULATE_KEYS if key in table}
        return Experiment(problem, read_rules(table["rules"]), options, plots)


def read_exact(table: dict[str, Any], folder: Path) -> ExactExperiment:
    """Read a file that has `solve` in place of rules."""
    require_known(table, ("problem", "solve", "plots"))
    if not isinstance(options := table["solve"], dict):
        raise InputError(f"solve must be a table such as {{ discount = 0.9 }}, got {checks.shown(options)}")
    with located("solve"):
        require_known(options, list(inspect.signature(regretless.solve).parameters)[1:])
    return ExactExperiment(
        read_problems(table, folder), options, read_plots(table.get("plots", "values"), exact_plot)
    )


def read_problems(table: dict[str, Any], folder: Path) -> Any:
    """Build the problem, or a list of them, or a dict of them by label."""
    with contextlib.chdir(folder):  # a maze's file is found from here
        if "problems" not in table:
            require_key(table, "problem", '"GaussianBandit(arms=10)"')
            with located("problem"):
                return read_entry(table["problem"])
        if "problem" in table:
            raise InputError("problem and problems are both given; keep one")
        with located("problems"):
            if isinstance(entries := table["problems"], dict) and "type" not in entries:
                return {label: read_entry(entry) for label, entry in entries.items()}
            return [problem for entry in as_list(entries) for problem in as_list(read_entry(entry))]


def require_key(table: dict[str, Any], key: str, example: str) -> None:
    """Refuse a file that lacks a key."""
    if key not in table:
        raise InputError(f"{key} is missing; above any [table], add a line such as {key} = {example}")


def require_known(table: dict[str, Any], keys: Iterable[str]) -> None:
    """Refuse a key that would otherwise be ignored."""
    for key in table:
        if key not in keys:
            hint = "did you mean 'rng'?" if key == "seed" else suggestion(key, keys)
            raise InputError(f"unknown key {key!r}; {hint}")


def as_list(entries: Any) -> list[Any]:
    """Let one entry stand for a list of one."""
    return entries if isinstance(entries, list) else [entries]


def read_entry(entry: Any) -> Any:
    """Build a rule, problem, schedule or sweep from an expression, or from a table with a `type`."""
    if isinstance(entry, str):
        return expressions.parse(entry)
    if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
        raise InputError(
            f'expected "Name(settings)", or a table with type = "Name", got {checks.shown(entry)}'
        )
    maker = catalogue.look_up(entry["type"])
    own = inspect.signature(maker).parameters
    if isinstance(maker, type) and issubclass(maker, regretless.TabularRule):
        entry = with_features(entry)
    if misplaced := [key for key in entry if key in SIMULATE_KEYS and key not in own]:
        raise InputError(f"{misplaced[0]} belongs to the whole experiment; move it above the first [table]")
    settings = {key: read_setting(value) for key, value in entry.items() if key not in ("type", "sweep")}
    if "sweep" not in entry:
        return catalogue.build(entry["type"], [], settings)
    fixed = {name: [value] for name, value in settings.items()}
    return regretless.sweep(maker, **fixed, **read_sweep(entry["sweep"], fixed))  # type: ignore[arg-type]


def with_features(table: Any) -> Any:
    """Build the features that a rule's table, or its sweep, spells as expressions such as "Bins(10)"."""

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(built, value))
        return expressions.parse(value) if isinstance(value, str) and value not in NONE else value

    if not isinstance(table, dict):
        return table
    readers = {"features": built, "sweep": with_features}
    return {key: readers[key](value) if key in readers else value for key, value in table.items()}


def read_sweep(table: Any, fixed: Iterable[str]) -> dict[str, list[Any]]:
    """Return the values to try for each swept setting. TOML has no None, so the string stands for it."""
    if not isinstance(table, dict):
        raise InputError(
            f"sweep must be a table such as {{ epsilon = [0.01, 0.1] }}, got {checks.shown(table)}"
        )
    if twice := table.keys() & fixed:
        raise InputError(f"{min(twice)} is both fixed and swept; give it once")
    return {
        name: [
            each
            for value in as_list(values)
            for each in (
                as_list(read_entry(value)) if isinstance(value, dict) else [None if value in NONE else value]
            )
        ]
        for name, values in table.items()
    }


def read_setting(value: Any) -> Any:
    """Build the schedules and ranges within a setting."""
    return read_entry(value) if isinstance(value, dict) and "type" in value else value


def read_rules(entries: Any) -> dict[str, Any]:
    """Build the rules and their labels."""
    from regretless.engine.jobs import labelled

    labels: list[Any] = []
    rules = []
    for number, entry in enumerate(as_list(entries), 1):
        with located(f"rule {number}"):
            label = entry.pop("label", None) if isinstance(entry, dict) else None
            built = as_list(read_entry(entry))
            labels += [label] * len(built) if label is None or len(built) == 1 else swept_labels(label, built)
            rules += built
    labels = [own if label is None else label for label, own in zip(labels, labelled(rules), strict=True)]
    return dict(zip(checks.distinct_names("label", labels), rules, strict=True))


def swept_labels(label: str, rules: list[Any]) -> list[str]:
    """Follow a sweep's label with the settings that tell its rules apart."""
    from regretless.results import sweep_lines

    varied = sweep_lines.varied({str(number): rule for number, rule in enumerate(rules)})
    return [sweep_lines.labelled_by(str(label), settings) for settings in varied.values()]


def read_plots(entries: Any, read_plot: Callable[[dict[str, Any]], str]) -> dict[str, dict[str, Any]]:
    """Return each plot's arguments by file name. `read_plot` checks a plot's own keys, and names it."""
    plots: dict[str, dict[str, Any]] = {}
    for number, entry in enumerate(as_list(entries), 1):
        with located(f"plot {number}"):
            plot = (
                dict(entry)
                if isinstance(entry, dict)
                else {"sweep": True}
                if entry == "sweep"
                else {"measure": entry}
            )
            usual_name = f"{read_plot(plot)}.png"
            name = str(plot.pop("file", usual_name))
            if Path(name).name != name or Path(name).suffix not in PICTURE_SUFFIXES:
                raise InputError(f"file must be a plain name that ends in .png, .pdf or .svg, got {name!r}")
            if name in plots:
                raise InputError(f'{name} is drawn twice; give this plot its own name with file = "..."')
            if "size" in plot and len(checks.reals("size", plot["size"], 1, 50)) != 2:
                raise InputError(f"size must be [width, height] in inches, got {checks.shown(plot['size'])}")
            plots[name] = plot
    return plots


def simulation_plot(plot: dict[str, Any]) -> str:
    """Check the keys of a result's plot, and return its usual name."""
    sweep = checks.flag("sweep", plot.setdefault("sweep", False))
    checks.flag("log_y", plot.get("log_y", False))
    if "y_limits" in plot:
        Interval().checked("y_limits", plot["y_limits"])
    if not isinstance(levels := plot.get("levels", {}), dict):
        raise InputError(f"levels must be a table such as {{ optimal = 0.05 }}, got {checks.shown(levels)}")
    for label, height in levels.items():
        checks.real(f"the level {label!r}", height)
    own_keys = ("setting",) if sweep else ("start", "log_x", "quantiles", "runs")
    require_known(plot, dict.fromkeys([*PLOT_KEYS, *PICTURE_KEYS, *own_keys]))
    return "sweep" if sweep else str(plot.get("measure", "reward"))


def exact_plot(plot: dict[str, Any]) -> str:
    """Check the keys of a solution's plot, and return its usual name."""
    require_known(plot, (*PLOT_KEYS, "sweeps", "in_place", "improvements"))
    return next(
        (key for key in ("sweeps", "improvements") if key in plot), str(plot.get("measure", "values"))
    )
