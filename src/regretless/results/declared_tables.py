"""Any table that a rule declared, as its runs left it."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.engine.accumulators import Moments
from regretless.engine.planning import plan
from regretless.engine.table_job import TableJob
from regretless.engine.workers import run_plans
from regretless.primitives.records import tables_of
from regretless.results.encoding import is_runnable
from regretless.results.measurements import Measurements


class DeclaredTables(Measurements):
    """The methods that take `rule` need its label if there are several; the part before "(" will do."""

    def table(self, name: str, rule: str | None = None, run: int | None = None) -> Any:
        """Return `memory.name` at the end of one run, or its mean over runs.

        With features, these are weights. Without, the first call for a table plays the runs again, and so
        needs the rule's code.
        """
        label = self._label(rule)
        if (recorded := self._recorded_tables(label, run)).keys() >= {name}:
            return recorded[name][()]
        moments, sample = self._replayed(label, name)
        cells = self._run_or_mean(moments, run)[-sample.size :].reshape(sample.shape)
        return cells.astype(float if run is None else sample.dtype)[()]

    def _label(self, rule: str | None) -> str:
        if rule is None and len(self._entries) > 1:
            raise InputError(
                f"there are {len(self._entries)} rules; "
                f"name one of them, as in rule={next(iter(self._entries))!r}"
            )
        if rule is None:
            return next(iter(self._entries))
        of_class = [label for label in self._entries if label.startswith(f"{rule}(")]
        if len(of_class) == 1 and str(rule) not in self._entries:
            return of_class[0]
        return checks.choice("rule", str(rule), self._entries)

    def _recorded_tables(self, label: str, run: int | None) -> dict[str, Any]:
        """Return the tables that were recorded whole."""
        return {}

    def _divergence_notes(self) -> list[str]:
        """Name the rules whose weights diverged."""
        return []

    @functools.cached_property
    def _replays(self) -> dict[tuple[str, str], tuple[Moments, Any]]:
        return {}

    def _replayed(self, label: str, name: str) -> tuple[Moments, Any]:
        """Play a rule's runs again. Return what they recorded, with the table last, and an array like it."""
        if (label, name) in self._replays:
            return self._replays[label, name]
        entry, need = self._entries[label], f"table({name!r}) plays {label} again"
        # Whether an environment that stays in Python has changed shows in its runs, below.
        is_stepped = entry.job.is_stepped_in_python and is_runnable(entry.job.rule)
        if (why := self._why_not_again(label)) and not is_stepped:
            raise InputError(f"{need}, and {why}; read the table right after simulating")
        tables = tables_of(entry.job.loop(1).memory)
        sample = np.asarray(tables[checks.choice("name", name, tables)])
        if name in (declared := entry.job.rule.tables()) and declared[name].initial is None:
            raise InputError(
                f"the table {name!r} is never reset, so it can hold cells of other runs; give it an initial "
                "value"
            )
        job = TableJob.of(entry.job, name, sample.size)
        first, *others = (
            run_plans([plan(job, runs, entry.target)], runs, seed, self._workers, first_run=first_run)[0]
            for seed, first_run, runs in self.batches
        )
        for other in others:
            if first.tables.kept.shape[1] < first.tables.runs:  # the kept runs must be the first, with no gap
                other.tables.kept_blocks = []
            first.absorb(other)
        if not np.allclose(first.totals.mean, entry.recording.totals.mean, equal_nan=True):
            raise InputError(
                f"{need}, and its runs went differently; the problem must draw only from its seed"
            )
        self._replays[label, name] = first.tables, sample
        return first.tables, sample
