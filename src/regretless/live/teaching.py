"""Gives one rule what another has learned: as it is, if they learn alike, and otherwise from the rewards."""

from __future__ import annotations

from types import FunctionType
from typing import Any

import numpy as np

from regretless.base.errors import InputError
from regretless.base.schema import MISSING
from regretless.compiler.fingerprint import Walk
from regretless.live import rewards
from regretless.live.bandit_kernel import WARM
from regretless.live.config import AgentConfig
from regretless.live.rewards import RewardRecord
from regretless.live.state import NOTHING, AgentState
from regretless.live.stored_rules import is_same
from regretless.live.tables import Tables
from regretless.rules.base import BanditRule
from regretless.store.records import Event

LEARNING = ("tables", "needs", "chose", "learn", "learn_seen", "for_rows", "for_catalogue", "fills_missing")
"""The attributes of a rule that decide what its memory holds."""


def learns_alike(first: BanditRule, second: BanditRule) -> bool:
    """Tell whether two rules have the same code for learning, and the same settings wherever it reads one."""
    due, done = set(LEARNING), set[str]()
    while due:
        done.add(name := due.pop())
        if name in vars(first) or name in vars(second):
            if not is_same(getattr(first, name, None), getattr(second, name, None)):
                return False
            continue
        ours, theirs = definitions(first, name), definitions(second, name)
        if [*map(id, ours)] != [*map(id, theirs)]:
            return False
        if code := [each for each in ours if isinstance(each, FunctionType | property)]:
            due |= {each for each in Walk(code).names - done if not each.startswith("__")}
    return True


def definitions(rule: BanditRule, name: str) -> list[Any]:
    """Return all that a rule's classes have under a name, since `super()` can reach any of it."""
    return [vars(cls)[name] for cls in type(rule).__mro__ if name in vars(cls)]


def require_in_range(config: AgentConfig, low: float, high: float) -> None:
    """Refuse a rule that does not take an agent's earlier rewards."""
    if low < config.reward_range[0] or high > config.reward_range[1]:
        raise InputError(
            f"{config.rule} takes rewards from {config.reward_range[0]:g} to {config.reward_range[1]:g}, "
            f"but this agent has had {low:g} to {high:g}; use a rule with a wider reward_range"
        )


def lacking_contexts(tables: Tables, record: RewardRecord) -> int:
    """Count the recorded rewards that these tables' rule could learn only with contexts that are not kept."""
    if not (tables.features.form and tables.config.is_contextual):
        return 0
    return max(int(record.count[0]) - (0 if record.features is None else len(record.arms)), 0)


def taught(outline: Tables, record: RewardRecord | None = None, *, had_contexts: bool = False) -> AgentState:
    """Allocate some tables, teach their rule what is in a record, and carry that record on."""
    state = AgentState(outline.allocated().with_arm_rows())
    state.record_from(NOTHING)
    if record is None:
        return state
    bound, (low, high) = state.tables.bound, outline.config.reward_range
    if not (had_contexts and outline.config.is_contextual):
        for arms, values in rewards.stand_ins(record):
            state.apply_stored(Event("warm", arms, values.clip(low, high)), own=False)
    elif record.features is not None:
        features, blank = bound.kernel.rows.contexts[0], np.zeros(outline.features.width)
        state.features.write(None, blank)
        for slot in rewards.recent_slots(record):
            bound.arms[0], bound.rewards[0] = record.arms[slot], min(max(record.rewards[slot], low), high)
            if outline.is_catalogue:  # which the agent may not have been until now
                features[:] = bound.kernel.arm_rows[record.arms[slot]]
            kept = record.features[slot]
            if outline.is_catalogue and not kept[outline.features.user_width :].any():
                kept = kept[
                    : outline.features.user_width
                ]  # a rule without contexts was given no arm's features
            features[: len(kept)] = np.where(kept == MISSING, blank[: len(kept)], kept)
            bound.calls[WARM]()
    for name, table in vars(bound.kernel.record).items():
        if (
            table is not None
            and (old := getattr(record, name)) is not None
            and old.shape[1:] == table.shape[1:]
        ):
            table[: len(old)] = old
    return state
