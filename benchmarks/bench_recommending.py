"""Slates from changing catalogues, against Vowpal Wabbit: the speed, and as a script, the clicks.

python benchmarks/bench_recommending.py [visits] prints the table of docs/catalogue-model.md, in five minutes.
"""

import sys
from functools import partial

import numpy as np
from catalogues import ATTENTION, SITES, News, served
from harness import race
from vowpalwabbit import Workspace

import regretless as rl

VOWPAL_SETTINGS = [
    *((f"--softmax --lambda 1 -l {rate}", 0.05) for rate in (0.3, 0.1, 0.03)),
    ("--squarecb --gamma_scale 1000 -l 0.03", None),
]
"""With a number, the slate is in the order of the scores, and that share of the slots is explored."""
TYPICAL = {"age": (49, 18), "words": (900, 250), "income": (34_000, 18_000), "price": (33, 43)}


class Ours:
    def __init__(self, rule, items):
        self.agent = rl.Agent(rule, items, rng=0)

    def replace(self, new, old):
        self.agent.add_arms(new)
        self.agent.retire_arms(old)

    def rank(self, user, slots):
        self.slate = self.agent.rank(slots, context=user)
        return [each.arm for each in self.slate]

    def report(self, clicks):
        for decision, click in zip(self.slate, clicks, strict=True):
            self.agent.report(decision.id, click)


class Vowpal:
    """Gets the help that its user would give: standardised numbers, items' ids, and the slots' attention."""

    def __init__(self, settings, epsilon, items, *, parse_once=True):
        self.model = Workspace(f"--cb_explore_adf -q UA --quiet {settings}")
        self.epsilon, self.parse_once, self.rng = epsilon, parse_once, np.random.default_rng(0)
        self.lines, self.examples = {}, []
        self.replace(items, [])

    def replace(self, new, old):
        self.lines |= {name: f"|A {spelled(features)} |I {name}" for name, features in new.items()}
        for name in old:
            del self.lines[name]
        self.names, self.texts = list(self.lines), list(self.lines.values())
        if self.parse_once:
            self.examples = [self.model.example(text) for text in self.texts]

    def rank(self, user, slots):
        self.shared = f"shared |U {spelled(user)}"
        lines = (
            [self.model.example(self.shared), *self.examples]
            if self.parse_once
            else [self.shared, *self.texts]
        )
        chances = np.array(self.model.predict(lines))
        if self.epsilon is None:
            self.slate = self.rng.choice(len(chances), slots, False, chances / chances.sum()).tolist()
        else:
            best = np.argpartition(-chances, slots)[:slots]
            self.slate = best[np.argsort(-chances[best])].tolist()
            for slot in np.flatnonzero(self.rng.random(slots) < self.epsilon):
                if (other := int(self.rng.integers(len(chances)))) not in self.slate:
                    self.slate[slot] = other
        return [self.names[place] for place in self.slate]

    def report(self, clicks):
        for place, click, attention in zip(self.slate, clicks, ATTENTION, strict=True):
            self.model.learn([self.shared, f"0:{-click / attention}:1 {self.texts[place]}"])


def spelled(features):
    words = []
    for key, value in features.items():
        if isinstance(value, str):
            words.append(f"{key}={value}")
        elif isinstance(value, list):
            words += [
                f"{key}={x}" if isinstance(x, str) else f"{key}{i}:{x:.4f}" for i, x in enumerate(value)
            ]
        else:
            centre, unit = TYPICAL[key]
            words.append(f"{key}:{(value - centre) / unit:.4f}")
    return " ".join(words)


def share_of_best(site, make_server, visits, seeds=(0,)):
    """Return the share of the best possible clicks, over all the visits and over their second half."""
    earned, possible = np.sum([served(site(seed), make_server, visits) for seed in seeds], axis=0)
    return earned.sum() / possible.sum(), earned[visits // 2 :].sum() / possible[visits // 2 :].sum()


def by_features_alone(site):
    """Return the share of a ranker that knows the log-odds but for the last term, the item's own."""
    earned = possible = 0
    for visit in range(600):
        if visit % 3 == 0:
            site.turn_over()
        vector = site.user(site.rng)[1]
        rates, known = site.rates(vector), site.table[:, :-1] @ vector[:-1]
        earned += ATTENTION @ rates[np.argsort(-known)[:5]]
        possible += ATTENTION @ np.sort(rates)[::-1][:5]
    return earned / possible


def rows():
    for size, visits in ((200, 500), (5000, 30)):
        site = News(0, size)
        users = [site.user(site.rng)[0] for _ in range(visits)]

        def visited(server, users=users):
            def visit():
                for number, user in enumerate(users):
                    server.rank(user, 5)
                    server.report([number % 4 == 0, False, number % 9 == 0, False, False])

            return visit, len(users)

        ours = visited(Ours(rl.LogisticUCB(), site.items))
        for name, parse_once, goal in (
            ("Vowpal Wabbit", False, 3),
            ("the same, with items parsed once", True, None),
        ):
            theirs = visited(Vowpal(*VOWPAL_SETTINGS[0], site.items, parse_once=parse_once))
            yield race(f"rank(5) and its reports, {size:,} arms", "visits/s", ours, {name: [theirs]}, goal)


if __name__ == "__main__":
    visits = int(sys.argv[1]) if sys.argv[1:] else 10_000
    for site in SITES:
        ours = share_of_best(site, partial(Ours, rl.LogisticUCB()), visits)
        theirs = max(share_of_best(site, partial(Vowpal, *each), visits) for each in VOWPAL_SETTINGS)
        cells = (f"{whole:.2f} ({late:.2f})" for whole, late in (ours, theirs))
        print(f"| {site.__name__} | {' | '.join(cells)} | {by_features_alone(site(0)):.2f} |", flush=True)
