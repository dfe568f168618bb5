"""An experiment over time: its traffic, and its intervals. These functions take a column for each arm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.results.plots import GUIDE, as_text, axes_or_new, finish
from regretless.results.styles import COLOURS, line_styles

EARLY = 0.15
"""The share of the looks whose intervals are so wide that they may run off the plot."""


def draw_traffic(
    ax: Axes | None, edges: NDArray[Any], x_label: str, arms: Sequence[str], pulls: Floats
) -> Axes:
    """Stack each arm's share of the pulls between one edge and the next."""
    ax = axes_or_new(ax)
    shares = pulls / pulls.sum(axis=1, keepdims=True)
    colours = [style["color"] for style in line_styles(arms)]
    steps = np.vstack([shares, shares[-1]]).T
    handles = ax.stackplot(
        edges, steps, labels=list(map(as_text, arms)), colors=colours, step="post", linewidth=0
    )
    ax.set_ylim(0, 1)
    return finish(along(ax, edges), handles, x_label, "Share of the traffic")


def draw_intervals(
    ax: Axes | None,
    x: NDArray[Any],
    x_label: str,
    arms: Sequence[str],
    intervals: Floats,
    y_label: str,
    control: str | None = None,
) -> Axes:
    """Draw each arm's estimate in its band. `intervals` is indexed by estimate or limit, look and arm."""
    ax = axes_or_new(ax)
    late = intervals[:, int(EARLY * len(x)) :]
    finite = late[np.isfinite(late)]
    lowest, highest = (finite.min(), finite.max()) if len(finite) else (0, 0)
    room = 0.05 * (highest - lowest) or 1
    middle, low, high = np.clip(intervals, lowest - 2 * room, highest + 2 * room)
    handles, marker = [], "o" if len(x) == 1 else ""
    for place, (arm, style) in enumerate(zip(arms, line_styles(arms), strict=True)):
        if arm == control:
            handles.append(ax.axhline(0, label=as_text(arm), **GUIDE | {"color": style["color"]}))
            continue
        handles += ax.plot(x, middle[:, place], label=as_text(arm), linewidth=1.3, marker=marker, **style)
        if len(arms) <= len(COLOURS):
            ax.fill_between(x, low[:, place], high[:, place], color=style["color"], alpha=0.12, linewidth=0)
            ax.plot(x, low[:, place], x, high[:, place], color=style["color"], linewidth=0.5, alpha=0.6)
    ax.set_ylim(lowest - room, highest + room)
    return finish(along(ax, x), handles, x_label, as_text(y_label))


def along(ax: Axes, x: NDArray[Any]) -> Axes:
    """Mark the horizontal axis with dates, or with counts."""
    ax.margins(x=0)
    if x.dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    elif x.dtype.kind == "i":
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return ax
