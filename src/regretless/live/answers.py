"""What an agent has learned from decisions with ids, in a few numbers."""

from __future__ import annotations

import itertools
import operator
from typing import NamedTuple

from regretless.base.checks import LARGEST
from regretless.store.records import Event


class Answers(NamedTuple):
    """How many rewards were reported and how many came by expiry, and the range of the first kind."""

    reported: int = 0
    expired: int = 0
    low: float = LARGEST
    high: float = -LARGEST
    latest: int = 0
    """The highest number of a decision that has been learned."""

    def with_event(self, event: Event) -> Answers:
        """Add a "report" event's rewards."""
        rewards = event.rewards
        if event.expired:
            rewards = list(itertools.compress(rewards, map(operator.not_, event.expired)))
        return Answers(
            self.reported + len(rewards),
            self.expired + len(event.arms) - len(rewards),
            min([self.low, *rewards]),
            max([self.high, *rewards]),
            max([self.latest, *(event.decisions or ())]),
        )
