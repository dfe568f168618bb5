"""The same rules on several problems, or over several horizons."""

from __future__ import annotations

import html
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from regretless.base import checks
from regretless.base.errors import suggestion
from regretless.base.settings import Settings
from regretless.problems.environments.compiled import CompiledEnvironment
from regretless.results import sweep_lines, tables
from regretless.results.base import Result
from regretless.results.encoding import StandIn
from regretless.results.ranking import CONFIDENCE
from regretless.results.state_views import StateViews

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

R = TypeVar("R", bound=Result)


class Study(Mapping[Any, R]):
    """A result for each problem or horizon: `study["easy"]`, `study[1000]` or `study["easy", 1000]`.

    Its tables are those of its results, one below the other, with the key in front.
    """

    def __init__(self, results: dict[Any, R], axes: tuple[str, ...]) -> None:
        self._results = results
        self._axes = axes
        """What the keys hold: "problem", "steps" or "episodes", or "problem" and one of those."""
        self._first = next(iter(results.values()))
        self.seed = self._first.seed
        """Passed as `rng`, it repeats this study."""

    def __getitem__(self, key: Any) -> R:
        if key not in self._results:
            raise KeyError(f"the study has no result {key!r}; {suggestion(key, self._results)}")
        return self._results[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def summary(self, measures: Sequence[str] | None = None) -> pd.DataFrame:
        """Return a row for each result and rule."""
        return self._stacked(lambda result: result.summary(measures))

    def ranking(self, measure: str | None = None, *, confidence: float = CONFIDENCE) -> pd.DataFrame:
        """Rank the rules within each result. The confidence holds for each result by itself."""
        return self._stacked(lambda result: result.ranking(measure, confidence=confidence))

    def risk(self, measure: str | None = None, *, quantiles: Sequence[float] | None = None) -> pd.DataFrame:
        """Return each result's risks."""
        return self._stacked(lambda result: result.risk(measure, quantiles=quantiles))

    def curves(self, *, run: int | None = None, quantiles: Sequence[float] = ()) -> pd.DataFrame:
        """Return a row for each result, rule and point."""
        return self._in_front({key: each.curves(run=run, quantiles=quantiles) for key, each in self.items()})

    def totals(self) -> pd.DataFrame:
        """Return a row for each result, rule and run."""
        return self._in_front({key: result.totals() for key, result in self.items()})

    def frames(self) -> dict[str, pd.DataFrame]:
        """Return the tables that `to_csv` writes, by name."""
        frames = {key: result.frames() for key, result in self.items()}
        names = next(iter(frames.values()))
        return {name: self._in_front({key: each[name] for key, each in frames.items()}) for name in names}

    def verdict(self, measure: str | None = None, *, confidence: float = CONFIDENCE) -> str:
        """Give each result's verdict on a line."""
        verdicts = (result.verdict(measure, confidence=confidence) for result in self.values())
        return "\n".join(
            f"{title}: {verdict}" for title, verdict in zip(self._titles(), verdicts, strict=True)
        )

    def _shown_measures(self) -> list[str]:
        """Name the columns of a printed table."""
        return list(dict.fromkeys(name for result in self.values() for name in result._shown_measures()))

    def to_markdown(self, measures: Sequence[str] | None = None) -> str:
        """Return a Markdown table of means ± standard errors."""
        return tables.markdown(self.summary(measures or self._shown_measures()))

    def to_latex(self, measures: Sequence[str] | None = None) -> str:
        """Return the same as a LaTeX `tabular`."""
        return tables.latex(self.summary(measures or self._shown_measures()))

    def plot(self, measure: str = "reward", *, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw each result's plot, which takes the same options, in a panel of the axes."""
        from regretless.results import plots

        ax = plots.axes_or_new(ax)
        header, body = plots.split_off_header(ax) if len(self) > 1 else (ax, ax)
        panels = plots.panels_in(body, len(self), 0.8)
        earlier = set(ax.figure.axes)
        for panel, title, result in zip(panels, self._titles(), self.values(), strict=True):
            # A picture of states has titles of its own.
            has_titles = measure in result._other_plots and isinstance(result, StateViews)
            top, rest = plots.split_off_header(panel) if has_titles else (panel, panel)
            result.plot(measure, ax=rest, **options)
            plots.set_title(top, title)
        if measure != "policy":
            plots.share_colour_scale([each for each in ax.figure.axes if each not in earlier])
        plots.share_legend(header, panels)
        return ax

    def plot_sweep(self, measure: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw a measure of the whole run against the horizon, if there are several, or else the problem.

        Problems stand at their labels if those are numbers, or at the one setting in which they differ.
        """
        from regretless.results import plots

        measure = self._first.ranked_by if measure is None else measure
        x_label, places = self._numeric_places() or ("Problem", {})
        by_name = not places
        places = places or dict(zip(self, range(len(self)), strict=True))
        lines: dict[str, sweep_lines.Line] = {}
        scores = {}
        for key, result in self.items():
            for rule, (mean, error) in result.summary([measure]).iterrows():
                name, point = f"{rule}, {key[0]}" if len(self._axes) > 1 else str(rule), repr((key, rule))
                lines.setdefault(name, sweep_lines.Line(name, x_label, [])).points.append(
                    (places[key], point)
                )
                scores[point] = mean, error
        in_order = [line._replace(points=sorted(line.points)) for line in lines.values()]
        phrase = self._first._phrase(measure)
        ax = plots.draw_study(ax, in_order, scores, phrase[0].upper() + phrase[1:])
        if by_name:
            ax.set_xticks(list(places.values()), [plots.as_text(title) for title in self._titles()])
        return ax

    def to_csv(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the tables into a folder as CSV files, and return their paths."""
        from regretless.results import files

        return files.write_all(Path(folder), files.csv_writers(self.frames()))

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one HTML file with every result's verdict and tables, and the plots."""
        from regretless.results import report

        return report.write(self, path)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write one ZIP file from which `load` gives this study back."""
        from regretless.results import saving

        return saving.save(path, self, self._axes)

    def _titles(self) -> list[str]:
        """Put each key into words."""

        def words(axis: str, part: Any) -> str:
            return str(part) if axis == "problem" else checks.counted(part, axis.removesuffix("s"))

        return [", ".join(map(words, self._axes, key if len(self._axes) > 1 else [key])) for key in self]

    def _heading(self) -> str:
        """Describe the study in a line."""
        runs = " or ".join(dict.fromkeys(f"{result.runs:,}" for result in self.values()))
        lengths = " or ".join(dict.fromkeys(f"{result._job.length:,}" for result in self.values()))
        seeds = dict.fromkeys(str(batch.seed) for result in self.values() for batch in result.batches)
        subject = "Study" if "problem" in self._axes else self._first.problem
        return f"{subject}: {runs} runs of {lengths} {self._first.unit}s, rng={' and '.join(seeds)}"

    def notes(self) -> list[str]:
        """Return what a reader of the summary must also know."""
        parts = zip(self._titles(), self.values(), strict=True)
        return [f"{title}: {note}" for title, result in parts for note in result.notes()]

    def __repr__(self) -> str:
        table = tables.cells(self.summary(self._shown_measures()))
        return "\n".join([self._heading(), table.to_string(), *self.notes()])

    def _repr_html_(self) -> str:
        heading, *notes = (f"<p>{html.escape(line)}</p>" for line in [self._heading(), *self.notes()])
        return "".join([heading, tables.cells(self.summary(self._shown_measures())).to_html(), *notes])

    def _stacked(self, table_of: Callable[[R], pd.DataFrame]) -> pd.DataFrame:
        import pandas as pd

        parts: dict[Hashable, pd.DataFrame] = {key: table_of(result) for key, result in self.items()}
        return pd.concat(parts, names=[*self._axes, "rule"])

    def _in_front(self, frames: dict[Hashable, pd.DataFrame]) -> pd.DataFrame:
        import pandas as pd

        stacked = pd.concat(frames, names=[*self._axes, None])
        return stacked.reset_index(list(self._axes)).reset_index(drop=True)

    def _numeric_places(self) -> tuple[str, dict[Any, float]] | None:
        """Return the label of the axis for `plot_sweep`, and each result's number on it, if any."""
        if self._axes != ("problem",):
            return self._axes[-1].capitalize(), {key: result._job.length for key, result in self.items()}
        try:
            return "Problem", {key: float(key) for key in self}
        except ValueError:
            problems = {key: result.problem for key, result in self.items()}
        if all(
            isinstance(problem, Settings | StandIn | CompiledEnvironment) for problem in problems.values()
        ):
            for line in sweep_lines.possible_lines(problems):
                if len(line.points) == len(self):
                    return line.setting, {key: value for value, key in line.points}
        return None
