"""What the heat maps of mazes and of other problems share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, Normalize
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.results.styles import COLOURS

# Without its darkest part, so that black walls and arrows show on every value.
HEAT = ListedColormap(colormaps["Blues"](np.linspace(0.03, 0.7, 256)))
FULL_RANGE = colormaps["Spectral"]
"""For maps with nothing drawn over them: its many hues show small differences."""
PATH_COLOUR = COLOURS[1]
UNVISITED = "Hatched: unvisited, or nothing learned"
CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def common_scale(values: Sequence[Floats]) -> Normalize:
    """Return one colour scale for several maps."""
    every = np.concatenate([np.zeros(0), *values])
    finite = every[np.isfinite(every)]
    return Normalize(finite.min(), finite.max()) if len(finite) else Normalize(0, 1)


def action_colours(actions: int) -> ScalarMappable:
    """Return a colour for each action."""
    return ScalarMappable(Normalize(-0.5, actions - 0.5), colormaps["coolwarm"].resampled(actions))


def add_colour_bar(panels: Sequence[Axes], colours: ScalarMappable, label: str) -> Colorbar:
    """Put one scale beside all the panels."""
    figure = panels[0].figure
    if len(panels) == 1:
        return figure.colorbar(colours, cax=panels[0].inset_axes((1.03, 0, 0.035, 1)), label=label)
    return figure.colorbar(colours, ax=list(panels), label=label, shrink=0.7, aspect=25, pad=0.02)


def shade_unvisited(ax: Axes, unvisited: NDArray[np.bool_], origin: Any = (0, 0)) -> None:
    """Hatch cells, given by row and column from the one at `origin`, and say what that means."""
    if unvisited.any():
        centres = (np.argwhere(unvisited) + origin)[:, None, ::-1]
        squares: Any = centres + CORNERS
        style: dict[str, Any] = {"facecolor": "white", "edgecolor": "0.6", "hatch": "////", "linewidth": 0}
        ax.add_collection(PolyCollection(squares, label=UNVISITED, **style), autolim=False)
