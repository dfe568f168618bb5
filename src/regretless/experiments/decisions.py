"""An agent's decisions as evidence, and the summary that stands for those which were pruned."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from regretless.base.checks import Floats, counted
from regretless.experiments.designs import allowing_for_late, method
from regretless.experiments.question import Question
from regretless.experiments.rows import Rows, begins
from regretless.experiments.standings import Evidence
from regretless.experiments.tally import Tally
from regretless.logs.offers import Offers
from regretless.store.records import unpack_arms

if TYPE_CHECKING:
    from regretless.store.columns import Columns

MOST_SUMMARISED_ARMS = 100
"""A tally grows with the square of the arms."""
MOST_STRATA_KEPT = 4096


class Counted(NamedTuple):
    """An agent's earliest decisions. Stores keep `as_data`, which every later release must read."""

    tally: Tally
    with_late: Tally | None
    """The tally had the late rewards been counted, if there are any."""
    strata: list[tuple[Any, ...]]
    """For each stratum of the tallies: the available arms, the slot, and whether probabilities are used."""
    late: int = 0
    certain: int = 0
    """The decisions with a context in which only one arm had a chance."""
    narrowed: int = 0
    """Those in which some arm had none."""
    dropped: int = 0
    """The decisions that were pruned from among too many arms, and so are in no tally."""

    @classmethod
    def from_data(cls, data: dict[str, Any] | None) -> Counted:
        """Undo `as_data`. None stands for no decisions."""
        if data is None:
            return cls(Tally.empty(), None, [])
        tallies = (each and Tally.from_data(each) for each in (data["tally"], data["with_late"]))
        counts = (data[name] for name in cls._fields[3:])
        return cls(next(tallies), next(tallies), list(map(tuple, data["strata"])), *counts)

    def as_data(self) -> dict[str, Any]:
        """Return what JSON can hold."""
        return self._asdict() | {
            "tally": self.tally.as_data(),
            "with_late": self.with_late and self.with_late.as_data(),
            "strata": list(map(list, self.strata[:MOST_STRATA_KEPT])),
        }

    def plus(self, columns: Columns, reward: Floats, arms: int, looks: int = 1) -> tuple[Counted, Any, Any]:
        """Count the later decisions that have a reward. Also return the tally and the time at each look."""
        kept = slice(None) if not np.isnan(reward).any() else ~np.isnan(reward)
        strata = list(self.strata)
        rows = agent_rows(columns, reward, arms, strata).take(kept)
        if not len(rows.arm):
            return self, [self.tally.grown(arms)], None
        tallies, ends = self.tally.looks(rows, arms, looks)
        late, with_late = ~np.isnan(columns.late[kept]), self.with_late
        if late.any() or with_late:
            rewards = np.where(late, columns.late[kept], rows.reward)
            with_late = (with_late or self.tally).plus(rows._replace(reward=rewards), arms)
        offers = np.bincount(columns.offer[kept][columns.has_context[kept]], minlength=len(columns.offers))
        sizes = np.array([len(unpack_arms(offered or "0")) for offered, _ in columns.offers])
        certain = self.certain + offers[sizes == 1].sum()
        narrowed = self.narrowed + offers[sizes < arms].sum()
        counts = map(int, (self.late + late.sum(), certain, narrowed, self.dropped))
        return (
            Counted(tallies[-1], with_late, strata, *counts),
            tallies,
            columns.time[kept][np.append(0, ends - 1)],
        )


def pruned_summary(earlier: dict[str, Any] | None, columns: Columns, arms: int) -> dict[str, Any]:
    """Add an agent's oldest decisions, which all have rewards, to the summary of those pruned before."""
    before = Counted.from_data(earlier)
    if arms > MOST_SUMMARISED_ARMS:
        return before._replace(dropped=before.dropped + len(columns.arm)).as_data()
    return before.plus(columns, columns.reward, arms)[0].as_data()


def agent_rows(columns: Columns, reward: Floats, arms: int, strata: list[tuple[Any, ...]]) -> Rows:
    """Match each decision by its available arms or, if it had a context, by its probability.

    Without a context, an agent knows nothing else of the user. New strata are appended to the list.
    """
    # Neighbouring decisions are mostly alike, so only the first of each run is looked at.
    starts = np.flatnonzero(begins(columns.slot) | begins(columns.offer) | begins(columns.has_context))
    slot = columns.slot[starts].astype(np.int64) - columns.slot.min(initial=0)
    kinds = (slot * len(columns.offers) + columns.offer[starts]) * 2 + columns.has_context[starts]
    kind, distinct = pd.factorize(kinds)
    example = np.empty(len(distinct), np.intp)
    example[kind] = starts
    places = {key: place for place, key in enumerate(strata)}
    found = [places.setdefault(stratum_key(columns, row), len(places)) for row in example.tolist()]
    strata[:] = places
    stratum = np.repeat(np.array(found, np.int32)[kind], np.diff(starts, append=len(reward)))
    rows = Rows(columns.arm, reward, True, stratum=stratum if len(strata) > 1 else None)
    if not columns.has_context.any():
        return rows
    sets = np.zeros((len(columns.offers) + 1, arms), bool)
    for place, (offered, _) in enumerate(columns.offers):
        sets[place + 1, unpack_arms(offered or "0")] = True
    return rows._replace(
        probability=np.where(columns.has_context, columns.probability, 1.0),
        offered=Offers(sets, np.where(columns.has_context, columns.offer + 1, 0)),
    )


def stratum_key(columns: Columns, row: int) -> tuple[str | None, int, bool]:
    """Name a decision's stratum in a way that lasts."""
    by_context = bool(columns.has_context[row])
    return None if by_context else columns.offers[columns.offer[row]][1], int(columns.slot[row]), by_context


def agent_evidence(
    arms: tuple[str, ...], found: Counted, looks: list[Tally], times: Floats | None, question: Question
) -> Evidence:
    """Describe an agent's counted decisions, and withhold a winner that the late rewards would change."""
    evidence = Evidence(
        arms,
        looks,
        method(timed=True, by_probabilities=any(by_context for *_, by_context in found.strata)),
        None if times is None else (times * 1e6).astype("datetime64[us]"),
    )
    if found.dropped:
        pruned = f"{counted(found.dropped, 'decision')} pruned from among over {MOST_SUMMARISED_ARMS} arms"
        evidence = evidence._replace(notes=(f"Not counted: {pruned}.",))
    if found.with_late is None:
        return evidence
    return allowing_for_late(evidence, found.with_late, found.late, question)
