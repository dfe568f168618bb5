"""Reduces each way of giving a fixed policy to the little that the estimators need."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError, suggestion
from regretless.base.settings import Settings
from regretless.logs.data import LogData
from regretless.readers import parsing
from regretless.readers.columnar import in_pandas
from regretless.readers.parsing import arm_name

TOLERANCE = 1e-5
"""How far from 1 probabilities may sum, as 32-bit ones do."""


class Choices(NamedTuple):
    """What a policy would have done in each row of a log."""

    chance: Floats
    """Its probability of the logged arm."""
    expected: Floats | None
    """The predicted reward of its choice, unless only `chance` is known."""
    unlogged: list[str]
    """The arms that it may choose, and that have no row."""
    unoffered: Floats | None = None
    """Its probability of arms that are not known to have had a chance, if the log lists those that had."""
    above: Floats | None = None
    """In a log of slates, its probability of the arm in each slot above. That is not part of `unoffered`."""
    instability: float = 0.0
    """For a cross-fitted policy, a standard deviation of the terms' sum beyond what their spread shows."""


class LogRow(dict[Any, Any]):
    """A row of a log: `row["country"]`, or `row.country`."""

    def __missing__(self, name: Any) -> Any:
        if (place := parsing.find_column(list(self), name)) is None:
            raise InputError(f"the log has no column {checks.shown(name)}; {suggestion(name, self)}")
        return list(self.values())[place]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]


def choices(log: LogData, policy: Any, predictions: Floats) -> Choices:
    """Apply a policy. Predictions have a column for each arm, and one row or as many as the log."""
    if isinstance(policy, Settings) or (isinstance(policy, type) and issubclass(policy, Settings)):
        raise InputError(f"policy must be fixed, got {policy}; use replay for a rule that learns")
    if callable(policy):
        return row_by_row(log, map(policy, whole_rows(log)), predictions)
    if isinstance(policy, str) and policy == "uniform" and policy not in log.arms:
        policy = dict.fromkeys(log.arms, 1 / len(log.arms))
    if isinstance(policy, pd.Series) and is_by_arm(log, policy):
        policy = policy.to_dict()
    if isinstance(policy := in_pandas(policy), pd.Series | pd.DataFrame):
        policy = aligned(log, policy, "policy")
    if isinstance(policy, pd.DataFrame):
        return from_table(log, policy, column_names(policy, "policy", log.arms), predictions)
    if isinstance(policy, Mapping) or not np.iterable(policy) or isinstance(policy, str):
        shares = distribution(policy, log.arms)
        return from_table(log, [list(shares.values())], tuple(shares), predictions, shared=True)
    return from_list(log, policy, predictions)


def is_by_arm(log: LogData, policy: pd.Series) -> bool:
    """Tell a Series with a probability for each arm from one with an entry for each row."""
    is_short = len(policy) <= len(log.arms) and policy.dtype.kind in "biuf"
    names_arms = is_short and all(arm_name(arm, log.arms) in log.arms for arm in policy.index)
    return len(policy) < len(log) or (names_arms and abs(policy.sum() - 1) <= TOLERANCE)


def aligned(log: LogData, table: Any, argument: str) -> Any:
    """Put a Series or a DataFrame in the order of the log's rows, if its index is that of the log's frame."""
    own = None if log.source is None else log.source.labels()
    labels = pd.RangeIndex(len(log)) if own is None or len(own) != len(log) else own
    index = table.index
    if index.equals(labels) or not labels.isin(index).all():
        return table
    if not index.is_unique:
        raise InputError(
            f"{argument} has repeated labels, in another order than the log's rows; give each row its own, "
            f"or give {argument}.to_numpy() to match them by position"
        )
    if labels is own and not index.equals(pd.RangeIndex(len(log))):
        return table.loc[labels]
    if len(index) != len(log):
        return table
    remedy = "sort_index()" if labels is not own else "loc[frame.index]"
    raise InputError(
        f"{argument} has an index in another order than the log's rows; give {argument}.{remedy} to match "
        f"them by the index, or {argument}.to_numpy() to match them by position"
    )


