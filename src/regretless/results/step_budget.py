"""The result of runs that last for a number of steps, on a problem with states."""

from __future__ import annotations

from regretless.results.episodic import EpisodicResult
from regretless.rules.tabular.episode import learns_from_episodes


class StepBudgetResult(EpisodicResult):
    """Reward and finished episodes by step and in all, and the tables and policies that were learned."""

    unit = "step"

    def notes(self) -> list[str]:
        ended = self.summary(["episodes", "cut"])
        return super().notes() + [
            f"{label} learns only when an episode ends, and none did; give the problem a shorter time_limit."
            for label, rule in self.rules.items()
            if learns_from_episodes(rule) and ended.episodes[label] + ended.cut[label] == 0
        ]

    def _count_cuts(self, cut: float) -> str:
        return f"{cut * self.runs:,.0f} episodes"

    def _measure_of_control(self) -> str:
        if getattr(self.problem, "continuing", False):
            return "reward"
        # Where every step costs the same, only the number of episodes can tell rules apart.
        totals = {(sample.mean, sample.error > 0) for sample in self._samples("total_reward").values()}
        is_one_cost = len(totals) == 1 and all(mean < 0 and not varies for mean, varies in totals)
        return "episodes" if is_one_cost else "total_reward"
