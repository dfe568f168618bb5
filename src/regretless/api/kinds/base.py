"""All that `simulate`, `trace` and `load` need to know of a kind of problem."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from regretless.base.checks import Floats
from regretless.engine.blocks import Job
from regretless.engine.traces import TraceBuffer
from regretless.results.base import Result
from regretless.rules.base import Rule

if TYPE_CHECKING:
    import pandas as pd


class Request(NamedTuple):
    """The keywords of `simulate` whose meaning depends on the kind of problem, as yet unchecked."""

    steps: Any = None
    episodes: Any = None
    record: Any = ()
    stop_at_confidence: Any = None
    min_probability: Any = 0.0
    margin: Any = 0.0


class Kind(ABC):
    """A kind of problem: its jobs, their results, and their traces."""

    problems: ClassVar[tuple[type, ...]]
    """The classes of its problems."""
    example: ClassVar[str]
    """How a message spells one."""
    results: ClassVar[Mapping[type[Job], type[Result]]]
    """The class that presents each class of its jobs."""

    def adopted(self, given: Any) -> Any:
        """Turn another library's problem into one of this kind. Leave anything else as it is."""
        return given

    @abstractmethod
    def job(self, problem: Any, rule: Rule, request: Request) -> Job:
        """Check that a rule and a request suit a problem."""

    @abstractmethod
    def tracer(self, job: Any) -> tuple[Callable[[TraceBuffer], None], int]:
        """Return the function that writes down a run's steps, and how many numbers it writes for each."""

    @abstractmethod
    def trace_frame(self, job: Any, buffer: TraceBuffer, rows: Floats) -> pd.DataFrame:
        """Present what that function wrote."""