def from_list(log: LogData, policy: Any, predictions: Floats) -> Choices:
    """Apply a list with an entry for each arm, slot or row: a probability, an arm or a distribution."""
    try:
        entries = np.asarray(policy)
    except ValueError:
        raise InputError(f"policy must have rows of one length, got {checks.shown(policy)}") from None
    if entries.ndim == 2:
        return from_table(log, entries, log.arms, predictions)
    if entries.shape != (len(log),):
        return from_short_list(log, entries, predictions)
    if entries.dtype.kind in "biuf" and not are_arms(log, entries):
        if log.slate is not None:
            raise InputError(
                "on slates, policy must give arms or whole distributions, not one probability a row"
            )
        return Choices(checks.reals("policy", entries, 0, 1), None, [])
    if entries.dtype == object and pd.api.types.infer_dtype(entries, skipna=False) != "string":
        return row_by_row(log, iter(entries), predictions)
    return from_arms(log, entries, predictions)


def from_short_list(log: LogData, entries: NDArray[Any], predictions: Floats) -> Choices:
    """Apply a probability for each arm, or an arm for each slot."""
    is_numeric = entries.dtype.kind in "biuf"
    is_shares = entries.shape == (len(log.arms),) and is_numeric and abs(entries.sum() - 1) <= TOLERANCE
    if log.slot is not None and entries.shape == (len(log.slots),) and not is_shares:
        return from_arms(log, entries[log.slot], predictions)
    if entries.shape != (len(log.arms),):
        slots = f", an arm for each of its {len(log.slots)} slots" if log.slots else ""
        raise InputError(
            f"policy has shape {entries.shape}, but the log has {len(log):,} rows and {len(log.arms):,} "
            f"arms; give an entry for each row{slots}, or a distribution as {{arm: probability}}"
        )
    if entries.dtype.kind == "U":
        raise InputError(
            f"policy is a list of arms, {checks.shown(entries.tolist())}; evaluate one policy at a time"
        )
    return choices(log, dict(zip(log.arms, entries, strict=True)), predictions)


def are_arms(log: LogData, numbers: NDArray[Any]) -> bool:
    """Tell whether a number for each row is an arm, such as a price, or the probability of the logged arm."""
    is_float, could_be_chances = numbers.dtype.kind == "f", numbers.min() >= 0 and numbers.max() <= 1
    if numbers.dtype.kind == "b" or not (is_float or could_be_chances):
        return numbers.dtype.kind != "b"
    if is_float and arm_name(numbers[0], log.arms) not in log.arms:
        return False
    named = [arm_name(each, log.arms) in log.arms for each in pd.unique(numbers)[: len(log.arms) + 1]]
    if not could_be_chances:
        return True
    if (all(named) and (numbers % 1).any()) if is_float else {"0", "1"} & set(log.arms):
        remedy = "a distribution for each row" if is_float else "astype(float) for probabilities"
        kind = "numbers from 0 to 1" if is_float else "the integers 0 and 1"
        raise InputError(
            f"policy holds only {kind}, which could be arms or probabilities; use astype(str) for arms, "
            f"or {remedy}"
        )
    return False


def from_arms(log: LogData, arms: Any, predictions: Floats) -> Choices:
    """Apply an arm for each row."""
    positions, distinct = pd.factorize(arms)
    names, logged = [arm_name(each, log.arms) for each in distinct], logged_arms(log)
    arm = np.array([logged.get(name, -1) for name in names])[positions]
    expected = np.broadcast_to(predictions, (len(log), len(log.arms)))[np.arange(len(log)), arm]
    unoffered = None if log.offered is None else np.where(log.offered.of_arm(arm), 0.0, 1.0)
    found = Choices(
        (arm == log.arm).astype(float), expected, [n for n in names if n not in logged], unoffered
    )
    return with_above(log, found, lambda others: others == arm[:, None])


def with_above(log: LogData, found: Choices, chances: Callable[[NDArray[np.int32]], NDArray[Any]]) -> Choices:
    """Add what slates need, given how to find a policy's probability of some arms in each row."""
    if log.slate is None:
        return found
    above = np.where(log.rows_above >= 0, chances(log.arm[log.rows_above]), 0.0)
    unoffered = None if found.unoffered is None else np.maximum(found.unoffered - above.sum(axis=1), 0)
    return found._replace(above=above, unoffered=unoffered)


