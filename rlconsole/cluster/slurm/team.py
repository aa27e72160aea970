"""Slurm, polled for other people's jobs in the same calls as for the user's own."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.cluster.run_query import ME, RunQuery
from rlconsole.cluster.scheduler import Gaps
from rlconsole.cluster.slurm import parse
from rlconsole.cluster.slurm.scheduler import Slurm
from rlconsole.errors import Unreachable

LONG_GAP_SECONDS = 1800
_INVALID_USER = re.compile(r"Invalid user(?: id)?: (\S+)")
_PRIVATE = re.compile(r"(?m)^PrivateData\s*=.*\bjobs\b")


class TeamSlurm(Slurm):
    """Only its polls see other people's jobs. What launches, cleanups and the ledger ask stays about the user's."""

    def __init__(self, connection: Connection, query: RunQuery) -> None:
        super().__init__(connection)
        self._query = query
        self._unknown_users: list[str] = []

    @property
    def _me(self) -> str:
        return self.connection.place("user")

    @property
    def _users(self) -> str:
        others = (name for name in self._query.users if name != ME and name not in self._unknown_users)
        return ",".join(dict.fromkeys([self._me, *others]))

    def _marked(self, job: Job) -> Job:
        return job if job.user.lower() == self._me.lower() else replace(job, is_foreign=True)

    def _wanted(self, jobs: Sequence[Job]) -> list[Job]:
        return [job for job in jobs if not job.is_foreign or self._query.covers(job)]

    def _from_squeue(self, row: parse.Row) -> Job:
        return self._marked(super()._from_squeue(row))

    def poll(self, known: Collection[Job], history_seconds: float) -> list[Job]:
        if self._query.accounts:
            # squeue cannot give "this account or me". It fetches every job to filter by account anyway.
            wanted = {"Account": self._query.accounts, "UserName": (self._me,)}
            return self._wanted(self._queue([], wanted))
        try:
            return self._queue([f"--user={self._users}"])
        except Unreachable as error:
            found = _INVALID_USER.search(error.cause)
            if not found or found[1] not in self._query.users or found[1] in self._unknown_users:
                raise
            self._unknown_users.append(found[1])
            return self.poll(known, history_seconds)

    def poll_history(self, seconds: float) -> list[Job]:
        if not self._query.accounts:
            return list(map(self._marked, self._account(self._window(seconds), f"--user={self._users}")))
        selection = [f"--accounts={','.join(self._query.accounts)}", *self._window(seconds)]
        jobs = self._wanted(list(map(self._marked, self._account(selection, "--allusers"))))
        # Between routine polls, the queue shows the user's jobs in other accounts.
        own = self.history(seconds) if seconds > LONG_GAP_SECONDS else []
        return list({job.key: job for job in (*own, *jobs)}.values())

    def poll_lookup(self, ids: Sequence[str]) -> list[Job]:
        return self._wanted(list(map(self._marked, self._lookup(ids, "--allusers"))))

    def _printed(self, *argv: str) -> str | None:
        """None if the site does not let it be asked."""
        try:
            return self.ask(list(argv))
        except Unreachable:
            return None

    @cached_property
    def _accounts(self) -> set[str] | None:
        printed = self._printed("sacctmgr", "-nP", "show", "account", "format=account")
        return set(printed.lower().split()) if printed else None

    @cached_property
    def _hidden(self) -> str:
        if self.connection.place("uid") == "0":
            return ""
        if _PRIVATE.search(self._printed("scontrol", "show", "config") or ""):
            return "the site hides other users' jobs (PrivateData=jobs) from all but their account's coordinators"
        if _PRIVATE.search(self._printed("sacctmgr", "show", "config") or ""):
            return "the site's accounting hides other users' ended jobs (PrivateData=jobs)"
        return ""

    def gaps(self, jobs: Collection[Job]) -> Gaps:
        """Slurm answers with an empty list, whatever the reason. The site is asked once, and only then."""
        used = {job.account.lower() for job in jobs}
        unused = [name for name in self._query.accounts if name.lower() not in used]
        unknown = [f"user {name}" for name in self._unknown_users]
        unknown += [f"account {name}" for name in unused if self._accounts and name.lower() not in self._accounts]
        # Accounting may show ended jobs although the controller hides the live ones.
        shows_others = any(job.is_foreign and not job.has_ended for job in jobs)
        return Gaps(tuple(unknown), "" if shows_others else self._hidden)
