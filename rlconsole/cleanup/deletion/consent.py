"""The deletion question. Its answer holds only for the files and the jobs that it showed."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from rlconsole.cleanup.checks import change_detection
from rlconsole.cleanup.checks.queued_jobs import RunJobs
from rlconsole.cleanup.deletion.inventory import Inventory, Place
from rlconsole.cleanup.state.journal import Status
from rlconsole.cleanup.steps.context import StepContext
from rlconsole.errors import Refused
from rlconsole.text import visible

LISTING = "unpublished.txt"
MOST_QUESTIONS = 3
LEAST_SKEW_SECONDS = 1.5
"""Some file systems keep whole seconds only, so a smaller difference shows nothing."""
_ASKED = "deletion_asked"


def has_changed(status: Status) -> bool:
    """Whether the last question about the deletion told of a change in the folder."""
    return bool(status.memory.get(_ASKED, {}).get("news"))


def _skew(folder: Path) -> float:
    """How far the clock that stamps files there is ahead of this node's. A file server has its own."""
    with contextlib.suppress(OSError), tempfile.TemporaryFile(dir=folder, prefix=".rlconsole-") as file:
        skew = os.fstat(file.fileno()).st_ctime - time.time()
        if abs(skew) >= LEAST_SKEW_SECONDS:
            return skew
    return 0


class Consent:
    """Asks for the deletion of some folders until an answer is about what they hold."""

    def __init__(self, context: StepContext, folders: Mapping[Path, Place], began: float) -> None:
        """`began` is when this attempt did. A name that was given in advance does not cover a later file."""
        self._context = context
        self._folders = folders
        self._began = began + _skew(Path(context.journal.status.folder).parent)
        self._journal = context.journal
        self._listing = context.journal.folder / LISTING

    def _count(self) -> Inventory:
        lease = self._context.lease
        lease.begin("counting the files")
        descriptor = os.open(self._listing, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(descriptor, "w", encoding="utf-8", errors="replace") as listing:
            inventory = Inventory(listing, lambda count: lease.begin(f"counting the files: {count:,}"))
            for folder, place in self._folders.items():
                inventory.take(folder, place)
        return inventory

    def _news(self, inventory: Inventory, *, was_asked: bool) -> str:
        """Why it asks again. A later worker must give the same words, or it could not take the answer to them."""
        asked = self._journal.status.memory.get(_ASKED, {}) if was_asked else {}
        changed_at, path = inventory.newest
        if asked.get("mark") == inventory.mark:
            return str(asked["news"])
        if asked:
            what = visible(path) if changed_at > asked["newest"] else "a file has come or gone"
            return f"The latest change since you were asked: {what}"
        return f"The latest change since the cleanup began: {visible(path)}" if changed_at > self._began else ""

    def obtain(self, title: str, notes: list[str], jobs: RunJobs, guard: Callable[[], object]) -> bool:
        """False if the user keeps the folder. `guard` raises if it must stay. After True, rename it at once."""
        folders = [Path(self._journal.status.folder), *self._folders]
        job_ids = self._journal.status.memory.get("job_ids", [])
        status = self._journal.status
        inventory = self._count()
        was_asked = bool(status.unanswered and status.unanswered.typed)
        for number in range(MOST_QUESTIONS):
            news = self._news(inventory, was_asked=was_asked or number > 0)
            self._journal.remember(_ASKED, {"mark": inventory.mark, "newest": inventory.newest[0], "news": news})
            needs = jobs.needs(folders)
            shown = [
                *([news] if news else []),
                *notes,
                *needs.warnings,
                *inventory.lines(Path(status.folder), self._listing),
            ]
            is_withdrawn = (number > 0 or inventory.newest[0] > self._began) and self._context.withdraw_name()
            if not self._context.agrees("delete", f"It has changed. {title}" if news else title, shown, status.job):
                if is_withdrawn:
                    cause = "what --delete confirmed has changed since, so the folder was kept"
                    raise Refused(status.folder, cause, "Read the listing above.")
                return False
            jobs.check_gone(job_ids, folders)
            guard()
            earlier = inventory
            inventory = self._count()
            unseen = jobs.check_gone(job_ids, folders)  # again, since counting can take minutes
            if inventory.mark == earlier.mark and set(unseen) <= set(needs.unseen):
                return True
        raise change_detection.written(Path(status.folder), inventory.newest[1])
