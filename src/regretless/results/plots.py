"""Curves in a style fit for print. These functions take arrays, and know nothing of rules."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from regretless.base.errors import InputError
from regretless.results.styles import MOST_LEGEND_ENTRIES, in_legend, line_styles
from regretless.results.sweep_lines import Line

SIZE_INCHES = (7.0, 4.2)
PLOT_WIDTH_INCHES = 5.4
CAPTION_INCHES = 0.5
"""The height that a panel's title and labels take."""
GUIDE: dict[str, Any] = {"color": "0.4", "linestyle": "solid", "linewidth": 0.8}
BANDS = "Bands: 95% confidence intervals of the mean"
Z_95 = 1.959964


def axes_or_new(ax: Axes | None) -> Axes:
    """Return the given axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=SIZE_INCHES, layout="constrained").add_subplot()


def as_text(label: str) -> str:
    """Keep Matplotlib from reading a user's label as mathematics."""
    return label.replace("$", r"\$")


def panels_in(ax: Axes, count: int, aspect: float) -> list[Axes]:
    """Divide the axes into panels, which are as large as can be for this ratio of height to width."""
    if count == 1:
        return [ax]
    width, height = np.divide(ax.get_window_extent().size, ax.figure.dpi)

    def panel_width(columns: int) -> float:
        return float(min(width / columns, (height / -(-count // columns) - CAPTION_INCHES) / aspect))

    columns = max(range(1, count + 1), key=panel_width)
    cells = divided(ax, -(-count // columns), columns)
    return [ax.figure.add_subplot(cells[number]) for number in range(count)]


def split_off_header(ax: Axes) -> tuple[Axes, Axes]:
    """Divide the axes into an empty strip, which can carry a legend, and the rest below it."""
    header, body = map(ax.figure.add_subplot, divided(ax, 2, 1, height_ratios=(1, 1000)))
    header.set_axis_off()
    return header, body


def divided(ax: Axes, rows: int, columns: int, **options: Any) -> Any:
    """Hide the axes, and return a grid in their place."""
    place: Any = ax.get_subplotspec()
    if place is None:
        raise InputError("ax must be a subplot, to be divided into panels; make it with add_subplot")
    ax.set_axis_off()
    return place.subgridspec(rows, columns, **options)


def set_title(ax: Axes, title: str) -> None:
    """Put a user's text above a panel, in lines no wider than it."""
    letters = max(int(13 * ax.get_window_extent().width / ax.figure.dpi), 16)
    lines = [textwrap.fill(line, letters) for line in title.splitlines()]
    ax.set_title(as_text("\n".join(lines)), fontsize="small")


def whole_ticks(axis: Axis) -> None:
    """Put ticks at round whole numbers only."""
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


@dataclass
class Legend:
    """What the plots on one axes have put in its legend so far."""

    lines: list[Artist] = field(default_factory=list)
    guides: list[Artist] = field(default_factory=list)
    title: str = ""

    @classmethod
    def of(cls, ax: Axes) -> Legend:
        """Return the entries of earlier plots. They are kept on Matplotlib's legend, and cleared with it."""
        return getattr(ax.get_legend(), "regretless_entries", None) or cls()


def finish(
    ax: Axes,
    handles: Sequence[Artist],
    x_label: str,
    y_label: str,
    guides: Sequence[Artist] = (),
    title: str = "",
) -> Axes:
    """Label the axes, and put the legend above them, where it hides nothing."""
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.9", linewidth=0.6)
    ax.set_axisbelow(True)
    if y_label.startswith("Share"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    earlier = Legend.of(ax)
    entries = Legend([*earlier.lines, *handles], [*earlier.guides, *guides], title or earlier.title)
    labels = numbered([str(line.get_label()) for line in entries.lines])
    # Labels are passed apart from their handles, or one that starts with "_" would be dropped.
    shown = {labels[place]: entries.lines[place] for place in in_legend(labels)}
    shown |= {str(guide.get_label()): guide for guide in entries.guides}
    if shown:
        width = max(map(len, shown)) + 10
        room = ax.get_window_extent().width / ax.figure.dpi / PLOT_WIDTH_INCHES
        size, letters = ("small", 95) if len(shown) <= 4 * max(95 // width, 1) else ("xx-small", 140)
        legend: Any = ax.legend(
            shown.values(),
            shown.keys(),
            title=entries.title or None,
            title_fontsize=size,
            alignment="left",
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=max(1, min(len(shown), int(room * letters) // width)),
            frameon=False,
            fontsize=size,
            handlelength=3,
        )
        legend.regretless_entries = entries
    return ax


def share_legend(ax: Axes, panels: Sequence[Axes]) -> None:
    """Replace the legends of some panels by one above them all, unless they differ."""
    legends = [Legend.of(panel) for panel in panels]
    labels = {tuple(each.get_label() for each in legend.lines) for legend in legends}
    if len(panels) > 1 and len(labels) == 1 and legends[0].lines:
        for panel, legend in zip(panels, legends, strict=True):
            panel.legend(handles=legend.guides, frameon=False, fontsize="x-small").set_visible(
                bool(legend.guides)
            )
        finish(ax, legends[0].lines, "", "", title=legends[0].title)


def share_colour_scale(panels: Sequence[Axes]) -> None:
    """Make a colour mean one value in all the panels' images."""
    images: Any = (image for panel in panels for image in panel.images)
    scales: list[Any] = [
        image.norm for image in images if image.get_array().ndim == 2
    ]  # not the painted walls
    for scale in scales:
        scale.vmin, scale.vmax = min(each.vmin for each in scales), max(each.vmax for each in scales)


def numbered(labels: Sequence[str]) -> list[str]:
    """Tell apart the labels that two results on one axes share."""
    seen: Counter[str] = Counter()
    found = []
    for label in labels:
        seen[label] += 1
        found.append(label if seen[label] == 1 else f"{label} (result {seen[label]})")
    return found


@dataclass
class Spread:
    """How single runs lie about some curves, by label."""

    levels: Sequence[float] = ()
    bands: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """The quantiles at the two levels, which replace the interval of the mean."""
    runs: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """A column for each run to draw."""

    def caption(self, *, has_bands: bool) -> str:
        """Say what the bands and the thin lines are."""
        low, high = self.levels if self.bands else (0, 0)
        quantiles = f"Lines: means. Bands: {100 * low:g}% to {100 * high:g}% quantiles of the runs"
        parts = [quantiles if self.bands else BANDS] if has_bands else []
        return ". ".join([*parts, *(["Thin lines: single runs"] if self.runs else [])])


def draw_curves(
    ax: Axes | None,
    x: NDArray[Any],
    lines: Mapping[str, Sequence[NDArray[np.float64]]],
    x_label: str,
    y_label: str,
    *,
    log_x: bool = False,
    guides: Mapping[str, NDArray[np.float64]] | None = None,
    marker: str = "",
    spread: Spread | None = None,
) -> Axes:
    """Draw each label's means with a 95% band from their standard errors, and any guides from theory."""
    ax, spread = axes_or_new(ax), spread or Spread()
    handles, has_bands, marker = [], False, "o" if len(x) == 1 else marker
    styles = line_styles(list(lines), len(Legend.of(ax).lines))
    for style, (label, (mean, error)) in zip(styles, lines.items(), strict=True):
        handles += ax.plot(x, mean, label=as_text(label), linewidth=1.1, marker=marker, markersize=3, **style)
        low, high = spread.bands.get(label, (mean - Z_95 * error, mean + Z_95 * error))
        if spread.bands or (len(lines) <= MOST_LEGEND_ENTRIES and np.isfinite(error).any()):
            has_bands = True
            ax.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)
        if spread.runs:
            ax.plot(x, spread.runs[label], color=style["color"], alpha=0.4, linewidth=0.4, zorder=1.5)
    references = []
    for label, heights in (guides or {}).items():
        references += ax.plot(x, heights, label=as_text(label), **GUIDE)
    ax.margins(x=0.01)
    if log_x:
        ax.set_xscale("log")
    elif x.dtype.kind in "iu":
        whole_ticks(ax.xaxis)
    if x.dtype.kind in "iu" and x[-1] < 10**6:
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return finish(ax, handles, x_label, y_label, references, spread.caption(has_bands=has_bands))


def draw_study(
    ax: Axes | None, lines: Sequence[Line], scores: Mapping[str, tuple[float, float]], y_label: str
) -> Axes:
    """Draw each label's mean, with a 95% band, at its setting. A rule with none is a level line."""
    ax = axes_or_new(ax)
    scale_settings(ax, np.unique([value for line in lines if line.setting for value, _ in line.points]))
    settings = list(dict.fromkeys(line.setting for line in lines if line.setting))
    handles: list[Artist] = []
    styles = line_styles([line.name for line in lines], len(Legend.of(ax).lines))
    for style, line in zip(styles, lines, strict=True):
        band = {"color": style["color"], "alpha": 0.2, "linewidth": 0}
        x, mean, error = np.transpose([(value, *scores[label]) for value, label in line.points])
        low, high = mean - Z_95 * np.nan_to_num(error), mean + Z_95 * np.nan_to_num(error)
        if line.setting:
            name = as_text(
                f"{line.name}: {line.setting.replace('_', ' ')}" if len(settings) > 1 else line.name
            )
            handles += ax.plot(x, mean, label=name, linewidth=1.1, marker="o", markersize=3, **style)
            ax.fill_between(x, low, high, **band)
        else:
            handles.append(ax.axhline(mean[0], label=as_text(line.name), linewidth=1.1, **style))
            ax.axhspan(low[0], high[0], **band)
    return finish(ax, handles, in_words(", ".join(settings)), y_label, title=BANDS)


def in_words(names: str) -> str:
    """Write the names of settings as the label of an axis. A symbol keeps its case.

    >>> [in_words(name) for name in ("step_size", "epsilon.rate", "c", "c, initial")]
    ['Step size', 'Epsilon rate', 'c', 'c, initial']
    """
    words = names.replace("_", " ").replace(".", " ")
    return words[0].upper() + words[1:] if words[1:2].isalpha() else words


def draw_levels(ax: Axes, levels: Mapping[str, float]) -> None:
    """Draw a level line for each label, such as the best that is possible."""
    for label, height in levels.items():
        ax.axhline(height, **GUIDE)
        place: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        ax.annotate(as_text(label), (0, height), (4, 2), fontsize="small", color=GUIDE["color"], **place)


def scale_settings(ax: Axes, values: NDArray[np.float64]) -> None:
    """Make the axis logarithmic if that spreads these sorted values more evenly; 0 then sits at its left."""
    positive = values[values > 0]
    if len(positive) < 2 or values[0] < 0:
        return
    logs = np.log2(positive)
    places = logs if values[0] > 0 else np.append(logs[0] - np.diff(logs).mean(), logs)
    if np.diff(places).max() / np.ptp(places) >= np.diff(values).max() / np.ptp(values):
        return
    base = 2 if (logs % 1 == 0).all() else 10
    if values[0] > 0:
        ax.set_xscale("log", base=base)
    else:
        ax.set_xscale("symlog", base=base, linthresh=base ** np.floor(logs[0] / np.log2(base)), linscale=0.5)
    if np.diff(places).min() > np.ptp(places) / 12:
        ax.set_xticks(values)
        ax.minorticks_off()
    ax.xaxis.set_major_formatter(lambda x, _: f"1/{1 / x:.0f}" if base == 2 and 0 < x < 1 else f"{x:.4g}")
