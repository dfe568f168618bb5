"""Pictures of continuous states, and the problems and rules that the book's figures of them need."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import regretless as rl

pytestmark = pytest.mark.filterwarnings("ignore:Animation was deleted")
BAIRD = np.hstack([np.diag([2, 2, 2, 2, 2, 2, 1]), [[1]] * 6 + [[2]]])


@pytest.fixture
def ax():
    return Figure().add_subplot()


class Ramp(rl.Environment):
    """Starts anywhere, and pays its first part and ten times its third at once."""

    def start(self, rng):
        return rng.uniform(0, 1), rng.uniform(0, 10), rng.integers(2)

    def step(self, state, action, rng):
        return state, state[0] + 10 * state[2], True


@pytest.fixture(scope="module")
def ramp():
    problem = Ramp(states=(rl.Interval(0, 1), rl.Interval(0, 10), 2), names=("x", "y", "side"), actions=1)
    rule = rl.TDPrediction(step_size=0.3, features=rl.Polynomials(1))
    return rl.simulate(problem, rule, episodes=500_000, runs=1, rng=0)


def test_values_are_drawn_over_the_first_two_parts(ramp, ax):
    (image,) = ramp.plot_states(at={"side": 0}, ax=ax).images
    assert image.get_array().data == pytest.approx(np.tile(np.linspace(0, 1, 81), (81, 1)), abs=0.01)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")
    assert image.get_extent() == pytest.approx([0, 1, 0, 10], abs=0.07)
    assert "At side 0" in ax.get_title()


def test_values_are_drawn_over_any_part(ramp, ax):
    (line,) = ramp.plot_states(over="side", at={"x": 0.25}, ax=ax).lines
    assert line.get_xydata() == pytest.approx(np.array([[0, 0.25], [1, 10.25]]), abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"over": "z"}, "over"), ({"over": ["x", "x"]}, "one or two"), ({"at": {"side": 7}}, "side = 7")],
)
def test_a_part_that_does_not_exist_is_refused(ramp, options, message, ax):
    with pytest.raises(rl.InputError, match=message):
        ramp.plot_states(**options, ax=ax)


def test_the_car_is_animated_up_to_the_goal():
    result = rl.simulate(rl.mountain_car(), rl.SarsaLambda(), episodes=100, runs=4, rng=0)
    animation = result.animate_episode(rng=0)
    car = animation._fig.axes[0].lines[-1]
    assert -0.6 <= car.get_xdata()[0] <= -0.4
    animation._func(list(animation.new_frame_seq())[-1])
    assert car.get_xdata()[0] >= 0.5


def test_an_episode_of_ones_own_environment_is_animated_over_its_values(ramp):
    animation = ramp.animate_episode(rng=0)
    assert animation._fig.axes[0].images
    assert animation._fig.get_suptitle().startswith("Step 0 of 1.")


def test_the_long_walk_jumps_by_up_to_a_hundred():
    """Example 9.1, with the states numbered from 0."""
    walk = rl.random_walk(1000, left_reward=-1, jump=100)
    gaps = np.abs(np.subtract.outer(np.arange(1000), np.arange(1000)))
    off_left = np.maximum(100 - np.arange(1000), 0) / 200
    values = np.linalg.solve(np.eye(1000) - ((gaps > 0) & (gaps <= 100)) / 200, off_left[::-1] - off_left)
    assert rl.solve(walk).values == pytest.approx(values, abs=1e-7)


def test_bairds_weights_follow_equation_11_2(ax):
    weights = np.array([1, 1, 1, 1, 1, 1, 10, 1.0])
    behaviour = [[6 / 7, 1 / 7]] * 7
    rule = rl.OffPolicyTDPrediction(
        0.05, initial=weights, policy=[1] * 7, behaviour=behaviour, features=BAIRD
    )
    for step in rl.trace(rl.baird(), rule, steps=300, rng=0).itertuples():
        error = (0.99 * BAIRD[step.next_state] - BAIRD[step.state]) @ weights
        weights = weights + 0.01 * 7 * step.action * error * BAIRD[step.state]
    rl.simulate(rl.baird(), rule, steps=300, runs=1, rng=0).plot("weights", ax=ax)
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx(weights)
    assert weights[7] > 10
