"""The book's problems against its figures and against plain code, and dynamic programming step by step."""

import gymnasium
import numpy as np
import pytest
from mdp_support import dense
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_near

import regretless as rl


def test_the_gridworlds_values_are_those_of_figures_3_2_and_3_5():
    random, best = (rl.solve(rl.gridworld(), 0.9, policy=policy).values for policy in ("uniform", None))
    assert_allclose(random[:10], [3.3, 8.8, 4.4, 5.3, 1.5, 1.5, 3.0, 2.3, 1.9, 0.5], atol=0.05)
    assert_allclose(best[:5], [22.0, 24.4, 22.0, 19.4, 17.5], atol=0.05)
    assert best[1] == pytest.approx(10 / (1 - 0.9**5))


def test_the_sweeps_of_figure_4_1():
    sweeps = rl.solve(rl.small_gridworld(), policy="uniform").sweeps([1, 2, 3, 10])
    top_rows = [
        [0, -1, -1, -1],
        [0, -1.75, -2, -2],
        [0, -2.4, -2.9, -3],
        [0, -6.1, -8.4, -9],
        [0, -14, -20, -22],
    ]
    assert_allclose(sweeps.values[:, :4], top_rows, atol=0.05)
    best = rl.solve(rl.small_gridworld())
    assert_allclose(rl.solve(best.problem, policy=sweeps.policies[2]).values, best.values)
    assert sweeps.choices[-1, 3].tolist() == [False, False, True, True]


@pytest.mark.parametrize("in_place", [False, True])
def test_the_gamblers_sweeps_are_those_of_a_plain_loop(in_place):
    values = [0.0] * 20 + [1.0]
    for _ in range(3):
        seen = values if in_place else list(values)
        for capital in range(1, 20):
            stakes = range(1, min(capital, 20 - capital) + 1)
            values[capital] = max(
                0.4 * seen[capital + stake] + 0.6 * seen[capital - stake] for stake in stakes
            )
    assert_allclose(rl.solve(rl.gambler(goal=20)).sweeps([3], in_place=in_place).values[0, :20], values[:20])


def test_with_a_good_coin_the_gambler_stakes_1():
    best, odds = rl.solve(rl.gambler(0.55, goal=20)), 0.45 / 0.55
    assert best.start_value == pytest.approx((1 - odds**10) / (1 - odds**20))
    assert set(best.policy[1:20]) == {1}


def test_a_day_of_car_rental_is_that_of_a_plain_sum():
    problem = rl.car_rental(cars=4, most_moved=2)
    onward, takings = np.zeros(25), -2 * 2
    counts = np.indices((25,) * 4).reshape(4, -1)
    chance = stats.poisson.pmf(counts, np.array([[3], [4], [3], [2]])).prod(axis=0)
    morning = np.array([[1], [4]])  # of 3 and 3, two were moved, and one of those had no room
    rented = np.minimum(counts[:2], morning)
    first, second = np.minimum(morning - rented + counts[2:], 4)
    np.add.at(onward, 5 * first + second, chance)
    takings += 10 * chance @ rented.sum(axis=0)
    ours, rewards = dense(problem)
    assert_allclose(ours[problem.state_of((3, 3)), 4], onward, atol=1e-9)
    assert rewards[problem.state_of((3, 3)), 4] == pytest.approx(takings)
    assert problem.legal[problem.state_of((1, 0))].tolist() == [False, False, True, True, False]


def test_policy_iteration_on_car_rental_takes_the_four_steps_of_figure_4_2():
    best = rl.solve(rl.car_rental(), 0.9)
    stages = best.improvements(5)
    moved = stages.policies[-1].reshape(21, 21) - 5
    assert len(stages.labels) == 5
    assert (moved[20, 0], moved[0, 20], moved[0, 0], moved[20, 20]) == (5, -4, 0, 0)
    assert (np.diff(stages.values, axis=0) > -1e-9).all()
    assert_allclose(stages.values[-1], best.values)


