"""Why code cannot be compiled."""

GLOBAL_RANDOMNESS = (
    "it draws from random or numpy.random, which the seed does not govern; use the rng that it is given: "
    "rng.random(), rng.integers(n), rng.normal(), rng.choice(n, p=p)"
)


class UnsupportedError(Exception):
    """Code that the compiler does not have. The message names the user's line, and what to write instead."""


class MistakeError(UnsupportedError):
    """Code that would be wrong as plain Python too."""


class HiddenMistakeError(MistakeError):
    """Code that as plain Python would raise nothing, and be wrong, as when it counts barred actions."""


class NoSourceError(UnsupportedError):
    """A function whose source is lost, or has changed since. It can still run as plain Python."""


class CertainError(Exception):
    """No run gets past this place. If Python would raise an exception here, that is compiled."""

    def __init__(self, exception: type[BaseException] | None = None, message: str = "") -> None:
        self.exception, self.message = exception, message


class RestartError(Exception):
    """Something was learned that earlier code depends on. It is in `code.hints`, for another try."""
