"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import regretless
from regretless.base.errors import InputError
from regretless.cli.evaluate import evaluate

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
    typer.Option("--out", "-o", help="The folder for plots and CSV files. [default: results/NAME]"),
]
Steps = Annotated[int | None, typer.Option(help="The length of a bandit run.")]
Runs = Annotated[int | None, typer.Option(help="Independent runs of each rule.")]
Rng = Annotated[int | None, typer.Option("--rng", "--seed", help="The seed; the same one repeats a result.")]
Workers = Annotated[int | None, typer.Option(help="Threads. [default: one for each core]")]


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
    file: Annotated[Path, typer.Argument(help="An experiment file in TOML.")],
    out: Out = None,
    steps: Steps = None,
    runs: Runs = None,
    rng: Rng = None,
    workers: Workers = None,
) -> None:
    """Run an experiment file: print the table, and write plots and CSV files. Flags override the file."""
    from regretless.cli.experiment import read_experiment

    carry_out(
        read_experiment(file),
        out or Path("results", file.stem),
        steps=steps,
        runs=runs,
        rng=rng,
        workers=workers,
    )


@app.command()
def compare(
    rules: Annotated[list[str], typer.Argument(help='Rules, such as "EpsilonGreedy(0.1)" "UCB(c=2)".')],
    problem: Annotated[
        str, typer.Option(help='A name, or a call such as "GaussianBandit(arms=5, sd=2)".')
    ] = "",
    arms: Annotated[int | None, typer.Option(help="The number of arms.")] = None,
    means: Annotated[str | None, typer.Option(help="The arms' true means, such as 0.1,0.5,0.9.")] = None,
    out: Out = None,
    steps: Steps = None,
    runs: Runs = None,
    rng: Rng = None,
    workers: Workers = None,
) -> None:
    """Compare rules without a file. By default: 1,000 runs of 1,000 steps on the 10-armed testbed."""
    from regretless.cli import expressions
    from regretless.cli.experiment import Experiment, read_rules

    settings = given(arms=arms, means=means and split_numbers("--means", means))
    built = expressions.parse(
        problem or ("GaussianBandit" if settings else "GaussianBandit(arms=10)"), **settings
    )
    experiment = Experiment(built, read_rules(rules), {"steps": 1000})
    carry_out(experiment, out or Path("results", "compare"), steps=steps, runs=runs, rng=rng, workers=workers)


app.command()(evaluate)


@app.command("list")
def list_catalogue() -> None:
    """List the problems, rules and schedules, with their settings."""
    from regretless.cli.catalogue import listing

    print("\n".join(listing()), end="")


def given(**flags: Any) -> dict[str, Any]:
    """Drop the flags that were left out."""
    return {name: value for name, value in flags.items() if value is not None}


def split_numbers(flag: str, text: str) -> list[float]:
    """Read numbers with commas between them."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} must be numbers with commas between, such as 0.1,0.5, got {text!r}"
        ) from None


def carry_out(experiment: Experiment, folder: Path, **flags: Any) -> None:
    """Run an experiment, print its table and save its files."""
    experiment = dataclasses.replace(experiment, options=experiment.options | given(**flags))
    experiment.check(folder)
    result = experiment.run()
    print(repr(result))
    saved = experiment.save(result, folder)
    print(f"Wrote {', '.join(path.name for path in saved)} to {folder}", file=sys.stderr)


def main() -> None:
    """Run the command, reporting bad input in one line."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="regretless")
    except (InputError, OSError, MemoryError) as error:
        cause = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        )
        print(f"error: {cause or 'out of memory'}", file=sys.stderr)
        sys.exit(2)
