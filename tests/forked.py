"""Runs a script or the command in a process of its own, without waiting each time for the same imports."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

PROCESSES = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
if sys.platform != "win32":
    slow = [
        "matplotlib.pyplot",
        "scipy.stats",
        "regretless.api.simulation",
        "regretless.cli.main",
        "regretless.compiler.translation",
        "regretless.live.durable",
        "regretless.offline.evaluation",
        "regretless.results.report",
    ]
    PROCESSES.set_forkserver_preload(slow)


def be_main(target, arguments, cwd, environment, folder):
    os.chdir(cwd)
    os.environ.update(environment)
    for number, name in enumerate(("out", "err"), 1):
        os.dup2(os.open(folder / name, os.O_WRONLY), number)
    sys.argv = [str(target), *arguments]
    if isinstance(target, Path):
        runpy.run_path(str(target), run_name="__main__")
    else:
        runpy.run_module(target, run_name="__main__")


def run(target, *arguments, cwd):
    """Do as `python path` or `python -m module` does."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("out", "err")]
        for path in outputs:
            path.touch()
        given = target, list(map(str, arguments)), cwd, dict(os.environ), Path(folder)
        process = PROCESSES.Process(target=be_main, args=given)
        process.start()
        process.join(300)
        process.kill()
        return CompletedProcess(given, process.exitcode, *(path.read_text("utf-8") for path in outputs))
