"""The samplers against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats
from support import WIDTHS, apply, assert_near, cells_of, defined

from regretless import primitives
from regretless.base.seeds import Seeder
from regretless.compiler.kernels import Bound
from regretless.primitives.lanes import lane_number
from regretless.primitives.samplers import normal_pair
from regretless.primitives.tables import zeros

DRAWS = 2_000_000


def uniform(x, y, rng):
    return rng.uniform()


def normal(x, y, rng):
    return rng.normal()


def second_normal(x, y, rng):
    return normal_pair(rng.next_word(), rng.next_word())[1]


def gamma(x, y, rng):
    return rng.gamma(x)


def beta(x, y, rng):
    return rng.beta(x, y)


def integer(x, y, rng):
    return rng.integer(int(x))


def draws(function, x=0.0, y=0.0, count=DRAWS, target="lanes"):
    return apply(function, np.full(count, float(x)), float(y), target)


def assert_follows(sample, distribution):
    """A chi-square test whose bins reach far into both tails."""
    tail = np.geomspace(1e-5, 0.01, 7)
    edges = np.concatenate([[0], tail, np.linspace(0.02, 0.98, 97), 1 - tail[::-1], [1]])
    counts, _ = np.histogram(distribution.cdf(sample), edges)
    assert stats.chisquare(counts, np.diff(edges) * len(sample)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("function", "expected"), [(uniform, stats.uniform), (normal, stats.norm), (second_normal, stats.norm)]
)
def test_uniform_and_normal(function, expected):
    assert_follows(draws(function), expected)


def test_the_two_normals_of_a_pair_are_independent():
    first, second = draws(normal), draws(second_normal)
    assert_follows(first**2 + second**2, stats.chi2(2))
    assert_follows((first + second) / np.sqrt(2), stats.norm)


def test_normal_tails_pass_six_standard_deviations():
    assert normal_pair(0, 2**32 - 1)[0] == pytest.approx(np.sqrt(2 * np.log(2.0**33)), rel=1e-6)


@pytest.mark.parametrize("shape", [0.05, 0.5, 1, 1.01, 2, 7.3, 1e4, 1e6, 1e9, 1e15])
def test_gamma(shape):
    assert_follows(draws(gamma, shape), stats.gamma(shape) if shape < 1e9 else stats.norm(shape, shape**0.5))


@pytest.mark.parametrize(
    ("a", "b"),
    [(1, 1), (0.5, 0.5), (0.05, 3), (1, 2), (2, 5), (40, 3), (1, 1e9), (100, 1e9), (1e9, 100), (5e8, 5e8)],
)
def test_beta(a, b):
    sample = draws(beta, a, b, 500_000)
    assert_follows(sample, stats.beta(a, b) if min(a, b) < 1e8 else stats.norm(0.5, stats.beta(a, b).std()))


def draw_betas(arguments):
    a, b, drawn, seeder = arguments
    drawn[:] = seeder.start(lane_number()).rule.beta(a, b)


def table_of_betas(a, b, width, compiled=True):
    """Return a row for each pair of shapes, and a column for each run."""
    arguments = (
        np.array(a, float),
        np.array(b, float),
        zeros((len(a),), float, width),
        Seeder.allocate(0, width),
    )
    with np.errstate(all="ignore"):
        Bound(draw_betas, arguments, width)() if compiled else draw_betas(arguments)
    return cells_of(arguments[2]).reshape(-1, width)


def test_a_table_of_betas_gives_each_cell_its_own_distribution():
    pairs = [(1, 1), (40, 3), (0.5, 2), (1, 1e9), (1e5, 2e5)]
    drawn = table_of_betas(*np.tile(pairs, (20_000, 1)).T, 32).reshape(-1, len(pairs), 32)
    for place, (a, b) in enumerate(pairs):
        assert_follows(drawn[:, place].ravel(), stats.beta(a, b))
    assert stats.pearsonr(drawn[:, 0].ravel(), drawn[:, 1].ravel()).pvalue > 1e-4


@pytest.mark.parametrize("cells", [1, 5, 16, 203])
def test_a_table_of_betas_has_the_same_bits_at_every_width(cells):
    a, b = np.resize([1, 0.3, 2.5], cells), np.resize([1, 7], cells)
    plain = table_of_betas(a, b, 1, compiled=False)[:, 0]
    for width in (1, 8, 32):
        np.testing.assert_array_equal(table_of_betas(a, b, width)[:, 0], plain)


def test_a_shape_that_is_nan_gives_nan_and_not_endless_retries():
    assert np.isnan(table_of_betas([np.nan], [1.0], 32)).all()
    assert all(np.isnan(draws(function, np.nan, 1, 32)).all() for function in (gamma, beta))


@pytest.mark.parametrize("target", WIDTHS)
@pytest.mark.parametrize(
    "call",
    [
        "gamma(x)",
        "beta(x, 1)",
        "integers(int(x))",
        "poisson(x)",
        "binomial(3, x)",
        "geometric(x)",
        "multinomial(3, [x, 1])[0]",
        "choice(2, p=[x, 1 - x])",
    ],
)
def test_a_senseless_argument_is_refused(call, target):
    with pytest.raises(ValueError, match=f"rng.{call.partition('(')[0]} needs"):
        draws(defined(f"def draw(x, y, rng): return rng.{call}", "draw"), -5, count=32, target=target)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("uniform(2, 5)", stats.uniform(2, 3)),
        ("normal(3, 2)", stats.norm(3, 2)),
        ("normal(np.arange(3), 2)[2]", stats.norm(2, 2)),
        ("standard_normal((2, 2))[1, 0]", stats.norm),
        ("exponential(2)", stats.expon(scale=2)),
        ("gumbel(1, 2)", stats.gumbel_r(1, 2)),
        ("lognormal(0, 0.5)", stats.lognorm(0.5)),
        ("gamma(3, 2)", stats.gamma(3, scale=2)),
        ("standard_t(3)", stats.t(3)),
        ("dirichlet(np.array([2.0, 3, 4]))[0]", stats.beta(2, 7)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_generators_names_have_their_distributions(call, expected):
    draw = defined(f"def draw(x, y, rng): return rng.{call}", "draw")
    sample = draws(draw, count=500_000)
    assert_follows(sample, expected)
    np.testing.assert_array_equal(draws(draw, count=20, target="python"), sample[:: WIDTHS["lanes"]][:20])


@pytest.mark.parametrize(
    ("call", "chances"),
    [
        ("integers(1, 4)", [0, 1 / 3, 1 / 3, 1 / 3]),
        ("integers(1, 2, endpoint=True)", [0, 0.5, 0.5]),
        ("choice(3, p=[0.2, 0, 0.8])", [0.2, 0, 0.8]),
        ("choice([1, 3, 3])", [0, 1 / 3, 0, 2 / 3]),
        ("permutation(3)[0]", [1 / 3] * 3),
        ("binomial(5, 0.3)", stats.binom(5, 0.3).pmf(range(6))),
        ("binomial(100, 0.02)", stats.binom(100, 0.02).pmf(range(30))),
        ("geometric(0.4)", stats.geom(0.4).pmf(range(50))),
        ("geometric(1.0)", [0, 1]),
        ("multinomial(6, [0.2, 0, 0.5, 0.3])[2]", stats.binom(6, 0.5).pmf(range(7))),
        ("multinomial(6, [0.2, 0, 0.5, 0.3])[3]", stats.binom(6, 0.3).pmf(range(7))),
        ("multinomial(3, [1.0, 0, 0]).sum()", [0, 0, 0, 1]),
        ("poisson(2.5)", stats.poisson(2.5).pmf(range(30))),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_generators_names_have_their_chances(call, chances):
    draw = defined(f"def draw(x, y, rng): return rng.{call}", "draw")
    sample = draws(draw, count=200_000)
    for count, chance in zip(np.bincount(sample.astype(int), minlength=len(chances)), chances, strict=True):
        assert stats.binomtest(count, len(sample), chance).pvalue > 1e-5
    np.testing.assert_array_equal(draws(draw, count=20, target="python"), sample[:: WIDTHS["lanes"]][:20])


def test_a_beta_with_tiny_shapes_is_a_coin():
    sample = draws(beta, 1e-20, 3e-20)
    assert set(sample) == {0, 1}
    assert stats.binomtest(int(sample.sum()), DRAWS, 0.25).pvalue > 1e-4


@pytest.mark.parametrize("count", [1, 7, 1_000_000])
def test_integers_cover_their_range_evenly(count):
    tally = np.bincount(draws(integer, count, count=10 * DRAWS).astype(int), minlength=count)
    assert len(tally) == count
    assert count == 1 or stats.chisquare(tally).pvalue > 1e-4


def test_rare_events_happen_at_their_rate():
    def clicks(x, y, rng):
        total = 0
        for _ in range(1_000_000):
            total += rng.chance(x)
        return total

    assert stats.binomtest(int(draws(clicks, 1e-7, count=3200).sum()), 3200 * 10**6, 1e-7).pvalue > 1e-4


@pytest.mark.parametrize("function", [normal, gamma, beta])
@pytest.mark.parametrize("shape", [0.3, 1.5])
def test_every_target_draws_the_same_bits(function, shape):
    first_lane = draws(function, shape, 2, WIDTHS["lanes"] * 300)[:: WIDTHS["lanes"]]
    for target in ("scalar", "python"):
        np.testing.assert_array_equal(draws(function, shape, 2, 300, target), first_lane)


def test_a_dirichlet_with_tiny_shapes_puts_its_weight_on_one_cell_by_their_ratio():
    first = apply(lambda a, b, rng: rng.dirichlet((a, b))[0], np.full(20_000, 0.001), 0.003, "lanes")
    assert_near(first.mean(), np.sqrt(0.25 * 0.75 / len(first)), 0.25)


def test_a_wide_range_of_whole_numbers_has_no_bias():
    draws = apply(lambda n, _, rng: rng.integers(n), np.full(30_000, 3 * 2**29), 0, "lanes")
    for remainder in range(3):
        assert_near(np.mean(draws % 3 == remainder), np.sqrt(2 / 9 / len(draws)), 1 / 3)


def test_a_multivariate_normal_has_its_covariance():
    def product(x, _, rng):
        return np.prod(rng.multivariate_normal([0, 0], [[2, x], [x, 1]]))

    products = apply(product, np.full(20_000, -0.9), 0, "lanes")
    assert_near(products.mean(), np.sqrt((2 + 0.81) / len(products)), -0.9)


def test_a_choice_without_replacement_follows_the_chances_of_what_is_left():
    second = apply(
        lambda x, _, rng: rng.choice(3, 2, False, (0.5, 0.3, 0.2))[1], np.zeros(20_000), 0, "lanes"
    )
    assert_near(np.mean(second == 0), np.sqrt(0.25 / len(second)), 0.3 * 0.5 / 0.7 + 0.2 * 0.5 / 0.8)


@pytest.mark.parametrize("name", ["normal", "lognormal", "gumbel", "gamma", "uniform"])
def test_a_negative_scale_is_refused(name):
    method = getattr(primitives.Stream, name)
    with pytest.raises(ValueError, match="scale"):
        apply(lambda x, y, rng: method(rng, x, y), np.ones(1), -1.0, "scalar")
