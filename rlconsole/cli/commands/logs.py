"""`logs`."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator

from rlconsole.cli import streams
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json_list, warn
from rlconsole.cluster import folders
from rlconsole.cluster.connection import Connection, ProbeError
from rlconsole.cluster.job import Job
from rlconsole.errors import GOOD, NeedsUser, Refused, Unreachable, UserError
from rlconsole.fleet import path_targets, targets
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.ingest.discovery import StepLogs
from rlconsole.logs.pages import Filter, LogFile, Rewritten
from rlconsole.text import plain

FOLLOW_SECONDS = 1


def _or_step_log(connection: Connection, job: Job, path: str, wants_errors: bool) -> str:
    """A script that gives `srun` logs of its own may leave the job's log empty."""
    if job.process or folders.texts(connection, [path], 1).get(path) != "":
        return path
    step_logs = StepLogs().find(connection, [job])
    if step_logs.cut:
        raise folders.ListingCut(connection, step_logs.cut[job.key])
    found = [log for _, log in step_logs.paths]
    return next((log for log in found if log.endswith(".err") == wants_errors), found[0] if found else path)


def _of_job(fleet: Fleet, cluster: str, job: Job, args: Namespace) -> tuple[LogFile, Callable[[], bool]]:
    watcher = fleet.watchers[cluster]
    path = job.stderr if args.stderr else job.stdout
    if path is None:
        unfiled = "Its output goes to no file. If it writes one, name it with 'processes.log' in the cluster's file."
        fix = unfiled if job.process else f"Its state is {job.state}."
        raise (Unreachable if job.is_live else Refused)(f"{cluster}:{job.id}", "it has no log", fix)

    def is_live() -> bool:
        watcher.store.retrying(watcher.poll)
        return not watcher.store.jobs.get(job.key, job).has_ended

    return LogFile(watcher.connection, _or_step_log(watcher.connection, job, path, args.stderr)), is_live


def _open(fleet: Fleet, args: Namespace) -> tuple[LogFile, Callable[[], bool]]:
    if len(args.target) > 1 or targets.is_path(fleet, args.target[0]):
        paths = path_targets.expand(fleet, args.target)
        logs = [path for path in paths if path.endswith(".err" if args.stderr else (".out", ".log"))]
        return LogFile(fleet.here, (logs or paths)[-1]), lambda: True
    target = targets.only_one(args.target[0], targets.find_runs(fleet, args.target[0], logs=False))
    assert target.run
    job = target.jobs[0] if target.jobs else target.run.attempt.job or target.run.lead
    for attempt in target.attempts:
        if attempt.job == job and attempt.shared_with:
            warn(f"rlconsole: job {attempt.shared_with.id} has written to this file too, and may have emptied it")
    return _of_job(fleet, target.run.cluster, job, args)


def _lines(log: LogFile, args: Namespace, is_live: Callable[[], bool]) -> Iterator[str]:
    only = Filter.parse(args.grep)
    offset = 0 if args.all else None
    complaint = ""
    while True:
        more_to_come = args.follow and is_live()
        try:
            offset = log.start_of_last(args.lines, only) if offset is None else offset
            for page in log.pages(offset, sys.maxsize, forward=True, only=only):
                if streams.is_lost(sys.stdout):
                    return
                offset = max(offset, min(page.reached, page.whole))
                yield from (plain(line.text) for line in page.lines if line.start < page.whole or not more_to_come)
        except Rewritten:
            warn(f"rlconsole: {log.path} was emptied, and starts again")
            offset = 0
            continue
        except ProbeError as error:
            if not (error.missing and more_to_come):
                waiting = error.missing and is_live()
                fix = (
                    "Wait for the job to start, or use --follow." if waiting else "Check the path and its permissions."
                )
                raise (Unreachable if waiting else Refused)(log.path, error.cause, fix) from None
            offset = 0
        except Unreachable as error:
            if not more_to_come or isinstance(error, NeedsUser):
                raise
            if str(error) != complaint:
                warn(f"rlconsole: {(complaint := str(error))} Still trying.")
        if not more_to_come or streams.is_lost(sys.stdout):
            return
        sys.stdout.flush()
        time.sleep(FOLLOW_SECONDS)


def logs(args: Namespace) -> int:
    if args.json and args.follow:
        raise UserError("--follow", "cannot be one JSON object", "Leave out --json or --follow.")
    with open_fleet(args) as fleet:
        log, is_live = _open(fleet, args)
        if args.json:
            print_json_list("lines", _lines(log, args, is_live), path=log.path)
        else:
            for line in _lines(log, args, is_live):
                print(line)
    return GOOD
