"""Tells the forms of a context apart, and checks those that are arrays or have a row for each arm."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from regretless.base import checks
from regretless.base.catalogue import records
from regretless.base.checks import Floats
from regretless.base.errors import InputError
from regretless.base.features import checked_context, is_list
from regretless.live.arms import Arm, ArmIndex


def is_keyed(context: Any) -> bool:
    """Tell a dict, or a pandas row with named columns, from an array."""
    if isinstance(context, Mapping):
        return True
    is_series = hasattr(context, "items") and getattr(context, "ndim", 0) == 1
    return is_series and any(isinstance(key, str) for key, _ in context.items())


def has_rows(context: Any) -> bool:
    """Tell whether a checked context has a row, or a dict, for each arm."""
    return isinstance(context, list) and not isinstance(context[0], float)


def arms_with_rows(context: Any, available: list[int] | None) -> list[int] | None:
    """Narrow the available codes to those that a checked context has rows for. None stands for all."""
    if not has_rows(context):
        return available
    codes = [code for code in available or range(len(context)) if context[code] is not None]
    if not codes:
        raise InputError("context has a row for none of the available arms; give each of them one")
    return codes


def numbers_in(context: Any) -> Floats:
    """Check an array."""
    if isinstance(context, str | bytes) or not hasattr(context, "__len__"):
        raise InputError(f"context must be a dict or an array of numbers, got {checks.shown(context)}")
    try:
        return checks.reals("context", context, dimensions=(1, 2))
    except InputError as error:
        raise InputError(f"{error}; for categories and missing values, use a dict") from None


def by_arm(context: Any, arms: ArmIndex) -> dict[Arm, Any] | None:
    """Return the rows of a dict or a DataFrame that has one for each of some arms. Others give None."""
    if isinstance(context, Mapping):
        is_rows = all(is_list(row) or isinstance(row, Mapping) for row in context.values())
        return dict(context) if is_rows and not context.keys().isdisjoint(arms.active) else None
    if not (hasattr(context, "loc") and context.ndim == 2):
        return None
    names = list(context.index)
    is_numeric = all(dtype.kind in "biuf" for dtype in context.dtypes)
    # An index of 0, 1, 2 and so on only numbers the rows.
    if names == list(range(len(names))) or set(names).isdisjoint(arms.active):
        if is_numeric:
            return None
        require_all_rows(len(names), arms)
        names = list(arms.active)
    return dict(zip(names, context.to_numpy(float) if is_numeric else records(context), strict=True))


def checked_rows(named: Mapping[Arm, Any], arms: ArmIndex, pulled: int | None) -> list[Any]:
    """List named rows by code. An arm that has none, as when another worker just added it, gets None."""
    names = [name for name in arms.active if name in named]
    if pulled is not None and (name := arms.names[pulled]) not in names:
        if name not in named:
            raise InputError(f"context has no row for the arm {name!r}; give it one")
        names.append(name)
    if any(isinstance(named[name], Mapping) for name in names):
        rows = [checked_context(named[name], f"context[{name!r}]") for name in names]
    else:
        rows = numbers_in([named[name] for name in names]).tolist()
    return list(map(dict(zip(names, rows, strict=True)).get, arms.names))


def require_all_rows(count: int, arms: ArmIndex) -> None:
    """Refuse unnamed rows that are not one for each arm in play."""
    if count != len(arms.active):
        raise InputError(
            f"context has {checks.counted(count, 'row')}, and {len(arms.active):,} arms are in play; "
            "give a row for each of agent.arms, or name the rows by arm in a dict"
        )


def rows_by_code(array: Floats, arms: ArmIndex, pulled: int | None) -> list[Any]:
    """Give each arm in play its row, so that a stored context outlasts changes to the arms."""
    require_all_rows(len(array), arms)
    if pulled in arms.retired:
        raise InputError(
            f"context has no row for the retired arm {arms.names[pulled]!r}; give that row alone"
        )
    return list(map(dict(zip(arms.active, array.tolist(), strict=True)).get, arms.names))
