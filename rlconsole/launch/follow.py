"""Follows a launch until a training step proves it or something fails, and reports how far it got."""

import contextlib
import posixpath
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rlconsole.config.parts.oncall import LABELS
from rlconsole.errors import BAD, GOOD, UNDECIDED, NeedsUser, Refused, Unreachable, UserError
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.launch_records import Launch, Launches
from rlconsole.fleet.runs import describe
from rlconsole.fleet.runs.describe import Line
from rlconsole.fleet.runs.run import Run
from rlconsole.launch import checks, first_ledger, submit
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning import lints, match
from rlconsole.launch.planning.plan import WANDB_RULE, LaunchPlan, Violation
from rlconsole.ledger import launches as ledger
from rlconsole.ledger.projects import Projects
from rlconsole.oncall import report
from rlconsole.results import references, sources
from rlconsole.verdicts.attempt import Attempt
from rlconsole.verdicts.ending.failure import Failure
from rlconsole.verdicts.findings import NO_FINDINGS
from rlconsole.verdicts.gate import Gate

LOOK_SECONDS = 0.5
EARLY_POLLS = (0, 3, 7, 15)
UNKNOWN_SECONDS = 120
DYING_SECONDS = 10
"""A job that has printed its last error gets this long to end, so that its row can be closed."""
WANDB_SECONDS = 15
"""W&B names its run on stderr, which may reach the disk after the first step does."""


@dataclass
class LaunchOutcome:
    """How one launched run has gone so far."""

    plan: LaunchPlan
    launch: Launch | None = None
    gate: Gate = field(default_factory=lambda: Gate(None))
    label: str | None = None
    run: Run | None = None
    attempt: Attempt | None = None
    lines: list[Line] = field(default_factory=list)
    line: str = ""
    trouble: str = ""
    decided: bool = False
    failed_at: float | None = None
    verified_at: float | None = None
    broken: tuple[Violation, ...] = ()
    """What the job turned out to break, though nothing failed."""
    warnings: tuple[Violation, ...] = ()
    effective: tuple[match.Row, ...] = ()
    """What the recipe expects of the trainer's values, beside what this run shows."""

    @property
    def unexpected(self) -> str:
        return "; ".join(f"{name} is {seen}, not {ours}" for name, ours, seen, same in self.effective if same is False)

    @property
    def complaint(self) -> str:
        return " ".join(
            filter(None, [self.trouble, *(f"{violation.rule}: {violation.message}" for violation in self.broken)])
        )

    @property
    def job(self) -> str | None:
        return self.launch.job if self.launch else None

    @property
    def state(self) -> str:
        stage = self.gate.stage if self.gate.verdict in ("starting", "initialized") else None
        verdict = self.gate.verdict or ("ended" if self.decided else "unknown")
        return f"{verdict}, at {stage}" if stage else verdict

    @property
    def has_gone_wrong(self) -> bool:
        """Its start may be verified, and the run have failed since."""
        return bool(self.complaint or self.gate.failure or self.exit_code == BAD)

    @property
    def kind(self) -> str:
        """In a word or two, for counting."""
        if self.gate.failure or self.gate.verdict == "failed":
            return "failed"
        return "in trouble" if self.has_gone_wrong else self.gate.verdict or self.state

    @property
    def exit_code(self) -> int:
        if not self.decided:
            return BAD if self.trouble else UNDECIDED
        if self.complaint or self.gate.verdict == "failed" or (self.gate.failure and self.gate.verdict != "verified"):
            return BAD
        return GOOD if self.gate.verdict == "verified" or not self.plan.contract else BAD

    def report(self, passed: Sequence[tuple[str, str]]) -> list[Line]:
        plan = self.plan
        rows = self.plan.comparison
        lines: list[Line] = [*self.lines, ("Command", self.launch.command if self.launch else plan.call.text, "")]
        lines += plan.origins()
        lines += [
            ("As expected", ", ".join(name for name, _, _, same in self.effective if same), ""),
            ("Not as expected", self.unexpected, "warning"),
            ("Not shown by it", ", ".join(name for name, _, _, same in self.effective if same is None), "muted"),
            ("Compared with", plan.request.match, ""),
            ("Matches", ", ".join(name for name, _, _, same in rows if same), ""),
            (
                "Mismatches",
                "; ".join(f"{name} {ours}, not {theirs}" for name, ours, theirs, same in rows if same is False),
                "warning",
            ),
            ("Not in that run", ", ".join(name for name, _, _, same in rows if same is None), "muted"),
        ]
        lines += [
            ("" if index else "Gates passed", f"{name}: {proof}", "") for index, (name, proof) in enumerate(passed)
        ]
        lines += [("Waived", f"{violation.rule}: {violation.message}", "warning") for violation in plan.waived]
        lines += [("Warning", f"{violation.rule}: {violation.message}", "warning") for violation in self.warnings]
        return [*lines, ("Trouble", self.complaint, "error"), ("Report", self.line, "bold")]


