"""`simulate`: many runs of several rules on one problem."""

from __future__ import annotations

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack, overload

from numpy.typing import NDArray

from regretless.api.designs import design_of
from regretless.api.kinds.registry import result_type
from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed, integer_seed
from regretless.base.settings import KEEP_IN_MEMORY
from regretless.engine.blocks import Job, Target
from regretless.engine.curves import MOST_POINTS, Spacing
from regretless.engine.jobs import Rules
from regretless.engine.meters import Record, require_recorded
from regretless.engine.planning import plan_all, require_room
from regretless.engine.progress_bar import progress_bar
from regretless.engine.workers import Workers, checked_options, run_plans
from regretless.problems.bandit.base import Bandit
from regretless.problems.environments.base import Environment
from regretless.problems.mdp.model import MDP
from regretless.results.bandit import BanditResult
from regretless.results.base import Result
from regretless.results.comparison import Batch, RuleRuns
from regretless.results.episodic import EpisodicResult
from regretless.results.study import Study
from regretless.rules.base import Rule

if TYPE_CHECKING:
    import gymnasium

MOST_STEPS = 10**15
MOST_FIRST_RUN = 2**48
FEWEST_FOR_PRECISION = 500
"""Fewer runs could look steady by luck, and stop too soon."""
RUNS_TO_SPARE = 1.25


StateProblem: TypeAlias = "MDP | Environment | gymnasium.Env[Any, Any]"
Lengths: TypeAlias = "int | Sequence[int] | NDArray[Any] | None"


class Options(TypedDict, total=False):
    """The keywords of `simulate` that do not decide the type of its result."""

    runs: int
    first_run: int
    precision: float | None
    most_runs: int
    rank_by: str | None
    stop_at_confidence: float | None
    margin: float
    min_probability: float
    record: Record
    points: int
    spacing: Spacing
    keep_curves: bool
    rng: Seed
    workers: int | None
    progress: bool | None
    target: Target | None
    device: Literal["cpu", "cuda"]
    executor: Executor | None


@overload
def simulate(problem: Bandit, rules: Rules, *, steps: int, **options: Unpack[Options]) -> BanditResult: ...  # type: ignore[overload-overlap]
@overload
def simulate(  # type: ignore[overload-overlap]
    problem: StateProblem,
    rules: Rules,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    **options: Unpack[Options],
) -> EpisodicResult: ...
@overload
def simulate(
    problem: Bandit | Sequence[Bandit] | Mapping[Any, Bandit],
    rules: Rules,
    *,
    steps: Lengths,
    **options: Unpack[Options],
) -> Study[BanditResult]: ...
@overload
def simulate(
    problem: StateProblem | Sequence[StateProblem] | Mapping[Any, StateProblem],
    rules: Rules,
    *,
    steps: Lengths = None,
    episodes: Lengths = None,
    **options: Unpack[Options],
) -> Study[EpisodicResult]: ...
def simulate(
    problem: Any,
    rules: Rules,
    *,
    steps: Lengths = None,
    episodes: Lengths = None,
    runs: int = 1000,
    first_run: int = 0,
    precision: float | None = None,
    most_runs: int = 1_000_000,
    rank_by: str | None = None,
    stop_at_confidence: float | None = None,
    margin: float = 0.0,
    min_probability: float = 0.0,
    record: Record = (),
    points: int = MOST_POINTS,
    spacing: Spacing = "even",
    keep_curves: bool = False,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    target: Target | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    executor: Executor | None = None,
) -> Result | Study[Any]:
    """Run each rule many times on a problem, and return the curves and totals with their errors.

    problem: a bandit, a maze or other MDP, an `Environment`, or a Gymnasium environment. A list of them,
        or {label: problem}, gives a `Study` with a result for each.
    rules: one rule, a list, or {label: rule}. All meet the same draws of the problem.
    steps, episodes: the length of a run; only a problem with states has episodes. A list gives a `Study`.
    runs: how many independent runs each rule gets.
    first_run: the number of the first run. To extend a result, give its seed and its `runs`, and `combine`.
    precision: raise `runs` until each interval of `result.ranking()` is within ± this much.
    most_runs: the limit on that; a precision that needs more is an error.
    rank_by: the measure that `precision`, the ranking and the verdict go by. By default, "reward",
        "length" if every episode earned the same prize, or "value_error" for prediction rules.
    stop_at_confidence: end each bandit run's experiment when an agent's `winner()` would name an arm, and
        pull that arm from then on. It adds the measures "duration" and "undecided", and a curve of "wrong".
    margin: with that, also end it when an arm cannot be worse than the best by more than this.
    min_probability: the least chance of each arm, as in an agent.
    record: further curves. On a bandit: "wrong" or "simple_regret". On a problem with states: "value_error",
        "start_error", "regret", or {"state": s, "action": a}. On either, a `Measure` of your own.
    points, spacing: the most points on a curve, and whether they are spaced evenly or by logarithm ("log").
    keep_curves: whether to keep each run's curves, which quantile bands need.
    rng: a seed, or a NumPy generator to draw one from. `result.seed` repeats the runs, bit for bit.
    workers: threads; by default one for each core. The result does not depend on it.
    progress: whether to show a bar. By default, for long work in a terminal or a notebook.
    target: "lanes", "scalar", or "python" to step through in a debugger. By default, the fastest.
    device: "cuda" plays each run on a thread of a GPU.
    executor: a `concurrent.futures.Executor` or a Dask client, to spread blocks of runs over.
    """
    design = design_of(
        problem,
        rules,
        steps,
        episodes,
        points=points,
        spacing=spacing,
        keep_curves=keep_curves,
        record=record,
        stop_at_confidence=stop_at_confidence,
        margin=margin,
        min_probability=min_probability,
    )
    first_run = checks.whole("first_run", first_run, 0, MOST_FIRST_RUN)
    runs = checks.whole("runs", runs)
    pool, target = checked_options(workers, progress, target, device, executor)
    if rank_by is not None:
        job = design.first_job
        require_recorded(job, rank_by)
        checks.choice("rank_by", rank_by, result_type(job)._measure_names(job))
    most_runs = checks.whole("most_runs", most_runs, 2)
    seed = integer_seed(rng)

    precision = None if precision is None else checks.real("precision", precision, 0, above=True)

    def simulated(jobs: dict[str, Job], runs: int) -> Result:
        result = run_jobs(jobs, runs, seed, pool, progress, target, first_run)
        result._workers, result.rank_by = pool, rank_by
        return result

    results = {
        key: simulated(jobs, runs)
        if precision is None
        else to_precision(functools.partial(simulated, jobs), precision, runs, most_runs)
        for key, jobs in design.jobs.items()
    }
    for result in results.values():
        result._play_fresh_while_unchanged()
        if executor:  # it may be closed by the time that the result wants fresh runs
            result._workers = Workers()
    return Study(results, design.axes) if design.axes else results[None]


