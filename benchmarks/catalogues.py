"""Changing catalogues whose true click rates are known, for any library to serve."""

import numpy as np
from scipy.special import expit

ATTENTION = np.array([1, 0.7, 0.5, 0.4, 0.3])


class Site:
    """Every 100 visits, new items replace the oldest twentieth. Subclasses draw users and items.

    Each of those is a dict for the learner, and a hidden vector. The two vectors' product is the log-odds.
    """

    def __init__(self, seed, size=200):
        self.rng, self.made = np.random.default_rng(seed), 0
        self.setup(self.rng)
        self.items, self.vectors = {}, {}
        self.add(size)

    def setup(self, rng):
        pass

    def add(self, count):
        new = {}
        for _ in range(count):
            self.made += 1
            name = f"item{self.made}"
            new[name], self.vectors[name] = self.item(self.rng)
        self.items |= new
        self.table = np.array(list(self.vectors.values()))
        self.places = {name: place for place, name in enumerate(self.items)}
        return new

    def turn_over(self):
        old = list(self.items)[: len(self.items) // 20]
        for name in old:
            del self.items[name], self.vectors[name]
        return self.add(len(old)), old

    def rates(self, vector):
        return expit(self.table @ vector)


class News(Site):
    """Kinds of reader like different topics, and phones dislike long reads."""

    def setup(self, rng):
        self.liking = rng.normal(0, 0.8, (6, 8))

    def user(self, rng):
        segment, phone, age = rng.integers(6), rng.random() < 0.6, rng.uniform(18, 80)
        features = {"segment": f"s{segment}", "device": "phone" if phone else "desktop", "age": round(age)}
        return features, np.r_[self.liking[segment], 0.15 - 0.5 * phone, 1]

    def item(self, rng):
        topic, length = rng.integers(8), rng.normal()
        features = {"topic": f"t{topic}", "words": round(900 + 250 * length)}
        return features, np.r_[np.eye(8)[topic], length, rng.normal(-3, 0.2)]


class Embeddings(Site):
    """Users and items are points in one space, whose axes are correlated."""

    def setup(self, rng):
        self.mixing = rng.normal(size=(12, 12)) * np.linspace(1, 0.2, 12)[:, None] / 8

    def user(self, rng):
        taste = rng.normal(size=12) @ self.mixing + 0.2
        return {"taste": taste.tolist()}, np.r_[2 * taste, 1]

    def item(self, rng):
        style = rng.normal(size=12) @ self.mixing
        return {"style": style.tolist()}, np.r_[style, rng.normal(-3, 0.2)]


class Tags(Site):
    """A user follows three of 20 tags and an item has three. Prices are skewed, and matter to some."""

    def user(self, rng):
        tags, income = rng.choice(20, 3, replace=False), rng.normal()
        features = {"follows": [f"g{tag}" for tag in tags], "income": 30_000 * np.exp(0.5 * income)}
        return features, np.r_[np.isin(range(20), tags), 0.2 * income - 0.3, 1]

    def item(self, rng):
        tags, price = rng.choice(20, 3, replace=False), rng.normal()
        features = {"tags": [f"g{tag}" for tag in tags], "price": 20 * np.exp(price)}
        return features, np.r_[np.isin(range(20), tags), price, rng.normal(-3.3, 0.2)]


class Hits(News):
    """Most of an item's appeal is its own, which no feature shows."""

    def item(self, rng):
        features, vector = super().item(rng)
        return features, np.r_[0.3 * vector[:-1], rng.normal(-3, 0.8)]


class Rare(News):
    """The news site, with a fifth of the clicks."""

    def item(self, rng):
        features, vector = super().item(rng)
        return features, np.r_[vector[:-1], vector[-1] - 1.7]


SITES = (News, Embeddings, Tags, Hits, Rare)


def served(site, make_server, visits):
    """Return the expected clicks of each visit's slate, and of the best possible one."""
    server, luck = make_server(dict(site.items)), np.random.default_rng(0)
    earned, possible = np.zeros((2, visits))
    for visit in range(visits):
        if visit % 100 == 99:
            server.replace(*site.turn_over())
        user, vector = site.user(site.rng)
        rates = site.rates(vector)
        chances = ATTENTION * rates[[site.places[name] for name in server.rank(user, len(ATTENTION))]]
        server.report((luck.random(len(chances)) < chances).tolist())
        earned[visit], possible[visit] = chances.sum(), ATTENTION @ np.sort(rates)[::-1][: len(ATTENTION)]
    return earned, possible
