"""A GPU host without Slurm. Its jobs are the user's own processes: started here, adopted, or found by a pattern."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.host import doctor, nvidia_smi
from rlconsole.cluster.host.host_jobs import ended_unseen, from_run, job_id, log_pattern
from rlconsole.cluster.job import Job
from rlconsole.cluster.probe_session import source
from rlconsole.cluster.scheduler import Capacity, Efficiency, JobChange, Scheduler, Verb
from rlconsole.cluster.transports.base import SHELL
from rlconsole.errors import Refused, Unreachable, UserError
from rlconsole.probe.wire import Message
from rlconsole.text import hash_of

KILL_SECONDS = 30
_NEEDS_SLURM = {
    "hold": "it has no queue to hold a job in",
    "release": "it has no queue to hold a job in",
    "requeue": "nothing there can start a job again",
    "time_limit": "its jobs have no time limit",
}


def start(
    connection: Connection,
    name: str,
    folder: str,
    argv: Sequence[str],
    env: Mapping[str, str],
    log: str,
    token: str,
    gpus: int | None = None,
) -> str:
    """Starts `argv` in `folder`, detached, and gives its job id. Its exit status will be recorded.

    A second call with the same `token` starts nothing and gives the same id, so after Unreachable, call
    `connection.retry()` and ask again. After Refused, nothing has started. `log` takes both streams, may be relative to
    `folder`, and must be new or empty. `gpus` is how many the gate expects, by default the cluster's `processes.gpus`.
    """
    where = connection.config.name
    if not (argv and token and log):
        raise UserError(where, "a run needs a command, a log and a token")
    record = {"name": name, "folder": folder, "argv": list(argv), "log": log, "gpus": gpus}
    claim = hash_of(token)[:32]
    reply = connection.call("start", program=source("keeper"), token=claim, record=record, env=dict(env))
    if "refused" in reply:
        about = f"{where}:{reply['about']}" if reply["about"] else where
        raise Refused(about, f"the run did not start ({reply['refused']})", "Check that path on the host.")
    if "process" not in reply:
        raise Unreachable(where, "the run may have started, but was not recorded", f"Look at {log} there.")
    return job_id(reply["process"])


def adopt(connection: Connection, pid: int, name: str, log: str = "", gpus: int | None = None) -> str:
    """Makes a running process of the user's a job, and gives its id. Its exit status will not be known.

    With no `log`, it is where the process writes. `gpus` is as for `start`. Adopting it again changes nothing.
    """
    reply = connection.call("adopt", pid=pid, record={"name": name, "log": log, "gpus": gpus})
    if "refused" in reply:
        where = f"{connection.config.name}:{reply.get('about', f'pid {pid}')}"
        raise Refused(where, f"cannot follow the run ({reply['refused']})", f"Look at {log or 'its log'} there.")
    return job_id(reply["process"])


class Host(Scheduler):
    """A machine whose jobs are plain processes."""

    DOCTOR_CHECKS = doctor.CHECKS
    MAIN_PROGRAM = "nvidia-smi"
    NOT_ON_PATH = "This host has no Slurm. For any other program, add a 'setup' line to the cluster's file."

    def _ask(self, known: Collection[Job], history_seconds: float = 1e12) -> Message:
        live = [job.process.identity for job in known if job.process and not job.has_ended]
        try:
            patterns = self.connection.config.processes.match
            reply: Message = self.connection.call("runs", patterns=patterns, known=live, history=history_seconds)
        except ProbeError as error:
            fix = "It needs Linux's /proc, and a state folder that you can read."
            raise Unreachable(error.where, f"cannot list its processes ({error.cause})", fix) from None
        self.clock_offset = reply["now"] - time.time()
        return reply

    def _jobs(self, reply: Message, known: Mapping[str, Job]) -> list[tuple[Job, Message]]:
        settings = self.connection.config.processes
        return [
            (from_run(run, reply["host"], settings, known.get(job_id(run["process"]))), run) for run in reply["runs"]
        ]

    def _with_log(self, pairs: list[tuple[Job, Message]]) -> list[tuple[Job, Message]]:
        """A pattern must name one file that was written since the run began. Of two, either may be another run's."""
        settings = self.connection.config.processes
        lacking = [(job, run) for job, run in pairs if settings.log and job.is_live and not job.logs]
        places = {job.id: place for job, run in lacking if (place := log_pattern(settings, job, run["argv"]))}
        listed = folders.matching_each(self.connection, places.values())
        cut = (folders.ListingCut(self.connection, folder) for (folder, _), files in listed.items() if files is None)
        self.warning = next((f"{error.cause}, so a run's log is not known" for error in cut), "")
        found = {}
        for job, _ in lacking:
            files = (listed[places[job.id]] if job.id in places else None) or {}
            if len(fresh := [path for path, written in files.items() if written >= job.submitted - 1]) == 1:
                found[job.id] = replace(job, stdout=fresh[0], stderr=fresh[0])
        return [(found.get(job.id, job), run) for job, run in pairs]

    def _with_gpus(self, pairs: list[tuple[Job, Message]], reply: Message) -> list[Job]:
        """The gate is about startup, so nvidia-smi is asked only until a run has been seen to hold its GPUs."""
        jobs = {job.id: job for job, _ in pairs}
        unsure = []
        for job, run in pairs:
            count = self.connection.config.processes.gpus if run.get("gpus") is None else run["gpus"]
            unproven = job.state == "RUNNING" and job.process and not job.process.gpu_held
            if unproven and nvidia_smi.expected_count(count, run["cuda"]):
                unsure.append((job, run, count))
        devices = []
        trouble = ""
        if unsure:
            try:
                devices = nvidia_smi.ask(self)
            except Unreachable as error:
                trouble = error.cause
        visible = frozenset(reply["pids"])
        for job, run, count in unsure:
            assert job.process
            holds, note = (
                (None, trouble) if trouble else nvidia_smi.check(devices, run["members"], visible, count, run["cuda"])
            )
            held = nvidia_smi.held_by(devices, run["members"])
            lacked_at = reply["now"] if holds is False else None
            uuids = tuple(gpu.uuid for gpu in held)
            process = replace(job.process, gpu_held=holds, gpu_note=note, gpu_lacked_at=lacked_at, gpu_uuids=uuids)
            jobs[job.id] = replace(job, process=process, gpus=f"{len(held)} {held[0].model}" if held else "")
        return list(jobs.values())

    def poll(self, known: Collection[Job], history_seconds: float) -> list[Job]:
        """The kernel's word is final: a process that it no longer has is over, though nobody may know how."""
        reply = self._ask(known, history_seconds)
        earlier = {job.id: job for job in known}
        jobs = self._with_gpus(self._with_log(self._jobs(reply, earlier)), reply)
        listed = {job.id for job in jobs}
        # A trainer that was found by its pattern may since have had its launcher adopted.
        self.superseded = {earlier[alive].key for alive in map(job_id, reply["alive"]) if alive not in listed}
        for job in known:
            if job.process and not job.has_ended and job.id not in listed and job.key not in self.superseded:
                jobs.append(ended_unseen(job, reply["now"], rebooted=job.process.boot != reply["boot"]))
        return jobs

    def queue(self, selection: str = "--me") -> list[Job]:
        return [job for job, _ in self._with_log(self._jobs(self._ask(()), {}))]

    def history(self, seconds: float) -> list[Job]:
        return []

    def lookup(self, ids: Sequence[str]) -> list[Job]:
        wanted = set(ids)
        return [job for job in self.queue() if job.id in wanted] if wanted else []

    def named(self, names: Collection[str], since: float) -> list[Job]:
        return [job for job in self.queue() if job.name in names and job.submitted >= since]

    def submission(self, job: Job) -> tuple[str, tuple[str, str]]:
        return job.submit_line, ("", "")

    def check_verb(self, verb: Verb) -> None:
        if verb in _NEEDS_SLURM:
            cause = f"this host has no Slurm, so {_NEEDS_SLURM[verb]}"
            raise Refused(self.connection.config.name, cause, "You can cancel or signal a run.")

    def command(self, job: Job, change: JobChange) -> tuple[str, ...]:
        """No such program is run: the probe signals the process itself, once it has checked which it is."""
        assert job.process
        words = ["kill"]
        if change.signal:
            words.append(f"-{change.signal}")
        if change.whole_tree:
            words.append("--tree")
        return *words, str(job.process.pid)

    def cancel_warnings(self, job: Job) -> list[str]:
        assert job.process
        warnings = [f"The process and its descendants get TERM, and KILL after {KILL_SECONDS} s."]
        if service := job.process.service:
            where = self.connection.config.name
            warnings.append(f"{where}: pid {job.process.pid} belongs to {service}, which may start it again.")
        return warnings

    def send(self, job: Job, change: JobChange) -> str:
        assert job.process
        self.check_verb(change.verb)
        request: Message = {"name": change.signal, "tree": change.whole_tree, "cancel": None}
        if change.verb == "cancel":
            record = {"name": job.name, "logs": [job.stdout, job.stderr]}
            request |= {"name": "TERM", "cancel": {"record": record, "grace": KILL_SECONDS}}
        reply = self.connection.call(
            "kill", repeatable=False, program=source("keeper"), process=job.process.identity, **request
        )
        return str(reply.get("refused", ""))

    def shell_script(self, job: Job) -> str:
        assert job.process
        # Through /proc, so that the folder's name meets no shell.
        return f'cd -P /proc/{job.process.pid}/cwd; exec "${{SHELL:-sh}}"'

    def on_gpus_of(self, job: Job, query: Sequence[str]) -> list[str]:
        assert job.process
        return [*query, f"--id={','.join(job.process.gpu_uuids)}"]

    def nodes_of(self, job: Job) -> list[str]:
        return [self.connection.place("host")]

    def on_each_node(self, job: Job, nodes: Sequence[str], argv: Sequence[str]) -> list[str]:
        return list(argv)

    def shell_on(self, job: Job, node: str) -> list[str]:
        return list(SHELL)

    def capacity(self) -> list[Capacity]:
        return nvidia_smi.capacity(nvidia_smi.ask(self))

    def efficiency(self, job: Job) -> Efficiency:
        return Efficiency(None, None, "not recorded: this host has no Slurm accounting")
