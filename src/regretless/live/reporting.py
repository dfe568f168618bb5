"""Takes the rewards of decisions, by their ids or keys."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.live import late_rewards
from regretless.live.keys import all_hashed, hashed_key
from regretless.live.session import Session
from regretless.store.base import Outcome, Report
from regretless.store.records import ROWS, split_id


def report(session: Session, id: Any, reward: Any, key: Any) -> Outcome:
    """Take one reward."""
    value = session.state.config.reward("reward", reward)
    if key is None:
        number, token = split_id(id)
    else:
        [(number, token)] = latest_of(session, [hashed_key(key, session.store.secret)], "that key")
    [outcome] = settle(session, [(number, token, value)])
    if outcome == "unknown":
        raise unknown(session, number, f"the id {checks.shown(id)}")
    return outcome


def report_many(
    session: Session, ids: Sequence[Any] | None, rewards: Any, keys: Sequence[Any] | None
) -> list[Outcome]:
    """Take all of some rewards, or none. Of two for the same decision, the first counts."""
    values = session.state.config.rewards("rewards", rewards).tolist()
    name, given = ("keys", keys or []) if ids is None else ("ids", ids)
    if len(values) != len(given):
        raise InputError(f"rewards has {len(values):,} values for {len(given):,} {name}; give one for each")
    if ids is None:
        found = latest_of(session, all_hashed(given, session.store.secret), "the key in row {row:,}")
    else:
        found = list(map(split_id, ids))
    first_rows = sorted(dict(zip(found[::-1], range(len(found))[::-1], strict=True)).values())
    reports = [(*found[row], values[row] + 0.0) for row in first_rows]
    outcomes: list[Outcome] = ["repeated"] * len(found)
    for row, outcome in zip(first_rows, settle(session, reports) if reports else (), strict=True):
        if outcome == "unknown":
            raise unknown(session, found[row][0], f"the id {checks.shown(given[row])}, in row {row:,}")
        outcomes[row] = outcome
    return outcomes


def latest_of(session: Session, keys: list[str], which: str) -> list[tuple[int, str]]:
    """Return the number and the token of each hashed key's latest decision."""
    found = []
    for row, each in enumerate(session.store.decisions_for(keys)):
        if not each:
            raise InputError(
                f"this agent knows no decision for {which.format(row=row)}; "
                "give the key that decide(key=) had"
            )
        if each.slot:
            raise InputError(
                f"{which.format(row=row)} got a slate, and each slot has its own reward; report it by id"
            )
        found.append((each.number, each.token))
    return found


def unknown(session: Session, number: int, which: str) -> InputError:
    """Say why there is no such decision."""
    if session.is_gone(number):
        return InputError(
            f"the decision with {which} is too old to be remembered; "
            "prune less, or give an Agent a larger keep="
        )
    return InputError(
        f"this agent made no decision with {which}; give decide().id, "
        "or a key as in report(key=user, reward=1)"
    )


def settle(session: Session, reports: list[Report]) -> list[Outcome]:
    """Store some rewards, and learn what is then due."""
    now, state = time.time(), session.state
    config = state.config
    if not config.is_trusted:
        require_learnable(session, reports)
    outcomes = session.store.settle(reports, config.deadline(now))
    if not session.has_had_failure and "taken" in outcomes:
        least = min(reward for *_, reward in reports)
        session.has_had_failure = least <= late_rewards.worth_of_silence(state)
    # A slate's rewards come one by one. The next call that uses the memory learns them together.
    if "unknown" not in outcomes and not (state.tables.slots and len(reports) == 1):
        look_past = late_rewards.is_turn_to_look(sum(divmod(reports[0][0], ROWS)), len(reports))
        # In PostgreSQL the call has taken effect by now, and any worker can learn it later.
        with contextlib.suppress(*(OSError,) * session.store.concurrent):
            late_rewards.learn_when_convenient(session, now, look_past=look_past)
    return outcomes


def require_learnable(session: Session, reports: list[Report]) -> None:
    """Let the user's own `learn` raise before anything is stored."""
    found = session.store.lookup([number for number, _, _ in reports])
    records = [
        each._replace(reward=reward)
        for each, (_, token, reward) in zip(found, reports, strict=True)
        if each and each.token == token and each.reward is None and each.number // ROWS <= session.seen.number
    ]
    if records:
        with session.state.savepoint():
            try:
                session.state.apply(late_rewards.report_event(session, records))
            finally:
                session.state.undo()


def expire(session: Session, reward: Any, age: float) -> int:
    """Give a reward to the pending decisions that have reached an age, and count them."""
    config, now = session.state.config, time.time()
    if reward is None and config.default_reward is None:
        raise InputError("this agent has no default_reward; say what silence is worth, as in expire(0)")
    value = config.reward("reward", config.default_reward if reward is None else reward)
    count = late_rewards.expire_overdue(session, now) + session.store.expire(
        now - age if age else inf, value, now
    )
    session.has_had_failure |= count > 0
    late_rewards.learn_ready(session, look_past=True)
    return count


def listed(name: str, values: Any) -> list[Any] | None:
    """Check that a value, if it is given, is a list of ids or of keys."""
    if values is None:
        return None
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise InputError(
            f"{name} must be a list, got a {type(values).__name__}; for one decision, use report()"
        )
    return values.tolist() if hasattr(values, "tolist") else list(values)
