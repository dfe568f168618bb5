"""How a Python value reaches compiled code: as a form, which fixes its type, and 8-byte words."""

from __future__ import annotations

import functools
import hashlib
import math
import os
import struct
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from regretless.primitives.records import Memory
from regretless.primitives.tables import Home, Layout, Table

ENTRY = "regretless_kernel"
"""The symbol of the C function that takes the words."""

CHECK_ALL = os.environ.get("NUMBA_BOUNDSCHECK") == "1"


class TableForm(NamedTuple):
    """What compiled code knows of a table. Its address, rows and cells a run follow as words."""

    dtype: str
    dimensions: int
    columns: int
    layout: Layout
    width: int
    writable: bool
    checked: bool
    home: Home


class RecordForm(NamedTuple):
    """An object's class and the forms of its attributes. A tuple's names are empty."""

    cls: type
    names: tuple[str, ...]
    fields: tuple[Form, ...]


Leaf: TypeAlias = Literal["none", "bool", "int", "float", "text"]
Form: TypeAlias = Leaf | TableForm | RecordForm

KINDS: tuple[tuple[Any, Leaf | Literal["record", "tuple"]], ...] = (
    (bool | np.bool_, "bool"),
    (int | np.integer, "int"),
    (float | np.floating, "float"),
    (str, "text"),
    (tuple, "tuple"),
    (Memory, "record"),
)


def flatten(value: Any, words: list[int]) -> Form:
    """Append a value's words and return its form. The value must outlive the use of the words."""
    cls: Any = type(value)
    if cls is Table:
        cells, shape = value.cells, value.shape
        words += value.address if cells.size else 0, shape[0] if shape else 1, cells.size // value.width
        return table_form(
            cells.dtype,
            shape[1:],
            len(shape),
            value.layout,
            value.width,
            value.writable,
            value.checked,
            value.home,
        )
    kind = kind_of(cls)
    if kind == "record":
        fields = vars(value)
        return RecordForm(cls, tuple(fields), tuple([flatten(field, words) for field in fields.values()]))
    if kind == "tuple":
        return RecordForm(tuple, (), tuple([flatten(item, words) for item in value]))
    if kind == "float":
        words += struct.unpack("q", struct.pack("d", value))
    elif kind != "none":
        words.append(text_code(value) if kind == "text" else int(value))
    return kind


@functools.lru_cache(maxsize=1024)
def kind_of(cls: type) -> Leaf | Literal["record", "tuple"]:
    """Tell what compiled code makes of a class's instances. Plain Python alone can use a "none"."""
    for bases, kind in KINDS:
        if issubclass(cls, bases):
            return kind
    return "record" if hasattr(cls, "__dataclass_fields__") and cls.__dictoffset__ else "none"


@functools.lru_cache(maxsize=1024)
def table_form(
    dtype: np.dtype[Any],
    row: tuple[int, ...],
    dimensions: int,
    layout: Layout,
    width: int,
    writable: bool,
    checked: bool,
    home: Home,
) -> TableForm:
    """Describe a table. NumPy is slow to name a dtype, and a block has dozens of tables."""
    return TableForm(
        dtype.name, dimensions, math.prod(row), layout, width, writable, checked or CHECK_ALL, home
    )


def text_code(text: str) -> int:
    """Stand a number in for a string, which compiled code can only compare."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


def classes_in(form: Form) -> Iterator[type]:
    """Yield the class of every record in a form."""
    if isinstance(form, RecordForm):
        yield form.cls
        for field in form.fields:
            yield from classes_in(field)
