"""Each rule of the catalogue on ten coins, against NumPy across runs."""

import catalogue_baselines as numpy
from bench_bandits import UNIT, for_a_second
from harness import race

import regretless as rl

ARMS, STEPS = 10, 1000
CASES = {
    rl.UniformRandom(): numpy.uniform,
    rl.ExploreThenCommit(): numpy.explore_then_commit,
    rl.Softmax(numpy.TEMPERATURE): numpy.softmax,
    rl.GradientBandit(numpy.STEP_SIZE): numpy.gradient,
    rl.UCBV(): numpy.ucb_v,
    rl.KLUCB(): numpy.kl_ucb,
    rl.MOSS(): numpy.moss,
    rl.IMED(): numpy.imed,
    rl.GaussianThompson(): numpy.gaussian_thompson,
    rl.EXP3(): numpy.exp3,
    rl.TsallisINF(): numpy.tsallis_inf,
    rl.SlidingWindowUCB(numpy.WINDOW): numpy.sliding_window_ucb,
    rl.DiscountedUCB(numpy.DISCOUNT): numpy.discounted_ucb,
    rl.SlidingWindowThompson(numpy.WINDOW): numpy.sliding_window_thompson,
    rl.DiscountedThompson(numpy.DISCOUNT): numpy.discounted_thompson,
    rl.SuccessiveHalving(): numpy.successive_halving,
    rl.TopTwoThompson(): numpy.top_two_thompson,
}


def rows(steps=STEPS, batches=(2**10, 2**12)):
    for rule, baseline in CASES.items():
        ours = for_a_second(rl.BernoulliBandit(arms=ARMS), rule, steps)
        theirs = [(numpy.experiment(baseline, ARMS, steps, runs), runs * steps / 1e6) for runs in batches]
        goal = 10 if isinstance(rule, rl.KLUCB) else 5
        yield race(
            f"{type(rule).__name__}, {ARMS} arms, {steps:,} steps", UNIT, ours, {"NumPy": theirs}, goal
        )
