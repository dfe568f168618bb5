"""Reading and writing `array[subscript]`, where the subscript may hold arrays of indices or of booleans."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from regretless.compiler import routines
from regretless.compiler.arithmetic import bitwise_and, compare
from regretless.compiler.arrays import (
    Array,
    Formula,
    Index,
    Reshaped,
    cell_type,
    copy_of,
    for_each_cell,
    forced,
    require_same_shape,
)
from regretless.compiler.buffers import Buffer
from regretless.compiler.calls import call
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import is_number
from regretless.compiler.indexing import (
    as_array,
    assign,
    broadcast_cell,
    broadcast_shape,
    flags_of,
    flattened,
    position,
    replace_flags,
    selected,
    true_cells,
    viewed,
)
from regretless.compiler.ir import BOOL, code
from regretless.primitives.barred import BARRED_USED, BarredActionError

WHOLE = slice(None)


@dataclass(eq=False)
class Picked(Array):
    """The cells that arrays of indices pick from some axes of an array. It lasts for one read or write."""

    base: Array
    indices: dict[int, Any]
    """By the axis of the base."""
    first: int
    """Where the indices' own axes stand among the others."""
    shape: Index

    def in_base(self, index: Index) -> Index:
        """Translate an index."""
        end = self.first + len(self.shape) - len(self.base.shape) + len(self.indices)
        own, others = index[self.first : end], iter(index[: self.first] + index[end:])
        return tuple(
            position(broadcast_cell(self.indices[axis], own), size, checked=True)
            if axis in self.indices
            else next(others)
            for axis, size in enumerate(self.base.shape)
        )

    @property
    def legal(self) -> Array | None:  # type: ignore[override]
        return self.base.legal and replace(self, base=self.base.legal)

    def get(self, index: Index) -> Any:
        return self.base.get(self.in_base(index))

    def put(self, index: Index, number: Any, mask: Any) -> None:
        self.base.put(self.in_base(index), number, mask)

    def buffers(self) -> set[Buffer]:
        return self.base.buffers()


def parts_of(subscript: Any) -> list[Any]:
    """Return a subscript's parts, with each list as an array."""
    parts = subscript if type(subscript) is tuple else (subscript,)
    return [as_array(part) for part in parts]


def is_mask(part: Any) -> bool:
    """Tell whether a part of a subscript is an array of booleans."""
    return isinstance(part, Array) and cell_type(part) == BOOL


def true_indices(array: Array) -> tuple[Array, ...]:
    """Return, for each axis, the indices of the cells that are true."""
    places = call(routines.true_places, flattened(true_cells(array)))
    cells = Reshaped(array, flattened(array).shape)
    return tuple(
        copy_of(Formula(places.shape, lambda at, axis=axis: cells.in_base((places.get(at),))[axis]))  # type: ignore[misc]
        for axis in range(len(array.shape))
    )


def picked_from(array: Array, parts: list[Any]) -> Picked:
    """Apply a subscript that holds arrays, by NumPy's rules."""
    widths = [
        len(part.shape) if is_mask(part) else int(part is not None and part is not ...) for part in parts
    ]
    at = next((at for at, part in enumerate(parts) if part is ...), len(parts))
    spare = max(len(array.shape) - sum(widths), 0)
    parts, widths = (
        [*parts[:at], *[WHOLE] * spare, *parts[at + 1 :]],
        [*widths[:at], *[1] * spare, *widths[at + 1 :]],
    )
    slices: list[Any] = []
    for part, width in zip(parts, widths, strict=True):
        slices += [part] if part is None or isinstance(part, slice) else [WHOLE] * width
    base, indices, axis = viewed(array, tuple(slices), checked=True), dict[int, Any](), 0
    for part, width in zip(parts, widths, strict=True):
        if is_mask(part):
            require_same_shape(base.shape[axis : axis + width], part.shape)
            if base.legal and width == len(base.shape):
                part = replace_flags(part, flags_of([base, part], part.shape))
            indices |= enumerate(true_indices(part), axis)
        elif not (part is None or isinstance(part, slice)):
            indices[axis] = part if is_number(part) else copy_of(part)
        axis += max(width, 1)
    first = min(indices) if max(indices) - min(indices) == len(indices) - 1 else 0
    others = tuple(size for axis, size in enumerate(base.shape) if axis not in indices)
    own = broadcast_shape([each for each in indices.values() if isinstance(each, Array)])
    return Picked(base, indices, first, others[:first] + own + others[first:])


def get_item(array: Array, subscript: Any, *, checked: bool) -> Any:
    """Return `array[subscript]`."""
    parts = parts_of(subscript)
    if not any(isinstance(part, Array) for part in parts):
        view = viewed(array, subscript, checked=checked)
        return view if view.shape else view.get(())
    if len(parts) == 1 and is_mask(parts[0]) and len(parts[0].shape) == len(array.shape):
        require_same_shape(array.shape, parts[0].shape)
        return selected(flattened(array), flattened(parts[0]))
    picked = picked_from(forced(array), parts)
    if (flags := picked.legal) and len(picked.shape) == 1:
        for_each_cell(
            picked.shape, lambda at: fail_if(compare("le", flags.get(at), 0), BarredActionError, BARRED_USED)
        )
        return copy_of(replace_flags(picked, None))
    return copy_of(picked)


def set_item(array: Array, subscript: Any, value: Any, *, checked: bool) -> None:
    """Carry out `array[subscript] = value`."""
    parts = parts_of(subscript)
    if not any(isinstance(part, Array) for part in parts):
        is_whole = subscript is ... or (type(subscript) is slice and subscript == WHOLE)
        assign(array if is_whole else viewed(array, subscript, checked=checked), value)
    elif len(parts) == 1 and is_mask(parts[0]) and is_number(value):
        wanted = true_cells(parts[0])
        axes = len(wanted.shape)
        require_same_shape(array.shape[:axes], wanted.shape)
        for_each_cell(
            array.shape, lambda at: array.put(at, value, bitwise_and(code.mask, wanted.get(at[:axes])))
        )
    else:
        value = as_array(value)
        assign(picked_from(array, parts), copy_of(value) if isinstance(value, Array) else value)
