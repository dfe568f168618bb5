"""Allocates a bandit agent's tables, compiles its kernel and binds the two together."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import regretless
from regretless.base.checks import Floats
from regretless.base.seeds import Seeder
from regretless.compiler.fingerprint import walk_for
from regretless.engine.attention import Attention, attention_tables
from regretless.engine.blocks import SHORT_LOOP
from regretless.engine.learner import Learner, all_tables
from regretless.live.arms import Codes
from regretless.live.bandit_kernel import (
    DECIDE,
    RECORD,
    RECORDS_FROM,
    REPORT,
    RESET,
    ROWS,
    SELECT,
    WARM,
    BanditKernel,
    BanditRequest,
    Rows,
    serve,
)
from regretless.live.calls import Calls, PlainCall
from regretless.live.config import AgentConfig
from regretless.live.context_forms import has_rows
from regretless.live.contexts import FeatureIndex
from regretless.live.places import CellGroup, Cells, Layout
from regretless.live.rewards import RECENT, RewardRecord
from regretless.primitives.records import tables_of
from regretless.store.records import Event, pack_arms, to_json

CHUNK = 256
"""The rows of a batch that one foreign call takes. Other threads run between calls."""
LARGEST_INTERPRETED, MOST_INTERPRETED_ROWS = 20_000, 16
"""With more cells in the memory, or rows in a call, waiting for the compiler beats plain Python."""
PATIENCE = 0.025
MOST_SETS_CACHED = 256


class Choices(NamedTuple):
    """Chosen arms. Decisions also have probabilities, and packed sets of the arms that had a chance."""

    codes: Any
    probabilities: list[float]
    offered: list[str]


def new_kernel(
    config: AgentConfig, features: FeatureIndex, codes: Codes, all_arms: int, slots: int, keeps_contexts: bool
) -> BanditKernel:
    """Allocate a kernel. Its rule draws what it would in run 0 of a simulation with the same seed."""
    seeder, arms, width = Seeder.allocate(config.seed), len(codes), features.width
    streams, shared, rule = seeder.start(0), features.is_shared and config.is_contextual, config.rule
    user_width = features.user_width if features.form == "catalogue" else 0
    if shared and features.form == "catalogue":
        rule = rule.for_catalogue(user_width)  # type: ignore[attr-defined]
    learner = Learner.allocate(rule, arms, 1, late=True, context_shape=(arms, width) if shared else (width,))
    return BanditKernel(
        learner,
        Attention.allocate(learner, slots, given=config.attention_of(slots)) if slots else None,
        config.is_contextual,
        config.horizon or 0,
        config.min_probability,
        config.samples,
        seeder.key,
        streams.rule,
        side=streams.problem,
        seed=np.zeros(1, np.int64),
        steps=np.zeros(1, np.int64),
        awaited=np.zeros(arms, np.int64),
        record=RewardRecord.allocate(all_arms, width if keeps_contexts else 0),
        codes=codes,
        offered=np.zeros(arms, np.int64),
        rule_chances=np.zeros(arms),
        chances=np.zeros(arms),
        modes=np.zeros(RECORDS_FROM + 1, np.int64),
        rows=Rows(
            arms=np.zeros(CHUNK, np.int64),
            rewards=np.zeros(CHUNK),
            slots=np.zeros(CHUNK, np.int64),
            contexts=np.zeros((CHUNK, width)) if width or config.is_contextual else None,
            is_forgotten=np.zeros(CHUNK, bool),
            probabilities=np.zeros(CHUNK),
            had_chance=np.zeros(CHUNK * arms, bool),
        ),
        arm_rows=np.zeros((arms, width)) if shared else None,
        user_width=user_width,
    )


def layout_of(kernel: BanditKernel) -> Layout:
    """Return views of the cells that matter from one call to the next."""
    learner, attention = kernel.learner, kernel.attention
    cells: Cells = {
        "stream": kernel.rng.state,
        "seed": kernel.seed,
        "steps": kernel.steps,
        "awaited": kernel.awaited,
    }
    axes: dict[str, tuple[Any, ...]] = {"awaited": ("actions",), "record.features": (RECENT, "features")}
    # The rule's own views of the counts are read-only.
    memory = tables_of(learner.storage.memory) | {"pulls": learner.pulls, "observed": learner.observed}
    groups = [("memory", memory, all_tables(learner.rule, late=True))]
    if attention:
        groups.append(("attention", tables_of(attention.storage.memory), attention_tables(attention.slots)))
    for group, tables, declared in groups:
        for name, table in tables.items():
            cells[f"{group}.{name}"] = table
            axes[f"{group}.{name}"] = tuple(
                "actions" if axis == "models" and kernel.arm_rows is None else axis
                for axis in declared[name].axes
            )
    cells |= {f"record.{name}": table for name, table in vars(kernel.record).items() if table is not None}
    return Layout(cells, {name: axes.get(name, ()) for name in cells}, kernel.codes)


def maker(config: AgentConfig, arms: int) -> str:
    """Digest the rule, and all the code and data that give a snapshot its meaning."""
    kernel = new_kernel(config, FeatureIndex(), np.arange(arms), arms, 1, keeps_contexts=False)
    walk = walk_for(serve, BanditRequest(RESET, kernel))
    tables = f"{config.rule.tables()} {list(layout_of(kernel).cells)} {RECENT}"
    digest = hashlib.sha256(f"{regretless.__version__} {walk.digest} {tables}".encode())
    digest.update(to_json(config.as_data()["rule"]).encode())
    for array in walk.arrays:
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return digest.hexdigest()


class BoundKernel:
    """A kernel that takes arms by their codes, and contexts as they are stored."""

    def __init__(self, config: AgentConfig, kernel: BanditKernel, *, hurried: bool = False) -> None:
        self.kernel, self.layout, self.codes = kernel, layout_of(kernel), kernel.codes
        self.places = {code: place for place, code in enumerate(self.codes.tolist())}
        cells = self.layout.cells
        self.recorded = CellGroup(each for name, each in cells.items() if name.startswith("record."))
        learned = [each for name, each in cells.items() if not name.startswith("record.")]
        self.learned, self.size = CellGroup(learned), sum(each.size for each in learned)
        patience = PATIENCE if hurried and self.size <= LARGEST_INTERPRETED else None
        features = 0 if kernel.rows.contexts is None else kernel.rows.contexts.shape[-1]
        is_small = max(len(self.codes), features) <= SHORT_LOOP
        request = functools.partial(BanditRequest, kernel=kernel)
        self.calls = Calls(serve, request, config.rule, patience, quickly=is_small)
        # The first context will change the kernel. Only a user's rule is compiled before, to find its faults.
        awaits_context = kernel.contextual and not (
            features if kernel.arm_rows is None else kernel.user_width
        )
        is_put_off = awaits_context and config.rule.is_built_in()
        (PlainCall(serve, request(RESET)) if is_put_off else self.calls[RESET])()
        # Python reads and writes a memoryview's cell several times faster than an array's.
        self.modes, self.arms, self.rewards = (
            kernel.modes.data,
            kernel.rows.arms.data,
            kernel.rows.rewards.data,
        )
        self._packed: dict[bytes, str] = {}
        self._last: tuple[Any, Any, Any] = (None, None, None)
        self.settle()

    def settle(self) -> None:
        """Set the kernel as it is between runs: for one row, outside a slate."""
        self.modes[ROWS] = 1
        self.kernel.rows.slots.fill(0)

    def run(self, operation: int, event: Event, rows: range, choices: Choices) -> None:
        """Run an operation on a few of an event's rows, and add whatever it chooses to `choices`."""
        tables, count, part = self.kernel.rows, len(rows), slice(rows.start, rows.stop)
        self.modes[ROWS] = count
        if operation > SELECT and count == 1:
            self.arms[0] = self.places[event.arms[rows.start]]
            self.rewards[0] = 0.0 if event.rewards is None else event.rewards[rows.start]
        elif operation > SELECT:
            tables.arms[:count] = self.codes.searchsorted(event.arms[part])
            tables.rewards[:count] = 0.0 if event.rewards is None else event.rewards[part]
        if event.slots:
            tables.slots[:count] = event.slots[part]
        if count > MOST_INTERPRETED_ROWS and self.calls.compiling:
            self.calls.compiling.join()
        self.calls[operation]()
        if operation == SELECT:
            choices.codes[part] = self.codes[tables.arms[:count]]
        elif operation == DECIDE:
            choices.codes.extend(map(self.codes.data.__getitem__, self.arms[:count]))
            choices.probabilities.extend(tables.probabilities.data[:count])
            choices.offered.extend(self.had_chances(count))

    def had_chances(self, count: int) -> list[str]:
        """Return the packed set of the arms that had a chance, in each decision of the last call."""
        arms, found = len(self.codes), []
        flags = self.kernel.rows.had_chance[: count * arms].tobytes()
        if len(self._packed) > MOST_SETS_CACHED:
            self._packed.clear()
        for start in range(0, count * arms, arms):
            if (row := flags[start : start + arms]) not in self._packed:
                self._packed[row] = pack_arms(self.codes[np.frombuffer(row, bool)])
            found.append(self._packed[row])
        return found

    def write_contexts(self, features: FeatureIndex, contexts: Any, rows: range) -> None:
        """Hand over some rows' contexts, which all arms see. A single one stands for all."""
        table = self.kernel.rows.contexts
        if contexts is None or len(contexts) == 1:
            table[: len(rows)] = self._vector(features, None if contexts is None else contexts[0])
        elif isinstance(contexts, np.ndarray):
            features.write(contexts[rows.start : rows.stop], table[: len(rows)])
        elif all(contexts[row] is contexts[rows.start] for row in rows):
            table[: len(rows)] = self._vector(features, contexts[rows.start])
        else:
            for place, row in enumerate(rows):
                table[place] = self._vector(features, contexts[row])

    def _vector(self, features: FeatureIndex, context: Any) -> Floats:
        """Encode a context, unless it is the last one again, as it is for the rewards of a slate."""
        if features is not self._last[0] or context is not self._last[1]:
            features.write(context, vector := np.zeros(features.width))
            self._last = features, context, vector
        return self._last[2]  # type: ignore[no-any-return]

    def write_rows(self, features: FeatureIndex, operation: int, context: Any, code: int) -> None:
        """Hand over one context that has a row for each arm, or only that of the arm with this code."""
        if operation not in (RECORD, REPORT) and self.kernel.arm_rows is not None:
            rows = [row_of(context, each) for each in self.places] if has_rows(context) else None
            features.write(context if rows is None else rows, self.kernel.arm_rows)
        if operation in (RECORD, REPORT, WARM):
            features.write(row_of(context, code), self.kernel.rows.contexts[0])


def row_of(context: Sequence[Any] | None, code: int) -> Any:
    """Return an arm's row in a context, which may be that row already."""
    if context is None or not has_rows(context):
        return context
    return context[code] if code < len(context) else None
