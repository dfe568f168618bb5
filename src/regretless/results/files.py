"""Writes a set of files so that a failure leaves the earlier ones whole."""

from __future__ import annotations

import functools
import os
import tempfile
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from regretless.base.errors import InputError

Writer: TypeAlias = Callable[[Path], object]

FORMULA_START = r"^(?='*(?:\s*[=+\-@]|[\t\r]))"
CELLS_WORTH_DUCKDB = 300_000
"""DuckDB writes five times as fast as pandas, but takes a tenth of a second to import."""


def write_all(folder: Path, writers: Mapping[str, Writer]) -> list[Path]:
    """Write each named file beside its place, and move them in only when all are complete."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as drafts:
        for name, write in writers.items():
            write(Path(drafts, name))
        return [Path(drafts, name).replace(folder / name) for name in writers]


def file_path(path: str | PathLike[str], example: str) -> Path:
    """Check that a path is not that of a folder."""
    if (path := Path(path)).is_dir():
        raise InputError(f"path must name a file, got the folder {path}; try {path / example}")
    return path


def require_writable(folder: Path, flag: str) -> None:
    """Refuse, before any long work, a folder that cannot be made or written to."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(
            f"cannot write to {folder}: {existing} is not a writable folder; choose another with {flag}"
        )


def content_writer(content: str | bytes) -> Writer:
    """Return a writer of these bytes, or of this text in UTF-8."""
    return lambda path: path.write_bytes(content.encode() if isinstance(content, str) else content)


def csv_writers(frames: Mapping[str, pd.DataFrame]) -> dict[str, Writer]:
    """Return a writer of NAME.csv for each frame."""
    return {f"{name}.csv": functools.partial(write_csv, frame) for name, frame in frames.items()}


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a frame for spreadsheets: a byte-order mark means UTF-8, and an apostrophe means text."""
    text = frame.select_dtypes(exclude=["number", "bool"])
    quoted = {str(name): text[name].str.replace(FORMULA_START, "'", regex=True) for name in text}
    marked = frame.assign(**quoted).rename(columns={frame.columns[0]: f"\ufeff{frame.columns[0]}"})
    if marked.size < CELLS_WORTH_DUCKDB:
        marked.to_csv(path, index=False)
        return
    import duckdb

    try:
        with duckdb.connect() as database:
            database.from_df(marked).write_csv(str(path.absolute()))
    except duckdb.IOException as error:
        raise OSError(str(error)) from None
