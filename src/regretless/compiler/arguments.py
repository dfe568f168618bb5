"""How a Python value reaches compiled code: as a form, which is compiled in, and as 8-byte words.

Numbers and the cells and lengths of arrays are words, so all their values share a kernel. Strings, flags,
None and the classes of records belong to the form.
"""

from __future__ import annotations

import functools
import struct
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from regretless.primitives.masks import MaskedTable
from regretless.primitives.records import Memory, Static
from regretless.primitives.tables import Home, LaneTable

ENTRY = "regretless_kernel"
"""The symbol of the function that takes the words."""
LONGEST_AXIS = 2**31 - 1


class TableForm(NamedTuple):
    """What compiled code knows of an array. Its address follows as a word, and so does what is None here."""

    dtype: str
    shape: tuple[int | None, ...]
    strides: tuple[int, ...]
    lane_stride: int | None
    owner: int
    """The place, among all the tables, of the first with the same cells."""
    writable: bool
    most: int | None = None
    """If given, every cell lies from 0 to this."""
    home: Home = "host"
    legal: TableForm | None = None
    hides_barred: bool = False


class RecordForm(NamedTuple):
    """An object's class, as its place among the objects, and its attributes. A tuple has no names."""

    cls: int
    names: tuple[str, ...] | None
    fields: tuple[Form, ...]


class ObjectForm(NamedTuple):
    """Anything else, such as a function, by its place among the objects."""

    number: int


class Constant(NamedTuple):
    """A value that is compiled in."""

    value: str | int | None


Form: TypeAlias = Literal["int", "float"] | TableForm | RecordForm | ObjectForm | Constant


class Packer:
    """Takes values apart. They must outlive the use of their words."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.copies: list[Any] = []
        self.objects: list[Any] = []
        self.owners: dict[Any, int] = {}

    def pack(self, value: Any) -> Form:
        """Add a value's words, and return its form."""
        kind = kind_of(type(value))  # type: ignore[arg-type]
        if kind == "table" and (form := self.table(value)):
            return form
        if kind in ("record", "tuple"):
            fields = value if kind == "tuple" else vars(value).values()
            number = self.place_of(type(value))
            return RecordForm(
                number,
                None if kind == "tuple" else tuple(vars(value)),
                tuple([self.pack(each) for each in fields]),
            )
        if kind == "constant":
            return Constant(
                bool(value) if isinstance(value, np.bool_) else int(value) if type(value) is Static else value
            )
        if kind == "float" or (kind == "int" and -(2**63) <= value < 2**63):
            self.words.append(
                struct.unpack("q", struct.pack("d", value))[0] if kind == "float" else int(value)
            )
            return kind  # type: ignore[return-value]
        return ObjectForm(self.place_of(value))

    def place_of(self, value: Any) -> int:
        """Add an object."""
        self.objects.append(value)
        return len(self.objects) - 1

    def table(self, table: Any, *, writable: bool = True) -> TableForm | None:
        """Add an array or a table, unless its cells are of a kind that cannot be read."""
        on_lanes = type(table) is LaneTable
        cells = table.cells if on_lanes else table
        shape, dtype, size = table.shape, dtype_name(cells.dtype), cells.itemsize
        if not dtype or (shape and shape[0] > LONGEST_AXIS):
            return None
        if not cells.flags.aligned:  # as a setting can be that came over the network
            cells, writable = cells.copy(), False
            self.copies.append(cells)
        address = table.address if on_lanes else cells.__array_interface__["data"][0]
        self.words.append(address)
        if shape and not (on_lanes and table.is_specialised):
            self.words.append(shape[0])
            shape = (None, *shape[1:])
        owner = self.owners.setdefault(
            (table.home if on_lanes else "host", address) if cells.size else len(self.owners),
            len(self.owners),
        )
        if not on_lanes:
            # NumPy gives any stride to an axis that has at most one cell.
            strides = (
                contiguous(shape[1:], len(shape))
                if cells.flags.c_contiguous
                else tuple([stride // size for stride in cells.strides])
            )
            form = TableForm(dtype, shape, strides, 0, owner, writable and cells.flags.writeable)
        elif table.by_run:
            self.words.append(table.pitch)
            form = TableForm(
                dtype,
                shape,
                contiguous(shape[1:], len(shape)),
                None,
                owner,
                table.writable,
                table.most,
                table.home,
            )
        else:
            strides = tuple([stride * table.width for stride in contiguous(shape[1:], len(shape))])
            form = TableForm(
                dtype, shape, strides, int(table.width > 1), owner, table.writable, table.most, table.home
            )
        if getattr(table, "hides_barred", False):
            return form._replace(hides_barred=True)
        legal = table.legal if on_lanes or type(table) is MaskedTable else None
        return form if legal is None else form._replace(legal=self.table(legal))


@functools.lru_cache(maxsize=1024)
def kind_of(cls: type) -> str:
    """Tell what compiled code makes of a class's instances."""
    for bases, kind in (
        (np.ndarray | LaneTable, "table"),
        (bool | np.bool_ | str | Static | None, "constant"),
        (int | np.integer, "int"),
        (float | np.floating, "float"),
        (tuple, "tuple"),
        (Memory, "record"),
    ):
        if issubclass(cls, bases):
            return kind
    return "record" if hasattr(cls, "__dataclass_fields__") and cls.__dictoffset__ else "object"


@functools.lru_cache(maxsize=64)
def dtype_name(dtype: np.dtype[Any]) -> str:
    """Name a type of cell that compiled code can read, or return ""."""
    readable = dtype.isnative and (dtype.kind in "biu" or dtype.str[1:] in ("f4", "f8"))
    return dtype.str[1:] if readable else ""


@functools.lru_cache(maxsize=1024)
def contiguous(row: tuple[int, ...], axes: int) -> tuple[int, ...]:
    """Return the strides of cells that lie in order, given the shape of a row."""
    return tuple(int(np.prod(row[axis:])) for axis in range(axes))
