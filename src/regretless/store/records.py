"""What a store holds. docs/agent-storage.md describes the format, which every later release must read."""

from __future__ import annotations

import json
import re
import secrets
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretless.base.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FORMAT = 3
CHOICES = frozenset({"select", "decide"})
"""The kinds of event that were drawn from the agent's memory."""
CONTROLS = frozenset({"add", "retire", "features", "configure", "rule", "forget"})
"""The kinds of event that change the arms, the features or the settings. They are never pruned."""
ROWS = 10**7
"""The most decisions in one event. A decision's number is its event's times this, plus its row."""
PENDING, HELD, LEARNED = range(3)
"""The stages of a decision: it has no reward; it has one; a "report" event has it too."""

SHORTEST_COMPRESSED = 512
ZSTD = b"("
"""How what Zstandard writes begins, as JSON never does."""
LARGEST_CONTEXT = 10**6
"""In bytes: of JSON for a dict or a vector, and as stored for a row for each arm."""
ID = re.compile(r"([0-9a-f]{8,24})-([1-9][0-9]{0,10})(?:-([1-9][0-9]{0,6}))?")


def to_plain(value: Any) -> Any:
    """Turn an array, or an agent's settings, into what JSON has."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value.as_data()


to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=to_plain).encode


def compressed(text: str) -> bytes:
    """Return JSON as it is stored."""
    data = text.encode()
    return data if len(data) < SHORTEST_COMPRESSED else zstd.compress(data, 1)


def expanded(data: bytes) -> bytes:
    """Undo `compressed`."""
    return zstd.decompress(data) if data.startswith(ZSTD) else data


def pack_context(context: Any) -> bytes:
    """Return a checked context as it is stored."""
    data = compressed(text := to_json(context))
    has_rows = text.startswith(("[[", "[null"))
    if (size := len(data if has_rows else text)) > LARGEST_CONTEXT:
        raise InputError(
            f"context takes {size / 1e6:,.1f} MB, and the limit is {LARGEST_CONTEXT / 1e6:g} MB, since it is "
            "stored with the decision; give only the features that bear on the choice"
        )
    return data


def unpack_all(packed: Sequence[bytes | None]) -> list[Any]:
    """Read stored contexts or bodies. One call of the parser is several times faster than one for each."""
    texts = [expanded(each) if each else b"null" for each in packed]
    return json.loads(b"[%b]" % b",".join(texts))  # type: ignore[no-any-return]


class Origin(NamedTuple):
    """What an agent was made with."""

    settings: dict[str, Any]
    arms: list[Any]
    secret: str
    """Keys are hashed with it, so that one agent's hashes say nothing about another's."""
    traits: list[Any] | None = None
    """The features of each of those arms."""

    def as_row(self) -> tuple[str, str, str, str]:
        """Return the columns of its table."""
        return to_json(self.settings), to_json(self.arms), self.secret, to_json(self.traits)

    @classmethod
    def from_row(cls, settings: str, arms: str, secret: str, traits: str | None = None) -> Origin:
        """Undo `as_row`."""
        return cls(json.loads(settings), json.loads(arms), secret, json.loads(traits or "null"))


class Event(NamedTuple):
    """A change to an agent, already checked. Each list has a value for each of `arms`."""

    kind: str
    arms: Any = ()
    """Codes; for "add", names."""
    rewards: Any = None
    available: list[int] | None = None
    probabilities: list[float] | None = None
    contexts: Any = None
    """For "select", one that serves them all. Those of "decide" and "report" stay with the decisions."""
    expired: list[int] | None = None
    seed: int | None = None
    """Restarts the random stream, for a choice that other workers may have made from the same memory."""
    settings: Any = None
    form: Any = None
    features: Any = None
    """Those that join, and the `form` of the contexts that they come from."""
    decisions: Any = None
    """The numbers of those that a "report" learns from. Reading a "decide" fills in those that it made."""
    slots: Any = None
    time: float | None = None
    traits: Any = None
    refused: Any = None

    def body(self) -> bytes:
        """Write the fields that apply."""
        fields = {name: value for name, value in zip(self._fields, self, strict=True) if value is not None}
        if fields.pop("kind") in ("decide", "report"):
            fields.pop("contexts", None)
        return compressed(to_json(fields))


class Position(NamedTuple):
    """A place in a history. The random mark tells it from the same number after a backup is restored."""

    number: int
    mark: int


class Entry(NamedTuple):
    """An event as it is stored."""

    number: int
    mark: int
    kind: str
    body: bytes

    @property
    def position(self) -> Position:
        """Where this event is in the history."""
        return Position(self.number, self.mark)

    @property
    def size(self) -> int:
        """The length of its JSON."""
        if self.body.startswith(ZSTD):
            return zstd.get_frame_info(self.body).decompressed_size or 0
        return len(self.body)


def events_of(entries: Sequence[Entry]) -> list[Event]:
    """Undo `Event.body`."""
    bodies = unpack_all([entry.body for entry in entries])
    for entry, body in zip(entries, bodies, strict=True):
        if entry.kind == "decide":
            body.setdefault("decisions", range(entry.number * ROWS, entry.number * ROWS + len(body["arms"])))
    return [Event(entry.kind, **body) for entry, body in zip(entries, bodies, strict=True)]


class DecisionRecord(NamedTuple):
    """A decision with an id. It is *pending* with no reward, then *held*, and at last *learned*."""

    number: int
    """Until it is stored, only its row."""
    token: str
    """The random part of its id."""
    time: float
    arm: int
    probability: float
    offered: str | None
    """The arms that had a probability above 0, as `pack_arms` writes them. None if that is not known."""
    available: str | None = None
    """The same for the arms that the caller allowed. None if those were all the arms in play."""
    context: bytes | None = None
    """As `pack_context` writes it."""
    key: str | None = None
    """The hash of the caller's key."""
    replaces: int = 0
    """The number of that key's previous decision."""
    slot: int = 0
    """Its place in a slate, from 1, or else 0."""
    reward: float | None = None
    expired: int = 0
    learned: int = 0
    late: float | None = None
    """The first reward that came after the deadline."""

    @property
    def id(self) -> str:
        """What the caller reports the reward under."""
        return decision_id(self.token, self.number)

    @property
    def stage(self) -> int:
        """PENDING, HELD or LEARNED."""
        return PENDING if self.reward is None else HELD + self.learned


