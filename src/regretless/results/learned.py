"""The tables and policies that runs learned, and how they compare with the exact answer."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.spaces import UNKNOWN_OFFERS
from regretless.engine.blocks import Recording
from regretless.engine.episode_job import EpisodeJob
from regretless.problems.mdp.model import MDP
from regretless.results.base import Result
from regretless.results.encoding import predicts
from regretless.results.greedy import (
    ContinuousReader,
    GreedyPolicy,
    NumberedReader,
    Reader,
    bars_actions,
    hides_offers,
    points_of,
    reader_of,
)
from regretless.results.ranking import RunValues
from regretless.results.state_facts import reads_as_built_in

if TYPE_CHECKING:
    import pandas as pd


class LearnedTables(Result):
    """The methods that take `rule` need its label if there are several; the part before "(" will do.

    With `run`, they give one run's final tables, and otherwise the mean over runs. With `states`, a list,
    they give only those. Continuous states need that, and are then read from the mean weights.
    """

    _job: EpisodeJob

    def values(
        self, rule: str | None = None, run: int | None = None, *, states: Any = None
    ) -> NDArray[np.float64]:
        """Return each state's learned value; 0 where there is no legal action."""
        self._require_known_offers()
        return self._read(rule, run, states)[0]

    def action_values(
        self, rule: str | None = None, run: int | None = None, *, states: Any = None
    ) -> NDArray[np.float64]:
        """Return Q, or a policy-gradient rule's preferences, as states by actions; -inf where not legal."""
        return self._read(rule, run, states)[1]

    def policy(
        self, rule: str | None = None, run: int | None = None, *, states: Any = None
    ) -> NDArray[np.int64]:
        """Return each state's greedy action, the first among equals; -1 where there is none."""
        self._require_known_offers()
        return greedy(self._read(rule, run, states)[1])

    def greedy_policy(self, rule: str | None = None, run: int | None = None) -> GreedyPolicy:
        """Return the function from a state to its greedy action, by default that of the median run.

        It takes the observations of Gymnasium's version of the problem too.
        """
        label = self._label(rule)
        run = self.median_run(label) if run is None else run
        return GreedyPolicy(
            self.problem, self._reader(label, run), f"The greedy policy of {label} in run {run}"
        )

    def optimality(self, discount: float | None = None) -> pd.DataFrame:
        """Score each rule's final greedy policies exactly, at its own discount unless one is given.

        `best` is the optimal value at the start. `gap` is how far the policies fall short of it on average,
        which is infinite if one loops at a cost at discount 1. `optimal` is the share that do not fall short,
        and `endless` the share under which an episode may never end.
        """

        def row(label: str) -> dict[str, float]:
            best = self._exact(label, discount)
            gaps = self._gaps(label, best)
            shares = {"optimal": is_optimal(gaps, best).mean(), "endless": self._loops(label).mean()}
            return {"best": best.start_value, **mean_and_error("gap", gaps), **shares, "runs": len(gaps)}

        return self._by_rule(row)

    def gaps(self, rule: str | None = None, discount: float | None = None) -> NDArray[np.float64]:
        """Return, for each run whose tables were kept, how far its greedy policy is from optimal."""
        label = self._label(rule)
        return self._gaps(label, self._exact(label, discount))

    def median_run(self, rule: str | None = None) -> int:
        """Return the kept run whose greedy policy is in the middle, by its exact value at the start.

        Where the problem has no model, runs go by the reward that they earned.
        """
        label = self._label(rule)
        if not isinstance(self.problem, MDP):
            earned = self._sample(label, self._entries[label].recording, "reward").kept[
                : len(self._kept(label))
            ]
            return int(earned.argsort(kind="stable")[(len(earned) - 1) // 2])
        values = self._start_values(label, getattr(self.rules[label], "discount", 1))
        return int(np.lexsort((~self._loops(label), values))[(len(values) - 1) // 2])

    def value_error(self, discount: float | None = None) -> pd.DataFrame:
        """Return the RMS error of the learned values over states, averaged over runs.

        The truth is the given policy's values for a prediction rule, and otherwise the optimal ones.
        """
        return self._by_rule(
            lambda label: mean_and_error("rms", self._errors(label, self._entries[label].recording, discount))
        )

    def _sample(self, label: str, recording: Recording, measure: str) -> RunValues:
        if measure == "value_error":
            return RunValues.of(self._errors(label, recording, None))
        if measure == "start_error":
            starts = self._model().start > 0
            errors = self._values_in(recording.tables.kept.T)[:, starts] - self._true_values(label)[starts]
            return RunValues.of(errors**2 @ self.problem.start[starts])
        return super()._sample(label, recording, measure)

    def _errors(self, label: str, recording: Recording, discount: float | None) -> NDArray[np.float64]:
        truth = self._true_values(label, discount)
        counted = self.problem.legal.any(axis=1) & np.isfinite(truth)
        errors = (self._values_in(recording.tables.kept.T) - truth)[:, counted]
        return np.sqrt(np.mean(errors**2, axis=1))  # type: ignore[no-any-return]

    def _true_values(self, label: str, discount: float | None = None) -> NDArray[np.float64]:
        rule: Any = self.rules[label]
        policy = (rule.policy or "uniform") if predicts(rule) else None
        return self._exact(label, discount, policy).values  # type: ignore[no-any-return]

    def _read(self, rule: str | None, run: int | None, states: Any) -> tuple[Floats, Floats]:
        """Return the values and the scores of some states, or of all."""
        label = self._label(rule)
        if states is not None:
            return self._reader(label, run)(points_of(self.problem, states))
        if self.problem.states is None:
            raise InputError(
                f"the states of {self.problem.name} cannot be listed; give states=, a list with "
                f"({', '.join(self.problem.space.names)}) for each, or use greedy_policy()"
            )
        recorded = self._tables(label, run)
        return self._values_in(recorded), self._scores_in(recorded)

    def _reader(self, label: str, run: int | None) -> Reader:
        job: Any = self._entries[label].job
        if self.problem.states is not None:
            return NumberedReader(self.problem, *self._read(label, run, None))
        rule = reader_of(job.rule)
        if (bars_actions(self.problem) or not reads_as_built_in(rule)) and self._has_code_changed():
            raise InputError(
                f"your code reads the continuous states of {label}, and it, or a variable that it reads, has "
                "changed since the runs; make that variable a setting, or read them right after simulating"
            )
        return ContinuousReader(self.problem, rule, job.limit, job.length, self._recorded_tables(label, run))

    def _require_known_offers(self) -> None:
        if hides_offers(self.problem):
            raise InputError(f"{UNKNOWN_OFFERS}, or give a mask to greedy_policy()")

    def _recorded_tables(self, label: str, run: int | None) -> dict[str, Any]:
        job: Any = self._entries[label].job
        cells, tables = self._tables(label, run)[job.state_rows() :], {}
        for name, shape in job.kept_tables.items():
            tables[name], cells = cells[: math.prod(shape)].reshape(shape).copy(), cells[math.prod(shape) :]
        return tables

    def _divergence_notes(self) -> list[str]:
        shares = {label: each.mean for label, each in self._samples("diverged").items()}
        return [
            f"{label}: the weights diverged in {share * self.runs:,.0f} of {self.runs:,} runs. Lower the "
            "step size; learning off the policy from estimates, as Q-learning does, can diverge at any."
            for label, share in shares.items()
            if share > 0
        ]

    def _kept(self, label: str) -> NDArray[np.float64]:
        return self._entries[label].recording.tables.kept.T

    def _values_in(self, recorded: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.where(self.problem.legal.any(axis=1), recorded[..., : self.problem.states], 0.0)

    def _scores_in(self, recorded: NDArray[np.float64]) -> NDArray[np.float64]:
        legal = self.problem.legal
        return np.where(
            legal,
            recorded[..., len(legal) : len(legal) + legal.size].reshape(*recorded.shape[:-1], *legal.shape),
            -np.inf,
        )

    def _greedy_in(self, recorded: NDArray[np.float64]) -> NDArray[np.int64]:
        return greedy(self._scores_in(recorded))

    def _by_rule(self, row: Callable[[str], dict[str, float]]) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(map(row, self._entries), index=pd.Index(self._entries, name="rule"))

    def _exact(self, label: str, discount: float | None, policy: Any = None) -> Any:
        from regretless.solving import solve

        discount = getattr(self.rules[label], "discount", None) if discount is None else discount
        if discount is None:
            raise InputError(f"{label} has no setting called discount; give one as discount=")
        key = repr((discount, policy))
        if key not in self._solutions:
            self._solutions[key] = solve(self._model(), discount, policy=policy)
        return self._solutions[key]

    @functools.cached_property
    def _solutions(self) -> dict[str, Any]:
        return {}

    def _start_values(self, label: str, discount: float) -> NDArray[np.float64]:
        """Value each kept run's greedy policy. One whose total never settles counts as the worst."""
        from regretless.solving import start_values

        values = start_values(self._model(), self._greedy_in(self._kept(label)), discount)
        return np.where(np.isnan(values), -np.inf, values)

    def _gaps(self, label: str, best: Any) -> NDArray[np.float64]:
        return np.maximum(best.start_value - self._start_values(label, best.discount), 0)  # type: ignore[no-any-return]

    def _loops(self, label: str) -> NDArray[np.bool_]:
        from regretless.exact.model import Model
        from regretless.exact.policy_evaluation import can_loop

        problem = self._model()
        return can_loop(Model.of(problem), problem.start, self._greedy_in(self._kept(label)).clip(0))

    def _model(self) -> MDP:
        if not isinstance(self.problem, MDP):
            raise InputError(
                f"{self.problem.name} has no model to follow or to solve; use values() and policy()"
            )
        return self.problem


def greedy(scores: Floats) -> NDArray[np.int64]:
    """Return the first best action in each row, or -1 where none is on offer."""
    return np.where(np.isneginf(scores).all(axis=-1), -1, scores.argmax(axis=-1))


def is_optimal(gaps: NDArray[np.float64], best: Any) -> NDArray[np.bool_]:
    """Mark the gaps that are only rounding."""
    return gaps <= 1e-7 * max(abs(best.start_value), 1e-2)


def mean_and_error(name: str, sample: NDArray[np.float64]) -> dict[str, float]:
    """Return a sample's mean and standard error as two columns."""
    values = RunValues.of(sample)
    return {name: values.mean, f"{name}_se": values.error}
