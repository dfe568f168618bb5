"""Confidence limits for a mean of bounded, and perhaps very skewed, terms.

The upper limit is a quantile of the terms' mean under flat Dirichlet weights, after one more term is
added at the highest value possible; the lower limit mirrors it. That term stands for what the sample may
have missed, so a log with no success does not give [0, 0]. The quantile comes from a gamma curve with the
same three moments, so nothing is resampled. For terms of 0 and 1, it approximates Clopper and Pearson's.

Gaffke (2005), Three test statistics for a nonparametric one-sided hypothesis on the mean of a nonnegative
variable; Learned-Miller and Thomas (2019), A New Confidence Interval for the Mean of a Bounded Random
Variable.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import sqrt
from typing import Any, NamedTuple

from numpy.typing import NDArray
from scipy import special

from regretless.base.checks import Floats

BLOCK = 2**13
"""Rows are taken this many at a time, so that the temporaries stay in the cache."""
NEARLY_SYMMETRIC = 1e-4


def blocks(rows: int) -> Iterator[slice]:
    """Cut rows into blocks."""
    return (slice(start, start + BLOCK) for start in range(0, rows, BLOCK))


class TermMoments(NamedTuple):
    """The mean of some terms, and the sums of the squares and cubes of their deviations from it."""

    size: float = 0
    mean: float = 0.0
    squares: float = 0.0
    cubes: float = 0.0

    @classmethod
    def of(cls, terms: Floats, counts: NDArray[Any] | None = None) -> TermMoments:
        """Summarise some terms, each of which may count any number of times."""
        if not (size := len(terms) if counts is None else float(counts.sum())):
            return cls()
        mean = float(terms.sum() if counts is None else terms @ counts) / size
        deviations = terms - mean
        squares = deviations * deviations if counts is None else deviations * deviations * counts
        return cls(size, mean, float(squares.sum()), float(squares @ deviations))

    def merged(self, other: TermMoments) -> TermMoments:
        """Summarise two sets of terms together (Pébay, 2008)."""
        if not other.size:
            return self
        size, gap = self.size + other.size, other.mean - self.mean
        mine, theirs = self.size / size, other.size / size
        between = gap * gap * size * mine * theirs
        cubes = gap * (between * (mine - theirs) + 3 * (mine * other.squares - theirs * self.squares))
        return TermMoments(
            size,
            self.mean + gap * theirs,
            self.squares + other.squares + between,
            self.cubes + other.cubes + cubes,
        )

    def limits(self, lowest: float, highest: float, level: float) -> tuple[float, float]:
        """Return the confidence limits for the mean of terms that can lie from lowest to highest."""
        tail = (1 - level) / 2
        return (
            self.merged(TermMoments(1, lowest)).quantile(tail),
            self.merged(TermMoments(1, highest)).quantile(1 - tail),
        )

    def quantile(self, share: float) -> float:
        """Return a quantile of the terms' mean under flat Dirichlet weights."""
        pairs = self.size * (self.size + 1)
        spread = sqrt(self.squares / pairs)
        skew = 2 * self.cubes / self.squares / (self.size + 2) / spread if spread else 0.0
        if abs(skew) < NEARLY_SYMMETRIC:
            return self.mean + spread * float(special.ndtri(share))
        shape = 4 / skew**2
        gamma = float(special.gammaincinv(shape, share if skew > 0 else 1 - share))
        return self.mean + spread * (gamma - shape) * skew / 2
