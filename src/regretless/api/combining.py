"""`combine`: results that were simulated apart, as one."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.engine.accumulators import Moments
from regretless.engine.blocks import Recording
from regretless.engine.planning import kept_runs
from regretless.results.base import Result
from regretless.results.comparison import Batch, RuleRuns
from regretless.results.encoding import is_runnable, is_same
from regretless.results.study import Study

R = TypeVar("R", bound="Result | Study[Any]")


def combine(results: Iterable[R]) -> R:
    """Join results that have further rules on the same runs, or further runs of the same rules.

    For further rules, simulate them with the same `rng` and `runs`. For further runs, keep `rng` and give
    `first_run=result.runs`. Either gives what one call would have, but for rounding in the sums over further
    runs. Runs under another seed can be added too. Studies are joined problem by problem.

    >>> import regretless as rl
    >>> coins, rule = rl.BernoulliBandit(means=[0.2, 0.8]), rl.EpsilonGreedy(0.1)
    >>> first = rl.simulate(coins, rule, steps=10, runs=40, rng=0)
    >>> more = rl.simulate(coins, rule, steps=10, runs=60, rng=0, first_run=40)
    >>> combine([first, more]).totals().equals(rl.simulate(coins, rule, steps=10, runs=100, rng=0).totals())
    True
    """
    given: list[Any] = (
        list(results) if isinstance(results, Iterable) and not isinstance(results, Study) else []
    )
    if given and all(isinstance(each, Study) for each in given):
        return joined_studies(given)  # type: ignore[return-value]
    if not given or not all(isinstance(each, Result) and each._simulated for each in given):
        raise InputError(
            f"results must be a list of results of simulate, or of studies, got {checks.shown(results)}"
        )
    return joined(given)  # type: ignore[return-value]


def joined_studies(studies: Sequence[Study[Any]]) -> Study[Any]:
    """Join the results that have one key, and keep the others as they are."""
    if len({study._axes for study in studies}) > 1:
        axes = " and ".join(str(list(study._axes)) for study in studies)
        raise InputError(f"the studies vary different things, {axes}; give each the same kinds of lists")
    keys = dict.fromkeys(key for study in studies for key in study)
    return Study(
        {key: joined([study[key] for study in studies if key in study]) for key in keys}, studies[0]._axes
    )


def joined(results: Sequence[Result]) -> Result:
    """Join results on one problem."""
    first = results[0]
    for other in results[1:]:
        require_alike(first, other)
    seeds = list(dict.fromkeys(batch.seed for result in results for batch in result.batches))
    in_order = sorted(results, key=lambda each: (seeds.index(each.seed), each.batches[0].first_run))
    labels = dict.fromkeys(label for result in results for label in result.rules)
    parts = {label: [result for result in in_order if label in result._entries] for label in labels}
    batches = {label: batches_of(label, each) for label, each in parts.items()}
    for (label, own), (other_label, others) in itertools.pairwise(batches.items()):
        if own != others:
            raise InputError(
                f"{label} has {spelled(own)}, but {other_label} has {spelled(others)}; rules are compared "
                "run by run, so simulate them with the same runs and rng"
            )

    problem = next((each.problem for each in results if is_runnable(each.problem)), first.problem)
    entries = {
        label: all_runs([each._entries[label] for each in parts[label]], problem, len(labels))
        for label in labels
    }
    shared = next(iter(batches.values()))
    result = type(first)(entries, shared[0].seed)
    result.batches, result.version, result._workers, result._ends = (
        shared,
        first.version,
        first._workers,
        first._ends,
    )
    result.rank_by = next((each.rank_by for each in results if each.rank_by), None)
    for each in results:
        if each._has_code_changed():
            result._fingerprint = None
        if each.batches == shared:
            result._fresh_recordings |= each._fresh_recordings
    return result


def require_alike(first: Result, other: Result) -> None:
    """Refuse results that no one call could have given."""
    if type(first) is not type(other) or not is_same(first.problem, other.problem):
        raise InputError(
            f"the results are of different problems, {first.problem} and {other.problem}; "
            "for a study of several, give simulate a dict of them"
        )
    for field in dataclasses.fields(first._job):
        ours, theirs = getattr(first._job, field.name), getattr(other._job, field.name)
        if field.name not in ("problem", "rule") and not is_same(ours, theirs):
            name = f"{first.unit}s" if field.name == "length" else field.name
            raise InputError(f"the results differ in {name}, {ours} and {theirs}; simulate them alike")
    if first.version != other.version:
        raise InputError(
            f"the results were made by releases {first.version} and {other.version}, whose rules and draws "
            "may differ; simulate them with one"
        )


def batches_of(label: str, results: Sequence[Result]) -> list[Batch]:
    """Return the runs that a rule has in some results, with consecutive batches as one."""
    for other in results[1:]:
        if not is_same(results[0].rules[label], other.rules[label]):
            raise InputError(
                f"the label {label!r} is given to {results[0].rules[label]} and to {other.rules[label]}; "
                "give them different labels"
            )
    batches: list[Batch] = []
    for batch in (batch for result in results for batch in result.batches):
        same_seed = [each for each in batches if each.seed == batch.seed]
        if any(each.first_run < batch.end and batch.first_run < each.end for each in same_seed):
            raise InputError(
                f"{label} has the same runs twice under rng={batch.seed}; "
                f"for further runs, simulate with first_run={max(each.end for each in same_seed)}"
            )
        if batches and (batches[-1].seed, batches[-1].end) == (batch.seed, batch.first_run):
            batches[-1] = batches[-1]._replace(runs=batches[-1].runs + batch.runs)
        else:
            batches.append(batch)
    return batches


def spelled(batches: Sequence[Batch]) -> str:
    """Say which runs these are."""
    return " and ".join(f"runs {each.first_run:,} to {each.end - 1:,} of rng={each.seed}" for each in batches)


def all_runs(parts: Sequence[RuleRuns], problem: Any, rules: int) -> RuleRuns:
    """Add up one rule's runs, and keep as many single runs as one call with this many rules would."""
    entry = next((part for part in parts if is_runnable(part.job.rule)), parts[0])
    job = dataclasses.replace(entry.job, problem=problem)
    by_kind = zip(*(part.recording for part in parts), strict=True)
    recording = Recording(*map(summed, by_kind, (None, *kept_runs(job, rules))))
    return entry._replace(job=job, recording=recording)


def summed(parts: Sequence[Moments], most_kept: int | None) -> Moments:
    """Return the moments of all the parts' runs, leaving the parts as they are."""
    total, kept = dataclasses.replace(parts[0], kept_blocks=[]), parts[0].kept
    for part in parts[1:]:
        if kept.shape[1] == total.runs:  # the kept runs must be the first, with no gap
            kept = np.hstack([kept, part.kept])
        total.absorb(dataclasses.replace(part, kept_blocks=[]))
    total.kept_blocks = [kept[:, :most_kept]]
    return total
