"""Tells the format of a file from its contents, and reads it in parts."""

from __future__ import annotations

import contextlib
import gzip
import io
import itertools
import json
import sys
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TextIO

import pandas as pd

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.readers.columnar import parquet_parts
from regretless.readers.delimited import delimited_parts
from regretless.readers.layout import HEADER_WITHIN, Layout, find_header
from regretless.readers.parts import Part, filled_rows

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LINES_AT_ONCE = 2**15
SQLITE, PARQUET, ZIP, OLD_EXCEL = b"SQLite format 3\0", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
"""An Excel workbook is a zip archive with the first, and an OpenDocument one with the second."""
DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, zstd.ZstdError)


@contextlib.contextmanager
def open_zipped(path: Path, mode: str) -> Iterator[IO[bytes]]:
    """Open the one file of a zip archive."""
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if not (each.is_dir() or is_hidden(each.filename))]
        if len(members) != 1:
            raise InputError(f"this archive holds {len(members):,} files; unpack it, and give one's path")
        try:
            file = archive.open(members[0])
        except RuntimeError as error:  # a password, or a method of compression that Python lacks
            raise InputError(f"this archive cannot be opened ({error}); unpack it first") from None
        with file:
            if file.read(len(ZIP)) in (PARQUET, ZIP, OLD_EXCEL):
                raise InputError("this archive does not hold text; unpack it, and give that file's path")
            file.seek(0)
            yield file


def is_hidden(member: str) -> bool:
    """Tell whether a file in an archive is one that macOS adds."""
    return member.startswith("__MACOSX/") or member.endswith(".DS_Store")


DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\x28\xb5\x2f\xfd": zstd.open, ZIP: open_zipped}
"""By the bytes with which each format starts."""


def is_workbook(path: Path) -> bool:
    """Tell a workbook from other files, and from other zip archives."""
    if not (start := first_bytes(path)).startswith(ZIP):
        return start.startswith(OLD_EXCEL)
    try:
        with zipfile.ZipFile(path) as archive:
            return not WORKBOOK_MEMBERS.isdisjoint(archive.namelist())
    except zipfile.BadZipFile:
        raise InputError("this is not a workbook or an archive that can be read; save it again") from None


def first_bytes(path: Path) -> bytes:
    """Return enough of a file to tell its format."""
    if path.exists() and not path.is_file():
        raise InputError("this is a pipe or a device; give the path of a file")
    with path.open("rb") as file:
        return file.read(len(SQLITE))


@dataclass(frozen=True)
class File:
    """A file of rows. Its contents, not its name, tell its format."""

    path: Path
    columns: tuple[Any, ...]
    """The names or numbers of the columns that are wanted. A log's start with the arm's and the reward's."""
    layout: Layout

    def parts(self, *, whole_rows: bool) -> Iterator[Part]:
        """Read the rows. Without `whole_rows`, columns that are not wanted may be read more roughly."""
        if self.path.is_dir() or first_bytes(self.path).startswith(PARQUET):
            yield from parquet_parts(self.path, self.columns, whole_rows)
        elif is_workbook(self.path):
            yield self.worksheet()
        else:
            with self.opened() as text:
                top = "".join(itertools.islice(text, HEADER_WITHIN))
                text.seek(0)
                start = top.lstrip()
                if start.startswith("[") and start.lstrip("[ \t\n").startswith("{"):
                    yield from json_array_parts(text)
                elif start.startswith("{") or self.path.suffix.lower() in (".jsonl", ".ndjson"):
                    yield from json_parts(text)
                else:
                    yield from delimited_parts(text, top, self.columns, self.layout, whole_rows)

    @contextlib.contextmanager
    def opened(self) -> Iterator[TextIO]:
        """Open the file as text, and explain the faults that reading it meets."""
        start = first_bytes(self.path)
        opener = next((each for mark, each in DECOMPRESSORS.items() if start.startswith(mark)), open)
        try:
            with opener(self.path, "rb") as file:
                yield io.TextIOWrapper(file, self.layout.encoding or json.detect_encoding(file.peek(4)[:4]))
        except UnicodeError:
            raise InputError(
                f"this is not {self.layout.encoding or 'UTF-8 or UTF-16'} text; "
                'save it as UTF-8, or give its encoding, such as encoding="cp1252"'
            ) from None
        except (pd.errors.ParserError, *DAMAGE) as error:
            raise InputError(
                f"this file cannot be split into rows ({str(error).strip()}); "
                "look for a stray quote or delimiter, or a cut-off end"
            ) from None

    def worksheet(self) -> Part:
        """Read the sheet of a workbook that holds the log."""
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with self.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                names = book.sheet_names
                if self.layout.sheet is not None:
                    names = [checks.choice("sheet", self.layout.sheet, names)]
                sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        except CalamineError as error:
            raise InputError(f"this is not a workbook that can be read ({error}); save it again") from None
        tops = {name: sheet.to_python(False, HEADER_WITHIN) for name, sheet in sheets.items()}
        headers = {name: find_header(top, self.columns, self.layout) for name, top in tops.items()}
        filled = [name for name in names if headers[name].names] or names[:1]
        most = max(headers[name].matches for name in filled)
        likely = [name for name in filled if headers[name].matches >= min(most, 2)]
        if len(likely) > 1 and (most or not all(isinstance(name, str) for name in self.columns)):
            raise InputError(
                f"the sheets {', '.join(map(repr, likely))} all look like logs; try sheet={likely[0]!r} or, "
                f"if each is an arm's, sheet={ {name: name for name in likely} }"
            )
        header = headers[best := max(likely, key=lambda name: len(headers[name].names))]
        header.require_no_data()
        cells = sheets[best].to_python(skip_empty_area=False)[header.row :]
        rows = pd.DataFrame([row[: len(header.names)] for row in cells], columns=header.names, dtype=object)
        rows.index += header.row + 1
        return Part(filled_rows(rows, ends_a_file=True), True)


def json_parts(text: TextIO) -> Iterator[Part]:
    """Read JSON Lines."""
    lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
    while records := {
        number: json_object(number, line) for number, line in itertools.islice(lines, LINES_AT_ONCE)
    }:
        yield Part(pd.DataFrame(list(records.values()), index=list(records), dtype=object))


def json_array_parts(text: TextIO) -> Iterator[Part]:
    """Read one JSON array of objects."""
    try:
        records = json.loads(text.read())
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"this is not a whole JSON array ({error}); write it again") from None
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"row {number} is {checks.shown(record)}; each row must be a JSON object")
    yield Part(pd.DataFrame(records, index=range(1, len(records) + 1), dtype=object))


def json_object(number: int, line: str) -> dict[str, Any]:
    """Read one line of JSON Lines."""
    try:
        if isinstance(record := json.loads(line), dict):
            return record
        cause = f"it is {checks.shown(record)}"
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", str(error))
    raise InputError(f"row {number} is not a JSON object ({cause}); JSON Lines has one whole object a line")
