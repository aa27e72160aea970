"""`usage` and `forward`."""

import sys
from argparse import Namespace
from contextlib import closing
from typing import Any

from rlconsole.cli.asking import clusters_json, need_clusters
from rlconsole.cli.commands.listing import print_with_users
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, print_table, say, warn
from rlconsole.control.forward import RAY, open_forward, port_in
from rlconsole.errors import GOOD, UNDECIDED, Unreachable, UserError
from rlconsole.fleet import gpu_hours, targets
from rlconsole.fleet.cluster_watcher import check_names
from rlconsole.fleet.gpu_hours import HEADER, Hours


def _fields(hours: Hours | None) -> dict[str, Any]:
    if hours is None:
        return dict.fromkeys(_fields(Hours()))
    lost = {"failed_starts": hours.failed_starts, "stalls": hours.stalls, "redone_steps": hours.redone_steps}
    return {
        "gpu_hours": hours.held,
        "lost_gpu_hours": hours.lost,
        "lost_to": None if hours.lost is None else lost,
        "unjudged_gpu_hours": hours.unjudged,
    }


def usage(args: Namespace) -> int:
    if args.until >= args.since:
        raise UserError("usage", "--until is not later than --since", "Both count back from now.")
    with open_fleet(args) as fleet:
        need_clusters(fleet)
        spent = fleet.retrying(lambda: gpu_hours.measure(fleet, args.since, args.until))
    check_names(spent.views)
    for note in spent.notes:
        warn(f"rlconsole: {note}")
    if args.json:
        print_json(
            **_fields(spent.total),
            clusters=[clusters_json([view])[0] | _fields(spent.on(view)) for view in spent.views],
            runs=[
                {"name": run.name, "cluster": run.cluster, "job": run.lead.id, "user": run.lead.user or None}
                | _fields(hours)
                for run, hours in spent.runs
            ],
        )
    else:
        rows = ((run.lead.user, run.long_name, run.cluster, *hours.cells) for run, hours in spent.runs)
        print_with_users(fleet, ("USER", "RUN", "CLUSTER", *HEADER), rows)
        say("")
        print_table(("CLUSTER", *HEADER), spent.by_cluster)
    return UNDECIDED if spent.gaps else GOOD


def forward(args: Namespace) -> int:
    if args.port != RAY:
        port_in(args.port)
    local_port = port_in(args.local_port) if args.local_port else 0
    with open_fleet(args) as fleet:
        target = fleet.retrying(lambda: targets.resolve(fleet, [args.target]))
        run = target.run
        if run is None:
            raise UserError(args.target, "a file has no ports, only a job has", "Name the run, or CLUSTER:JOB.")
        if target.error:
            raise target.error
        scheduler = fleet.watchers[run.cluster].scheduler
        with closing(open_forward(scheduler, run, args.port, node=args.node, local_port=local_port)) as opened:
            if args.json:
                print_json(url=opened.url, node=opened.node, port=opened.port)
            else:
                say(opened.url)
            sys.stdout.flush()
            warn(f"It leads to port {opened.port} on {opened.node}. Ctrl-C closes it.")
            opened.closed.wait()
        try:
            is_over = not any(job.raw_id == run.lead.raw_id and job.state == "RUNNING" for job in scheduler.queue())
        except Unreachable:
            is_over = False
    warn("rlconsole: the job has ended." if is_over else "rlconsole: the line to the node has closed. Run it again.")
    return GOOD if is_over else UNDECIDED
