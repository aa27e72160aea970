"""Adds files to a repo. Whatever would be lost there is a question first."""

from collections.abc import Sequence

from rlconsole.cleanup.hubs import open_hub
from rlconsole.cleanup.hubs.base import FileHash, LocalFile, Repo
from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cleanup.steps.context import StepContext
from rlconsole.cleanup.steps.overwrite_policy import WEIGHTS, Claims
from rlconsole.cleanup.steps.secret_review import SHOWN
from rlconsole.cleanup.steps.verify import count_rows
from rlconsole.errors import Refused
from rlconsole.text import byte_size, plural
from rlconsole.trainers.layouts.hf_export import INDEX


def digests(files: dict[str, LocalFile]) -> dict[str, FileHash]:
    return {name: file.digest for name, file in files.items()}


class Sending:
    """Sends a repo the files that it lacks, and asks before it replaces any."""

    def __init__(self, context: StepContext, plan: CleanupPlan) -> None:
        self._context = context
        self._lease = context.lease
        self._private = plan.private
        self._claims = Claims(context.journal)
        self.hub = open_hub(context.request.publish.hub, context.lease.say, context.lease.skip)

    def listing(self, repo: Repo) -> dict[str, FileHash]:
        self._lease.begin(f"reading {repo.name}")
        return self.hub.listing(repo)

    def rows(self, repo: Repo, remote: dict[str, FileHash]) -> int | None:
        return count_rows(self.hub, repo, (pair for pair in remote.items() if pair[0].endswith(".parquet")))

    def ask(
        self, repo: Repo, run: str, files: dict[str, LocalFile], remote: dict[str, FileHash], trials: Sequence[str] = ()
    ) -> None:
        """Returns only if these files may be sent. For a dataset, `trials` are those that have a row.

        It notes only what the user agreed to lose, so whatever reaches the repo afterwards is a new question.
        """
        url = self.hub.url(repo)
        ours = digests(files)
        claim = self._claims.of(url, run)
        shadow = next((name for name in ("model.safetensors", INDEX) if name in remote.keys() - files), None)
        if shadow:
            raise Refused(url, f"it holds another model, whose {shadow} would hide this one", "Choose another name.")
        objections = claim.objections(ours, remote)
        lines = [f"{name}: {fate}" for name, fate in objections.items()][:SHOWN]
        held = "other weights" if any(name.endswith(WEIGHTS) for name in objections) else "other files"
        if any(name.endswith(".parquet") for name in remote) and trials:
            if lost := sorted({*claim.trials} - {*trials}):
                lines.insert(0, f"{plural(len(lost), 'published trial')} would be dropped, such as {lost[0]}")
            if lines:
                rows = self.rows(repo, remote)
                held = f"{'unreadable rows' if rows is None else plural(rows, 'row')}, and this run has {len(trials)}"
        if not lines:
            return
        fix = "Pass --overwrite if that may be lost, or choose another name."
        self._context.require_yes("overwrite", f"{repo.name} holds {held}. Publish over them?", lines, fix)
        claim.add({name: remote[name] for name in objections})
        claim.add({name: ours[name] for name in objections.keys() & ours})
        claim.trials = list(trials)
        self._claims.keep(url, claim)

    def claim(
        self, repo: Repo, run: str, files: dict[str, LocalFile], remote: dict[str, FileHash], trials: Sequence[str] = ()
    ) -> None:
        """Asks if need be, and then notes that these files are about to be sent."""
        self.ask(repo, run, files, remote, trials)
        url = self.hub.url(repo)
        claim = self._claims.of(url, run)
        claim.add(digests(files))
        claim.trials = list(trials)
        self._claims.keep(url, claim)

    def send(self, repo: Repo, files: dict[str, LocalFile], remote: dict[str, FileHash], message: str) -> str:
        due = {name: file for name, file in files.items() if not file.digest.matches(remote.get(name))}
        if not due:
            return "already there"
        self._lease.check()
        if not remote:
            self.hub.create(repo, private=self._private)
        if self._private and not self.hub.is_private(repo):
            raise Refused(self.hub.url(repo), "it is public", "Make it private, or choose another name.")
        self._lease.begin("uploading", size := sum(file.digest.size for file in due.values()))
        self.hub.upload(repo, due, message, self._lease.advance)
        return f"sent {plural(len(due), 'file')}, {byte_size(size)}"
