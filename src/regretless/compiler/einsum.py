"""`np.einsum`, as a sum of products over the last axes."""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np

from regretless.compiler.arrays import Array, Formula, cell_type, forced, require_same_shape
from regretless.compiler.calls import call, overload
from regretless.compiler.errors import CertainError, UnsupportedError
from regretless.compiler.indexing import as_array
from regretless.compiler.ir import BOOL

SUBSCRIPTS = re.compile(r"([a-zA-Z,]+)(?:->([a-zA-Z]*))?")


@overload(np.einsum)
def einsum(subscripts: Any, *operands: Any) -> Any:
    """Multiply arrays whose axes have letters, and sum over the letters that the result lacks."""
    match = SUBSCRIPTS.fullmatch(subscripts.replace(" ", "")) if isinstance(subscripts, str) else None
    arrays = [forced(as_array(each)) for each in operands]
    if not match or not all(isinstance(each, Array) and cell_type(each) != BOOL for each in arrays):
        raise UnsupportedError('einsum takes arrays of numbers, and a letter an axis, as in "kij,j->ki"')
    inputs, output = match[1].split(","), match[2]
    if list(map(len, inputs)) != [len(each.shape) for each in arrays]:
        raise CertainError(ValueError, "einsum needs a letter for each axis of each array")
    sizes: dict[str, Any] = {}
    for letters, array in zip(inputs, arrays, strict=True):
        for letter, size in zip(letters, array.shape, strict=True):
            require_same_shape((sizes.setdefault(letter, size),), (size,))
    if output is None:
        output = "".join(letter for letter in sorted(sizes) if match[1].count(letter) == 1)
    if len(set(output) & sizes.keys()) < len(output):
        raise CertainError(ValueError, "each letter of einsum's result must be there once, and in an array")
    summed = [letter for letter in sizes if letter not in output]
    if len(arrays) == 1 and not summed:
        raise UnsupportedError("this einsum would be a view; use .T or np.diag")
    axes = [*output, *summed]

    def spread(letters: str, array: Array) -> Array:
        places = list(map(axes.index, letters))
        return Formula(
            tuple(sizes[each] for each in axes), lambda at: array.get(tuple(at[p] for p in places)), [array]
        )

    result = functools.reduce(functools.partial(call, np.multiply), map(spread, inputs, arrays))
    for _ in summed:
        result = call(np.sum, result, -1)
    return result
