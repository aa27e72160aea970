"""Which ledger a run belongs in: that of the git worktree that launched it, or else the configured one."""

import contextlib
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rlconsole.errors import Unreachable, UserError
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launches
from rlconsole.fleet.runs.run import Run
from rlconsole.ledger import files
from rlconsole.ledger.files import Place
from rlconsole.ledger.reconcile import Drift, reconcile

Folder = tuple[str, str]
"""A cluster's name, which is empty for this machine, and a path there."""
IN_WORKTREE = "docs/experiments"
FOLDERS_A_CALL = 200
KEPT_SECONDS = 300
# It prints a field for each folder. The field is empty, or says that its ledger is the one in $0, or is its ledger.
_FIND = f"""for folder; do (
    cd -P -- "$folder" || exit
    while [ ! -e .git ] && [ "$PWD" != / ]; do cd .. || exit; done
    [ -e .git ] && [ -f {IN_WORKTREE}/{files.RUNNING} ] && cd -P ./{IN_WORKTREE} || exit
    if [ . -ef "$0" ]; then printf =; else printf %s "$PWD"; fi
) 2>/dev/null; printf '\\0'; done"""


class Projects:
    """Finds ledgers, and remembers for a while where there are none."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._launches = Launches(fleet.config)
        self._found: dict[Folder, Place | None] = {}
        self._found_at = time.monotonic()

    @property
    def configured(self) -> Place | None:
        return files.place(self._fleet) if self._fleet.config.settings.ledger.path else None

    def _name(self, cluster: str) -> str:
        return "" if not cluster or self._fleet.watchers[cluster].config.is_local else cluster

    def _look_on(self, cluster: str, paths: list[str]) -> Iterable[Place | None]:
        fleet = self._fleet
        connection = fleet.watchers[cluster].connection if cluster else fleet.here
        # A probe that runs on this machine already can search too. A second one would take 14 MB.
        local = (watcher.connection for watcher in fleet.watchers.values() if watcher.config.is_local)
        searcher = connection if cluster else next((running for running in local if running.about), connection)
        configured = self.configured
        usual = configured.folder if configured and self._name(configured.settings.cluster) == cluster else ""
        for start in range(0, len(paths), FOLDERS_A_CALL):
            batch = [searcher.expand(path) for path in (usual, *paths[start : start + FOLDERS_A_CALL])]
            answers = searcher.call("run", argv=["sh", "-c", _FIND, *batch])["out"].split("\0")[:-1]
            if len(answers) != len(batch) - 1:
                raise Unreachable(connection.config.name, "the search for ledgers broke off", "Try again.")
            for answer in answers:
                settings = replace(fleet.config.settings.ledger, path=answer, cluster=cluster)
                place = Place(connection, answer, settings, is_found=True) if answer else None
                yield configured if answer == "=" else place

    def _in(self, folders: Sequence[Folder]) -> list[Place | None]:
        if time.monotonic() - self._found_at > KEPT_SECONDS:
            self._found = {}
            self._found_at = time.monotonic()
        found = self._found
        named = [(self._name(cluster), path) for cluster, path in folders]
        new = [folder for folder in dict.fromkeys(named) if folder[1] and folder not in found]
        for cluster in {cluster for cluster, _ in new}:
            own = [folder for folder in new if folder[0] == cluster]
            found.update(zip(own, self._look_on(cluster, [path for _, path in own]), strict=True))
        return [found.get(folder) for folder in named]

    def first_in(self, folders: Sequence[Folder]) -> Place | None:
        """The ledger of the first of these folders whose worktree has one."""
        return next(filter(None, (self._in([folder])[0] for folder in folders)), None)

    @property
    def current(self) -> Place | None:
        """Of the worktree that rlconsole was started in."""
        with contextlib.suppress(FileNotFoundError):
            return self.first_in([("", os.getcwd())])
        return None

    @property
    def default(self) -> Place | None:
        """For runs of no known worktree."""
        return self.configured or self.current

    def for_commands(self) -> Place:
        """The one that a command means if it names none. It raises if there is none."""
        return self.current or files.place(self._fleet)

    def of_runs(self, runs: Sequence[Run]) -> list[Place | None]:
        """A launch's record names its worktree's ledger. Of any other job, only its working folder is known."""
        launched = {name: self._launches.on(watcher.config) for name, watcher in self._fleet.watchers.items()}
        folders = []
        for run in runs:
            launch = next(filter(None, map(launched[run.cluster].of_job, run.jobs)), None)
            if launch and launch.ledger:
                folders.append((run.cluster if launch.ledger_is_remote else "", launch.ledger))
            else:
                folders.append((run.cluster, run.jobs[0].workdir))
        default = self.default
        return [place or default for place in self._in(folders)]

    def all_of(self, views: Iterable[ClusterView]) -> list[Place]:
        """The default one, and those of the runs on the clusters that answer."""
        places = [
            self.default,
            *self.of_runs(
                [run for view in views if view.ok for run in (*view.runs, *view.extra) if not run.is_foreign]
            ),
        ]
        return list({place.where(""): place for place in places if place}.values())

    def without_strangers(self, drift: Drift, views: Sequence[ClusterView]) -> Drift:
        """No row is proposed for a run of another project, nor a second for one that the configured ledger has."""
        place = drift.ledger.place
        lacking = [change.run for change in drift.changes if change.action == "add" and change.run]
        strangers = {run.key for run, own in zip(lacking, self.of_runs(lacking), strict=True) if own != place}
        if len(strangers) < len(lacking) and (configured := self.configured) and configured != place:
            with contextlib.suppress(UserError):
                strangers.update(reconcile(files.read(configured), views).rows)
        changes = [
            change
            for change in drift.changes
            if not (change.action == "add" and change.run and change.run.key in strangers)
        ]
        return replace(drift, changes=changes)
