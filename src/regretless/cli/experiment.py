"""Experiment files: TOML that says what a call of `simulate` would, and which plots to draw."""

from __future__ import annotations

import contextlib
import inspect
import os
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import regretless
from regretless.base import checks
from regretless.base.errors import InputError, suggestion
from regretless.cli import catalogue, expressions
from regretless.engine.executors import checked_executor
from regretless.engine.threads import Crew

if TYPE_CHECKING:
    from regretless.results.base import Result

SIMULATE_KEYS = (
    "steps",
    "episodes",
    "runs",
    "precision",
    "most_runs",
    "rank_by",
    "rng",
    "workers",
    "progress",
    "target",
    "device",
)
PLOT_KEYS = ("measure", "start", "log_x", "file")
SWEEP_PLOT_KEYS = ("sweep", "measure", "setting", "file")
NONE = ("None", "none")
PICTURE_SUFFIXES = (".png", ".pdf", ".svg")


@dataclass(frozen=True)
class Experiment:
    """A problem, rules, the other arguments of `simulate`, and plots."""

    problem: Any
    rules: dict[str, Any]
    options: dict[str, Any]
    plots: dict[str, dict[str, Any]] | None = None
    """The arguments of `report.picture` by file name; None for the usual plots."""

    def check(self, folder: Path) -> None:
        """Find now the faults that would otherwise show only after a long simulation."""
        from regretless.pairing import job_for
        from regretless.results import study
        from regretless.results.answer import total_names
        from regretless.simulation import result_type

        job = job_for(
            self.problem, next(iter(self.rules.values())), *map(self.options.get, ("steps", "episodes"))
        )
        for name, plot in (self.plots or {}).items():
            arguments = dict(plot)
            with located(f"plot {name}"):
                if arguments.pop("sweep"):
                    checks.choice("measure", arguments.get("measure", "reward"), total_names(job))
                    study.lines(self.rules, arguments.get("setting"))
                else:
                    result_type(job).check_plot(job.length, **arguments)
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(
                f"cannot write to {folder}: {existing} is not a writable folder; choose another with --out"
            )

    def run(self, scheduler: str | None = None) -> Result:
        """Simulate, here or on a scheduler's cluster."""
        if scheduler is None:
            return regretless.simulate(self.problem, self.rules, **self.options)  # type: ignore[no-any-return]
        with dask_client(scheduler) as client:
            result: Result = regretless.simulate(self.problem, self.rules, **self.options, executor=client)
            result.crew = Crew(executor=checked_executor(client))
            result.ranking()  # the winner's fresh runs, while the cluster is at hand
        return result

    def save(self, result: Result, folder: Path) -> list[Path]:
        """Write the report, tables and plots into a folder, all or none."""
        from regretless.results import files, report

        plots = report.usual_plots(result) if self.plots is None else self.plots
        pictures = {name: report.picture(result, name, **plots[name]) for name in plots}
        # A page cannot show a PDF, so only those are drawn twice.
        shown = dict(
            (f"{name}.png", report.picture(result, f"{name}.png", **plots[name]))
            if name.endswith(".pdf")
            else (name, drawn)
            for name, drawn in pictures.items()
        )
        texts = {
            "report.html": report.page(result, shown),
            "experiment.txt": f"{result!r}\n\n{result.verdict()}\n",
        }
        frames = result.frames() | {
            "ranking": result.ranking().reset_index(),
            "risk": result.risk().reset_index(),
        }
        writers = {name: files.content_writer(content) for name, content in (texts | pictures).items()}
        return files.write_all(folder, writers | files.csv_writers(frames))


def dask_client(address: str) -> Any:
    """Connect to a scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask: pip install "regretless[dask]"') from None
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach the scheduler {address!r}: {error}; give its tcp://HOST:PORT"
        ) from None


def read_experiment(path: Path) -> Experiment:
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
        require_known(table, ("problem", "rules", "plots", *SIMULATE_KEYS))
        for key, example in (("problem", '"GaussianBandit(arms=10)"'), ("rules", '["EpsilonGreedy(0.1)"]')):
            if key not in table:
                raise InputError(f"{key} is missing; above any [table], add a line such as {key} = {example}")
        with located("problem"), contextlib.chdir(path.parent):  # a maze's file is found from here
            problem = read_entry(table["problem"])
        plots = read_plots(table["plots"]) if "plots" in table else None
        options = {key: table[key] for key in SIMULATE_KEYS if key in table}
        return Experiment(problem, read_rules(table["rules"]), options, plots)


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Say where in the input an error arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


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
    for key in entry.keys() & SIMULATE_KEYS:
        if key not in inspect.signature(catalogue.look_up(entry["type"])).parameters:
            raise InputError(f"{key} belongs to the whole experiment; move it above the first [table]")
    settings = {key: read_setting(value) for key, value in entry.items() if key not in ("type", "sweep")}
    if "sweep" not in entry:
        return catalogue.build(entry["type"], [], settings)
    fixed = {name: [value] for name, value in settings.items()}
    return regretless.sweep(catalogue.look_up(entry["type"]), **fixed, **read_sweep(entry["sweep"], fixed))  # type: ignore[arg-type]


def read_sweep(table: Any, fixed: Iterable[str]) -> dict[str, list[Any]]:
    """Return the values to try for each swept setting. TOML has no None, so the string stands for it."""
    if not isinstance(table, dict):
        raise InputError(
            f"sweep must be a table such as {{ epsilon = [0.01, 0.1] }}, got {checks.shown(table)}"
        )
    for name in table.keys() & fixed:
        raise InputError(f"{name} is both fixed and swept; give it once")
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
    return read_entry(value) if isinstance(value, dict) else value


def read_rules(entries: Any) -> dict[str, Any]:
    """Build the rules and their labels."""
    from regretless.pairing import labelled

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
    from regretless.results import study

    varied = study.varied({str(number): rule for number, rule in enumerate(rules)})
    return [study.labelled_by(str(label), settings) for settings in varied.values()]


def read_plots(entries: Any) -> dict[str, dict[str, Any]]:
    """Return each plot's arguments by file name."""
    plots: dict[str, dict[str, Any]] = {}
    for number, entry in enumerate(as_list(entries), 1):
        with located(f"plot {number}"):
            arguments = (
                dict(entry)
                if isinstance(entry, dict)
                else {"sweep": True}
                if entry == "sweep"
                else {"measure": entry}
            )
            sweep = checks.flag("sweep", arguments.pop("sweep", False))
            require_known(arguments, SWEEP_PLOT_KEYS if sweep else PLOT_KEYS)
            name = str(
                arguments.pop("file", f"{'sweep' if sweep else arguments.get('measure', 'reward')}.png")
            )
            if Path(name).name != name or Path(name).suffix not in PICTURE_SUFFIXES:
                raise InputError(f"file must be a plain name that ends in .png, .pdf or .svg, got {name!r}")
            if name in plots:
                raise InputError(f'{name} is drawn twice; give this plot its own name with file = "..."')
            plots[name] = arguments | {"sweep": sweep}
    return plots
