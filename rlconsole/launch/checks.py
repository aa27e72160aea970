"""Everything that is found out before a launch is confirmed: what it needs, its lints, and its local gates."""

import os
import posixpath
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection
from rlconsole.config.formats import patterns
from rlconsole.config.paths import append_private
from rlconsole.control import job_control
from rlconsole.errors import Refused, UserError, from_os
from rlconsole.fleet import targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.launch import first_ledger, local
from rlconsole.launch.local import ProgressCallbacks
from rlconsole.launch.planning import arrays, lints
from rlconsole.launch.planning.plan import Call, LaunchPlan, LocalGate, Violation
from rlconsole.launch.planning.planner import FOLDER
from rlconsole.ledger import files
from rlconsole.ledger import launches as ledger
from rlconsole.ledger.projects import Projects
from rlconsole.secrets import mask
from rlconsole.trainers.parsing.problems import TRACEBACK
from rlconsole.verdicts import gate as gates
from rlconsole.verdicts.attempt import Attempt

LEDGER_ROW = "ledger-row"
"""No recipe has a rule of this name, so it cannot be waived."""
DIRECTIVES_BYTES = 64 << 10
_FAILED_CHECK = re.compile(r"FAIL(ED)?\b")


def _with(plan: LaunchPlan, broken: Sequence[Violation] = (), warnings: Sequence[Violation] = ()) -> LaunchPlan:
    return replace(plan, broken=(*plan.broken, *broken), warnings=(*plan.warnings, *warnings))


def _missing_folder(connection: Connection, plan: LaunchPlan) -> list[Violation]:
    """The command is run in it, so it must be there already, unless the launch itself makes it."""
    folder = plan.call.folder
    made = [posixpath.normpath(path) + "/" for path in (plan.code.sync_to, *plan.folders, *plan.files) if path]
    own = posixpath.normpath(folder or "~") + "/"
    is_made = any(path.startswith(own) or own.startswith(path) for path in made)
    if plan.recipe.runs_on != "cluster" or not folder or is_made or plan.violations:
        return []
    if folders.space(connection, [connection.expand(folder)]):
        return []
    return [Violation(FOLDER, f"There is no folder {folder} on {plan.cluster} to run in. Make it, or name another.")]


def _has_ledger_here(fleet: Fleet, plan: LaunchPlan) -> bool:
    projects = Projects(fleet)
    return bool(projects.default or projects.first_in([("", tree.path) for tree, _ in plan.code.trees.values()]))


def without_cluster(fleet: Fleet, plan: LaunchPlan) -> LaunchPlan:
    """For a dry run. Files are linted where this machine has them, and the rest is only pointed out."""
    notes = []
    if plan.needs_ledger and not _has_ledger_here(fleet, plan):
        notes.append(
            Violation(LEDGER_ROW, "A real launch needs a ledger: add 'ledger: {path: FOLDER}' to config.yaml.")
        )
    watcher = fleet.watchers.get(plan.cluster)
    if watcher and watcher.config.is_local:
        plan = _with(plan, _missing_folder(fleet.here, plan))
    seen = plan.lints and (watcher is None or watcher.config.is_local)
    if seen:
        plan = _with_array(fleet.here, plan)
    if unseen := [lint.name for lint in plan.lints if not (seen and os.path.exists(os.path.expanduser(lint.path)))]:
        notes.append(Violation("not-checked", f"A real launch checks these on the cluster: {', '.join(unseen)}."))
    return _with(plan, lints.run(fleet.here, plan.lints, plan.call.folder, strict=False) if seen else (), notes)


def _need_cluster(fleet: Fleet, plan: LaunchPlan) -> None:
    if not fleet.watchers:
        raise UserError("launch", "no cluster is configured", "Run 'rlconsole cluster add', or pass --dry-run.")
    if not plan.cluster:
        raise UserError("cluster", "it is not clear which is meant", f"Name one of {', '.join(fleet.watchers)}.")
    fleet.config.cluster(plan.cluster)
    if plan.recipe.hosts == ("slurm" if plan.plain else "plain") and not plan.violations:
        kind = "has no Slurm" if plan.plain else "is not a plain host"
        raise UserError(plan.cluster, f"it {kind}, so {plan.recipe.name} cannot run there", "Name another cluster.")


def _with_array(connection: Connection, plan: LaunchPlan) -> LaunchPlan:
    """A script that is only on the cluster may ask for an array too."""
    script = plan.values.get("script", "")
    if plan.array or not script or script in plan.files or plan.generated or plan.recipe.runs_on != "cluster":
        return plan
    path = posixpath.join(connection.expand(plan.call.folder), connection.expand(script))
    text = folders.texts(connection, [path], DIRECTIVES_BYTES).get(path, "")
    return replace(plan, array=arrays.tasks_of(plan.call.argv, [script], "", text))


