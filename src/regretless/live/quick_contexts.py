"""The fast path from a user's context into a kernel, for the contexts that need no new feature.

A writer returns False for anything that it is unsure of, which then takes the slow path. It lets NaN
through, since the kernel looks for that faster, and before it changes anything.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from regretless.base.checks import Floats
from regretless.live.contexts import FeatureIndex

Writer: TypeAlias = Callable[[Any], bool]

PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.int64})


def no_writer(context: Any) -> bool:
    """Send every context down the slow path."""
    return False


def writer_for(index: FeatureIndex, cells: Floats) -> Writer:
    """Return a writer into a vector, or into a row for each arm."""
    if index.form == "dict":
        return dict_writer(index, cells)
    return array_writer(index, cells) if index.takes_arrays else no_writer


def array_writer(index: FeatureIndex, cells: Floats) -> Writer:
    """Return a writer of NumPy arrays, and of lists of numbers."""
    numbers: Any = cells[..., : len(index.keys)]
    shape, origins, ndarray = numbers.shape, index.features.origins[: len(index.keys)], np.ndarray
    pack, is_plain = struct.Struct(f"{len(index.keys)}d").pack_into, PLAIN_NUMBERS.issuperset

    def write(context: Any) -> bool:
        if type(context) is ndarray and context.shape == shape and context.dtype.kind in "fiub":
            numbers[...] = context
        elif type(context) is list and (len(context),) == shape and is_plain(map(type, context)):
            try:
                pack(numbers, 0, *context)
            except struct.error:
                return False
        else:
            return False
        return True

    def write_from_origins(context: Any) -> bool:
        if not write(context):
            return False
        np.subtract(numbers, origins, numbers)
        cells[..., -1] = 1.0
        return True

    return write if numbers.size == cells.size else write_from_origins


def dict_writer(index: FeatureIndex, vector: Floats) -> Writer:
    """Return a writer that does what `Schema.vector` does, for single numbers and categories."""
    cells: Any = vector.data
    schema, empty = index.written(index.features), np.empty(index.width)
    index.write({}, empty)
    blank, categories = empty.data, schema.categories
    labels = {key for key, category in categories if category.lstrip("-")[:1].isdigit()}
    required, optional = {}, {}
    for (key, is_list), (place, *_) in schema.numbers.items():
        if is_list or key in labels:
            continue
        if (indicator := schema.indicators.get((key, False))) is None:
            required[key] = int(place)
        else:
            optional[key] = int(place), schema.entries[place].origin, indicator, 1 - blank[indicator]
    needed = len(schema.numbers) - len(schema.indicators)

    def write(context: Any) -> bool:
        if type(context) is not dict:
            return False
        cells[:], lacking = blank, needed
        try:
            for key, value in context.items():
                if type(value) in PLAIN_NUMBERS:
                    if key in required:
                        cells[required[key]] = value
                        lacking -= 1
                    else:
                        place, origin, indicator, given = optional[key]
                        cells[place], cells[indicator] = float(value) - origin, given
                elif isinstance(value, str):
                    cells[categories[key, value]] = 1.0
                elif value is not None:
                    return False
        except (KeyError, OverflowError, ValueError):
            return False
        return not lacking

    return write
