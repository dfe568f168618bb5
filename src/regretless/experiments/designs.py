"""How a log's arms are compared. That follows from what the log declares, and never from its values.

| the log declares                         | the arms are compared                                    |
|------------------------------------------|----------------------------------------------------------|
| times, or that its rows are in order     | at like times, and by its probabilities if it has them   |
| probabilities or a split, and no times   | by inverse probabilities                                 |
| neither                                  | by plain means, as for a fixed split                     |
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import counted
from regretless.base.errors import InputError
from regretless.experiments import design_checks, unread_checks
from regretless.experiments.question import Question
from regretless.experiments.rows import Rows, begins, rounds
from regretless.experiments.standings import Evidence, Standings
from regretless.experiments.tally import Tally
from regretless.logs.data import LogData

LIKE_TIMES = "at like times"
BY_PROBABILITIES = "by inverse probabilities"
PLAIN_MEANS = "by plain means, as for a fixed split"
SUCCESSES = "Each trial is taken to pay 0 or 1; if it can pay more, give reward_range."
TOTALS = "The spread within a row is unknown, so each row counts once; to use its trials, give reward_range."


def log_evidence(log: LogData, question: Question, looks: int = 1) -> Evidence:
    """Weigh a log's rows, and check them against what it declares."""
    if not len(log):
        raise InputError("the log has no rows; record some decisions and their rewards first")
    rows, order = compared_rows(log)
    notes: tuple[str, ...] = ()
    if log.trials is not None:
        rows, notes = with_spread(rows, log.are_counts(), question.reward_range)
    tallies, ends = Tally.empty().looks(rows, len(log.arms), looks)
    if log.boolean or SUCCESSES in notes:
        tallies[-1] = replace(tallies[-1], is_binary=True, lowest=0.0, highest=1.0)
    faults = (*design_checks.faults(log, order), *unread_checks.faults(log))
    # These depend on the order of the rows, which must change no number.
    doubts = tuple(design_checks.order_faults(log, order))
    if SUCCESSES in notes:
        days = unread_checks.first_dates(log) if log.time is None else log.time
        doubts += tuple(design_checks.spread_faults(log, days))
    evidence = Evidence(
        log.arms,
        tallies,
        method(timed=rows.timed, by_probabilities=rows.probability is not None),
        None if log.time is None else log.time[order][np.append(0, ends - 1)],
        faults or doubts,
        not faults,
        notes,
    )
    if log.late is None or not (is_late := ~np.isnan(late := log.late[order])).any():
        return evidence
    with_late = rows._replace(reward=np.where(is_late, late, rows.reward))
    tally = Tally.empty().plus(with_late, len(log.arms))
    return allowing_for_late(evidence, tally, int(is_late.sum()), question)


def allowing_for_late(evidence: Evidence, with_late: Tally, count: int, question: Question) -> Evidence:
    """Withhold a winner that an agent's late rewards would change, given the tally that counts them."""
    late = f"{counted(count, 'reward')} came late, after expire_after, and default_reward counts instead"
    winner = Standings(evidence, question).winner
    otherwise = Standings(evidence._replace(looks=[with_late]), question._replace(reward_range=None))
    if winner is not None and winner != otherwise.winner:
        return evidence._replace(faults=(f"{late}, which decides the winner; raise expire_after",))
    return evidence._replace(notes=(*evidence.notes, f"{late}; if they matter, raise expire_after."))


def method(*, timed: bool, by_probabilities: bool) -> str:
    """Say how the arms are compared."""
    ways = [LIKE_TIMES] * timed + [BY_PROBABILITIES] * by_probabilities
    return " and ".join(ways) or PLAIN_MEANS


def compared_rows(log: LogData) -> tuple[Rows, Any]:
    """Return the rows as they are to be compared, and their positions in the log."""
    timed = design_checks.is_timed(log)
    rows = Rows(log.arm, log.mean_reward, timed, trials=log.trials, cluster=log.user)
    if timed and design_checks.is_agents(log) and log.context is None:
        # Without contexts, an agent knows nothing of the user but which arms are available.
        rows = rows._replace(stratum=strata(log.available and log.available.of_row, log.slot))
    else:
        drawn = None if log.probability is None else log.probability < 1
        # A certain choice can be matched by its time, unless it may have been made for its user.
        by_time = timed and log.context is None
        rows = rows._replace(
            probability=log.probability,
            offered=log.offered,
            matched=None if by_time else drawn,
            stratum=strata(drawn if by_time else None, log.slot),
        )
    if log.time is None:
        periods = rounds(log.arm) if timed and log.trials is not None else None
        return rows._replace(period=periods), slice(None)
    order = log.time.argsort(kind="stable")
    first = begins(log.time[order])
    has_periods = log.trials is not None or not (log.in_order or first.all())
    return rows.take(order)._replace(period=first.cumsum() if has_periods else None), order


def strata(*columns: NDArray[Any] | None) -> NDArray[np.intp] | None:
    """Give a number to each combination of some columns' whole numbers, if there is more than one."""
    given = [each.astype(np.intp) for each in columns if each is not None and each.min() < each.max()]
    return np.ravel_multi_index(given, [each.max() + 1 for each in given]) if given else None


def with_spread(
    rows: Rows, are_counts: bool, reward_range: tuple[float, float] | None
) -> tuple[Rows, tuple[str, ...]]:
    """Allow for the rewards within a row of many trials, of which only the total is known."""
    assert rows.trials is not None
    if reward_range is None and not are_counts:
        if rows.cluster is not None or rows.trials.max() == 1:
            return rows, ()
        return rows._replace(cluster=np.arange(len(rows.arm))), (TOTALS,)
    low, high = reward_range or (0.0, 1.0)
    widest = (rows.reward - low) * (high - rows.reward) * (rows.trials > 1)
    return rows._replace(variance=widest), (SUCCESSES,) * (reward_range is None)