def to_precision(simulated: Callable[[int], Result], precision: float, runs: int, most_runs: int) -> Result:
    """Simulate with more and more runs, until the ranking's intervals are narrow enough.

    Only their width decides when to stop, never which rule leads. Each round starts again from run 0,
    so the result is the very one that its number of runs gives.
    """
    runs = max(runs, min(FEWEST_FOR_PRECISION, most_runs))
    while True:
        result = simulated(runs)
        standings = result._standings()
        needed, scored = standings.runs_needed(precision), standings.places[0].own.runs
        if scored < min(runs, needed):
            raise InputError(
                f"precision={precision:g} in {result.ranked_by} would take about {needed:.2g} runs, and the "
                f"tables of only {scored:,} can be kept; ask for less"
            )
        if needed <= runs:
            return result
        if not needed <= most_runs:
            raise InputError(
                f"precision={precision:g} in {result.ranked_by} would take about {needed:.2g} runs, "
                f"judging by {runs:,}, and most_runs is {most_runs:,}; ask for less, or raise most_runs"
            )
        runs = min(math.ceil(RUNS_TO_SPARE * needed), most_runs)


def run_jobs(
    jobs: dict[str, Job],
    runs: int,
    seed: int,
    workers: Workers,
    progress: bool | None,
    target: Target | None,
    first_run: int = 0,
) -> Result:
    """Run checked jobs, unless they would take too long or too much memory."""
    total = runs * sum(job.length for job in jobs.values())
    if total > MOST_STEPS:
        raise InputError(
            f"runs × steps × rules is {total:.3g}, which would take weeks; keep it below {MOST_STEPS:.0e}"
        )
    require_room(list(jobs.values()), runs, 1 if workers.executor else workers.size(), target)

    plans = plan_all(jobs.values(), runs, target)
    kind = result_type(plans[0].job)
    uncompiled = [each.job.rule for each in plans if each.target == "python"]
    with left_unchanged(uncompiled), progress_bar(total, kind.unit, progress) as report:
        recordings = run_plans(plans, runs, seed, workers, report, first_run)
    entries = [
        RuleRuns(each.job, each.target, each.why_not_lanes, recording)
        for each, recording in zip(plans, recordings, strict=True)
    ]
    result = kind(dict(zip(jobs, entries, strict=True)), seed)
    result.batches = [Batch(seed, first_run, runs)]
    for note in result._divergence_notes():
        warnings.warn(note, RuntimeWarning, stacklevel=4)
    return result


@contextlib.contextmanager
def left_unchanged(rules: list[Rule]) -> Iterator[None]:
    """Refuse rules that learn in a dict or list of their own, which all runs would share."""
    before = [{name: repr(value) for name, value in vars(rule).items()} for rule in rules]
    yield
    for rule, attributes in zip(rules, before, strict=True):
        for name, text in attributes.items():
            if repr(vars(rule)[name]) != text:
                raise InputError(
                    f"{type(rule).__name__} changed self.{name}, so each run began with what earlier runs "
                    f"had learned; {KEEP_IN_MEMORY}"
                )
