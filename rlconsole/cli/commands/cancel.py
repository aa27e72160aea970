"""`cancel`."""

from argparse import Namespace

from rlconsole.cli.context import confirmed, open_fleet
from rlconsole.cli.output import print_json, say, warn
from rlconsole.cluster.job import Job
from rlconsole.control import job_control
from rlconsole.errors import BAD, GOOD, UNDECIDED, Refused
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import find_runs, only_one
from rlconsole.text import plural


def _jobs(fleet: Fleet, word: str, *, only: bool) -> list[tuple[str, Job]]:
    targets = find_runs(fleet, word)
    whole_array = (
        all(target.jobs for target in targets)
        and len({(target.connection, target.jobs[0].base_id) for target in targets}) == 1
    )
    found = []
    if not whole_array:
        targets = [only_one(word, targets)]
    for target in targets:
        assert target.run
        if target.error:
            raise target.error
        # Naming a queued retry must not take the running job with it.
        jobs = target.jobs or target.run.jobs
        if target.jobs and not only and target.jobs[0] in target.run.jobs:
            jobs += tuple(job for job in target.run.jobs[target.run.jobs.index(jobs[0]) :] if job.is_waiting)
        found += [(target.run.cluster, job) for job in jobs]
    return found


def cancel(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        job_control.check_writable(fleet)
        jobs = [pair for word in args.target for pair in _jobs(fleet, word, only=args.only)]
        with_retries, warnings = job_control.dependents(fleet, jobs)
        commands = job_control.plan(fleet, "cancel", jobs if args.only else with_retries)
        for line in [
            *(f"{command.cluster}: {command.text}  ({command.job.name}, {command.job.state})" for command in commands),
            *warnings,
        ]:
            warn(line)
        if not (args.yes or confirmed(f"Cancel {plural(len(commands), 'job')}?")):
            raise Refused("cancel", "not confirmed, so nothing was cancelled", "Answer y, or pass --yes.")
        results = job_control.carry_out(fleet, commands)
        # scancel exits 0 whatever happened, so only a poll can tell.
        views = {view.name: view for view in fleet.refresh({command.cluster for command in commands}, logs=False)}
    known = [(name, job) for name in views for job in fleet.watchers[name].store.jobs.values()]
    latest = {(name, job.id): job for name, job in sorted(known, key=lambda pair: pair[1].submitted)}
    rows = []
    status = GOOD
    for result in results:
        cluster = result.command.cluster
        job = result.command.job
        view = views[result.command.cluster]
        now = latest.get((cluster, job.id))
        now = now if view.ok and now and now.submitted >= job.submitted else None
        error = result.error or view.error
        rows.append(
            {"cluster": cluster, "id": job.control_id, "state": now and now.state, "error": error and str(error)}
        )
        if error:
            status = max(status, UNDECIDED if error.exit_code == UNDECIDED else BAD)
        elif now and now.is_live and now.state != "COMPLETING":
            status = UNDECIDED
    if args.json:
        print_json(jobs=rows)
    else:
        for row in rows:
            say(f"{row['cluster']}:{row['id']}  {row['error'] or row['state'] or 'gone'}")
    return status
