"""The part of a result that answers: which rule, how sure, and at what risk."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

import regretless
from regretless.base import checks
from regretless.base.errors import InputError
from regretless.engine.blocks import Job, Recording, Target
from regretless.engine.planning import plan
from regretless.engine.quantities import Quantity
from regretless.engine.workers import Workers, run_plans
from regretless.results import fingerprints, wording
from regretless.results.encoding import is_runnable
from regretless.results.ranking import CONFIDENCE, Ranking, RunValues
from regretless.rules.base import Rule

if TYPE_CHECKING:
    import pandas as pd


class RuleRuns(NamedTuple):
    """One rule's part of a result."""

    job: Job
    target: Target
    why_not_lanes: str
    recording: Recording


class Batch(NamedTuple):
    """Consecutive runs under one seed."""

    seed: int
    first_run: int
    runs: int

    @property
    def end(self) -> int:
        """The number of the run that follows."""
        return self.first_run + self.runs


def total_names(job: Job) -> list[str]:
    """Name the measures that each run of a job yields."""
    return [*(quantity.name for quantity in job.quantities), *job.outcomes]


def job_options(job: Job) -> dict[str, Any]:
    """Return the keywords of `simulate` that a job holds, but for those at their defaults."""
    return {
        field.name: getattr(job, field.name)
        for field in dataclasses.fields(job)
        if field.name not in ("problem", "rule", "length") and getattr(job, field.name) != field.default
    }


