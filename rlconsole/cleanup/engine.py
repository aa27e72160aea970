"""The twelve steps in order. Nothing is deleted that has not just been proved to be elsewhere."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from rlconsole.checkpoints import unusable
from rlconsole.cleanup.checks.origin import NO_BASE_MODEL
from rlconsole.cleanup.checks.queued_jobs import RunJobs
from rlconsole.cleanup.checks.weights import Unusable
from rlconsole.cleanup.deletion import delete_guards, delete_process
from rlconsole.cleanup.deletion.consent import Consent
from rlconsole.cleanup.deletion.file_rules import FileRules, Placed
from rlconsole.cleanup.deletion.inventory import Place
from rlconsole.cleanup.hubs import open_hub
from rlconsole.cleanup.hubs.base import Repo
from rlconsole.cleanup.plan import STEP_OF, CleanupPlan
from rlconsole.cleanup.planner import CleanupPlanner
from rlconsole.cleanup.registry import open_registry
from rlconsole.cleanup.reports.model_card import CARD
from rlconsole.cleanup.request import STEPS, CleanupRequest, cleanup_id
from rlconsole.cleanup.state.journal import CLEANUPS, LINKS, Journal
from rlconsole.cleanup.steps import staging
from rlconsole.cleanup.steps.context import Skipped, StepContext
from rlconsole.cleanup.steps.overwrite_policy import Claims
from rlconsole.cleanup.steps.preparing import Preparing
from rlconsole.cleanup.steps.publishing import Publishing
from rlconsole.cleanup.steps.verify import ABSENT, PRESENT, Manifest, verify
from rlconsole.cluster.local_files import real
from rlconsole.config.formats.schema import Invalid, build
from rlconsole.errors import Refused, UserError
from rlconsole.fleet.fleet import Fleet
from rlconsole.text import plural

RECORD = "record.json"
FRESH_SECONDS = 2


def journal_folder(state: Path, folder: str) -> Path:
    path = real(folder)
    delete_guards.check_apart(path, [delete_guards.Protected("rlconsole's state", state)])
    return state / CLEANUPS / cleanup_id(str(path))


@dataclass(frozen=True)
class StandingRun:
    """What the deletion needs to know of a job folder that is still in its place."""

    jobs: RunJobs
    rules: FileRules
    check_unchanged: Callable[[], object]
    planned_at: float
    checkpoints: list[Path]


class FinalSteps:
    """Steps 10 and 11. They go by the manifest, so they also work once the folder is half gone."""

    def __init__(self, context: StepContext, manifest: Manifest, run: StandingRun | None) -> None:
        """Without `run`, the folder has gone, and whatever is at its path now is not this run."""
        self._context = context
        self._journal = context.journal
        self._manifest = manifest
        self._run = run
        self._settings = context.request.publish
        self._verified_at = 0.0
        self._hub = open_hub(self._settings.hub)
        self._registry = open_registry(self._settings.registry)

    def _prove(self) -> str:
        journal = self._journal
        status = self._journal.status
        self._context.lease.begin("reading the hub and the registry")
        journal.add("verified", artifacts={}, complete=False)
        artifacts = verify(self._manifest, self._hub, self._registry)
        absent = [
            f"{name}: {artifact['detail']}" for name, artifact in artifacts.items() if artifact["state"] == ABSENT
        ]
        about = {"folder": status.folder, "host": status.host, "job": status.job, "at": time.time()}
        journal.save(RECORD, **about, complete=not absent, artifacts=artifacts, manifest=asdict(self._manifest))
        journal.add("verified", artifacts=artifacts, complete=not absent)
        self._settle([name for name, artifact in artifacts.items() if artifact["state"] != ABSENT])
        if absent:
            lacking = self._manifest.logs == "lacking"
            fix = "Pass --logs PATH, or '--skip logs' if they are lost." if lacking else "The next run sends that."
            raise Refused("not complete", "; ".join(absent), fix)
        self._verified_at = time.monotonic()
        links = {"Model": artifacts["weights"]["url"], "Traces": artifacts["traces"]["url"]}
        journal.remember(LINKS, {what: url for what, url in links.items() if url})
        return f"{plural(sum(artifact['state'] == PRESENT for artifact in artifacts.values()), 'artifact')} present"

    def _settle(self, verified: list[str]) -> None:
        claims = Claims(self._journal)
        manifest = self._manifest
        files = {name: manifest.files[name] for name in verified if name in manifest.files}
        if "traces" in files:
            claims.settle(self._hub.url(Repo("dataset", manifest.trace_repo)), [files.pop("traces")])
        claims.settle(self._hub.url(Repo("model", manifest.model_repo)), files.values())

    def _duplicate_repo(self) -> str:
        """Only after its row has gone, which proves that it was the user's and that nothing refers to it."""
        name = self._journal.status.memory.get("duplicate")
        if not self._context.request.delete_duplicate_repo:
            return ""
        if not (name and self._registry) or self._registry.duplicates(name):
            return "; kept the duplicate's repo, since its row was not removed"
        repo = Repo("model", name)
        if self._hub.is_private(repo) is None:
            return f"; {name} is gone"
        if not self._context.agrees("duplicate_repo", "Delete the trainer's duplicate repo?", [self._hub.url(repo)]):
            return f"; kept {name}"
        self._hub.delete(repo)
        return f"; deleted {name}"

    def verify(self) -> str:
        return self._prove() + self._duplicate_repo()

    def _sharing(self, folders: list[Path]) -> str:
        folder = Path(self._journal.status.folder)
        return delete_guards.shared_by_link(folder, self._run.checkpoints, folders) if self._run else ""

    def _guard(self, folders: list[Path]) -> None:
        if time.monotonic() - self._verified_at > FRESH_SECONDS:
            self._prove()
        repos = [Repo("model", self._manifest.model_repo), Repo("dataset", self._manifest.trace_repo)]
        protected = delete_guards.protected_paths(self._context.fleet.config, self._settings, repos)
        for folder in folders:
            delete_guards.check_apart(folder, protected)
            delete_guards.check_unmounted(folder)
        if link := self._sharing(folders):
            fix = "Remove that link, or put a copy in its place."
            raise Refused(self._journal.status.folder, f"a checkpoint is shared: {link}", fix)
        if self._run:
            self._run.check_unchanged()

    def _place_staged(self, path: str) -> Placed:
        is_copy = path == CARD or any(path in files for files in self._manifest.files.values())
        return Placed(is_published=is_copy or path.startswith(f"{staging.OWN}/"))

    def _is_agreed(self, folders: list[Path], trash: Path) -> bool:
        """`trash` is where the job folder is if its deletion has begun."""
        context = self._context
        status = self._journal.status
        run = self._run
        folder = Path(status.folder)
        places: dict[Path, Place] = dict.fromkeys(folders, self._place_staged)
        title = f"Delete {status.job} for good?"
        notes = status.memory.get("delete_notes", [])
        if trash in folders:
            places[trash] = lambda path: Placed()
            notes = [*notes, "A deletion was broken off. All that it left is listed, also what is published."]
        if run:
            places[folder] = run.rules.place
        elif trash not in folders:
            title = f"Delete the staging folder of {status.job}?"
            notes = [f"{folder} is no longer there."]
        if link := self._sharing(folders):
            notes = [*notes, f"The folder cannot be deleted while {link}."]
        logs = map(Path, status.logs)
        jobs = run.jobs if run else RunJobs(context.fleet, context.request.cluster, status.job, folder, logs)
        consent = Consent(context, places, run.planned_at if run else time.time())
        lines = [*(f"{status.host}:{path}" for path in folders), *notes]
        return consent.obtain(title, lines, jobs, lambda: self._guard(folders))

    def delete(self) -> str:
        journal = self._journal
        status = self._journal.status
        cleanup = self._journal.folder.name
        folder = Path(status.folder)
        stagings = list(map(Path, status.memory.get("staging", [])))
        whole = [*([folder] if self._run else []), *(path for path in stagings if staging.is_ours(path, cleanup))]
        trash = {path: delete_process.trash_for(path, cleanup) for path in (folder, *stagings)}
        begun = [path for path in trash.values() if path.exists()]
        if why := self._manifest.not_applicable.get("delete"):
            raise Skipped(f"not applicable: {why}")
        if not whole and not begun:
            return f"{folder} is gone"
        if not (self._context.may_delete and self._is_agreed([*whole, *begun], trash[folder])):
            kept = folder if folder in whole else f"only {(*begun, *whole)[0]}"
            raise Skipped(f"kept {kept}. To delete it, type the job's name or pass --delete {status.job}")
        self._context.lease.check()
        self._context.lease.begin("deleting")
        for path in whole:
            if trash[path].exists():
                raise Refused(str(trash[path]), "an earlier deletion left this behind", "Remove it by hand.")
            path.rename(trash[path])
        delete_guards.remove_detached(journal, [path for path in trash.values() if path.exists()])
        return journal.status.steps["delete"].detail

    def finish(self) -> None:
        self._context.step("verify", self.verify)
        self._context.step("delete", self.delete)


