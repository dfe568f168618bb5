"""Values and policies over the states of any problem: a maze, a grid of coordinates, or a row of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from regretless.base.errors import InputError
from regretless.problems.mdp.layout import Layout
from regretless.problems.mdp.maze import Maze
from regretless.problems.mdp.maze_grid import GOAL, WALL
from regretless.results import animations, heat_maps, maze_plots
from regretless.results.episodes import Episode
from regretless.results.panels import Panel, layout_of
from regretless.results.plots import as_text, axes_or_new, finish, panels_in, set_title, whole_ticks
from regretless.results.styles import line_styles


def draw(problem: Any, panels: Sequence[Panel], measure: str, ax: Axes | None) -> Axes:
    """Draw the "values" or the "policy" of each panel. A maze shows both."""
    ax = axes_or_new(ax)
    layout = layout_of(problem)
    if isinstance(problem, Maze):
        draw_mazes(ax, problem, panels)
    elif len(layout.axes) > 1:
        draw_grids(ax, problem, layout, panels, measure)
    elif measure == "values":
        draw_value_lines(ax, problem, layout, panels)
    else:
        draw_action_dots(ax, problem, layout, panels)
    return ax


def animate_episode(problem: Any, panel: Panel, episode: Episode) -> FuncAnimation:
    """Move a marker through an episode's numbered states, over the picture of a panel's values."""
    ax, layout = animations.new_axes(), layout_of(problem)
    if len(layout.axes) > 2:
        raise InputError(f"{problem} has {len(layout.axes)} coordinates, and an animation has room for two")
    draw(problem, [panel._replace(path=None)], "values", ax)
    first, *others = (problem if isinstance(problem, Maze) else layout).coordinates[episode.states].T
    x, y = (others[0], first) if others else (first, np.asarray(panel.values)[episode.states])
    return animations.of_episode(ax, animations.marker_on(ax, x, y), episode)


def value_colours(problem: Any, panels: Sequence[Panel], states: Any) -> Any:
    """Return one scale for the values of these states in all the panels."""
    shown = [
        panel.values[states[known(problem, panel)[states]]] for panel in panels if panel.values is not None
    ]
    return ScalarMappable(heat_maps.common_scale(shown), heat_maps.HEAT)


def known(problem: Any, panel: Panel) -> Any:
    """Mark the states that have something to show."""
    acting = problem.legal.any(axis=1)
    return acting if panel.unvisited is None else acting & ~panel.unvisited


def name_panels(places: Sequence[Axes], titles: Sequence[str]) -> None:
    """Give each panel its title, and explain any hatching once."""
    for place, title in zip(places, titles, strict=True):
        set_title(place, title)
    hatched = [
        place
        for place in places
        if any(each.get_label() == heat_maps.UNVISITED for each in place.collections)
    ]
    if hatched:
        hatched[-1].set_xlabel(f"{hatched[-1].get_xlabel()}\n{heat_maps.UNVISITED}".strip())


def draw_mazes(ax: Axes, maze: Maze, panels: Sequence[Panel]) -> None:
    """Draw the maze once for each panel."""
    colours = value_colours(maze, panels, np.arange(maze.states))
    places = panels_in(ax, len(panels), maze.shape[0] / maze.shape[1])
    for place, panel in zip(places, panels, strict=True):
        maze_plots.draw(place, maze, panel, colours.norm)
    name_panels(places, [panel.title for panel in panels])
    heat_maps.add_colour_bar(places, colours, "Value")


def draw_grids(ax: Axes, problem: Any, layout: Layout, panels: Sequence[Panel], measure: str) -> None:
    """Draw a heat map over two coordinates, for each panel and each value of a third."""
    coordinates = layout.coordinates[:, : len(layout.axes)]
    states = (
        np.arange(problem.states) if layout.is_map else np.unique(coordinates, return_index=True, axis=0)[1]
    )
    layers = {"": states}
    if len(layout.axes) > 2:
        third = coordinates[states, 2]
        layers = {
            layout.layers[each] if layout.layers else f"{layout.axes[2]}: {each}": states[third == each]
            for each in np.unique(third)
        }
    low, high = coordinates.min(axis=0)[:2], coordinates.max(axis=0)[:2]
    extent = (low[1] - 0.5, high[1] + 0.5, low[0] - 0.5, high[0] + 0.5)
    shape, cells = tuple(high - low + 1), coordinates[:, :2] - low
    cases = [
        (panel, name, best_in_each(cells, layer, problem, panel))
        for panel in panels
        for name, layer in layers.items()
    ]
    if measure == "values":
        colours = value_colours(problem, panels, np.concatenate([shown for *_, shown in cases]))
        colours.set_cmap(heat_maps.HEAT if layout.is_map else heat_maps.FULL_RANGE)
    else:
        colours = heat_maps.action_colours(problem.actions)

    places = panels_in(ax, len(cases), shape[0] / shape[1])
    for place, (panel, _, shown) in zip(places, cases, strict=True):
        heights: Any = panel.values if measure == "values" else np.asarray(panel.choices).argmax(axis=1)
        grid, unvisited = np.full(shape, np.nan), np.zeros(shape, bool)
        grid[*cells[shown].T] = np.where(known(problem, panel), heights, np.nan)[shown]
        place.imshow(grid, colours.cmap, colours.norm, origin="lower", extent=extent, interpolation="nearest")
        if panel.unvisited is not None:
            unvisited[*cells[shown].T] = panel.unvisited[shown]
            heat_maps.shade_unvisited(place, unvisited, low)
        place.set(ylabel=layout.axes[0], xlabel=layout.axes[1])
        whole_ticks(place.xaxis)
        whole_ticks(place.yaxis)
        if layout.is_map:
            draw_map(place, coordinates, shown[~problem.legal[shown].any(axis=1)], panel)
    name_panels(places, ["\n".join(filter(None, (panel.title, name))) for panel, name, _ in cases])
    if measure == "values":
        heat_maps.add_colour_bar(places, colours, "Highest value in the cell" if layout.is_map else "Value")
    else:
        bar = heat_maps.add_colour_bar(places, colours, layout.action_name)
        bar.set_ticks(range(problem.actions), labels=list(map(str, layout.actions or range(problem.actions))))


def best_in_each(cells: Any, states: Any, problem: Any, panel: Panel) -> Any:
    """Of the states that share a cell, keep the one with the highest known value."""
    values = np.where(known(problem, panel), np.asarray(panel.values), -np.inf)
    best_first = states[np.argsort(-values[states], kind="stable")]
    return best_first[np.unique(cells[best_first], return_index=True, axis=0)[1]]


def draw_map(ax: Axes, coordinates: Any, endings: Any, panel: Panel) -> None:
    """Count rows downwards, darken what is no cell, and draw the endings and the path."""
    ax.invert_yaxis()
    ax.set_facecolor(maze_plots.FILLS[WALL])
    ax.plot(*coordinates[endings, ::-1].T, "s", color=maze_plots.FILLS[GOAL])
    if panel.path:
        ax.plot(*coordinates[panel.path, ::-1].T, "o-", color=heat_maps.PATH_COLOUR, markersize=3)


def draw_value_lines(ax: Axes, problem: Any, layout: Layout, panels: Sequence[Panel]) -> None:
    """Draw each panel's values as a line over the states."""
    handles = []
    for panel, style in zip(panels, line_styles([panel.title for panel in panels]), strict=True):
        values = np.where(known(problem, panel), np.asarray(panel.values), np.nan)
        marker = "o" if problem.states <= 20 else ""
        handles += ax.plot(
            layout.coordinates[:, 0], values, label=as_text(panel.title), marker=marker, **style
        )
    whole_ticks(ax.xaxis)
    finish(ax, handles if panels[0].title else [], layout.axes[0], "Value")


def draw_action_dots(ax: Axes, problem: Any, layout: Layout, panels: Sequence[Panel]) -> None:
    """Mark each state's first action, and more faintly any others that the policy allows."""
    for place, panel in zip(panels_in(ax, len(panels), 0.6), panels, strict=True):
        states, actions = np.nonzero(np.asarray(panel.choices) * known(problem, panel)[:, None])
        is_first, x = np.diff(states, prepend=-1) > 0, layout.coordinates[states, 0]
        handles = place.plot(x[is_first], actions[is_first], "o", markersize=4, label="first choice")
        handles += place.plot(
            x[~is_first], actions[~is_first], "x", color="0.6", markersize=3, label="others"
        )
        if layout.actions:
            place.set_yticks(range(problem.actions), list(map(str, layout.actions)))
        else:
            whole_ticks(place.yaxis)
        finish(place, [] if is_first.all() else handles, layout.axes[0], layout.action_name)
        place.set_title(as_text(panel.title), fontsize="medium", loc="right")
