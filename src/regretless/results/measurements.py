"""The tables and plots that the results of bandit and episodic experiments share."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from regretless.base import checks
from regretless.base.checks import counted
from regretless.base.errors import InputError
from regretless.base.fields import Interval
from regretless.engine.accumulators import Moments
from regretless.engine.blocks import Job, Target
from regretless.engine.quantities import Curve
from regretless.results import sweep_lines, tables
from regretless.results.comparison import Comparison, job_options
from regretless.results.wording import listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_RUNS_DRAWN = 1000


def require_kept_curves(job: Job) -> None:
    """Refuse to look at single runs' curves if they were only added up."""
    if not job.keep_curves:
        raise InputError("single runs' curves were not kept; simulate with keep_curves=True")


class Measurements(Comparison):
    """What the runs measured. Every mean comes with a `_se` column, its standard error over runs."""

    unit: ClassVar[str]
    _other_plots: ClassVar[Mapping[str, str]]
    """The plots that are not curves, each with the label of its values."""
    _problem_plots: ClassVar[tuple[str, ...]] = ()
    """The plots of the problem alone."""

    @property
    def _main_measures(self) -> list[str]:
        """The columns of the summary, with the user's own."""
        return [name for name in self._job.main_measures if name in self._measures]

    @property
    def _curve_labels(self) -> dict[str, str]:
        """The curves that were recorded, each with the label of its axis."""
        names = dict.fromkeys([*self._main_measures, *self._curves])
        return {name: self._curves[name].label for name in names if name in self._curves}

    @property
    def _curves(self) -> dict[str, Curve]:
        defined = (curve for each in self._measures.values() for curve in each.curves)
        return {curve.name: curve for curve in defined if curve.name in self._job.curves}

    @property
    def targets(self) -> dict[str, Target]:
        """How each rule ran: on "lanes", as compiled "scalar" code, as plain "python", or on "cuda"."""
        return {label: entry.target for label, entry in self._entries.items()}

    def summary(self, measures: Sequence[str] | None = None) -> pd.DataFrame:
        """Return a row for each rule, with the main measures or those named."""
        import pandas as pd

        totals = [entry.recording.totals for entry in self._entries.values()]
        means, errors = (
            np.array([each.mean for each in totals]),
            np.array([each.standard_error for each in totals]),
        )
        columns = {}
        for measure in (
            self._main_measures if measures is None else [measures] if isinstance(measures, str) else measures
        ):
            if self._measure(measure).source == "tables":
                both = np.transpose([(each.mean, each.error) for each in self._samples(measure).values()])
            else:
                row, divisor = self._total_row(measure)
                both = np.array([means[:, row], errors[:, row]]) / divisor
            columns[measure], columns[f"{measure}_se"] = both
        return pd.DataFrame(columns, index=pd.Index(self._entries, name="rule"))

    def _shown_measures(self) -> list[str]:
        """Name the columns of a printed table: the main measures, and the one that ranks."""
        return list(dict.fromkeys([*self._main_measures, self.ranked_by]))

    def to_markdown(self, measures: Sequence[str] | None = None) -> str:
        """Return a Markdown table of each rule's mean ± standard error."""
        return tables.markdown(self.summary(measures or self._shown_measures()))

    def to_latex(self, measures: Sequence[str] | None = None) -> str:
        """Return the same as a LaTeX `tabular`, which needs no package."""
        return tables.latex(self.summary(measures or self._shown_measures()))

    def curves(self, *, run: int | None = None, quantiles: Sequence[float] = ()) -> pd.DataFrame:
        """Return a row for each rule and point. A point covers the steps since the one before.

        run: the single run to give, in place of the means.
        quantiles: levels such as [0.05, 0.95], which add columns such as `regret_q5`.

        Both need `simulate(keep_curves=True)`.
        """
        import pandas as pd

        ends = self._ends
        columns: dict[str, Any] = {
            "rule": self._labels_repeated(len(ends)),
            self.unit: np.tile(ends, len(self._entries)),
        }
        number = None if run is None else checks.whole("run", run, 0, self.runs - 1)
        levels: Any = checks.reals("quantiles", quantiles, 0, 1) if np.size(quantiles) else []
        for measure in self._curve_labels:
            if number is None:
                means, errors = zip(*(self._curve(label, measure) for label in self._entries), strict=True)
                columns[measure], columns[f"{measure}_se"] = np.concatenate(means), np.concatenate(errors)
            else:
                columns[measure] = np.concatenate(
                    [self._run_curves(label, measure, number)[:, 0] for label in self._entries]
                )
            if len(levels):
                lines = np.hstack([self._quantile_curves(label, measure, levels) for label in self._entries])
                columns |= {
                    f"{measure}_q{100 * level:g}": line for level, line in zip(levels, lines, strict=True)
                }
        return pd.DataFrame(columns, copy=False)

    def totals(self) -> pd.DataFrame:
        """Return the summary's measures for single runs: all of them, or the first few million values."""
        import pandas as pd

        kept = np.array([entry.recording.totals.kept for entry in self._entries.values()])
        runs = kept.shape[2]
        columns: dict[str, Any] = {
            "rule": self._labels_repeated(runs),
            "run": np.tile(np.arange(runs), len(kept)),
        }
        for measure in self._total_names():
            row, divisor = self._total_row(measure)
            columns[measure] = kept[:, row].ravel() / divisor
        return pd.DataFrame(columns, copy=False)

    def plot(
        self,
        measure: str = "reward",
        *,
        ax: Axes | None = None,
        start: int = 1,
        log_x: bool | None = None,
        quantiles: Sequence[float] | None = None,
        runs: int = 0,
    ) -> Axes:
        """Draw a column of `curves()` with 95% bands, or a picture such as "pulls". Return the axes.

        start: the first step or episode of a curve to show.
        log_x: whether a curve's steps or episodes are on a logarithmic axis. By default, as the points are.
        quantiles: two levels such as (0.05, 0.95). The band then holds the runs between them.
        runs: how many single runs of each rule to draw too.

        The last two need `simulate(keep_curves=True)`.
        """
        from regretless.results import plots

        self._check_plot(self._job, measure, start, log_x, quantiles, runs)
        checks.choice("measure", measure, [*self._curve_labels, *self._other_plots, *self._problem_plots])
        if measure not in self._curve_labels:
            return self._plot_other(measure, ax)
        ends = self._ends
        shown = ends >= start
        lines = {label: [part[shown] for part in self._curve(label, measure)] for label in self._entries}
        x, x_label, y_label = ends[shown], self.unit.capitalize(), self._curve_labels[measure]
        spread = plots.Spread()
        for label in self._entries:
            if quantiles is not None:
                spread.levels = quantiles
                spread.bands[label] = self._quantile_curves(label, measure, quantiles)[:, shown]
            if runs:
                spread.runs[label] = self._run_curves(label, measure, np.arange(min(runs, self.runs)))[shown]
        log_x = self._job.spacing == "log" if log_x is None else log_x
        guides = self._guides(measure, x)
        return plots.draw_curves(ax, x, lines, x_label, y_label, log_x=log_x, guides=guides, spread=spread)

    def plot_sweep(
        self, measure: str | None = None, *, setting: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """Draw a measure of the whole run against the setting that each class of rule varies.

        setting: which to put on the axis, if several vary; the others get a line for each value.
        """
        from regretless.results import plots

        measure = self.ranked_by if measure is None else measure
        lines, samples = sweep_lines.lines(self.rules, setting), self._samples(measure)
        scores = {label: (sample.mean, sample.error) for label, sample in samples.items()}
        phrase = self._phrase(measure)
        y_label = f"{phrase[0].upper()}{phrase[1:]} over {counted(self._job.length, self.unit)}"
        return plots.draw_study(ax, lines, scores, y_label)

    @classmethod
    def _check_plot(
        cls,
        job: Job,
        measure: str = "reward",
        start: int = 1,
        log_x: bool | None = None,
        quantiles: Sequence[float] | None = None,
        runs: int = 0,
    ) -> None:
        """Check the arguments of `plot`, which can be done before any simulation."""
        checks.choice("measure", measure, [*job.curves, *cls._other_plots, *cls._problem_plots])
        checks.whole("start", start, high=job.length)
        if log_x is not None:
            checks.flag("log_x", log_x)
        if quantiles is not None:
            checks.reals("quantiles", Interval().checked("quantiles", quantiles), 0, 1)
        if checks.whole("runs", runs, 0, MOST_RUNS_DRAWN) or quantiles is not None:
            if measure not in job.curves:
                raise InputError(f"{measure!r} is not a curve; leave quantiles and runs out")
            require_kept_curves(job)

    def _guides(self, measure: str, x: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
        """Return the curves from theory to draw beside a measure's, by label."""
        return {}

    def _plot_other(self, measure: str, ax: Axes | None) -> Axes:
        raise NotImplementedError

    def _calls(self) -> list[dict[str, Any]]:
        """Return the keywords with which `simulate` repeats each batch of this result."""
        return [
            {
                f"{self.unit}s": self._job.length,
                **job_options(self._job),
                "runs": batch.runs,
                **({"first_run": batch.first_run} if batch.first_run else {}),
                "rng": batch.seed,
                "rank_by": self.ranked_by,
                **({"device": "cuda"} if "cuda" in self.targets.values() else {}),
            }
            for batch in self.batches
        ]

    def frames(self) -> dict[str, pd.DataFrame]:
        """Return the tables that `to_csv` writes, by name."""
        return {"summary": self.summary().reset_index(), "curves": self.curves()}

    def _heading(self) -> str:
        """Describe the experiment in a line."""
        runs, length = counted(self.runs, "run"), counted(self._job.length, self.unit)
        seeds = [
            f"{each.seed} from run {each.first_run:,}" if each.first_run else f"{each.seed}"
            for each in self.batches
        ]
        return f"{self.problem}: {runs} of {length}, rng={' and '.join(seeds)}"

    def notes(self) -> list[str]:
        """Return what a reader of the summary must also know."""
        slowed: dict[tuple[str, str], list[str]] = {}
        for label, entry in self._entries.items():
            if entry.why_not_lanes:
                how = "slowly, as plain Python" if entry.target == "python" else "on the slower scalar target"
                slowed.setdefault((how, entry.why_not_lanes), []).append(label)
        return [f"{listed(labels)} ran {how}, because {why}." for (how, why), labels in slowed.items()]

    def __repr__(self) -> str:
        return "\n".join([self._heading(), self._readable().to_string(), *self.notes()])

    def _repr_html_(self) -> str:
        heading, *notes = (f"<p>{html.escape(line)}</p>" for line in [self._heading(), *self.notes()])
        return "".join([heading, self._readable().to_html(), *notes])

    def _readable(self) -> pd.DataFrame:
        return tables.cells(self.summary(self._shown_measures())).rename_axis(None)

    def _labels_repeated(self, times: int) -> Any:
        import pandas as pd

        return pd.Index(self._entries).repeat(times)

    def _curve(self, label: str, measure: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the means and standard errors of one curve."""
        moments, (rows, divisor) = self._entries[label].recording.curves, self._curve_rows(measure)
        return moments.mean[rows] / divisor, moments.standard_error[rows] / divisor

    def _run_curves(self, label: str, measure: str, runs: Any) -> NDArray[np.float64]:
        """Return one curve with a column for each of some runs."""
        require_kept_curves(self._job)
        kept, (rows, divisor) = self._entries[label].recording.curves.kept, self._curve_rows(measure)
        return kept[rows, runs].reshape(len(self._ends), -1) / np.reshape(divisor, (-1, 1))

    def _quantile_curves(self, label: str, measure: str, levels: Any) -> NDArray[np.float64]:
        """Return a row for each level, with that quantile over runs at each point."""
        return np.asarray(np.quantile(self._run_curves(label, measure, slice(None)), levels, axis=1))

    def _curve_rows(self, measure: str) -> tuple[slice, Any]:
        """Return a curve's rows in the recording, and what to divide them by."""
        job, ends = self._job, self._ends
        first = job.curves.index(measure) * len(ends)
        rows = slice(first, first + len(ends))
        form = self._curves[measure].form
        return rows, np.diff(ends, prepend=0) if form == "recent" else ends if form == "average" else 1

    def _tables(self, label: str, run: int | None) -> NDArray[np.float64]:
        """Return what a rule's runs recorded at their end: the mean, or one run's values."""
        return self._run_or_mean(self._entries[label].recording.tables, run)

    def _run_or_mean(self, moments: Moments, run: int | None) -> NDArray[np.float64]:
        if run is None:
            return moments.mean
        number, kept = checks.whole("run", run, 0, self.runs - 1), moments.kept.shape[1]
        if number >= kept:
            raise InputError(
                f"run is {number:,}, but only the first {kept:,} runs' tables were kept; choose one of those"
            )
        return moments.kept[:, number]
