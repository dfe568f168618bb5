"""Turns a plain function of one argument into the body of an LLVM function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Importing these registers their overloads.
from regretless.compiler import (  # noqa: F401
    constructors,
    einsum,
    engine_primitives,
    libraries,
    python_builtins,
    weights,
)
from regretless.compiler.arguments import Constant, Form, ObjectForm, RecordForm, TableForm
from regretless.compiler.array_variables import parts
from regretless.compiler.arrays import Stored
from regretless.compiler.buffers import Buffer
from regretless.compiler.calls import adopt_imported, call
from regretless.compiler.control import attempt
from regretless.compiler.conversions import assumed, cast, reinterpreted, with_origin
from regretless.compiler.errors import MistakeError, NoSourceError, UnsupportedError
from regretless.compiler.ir import FLOAT, INT, PYTHON, WORD, Value, code
from regretless.compiler.leaders import keep_leaders

Locate = Callable[[TableForm, Value], str]
"""Turns a table's address word into an `i8*`."""


def translate(
    function: Any, form: Form, objects: Sequence[Any], arrays: dict[int, TableForm], locate: Locate
) -> None:
    """Emit a call of the function, on the words of its argument and then those of the arrays that it reads.

    The code ends at the label `done`, with the number of its failure, or 0, in `%failure`.
    """
    code.slots += ["%failure = alloca i64", "%failed_lane = alloca i64", "store i64 0, i64* %failure"]
    code.declarations["!0"] = '!0 = !{!"regretless"}'
    adopt_imported()
    locate = first_address(locate)
    argument = unpacked(form, objects, locate)
    keep_leaders([each.buffer for each in parts(argument) if isinstance(each, Stored)])
    code.globals = {key: unpacked(each, objects, locate) for key, each in arrays.items()}
    try:
        with np.errstate(all="ignore"):
            attempt(call, function, argument)
    except NoSourceError:
        raise
    except (UnsupportedError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        kind = type(error) if isinstance(error, MistakeError) else UnsupportedError
        raise kind(f"{code.user_line}: {reason}" if code.user_line else str(reason)) from error
    code.place("done")


def first_address(locate: Locate) -> Locate:
    """Give views of one table one pointer, so that what is stored through one is known to the other."""
    addresses: dict[int, str] = {}
    return lambda form, word: addresses.setdefault(form.owner, locate(form, word))


def unpacked(form: Form, objects: Sequence[Any], locate: Locate) -> Any:
    """Undo `Packer.pack`."""
    if isinstance(form, TableForm):
        address = locate(form, code.word())
        shape = tuple(length() if size is None else size for size in form.shape)
        lane_stride = assumed(code.word(), 0, 2**40) if form.lane_stride is None else form.lane_stride
        bounds = None if form.most is None else (0, form.most)
        buffer = Buffer(
            address, form.dtype, shape, form.strides, lane_stride, form.owner, form.writable, bounds
        )
        buffer.hides_barred = form.hides_barred
        return Stored(buffer, shape, form.legal and unpacked(form.legal, objects, locate))
    if isinstance(form, RecordForm):
        cls, fields = objects[form.cls], [unpacked(field, objects, locate) for field in form.fields]
        if form.names is None:
            return tuple.__new__(cls, fields)
        record = object.__new__(cls)
        vars(record).update(zip(form.names, fields, strict=True))
        return record
    if isinstance(form, Constant | ObjectForm):
        return form.value if isinstance(form, Constant) else objects[form.number]
    return with_origin(code.word() if form == "int" else reinterpreted(code.word(), INT, FLOAT), PYTHON)


def length() -> Value:
    """Take the length of an axis."""
    word = assumed(code.word(), 0, 2**31 - 1)
    narrow = cast(word, WORD, False) if code.on_gpu else word
    narrow.bound = word.bound
    return narrow
