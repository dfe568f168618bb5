"""What plots show, and that they say so."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from matplotlib.text import Text
from support import coins

import regretless as rl
from regretless.cli.solve import READY_MADE
from regretless.results.report import usual_plots


@pytest.fixture
def ax():
    return Figure().add_subplot()


def words(ax):
    return " ".join(text.get_text() for text in ax.figure.findobj(Text))


def test_two_results_on_one_axes_differ_in_colour_and_dashes_and_share_a_legend(ax):
    rules = rl.sweep(rl.EpsilonGreedy, epsilon=[0, 0.1, 0.5])
    for seed in (0, 1):
        rl.simulate(coins(), rules, steps=10, runs=10, rng=seed).plot(ax=ax)
    assert len({line.get_color() for line in ax.lines}) == 6
    assert len({repr(line._unscaled_dash_pattern) for line in ax.lines}) == 6
    assert len({text.get_text() for text in ax.get_legend().get_texts()}) == 6
    assert "95% confidence" in words(ax)


def test_learned_values_are_drawn_beside_the_true_ones(ax):
    rl.simulate(rl.random_walk(), rl.TDPrediction(discount=1), episodes=5, runs=5).plot("values", ax=ax)
    (truth,) = (line for line in ax.lines if line.get_label() == "true value")
    assert truth.get_ydata() == pytest.approx(np.arange(1, 6) / 6)


def test_panels_share_one_colour_scale(ax):
    rules = rl.sweep(rl.QLearning, step_size=[0.01, 0.9])
    rl.simulate(rl.cliff(), rules, episodes=20, runs=4).plot("maze", ax=ax)
    first, second = (each.images[0] for each in ax.figure.axes if each.images)
    assert first.get_clim() == second.get_clim()
    assert first.get_clim()[0] == min(first.get_array().min(), second.get_array().min())


def test_the_wind_is_shown(ax):
    rl.solve(rl.windy_grid()).plot(ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()][5:] == ["↑1", "↑2", "↑2", "↑1", "0"]


def test_a_cell_that_was_never_visited_has_no_value_and_no_arrow(ax):
    result = rl.simulate(rl.Maze("SG."), rl.QLearning(), episodes=5, runs=4)
    result.plot_maze(ax=ax)
    assert ax.images[0].get_array().mask.tolist() == [[False, True, True]]
    assert len(ax.findobj(Quiver)[0].U) == 1
    assert "unvisited" in words(ax)
    assert "?" in result.text().splitlines()[1]


def test_a_random_policy_has_all_its_arrows(ax):
    uniform = rl.solve(rl.small_gridworld(), policy="uniform")
    (arrows,) = uniform.plot(ax=ax).findobj(Quiver)
    directions = list(zip(np.sign(arrows.U), np.sign(arrows.V), strict=True))
    assert [directions.count(each) for each in set(directions)] == [14] * 4
    assert uniform.text().count("^>v<") == 14
    assert not uniform.path().cut


@pytest.mark.parametrize("name", [name for name in READY_MADE if name not in ("car_rental", "racetrack")])
def test_every_solution_can_be_drawn(name, ax):
    solution = rl.solve(getattr(rl, name)(), 0.9)
    solution.plot(ax=ax)
    solution.plot("policy", ax=ax.figure.add_subplot(2, 2, 1))
    assert sum(each.has_data() for each in ax.figure.axes) >= 2


def test_a_grid_of_states_is_drawn_by_its_coordinates(ax):
    best = rl.solve(rl.car_rental(cars=3), 0.9)
    assert best.plot(ax=ax).images[0].get_array()[2, 1] == best.values[best.problem.state_of((2, 1))]
    assert ax.get_ylabel() == "Cars at the first"


def test_the_reward_distributions_are_those_of_run_0(ax):
    result = rl.simulate(rl.GaussianBandit(arms=3, sd=0.1), rl.EpsilonGreedy(0.1), steps=1, runs=1, rng=0)
    *violins, marks = result.plot("distributions", ax=ax).collections
    means = result.arms(run=0)["mean"].tolist()
    assert [segment[0, 1] for segment in marks.get_segments()] == pytest.approx(means)
    assert [each.get_paths()[0].vertices[:, 1].mean() for each in violins] == pytest.approx(means, abs=0.1)


def test_the_results_of_a_study_share_one_colour_scale(ax):
    rl.simulate(rl.cliff(), rl.QLearning(), episodes=[2, 50], runs=4, rng=0).plot("maze", ax=ax)
    first, second = (each.images[0] for each in ax.figure.axes if each.images)
    assert first.get_clim()[1] <= 0
    assert first.get_clim() == second.get_clim()
    assert first.get_clim()[0] == min(first.get_array().min(), second.get_array().min())


def test_a_sweep_of_ten_lines_has_ten_colours_and_an_axis_in_words(ax):
    rules = rl.sweep(rl.NStepTDPrediction, n=range(1, 11), step_size=[0.1, 0.2])
    rl.simulate(rl.random_walk(), rules, episodes=2, runs=4).plot_sweep(setting="step_size", ax=ax)
    assert len({to_hex(line.get_color()) for line in ax.lines}) == 10
    assert ax.get_xlabel() == "Step size"


def test_blackjacks_panels_are_named_in_words(ax):
    rl.solve(rl.blackjack()).plot(ax=ax)
    assert [each.get_title() for each in ax.figure.axes if each.images] == ["No usable ace", "Usable ace"]


def test_a_mazes_report_has_the_maze_and_no_constant_curve():
    result = rl.simulate(rl.three_by_three_maze(), rl.QLearning(), episodes=20, runs=4, rng=0)
    assert list(usual_plots(result)) == ["maze.png", "length.png"]


def marker_positions(animation):
    marker = animation._fig.axes[0].lines[-1]
    positions = []
    for frame in animation.new_frame_seq():
        animation._func(frame)
        positions.append(tuple(marker.get_xydata()[0]))
    return positions


@pytest.mark.filterwarnings("ignore:Animation was deleted")
def test_an_episode_is_animated_cell_by_cell_and_plays_in_a_notebook():
    animation = rl.solve(rl.three_by_three_maze(), 0.9).animate_episode()
    assert marker_positions(animation) == [(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)]
    assert animation._fig.get_suptitle() == "Step 4 of 4. Reward so far: 1"
    assert animation._repr_html_().count("data:image/png") == 5


@pytest.mark.filterwarnings("ignore:Animation was deleted")
def test_an_endless_episode_is_cut():
    animation = rl.solve(rl.gridworld(), 0.9).animate_episode(rng=0)
    assert len(marker_positions(animation)) == 100
    assert "Step 200 of 200, cut short" in animation._fig.get_suptitle()
