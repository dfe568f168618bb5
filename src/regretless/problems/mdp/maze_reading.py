"""Reads the two ways of drawing a maze in text: a character for each cell, or cells between thin walls."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.base.checks import shown
from regretless.base.errors import InputError
from regretless.problems.mdp.maze_grid import FLOOR, GOAL, MARKS, START, WALL, Grid

FROZEN = "F"
"""Gymnasium's letter for floor."""
LEGEND = "use S (start), G (goal), # (wall), . (floor), H (hole) or C (cliff)"
STATE_LABEL = re.compile(r"S?[0-9]+")
SIZE_LINE = re.compile(r"\s*([0-9]{1,9})(?:\s*[ \t,x×]\s*([0-9]{1,9}))?\s*")

Lines = dict[int, str]
"""The lines of a drawing, by their numbers in the text."""


@dataclass(frozen=True, eq=False)
class Drawing:
    """A rectangle of characters, with the line and column that each came from."""

    characters: NDArray[np.str_]
    lines: NDArray[np.int64]
    columns: NDArray[np.int64]

    def __getitem__(self, index: tuple[Any, Any]) -> Drawing:
        rows, columns = index
        return Drawing(self.characters[rows][:, columns], self.lines[rows], self.columns[columns])

    def has(self, wanted: str) -> NDArray[np.bool_]:
        """Mark the places that hold one of these characters."""
        return np.isin(self.characters, list(wanted))

    def refuse(self, wrong: NDArray[np.bool_], fault: str) -> None:
        """Raise for the first marked character."""
        if wrong.any():
            row, column = np.unravel_index(wrong.argmax(), wrong.shape)
            place = f"line {self.lines[row]}, column {self.columns[column]}"
            raise InputError(f"{place}: {shown(self.characters[row, column])} {fault}")


def parse(text: Any, marks: Any = None) -> Grid:
    """Read a maze in either format."""
    marks = checked_marks(marks)
    if isinstance(text, list | tuple) and all(isinstance(row, list | tuple) for row in text):
        marks.setdefault(" ", FLOOR)  # in a list of letters, a space never just parts two cells
    lines = dict(enumerate(as_text(text).removeprefix("\ufeff").splitlines(), 1))
    size = take_size(lines, marks)
    lines = without_separators(lines, marks)
    lines = translated(lines, {mark: meaning for mark, meaning in marks.items() if mark != " "})
    everything = "".join(lines.values()).lstrip()
    if not everything:
        raise InputError(f"the maze is empty; draw a row of cells on each line, and {LEGEND}")
    if START not in everything and GOAL not in everything:
        lines = translated(lines, {"A": START, "B": GOAL})
    if everything.startswith(("+", "o-")):
        grid = with_thin_walls(translated(lines, {"o": "+"}))
    else:
        grid = with_thick_walls(lines, marks)
    if size:
        require_size(size, grid)
    for mark, word in ((START, "start"), (GOAL, "goal")):
        if mark not in grid.cells:
            extent = f"from {grid.place(0)} to {grid.place(grid.cells.size - 1)}"
            raise InputError(
                f"the maze has no {word}; mark a cell {extent} with {mark}, or name its mark in marks="
            )
    return grid


def read_drawing(path: str | os.PathLike[str]) -> str:
    """Return the text of a UTF-8 file."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it with the encoding UTF-8") from None


def as_text(drawing: Any) -> str:
    """Join a list of rows, each a string or a list of letters, as in FrozenLake's `desc`."""

    def spelled(piece: Any) -> str:
        if isinstance(piece, list | tuple | np.ndarray):
            return "".join(map(spelled, piece))
        return piece.decode(errors="replace") if isinstance(piece, bytes) else str(piece)

    if isinstance(drawing, list | tuple | np.ndarray) and np.iterable(drawing):
        return "\n".join(spelled(row).rstrip("\r\n") for row in drawing)
    if not isinstance(drawing, str) or drawing.endswith(".txt"):
        raise InputError(f"text must be a drawing of a maze, got {shown(drawing)}; for a file, use Maze.read")
    return drawing


def checked_marks(marks: Any) -> dict[str, str]:
    """Check what the user's characters stand for. Digits may be given as numbers."""
    if marks is None:
        return {}
    meanings = list(MARKS + FROZEN + " +-|")
    if not isinstance(marks, Mapping) or any(
        len(str(key)) != 1 or marks[key] not in meanings for key in marks
    ):
        raise InputError(
            f"marks must pair single characters with one of S G # . H C + - |, as in marks={{'%': '#'}}, "
            f"got {shown(marks)}"
        )
    return {str(mark): meaning for mark, meaning in marks.items()}


