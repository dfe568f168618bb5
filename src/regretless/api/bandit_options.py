"""Checks the keywords of `simulate` that concern bandits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from regretless.api.kinds.base import Request
from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.measures import Measure
from regretless.engine import stopping
from regretless.engine.bandit_job import RECOMMENDATION_CURVES, BanditJob
from regretless.engine.jobs import require_instance


def with_bandit_options(job: BanditJob, request: Request) -> BanditJob:
    """Give a bandit's job the options that were asked for."""
    least = checks.real("min_probability", request.min_probability, 0, 1)
    stop_at_confidence = request.stop_at_confidence
    arms = job.problem.size
    if least * arms > 1 + 1e-12:
        raise InputError(
            f"{arms:,} arms cannot each have min_probability={least:g}; use at most {1 / arms:g}"
        )
    if (margin := checks.real("margin", request.margin, 0)) and stop_at_confidence is None:
        raise InputError("margin is part of the stopping rule; give stop_at_confidence=0.95 with it")
    job = replace(
        job,
        record=checked_record(request.record),
        stop_at_confidence=None
        if stop_at_confidence is None
        else checked_confidence(stop_at_confidence, arms),
        margin=margin,
        min_probability=least,
    )
    if job.readings and job.problem.context_shape:
        asked = f"record={job.readings[0]!r}" if stop_at_confidence is None else "stop_at_confidence"
        raise InputError(f"{asked} needs one best arm, but here each context has its own; leave it out")
    return job


def checked_confidence(confidence: Any, arms: int) -> float:
    """Check `stop_at_confidence`."""
    if (level := checks.real("stop_at_confidence", confidence, 0, 1, above=True)) == 1:
        raise InputError("stop_at_confidence must be below 1, which no experiment reaches; try 0.95")
    if not 2 <= arms <= stopping.MOST_ARMS:
        raise InputError(
            f"stop_at_confidence compares from 2 to {stopping.MOST_ARMS} arms, and the problem has {arms:,}; "
            "leave it out"
        )
    return level


def checked_record(record: Any) -> tuple[Any, ...]:
    """Check one entry, or a list of them."""
    entries = tuple(record) if isinstance(record, list | tuple) else (record,)
    for entry in entries:
        if isinstance(entry, str):
            checks.choice("record", entry, RECOMMENDATION_CURVES)
        else:
            require_instance("record", entry, Measure, '"simple_regret", or a subclass of Measure')
    return entries
