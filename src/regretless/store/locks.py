"""A lock on an agent's file that belongs to one handle.

SQLite's own locks belong to the process, and POSIX drops them all when any thread closes any descriptor of
the file, as a copy does. A lock of an open file has no such fault, and nor have SQLite's locks on Windows.
"""

from __future__ import annotations

import os
import struct
import sys
import time
from pathlib import Path
from typing import Literal, TypeAlias

from regretless.store.base import BUSY_TIMEOUT

Kind: TypeAlias = Literal["exclusive", "shared", "none"]

if sys.platform == "linux":
    import fcntl

    def set_lock(descriptor: int, kind: Kind) -> None:
        """Lock the first byte, as SQLite never does. On NFS, `flock` would lock every byte against it."""
        code = {"exclusive": fcntl.F_WRLCK, "shared": fcntl.F_RDLCK, "none": fcntl.F_UNLCK}[kind]
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", code, os.SEEK_SET, 0, 1, 0))

elif sys.platform != "win32":
    import fcntl

    def set_lock(descriptor: int, kind: Kind) -> None:
        """Lock the folder, since `flock` on the file itself would block SQLite's locks."""
        fcntl.flock(descriptor, fcntl.LOCK_UN if kind == "none" else fcntl.LOCK_EX | fcntl.LOCK_NB)


class FileLock:
    """Keeps every other handle out of a file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def acquire(self) -> None:
        """Wait for the lock. Whatever this raises, `release` must follow."""
        if sys.platform != "win32":
            target = self.path if sys.platform == "linux" else self.path.parent
            writable = target is self.path and os.access(target, os.W_OK, effective_ids=True)
            self._descriptor = os.open(target, os.O_RDWR if writable else os.O_RDONLY)
            deadline = time.monotonic() + BUSY_TIMEOUT
            while time.monotonic() < deadline:
                try:
                    set_lock(self._descriptor, "exclusive" if writable else "shared")
                    return
                except BlockingIOError:
                    time.sleep(0.0005)
            raise OSError(f"cannot use {self.path}: it is locked; the call did not take effect")

    def release(self) -> None:
        """Let go of the lock, if it is held."""
        if sys.platform != "win32" and (descriptor := self._descriptor) is not None:
            set_lock(
                descriptor, "none"
            )  # first, so that wherever Ctrl-C comes, another call finishes the job
            self._descriptor = None
            os.close(descriptor)
