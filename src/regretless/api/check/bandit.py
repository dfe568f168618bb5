"""What a bandit rule must do."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.api.check.common import Contract, simulated
from regretless.api.kinds.registry import job_for
from regretless.base import checks
from regretless.base.fields import Range
from regretless.base.seeds import Seeder
from regretless.engine.bandit_loop import BanditLoop
from regretless.engine.blocks import Job
from regretless.primitives import Memory, Number, Stream, Table
from regretless.primitives.records import at_time, tables_of
from regretless.problems.bandit.base import Bandit
from regretless.problems.contextual.base import ContextualBandit
from regretless.rules.contextual.base import ContextualRule
from regretless.rules.turn import MaskedActions, Turn

ARMS, STEPS = 4, 40
PROBED_STEPS = (1, 3, 31)
DRAWS = 200
FALSE_ALARM = 1e-7


@dataclass(frozen=True)
class TwoPrizes(Bandit):
    """Arms that pay one of two rewards, so that any range can be met and estimates often tie."""

    prizes: Range = (0.0, 1.0)

    @property
    def reward_range(self) -> tuple[float, float]:
        return self.prizes

    def draw_mean(self, rng: Stream) -> Number:
        low, high = self.prizes
        return low + (high - low) * rng.random()

    def reward(self, mean: Number, arm: Number, rng: Stream) -> Number:
        low, high = self.prizes
        return high if rng.random() < (mean - low) / (high - low) else low


@dataclass(frozen=True)
class PrizesByContext(ContextualBandit):
    """The same prizes. Feature a is arm a's chance of the higher one, and the last feature is always 1."""

    prizes: Range = (0.0, 1.0)

    reward_range = TwoPrizes.reward_range
    reward = TwoPrizes.reward

    def draw_context(self, world: Memory, step: int, rng: Stream) -> Table:
        context = rng.random(len(world.context))
        context[-1] = 1.0
        return context

    def mean_rewards(self, world: Memory, context: Table) -> Table:
        low, high = self.prizes
        return low + (high - low) * context[:-1]


