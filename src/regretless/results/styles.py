"""Colours and legend entries that keep any number of lines apart."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

# Okabe and Ito's colours, which stay apart under every common colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
RAINBOW = ListedColormap(0.85 * colormaps["turbo"](np.arange(256))[:, :3])
"""For more lines than there are such colours. Their dashes differ too."""
DASHES = (
    "solid",
    (0, (4, 1.5)),
    (0, (1, 1)),
    (0, (5, 1.5, 1, 1.5)),
    (0, (9, 2)),
    (0, (4, 1, 1, 1, 1, 1)),
    (0, (2, 3)),
    (0, (9, 2, 3, 2)),
)
HATCHES = ("", "////", "....", "\\\\\\\\", "xxx", "----", "||||", "+++")
MARKERS = (".", "x", "+", "1", "*", "2", "|", "_")
"""There is one more of each than of the colours, so no pair comes round again."""
MOST_LEGEND_ENTRIES = 21


def families(labels: Sequence[str]) -> list[list[int]]:
    """Group the places of labels by what stands before their settings, unless that leaves too many groups."""
    places: dict[str, list[int]] = {}
    for place, label in enumerate(labels):
        places.setdefault(re.split("[(,]", label)[0], []).append(place)
    return list(places.values()) if len(places) <= len(COLOURS) else [list(range(len(labels)))]


def line_styles(labels: Sequence[str], taken: int = 0) -> list[dict[str, Any]]:
    """Give each line its own colour and dashes or, if there are too many, a shade of its family's colour.

    taken: how many styles the lines already on the axes have used.
    """
    if len(labels) <= MOST_LEGEND_ENTRIES:
        colours = COLOURS if len(labels) <= len(COLOURS) else RAINBOW(np.linspace(0, 1, len(labels)))
        return [
            {"color": colours[number % len(colours)], "linestyle": DASHES[number % len(DASHES)]}
            for number in range(taken, taken + len(labels))
        ]
    groups, styles = families(labels), dict[int, dict[str, Any]]()
    for colour, places in zip(np.roll(COLOURS, -taken), groups, strict=False):
        ramp = LinearSegmentedColormap.from_list("", [colour, "white"])
        depths = np.linspace(0, 1, len(places))
        shades = ramp(0.7 * depths) if len(groups) > 1 or taken else colormaps["viridis"](depths)
        styles |= {place: {"color": shade} for place, shade in zip(places, shades, strict=True)}
    return [styles[place] for place in range(len(labels))]


def in_legend(labels: Sequence[str]) -> Iterable[int]:
    """Return the places of all labels or, if there are too many, of a few from each family."""
    if len(labels) <= MOST_LEGEND_ENTRIES:
        return range(len(labels))
    groups = families(labels)
    shown = max(6 // len(groups), 2)
    return dict.fromkeys(
        places[round(at)] for places in groups for at in np.linspace(0, len(places) - 1, shown)
    )
