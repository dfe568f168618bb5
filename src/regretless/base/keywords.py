"""The error for a setting that does not exist, with the one that was probably meant."""

from __future__ import annotations

import inspect
from abc import ABCMeta
from collections.abc import Collection, Iterable
from typing import Any

from regretless.base.errors import InputError, suggestion

OTHER_NAMES = {
    "step_size": ("alpha", "α", "lr", "learning_rate", "eta"),
    "discount": ("gamma", "γ", "discount_factor"),
    "epsilon": ("eps", "ε", "exploration"),
    "trace_decay": ("lambda", "lambda_", "lam", "lamda", "λ"),
    "value_step_size": ("beta", "alpha_w"),
    "temperature": ("tau", "τ"),
    "initial": ("q0", "q_init"),
    "arms": ("k", "n", "n_arms", "num_arms"),
    "means": ("p", "probs", "probabilities", "mu"),
    "sd": ("sigma", "std"),
    "c": ("alpha", "confidence"),
    "rng": ("seed", "random_state"),
}
"""What books and other libraries call our settings."""


class UnknownSettingError(InputError, TypeError):
    """A keyword that a rule or problem does not take. Python calls that a `TypeError`."""


def require_known_settings(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first keyword that is not known."""
    for keyword in given:
        if keyword not in known:
            meant = [name for name in OTHER_NAMES if name in known and keyword.lower() in OTHER_NAMES[name]]
            hint = f"did you mean {meant[0]!r}?" if meant else suggestion(keyword, sorted(known))
            raise UnknownSettingError(f"{owner} has no setting {keyword!r}; {hint}")


class SuggestsSettings(ABCMeta):
    """The type of classes that name a misspelled setting, for which a dataclass suggests nothing."""

    def __call__(cls, *arguments: Any, **settings: Any) -> Any:
        try:
            return super().__call__(*arguments, **settings)
        except TypeError as error:
            parameters = cls.__signature__.parameters
            if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
                raise
            failure = error
        require_known_settings(cls.__name__, settings, parameters)
        raise failure

    @property
    def __signature__(cls) -> inspect.Signature:
        """The constructor's, which `__call__` would otherwise hide from `help` and editors."""
        _, *parameters = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
        return inspect.Signature(parameters)
