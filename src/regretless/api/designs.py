"""Which jobs a call of `simulate` stands for: every rule, on every problem, over every horizon."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from regretless.api.kinds.registry import as_problem, job_for
from regretless.base import checks
from regretless.base.errors import InputError
from regretless.engine.blocks import Job
from regretless.engine.curves import MOST_POINTS, Spacing
from regretless.engine.jobs import Rules, labelled


class Design(NamedTuple):
    """Checked jobs, by the key of their result and then by rule. With no axes, the one key is None."""

    axes: tuple[str, ...]
    jobs: dict[Any, dict[str, Job]]

    @property
    def first_job(self) -> Job:
        """A job of the same kind as all the others."""
        return next(iter(next(iter(self.jobs.values())).values()))


def design_of(
    problem: Any,
    rules: Rules,
    steps: Any = None,
    episodes: Any = None,
    *,
    points: Any = MOST_POINTS,
    spacing: Any = "even",
    keep_curves: Any = False,
    **options: Any,
) -> Design:
    """Check every pairing, before any is run. The arguments are those of `simulate`."""
    curves: dict[str, Any] = {
        "points": checks.whole("points", points, high=MOST_POINTS),
        "spacing": checks.choice("spacing", spacing, get_args(Spacing)),
        "keep_curves": checks.flag("keep_curves", keep_curves),
    }

    def job_of(problem: Any, rule: Any, length: dict[str, Any]) -> Job:
        job = replace(job_for(problem, rule, **length, **options), **curves)
        require_distinct_columns(job)
        return job

    named, lengths = labelled(rules), {"steps": steps, "episodes": episodes}
    is_several = isinstance(problem, Mapping | list | tuple)
    problems = labelled_problems(problem) if is_several else {None: problem}
    varied = next(
        (name for name, length in lengths.items() if np.iterable(length) and not isinstance(length, str)), ""
    )
    horizons = (
        {each: lengths | {varied: each} for each in checked_horizons(varied, lengths[varied])}
        if varied
        else {None: lengths}
    )
    jobs = {}
    for label, given in problems.items():
        try:
            checked = as_problem(given)
            for horizon, length in horizons.items():
                key = (label, horizon) if is_several and varied else label if is_several else horizon
                jobs[key] = {name: job_of(checked, rule, length) for name, rule in named.items()}
        except InputError as error:
            if is_several:
                raise InputError(f"problem {label!r}: {error}") from None
            raise
    return Design(tuple(filter(None, ["problem" if is_several else "", varied])), jobs)


def require_distinct_columns(job: Job) -> None:
    """Refuse an own measure whose name is taken."""
    defined = list(job.define_measures())
    totals = ["rule", "run", *(each.name for each in defined)]
    curves = ["step", "episode", *(curve.name for each in defined for curve in each.curves)]
    for measure in job.own_measures:
        if any(
            max(map(names.count, (measure.name, f"total_{measure.name}"))) > 1 for names in (totals, curves)
        ):
            raise InputError(
                f"the name {measure.name!r} is taken by another measure; rename the class "
                f"{type(measure).__name__}, or give it a property `name`"
            )


def labelled_problems(problems: Any) -> dict[Any, Any]:
    """Label each problem with the user's number or text, or else with its own spelling."""
    if not problems:
        raise InputError("problem is empty; give at least one, such as GaussianBandit(arms=10)")
    if not isinstance(problems, Mapping):
        labels = list(map(str, problems))
        if len(set(labels)) < len(labels):
            raise InputError(
                "two problems have the same name; label them, as in {'easy': one, 'hard': other}"
            )
        return dict(zip(labels, problems, strict=True))
    if all(map(checks.is_number, problems)):
        return {np.asarray(label).item(): problem for label, problem in problems.items()}
    return dict(
        zip(checks.distinct_names("the labels", list(map(str, problems))), problems.values(), strict=True)
    )


def checked_horizons(name: str, lengths: Any) -> list[int]:
    """Check a list of distinct lengths."""
    horizons = [checks.whole(f"{name}[{place}]", length) for place, length in enumerate(lengths)]
    if not 0 < len(horizons) == len(set(horizons)):
        raise InputError(
            f"{name} must be a number or a list of distinct numbers, got {checks.shown(lengths)}"
        )
    return horizons
