"""An agent's decisions as arrays, which are far quicker to read than a record for each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats

COLUMN_PAGE = 10_000
"""So many fit in SQLite's cache."""
TYPES = {
    "number": np.int64,
    "time": np.float64,
    "arm": np.int32,
    "probability": np.float64,
    "reward": np.float64,
    "expired": np.bool_,
    "late": np.float64,
    "slot": np.int32,
    "has_context": np.bool_,
}


class Page(NamedTuple):
    """Some decisions, as a store reads them."""

    facts: NDArray[Any]
    """A structured array with the fields of TYPES, and perhaps more."""
    sets: str
    """For each decision, its `offer_text`; joined by spaces."""


class Columns(NamedTuple):
    """The fields of `DecisionRecord` that describe an experiment. A missing number is NaN."""

    number: NDArray[np.int64]
    time: Floats
    arm: NDArray[np.int32]
    probability: Floats
    reward: Floats
    expired: NDArray[np.bool_]
    late: Floats
    slot: NDArray[np.int32]
    has_context: NDArray[np.bool_]
    offer: NDArray[np.int32]
    """A place in `offers`."""
    offers: list[tuple[str | None, str | None]]
    """Each distinct pair of `offered` and `available`."""


def offer_text(offered: str | None, available: str | None) -> str:
    """Write a decision's two sets of arms as one value."""
    return f"{offered or ''}/{available or ''}"


def offer_in(text: str) -> tuple[str | None, str | None]:
    """Undo `offer_text`."""
    offered, _, available = text.partition("/")
    return offered or None, available or None


def joined(pages: Iterable[Page]) -> Columns:
    """Put pages together."""
    kinds = TYPES | {"offer": np.int32}
    buffers = {name: bytearray() for name in kinds}  # these grow in place, so no column is held twice
    places: dict[str, int] = {}
    for facts, sets in pages:
        for name, kind in TYPES.items():
            buffers[name] += facts[name].astype(kind).tobytes()
        buffers["offer"] += offer_places(sets, len(facts), places).tobytes()
    arrays: dict[str, Any] = {name: np.frombuffer(buffers[name], kind) for name, kind in kinds.items()}
    return Columns(**arrays, offers=list(map(offer_in, places)))


def offer_places(sets: str, count: int, places: dict[str, int]) -> NDArray[np.int32]:
    """Give each of a page's offers its place. New ones are added to the places."""
    first = sets.partition(" ")[0]
    if count and f"{sets} " == f"{first} " * count:  # as in most pages
        return np.full(count, places.setdefault(first, len(places)), np.int32)
    pairs = sets.split()
    for pair in dict.fromkeys(pairs):
        places.setdefault(pair, len(places))
    return np.fromiter(map(places.__getitem__, pairs), np.int32, len(pairs))
