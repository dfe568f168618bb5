"""Random streams: xoshiro128++ (Blackman and Vigna, 2021), seeded by Philox4x32-10 (Salmon et al., 2011)."""

from __future__ import annotations

from dataclasses import dataclass

from regretless.primitives import gammas
from regretless.primitives.batches import tabulate
from regretless.primitives.numbers import Number, where, word
from regretless.primitives.samplers import normal_pair
from regretless.primitives.tables import Table

STATE_WORDS = 4
BATCH = 16


@dataclass(frozen=True)
class Stream:
    """One run's random numbers."""

    state: Table
    active: Number

    def only(self, condition: Number) -> Stream:
        """Return a view that draws only in runs where the condition holds; the others get junk."""
        return Stream(self.state, self.active & condition)

    def uniform(self) -> Number:
        """Draw from the open interval (0, 1), with 32 bits."""
        return (self.next_word() + 0.5) * 2.0**-32

    def chance(self, probability: Number) -> Number:
        """Return true with the given probability."""
        return self.uniform() < probability

    def integer(self, count: Number) -> Number:
        """Draw one of 0, 1, ..., count - 1, for a count below 2^31."""
        return (self.next_word() * word(count)) >> 32

    def normal(self) -> Number:
        """Draw from the standard normal distribution."""
        return float(normal_pair(self.next_word(), self.next_word())[0])

    def gamma(self, shape: Number) -> Number:
        """Draw from the gamma distribution with this shape and scale 1."""
        return gammas.gamma(self, shape)

    def beta(self, a: Number, b: Number) -> Number:
        """Draw from the beta distribution."""
        return gammas.beta(self, a, b)

    def betas(self, a: Table, b: Table, into: Table) -> None:
        """Fill a third table with a beta variate for each cell of two, faster than a loop would."""
        gammas.betas(self, a, b, into)

    def next_word(self) -> Number:
        """Draw 32 random bits."""
        state, active = self.state, self.active
        a, b, c, d = state[0], state[1], state[2], state[3]
        state[0] = where(active, a ^ b ^ d, a)
        state[1] = where(active, a ^ b ^ c, b)
        state[2] = where(active, a ^ c ^ word(b << 9), c)
        state[3] = where(active, rotate(b ^ d, 11), d)
        return word(rotate(word(a + d), 7) + a)


@dataclass(frozen=True)
class NoiseStream(Stream):
    """A stream that makes its normals a batch at a time, since one at a time the processor mostly waits."""

    batch: Table
    left: Table
    """How many of the batch are unused. Every lane has the same number, since `only` draws singly."""

    def normal(self) -> Number:
        if self.left[0] == 0:
            tabulate(Pairs(self.batch), normal_pair, two_words, self)
            self.left[0] = BATCH
        self.left[0] -= 1
        return float(self.batch[self.left[0]])


@dataclass(frozen=True)
class Pairs:
    """A batch, written two cells at a time."""

    batch: Table

    def __len__(self) -> int:
        return BATCH // 2

    def __setitem__(self, number: int, pair: tuple[Number, Number]) -> None:
        self.batch[2 * number], self.batch[2 * number + 1] = pair


def two_words(number: int, rng: Stream) -> tuple[Number, Number]:
    """Draw the words of one pair of normals."""
    return rng.next_word(), rng.next_word()


def rotate(bits: Number, places: int) -> Number:
    """Rotate a word to the left."""
    return word(bits << places) | (bits >> (32 - places))


def seed_state(state: Table, key: Table, run: Number, purpose: int) -> None:
    """Start the stream that a three-word key gives to one run for one purpose."""
    a, b, c, d = word(run), word(run >> 32), word(purpose), word(key[2])
    low_key, high_key = word(key[0]), word(key[1])
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (
            word(second >> 32) ^ b ^ low_key,
            word(second),
            word(first >> 32) ^ d ^ high_key,
            word(first),
        )
        low_key, high_key = word(low_key + 0x9E3779B9), word(high_key + 0xBB67AE85)
    state[0], state[1], state[2], state[3] = a, b, c, d
