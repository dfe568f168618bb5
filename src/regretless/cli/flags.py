"""Flags: reading their values, and naming them in errors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from typer.core import TyperGroup

from regretless.base.errors import InputError


class Commands(TyperGroup):
    """Commands whose errors name the flags that stand for the library's keywords."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            flags = flags_of(self.commands[ctx.invoked_subcommand])
            raise type(error)(with_flags(str(error), flags)) from None
        except Exception as error:
            if hasattr(error, "message"):  # a usage error, which may quote a misplaced URL
                from regretless.store.locations import without_passwords

                error.message = without_passwords(error.message)
            raise


def flags_of(command: Any) -> dict[str, str]:
    """Return the flags of a command and of its subcommands, by the keywords that they stand for."""
    spellings = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")]
    flags = {flag[2:].replace("-", "_"): flag for flag in spellings}
    for subcommand in getattr(command, "commands", {}).values():
        flags |= flags_of(subcommand)
    return flags


def with_flags(message: str, flags: Mapping[str, str]) -> str:
    """Follow a message with the flags for the keywords that it names. The message stays as it is.

    >>> flags = {"runs": "--runs", "most_runs": "--most-runs", "steps": "--steps"}
    >>> with_flags("too few runs; give steps=5, or raise most_runs", flags)
    'too few runs; give steps=5, or raise most_runs (here, steps is --steps and most_runs is --most-runs)'
    """
    words = [word.strip("(),.;:") for word in message.split()]
    # A plain word such as "runs" is a keyword only where the message begins with it.
    keywords = [*words[:1], *(word.partition("=")[0] for word in words if "=" in word or "_" in word)]
    hints = [f"{name} is {flags[name]}" for name in dict.fromkeys(keywords) if name in flags]
    return f"{message} (here, {' and '.join(hints)})" if hints else message


def given(**flags: Any) -> dict[str, Any]:
    """Drop the flags that were left out."""
    return {name: value for name, value in flags.items() if value is not None}


def count(text: str) -> float:
    """Read a count, which may be written 1e6. The library checks that it is whole."""
    try:
        return int(text)
    except ValueError:
        return float(text)


def split_numbers(flag: str, text: str) -> list[float]:
    """Read numbers with commas between them."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} must be numbers with commas between, such as 0.1,0.5, got {text!r}"
        ) from None


def split_marks(text: str) -> dict[str, str]:
    """Read pairs of characters, such as %=#,P=S."""
    if not re.fullmatch(r".=.(,.=.)*", text):
        raise InputError(f'--marks must be pairs of characters, such as "%=#,P=S", got {text!r}')
    return dict(zip(text[::4], text[2::4], strict=True))
