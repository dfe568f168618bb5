"""Reading, generating and drawing mazes, and `regretless solve`."""

import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image
from support import command
from typer.testing import CliRunner

import regretless as rl
from regretless.cli.main import app

THICK = "S..#\n.#..\n...G\n"
THIN = "+--+--+--+\n|S       |\n+  +--+  +\n|     |  |\n+  +  +--+\n|  |   G |\n+--+--+--+\n"


def outcomes(maze, state, action):
    span = slice(*maze.offsets[4 * state + action :][:2])
    columns = (maze.next_state, maze.probability, maze.reward, maze.terminated)
    return sorted(zip(*(column[span].tolist() for column in columns), strict=True))


@pytest.mark.parametrize("text", [THICK, THIN])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n", 2),
        lambda text: "\n \n" + text.replace("\n", "\n\n", 1) + "\n\n",
        lambda text: "".join(f"    {line}\r" for line in text.splitlines()),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, saved, tmp_path):
    (tmp_path / "maze.txt").write_bytes(saved(text).encode())
    assert rl.Maze.read(tmp_path / "maze.txt") == rl.Maze.from_text(text) == rl.Maze.from_text(saved(text))


def test_other_ways_to_draw_the_same_maze():
    for text in ("S . . #\n. # . .\n. . . G", ["SFF#", "F#FF", "FFFG"]):
        assert rl.Maze(text) == rl.Maze(THICK)
    assert rl.Maze("#####\n#S G#\n#####") == rl.Maze("#####\n#S.G#\n#####")
    labelled = "+--+--+--+\n|S0 S1 S2|\n+  +--+  +\n|S3 S4|S5|\n+  +  +--+\n|S6|S7 S8|\n+--+--+--+"
    narrow = "+-----+\n|S    |\n+ +-+ +\n|   | |\n+ + +-+\n| |  G|\n+-----+"
    assert rl.Maze(labelled) == rl.Maze(narrow) == rl.Maze(THIN) == rl.three_by_three_maze()


MICROMOUSE = """
o---o---o---o
|     G   G |
o   o   o   o
|   | G   G |
o   o---o---o
| S |       |
o---o---o---o
"""
PACMAN = "%%%%%\n%  P%\n% %%%\n%.  %\n%%%%%"


@pytest.mark.parametrize(
    ("text", "marks", "shape", "moves"),
    [
        ("S.GG", None, (1, 4), 2),
        ("#S#\n   \n#G#", None, (3, 3), 2),
        ("S #G\n# # \n#   ", None, (3, 4), 7),
        ("S #G\n# #\n#\n", None, (3, 4), 7),
        ("\n    S #G\n    # # \n    #   \n    ", None, (3, 4), 7),
        ("S  \n## \nG  ", None, (3, 3), 6),
        ("  S\n ##\n  G", None, (3, 3), 6),
        ("S #G \n# #  \n#    ", None, (3, 4), 7),
        (" S  #\n ## #\n G  #", None, (3, 4), 6),
        (" S  #\n ## #\n G  #", {" ": "."}, (3, 5), 4),
        ("S#G\n   ", None, (2, 3), 4),
        (" #####  \n #S G#  \n #####  ", None, (3, 5), 2),
        (MICROMOUSE, None, (3, 3), 3),
        ("##B#\n   #\nA###", None, (3, 4), 4),
        ("3 4\n" + THICK, None, (3, 4), 5),
        ("4x3\n" + THICK, None, (3, 4), 5),
        ("3\n" + THIN, None, (3, 3), 4),
        (np.asarray(["SFFF", "FHFH", "FFFH", "HFFG"], dtype="c"), None, (4, 4), 6),
        ([["S", " ", "#"], ["#", " ", "G"]], None, (2, 3), 3),
        (THICK.splitlines(keepends=True), None, (3, 4), 5),
        (PACMAN, {"%": "#", "P": "S", ".": "G"}, (5, 5), 4),
        ("%P. G%", {"%": "#", "P": "S"}, (1, 6), 3),
        ([[1, 1, 1], [2, 0, 3]], {0: ".", 1: "#", 2: "S", 3: "G"}, (2, 3), 2),
        ("S G\n...", {" ": "#"}, (2, 3), 4),
        ("G.S", {"G": "S", "S": "G"}, (1, 3), 2),
        ("S,#,G\r\n,,\r\n", None, (2, 3), 4),
        ("2,3\nS, #, G\n., ., .", None, (2, 3), 4),
        ("2;1;3\n0;0;0", {0: ".", 1: "#", 2: "S", 3: "G"}, (2, 3), 4),
        ("S,G\n.,.", {",": "."}, (2, 3), 2),
    ],
    ids=range(29),
)
def test_mazes_as_others_draw_them(text, marks, shape, moves):
    maze = rl.Maze(text, marks=marks, step_reward=-1, goal_reward=-1, hole_reward=-99)
    assert (maze.shape, rl.solve(maze).start_value) == (shape, pytest.approx(-moves))


