"""The errors that a user is meant to see."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from textwrap import shorten

_LONGEST_CAUSE = 200


class InputError(Exception):
    """Bad input. The message names the file, the cause and the remedy; the command exits with 2."""


def suggestion(word: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(word, known, 1))


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def as_damage(message: str) -> Iterator[None]:
    """Turns what a parser raises into this message, with the cause in place of its last `{}`.

    Each parser has its own errors, and a damaged file can provoke any of them.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | MemoryError) or is_disk_full(error):
            raise
        before, _, after = message.rpartition("{}")
        cause = f"{error} is missing" if type(error) is KeyError else str(error)
        cause = shorten(cause[: 10 * _LONGEST_CAUSE], _LONGEST_CAUSE, placeholder="...")
        raise InputError(before + (cause or type(error).__name__) + after) from error