def translated(lines: Lines, marks: dict[str, str]) -> Lines:
    """Replace characters, all at once."""
    table = str.maketrans(marks)
    return {number: line.translate(table) for number, line in lines.items()} if marks else lines


def take_size(lines: Lines, marks: dict[str, str]) -> list[int]:
    """Remove a first line that gives the size, and return its numbers."""
    first = next((number for number, line in lines.items() if line.strip()), 0)
    if not (match := SIZE_LINE.fullmatch(lines.get(first, ""))):
        return []
    numbers = [number for number in match.groups() if number]
    is_row_of_marks = set("".join(numbers)) <= marks.keys() and len(numbers) in (1, len("".join(numbers)))
    if is_row_of_marks:
        return []
    del lines[first]
    return list(map(int, numbers))


def require_size(size: list[int], grid: Grid) -> None:
    """Hold a maze to its size line, which may put either side first, or give just one."""
    rows, columns = grid.cells.shape
    if size not in ([rows, columns], [columns, rows], [rows], [columns]):
        raise InputError(
            f"the first line gives the size {' by '.join(map(str, size))}, but the maze has {rows} rows and "
            f"{columns} columns; add what is missing, or correct that line"
        )


def without_separators(lines: Lines, marks: dict[str, str]) -> Lines:
    """Join cells that commas or semicolons part, as a spreadsheet saves them. An empty cell is floor."""
    for separator in (mark for mark in ",;" if mark not in marks):
        rows = {number: row.split(separator) for number, row in trimmed(lines).items()}
        if rows and all(
            len(row) > 1 and all(len(cell.strip()) <= 1 for cell in row) for row in rows.values()
        ):
            return {number: "".join(cell.strip() or FROZEN for cell in row) for number, row in rows.items()}
    return lines


def trimmed(lines: Lines) -> Lines:
    """Drop blank lines and trailing spaces."""
    return {number: line.rstrip() for number, line in lines.items() if line.strip()}


def indent_of(rows: Lines) -> int:
    """Count the spaces with which all rows begin."""
    return min(len(row) - len(row.lstrip()) for row in rows.values())


def drawing_of(rows: Lines, indent: int) -> Drawing:
    """Cut off the indentation; what is left must be a rectangle."""
    lengths = [len(row) for row in rows.values()]
    usual = max(dict.fromkeys(lengths), key=lengths.count)
    for number, row in rows.items():
        if len(row) != usual:
            raise InputError(
                f"line {number}, column {min(len(row), usual) + 1}: this row is {len(row) - indent} "
                f"characters long, but line {list(rows)[lengths.index(usual)]} is {usual - indent}; "
                "make every row the same length"
            )
    characters = np.array(list(rows.values()), f"U{usual}").view("U1").reshape(len(rows), usual)
    return Drawing(characters, np.array(list(rows)), np.arange(1, usual + 1))[:, indent:]


def drawing_with_spaces(lines: Lines, *, keep_margins: bool) -> Drawing:
    """Lay out a maze in which a space is a cell, so that a blank row or column may be part of it."""
    rows = trimmed(lines)
    indent, width = indent_of(rows), max(map(len, rows.values()))
    with_margin = max(width, min(len(lines[number]) for number in rows))
    if keep_margins:
        return padded(lines, 0, with_margin)
    # Spaces round all the rows are taken for indentation and stray blanks, unless the only way leads there.
    inner, outer = padded(lines, indent, width), (0 if indent == 1 else indent, with_margin)
    is_needed = outer != (indent, width) and inner.has(" ").any() and not has_route(inner)
    return padded(lines, *outer) if is_needed else inner


def padded(lines: Lines, indent: int, width: int) -> Drawing:
    """Cut these columns out of the lines, with the rows of spaces that lie among them or fit them."""
    rows = trimmed(lines)
    first, last = min(rows), max(rows)
    # An editor may have cut the spaces that led to an open side. Beside a wall, a short row is a slip.
    is_walled = all(lines[number][width - 1 : width] in ("", WALL) for number in rows)
    kept = {
        number: line.rstrip().ljust(min(len(line), width) if is_walled else width)
        for number, line in lines.items()
        if number in rows or len(line) == width or (first < number < last and len(line) > indent)
    }
    return drawing_of(kept, indent)


def has_route(drawing: Drawing) -> bool:
    """Tell whether the walls leave a way from a start to a goal."""
    from scipy import ndimage

    regions, _ = ndimage.label(~drawing.has(WALL))
    return bool(np.isin(regions[drawing.has(START)], regions[drawing.has(GOAL)]).any())


