"""`regretless agent`: look after a stored agent while its workers go on serving."""

from __future__ import annotations

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

import regretless
from regretless.base.errors import InputError
from regretless.cli.evaluate import read_pending

app = typer.Typer(
    help="Look after an agent in a file or in PostgreSQL.", no_args_is_help=True, rich_markup_mode=None
)

Place = Annotated[str, typer.Argument(help="An agent's file, or a URL such as postgresql://user@host/shop.")]
Name = Annotated[str | None, typer.Option(help="Which of a PostgreSQL database's agents. [default: default]")]
Arms = Annotated[list[str], typer.Argument(help="The arms' names.")]
SECONDS_IN = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


@app.command()
def status(
    place: Place,
    name: Name = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write one JSON object.")] = False,
) -> None:
    """Show the rule, the settings, and each arm's decisions and estimate."""
    from regretless.cli.agent_status import Status

    found = Status.of(place, name)
    print(found.as_json() if as_json else found)


@app.command()
def add(place: Place, arms: Arms, name: Name = None) -> None:
    """Put new or retired arms in play."""
    with regretless.DurableAgent(place, name=name) as agent:
        agent.add_arms(as_named(arms, place, name))
        print(f"In play: {', '.join(map(str, agent.arms))}")


@app.command()
def retire(place: Place, arms: Arms, name: Name = None) -> None:
    """Stop choosing some arms. Their rewards are still taken."""
    with regretless.DurableAgent(place, name=name) as agent:
        agent.retire_arms(as_named(arms, place, name))
        print(f"In play: {', '.join(map(str, agent.arms))}")


@app.command()
def export(
    place: Place,
    file: Annotated[Path | None, typer.Argument(help="A new CSV file. [default: standard output]")] = None,
    name: Name = None,
    pending: Annotated[
        str, typer.Option(help='For decisions with no reward yet: "keep", "wait", "drop" or a reward.')
    ] = "keep",
) -> None:
    """Write the decisions as CSV."""
    import pandas as pd

    from regretless.results.files import FORMULA_START, write_all, write_csv
    from regretless.store.locations import new_file
    from regretless.store.reading import read_decisions

    target = file and new_file(file)
    if target and target.suffix.lower() != ".csv":
        raise InputError(f"the decisions are written as CSV, got {target.name}; end the name with .csv")
    frame = read_decisions(place, read_pending(pending), name=name)  # type: ignore[arg-type]
    frame = frame.astype({"arm": str, "time": str})
    for column in {"offered", "available"}.intersection(frame.columns):
        # A name that looks like a formula gains an apostrophe, and must read the same in every column.
        cells = {
            arms: json.dumps([re.sub(FORMULA_START, "'", str(arm)) for arm in arms], ensure_ascii=False)
            for arms in set(frame[column].dropna())
        }
        frame[column] = pd.Series([cells.get(arms, "") for arms in frame[column]], dtype=str)
    for column in {"context", "arm_features"}.intersection(frame.columns):
        frame[column] = pd.Series(
            ["" if each is None else json.dumps(each) for each in frame[column]], dtype=str
        )

    def write_private(path: Path) -> None:
        write_csv(frame, path)
        path.chmod(0o600)

    if target:
        # It holds users' contexts, and ids under which anyone could report.
        write_all(target.parent, {target.name: write_private})
        print(f"Wrote {len(frame):,} decisions to {file}", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_csv(frame, Path(folder, "decisions.csv"))
        sys.stdout.write(Path(folder, "decisions.csv").read_text(encoding="utf-8-sig"))


@app.command()
def backup(
    place: Place, file: Annotated[Path, typer.Argument(help="A new file.")], name: Name = None
) -> None:
    """Copy the whole agent, as it is at one moment, to a file that DurableAgent opens."""
    from regretless.store.reading import back_up

    back_up(place, file, name=name)
    print(f"Wrote {file}", file=sys.stderr)


@app.command()
def forget(
    place: Place,
    keys: Annotated[list[str], typer.Argument(help="The keys that decide(key=) was given.")],
    name: Name = None,
) -> None:
    """Remove some people's keys and contexts. Their decisions and rewards stay, anonymous."""
    from regretless.base import checks

    with regretless.DurableAgent(place, name=name) as agent:
        print(f"Forgot the key and context of {checks.counted(agent.forget(key=[*keys]), 'decision')}")


@app.command()
def prune(
    place: Place,
    older_than: Annotated[str, typer.Option(help="An age with its unit, such as 90d, 12h, 30m or 45s.")],
    name: Name = None,
) -> None:
    """Remove old decisions for good. What was learned from them, and the verdict, are kept."""
    from regretless.base import checks

    if not (age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([dhms])", older_than)):
        raise InputError(
            f"--older-than must be a number and one of d, h, m and s, as in 90d, got {older_than!r}"
        )
    with regretless.DurableAgent(place, name=name) as agent:
        print(
            f"Pruned {checks.counted(agent.prune(older_than=float(age[1]) * SECONDS_IN[age[2]]), 'decision')}"
        )


@app.command()
def upgrade(place: Place, name: Name = None) -> None:
    """Move an agent to this release's format now, and not at its first write. Older workers then stop."""
    from regretless.store.reading import opened
    from regretless.store.records import FORMAT

    with opened(place, name) as store, store.transaction(writing=True):
        print(f"{store} has format {FORMAT}", file=sys.stderr)


def as_named(arms: list[str], place: str, name: str | None) -> list[Any]:
    """Read arms as the agent names them. A new one is an integer if it and all the others are."""
    from regretless.store.reading import opened, outline

    with opened(place, name) as store:
        known = {str(arm): arm for arm in outline(store).names}
    if all(isinstance(arm, int) for arm in known.values()):
        known |= {arm: int(arm) for arm in arms if arm.isdecimal() and str(int(arm)) == arm}
    return [known.get(arm, arm) for arm in arms]
