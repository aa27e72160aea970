"""Carries a plan out. A submission is never repeated: if its answer is lost, the scheduler is asked."""

import contextlib
import posixpath
import re
import time
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

from rlconsole.cluster.host import scheduler as host
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.submit import parsable_id
from rlconsole.cluster.writes import write_new
from rlconsole.config.formats import patterns
from rlconsole.control import audit_log, job_control
from rlconsole.errors import NeedsUser, Refused, Unreachable, UserError, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launch, Launches
from rlconsole.launch import first_ledger, local, workspace
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning.plan import LaunchPlan
from rlconsole.launch.planning.planner import UNDECIDED
from rlconsole.ledger import launches as ledger
from rlconsole.ledger.files import Place

SBATCH_SECONDS = 120
LAUNCHER_SECONDS = 1800
LATE_SECONDS = 120
"""How long after the caller gave up a busy controller may still take a job."""
LOOK_AGAIN_SECONDS = 2
_LOST = re.compile(r"(?i)timed out|connection (closed|reset|lost)|closed by remote|broken pipe|zero bytes|send/recv")


@dataclass(frozen=True)
class Submitted:
    """A launch whose job exists."""

    launch: Launch
    trouble: str = ""
    """Set if the job is there and its ledger row is not."""


def log(fleet: Fleet, plan: LaunchPlan, outcome: str, job: str = "", argv: tuple[str, ...] = ()) -> None:
    words = argv or (*(f"{name}={value}" for name, value in plan.call.env.items()), *plan.call.argv)
    name = plan.name or plan.recipe.name
    command = audit_log.LoggedCommand(plan.cluster or "here", job, name, words, plan.request.policy)
    audit_log.record(fleet, command, outcome)


def announce(fleet: Fleet, plan: LaunchPlan, place: Place | None) -> None:
    """Nothing is sent unless it can be recorded."""
    job_control.check_writable(fleet)
    if plan.violations:
        raise Refused(plan.violations[0].rule, plan.violations[0].message)
    if place:
        first_ledger.start(fleet, place)
    try:
        for rule in dict.fromkeys(violation.rule for violation in plan.waived):
            log(fleet, plan, "ok", argv=("waive", rule, "for", plan.recipe.name, plan.id))
        log(fleet, plan, "sent")
    except OSError as error:
        raise from_os(error, fleet.config.state) from None


def note_for(launch_id: str, recipe: str, waived: tuple[str, ...]) -> str:
    note = f"{recipe} {launch_id}"
    return f"{note}, waived {' '.join(waived)}" if waived else note


def record_of(fleet: Fleet, plan: LaunchPlan) -> Launch:
    watcher = fleet.watchers[plan.cluster]
    return Launch(
        id=plan.id,
        recipe=plan.recipe.name,
        cluster=watcher.config.identity,
        at=time.time() + watcher.scheduler.clock_offset,
        given=plan.given,
        waived=tuple(dict.fromkeys(violation.rule for violation in plan.waived)),
        command=plan.call.text,
        name=plan.name,
        contract=plan.contract,
        long_wait=plan.long_wait,
        checkpoints=plan.checkpoints,
        basis=plan.basis,
        retries=int(plan.values["retries"] or 0),
        hashes=plan.code.hashes,
        snapshot=plan.code.sync_to,
        below=plan.recipe.code.below,
        scalars=plan.scalars,
        code="; ".join(
            f"{tree.commit}, {tree.path}: {tree.state}" for tree, _ in plan.code.trees.values() if tree.commit
        ),
    )


