"""Choosing an action by chance, shared by bandit and tabular rules."""

from regretless.primitives import Number, Stream, exp, where
from regretless.primitives.batches import tabulate
from regretless.rules.selection import Scores, highest
from regretless.rules.turn import Turn

COLDEST = 1e-300


def softmax_chances(scores: Scores, temperature: Number, turn: Turn, chances: Scores) -> None:
    """Write chances in proportion to exp(score / temperature), and 0 for actions that are not on offer.

    At temperature 0 the best actions share everything. `chances` may be `scores` itself.
    """
    top, coldness = highest(scores, turn), 1 / max(temperature, COLDEST)
    tabulate(chances, exp, log_weight, scores, top, coldness)
    normalise(chances, turn, chances)


def log_weight(action: int, scores: Scores, top: Number, coldness: Number) -> tuple[Number]:
    """Return the logarithm of an action's weight, with the best at 0."""
    score = scores[action]
    return (where(score < top, (score - top) * coldness, 0.0),)


def total_on_offer(weights: Scores, turn: Turn) -> Number:
    """Sum the weights of the actions on offer."""
    total = 0.0
    for action in range(len(weights)):
        total += where(turn.offers(action), weights[action], 0.0)
    return total


def normalise(weights: Scores, turn: Turn, chances: Scores) -> None:
    """Write the probability with which `draw_action` returns each action, given these weights."""
    scale = 1 / total_on_offer(weights, turn)
    for action in range(len(weights)):
        chances[action] = where(turn.offers(action), weights[action] * scale, 0.0)


def draw_action(chances: Scores, turn: Turn, rng: Stream) -> Number:
    """Draw an action on offer in proportion to its chance, with one uniform. The sum need not be 1."""
    left, choice = rng.uniform() * total_on_offer(chances, turn), 0
    for action in range(len(chances)):
        chance = where(turn.offers(action), chances[action], 0.0)
        # Whatever rounding leaves over goes to the last action that has a chance.
        choice = where((chance > 0) & (left >= 0), action, choice)
        left -= chance
    return choice
