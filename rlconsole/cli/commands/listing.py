"""`jobs` and `runs`."""

import time
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any

from rlconsole.cli.asking import ask_clusters, clusters_json, exit_code
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, print_table
from rlconsole.cluster.job import Job
from rlconsole.cluster.slurm.pending_reasons import expected_in
from rlconsole.fleet.cluster_watcher import ClusterView
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.params.of_runs import params_of
from rlconsole.fleet.runs.run import Run
from rlconsole.oncall.service import OnCall
from rlconsole.text import number, sparkline

MOST_CONFIGS = 500


def print_with_users(fleet: Fleet, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column is the user's name, which is left out unless others were asked for."""
    first = 0 if fleet.query.has_others else 1
    print_table(header[first:], (row[first:] for row in rows))


def _state(view: ClusterView, job: Job) -> str:
    return job.state if view.ok else f"{job.state} (stale)"


def _job_fields(view: ClusterView, job: Job) -> dict[str, Any]:
    named = ("id", "name", "state", "stdout", "stderr", "submitted", "started", "ended", "exit_code", "restarts")
    fields = {name: getattr(job, name) for name in (*named, "expected_start")}
    texts = {
        name: getattr(job, name) or None for name in ("reason", "partition", "nodes", "workdir", "user", "account")
    }
    return {"cluster": view.name, **fields, **texts, "pid": job.process and job.process.pid, "stale": not view.ok}


def jobs(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        views = ask_clusters(fleet, args.cluster, logs=False)
    found = [(view, job) for view in views for run in view.listed for job in run.jobs]
    found.sort(key=lambda pair: (pair[0].name, pair[1].base_serial, len(pair[1].id), pair[1].id))
    if args.json:
        print_json(clusters=clusters_json(views), jobs=[_job_fields(view, job) for view, job in found])
    else:
        rows = ((job.user, view.name, job.id, job.name, _state(view, job), job.stdout) for view, job in found)
        print_with_users(fleet, ("USER", "CLUSTER", "JOB", "NAME", "STATE", "STDOUT"), rows)
    return exit_code(views)


def _run_fields(view: ClusterView, run: Run) -> dict[str, Any]:
    return {
        "name": run.name,
        "cluster": run.cluster,
        "user": run.lead.user or None,
        "expected_start": run.lead.expected_start,
        "jobs": [job.id for job in run.jobs],
        "state": run.lead.state,
        "gate": run.gate.verdict,
        "health": run.health.status,
        "step": run.step,
        "reward": run.trend.reward,
        "ema": run.trend.ema,
        "total_steps": run.total,
        "restarts": run.restarts,
        "framework": run.attempt.facts.trainer,
        "cause": run.gate.failure and run.gate.failure.cause,
        "label": run.label,
        "concerns": [{"rule": concern.rule, "message": concern.message} for concern in run.health.concerns],
        "acknowledged": run.is_acknowledged,
        "note": run.note or None,
        "stale": not view.ok,
    }


def show_runs(fleet: Fleet, names: list[str] | None, *, as_json: bool) -> int:
    views = ask_clusters(fleet, names)
    oncall = OnCall(fleet, deliver=False)
    oncall.step()  # which also leaves the counts for `status`
    views = [oncall.shown(view) for view in views]
    found = sorted(((view, run) for view in views for run in view.listed), key=lambda pair: pair[1].worst_first)
    if as_json:
        params = params_of(fleet, [run for _, run in found], MOST_CONFIGS)
        fields = [_run_fields(view, run) | {"params": params[run.key].values} for view, run in found]
        print_json(clusters=clusters_json(views), runs=fields)
    else:
        rows = (
            (
                *(run.lead.user, run.long_name, view.name, run.lead.id),
                *(_state(view, run.lead), run.gate.verdict, run.step),
                f"{sparkline(run.trend.spark)} {number(run.trend.ema)}".strip(),
                "; ".join(filter(None, (expected_in(run.lead, time.time() + view.clock_offset), run.note))),
            )
            for view, run in found
        )
        print_with_users(fleet, ("USER", "RUN", "CLUSTER", "JOB", "STATE", "GATE", "STEP", "REWARD EMA", "NOTE"), rows)
    return exit_code(views)


def runs(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        return show_runs(fleet, args.cluster, as_json=args.json)
