"""Values and policies over continuous states, drawn over one or two of their parts."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from regretless.base import checks
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.spaces import Part, Space
from regretless.results import heat_maps
from regretless.results.plots import as_text, finish, in_words, panels_in, set_title, whole_ticks
from regretless.results.styles import line_styles

POINTS_ACROSS = 80


class Section(NamedTuple):
    """A grid of states in which one or two parts vary, and the others are held."""

    places: list[int]
    """Those of the parts that vary."""
    parts: list[Part]
    ticks: list[Floats]
    """The values that each of them takes."""
    held: dict[str, float]
    states: Floats
    """A row for each point, with the first of the parts varying fastest."""

    @classmethod
    def of(cls, space: Space, spans: Sequence[tuple[float, float]], over: Any, at: Any) -> Section:
        """Check which parts are to vary, by default the first two, and where others stay: in their middle."""
        at = {} if at is None else at
        if not isinstance(at, Mapping):
            raise InputError(f"at must be like {{{space.names[-1]!r}: 0}}, got {checks.shown(at)}")
        free = [name for name in space.names if name not in at]
        names = free[:2] if over is None else [over] if isinstance(over, str) else list(over)
        if not 1 <= len(set(names)) == len(names) <= 2:
            raise InputError(f"over must name one or two of {', '.join(free)}, got {checks.shown(over)}")
        places = [space.names.index(checks.choice("over", name, free)) for name in names]
        for name in at:
            checks.choice("a part in at", name, space.names)
        columns = [ticks_of(part, *span) for part, span in zip(space.parts, spans, strict=True)]
        middles = (each[len(each) // 2] for each in columns)
        point = space.point("at", [at.get(*each) for each in zip(space.names, middles, strict=True)])
        ticks = [columns[place] for place in places]
        states = np.tile(point, (math.prod(map(len, ticks)), 1))
        states[:, places] = np.reshape(np.meshgrid(*ticks), (len(ticks), -1)).T
        held = {name: value for name, value in zip(space.names, point, strict=True) if name not in names}
        return cls(places, [space.parts[place] for place in places], ticks, held, states)

    def caption(self) -> str:
        """Say where the other parts are held."""
        held = (f"{name.replace('_', ' ')} {round(value, 12):z.3g}" for name, value in self.held.items())
        return f"At {', '.join(held)}" if self.held else ""


def ticks_of(part: Part, low: float, high: float) -> Floats:
    """Return an odd number of values across an interval, or the values of a count."""
    if part.is_count:
        return np.arange(part.low, part.high + 1, math.ceil(part.size / POINTS_ACROSS), dtype=float)
    return np.linspace(low, high, POINTS_ACROSS + 1)


def draw(ax: Axes, section: Section, heights: Mapping[str, Floats], actions: int | None) -> Axes:
    """Draw a line or a heat map for each title. With `actions`, the heights are actions and not values."""
    label, names = "Action" if actions else "Value", [in_words(part.name) for part in section.parts]
    heights = {
        title: np.ma.masked_where(each < 0 if actions else ~np.isfinite(each), each)
        for title, each in heights.items()
    }
    if len(section.parts) == 1:
        lines = [
            ax.plot(section.ticks[0], line, label=as_text(title), **style)[0]
            for (title, line), style in zip(heights.items(), line_styles(list(heights)), strict=True)
        ]
        if actions:
            whole_ticks(ax.yaxis)
        return finish(ax, lines, as_text(names[0]), label, title=as_text(section.caption()))
    values = ScalarMappable(heat_maps.common_scale(list(heights.values())), heat_maps.FULL_RANGE)
    colours: Any = heat_maps.action_colours(actions) if actions else values
    panels, (x, y) = panels_in(ax, len(heights), 0.8), section.ticks
    extent = (*edges(x), *edges(y))
    for panel, (title, flat) in zip(panels, heights.items(), strict=True):
        style: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
        panel.imshow(flat.reshape(len(y), len(x)), colours.cmap, colours.norm, extent=extent, **style)
        panel.set(xlabel=as_text(names[0]), ylabel=as_text(names[1]))
        set_title(panel, f"{title}\n{section.caption()}".strip())
    bar = heat_maps.add_colour_bar(panels, colours, "Action (white: the best tie)" if actions else label)
    if actions:
        whole_ticks(bar.ax.yaxis)
    return ax


def edges(ticks: Floats) -> tuple[float, float]:
    """Return where the cells around some evenly spaced values begin and end."""
    half = (ticks[1] - ticks[0]) / 2 if len(ticks) > 1 else 0.5
    return ticks[0] - half, ticks[-1] + half
