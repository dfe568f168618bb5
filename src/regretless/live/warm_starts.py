"""Teaches an agent each row of a log, as a pull and its reward."""

from __future__ import annotations

from typing import Any

import numpy as np

from regretless.base.errors import InputError
from regretless.live.arms import other_spelling
from regretless.live.changing import add_arms
from regretless.live.contexts import contexts_in
from regretless.live.session import Session
from regretless.live.state import AgentState
from regretless.live.updating import batch
from regretless.rules.bandit.cusum_ucb import CusumUCB
from regretless.rules.bandit.importance import ImportanceRule
from regretless.rules.base import BanditRule
from regretless.store.records import Event


def warm_start(session: Session, log: Any) -> None:
    """Learn a log, with its slots and its arms' features if it has them."""
    from regretless.logs.data import LogData  # these import pandas, which serving does without
    from regretless.logs.order import as_made

    if not isinstance(log, LogData):
        raise InputError(f"log must be what read_log returns, got {type(log).__name__}; read it with that")
    log = as_made(log, order_matters=may_follow_change(session.state.config.rule))
    if log.arm_features:
        session.read(lambda: require_learnable(session.state, log))
        take_arms(session, log)
    session.write(lambda: session.apply(warm_event(session.state, log)))


def may_follow_change(rule: BanditRule) -> bool:
    """Tell whether a rule may allow for rewards that change. One of the user's own may."""
    forgets = any(getattr(rule, name, None) is not None for name in ("step_size", "discount", "window"))
    return forgets or isinstance(rule, CusumUCB | ImportanceRule) or not rule.is_built_in()


def require_learnable(state: AgentState, log: Any) -> None:
    """Refuse a catalogue's log before any of its arms has joined."""
    state.config.rewards("log.reward", log.reward)
    if log.slot is not None:
        state.config.require_attention_for(len(log.slots))
    if state.is_contextual and log.context is None:
        contexts_in(log, state.features)


def take_arms(session: Session, log: Any) -> None:
    """Give the agent the features that it lacks. Arms that it has never had join it retired."""
    tables = session.read(lambda: session.state.tables)
    features = {str(name): each for name, each in log.arm_features.items()}
    index, known = tables.index, set(map(str, tables.index.names))
    bare = [
        name
        for code, name in enumerate(index.names)
        if code not in tables.catalogue.versions and str(name) in features
    ]
    if in_play := [name for name in bare if index.codes[name] not in index.retired]:
        add_arms(session, in_play, [features[str(name)] for name in in_play])
    is_numbered = all(isinstance(name, int) for name in index.names)
    others = [name for name in bare if index.codes[name] in index.retired] + [
        next(iter(other_spelling(name)), name) if is_numbered else name
        for name in map(str, log.arms)
        if name not in known
    ]

    def call() -> None:
        session.apply(Event("add", others, traits=[features.get(str(name), {}) for name in others]))
        session.apply(Event("retire", session.state.index.all_codes("arms", others).tolist()))

    if others:
        session.write(call, latest=True)


def warm_event(state: AgentState, log: Any) -> Event:
    """Check a log's rows."""
    codes, arm_rows = state.index.codes_in_log(log), log.arm_rows
    contexts = contexts_in(log, state.features, state.index.names) if state.is_contextual else None
    event = batch(state, "warm", codes, "log.reward", log.reward, contexts)
    if arm_rows is not None and state.tables.is_catalogue and log.arm_features:
        versions, catalogue = list(arm_rows.table), state.tables.catalogue
        then = map(versions.__getitem__, arm_rows.sets[arm_rows.of_row, log.arm].tolist())
        changed = [
            None if each == catalogue.features(code) else each
            for each, code in zip(then, codes.tolist(), strict=True)
        ]
        event = event._replace(traits=changed if any(each is not None for each in changed) else None)
    if (slots := log.slot) is not None and len(slots):
        state.config.require_attention_for(len(log.slots))
        numbers = slots + 1 if log.slate is None else np.where(log.slate > 0, slots + 1, 0)
        event = event._replace(slots=numbers.tolist())
    return event
