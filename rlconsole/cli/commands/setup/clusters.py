"""`cluster` and `doctor`."""

from argparse import Namespace
from dataclasses import asdict
from functools import partial

from rlconsole.cli.configured import configuration
from rlconsole.cli.context import open_fleet
from rlconsole.cli.output import print_json, print_table, say
from rlconsole.config.clusters import add_cluster, presets
from rlconsole.config.paths import config_folder
from rlconsole.config.themes import load_themes
from rlconsole.errors import BAD, GOOD, UNDECIDED, Refused
from rlconsole.fleet.doctor import check_cluster, check_here
from rlconsole.fleet.threads import in_thread

MARKS = {"ok": "✔", "warning": "▲", "failed": "✖"}


def list_clusters(args: Namespace) -> int:
    active = {cluster.name: cluster for cluster in configuration(args).clusters}
    rows = [
        {"name": name, "host": cluster.host or None, "transport": cluster.transport}
        | {"scheduler": cluster.scheduler, "active": name in active}
        for name, cluster in (active | presets() | active).items()
    ]
    if args.json:
        print_json(clusters=rows)
    else:
        cells = (
            (row["name"], row["host"], row["transport"], row["scheduler"], "active" if row["active"] else "preset")
            for row in rows
        )
        print_table(("CLUSTER", "HOST", "TRANSPORT", "SCHEDULER", "STATUS"), cells)
    return GOOD


def add(args: Namespace) -> int:
    if args.read_only:
        raise Refused("cluster add", "read-only mode is on", "Leave out --read-only.")
    values = {key: getattr(args, key) for key in ("user", "host", "transport", "ssh_config", "scheduler")}
    path = add_cluster(config_folder(args.config), args.name, **values)
    if args.json:
        print_json(name=args.name, path=str(path))
    else:
        say(f"Wrote {path}. Check it with 'rlconsole doctor {args.name}'.")
    return GOOD


def doctor(args: Namespace) -> int:
    with open_fleet(args) as fleet:
        load_themes(fleet.config.folder)
        names = [fleet.config.cluster(name).name for name in args.names or fleet.watchers]
        running = {name: in_thread(partial(check_cluster, fleet, name)) for name in dict.fromkeys(names)}
        clusters = {name: future.result() for name, future in running.items()}
        here = check_here(fleet)
    if args.json:
        listed = [
            {
                "name": name,
                "ok": all(check.status != "failed" for check in checks),
                "checks": [asdict(check) for check in checks],
            }
            for name, checks in clusters.items()
        ]
        print_json(checks=[asdict(check) for check in here], clusters=listed)
    else:
        for title, checks in [("this machine", here), *clusters.items()]:
            say(title)
            for check in checks:
                say(f"  {MARKS[check.status]} {check.name:<14}{check.detail}")
                if check.fix:
                    say(f"    {'':<14}{check.fix}")
    failed = {check.name for checks in [here, *clusters.values()] for check in checks if check.status == "failed"}
    return BAD if failed - {"connection", "queue", "processes"} else UNDECIDED if failed else GOOD
