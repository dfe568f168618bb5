"""The further measures that `record` asks of an episodic run. Those not asked for are not compiled in."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.measures import Measure
from regretless.engine.quantities import Curve, Quantity, own_quantities
from regretless.primitives import Memory, Number, Table, sqrt
from regretless.primitives.tables import constant, zeros
from regretless.problems.mdp.model import MDP
from regretless.problems.mdp.policies import checked_policy
from regretless.rules.tabular.base import TabularRule
from regretless.rules.tabular.prediction import PredictionRule
from regretless.rules.tabular.transition import Transition

Entry: TypeAlias = str | dict[str, int] | Measure
Record: TypeAlias = Entry | Iterable[Entry]

NAMED = ("value_error", "start_error", "regret")
recorded = functools.partial(Quantity, is_cost=True, is_main=True)
QUANTITIES = {
    "value_error": recorded(
        "average_value_error",
        "mean RMS error of the values",
        (Curve("value_error", "RMS error of the values"),),
    ),
    "start_error": recorded(
        "average_start_error",
        "mean squared error of the start's value",
        (Curve("start_error", "Squared error of the start's value"),),
    ),
    "regret": recorded("regret", "total regret", (Curve("regret", "Regret so far", "total"),), is_total=True),
}
ON_REQUEST = {name: each.name for name, each in QUANTITIES.items()} | {"takes_action": "takes_action"}
"""The names of the curves that have to be asked for, and of their measures."""
PAIR = '{"state": 0, "action": 0}'
MOST_GAPS = 2**26


@dataclass(frozen=True)
class ErrorMeter:
    """The weighted mean of some states' squared errors, or its root."""

    states: Table
    truths: Table
    weights: Table
    root: bool

    def observe(self, step: Transition) -> None:
        """Note a step."""

    def read(self, rule: TabularRule, memory: Memory, last: Transition) -> Number:
        """Return the measure, at the end of an episode or of a step."""
        squares = 0.0
        for place in range(len(self.states)):
            error = rule.value(memory, last.turn_in(self.states[place])) - self.truths[place]
            squares += self.weights[place] * error * error
        return sqrt(squares) if self.root else squares


@dataclass(frozen=True)
class SummingMeter:
    """A measure to which each step adds."""

    total: Table
    """One cell: the sum since the last reading."""

    def read(self, rule: TabularRule, memory: Memory, last: Transition) -> Number:
        """Return the measure, and begin again."""
        total = self.total[0]
        self.total[0] = 0.0
        return total


@dataclass(frozen=True)
class RegretMeter(SummingMeter):
    """The sum of V*(S) - Q*(S, A). Its mean is that of the reward lost, and it has far less noise."""

    gaps: Table
    """By the steps that are left after this one, the state and the action. The last stage holds for more."""

    def observe(self, step: Transition) -> None:
        """Note a step."""
        stage = min(step.turn.horizon - step.turn.step, len(self.gaps) - 1)
        self.total[0] += self.gaps[stage, step.state, step.action]


@dataclass(frozen=True)
class ActionMeter(SummingMeter):
    """Whether an action was taken in a state."""

    state: int
    action: int

    def observe(self, step: Transition) -> None:
        """Note a step."""
        self.total[0] = max(self.total[0], float((step.state == self.state) & (step.action == self.action)))


@dataclass(frozen=True)
class OwnMeter(SummingMeter):
    """The sum of a user's own measure."""

    measure: Measure

    def observe(self, step: Transition) -> None:
        """Note a step."""
        self.total[0] += self.measure.value(step)


Meter: TypeAlias = ErrorMeter | RegretMeter | ActionMeter | OwnMeter


def quantities_of(entry: Entry, problem: Any, unit: str) -> tuple[Quantity, ...]:
    """Define the measures that an entry of `record` adds to runs of "episode" or "step" units."""
    if isinstance(entry, str):
        return (QUANTITIES[entry],)
    if not isinstance(entry, dict):
        return own_quantities(entry)
    names = getattr(getattr(problem, "layout", None), "actions", ())
    action = repr(names[entry["action"]]) if names else f"action {entry['action']}"
    curve = Curve("takes_action", f"Share of {unit}s with {action} in state {entry['state']}")
    return (recorded("takes_action", f"share of {unit}s that take the action", (curve,)),)


def checked_record(record: Record, legal: Any) -> tuple[Entry, ...]:
    """Return the entries of `record`, in one order."""
    several = isinstance(record, Iterable) and not isinstance(record, str | Mapping)
    entries: list[Any] = list(record) if several else [record]  # type: ignore[arg-type]
    own = [each for each in entries if isinstance(each, Measure)]
    pairs = [checked_pair(each, legal) for each in entries if isinstance(each, Mapping)]
    names = {
        checks.choice("record", each, NAMED) for each in entries if not isinstance(each, Mapping | Measure)
    }
    if len(pairs) > 1:
        raise InputError(f"record takes one action, got {len(pairs)}; write a Measure for each of the others")
    return (*(name for name in NAMED if name in names), *pairs, *own)