def unlabelled(
    number: int, time: float, arm: int, probability: float, slot: int, reward: float | None, expired: int
) -> DecisionRecord:
    """Return a decision with only what expiring and learning it need."""
    return DecisionRecord(
        number, "", time, arm, probability, None, None, None, None, 0, slot, reward, expired
    )


def decision_id(token: str, number: int) -> str:
    """Return TOKEN-EVENT for an event's first decision, and TOKEN-EVENT-ROW for the others."""
    event, row = divmod(number, ROWS)
    return f"{token}-{event}-{row}" if row else f"{token}-{event}"


def split_id(id: Any) -> tuple[int, str]:
    """Return an id's number and token. What is no id gets a number that no decision has."""
    match = ID.fullmatch(id) if isinstance(id, str) else None
    return (int(match[2]) * ROWS + int(match[3] or 0), match[1]) if match else (0, "")


def new_tokens(count: int) -> list[str]:
    """Return the parts of ids that cannot be guessed, and that no copy of the agent will issue."""
    return secrets.token_bytes(12 * count).hex(" ", 12).split()


def new_mark() -> int:
    """Return a mark for an event."""
    return secrets.randbits(63)


def new_secret() -> str:
    """Return the secret of a new agent."""
    return secrets.token_hex(32)


def pack_arms(codes: Sequence[int] | NDArray[np.int64]) -> str:
    """Write distinct codes, of which there is at least one and which are in order, as ranges.

    >>> pack_arms([0, 1, 2, 5, 7, 8]), unpack_arms("0-2,5")
    ('0-2,5,7-8', [0, 1, 2, 5])
    """
    ranges = [(codes[0], codes[-1])]
    if codes[-1] - codes[0] >= len(codes):
        array = np.asarray(codes)
        ends = (array[1:] - array[:-1] > 1).nonzero()[0]
        ranges = [
            *zip([codes[0], *array[ends + 1].tolist()], [*array[ends].tolist(), codes[-1]], strict=True)
        ]
    return ",".join([f"{first}-{last}" if first < last else f"{first}" for first, last in ranges])


def unpack_arms(packed: str) -> list[int]:
    """Undo `pack_arms`."""
    ranges = (each.split("-") for each in packed.split(","))
    return [code for ends in ranges for code in range(int(ends[0]), int(ends[-1]) + 1)]
