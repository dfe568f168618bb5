"""From a path or a URL to its store."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.store.base import DurableStore
from regretless.store.file import FileStore


def may_hold_password(location: str | os.PathLike[str]) -> bool:
    """Tell whether this is a URL or a connection string, which no message may quote."""
    # A Path has only one of a URL's two slashes.
    url = r"://|^\s*[\w+]{2,}:[/\\]"
    keywords = r"\bpassword\s*=|(^|[\s;])(host|hostaddr|dbname|service|server|database)\s*="
    return bool(re.search(f"{url}|{keywords}", os.fspath(location), re.IGNORECASE))


def without_passwords(message: str) -> str:
    """Hide the passwords of any URLs and connection strings that a message quotes.

    >>> without_passwords("No such command 'postgresql://shop:s3@cret@db/shop?password=s3cret'.")
    "No such command 'postgresql://shop:***@db/shop?password=***"
    """
    message = re.sub(r"([\w+]{2,}:[/\\]+[^\s:]*:).*@", r"\1***@", message)
    return re.sub(r"(password\s*=).*", r"\1***", message, flags=re.IGNORECASE)


def store_at(location: Any, name: str | None = None) -> DurableStore:
    """Return the store of a file, or of a named agent in PostgreSQL. It has not connected yet."""
    if not isinstance(location, str | os.PathLike):
        shown = "bytes" if isinstance(location, bytes) else type(location).__name__
        raise InputError(f"path must be a file's name or a URL, got {shown}; it is the first argument")
    if isinstance(location, str) and location.startswith(("postgresql://", "postgres://")):
        return postgres_store(location, "default" if name is None else name)
    if may_hold_password(location):
        raise InputError(
            "path must be a file's name, or a string like postgresql://user@host/database; "
            "a connection string such as host=... dbname=... must be written as such a URL"
        )
    if name is not None:
        raise InputError(
            f"name={checks.shown(name)} is for PostgreSQL; a file holds one agent, so leave it out"
        )
    if location == ":memory:":
        raise InputError("path must be a file's name, got ':memory:'; for an agent in memory, use Agent")
    path = Path(location).expanduser().resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"path must name a file in a folder that exists, got {str(location)!r}")
    return FileStore(path)


def new_file(location: Any) -> Path:
    """Check where a copy is to go. It must never overwrite an agent, or an earlier copy."""
    path = store_at(location).path
    if not isinstance(path, Path) or path.exists():
        raise InputError(f"the copy must go to a file that does not exist yet, got {path}; give another name")
    return path


def postgres_store(url: str, name: Any) -> DurableStore:
    """Load the driver, which is an extra."""
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= 200):
        raise InputError(f"name must be a string of 1 to 200 printable characters, got {checks.shown(name)}")
    try:
        from regretless.store.postgres import PostgresStore
    except ImportError as error:
        raise InputError(
            f'PostgreSQL needs psycopg 3 ({error}); install the extra "postgres", or: '
            'pip install "psycopg[binary]"'
        ) from None
    return PostgresStore(url, name)
