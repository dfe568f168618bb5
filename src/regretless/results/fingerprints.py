"""Tells whether a user's code, and the data that it reads, are still as they were when runs were made."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from regretless.base.checks import is_number
from regretless.base.settings import Settings, is_ours
from regretless.compiler.fingerprint import Walk, outside_values, walk_of
from regretless.engine.blocks import Job


def users_parts(value: Any) -> Iterator[Any]:
    """Yield the user's own rules, problems, schedules, measures and functions within a job."""
    if isinstance(value, tuple):
        if value and not is_number(value[0]):  # a list of numbers may be long
            yield from (part for each in value for part in users_parts(each))
    elif callable(value) or (isinstance(value, Settings) and not value.is_built_in()):
        yield value
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from users_parts(getattr(value, field.name))


def walk_over(jobs: Iterable[Job]) -> Walk | None:
    """Describe all that the user's parts of some jobs can reach, if there are any."""
    parts = {id(part): part for job in jobs for part in users_parts(job)}.values()
    classes = dict.fromkeys(cls for part in parts if isinstance(part, Settings) for cls in type(part).__mro__)
    members = [
        member
        for cls in classes
        if issubclass(cls, Settings) and not is_ours(cls)
        for name, member in vars(cls).items()
        if not name.startswith("_")
    ]
    return walk_of(*parts, *members) if parts else None


def fingerprint(jobs: Iterable[Job]) -> str:
    """Digest the user's code in some jobs, with the globals and arrays that it reads."""
    if (walk := walk_over(jobs)) is None:
        return ""
    digest = hashlib.sha256(walk.digest.encode())
    for array in walk.arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def reads_outside_data(job: Job) -> bool:
    """Tell whether a job depends on a global variable, or on an environment that stays in Python."""
    walk = walk_over([job])
    read = (
        value for function in (walk.users_functions if walk else ()) for value in outside_values(function)
    )
    return job.is_stepped_in_python or not all(
        callable(each) or isinstance(each, ModuleType) for each in read
    )
