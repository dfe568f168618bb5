"""`replay`: what learning rules would have earned, judged from another policy's log."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed, integer_seed
from regretless.engine.accumulators import Moments, round_up
from regretless.engine.bandit_job import BanditJob
from regretless.engine.blocks import Recording, Target
from regretless.engine.jobs import Rules, labelled, require_instance, require_reward_range
from regretless.engine.planning import Plan, plan_all, require_room
from regretless.engine.progress_bar import progress_bar
from regretless.engine.replay_loop import ReplayJob
from regretless.engine.workers import Workers, checked_options, run_plans
from regretless.offline.context_sampling import ContextSampler
from regretless.offline.reading import as_log
from regretless.offline.rejection_sampling import RejectionSampler
from regretless.offline.support import probabilities
from regretless.primitives.lanes import GROUP
from regretless.problems.bandit.empirical import EmpiricalBandit
from regretless.results.comparison import RuleRuns
from regretless.results.replay import Bootstrapped, ReplayResult
from regretless.rules.base import BanditRule
from regretless.rules.contextual.base import ContextualRule

MOST_RUNS = 10**7
USUAL_RUNS, CONTEXTUAL_RUNS, FEW_RUNS = 1000, 128, 3
LONG_RUN = 2**19
"""The work of a contextual run at which the usual number of them would take ten seconds of one core."""
PASSES = 8
"""The runs are shared among this many draws of the accepted rows, so that few rows go unused."""
RESAMPLES, FEW_RESAMPLES = 40, 10
"""Long runs get the few, and their errors are widened by Student's t to allow for it."""
RESAMPLE_SHARE = 1 / 4
"""The share of the runs that each resampled log gets. Fewer than all can only overstate the error."""


