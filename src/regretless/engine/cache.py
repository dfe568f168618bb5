"""The folder of compiled kernels. They are plain object files, so finding one needs no Numba."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return where kernels are kept: $REGRETLESS_CACHE, or the user's cache folder."""
    return Path(os.environ.get("REGRETLESS_CACHE") or platformdirs.user_cache_dir("regretless"))


def read_cached(key: str) -> bytes | None:
    """Return a cached entry, unless it is missing or damaged."""
    try:
        stored = (cache_folder() / key).read_bytes()
    except OSError:
        return None
    if hashlib.sha256(stored[32:]).digest() != stored[:32]:
        return None
    return stored[32:]


def write_cached(key: str, entry: bytes) -> None:
    """Store an entry behind its checksum. With no writable folder, the next process compiles again."""
    folder = cache_folder()
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.write(hashlib.sha256(entry).digest() + entry)
        Path(draft.name).replace(folder / key)
