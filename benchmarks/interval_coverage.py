"""Prints the coverage table in docs/validation.md: `python benchmarks/interval_coverage.py [repeats]`."""

import sys

import regretless as rl

EQUAL = rl.GaussianBandit(means=[0, 0, 0], sd=[0.5, 1, 3])
TESTBED = rl.GaussianBandit(arms=10)
COINS = rl.BernoulliBandit(means=[0.1, 0.5, 0.9])
STEPS = 100


def greedy(*epsilon):
    return rl.sweep(rl.EpsilonGreedy, epsilon=epsilon)


CASES = {
    "2 equal rules": (EQUAL, greedy(0.1, 0.5), "reward"),
    "10 equal rules": (EQUAL, greedy(*(n / 10 for n in range(10))), "reward"),
    "testbed, 2 rules": (TESTBED, greedy(0.1, 0.15), "reward"),
    "testbed, 5 rules": (TESTBED, greedy(0, 0.05, 0.1, 0.15, 0.2), "reward"),
    "coins, 2 rules with rare disasters": (COINS, greedy(0.05, 0.2), "regret"),
    "coins, 2 rules, by `wrong`": (COINS, greedy(0.2, 0.4), "wrong"),
}


def coverage(problem, rules, measure, truth, repeats, **options):
    """Return the share of experiments in which every interval holds its true difference."""
    hits = 0
    for seed in range(1, repeats + 1):
        result = rl.simulate(problem, rules, steps=STEPS, rng=seed, rank_by=measure, workers=1, **options)
        leader, *others = result._standings().places
        hits += all(
            abs(place.difference.mean - (truth[place.label] - truth[leader.label])) <= place.margin
            for place in others
        )
    return hits / repeats


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| experiment | 10 runs | 100 runs | 1,000 runs | `precision=` |\n|---|--:|--:|--:|--:|")
    for name, (problem, rules, measure) in CASES.items():
        # Equal arms give every rule the same mean; elsewhere a million runs stand in for the truth.
        exact = problem is EQUAL
        many = rl.simulate(problem, rules, steps=STEPS, runs=1 if exact else 10**6, rng=0)
        truth = (many.summary(measure)[measure] * (not exact)).to_dict()
        pilot = rl.simulate(problem, rules, steps=STEPS, runs=1000, rng=0)._standings(measure)
        precision = max(place.margin for place in pilot.places)
        designs = [{"runs": 10}, {"runs": 100}, {"runs": 1000}, {"runs": 1, "precision": precision}]
        shares = (coverage(problem, rules, measure, truth, repeats, **design) for design in designs)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
