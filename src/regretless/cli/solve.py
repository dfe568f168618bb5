"""`regretless solve`. Nothing heavy is imported until it runs."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import regretless
from regretless.base.errors import InputError, suggestion
from regretless.cli.flags import given, split_marks, split_numbers

if TYPE_CHECKING:
    from regretless.problems.mdp.model import MDP
    from regretless.results.solution import Solution

READY_MADE = (
    "three_by_three_maze",
    "gridworld",
    "small_gridworld",
    "car_rental",
    "gambler",
    "blackjack",
    "racetrack",
    "cliff",
    "windy_grid",
    "dyna_maze",
    "blocking_maze",
    "shortcut_maze",
    "short_corridor",
    "random_walk",
    "maximisation_bias",
    "river_swim",
    "baird",
)
DISCOUNT = 0.99


def option(text: str) -> Any:
    """Describe a flag."""
    return typer.Option(help=text)


def solve(
    problem: Annotated[
        str,
        typer.Argument(
            help=f"A maze file, a Gymnasium id such as FrozenLake-v1, or {', '.join(READY_MADE)}."
        ),
    ],
    discount: Annotated[float, option("From 0 to 1.")] = DISCOUNT,
    horizon: Annotated[int | None, option("Count only this many steps.")] = None,
    method: Annotated[
        str, option("Or value_iteration, policy_iteration, modified_policy_iteration.")
    ] = "auto",
    tolerance: Annotated[float | None, option("The largest error in a value. [default: 1e-8]")] = None,
    step_reward: Annotated[float | None, option("What a move pays. [default: 0]")] = None,
    goal_reward: Annotated[float | None, option("What entering a goal pays instead. [default: 1]")] = None,
    hole_reward: Annotated[float | None, option("What entering a hole pays instead. [default: 0]")] = None,
    cliff_reward: Annotated[float | None, option("What a fall pays instead. [default: -100]")] = None,
    bump_reward: Annotated[float | None, option("What hitting a wall pays instead.")] = None,
    bump: Annotated[bool, typer.Option("--bump", help="Offer moves into walls.")] = False,
    slip: Annotated[float | None, option("The chance of moving sideways. [default: 0]")] = None,
    wind: Annotated[str | None, option("Each column's push upwards, such as 0,1,1,0.")] = None,
    marks: Annotated[str | None, option('What other characters stand for, such as "%=#,P=S".')] = None,
    plot: Annotated[
        Path | None, option("Draw the values in a .png, .pdf or .svg file, or animate a maze in a .gif.")
    ] = None,
) -> None:
    """Find the best policy exactly, and print its values and path."""
    from regretless.cli.experiment_files import PICTURE_SUFFIXES
    from regretless.results.maze_views import fits_terminal

    if plot and plot.suffix.lower() not in (*PICTURE_SUFFIXES, ".gif"):
        raise InputError(f"--plot must end in .png, .pdf, .svg or .gif, got {str(plot)!r}")
    settings = given(
        step_reward=step_reward,
        goal_reward=goal_reward,
        hole_reward=hole_reward,
        cliff_reward=cliff_reward,
        bump_reward=bump_reward,
        bump=bump or None,
        slip=slip,
        wind=wind and split_numbers("--wind", wind),
        marks=marks and split_marks(marks),
    )
    built = find_problem(problem, settings)
    if plot and plot.suffix.lower() == ".gif" and not isinstance(built, regretless.Maze):
        raise InputError(f"only a maze can be animated, and {built} is not one; give --plot a .png file")
    solution = regretless.solve(built, discount, horizon=horizon, method=method, tolerance=tolerance)  # type: ignore[arg-type]
    print(repr(solution))
    if not isinstance(built, regretless.Maze):
        print(table_of(solution))
    elif not fits_terminal(built):
        path = solution.path()
        print(f"Path, {path.describe()}: {path.spell()}")
    if plot:
        save_picture(solution, plot)
        print(f"Wrote {plot}", file=sys.stderr)


def find_problem(name: str, settings: dict[str, Any]) -> MDP:
    """Read a maze file, or else make the problem that has this name."""
    from regretless.problems.gym import gym_model

    path = Path(name)
    if (path.exists() and not path.is_dir()) or path.suffix or path.name != name:
        return regretless.Maze.read(path, **settings)
    if name not in READY_MADE:
        import gymnasium

        if name not in gymnasium.registry:
            known = [
                *READY_MADE,
                *(key for key, spec in gymnasium.registry.items() if "toy_text" in str(spec.entry_point)),
            ]
            raise InputError(f"there is no file or problem called {name!r}; {suggestion(name, known)}")
    if settings:
        flag = next(iter(settings)).replace("_", "-")
        raise InputError(f"--{flag} is for maze files, and {name} is ready made; leave it out")
    if name in READY_MADE:
        return getattr(regretless, name)()  # type: ignore[no-any-return]
    environment = gym_model.make(name, {})
    if reason := gym_model.obstacle(environment):
        raise InputError(
            f"{name} cannot be read: {reason}; to learn it by playing, run "
            f"regretless compare QLearning --problem \"gymnasium.make('{name}')\""
        )
    return regretless.MDP.from_gymnasium(environment)


def table_of(solution: Solution) -> str:
    """List each state's action and value, with what they stand for where the problem says."""
    layout = solution.problem.layout
    lines = [f"{'state':>6} {'action':>6} {'value':>16}"]
    for state, (action, value) in enumerate(zip(solution.policy, solution.values, strict=True)):
        line = f"{state:>6} {action if action >= 0 else '':>6} {value:>16.8f}"
        if layout and len(layout.axes) > 1:
            line += f"  {tuple(layout.coordinates[state].tolist())}"
        if layout and layout.actions and action >= 0:
            line += f"  {layout.actions[action]}"
        lines.append(line)
    return "\n".join(lines)


def save_picture(solution: Solution, file: Path) -> None:
    """Write the plot or the animation, leaving an earlier file whole if that fails."""
    from regretless.results import files, report

    def write(draft: Path) -> None:
        if draft.suffix.lower() == ".gif":
            solution.animate().save(draft)
        else:
            draft.write_bytes(report.picture(solution, draft.name))

    files.write_all(file.parent, {file.name: write})
