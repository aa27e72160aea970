"""`cleanup plan`, `cleanup run`, `cleanup convert` and `cleanup status`."""

import os
import re
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

from rlconsole.cleanup import engine
from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cleanup.planner import CleanupPlanner
from rlconsole.cleanup.request import STEPS, CleanupRequest
from rlconsole.cleanup.state import status_reader
from rlconsole.cleanup.state.journal import LINKS, REQUEST, YES, CleanupQuestion, Journal, Status, StepStatus, yes_with
from rlconsole.cleanup.state.lease import Lease
from rlconsole.cleanup.steps.context import StepContext
from rlconsole.cleanup.worker.client import WorkerClient
from rlconsole.cli import places
from rlconsole.cli.context import confirmed, open_fleet, read_answer
from rlconsole.cli.output import print_json, print_table, say, warn
from rlconsole.cli.workflows import remote_cleanup
from rlconsole.cluster.local_files import real
from rlconsole.config.worker import WorkerSettings
from rlconsole.control.job_control import check_writable
from rlconsole.disk import promotions
from rlconsole.errors import BAD, GOOD, UNDECIDED, Refused, UserError, from_os
from rlconsole.fleet.fleet import Fleet
from rlconsole.ledger import publications
from rlconsole.text import duration, plural, visible

MARKS = {"pending": "·", "running": "◌", "done": "✔", "skipped": "–", "failed": "✖"}
LOGGED_PROGRESS_SECONDS = 10


def _client(args: Namespace, fleet: Fleet) -> WorkerClient | None:
    """Of the cluster that the folder names."""
    cluster, _ = places.split(fleet.config, args.folder or "")
    return WorkerClient(fleet, cluster) if cluster else None


def _path_on(client: WorkerClient, word: str) -> str:
    path = client.connection.expand(word.removeprefix(f"{client.name}:"))
    if not path.startswith("/"):
        raise UserError(word, f"not a whole path on {client.name}", "Start it with / or a quoted ~/.")
    return path