def test_thin_walls_are_not_offered():
    offered = [np.flatnonzero(row).tolist() for row in rl.three_by_three_maze().legal]
    assert offered == [[1, 2], [1, 3], [2, 3], [0, 1, 2], [2, 3], [0], [0], [0, 1], []]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nS..\n..\n..G", "line 3, column 3: this row is 2 characters long, but line 2 is 3"),
        ("S...\n...\n..G", "line 1, column 4"),
        ("  S..\n  .x.\n  ..G", "line 2, column 4: 'x' is not a cell"),
        ("S..\n. .\n..G", "line 2, column 2: ' ' is not a cell"),
        ("...\n..G", "no start; mark a cell from line 1, column 1 to line 2, column 3 with S"),
        ("S..", "no goal"),
        ("#####\n#S #\n#  G#\n#####", "line 2, column 5: this row is 4"),
        ("4 4\n" + THICK, "size 4 by 4, but the maze has 3 rows"),
        ("S%G", "as in marks={'%': '#'}"),
        ("s.G", "as in marks={'s': 'S'}"),
        ("S,.,.\n.,x,G", "line 2, column 2: 'x' is not a cell"),
        (" \n", "empty"),
        ("S.#\n\n.#G", "line 3, column 3: this goal is out of reach"),
        ("SHG", "line 1, column 3: this goal is out of reach"),
        ("SG#S", "line 1, column 4: this start cannot reach a goal"),
        ("+-+-+\n|S|G|\n+-+-+", "line 2, column 4: this goal is out of reach"),
        ("+-+-+\n|S G|", "line 2, column 1: the maze is not closed"),
        ("+---+\n|S G|\n+---+", "shares its cell"),
        ("+--+--+\n|S|  G|\n+--+--+", "line 2, column 3: '.' is not in line"),
        ("+-+-+\n|S ?|\n+-+-+", r"line 2, column 4: '\?' is not a cell"),
        ("+--+\n|S |\n+- +\n|G |\n+--+", "line 3, column 3: ' ' is a gap"),
        ("maze.txt", "use Maze.read"),
        (None, "must be a drawing"),
    ],
)
def test_a_bad_maze_gets_its_line_and_column(text, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Maze(text)


def test_a_file_in_another_encoding_is_named(tmp_path):
    (tmp_path / "maze.txt").write_text(THICK, encoding="utf-16")
    with pytest.raises(rl.InputError, match=r"maze\.txt: this is not UTF-8"):
        rl.Maze.read(tmp_path / "maze.txt")


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.sampled_from([THICK, THIN]), st.data())
def test_any_slip_of_the_pen_is_a_maze_or_a_message(text, data):
    start = data.draw(st.integers(0, len(text)))
    rest = text[start + data.draw(st.integers(0, 80)) :]
    with contextlib.suppress(rl.InputError):
        assert (
            rl.Maze(text[:start] + data.draw(st.text("SG#.HC+-| \n\t0\0é", max_size=3)) + rest).start.sum()
            == 1
        )


def test_rewards_bumps_and_slips():
    rewards = {"step_reward": -1, "goal_reward": 5, "hole_reward": -7, "cliff_reward": -9, "bump_reward": -2}
    maze = rl.Maze("SH#\n..G\n.C.", bump=True, slip=0.5, **rewards)
    assert outcomes(maze, 4, 1) == [(0, 0.25, -9, False), (1, 0.25, -7, True), (5, 0.5, 5, True)]
    assert outcomes(maze, 3, 3) == [(0, 0.25, -1, False), (3, 0.5, -2, False), (6, 0.25, -1, False)]
    assert pickle.loads(pickle.dumps(maze)).shape == (3, 3)


def test_a_fall_leads_to_any_start():
    maze = rl.Maze("SCS\n.G.")
    assert maze.start.tolist() == [0.5, 0, 0.5, 0, 0, 0]
    assert outcomes(maze, 2, 3) == [(0, 0.5, -100, False), (2, 0.5, -100, False)]
    assert outcomes(maze, 5, 3) == [(4, 1, 1, True)]


