"""The classic control problems as they would look, for animations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from regretless.base.checks import Floats
from regretless.problems.environments.acrobot import acrobot
from regretless.problems.environments.cart_pole import TRACK, cart_pole
from regretless.problems.environments.mountain_car import GOAL, LEFT, mountain_car
from regretless.results.heat_maps import PATH_COLOUR

GROUND: dict[str, Any] = {"color": "0.4", "linewidth": 1.5}


def valley(ax: Axes, states: Floats) -> Floats:
    """Draw the slope and the goal, and return the car's place at each step."""
    x = np.linspace(LEFT, GOAL + 0.1, 100)
    ax.plot(x, np.sin(3 * x) / 3, **GROUND)
    ax.plot([GOAL, GOAL], np.sin(3 * GOAL) / 3 + np.array([0, 0.12]), marker=">", markevery=[1], **GROUND)
    return np.array([[states[:, 0], np.sin(3 * states[:, 0]) / 3 + 0.025]])


def track(ax: Axes, states: Floats) -> Floats:
    """Draw the track, and return the two ends of the pole at each step."""
    ax.plot([-TRACK, TRACK], [0, 0], marker="|", **GROUND)
    position, angle = states[:, 0], states[:, 2]
    return np.array([[position, 0 * position], [position + np.sin(angle), np.cos(angle)]])


def bar(ax: Axes, states: Floats) -> Floats:
    """Draw the height to reach, and return the pivot, the joint and the tip at each step."""
    ax.plot([-2, 2], [1, 1], linestyle="dashed", **GROUND)
    angles = states[:, :2].cumsum(axis=1).T
    links = np.stack([np.sin(angles), -np.cos(angles)], axis=1)
    return np.concatenate([0 * links[:1], links.cumsum(axis=0)])


SCENES = {mountain_car: valley, cart_pole: track, acrobot: bar}
"""Each returns the joints of what moves, by joint, axis and step."""


def scene_of(environment: Any, ax: Axes, states: Floats) -> Callable[[int], None] | None:
    """Draw what stands still, and return the function that draws a step; or None for another problem."""
    scene = next((scene for kind, scene in SCENES.items() if isinstance(environment, kind)), None)
    if scene is None:
        return None
    joints = scene(ax, states)
    ax.update_datalim(joints.transpose(0, 2, 1).reshape(-1, 2))
    (body,) = ax.plot([], [], "o-", color=PATH_COLOUR, linewidth=5, markersize=14)
    ax.set(aspect="equal", xmargin=0.08, ymargin=0.08)
    ax.autoscale_view()
    ax.set_axis_off()
    return lambda step: body.set_data(joints[:, :, step].T)
