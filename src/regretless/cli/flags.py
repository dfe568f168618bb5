"""Reading the values of flags, for the commands that share them."""

from __future__ import annotations

from typing import Any

from regretless.base.errors import InputError


def given(**flags: Any) -> dict[str, Any]:
    """Drop the flags that were left out."""
    return {name: value for name, value in flags.items() if value is not None}


def split_numbers(flag: str, text: str) -> list[float]:
    """Read numbers with commas between them."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} must be numbers with commas between, such as 0.1,0.5, got {text!r}"
        ) from None
