"""From the user's `rng` to three streams for each run.

The problem's draw, the rewards and the rule each have their own stream. So all rules meet the same
problems and the same luck, and no run depends on threads or on the other rules in a call.
"""

from __future__ import annotations

import numbers
import secrets
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from regretless.base.checks import shown
from regretless.base.errors import InputError
from regretless.primitives import Number, Stream, Table
from regretless.primitives.streams import BATCH, STATE_WORDS, NoiseStream, seed_state

Generator: TypeAlias = "np.random.Generator | np.random.SeedSequence | np.random.BitGenerator"
Seed: TypeAlias = "int | Generator | np.random.RandomState | None"


def integer_seed(rng: Seed) -> int:
    """Return the integer that repeats a result. A generator is advanced to draw one."""
    if rng is None:
        return secrets.randbits(53)  # so that it survives TOML, JSON and floats
    if isinstance(rng, numbers.Integral) and not isinstance(rng, bool) and int(rng) >= 0:
        return int(rng)
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(2**53, dtype=np.int64))
    if isinstance(rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator):
        return int(np.random.default_rng(rng).integers(2**53))
    raise InputError(f"rng must be a whole number, 0 or more, or a NumPy generator, got {shown(rng)}")


@dataclass(frozen=True)
class Streams:
    """One run's three streams."""

    problem: Stream
    rewards: Stream
    rule: Stream


@dataclass(frozen=True)
class Seeder:
    """A seed's key, and room for the streams of `width` runs."""

    key: Table
    lane: Table
    problem: Table
    rewards: Table
    rule: Table
    batch: Table
    left: Table

    @classmethod
    def allocate(cls, seed: int, width: int = 1) -> Seeder:
        """Prepare to start streams under this seed."""
        lane = Table.zeros((1,), np.int64, "by_index", width)
        lane.cells[:] = np.arange(width)
        key = Table.constant(np.random.SeedSequence(seed).generate_state(3), np.int64)
        problem, rewards, rule = (Table.zeros((STATE_WORDS,), np.uint32, "by_index", width) for _ in range(3))
        batch = Table.zeros((BATCH,), np.float32, "by_index", width)
        return cls(key, lane.read_only(), problem, rewards, rule, batch, Table.zeros((1,), np.int64))

    def start(self, first_run: int) -> Streams:
        """Start the streams of consecutive runs, one in each lane."""
        run = first_run + self.lane[0]
        seed_state(self.problem, self.key, run, 0)
        seed_state(self.rewards, self.key, run, 1)
        seed_state(self.rule, self.key, run, 2)
        self.left[0] = 0
        rewards = NoiseStream(self.rewards, True, self.batch, self.left)
        return Streams(Stream(self.problem, True), rewards, Stream(self.rule, True))


@dataclass(frozen=True)
class NumpyStream(Stream):
    """Draws from a `RandomState` as a NumPy script would, one call a draw."""

    state: Any

    def only(self, condition: Number) -> Stream:
        return NumpyStream(self.state, self.active & condition)

    def uniform(self) -> Number:
        return self._draw("random_sample")

    def integer(self, count: Number) -> Number:
        return int(self._draw("randint", count))

    def normal(self) -> Number:
        return self._draw("standard_normal")

    def gamma(self, shape: Number) -> Number:
        return self._draw("standard_gamma", shape)

    def beta(self, a: Number, b: Number) -> Number:
        return self._draw("beta", a, b)

    def betas(self, a: Table, b: Table, into: Table) -> None:
        for cell in range(len(into)):
            into[cell] = self.beta(a[cell], b[cell])

    def next_word(self) -> Number:
        return int(self._draw("randint", 0, 2**32, None, np.int64))

    def _draw(self, method: str, *arguments: Any) -> Number:
        return np.float64(getattr(self.state, method)(*arguments) if self.active else 0.5)


def plain_streams(rng: Seed) -> tuple[Streams, int | None]:
    """Return the streams of run 0 and their seed, or a `RandomState` as all three."""
    if isinstance(rng, np.random.RandomState):
        return Streams(*[NumpyStream(rng, True)] * 3), None
    seed = integer_seed(rng)
    return Seeder.allocate(seed).start(0), seed
