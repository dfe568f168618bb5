"""The LLVM function that is being written, and the numbers in it that are known only when it runs.

It is text in the dialect of LLVM 15, which later versions read too. Whatever outlives a branch or a loop goes
through a stack slot, which LLVM then promotes, so code can be added afterwards at any marked place.
"""

from __future__ import annotations

import contextlib
import functools
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regretless.compiler.errors import UnsupportedError

BOOL, WORD, INT, SINGLE, FLOAT = "i1", "i32", "i64", "float", "double"
"""The types of numbers. A word is an int that is known to lie from 0 to 2^32 - 1."""
FLOATS = (SINGLE, FLOAT)
LEAST, MOST = -(2**63), 2**63 - 1
RANGES = {BOOL: (0, 1), WORD: (0, 2**32 - 1)}
PYTHON, NUMPY, NARROW = "python", "numpy", "narrow"
"""Whose number a value would be in plain Python. A narrow one is NumPy's, with fewer than 64 bits."""
SUFFIXES = {SINGLE: "f32", FLOAT: "f64"}


@dataclass(eq=False, slots=True)
class Value:
    """The result of an instruction."""

    name: str
    type: str
    is_vector: bool
    serial: int
    """The instructions emitted before it, which tells whether it dates from before a branch."""
    low: int = LEAST
    high: int = MOST
    """An int lies from low to high in every lane, active or not."""
    bound: Any = None
    """For a length: at least as much, in a form that is known before the kernel starts. That is a constant,
    ("word", its number), or ("add" or "mul", a bound, a bound)."""
    held_as: str = ""
    """For a vector of booleans where the processor has no mask registers: the ints, 0 or -1, that hold it."""
    negation: Any = None
    """For a comparison: a function that emits its opposite."""
    of_word: Value | None = None
    """For a uniform draw: the word that it was made from."""
    low_word: Any = None
    """For an int: a function that computes its low 32 bits without the others."""
    origin: str = ""
    """PYTHON, NUMPY or NARROW, if that is known. They differ on booleans, and on division by zero."""

    def __str__(self) -> str:
        return f"{type_name(self.held_as or self.type, self.is_vector)} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError(
            "this must be known before the run starts, as a setting that is a string or a flag is"
        )


class Mark(NamedTuple):
    """A place where code can be added later, and the lanes that are active there."""

    lines: list[Any]
    mask: Any
    lane: Value | None
    serial: int
    loops: int


class LaneLoop(NamedTuple):
    """A loop over the active lanes that is being compiled."""

    before: Mark
    head: Mark
    values: dict[str, Any]
    """What is worked out at the head, once for each lane."""


class Failure(NamedTuple):
    """An exception that a kernel can raise."""

    exception: type[BaseException]
    message: str


