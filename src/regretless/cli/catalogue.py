"""The rules, problems and settings that text may name: those that the package exports."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import regretless
from regretless.base.errors import InputError, suggestion
from regretless.base.settings import Settings, spelled


def is_listed(value: Any) -> bool:
    """Tell whether an export makes a value that an experiment can hold."""
    return isinstance(value, type) and issubclass(value, Settings) and not inspect.isabstract(value)


def listed() -> dict[str, Callable[..., Any]]:
    """Return everything in the catalogue by name."""
    exports = {name: getattr(regretless, name) for name in regretless.__all__}  # type: ignore[attr-defined]
    return {name: value for name, value in exports.items() if is_listed(value)}


def look_up(name: Any) -> Callable[..., Any]:
    """Return what a name stands for, importing nothing else."""
    if name in regretless.__all__ and is_listed(found := getattr(regretless, name)):  # type: ignore[attr-defined]
        return found  # type: ignore[no-any-return]
    raise InputError(f"there is no rule, problem or schedule called {name!r}; {suggestion(name, listed())}")


def build(name: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Call an entry of the catalogue."""
    maker = look_up(name)
    signature = inspect.signature(maker)
    for keyword in keywords:
        if keyword not in signature.parameters:
            raise InputError(
                f"{name} has no setting {keyword!r}; {suggestion(keyword, signature.parameters)}"
            )
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"{name}: {error}; it is written {usage(name)}") from None
    return maker(*arguments, **keywords)


def usage(name: str) -> str:
    """Spell a call with its settings and their defaults."""
    parameters = inspect.signature(look_up(name)).parameters.values()
    settings = (
        each.name if each.default is each.empty else f"{each.name}={spelled(each.default)}"
        for each in parameters
    )
    return f"{name}({', '.join(settings)})"


def listing() -> Iterator[str]:
    """Yield the lines of `regretless list`."""
    entries = listed()
    for heading, kind in (
        ("Problems", regretless.Bandit),
        ("Rules", regretless.BanditRule),
        ("Settings", object),
    ):
        yield f"{heading}:"
        for name in [name for name, entry in entries.items() if issubclass(entry, kind)]:  # type: ignore[arg-type]
            yield f"  {usage(name)}\n      {str(inspect.getdoc(entries.pop(name))).splitlines()[0]}"
        yield ""
