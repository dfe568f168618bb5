"""Recognises, in any log, the rows that a policy was learned from."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

from regretless.base.contexts import Contexts
from regretless.logs.data import LogData

MOST_REPEATS = 0.02
"""If no more of the rows than this repeat an earlier one, a row is known by its context and arm alone."""
CONVINCING = 20
"""How many rows must agree before it is put down to more than chance."""


class Recognised(NamedTuple):
    """For each row, its position among those that were learned from, or -1."""

    positions: NDArray[np.intp]
    is_certain: bool
    """If not, the rows are only alike, and may all be new."""


class Fingerprints(NamedTuple):
    """What tells a log's rows apart, however it was read or ordered."""

    decisions: NDArray[np.uint64]
    """A hash of each row's context and arm. Not of its reward, for which another column may be used."""
    outcomes: NDArray[np.uint64]
    """A hash of its arm and reward."""
    labels: pd.Index
    """A DataFrame's index, or else the positions."""
    time: NDArray[Any] | None

    @classmethod
    def of(cls, log: LogData, contexts: Contexts) -> Fingerprints:
        """Hash a log's rows, given the contexts that the policy reads."""
        hashes = name_hashes(log.arms)[log.arm]
        outcomes = hash_array(hashes ^ rounded(log.reward))
        hashes += context_hashes(contexts)
        if log.arm_rows is not None and log.arm_features is None:
            table, sets, of_row = log.arm_rows
            hashes += context_hashes(table)[sets[of_row, log.arm]]
        labels = None if log.source is None else log.source.labels()
        if labels is None or len(labels) != len(log) or labels.nlevels > 1 or not labels.is_unique:
            labels = pd.RangeIndex(len(log))
        return cls(hashes, outcomes, labels, log.time)

    def find(self, other: Fingerprints) -> Recognised:
        """Look for another log's rows among these."""
        rows = len(self.decisions)
        if np.array_equal(self.decisions, other.decisions):
            return Recognised(np.arange(rows), True)
        firsts = np.flatnonzero(~pd.Index(self.decisions).duplicated())
        if len(firsts) >= (1 - MOST_REPEATS) * rows:
            positions = np.append(firsts, -1)[
                pd.Index(self.decisions[firsts]).get_indexer(pd.Index(other.decisions))
            ]
            # An export may have rounded the contexts.
            aligned = self.aligned(other, self.outcomes, other.outcomes)
            return Recognised(
                positions if aligned is None else np.where(positions < 0, aligned, positions), True
            )

        # With only a few kinds of context, a new row looks just like an old one.
        if (aligned := self.aligned(other, self.decisions, other.decisions)) is not None:
            return Recognised(aligned, True)
        mine, theirs = self.numbered_copies(), other.numbered_copies()
        positions = mine.get_indexer(theirs)
        if self.time is not None and other.time is not None and same_kind(self.time, other.time):
            positions[(other.time < self.time.min()) | (other.time > self.time.max())] = -1
        # A new log would have kinds of row that this one lacks, about as often as this one has a kind once.
        singles = np.count_nonzero(pd.Series(self.decisions).value_counts(sort=False) == 1)
        is_telling = len(theirs) == rows or len(theirs) * singles / rows >= CONVINCING
        return Recognised(positions, bool((is_telling and (positions >= 0).all()) or (positions < 0).all()))

    def aligned(
        self, other: Fingerprints, mine: NDArray[Any], theirs: NDArray[Any]
    ) -> NDArray[np.intp] | None:
        """Match another log's rows by their labels, if all that share a label have the same hash."""
        positions = self.labels.get_indexer(other.labels)
        common = np.flatnonzero(positions >= 0)
        return (
            positions
            if len(common) >= CONVINCING and (mine[positions[common]] == theirs[common]).all()
            else None
        )

    def numbered_copies(self) -> pd.Index:
        """Hash whole rows, each with how many like it came before. Any copy can stand for any other."""
        whole = self.decisions + self.outcomes
        copy = pd.Series(whole).groupby(whole, sort=False).cumcount().to_numpy(np.uint64)
        return pd.Index(hash_array(whole) + copy)  # type: ignore[no-any-return]


def context_hashes(contexts: Contexts) -> NDArray[np.uint64]:
    """Hash each context, whatever the order of its keys."""
    hashes = np.zeros(len(contexts), np.uint64)
    for key in contexts.keys:
        cells = np.zeros(len(contexts), np.uint64)
        if key in contexts.numbers:
            cells += np.where(np.isnan(contexts.numbers[key]), 0, rounded(contexts.numbers[key]))
        if key in contexts.categories:
            cells += name_hashes(contexts.categories[key].names)[contexts.categories[key].codes]
        if key in contexts.tags:
            cells += name_hashes(contexts.tags[key].names)[contexts.tags[key].codes].sum(axis=1)
        if key in contexts.embeddings:
            cells += np.where(np.isnan(table := contexts.embeddings[key]), 0, rounded(table)).sum(axis=1)
        hashes += hash_array(cells ^ name_hashes((key,))[0])
    return hashes


def same_kind(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Tell whether two columns of times are both datetimes, or both numbers."""
    return (first.dtype.kind == "M") == (second.dtype.kind == "M")


def rounded(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Return numbers' bits, to the precision that survives 32-bit floats and any reader of text."""
    with np.errstate(over="ignore"):
        return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64) + 1  # -0 is 0


def name_hashes(names: tuple[str, ...]) -> NDArray[np.uint64]:
    """Hash each name, and add a 0 for one that is missing."""
    return np.append(hash_array(np.array(names, object), categorize=False), np.uint64(0))
