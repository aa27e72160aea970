"""`cleanup plan`, `cleanup run`, `cleanup convert` and `cleanup status`."""

import os
import re
import sys
import threading
import time
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

from rlconsole.cleanup import engine
from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cleanup.planner import CleanupPlanner
from rlconsole.cleanup.request import STEPS, CleanupRequest
from rlconsole.cleanup.state import status_reader
from rlconsole.cleanup.state.journal import LINKS, REQUEST, YES, CleanupQuestion, Journal, Status, yes_with
from rlconsole.cleanup.state.lease import Lease
from rlconsole.cleanup.steps.context import StepContext
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.cli.context import confirmed, open_fleet, read_answer
from rlconsole.cli.output import print_json, print_table, say, warn
from rlconsole.cluster.local_files import real
from rlconsole.config.worker import WorkerSettings
from rlconsole.control.job_control import check_writable
from rlconsole.errors import BAD, GOOD, UNDECIDED, Refused, UserError, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import publications
from rlconsole.text import duration, plural, visible

MARKS = {"pending": "·", "running": "◌", "done": "✔", "skipped": "–", "failed": "✖"}
LOGGED_PROGRESS_SECONDS = 10


def _request(args: Namespace, fleet: Fleet) -> CleanupRequest:
    local = [
        cluster
        for cluster in fleet.config.clusters
        if cluster.name == args.cluster or (cluster.is_local and not args.cluster)
    ]
    worker = local[0].worker if local else WorkerSettings()
    return CleanupRequest(
        folder=str(real(args.folder)),
        datasets=tuple(name.strip() for given in args.dataset for name in given.split(",")),
        launch_config=args.launch_config and str(real(args.launch_config)),
        trials=args.trials and str(real(args.trials)),
        logs=tuple(str(real(path)) for path in args.logs),
        keep_file=os.path.abspath(os.path.expanduser(args.keep_file)) if args.keep_file else "",  # it may be a pipe
        ask_again=args.ask_again,
        by=args.by,
        license=args.license,
        skip=tuple(args.skip),
        overrule=tuple(args.overrule),
        publish=fleet.config.settings.publish.filled(),
        worker=replace(worker, trials_a_task=args.trials_a_task or worker.trials_a_task),
        **{
            key: getattr(args, key)
            for key in "base_model step overlap private model_repo trace_repo delete_duplicate_repo cluster".split()
        },
    )


def _line(name: str, mark: str, text: str) -> str:
    return f"{mark} {list(STEPS).index(name):>2} {STEPS[name]:<18} {text}"


