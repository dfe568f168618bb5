"""An agent's decisions as a DataFrame."""

from __future__ import annotations

import time
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.catalogue import Catalogue
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.store.base import PAGE, Store
from regretless.store.records import ROWS, DecisionRecord, Event, Origin, unpack_all, unpack_arms

if TYPE_CHECKING:
    import pandas as pd

Pending: TypeAlias = Literal["keep", "wait", "drop"] | float


def name_array(names: Sequence[Any]) -> NDArray[Any]:
    """Return arms' names, for indexing by an array of codes."""
    small = all(isinstance(name, int) and abs(name) < 2**63 for name in names)
    return np.array(names, np.int64 if small else object)


def all_decisions(store: Store) -> list[DecisionRecord]:
    """Read the decisions a page at a time, so that writers can go on in between."""
    records: list[DecisionRecord] = []
    while True:
        with store.transaction(writing=False):
            page = store.decisions_after(records[-1].number if records else 0)
        records += page
        if len(page) < PAGE:
            return records


def named_sets(packed: list[str | None], names: Sequence[Any]) -> list[tuple[Any, ...] | None]:
    """Return the names in each packed set of arms. Equal sets share one tuple."""
    sets = {each: tuple(names[code] for code in unpack_arms(each)) for each in set(packed) if each}
    return [sets[each] if each else None for each in packed]


def is_old(times: Floats, window: float | None, now: float) -> NDArray[np.bool_]:
    """Tell which decisions are past their deadline. One from the future goes by the next that is not."""
    witnesses = np.minimum.accumulate(np.where(times <= now, np.arange(len(times)), len(times))[::-1])[::-1]
    return np.append(times, np.inf)[witnesses] <= (-np.inf if window is None else now - window)


def decisions_frame(
    records: list[DecisionRecord], origin: Origin, controls: Sequence[tuple[int, Event]], pending: Pending
) -> pd.DataFrame:
    """Lay out the decisions of a stored agent."""
    codes: dict[Any, int] = {}
    versions: dict[int, list[Any]] = {}
    settings = origin.settings
    for number, event in [(0, Event("add", origin.arms, traits=origin.traits)), *controls]:
        settings = event.settings or settings
        for row, name in enumerate(event.arms if event.kind == "add" else ()):
            code = codes.setdefault(name, len(codes))
            if event.traits:
                versions.setdefault(code, []).append((number, event.traits[row]))
    catalogue = Catalogue({code: tuple(each) for code, each in versions.items()})
    return frame_of(records, list(codes), settings, catalogue, pending)


def frame_of(
    records: list[DecisionRecord],
    names: Sequence[Any],
    settings: Mapping[str, Any],
    catalogue: Catalogue,
    pending: Pending,
) -> pd.DataFrame:
    """Lay decisions out as `Agent.decisions` describes."""
    import pandas as pd

    if isinstance(pending, str):
        checks.choice("pending", pending, ("keep", "wait", "drop"))
    else:
        pending = checks.real("pending", pending)
    numbers = [(each.time, each.arm, each.probability, each.reward, each.expired) for each in records]
    rows = pd.DataFrame(numbers, columns=["time", "arm", "probability", "reward", "expired"], dtype=float)
    offered = named_sets([each.offered for each in records], names)
    old = is_old(rows.time.to_numpy(), settings["expire_after"], time.time())
    overdue, waiting = rows.reward.isna() & old, rows.reward.isna() & ~old
    frame = pd.DataFrame(
        {
            "id": pd.Series([each.id for each in records], dtype=str),
            "time": pd.to_datetime((rows.time * 1e6).astype(np.int64), unit="us", utc=True),
            "arm": name_array(names)[rows.arm.to_numpy(np.int64)],
            "reward": rows.reward.mask(overdue, settings["default_reward"] or 0.0),
            "probability": rows.probability,
            "every_arm_had_a_chance": np.array([len(each or ()) == len(names) for each in offered], bool),
            "status": np.select([waiting, overdue | (rows.expired > 0)], ["pending", "expired"], "reported"),
            "offered": pd.Series(offered, dtype=object),
            **dict(optional_columns(records, names)),
        }
    )
    if not isinstance(pending, str):
        frame = frame.fillna({"reward": pending})
    elif pending != "keep" and waiting.any():
        if pending == "wait" and not old.any():
            raise InputError(
                f"{waiting.sum():,} of {len(rows):,} decisions have no reward yet, and if only successes are "
                "reported, leaving them out would overstate every arm; give pending=0, or whatever silence "
                'is worth, or pending="drop" if rewards go missing regardless of their size'
            )
        # Age, unlike having been answered, says nothing about a decision's reward.
        frame = frame[old if pending == "wait" else ~waiting]
    if catalogue.versions:
        kept = [records[row] for row in frame.index]
        frame = frame.assign(
            arm_features=pd.Series(features_by_row(catalogue, kept, names), frame.index, object)
        )
    return frame.reset_index(drop=True)


def optional_columns(records: list[DecisionRecord], names: Sequence[Any]) -> Iterator[tuple[str, pd.Series]]:
    """Yield the columns that are there only if some decision has a value for them."""
    import pandas as pd

    firsts = [row - max(each.slot - 1, 0) for row, each in enumerate(records)]
    if any(each.available for each in records):
        yield "available", pd.Series(named_sets([each.available for each in records], names), dtype=object)
    if any(each.context for each in records):
        contexts = [by_name(each, names) for each in unpack_all([each.context for each in records])]
        yield "context", pd.Series([contexts[row] for row in firsts], dtype=object)
    if any(each.slot for each in records):
        yield "slot", pd.Series([each.slot - 1 if each.slot else None for each in records], dtype="Int64")
        yield (
            "slate",
            pd.Series([records[row].id if records[row].slot else None for row in firsts], dtype=object),
        )
    if any(each.late is not None for each in records):
        yield "late", pd.Series([each.late for each in records], dtype=float)


def by_name(context: Any, names: Sequence[Any]) -> Any:
    """Name the rows of a context that has one for each arm. Leave any other as it is."""
    if not isinstance(context, list) or isinstance(context[0], int | float):
        return context
    return {name: row for name, row in zip(names, context, strict=False) if row is not None}


def features_by_row(catalogue: Catalogue, records: list[DecisionRecord], names: Sequence[Any]) -> list[Any]:
    """Return the features of each decision's arm, and of those that are new since the decision before.

    The first kind keeps a row right when others are left out.
    """
    events, changes = [each.number // ROWS for each in records], dict[int, dict[int, Any]]()
    for code, versions in catalogue.versions.items():
        for number, features in versions:
            changes.setdefault(bisect(events, number), {})[code] = features
    cells, current = list[Any](), dict[int, dict[Any, Any]]()
    for row, each in enumerate(records):
        if changed := changes.get(row):
            current |= {code: {names[code]: features} for code, features in changed.items()}
            cells.append({names[code]: one for code, one in changed.items()} | current.get(each.arm, {}))
        else:
            cells.append(current.get(each.arm))
    return cells
