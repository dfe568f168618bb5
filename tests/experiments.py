"""Simulated experiments in plain NumPy, for the tests of verdicts and for benchmarks/verdict_errors.py."""

from typing import NamedTuple

import numpy as np

import regretless as rl
from regretless.experiments.designs import log_evidence
from regretless.experiments.question import question
from regretless.experiments.standings import Standings

SAMPLES = 200


def even(rng, pulls, means, spread):
    return np.full(pulls.shape, 1 / pulls.shape[1])


def shares_of_highest(scores):
    return (scores == scores.max(axis=-1, keepdims=True)).mean(axis=0)


def thompson(rng, pulls, means, spread):
    """As in an agent, the probabilities are shares of some draws, and so may be 0."""
    noise = rng.standard_normal((SAMPLES, 1, pulls.shape[1]))
    return shares_of_highest(means + spread / np.sqrt(pulls + 1) * noise)


def ucb(rng, pulls, means, spread):
    bonus = spread * np.sqrt(2 * np.log(pulls.sum(axis=1, keepdims=True) + 2) / (pulls + 1e-9))
    return shares_of_highest((means + bonus + 1e-9 * rng.random(pulls.shape))[np.newaxis])


def epsilon_greedy(rng, pulls, means, spread):
    return 0.1 / pulls.shape[1] + 0.9 * shares_of_highest(
        (means + 1e-9 * rng.random(pulls.shape))[np.newaxis]
    )