def worst_first(outcomes: Sequence[LaunchOutcome]) -> list[tuple[str, LaunchOutcome]]:
    """Each with its label, which numbers it in the order of submission."""
    labelled = [(f"Run {number}", outcome) for number, outcome in enumerate(outcomes, 1)]
    return sorted(labelled, key=lambda pair: (not pair[1].has_gone_wrong, pair[1].decided))


def swept(plan: LaunchPlan) -> str:
    return " ".join(f"{key}={plan.given[key]}" for key in plan.request.sweep)


def summary(outcomes: Sequence[LaunchOutcome], planned: int) -> list[Line]:
    """What a sweep's report opens with: the counts, and a line for each run. One run needs none."""
    if planned < 2 or not outcomes:
        return []
    ordered = worst_first(outcomes)
    counts = Counter(outcome.kind for _, outcome in ordered) + Counter({"not submitted": planned - len(outcomes)})
    is_bad = ordered[0][1].has_gone_wrong or planned > len(outcomes)
    role = "error" if is_bad else "success" if all(outcome.decided for outcome in outcomes) else "primary"
    tally = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    lines = [("Sweep", f"{planned} runs: {tally}", f"{role} bold")]
    for label, outcome in ordered:
        why = outcome.gate.failure.headline if outcome.gate.failure else outcome.complaint
        state = f"{outcome.kind}: {why}" if why else outcome.state
        words = (swept(outcome.plan), outcome.job and f"job {outcome.job}", state)
        lines.append((label, ", ".join(filter(None, words)), "error" if outcome.has_gone_wrong else ""))
    return lines


def run_here(fleet: Fleet, plan: LaunchPlan, progress: ProgressCallbacks) -> LaunchOutcome:
    """A recipe with no job. Its row is closed at once, since nothing could reconcile it later."""
    place = first_ledger.place_of(fleet, plan)
    submit.announce(fleet, plan, place)
    progress.step(f"Running {plan.recipe.name}")
    status, log, last = checks.logged_run(fleet, f"{plan.id}-{plan.recipe.name}", plan.call, progress)
    with contextlib.suppress(OSError):
        submit.log(fleet, plan, f"exit status {status}" if status else "ok")
    attempt, gate = checks.judge_log(fleet, log) if last else (Attempt(None), Gate(None))
    if gate.failure is None and (status or gate.verdict != "verified"):
        headline = f"exit status {status}: {last[:200]}" if status else "it ended without a training step"
        failure = Failure("cancelled" if progress.stop.is_set() else "exception", headline)
        gate = replace(gate, failure=failure)
    gate = replace(gate, verdict="failed") if gate.failure else gate
    labels = LABELS | fleet.config.settings.labels
    ending = labels[gate.failure.cause if gate.failure else "completed"]
    outcome = LaunchOutcome(plan, None, gate, ending, None, attempt, decided=True)
    outcome.lines = [("Log", log, ""), *describe.gate_lines(attempt, gate, outcome.label, NO_FINDINGS, fleet.catalog)]
    if place:
        note = submit.note_for(plan.id, plan.recipe.name, tuple(violation.rule for violation in plan.waived))
        name = posixpath.basename(attempt.run_folder or "") or plan.recipe.name
        try:
            ledger.add(
                fleet, place, "", "here", {"name": name, "task": plan.values.get("task", ""), "artifacts": log}, note
            )
            ledger.close_local(fleet, place, plan.id, outcome.label or "", f"it ran here, and exited with {status}")
        except UserError as error:
            outcome.trouble = f"It has no ledger row: {error}"
    return outcome


def _lacks_wandb(attempt: Attempt) -> bool:
    """W&B can be told to print nothing, and then only its folder shows that it is online."""
    folders = [attempt.notes.wandb_folder or "", *(posixpath.dirname(log.path) for log in attempt.records)]
    online = any(posixpath.basename(folder.rstrip("/")).startswith("run-") for folder in folders)
    return not attempt.notes.wandb_url and not (online and not attempt.notes.wandb_offline)


