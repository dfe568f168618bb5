"""How the values under a context's keys become a vector of named features.

    a number or a boolean      the feature `key`
    a list of numbers          the features `key[0]`, `key[1]` and so on
    a category (any text)      the feature `key=value`, 1 or 0
    a list of tags             the same for each of them
    None, or an absent key     every category of the key is 0, and a number has an indicator

A key may have all of these. A missing number is not taken for 0, since 0 means something else whenever the
origin moves. A value like the key's own stands in for it, and the indicator `key is missing` lets a model
learn the difference.
"""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from regretless.base import checks
from regretless.base.checks import LARGEST, Floats
from regretless.base.errors import suggestion
from regretless.base.features import MOST_FEATURES, Context, Value

Kind: TypeAlias = Literal["number", "category", "missing", "present", "erased"]
Group: TypeAlias = tuple[str, bool]
"""Numbers that are given or missing together: their key, and whether they are a list."""

MISSING = -1.5 * LARGEST
"""What a rule that fills in missing numbers itself is given for one. No checked number is so low."""
WHOLE = re.compile(r"(-?\d+)(\.0)?")
RESERVE, FEW = 64, 16
"""Once a schema is full, it has this much more room for keys that have few features, lest ids starve them."""


class Feature(NamedTuple):
    """One entry of the vector."""

    key: str
    kind: Kind = "number"
    category: str = ""
    """Or, for a list of numbers, the position in it; and for that list's indicator, "0"."""
    fill: float = 0.0
    """The value that stands in for a missing number."""
    origin: float = 0.0
    """What is taken from a number, so that a key which came late was 0 in all the earlier contexts."""

    @property
    def name(self) -> str:
        if self.kind == "category":
            return f"{self.key}={self.category}"
        if self.kind == "number":
            return f"{self.key}[{self.category}]" if self.category else self.key
        return f"{self.key} is {self.kind}".lstrip()

    @property
    def group(self) -> Group:
        return self.key, bool(self.category)


