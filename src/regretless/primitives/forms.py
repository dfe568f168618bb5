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

BOOLEAN, WHOLE, REAL = (bool, np.bool_), (int, np.bool_, np.integer), (float, np.floating)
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


Form: TypeAlias = Literal["none", "bool", "int", "float", "text"] | TableForm | RecordForm


def flatten(value: Any, words: list[int]) -> Form:
    """Append a value's words and return its form. The value must outlive the use of the words."""
    if isinstance(value, Table):
        shape, dtype = value.shape, dtype_name(value.cells.dtype)
        words += value.address, shape[0] if shape else 1, value.cells.size // value.width
        return TableForm(
            dtype,
            len(shape),
            math.prod(shape[1:]),
            value.layout,
            value.width,
            value.writable,
            value.checked or CHECK_ALL,
            value.home,
        )
    if isinstance(value, WHOLE):
        words.append(int(value))
        return "bool" if isinstance(value, BOOLEAN) else "int"
    if isinstance(value, REAL):
        words += struct.unpack("q", struct.pack("d", value))
        return "float"
    if isinstance(value, str):
        words.append(text_code(value))
        return "text"
    if isinstance(value, tuple):
        return RecordForm(tuple, (), tuple([flatten(item, words) for item in value]))
    if not (isinstance(value, Memory) or hasattr(type(value), "__dataclass_fields__")) or not hasattr(
        value, "__dict__"
    ):
        return "none"  # plain Python can use it, and compiled code can leave it alone
    fields = vars(value)
    return RecordForm(type(value), tuple(fields), tuple([flatten(field, words) for field in fields.values()]))


@functools.cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    """Name a dtype. NumPy works that out afresh each time, which would double the cost of `flatten`."""
    return dtype.name


def text_code(text: str) -> int:
    """Stand a number in for a string, which compiled code can only compare."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


def classes_in(form: Form) -> Iterator[type]:
    """Yield the class of every record in a form."""
    if isinstance(form, RecordForm):
        yield form.cls
        for field in form.fields:
            yield from classes_in(field)
