"""`DurableAgent`: an agent in a SQLite file or in PostgreSQL, which several processes can share."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.base.seeds import Seed, integer_seed
from regretless.live.agent import Agent
from regretless.live.arms import Arms, first_arms
from regretless.live.config import AgentConfig, Duration
from regretless.live.durable_session import DurableSession
from regretless.live.stored_rules import is_stored_as, shown
from regretless.live.tables import Tables
from regretless.rules.base import BanditRule
from regretless.store.base import DurableStore
from regretless.store.locations import store_at
from regretless.store.reading import back_up, outline
from regretless.store.reading import read_decisions as read_decisions
from regretless.store.records import Origin, new_secret


class DurableAgent(Agent):
    """An `Agent` in a file, or in PostgreSQL. Each call is on the disk before it returns.

    path: a file's name, or a URL such as "postgresql://user@host/database".
    name: which of a PostgreSQL database's agents this is.

    A new agent needs `rule` and `arms`; the other settings are those of `Agent`. An existing one needs only
    its path, and its rule if the class is your own. Whatever else is given must be what the agent has or
    once had, except `rng`, which is then ignored.

    >>> import regretless as rl, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with rl.DurableAgent(f"{folder}/agent.db", rl.UCB(), arms=["red", "blue"]) as agent:
    ...         decision = agent.decide()
    ...     with rl.DurableAgent(f"{folder}/agent.db") as agent:
    ...         agent.report(decision.id, 1.0), agent.report(decision.id, 1.0)
    (True, False)
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        rule: BanditRule | None = None,
        arms: int | Arms | None = None,
        *,
        name: str | None = None,
        rng: Seed = None,
        horizon: int | None = None,
        min_probability: float | None = None,
        samples: int | None = None,
        expire_after: Duration | None = None,
        default_reward: float | None = None,
        attention: Sequence[float] | None = None,
    ) -> None:
        store = store_at(path, name)
        self.path = store.path
        """The file, or the database without its password."""
        self.name, self._location = name, store.path if isinstance(store.path, Path) else path
        options: dict[str, Any] = {
            "horizon": horizon,
            "min_probability": min_probability,
            "samples": samples,
            "expire_after": expire_after,
            "default_reward": default_reward,
            "attention": attention,
        }
        given = {setting: value for setting, value in options.items() if value is not None}
        (names, features), seed = (None, None) if arms is None else first_arms(arms), integer_seed(rng)
        own_rules = [] if rule is None else [AgentConfig.checked_rule(rule)]
        session = self._session = DurableSession(store, self._location, name, own_rules)
        with session.lock, contextlib.closing(store):
            if rule is not None and names is not None and store.is_blank():
                config = AgentConfig(rule, seed, **given)
                config.require_room_for(len(names))
                origin = Origin(config.as_data(), names, new_secret(), features)
                Tables.at_origin(
                    config, origin
                ).allocated()  # a rule that cannot run must leave nothing behind
                store.create(origin)
            require_agreement(store, rule, names, given)
        try:
            session.read(lambda: None)
        finally:
            self.close()

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write the agent as it is now to a new file, which `DurableAgent` opens. Workers can go on."""
        back_up(self._location, path, name=self.name)

    def close(self) -> None:
        """Let go of the connection. A later call opens it again."""
        with self._session.lock:
            self._session.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy is another handle on the same agent."""
        return functools.partial(type(self), name=self.name), (
            self._location,
            self._session.state.config.rule,
        )

    def __repr__(self) -> str:
        return f"DurableAgent({str(self.path)!r}, {self._session.state.config.rule})"


def require_agreement(
    store: DurableStore, rule: BanditRule | None, arms: list[Any] | None, given: dict[str, Any]
) -> None:
    """Refuse what an agent never had. The call that made it must still work after `configure`."""
    names, retired, history = outline(store)
    if rule is not None and not any(is_stored_as(rule, each["rule"]) for each in history):
        raise InputError(
            f"cannot open {store}: it was made with {shown(history[-1]['rule'])}, not {rule}; "
            "pass that rule, and then change it with configure()"
        )
    for name, value in given.items():
        asked, had = (
            AgentConfig.checked_setting(name, value),
            [AgentConfig.checked_setting(name, each.get(name)) for each in history],
        )
        if asked not in had:
            raise InputError(
                f"{store} has {name}={had[-1]}, not {asked}; leave {name} out, and change it with configure()"
            )
    with store.transaction(writing=False):
        first, active = store.origin()[0].arms, [name for name in names if name not in retired]
    if arms and set(arms) not in (set(first), set(active), set(names)):
        raise InputError(
            f"{store} has the arms {checks.shown(active)}, not {checks.shown(arms)}; "
            "leave arms out, and change them with add_arms and retire_arms"
        )
