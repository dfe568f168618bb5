"""The result of a bandit experiment."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from regretless.base.errors import InputError
from regretless.engine.bandit_job import RECOMMENDATION_CURVES
from regretless.engine.bandit_loop import ARM_FACTS
from regretless.engine.blocks import Job
from regretless.problems.bandit.base import Bandit
from regretless.results.base import Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

PULLS_DRAWN = 1000


class BanditResult(Result):
    """Reward, share of optimal pulls and regret, by step and in all, and what became of each arm."""

    unit = "step"
    _other_plots: ClassVar = {"pulls": "Pulls", "estimate": "Final estimate"}
    _problem_plots = ("distributions",)

    @classmethod
    def _check_plot(cls, job: Job, measure: str = "reward", *arguments: Any, **options: Any) -> None:
        if measure in RECOMMENDATION_CURVES and measure not in job.curves:
            raise InputError(f'{measure} has a curve only on request; simulate with record="{measure}"')
        super()._check_plot(job, measure, *arguments, **options)

    def notes(self) -> list[str]:
        notes = super().notes()
        if "undecided" in self._job.outcomes and self.summary("undecided").undecided.any():
            notes.append(
                f"An undecided run counts as a duration of {self._job.length:,}, and is judged by the arm "
                "that its rule recommends then."
            )
        return notes

    def arms(self, run: int | None = None) -> pd.DataFrame:
        """Return each arm's true `mean`, `pulls` and final `estimate`, averaged over runs or in one run."""
        import pandas as pd

        size, rules = self._bandit.size, len(self._entries)
        facts = np.concatenate([self._by_arm(self._tables(label, run))[..., 0] for label in self._entries])
        columns: dict[str, Any] = {
            "rule": self._labels_repeated(size),
            "arm": np.tile(np.arange(size), rules),
        }
        if self._bandit.names:
            columns["name"] = list(self._bandit.names) * rules
        return pd.DataFrame(columns | dict(zip(ARM_FACTS, facts.T, strict=True)))

    @property
    def _bandit(self) -> Any:
        """The problem whose arms these are."""
        return self.problem

    def _by_arm(self, recorded: NDArray[np.float64]) -> NDArray[np.float64]:
        """Arrange the first rows of what runs recorded at their end by arm, fact and run."""
        return recorded[: self._bandit.size * len(ARM_FACTS)].reshape(self._bandit.size, len(ARM_FACTS), -1)

    def _guides(self, measure: str, x: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
        constant = self.problem.lai_robbins() if measure == "regret" else None
        if not constant:
            return {}
        # A bound far above the curves must not flatten them.
        ceiling = 2 * max(self._curve(label, measure)[0].max() for label in self._entries)
        bound, label = constant * np.log(x), f"Lai–Robbins, {constant:.3g} ln t"
        name = f"{label} (off the scale)" if bound[-1] > ceiling else label
        return {name: np.where(bound <= ceiling, bound, np.nan)}

    def _plot_rewards(self, ax: Axes | None) -> Axes:
        """Draw what each arm pays in run 0."""
        from regretless.results import arm_plots

        problem, size = self._bandit, self._bandit.size
        if (
            not isinstance(problem, Bandit)
            or type(problem).advance is not Bandit.advance
            or problem.context_shape
        ):
            raise InputError(f'{problem} has no fixed rewards to draw from; plot "reward" instead')
        if size > arm_plots.MOST_BARS:
            raise InputError(f"distributions has room for {arm_plots.MOST_BARS} arms, and there are {size:,}")
        bandit = problem.draw(rng=self.seed)
        rewards = np.array([[bandit.pull(arm) for _ in range(PULLS_DRAWN)] for arm in range(size)])
        return arm_plots.draw_rewards(ax, list(map(str, problem.names or range(size))), bandit.means, rewards)

    def _plot_other(self, measure: str, ax: Axes | None) -> Axes:
        from regretless.results import arm_plots

        if measure == "distributions":
            return self._plot_rewards(ax)
        size, drawn = self._bandit.size, self._bandit.means is None and self.runs > 1
        heights = {}
        for label, entry in self._entries.items():
            moments = entry.recording.tables
            facts = self._by_arm(moments.kept if drawn else moments.mean)
            if drawn:  # arm numbers mean nothing across runs, but ranks do
                facts = np.take_along_axis(facts, np.argsort(-facts[:, :1], axis=0), axis=0)
            means, heights[label] = (
                facts[:, ARM_FACTS.index(fact)].mean(axis=1) for fact in ("mean", measure)
            )
        names = range(1, size + 1) if drawn else self._bandit.names or range(size)
        return arm_plots.draw_arms(
            ax,
            list(map(str, names)),
            means,
            heights,
            "Arm by rank in its run" if drawn else "Arm",
            self._other_plots[measure],
            mark_means=measure == "estimate",
        )

    def frames(self) -> dict[str, pd.DataFrame]:
        return {**super().frames(), "arms": self.arms()}
