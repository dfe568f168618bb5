"""The cart-pole."""

from dataclasses import dataclass
from math import radians
from typing import Any

from regretless.base.fields import Count, Positive
from regretless.base.spaces import Interval
from regretless.primitives import Stream, cos, sin
from regretless.problems.environments.base import Environment, fixed

TRACK, TILT, SECONDS = 2.4, radians(12), 0.02


@dataclass(frozen=True, kw_only=True)
class cart_pole(Environment):
    """Keep a pole upright on a cart, by pushing the cart left or right.

    A state is (position, velocity, angle, angular velocity). The actions are 0 to push left and 1 to push
    right. Each step pays 1, until the cart leaves the track or the pole tilts by over 12 degrees. The
    dynamics and the time limit are those of Gymnasium's CartPole-v1.

    force, gravity, cart_mass, pole_mass, half_length: in SI units.

    >>> import regretless as rl
    >>> curves = rl.simulate(rl.cart_pole(), rl.ActorCritic(), episodes=500, runs=8, rng=0).curves()
    >>> bool(curves.length.tail(50).mean() > 200)
    True

    Barto, Sutton and Anderson (1983).
    """

    states: Any = (
        Interval(-TRACK, TRACK),
        Interval(-3, 3, strict=False),
        Interval(-0.21, 0.21),
        Interval(-3.5, 3.5, strict=False),
    )
    actions: Count = fixed(2)
    names: Any = ("position", "velocity", "angle", "angular_velocity")
    time_limit: Count | None = 500
    force: Positive = 10.0
    gravity: Positive = 9.8
    cart_mass: Positive = 1.0
    pole_mass: Positive = 0.1
    half_length: Positive = 0.5

    def start(self, rng: Stream) -> tuple[float, ...]:
        return tuple(rng.uniform(-0.05, 0.05) for _ in self.states)

    def step(self, state: Any, action: int, rng: Stream) -> tuple[Any, float, bool]:
        position, velocity, angle, spin = state
        sine, cosine, mass = sin(angle), cos(angle), self.cart_mass + self.pole_mass
        share = self.pole_mass / mass
        push = (self.force if action == 1 else -self.force) * (
            1 / mass
        ) + share * self.half_length * spin * spin * sine
        turning = (self.gravity * sine - cosine * push) / (
            self.half_length * (4 / 3 - share * cosine * cosine)
        )
        acceleration = push - share * self.half_length * turning * cosine
        position, velocity = position + SECONDS * velocity, velocity + SECONDS * acceleration
        angle, spin = angle + SECONDS * spin, spin + SECONDS * turning
        return (position, velocity, angle, spin), 1.0, abs(position) > TRACK or abs(angle) > TILT