class BanditContract(Contract):
    """The checks of a bandit rule."""

    def problem(self, *shares: float, least: float = 0.0) -> Bandit:
        """Return a problem that pays `least` or 1, if allowed, with means these shares of the way up."""
        low, high = self.rule.needs().reward_range
        if low <= 0 and high >= 1:
            low, high = max(low, least), 1.0
        else:
            low, high = (high - 1 if low == -np.inf else low), (low + 1 if high == np.inf else high)
        means = [low + share * (high - low) for share in shares]
        if isinstance(self.rule, ContextualRule) and not shares:
            return PrizesByContext(ARMS, ARMS + 1, (low, high))
        return TwoPrizes(len(means) or ARMS, means or None, (low, high))

    def job(self, problem: Bandit | None = None, steps: int = STEPS) -> Job:
        return job_for(problem or self.given_problem or self.problem(), self.rule, steps, None)

    def check_steps(self) -> None:
        usual = self.job().problem
        self.check_run(usual, "")
        self.check_run(replace(usual, delay=5, batch=3), " with late rewards")
        if self.given_problem is None and not isinstance(self.rule, ContextualRule):
            self.check_run(self.problem(0.5), " with one arm")
            self.check_run(self.problem(0, 0, 0), " with equal rewards")
            self.check_run(self.problem(0.1, 0.4, least=-1.0), " with the lowest rewards that needs() allows")
        elif self.given_problem is None:
            self.check_run(replace(usual, arms=1, features=2), " with one arm")

    def check_run(self, problem: Bandit, circumstance: str) -> None:
        """Play a run, and look into the rule between its steps."""
        with self.blamed("while declaring its tables"):
            loop, streams = self.job(problem).loop(1), Seeder.allocate(0).start(0)
            loop.start(streams)
        for step in range(1, STEPS + 1):
            when = f"at step {step}{circumstance}"
            with self.blamed(when):
                probe = Probe(self, loop, step, when)
                probe.check_choice(loop.turn(step))
                if step in PROBED_STEPS:
                    probe.check_asking_again()
                    probe.check_menus(DRAWS if step > 1 else DRAWS // 2)
                loop.step(step, streams)
                probe.check_numbers()

    def remarks(self) -> Iterator[str]:
        if self.given_problem is not None:
            return
        if isinstance(self.rule, ContextualRule):
            # The best single arm is right for one context in ARMS.
            if (optimal := simulated(self.job(None, 1500), 100).summary("optimal").optimal.iloc[0]) < 0.4:
                yield f"Where the context tells the best arm, it gets only {optimal:.0%} of 1,500 pulls."
            return
        easy = simulated(self.job(self.problem(0.2, 0.8, 0.5), 1500), 200)
        if (wrong := easy.summary("wrong").wrong.iloc[0]) > 0.1:
            yield f"After 1,500 steps on three arms far apart, {wrong:.0%} of runs name a wrong arm as best."
        pulls = simulated(self.job(self.problem(*[0.5] * 5), 60), 10_000).frames()["arms"].pulls
        if (share := pulls.max() / pulls.sum()) > 0.22:
            yield f"Ties are uneven: of five equal arms, arm {pulls.idxmax()} gets {share:.0%} of the pulls."


class Probe:
    """Questions a rule before one step of a run, and leaves its memory as it was."""

    def __init__(self, contract: Contract, loop: BanditLoop, step: int, when: str) -> None:
        self.fault, self.left_unchanged = contract.fault, contract.left_unchanged
        self.when, self.turn, self.learner = when, loop.turn(step), loop.learner
        self.rule, self.memory = at_time(loop.learner.rule, step), loop.learner.storage.memory
        self.arms, self.seeder = len(self.memory.pulls), Seeder.allocate(step)
        self.rng = self.seeder.start(0).rule
        self.reward = float(np.clip(1.0, *contract.rule.needs().reward_range))
        self.counts = {
            id(each): each for each in (loop.learner.pulls, loop.learner.observed)
        }.values()  # one table, unless rewards come late

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        """Restore the memory afterwards."""
        before = snapshot(self.memory)
        yield
        for name, table in tables_of(self.memory).items():
            if table.flags.writeable:
                table[...] = before[name]

    def choose(self, turn: Turn) -> int:
        """Ask for an arm, which must exist and be on offer."""
        arm = self.rule.choose(self.memory, turn, self.rng)
        arm = arm[()] if isinstance(arm, np.ndarray) else arm
        if not isinstance(arm, numbers.Integral) or not 0 <= int(arm) < self.arms:
            raise self.fault(
                f"chose {checks.shown(arm)} {self.when}",
                f"choose must return a whole number, here from 0 to {self.arms - 1}",
            )
        if not turn.offers(arm):
            raise self.fault(
                f"chose arm {arm} {self.when}, when it was not on offer",
                "pick with rl.argmax(scores, turn, rng) or turn.menu.any_action(rng). Simulations offer "
                "every arm, but an agent can retire some",
            )
        return int(arm)

    def check_choice(self, turn: Turn) -> None:
        """Rehearse a step, in which no method may change the rule itself."""
        with self.left_unchanged(self.rule), self.undone():
            arm = self.choose(turn)
            for count in self.counts:
                count[arm] += 1
            self.rule.chose(self.memory, arm, turn)
            features = () if turn.context is None else (turn.features(arm),)
            self.rule.learn(self.memory, arm, self.reward, *features)

    def check_asking_again(self) -> None:
        """Require that `choose` learns nothing. Its scratch tables settle if its luck repeats."""
        with self.undone():
            beliefs, tables = self.beliefs(), [snapshot(self.memory)]
            for _ in range(self.arms + 3):
                self.rule.choose(self.memory, self.turn, self.seeder.start(0).rule)
                tables = [tables[-1], snapshot(self.memory)]
            changed = [f"memory.{name}" for name in tables[0] if not same(tables[0][name], tables[1][name])]
            if changed or not same(beliefs, self.beliefs()):
                raise self.fault(
                    f"changes {changed[0] if changed else 'what it believes'} in choose, which may be asked "
                    "more than once for one decision",
                    "move that to chose(memory, arm, turn), or to learn",
                )

    def check_menus(self, draws: int) -> None:
        """Require that choices keep to what is on offer, and to the chances that the rule states."""
        from scipy.special import bdtr, bdtrc

        every_arm = np.arange(self.arms)
        for offered in (every_arm >= 0, (self.arms - every_arm) % 2 == 1, every_arm == self.arms // 2):
            menu = self.turn.menu if offered.all() else MaskedActions(offered)
            turn = replace(self.turn, menu=menu)
            with self.undone():
                chances = self.chances(turn)
                times = draws if chances is not None and offered.sum() > 1 else draws // 8
                counts = np.bincount([self.choose(turn) for _ in range(times)], minlength=self.arms)
            if chances is None:
                continue
            remedy = "make chances() give the probabilities with which choose picks, or return False"
            stated = f"states the chances {checks.shown(chances.round(3).tolist())} {self.when}"
            if not (np.isclose(chances.sum(), 1) and (chances >= 0).all() and not chances[~offered].any()):
                raise self.fault(f"{stated}, which are no distribution over the arms on offer", remedy)
            bounded = np.minimum(chances, 1)
            if (
                np.minimum(bdtr(counts, times, bounded), bdtrc(counts - 1, times, bounded)).min()
                < FALSE_ALARM
            ):
                raise self.fault(
                    f"{stated}, but chose the arms {checks.shown(counts.tolist())} times", remedy
                )

    def check_numbers(self) -> None:
        """Refuse NaN, in the memory or read from it."""
        estimates = [self.rule.estimate(self.memory, arm) for arm in range(self.arms)]
        merits = [self.rule.merit(self.memory, arm) for arm in range(self.arms)]
        if isinstance(self.rule, ContextualRule):
            estimates += [
                self.rule.predict(self.memory, arm, self.turn.features(arm)) for arm in range(self.arms)
            ]
        tables: dict[str, Any] = {f"memory.{name}": cells for name, cells in snapshot(self.memory).items()}
        for name, values in {**tables, "an estimate": estimates, "a merit": merits}.items():
            if np.isnan(values).any():
                raise self.fault(
                    f"has NaN in {name} {self.when}",
                    "look for 0 / 0, 0 * inf, or the log or root of a negative number; an arm may have no "
                    "pulls yet, or pulls and no rewards, and needs() can limit the rewards",
                )

    def chances(self, turn: Turn) -> NDArray[np.float64] | None:
        """Return the chances that the rule states, if it has a formula."""
        chances = np.zeros(self.arms)
        return chances if self.learner.chances(turn, chances) else None

    def beliefs(self) -> list[float]:
        """Return what can be read of the rule: its estimates and chances."""
        estimates = [self.rule.estimate(self.memory, arm) for arm in range(self.arms)]
        chances = self.chances(self.turn)
        return estimates if chances is None else [*estimates, *chances]


def snapshot(memory: Memory) -> dict[str, NDArray[Any]]:
    """Copy a memory's tables."""
    return {name: table.copy() for name, table in tables_of(memory).items()}


def same(first: Any, second: Any) -> bool:
    """Tell whether two lists of numbers agree, but for rounding."""
    return np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True)
