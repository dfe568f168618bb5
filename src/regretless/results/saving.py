"""Writes results as a ZIP file of one JSON document and NumPy arrays. `load` reads it."""

from __future__ import annotations

import inspect
import json
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from regretless.engine.accumulators import Moments
from regretless.engine.blocks import Recording
from regretless.results import files
from regretless.results.comparison import Comparison, job_options, total_names
from regretless.results.encoding import Arrays, decoded, encoded, is_runnable

FORMAT = 1
"""Raise it for any change that an earlier release would misread, and keep reading the earlier formats."""
DOCUMENT = "regretless.json"


def save(path: str | PathLike[str], results: Mapping[Any, Comparison], axes: tuple[str, ...]) -> Path:
    """Write results by their keys in a study; a lone result has no axes. A failure spares an earlier file."""
    path, arrays = files.file_path(path, "result.zip"), Arrays()
    parts = [{"key": encoded(key, arrays), **document_of(each, arrays)} for key, each in results.items()]

    def write(draft: Path) -> None:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(DOCUMENT, json.dumps({"format": FORMAT, "axes": axes, "results": parts}))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    return files.write_all(path.parent, {path.name: write})[0]


def document_of(result: Comparison, arrays: Arrays) -> dict[str, Any]:
    """Describe one result. Its rows are named, so that a release with more measures can still place them."""
    job, problem = result._job, encoded(result.problem, arrays)
    rules = {label: encoded(rule, arrays) for label, rule in result.rules.items()}
    leader = result._standings().places[0].label
    if job.own_measures or not all(is_runnable(decoded(tree, arrays)) for tree in (problem, rules[leader])):
        result.ranking()  # makes the leader's fresh runs, while their code is at hand

    def recorded(recording: Recording | None) -> Any:
        return recording and encoded(
            {name: fields_of(each) for name, each in recording._asdict().items()}, arrays
        )

    details = list(inspect.signature(type(result)).parameters)[2:]  # those after the entries and the seed
    return {
        "kind": type(result).__name__,
        "version": result.version,
        "problem": problem,
        "job": encoded({"length": job.length, **job_options(job)}, arrays),
        "details": encoded({name: getattr(result, name) for name in details}, arrays),
        "batches": result.batches,
        "rank_by": result.rank_by,
        "points": encoded(result._ends, arrays),
        "rows": {"curves": job.curves, "totals": total_names(job)},
        "rules": [
            {
                "label": label,
                "rule": rules[label],
                "target": entry.target,
                "why_not_lanes": entry.why_not_lanes,
                "runs": recorded(entry.recording),
                "fresh_runs": recorded(result._fresh_recordings.get(label)),
            }
            for label, entry in result._entries.items()
        ],
    }


def fields_of(moments: Moments) -> dict[str, Any]:
    """Return the arrays of some moments. Those of a replay hold the moments of its resampled logs too."""
    fields = {"runs": moments.runs, "mean": moments.mean, "squares": moments.squares, "kept": moments.kept}
    resampled = getattr(moments, "resampled", None)
    return fields if resampled is None else fields | {"resampled": fields_of(resampled)}
