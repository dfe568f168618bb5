"""When a reward may be learned, so that successes are not counted sooner than failures.

If a decision counts as a failure only when it expires, learning each reward on arrival would make every arm
look nearly perfect at first. Learning in the order of the decisions takes both kinds at the same pace.

So that a lost reward does not hold up the rest, one pending decision in ONE_IN may be passed over. Whatever
its reward turns out to be, the mean of those learned past it is off by at most that share of the range.
"""

from __future__ import annotations

import contextlib
from bisect import bisect
from typing import TYPE_CHECKING, Any

from regretless.base.errors import InputError
from regretless.live.state import AgentState
from regretless.store.base import END, PAGE, ConflictError, Store
from regretless.store.records import HELD, PENDING, ROWS, DecisionRecord, Event, unpack_all

if TYPE_CHECKING:
    from regretless.live.session import Session

ONE_IN = 32
FEWEST_PASSED_OVER = 10
"""Fewer unanswered decisions than this are taken for rewards that are merely on their way."""
MOST_SILENT = 0.1
"""Rewards that are all the same mean nothing, if over this share of the decisions are unanswered."""
CALLS_BETWEEN_LEARNING = 32
"""While workers compete for a store, each learns the waiting rewards once in this many of its calls."""


def worth_of_silence(state: AgentState) -> float:
    """Return the most that a decision could have earned, if nobody reports it."""
    return max(0.0, state.config.reward_range[0], state.config.default_reward or 0.0)


def only_successes_reported(state: AgentState) -> bool:
    """Tell whether no reported reward is what silence could be worth."""
    return state.answers.low > worth_of_silence(state)


def learns_in_order(state: AgentState) -> bool:
    """Tell whether the user has said that failures come by expiry: by `expire_after`, or by `expire`."""
    reported, expired = state.answers[:2]
    return state.config.expire_after is not None or (
        expired > 0 and (expired > reported or only_successes_reported(state))
    )


def is_turn_to_look(before: int, count: int) -> bool:
    """Tell whether a counter passes a multiple of ONE_IN. Looking past a pending decision is that rare."""
    return before % ONE_IN + count >= ONE_IN


def end_of_passable(store: Store, after: int) -> int:
    """Return the number of the first pending decision after another that cannot be passed over."""
    most = PAGE // ONE_IN
    ends = [each.number for each in store.at_stage(PENDING, after, limit=most + 1)]
    ends += [END] * (len(ends) <= most)
    held = [each.number for each in store.at_stage(HELD, after, ends[-1])]
    return max(end for passed, end in enumerate(ends) if bisect(held, end) >= (ONE_IN - 1) * passed)


def ready_to_learn(session: Session, *, look_past: bool = False) -> list[DecisionRecord]:
    """Return the next decisions whose rewards can be learned."""
    state, store, end = session.state, session.store, (session.seen.number + 1) * ROWS
    if learns_in_order(state):
        after = state.answers.latest
        end = min(end, end_of_passable(store, after) if look_past else store.first_pending(after) or END)
    elif last_awaiting_failures(session):
        return []
    return store.held(end)


def last_awaiting_failures(session: Session) -> int:
    """Return a held decision's number, if every reward is the same success and many before it are pending.

    Such rewards say nothing until the failures come, and a rule that learned them first could be misled.
    Otherwise return 0.
    """
    state, answers = session.state, session.state.answers
    if session.has_had_failure or answers.low < answers.high or not only_successes_reported(state):
        return 0
    held = session.store.held(END, ONE_IN)
    rewards = {each.reward or 0.0 for each in held} | ({answers.low} if answers.reported else set())
    if not held or len(rewards) > 1 or rewards.pop() <= worth_of_silence(state):
        return 0
    many = max(FEWEST_PASSED_OVER, int(MOST_SILENT * answers.reported))
    return held[-1].number if len(session.store.at_stage(PENDING, 0, held[-1].number, many)) == many else 0


