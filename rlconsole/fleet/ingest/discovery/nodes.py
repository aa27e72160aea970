"""Which hosts a job runs on, and which job's process writes to a file there."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Scheduler
from rlconsole.cluster.slurm.commands import in_allocation
from rlconsole.cluster.slurm.hostlist import node_names
from rlconsole.errors import Unreachable
from rlconsole.fleet.ingest.discovery.sightings import Sighting

ASK_SECONDS = 10
CONTAINER_PIDS = 300
"""A pid up to this is likely to be a container's own number."""
NOBODY = ""
"""The writer of a file that a process outside every job holds."""
ANOTHER_JOB = "another"
"""The writer of a file that a job holds which is not known here, such as another cluster's."""
# Of a process's environment, which holds tokens, only the job's id and name leave the node.
_WRITERS = r"""cd /proc || exit 0
echo "host $(uname -n)"
grep -zHsE '^SLURM_JOB_(ID|NAME)=' [0-9]*/environ | tr '\n\0' ' \n'
grep -Hs '^PPid:' [0-9]*/status
find [0-9]* -maxdepth 0 -user "$(id -u)" -printf '%p/own\n' 2>/dev/null
find [0-9]*/fd -maxdepth 1 -type l -perm -u+w -printf '%h:%l\n' 2>/dev/null |
    grep -E 'tfevents|\.(wandb|[ct]sv|(nd)?jsonl?|txt)$'
exit 0"""


def _short(host: str) -> str:
    return host.partition(".")[0].lower()


@dataclass
class _Processes:
    """What one node said of the user's processes."""

    host: str = ""
    parents: dict[int, int] = field(default_factory=dict)
    variables: dict[int, dict[str, str]] = field(default_factory=dict)
    holders: dict[str, int] = field(default_factory=dict)
    own: set[int] = field(default_factory=set)

    @classmethod
    def parse(cls, text: str) -> "_Processes":
        found = cls(_short("".join(re.findall(r"(?m)^host (\S+)$", text)[:1])))
        found.parents = {int(pid): int(parent) for pid, parent in re.findall(r"(?m)^(\d+)/status:PPid:\s*(\d+)", text)}
        found.holders = {path: int(pid) for pid, path in re.findall(r"(?m)^(\d+)/fd:(.*)$", text)}
        found.own = {int(pid) for pid in re.findall(r"(?m)^(\d+)/own$", text)}
        for pid, name, value in re.findall(r"(?m)^(\d+)/environ:SLURM_JOB_(ID|NAME)=(.*)$", text):
            found.variables.setdefault(int(pid), {})[name] = value
        return found

    def job_of(self, pid: int, jobs: Sequence[Job]) -> str:
        """A key, or `NOBODY`. A container or a script may have changed the environment, so ancestors count too."""
        stranger = NOBODY
        for _ in range(64):
            variables = self.variables.get(pid, {})
            for job in jobs:
                is_named = variables.get("NAME") in (job.name, job.first_name)
                if job.process.pid == pid if job.process else is_named and variables.get("ID") == job.raw_id:
                    return job.key
            if "ID" in variables:
                stranger = ANOTHER_JOB
            if (pid := self.parents.get(pid, 0)) <= 1:
                break
        return stranger


class Nodes:
    """Asks one cluster about its nodes."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._host_of: dict[str, str] | None = None

    @property
    def _here(self) -> str:
        return _short(self._scheduler.connection.about.get("host", ""))

    def hosts_of(self, job: Job) -> frozenset[str]:
        if job.process:
            return frozenset({self._here})
        names = node_names(job.nodes)
        return frozenset(_short(host) for name in names for host in (name, (self._host_of or {}).get(name, name)))

    def learn_names(self, files: Iterable[Sighting], jobs: Sequence[Job]) -> None:
        """A node's name in Slurm need not be its host name. Slurm is asked once, and only if that could matter."""
        named = {host for job in jobs for host in self.hosts_of(job)}
        if self._host_of is None and not jobs[0].process and any(file.host not in {"", *named} for file in files):
            with contextlib.suppress(Unreachable):
                output = self._scheduler.run(["sinfo", "-h", "-a", "-N", "-o", "%N %n"])
                if not output.status:
                    self._host_of = dict(re.findall(r"(?m)^(\S+) (\S+)$", output.out))

    def known_hosts(self, jobs: Iterable[Job]) -> set[str]:
        return {*map(_short, (self._host_of or {}).values()), *(host for job in jobs for host in self.hosts_of(job))}

    def is_here(self, job: Job) -> bool:
        return self._here in self.hosts_of(job)

    def writers(self, asked: Job, files: Iterable[Sighting], jobs: Sequence[Job]) -> dict[Sighting, str]:
        """For the files that a process on the first node of a running job writes, the key of that process's job."""
        command = ["sh", "-c", _WRITERS]
        try:
            argv = command if self.is_here(asked) else in_allocation(asked, command)
            processes = _Processes.parse(self._scheduler.run(argv, seconds=ASK_SECONDS).out)
        except Unreachable:
            return {}
        found = {}
        for file in files:
            pid = processes.holders.get(file.real)
            if pid is not None:
                found[file] = processes.job_of(pid, jobs)
            elif file.host == processes.host and file.pid and file.pid > CONTAINER_PIDS:
                # Some writers open the file for each write. The pid of a container may be another user's here.
                writer = processes.job_of(file.pid, jobs)
                if writer or file.pid in processes.own:
                    found[file] = writer
        return found