def test_blackjack_agrees_with_gymnasiums():
    game, environment = rl.blackjack(), gymnasium.make("Blackjack-v1", sab=True).unwrapped
    environment.reset(seed=0)
    rewards, starts = [], np.zeros(2)
    for _ in range(4000):
        (total, _, usable_ace), ended = environment.reset()[0], False
        while total < 12:
            total, _, usable_ace = environment.step(1)[0]
        starts += (total == 21, usable_ace)
        while not ended:
            (total, _, _), reward, ended, *_ = environment.step(int(total < 20))
        rewards.append(reward)
    exact = rl.solve(game, policy=game.coordinates[:, 0] < 20)
    assert_near(np.mean(rewards), stats.sem(rewards), exact.start_value)
    assert_allclose(
        starts / 4000,
        [game.start @ (game.coordinates[:, 0] == 21), game.start @ game.coordinates[:, 2]],
        atol=0.02,
    )
    assert exact.values[game.state_of((13, 2, True))] == pytest.approx(-0.27726, abs=2e-4)  # example 5.4
    assert game.start[200:].sum() == pytest.approx(2 * 4 / 13**2)


def test_the_best_blackjack_is_that_of_figure_5_2():
    game = rl.blackjack()
    policy = rl.solve(game).policy

    def least_sums_to_stick(usable_ace):
        return [
            next(total for total in range(12, 22) if policy[game.state_of((total, shown, usable_ace))] == 0)
            for shown in range(1, 11)
        ]

    assert least_sums_to_stick(True) == [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]
    assert least_sums_to_stick(False) == [17, 13, 13, 12, 12, 12, 17, 17, 17, 17]


def test_a_straight_racetrack():
    """Speeds of 1, 2, 3, 4 and 4 cover 14 cells. On the way to the next cell, a failure costs one step."""
    assert rl.solve(rl.racetrack("S" + "." * 13 + "G", noise=0)).start_value == pytest.approx(-5)
    assert rl.solve(rl.racetrack("SG", noise=0.2)).start_value == pytest.approx(-1 / 0.8)


def test_a_courses_track_is_read_from_its_file_and_may_turn_left(tmp_path):
    rows = ["#######", "#F....#", "#####.#", "#S....#", "#######"]
    (file := tmp_path / "track.txt").write_text("5,7\r\n" + "\r\n".join(rows), encoding="utf-8-sig")
    with pytest.raises(rl.InputError, match=r"turns left or down, give speeds=\(-4, 4\)"):
        rl.racetrack(file)
    track = rl.racetrack(str(file), speeds=(-2, 2))
    mirrored = rl.racetrack([row[::-1].replace("F", "x") for row in rows], marks={"x": "G"}, speeds=(-2, 2))
    assert rl.solve(track).start_value == pytest.approx(rl.solve(mirrored).start_value)
    # Speeds of 1, 2 and 3 cover six cells.
    assert rl.solve(rl.racetrack("G.....S", speeds=(-4, 4), noise=0)).start_value == pytest.approx(-3)


def test_a_car_cannot_jump_a_wall_or_stop():
    track = rl.racetrack("...G\nS.#.", noise=0)
    state, keep_going, brake = track.state_of((1, 1, 0, 2)), 4, 3
    assert dense(track)[0][state, keep_going, track.state_of((1, 0, 0, 0))] == 1
    assert not track.legal[track.state_of((1, 1, 0, 1)), brake]


def test_river_swim_rewards_the_far_end():
    river = rl.river_swim()
    onward, reward = dense(river)
    assert onward[2, 1].tolist() == pytest.approx([0, 0.05, 0.6, 0.35, 0, 0])
    assert reward[[0, 5], [0, 1]].tolist() == pytest.approx([0.005, 1])
    assert rl.solve(river, horizon=20, policy=[0] * 6).start_value == pytest.approx(0.1)
    assert rl.solve(river, horizon=20).policy.tolist() == [1] * 6


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rl.blackjack().state_of((5, 2, 0)), r"run from \(12, 1, 0\) to \(21, 10, 1\)"),
        (lambda: rl.gambler(40), "for 40%, write 0.4"),
        (lambda: rl.solve(rl.cliff(), horizon=3).sweeps(), "a horizon is solved backwards"),
        (lambda: rl.solve(rl.cliff()).sweeps([-1]), "a count of sweeps"),
        (lambda: rl.solve(rl.cliff()).improvements(0), "no finite value"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(rl.InputError, match=message):
        attempt()