def _resume_deletion(context: StepContext) -> None:
    journal = context.journal
    status = context.journal.status
    try:
        manifest = build(Manifest, journal.load(RECORD)["manifest"])
    except (KeyError, Invalid):
        raise UserError(context.request.folder, "not a folder", "Name the experiment's folder.") from None
    about = {"folder": status.folder, "host": status.host, "job": status.job, "cluster": status.cluster}
    journal.add("begin", **about, logs=status.logs, resumed=True)
    FinalSteps(context, manifest, None).finish()


def _begin(context: StepContext, plan: CleanupPlan) -> None:
    about = {"folder": plan.folder, "host": plan.host, "job": plan.job, "logs": plan.logs}
    context.journal.add("begin", **about, cluster=context.request.cluster, intentions=plan.intentions())
    for name, problem in plan.problems.items():
        context.fail(STEP_OF.get(name, "register"), problem.error)
        raise problem.error
    if context.request.approved != plan.digest or not set(plan.retries) <= set(context.request.approved_retries):
        lines = [f"{STEPS[name]}: {text}" for name, text in plan.intentions().items() if name != "delete"]
        try:
            context.require_yes("publish", f"Publish {plan.job}?", [*lines, *plan.warnings])
        except Refused as error:
            raise Refused(plan.job, "not confirmed, so nothing was changed", error.fix) from None


