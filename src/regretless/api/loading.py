"""`load`: a result or a study that was saved."""

from __future__ import annotations

import io
import json
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from regretless.api.kinds.registry import RESULTS
from regretless.base.errors import InputError
from regretless.engine.accumulators import Moments
from regretless.engine.blocks import Job, Recording
from regretless.engine.replay_loop import ReplayJob
from regretless.problems.bandit.base import Bandit
from regretless.results.base import Result
from regretless.results.comparison import Batch, RuleRuns, total_names
from regretless.results.encoding import Arrays, decoded
from regretless.results.replay import Bootstrapped, ReplayResult
from regretless.results.saving import DOCUMENT, FORMAT
from regretless.results.study import Study
from regretless.store.locations import may_hold_password

KINDS: dict[str, tuple[Any, Any]] = {
    result.__name__: (result, job) for job, result in (RESULTS | {ReplayJob: ReplayResult}).items()
}


def load(path: str | PathLike[str]) -> Result | Study[Any]:
    """Read what `result.save` wrote, in this or any earlier release. The file holds no code.

    Rules and problems that are not built in come back as descriptions. Tables, plots and rankings work
    without their classes, but they cannot be run again.
    """
    if may_hold_password(path):
        raise InputError(
            "path must be a file that result.save wrote, got a URL; for an agent, use DurableAgent"
        )
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            document = json.loads(archive.read(DOCUMENT))
            if document["format"] <= FORMAT:
                return contents(document, arrays_in(archive))
        except MemoryError:
            raise InputError(
                f"{path} is damaged, or needs more memory than there is; give a file that result.save wrote"
            ) from None
        except Exception as error:  # an edited value can fail in any way
            raise InputError(
                f"{path} is not a saved result, or is damaged ({error}); give a file that result.save wrote"
            ) from None
    raise InputError(
        f"{path} has format {document['format']}, and this release reads up to {FORMAT}; upgrade regretless"
    )


def arrays_in(archive: zipfile.ZipFile) -> Arrays:
    """Read every array."""
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            content = io.BytesIO(archive.read(name))  # read whole, so that its checksum is tested first
            arrays[name.removesuffix(".npy")] = np.load(content, allow_pickle=False)
    return arrays


def contents(document: dict[str, Any], arrays: Arrays) -> Result | Study[Any]:
    """Make the result, or the study, that a file describes."""
    results = {decoded(part["key"], arrays): result_of(part, arrays) for part in document["results"]}
    return Study(results, tuple(document["axes"])) if document["axes"] else results[None]


def result_of(part: dict[str, Any], arrays: Arrays) -> Result:
    """Make one result."""
    result_class, job_class = KINDS[part["kind"]]
    problem, settings = decoded(part["problem"], arrays), decoded(part["job"], arrays)
    if isinstance(problem, Bandit):
        problem = problem.for_steps(settings["length"])

    def recording(tree: Any, job: Job) -> Recording:
        saved, rows = decoded(tree, arrays), {"curves": job.curves, "totals": total_names(job)}
        return Recording(
            *(moments_of(saved[name], part["rows"].get(name), rows.get(name)) for name in Recording._fields)
        )

    entries, fresh = {}, {}
    for rule in part["rules"]:
        job = job_class(problem, decoded(rule["rule"], arrays), **settings)
        entries[rule["label"]] = RuleRuns(
            job, rule["target"], rule["why_not_lanes"], recording(rule["runs"], job)
        )
        if rule["fresh_runs"]:
            fresh[rule["label"]] = recording(rule["fresh_runs"], job)
    batches = [Batch(*batch) for batch in part["batches"]]
    result: Result = result_class(entries, batches[0].seed, **decoded(part["details"], arrays))
    result.batches, result.version, result.rank_by = batches, part["version"], part["rank_by"]
    result._ends, result._fresh_recordings = decoded(part["points"], arrays), fresh
    return result


def moments_of(fields: dict[str, Any], saved_rows: list[str] | None, rows: list[str] | None) -> Moments:
    """Put saved rows in this release's order. A measure that the file's release lacked is NaN."""

    def arranged(array: Any) -> Any:
        if saved_rows is None or rows is None or saved_rows == rows:
            return array
        blocks = dict(zip(saved_rows, np.split(array, len(saved_rows)), strict=True))
        missing = np.full_like(blocks[saved_rows[0]], np.nan)
        return np.concatenate([blocks.get(name, missing) for name in rows])

    own = fields["runs"], arranged(fields["mean"]), arranged(fields["squares"]), [arranged(fields["kept"])]
    if "resampled" in fields:
        return Bootstrapped(*own, moments_of(fields["resampled"], saved_rows, rows))
    return Moments(*own)
