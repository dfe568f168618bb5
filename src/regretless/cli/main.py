"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

import atexit
import dataclasses
import gc
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import regretless
from regretless.base.errors import InputError
from regretless.cli.evaluate import evaluate
from regretless.cli.flags import given, split_numbers
from regretless.cli.solve import solve

if TYPE_CHECKING:
    from regretless.cli.experiment import Experiment

app = typer.Typer(
    help="Multi-armed bandits and tabular reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Out = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", help="The folder for the report, plots and CSV files. [default: results/NAME]"
    ),
]
Steps = Annotated[int | None, typer.Option(help="The length of a bandit run.")]
Episodes = Annotated[int | None, typer.Option(help="The length of a run on a problem with states.")]
Runs = Annotated[int | None, typer.Option(help="Independent runs of each rule.")]
Precision = Annotated[float | None, typer.Option(help="Add runs until the intervals are within ± this much.")]
MostRuns = Annotated[int | None, typer.Option(help="The limit on runs for --precision. [default: 1000000]")]
RankBy = Annotated[str | None, typer.Option(help="The measure to rank by, such as regret. [default: reward]")]
Rng = Annotated[int | None, typer.Option("--rng", "--seed", help="The seed; the same one repeats a result.")]
Workers = Annotated[int | None, typer.Option(help="Threads. [default: one for each core]")]
Device = Annotated[str | None, typer.Option(help="cpu, or cuda for a GPU. [default: cpu]")]
Scheduler = Annotated[
    str | None, typer.Option(help="The address of a Dask scheduler to spread the runs over.")
]


def show_version(wanted: bool) -> None:
    """Print the version and stop."""
    if wanted:
        print(f"regretless {regretless.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version.")
    ] = False,
) -> None:
    """Take the options that come before a command."""


@app.command()
def run(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="An experiment file in TOML.")],
    out: Out = None,
    steps: Steps = None,
    episodes: Episodes = None,
    runs: Runs = None,
    precision: Precision = None,
    most_runs: MostRuns = None,
    rank_by: RankBy = None,
    rng: Rng = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Run an experiment file: print the verdict, and write a report and tables. Flags override the file."""
    from regretless.cli.experiment_files import read_experiment

    carry_out(read_experiment(file), out or Path("results", file.stem), context.params)


@app.command()
def compare(
    context: typer.Context,
    rules: Annotated[
        list[str], typer.Argument(help='Rules, such as "EpsilonGreedy(0.1)" "sweep(UCB, c=[1, 2])".')
    ],
    problem: Annotated[
        str, typer.Option(help='A name such as cliff, or a call such as "GaussianBandit(arms=5, sd=2)".')
    ] = "",
    arms: Annotated[int | None, typer.Option(help="The number of arms.")] = None,
    means: Annotated[str | None, typer.Option(help="The arms' true means, such as 0.1,0.5,0.9.")] = None,
    out: Out = None,
    steps: Steps = None,
    episodes: Episodes = None,
    runs: Runs = None,
    precision: Precision = None,
    most_runs: MostRuns = None,
    rank_by: RankBy = None,
    rng: Rng = None,
    workers: Workers = None,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Compare rules without a file. By default: 1,000 runs of 1,000 steps on the 10-armed testbed."""
    from regretless.cli import expressions
    from regretless.cli.experiment import Experiment
    from regretless.cli.experiment_files import read_rules

    settings = given(arms=arms, means=means and split_numbers("--means", means))
    built = expressions.parse(
        problem or ("GaussianBandit" if settings else "GaussianBandit(arms=10)"), **settings
    )
    length = {"steps": 1000} if isinstance(built, regretless.Bandit) else {"episodes": 500}
    carry_out(Experiment(built, read_rules(rules), length), out or Path("results", "compare"), context.params)


app.command()(solve)


app.command()(evaluate)


@app.command("list")
def list_catalogue() -> None:
    """List the problems, rules and schedules, with their settings."""
    from regretless.cli.catalogue import listing

    print("\n".join(listing()), end="")


@app.command()
def examples(folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path("examples")) -> None:
    """Copy the example files into a folder, leaving alone any that are there."""
    package = Path(regretless.__file__).parent
    # A wheel holds them in the package, and a checkout beside src.
    source = package / "examples" if (package / "examples").is_dir() else package.parents[1] / "examples"
    folder.mkdir(parents=True, exist_ok=True)
    for example in sorted(source.glob("*.*")):
        if not (folder / example.name).exists():
            shutil.copyfile(example, folder / example.name)
        print(folder / example.name)


def carry_out(experiment: Experiment, folder: Path, flags: dict[str, Any]) -> None:
    """Run an experiment, print its table and verdict, and save its files."""
    from regretless.cli.experiment import SIMULATE_KEYS

    overrides = given(**{name: flags.get(name) for name in SIMULATE_KEYS})
    experiment = dataclasses.replace(experiment, options=experiment.options | overrides)
    experiment.check(folder)
    result = experiment.run(flags["scheduler"])
    print(f"{result!r}\n\n{result.verdict()}")
    saved = experiment.save(result, folder)
    print(f"Wrote {', '.join(path.name for path in saved)} to {folder}", file=sys.stderr)


def main() -> None:
    """Run the command, reporting bad input in one line."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Imports and the compiler make millions of objects. Collecting them, also at exit, would add a quarter.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="regretless")
    except (InputError, OSError, MemoryError) as error:
        cause = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        )
        print(f"error: {cause or 'out of memory'}", file=sys.stderr)
        sys.exit(2)
