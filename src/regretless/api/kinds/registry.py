"""Finds the kind of a problem."""

from __future__ import annotations

from typing import Any

from regretless.api.kinds.bandits import Bandits
from regretless.api.kinds.base import Kind, Request
from regretless.api.kinds.slates import Slates
from regretless.api.kinds.states import ProblemsWithStates
from regretless.base import checks
from regretless.base.errors import InputError
from regretless.engine.blocks import Job
from regretless.engine.jobs import require_instance
from regretless.results.base import Result
from regretless.rules.base import Rule

KINDS: tuple[Kind, ...] = (Bandits(), Slates(), ProblemsWithStates())
RESULTS = {job: result for kind in KINDS for job, result in kind.results.items()}


def as_problem(given: Any) -> Any:
    """Return a problem in the form that its kind takes."""
    for kind in KINDS:
        given = kind.adopted(given)
    return given


def kind_of(problem: Any) -> Kind:
    """Return the kind that a problem belongs to."""
    for kind in KINDS:
        if isinstance(problem, kind.problems):
            return kind
        if isinstance(problem, type) and issubclass(problem, kind.problems):
            require_instance("problem", problem, problem, kind.example)
    examples = ", ".join(kind.example for kind in KINDS)
    raise InputError(f"problem must be like {examples}, got {checks.shown(problem)}")


def job_for(problem: Any, rule: Any, steps: Any, episodes: Any, **options: Any) -> Job:
    """Check one pairing of problem and rule. The other arguments are those of `Request`."""
    problem = as_problem(problem)
    kind = kind_of(problem)
    require_instance("a rule", rule, Rule, "EpsilonGreedy(0.1)")
    return kind.job(problem, rule, Request(steps, episodes, **options))


def result_type(job: Job) -> type[Result]:
    """Return the class that presents a job's recording."""
    return RESULTS[type(job)]
