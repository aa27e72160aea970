"""Errors that a user can act on. Any other exception is a fault in rlconsole."""

import errno
from collections.abc import Collection

from rlconsole.text import nearest

GOOD = 0
BAD = 1
USAGE = 2
UNDECIDED = 3


class UserError(Exception):
    """Says where it went wrong (a file or host), why, and what to do next."""

    exit_code = USAGE

    def __init__(self, where: str, cause: str, fix: str = "") -> None:
        super().__init__(f"{where}: {cause.rstrip('.')}. {fix}".strip())
        self.where = where
        self.cause = cause
        self.fix = fix

    def __reduce__(self) -> tuple[type["UserError"], tuple[str, str, str]]:
        """So that it can come back from another process."""
        return type(self), (self.where, self.cause, self.fix)


class Refused(UserError):
    """The request was understood, and the answer is no."""

    exit_code = BAD


class Unreachable(UserError):
    """A cluster did not answer, so nothing is known."""

    exit_code = UNDECIDED


class NeedsUser(Unreachable):
    """Trying again unasked cannot help, and sites block addresses that keep trying."""


def suggest(word: str, choices: Collection[str]) -> str:
    return f"The nearest valid one is '{nearest(word, choices)}'." if choices else "There are none."


def from_os(error: OSError, where: object) -> Refused:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    fix = "Free some space or inodes there." if full else "Check the path and its permissions."
    return Refused(str(error.filename or where), error.strerror or str(error), fix)
