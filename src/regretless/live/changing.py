"""Changes an agent's arms, rule and settings, and makes it forget a person."""

from __future__ import annotations

import dataclasses
import time
import warnings
from collections.abc import Sequence
from typing import Any

from regretless.base import checks
from regretless.base.storage import MOST_SPECIALISED_ARMS
from regretless.live import late_rewards, teaching
from regretless.live.arms import Arm
from regretless.live.config import SETTINGS, AgentConfig
from regretless.live.contexts import FeatureIndex
from regretless.live.keys import all_hashed
from regretless.live.session import Session, precompile
from regretless.live.stored_rules import is_same
from regretless.rules.base import BanditRule
from regretless.store.base import Erasure
from regretless.store.records import Event, to_json, unpack_all


def add_arms(session: Session, names: list[Arm], features: list[Any] | None) -> None:
    """Put arms in play, or give them new features."""
    event = Event("add", names, traits=features)

    def prepare() -> Any:
        tables = session.state.tables
        outline = dataclasses.replace(tables, **tables.changes(event, 0))
        tables.config.require_room_for(outline.index.in_play)
        return outline, tables

    def call() -> None:
        prepare()
        session.apply_control(event)

    outline, tables = session.read(prepare)
    if (
        outline.shape != tables.shape
        or len(outline.index.names) <= MOST_SPECIALISED_ARMS + len(names)
        or not tables.config.can_move_arms
    ):
        precompile(outline)  # which also refuses arms that the rule cannot take
    if tables.needs_relearning(event) and tables.features.form:
        pruned = session.read(session.summary).get("state", {}).get("cells", {}).get("record.count", [0])[0]
        lost = max(pruned, teaching.lacking_contexts(tables, tables.bound.kernel.record))
        warn_of_loss("arms with features need another model", lost)
    session.write(call, latest=True)


def warn_of_loss(reason: str, rewards: int) -> None:
    """Say, before the change is made, that some rewards cannot be learned again."""
    if rewards:
        warnings.warn(
            f"{reason}, so it will know nothing of {checks.counted(rewards, 'earlier reward')} whose "
            "contexts are not kept",
            stacklevel=4,
        )


def retire_arms(session: Session, arms: Any) -> None:
    """Take arms out of play."""
    session.apply(Event("retire", session.state.index.all_codes("arms", arms).tolist()))


def configure(session: Session, rule: BanditRule | None, settings: dict[str, Any]) -> None:
    """Change the rule or some settings."""
    for name in settings:
        checks.choice("the setting", name, SETTINGS)

    def planned() -> tuple[AgentConfig, bool]:
        earlier = session.state.config
        config = dataclasses.replace(earlier, rule=earlier.rule if rule is None else rule, **settings)
        config.require_room_for(session.state.index.in_play)
        return config, teaching.learns_alike(earlier.rule, config.rule)

    def call() -> None:
        earlier, (config, is_alike) = session.state.config, planned()
        is_same_rule = type(config.rule) is type(earlier.rule) and is_same(config.rule, earlier.rule)
        if is_same_rule and all(getattr(config, name) == getattr(earlier, name) for name in SETTINGS):
            return
        late_rewards.expire_overdue(session, time.time())  # under the terms that were in force
        event = Event("configure" if is_same_rule else "rule", settings=config)
        if not is_alike:
            if held := session.store.held_range():
                teaching.require_in_range(config, *held)
            session.relearn(event)
            return
        session.state.hand_over(config)
        if not is_same_rule:
            session.state.begin_anew()
        session.record(event)

    (config, is_alike), tables = session.read(lambda: (planned(), session.state.tables))
    precompile(dataclasses.replace(tables, config=config))
    if not is_alike:
        warn_of_loss(f"{config.rule} learns differently", session.rehearse(config))
    session.write(call, latest=True)
    session.write(lambda: late_rewards.learn_ready(session), latest=True)


def forget(session: Session, keys: Sequence[Any]) -> int:
    """Erase some keys with their contexts, and every category that only those contexts had."""
    store, features = session.store, session.state.features
    hashed = list(set(all_hashed(keys, store.secret)))
    if not (decisions := store.decisions_of(hashed)):
        return 0
    contexts = unpack_all([each.context for each in decisions])
    entries = features.features.entries
    theirs = {place for context in contexts for place in features.places_of(context)}
    unshared = store.unshared({entries[place].category for place in theirs}, hashed) if theirs else set()
    places = sorted(place for place in theirs if entries[place].category in unshared)
    event, erasure = Event("forget", features=places), Erasure(hashed)
    if places:
        erasure = Erasure(
            hashed, rewritten_events(session, features.without(places)), rewritten_summary(session, places)
        )
    session.last_context = None, None
    session.state.apply(event)
    session.erase(event, erasure)
    return len(decisions)


def rewritten_events(session: Session, features: FeatureIndex) -> list[tuple[int, Event]]:
    """Return the "features" events that must change, if these are to be the features."""
    changed, start = [], 0
    for number, event in session.store.control_events():
        if event.kind == "features":
            entries = features.features.entries[start : (start := start + len(event.features))]
            if any(new.category != old[2] for new, old in zip(entries, event.features, strict=True)):
                changed.append((number, event._replace(features=entries)))
    return changed


def rewritten_summary(session: Session, places: list[int]) -> str | None:
    """Return the summary of the pruned events, if there is one, without some categories."""
    if "state" not in (summary := session.summary()):
        return None
    features = FeatureIndex.from_data(*summary["state"]["features"])
    summary["state"]["features"] = features.without(
        place for place in places if place < len(features.features)
    ).as_data()
    return to_json(summary)
