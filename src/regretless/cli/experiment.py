"""An experiment as the command carries it out: checked, run and saved."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from regretless.api.designs import Design, design_of
from regretless.api.kinds.base import Request
from regretless.api.kinds.registry import result_type
from regretless.api.simulation import simulate
from regretless.base import checks
from regretless.base.errors import InputError
from regretless.cli import expressions, own_code
from regretless.engine.executors import checked_executor
from regretless.engine.meters import require_recorded
from regretless.engine.workers import Workers
from regretless.results import files, report, sweep_lines

SIMULATE_KEYS = tuple(
    name
    for name, parameter in inspect.signature(simulate).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY and name != "executor"
)
"""The options of `simulate` that a file or a flag can set."""
DESIGN_KEYS = (*Request._fields, "points", "spacing", "keep_curves")
PICTURE_KEYS = ("sweep", "size", "y_limits", "log_y", "levels")
"""The keys of a plot that are not passed on to the result."""


@dataclass(frozen=True)
class Experiment:
    """A problem or several, rules, the other arguments of `simulate`, and plots."""

    problem: Any
    rules: dict[str, Any]
    options: dict[str, Any]
    plots: dict[str, dict[str, Any]] | None = None
    """The arguments of `report.picture` by file name; None for the usual plots."""

    def carry_out(self, flags: dict[str, Any]) -> dict[str, files.Writer]:
        """Simulate, print the table and the verdict, and return the writers of the files by name."""
        options = self.options | {key: flags[key] for key in SIMULATE_KEYS if key in flags}
        if "record" in options:
            options["record"] = with_own_measures(options["record"])
        self.check_plots(
            design_of(
                self.problem, self.rules, **{key: options[key] for key in DESIGN_KEYS if key in options}
            )
        )
        if "save" in flags:
            files.require_writable(files.file_path(flags["save"], "result.zip").parent, "--save")
        result = replace(self, options=options).run(flags.get("scheduler"))
        answer = f"{result!r}\n\n{result.verdict()}"
        print(answer)
        if "save" in flags:
            result.save(flags["save"])
        return self.writers(result, answer)

    def check_plots(self, design: Design) -> None:
        """Find now the faults that would otherwise show only after a long simulation."""
        job, kind = design.first_job, result_type(design.first_job)
        shortest = min(
            (each for jobs in design.jobs.values() for each in jobs.values()), key=lambda each: each.length
        )
        for name, plot in (self.plots or {}).items():
            arguments = {key: value for key, value in plot.items() if key not in PICTURE_KEYS}
            with located(f"plot {name}"):
                if not plot["sweep"]:
                    kind._check_plot(shortest, **arguments)
                    continue
                require_recorded(job, arguments.get("measure"))
                checks.choice("measure", arguments.get("measure", "reward"), kind._measure_names(job))
                if not design.axes:
                    sweep_lines.lines(self.rules, arguments.get("setting"))
                elif "setting" in arguments:
                    raise InputError("a study is drawn against its problems or horizons; leave setting out")

    def run(self, scheduler: str | None = None) -> Any:
        """Simulate, here or on a scheduler's cluster."""
        if scheduler is None:
            return simulate(self.problem, self.rules, **self.options)
        with dask_client(scheduler) as client:
            own_code.upload_files(client)
            result = simulate(self.problem, self.rules, **self.options, executor=client)
            for each in report.results_in(result):
                each._workers = Workers(executor=checked_executor(client))
                each.ranking()  # the winner's fresh runs, while the cluster is at hand
        return result

    def writers(self, result: Any, answer: str) -> dict[str, files.Writer]:
        """Return the writers of the report, the plots and the tables."""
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
            "experiment.txt": f"{answer}\n",
            "summary.md": result.to_markdown(),
            "summary.tex": result.to_latex(),
        }
        frames = result.frames() | {
            "summary": result.summary(result._shown_measures()).reset_index(),
            "ranking": result.ranking().reset_index(),
            "risk": result.risk().reset_index(),
        }
        writers = {name: files.content_writer(content) for name, content in (texts | pictures).items()}
        return writers | files.csv_writers(frames)


def with_own_measures(record: Any) -> list[Any]:
    """Build the entries of `record` that are calls, such as "Switches()"."""
    entries = record if isinstance(record, list) else [record]
    return [expressions.parse(each) if isinstance(each, str) and "(" in each else each for each in entries]


def dask_client(address: str) -> Any:
    """Connect to a scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask: in a clone, pip install ".[dask]"') from None
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach the scheduler {address!r}: {error}; give its tcp://HOST:PORT"
        ) from None


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Say where in the input an error arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
