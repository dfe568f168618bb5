"""What `regretless agent status` shows."""

from __future__ import annotations

import contextlib
import json
import time
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import regretless
from regretless.base.errors import InputError
from regretless.store.decisions import is_old
from regretless.store.reading import opened, outline, read_columns


class Status(NamedTuple):
    """An agent's rule and settings, and a row for each arm."""

    rule: str
    settings: dict[str, Any]
    arms: pd.DataFrame
    weights: pd.DataFrame | None = None
    why_no_estimates: str | None = None

    @classmethod
    def of(cls, place: str, name: str | None) -> Status:
        """Read it."""
        with opened(place, name) as store:
            columns = read_columns(store)[0]
            names, retired, history = outline(store)
        settings = {key: value for key, value in history[-1].items() if key not in ("rule", "seed")}
        is_open, is_due = (
            np.isnan(columns.reward),
            is_old(columns.time, settings["expire_after"], time.time()),
        )
        kinds = {
            "reported": ~is_open & ~columns.expired,
            "expired": columns.expired | (is_open & is_due),
            "pending": is_open & ~is_due,
            "late": ~np.isnan(columns.late),
        }
        table = pd.DataFrame({"retired": [arm in retired for arm in names]}, pd.Index(names, name="arm"))
        for kind, rows in kinds.items():
            table[kind] = np.bincount(columns.arm[rows], minlength=len(names))
        rule, weights = history[-1]["rule"]["class"], None
        try:
            with regretless.DurableAgent(place, name=name) as agent:
                rule, estimates = str(agent.rule), agent.estimates()[["pulls", "estimate"]]
                with contextlib.suppress(InputError):  # only some rules have them
                    weights = agent.weights()
        except InputError as error:  # such as a rule of the user's own, which a command cannot load
            return cls(rule, settings, table, why_no_estimates=str(error))
        return cls(rule, settings, table.join(estimates), weights)

    def __str__(self) -> str:
        settings = [f"{key}={value}" for key, value in self.settings.items() if value is not None]
        arms = self.arms if self.arms.late.any() else self.arms.drop(columns="late")
        parts = [
            ", ".join([self.rule, *settings]),
            arms.reset_index().to_string(index=False, float_format="{:.6g}".format),
        ]
        if self.weights is not None:
            parts.append(f"Weights:\n{self.weights.T.to_string(float_format='{:.6g}'.format)}")
        if self.why_no_estimates:
            parts.append(f"No estimates: {self.why_no_estimates}")
        return "\n\n".join(parts)

    def as_json(self) -> str:
        """Write every field, with a list of objects for a table."""
        weights = (
            None
            if self.weights is None
            else [{"arm": arm, "weights": finite(row.to_dict())} for arm, row in self.weights.iterrows()]
        )
        arms = list(map(finite, self.arms.reset_index().to_dict("records")))
        return json.dumps(self._asdict() | {"arms": arms, "weights": weights}, indent=2)


def finite(row: dict[Any, Any]) -> dict[Any, Any]:
    """Put None for NaN and infinity, which JSON lacks."""
    return {
        key: None if isinstance(value, float) and not isfinite(value) else value for key, value in row.items()
    }
