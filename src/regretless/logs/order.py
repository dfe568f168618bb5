"""The order in which a log's decisions were made, as far as the log tells."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base.errors import InputError
from regretless.logs.data import LogData

FEWEST_SORTED = 20
"""Fewer rewards than this can be in order by accident."""
SHUFFLE_SEED = 0x5EED_0DE2


def is_monotone(steps: NDArray[Any]) -> bool:
    """Tell whether steps all go one way."""
    return bool((steps >= 0).all() or (steps <= 0).all())


def as_made(log: LogData, *, order_matters: bool) -> LogData:
    """Return a row for each decision, by time. Those of one time are shuffled if their order means nothing.

    Even a rule that takes rewards to be steady is misled if all the successes come first, since it fits as
    it goes. Where `order_matters`, only the user knows whether such rows were sorted or the rewards changed.
    """
    in_order = False if log.in_order is None and log.trials is not None else log.in_order
    log = log.by_decision()
    times = np.zeros(len(log)) if log.time is None else log.time
    if in_order or (in_order is None and not is_sorted_by_reward(log, times)):
        rows = np.arange(len(log))
    elif in_order is None and order_matters:
        raise InputError(
            "each arm's rewards only rise or only fall along the log, and this rule may count later ones for "
            "more; give read_log in_order=False if the rows were sorted, or in_order=True if they are in the "
            "order of the decisions"
        )
    else:
        rows = np.random.default_rng(SHUFFLE_SEED).permutation(len(log))
    rows = rows[times[rows].argsort(kind="stable")]
    return log if (np.diff(rows) > 0).all() else log.take(rows)


def is_sorted_by_reward(log: LogData, times: NDArray[Any]) -> bool:
    """Tell whether each arm's rewards at each time only ever rise, or only ever fall."""
    rows = np.lexsort((log.arm, times))
    arm, times = log.arm[rows], times[rows]
    steps = np.diff(log.reward[rows])[(arm[1:] == arm[:-1]) & (times[1:] == times[:-1])]
    return len(steps) >= FEWEST_SORTED and bool(steps.any()) and is_monotone(steps)
