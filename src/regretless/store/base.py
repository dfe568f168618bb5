"""The protocol that every store follows."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import isnan
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from regretless.store.columns import Page
from regretless.store.records import (
    HELD,
    PENDING,
    DecisionRecord,
    Entry,
    Event,
    Origin,
    Position,
    events_of,
    to_json,
)

PAGE = 2000
"""The most rows that one reading returns, so that no reader keeps the writers waiting."""
PAGE_BYTES = 2**18
"""A page of events also ends once their JSON is this long, since one event can be a large batch."""
SNAPSHOTS_KEPT = 4
BUSY_TIMEOUT = 60.0
"""The seconds to wait for another process's lock."""
END = 2**62
"""Above every number."""

Outcome: TypeAlias = Literal["taken", "late", "repeated", "unknown"]
Report: TypeAlias = tuple[int, str, float]
"""A decision's number and token, and its reward."""
Appended: TypeAlias = tuple[int, list[Entry]]
"""An event's number and, if it came straight after the last one seen, its entry. Otherwise its number and
some of the events after that one, with no gaps: perhaps none."""


class ConflictError(Exception):
    """Another worker's event has made this one out of date. Nothing was written; catch up and try again."""


class HistoryChangedError(Exception):
    """The store no longer has the event that the caller saw last: it was pruned, or a backup restored."""


class Erasure(NamedTuple):
    """What forgetting a person changes, besides deleting every snapshot."""

    keys: Sequence[str]
    """Hashed. Their decisions lose the key and the context."""
    events: Sequence[tuple[int, Event]] = ()
    """Control events, by number, as they are to read from now on."""
    summary: str | None = None
    """The same for the summary."""


def first_page(entries: Iterable[Entry]) -> list[Entry]:
    """Take events until a page is full."""
    page, size = [], 0
    for entry in entries:
        page.append(entry)
        if (size := size + entry.size) >= PAGE_BYTES or len(page) == PAGE:
            break
    return page


def is_full(page: Sequence[Entry]) -> bool:
    """Tell whether more events may follow a page."""
    return len(page) == PAGE or sum([entry.size for entry in page]) >= PAGE_BYTES


def outcome_for(stage: int, expired: int, late: float, is_overdue: bool) -> Outcome:
    """Say what becomes of a report, given the facts of its decision. `late` is NaN if there is none."""
    if not isnan(late) or (stage != PENDING and not expired):
        return "repeated"
    return "late" if expired or is_overdue else "taken"


class Transaction:
    """Unlike a generator, this does nothing when it is collected, which Ctrl-C can put off until any time."""

    def __init__(self, store: Store, writing: bool) -> None:
        self.store, self.writing = store, writing

    def __enter__(self) -> None:
        try:
            self.store._begin(writing=self.writing)
        except BaseException as error:
            self.store._end(error)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self.store._commit()
        except BaseException as failure:
            error = failure
            raise
        finally:
            self.store._end(error)


