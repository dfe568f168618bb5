"""Reads the first format of a pickled `TabularAgent`, which lists its arrays without names."""

from __future__ import annotations

from typing import Any

import numpy as np

from regretless.base.memory import per_state
from regretless.rules.tabular.base import OnPolicyRule, TabularRule
from regretless.rules.tabular.monte_carlo import MonteCarlo
from regretless.rules.tabular.monte_carlo_prediction import MonteCarloPrediction
from regretless.rules.tabular.sarsa_lambda import SarsaLambda
from regretless.rules.tabular.td_lambda_prediction import TDLambdaPrediction
from regretless.rules.tabular.traces import trace_tables


def from_first_format(
    rule: TabularRule, states: int, actions: int, limit: int, rng: int | None, arrays: list[Any]
) -> tuple[Any, ...]:
    """Return an agent's arguments, its keywords, and its arrays by name."""
    names = list(rule.tables())
    if isinstance(rule, SarsaLambda | TDLambdaPrediction):
        listed = ["row", "column"] if isinstance(rule, SarsaLambda) else ["row"]
        names[1 : 1 + len(trace_tables(per_state))] = ["trace", *listed, "eligible"]
    if isinstance(rule, OnPolicyRule):
        names.insert(1, "next_action")
    if isinstance(rule, MonteCarlo | MonteCarloPrediction) and "first_time" not in names:
        names.insert(names.index("count") + 1, "first_time")
    now, stream, legal, *tables = arrays
    cells = {f"memory.{name}": table for name, table in zip(names, tables, strict=True)}
    if isinstance(rule, TDLambdaPrediction):  # its list had room only for each state
        cells["memory.row"] = np.resize(cells["memory.row"], states * actions)
    now = np.append(now, cells.get("memory.next_action", -1) + 1)
    return (
        (rule, states, actions),
        {"time_limit": limit, "rng": rng},
        cells | {"now": now, "rng": stream, "legal": legal},
    )
