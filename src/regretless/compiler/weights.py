"""Tables over states that are backed by weights, as `primitives.weights` describes them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from regretless.compiler.arithmetic import multiply, select, subtract
from regretless.compiler.arrays import Array, Index, Stored, copy_of, for_each_cell
from regretless.compiler.buffers import Buffer
from regretless.compiler.calls import call, overload
from regretless.compiler.control import lane_by_lane
from regretless.compiler.conversions import is_number, type_of
from regretless.compiler.errors import CertainError, HiddenMistakeError
from regretless.compiler.indexing import mapped, position
from regretless.compiler.ir import FLOATS, code
from regretless.compiler.objects import attribute
from regretless.compiler.shuffles import picked
from regretless.compiler.subscripts import get_item, set_item
from regretless.primitives import weights
from regretless.primitives.records import Memory

LONGEST_KEPT_ROW = 16
WHOLE_WEIGHTS = (
    "with features, a whole table stands for its weights, which a state cannot index; take the state's row "
    "first, as in (memory.q[state] + memory.other[state]).max()"
)
COUNTING = {"len", "shape", "size", "enumerate", "argmax", "argmin", "argsort", "nonzero", "flatnonzero"}
"""The functions whose results a rule would take for states, or for their number."""
COUNTS_WEIGHTS = (
    "with features, a whole table stands for its weights, so this would count weights and not states; change "
    "all states at once, as in memory.z *= 0.9, and count actions with len(memory.q[state])"
)


@overload(weights.approximated)
def approximated(memory: Memory, names: tuple[str, ...], basis: Any, menus: Any = None) -> Memory:
    """Let states index some of a memory's tables."""
    tables = dict(vars(memory))
    for name in names:
        table = tables[name]
        tables[name] = WeightTable(table.buffer, table.shape, holds_weights=True, basis=basis, menus=menus)
    return Memory(**tables)


