"""Mountain car."""

from dataclasses import dataclass
from typing import Any

from regretless.base.fields import Count, NonNegative
from regretless.base.spaces import Interval
from regretless.primitives import Stream, cos
from regretless.problems.environments.base import Environment, fixed

LEFT, GOAL, TOP_SPEED = -1.2, 0.5, 0.07


@dataclass(frozen=True, kw_only=True)
class mountain_car(Environment):
    """A car in a valley is too weak to climb to the goal on the right, and must first swing away from it.

    A state is (position, velocity). The actions are 0 to push left, 1 to coast and 2 to push right. Each step
    pays -1, until the position reaches 0.5. The dynamics are those of Gymnasium's MountainCar-v0, which cuts
    episodes at 200 steps.

    force, gravity: the change of velocity from the engine, and at the steepest slope.

    >>> import regretless as rl
    >>> curves = rl.simulate(rl.mountain_car(), rl.SarsaLambda(), episodes=100, runs=8, rng=0).curves()
    >>> bool(curves.length.tail(10).mean() < 200)
    True

    Moore (1990); Sutton and Barto (2018), example 10.1.
    """

    states: Any = (Interval(LEFT, GOAL), Interval(-TOP_SPEED, TOP_SPEED))
    actions: Count = fixed(3)
    names: Any = ("position", "velocity")
    force: NonNegative = 0.001
    gravity: NonNegative = 0.0025

    def start(self, rng: Stream) -> tuple[float, float]:
        return rng.uniform(-0.6, -0.4), 0.0

    def step(self, state: Any, action: int, rng: Stream) -> tuple[Any, float, bool]:
        position, velocity = state
        velocity += (float(action) - 1) * self.force - self.gravity * cos(3 * position)
        velocity = min(max(velocity, -TOP_SPEED), TOP_SPEED)
        position += velocity
        if position <= LEFT:
            position, velocity = LEFT, 0.0
        return (position, velocity), -1.0, position >= GOAL