def with_thick_walls(lines: Lines, marks: dict[str, str]) -> Grid:
    """Read a maze with a character for each cell."""
    rows = trimmed(lines)
    indent = indent_of(rows)
    bodies = [row[indent:] for row in rows.values()]
    # Beside dots, a space is more likely a slip than floor, unless the maze has marks of its own.
    has_dots = any(FLOOR in body or FROZEN in body for body in bodies)
    spaces_are_cells = not has_dots or " " in marks or bool(marks and any(" " in body for body in bodies))
    is_spaced_out = " " not in marks and all(
        not body[1::2].strip() and " " not in body[::2] for body in bodies
    )
    if spaces_are_cells and not (is_spaced_out and has_dots):
        drawing = drawing_with_spaces(lines, keep_margins=marks.get(" ") == FLOOR)
        is_spaced_out &= len(drawing.lines) == len(rows) and len(set(map(len, bodies))) == 1 < len(bodies[0])
    else:
        drawing = drawing_of(rows, indent)
    if is_spaced_out:
        drawing = drawing_of(rows, indent)[:, ::2]
    require_cells(drawing, MARKS + FROZEN + " " if spaces_are_cells else MARKS + FROZEN)
    cells = np.where(drawing.has(" "), marks.get(" ", FLOOR), drawing.characters)
    cells[np.isin(cells, [FROZEN, " "])] = FLOOR
    no_walls = np.zeros(cells.shape, bool)
    return Grid(cells, no_walls[:, 1:], no_walls[1:], drawing.lines, drawing.columns)


def require_cells(drawing: Drawing, known: str) -> None:
    """Refuse a character that stands for no kind of cell."""
    unknown = ~drawing.has(known)
    mark = str(drawing.characters.flat[unknown.argmax()]) if unknown.any() else ""
    example = {mark: {"s": START, "g": GOAL, " ": FLOOR, "0": FLOOR}.get(mark, WALL)}
    drawing.refuse(unknown, f"is not a cell; {LEGEND}, or say what it stands for, as in marks={example}")


def with_thin_walls(lines: Lines) -> Grid:
    """Read a maze whose lines of cells lie between lines of walls."""
    labels = sum(len(STATE_LABEL.findall(line)) for line in lines.values())
    rows = {
        number: STATE_LABEL.sub(lambda label: FLOOR * len(label[0]), row)
        for number, row in trimmed(lines).items()
    }
    drawing = drawing_of(rows, indent_of(rows))
    fences, rooms = drawing[::2, :], drawing[1::2, :]
    fences.refuse(~fences.has("+-| "), "is in a line of walls, which holds only +, - and spaces")
    if len(drawing.lines) % 2 == 0 or len(drawing.lines) == 1:
        raise InputError(f"line {drawing.lines[-1]}, column 1: the maze is not closed; end it with +--+")
    is_post: Any = fences.has("+").any(axis=0)
    is_post[[0, -1]] = True
    fences[:1, 1:].refuse((is_post[1:] & is_post[:-1])[None], "leaves no room for a cell; write +--+")
    posts, inside = np.flatnonzero(is_post), rooms[:, ~is_post]
    first_of_cell = posts[:-1] - np.arange(len(posts) - 1)
    rooms[:, posts].refuse(~rooms[:, posts].has("| "), "is in line with a +, where only | or a space can be")
    inside.refuse(inside.has("|"), "is not in line with a +; move it under one")
    require_cells(inside, MARKS + FROZEN + " ")

    cells = np.full((len(rooms.lines), len(first_of_cell)), FLOOR)
    cell_of = np.cumsum(is_post)[~is_post] - 1
    marked = ~inside.has(FLOOR + FROZEN + " ")
    marked_rows, columns = np.nonzero(marked)
    cells[marked_rows, cell_of[columns]] = inside.characters[marked]
    clashing = marked & (cells[:, cell_of] != inside.characters)
    inside.refuse(clashing, "shares its cell with another mark; put a + between cells in the lines of walls")
    if labels == cells.size > 1 and not marked.any():
        cells[0, 0], cells[-1, -1] = START, GOAL

    dashes = fences[1:-1, ~is_post]
    dashes.refuse(dashes.has("|"), "is not in line with a +; move it under one")
    wall_below = np.logical_or.reduceat(dashes.has("-"), first_of_cell, axis=1)
    dashes.refuse(wall_below[:, cell_of] & dashes.has(" "), "is a gap in a wall; draw all of it or none")
    return Grid(cells, rooms[:, posts[1:-1]].has("|"), wall_below, rooms.lines, inside.columns[first_of_cell])