def test_the_wind_is_the_books_and_stops_at_walls():
    grid, wind = rl.windy_grid(), [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
    for state, action in np.argwhere(grid.legal):
        (row, column), (down, right) = divmod(state, 10), [(-1, 0), (0, 1), (1, 0), (0, -1)][action]
        expected = np.clip(row + down - wind[column], 0, 6) * 10 + np.clip(column + right, 0, 9)
        assert outcomes(grid, state, action)[0][0] == expected
    assert outcomes(rl.Maze("..\n.#\n.G\nS.", wind=[3, 0]), 6, 1)[0][0] == 5


@pytest.mark.parametrize(
    "setting",
    [{"slip": 20}, {"wind": [1]}, {"bump": "yes"}, {"goal_reward": np.nan}, {"marks": {"%": "wall"}}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(rl.InputError, match=f"^{next(iter(setting))} must "):
        rl.Maze(THICK, **setting)


@pytest.mark.parametrize("shape", [(1, 2), (5, 1), (7, 12)])
def test_a_generated_maze_is_a_tree_and_repeats(shape):
    maze = rl.Maze.generate(*shape, rng=3)
    assert maze.shape == shape
    assert maze.grid.passable().sum() == 2 * (maze.states - 1)
    assert maze == rl.Maze.generate(*shape, rng=3)
    assert not rl.Maze.generate(*shape, loops=1).grid.wall_right.any()


def test_seeds_give_different_mazes():
    assert rl.Maze.generate(6, 6, rng=0) != rl.Maze.generate(6, 6, rng=1)


def test_a_path_that_loops_is_cut_in_text_and_plot():
    looping = rl.solve(rl.Maze("S..G"), policy=[1, 1, 3, 0])
    assert looping.text().endswith("cut after 3 steps, without ending: S0 S1 S2 S1")
    ax = looping.plot(ax=Figure().add_subplot())
    assert "cut after 3 steps" in ax.get_xlabel()


def test_a_plot_shows_values_and_the_path():
    best, ax = rl.solve(rl.three_by_three_maze(), 0.9), Figure().add_subplot()
    assert best.plot(ax=ax) is ax
    assert ax.images[0].get_array()[0, 0] == pytest.approx(0.729)
    (line,) = (line for line in ax.lines if line.get_label() == "greedy path")
    assert line.get_xydata().tolist() == [[0, 0], [0, 1], [1, 1], [1, 2], [2, 2]]


def test_only_mazes_are_animated():
    with pytest.raises(rl.InputError, match="only a maze has"):
        rl.solve(rl.random_walk()).animate()


def test_an_animation_has_a_frame_for_each_step_back(tmp_path):
    rl.solve(rl.Maze("S..G"), 0.9).animate().save(tmp_path / "spread.gif")
    with Image.open(tmp_path / "spread.gif") as film:
        assert film.n_frames == 4


def test_the_command_solves_a_file(tmp_path):
    (tmp_path / "maze.txt").write_text(THIN)
    done = command("solve", "maze.txt", "--discount", 0.9, "--plot", "out/maze.png", cwd=tmp_path)
    assert "start value: 0.729\n" in done.stdout
    assert "S0 S3 S4 S7 S8" in done.stdout
    assert (tmp_path / "out" / "maze.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("FrozenLake-v1", "start value: 0.542025932"),
        ("cliff --discount 1", "start value: -13\n"),
        ("maze.txt --discount 1 --step-reward -2 --goal-reward 0 --bump", "start value: -8\n"),
        ("pacman.txt --discount 0.5 --marks %=#,P=S,.=G", "start value: 0.125\n"),
        ("pacman.txt", "marks is --marks"),
        ("cliff --discount 90", "discount is --discount"),
        ("Blackjack-v1", "regretless compare QLearning --problem"),
        ("blackjack --discount 1", "(20, 10, 0)  stick\n"),
        ("clif", "did you mean 'cliff'"),
        ("cliff --slip 0.1", "--slip is for maze files"),
        ("random_walk --plot walk.gif", "only a maze can be animated"),
        ("maze.txt --plot maze.txt", "--plot must end in"),
    ],
)
def test_what_the_command_says(arguments, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "maze.txt").write_text(THICK)
    (tmp_path / "pacman.txt").write_text(PACMAN)
    done = CliRunner().invoke(app, ["solve", *arguments.split()])
    assert expected in (str(done.exception) if isinstance(done.exception, rl.InputError) else done.stdout)


def test_on_ice_the_path_is_the_likeliest_route_to_the_goal():
    # The best move is away from the hole, so only a slip ever makes headway.
    path = rl.solve(rl.Maze("S..G\nHHH#", bump=True, slip=0.2), 0.999).path()
    assert (path, path.cut) == ([0, 1, 2, 3], False)
