"""Which runs are listed: whose, and from how far back."""

import re
from dataclasses import dataclass

from rlconsole.cluster.job import Job
from rlconsole.errors import UserError

ME = "me"
"""Stands for the user, whose name may differ from cluster to cluster."""
MAX_NAMES = 200
_NAME = re.compile(r"\w[\w.@$-]{0,99}", re.ASCII)


def names_in(text: str, kind: str) -> tuple[str, ...]:
    """The users or accounts in a list as it was typed."""
    names = tuple(dict.fromkeys(text.replace(",", " ").split()))
    if not 0 < len(names) <= MAX_NAMES:
        raise UserError(kind, f"it takes 1 to {MAX_NAMES} names", "Put commas between them.")
    for name in names:
        if not _NAME.fullmatch(name) or (kind == "user" and name.isdecimal()):
            raise UserError(kind, f"{name[:100]!r} is not a name", "Write it as squeue prints it.")
    return names


@dataclass(frozen=True)
class RunQuery:
    """What is asked for in place of the user's own recent runs. Those are still looked after, listed or not."""

    users: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    seconds: float | None = None
    """How far back, if not as far as `history_days`."""
    alerts: bool = False
    """Other people's runs raise alerts too."""

    @property
    def has_others(self) -> bool:
        return bool(self.accounts) or any(name != ME for name in self.users)

    @property
    def whose(self) -> str:
        users = ", ".join(self.users)
        accounts = f"account {', '.join(self.accounts)}" if self.accounts else ""
        return " in ".join(filter(None, (users, accounts)))

    def covers(self, job: Job) -> bool:
        """Slurm's accounting keeps names in lower case."""
        if self.accounts and job.account.lower() not in map(str.lower, self.accounts):
            return False
        if not self.users or (ME in self.users and not job.is_foreign):
            return True
        return job.user.lower() in map(str.lower, self.users)
