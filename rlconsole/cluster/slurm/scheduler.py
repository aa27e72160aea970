"""Slurm's commands, asked as narrowly and as rarely as they allow."""

import contextlib
import math
import re
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.cluster.job import Job
from rlconsole.cluster.scheduler import Capacity, Efficiency, JobChange, Output, Scheduler, Verb
from rlconsole.cluster.slurm import commands, doctor, hostlist, parse, resources
from rlconsole.cluster.slurm.dialect import Dialect
from rlconsole.cluster.slurm.scripts import log_paths
from rlconsole.cluster.transports.base import SHELL
from rlconsole.errors import Unreachable

MAX_SCRIPT = 256 << 10
IDS_A_CALL = 5000
CALLS_AT_ONCE = 3
NAMES_A_LOOKUP = 512
LOOKUP_SECONDS = 5
_NO_ANSWER = re.compile(r"(?i)unable to contact slurm controller|socket timed out|zero bytes were transmitted")
"""The controller has not refused such a command. It may not have heard it, or its answer was lost."""
_RESOLVE = """for host; do echo "$host" $(getent ahosts "$host" | cut -d " " -f 1 | sort -u); done"""


def _messages(lines: list[str]) -> set[str]:
    """Without the name of the command that printed each."""
    return {re.sub(r"^s[a-z]+: ", "", line.strip()) for line in lines}