def from_table(
    log: LogData, given: Any, names: tuple[str, ...], predictions: Floats, *, shared: bool = False
) -> Choices:
    """Apply probabilities with a column for each name, and a row for each row unless one is shared."""
    table = checks.reals("policy", given, 0, 1, dimensions=(2,))
    if not shared and table.shape != (len(log), len(names)):
        raise InputError(
            f"policy has shape {table.shape}; give a row for each of the log's {len(log):,} rows, and a "
            f"column for each of its {len(log.arms):,} arms"
        )
    if (wrong := abs(table.sum(axis=1) - 1) > TOLERANCE).any():
        row = int(wrong.argmax())
        raise InputError(f"policy[{row}] sums to {table[row].sum():g}; each row must sum to 1")
    logged, used = logged_arms(log), [names[place] for place in np.flatnonzero(table.any(axis=0))]
    unlogged = [name for name in used if name not in logged]
    if names != log.arms:
        table = pd.DataFrame(table, columns=names).reindex(columns=log.arms, fill_value=0.0).to_numpy()
    expected = np.broadcast_to(np.einsum("ra,ra->r", table, predictions), len(log))
    chance, unoffered = table[0][log.arm] if shared else table[np.arange(len(log)), log.arm], None
    if log.offered is not None:
        absent, of_row = ~log.offered.sets, log.offered.of_row
        unoffered = (absent @ table[0])[of_row] if shared else np.einsum("ra,ra->r", table, absent[of_row])
    found = Choices(chance, expected, unlogged, unoffered)
    return with_above(log, found, lambda others: np.take_along_axis(table, others, 1))


def row_by_row(log: LogData, answers: Iterator[Any], predictions: Floats) -> Choices:
    """Apply an arm or a distribution for each row."""
    logged, unlogged = logged_arms(log), dict[str, None]()
    predictions = np.broadcast_to(predictions, (len(log), len(log.arms)))
    (chance, expected, unoffered), above = np.zeros((3, len(log))), np.zeros(log.rows_above.shape)
    for row, answer in enumerate(answers):
        try:
            shares = distribution(answer, log.arms)
        except InputError as error:
            raise InputError(f"for the row at position {row:,}, {error}") from None
        chance[row] = shares.get(log.arms[log.arm[row]], 0.0)
        if log.slate is not None:
            above[row] = [shares.get(log.arms[arm], 0.0) for arm in log.arm[log.rows_above[row]]]
        for name, share in shares.items():
            if name in logged:
                expected[row] += share * predictions[row, logged[name]]
                if log.offered is not None and not log.offered.sets[log.offered.of_row[row], logged[name]]:
                    unoffered[row] += share
            elif share > 0:
                unlogged[name] = None
    found = Choices(chance, expected, list(unlogged), None if log.offered is None else unoffered)
    return with_above(log, found, lambda _: above)


def distribution(answer: Any, arms: tuple[str, ...]) -> dict[str, float]:
    """Check one arm, {arm: probability}, or a probability for each of the arms."""
    if isinstance(answer, str | int | np.integer | Decimal):
        return {arm_name(answer, arms): 1.0}
    if isinstance(answer, float | np.floating) and (
        answer > 1 or answer.is_integer() or arm_name(answer, arms) in arms
    ):
        return {arm_name(answer, arms): 1.0}
    if isinstance(answer, list | tuple | np.ndarray) and np.shape(answer) == (len(arms),):
        answer = dict(zip(arms, answer, strict=True))
    if not isinstance(answer, Mapping | pd.Series):
        raise InputError(f"policy must give an arm or {{arm: probability}}, got {checks.shown(answer)}")
    shares = {
        arm_name(arm, arms): checks.real(f"policy[{arm!r}]", share, 0, 1) for arm, share in answer.items()
    }
    if len(shares) < len(answer):
        raise InputError(f"policy names an arm twice in {checks.shown(answer)}; name each once")
    if abs((total := math.fsum(shares.values())) - 1) > TOLERANCE:
        raise InputError(f"the policy's probabilities sum to {total:g}; make them sum to 1")
    return shares


def logged_arms(log: LogData) -> dict[str, int]:
    """Return the position of each arm that has a row."""
    return {log.arms[place]: place for place in np.flatnonzero(log.pulls()).tolist()}


def column_names(table: pd.DataFrame, argument: str, arms: tuple[str, ...]) -> tuple[str, ...]:
    """Return the arms that a table's columns stand for."""
    return checks.distinct_names(argument, [arm_name(each, arms) for each in table.columns])


def whole_rows(log: LogData) -> Iterator[LogRow]:
    """Yield each row with all its columns, and with the keys of a context that is packed in one."""
    if log.source is None:
        raise InputError("this log has no other columns for a function to read; make it with read_log")
    keys, contexts = ((), iter(())) if log.context is None else (log.context.keys, iter(log.context))
    for rows in log.source.typed_rows():
        names = list(rows.columns)
        packed = [key for key in keys if parsing.find_column(names, key) is None]
        for values in rows.itertuples(index=False, name=None):
            row, context = LogRow(zip(names, values, strict=True)), next(contexts, {})
            row.update((key, context.get(key)) for key in packed)
            yield row
