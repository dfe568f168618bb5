"""Animations that play in a notebook, on figures of their own, which need no window."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from regretless.results.episodes import Episode
from regretless.results.heat_maps import PATH_COLOUR
from regretless.results.plots import SIZE_INCHES

MOST_FRAMES = 100
FRAME_MILLISECONDS = 200
MOST_MILLISECONDS = 8000
OUTLINE = [withStroke(linewidth=2.5, foreground="white")]


class NotebookAnimation(FuncAnimation):
    """An animation that plays by itself in a notebook, and writes GIFs with no outside program."""

    def save(self, filename: Any, writer: Any = None, *arguments: Any, **keywords: Any) -> None:
        is_gif = str(filename).lower().endswith(".gif")
        super().save(filename, writer or ("pillow" if is_gif else None), *arguments, **keywords)

    def _repr_html_(self) -> str:
        return self.to_jshtml()


def new_axes() -> Axes:
    """Return the axes of a figure that pyplot does not know, so that a notebook shows only the animation."""
    return Figure(figsize=SIZE_INCHES, layout="constrained").add_subplot()


def animation(ax: Axes, show: Callable[[int], Any], frames: list[int]) -> FuncAnimation:
    """Call `show` with each frame's number."""
    figure: Any = ax.figure
    show(frames[0])
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # so that frames neither jitter nor wait for a new layout
    interval = min(FRAME_MILLISECONDS, MOST_MILLISECONDS // len(frames))
    return NotebookAnimation(figure, show, frames, interval=interval, repeat_delay=2000)


def marker_on(ax: Axes, x: ArrayLike, y: ArrayLike) -> Callable[[int], None]:
    """Return the function that puts a marker at a step's point, with a line through those before."""
    points = np.array([x, y], float)
    (line,) = ax.plot([], [], color=PATH_COLOUR, linewidth=1.5, path_effects=OUTLINE, zorder=5)
    (marker,) = ax.plot([], [], "o", color=PATH_COLOUR, markeredgecolor="white", markersize=12, zorder=6)

    def show(step: int) -> None:
        line.set_data(points[:, : step + 1])
        marker.set_data(points[:, step : step + 1])

    return show


def of_episode(ax: Axes, show: Callable[[int], None], episode: Episode) -> FuncAnimation:
    """Show an episode step by step, with its reward so far. A long one skips steps."""
    steps, earned = len(episode.rewards), np.append(0, np.cumsum(episode.rewards))

    def show_with_title(step: int) -> None:
        show(step)
        ending = ", cut short" if episode.cut and step == steps else ""
        ax.figure.suptitle(f"Step {step:,} of {steps:,}{ending}. Reward so far: {earned[step]:.6g}")

    frames = np.linspace(0, steps, min(steps + 1, MOST_FRAMES)).round().astype(int)
    return animation(ax, show_with_title, frames.tolist())