def replay(
    log: Any,
    rules: Rules,
    *,
    steps: int | None = None,
    runs: int | None = None,
    rng: Seed = None,
    assume_uniform: bool = False,
    workers: int | None = None,
    progress: bool | None = None,
    target: Target | None = None,
) -> ReplayResult:
    """Run learning rules on a log, by rejection sampling, and return their rewards with errors.

    A row is accepted with a chance inversely proportional to its logged probability, which makes an arm's
    accepted rows a fair sample of what it pays. A pull takes the arm's next accepted row, in a random
    order. The errors come from doing all this again on logs that are resampled from this one.

    If any rule reads contexts, every rule meets the accepted rows one by one, with their contexts, and a row
    counts as a step only if the rule chooses the arm that was logged. If arms with features come and go, the
    rows are met in their own order, each with the arms that were then in play.

    log: what `read_log` returns, or an agent.
    rules: one rule, a list, or {label: rule}.
    steps: the length of a run. By default, as long as the scarcest arm's accepted rows allow.
    runs: by default 1,000; with contexts 128, or 3 if each is long.
    assume_uniform: whether a log without probabilities gave every arm the same chance.

    The other arguments are those of `simulate`.

    >>> import regretless as rl
    >>> log = rl.Log(("a", "b"), [0, 1] * 100, [0, 1] * 100, [0.5] * 200)
    >>> result = replay(log, rl.UCB(c=0), runs=32, rng=0)
    >>> result.steps, float(result.summary().reward.iloc[0])
    (100, 0.99)

    Li, Chu, Langford and Wang (2011), Unbiased Offline Evaluation of Contextual-bandit-based News Article
    Recommendation Algorithms; Mandel, Liu, Brunskill and Popović (2016), Offline Evaluation of Online
    Reinforcement Learning Algorithms.
    """
    log, named = as_log(log).by_decision(), labelled(rules)
    contextual = [rule for rule in named.values() if isinstance(rule, ContextualRule)]
    if contextual and log.context is None and log.arm_rows is None:
        raise InputError(
            f"{contextual[0]} reads contexts, but the log has none; read it with context=['device'], say"
        )
    log = log.with_contexts() if contextual else log
    sampler = (ContextSampler if contextual else RejectionSampler).of(
        log, probabilities(log, assume_uniform), steps
    )
    pool, target = checked_options(workers, progress, target)
    seed = integer_seed(rng)
    problem = EmpiricalBandit(sampler.rewards, sampler.acceptance, names=sampler.arms)
    jobs = [replay_job(sampler, problem, rule) for rule in named.values()]
    runs = checks.whole("runs", usual_runs(jobs) if runs is None else runs, high=MOST_RUNS)
    require_room(list(jobs), runs, pool.size(), target)

    share, resample_runs = round_up(-(-runs // PASSES), GROUP), int(np.ceil(runs * RESAMPLE_SHARE))
    resamples = FEW_RESAMPLES if are_long(jobs) else RESAMPLES
    total = (runs + resamples * resample_runs) * sampler.steps * len(jobs)
    plans = plan_all(jobs, runs, target)
    with progress_bar(total, ReplayResult.unit, progress) as report:
        replayer = Replayer(plans, np.random.default_rng(seed), pool, report)
        passes = (replayer.run([sampler], min(share, runs - done))[0] for done in range(0, runs, share))
        recordings = reduce(absorbed, passes)
        widened, draws = sampler.widened(problem.reward_range), []
        # A single run takes one thread, so several logs are replayed at once.
        at_once = FEW_RESAMPLES if resample_runs == 1 else 1
        for _ in range(resamples // at_once):
            drawn = replayer.run([widened.resampled(replayer.rng) for _ in range(at_once)], resample_runs)
            draws += [list(map(as_one_run, each)) for each in drawn]
        spreads = reduce(absorbed, draws)
    entries = {  # with jobs that do not hold the log's contexts
        label: RuleRuns(
            ReplayJob(problem, job.rule, sampler.steps),
            each.target,
            each.why_not_lanes,
            with_errors(recording, spread),
        )
        for label, job, each, recording, spread in zip(named, jobs, plans, recordings, spreads, strict=True)
    }
    arms_left_out = tuple(arm for arm in log.arms if arm not in sampler.arms)
    return ReplayResult(entries, seed, len(log), len(log) - sampler.size, arms_left_out)


def usual_runs(jobs: list[BanditJob]) -> int:
    """Return the default number of runs. Long ones differ from each other hardly more than logs do."""
    if isinstance(jobs[0], ReplayJob):
        return USUAL_RUNS
    return FEW_RUNS if are_long(jobs) else CONTEXTUAL_RUNS


def are_long(jobs: list[BanditJob]) -> bool:
    """Tell whether these are contextual runs of which the usual number would take long."""
    return not isinstance(jobs[0], ReplayJob) and max(job.work() for job in jobs) >= LONG_RUN


def replay_job(sampler: RejectionSampler, problem: EmpiricalBandit, rule: Any) -> BanditJob:
    """Check that a rule suits the log."""
    require_instance("a rule", rule, BanditRule, "EpsilonGreedy(0.1)")
    least, most = problem.reward_range
    require_reward_range(rule, least, most, "the log")
    if least == most:
        raise InputError(f"cannot tell rules apart: every reward in the log is {most:g}; use a longer log")
    return sampler.job(problem, rule)


@dataclass
class Replayer:
    """Runs all the rules on one draw of accepted rows after another."""

    plans: list[Plan]
    rng: np.random.Generator
    pool: Workers
    report: Callable[[int], None]
    done: int = 0

    def run(self, samplers: list[RejectionSampler], runs: int) -> list[list[Recording]]:
        """Return, for each sampler, each rule's recording."""
        draws, seed = [sampler.accepted(self.rng) for sampler in samplers], integer_seed(self.rng)
        plans = [
            dataclasses.replace(each, job=dataclasses.replace(each.job, **fields))
            for fields in draws
            for each in self.plans
        ]
        recordings = run_plans(plans, runs, seed, self.pool, lambda done: self.report(self.done + done))
        self.done += runs * samplers[0].steps * len(plans)
        return [
            recordings[start : start + len(self.plans)] for start in range(0, len(plans), len(self.plans))
        ]


def absorbed(earlier: list[Recording], later: list[Recording]) -> list[Recording]:
    """Add each rule's later runs to its earlier ones."""
    for mine, theirs in zip(earlier, later, strict=True):
        mine.absorb(theirs)
    return earlier


def as_one_run(recording: Recording) -> Recording:
    """Keep only the means, as if a single run had given them."""
    return Recording(*(Moments(1, each.mean, np.zeros_like(each.mean), []) for each in recording))


def with_errors(recording: Recording, spread: Recording) -> Recording:
    """Give a recording the errors that resampled logs showed."""
    for each in spread:
        if each.runs < RESAMPLES:
            each.squares *= (special.stdtrit(each.runs - 1, 0.975) / special.ndtri(0.975)) ** 2
    return Recording(
        *(Bootstrapped(**vars(own), resampled=other) for own, other in zip(recording, spread, strict=True))
    )
