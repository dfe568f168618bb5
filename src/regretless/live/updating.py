"""Pulls and rewards that have no ids: `select`, `update` and warm starts."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from regretless.base.errors import InputError
from regretless.live.admission import admitted, all_admitted, checked
from regretless.live.arms import Codes
from regretless.live.bandit_kernel import SELECT, UPDATE
from regretless.live.context_forms import arms_with_rows
from regretless.live.late_rewards import learn_ready
from regretless.live.places import CellGroup
from regretless.live.quick_contexts import Writer, no_writer, writer_for
from regretless.live.session import Session
from regretless.live.state import AgentState
from regretless.store.records import Event

SLOW_PATH = -1
"""The status of a bare call that did nothing."""


def slow_path() -> int:
    """Stand in for a bare call that cannot be made."""
    return SLOW_PATH


def undone_on_failure(call: Callable[[], int], cells: CellGroup) -> Callable[[], int]:
    """Wrap a bare call that can fail halfway, as the user's own `learn` can."""

    def guarded() -> int:
        saved, status = cells.saved(), SLOW_PATH
        try:
            return (status := call())
        finally:
            if status:
                cells.restore(saved)

    return guarded


class FastPath:
    """What `select` and `update` need to call a kernel directly. It holds only while `tables` are in use."""

    def __init__(self, session: Session | None = None) -> None:
        self.tables = session and session.state.tables
        if session is None:
            return
        state = self.state = session.state
        self.lock = session.lock
        bound, features, index = state.tables.bound, state.features, state.index
        self.arms, self.rewards, self.calls = bound.arms, bound.rewards, bound.calls
        self.names = [index.names[code] for code in bound.places]
        self.places = {name: place for place, name in enumerate(self.names)}
        self.low, self.high = state.config.reward_range
        self.select_in_context, self.update_in_context = bound.calls[SELECT].bare, bound.calls[UPDATE].bare
        if not state.config.is_trusted:
            self.update_in_context = undone_on_failure(self.update_in_context, bound.learned)
        self.select = slow_path if features.form else self.select_in_context
        self.update = slow_path if features.form else self.update_in_context
        self.write_context: Writer = no_writer
        if features.form and state.is_contextual and not (features.is_shared and index.retired):
            kernel = bound.kernel
            self.write_context = writer_for(
                features, kernel.arm_rows if features.is_shared else kernel.rows.contexts[0]
            )

    def require_slow_path(self, operation: int, status: int, context: Any) -> None:
        """Say why a bare call failed, unless it only has to take the slow path."""
        if status != SLOW_PATH:
            checked(self.state, context)  # it names the value, which the kernel cannot
            raise self.calls[operation].failure(status)


def select_many(session: Session, count: int, available: Any, context: Any) -> NDArray[Any]:
    """Choose and pull arms."""
    state, seed = session.state, session.own_seed()
    allowed, contexts = state.index.available_codes(available), admitted(state, context)
    allowed = arms_with_rows(contexts and contexts[0], allowed)
    if state.tables.slots:
        learn_ready(session)
    event = Event("select", available=allowed, contexts=contexts, seed=seed, time=time.time())
    names, codes = state.index.array, state.choose(count, event).codes
    session.record(event._replace(arms=codes))
    return names[codes]  # type: ignore[no-any-return]


def update(session: Session, arm: Any, reward: Any, context: Any) -> None:
    """Learn one reward."""
    state = session.state
    code, value = state.index.code("arm", arm), state.config.reward("reward", reward)
    session.apply(Event("update", [code], [value], contexts=admitted(state, context, code), time=time.time()))


def update_many(session: Session, arms: Any, rewards: Any, contexts: Sequence[Any] | None) -> None:
    """Learn some rewards."""
    session.apply(
        batch(
            session.state, "update", session.state.index.all_codes("arms", arms), "rewards", rewards, contexts
        )
    )


def batch(
    state: AgentState, kind: str, codes: Codes, name: str, values: Any, contexts: Sequence[Any] | None
) -> Event:
    """Check some rewards and their contexts."""
    rewards = state.config.rewards(name, values)
    if len(rewards) != len(codes):
        raise InputError(f"{name} has {len(rewards):,} values for {len(codes):,} arms; give one for each")
    found = all_admitted(state, contexts, codes, logged=kind == "warm")
    return Event(kind, codes, rewards, contexts=found, time=time.time())
