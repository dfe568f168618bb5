"""`Agent`: a bandit rule making real decisions."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed, integer_seed
from regretless.live import changing, deciding, estimates, late_rewards, reporting, updating
from regretless.live.arms import Arm, ArmIndex, Arms, first_arms, new_arms, reusable
from regretless.live.bandit_kernel import SELECT, UPDATE
from regretless.live.config import AgentConfig, Duration, seconds
from regretless.live.contexts import Context, rows_of
from regretless.live.deciding import Decision
from regretless.live.experiment import Experiment
from regretless.live.keys import Key
from regretless.live.memory_session import MemorySession
from regretless.live.session import Session, precompile
from regretless.live.state import AgentState
from regretless.live.tables import Tables
from regretless.live.updating import SLOW_PATH, FastPath
from regretless.live.warm_starts import warm_start
from regretless.rules.base import BanditRule
from regretless.store.base import Outcome
from regretless.store.columns import Columns
from regretless.store.decisions import Pending, is_old
from regretless.store.memory import MemoryStore
from regretless.store.records import Origin, new_secret

if TYPE_CHECKING:
    import pandas as pd

MOST_SELECTED = 10**8
# Values of these types take the fast path through `update`.
PLAIN_ARMS = frozenset({str, int, np.str_, np.int64})
PLAIN_REWARDS = frozenset({float, int, bool, np.float64, np.int64})


class Agent(Experiment):
    """A bandit rule and its memory. It is safe across threads, and a pickle or copy continues exactly.

    arms: their names, which are strings or integers, or how many there are. A dict of dicts, or a DataFrame,
        gives each arm features of its own.
    rng: a seed, or a NumPy generator to draw one from. With none, each forked process draws its own.
    horizon: how many decisions there will be, for rules that must know.
    min_probability: the least chance that each available arm has in every choice.
    samples: how many of its choices estimate the probabilities, if the rule has no formula for them.
    expire_after: the seconds, or timedelta, after which a pending decision gets `default_reward`.
    attention: what each slot of `rank` gets, such as [1, 0.7, 0.5]. By default it is learned.
    keep: how many of the latest decisions are remembered by id. `select` remembers none.

    >>> import regretless as rl
    >>> agent = rl.Agent(rl.BetaThompson(), arms=["red", "blue"], rng=0)
    >>> for _ in range(100):
    ...     arm = agent.select()
    ...     agent.update(arm, arm == "blue")
    >>> agent.recommend()
    'blue'
    """

    _session: Session
    _fast = FastPath()

    def __init__(
        self,
        rule: BanditRule,
        arms: int | Arms,
        *,
        rng: Seed = None,
        horizon: int | None = None,
        min_probability: float = 0.0,
        samples: int = AgentConfig.samples,
        expire_after: Duration | None = None,
        default_reward: float | None = None,
        attention: Sequence[float] | None = None,
        keep: int = 1_000_000,
    ) -> None:
        settings = horizon, min_probability, samples, expire_after, default_reward, attention
        config = AgentConfig(rule, integer_seed(rng), *settings)
        (names, features), keep, store = first_arms(arms), checks.whole("keep", keep), MemoryStore()
        config.require_room_for(len(names))
        store.create(Origin({}, [], new_secret()))
        tables = Tables.at_origin(config, Origin({}, names, "", features), keeps_contexts=True)
        self._session = MemorySession(
            AgentState(precompile(tables).with_arm_rows()), store, keep, rng is not None, {}
        )

    # Pulls with no ids

    def select(self, available: Iterable[Arm] | None = None, context: Context | None = None) -> Arm:
        """Choose an arm, among the available ones if they are given. The pull counts at once."""
        fast = self._fast
        if available is None and fast.tables:
            with fast.lock:
                if fast.tables is fast.state.tables:
                    if context is None:
                        status = fast.select()
                    else:
                        status = fast.select_in_context() if fast.write_context(context) else SLOW_PATH
                    if not status:
                        return fast.names[fast.arms[0]]  # type: ignore[no-any-return]
                    fast.require_slow_path(SELECT, status, context)
        arm: Arm = self.select_many(1, available, context).item()
        self._open_fast_path()
        return arm

    def update(self, arm: Arm, reward: float, context: Context | None = None) -> None:
        """Learn an arm's reward. If no `select` of that arm is waiting for one, it counts as a pull too."""
        fast = self._fast
        if fast.tables and type(arm) in PLAIN_ARMS and type(reward) in PLAIN_REWARDS:
            with fast.lock:
                place = fast.places.get(arm)
                if place is not None and fast.low <= reward <= fast.high and fast.tables is fast.state.tables:
                    fast.arms[0] = place
                    fast.rewards[0] = reward
                    if context is None:
                        status = fast.update()
                    else:
                        status = fast.update_in_context() if fast.write_context(context) else SLOW_PATH
                    if not status:
                        return
                    fast.require_slow_path(UPDATE, status, context)
        self._session.write(lambda: updating.update(self._session, arm, reward, context))
        self._open_fast_path()

    def _open_fast_path(self) -> None:
        """Let `select` and `update` call the kernel directly, if the store has no need to hear of them."""
        with (session := self._session).lock:
            is_new = self._fast.tables is not session.state.tables
            if is_new and isinstance(session, MemorySession) and not session.state.tables.slots:
                session.allow_fast_path()
                self._fast = FastPath(session)

    def select_many(
        self, count: int, available: Iterable[Arm] | None = None, context: Context | None = None
    ) -> NDArray[Any]:
        """Return the arms that `count` calls of `select` would."""
        count, available = checks.whole("count", count, 0, MOST_SELECTED), reusable(available)
        return self._session.write(lambda: updating.select_many(self._session, count, available, context))

    def update_many(self, arms: Iterable[Arm], rewards: ArrayLike, contexts: Any = None) -> None:
        """Do an `update` for each arm, in order. `contexts` is a list, an array or a DataFrame."""
        checks.require_one_order(arms=arms, rewards=rewards, contexts=contexts)
        arms, rows = reusable(arms), None if contexts is None else rows_of(contexts)
        self._session.write(lambda: updating.update_many(self._session, arms, rewards, rows))

    def warm_start(self, log: Any) -> None:
        """Learn from each row of what `read_log` returned, as a pull and its reward, from the earliest."""
        warm_start(self._session, log)

    # Decisions, which are logged

    def decide(
        self,
        available: Iterable[Arm] | None = None,
        context: Context | None = None,
        *,
        key: Key | None = None,
    ) -> Decision:
        """Choose an arm and log the choice. Its reward is given later, to `report`.

        context: for a contextual rule, a dict or an array. It is stored with the decision.
        key: who is asking. The same key gets the same decision for as long as its arm is on offer.
        """
        available = reusable(available)
        return self._session.write(lambda: deciding.decide(self._session, 0, available, context, key))[0]

    def rank(
        self,
        k: int,
        available: Iterable[Arm] | None = None,
        context: Context | None = None,
        *,
        key: Key | None = None,
    ) -> list[Decision]:
        """Fill k slots with different arms, the top one first. The other arguments are those of `decide`.

        Each slot is a decision among the arms not yet placed, with its own id, probability and reward.

        >>> import regretless as rl
        >>> slate = rl.Agent(rl.UniformRandom(), arms=4).rank(2)
        >>> [(decision.slot, round(decision.probability, 2)) for decision in slate]
        [(0, 0.25), (1, 0.33)]
        """
        k, available = checks.whole("k", k, 1, deciding.MOST_SLOTS), reusable(available)
        deciding.compile_for(self._session, k)
        return self._session.write(lambda: deciding.decide(self._session, k, available, context, key))

    def decide_many(
        self, contexts: Any, keys: Iterable[Key] | None = None, *, available: Iterable[Arm] | None = None
    ) -> pd.DataFrame:
        """Make many decisions in one commit, and return their `id`, `arm` and `probability`.

        contexts: a list, an array or a DataFrame, whose index the result keeps; or else just their number.
        keys: one for each. With keys, a call that was cut off can safely be repeated.
        """
        checks.require_one_order(contexts=contexts, keys=keys)
        batch, available = deciding.batch_of(contexts, keys), reusable(available)
        made = self._session.write(lambda: deciding.decide_many(self._session, *batch, available))
        return made.set_axis(contexts.index) if hasattr(contexts, "loc") else made

    @overload
    def report(self, id: str | None = ..., reward: float | None = ..., *, key: Key | None = ...) -> bool: ...
    @overload
    def report(
        self,
        id: str | None = ...,
        reward: float | None = ...,
        *,
        key: Key | None = ...,
        explain: Literal[True],
    ) -> Outcome: ...
    def report(
        self,
        id: str | None = None,
        reward: float | None = None,
        *,
        key: Key | None = None,
        explain: bool = False,
    ) -> bool | Outcome:
        """Take the reward of the decision with this id, or of this key's latest one, and tell if it counts.

        It does not count if the decision has one already, or has expired.

        explain: return "taken", "repeated" or "late" instead.
        """
        if key is not None and id is not None:
            raise InputError("give the decision's id or its key, not both, as in report(key=user, reward=1)")
        outcome = self._session.write(lambda: reporting.report(self._session, id, reward, key))
        return outcome if explain else outcome == "taken"

    def report_many(
        self,
        ids: Iterable[str] | None = None,
        rewards: ArrayLike = (),
        *,
        keys: Iterable[Key] | None = None,
        explain: bool = False,
    ) -> NDArray[Any]:
        """Do a `report` for each id or key, in one commit. If any is refused, none is taken."""
        if (ids is None) == (keys is None):
            raise InputError(
                "give either the decisions' ids or their keys, as in report_many(made.id, rewards)"
            )
        checks.require_one_order(ids=ids, keys=keys, rewards=rewards)
        by_id, by_key = reporting.listed("ids", ids), reporting.listed("keys", keys)
        outcomes = np.array(
            self._session.write(lambda: reporting.report_many(self._session, by_id, rewards, by_key)), object
        )
        return outcomes if explain else outcomes == "taken"

    def expire(self, reward: float | None = None, *, older_than: Duration = 0) -> int:
        """Give each pending decision this reward, or else `default_reward`, and return their number."""
        age = seconds("older_than", older_than)
        return self._session.write(lambda: reporting.expire(self._session, reward, age), latest=True)

    # Upkeep

    def add_arms(self, arms: Arms) -> None:
        """Put arms in play. A retired one returns as it was, and a known one takes any new features."""
        changing.add_arms(self._session, *new_arms(arms))

    def retire_arms(self, arms: Iterable[Arm]) -> None:
        """Stop choosing these arms. Their rewards are still taken."""
        arms = reusable(arms)
        self._session.write(lambda: changing.retire_arms(self._session, arms), latest=True)

    def configure(self, rule: BanditRule | None = None, **settings: Any) -> None:
        """Change the rule or some settings, keeping what was learned and every pending decision.

        settings: any of `horizon`, `min_probability`, `samples`, `expire_after`, `default_reward` and
            `attention`.
        """
        changing.configure(self._session, rule, settings)

    def forget(self, *, key: Key | list[Key]) -> int:
        """Erase a key, or a list of keys, and the contexts that came with it. Return how many it had.

        The decisions stay, with nothing to tell whose they were, and so does what was learned from them.
        """
        keys = key if isinstance(key, list) else [key]
        return self._session.write(lambda: changing.forget(self._session, keys), latest=True)

    def prune(self, older_than: Duration) -> int:
        """Delete old decisions, and return their number. What was learned stays, and so does the verdict."""
        age, now = seconds("older_than", older_than), time.time()
        estimates.learn_what_is_due(self._session)
        return self._session.prune(now - age, now)

    # Reading

    @property
    def rule(self) -> BanditRule:
        """The rule that this agent follows."""
        return self._session.read(lambda: self._session.state.config.rule)

    @property
    def arms(self) -> tuple[Arm, ...]:
        """The arms in play."""
        return self._session.read(lambda: self._session.state.index.active)

    def estimates(self) -> pd.DataFrame:
        """Return a row an arm: the rule's `estimate` of its mean, `pulls`, `pending` ones, and `retired`.

        A pull is pending until its reward is learned, which may wait for those of earlier decisions. If any
        reward has come after its deadline, the column `late` counts them.
        """
        return estimates.read(self._session, estimates.estimates, self._session)

    def recommend(self, context: Context | None = None) -> Arm:
        """Return the arm in play that the rule holds best, in this context, and the first of equals."""
        return estimates.read(self._session, estimates.recommend, context)

    def predict(self, context: Context | None = None) -> pd.Series:
        """Return the reward that a contextual rule expects of each arm in play."""
        return estimates.read(self._session, estimates.predict, context)

    def probabilities(
        self, available: Iterable[Arm] | None = None, context: Context | None = None
    ) -> pd.Series:
        """Return the chance that `decide` would now give each arm in play. Nothing is pulled or logged."""
        return estimates.read(self._session, estimates.probabilities, reusable(available), context)

    def weights(self) -> pd.DataFrame:
        """Return a contextual rule's intercept and slopes, in the features' own units, with a row an arm."""
        return estimates.read(self._session, estimates.weights)

    def attention(self) -> pd.Series:
        """Return the attention that each slot of `rank` gets, as it was given or as it has been learned."""
        return estimates.read(self._session, estimates.attention)

    def decisions(self, pending: Pending = "keep") -> pd.DataFrame:
        return self._session.decisions(pending)

    def _columns(self) -> tuple[Columns, dict[str, Any] | None]:
        config = self._session.read(lambda: self._session.state.config)
        columns, summary = self._session.columns()
        overdue = np.isnan(columns.reward) & is_old(columns.time, config.expire_after, time.time())
        rewards = np.where(overdue, config.default_reward or 0.0, columns.reward)
        return columns._replace(reward=rewards), summary.get("verdict")

    def _facts(self, *, refuse_bias: bool) -> tuple[ArmIndex, int, AgentConfig]:
        def read() -> tuple[ArmIndex, int, AgentConfig]:
            state = self._session.state
            if refuse_bias and not late_rewards.learns_in_order(state):
                late_rewards.require_unbiased(self._session)
            return state.index, state.steps, state.config

        return self._session.read(read)

    def __getstate__(self) -> Any:
        return self._session.__getstate__()

    def __setstate__(self, parts: Any) -> None:
        self._session = MemorySession.from_parts(*parts)

    def __repr__(self) -> str:
        state = self._session.state
        return f"Agent({state.config.rule}, arms={checks.shown(list(state.index.active))})"
