"""Keeps a user's code from counting the actions that a state does not offer, as `primitives.masks` does.

It also refuses what plain Python cannot notice, such as `np.array(row)` or a division by `len(row)`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regretless.compiler import arithmetic as op
from regretless.compiler.arrays import Array, Stored
from regretless.compiler.calls import ELEMENTWISE, ActionCount, name_of, present
from regretless.compiler.control import fail_if
from regretless.compiler.conversions import is_number, type_of
from regretless.compiler.errors import HiddenMistakeError
from regretless.compiler.indexing import viewed
from regretless.compiler.ir import FLOATS
from regretless.compiler.variables import BARRED, FROM_BARRED, Maybe
from regretless.primitives.barred import BARRED_USED, BarredActionError
from regretless.primitives.masks import ROW_FUNCTIONS, refusal

ALSO_ON_ROWS = {
    *("len", "enumerate", "zip", "reversed", "list", "tuple", "isinstance", "contains"),
    *("matmul", "index", "tolist", "astype", "fill"),
}
ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, operator.neg)
COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
COUNTS_BARRED = (
    "a row's length counts the actions that a state does not offer; len(turn.actions) counts those it does"
)
LOSES_FLAGS = "this copies the cells of actions that are not on offer; copy turn.on_offer(row, 0.0) instead"


def is_barred(value: Any) -> bool:
    """Tell whether a number may be the cell of a barred action, or come from one."""
    return type(value) is Maybe and (value.absent is BARRED or value.absent is FROM_BARRED)


def has_flags(value: Any) -> bool:
    """Tell whether an array, or one in a list, may hold barred actions."""
    if isinstance(value, tuple | list):
        return any(map(has_flags, value))
    return isinstance(value, Array) and value.legal is not None


def cell_read(owner: Any, subscript: Any, cell: Any) -> Any:
    """Mark a cell that was read, in the runs where its action is barred."""
    if not (isinstance(owner, Array) and owner.legal and is_number(cell)):
        return cell
    return Maybe(BARRED, op.compare("le", viewed(owner.legal, subscript, checked=True).get(()), 0), cell)


def require_actions_named(owner: Any, subscript: Any) -> None:
    """Refuse to read all of a state's actions from a table with a block for each, which has no flags."""
    if type(owner) is Stored and owner.buffer.hides_barred:
        state, action, *_ = (*(subscript if type(subscript) is tuple else (subscript,)), ...)
        if is_number(state) and (action is ... or type(action) is slice):
            raise HiddenMistakeError(refusal("this block"))


def to_be_stored(owner: Any, subscript: Any, value: Any) -> Any:
    """Check a value that goes into an array. Only a barred cell can take what comes from one."""
    if not isinstance(owner, Array):
        return present(value)
    if has_flags(value) and not (owner.legal and isinstance(value, Array)):
        raise HiddenMistakeError(LOSES_FLAGS)
    parts = subscript if type(subscript) is tuple else (subscript,)
    if is_barred(value) and owner.legal and len(parts) == len(owner.shape) and all(map(is_number, parts)):
        is_offered = op.logical_not(cell_read(owner, subscript, 0).is_absent)
        fail_if(op.bitwise_and(value.is_absent, is_offered), BarredActionError, BARRED_USED)
        return value.value
    return present(value)


def attribute_read(owner: Any, name: str, value: Any) -> Any:
    """Mark the number of actions in a row's shape."""
    if not (isinstance(owner, Array) and owner.legal and type(owner.shape[-1]) is int):
        return value
    if name == "shape":
        return *value[:-1], ActionCount(value[-1])
    return ActionCount(value) if name == "size" and type(value) is int else value


def screened(apply: Callable[..., Any], callee: Any, operands: Sequence[Any]) -> Any:
    """Apply a library's function to a user's operands, unless it would count barred actions."""
    name, subject = name_of(callee), [*getattr(callee, "args", ()), *operands]
    if has_flags(subject):
        is_known = name in ROW_FUNCTIONS or name in ALSO_ON_ROWS or callee in ELEMENTWISE
        is_stacked = any(has_flags(each) for each in subject if isinstance(each, tuple | list))
        if not is_known or callee in (sum, any, all) or (is_stacked and callee not in (len, enumerate, zip)):
            raise HiddenMistakeError(refusal(name))
        if callee is len and type(length := operands[0].shape[0] if not is_stacked else None) is int:
            return ActionCount(length) if len(operands[0].shape) == 1 else length
    if any(type(each) is ActionCount for each in operands) and callee not in COMPARISONS:
        return with_action_count(apply, callee, operands)
    if not (barred := list(filter(is_barred, operands))):
        return apply(*operands)
    numbers = [each.value if is_barred(each) else each for each in operands]
    is_absent = functools.reduce(op.bitwise_or, [each.is_absent for each in barred])
    are_cells = all(each.absent is BARRED for each in barred)
    if all(map(is_number, numbers)):
        if callee in ARITHMETIC:
            return Maybe(FROM_BARRED, is_absent, apply(*numbers))
        if callee in COMPARISONS and are_cells:
            # A search for the best that starts from a barred cell would never leave it, so that raises.
            lower = operands[:1] if callee in (operator.lt, operator.le) else operands[1:]
            for each in operands if callee is operator.ne else () if callee is operator.eq else lower:
                present(each)
            return op.bitwise_and(op.logical_not(is_absent), apply(*numbers))
        if callee in (max, min) and are_cells:
            first, *others = present(operands[0]), *operands[1:]
            return apply(
                first, *(op.select(x.is_absent, first, x.value) if is_barred(x) else x for x in others)
            )
    return apply(*operands)


def with_action_count(apply: Callable[..., Any], callee: Any, operands: Sequence[Any]) -> Any:
    """Let a row's length make arrays, ranges and indices, but no fraction."""
    is_arithmetic = callee in ELEMENTWISE and callee not in (operator.mod, operator.floordiv, np.mod)
    result = apply(*operands)
    if callee is float or (is_arithmetic and not (is_number(result) and type_of(result) not in FLOATS)):
        raise HiddenMistakeError(COUNTS_BARRED)
    return ActionCount(result) if is_arithmetic and type(result) is int else result
