"""Reading and copying a stored agent, without its rule and without changing it."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from regretless.store.base import DurableStore, Store
from regretless.store.columns import COLUMN_PAGE, Columns, Page, joined
from regretless.store.decisions import Pending, all_decisions, decisions_frame
from regretless.store.forks import no_fork
from regretless.store.locations import new_file, store_at

if TYPE_CHECKING:
    import pandas as pd


class Outline(NamedTuple):
    """An agent's arms and settings."""

    names: list[Any]
    """Every arm, in the order of joining."""
    retired: set[Any]
    settings: list[dict[str, Any]]
    """All that it has had. The last are in force."""


def outline(store: DurableStore) -> Outline:
    """Follow the changes to an agent's arms and settings."""
    with store.transaction(writing=False):
        origin, events = store.origin()[0], store.control_events()
    names, retired = origin.arms, set[Any]()
    for _, event in events:
        if event.kind == "add":
            names, retired = list(dict.fromkeys(names + event.arms)), retired.difference(event.arms)
        elif event.kind == "retire":
            retired.update(names[code] for code in event.arms)
    return Outline(
        names, retired, [origin.settings, *(event.settings for _, event in events if event.settings)]
    )


@contextlib.contextmanager
def opened(path: str | os.PathLike[str], name: str | None) -> Iterator[DurableStore]:
    """Open a store for a moment."""
    with no_fork(), contextlib.closing(store_at(path, name)) as store:
        yield store


def read_decisions(
    path: str | os.PathLike[str], pending: Pending = "keep", *, name: str | None = None
) -> pd.DataFrame:
    """Return the `decisions(pending)` of the agent in a file, or of a named one in PostgreSQL."""
    with opened(path, name) as store:
        records = all_decisions(store)
        with store.transaction(writing=False):
            origin, controls = store.origin()[0], store.control_events()
    return decisions_frame(records, origin, controls, pending)


def read_columns(store: Store) -> tuple[Columns, str | None]:
    """Return the decisions as arrays, and the summary of those that were pruned before them."""

    def pages() -> Iterator[Page]:
        after, is_full = 0, True
        while is_full:
            with store.transaction(writing=False):
                page = store.columns_after(after)
            yield page
            if is_full := len(page.facts) == COLUMN_PAGE:
                after = int(page.facts["number"][-1])

    def summary() -> str | None:
        with store.transaction(writing=False):
            return found[1] if (found := store.summary()) else None

    while True:
        before, columns = summary(), joined(pages())
        if summary() == before:
            return columns, before


def back_up(path: str | os.PathLike[str], copy: str | os.PathLike[str], *, name: str | None = None) -> None:
    """Write an agent as it is at one moment to a new file, which appears only when it is complete."""
    target = new_file(copy)
    with opened(path, name) as store, tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        store.backup(Path(folder, "draft"))
        Path(folder, "draft").replace(target)
