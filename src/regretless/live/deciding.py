"""Makes decisions that are logged: one, a slate, or a batch."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.live import late_rewards
from regretless.live.admission import admitted, all_admitted, checked
from regretless.live.arms import Arm
from regretless.live.context_forms import arms_with_rows
from regretless.live.contexts import rows_of
from regretless.live.keys import Key, all_hashed, hashed_key
from regretless.live.session import Session, precompile
from regretless.store.records import ROWS, DecisionRecord, Event, new_tokens, pack_arms, pack_context

if TYPE_CHECKING:
    import pandas as pd

MOST_SLOTS = 256


class Decision(NamedTuple):
    """An arm, the probability with which it was chosen, and the id under which to report its reward."""

    id: str
    arm: Arm
    probability: float

    @property
    def slot(self) -> int | None:
        """Its place in a slate, from 0 at the top. None if it came from `decide`."""
        return None


class Placed(Decision):
    """A decision in a slate. It still unpacks as an id, an arm and a probability."""

    slot: int = 0

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | {"slot": self.slot}

    def __repr__(self) -> str:
        return f"Decision({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"


def shown(session: Session, record: DecisionRecord) -> Decision:
    """Return a decision as its caller gets it."""
    facts = record.id, session.state.index.names[record.arm], record.probability
    if not record.slot:
        return Decision(*facts)
    decision = Placed(*facts)
    decision.slot = record.slot - 1
    return decision


def decide(session: Session, slots: int, available: Any, context: Any, key: Key | None) -> list[Decision]:
    """Make a slate or, with no slots, one decision. A key gets its last one again if that is on offer."""
    state, store = session.state, session.store
    allowed = state.index.available_codes(available)
    hashed = None if key is None else hashed_key(key, store.secret)
    [earlier] = store.decisions_for([hashed]) if hashed else [None]
    if earlier and (again := still_on_offer(session, earlier, slots, allowed)):
        checked(state, context)
        return [shown(session, each) for each in again]
    state.config.require_attention_for(slots)
    require_arms_for(slots, state.index.in_play if allowed is None else len(allowed))
    contexts = admitted(state, context)
    if (narrowed := arms_with_rows(contexts and contexts[0], allowed)) is not allowed:
        require_arms_for(slots, len(allowed := narrowed or []))
    event = Event("decide", available=allowed, contexts=contexts, slots=list(range(1, slots + 1)) or None)
    rest = [None] * (slots - 1)
    packed = [pack_context(contexts[0]) if contexts else None, *rest]
    made = make(session, event, packed, [hashed, *rest], [earlier.number if earlier else 0] + [0] * len(rest))
    session.last_context = packed[0], contexts and contexts[0]
    return [shown(session, each) for each in made]


def compile_for(session: Session, slots: int) -> None:
    """Have the kernel for a longer slate ready, before the lock is taken."""
    if (tables := session.state.tables).slots < slots <= tables.index.in_play:
        precompile(dataclasses.replace(tables, slots=slots), tables.bound.codes)


def require_arms_for(slots: int, arms: int) -> None:
    """Refuse a slate that cannot be filled with different arms."""
    if slots > arms:
        raise InputError(
            f"k is {slots:,}, but only {checks.counted(arms, 'arm')} can be chosen; ask for fewer"
        )


def still_on_offer(
    session: Session, first: DecisionRecord, slots: int, allowed: list[int] | None
) -> list[DecisionRecord]:
    """Return a key's decision or slate, if it is of the kind asked for and all its arms can be chosen."""
    # Repeating a decision stores nothing, so `append` has no chance to refuse it as out of date.
    session.store.require_no_control_after(session.seen)
    found = [first]
    if slots:
        found = list(filter(None, session.store.lookup(range(first.number, first.number + slots + 1))))
    is_same_kind = [each.slot for each in found] == (list(range(1, slots + 1)) or [0])
    return found if is_same_kind and all(is_on_offer(session, each, allowed) for each in found) else []


def is_on_offer(session: Session, decision: DecisionRecord, allowed: Any) -> bool:
    """Tell whether a decision's arm could be chosen now."""
    return decision.arm not in session.state.index.retired if allowed is None else decision.arm in allowed