def _request(args: Namespace, fleet: Fleet, client: WorkerClient | None = None) -> CleanupRequest:
    """With a client, every path is one on its cluster."""

    def whole(word: str) -> str:
        return _path_on(client, word) if client else str(real(word))

    keep_file = args.keep_file or ""
    if keep_file:  # one here may be a pipe, which has no real path
        keep_file = whole(keep_file) if client else os.path.abspath(os.path.expanduser(keep_file))
    local = [
        cluster
        for cluster in fleet.config.clusters
        if cluster.name == args.cluster or (cluster.is_local and not args.cluster)
    ]
    worker = local[0].worker if local else WorkerSettings()
    if client and args.trials_a_task:
        client.settings = replace(client.settings, trials_a_task=args.trials_a_task)
    return CleanupRequest(
        folder=whole(args.folder),
        datasets=tuple(name.strip() for given in args.dataset for name in given.split(",")),
        launch_config=args.launch_config and whole(args.launch_config),
        trials=args.trials and whole(args.trials),
        logs=tuple(map(whole, args.logs)),
        keep_file=keep_file,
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
        if client := _client(args, fleet):
            made, _ = client.plan(_request(args, fleet, client))
        else:
            made = fleet.retrying(lambda: CleanupPlanner(fleet, _request(args, fleet), suggest=True)).plan
        if "delete" not in made.not_applicable:
            made.warnings += tuple(promotions.lost_with(fleet, client.name if client else "", made.folder, made.job))
    # What was left out on purpose is no fault of the run.
    given = {"base_model": args.base_model, "datasets": args.dataset} if made.needs_origin else {}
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
        if client := _client(args, fleet):
            made, _ = client.plan(_request(args, fleet, client))
        else:
            planner = fleet.retrying(lambda: CleanupPlanner(fleet, _request(args, fleet), suggest=True))
            made = planner.plan
            client = WorkerClient(fleet, planner.jobs.clusters[0])
        job = made.conversion
        if problem := made.problems.get("queue") or (job is None and made.problems.get("export")):
            raise problem.error
        if job is None:
            raise Refused(f"step {made.step}", "it needs no conversion", "Publish it with 'cleanup run'.")
        before, commands, after = job.shown(client.settings)
        for line in (before, *(f"  {command}" for command in commands), after):
            warn(line)
        if not (args.yes or confirmed("Submit it?")):
            raise Refused(made.job, "not confirmed, so nothing was submitted", "Answer y, or pass --yes.")
        job_id = client.convert(job)
    if args.json:
        print_json(job=job_id, step=made.step, command=job.command, log=job.log)
    else:
        say(f"Job {job_id} converts step {made.step}. When it has ended, run the cleanup again.")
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


class CleanupOutcome(NamedTuple):
    """How an attempt ended, and where its journal is."""

    status: Status
    journal: str
    failure: UserError | None


class Terminal:
    """Asks the questions, and shows each step and its progress on stderr."""

    def __init__(self, args: Namespace, progress: Callable[[], object], promoted: Callable[[str], list[str]]) -> None:
        """`promoted` gives the ledger's warnings about deleting the run of this name."""
        self._args = args
        self._promoted = promoted
        self._progress = progress
        self._name: str = args.delete or ""
        self.may_delete = bool(args.delete) or (sys.stdin.isatty() and not args.yes)
        self._printing = threading.Lock()
        self.over = threading.Event()
        threading.Thread(target=self._show_progress, daemon=True).start()

    def _show_progress(self) -> None:
        on_screen = sys.stderr.isatty()
        while not self.over.wait(0.5 if on_screen else LOGGED_PROGRESS_SECONDS):
            with self._printing:
                if text := visible(str(self._progress())):
                    line = f"\r\x1b[K     {text[:72]}" if on_screen else f"     {text}\n"
                    print(line, end="", file=sys.stderr, flush=True)

    def _print(self, *lines: str) -> None:
        with self._printing:
            print("\r\x1b[K" if sys.stderr.isatty() else "", end="", file=sys.stderr)
            for line in lines:
                warn(line)

    def show_step(self, name: str, step: StepStatus) -> None:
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
        if question.typed:
            self._print(*(f"▲ {text}" for text in self._promoted(question.typed)))
        for number, (title, *contexts) in enumerate(question.choices.values(), 1):
            self._print(f"{number:>5}. {title}", *(f"         {context}" for context in contexts))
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


def _check_flags(args: Namespace, job: str, plan: CleanupPlan | None) -> None:
    """Not left to the parser, since it depends on the run."""
    if plan and plan.needs_origin and not (args.base_model and args.dataset):
        flag = "--dataset" if args.base_model else "--base-model"
        raise UserError(flag, "it is required", "'rlconsole cleanup plan' shows what the launch line says.")
    if plan and args.delete and "delete" in plan.not_applicable:
        cause = f"a shared folder, which is never deleted ({plan.not_applicable['delete']})"
        raise Refused(plan.folder, cause, "Publish without --delete. 'rlconsole prune' frees the disk.")
    if args.delete is not None and args.delete != job:
        raise UserError(f"--delete {args.delete}", f"this run is called {job}", "Nothing was changed.")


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


def _attempt_there(args: Namespace, fleet: Fleet, client: WorkerClient) -> CleanupOutcome:
    request = _request(args, fleet, client)
    journal = remote_cleanup.start(client, request, partial(_check_flags, args))
    warn(f"The worker on {client.name} goes on if this command ends. The same command follows it again.")
    follower = remote_cleanup.JournalFollower(client, journal, lambda: fleet.refresh([client.name], logs=False))
    terminal = Terminal(
        args, lambda: follower.progress, partial(promotions.lost_with, fleet, client.name, request.folder)
    )
    try:
        cleanup, error = follower.follow(terminal)
    finally:
        terminal.over.set()
    _tell_ledger(fleet, cleanup.status)
    return CleanupOutcome(cleanup.status, f"{client.name}:{journal}", error and _explained(error, cleanup.status, None))


def _attempt(args: Namespace) -> CleanupOutcome:
    """Raises if it is refused before it has begun, when the journal still tells of an earlier attempt."""
    with open_fleet(args) as fleet:
        check_writable(fleet)
        if client := _client(args, fleet):
            return _attempt_there(args, fleet, client)
        request = _request(args, fleet)
        journal = Journal(engine.journal_folder(fleet.config.state, request.folder))
        planner = engine.planner_for(fleet, request, journal)
        made = planner.plan if planner else None
        _check_flags(args, made.job if made else journal.status.job, made)
        with Lease(journal.folder) as lease:
            journal.reload()
            promoted = partial(promotions.lost_with, fleet, "", made.folder if made else request.folder)
            terminal = Terminal(args, lambda: lease.progress, promoted)

            def on_step(name: str) -> None:
                terminal.show_step(name, journal.status.steps[name])

            earlier = journal.status.at
            try:
                journal.save(REQUEST, request=asdict(request))
                context = StepContext(fleet, request, journal, lease, terminal.ask, on_step)
                context = replace(context, may_delete=terminal.may_delete, withdraw_name=terminal.withdraw_name)
                engine.carry_out(context, planner)
            except (OSError, UserError) as raised:
                error = raised if isinstance(raised, UserError) else from_os(raised, journal.folder)
                if journal.status.at == earlier:
                    raise error from None
                return CleanupOutcome(journal.status, str(journal.folder), _explained(error, journal.status, made))
            finally:
                terminal.over.set()
                _tell_ledger(fleet, journal.status)
    return CleanupOutcome(journal.status, str(journal.folder), None)


def run(args: Namespace) -> int:
    try:
        status, place, failure = _attempt(args)
    except UserError as error:
        status = Status(folder=args.folder if places.names_a_cluster(args.folder) else str(real(args.folder)))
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


def _cleanups(args: Namespace, fleet: Fleet) -> list[status_reader.Cleanup]:
    if client := _client(args, fleet):
        cleanup = client.read(client.journal_of(_path_on(client, args.folder)))
        return [cleanup] if cleanup else []
    state = fleet.config.state
    paths = [str(engine.journal_folder(state, args.folder))] if args.folder else None
    return status_reader.read(fleet.here, paths or status_reader.journal_folders(fleet.here, str(state)), time.time())


def status(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        found = _cleanups(args, fleet)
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