class Code:
    """One function. There is a single instance, which `kernels` guards with a lock."""

    def begin(self, width: int, features: str, hints: dict[Any, Any], *, checked: bool) -> None:
        """Start a function for this many lanes."""
        self.width, self.features = width, features
        self.hints = hints
        """What earlier tries at this function learned."""
        self.has_mask_registers = "+avx512f" in features
        self.checked = checked
        """Whether any of the code is a user's, so that indices in rules and problems must be checked."""
        self.trusted: tuple[str, ...] = ("regretless.rules.approximation.",)
        """The modules that are handed only checked indices."""
        self.lines: list[Any] = []
        self.slots: list[str] = []
        self.declarations: dict[str, str] = {}
        self.words = 0
        """How many 8-byte arguments there are."""
        self.scratch: list[tuple[int, list[Any]]] = []
        """For each large temporary array: its bytes, to be multiplied by some bounds."""
        self.failures: list[Failure] = []
        self.globals: dict[int, Any] = {}
        """The arrays that the code reads from outside its argument, by their `id`."""
        self.serial = self.names = self.loops = self.calls = 0
        self.effects = 0
        """Counts what must not happen unless some lane is active: branches, and unproven indices."""
        self.mask: Any = True
        """The active lanes: True, a vector, or False where no code can be reached."""
        self.lane: Value | None = None
        """The one run that is being played, on a GPU or in a loop over the lanes."""
        self.lane_loop: LaneLoop | None = None
        self.on_gpu = False
        self.is_open = True
        self.joins: list[Any] = []
        self.known: dict[str, Value] = {}
        self.invariants: dict[str, Value] = {}
        """What is worked out once, before all loops."""
        self.cells: dict[Any, tuple[int, Any]] = {}
        """What some cells of tables are known to hold, and since when."""
        self.stores: Counter[int] = Counter()
        """How many stores to each owner's cells have been compiled."""
        self.user_line: Any = None
        self.standings: dict[int, Any] = {}
        """By their owners, the tables that keep their leaders."""
        self.site: Any = None
        """The expression that is being worked out, by which a list that it makes is known in `hints`."""
        self.rounds: list[Any] = []
        """For each loop of a user's that is open: a bound on its rounds, or None."""
        self.watcher: int | None = None
        """The scratch array that holds the address of a function which tells a long loop whether to stop."""

    def fresh(self, prefix: str) -> str:
        """Make a new name."""
        self.names += 1
        return f"{prefix}{self.names}"

    def write(self, line: str) -> None:
        """Add an instruction."""
        self.serial += 1
        self.lines.append(line)

    def emit(self, text: str, type_: str, is_vector: bool, bounds: tuple[int, int] | None = None) -> Value:
        """Add an instruction that has a result."""
        self.serial += 1
        name = f"%v{self.serial}"
        self.lines.append(f"{name} = {text}")
        return Value(name, type_, is_vector, self.serial, *(bounds or RANGES.get(type_, (LEAST, MOST))))

    def pure(self, text: str, type_: str, is_vector: bool, bounds: tuple[int, int] | None = None) -> Value:
        """Add an instruction that depends on its operands alone, unless its result is at hand."""
        if "%v" not in text and self.width > 1 and not self.on_gpu:  # it depends on the arguments alone
            if text not in self.invariants:
                self.invariants[text] = Value(
                    f"%i{len(self.invariants)}",
                    type_,
                    is_vector,
                    0,
                    *(bounds or RANGES.get(type_, (LEAST, MOST))),
                )
            return self.invariants[text]
        if (value := self.known.get(text)) is None:
            value = self.known[text] = self.emit(text, type_, is_vector, bounds)
        return value

    def once_a_lane(self, key: str, compute: Callable[[], Any]) -> Any:
        """In a loop over the lanes, compute something at its head. LLVM would leave it in inner loops."""
        if (loop := self.lane_loop) is None:
            return compute()
        if key not in loop.values:
            with self.at(loop.head):
                value = compute()
            loop.values[key] = replace(value, serial=loop.head.serial) if type(value) is Value else value
        return loop.values[key]

    def forget(self, serial: int) -> None:
        """Drop what was computed after this point, on a path that not every run takes."""
        while self.known and next(reversed(self.known.values())).serial > serial:
            self.known.popitem()
        self.cells = {key: held for key, held in self.cells.items() if held[0] <= serial}

    def call(self, name: str, result: str, *arguments: Any) -> str:
        """Declare a function, and spell a call of it. The arguments are spelled with their types."""
        types = ", ".join(
            each[: each.index(" ", each.index(">") if each[0] == "<" else 0)] for each in map(str, arguments)
        )
        self.declarations[name] = f"declare {result} @{name}({types})"
        return f"call {result} @{name}({', '.join(map(str, arguments))})"

    def allocate(self, type_: str) -> str:
        """Make room on the stack."""
        name = self.fresh("%s")
        self.slots.append(f"{name} = alloca {type_}, align 64")
        return name

    def word(self) -> Value:
        """Take the next argument."""
        self.words += 1
        return Value(f"%w{self.words - 1}", INT, False, 0, bound=("word", self.words - 1))

    def jump(self, label: str) -> None:
        """End the block."""
        self.write(f"br label %{label}")
        self.is_open, self.mask = False, False

    def place(self, label: str) -> None:
        """Start a block, which the present one falls into."""
        if self.is_open:
            self.lines.append(f"br label %{label}")
        self.lines.append(f"{label}:")
        self.is_open = True

    def jump_unless(self, condition: Value, label: str, odds: tuple[int, int] | None = None) -> None:
        """Go on if a scalar is true, and otherwise to a label. The odds tell LLVM where not to spill."""
        onward = self.fresh("on")
        weights = f', !prof !{{!"branch_weights", i32 {odds[0]}, i32 {odds[1]}}}' if odds else ""
        self.write(f"br {condition}, label %{onward}, label %{label}{weights}\n{onward}:")
        self.effects += 1

    def mark(self) -> Mark:
        """Keep this place for later code."""
        lines: list[Any] = []
        self.lines.append(lines)
        self.serial += 1
        return Mark(lines, self.mask, self.lane, self.serial, self.loops)

    @contextlib.contextmanager
    def at(self, mark: Mark) -> Iterator[None]:
        """Write at a marked place."""
        saved = self.lines, self.mask, self.lane, self.known, self.cells, self.is_open
        self.lines, self.mask, self.lane = mark[:3]
        self.known, self.cells, self.is_open = {}, {}, True
        yield
        self.lines, self.mask, self.lane, self.known, self.cells, self.is_open = saved

    def rewind(self, mark: Mark) -> None:
        """Take back all that follows a mark in the present lines."""
        while self.lines[-1] is not mark.lines:
            self.lines.pop()
        self.forget(mark.serial)
        self.mask, self.lane, self.loops, self.is_open = mark.mask, mark.lane, mark.loops, True
        self.lane_loop = None if mark.lane is None else self.lane_loop

    def text(self) -> str:
        """Return the body."""
        return "\n".join(
            [
                *self.slots,
                *(f"{value.name} = {text}" for text, value in self.invariants.items()),
                *flattened(self.lines),
            ]
        )


