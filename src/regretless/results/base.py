"""A result, and the files that it can write."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from regretless.results.declared_tables import DeclaredTables


class Result(DeclaredTables):
    """The outcome of `simulate`. Every mean comes with a `_se` column, its standard error over runs."""

    def to_csv(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the tables into a folder as CSV files, and return their paths."""
        from regretless.results import files

        return files.write_all(Path(folder), files.csv_writers(self.frames()))

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one HTML file with the verdict, tables, plots and the code that repeats the result."""
        from regretless.results import report

        return report.write(self, path)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write one ZIP file from which `load` gives this result back, in this and every later release."""
        from regretless.results import saving

        return saving.save(path, {None: self}, ())
