"""An agent's rule as JSON, and which rule a stored one stands for."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.settings import Settings, is_declared_dataclass
from regretless.primitives.records import with_fields
from regretless.results.encoding import StandIn, decoded, encoded, settings_in
from regretless.rules.base import BanditRule


def stored(rule: BanditRule) -> dict[str, Any]:
    """Return a rule as JSON."""
    require_storable(rule)
    return encoded(rule, None)  # type: ignore[no-any-return]


def require_storable(value: Any) -> None:
    """Refuse a setting, such as a function, that JSON could only describe."""
    if isinstance(value, Settings | dict | list | tuple):
        parts = settings_in(value) if isinstance(value, Settings) else value
        for each in parts.values() if isinstance(parts, dict) else parts:
            require_storable(each)
    elif isinstance(decoded(encoded(value, None), {}), StandIn):
        raise InputError(
            f"the setting {checks.shown(value)} cannot be stored; use numbers, strings and lists"
        )


def is_same(first: Any, second: Any) -> bool:
    """Compare two rules, or two of their settings."""
    return bool(plain(first) == plain(second))


def plain(value: Any) -> Any:
    """Return what tells a setting from others, whether it is stored or not."""
    if isinstance(value, StandIn):
        return (
            value.class_name,
            value.is_built_in,
            {name: plain(each) for name, each in value.settings.items()},
        )
    if isinstance(value, Settings):
        return (
            type(value).__name__,
            value.is_built_in(),
            {name: plain(each) for name, each in settings_in(value, lists=True).items()},
        )
    return encoded(value, None)


def restored(data: dict[str, Any], own_rules: Sequence[BanditRule]) -> BanditRule:
    """Build a stored rule, taking the user's classes from the first of some rules that has them all."""
    found, errors = decoded(data, {}), []
    for given in [*own_rules, None]:
        try:
            return completed(found, given)  # type: ignore[no-any-return]
        except InputError as error:
            errors.append(error)
    raise errors[0]


def completed(found: Any, given: Any) -> Any:
    """Make a stand-in runnable. A setting that the class has gained since then has its default."""
    if not isinstance(found, StandIn):
        return given if is_same(found, given) else found
    if not (isinstance(given, Settings) and plain(given)[:2] == plain(found)[:2]):
        if found.is_built_in and not any(isinstance(each, StandIn) for each in found.settings.values()):
            raise InputError(f"it uses {spelled(found)}, which this release lacks; upgrade regretless")
        raise InputError(f"it was made with your own {spelled(found)}; pass a rule with exactly that")
    wanted = {
        each.name: each.default
        for each in dataclasses.fields(given)
        if each.default is not dataclasses.MISSING
    }
    known = settings_in(given, lists=True)
    changed = {
        name: completed(value, known[name])
        for name, value in (wanted | found.settings).items()
        if name in known and not is_same(value, known[name])
    }
    if not changed:
        return given
    if is_declared_dataclass(type(given)):
        return dataclasses.replace(given, **changed)
    return with_fields(given, changed)


def spelled(found: StandIn) -> str:
    """Write the call that made a stand-in."""
    settings = ", ".join(f"{name}={checks.shown(each)}" for name, each in found.settings.items())
    return f"{found.class_name}({settings})"


def shown(data: dict[str, Any]) -> str:
    """Name a stored rule in a message."""
    return f"your own {spelled(found)}" if isinstance(found := decoded(data, {}), StandIn) else str(found)


def is_stored_as(rule: BanditRule, data: dict[str, Any]) -> bool:
    """Tell whether some data stands for this rule."""
    try:
        return is_same(restored(data, [rule]), rule)
    except InputError:
        return False