def make(
    session: Session,
    event: Event,
    contexts: Sequence[bytes | None],
    keys: Iterable[str | None],
    replaces: Iterable[int],
) -> list[DecisionRecord]:
    """Choose an arm for each packed context, and store the decisions as one event."""
    state, count, now, allowed = session.state, len(contexts), time.time(), event.available
    if state.tables.slots or session.store.concurrent or late_rewards.learns_in_order(state):
        late_rewards.learn_when_convenient(
            session, now, look_past=late_rewards.is_turn_to_look(state.steps, count)
        )
    session.make_room(count)
    event = event._replace(seed=session.own_seed())
    codes, probabilities, offered = state.choose(count, event)
    available = pack_arms(allowed) if allowed and len(allowed) < state.index.in_play else None
    columns = (
        *(new_tokens(count), repeat(now), codes, probabilities, offered, repeat(available)),
        *(contexts, keys, replaces, event.slots or repeat(0), *map(repeat, (None, 0, 0, None))),
    )
    made = list(map(DecisionRecord._make, zip(range(count), *columns, strict=False)))
    first = session.record(event._replace(arms=codes), made) * ROWS
    return list(map(DecisionRecord._make, zip(range(first, first + count), *columns, strict=False)))


def batch_of(contexts: Any, keys: Any) -> tuple[int, Sequence[Any] | None, list[Any] | None]:
    """Check the size of a batch, and return it with its contexts and keys."""
    rows = None if checks.is_number(contexts) else rows_of(contexts)
    count = checks.whole("the number of decisions", contexts if rows is None else len(rows), 0, ROWS)
    if keys is None:
        return count, rows, None
    if isinstance(keys, str | bytes) or not np.iterable(keys):
        raise InputError(f"keys must be a list with a key for each decision, got a {type(keys).__name__}")
    keys = keys.tolist() if hasattr(keys, "tolist") else list(keys)
    if len(keys) != count:
        raise InputError(f"keys has {len(keys):,} values for {count:,} decisions; give one for each")
    return count, rows, keys


def decide_many(
    session: Session, count: int, rows: Sequence[Any] | None, keys: list[Any] | None, available: Any
) -> pd.DataFrame:
    """Make a decision for each row, as one event. Rows with the same key share theirs."""
    import pandas as pd

    state, store = session.state, session.store
    allowed, hashed = state.index.available_codes(available), all_hashed(keys or (), store.secret)
    contexts = all_admitted(state, rows, np.full(count, None))
    for context in contexts if contexts is not None and state.features.is_shared else ():
        allowed = arms_with_rows(context, allowed)
    by_key = {each.key: each for each in store.decisions_for(hashed) if each}
    if by_key:
        store.require_no_control_after(session.seen)
    on_offer, first_rows = allowed and set(allowed), dict(zip(hashed[::-1], range(count)[::-1], strict=False))
    new = sorted(
        row
        for key, row in first_rows.items()
        if not (key in by_key and is_on_offer(session, by_key[key], on_offer))
    )
    if keys is not None and contexts is not None:
        contexts = contexts[new] if isinstance(contexts, np.ndarray) else [contexts[row] for row in new]
    made, new_keys = [], [hashed[row] for row in new]
    if size := count if keys is None else len(new):
        packed = (
            [None] * size
            if contexts is None
            else [None if each is None else pack_context(each) for each in contexts]
        )
        replaces = [by_key[key].number if key in by_key else 0 for key in new_keys]
        event = Event("decide", available=allowed, contexts=contexts)
        made = make(session, event, packed, new_keys or repeat(None), replaces or repeat(0))
    if keys is not None:
        made = list(map((by_key | dict(zip(new_keys, made, strict=True))).__getitem__, hashed))
    return pd.DataFrame(
        {
            "id": pd.Series([each.id for each in made], dtype=str),
            "arm": state.index.array[np.array([each.arm for each in made], np.int64)],
            "probability": np.array([each.probability for each in made], float),
        }
    )
