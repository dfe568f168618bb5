"""The keys under which callers can ask for the same decision again."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from regretless.base.errors import InputError

Key: TypeAlias = str | int | uuid.UUID


def hashed_key(key: Any, secret: str) -> str:
    """Check a key, and return what is stored in its place. No message quotes it."""
    if isinstance(key, bool) or not isinstance(key, str | int | np.integer | uuid.UUID):
        raise InputError(f"key must be a string, an integer or a UUID, got a {type(key).__name__}")
    if not (text := str.__str__(key) if isinstance(key, str) else str(key)).strip():
        raise InputError("key is blank, which would give all such callers one decision; leave it out")
    data = text.encode(errors="surrogatepass")
    return hashlib.blake2b(data, key=bytes.fromhex(secret), digest_size=16).hexdigest()


def all_hashed(keys: Iterable[Any], secret: str) -> list[str]:
    """Do the same for a list of keys."""
    hashed: list[str] = []
    try:
        for key in keys:
            hashed.append(hashed_key(key, secret))
    except InputError as error:
        raise InputError(f"in row {len(hashed):,} of keys, {error}") from None
    return hashed