def by_weekday(rng, pulls, means, spread):
    """With days of 100 decisions, arm 0 gets 90% at weekends and 10% otherwise."""
    return np.where(pulls.sum(axis=1, keepdims=True) // 100 % 7 >= 5, [0.9, 0.1], [0.1, 0.9])


def coins(rng, arm, means):
    return (rng.random(means.shape) < means) * 1.0


def normal(rng, arm, means):
    return rng.normal(means, np.where(arm, 1.0, 0.2))


def orders(rng, arm, means):
    """Log-normal orders from 5% of visits."""
    return (rng.random(means.shape) < 0.05) * rng.lognormal(-1.125, 1.5, means.shape) * means / 0.05


def jackpots(rng, arm, means):
    """Arm 0 sells often and cheaply, and the others seldom and dearly."""
    rate = np.where(arm, 0.003, 0.03)
    return (rng.random(means.shape) < rate) * means / rate


def steady(progress):
    return np.ones_like(progress)


def weekends(progress):
    """Eight weeks, in which every rate doubles for two days of seven."""
    return np.where((progress * 56 + 1e-9) % 7 >= 5, 2.0, 1.0)


def jumping(progress):
    return np.where(progress * 20 % 2 < 1, 6.0, 1.0)


def falling(progress):
    return 2 - 1.7 * progress


def in_order(names, arm, reward, probability):
    """The arms are matched as an agent matches them."""
    return rl.Log(names, arm, reward, in_order=True)


def with_probabilities(names, arm, reward, probability):
    return rl.Log(names, arm, reward, probability, in_order=True)


def with_dates(names, arm, reward, probability):
    """There are 56 days, and the order within each is lost."""
    return rl.Log(names, arm, reward, time=np.arange(len(arm)) * 56 // len(arm))


def with_dates_and_probabilities(names, arm, reward, probability):
    return rl.Log(names, arm, reward, probability, time=np.arange(len(arm)) * 56 // len(arm))


def with_only_probabilities(names, arm, reward, probability):
    return rl.Log(names, arm, reward, probability)


class Scenario(NamedTuple):
    rule: object
    means: tuple
    steps: int
    pay: object = coins
    season: object = steady
    """Multiplies every arm's mean, given the share of the experiment that has passed."""
    batch: int = 1
    """The decisions between one update of the rule and the next."""
    export: object = in_order
    """Makes the log, of the arms' names and each decision's arm, reward and probability."""

    def truth(self, steps):
        """Return each arm's mean over the first decisions."""
        return np.multiply(self.means, self.season(np.arange(steps) / self.steps).mean())

    def logs(self, runs, seed=0):
        rng, means = np.random.default_rng(seed), np.array(self.means, float)
        pulls, totals = np.zeros((2, runs, len(means)))
        run, squares, pieces = np.arange(runs)[:, np.newaxis], np.zeros((runs, 1)), []
        for start in range(0, self.steps, self.batch):
            overall = totals.sum(axis=1, keepdims=True) / (start + 1)
            spread = np.sqrt((squares + 1) / (start + 1) - overall**2)
            chances = self.rule(rng, pulls, (totals + overall) / (pulls + 1), spread)
            draws = rng.random((runs, self.batch, 1))
            arm = (draws > chances.cumsum(axis=1)[:, np.newaxis, :-1]).sum(axis=2)
            reward = self.pay(
                rng, arm, means[arm] * self.season((start + np.arange(self.batch)) / self.steps)
            )
            np.add.at(pulls, (run, arm), 1)
            np.add.at(totals, (run, arm), reward)
            squares += (reward**2).sum(axis=1, keepdims=True)
            pieces.append((arm, reward, chances[run, arm]))
        names = tuple(map(str, range(len(means))))
        return [self.export(names, *columns) for columns in np.concatenate(pieces, axis=2).transpose(1, 0, 2)]


def over_time(log, looks):
    """Yield the standings at even steps through a log, as if it had passed every check."""
    evidence = log_evidence(log, question(), looks)._replace(faults=(), has_intervals=True)
    return (Standings(evidence, question(), look) for look in range(len(evidence.looks)))


def first_winner(log, looks):
    """Return the first arm to be named, and after how many decisions."""
    for standings in over_time(log, looks):
        if (winner := standings.winner) is not None:
            return winner, standings.rewards.sum()
    return None, np.inf


def false_winners(scenario, runs, looks):
    """Return the share of experiments that ever name a winner, among arms that are equal."""
    return np.mean([first_winner(log, looks)[0] is not None for log in scenario.logs(runs)])


def misses(scenario, runs, looks):
    """Return the shares of experiments in which the last arm's mean, and its lift, are ever missed."""
    missed = []
    for log in scenario.logs(runs):
        outside = []
        for standings in over_time(log, looks):
            truth, last = scenario.truth(standings.rewards.sum()), standings.table("0").iloc[-1]
            lift = truth[-1] - truth[0]
            outside.append(
                [truth[-1] < last.low or truth[-1] > last.high, lift < last.lift_low or lift > last.lift_high]
            )
        missed.append(np.any(outside, axis=0))
    return np.mean(missed, axis=0)


EQUAL_ARMS = {
    "an even split, 2 arms at 30%": Scenario(even, (0.3, 0.3), 20_000, batch=20_000),
    "an even split, 4 arms at 3%": Scenario(even, (0.03,) * 4, 40_000, batch=40_000),
    "Thompson sampling": Scenario(thompson, (0.3, 0.3), 3000, batch=3),
    "Thompson sampling, rates double at weekends": Scenario(thompson, (0.2, 0.2), 5600, coins, weekends, 5),
    "the same, 4 arms at 3%, updated daily": Scenario(thompson, (0.03,) * 4, 28_000, coins, weekends, 500),
    "Thompson sampling, rates fall sixfold": Scenario(thompson, (0.3, 0.3), 5000, coins, falling, 5),
    "the split and the rates both change at weekends": Scenario(
        by_weekday, (0.4, 0.4), 5600, coins, weekends, 100
    ),
    "UCB, rates double at weekends": Scenario(ucb, (0.3, 0.3), 2800, coins, weekends),
    "UCB, rates jump sixfold 20 times": Scenario(ucb, (0.1, 0.1), 6000, coins, jumping),
    "ε-greedy, rates fall sixfold": Scenario(epsilon_greedy, (0.3, 0.3), 5000, coins, falling, 2),
    "Thompson sampling, normal rewards, spreads 0.2 and 1": Scenario(thompson, (1, 1), 3000, normal, batch=3),
    "Thompson sampling, log-normal orders": Scenario(thompson, (1, 1), 20_000, orders, batch=50),
    "an even split, 3% × 20 against 0.3% × 200": Scenario(even, (0.6, 0.6), 20_000, jackpots, batch=20_000),
}
THIRTY_AND_FORTY = Scenario(even, (0.3, 0.4), 4000, batch=4000)
