"""Prints the mean reward over one pass of scikit-learn's data sets, for docs/contextual.md."""

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import scale
from vowpalwabbit import Workspace

import regretless as rl

SETS = (datasets.load_wine, datasets.load_breast_cancer, datasets.load_digits)
VOWPAL_SETTINGS = ("--epsilon 0.05", "--epsilon 0", "--bag 5", "--cover 3 --nounif", "--squarecb")
ORDERS = 5


def ours(rule, features, labels):
    problem = rl.ClassificationBandit(features, labels)
    return rl.simulate(problem, rule, runs=2**22 // features.size, rng=0).summary().reward.iloc[0]


def vowpal(settings, features, labels, seed):
    """Play the rows in a random order."""
    rng, model = np.random.default_rng(seed), Workspace(f"--cb_explore_adf -q UA --quiet {settings}")
    arms, earned = [f"|A a{arm}" for arm in range(labels.max() + 1)], 0
    for row in rng.permutation(len(labels)):
        shared = "shared |U " + " ".join(f"x{i}:{x:.4f}" for i, x in enumerate(features[row]))
        chances = np.array(model.predict([shared, *arms]))
        arm = rng.choice(len(arms), p=chances / chances.sum())
        earned += (reward := int(arm == labels[row]))
        model.learn([shared, *arms[:arm], f"0:{1 - 2 * reward}:{chances[arm]} {arms[arm]}", *arms[arm + 1 :]])
    return earned / len(labels)


def best_vowpal(features, labels):
    return max(
        np.mean([vowpal(each, features, labels, seed) for seed in range(ORDERS)]) for each in VOWPAL_SETTINGS
    )


if __name__ == "__main__":
    sets = [load(return_X_y=True) for load in SETS]
    for rule in (rl.LinUCB(), rl.LogisticUCB()):
        print(f"| `{rule}` | {' | '.join(f'{ours(rule, *each):.3f}' for each in sets)} |", flush=True)
    standardised = [(scale(features), labels) for features, labels in sets]
    for name, given in (("raw", sets), ("standardised", standardised)):
        print(f"| Vowpal Wabbit, {name} | {' | '.join(f'{best_vowpal(*each):.3f}' for each in given)} |")