@dataclass(eq=False)
class WeightTable(Stored):
    """Weights, which a state can index. What was read stays in `code.known` until a weight is written."""

    basis: Any = None
    menus: Any = None
    is_by_state = True

    def get_by_state(self, subscript: Any, *, checked: bool) -> Any:
        """Return `table[subscript]`."""
        state, rest = split(subscript)
        if state is None:
            return get_item(self, subscript, checked=checked)
        if (cell := self.one_cell(rest, checked=checked)) is not None:
            return self.value(state, cell)
        return get_item(self.row(state), rest, checked=checked) if rest else self.row(state)

    def set_by_state(self, subscript: Any, value: Any, *, checked: bool) -> None:
        """Carry out `table[subscript] = value`."""
        state, rest = split(subscript)
        if state is None:
            set_item(self, subscript, value, checked=checked)
        elif is_number(value) and (cell := self.one_cell(rest, checked=checked)) is not None:
            self.add(state, cell, subtract(value, self.value(state, cell)))
        else:
            set_item(self.row(state), rest or ..., value, checked=checked)

    def one_cell(self, rest: Index, *, checked: bool) -> Index | None:
        """Return the cell that the rest of an index names, if it names just one."""
        if len(rest) != len(self.shape) - 1 or not all(map(is_number, rest)):
            return None
        sizes = zip(rest, self.shape[1:], strict=True)
        return tuple(position(part, size, checked=checked) for part, size in sizes)

    def key(self, state: Any, cell: Index) -> str:
        """Name a state's cell until the weights are next written. A loop may find them changed."""
        return f"{self.buffer.key((state, *cell))} after {code.stores[self.buffer.owner]} in {code.loops}"

    def short_row(self) -> list[Index]:
        """List the cells of a row, if they are few enough to keep in registers."""
        length = self.shape[-1] if len(self.shape) == 2 else None
        return (
            [(cell,) for cell in range(length)] if type(length) is int and length <= LONGEST_KEPT_ROW else []
        )

    def kept_row(self, state: Any) -> list[Any]:
        """Return a state's row if it is at hand, or else nothing."""
        found = [code.known.get(self.key(state, cell)) for cell in self.short_row()]
        return [] if any(each is None for each in found) else found

    def keep(self, state: Any, cell: Index, total: Any) -> Any:
        """Turn a sum of weights into a value, and keep that at hand."""
        value = multiply(total, attribute(self.basis, "scale"))
        code.known[self.key(state, cell)] = replace(value, serial=code.serial)
        return value

    def value(self, state: Any, cell: Index) -> Any:
        """Return one cell of a state's row."""
        if row := self.kept_row(state):
            return picked(row, cell[0])
        if (known := code.known.get(self.key(state, cell))) is not None:
            return known
        return self.keep(state, cell, self.sums(state, (), lambda _: cell).get(()))

    def row(self, state: Any) -> Row:
        """Return a state's row."""
        shape = self.shape[1:]
        has_flags = self.menus and shape == (attribute(self.menus, "actions"),)
        legal = call(attribute(self.menus, "of"), state).offered if has_flags else None
        (held := Stored(Buffer.temporary((), "i8"), ())).put((), state, True)
        row = Row(Buffer.temporary(shape, "f8"), shape, legal, table=self, state=held)
        if not (values := self.kept_row(state)):
            sums = self.sums(state, shape, lambda cell: cell)
            values = [self.keep(state, cell, sums.get(cell)) for cell in self.short_row()]
        for cell, value in enumerate(values):
            row.buffer.store((cell,), value, True)
        if not values:
            scale = attribute(self.basis, "scale")
            for_each_cell(shape, lambda cell: row.buffer.store(cell, multiply(sums.get(cell), scale), True))
        return row

    def sums(self, state: Any, shape: Index, cell_at: Callable[[Index], Index]) -> Stored:
        """Add up a state's weights, for each cell of a shape."""
        sums, slot = Stored(Buffer.temporary(shape, "f8"), shape), self.ask("slot", state)
        for_each_cell(shape, lambda index: sums.put(index, 0.0, True))  # for the lanes that are idle

        def read(index: Index) -> None:
            sums.put(index, self.ask("read", Stored(self.buffer, self.shape), slot, cell_at(index)), True)

        self.for_each_run(lambda: for_each_cell(shape, read), sums.buffer)
        return sums

    def add(self, state: Any, cell: Index, change: Any) -> None:
        """Take the step that changes one cell of a state's row."""
        slot, step = self.ask("slot", state), self.ask("step_for", change)
        self.for_each_run(
            lambda: self.ask("add", Stored(self.buffer, self.shape), slot, cell, step), self.buffer
        )

    def add_row(self, state: Any, changes: Array) -> None:
        """Take the steps that change all cells of a state's row, in one pass over its features."""
        slot, steps = (
            self.ask("slot", state),
            copy_of(mapped(functools.partial(self.ask, "step_for"), changes)),
        )

        def add(cell: Index) -> None:
            self.ask("add", Stored(self.buffer, self.shape), slot, cell, steps.get(cell))

        self.for_each_run(lambda: for_each_cell(steps.shape, add), self.buffer)

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call a method of the basis."""
        return call(attribute(self.basis, method), *arguments)

    def for_each_run(self, work: Callable[[], Any], written: Buffer) -> None:
        """Compile some work that writes to one buffer. Runs that reach weights of their own take turns."""
        known = {key: held for key, held in code.cells.items() if key[0] != written.owner}
        if attribute(self.basis, "is_sparse"):
            lane_by_lane(lambda: work() or {})
        else:
            work()
        code.cells = known  # which a loop forgets


@dataclass(eq=False)
class Row(Stored):
    """A state's values as they were when it was read. Writing to it changes the weights too."""

    table: Any = None
    state: Any = None
    """One cell, which outlasts any branch."""

    def change(self, write: Callable[[Array], None]) -> None:
        """Change the whole row, and then the weights."""
        before = copy_of(cells := Stored(self.buffer, self.shape))
        write(Stored(self.buffer, self.shape, self.legal))
        self.table.add_row(self.state.get(()), mapped(subtract, cells, before))

    def put(self, index: Index, number: Any, mask: Any) -> None:
        change = subtract(number, self.get(index))
        self.table.add(self.state.get(()), index, change if mask is code.mask else select(mask, change, 0.0))
        super().put(index, number, mask)


def split(subscript: Any) -> tuple[Any, Index]:
    """Return the state that an index begins with, or None if it is of all weights, and the rest."""
    first, *rest = subscript if type(subscript) is tuple else (subscript,)
    if first is Ellipsis or (type(first) is slice and first.start is first.stop is first.step is None):
        return None, ()
    if not is_number(first) or type_of(first) in FLOATS:
        raise CertainError(IndexError, weights.ONE_STATE)
    return first, tuple(rest)


def holds_weights(value: Any) -> bool:
    """Tell whether a value is an array whose first axis runs over features."""
    return isinstance(value, Array) and value.holds_weights


def require_indexable(owner: Any) -> None:
    """Refuse a user's index into weights that no state can index."""
    if holds_weights(owner) and not owner.is_by_state:
        raise HiddenMistakeError(WHOLE_WEIGHTS)


def require_uncounted(function: str, *operands: Any) -> None:
    """Refuse a user's call that would count weights as if they were states."""
    if function in COUNTING and any(map(holds_weights, operands)):
        raise HiddenMistakeError(COUNTS_WEIGHTS)