def _judge_wandb(outcome: LaunchOutcome, attempt: Attempt, where: str) -> None:
    if not (outcome.plan.wandb and outcome.gate.verdict == "verified" and _lacks_wandb(attempt)):
        return
    state = "W&B is offline in it" if attempt.notes.wandb_offline else "it has no W&B run"
    said = f"This real run trains, but {state}. Check WANDB_MODE, the key and the node's proxy."
    if outcome.plan.wandb == "preferred":
        outcome.warnings = (Violation(WANDB_RULE, said),)
        return
    outcome.verified_at = outcome.verified_at or time.monotonic()
    is_live = attempt.job is not None and attempt.job.is_live
    if is_live and time.monotonic() - outcome.verified_at < WANDB_SECONDS:
        outcome.decided = False
    elif outcome.decided:
        stop = f" Stop it with: rlconsole cancel {where}" if is_live else ""
        outcome.broken = (Violation(WANDB_RULE, said + stop),)


class LaunchFollower:
    """Looks at launched runs until each is decided, and keeps their ledger rows up to date."""

    def __init__(self, fleet: Fleet, outcomes: Sequence[LaunchOutcome], progress: ProgressCallbacks) -> None:
        self._fleet = fleet
        self._outcomes = outcomes
        self._progress = progress
        self._launches = Launches(fleet.config)
        self._early: dict[str, list[float]] = {}
        self._first_look = time.time()
        self._said: dict[str, str] = {}

    def _view(self, cluster: str) -> ClusterView:
        """A bad start ends within seconds. After those, Slurm is asked no more often than a console asks it."""
        now = time.monotonic()
        early = self._early.setdefault(cluster, [now + wait for wait in EARLY_POLLS])
        self._early[cluster] = [moment for moment in early if moment > now]
        due = self._early[cluster] != early
        if self._progress.watched:
            if due:
                self._fleet.poll_now(cluster)
            return self._fleet.views[cluster]
        self._fleet.read_in_depth([outcome.run for outcome in self._outcomes if outcome.run and outcome.plan.scalars])
        return self._fleet.watchers[cluster].refresh(force=due)

    def _say(self, topic: str, text: str) -> None:
        if text and self._said.get(topic) != text:
            self._said[topic] = text
            self._progress.step(text)

    def _judge(self, outcome: LaunchOutcome, launch: Launch, view: ClusterView, run: Run) -> None:
        fleet = self._fleet
        watcher = self._fleet.watchers[view.name]
        own = next(attempt for attempt in run.attempts if attempt.job and launch.made(attempt.job))
        # The run may be an older one that this job has joined, and whose steps prove nothing of this one.
        current = run.attempts.index(run.attempt) >= run.attempts.index(own)
        if current and launch.id not in run.findings.contract and self._launches.path(launch).exists():
            return
        attempt, findings = (run.attempt, run.findings) if current else (own, NO_FINDINGS)
        job = attempt.job
        assert job
        if current:
            gate = run.gate
        elif job.has_ended:
            gate = Gate(None, None, "it never started", Failure("cancelled", f"Slurm says {job.state}"))
        else:
            gate = Gate("queued")
        if not outcome.plan.recipe.trains and job.has_ended and gate.failure is None:
            gate = Gate(None, None, "it ended well")
        outcome.run = run
        outcome.attempt = attempt
        outcome.gate = gate
        outcome.label = run.label if current else None
        advice = self._launches.advice(launch, job, time.time() + view.clock_offset)
        self._say(f"{launch.id} advice", advice)
        waiting = any(term.name in launch.scalars and term.seen is None for term in findings.terms)
        if gate.verdict == "failed" and outcome.failed_at is None:
            outcome.failed_at = time.monotonic()
        breach = bool(gate.failure and gate.failure.breach_of == "contract")
        dead = outcome.failed_at is not None and (breach or time.monotonic() - outcome.failed_at > DYING_SECONDS)
        outcome.decided = run.has_ended or dead or (gate.verdict == "verified" and not waiting)
        _judge_wandb(outcome, attempt, f"{view.name}:{job.id}")
        if outcome.plan.results and run.has_ended and gate.failure is None:
            try:
                outcome.broken += tuple(lints.run(watcher.connection, outcome.plan.results, job.workdir, strict=True))
            except Unreachable as error:
                outcome.trouble = f"What it left cannot be checked: {error.cause}"
        used = ""
        if outcome.decided and job.has_ended and job.has_run:
            with contextlib.suppress(Unreachable):
                used = watcher.scheduler.efficiency(job).text
        cancel = f"It is still running. Stop it with: rlconsole cancel {view.name}:{job.id}"
        reason = f" ({job.reason})" if job.is_waiting and job.reason else ""
        outcome.lines = [
            ("Job", f"{view.name}:{job.id}, {job.state}{reason}", ""),
            ("Resources", ", ".join(filter(None, (job.partition, job.gpus and f"GPUs {job.gpus}", job.resources))), ""),
            ("Log", ", ".join(job.logs), ""),
            ("Efficiency", used, ""),
            ("Advice", advice, "warning"),
            *describe.gate_lines(attempt, gate, outcome.label, findings, fleet.catalog),
            ("Next", cancel if gate.verdict == "failed" and job.is_live else "", "warning"),
        ]
        if outcome.plan.effective and outcome.decided and gate.verdict == "verified":
            info = sources.RunInfo(run.name, "")
            with contextlib.suppress(UserError):
                info = sources.of_reference(fleet, references.of_run(fleet, view, run), api=False)
            outcome.effective = match.effective(outcome.plan.effective, info)
        if current:
            found = report.of_run(run, watcher.store, fleet.config)
            outcome.line = replace(found, task=found.task or outcome.plan.values.get("task") or None).line

    def _keep_row(self, outcome: LaunchOutcome, view: ClusterView) -> None:
        run = outcome.run
        failure = outcome.gate.failure
        if run and not outcome.trouble:
            try:
                if (place := Projects(self._fleet).of_runs([run])[0]) is None:
                    return
                ledger.settle(self._fleet, place, view, {run.key})
                if failure and not run.has_ended:
                    ledger.note(self._fleet, place, view, run.key, f"{outcome.label}: {failure.headline}")
                elif outcome.broken or outcome.unexpected:
                    notes = [*(f"breaks {violation.rule}" for violation in outcome.broken), outcome.unexpected]
                    ledger.note(self._fleet, place, view, run.key, "; ".join(filter(None, notes)))
            except UserError as error:
                outcome.lines.append(("Ledger", f"Its row is behind: {error}", "warning"))

    def look(self) -> bool:
        """True once every run is decided."""
        waiting = [outcome for outcome in self._outcomes if outcome.launch and not outcome.decided]
        views = {name: self._view(name) for name in dict.fromkeys(outcome.plan.cluster for outcome in waiting)}
        for outcome in waiting:
            launch = outcome.launch
            view = views[outcome.plan.cluster]
            before = outcome.gate.verdict
            assert launch
            if isinstance(view.error, NeedsUser) and not self._progress.watched:
                raise view.error
            run = next((run for run in view.runs if any(map(launch.made, run.jobs))), None)
            if run and view.complete:
                self._judge(outcome, launch, view, run)
                if outcome.decided or outcome.gate.verdict != before:
                    self._keep_row(outcome, view)
            elif view.complete and not outcome.run and self._first_look + UNKNOWN_SECONDS < (view.polled_at or 0):
                cause = f"{view.name} knows no job {launch.job}. Did the launcher submit to another cluster?"
                outcome.decided = True
                outcome.trouble = cause
            state = f"cannot be seen ({view.error.cause})" if view.error else outcome.run and outcome.state
            self._say(launch.id, f"{view.name}:{launch.job} {state}" if state else "")
        return all(outcome.decided for outcome in self._outcomes)


def start(
    fleet: Fleet, plans: Sequence[LaunchPlan], progress: ProgressCallbacks, outcomes: list[LaunchOutcome]
) -> None:
    """Each goes into `outcomes` as soon as it exists, so that an error in a later one loses none."""
    for plan in plans:
        if progress.stop.is_set():
            raise Refused("launch", f"stopped after {len(outcomes)} of {len(plans)}")
        if plan.recipe.runs_on == "here":
            outcomes.append(run_here(fleet, plan, progress))
            continue
        sent = submit.submit(fleet, plan, progress)
        lines = [("Job", f"{plan.cluster}:{sent.launch.job}", "")]
        outcomes.append(LaunchOutcome(plan, sent.launch, lines=lines, trouble=sent.trouble))
        progress.step(f"Submitted {plan.cluster}:{sent.launch.job}")
        if sent.trouble and plan.needs_ledger and plan is not plans[-1]:
            raise Refused("launch", "the rest of the sweep is not launched without ledger rows", sent.trouble)