def planner_for(fleet: Fleet, request: CleanupRequest, journal: Journal) -> CleanupPlanner | None:
    """None if the folder has gone, and only its journal is left."""
    gone = journal.status.job and not os.path.lexists(request.folder)
    return None if gone else fleet.retrying(lambda: CleanupPlanner(fleet, request))


def _publish(context: StepContext, planner: CleanupPlanner, began: float) -> None:
    plan = planner.plan
    journal = context.journal
    _begin(context, plan)
    preparing = Preparing(context, planner)
    journal.remember("job_ids", list(dict.fromkeys([*planner.run.job_ids, *context.request.jobs])))
    for name, work in preparing.steps().items():
        context.step(name, work)
    publishing = Publishing(context, planner, preparing)
    publishing.ask_about_repos()
    for name, work in publishing.steps().items():
        context.step(name, work)
    outdated = (*plan.in_use, NO_BASE_MODEL)  # the queue is read again, and the card is published
    lasting = [warning for warning in plan.warnings if warning not in outdated]
    journal.remember("delete_notes", [*lasting, *preparing.losses])
    checkpoints = planner.run.layout.checkpoint_paths()
    run = StandingRun(planner.jobs, preparing.file_rules(), preparing.check_unchanged, began, checkpoints)
    FinalSteps(context, preparing.manifest, run).finish()


def _plan_without(context: StepContext, export: str, found: unusable.BadFile) -> CleanupPlanner:
    """The new plan has another step, and so another digest: what was confirmed for the old one does not cover it."""
    fleet = context.fleet
    unusable.remember(fleet.config.state, export, found)
    planner = fleet.retrying(lambda: CleanupPlanner(fleet, context.request))
    if planner.plan.export == export:
        error = Refused(found.path, "it changed while it was being read", "Wait until nothing writes to it.")
        context.fail("secrets", error)
        raise error
    return planner


def carry_out(context: StepContext, planner: CleanupPlanner | None) -> None:
    if planner is None:
        return _resume_deletion(context)
    began = planner.began  # a name that was given in advance is no younger for a new plan
    while True:
        try:
            return _publish(context, planner, began)
        except Unusable as raised:
            planner = _plan_without(context, planner.plan.export, raised.found)
