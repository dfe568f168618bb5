"""A bandit whose arms are shown several at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from regretless.base.checks import counted, shown
from regretless.base.errors import InputError
from regretless.base.fields import Field, Reals
from regretless.base.settings import Settings
from regretless.problems.bandit.base import Bandit


class AnyBandit(Field):
    """A bandit, with contexts or without."""

    def checked(self, name: str, value: Any) -> Any:
        if not isinstance(value, Bandit):
            raise InputError(f"{name} must be a bandit like BernoulliBandit(arms=10), got {shown(value)}")
        return value


@dataclass(frozen=True)
class SlateBandit(Settings):
    """Any bandit, with a different arm in each of several slots. A step is a slate, and pays their total.

        a slot pays what its arm does with the chance attention[slot], and otherwise 0

    problem: gives the arms, their contexts and their rewards. Its delays are counted in slates.
    attention: for each slot from the top, the chance that it is looked at.
    known: whether the rule is told the attention. By default it is learned, as an agent learns it.

    A rule fills the slots from the top, as in `Agent.rank`. It gets each slot's reward, but is not told
    whether the slot was looked at. Regret is against the best slate for each step.

    >>> import regretless as rl
    >>> page = SlateBandit(rl.BernoulliBandit(means=[0, 1, 1]), attention=[1, 1])
    >>> rl.trace(page, rl.UCB(), steps=50, rng=0).groupby("step").reward.sum().iloc[-1].item()
    2.0

    This is the position-based model of Craswell, Zoeter, Taylor and Ramsey (2008), An Experimental
    Comparison of Click Position-Bias Models.
    """

    problem: Annotated[Bandit, AnyBandit()]
    attention: Annotated[Sequence[float], Reals(0, 1)]
    known: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.attention or min(self.attention) == 0:
            raise InputError(
                "SlateBandit: attention must have a chance above 0 for each slot, such as [1, 0.7, 0.5], "
                f"got {shown(list(self.attention))}"
            )
        if self.slots > self.size:
            raise InputError(
                f"SlateBandit: attention has {self.slots:,} slots, but the problem has only "
                f"{counted(self.size, 'arm')} to fill them; give fewer slots"
            )

    @property
    def slots(self) -> int:
        """The number of arms in a slate."""
        return len(self.attention)

    @property
    def size(self) -> int:
        """The number of arms."""
        return self.problem.size

    @property
    def reward_range(self) -> tuple[float, float]:
        """The lowest and highest reward of one slot."""
        low, high = self.problem.reward_range
        return (low, high) if min(self.attention) == 1 else (min(low, 0), max(high, 0))
