"""What every kind of rule must do: be a value, repeat under a seed, and mean the same on all targets."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import linecache
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.api.simulation import run_jobs
from regretless.base.errors import CompileError, InputError
from regretless.base.settings import KEEP_IN_MEMORY, is_declared_dataclass
from regretless.compiler.fingerprint import is_library
from regretless.engine.blocks import Job, Target
from regretless.engine.running import own_randomness_only
from regretless.engine.workers import Workers
from regretless.primitives.barred import BarredActionError
from regretless.primitives.lanes import GROUP
from regretless.results.base import Result
from regretless.rules.base import Rule

RUNS = GROUP + 3
"""Enough to fill the lanes and then reuse some."""
REMEDIES: dict[type[Exception], str] = {
    dataclasses.FrozenInstanceError: KEEP_IN_MEMORY,
    IndexError: "keep each index below the table's length",
    ZeroDivisionError: "guard the divisor, as in max(count, 1)",
    AttributeError: "check the name, and that tables() declares each table that the rule uses",
}


class ContractError(InputError):
    """A rule that breaks the contract."""


@dataclass(frozen=True, repr=False)
class Findings:
    """What `check_rule` learned of a sound rule."""

    rule: Rule
    target: Target
    why_not_lanes: str
    remarks: tuple[str, ...]

    def __repr__(self) -> str:
        where = "lanes, the fastest target" if self.target == "lanes" else f"the {self.target} target"
        because = f", because {self.why_not_lanes}" if self.why_not_lanes else ""
        return "\n".join([f"{self.rule} meets the contract, and runs on {where}{because}.", *self.remarks])


class Contract(ABC):
    """The checks of one rule. Each kind of rule supplies a job, its own checks, and its remarks."""

    def __init__(self, rule: Rule, problem: Any) -> None:
        self.rule, self.given_problem = rule, problem

    @abstractmethod
    def job(self) -> Job:
        """Return a job that is small enough to run as plain Python."""

    @abstractmethod
    def check_steps(self) -> None:
        """Step through runs as plain Python, and raise the first fault."""

    @abstractmethod
    def remarks(self) -> Iterator[str]:
        """Yield where the rule falls short of a good one."""

    def check(self) -> Findings:
        """Run every check, those with the most telling messages first."""
        self.check_declaration()
        job = self.job()
        with np.errstate(all="ignore"), own_randomness_only(job):
            self.check_steps()
            with self.blamed("in a whole simulation"):
                plain, again = (simulated(job, RUNS, "python") for _ in range(2))
        if not np.array_equal(numbers(plain), numbers(again), equal_nan=True):
            raise self.fault(
                "gives two results under one seed",
                "draw only from the rng that choose is given, and keep nothing outside the memory",
            )
        try:
            fastest = simulated(job, RUNS, None)
            compiled = (
                [] if fastest.targets["rule"] == "python" else [fastest, simulated(job, RUNS, "scalar")]
            )
        except CompileError as error:
            raise ContractError(str(error)) from None
        for result in compiled:
            self.check_agreement(result, plain)
        entry = fastest._entries["rule"]
        return Findings(self.rule, entry.target, entry.why_not_lanes, tuple(self.remarks()))

    def check_declaration(self) -> None:
        """Require that the settings are dataclass fields, which labels, sweeps and reports are made from."""
        for cls in type(self.rule).__mro__:
            has_settings = "__init__" in vars(cls) or any(
                "ClassVar" not in str(annotation) for annotation in inspect.get_annotations(cls).values()
            )
            if issubclass(cls, Rule) and has_settings and not is_declared_dataclass(cls):
                raise self.fault(
                    "has settings that are not dataclass fields",
                    f"put @dataclass(frozen=True) above class {cls.__name__}, and in place of any __init__ "
                    "list the settings, as in `epsilon: float`",
                )

    def check_agreement(self, compiled: Result, plain: Result) -> None:
        """Require the same runs of compiled code as of Python. A maths library may move the last bits."""
        if not np.allclose(numbers(compiled), numbers(plain), rtol=1e-9, atol=1e-9, equal_nan=True):
            target = compiled.targets["rule"]
            raise self.fault(
                f"behaves differently on the {target} target than as plain Python",
                "look for anything kept outside the memory, and for ties that rounding decides",
            )

    def fault(self, what: str, remedy: str) -> ContractError:
        """Make the error for a breach of the contract."""
        return ContractError(f"{type(self.rule).__name__} {what}; {remedy}")

    @contextlib.contextmanager
    def blamed(self, when: str) -> Iterator[None]:
        """Turn an exception into a fault that names the line of the rule's own code."""
        try:
            yield
        except InputError:
            raise
        except BarredActionError as error:
            raise self.fault(f"failed {when}{own_line(error)}", str(error)) from None
        except Exception as error:
            raise self.fault(
                f"raised {type(error).__name__} {when}{own_line(error)}: {error}",
                REMEDIES.get(type(error), "rl.trace runs it as plain Python, for a debugger"),
            ) from error

    @contextlib.contextmanager
    def left_unchanged(self, rule: Rule) -> Iterator[None]:
        """Refuse assignments to the rule itself."""
        settings = dict(vars(rule))
        yield
        for name, value in vars(rule).items():
            if name not in settings or value is not settings[name]:
                raise self.fault(f"assigns to self.{name}, which is lost at once", KEEP_IN_MEMORY)


def own_line(error: Exception) -> str:
    """Quote the last line of a traceback that is in neither this package nor a library."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        module, code = inspect.getmodule(frame), frame.f_code
        ours = frame.f_globals.get("__name__", "").startswith("regretless.")
        if not (ours or code.co_name == "__setattr__" or (module and is_library(module))):
            text = linecache.getline(code.co_filename, line).strip()
            return f", in {code.co_name}, line {line}" + (f" (`{text}`)" if text else "")
    return ""


def simulated(job: Job, runs: int, target: Target | None = None) -> Result:
    """Run a job under a fixed seed, so that a rule's findings never vary."""
    return run_jobs({"rule": job}, runs, 0, Workers(1), False, target)


def numbers(result: Result) -> NDArray[np.float64]:
    """Return every run's totals and final tables."""
    recording = result._entries["rule"].recording
    return np.vstack([recording.totals.kept, recording.tables.kept])