def prepared(fleet: Fleet, plan: LaunchPlan) -> LaunchPlan:
    """With what the cluster, the checkouts and the ledger have against it."""
    job_control.check_writable(fleet)
    broken: list[Violation] = []
    warnings: list[Violation] = []
    if plan.recipe.runs_on != "here":
        _need_cluster(fleet, plan)
        fleet.watchers[plan.cluster].connection.retry()
    # A plan that breaks a rule is told so even if its cluster cannot be reached.
    place = Projects(fleet).default if plan.violations else first_ledger.place_of(fleet, plan)
    if place and first_ledger.is_due(place):
        warnings.append(Violation("new-ledger", f"It starts the ledger in {fleet.config.settings.ledger.path}."))
        plan = replace(plan, ledger=place.where(files.RUNNING))
    elif place or (plan.needs_ledger and not (plan.violations and _has_ledger_here(fleet, plan))):
        try:
            plan = replace(plan, ledger=ledger.check(place or files.place(fleet)))
        except UserError as error:
            # The ledger's own advice names --ledger, which a launch does not take.
            fix = error.fix if place else "Add 'ledger: {path: FOLDER}'."
            cause = f"{error.where}: {error.cause}. {fix.rstrip('.')}."
            if plan.needs_ledger:
                broken.append(Violation(LEDGER_ROW, f"No real run is launched without a ledger row. {cause}"))
            else:
                warnings.append(Violation(LEDGER_ROW, f"It gets no ledger row. {cause}"))
    if plan.violations or broken:
        return _with(plan, broken, warnings)
    for tree, _ in plan.code.trees.values():
        if tree.problem and (plan.code.sync_to or not os.path.isdir(tree.path)):
            raise UserError(tree.path, tree.problem, f"Name the checkout: see 'launch {plan.recipe.name} --keys'.")
        if tree.problem:
            warnings.append(Violation("code", f"{tree.path}: {tree.problem}, so no file is compared with the job's."))
    program = os.path.normpath(os.path.join(plan.call.folder, plan.call.argv[0]))
    if plan.recipe.runs_on == "launcher" and "/" in plan.call.argv[0] and not os.access(program, os.X_OK):
        raise UserError(program, "there is no such launcher to run", "Launch from the worktree, or name it.")
    if plan.recipe.runs_on != "here":
        connection = fleet.watchers[plan.cluster].connection
        connection.place("home")
        broken += _missing_folder(connection, plan)
        broken += lints.run(connection, plan.lints, plan.call.folder, strict=True)
        plan = _with_array(connection, plan)
    return _with(plan, broken, warnings)


@dataclass
class _Proof:
    """Looks in a gate's output for the line that says it passed, and for what takes that back."""

    pattern: str
    line: str = ""
    failed: str = ""
    crashed: bool = False
    """Since that line. A library may print a harmless traceback as it loads."""

    def hear(self, line: str) -> None:
        if _FAILED_CHECK.match(line):
            self.failed = line
        elif TRACEBACK in line:
            self.crashed = True
        elif patterns.search(self.pattern, line) and not (self.crashed and self.line):
            self.line = line
            self.crashed = False


def logged_run(
    fleet: Fleet, name: str, call: Call, progress: ProgressCallbacks, proof: _Proof | None = None
) -> tuple[int, str, str]:
    """The exit status, the log's path, and its last line."""
    log = fleet.config.state / "checks" / f"{name}-{os.urandom(2).hex()}.log"
    last = ""

    def hear(line: str) -> None:
        nonlocal last
        last = line
        if proof:
            proof.hear(line)
        append_private(log, mask(line) + "\n")
        progress.output(line)

    try:
        append_private(log, "")
        return local.run(call, hear, stop=progress.stop), str(log), last
    except OSError as error:
        raise from_os(error, log) from None


def judge_log(fleet: Fleet, log: str) -> tuple[Attempt, gates.Gate]:
    attempts = targets.read_files(fleet, [log]).attempts
    return attempts[-1], gates.judge(attempts, fleet.catalog, time.time())


def _run_gate(fleet: Fleet, plan: LaunchPlan, gate: LocalGate, progress: ProgressCallbacks) -> tuple[bool, str]:
    proof = _Proof(gate.prints) if gate.prints else None
    try:
        status, log, last = logged_run(fleet, f"{plan.id}-{gate.name}", gate.call, progress, proof)
    except UserError as error:
        return False, str(error)
    if progress.stop.is_set():
        raise Refused("launch", "stopped, so nothing was submitted")
    attempt, judged = judge_log(fleet, log) if last and (gate.trains or status) else (None, gates.Gate(None))
    if status or judged.failure:
        said = judged.failure.headline if judged.failure else last[:200]
        return False, f"It exited with {status}: {said}. Its output is in {log}."
    if proof and not proof.line:
        return False, f"It never printed a line like {gate.prints}. Its output is in {log}."
    if proof and proof.failed:
        return False, f"It printed {proof.failed[:200]}. Its output is in {log}."
    if proof and proof.crashed:
        return False, f"It printed a traceback after {proof.line[:200]}. Its output is in {log}."
    if gate.trains and not (attempt and judged.verdict == "verified"):
        return False, f"It ended without a training step. Its output is in {log}."
    if gate.trains and attempt and attempt.facts.not_finite:
        return False, f"{attempt.facts.not_finite[0]} is not finite. Its output is in {log}."
    return True, (proof.line if proof else judged.evidence or "exit 0").strip()[:200]


def run_gates(
    fleet: Fleet, plans: Sequence[LaunchPlan], progress: ProgressCallbacks
) -> tuple[list[LaunchPlan], list[tuple[str, str]]]:
    """Stops at the first that fails. Also gives the name and the proof of each that passed."""
    passed: dict[str, tuple[str, str]] = {}
    for index, plan in enumerate(plans):
        for gate in plan.gates:
            if gate.name not in plan.request.waive and gate.call.text not in passed:
                progress.step(f"Running {gate.name}")
                good, said = _run_gate(fleet, plan, gate, progress)
                if not good:
                    failed = _with(plan, [Violation(gate.name, said)])
                    return [*plans[:index], failed, *plans[index + 1 :]], list(passed.values())
                passed[gate.call.text] = gate.name, said
    return list(plans), list(passed.values())
