"""`learn_policy`: the best arm for each context, as far as a log shows it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from regretless.base import checks
from regretless.base.errors import InputError
from regretless.logs.data import LogData
from regretless.offline.learned_policy import LearnedPolicy
from regretless.offline.offer_effects import corrected
from regretless.offline.reading import as_log
from regretless.offline.reward_model import reward_model
from regretless.offline.seen_rows import Fingerprints
from regretless.offline.situations import Situations
from regretless.offline.support import probabilities
from regretless.readers import parsing

FEWEST_ROWS = 30


def learn_policy(
    log: Any, *, among: Any = None, model: Any = None, assume_uniform: bool = False
) -> LearnedPolicy:
    """Learn from a log which arm to play in each context.

    Each arm's reward is fitted as a linear function of the features, with rows weighted by their inverse
    probability, and the policy plays the highest. Effects that the log cannot tell from noise are shrunk, so
    with a useless context it plays nearly one arm. `evaluate` recognises the rows that it learned from, and
    values each of them by a fit that left it out.

    log: what `read_log` returns, with contexts or features of its arms; or an agent.
    among: the arms that it may play. By default, all that were logged and are not retired.
    model: a regressor to use in place of the linear fit, with scikit-learn's `fit(X, y)` and `predict(X)`.
        Copies of it are fitted: one for each arm or, if the arms have features, one for all of them.
    assume_uniform: whether a log without probabilities gave every arm the same chance.

    >>> import pandas as pd
    >>> import regretless as rl
    >>> rows = [("phone", "a", 1), ("phone", "b", 0), ("laptop", "a", 0), ("laptop", "b", 1)] * 50
    >>> frame = pd.DataFrame(rows, columns=["device", "arm", "reward"])
    >>> log = rl.read_log(frame, probability={"a": 0.5, "b": 0.5}, context=["device"])
    >>> learn_policy(log).select({"device": "laptop"})
    'b'
    """
    log = as_log(log).by_decision().with_contexts()
    logged = probabilities(log, assume_uniform)
    if log.context is None and log.arm_rows is None:
        raise InputError(
            "the log has no contexts to learn from; name their columns, as in context=['device', 'age']"
        )
    if len(log) < FEWEST_ROWS:
        raise InputError(
            f"cannot tell: the log has {len(log)} rows, and a policy needs {FEWEST_ROWS} or more"
        )
    if len(log.arms) > 1 and (certain := (logged == 1).mean()) > 0.5:
        raise InputError(
            f"cannot tell what other arms would have paid: in {certain:.0%} of the rows, one arm had "
            "probability 1; log with a rule that always explores, such as SquareCB, or with min_probability"
        )
    arms, context = playable_arms(log, among), Situations.of(log).context
    features = None
    if log.arm_rows is not None:
        features = {} if log.arm_features is None else {arm: log.arm_features.get(arm, {}) for arm in arms}
    return LearnedPolicy(
        arms,
        context.keys,
        corrected(reward_model(log, logged, model), log, logged),
        context.features,
        {arm: code for code, arm in enumerate(log.arms)},
        features,
        frozenset() if among is None else frozenset(log.arms).difference(arms),
        Fingerprints.of(log, context),
    )


def playable_arms(log: LogData, among: Any) -> tuple[str, ...]:
    """Return the arms in play that were logged or have features, or those of them that the user named."""
    logged = (arm for arm, pulls in zip(log.arms, log.pulls(), strict=True) if pulls)
    known = list(dict.fromkeys([*logged, *(log.arm_features or ())]))
    if among is None:
        if not (in_play := tuple(arm for arm in known if arm not in log.retired)):
            raise InputError("every arm in the log was retired; name those that may be played with among=")
        return in_play
    if isinstance(among, str) or not isinstance(among, Iterable) or not (given := list(among)):
        raise InputError(f"among must be a list of at least one arm, got {checks.shown(among)}")
    names = {checks.choice("among", parsing.arm_name(arm, known), known) for arm in given}
    return tuple(arm for arm in known if arm in names)