def contexts_of(
    store: Store, numbers: list[int], slots: Any, known: tuple[Any, Any] = (None, None)
) -> list[Any]:
    """Return some decisions' contexts. That of a slate is with its first decision.

    known: a packed context, and what it unpacks to.
    """
    if slots:
        numbers = [number - max(slot - 1, 0) for number, slot in zip(numbers, slots, strict=True)]
    distinct = list(dict.fromkeys(numbers))
    if (packed := store.contexts(distinct)) == [known[0]]:
        return [known[1]] * len(numbers)
    return list(map(dict(zip(distinct, unpack_all(packed), strict=True)).__getitem__, numbers))


def report_event(session: Session, records: list[DecisionRecord], state: AgentState | None = None) -> Event:
    """Return the event that teaches these decisions' rewards, each with its decision's own facts."""
    facts: Any = DecisionRecord._make(zip(*records, strict=True))
    state = state or session.state
    low, high = state.config.reward_range
    numbers, slots, expired = list(facts.number), list(facts.slot), list(facts.expired)
    return Event(
        "report",
        list(facts.arm),
        # A reward can be out of range only if another machine took it as the rule was being changed.
        [min(max(each or 0.0, low), high) for each in facts.reward],
        contexts=contexts_of(session.store, numbers, slots, session.last_context)
        if state.features.features
        else None,
        expired=expired if any(expired) else None,
        decisions=numbers,
        slots=slots if any(slots) else None,
    )


def learn_ready(session: Session, *, look_past: bool = False) -> None:
    """Learn the rewards whose turn has come, unless another worker is doing so."""
    with contextlib.suppress(ConflictError):
        while records := ready_to_learn(session, look_past=look_past):
            event = report_event(session, records)
            session.state.apply_stored(event)
            session.record(event, learned=event.decisions)
            if len(records) < PAGE and not look_past:
                return


def is_overdue(session: Session, now: float) -> bool:
    """Tell whether a pending decision is past its deadline."""
    config = session.state.config
    return config.expire_after is not None and session.store.is_overdue(config.deadline(now), now)


def expire_overdue(session: Session, now: float) -> int:
    """Give the default reward to the decisions that are past their deadline, and count them."""
    config = session.state.config
    if config.expire_after is None:
        return 0
    return session.store.expire(config.deadline(now), config.default_reward or 0.0, now)


def learn_when_convenient(session: Session, now: float, *, look_past: bool) -> None:
    """Expire and learn what is due, unless another worker soon will."""
    session.calls += 1
    if not session.store.contended or session.calls % CALLS_BETWEEN_LEARNING == 0:
        expire_overdue(session, now)
        learn_ready(session, look_past=look_past or session.store.contended)


def silent_failures(session: Session) -> int:
    """Count the pending decisions that were passed over by successes, if they are enough to mislead."""
    state, store, answers = session.state, session.store, session.state.answers
    if not learns_in_order(state) and (last := last_awaiting_failures(session)):
        return len(store.at_stage(PENDING, 0, last, ROWS))
    if not (answers.reported and only_successes_reported(state)):
        return 0
    share = MOST_SILENT if answers.low == answers.high else 0.5  # varied rewards may just be all above 0
    silent = store.passed_over()
    is_many = silent >= max(FEWEST_PASSED_OVER, share * (silent + answers.reported + answers.expired))
    return silent if is_many else 0


def require_unbiased(session: Session) -> None:
    """Refuse estimates that rest on successes whose failures are still pending."""
    if not (silent := silent_failures(session)):
        return
    remedy = (
        "set expire_after and default_reward with configure(), call expire(0), or report the failures too"
        if session.state.config.expire_after is None
        else "wait until expire_after has passed for them, or call expire()"
    )
    raise InputError(
        f"only successes have been reported, and {silent:,} earlier decisions are pending with no reward, "
        f"so every estimate would be too high; {remedy}"
    )
