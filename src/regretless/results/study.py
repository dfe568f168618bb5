"""Works out, from the rules alone, which settings an experiment varies."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.settings import Settings, spelled


class Line(NamedTuple):
    """Rules that differ in one numeric setting; or one rule, with no setting, to compare them with."""

    name: str
    setting: str
    points: list[tuple[float, str]]
    """Each value of the setting, with its rule's label."""


def settings_of(value: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each setting by name. A schedule gives its class, and then names such as "epsilon.rate"."""
    for field in dataclasses.fields(value):
        setting = getattr(value, field.name)
        if isinstance(setting, Settings):
            yield prefix + field.name, type(setting)
            yield from settings_of(setting, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, setting


def varied(rules: Mapping[str, Settings]) -> dict[str, dict[str, Any]]:
    """Return, for each label, the settings in which its rule differs from some other of its class."""
    settings = {label: dict(settings_of(rule)) for label, rule in rules.items()}
    values: dict[tuple[type, str], set[str]] = defaultdict(set)
    for label, rule in rules.items():
        for name, value in settings[label].items():
            values[type(rule), name].add(repr(value))
    return {
        label: {name: value for name, value in settings[label].items() if len(values[type(rule), name]) > 1}
        for label, rule in rules.items()
    }


def spelled_settings(settings: Mapping[str, Any]) -> list[str]:
    """Spell each setting as name=value."""
    return [
        f"{name}={value.__name__ if isinstance(value, type) else spelled(value)}"
        for name, value in settings.items()
    ]


def numeric_values(rules: Mapping[str, Settings]) -> dict[type, dict[str, set[float]]]:
    """Return, for each class, the numbers that each of its varied settings takes."""
    found: dict[type, dict[str, set[float]]] = defaultdict(lambda: defaultdict(set))
    for label, settings in varied(rules).items():
        for name, value in settings.items():
            if checks.is_number(value):
                found[type(rules[label])][name].add(value)
    return found


def is_study(rules: Mapping[str, Settings]) -> bool:
    """Tell whether some setting takes enough values to be worth a plot that nobody asked for."""
    counts = [len(values) for settings in numeric_values(rules).values() for values in settings.values()]
    return max(counts, default=0) >= min(max(len(rules), 2), 4)


def lines(rules: Mapping[str, Settings], setting: str | None = None) -> list[Line]:
    """Arrange rules along `setting`, or else along the one of their class that takes the most values."""
    numeric = numeric_values(rules)
    if not numeric:
        raise InputError(
            "no two rules of one class differ in a numeric setting, so there is no sweep to plot; "
            "give rules such as sweep(UCB, c=[0.5, 1, 2])"
        )
    if setting is not None:
        checks.choice("setting", setting, {name: None for names in numeric.values() for name in names})
    found: dict[tuple[Any, ...], Line] = {}
    for label, settings in varied(rules).items():
        cls = type(rules[label])
        values = numeric.get(cls, {})
        across = setting if setting in values else max(values, key=lambda name: len(values[name]), default="")
        if checks.is_number(position := settings.pop(across, None)):
            name = ", ".join([cls.__name__, *spelled_settings(settings)])
            found.setdefault((cls, repr(settings)), Line(name, across, [])).points.append((position, label))
        else:
            found[label,] = Line(label, "", [(0.0, label)])
    return [line._replace(points=sorted(line.points)) for line in found.values()]