class Comparison:
    """Each rule's totals over the same runs, and what follows from them."""

    _simulated: ClassVar[bool] = True
    """Whether each run is new evidence. Runs on one log share its error, so none is paired or fresh."""
    rank_by: str | None = None
    """The measure that the user chose to rank by."""
    _workers: Workers = Workers()
    """Who plays the fresh runs."""

    def __init__(self, entries: dict[str, RuleRuns], seed: int) -> None:
        self._entries = entries
        self.seed = seed
        """Passed as `rng`, it repeats this result."""
        first = next(iter(entries.values()))
        self._job = first.job
        self.problem: Any = first.job.problem
        self.runs = first.recording.totals.runs
        self.batches = [Batch(seed, 0, self.runs)]
        """Which runs these are. Only a combined result has several batches."""
        self.version = regretless.__version__
        """The release that made the runs."""
        self._ends = self._job.ends
        self._fresh_recordings: dict[str, Recording] = {}
        self._fingerprint: str | None = self._fingerprint_now()
        """That of the user's code when the runs were made."""

    @property
    def ranked_by(self) -> str:
        """The measure that ranks by default."""
        return self.rank_by or self._usual_measure()

    @classmethod
    def _measure_names(cls, job: Job) -> list[str]:
        """Name the measures by which a job's runs can be ranked."""
        return list(job.measures)

    @property
    def _failures(self) -> list[str]:
        """The outcomes whose share of runs `risk` gives."""
        return [name for name, each in self._measures.items() if each.is_failure]

    @property
    def rules(self) -> dict[str, Rule]:
        """The rules by label."""
        return {label: entry.job.rule for label, entry in self._entries.items()}

    def ranking(self, measure: str | None = None, *, confidence: float = CONFIDENCE) -> pd.DataFrame:
        """Return a row for each rule, best first, with its `difference` from the leader on the same problems.

        The intervals from `low` to `high` all hold together with this confidence, and a rule is `tied` if
        its interval includes 0. Being chosen flatters the leader's mean, so `fresh` is its mean on new runs.
        """
        import pandas as pd

        measure = self.ranked_by if measure is None else measure
        ranking = self._standings(measure, confidence)
        rows = {
            place.label: {
                measure: place.own.mean,
                f"{measure}_se": place.own.error,
                "difference": place.difference.mean,
                "low": place.interval[0],
                "high": place.interval[1],
                "tied": place.tied,
                "fresh": math.nan,
                "fresh_se": math.nan,
            }
            for place in ranking.places
        }
        if fresh := self._fresh(ranking, measure):
            rows[ranking.places[0].label].update(fresh=fresh.mean, fresh_se=fresh.error)
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("rule")

    def verdict(self, measure: str | None = None, *, confidence: float = CONFIDENCE) -> str:
        """Say in plain sentences what `ranking` shows."""
        measure = self.ranked_by if measure is None else measure
        ranking = self._standings(measure, confidence)
        return wording.verdict(ranking, self._phrase(measure), confidence, self._fresh(ranking, measure))

    def _standings(self, measure: str | None = None, confidence: float = CONFIDENCE) -> Ranking:
        """Rank the rules on the runs already made."""
        measure = self.ranked_by if measure is None else measure
        if checks.real("confidence", confidence, 0, 1, above=True) == 1:
            raise InputError("confidence must be below 1, which no number of runs gives; try 0.99")
        return Ranking.of(
            self._samples(measure),
            confidence,
            lower_is_better=self._measure(measure).is_cost,
            paired=self._simulated,
        )

    def risk(self, measure: str | None = None, *, quantiles: Sequence[float] | None = None) -> pd.DataFrame:
        """Return a row for each rule, with quantiles of a measure over runs and the share of each failure.

        By default: the median, and the values that the worst tenth and hundredth of runs pass.
        """
        import pandas as pd

        if measure is None:
            measure = next((name for name, each in self._measures.items() if each.is_at_risk), "reward")
        if quantiles is None:
            quantiles = (0.5, 0.9, 0.99) if self._measure(measure).is_cost else (0.5, 0.1, 0.01)
        levels = checks.reals("quantiles", quantiles, 0, 1)
        kept = [sample.kept for sample in self._samples(measure).values()]
        names = (f"{measure}_q{100 * level:g}" for level in levels)
        columns: dict[str, Any] = dict(zip(names, np.quantile(kept, levels, axis=1), strict=True))
        for name in self._failures:
            shares = self._samples(name).values()
            columns[name], columns[f"{name}_se"] = [s.mean for s in shares], [s.error for s in shares]
        return pd.DataFrame(columns, index=pd.Index(self._entries, name="rule"))

    def _fresh(self, ranking: Ranking, measure: str) -> RunValues | None:
        """Score the leader on as many runs again: under the same seed, those after the ones that chose it."""
        if len(ranking.places) == 1 or not self._simulated:
            return None
        label = ranking.places[0].label
        if label not in self._fresh_recordings:
            if self._why_not_again(label):
                return None
            self._play_fresh(label)
        return self._sample(label, self._fresh_recordings[label], measure)

    def _play_fresh(self, label: str) -> None:
        entry, unused = self._entries[label], max(each.end for each in self.batches if each.seed == self.seed)
        plans = [plan(dataclasses.replace(entry.job, keep_curves=False), self.runs, entry.target)]
        (self._fresh_recordings[label],) = run_plans(
            plans, self.runs, self.seed, self._workers, first_run=unused
        )

    def _play_fresh_while_unchanged(self) -> None:
        """Play the leader's fresh runs now, if they depend on data that the user may change next."""
        if len(self._entries) > 1 and (self._fingerprint or self._job.is_stepped_in_python):
            label = self._standings().places[0].label
            if fingerprints.reads_outside_data(self._entries[label].job):
                self._play_fresh(label)

    def _why_not_again(self, label: str) -> str:
        """Say why a rule cannot be played now as it was in these runs. If it can, say nothing."""
        job = self._entries[label].job
        if self.version != regretless.__version__:
            return f"the runs were made by release {self.version}"
        if not all(map(is_runnable, (job.rule, job.problem, *job.own_measures))):
            return "this loaded result lacks its code"
        if job.is_stepped_in_python:
            return "its environment may have changed since"
        if any(fingerprints.users_parts(job)) and self._has_code_changed():
            return "its code, or a variable that the code reads, has changed since"
        return ""

    def _has_code_changed(self) -> bool:
        return self._fingerprint != self._fingerprint_now()

    def _fingerprint_now(self) -> str:
        return fingerprints.fingerprint(entry.job for entry in self._entries.values())

    @property
    def _measures(self) -> dict[str, Quantity]:
        return self._job.measures

    def _measure(self, name: str) -> Quantity:
        return self._measures[checks.choice("measure", name, self._measures)]

    def _usual_measure(self) -> str:
        return "reward"

    def _samples(self, measure: str) -> dict[str, RunValues]:
        return {
            label: self._sample(label, entry.recording, measure) for label, entry in self._entries.items()
        }

    def _sample(self, label: str, recording: Recording, measure: str) -> RunValues:
        totals, (row, divisor) = recording.totals, self._total_row(measure)
        mean, error = float(totals.mean[row]), float(totals.standard_error[row])
        return RunValues(totals.runs, mean / divisor, error / divisor, totals.kept[row] / divisor)

    def _phrase(self, measure: str) -> str:
        return self._measure(measure).phrase

    def _total_names(self) -> list[str]:
        return [name for name in total_names(self._job) if name in self._measures]

    def _total_row(self, measure: str) -> tuple[int, int]:
        """Return a measure's row among the totals, and what to divide it by."""
        defined = self._measure(measure)
        is_mean = defined.source == "steps" and not defined.is_total
        return total_names(self._job).index(defined.sum_of or measure), self._job.length if is_mean else 1
