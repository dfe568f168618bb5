"""The posterior of a normal mean whose variance is unknown: a Student t. `GaussianThompson` explains it."""

from regretless.base.memory import Declared, per_arm, per_run
from regretless.primitives import Memory, Number, Stream, any_lane, exp, sqrt, where
from regretless.primitives.elementary import point_on_circle, single_log
from regretless.primitives.samplers import single_uniform
from regretless.rules.index import put_untried_first
from regretless.rules.ranges import hoped_mean, note_reward, seen_range, seen_tables
from regretless.rules.selection import argmax
from regretless.rules.turn import Turn
from regretless.rules.variance import update_moments


def posterior_tables() -> dict[str, Declared]:
    """Declare each arm's moments, 1/n and latest draw, and what the arms pool."""
    return {
        "value": per_arm(),
        "squares": per_arm(),
        "inverse": per_arm(1.0),
        "score": per_arm(),
        "all_squares": per_run(),
        "surprise": per_run(),
        **seen_tables(),
    }


def update_posterior(memory: Memory, arm: Number, reward: Number) -> None:
    """Take in a reward."""
    note_reward(memory, arm, reward)
    square = update_moments(memory, arm, reward)
    memory.inverse[arm] = 1 / memory.observed[arm]
    memory.all_squares += square
    # Σd⁴/Σd² as a running mean, since a fourth power can overflow.
    memory.surprise += (square - memory.surprise) * (square / max(memory.all_squares, 1e-300))


def reward_variance(memory: Memory, arm: Number) -> Number:
    """Estimate the variance of an arm's rewards, with one imagined deviation among them."""
    squares, whole = memory.squares[arm], seen_range(memory)
    return where(squares > 0, squares + memory.surprise, whole * whole) * memory.inverse[arm]


def draw_leader(memory: Memory, turn: Turn, rng: Stream) -> Number:
    """Draw each arm's mean and return the arm with the highest, or else an untried arm."""
    for arm in range(len(memory.score)):
        # Bailey (1994): cos θ·sqrt(n·(U^(-2/n) - 1)) has Student's distribution with n degrees of freedom.
        stretch = exp(-2 * memory.inverse[arm] * float(single_log(single_uniform(rng)))) - 1
        _, cosine = point_on_circle(rng.next_word())
        deviation = float(cosine) * sqrt(reward_variance(memory, arm) * stretch)
        memory.score[arm] = hoped_mean(memory, arm) + deviation
    if any_lane(memory.arms_observed < len(memory.score)):
        put_untried_first(memory)
    return argmax(memory.score, turn, rng)