def checked_pair(pair: Mapping[str, int], legal: Any) -> dict[str, int]:
    """Check the state and the action of the measure "takes_action"."""
    if legal is None:
        raise InputError(
            "record names a state, and these are continuous; write a Measure that reads step.turn.observation"
        )
    if set(pair) != {"state", "action"}:
        raise InputError(f"an action in record is written {PAIR}, got {checks.shown(pair)}")
    state = checks.whole("the state in record", pair["state"], 0, legal.shape[0] - 1)
    action = checks.whole("the action in record", pair["action"], 0, legal.shape[1] - 1)
    if not legal[state, action]:
        offered = np.flatnonzero(legal[state]).tolist()
        raise InputError(f"record asks for action {action} in state {state}, which offers only {offered}")
    return {"state": state, "action": action}


def require_recorded(job: Any, measure: Any) -> None:
    """Refuse a measure of episodic runs that has to be asked for, and was not."""
    for name, total in ON_REQUEST.items():
        if measure == total and isinstance(job.rule, TabularRule) and total not in job.measures:
            entry = f'"{name}"' if name in NAMED else PAIR
            raise InputError(
                f"{name} is recorded along a run only on request; simulate with record=[{entry}]"
            )


def meter_for(entry: Entry, job: Any, width: int) -> Meter:
    """Make the meter of one of a job's measures, or say why there can be none."""
    problem, rule, total = job.problem, job.rule, zeros((1,), float, width)
    if isinstance(entry, Measure):
        return OwnMeter(total, entry.lowered())
    if isinstance(entry, dict):
        seen, state = getattr(problem, "looks_like", None), entry["state"]
        if seen is not None and np.count_nonzero(seen == seen[state]) > 1:
            raise InputError(f"state {state} looks like another to the rule; record one that does not")
        return ActionMeter(total, state, entry["action"])
    if not isinstance(problem, MDP) or problem.earlier is not None:
        raise InputError(
            f"{entry} needs exact values, and {problem.name} has no one model; drop it from record"
        )
    if entry == "regret":
        if problem.looks_like is not None:
            raise InputError(
                f"regret is counted from a policy that tells all states apart, which on {problem.name} no "
                "rule can; compare the reward"
            )
        return RegretMeter(total, remembered(action_gaps, problem, job.limit))
    if not isinstance(discount := getattr(rule, "discount", None), int | float):
        raise InputError(f"{entry} needs the rule's discount, and {rule} has no such setting; record regret")
    policy = (rule.policy or "uniform") if isinstance(rule, PredictionRule) else None
    truth = remembered(true_values, problem, discount, policy)
    weights = problem.start if entry == "start_error" else problem.legal.any(axis=1) & np.isfinite(truth)
    states = np.flatnonzero(weights)
    return ErrorMeter(
        constant(states if problem.looks_like is None else problem.looks_like[states], np.int64),
        constant(truth[states]),
        constant(weights[states] / weights.sum()),
        entry == "value_error",
    )


_answers: weakref.WeakKeyDictionary[MDP, dict[Any, Floats]] = weakref.WeakKeyDictionary()


def remembered(function: Callable[..., Floats], problem: MDP, *arguments: Any) -> Floats:
    """Work something out once for all blocks and rules."""
    known, key = _answers.setdefault(problem, {}), (function, *arguments)
    if key not in known:
        known[key] = constant(function(problem, *arguments))
    return known[key]


def true_values(problem: MDP, discount: float, policy: Any) -> Floats:
    """Return the values of a policy or, with None, the optimal ones."""
    from regretless.exact.methods import without_horizon
    from regretless.exact.model import Model

    model = Model.of(problem)
    followed = model if policy is None else model.under(checked_policy(problem.legal, policy))
    values = without_horizon(followed, discount).values
    if not np.isfinite(values[problem.start > 0]).all():
        raise InputError(
            f"the true value of the start of {problem.name} is unbounded at discount 1, so an error cannot "
            "be recorded; give the rule a lower discount"
        )
    return values


def action_gaps(problem: MDP, limit: int) -> Floats:
    """Return V*(s) - Q*(s, a), undiscounted, with 1, 2, ... steps left, until they stop changing."""
    from regretless.exact.finite_horizon import stages
    from regretless.exact.model import Model

    gaps = []
    for values, ahead in itertools.islice(stages(Model.of(problem), 1.0), limit):
        gaps.append(np.where(problem.legal, values[:, None] - ahead, 0.0))
        if len(gaps) * problem.legal.size > MOST_GAPS:
            raise InputError(
                f"regret on {problem} needs a table for each of up to {limit:,} steps, which is too much; "
                f"give the problem a time_limit below {len(gaps):,}"
            )
    return np.array(gaps)
