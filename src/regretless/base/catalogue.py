"""The features that arms have of their own, as they were at each moment."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.features import Context, checked_context


@dataclass(frozen=True)
class Catalogue:
    """Each arm's features, by its code. A moment is any rising number, such as an event's or a row's.

    >>> catalogue = Catalogue().updated({0: {"price": 9.0}}, at=0).updated({0: {"price": 7.0}}, at=5)
    >>> catalogue.features(0, at=4), catalogue.features(0), catalogue.features(1)
    ({'price': 9.0}, {'price': 7.0}, {})
    """

    versions: Mapping[int, tuple[tuple[int, Context], ...]] = field(default_factory=dict)
    """An arm's features, each with the moment from which they held, oldest first."""

    def updated(self, features: Mapping[int, Context], at: int) -> Catalogue:
        """Give some arms new features from this moment on."""
        changed = {code: (*self.versions.get(code, ()), (at, each)) for code, each in features.items()}
        return Catalogue({**self.versions, **changed})

    def features(self, code: int, at: int | None = None) -> Context:
        """Return an arm's features at a moment, by default the last. Before its first, they are its first."""
        versions = self.versions.get(code, ((0, {}),))
        return versions[-1 if at is None else latest(versions, at)][1]

    def at(self, moment: int) -> dict[int, Context]:
        """Return the features, at a moment, of each arm that had any by then."""
        return {
            code: self.features(code, moment) for code, each in self.versions.items() if each[0][0] <= moment
        }

    def since(self, moment: int) -> Catalogue:
        """Drop the versions that had been replaced by a moment."""
        return Catalogue({code: each[latest(each, moment) :] for code, each in self.versions.items()})


def latest(versions: tuple[tuple[int, Context], ...], moment: int) -> int:
    """Return the place of the version that held at a moment."""
    return max(bisect_right(versions, moment, key=itemgetter(0)) - 1, 0)


def records(frame: Any) -> list[dict[Any, Any]]:
    """Return a DataFrame's rows as dicts. pandas turns None into NaN, so here that is a missing value."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")  # type: ignore[no-any-return]


def checked_arms(arms: Any) -> tuple[Any, list[Context] | None]:
    """Split a dict of dicts, or a DataFrame indexed by arm, into names and features. Others have none."""
    if hasattr(arms, "columns") and hasattr(arms, "index"):
        names, given = arms.index.tolist(), records(arms)
    elif isinstance(arms, Mapping) and any(hasattr(each, "items") for each in arms.values()):
        names, given = list(arms), list(arms.values())
    else:
        return arms, None
    features = []
    for name, each in zip(names, given, strict=True):
        if not (each is None or hasattr(each, "items")):
            raise InputError(
                f"arms[{name!r}] must be a dict of features, as the others are, got {checks.shown(each)}"
            )
        features.append({} if each is None else checked_context(each, f"arms[{name!r}]"))
    return names, features
