"""An agent's tables, as its arms, features, slots and rule change. Nothing here locks or stores."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base.catalogue import Catalogue
from regretless.live import places
from regretless.live.arms import ArmIndex, Codes
from regretless.live.bandit_kernel import RECORD, REPORT, SELECT, WARM
from regretless.live.binding import CHUNK, BoundKernel, Choices, new_kernel
from regretless.live.config import AgentConfig
from regretless.live.contexts import GIVEN, FeatureIndex
from regretless.store.records import ROWS, Event, Origin


@dataclass(frozen=True, eq=False)
class Tables:
    """A kernel, and all that gives its cells their meaning. Only the cells change; the rest is replaced."""

    config: AgentConfig
    index: ArmIndex
    features: FeatureIndex
    catalogue: Catalogue = field(default_factory=Catalogue)
    slots: int = 0
    """Those of the longest slate so far."""
    keeps_contexts: bool = False
    """Whether the record of rewards has their features."""
    aside: places.SetAside = field(default_factory=dict)
    bound: BoundKernel = None  # type: ignore[assignment]

    @classmethod
    def at_origin(cls, config: AgentConfig, origin: Origin, *, keeps_contexts: bool = False) -> Tables:
        """Describe a new agent's tables. They are not allocated."""
        empty = cls(config, ArmIndex([]), FeatureIndex(), keeps_contexts=keeps_contexts)
        return replace(empty, **empty.changes(Event("add", origin.arms, traits=origin.traits), 0))

    def changes(self, event: Event, number: int) -> dict[str, Any]:
        """Return the fields that a numbered event changes, if it is about arms or features."""
        if event.kind == "retire":
            return {"index": self.index.with_retired(event.arms)}
        if event.kind == "features":
            form: Any = "catalogue" if self.is_catalogue else event.form
            return {"features": self.features.with_added(form, event.features)}
        if event.kind == "forget" and event.features:
            return {"features": self.features.without(event.features)}
        if event.kind != "add":
            return {}
        index = self.index.with_added(event.arms)
        if not event.traits:
            return {"index": index}
        given = {index.codes[name]: each for name, each in zip(event.arms, event.traits, strict=True)}
        catalogue, features = (
            self.catalogue.updated(given, at=number),
            self.features.grown_for_arms(event.traits),
        )
        return {"index": index, "catalogue": catalogue, "features": features}

    @cached_property
    def is_catalogue(self) -> bool:
        """Whether the arms have features of their own."""
        return self.features.form == "catalogue"

    def needs_relearning(self, event: Event) -> bool:
        """Tell whether an event makes the arms share one model, where each had its own."""
        if self.features.is_shared or not self.config.is_contextual:
            return False
        return event.form in ("rows", "dicts") or FeatureIndex().grown_for_arms(event.traits or ()).is_shared

    def changed(self, *, hurried: bool = False, **changes: Any) -> Tables:
        """Take in some changes, in the same kernel if they fit it."""
        new = replace(self, **changes)
        codes = self.worth_keeping(new.index)
        if (
            new.shape == self.shape
            and new.catalogue is self.catalogue
            and np.array_equal(codes, self.bound.codes)
        ):
            return new
        return self.moved(codes, hurried=hurried, **changes)

    @property
    def shape(self) -> tuple[Any, ...]:
        """What fixes the length of an arm's rows."""
        return self.slots, self.features.user_width, self.features.width, self.features.form

    def allocated(self, codes: Codes | None = None, *, hurried: bool = False) -> Tables:
        """Return these tables as new, with a place for each of some arms, by default all."""
        features, arms = self.features.for_rule(self.config.rule), len(self.index.names)
        codes = np.arange(arms) if codes is None else codes
        kernel = new_kernel(self.config, features, codes, arms, self.slots, self.keeps_contexts)
        return replace(self, features=features, bound=BoundKernel(self.config, kernel, hurried=hurried))

    def moved(self, codes: Codes | None = None, *, hurried: bool = False, **changes: Any) -> Tables:
        """Return new tables that have all that these have learned, and a place for each of these codes."""
        new = replace(self, **changes)
        codes = self.bound.codes if codes is None else codes
        columns = new.features.places_of_old(self.features)
        if self.aside and new.shape != self.shape:  # the rows that are set aside must grow too
            whole = self.with_all_arms().moved(np.arange(len(new.index.names)), hurried=hurried, **changes)
            return whole.moved(codes, hurried=hurried)
        new = new.allocated(codes, hurried=hurried)
        is_shifted = not np.array_equal(columns, range(len(columns)))
        aside = places.move(
            self.bound.layout, new.bound.layout, self.aside, columns.tolist() if is_shifted else None
        )
        return replace(new, aside=aside).with_arm_rows(self)

    def with_all_arms(self) -> Tables:
        """Give every arm a place, which is then its code."""
        return self.moved(np.arange(len(self.index.names))) if self.aside else self

    def with_arm_rows(self, earlier: Tables | None = None) -> Tables:
        """Write the arms' own features into a new kernel, copying those that have not changed."""
        rows = self.bound.kernel.arm_rows
        if rows is None or not self.is_catalogue:
            return self
        known: dict[int, int] = {}
        if (
            earlier
            and earlier.features.arm_features == self.features.arm_features
            and earlier.shape == self.shape
            and earlier.config is self.config
            and earlier.bound.kernel.arm_rows is not None
        ):
            before, now = earlier.catalogue.versions, self.catalogue.versions
            known = {
                code: place
                for code, place in earlier.bound.places.items()
                if before.get(code) is now.get(code)
            }
            rows[:] = earlier.bound.kernel.arm_rows[[known.get(code, 0) for code in self.bound.places]]
        for code in self.bound.places.keys() - known.keys():
            self.features.write_arm(self.catalogue.features(code), rows[self.bound.places[code]])
        return self

    def worth_keeping(self, index: ArmIndex) -> Codes:
        """Return the codes that are to have places, once these are the arms."""
        codes = self.bound.codes
        if self.config.can_move_arms:
            codes = places.worth_keeping(codes, index.retired, self.counts()[1])
        joining = {*range(len(self.index.names), len(index.names)), *(self.index.retired - index.retired)}
        return np.union1d(codes, list(joining)) if joining else codes

    @cached_property
    def in_play(self) -> NDArray[np.int64]:
        """1 or 0 for each place."""
        retired = self.index.retired
        return np.array([code not in retired for code in self.bound.places], np.int64)

    @property
    def size(self) -> float:
        """About how many cells there are, counting those that are set aside."""
        return self.bound.size * len(self.index.names) / len(self.bound.codes)

    def settle(self) -> None:
        """Set the kernel as it is between runs, with every arm in play on offer."""
        self.bound.settle()
        self.bound.kernel.offered[:] = self.in_play

    def counts(self) -> tuple[Codes, Codes]:
        """Return the pulls in each place, and how many of them are pending. Each slot counts as one."""
        learner, attention = self.bound.kernel.learner, self.bound.kernel.attention
        pulls, observed = learner.pulls.copy(), learner.observed.copy()
        if attention:
            pulls += attention.storage.memory.pulls_left_out.astype(np.int64)
            observed += attention.storage.memory.rewards_left_out.astype(np.int64)
        return pulls, pulls - observed

    def run(self, operation: int, event: Event, count: int = 0) -> Choices:
        """Run an operation on each of an event's rows, or on a count of rows whose arms it is to choose."""
        bound, total = self.bound, count or len(event.arms)
        choices = Choices(np.zeros(count, np.int64) if operation == SELECT else [], [], [])
        chunk = 1 if self.features.is_shared and not self.is_catalogue else CHUNK
        try:
            if event.available is not None:
                bound.kernel.offered[:] = 0
                bound.kernel.offered[bound.codes.searchsorted(event.available)] = 1
            for start in range(0, total, chunk):
                rows = range(start, min(start + chunk, total))
                if self.features.form:
                    self._write_contexts(operation, event, rows)
                bound.run(operation, event, rows, choices)
        finally:
            if total > 1 or event.slots or event.available is not None:
                self.settle()
        return choices

    def _write_contexts(self, operation: int, event: Event, rows: range) -> None:
        bound, features, contexts = self.bound, self.features, event.contexts
        needs_context = features.form == "dict" or (
            features.takes_arrays and features.features.entries[-1] != GIVEN
        )
        if operation in (REPORT, WARM) and needs_context:
            # A stand-in for an erased context would be learned as a real one. GIVEN can say that it is none.
            bound.kernel.rows.is_forgotten[: len(rows)] = [
                contexts is None or contexts[min(row, len(contexts) - 1)] is None for row in rows
            ]
        if features.is_shared and not self.is_catalogue:
            context = None if contexts is None else contexts[min(rows.start, len(contexts) - 1)]
            bound.write_rows(features, operation, context, event.arms[rows.start] if len(event.arms) else 0)
            return
        bound.write_contexts(features, contexts, rows)
        if self.is_catalogue and operation in (RECORD, REPORT, WARM):
            self._write_arms(event, rows)

    def _write_arms(self, event: Event, rows: range) -> None:
        """Write the features that each row's arm had when it was chosen."""
        kernel, user, versions = self.bound.kernel, self.features.user_width, self.catalogue.versions
        if kernel.arm_rows is None:  # the rule takes no contexts
            return
        codes, table = event.arms[rows.start : rows.stop], kernel.rows.contexts
        table[: len(rows), user:] = kernel.arm_rows[self.bound.codes.searchsorted(codes), user:]
        for place, (row, code) in enumerate(zip(rows, codes, strict=True)):
            if event.decisions and len(versions.get(code, ())) > 1:
                self.features.write_arm(
                    self.catalogue.features(code, event.decisions[row] // ROWS), table[place]
                )
            elif event.traits and event.traits[row] is not None:
                self.features.write_arm(event.traits[row], table[place])

    def as_data(self) -> dict[str, Any]:
        """Return everything but the settings as plain data."""
        return {
            "arms": self.index.names,
            "retired": sorted(self.index.retired),
            "aside": sorted(self.aside),
            "features": self.features.as_data(),
            "catalogue": list(self.catalogue.versions.items()),
            "slots": self.slots,
            "cells": {
                name: cells.tolist() for name, cells in self.with_all_arms().bound.layout.cells.items()
            },
        }

    @classmethod
    def outlined_by(cls, config: AgentConfig, data: dict[str, Any], *, keeps_contexts: bool) -> Tables:
        """Describe the tables of some data. They are not allocated."""
        index, features = ArmIndex(data["arms"], data["retired"]), FeatureIndex.from_data(*data["features"])
        catalogue = Catalogue({code: tuple(map(tuple, versions)) for code, versions in data["catalogue"]})
        return cls(config, index, features, catalogue, data["slots"], keeps_contexts)

    def load(self, values: dict[str, Any]) -> bool:
        """Fill the cells that have these names, unless any of them has another size."""
        cells = self.bound.layout.cells
        if any(np.size(each) != cells[name].size for name, each in values.items()):
            return False
        for name, each in values.items():
            cells[name][...] = np.reshape(each, cells[name].shape)
        return True
