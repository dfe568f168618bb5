"""Puts the standings of an experiment into words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from regretless.base.checks import Floats, counted
from regretless.experiments.standings import Standings
from regretless.results.wording import interval, listed, rounded

LEAST_OVERLAP = 0.1
"""The share of the scarcer arm's rewards that matching must keep, or the verdict says why it did not."""
FEWEST_TO_OVERLAP = 30
FEWEST_TO_LEAD, RARE = 10, 0.01
"""An arm with fewer rewards, and under this share of the busiest arm's, may be a slip such as "(not set)"."""
STARVED = 0.05
"""The share of the leader's rewards below which a rival holds up the verdict."""


def verdict(standings: Standings) -> str:
    """Say which arm is best and by how much, or else what is known so far, and how the arms were compared."""
    evidence = standings.evidence
    if len(standings.contenders) == 1:
        return f"{named(standings, standings.contenders)} is the only arm, so nothing is compared."
    if evidence.faults:
        sentences = [f"The arms cannot be compared: {'. Also, '.join(evidence.faults)}."]
    else:
        sentences = [*outcome(standings), f"The arms are compared {evidence.method}."]
    return " ".join([*sentences, *evidence.notes])


def outcome(standings: Standings) -> Iterator[str]:
    """Name the winner, or say that there is none yet."""
    winner, after = standings.winner, f"after {counted(int(standings.rewards.sum()), 'reward')}"
    level = f"with {100 * standings.confidence:g}% confidence"
    if winner is None:
        yield f"Too early to tell, {after}."
        yield from progress(standings)
        return
    name = named(standings, [winner])
    if len(standings.unbeaten) == 1:
        yield f"{name} is best{' (lowest)' if standings.question.sign < 0 else ''}, {level}, {after}."
    else:
        yield f"{name} is best or within {standings.question.margin:g} of the best, {level}, {after}."
    yield lead_of(standings, winner)


def named(standings: Standings, arms: Iterable[int]) -> str:
    """Quote the names of some arms."""
    return listed([repr(standings.arms[arm]) for arm in arms])


def gains(standings: Standings, leader: int) -> Floats:
    """Return how much better each arm is than the leader, with the limits of that."""
    lifts = standings.lifts(leader)
    return lifts if standings.question.sign > 0 else -lifts[[0, 2, 1]]


def lead_of(standings: Standings, winner: int) -> str:
    """Say how far the winner is ahead of the nearest arm that it was compared with."""
    gain, low, high = gains(standings, winner)
    rivals = [arm for arm in standings.contenders if arm != winner and standings.overlap[winner, arm]]
    rival = max(rivals, key=lambda arm: gain[arm])
    mean, other = (
        rounded(standings.means[0, arm], (high[rival] - low[rival]) / 2) for arm in (winner, rival)
    )
    lead = interval(-high[rival], -low[rival])
    return f"Its mean is {mean}, against {other} for {named(standings, [rival])}: a lead of {lead}."


def progress(standings: Standings) -> Iterator[str]:
    """Say which arm leads, what choosing it now could cost, and what keeps others from being judged."""
    left, merits = standings.unbeaten or standings.contenders, standings.question.sign * standings.means[0]
    most = standings.rewards.max()
    rare = [arm for arm in left if 0 < standings.rewards[arm] < min(FEWEST_TO_LEAD, RARE * most)]
    leader = max(left, key=lambda arm: (standings.rewards[arm] > 0, arm not in rare, merits[arm]))
    rivals = [arm for arm in left if arm != leader]
    unplayed = [arm for arm in left if not standings.rewards[arm]]
    unpaid = [arm for arm in left if standings.rewards[arm] and not standings.comparable[arm]]
    apart = [arm for arm in rivals if seldom_together(standings, leader, arm)]
    if unplayed:
        yield f"There are no rewards yet for {named(standings, unplayed)}."
    if unpaid:
        yield f"{named(standings, unpaid)} paid only 0, and without reward_range a sale could be of any size."
    if apart:
        yield (
            f"{named(standings, [leader])} was seldom in use at the same time as {named(standings, apart)}, "
            "or for the same users."
        )
    if not (unplayed or unpaid or apart):
        yield f"{named(standings, [leader])} leads, but cannot be told apart from {named(standings, rivals)}."
        if np.isfinite(cost := gains(standings, leader)[2][rivals].max()):
            yield f"Choosing it now would lose at most {rounded(cost, cost)} a decision."
        if starved := [arm for arm in rivals if standings.rewards[arm] < STARVED * standings.rewards[leader]]:
            yield f"More traffic for {named(standings, starved)} would settle it sooner."
    if rare:
        yield f"There are hardly any rewards for {named(standings, rare)}; among= leaves out a stray name."
    if beaten := [arm for arm in standings.contenders if arm not in left]:
        yield f"{named(standings, beaten)} {'are' if len(beaten) > 1 else 'is'} beaten."


def seldom_together(standings: Standings, arm: int, other: int) -> bool:
    """Tell whether two arms have many rewards, of which few could be matched."""
    scarcer, size = standings.own.size[[arm, other]].min(), standings.pairs.size
    matched = min(size[arm, other], size[other, arm]) if standings.overlap[arm, other] else 0
    return bool(scarcer >= FEWEST_TO_OVERLAP and matched < LEAST_OVERLAP * scarcer)
