"""The access-control queue."""

from dataclasses import dataclass
from typing import Annotated, Any

from regretless.base.fields import Count, Fraction, Reals, Whole
from regretless.primitives import Stream
from regretless.problems.environments.base import Environment, fixed

REJECT, ACCEPT = 0, 1


@dataclass(frozen=True, kw_only=True)
class access_control(Environment):
    """Accept or reject the customer at the head of an endless queue, keeping servers for those who pay most.

    A state is (free servers, the customer's place among the priorities). The actions are 0 to reject and, if
    a server is free, 1 to accept, which pays the priority. There are no episodes.

    servers: how many there are. All are free at first.
    priorities: what each kind of customer pays. All kinds are equally likely.
    free_chance: the chance that a busy server becomes free after each decision.

    >>> import regretless as rl
    >>> result = rl.simulate(rl.access_control(), rl.DifferentialSarsa(0.01), steps=200_000, runs=16, rng=0)
    >>> round(float(result.summary().reward.iloc[0]), 1)
    2.6

    Sutton and Barto (2018), example 10.2.
    """

    states: Any = fixed(None)
    actions: Count = fixed(2)
    names: Any = ("free_servers", "priority")
    continuing: bool = True
    servers: Annotated[int, Whole(1, 10_000)] = 10
    priorities: Annotated[tuple[float, ...], Reals()] = (1, 2, 4, 8)
    free_chance: Fraction = 0.06

    def __post_init__(self) -> None:
        servers, priorities = (
            self.kinds()[name].checked(name, getattr(self, name)) for name in ("servers", "priorities")
        )
        object.__setattr__(self, "states", (servers + 1, len(priorities)))
        super().__post_init__()

    def start(self, rng: Stream) -> tuple[int, int]:
        return self.servers, rng.integers(len(self.priorities))

    def offers(self, state: Any, action: int) -> bool:
        return bool(action == REJECT or state[0] > 0)

    def step(self, state: Any, action: int, rng: Stream) -> tuple[Any, float, bool]:
        free, customer = state
        reward = self.priorities[customer] if action == ACCEPT else 0.0
        free -= action
        free += rng.binomial(self.servers - free, self.free_chance)
        return (free, rng.integers(len(self.priorities))), reward, False