class Slurm(Scheduler):
    """A cluster whose jobs Slurm runs."""

    DOCTOR_CHECKS = doctor.CHECKS
    MAIN_PROGRAM = "squeue"
    NOT_ON_PATH = "Add a 'setup' line, such as 'module load slurm', to the cluster's file, or 'scheduler: none'."

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._sacct_fields: list[str] = []
        self._asking_fields = threading.Lock()
        self.dialect = Dialect(self.ask)
        self._usual_errors: set[str] = set()
        self._parsed: dict[str, Job] = {}

    def run(self, argv: Sequence[str], *, repeatable: bool = True, seconds: float = 0, **more: Any) -> Output:
        """Leaves out what every command says at this site, such as an error about an obsolete key in slurm.conf."""
        output = super().run(argv, repeatable=repeatable, seconds=seconds, **more)
        if output.status == 0 and _messages(output.errors) - self._usual_errors:
            # This asks no daemon, so none of what it prints is about a request.
            self._usual_errors = _messages(super().run(["squeue", "--version"]).errors)
        lines = output.err.splitlines(keepends=True)
        return replace(output, err="".join(line for line in lines if not _messages([line]) <= self._usual_errors))

    def ask(self, argv: list[str], **more: Any) -> str:
        output = self.run(argv, **more)
        if output.failed:
            fix = f"Run '{argv[0]}' there. If it fails too, Slurm is down or busy."
            raise Unreachable(
                self.connection.config.name, output.complaint.removeprefix("slurm_load_jobs error: "), fix
            )
        return output.out

    def _rows(self, argv: list[str], fields: list[str], **more: Any) -> list[parse.Row]:
        try:
            return parse.split_rows(self.ask(argv, **more), fields)
        except ValueError as error:
            cause = f"cannot read what {argv[0]} printed: {error}"
            raise Unreachable(self.connection.config.name, cause, "It needs Slurm 20.02 or later.") from None

    def queue(self, selection: str = "--me") -> list[Job]:
        return self._queue([selection])

    def _from_squeue(self, row: parse.Row) -> Job:
        return parse.from_squeue(row, self.dialect)

    def _queue(self, selection: list[str], wanted: Mapping[str, Sequence[str]] | None = None) -> list[Job]:
        """With `wanted`, only the rows that have one of those values in one of those fields leave the cluster."""
        fields = parse.SQUEUE_FIELDS
        layout = ",".join(f"{field}:0{parse.DELIMITER}" for field in fields)
        more = {}
        if wanted:
            cells = [(fields.index(field), value) for field, values in wanted.items() for value in values]
            more["keep"] = {"delimiter": parse.DELIMITER, "width": len(fields), "cells": cells}
        rows = self._rows(["squeue", *selection, "-h", "-a", "-t", "all", "-O", layout], fields, **more)
        # Most rows read as they did in the last poll, and making a job of one is most of a poll's cost.
        keyed = [("\0".join(row.values()), row) for row in rows]
        parsed = {key: self._parsed.get(key) or self._from_squeue(row) for key, row in keyed}
        self._parsed = parsed
        return list(parsed.values())

    def _account_rows(self, selection: list[str], whose: str) -> list[parse.Row]:
        """By default only the user's own: root is shown everyone's jobs, and `-j` finds anyone's."""
        with self._asking_fields:
            if not self._sacct_fields:  # one unknown field would fail the whole query
                known = self.ask(["sacct", "--helpformat"]).split()
                self._sacct_fields = parse.SACCT_FIELDS + [name for name in parse.NEWER_SACCT_FIELDS if name in known]
        layout = ["-p", f"--delimiter={parse.DELIMITER}", "-o", ",".join(self._sacct_fields)]
        whose = whose or f"--uid={self.connection.place('uid')}"
        return self._rows(["sacct", "-D", "-n", whose, *layout, *selection], self._sacct_fields)

    def _account(self, selection: list[str], whose: str = "") -> list[Job]:
        return parse.join_requeues(parse.with_steps(self._account_rows(selection, whose), self.dialect))

    def _window(self, seconds: float) -> list[str]:
        return ["-S", f"now-{int(seconds // 60) + 1}minutes", "-E", "now"]

    def history(self, seconds: float) -> list[Job]:
        return self._account(self._window(seconds))

    def lookup(self, ids: Sequence[str]) -> list[Job]:
        """Also finds jobs that never became eligible, which the history leaves out."""
        return self._lookup(ids)

    def _lookup(self, ids: Sequence[str], whose: str = "") -> list[Job]:
        batches = [["-j", ",".join(ids[start : start + IDS_A_CALL])] for start in range(0, len(ids), IDS_A_CALL)]
        if len(batches) < 2:
            return [job for batch in batches for job in self._account(batch, whose)]
        with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
            return [job for jobs in pool.map(lambda batch: self._account(batch, whose), batches) for job in jobs]

    def named(self, names: Collection[str], since: float) -> list[Job]:
        listed = sorted(name for name in names if re.fullmatch(r"[\w.+=@-]+", name))
        window = self._window(time.time() + self.clock_offset - since)
        batches = (listed[start : start + 200] for start in range(0, len(listed), 200))
        return [job for batch in batches for job in self._account([f"--name={','.join(batch)}", *window])]

    def _scripts_on_disk(self, jobs: Sequence[Job]) -> list[str]:
        paths = (path for job in jobs for path in log_paths.script_candidates(job))
        texts = folders.texts(self.connection, paths, MAX_SCRIPT if len(jobs) == 1 else 8192)
        found = ([texts.get(path, "") for path in log_paths.script_candidates(job)] for job in jobs)
        return [next((text for text in candidates if text.startswith("#!")), "") for candidates in found]

    def guess_logs(self, jobs: Sequence[Job]) -> list[Job]:
        """For jobs that only accounting remembers."""
        scripts = self._scripts_on_disk(jobs) if jobs else []
        guesses = [log_paths.guess(job, script, self.dialect) for job, script in zip(jobs, scripts, strict=True)]
        pairs = zip(jobs, guesses, strict=True)
        return [replace(job, stdout=out, stderr=err, log_guessed=True) for job, (out, err) in pairs]

    def submission(self, job: Job) -> tuple[str, tuple[str, str]]:
        if not job.submit_line:
            with contextlib.suppress(Unreachable):
                lines = [found.submit_line for found in self.lookup([job.raw_id]) if found.submitted == job.submitted]
                job = replace(job, submit_line="".join(lines[:1]))
        return job.submit_line, self._script(job)

    def _script(self, job: Job) -> tuple[str, str]:
        if job.is_live:
            output = self.run(["scontrol", "write", "batch_script", job.raw_id, "-"])
            if output.out.startswith("#!"):
                return output.out[:MAX_SCRIPT], "as submitted"
        if script := self._scripts_on_disk([job])[0]:
            return script, "the file as it is now"
        return "", "Slurm no longer has it, and its file was not found"

    def check_verb(self, verb: Verb) -> None:
        """Slurm has a command for each."""

    def command(self, job: Job, change: JobChange) -> tuple[str, ...]:
        return commands.for_change(job, change)

    def send(self, job: Job, change: JobChange) -> str:
        output = self.run(self.command(job, change), repeatable=False)
        if output.failed and _NO_ANSWER.search(output.complaint):
            raise Unreachable(self.connection.config.name, output.complaint)
        return output.complaint if output.failed else ""

    def shell_script(self, job: Job) -> str:
        return commands.shell_script(job)

    def on_gpus_of(self, job: Job, query: Sequence[str]) -> list[str]:
        return commands.in_allocation(job, query)

    def nodes_of(self, job: Job) -> list[str]:
        return hostlist.node_names(job.nodes or job.batch_host)

    def addresses_of(self, nodes: Collection[str]) -> dict[str, list[str]]:
        """Slurm's address for a node is most often a name, which the login node then resolves."""
        found: dict[str, list[str]] = {}
        with contextlib.suppress(Unreachable):
            pairs = re.findall(r"(?m)^(\S+) (\w\S*)$", self.ask(["sinfo", "-h", "-a", "-N", "-o", "%N %o"]))
            hosts = {node: host for node, host in pairs if node in nodes}
            found = {node: [host] for node, host in hosts.items() if re.fullmatch(r"[\d.]+|.*:.*", host)}
            if named := [host for node, host in hosts.items() if node not in found][:NAMES_A_LOOKUP]:
                output = self.run(["sh", "-c", _RESOLVE, "sh", *named], seconds=LOOKUP_SECONDS)
                resolved = {words[0]: words[1:] for words in map(str.split, output.out.splitlines()) if words}
                found |= {node: resolved[host] for node, host in hosts.items() if host in resolved}
        return found

    def on_each_node(self, job: Job, nodes: Sequence[str], argv: Sequence[str]) -> list[str]:
        return commands.in_allocation(job, argv, nodes=len(nodes), options=(*commands.ONLY_LOOKING, "--time=2"))

    def shell_on(self, job: Job, node: str) -> list[str]:
        return commands.in_allocation(
            job, SHELL, options=(*commands.ONLY_LOOKING, "--unbuffered", f"--nodelist={node}")
        )

    def earlier_lives(self, jobs: Sequence[Job]) -> dict[str, list[Job]]:
        by_id = {job.raw_id: job for job in jobs}
        ids = list(by_id)
        lives: dict[str, list[Job]] = {}
        for start in range(0, len(ids), IDS_A_CALL):
            for row in self._account_rows(["-X", "-j", ",".join(ids[start : start + IDS_A_CALL])], "--allusers"):
                job = by_id.get(row["JobIDRaw"])
                life = parse.ended_life(row, self.dialect)
                if job and life and life.workdir == job.workdir and (life.started or 0) < (job.started or math.inf):
                    lives.setdefault(job.key, []).append(life)
        return lives

    def capacity(self) -> list[Capacity]:
        layout = "NodeHost:80|,Partition:80|,StateCompact:20|,Gres:400|,GresUsed:400|"
        return resources.parse_capacity(self.ask(["sinfo", "-h", "-a", "-N", "-O", layout]))

    def efficiency(self, job: Job) -> Efficiency:
        fields = "JobID,ElapsedRaw,AllocCPUS,TotalCPU,MaxRSS,NTasks,AllocTRES,ReqMem"
        selection = ["-j", job.id if job.task else job.raw_id]
        return resources.parse_efficiency(self.ask(["sacct", "-n", "-P", *selection, "-o", fields]))
