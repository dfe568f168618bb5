"""`regretless run` and `regretless compare`. Nothing heavy is imported until they run."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import regretless
from regretless.cli.flags import count, given, split_numbers
from regretless.cli.own_code import RuleFiles

if TYPE_CHECKING:
    from regretless.cli.exact_experiment import ExactExperiment
    from regretless.cli.experiment import Experiment

count_option = functools.partial(Option, parser=count, metavar="COUNT")


def shared_flags(
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="The folder for the report, plots and CSV files. [default: results/NAME]"),
    ] = None,
    save: Annotated[
        Path | None, Option(help="Also write the result to this file, for regretless.load.")
    ] = None,
    rule_files: RuleFiles = None,
    steps: Annotated[int | None, count_option(help="The length of a run in steps.")] = None,
    episodes: Annotated[
        int | None, count_option(help="The length of a run on a problem with states.")
    ] = None,
    runs: Annotated[int | None, count_option(help="Independent runs of each rule.")] = None,
    first_run: Annotated[int | None, count_option(help="The number of the first run. [default: 0]")] = None,
    precision: Annotated[
        float | None, Option(help="Add runs until the intervals are within ± this much.")
    ] = None,
    most_runs: Annotated[
        int | None, count_option(help="The limit on runs for --precision. [default: 1000000]")
    ] = None,
    rank_by: Annotated[
        str | None, Option(help="The measure to rank by, such as regret. [default: reward]")
    ] = None,
    stop_at_confidence: Annotated[
        float | None,
        Option(help="End each bandit run's experiment when an arm is best with this confidence."),
    ] = None,
    margin: Annotated[
        float | None,
        Option(help="With that, also end it when an arm cannot be worse than the best by more than this."),
    ] = None,
    min_probability: Annotated[
        float | None, Option(help="The least chance of each arm, as in an agent. [default: 0]")
    ] = None,
    record: Annotated[
        list[str] | None, Option(help='A further curve, such as simple_regret or "MyMeasure()". Repeatable.')
    ] = None,
    points: Annotated[int | None, Option(help="The most points on a curve. [default: 10000]")] = None,
    spacing: Annotated[str | None, Option(help="How they are spaced: even or log. [default: even]")] = None,
    keep_curves: Annotated[
        bool | None, Option("--keep-curves", help="Keep each run's curves, for quantile bands and --save.")
    ] = None,
    rng: Annotated[
        int | None, Option("--rng", "--seed", help="The seed; the same one repeats a result.")
    ] = None,
    workers: Annotated[int | None, Option(help="Threads. [default: one for each core]")] = None,
    target: Annotated[str | None, Option(help="lanes, scalar or python. [default: the fastest]")] = None,
    device: Annotated[str | None, Option(help="cpu, or cuda for a GPU. [default: cpu]")] = None,
    scheduler: Annotated[
        str | None, Option(help="The address of a Dask scheduler to spread the runs over.")
    ] = None,
) -> None:
    """Declare the flags of both commands. Those named like an option of `simulate` are passed to it."""


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the shared flags in place of a command's `**flags`."""
    *own, _ = inspect.signature(command, eval_str=True).parameters.values()
    shared = inspect.signature(shared_flags, eval_str=True).parameters.values()
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return command


@with_shared_flags
def run(file: Annotated[Path, typer.Argument(help="An experiment file in TOML.")], **flags: Any) -> None:
    """Run an experiment file: print the verdict, and write a report and tables. Flags override the file."""
    from regretless.cli.experiment_files import read_experiment

    carry_out(read_experiment(file), file.stem, flags)


@with_shared_flags
def compare(
    rules: Annotated[
        list[str], typer.Argument(help='Rules, such as "EpsilonGreedy(0.1)" "sweep(UCB, c=[1, 2])".')
    ],
    problem: Annotated[
        str, Option(help='A name such as cliff, or a call such as "GaussianBandit(arms=5, sd=2)".')
    ] = "",
    arms: Annotated[int | None, count_option(help="The number of arms.")] = None,
    means: Annotated[str | None, Option(help="The arms' true means, such as 0.1,0.5,0.9.")] = None,
    **flags: Any,
) -> None:
    """Compare rules without a file. By default: 1,000 runs of 1,000 steps on the 10-armed testbed."""
    from regretless.cli import expressions
    from regretless.cli.experiment import Experiment
    from regretless.cli.experiment_files import read_rules

    settings = given(arms=arms, means=means and split_numbers("--means", means))
    built = expressions.parse(
        problem or ("GaussianBandit" if settings else "GaussianBandit(arms=10)"), **settings
    )
    first = built[0] if isinstance(built, list) else built
    is_bandit = isinstance(first, regretless.Bandit | regretless.SlateBandit)
    length = {"steps": 1000} if is_bandit or flags["steps"] else {"episodes": 500}
    carry_out(Experiment(built, read_rules(rules), length), "compare", flags)


def carry_out(experiment: Experiment | ExactExperiment, name: str, flags: dict[str, Any]) -> None:
    """Run an experiment, which prints its answer, and write its files, all or none."""
    from regretless.results import files

    folder = flags.pop("out") or Path("results", name)
    files.require_writable(folder, "--out")
    del flags["rule_files"]
    saved = files.write_all(folder, experiment.carry_out(given(**flags)))
    print(f"Wrote {', '.join(path.name for path in saved)} to {folder}", file=sys.stderr)