code = Code()


def flattened(lines: list[Any]) -> Iterator[str]:
    """Yield lines, and those added at marks."""
    for line in lines:
        if type(line) is str:
            yield line
        elif line:
            yield from flattened(line)


def varies(*numbers: Any) -> bool:
    """Tell whether any of these can differ between the runs that are being played."""
    if code.lane is None:
        for number in numbers:
            if type(number) is Value and number.is_vector:
                return True
    return False


def type_name(type_: str, is_vector: bool) -> str:
    """Spell a type."""
    return f"<{code.width} x {type_}>" if is_vector else type_


def literal(number: Any, type_: str, is_vector: bool) -> Value:
    """Spell a constant."""
    if type_ in FLOATS:
        with np.errstate(over="ignore"):
            text = "0x" + struct.pack(">d", np.float32(number) if type_ == SINGLE else number).hex()
        return Value(repeated(type_, text, code.width) if is_vector else text, type_, is_vector, 0)
    number = int(bool(number) if type_ == BOOL else number)
    if not LEAST <= number <= MOST:
        raise UnsupportedError("a whole number beyond 64 bits does not compile; write it as a float")
    if type_ == BOOL and is_vector and not code.has_mask_registers:
        return Value(repeated(WORD, str(-number), code.width), BOOL, True, 0, number, number, held_as=WORD)
    text = str(number if type_ != WORD else (number + 2**31) % 2**32 - 2**31)
    return Value(
        repeated(type_, text, code.width) if is_vector else text, type_, is_vector, 0, number, number
    )


@functools.lru_cache(maxsize=4096)
def repeated(type_: str, text: str, width: int) -> str:
    """Spell a vector of one constant."""
    return "zeroinitializer" if not text.strip("0x") else f"<{', '.join([f'{type_} {text}'] * width)}>"


def picks(numbers: Any) -> str:
    """Spell a vector of small constants, with its type."""
    return f"<{len(numbers)} x i32> <{', '.join(f'i32 {number}' for number in numbers)}>"
