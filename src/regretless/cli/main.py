"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

import atexit
import gc
import shutil
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import regretless
from regretless.base.errors import InputError
from regretless.cli import agent
from regretless.cli.evaluate import evaluate
from regretless.cli.flags import Commands
from regretless.cli.own_code import RuleFiles
from regretless.cli.run import compare, run
from regretless.cli.solve import solve

app = typer.Typer(
    cls=Commands,
    help="Multi-armed bandits and tabular reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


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


app.command()(run)
app.command()(compare)
app.command()(solve)
app.command()(evaluate)


app.add_typer(agent.app, name="agent")


@app.command("list")
def list_catalogue(rule_files: RuleFiles = None) -> None:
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


def main() -> None:
    """Run the command, reporting bad input in one line."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Imports and the compiler make millions of objects. Collecting them, also at exit, would add a quarter.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    try:
        app(prog_name="regretless")
    except (InputError, OSError, MemoryError) as error:
        from regretless.store.locations import without_passwords

        cause = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        )
        print(f"error: {without_passwords(str(cause or 'out of memory'))}", file=sys.stderr)
        sys.exit(2)