def plan(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        planner = fleet.retrying(lambda: CleanupPlanner(fleet, _request(args, fleet), suggest=True))
    made = planner.plan
    # What was left out on purpose is no fault of the run.
    given = {"base_model": args.base_model, "datasets": args.dataset} if planner.run.layout.origin == "required" else {}
    problems = {name: problem.error for name, problem in made.problems.items() if given.get(name, True)}
    if args.json:
        fields = asdict(made) | {
            "problems": [{"about": name, "message": str(problem)} for name, problem in problems.items()]
        }
        del fields["rewards"]
        fields["visibility"] = made.visibility
        print_json(**fields, steps=[{"name": name, "detail": text} for name, text in made.intentions().items()])
    elif args.card:
        for line in made.card.splitlines():
            say(line)
    else:
        say(f"{made.job}, in {made.folder}. Nothing has been changed.")
        for name, text in made.intentions().items():
            say(_line(name, " ", text))
        for name, text in made.checks.items():
            say(f"✔ {name}: {text}")
        for text in made.warnings:
            say(f"▲ {text}")
        if not all(given.values()):
            say("'cleanup run' needs --base-model and --dataset: what is shown above is only read from the launch.")
    for name, error in problems.items():
        warn(f"✖ {name}: {error}")
    return next((error.exit_code for error in problems.values()), GOOD)


def convert(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        check_writable(fleet)
        planner = fleet.retrying(lambda: CleanupPlanner(fleet, _request(args, fleet), suggest=True))
        job = planner.plan.conversion
        if problem := planner.plan.problems.get("queue") or (job is None and planner.plan.problems.get("export")):
            raise problem.error
        if job is None:
            raise Refused(f"step {planner.plan.step}", "it needs no conversion", "Publish it with 'cleanup run'.")
        client = WorkerClient(fleet, planner.jobs.clusters[0])
        for line in job.shown(client.settings):
            warn(line)
        if not (args.yes or confirmed("Submit it?")):
            raise Refused(planner.plan.job, "not confirmed, so nothing was submitted", "Answer y, or pass --yes.")
        job_id = client.convert(job)
    if args.json:
        print_json(job=job_id, step=planner.plan.step, command=job.command, log=job.log)
    else:
        say(f"Job {job_id} converts step {planner.plan.step}. When it has ended, run the cleanup again.")
    return GOOD


def _fields(status: Status) -> dict[str, Any]:
    return {
        "complete": status.complete,
        "steps": [{"name": name, "status": step.status, "detail": step.detail} for name, step in status.steps.items()],
        "artifacts": {name: artifact["state"] for name, artifact in status.artifacts.items()},
        "evidence": status.artifacts,
        "deleted": status.cleaned,
        "job": status.job or None,
        "folder": status.folder,
    }


class Terminal:
    """Asks the questions, and shows each step and its progress on stderr."""

    def __init__(self, args: Namespace, journal: Journal, lease: Lease) -> None:
        self._args = args
        self._journal = journal
        self._lease = lease
        self._name: str = args.delete or ""
        self.may_delete = bool(args.delete) or (sys.stdin.isatty() and not args.yes)
        self._printing = threading.Lock()
        self.over = threading.Event()
        threading.Thread(target=self._show_progress, daemon=True).start()

    def _show_progress(self) -> None:
        on_screen = sys.stderr.isatty()
        while not self.over.wait(0.5 if on_screen else LOGGED_PROGRESS_SECONDS):
            with self._printing:
                if text := visible(str(self._lease.progress)):
                    line = f"\r\x1b[K     {text[:72]}" if on_screen else f"     {text}\n"
                    print(line, end="", file=sys.stderr, flush=True)

    def _print(self, *lines: str) -> None:
        with self._printing:
            print("\r\x1b[K" if sys.stderr.isatty() else "", end="", file=sys.stderr)
            for line in lines:
                warn(line)

    def on_step(self, name: str) -> None:
        step = self._journal.status.steps[name]
        self._print(_line(name, MARKS[step.status], step.detail if step.status != "failed" else ""))

    def _pick_values(self, question: CleanupQuestion) -> str:
        """A plain yes redacts them all."""
        numbered = {str(number): key for number, key in enumerate(question.choices, 1)}
        while True:
            answer = read_answer("Go ahead? [y/N, or 'keep' and the numbers of harmless values]").lower()
            if not answer.startswith("k"):
                return YES if answer in ("y", "yes") else ""
            numbers = dict.fromkeys(re.findall(r"[^\s,]+", re.sub(r"^k(eep)?", "", answer)))
            if not numbers or numbers.keys() - numbered.keys():
                self._print(f"Give numbers from 1 to {len(numbered)}, as in 'keep 1'.")
                continue
            self._print(*(f"    {number}. {question.choices[numbered[number]][0]}" for number in numbers))
            if confirmed(f"Publish {plural(len(numbers), 'value')} unredacted, and redact the rest?"):
                return yes_with(numbered[number] for number in numbers)

    def withdraw_name(self) -> bool:
        self._name = ""
        return bool(self._args.delete)

    def ask(self, question: CleanupQuestion) -> str:
        args = self._args
        self._print(question.title, *(f"    {line}" for line in question.lines))
        for number, (title, *places) in enumerate(question.choices.values(), 1):
            self._print(f"{number:>5}. {title}", *(f"         {place}" for place in places))
        if question.choices and not args.yes and sys.stdin.isatty():
            return self._pick_values(question)
        if question.typed and (self._name or not sys.stdin.isatty()):
            return self._name
        if question.typed:
            return read_answer(f"Type {visible(question.typed)} to delete it, or Enter to keep it:")
        flagged = args.overwrite if question.kind == "overwrite" else args.yes
        return YES if flagged or confirmed("Go ahead?") else ""


def _explained(error: UserError, status: Status, plan: CleanupPlan | None) -> UserError:
    if status.failure is None:
        return error
    name = status.failure[0]
    step = f"step {list(STEPS).index(name)} ({STEPS[name]})"
    if plan and plan.problems:  # no step has begun, so there is nothing to resume
        needed = f" It is needed for {step}." if next(iter(plan.problems)) in ("hub", "registry", "staging") else ""
        return type(error)(error.where, error.cause, f"{error.fix}{needed} Nothing was changed.".strip())
    fix = f"{error.fix} {'' if name == 'delete' else 'The job folder is untouched. '}A rerun resumes from here."
    return type(error)(step, f"{error.where}: {error.cause}", fix.strip())


def _check_flags(args: Namespace, planner: CleanupPlanner) -> None:
    """Not left to the parser, since it depends on the run."""
    if planner.run.layout.origin == "required" and not (args.base_model and args.dataset):
        flag = "--dataset" if args.base_model else "--base-model"
        raise UserError(flag, "it is required", "'rlconsole cleanup plan' shows what the launch line says.")
    if args.delete and planner.run.shared_with:
        cause = f"a shared folder, which is never deleted: {planner.run.shared_with}"
        raise Refused(planner.plan.folder, cause, "Publish without --delete. 'rlconsole prune' frees the disk.")


def _tell_ledger(fleet: Fleet, status: Status) -> None:
    """A ledger that cannot be written does not undo a publication."""
    if not (status.complete and LINKS in status.memory):
        return
    try:
        job_ids = status.memory.get("job_ids", [])
        where = publications.record(fleet, status.cluster, status.job, job_ids, status.memory[LINKS])
        if where or fleet.config.settings.ledger.path:
            warn(f"The links are in {where}." if where else "The ledger has no row of this run for the links.")
    except UserError as error:
        warn(f"The links are not in the ledger: {error}")


def _attempt(args: Namespace) -> tuple[Journal, UserError | None]:
    """Raises if it is refused before it has begun, when the journal still tells of an earlier attempt."""
    with open_fleet(args) as fleet:
        check_writable(fleet)
        request = _request(args, fleet)
        journal = Journal(engine.journal_folder(fleet.config.state, request.folder))
        planner = engine.planner_for(fleet, request, journal)
        if planner:
            _check_flags(args, planner)
        job = planner.plan.job if planner else journal.status.job
        if args.delete is not None and args.delete != job:
            raise UserError(f"--delete {args.delete}", f"this run is called {job}", "Nothing was changed.")
        with Lease(journal.folder) as lease:
            journal.reload()
            terminal = Terminal(args, journal, lease)
            earlier = journal.status.at
            try:
                journal.save(REQUEST, request=asdict(request))
                context = StepContext(fleet, request, journal, lease, terminal.ask, terminal.on_step)
                context = replace(context, may_delete=terminal.may_delete, withdraw_name=terminal.withdraw_name)
                engine.carry_out(context, planner)
            except (OSError, UserError) as raised:
                error = raised if isinstance(raised, UserError) else from_os(raised, journal.folder)
                if journal.status.at == earlier:
                    raise error from None
                return journal, _explained(error, journal.status, planner.plan if planner else None)
            finally:
                terminal.over.set()
                _tell_ledger(fleet, journal.status)
    return journal, None


def run(args: Namespace) -> int:
    try:
        journal, failure = _attempt(args)
        status = journal.status
        place = str(journal.folder)
    except UserError as error:
        status = Status(folder=str(real(args.folder)))
        place = ""
        failure = error
    if failure:
        warn(f"rlconsole: {failure}")
    if args.json:
        print_json(**_fields(status), journal=place or None, error=failure and str(failure))
    elif not failure:
        _print_artifacts(status)
        say(f"The completion record is {place}/{engine.RECORD}.")
    return failure.exit_code if failure else GOOD


def _print_artifacts(status: Status) -> None:
    rows = [
        (name, artifact["state"].replace("_", " "), artifact["detail"], artifact["url"])
        for name, artifact in status.artifacts.items()
    ]
    if rows:
        print_table(("ARTIFACT", "STATE", "EVIDENCE", "WHERE"), rows)


def status(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        state = fleet.config.state
        paths = [str(engine.journal_folder(state, args.folder))] if args.folder else None
        found = status_reader.read(
            fleet.here, paths or status_reader.journal_folders(fleet.here, str(state)), time.time()
        )
    if args.folder and not found:
        raise UserError(args.folder, "it has no cleanup", "Start one with 'rlconsole cleanup run'.")
    listed = [
        _fields(cleanup.status)
        | {"state": cleanup.state, "progress": str(cleanup.progress) or None, "journal": cleanup.path}
        for cleanup in found
    ]
    if args.json:
        if args.folder:
            print_json(**listed[0])
        else:
            print_json(cleanups=listed)
    elif args.folder:
        cleanup = found[0]
        say(f"{cleanup.status.job}: {cleanup.state}. {cleanup.progress}")
        for name, step in cleanup.status.steps.items():
            say(_line(name, MARKS[step.status], f"{step.detail}. {step.fix}" if step.fix else step.detail))
        _print_artifacts(cleanup.status)
    else:
        rows = (
            (cleanup.status.job, cleanup.state, duration(time.time() - cleanup.status.at), cleanup.status.folder)
            for cleanup in found
        )
        print_table(("JOB", "STATE", "AGE", "FOLDER"), rows)
    if not args.folder or found[0].state in ("published", "cleaned"):
        return GOOD
    return UNDECIDED if found[0].state in status_reader.LIVE else BAD
