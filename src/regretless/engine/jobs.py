"""Checks that rules suit a problem."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.rules.base import Rule
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.finite_horizon import planning_work

Rules: TypeAlias = Rule | Iterable[Rule] | Mapping[str, Rule]

MOST_PLANNING = 10**9


def labelled(rules: Rules) -> dict[str, Rule]:
    """Give each rule a distinct label: the user's, or its own spelling."""
    if isinstance(rules, Mapping):
        pairs = list(
            zip(checks.distinct_names("the labels", list(map(str, rules))), rules.values(), strict=True)
        )
    else:
        several = isinstance(rules, Iterable) and not isinstance(rules, str)
        pairs = [(str(rule), rule) for rule in (rules if several else [rules])]  # type: ignore[union-attr]
    if not pairs:
        raise InputError("rules is empty; give at least one, such as EpsilonGreedy(0.1)")
    seen: Counter[str] = Counter()
    found = {}
    for label, rule in pairs:
        seen[label] += 1
        found[label if seen[label] == 1 else f"{label} #{seen[label]}"] = rule
    return found


def require_instance(name: str, value: Any, kind: type, example: str) -> None:
    """Refuse a value of another kind, and a class given in place of its instance."""
    if isinstance(value, type) and issubclass(value, kind):
        raise InputError(
            f"{name} is the class {value.__name__}; call it with its settings: {value.__name__}(...)"
        )
    if not isinstance(value, kind):
        raise InputError(f"{name} must be like {example}, got {checks.shown(value)}")


def require_reward_range(rule: Rule, low: float, high: float, source: str) -> None:
    """Refuse rewards that can fall outside the rule's range."""
    least, most = rule.needs().reward_range
    if low < least or high > most:
        settable = any(field.name == "reward_range" for field in dataclasses.fields(rule))
        remedy = f"set reward_range=({low:g}, {high:g})" if settable and high - low < checks.LARGEST else ""
        other = "PSRL()" if isinstance(rule, TabularRule) else "UCB()"
        raise InputError(
            f"{rule} needs rewards from {least:g} to {most:g}, but {source} pays from {low:g} to {high:g}; "
            f"{remedy or f'use a rule for unbounded rewards, such as {other}'}"
        )


def require_can_plan(
    rule: TabularRule, states: int, actions: int, time_limit: int | None, owner: str
) -> None:
    """Refuse episodes of unknown length to a rule that plans for a known one, and too long a plan."""
    if rule.needs().horizon and time_limit is None:
        raise InputError(
            f"{rule} plans for the steps that are left in an episode, and {owner} has no time limit; "
            "give it one, such as time_limit=50"
        )
    if (work := planning_work(rule, states, actions, time_limit or 0)) > MOST_PLANNING:
        raise InputError(
            f"{rule} would take time limit × states² × actions = {work:.2g} operations after each episode of "
            f"{owner}; keep that below {MOST_PLANNING:.0e}, or use a rule such as DynaQ()"
        )