class _Submission:
    def __init__(self, fleet: Fleet, plan: LaunchPlan, progress: ProgressCallbacks) -> None:
        self.fleet = fleet
        self.plan = plan
        self.progress = progress
        self.watcher = fleet.watchers[plan.cluster]
        self.launches = Launches(fleet.config)
        self.connection = self.watcher.connection
        self.scheduler = self.watcher.scheduler
        self._may_be_late = False
        """sbatch was started and no job was found. The record stays, so that the next try looks again."""

    def _now(self) -> float:
        return time.time() + self.scheduler.clock_offset

    def _candidates(self, launch: Launch) -> list[str]:
        """New jobs of that moment that no other launch made."""
        jobs = self.scheduler.queue()
        if self._now() - launch.at > LATE_SECONDS:  # squeue forgets
            jobs += self.scheduler.history(self._now() - launch.at + 60)
        others = self.launches.on(self.watcher.config)
        plan = self.plan
        script = posixpath.basename(plan.values.get("script", ""))

        def fits(job: Job) -> bool:
            if job.base_id in launch.before or others.of_job(job):
                return False
            if launch.name:
                return job.name == launch.name
            if plan.recipe.runs_on == "cluster":
                in_folder = job.workdir == self.connection.expand(plan.call.folder or "~")
                return script in f"{job.command} {job.submit_line} {job.name}" if script else in_folder
            return not job.after

        fresh = (job for job in jobs if launch.at - 5 <= job.first_submitted <= launch.until and fits(job))
        return list(dict.fromkeys(job.base_id for job in fresh))

    def _find_out(self, launch: Launch, printed: str = "") -> str:
        """The job's id, or nothing if there is surely none."""
        deadline = time.monotonic() + self.fleet.config.settings.launch.reconnect_seconds
        looks = 0
        fix = "Launch it again with the same keys: that looks first, and does not submit twice."
        while True:
            try:
                self.connection.retry()
                found = self._candidates(launch)
                looks += 1
            except Unreachable as error:
                if isinstance(error, NeedsUser) or time.monotonic() > deadline or self.progress.stop.is_set():
                    cause = f"it is not known whether the job was submitted ({error.cause})"
                    raise Unreachable(self.plan.cluster, cause, fix) from None
            else:
                if printed in found:
                    return printed
                if len(found) > 1:
                    fix = f"Look at them. If none is this launch, pass --waive {UNDECIDED}."
                    raise Unreachable(self.plan.cluster, f"the job may be any of {', '.join(found)}", fix)
                if found or looks > 2 or self._now() > launch.until:
                    return "".join(found)
            time.sleep(LOOK_AGAIN_SECONDS)

    def _start_on_host(self) -> str:
        call = self.plan.call
        expand = self.connection.expand
        began = time.monotonic()
        name = self.plan.name or posixpath.basename(self.plan.values.get("script", "")) or self.plan.recipe.name
        argv = list(map(expand, call.argv))
        env = {key: expand(value) for key, value in call.env.items()}
        while True:
            try:  # the same id starts nothing a second time
                log_name = f"{self.plan.recipe.name}-{self.plan.id}.log"
                return host.start(self.connection, name, expand(call.folder or "~"), argv, env, log_name, self.plan.id)
            except Unreachable as error:
                waited = time.monotonic() - began
                if isinstance(error, NeedsUser) or waited > self.fleet.config.settings.launch.reconnect_seconds:
                    raise
                time.sleep(LOOK_AGAIN_SECONDS)
                self.connection.retry()

    def _send(self) -> tuple[str, int, list[str]]:
        """The job's id if one was printed, the exit status, and the last lines."""
        plan = self.plan
        expand = self.connection.expand
        tail: deque[str] = deque(maxlen=8)
        found = {"job": "", "log": ""}

        def hear(line: str) -> None:
            tail.append(line)
            if plan.recipe.runs_on == "launcher" or not parsable_id(line):  # the next step names the job
                self.progress.output(line)
            for name, pattern in (("job", plan.recipe.job_pattern), ("log", plan.recipe.log_pattern)):
                if pattern and (match := patterns.search(pattern, line.strip())):
                    found[name] = match[1]

        if plan.recipe.runs_on == "launcher":
            status = local.run(plan.call, hear, stop=None, terminal=self.progress.terminal)
            if plan.plain and found["job"].isdecimal():
                gpus = int(plan.values["gpus"]) if plan.values.get("gpus") else None
                name = plan.name or plan.values.get("task") or plan.recipe.name
                found["job"] = host.adopt(self.connection, int(found["job"]), name, found["log"], gpus)
            return found["job"], status, list(tail)
        if plan.plain:
            return self._start_on_host(), 0, []
        env = [f"{name}={expand(value)}" for name, value in plan.call.env.items()]
        argv = ["sh", "-c", 'cd "$0" && exec env "$@"', expand(plan.call.folder or "~"), *env]
        argv += map(expand, plan.call.argv)
        reply = self.connection.call("run", argv=argv, repeatable=False, seconds=SBATCH_SECONDS)
        for line in f"{reply['out']}\n{reply['err']}".splitlines():
            if line.strip():
                hear(line)
        return found["job"] or parsable_id(reply["out"]), reply["status"], list(tail)

    def _submit(self, launch: Launch) -> str:
        try:
            job, status, tail = self._send()
        except Unreachable as error:
            job = ""
            status = 255
            tail = [error.cause]
        said = " ".join([line for line in tail if line.startswith("sbatch:")] or tail[-3:])[-600:]
        if job and (self.plan.plain or (status == 0 and job not in launch.before)):
            return job
        # A launcher that failed may have named some old job, or have failed after sbatch.
        if not job and status not in (0, 255) and status > 0 and not _LOST.search(" ".join(tail)):
            raise Refused(self.plan.cluster, f"the submission was refused: {said or f'exit status {status}'}")
        self.progress.step("No job id came back. Asking whether the job exists")
        if job := self._find_out(self.launches.save(replace(launch, until=self._now() + LATE_SECONDS)), job):
            return job
        self._may_be_late = self.plan.recipe.runs_on == "cluster" or said.startswith("sbatch:")
        raise Refused(self.plan.cluster, f"no job was submitted: {said or 'it printed no job id'}", "Launch it again.")

    def _earlier(self, launch: Launch) -> Launch | None:
        """The same launch, if it was cut off before its job was known, and did go through."""
        for other in self.launches.all():
            # The keys name the cluster. Its settings may have been edited since, to get it to answer.
            if not other.job and (other.recipe, other.given) == (launch.recipe, launch.given):
                self.progress.step("An earlier launch like this was cut off. Asking whether its job exists")
                if UNDECIDED not in self.plan.request.waive and (job := self._find_out(other)):
                    self.progress.step(f"It is job {job}, so nothing is submitted")
                    return replace(other, job=job, cluster=launch.cluster)
                self.launches.path(other).unlink(missing_ok=True)
        return None

    @cached_property
    def _ledger(self) -> Place | None:
        return first_ledger.place_of(self.fleet, self.plan)

    def _close_old_rows(self) -> None:
        """A new job under an old name continues the run, and one run cannot have two rows."""
        launched = self.launches.on(self.watcher.config)
        if self._ledger and (launched.own or launched.possible or self.plan.request.follows):
            view = self.fleet.views[self.plan.cluster] if self.progress.watched else self.watcher.refresh()
            ended = (run for run in view.runs if run.has_ended and view.complete)
            keys = {run.key for run in ended if run.key == self.plan.request.follows or launched.of_job(run.lead)}
            with contextlib.suppress(UserError):
                ledger.settle(self.fleet, self._ledger, view, keys)

    def _new(self, launch: Launch) -> Launch:
        plan = self.plan
        self._close_old_rows()
        announce(self.fleet, plan, self._ledger)
        try:
            if plan.code.sync_to:
                self.progress.step(f"Sending the code to {plan.code.sync_to}")
                workspace.sync(self.connection, plan.code)
            for folder in map(self.connection.expand, plan.folders):
                if (made := self.scheduler.run(["mkdir", "-p", "--", folder])).failed:
                    raise Refused(f"{plan.cluster}:{folder}", made.complaint, "Check its permissions, and the quota.")
            for path, text in plan.files.items():
                write_new(self.connection, path, text, private=path != plan.generated)
            before = tuple({job.base_id for job in self.scheduler.queue()})
            launch = replace(launch, at=self._now(), before=before, until=self._now() + LAUNCHER_SECONDS)
            self.progress.step(f"Submitting to {plan.cluster}")
            launch = replace(launch, job=self._submit(self.launches.save(launch)))
        except UserError as error:
            if not (isinstance(error, Unreachable) or self._may_be_late):
                self.launches.path(launch).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                log(self.fleet, plan, error.cause)
            raise
        except OSError as error:
            raise from_os(error, self.fleet.config.state) from None
        with contextlib.suppress(OSError):
            log(self.fleet, plan, "ok", launch.job)
        return launch

    def run(self) -> Submitted:
        job_control.check_writable(self.fleet)
        self.connection.retry()
        plan = self.plan
        launch = record_of(self.fleet, self.plan)
        if self._ledger and self._ledger.is_found:
            launch = replace(launch, ledger=self._ledger.folder, ledger_is_remote=bool(self._ledger.settings.cluster))
        troubles = []
        launch = replace(self._earlier(launch) or self._new(launch), before=(), until=0)
        try:
            self.launches.save(launch)
        except OSError as error:
            troubles.append(f"Its contract is not recorded: {from_os(error, self.launches.path(launch))}")
        if self._ledger:
            cells = {"name": launch.name, "task": plan.values.get("task", ""), "artifacts": plan.artifacts}
            try:
                note = note_for(launch.id, launch.recipe, launch.waived)
                ledger.add(self.fleet, self._ledger, launch.job, plan.cluster, cells, note)
            except UserError as error:
                troubles.append(f"It has no ledger row: {error} Then run 'rlconsole ledger apply'.")
        return Submitted(launch, " ".join(troubles))


def submit(fleet: Fleet, plan: LaunchPlan, progress: ProgressCallbacks) -> Submitted:
    return _Submission(fleet, plan, progress).run()