class Store(ABC):
    """One agent's decisions, and the numbers of its events. One thread uses it at a time.

    Everything but `is_blank`, `create`, `backup` and `close` is called inside `transaction`.
    Decisions are always in the order of their numbers, which no clock can upset.
    """

    path: Path | str
    """Where the agent is, fit to be shown."""
    secret: str
    """That of the origin."""
    concurrent = False
    """Whether `transaction` lets other writers in. Each method is then atomic by itself."""

    @property
    def contended(self) -> bool:
        """Whether other workers are writing just now, so that a writer should not wait to hear from them."""
        return False

    def create(self, origin: Origin) -> None:
        """Make the agent, unless there is one."""

    def transaction(self, *, writing: bool) -> Transaction:
        """Group calls. What they wrote is safely stored when the block ends."""
        return Transaction(self, writing)

    def _begin(self, *, writing: bool) -> None:
        """Start a transaction."""

    def _commit(self) -> None:
        """Store what it wrote."""

    def _end(self, error: BaseException | None) -> None:
        """Undo what was not committed. It may raise a clearer error in place of this one."""

    def close(self) -> None:
        """Let go of the connection and of every lock, even if Ctrl-C has left a transaction open."""

    def _control_entries(self) -> list[Entry]:
        return []

    def control_events(self) -> list[tuple[int, Event]]:
        """Return each stored change to the arms, the features or the settings, with its number, in order."""
        entries = self._control_entries()
        return [(entry.number, event) for entry, event in zip(entries, events_of(entries), strict=True)]

    def require_no_control_after(self, seen: Position) -> None:
        """Raise ConflictError if the arms or settings have changed, which a transaction may rule out."""

    @abstractmethod
    def append(
        self, seen: Position, event: Event, made: Sequence[DecisionRecord] = (), learned: Sequence[int] = ()
    ) -> Appended:
        """Store an event, with the decisions that it makes or the numbers of the held ones that it learns."""

    # The decisions

    @abstractmethod
    def lookup(self, numbers: Sequence[int]) -> list[DecisionRecord | None]:
        """Return the decision under each number."""

    def contexts(self, numbers: Sequence[int]) -> list[bytes | None]:
        """Return the contexts of the decisions that some events name."""
        found = self.lookup(numbers)
        if not all(found):
            raise HistoryChangedError
        return [each.context for each in found if each]

    @abstractmethod
    def decisions_of(self, keys: Sequence[str]) -> list[DecisionRecord]:
        """Return every decision of some distinct hashed keys. Each key's are in order."""

    def decisions_for(self, keys: Sequence[str]) -> list[DecisionRecord | None]:
        """Return the latest decision for each hashed key."""
        latest = {each.key: each for each in self.decisions_of(list(set(keys)))}
        return list(map(latest.get, keys))

    @abstractmethod
    def decisions_after(self, number: int) -> list[DecisionRecord]:
        """Return the next decisions, up to PAGE of them."""

    @abstractmethod
    def columns_after(self, number: int) -> Page:
        """Return the next decisions as arrays, up to COLUMN_PAGE of them."""

    @abstractmethod
    def at_stage(
        self, stage: int, after: int = 0, before: int = END, limit: int = PAGE
    ) -> list[DecisionRecord]:
        """Return the first pending decisions, or held ones, between two numbers, `unlabelled`."""

    def first_pending(self, after: int = 0) -> int | None:
        """Return the lowest number above this one of a decision with no reward."""
        return next((each.number for each in self.at_stage(PENDING, after, limit=1)), None)

    def held(self, before: int, limit: int = PAGE) -> list[DecisionRecord]:
        """Return the first held decisions below a number, `unlabelled`."""
        return self.at_stage(HELD, 0, before, limit)

    def _all_at_stage(self, stage: int) -> Iterator[DecisionRecord]:
        after, limit = 0, 2  # most callers stop at one of the first
        while page := self.at_stage(stage, after, limit=limit):
            yield from page
            if len(page) < limit:
                return
            after, limit = page[-1].number, min(16 * limit, PAGE)

    def held_range(self) -> tuple[float, float] | None:
        """Return the lowest and highest reward that is held."""
        rewards = {each.reward or 0.0 for each in self._all_at_stage(HELD)}
        return (min(rewards), max(rewards)) if rewards else None

    @abstractmethod
    def passed_over(self) -> int:
        """Count the pending decisions that were made before a learned one."""

    @abstractmethod
    def settle(self, reports: Sequence[Report], made_after: float) -> list[Outcome]:
        """Give rewards to distinct decisions. If any is "unknown", nothing is written.

        A decision's first report is "taken" if it is pending and recent enough. Otherwise it is "late", and
        is kept apart from the reward. Every other report is "repeated".
        """

    @abstractmethod
    def late_counts(self) -> dict[int, int]:
        """Count each arm's late reports."""

    @abstractmethod
    def _next_time_by(self, number: int, now: float) -> float:
        """Return the time of the first later decision that is not from the future, or infinity."""

    def _overdue(self, made_by: float, now: float) -> Iterator[int]:
        """Yield the pending decisions, as far as the first that is recent.

        One from the future had a wrong clock, and goes by the next one that did not.
        """
        made, witnessed = 0.0, False
        for each in self._all_at_stage(PENDING):
            is_future = each.time > max(now, made_by)
            if not (is_future and witnessed):
                made = self._next_time_by(each.number, now) if is_future else each.time
            witnessed = is_future
            if made > made_by:
                return
            yield each.number

    def is_overdue(self, made_by: float, now: float) -> bool:
        """Tell whether `expire` has anything to do."""
        return any(self._overdue(made_by, now))

    @abstractmethod
    def expire_these(self, numbers: Sequence[int], reward: float) -> int:
        """Give a reward to those of some decisions that are still pending, and count them."""

    def expire(self, made_by: float, reward: float, now: float) -> int:
        """Give a reward to the pending decisions made by a time, and count them."""
        count, overdue = 0, self._overdue(made_by, now)
        while page := list(itertools.islice(overdue, PAGE)):
            count += self.expire_these(page, reward)
        return count

    # Pruning and forgetting

    def summary(self) -> tuple[Position, str] | None:
        """Return the last event that was pruned, and the JSON that stands for the history so far."""
        return None

    @abstractmethod
    def _other_contexts(self, keys: Collection[str]) -> Iterator[bytes]:
        """Yield the JSON of each context but those of these keys, and of each event that can hold some."""

    def unshared(self, texts: Collection[str], keys: Collection[str]) -> set[str]:
        """Return those of some strings that no context holds, apart from the contexts of these keys."""
        left = {to_json(text).encode(): text for text in texts}
        contexts = self._other_contexts(keys)
        while left and (data := next(contexts, None)):
            left = {spelled: text for spelled, text in left.items() if spelled not in data}
        return set(left.values())

    @abstractmethod
    def forget(self, seen: Position, event: Event, erasure: Erasure) -> Appended:
        """Append a "forget" event and carry out an erasure, both or neither."""


class DurableStore(Store):
    """A store that keeps the history too, from which any process can build the agent's memory."""

    def is_blank(self) -> bool:
        """Tell whether `create` may have anything to do."""
        return True

    def backup(self, path: Path) -> None:
        """Write the agent as it is at one moment to a new SQLite file."""
        raise NotImplementedError

    @abstractmethod
    def origin(self) -> tuple[Origin, Position]:
        """Return what the agent was made with, and event 0. If there is a `summary`, go on from that."""

    @abstractmethod
    def events_after(self, seen: Position) -> list[Entry]:
        """Return the next events, with no gaps. Unless the page `is_full`, no other was acknowledged."""

    @abstractmethod
    def snapshot(self, maker: str, after: int) -> tuple[Position, str] | None:
        """Return the state that this code saved, if it is later than a numbered event."""

    @abstractmethod
    def save_snapshot(self, maker: str, position: Position, state: str) -> None:
        """Replace this code's snapshot. Those of a few other versions stay, for a rolling deploy."""

    @abstractmethod
    def prune(self, position: Position, summary: str, decisions: Sequence[int], earlier: int) -> None:
        """Put a summary in place of these decisions and of the events up to a position, controls excepted.

        Raise ConflictError unless the stored summary is that of event `earlier`, which is 0 for none.
        """
