"""The result of an experiment on slates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from regretless.results.bandit import BanditResult

if TYPE_CHECKING:
    import pandas as pd


class SlateResult(BanditResult):
    """Reward, regret and the share of slots with the right arm, and what became of each arm and slot."""

    def slots(self, run: int | None = None) -> pd.DataFrame:
        """Return each slot's true `attention`, and its final `estimate`, averaged over runs or in one run.

        Rewards tell only how the slots compare, so an estimate is a share of the best slot's attention.
        """
        import pandas as pd

        attention, rules = self.problem.attention, len(self._entries)
        estimates = [self._tables(label, run)[-len(attention) :] for label in self._entries]
        columns = {
            "rule": self._labels_repeated(len(attention)),
            "slot": np.tile(np.arange(len(attention)), rules),
            "attention": np.tile(attention, rules),
            "estimate": np.concatenate(estimates),
        }
        return pd.DataFrame(columns)

    @property
    def _bandit(self) -> Any:
        return self.problem.problem

    def _guides(self, measure: str, x: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
        return {}  # the bound for single pulls does not hold

    def frames(self) -> dict[str, pd.DataFrame]:
        return {**super().frames(), "slots": self.slots()}
