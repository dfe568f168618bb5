"""One run's random numbers, under the names that NumPy's `Generator` has for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regretless.primitives import gammas
from regretless.primitives.barred import BARRED_USED, BarredActionError
from regretless.primitives.elementary import exp, log
from regretless.primitives.leaders import takes_formulas
from regretless.primitives.masks import has_flags, legal_among, masked
from regretless.primitives.numbers import Floats, Number, as_fraction, for_each, scratch, word
from regretless.primitives.poisson import LARGEST_MEAN, poisson
from regretless.primitives.samplers import normal_pair, square_root
from regretless.primitives.tables import Table
from regretless.primitives.xoshiro import next_word, next_words

Size: TypeAlias = "int | tuple[int, ...]"

BATCH = 16
MOST_WITHOUT_REDRAW = 2**12
"""Up to this many whole numbers, one word makes their chances equal to a part in a million."""


def checked_scale(scale: Number) -> Number:
    """Refuse a negative scale, as NumPy does."""
    if scale < 0:
        raise ValueError("a distribution's scale must be 0 or more")
    return scale


@takes_formulas
def unflagged(values: Table) -> Table:
    """Refuse to pick among the values of a row that has barred actions."""
    if has_flags(values):
        raise BarredActionError(BARRED_USED)
    return values


@dataclass(frozen=True)
class Stream:
    """A source of random numbers. Given arrays or a `size`, a method returns an array."""

    state: Table

    @overload
    def random(self, size: None = None) -> float: ...
    @overload
    def random(self, size: Size) -> Floats: ...
    def random(self, size: Any = None) -> Number:
        """Draw from the open interval (0, 1), with 32 bits."""
        return for_each(self.fraction, size=size)

    @overload
    def uniform(self, low: float = ..., high: float = ..., size: None = None) -> float: ...
    @overload
    def uniform(self, low: ArrayLike = ..., high: ArrayLike = ..., size: Size | None = None) -> Floats: ...
    def uniform(self, low: Number = None, high: Number = 1.0, size: Any = None) -> Number:
        """Draw between two numbers, by default 0 and 1."""
        if low is None:
            return for_each(lambda high: checked_scale(high) * self.fraction(), high, size=size)
        return for_each(
            lambda low, high: low + checked_scale(high - low) * self.fraction(), low, high, size=size
        )

    @overload
    def integers(
        self, low: int, high: int | None = None, size: None = None, *, endpoint: bool = False
    ) -> int: ...
    @overload
    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size | None = None,
        *,
        endpoint: bool = False,
    ) -> NDArray[np.int64]: ...
    def integers(
        self, low: Number, high: Number = None, size: Any = None, *, endpoint: bool = False
    ) -> Number:
        """Draw a whole number from low up to high, or from 0 up to low."""

        def draw(first: Number, end: Number) -> Number:
            count = int(end) + endpoint - int(first)
            if not 0 < count <= 2**31:
                raise ValueError("rng.integers needs from 1 to 2^31 whole numbers to draw from")
            return int(first) + (
                self.integer(count) if count <= MOST_WITHOUT_REDRAW else self.even_integer(count)
            )

        return for_each(draw, 0, low, size=size) if high is None else for_each(draw, low, high, size=size)

    @overload
    def standard_normal(self, size: None = None) -> float: ...
    @overload
    def standard_normal(self, size: Size) -> Floats: ...
    def standard_normal(self, size: Any = None) -> Number:
        """Draw from the normal distribution with mean 0 and variance 1."""
        return for_each(self.one_normal, size=size)

    @overload
    def normal(self, loc: float = ..., scale: float = ..., size: None = None) -> float: ...
    @overload
    def normal(self, loc: ArrayLike = ..., scale: ArrayLike = ..., size: Size | None = None) -> Floats: ...
    def normal(self, loc: Number = None, scale: Number = 1.0, size: Any = None) -> Number:
        """Draw from the normal distribution with this mean, by default 0, and standard deviation."""
        if loc is None:
            return for_each(lambda scale: checked_scale(scale) * self.one_normal(), scale, size=size)
        return for_each(
            lambda loc, scale: loc + checked_scale(scale) * self.one_normal(), loc, scale, size=size
        )

    def multivariate_normal(self, mean: ArrayLike, cov: ArrayLike) -> Floats:
        """Draw one vector with this mean and covariance."""
        return np.add(mean, square_root(np.asarray(cov)) @ self.standard_normal(np.size(mean)))  # type: ignore[no-any-return]

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Size | None = None) -> Number:
        """Draw a number whose logarithm is normal."""
        return for_each(lambda mean, sigma: exp(self.normal(mean, sigma)), mean, sigma, size=size)

    def exponential(self, scale: ArrayLike = 1.0, size: Size | None = None) -> Number:
        """Draw from the exponential distribution with this mean."""
        return for_each(lambda scale: -checked_scale(scale) * log(self.fraction()), scale, size=size)

    def gumbel(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size | None = None) -> Number:
        """Draw from the Gumbel distribution."""
        return for_each(
            lambda loc, scale: loc - checked_scale(scale) * log(-log(self.fraction())), loc, scale, size=size
        )

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size | None = None) -> Number:
        """Draw from the gamma distribution."""

        def draw(shape: Number, scale: Number) -> Number:
            if shape < 0:
                raise ValueError("rng.gamma needs a shape of 0 or more")
            return checked_scale(scale) * self.one_gamma(shape)

        return for_each(draw, shape, scale, size=size)

    def chisquare(self, df: ArrayLike, size: Size | None = None) -> Number:
        """Draw from the χ² distribution."""
        return self.gamma(np.divide(df, 2), 2.0, size)

    def standard_t(self, df: ArrayLike, size: Size | None = None) -> Number:
        """Draw from Student's t distribution."""

        def draw(df: Number) -> Number:
            if df <= 0:
                raise ValueError("rng.standard_t needs degrees of freedom above 0")
            return self.one_normal() / np.sqrt(self.one_gamma(df / 2) * 2 / df)

        return for_each(draw, df, size=size)

    @overload
    def beta(self, a: float, b: float, size: None = None) -> float: ...
    @overload
    def beta(self, a: ArrayLike, b: ArrayLike, size: Size | None = None) -> Floats: ...
    def beta(self, a: Number, b: Number, size: Any = None) -> Number:
        """Draw from the beta distribution."""
        if np.any(np.less_equal(a, 0) | np.less_equal(b, 0)):
            raise ValueError(
                "rng.beta needs shapes above 0; add a prior, as in rng.beta(wins + 1, losses + 1)"
            )
        if np.ndim(a) != 1 or np.ndim(b) != 1 or size is not None:
            return for_each(self.one_beta, a, b, size=size)
        draws = scratch(len(a), float)
        self.betas(np.asarray(a), np.asarray(b), draws)
        return masked(draws, legal_among((a, b)))

    def dirichlet(self, alpha: ArrayLike) -> Floats:
        """Draw chances that sum to 1. Tiny shapes give variates that only their logarithms can hold."""
        if np.any(np.less(alpha, 0)) or not np.any(alpha):
            raise ValueError("rng.dirichlet needs shapes of 0 or more, and one above 0")
        logs = for_each(lambda shape: gammas.log_gamma(self, shape), alpha)
        weights = exp(logs - np.max(logs))
        return weights / np.sum(weights)  # type: ignore[no-any-return]

    def poisson(self, lam: ArrayLike = 1.0, size: Size | None = None) -> Number:
        """Draw a count with this mean."""

        def draw(mean: Number) -> Number:
            if not 0 <= mean <= LARGEST_MEAN:
                raise ValueError("rng.poisson needs a mean from 0 to 1e12")
            return int(poisson(self, mean))

        return for_each(draw, lam, size=size)

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Size | None = None) -> Number:
        """Count the successes in n tries. The time grows as log n (Devroye, 1986, section X.4.3)."""

        def draw(n: Number, p: Number) -> Number:
            if not (n >= 0 and 0 <= p <= 1):
                raise ValueError("rng.binomial needs 0 or more tries, and a chance from 0 to 1")
            n, successes = int(n), 0
            while n > 16:
                middle = (n + 1) // 2
                x = self.one_beta(float(middle), float(n + 1 - middle))
                if x <= p:
                    successes, n, p = successes + middle, n - middle, (p - x) / (1 - x)
                else:
                    n, p = middle - 1, p / x
            while n > 0:
                successes, n = successes + (self.fraction() < p), n - 1
            return successes

        return for_each(draw, n, p, size=size)

    def multinomial(self, n: int, pvals: ArrayLike) -> Table:
        """Count each outcome of n tries. As in NumPy, the last has whatever chance the others leave."""
        chances = np.array(pvals, float)
        if not (np.all(chances >= 0) and np.sum(chances[:-1]) <= 1 + 1e-12):
            raise ValueError("rng.multinomial needs chances of 0 or more that sum to 1")
        counts, left = np.zeros(len(chances), int), 1.0
        for outcome in range(len(chances) - 1):
            counts[outcome] = self.binomial(n, chances[outcome] / left if chances[outcome] < left else 1.0)
            n, left = n - counts[outcome], left - chances[outcome]
        counts[-1] = n
        return counts

    def geometric(self, p: ArrayLike, size: Size | None = None) -> Number:
        """Count the tries up to and including the first success."""

        def draw(p: Number) -> Number:
            if not 0 < p <= 1:
                raise ValueError("rng.geometric needs a chance above 0, and at most 1")
            return 1 + int(self.exponential() / -np.log1p(-p)) if p < 1 else 1

        return for_each(draw, p, size=size)

    @overload
    def choice(self, a: int, size: None = None, replace: bool = True, p: ArrayLike | None = None) -> int: ...
    @overload
    def choice(
        self, a: ArrayLike, size: None = None, replace: bool = True, p: ArrayLike | None = None
    ) -> Any: ...
    @overload
    def choice(
        self, a: ArrayLike, size: Size, replace: bool = True, p: ArrayLike | None = None
    ) -> NDArray[Any]: ...
    @takes_formulas
    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Table = None) -> Number:
        """Pick from an array, or from 0 to a - 1: uniformly, or with the chances p."""
        count = a if np.ndim(a) == 0 else len(a)
        if p is not None:
            p = p if isinstance(p, np.ndarray) else np.array(p)
            if len(p) != count or np.any(p < 0) or not abs(np.sum(p) - 1) < 1e-6:
                raise ValueError("rng.choice needs a chance p for each option, and they must sum to 1")
        if size is not None and not replace:
            picks = self.distinct(np.ones(count) if p is None else 1.0 * p, size)
        elif p is None:
            picks = self.integers(count, size=size)
        else:
            rising = np.cumsum(p)
            picks = for_each(lambda: self.by_totals(rising), size=size)
        return picks if np.ndim(a) == 0 else np.asarray(unflagged(a))[picks]

    def by_totals(self, rising: Table) -> Number:
        """Pick an index, given the running totals of the weights."""
        return np.sum(rising <= self.fraction() * rising[-1])

    def distinct(self, weights: Table, size: Size) -> Table:
        """Pick different indices, each by the weights of those that are left."""

        def draw() -> Number:
            if not np.any(weights):
                raise ValueError("rng.choice has too few options to pick from without replacement")
            pick = self.by_totals(np.cumsum(weights))
            weights[pick] = 0.0
            return pick

        return for_each(draw, size=size)

    def permutation(self, x: Any) -> Table:
        """Return the numbers from 0 to x - 1, or an array's cells, in a random order."""
        shuffled = np.arange(x) if np.ndim(x) == 0 else np.array(unflagged(x))
        self.shuffle(shuffled)
        return shuffled

    def shuffle(self, x: Table) -> None:
        """Put the cells or rows of an array in a random order, as Fisher and Yates do."""
        for cell in range(len(unflagged(x))):
            other = self.integer(cell + 1)
            x[cell], x[other] = 1 * x[other], 1 * x[cell]  # copies, in case they are rows

    def chance(self, probability: float) -> bool:
        """Return true with the given probability."""
        return self.fraction() < probability  # type: ignore[no-any-return]

    # Single draws, whose arguments are not checked.

    def fraction(self) -> Number:
        """Draw one number between 0 and 1."""
        return as_fraction(self.next_word())

    def integer(self, count: Number) -> Number:
        """Draw one of 0, 1, ..., count - 1, for a count up to 2^31."""
        return word((self.next_word() * word(count)) >> 32)

    def even_integer(self, count: Number) -> Number:
        """Do the same with no bias, by drawing again for the words that are left over (Lemire, 2019)."""
        while True:
            product = self.next_word() * word(count)
            if word(product) >= 2**32 % count:
                return word(product >> 32)

    def one_normal(self) -> Number:
        """Draw one standard normal."""
        return float(normal_pair(self.next_word(), self.next_word())[0])

    def normals(self, into: Table, scale: Number = 1.0) -> None:
        """Fill a vector or a matrix with normals of mean 0, two from each pair of words."""
        if np.ndim(into) == 2:
            for row in range(len(into)):
                self.normals(into[row], scale)
        else:
            for pair in range(len(into) // 2):
                first, second = normal_pair(self.next_word(), self.next_word())
                into[2 * pair], into[2 * pair + 1] = scale * float(first), scale * float(second)
            if len(into) % 2:
                into[len(into) - 1] = scale * self.one_normal()

    def one_gamma(self, shape: Number) -> Number:
        """Draw one gamma variate of scale 1."""
        return gammas.gamma(self, shape)

    def one_beta(self, a: Number, b: Number) -> Number:
        """Draw one beta variate."""
        return gammas.beta(self, a, b)

    def betas(self, a: Table, b: Table, into: Table) -> None:
        """Fill a third table with a beta variate for each cell of two."""
        if len(a) != len(into) or len(b) != len(into):
            raise ValueError("rng.beta needs arrays of one length")
        gammas.betas(self, a, b, into)

    def next_word(self) -> Number:
        """Draw 32 random bits."""
        return next_word(self.state)

    def words(self, count: int) -> Table:
        """Draw an array of words."""
        return next_words(self.state, count)


@dataclass(frozen=True)
class NoiseStream(Stream):
    """A stream that makes each step's first normal in a batch, since singly the processor mostly waits."""

    batch: Table
    is_fresh: Table
    """One cell: whether this step's normal is still unused."""
    slot: int = 0

    def at_step(self, step: int) -> NoiseStream:
        """Return the stream for a step, counted from 1."""
        slot = (step - 1) & (BATCH - 1)
        if slot == 0:
            words = self.words(BATCH)
            for cell in range(BATCH // 2):
                other = cell + BATCH // 2
                self.batch[cell], self.batch[other] = normal_pair(word(words[cell]), word(words[other]))
        self.is_fresh[0] = True
        return NoiseStream(self.state, self.batch, self.is_fresh, slot)

    def one_normal(self) -> Number:
        if self.is_fresh[0]:
            self.is_fresh[0] = False
            return float(self.batch[self.slot])
        return super().one_normal()
