"""Keeps the tests' kernels out of the user's cache, and their plots off the screen."""

import gc
import os
from pathlib import Path

import pytest

os.environ.setdefault("REGRETLESS_CACHE", str(Path(__file__).parent / ".pytest_cache" / "kernels"))
os.environ["MPLBACKEND"] = "agg"
# On Windows, the programs that tests start would write to a pipe in the local code page.
os.environ["PYTHONIOENCODING"] = "utf-8"
# Each core already has a worker.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def all_lanes(monkeypatch):
    """Play small jobs on as many lanes as large ones get."""
    monkeypatch.setattr(
        "regretless.engine.running.width_for",
        lambda job, runs, target: 1 if target == "scalar" else job.lanes(),
    )


def pytest_collection_finish():
    """Spare the garbage collector the thousands of tests, which stay to the end anyway."""
    gc.freeze()
    gc.set_threshold(50_000)
