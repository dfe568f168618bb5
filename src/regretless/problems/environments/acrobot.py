"""The acrobot."""

from dataclasses import dataclass
from math import atan2, pi
from typing import Any

import numpy as np

from regretless.base.fields import Count, Positive
from regretless.base.spaces import Interval
from regretless.primitives import Stream, cos, sin
from regretless.problems.environments.base import Environment, fixed

SECONDS, GRAVITY = 0.2, 9.8
TOP_SPEEDS = 4 * pi, 9 * pi


@dataclass(frozen=True, kw_only=True)
class acrobot(Environment):
    """Swing the tip of two hanging links one length above their pivot, with a motor only between them.

    A state is the two joints' angles and then their velocities. The actions 0, 1 and 2 give a negative, no
    and a positive torque. Each step pays -1, and the last 0. The dynamics and the time limit are those of
    Gymnasium's Acrobot-v1, whose observations of cosines and sines a greedy policy takes too.

    torque: the motor's. Each link has length 1, mass 1 and moment of inertia 1.

    >>> import regretless as rl
    >>> curves = rl.simulate(rl.acrobot(), rl.SarsaLambda(), episodes=100, runs=8, rng=0).curves()
    >>> bool(curves.length.tail(10).mean() < 250)
    True

    Sutton (1996).
    """

    states: Any = (Interval(-pi, pi), Interval(-pi, pi), *(Interval(-top, top) for top in TOP_SPEEDS))
    actions: Count = fixed(3)
    names: Any = ("angle_1", "angle_2", "velocity_1", "velocity_2")
    time_limit: Count | None = 500
    torque: Positive = 1.0

    def start(self, rng: Stream) -> tuple[float, ...]:
        return tuple(rng.uniform(-0.1, 0.1) for _ in self.states)

    def step(self, state: Any, action: int, rng: Stream) -> tuple[Any, float, bool]:
        torque, slope, mean = (float(action) - 1) * self.torque, (0.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0)
        for stage in range(4):  # of Runge and Kutta's method
            slope = rates(moved(state, slope, (0, SECONDS / 2, SECONDS / 2, SECONDS)[stage]), torque)
            mean = moved(mean, slope, (1 / 6, 1 / 3, 1 / 3, 1 / 6)[stage])
        first, second, first_speed, second_speed = moved(state, mean, SECONDS)
        is_up = -cos(first) - cos(first + second) > 1
        state = (
            wrapped(first),
            wrapped(second),
            within(first_speed, TOP_SPEEDS[0]),
            within(second_speed, TOP_SPEEDS[1]),
        )
        return state, 0.0 if is_up else -1.0, is_up

    def state_of(self, observation: Any) -> Any:
        if np.shape(observation) != (6,):
            return observation
        cos_1, sin_1, cos_2, sin_2, *velocities = observation
        return atan2(sin_1, cos_1), atan2(sin_2, cos_2), *velocities


def rates(state: Any, torque: float) -> tuple[float, float, float, float]:
    """Return how fast each part of a state changes."""
    first, second, first_speed, second_speed = state
    bend = 0.5 * sin(second)
    inertia, coupling = 3.5 + cos(second), 1.25 + 0.5 * cos(second)
    lower = 0.5 * GRAVITY * sin(first + second)
    upper = lower + 1.5 * GRAVITY * sin(first) - bend * second_speed * (second_speed + 2 * first_speed)
    ratio = coupling / inertia
    second_rate = (torque + ratio * upper - bend * first_speed * first_speed - lower) / (
        1.25 - coupling * ratio
    )
    return first_speed, second_speed, -(coupling * second_rate + upper) / inertia, second_rate


def moved(state: Any, slope: Any, seconds: float) -> Any:
    """Follow a slope for some time."""
    return tuple(part + seconds * rate for part, rate in zip(state, slope, strict=True))


def wrapped(angle: float) -> float:
    """Return the same direction as an angle from -π to π."""
    return within(angle - 2 * pi * np.rint(angle / (2 * pi)), pi)


def within(value: float, bound: float) -> float:
    """Limit the size of a value."""
    return min(max(value, -bound), bound)
