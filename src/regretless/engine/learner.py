"""A bandit rule with its memory and the counts that the engine keeps for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from regretless.base.errors import InputError
from regretless.base.memory import TableSpec, per_arm
from regretless.base.storage import Storage
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.records import at_time, tables_of
from regretless.primitives.tables import checked_index, read_only
from regretless.rules.bandit.priors import require_prior_fits
from regretless.rules.base import BanditRule, states_its_chances
from regretless.rules.contextual.base import ContextualRule
from regretless.rules.selection import argmax
from regretless.rules.turn import NO_FEATURES, Turn

COUNTS = ("pulls", "observed")
MOST_PULLS = 2**51 - 1
NO_SUCH_ARM = "choose returned no arm, or one that is out of range; it must return an arm's number"


def all_tables(rule: BanditRule, *, late: bool, steps: int = MOST_PULLS) -> dict[str, TableSpec]:
    """Declare a rule's tables and the engine's. Unless rewards come late, one table holds both counts."""
    declared = rule.tables()
    average = learner_class(rule).own_tables
    if taken := declared.keys() & {*COUNTS, *average}:
        raise InputError(
            f"{type(rule).__name__} declares the table {min(taken)!r}, which the engine keeps; rename it"
        )
    if "value" not in declared and type(rule).estimate is BanditRule.estimate:
        raise InputError(
            f"{type(rule).__name__} has no table 'value' to read its estimates from; declare one in "
            "tables(), or write estimate(memory, arm)"
        )
    count = TableSpec(("actions",), 0, int, most=2**31 - 1 if steps < 2**31 else MOST_PULLS)
    return declared | average | dict.fromkeys(COUNTS if late else COUNTS[:1], count)


def table_sizes(rule: BanditRule, arms: int, context_shape: tuple[int, ...]) -> dict[str, int]:
    """Return the lengths of the axes that a rule's tables can name."""
    require_prior_fits(rule, arms)
    if not learner_class(rule).takes_context:
        return {"actions": arms}
    features = context_shape[-1] if context_shape else 0
    return {"actions": arms, "features": features, "models": 1 if len(context_shape) == 2 else arms}


def checked_choice(choice: Number, turn: Turn, count: int, message: str) -> Number:
    """Stop a rule that chose an arm or an action which does not exist or is not on offer."""
    if choice is None or not 0 <= choice < count:
        raise InputError(message)
    choice = checked_index(choice, count, "choose must return a whole number; convert it with int()")
    if not turn.offers(choice):
        raise InputError(message)
    return choice


@dataclass(frozen=True)
class Learner:
    """Calls a lowered rule's methods, with its schedules set to the right time."""

    rule: BanditRule
    storage: Storage
    pulls: Table
    observed: Table
    states_chances: bool

    takes_context: ClassVar[bool] = False
    own_tables: ClassVar[dict[str, TableSpec]] = {}
    """Those that the engine keeps beside the counts."""

    @staticmethod
    def allocate(
        rule: BanditRule,
        arms: int,
        width: int,
        *,
        late: bool,
        steps: int = MOST_PULLS,
        context_shape: tuple[int, ...] = (),
    ) -> Learner:
        """Make the tables of `width` runs."""
        if isinstance(rule, ContextualRule) and len(context_shape) == 2:
            rule = rule.for_rows()
        storage = Storage.allocate(
            all_tables(rule, late=late, steps=steps),
            width,
            legal=None,
            **table_sizes(rule, arms, context_shape),
        )
        tables = tables_of(storage.memory)
        pulls, observed = tables["pulls"], tables.get("observed", tables["pulls"])
        memory = Memory(**tables | {"pulls": read_only(pulls), "observed": read_only(observed)})
        return learner_class(rule)(
            rule.lowered(), replace(storage, memory=memory), pulls, observed, states_its_chances(rule)
        )

    def choose(self, turn: Turn, rng: Stream) -> Number:
        """Ask the rule for an arm."""
        arm = at_time(self.rule, turn.step).choose(self.storage.memory, turn, rng)
        return checked_index(arm, len(self.pulls), NO_SUCH_ARM)

    def chances(self, turn: Turn, into: Table) -> bool:
        """Write the probability that `choose` gives each arm, or return False if there is no formula."""
        return self.states_chances and at_time(self.rule, turn.step).chances(self.storage.memory, turn, into)

    def pull(self, arm: Number, turn: Turn) -> None:
        """Count a pull, and tell the rule of it."""
        self.pulls[arm] += 1
        at_time(self.rule, turn.step).chose(self.storage.memory, arm, turn)

    def learn(self, step: int, arm: Number, reward: Number, features: Table = None) -> None:
        """Pass on a reward that is already counted as observed. A contextual rule gets the features too."""
        at_time(self.rule, step).learn(self.storage.memory, arm, reward)

    def estimates(self, step: int) -> list[float]:
        """Return the rule's estimate of each arm's mean, in plain Python."""
        rule = at_time(self.rule, step)
        return [rule.estimate(self.storage.memory, arm) for arm in range(len(self.pulls))]

    def recommend(self, turn: Turn, rng: Stream) -> Number:
        """Return the arm that the rule would name as best."""
        return argmax(Merits(at_time(self.rule, turn.step), self.storage.memory, turn), turn, rng)


@dataclass(frozen=True)
class ContextualLearner(Learner):
    """A learner whose rule is told of contexts."""

    rule: ContextualRule

    takes_context = True
    own_tables: ClassVar = {"average": per_arm()}

    def learn(self, step: int, arm: Number, reward: Number, features: Table = None) -> None:
        memory = self.storage.memory
        memory.average[arm] += (reward - memory.average[arm]) / self.observed[arm]
        at_time(self.rule, step).learn(memory, arm, reward, NO_FEATURES if features is None else features)


def learner_class(rule: BanditRule) -> type[Learner]:
    """Return the class that drives a rule."""
    return ContextualLearner if isinstance(rule, ContextualRule) else Learner


@dataclass(frozen=True)
class Merits:
    """A rule's merits as scores; or, given a context, its predictions."""

    rule: BanditRule
    memory: Memory
    turn: Turn

    def __len__(self) -> int:
        return len(self.memory.pulls)

    def __getitem__(self, arm: int) -> Number:
        if isinstance(self.rule, ContextualRule) and self.turn.context is not None:
            return self.rule.predict(self.memory, arm, self.turn.features(arm))
        return self.rule.merit(self.memory, arm)
