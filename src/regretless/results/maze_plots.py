"""Mazes in Matplotlib. Cell (row, column) is centred on x = column, y = row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba_array
from numpy.typing import NDArray

from regretless.base.checks import Floats
from regretless.problems.mdp.maze import COLUMN_STEP, ROW_STEP, Maze
from regretless.problems.mdp.maze_grid import CLIFF, FLOOR, GOAL, HOLE, WALL
from regretless.results import animations
from regretless.results.heat_maps import HEAT, PATH_COLOUR, add_colour_bar, common_scale, shade_unvisited
from regretless.results.panels import Panel
from regretless.results.paths import brief
from regretless.results.plots import as_text

FILLS = {WALL: "0.2", GOAL: "#7FD6A8", HOLE: "0.6", CLIFF: "#F2C279"}
HALO = [patheffects.withStroke(linewidth=2, foreground="white")]
# The least width of a cell, in points, at which each thing is legible.
ROOM_FOR_WALLS, ROOM_FOR_ARROWS, ROOM_FOR_LETTERS, ROOM_FOR_VALUES = 0.8, 5, 9, 26
MOST_LABELLED_ENDS = 100


def draw(ax: Axes, maze: Maze, panel: Panel, scale: Normalize) -> None:
    """Draw as much of the values, the actions and the path as there is room for."""
    room, known = cell_points(ax, maze), np.asarray(maze.legal.any(axis=1))
    if panel.unvisited is not None:
        known &= ~panel.unvisited
    if panel.values is not None:
        ax.imshow(heat_of(maze, panel.values, known), cmap=HEAT, norm=scale, interpolation="nearest")
    if panel.unvisited is not None:
        shade_unvisited(ax, panel.unvisited.reshape(maze.shape))
    draw_maze(ax, maze, room)
    has_numbers = panel.values is not None and room >= ROOM_FOR_VALUES
    if panel.values is not None and has_numbers:
        style: dict[str, Any] = {"size": min(room / 4.5, 10), "ha": "center", "va": "center"}
        for (row, column), value in zip(maze.coordinates[known], panel.values[known], strict=True):
            ax.text(column, row + 0.36, brief(value), path_effects=HALO, **style)
    if panel.choices is not None and room >= ROOM_FOR_ARROWS:
        draw_arrows(ax, maze, panel.choices * known[:, None], 0.35 if has_numbers else 0.6)
    captions = []
    if panel.path is not None:
        y, x = np.divmod(panel.path, maze.shape[1])
        width = np.clip(room / 5, 1, 7)
        ax.plot(
            x, y, color=PATH_COLOUR, linewidth=width, alpha=0.8, solid_capstyle="round", label="greedy path"
        )
        if panel.path.cut:
            ax.plot(x[-1], y[-1], "X", color=PATH_COLOUR, markersize=5 + 2 * width)
        captions.append(f"Greedy path: {panel.path.describe()}")
    if maze.wind:
        captions.insert(0, "Wind in each column")
    ax.set_xlabel("\n".join(captions), fontsize="small")


def draw_arrows(ax: Axes, maze: Maze, choices: NDArray[Any], length: float) -> None:
    """Draw a cell's only action through its middle, or several from there, each as long as it is likely."""
    states, actions = np.nonzero(choices)
    rows, columns = np.divmod(states, maze.shape[1])
    several = np.count_nonzero(choices, axis=1)[states] > 1
    lengths = length * np.where(several, 0.7 * choices[states, actions] / choices.max(axis=1)[states], 1)
    right, down = COLUMN_STEP[actions] * lengths, ROW_STEP[actions] * lengths
    back = np.where(several, 0, 0.5)
    in_cells: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1}
    head: dict[str, Any] = {"width": length / 12, "headwidth": 4, "headlength": 4, "headaxislength": 3.6}
    ax.quiver(columns - back * right, rows - back * down, right, down, zorder=3, **in_cells, **head)


def heat_of(maze: Maze, values: Floats, shown: NDArray[np.bool_]) -> Any:
    """Lay values out like the maze."""
    return np.ma.masked_array(values, ~shown | ~np.isfinite(values)).reshape(maze.shape)


def animate(maze: Maze, frames: Sequence[Floats], titles: Sequence[str]) -> FuncAnimation:
    """Animate heat maps, on one colour scale."""
    ax = animations.new_axes()
    heats = [heat_of(maze, frame, np.asarray(maze.legal.any(axis=1))) for frame in frames]
    scale = common_scale([heat.compressed() for heat in heats])
    image = ax.imshow(heats[-1], cmap=HEAT, norm=scale, interpolation="nearest")
    add_colour_bar([ax], image, "Value")
    draw_maze(ax, maze, cell_points(ax, maze))

    def show(number: int) -> None:
        image.set_data(heats[number])
        ax.set_title(as_text(titles[number]))

    return animations.animation(ax, show, list(range(len(heats))))


def cell_points(ax: Axes, maze: Maze) -> float:
    """Estimate how wide a cell will be drawn, in points."""
    box = ax.get_window_extent()
    return float(min(box.height / maze.shape[0], box.width / maze.shape[1]) * 72 / ax.figure.dpi)


def draw_maze(ax: Axes, maze: Maze, room: float) -> None:
    """Draw the walls and the marked cells."""
    cells = maze.grid.cells
    paint = np.zeros((*maze.shape, 4), np.uint8)
    for mark, colour in FILLS.items():
        paint[cells == mark] = 255 * to_rgba_array(colour)[0]
    ax.imshow(paint, interpolation="nearest" if room >= 1 else "antialiased")
    if room >= ROOM_FOR_WALLS:
        rows, columns = np.nonzero(maze.grid.wall_right)
        above, across = np.nonzero(maze.grid.wall_below)
        # One line with breaks draws far faster than a line for each wall.
        x = np.concatenate([columns[:, None] + [0.5, 0.5, np.nan], across[:, None] + [-0.5, 0.5, np.nan]])
        y = np.concatenate([rows[:, None] + [-0.5, 0.5, np.nan], above[:, None] + [0.5, 0.5, np.nan]])
        ax.plot(x.reshape(-1), y.reshape(-1), color="black", linewidth=min(room / 7, 3), label="_walls")
    if room >= ROOM_FOR_LETTERS:
        for row, column in np.argwhere(np.isin(cells, [GOAL, HOLE, CLIFF])):
            ax.text(column, row, cells[row, column], size=min(room / 2, 18), ha="center", va="center")
    in_corner = ~np.isin(cells, [FLOOR, *FILLS]) | ((cells == GOAL) & (room < ROOM_FOR_LETTERS))
    for row, column in np.argwhere(in_corner)[:MOST_LABELLED_ENDS]:
        style = {"size": np.clip(room / 4, 8, 16), "weight": "bold", "ha": "center", "va": "center"}
        ax.text(column - 0.3, row - 0.28, cells[row, column], path_effects=HALO, zorder=4, **style)
    ax.set(xticks=[], yticks=[], xlim=(-0.5, maze.shape[1] - 0.5), ylim=(maze.shape[0] - 0.5, -0.5))
    if maze.wind and room >= ROOM_FOR_LETTERS:
        gusts = [f"{'↑' if push > 0 else '↓'}{abs(push)}" if push else "0" for push in maze.wind]
        ax.set_xticks(range(len(gusts)), gusts, fontsize=min(room / 2, 10))
    ax.spines[:].set_linewidth(np.clip(room / 7, 0.8, 3))