@dataclass(frozen=True)
class Schema:
    """The layout of a vector. It only grows at its end, and a new feature was 0 in every earlier context.

    >>> schema = Schema.of({"age": 41.0, "device": "phone"}).grown({"device": "desktop"})
    >>> schema.names
    ('age', 'device=phone', 'device=desktop', 'age is missing')
    >>> schema.vector({"age": 20.0, "device": "tablet"}), schema.vector({"device": "phone"})
    ([20.0, 0.0, 0.0, 0.0], [41.0, 1.0, 0.0, 1.0])
    """

    entries: tuple[Feature, ...] = ()
    limits: tuple[tuple[float, float], ...] = ()
    """The range to which each feature is limited, if the schema was made from all the contexts at once."""

    @classmethod
    def of(cls, context: Context) -> Schema:
        """Lay out the first context."""
        return cls().grown(context, is_first=True)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.entries)

    @cached_property
    def keys(self) -> Counter[str]:
        """How many features each key has."""
        return Counter(each.key for each in self.entries if each.kind != "erased")

    @cached_property
    def numbers(self) -> dict[Group, list[int]]:
        """The places of each group's numbers."""
        places: dict[Group, list[int]] = {}
        for place, each in enumerate(self.entries):
            if each.kind == "number":
                places.setdefault(each.group, []).append(place)
        return places

    @cached_property
    def indicators(self) -> dict[Group, int]:
        """The place of the feature that says whether a group was given."""
        entries = enumerate(self.entries)
        return {each.group: place for place, each in entries if each.kind in ("missing", "present")}

    @cached_property
    def categories(self) -> dict[tuple[str, str], int]:
        """The place of each (key, category). "7" and "7.0", as pandas may write it, match each other."""
        entries = enumerate(self.entries)
        places = {(each.key, each.category): place for place, each in entries if each.kind == "category"}
        whole = (
            (key, match, place) for (key, name), place in places.items() if (match := WHOLE.fullmatch(name))
        )
        return {
            (key, match[1] if match[2] else f"{match[1]}.0"): place for key, match, place in whole
        } | places

    @cached_property
    def limits_of(self) -> dict[Feature, tuple[float, float]]:
        return dict(zip(self.entries, self.limits, strict=False))

    def places(self, *kinds: Kind) -> dict[str, int]:
        """Return the place of each key's feature of these kinds."""
        return {each.key: place for place, each in enumerate(self.entries) if each.kind in kinds}

    @cached_property
    def origins(self) -> Floats:
        return np.array([each.origin for each in self.entries], float)

    @cached_property
    def blank(self) -> Floats:
        """The vector of an empty context."""
        fills = [each.fill if each.kind == "number" else each.kind == "missing" for each in self.entries]
        return np.array(fills, float) - self.origins  # type: ignore[no-any-return]

    @cached_property
    def limited_blank(self) -> list[float]:
        return [self.limited(place, number) for place, number in enumerate(self.blank.tolist())]

    @cached_property
    def categorical_keys(self) -> set[str]:
        return {key for key, _ in self.categories}

    @cached_property
    def marking_missing(self) -> Schema:
        """The same layout, with numbers as they are given, and MISSING for the others."""
        marked = (each._replace(fill=MISSING, origin=0.0) for each in self.entries)
        return Schema(tuple(marked))

    @cached_property
    def unlimited(self) -> Schema:
        """The same layout, with no limits to its numbers."""
        return replace(self, limits=())

    def grown(self, context: Context, *, is_first: bool = False) -> Schema:
        """Add the features that a context needs and that there is room for, or return this same schema."""
        new: list[Feature] = []
        for key, value in context.items():
            if wanted := self._lacking(key, value, is_first):
                room = MOST_FEATURES + RESERVE * (self.keys[key] < FEW) - len(self) - len(new)
                if wanted[0].kind == "category" or len(wanted) <= room:
                    new += wanted[: max(room, 0)]
        given = {(key, isinstance(value, list)) for key, value in context.items() if is_numeric(value)}
        absent = [group for group in self.numbers if group not in given and group not in self.indicators]
        room = MOST_FEATURES + RESERVE - len(self) - len(new)
        new += [Feature(key, "missing", "0" * is_list) for key, is_list in absent[:room]]
        return Schema(self.entries + tuple(new)) if new else self

    def _lacking(self, key: str, value: Value, is_first: bool) -> list[Feature]:
        is_list = isinstance(value, list)
        values: Any = value if is_list else [value]
        if not is_numeric(value):
            return [Feature(key, "category", each) for each in values if (key, each) not in self.categories]
        known, found = len(self.numbers.get((key, is_list), ())), []
        for position in range(known, len(values)):
            fill = stand_in(values[position])
            found.append(Feature(key, "number", str(position) * is_list, fill, 0.0 if is_first else fill))
        return (
            [*found, Feature(key, "present", "0" * is_list)] if found and not (known or is_first) else found
        )

    def vector(self, context: Context) -> list[float]:
        """Lay a context out. A key or a category that has no feature counts as missing."""
        vector = self.limited_blank.copy()
        for place in self.places_of(context):
            vector[place] = 1.0
        for key, value in context.items():
            group = key, isinstance(value, list)
            if (places := self.numbers.get(group)) and is_numeric(value):
                numbers: Any = value if group[1] else [value]
                for place, number in zip(places, numbers, strict=False):
                    vector[place] = self.limited(place, number - self.entries[place].origin)
                if (indicator := self.indicators.get(group)) is not None:
                    vector[indicator] = 1 - vector[indicator]
        return vector

    def limited(self, place: int, number: float) -> float:
        """Keep a feature within its limits, if it has any."""
        return min(max(number, self.limits[place][0]), self.limits[place][1]) if self.limits else number

    def places_of(self, context: Context) -> list[int]:
        """Return the places of a context's categories. The number 7 is also the category "7"."""
        found, place_of = [], self.categories.get
        for key, value in context.items():
            if key not in self.categorical_keys:
                continue
            if isinstance(value, str):
                found.append(place_of((key, value)))
            elif not isinstance(value, list):
                found.append(place_of((key, spelled(value))))
            elif not is_numeric(value):
                found += [place_of((key, str(tag))) for tag in value]
        return [place for place in found if place is not None]

    def without(self, places: Iterable[int]) -> Schema:
        """Erase some categories. Their places stay, and are 0 from now on."""
        erased, entries = set(places), enumerate(self.entries)
        return replace(
            self, entries=tuple(Feature("", "erased") if place in erased else each for place, each in entries)
        )

    def warn_of_unknown_keys(self, context: Context) -> None:
        """Point out a key that has no feature, as a misspelt one would go unnoticed in a prediction."""
        if self.keys and (unknown := context.keys() - self.keys.keys()):
            warnings.warn(
                f"no context has had the key {checks.shown(min(unknown))}, so it counts for nothing; "
                f"{suggestion(min(unknown), self.keys)}",
                stacklevel=3,
            )

    def plain_slopes(self, slopes: Iterable[Any], fills: Floats | None = None) -> Floats:
        """Restate a vector's slopes, or a row of them for each arm, for numbers as given and 0 if missing.

        fills: what a rule put in place of MISSING.
        """
        plain, filled = np.array(slopes, float), self.blank if fills is None else fills
        for group, indicator in self.indicators.items():
            places = self.numbers[group]
            if_missing, if_given = (
                plain[..., places] @ filled[places],
                -plain[..., places] @ self.origins[places],
            )
            is_missing = self.entries[indicator].kind == "missing"
            plain[..., indicator] += if_missing - if_given if is_missing else if_given - if_missing
        return plain

    def plain_intercepts(self, intercepts: Floats, slopes: Floats, fills: Floats | None = None) -> Floats:
        """Restate the intercepts to go with `plain_slopes`."""
        unindicated = -self.origins
        for group, indicator in self.indicators.items():
            if self.entries[indicator].kind == "present":
                places = self.numbers[group]
                unindicated[places] = (self.blank if fills is None else fills)[places]
        return intercepts + slopes @ unindicated


def is_numeric(value: Value) -> bool:
    """Tell a number or an embedding from a category or tags."""
    return not isinstance(value[0] if isinstance(value, list) else value, str)


def spelled(number: float) -> str:
    """Write a number as a category would have it."""
    return repr(number).removesuffix(".0")


def stand_in(number: float) -> float:
    """Round a number, since a schema is kept for ever and so must hold nobody's own."""
    return float(f"{number:.3g}")
